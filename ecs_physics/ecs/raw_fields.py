"""The short way to any other field: Python checks, encodes and decodes it, and a kernel only moves its bytes."""

import math
import struct
from typing import Any

import numpy as np

from ecs_physics.ecs.places import FLAG, HANDLE_KERNELS, Place, located, row_address
from ecs_physics.ecs.state import State
from ecs_physics.ecs.touching import touch
from ecs_physics.ecs.value_rows import FlagRow, Int32Row
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.direct import CONTENT, direct
from ecs_physics.kernel.objects import Object, Python, new_flag
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Table, address_of, at

_SEQUENCES = tuple, list


@direct
def read_bytes(python: Python, place: Place, slot: int) -> Object:
    return call(python.PyBytes_FromStringAndSize, row_address(place, slot) + place.offset, place.count)


@direct
def write_bytes(python: Python, place: Place, slot: int, content: Object) -> Object:
    """`content` is a `bytes` of the field's size."""
    target, source = row_address(place, slot) + place.offset, content + CONTENT
    if place.kind == FLAG:
        for offset in range(place.count):
            at(target + offset, FlagRow).value = at(source + offset, FlagRow).value
    else:
        for offset in range(0, place.count, 4):
            at(target + offset, Int32Row).value = at(source + offset, Int32Row).value
    touch(at(place.state, State), slot, place.edit)
    return new_flag(python, True)


HANDLE_KERNELS.extend((read_bytes, write_bytes))


class RawField:
    """One field in one world. Its place counts bytes."""

    __slots__ = ("_count", "_pack", "_place", "address", "column", "is_writable")

    def __init__(self, state: State, storage: Table[Any] | Sparse[Any], name: str, edit: int, writable: bool) -> None:
        place, self.column = located(state, storage, name)
        place.kind, place.count, place.edit = FLAG * (self.column.base.kind == "b"), self.column.itemsize, edit
        self._place, self.address, self._count = place, address_of(place), math.prod(self.column.shape)
        self.is_writable = writable and self.column.base.name in ("bool", "int32", "int64", "float64")
        self._pack = struct.Struct(f"{self._count}{self.column.base.char}").pack if self.is_writable else bytes

    def write(self, slot: int, stored: Any) -> bool:
        """One number stands for all, as in NumPy. False if it is nothing so plain, and nothing was written."""
        if isinstance(stored, np.ndarray):
            return False
        if not isinstance(stored, _SEQUENCES):
            stored = (stored,) * self._count
        while isinstance(stored[0], _SEQUENCES):
            stored = [number for row in stored for number in row]
        try:
            content = self._pack(*stored)
        except (struct.error, TypeError):
            return False
        return write_bytes.call(self.address, slot, content)  # type: ignore[no-any-return]
