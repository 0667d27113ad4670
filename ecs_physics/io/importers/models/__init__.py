"""Model files as shapes: the manager that shares them, and the libraries that read them."""
