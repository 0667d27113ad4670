"""Ties to other libraries. The rest of the engine knows nothing of them."""
