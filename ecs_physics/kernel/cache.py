"""The cache on disk, for kernels and converted models: checksummed files, each named by all that shaped it.

There is no index, so processes cannot race, and a damaged file is simply made again.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import xxhash

from ecs_physics.kernel import precompiled
from ecs_physics.kernel.files import replacing
from ecs_physics.kernel.processes import is_frozen

_CHECKSUM_SIZE = 16
_noting: list[set[Path]] = []


def folder() -> Path:
    """A frozen game has its own, or what its developer has compiled would hide what the bundle lacks."""
    shared = Path(os.environ.get("ECS_PHYSICS_CACHE") or platformdirs.user_cache_dir("ecs-physics", appauthor=False))
    return shared / "frozen" if is_frozen() else shared


def _checksum(entry: Path, content: bytes) -> bytes:
    checksum = xxhash.xxh3_128(entry.name.encode())
    checksum.update(content)
    return checksum.digest()


def _read_whole(file: Path) -> bytes | None:
    try:
        with file.open("rb") as stream:
            checksum, content = stream.read(_CHECKSUM_SIZE), stream.read()
    except OSError:
        return None
    return content if checksum == _checksum(file, content) else None


def read(entry: Path) -> bytes | None:
    """A frozen game brings entries of its own, beside its kernels."""
    if (content := _read_whole(entry)) is None:
        return _read_whole(precompiled.FOLDER / entry.name)
    _note(entry)
    return content


def write(entry: Path, content: bytes) -> None:
    """Best effort: without a writable cache the engine still runs."""
    _note(entry)
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with replacing(entry, binary=True) as file:
            file.writelines((_checksum(entry, content), content))


def _note(entry: Path) -> None:
    for entries in _noting:
        entries.add(entry)


@contextlib.contextmanager
def noting_entries() -> Iterator[set[Path]]:
    """Gives those that are read or written within the block."""
    _noting.append(set())
    try:
        yield _noting[-1]
    finally:
        _noting.pop()
