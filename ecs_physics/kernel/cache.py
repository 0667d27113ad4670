"""The compile cache: one checksummed object file per kernel, named by all that shaped it.

There is no index, so processes cannot race, and a damaged file is simply compiled again. Numba's own cache is
not used: it misses edits to helpers in other files. Loading needs LLVM's linker alone, so a warm start never
imports Numba.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
import threading
import uuid
from pathlib import Path
from typing import Any

import platformdirs
from llvmlite import binding

from ecs_physics.kernel import host

_IMPORT = re.compile(rb"^from (ecs_physics[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_linking = threading.Lock()
_engines: list[Any] = []  # each owns the memory of one kernel's code


def folder() -> Path:
    return Path(os.environ.get("ECS_PHYSICS_CACHE") or platformdirs.user_cache_dir("ecs-physics", appauthor=False))


@functools.cache
def _read_source(path: Path) -> tuple[bytes, list[str]]:
    """A file's digest, and the names that it imports from this package: modules, or things in modules."""
    try:
        text = path.read_bytes()
    except OSError:  # a frozen program has no sources, so the program itself stands in for them
        return repr((sys.executable, Path(sys.executable).stat().st_mtime_ns)).encode(), []
    names = []
    for module, members in _IMPORT.findall(text):
        names += [module, *(module + b"." + member for member in re.findall(rb"\w+", members))]
    return hashlib.sha256(text).digest(), [name.decode() for name in names]


@functools.cache
def source_digest(module: str, path: Path) -> str:
    """Covers a module, all of this package that it imports, and the compiler. Taken at import, before any edit."""
    seen: set[Path] = set()
    waiting = [path, *(Path(__file__).parent / "compiler").glob("*.py")]
    while waiting:
        if (file := waiting.pop()) not in seen:
            seen.add(file)
            imported = (getattr(sys.modules.get(name), "__file__", None) for name in _read_source(file)[1])
            waiting += [Path(name) for name in imported if name and not name.endswith("__init__.py")]
    return hashlib.sha256(module.encode() + b"".join(sorted(_read_source(file)[0] for file in seen))).hexdigest()


def _path(name: str, source: str) -> Path:
    key = hashlib.sha256(repr((name, source, host.fingerprint())).encode()).hexdigest()
    return folder() / f"{name.rpartition('.')[2]}-{key[:24]}.kernel"


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def read(name: str, source: str) -> bytes | None:
    path = _path(name, source)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    code = stored[_CHECKSUM_SIZE:]
    return code if stored[:_CHECKSUM_SIZE] == _checksum(path, code) else None


def write(name: str, source: str, code: bytes) -> None:
    """Best effort: without a writable cache the engine still runs."""
    path = _path(name, source)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(uuid.uuid4().hex)
        temporary.write_bytes(_checksum(path, code) + code)
        temporary.replace(path)


def link(code: bytes, symbol: str) -> int:
    """Load object code into this process and return the address of `symbol`."""
    with _linking:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)
        return int(engine.get_function_address(symbol))
