"""The binary record that snapshots and the model cache share. Reading one runs no code.

    size of the JSON (u64) | size of the arrays (u64) | JSON | the bytes of the arrays

The sizes are little-endian. The JSON refers to an array by its range of bytes. Stored snapshots fix this format.
"""

import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIZES = struct.Struct("<2Q")


class RecordWriter:
    def __init__(self) -> None:
        self._arrays = bytearray()

    def add_bytes(self, raw: bytes) -> tuple[int, int]:
        """Returns what `Record.bytes_at` takes, for the JSON to hold."""
        self._arrays += raw
        return len(self._arrays) - len(raw), len(self._arrays)

    def add_array(self, array: NDArray[Any]) -> list[Any]:
        """Returns what `Record.array_at` takes. The fields of a structured type are not kept."""
        return [array.dtype.str, array.shape, *self.add_bytes(array.tobytes())]

    def finish(self, tree: Any) -> bytes:
        text = json.dumps(tree, separators=(",", ":")).encode()
        return _SIZES.pack(len(text), len(self._arrays)) + text + self._arrays


class Record:
    def __init__(self, content: bytes | memoryview) -> None:
        view = memoryview(content)
        end = _SIZES.size + _SIZES.unpack_from(view)[0]
        self.tree: Any = json.loads(bytes(view[_SIZES.size : end]))
        self._arrays = view[end:]

    def bytes_at(self, start: int, stop: int) -> bytes:
        return bytes(self._arrays[start:stop])

    def array_at(self, dtype: str, shape: Sequence[int], start: int, stop: int) -> NDArray[Any]:
        """A copy, which is aligned and does not keep the record alive."""
        return np.frombuffer(self._arrays[start:stop], dtype).reshape(shape).copy()


def records_in(section: memoryview) -> Iterator[bytes]:
    """Split records that were written end to end."""
    start = 0
    while start < len(section):
        end = start + _SIZES.size + sum(_SIZES.unpack_from(section, start))
        yield bytes(section[start:end])
        start = end
