"""Sparse sets: rows for the few slots that have one, packed densely, with an index from slots to rows.

Row 0 stands for every slot that has none. It is all zeros, so a kernel may read `table[slot]` for any slot, but must
write only where there is a row.
"""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.layouts import Layout, Role
from ecs_physics.kernel.tables import (
    BY_SLOT,
    Row,
    RowLayout,
    Slots,
    Table,
    TableLayout,
    _aligned_bytes,
    address_of,
    layout_of,
)

T = TypeVar("T")


class SparseLayout(RowLayout):
    def __init__(self, item: Layout, role: Role = Role.LASTING) -> None:
        super().__init__(Row)
        self.item = item
        self.label = f"Sparse_{item.label}"
        self.append("rows", TableLayout(item, role))
        self.append("slots", TableLayout(layout_of(int), role))
        self.append("index", TableLayout(layout_of(int), Role.SCRATCH, BY_SLOT))
        self.append("ever_used", layout_of(bool))
        self.close()

    def read(self, memory: memoryview, offset: int) -> Any:
        return Sparse(memory, offset, self)


class Sparse(Row, Generic[T]):
    """To visit all that have a row, go through `rows` and `slots` from 1 to their count."""

    _layout_class = SparseLayout
    _saved = True

    def __init__(self, memory: memoryview, offset: int, layout: SparseLayout) -> None:
        super().__init__(memory, offset)
        self._layout = layout
        self.rows: Table[T] = self._part("rows")
        self.slots: Table[int] = self._part("slots")
        self.index: Table[int] = self._part("index")
        self._ever_used = offset + layout.fields["ever_used"][1]
        self.rows.count = self.slots.count = 1
        address_of(self)  # now, as ctypes would turn a Ctrl-C during its first look into an `ArgumentError`

    def _part(self, name: str) -> Any:
        layout, offset = self._layout.fields[name]
        return layout.read(self._memory, self._offset + offset)

    def _fields(self) -> dict[str, tuple[Layout, int]]:
        return self._layout.fields

    @property
    def ever_used(self) -> bool:
        """Whether it has ever had a row."""
        return bool(self._part("ever_used"))

    @ever_used.setter
    def ever_used(self, value: bool) -> None:
        self._memory[self._ever_used] = value

    @property
    def holders(self) -> NDArray[np.int32]:
        """The slots that have a row."""
        return self.slots.used[1:]

    def __getitem__(self, slot: int) -> T:
        return self.rows[self.row_of(slot)]

    def row_of(self, slot: int) -> int:
        """Its number in `rows`, or 0."""
        return self.index.numbers[slot]  # type: ignore[no-any-return]

    def get(self, name: str, slots: Slots) -> Any:
        return self.rows.data[name][self.index.data[slots]]

    def set(self, name: str, slots: Slots, values: Any) -> None:
        """They must have rows."""
        self.rows.data[name][self.index.data[slots]] = values

    def take(self, slots: Slots) -> Any:
        return self.rows.data[self.index.data[slots]]

    def put(self, slots: Slots, rows: Any) -> None:
        if type(slots) is int:
            self.put_bytes(slots, rows.tobytes())
        else:
            self.claim(slots)
            self.rows.put(self.index.data[slots], rows)

    def get_bytes(self, slot: int) -> bytes:
        return self.rows.get_bytes(self.row_of(slot))

    def put_bytes(self, slot: int, row: bytes | bytearray) -> None:
        self.rows.put_bytes(self.index.numbers[slot] or self._append(slot), row)

    def _append(self, slot: int) -> int:
        """The number of its new row, which holds whatever was there."""
        rows, slots = self.rows, self.slots
        place = rows._count[0]
        if place >= len(rows.data) or place >= len(slots.data):
            rows.reserve(place + 1)
            slots.reserve(place + 1)
        slots.numbers[place], self.index.numbers[slot], self._memory[self._ever_used] = slot, place, True
        rows._count[0] = slots._count[0] = place + 1
        return place

    def claim(self, slots: Slots) -> None:
        """Give a row of zeros to those that have none. `slots` has no repeats."""
        if type(slots) is list and len(slots) == 1:
            slots = slots[0]
        if type(slots) is int:
            if not self.row_of(slots):
                self.rows.discard(self._append(slots))
            return
        every = np.atleast_1d(slots)
        if len(new := every[self.index.data[every] == 0]):
            first = self.rows.extend(np.zeros(len(new), self.rows.data.dtype))
            self.slots.extend(new)
            self.index.data[new] = np.arange(first, first + len(new))
            self.ever_used = True

    def discard(self, slot: int) -> None:
        """The last row takes its place. If Ctrl-C breaks it off, it can be called again."""
        index = self.index.numbers
        if place := index[slot]:
            rows, slots = self.rows, self.slots
            last = rows._count[0] - 1
            if place != last:
                rows.put_bytes(place, rows.get_bytes(last))
                moved = slots.numbers[last]
                slots.numbers[place], index[moved] = moved, place
            index[slot], rows._count[0], slots._count[0] = 0, last, last

    def replace(self, rows: NDArray[Any], slots: NDArray[Any]) -> None:
        """With other rows and their slots, row 0 among them."""
        self.index.data[self.holders] = 0
        self.rows.count = self.slots.count = 0
        self.rows.extend(rows)
        self.slots.extend(slots)
        self.ever_used |= len(slots) > 1
        self.reindex()

    def reindex(self) -> None:
        """After `rows` and `slots` were written whole, and `index` zeroed."""
        self.rows.count = self.slots.count = max(self.slots.count, 1)
        self.index.data[self.holders] = np.arange(1, self.slots.count)


def new_sparse(row: type[Row], slots: int) -> Sparse[Any]:
    """On memory of its own. Its owner must keep room in its `index` for every slot."""
    layout = SparseLayout(layout_of(row))
    made = Sparse[Any](_aligned_bytes(layout.dtype.itemsize).data, 0, layout)
    made.index.reserve(slots)
    return made
