"""The three kinds of compiled function. The decorators only take note: nothing compiles at import.

formula  Branch-free maths. It runs once on symbols that emit LLVM instructions, so one definition serves scalars,
         SIMD lanes and plain Python, and costs almost no compile time.
helper   Any code that Numba accepts, compiled into the kernels that call it.
kernel   An entry point. It has one signature, read from its annotations, and releases the GIL.
"""

import ctypes
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from ecs_physics.kernel import cache

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")

FORMULAS: list[Callable[..., Any]] = []
HELPERS: list[Callable[..., Any]] = []
INLINED: set[Callable[..., Any]] = set()
FAILED = -(2**63)
"""What an entry point returns if a bounds check failed."""


def formula(function: F) -> F:
    FORMULAS.append(function)
    return function


def helper(function: F) -> F:
    HELPERS.append(function)
    return function


def inlined(function: F) -> F:
    """A helper that is always inlined. Lanes passed to a real call would go through memory."""
    INLINED.add(function)
    return helper(function)


class Kernel(Generic[P]):
    """A compiled entry point. It takes rows, integers and floats, and returns an integer (0 for `None`)."""

    def __init__(self, function: Callable[P, int | None]) -> None:
        self.function = function
        self.name = f"{function.__module__}.{function.__name__}"
        self.source = cache.source_digest(function.__module__, Path(function.__code__.co_filename))
        self._entry: Callable[..., int] | None = None
        self.address = 0
        self.__doc__ = function.__doc__

    @property
    def loaded(self) -> bool:
        return self._entry is not None

    @property
    def parameters(self) -> list[type]:
        hints = inspect.get_annotations(self.function, eval_str=True)
        return [hint for name, hint in hints.items() if name != "return"]

    def load_cached(self) -> bool:
        """Take the machine code from the cache, if it is there."""
        if not self.loaded and (code := cache.read(self.name, self.source)) is not None:
            self._link(code)
        return self.loaded

    def compile(self) -> None:
        """Compile in this process, and keep the result in the cache."""
        from ecs_physics.kernel.compiler import compile_kernel

        code = compile_kernel(self.function, self.parameters, self.name)
        cache.write(self.name, self.source, code)
        self._link(code)

    def _link(self, code: bytes) -> None:
        simple: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *(simple.get(kind, ctypes.c_void_p) for kind in self.parameters))
        address = cache.link(code, self.name)
        self._entry, self.address = prototype(address), address

    def ready(self) -> int:
        """Load or compile it, and return its address."""
        if not (self.address or self.load_cached()):
            self.compile()
        return self.address

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> int:
        if self._entry is None:
            self.ready()
        result: int = self._entry(*arguments)  # type: ignore[misc]
        if result == FAILED:
            raise IndexError(f"{self.name} went out of bounds")
        return result


def kernel(function: Callable[P, int | None]) -> Kernel[P]:
    return Kernel(function)
