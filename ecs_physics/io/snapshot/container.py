"""The outside of a snapshot: sections of bytes, a format version and a checksum.

    magic (8 bytes) | version (u32) | number of sections (u32) | their sizes (u64 each) | sections | checksum

Numbers are little-endian. The checksum is the XXH3-128 of all before it.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import xxhash

from ecs_physics.validation.checks import BadTypeError, BadValueError, show

VERSION = 2
_MAGIC = b"ECSPHYS\x00"
_HEAD = struct.Struct("<8sII")
_CHECKSUM_SIZE = 16
Section = bytes | memoryview


def refusal(cause: str) -> BadValueError:
    return BadValueError(cause).inside(subject="snapshot")


def pack(sections: Sequence[Section]) -> bytes:
    sizes = struct.pack(f"<{len(sections)}Q", *map(len, sections))
    parts = [_HEAD.pack(_MAGIC, VERSION, len(sections)), sizes, *sections]
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unpack(snapshot: Any) -> tuple[int, list[memoryview]]:
    """The format version, and the sections."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise BadTypeError(f"must be the bytes from World.snapshot, not {show(snapshot)}").inside(subject="snapshot")
    whole = memoryview(bytes(snapshot))  # a copy unless it is immutable already
    if whole[: len(_MAGIC)] != _MAGIC:
        raise refusal("these bytes are not a snapshot")
    body = whole[:-_CHECKSUM_SIZE]
    if len(body) < _HEAD.size or xxhash.xxh3_128_digest(body) != whole[-_CHECKSUM_SIZE:]:
        raise refusal("it is damaged or cut short: its checksum does not match")
    _, version, count = _HEAD.unpack_from(body)
    if version > VERSION:
        raise refusal(f"it has format version {version}, but this release reads up to {VERSION}; upgrade ecs-physics")
    ends = accumulate(struct.unpack_from(f"<{count}Q", body, _HEAD.size), initial=_HEAD.size + 8 * count)
    return version, [body[start:end] for start, end in pairwise(ends)]
