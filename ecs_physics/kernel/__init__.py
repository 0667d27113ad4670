"""What kernels are made of: value types, lanes, tables, the decorators and the compile cache.

Nothing here knows any physics. Only `compiler` imports Numba, and only when a kernel is missing from the cache.
"""
