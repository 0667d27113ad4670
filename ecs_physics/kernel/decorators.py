"""The functions that kernels are made of. The decorators only take note: nothing compiles at import.

formula  Branch-free maths. It runs once on symbols that emit LLVM instructions, so one definition serves scalars,
         SIMD lanes and plain Python, and costs almost no compile time.
helper   Any code that Numba accepts, compiled into the kernels that call it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
FORMULAS: set[Callable[..., Any]] = set()
HELPERS: set[Callable[..., Any]] = set()
INLINED: set[Callable[..., Any]] = set()


def formula(function: F) -> F:
    FORMULAS.add(function)
    return function


def helper(function: F) -> F:
    HELPERS.add(function)
    return function


def inlined(function: F) -> F:
    """A helper that is always inlined. Lanes passed to a real call would go through memory."""
    INLINED.add(function)
    return helper(function)
