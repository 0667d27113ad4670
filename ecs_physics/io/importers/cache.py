"""The cache of converted files. An entry is named by the source's content, the options and the converting code.

It lists the other files that it was made from, and is used only while they are the same.
"""

import contextlib
import functools
import hashlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ecs_physics
from ecs_physics.io.importers.packing import Document, pack, unpack
from ecs_physics.io.importers.sources import Digests, Sources, are_unchanged, digest_of
from ecs_physics.kernel import cache as disk

MOST_BYTES = 2**30
"""Beyond this, the entries that were used longest ago are deleted."""
_CONVERTING = (
    *("io/records.py", "io/importers/**/*.py", "io/documents/*.py", "geometry/**/*.py", "validation/**/*.py"),
    *("kernel/**/*.py", "components/*.py", "dynamics/*.py", "ecs/settings.py", "tuning.py"),
)
_IMPORTED = time.time_ns()


def folder() -> Path:
    return disk.folder() / "models"


def _converting_files() -> list[Path]:
    folders = [Path(folder) for folder in ecs_physics.__path__]
    return [file for pattern in _CONVERTING for folder in folders for file in sorted(folder.glob(pattern))]


@functools.cache
def _converting_code() -> bytes:
    """A digest of the code that an entry depends on. A program that was frozen without it stands in for it."""
    files = _converting_files()
    if not files:
        return repr((sys.executable, Path(sys.executable).stat().st_mtime_ns)).encode()
    if any(_IMPORTED < file.stat().st_mtime_ns <= time.time_ns() for file in files):
        return os.urandom(32)  # the code that runs is no longer the code on the disk
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def key_of(path: Path, options: object) -> str:
    shaping = _converting_code(), path.suffix.lower(), digest_of(path), options
    return hashlib.sha256(repr(shaping).encode()).hexdigest()[:40]


def fetch(path: Path, options: object, convert: Callable[[Sources], Document]) -> tuple[Document, Digests]:
    """The converted file, and the other files that it depends on."""
    key = key_of(path, options)
    entry = folder() / f"{key}.baked"
    if document := _read(entry):
        others = document.pop("sources")
        if are_unchanged(path.parent, others):
            return document, others
    sources = Sources(path)
    with np.errstate(all="ignore"):  # what overflows is refused when it becomes a shape
        document = convert(sources)
    if key_of(path, options) == key:  # or it was saved again meanwhile
        _write(entry, pack(document | {"sources": sources.others}))
    return document, sources.others


def fetch_bytes(path: Path, task: str, make: Callable[[], bytes]) -> bytes:
    """For a result that depends on this file's content alone."""
    key = key_of(path, task)
    if (content := _read_bytes(entry := folder() / f"{key}.baked")) is None:
        content = make()
        if key_of(path, task) == key:
            _write(entry, content)
    return content


def _read_bytes(entry: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        os.utime(entry)
    return disk.read(entry)


def _read(entry: Path) -> Document | None:
    return None if (content := _read_bytes(entry)) is None else unpack(content)


def _write(entry: Path, content: bytes) -> None:
    disk.write(entry, content)
    with contextlib.suppress(OSError):
        room = MOST_BYTES - len(content)
        others = [(each.stat(), each) for each in entry.parent.glob("*.baked") if each != entry]
        for status, each in sorted(others, key=lambda other: -other[0].st_mtime):
            room -= status.st_size
            if room < 0:
                each.unlink()
