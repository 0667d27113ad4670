"""Teaches Numba the views, vectors and deferred calls of users' systems, and compiles those."""
