"""The cache of converted files. An entry is named by the source's content, the options and the converting code.

It lists the other files that it was made from, and is used only while they are the same. It has a checksum, so a
damaged one is simply made again. There is no index, so processes cannot race.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ecs_physics.files import replacing
from ecs_physics.importers.packing import Document, pack, unpack
from ecs_physics.importers.sources import Digests, Sources, are_unchanged, digest_of
from ecs_physics.kernel import cache as kernel_cache

MOST_BYTES = 2**30
"""Beyond this, the entries that were used longest ago are deleted."""
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def folder() -> Path:
    return kernel_cache.folder() / "models"


def key_of(path: Path, options: object) -> str:
    code = kernel_cache.source_digest(__name__, Path(__file__).with_name("levels.py"))  # which imports all the rest
    return hashlib.sha256(repr((code, path.suffix.lower(), digest_of(path), options)).encode()).hexdigest()[:40]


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


def _checksum(entry: Path, content: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + content).digest()


def _read(entry: Path) -> Document | None:
    try:
        with entry.open("rb") as stream:
            checksum, content = stream.read(_CHECKSUM_SIZE), stream.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)
    return unpack(content) if checksum == _checksum(entry, content) else None


def _write(entry: Path, content: bytes) -> None:
    """Best effort: without a writable cache, files are converted every time."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with replacing(entry, binary=True) as file:
            file.writelines((_checksum(entry, content), content))
        room = MOST_BYTES - len(content)
        others = [(each.stat(), each) for each in entry.parent.glob("*.baked") if each != entry]
        for status, each in sorted(others, key=lambda other: -other[0].st_mtime):
            room -= status.st_size
            if room < 0:
                each.unlink()
