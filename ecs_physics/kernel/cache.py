"""The cache on disk, for kernels and converted models: checksummed files, each named by all that shaped it.

There is no index, so processes cannot race, and a damaged file is simply made again.
"""

import contextlib
import os
from pathlib import Path

import platformdirs
import xxhash

from ecs_physics.kernel.files import replacing

_CHECKSUM_SIZE = 16


def folder() -> Path:
    return Path(os.environ.get("ECS_PHYSICS_CACHE") or platformdirs.user_cache_dir("ecs-physics", appauthor=False))


def _checksum(entry: Path, content: bytes) -> bytes:
    checksum = xxhash.xxh3_128(entry.name.encode())
    checksum.update(content)
    return checksum.digest()


def read(entry: Path) -> bytes | None:
    try:
        with entry.open("rb") as file:
            checksum, content = file.read(_CHECKSUM_SIZE), file.read()
    except OSError:
        return None
    return content if checksum == _checksum(entry, content) else None


def write(entry: Path, content: bytes) -> None:
    """Best effort: without a writable cache the engine still runs."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with replacing(entry, binary=True) as file:
            file.writelines((_checksum(entry, content), content))
