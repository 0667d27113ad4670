"""Turns a kernel into object code with Numba. This is the only package that touches Numba's internals."""
