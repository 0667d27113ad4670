"""Turns a kernel into object code with Numba. This is the only package that touches Numba's internals."""

from ecs_physics.kernel.compiler.pipeline import compile_kernel

__all__ = ["compile_kernel"]
