"""The quickest way from Python to a few numbers in one row. Rows and NumPy both take several times as long."""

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
