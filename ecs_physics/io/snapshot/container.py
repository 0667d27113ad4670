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
MAGIC = b"ECSPHYS\x00"
_HEAD = struct.Struct("<8sII")
_CHECKSUM_SIZE = 16
Section = bytes | memoryview


def refusal(cause: str) -> BadValueError:
    return BadValueError(cause).inside(subject="snapshot")


def sealed(parts: Sequence[Section]) -> bytes:
    """Joined, and followed by their checksum."""
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unsealed(whole: memoryview, head: struct.Struct, newest: int) -> tuple[memoryview, int, list[int]]:
    """All before the checksum, the format version, and what the head has after its magic and that."""
    body = whole[:-_CHECKSUM_SIZE]
    if len(body) < head.size or xxhash.xxh3_128_digest(body) != whole[-_CHECKSUM_SIZE:]:
        raise refusal("it is damaged or cut short: its checksum does not match")
    _, version, *rest = head.unpack_from(body)
    if version > newest:
        raise refusal(f"it has format version {version}, but this release reads up to {newest}; upgrade ecs-physics")
    return body, version, rest


def pack(sections: Sequence[Section]) -> bytes:
    sizes = struct.pack(f"<{len(sections)}Q", *map(len, sections))
    return sealed([_HEAD.pack(MAGIC, VERSION, len(sections)), sizes, *sections])


def unpack(snapshot: Any) -> tuple[int, list[memoryview]]:
    """The format version, and the sections."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise BadTypeError(f"must be the bytes from World.snapshot, not {show(snapshot)}").inside(subject="snapshot")
    whole = memoryview(bytes(snapshot))  # a copy unless it is immutable already
    if whole[: len(MAGIC)] != MAGIC:
        raise refusal("these bytes are not a snapshot")
    body, version, (count,) = unsealed(whole, _HEAD, VERSION)
    ends = accumulate(struct.unpack_from(f"<{count}Q", body, _HEAD.size), initial=_HEAD.size + 8 * count)
    return version, [body[start:end] for start, end in pairwise(ends)]
