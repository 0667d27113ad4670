"""Kernels: compiled entry points, each with one signature that is read from its annotations. They release the GIL.

A kernel's object code comes precompiled or is kept in the cache. Loading it needs LLVM's linker alone, so a warm start
never imports Numba. Numba's own cache is not used: it misses edits to helpers in other files.
"""

import ctypes
import functools
import importlib
import inspect
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, ParamSpec

from llvmlite import binding

from ecs_physics.kernel import cache
from ecs_physics.kernel.host import PRECOMPILED, TARGET, TRIPLE
from ecs_physics.kernel.reach import key_of
from ecs_physics.kernel.targets import Target

P = ParamSpec("P")

FAILED = -(2**63)
"""What an entry point returns if a bounds check failed."""


SYMBOL = "kernel"
_linking = threading.Lock()
_engines: list[Any] = []  # each owns the memory of one kernel's code


def _link_object(code: bytes) -> int:
    """Load object code into this process and return the address of its entry point."""
    with _linking:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_triple(TRIPLE).create_target_machine(jit=True)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)
        return int(engine.get_function_address(SYMBOL))


def import_compiler(module: str, refusal: str) -> ModuleType:
    """`refusal` is the message if Numba is missing."""
    try:
        importlib.import_module("numba")
    except ImportError as error:
        raise ImportError(refusal, name="numba") from error
    return importlib.import_module(module)


class Kernel(Generic[P]):
    """A compiled entry point. It takes rows, integers and floats, and returns an integer (0 for `None`)."""

    target = TARGET

    def __init__(self, function: Callable[P, int | None]) -> None:
        self.function = function
        self.name = f"{function.__module__}.{function.__name__}"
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

    @functools.cached_property
    def key(self) -> str:
        return key_of(self.function, self.parameters)

    @property
    def file_name(self) -> str:
        return self.cache_entry(self.key, self.target).name

    def cache_entry(self, key: str, target: Target) -> Path:
        return cache.folder() / f"{self.function.__name__}-{key}.{target.name}.kernel"

    def load_cached(self) -> bool:
        """Take the machine code that came with the package or is in the cache, if there is any."""
        if not self.loaded and (code := PRECOMPILED.get(self.name) or cache.read(cache.folder() / self.file_name)):
            self._link(code)
        return self.loaded

    def compile(self) -> None:
        """Compile in this process, and keep the result in the cache."""
        self._link(*self.compile_into_cache([self.target]))

    def compile_into_cache(self, targets: Sequence[Target]) -> list[bytes]:
        key, codes = self.key, self._object_codes(targets)
        if key == key_of(self.function, self.parameters, afresh=True):  # or a global was rebound, and it may be a mix
            for target, code in zip(targets, codes, strict=True):
                cache.write(self.cache_entry(key, target), code)
        return codes

    def _object_codes(self, targets: Sequence[Target]) -> list[bytes]:
        missing = f"the kernel {self.function.__name__} did not come precompiled for {self.target.name}"
        pipeline = import_compiler("ecs_physics.kernel.compiler.pipeline", f"{missing}, and Numba is not there")
        return list(pipeline.compile_kernel(self.function, self.parameters, targets))

    def _link(self, code: bytes) -> None:
        simple: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *(simple.get(kind, ctypes.c_void_p) for kind in self.parameters))
        address = _link_object(code)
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
