"""The quickest way from Python to a few numbers in one row. Rows and NumPy both take several times as long."""

import ctypes
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.layouts import NumbersLayout
from ecs_physics.kernel.tables import Row, Table, fields_of, layout_of


class Cell:
    """Some adjacent fields of a row class, as a flat tuple of plain numbers."""

    __slots__ = ("_offset", "_pack", "_size", "_stride", "_unpack", "format")

    def __init__(self, cls: type[Row], *names: str) -> None:
        layouts, offsets = zip(*(fields_of(cls)[name] for name in names), strict=True)
        self.format = "".join(each.format for each in layouts if isinstance(each, NumbersLayout))
        numbers = struct.Struct(f"={self.format}")
        assert offsets[0] + numbers.size == offsets[-1] + layouts[-1].dtype.itemsize, "there is something between them"
        self._unpack, self._pack, self._size = numbers.unpack_from, numbers.pack_into, numbers.size
        self._offset, self._stride = offsets[0], layout_of(cls).dtype.itemsize

    def get(self, table: Table[Any], row: int) -> tuple[Any, ...]:
        return self._unpack(table._items, row * self._stride + self._offset)

    def set(self, table: Table[Any], row: int, numbers: tuple[Any, ...]) -> None:
        self._pack(table._items, row * self._stride + self._offset, *numbers)

    def array(self, table: Table[Any], row: int) -> NDArray[np.float64]:
        """A read-only copy, if all are float64."""
        start = row * self._stride + self._offset
        return np.frombuffer(table._items[start : start + self._size].tobytes())

    def add_vector(self, table: Table[Any], row: int, first: int, vector: tuple[float, ...]) -> None:
        """To three float64, from the number `first` on."""
        memory, start = table._items, row * self._stride + self._offset + 8 * first
        x, y, z = _VECTOR.unpack_from(memory, start)
        _VECTOR.pack_into(memory, start, x + vector[0], y + vector[1], z + vector[2])


_VECTOR = struct.Struct("=3d")


def floats_for(cls: type[Row]) -> Any:
    """A ctypes class that a kernel takes as such a row, all of float64. One is quick to make, and to slice."""
    return ctypes.c_double * (layout_of(cls).dtype.itemsize // 8)
