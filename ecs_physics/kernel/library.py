"""Values that are baked into tables, each distinct one once, and freed when nothing uses them.

Nothing is ever moved or baked again to make room: what is freed is used again. So no call costs more for all else that
the library holds, but for a rare vectorised look at which rows are in use.
"""

import bisect
import heapq
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.tables import Table

T = TypeVar("T", bound=Hashable)
Rows = NDArray[np.intp]
_ROWS_FOR_A_UNIT = 64  # of debt; a value's own row is one unit
_LEAST_ALLOWANCE = 32  # units
_USERS_FOR_A_UNIT = 64  # looking at so many takes about as long as baking a simple value


class Arena:
    """Hands out runs of a table's rows by first fit, and takes them back."""

    def __init__(self, table: Table[Any]) -> None:
        self.table = table
        self._holes: list[tuple[int, int]] = []  # start and stop; in order, and never adjacent

    def store(self, rows: NDArray[Any]) -> int:
        for index, (start, stop) in enumerate(self._holes):
            if (end := start + len(rows)) <= stop:
                self._holes[index : index + 1] = [(end, stop)] if end < stop else []
                self.table.data[start:end] = rows
                return start
        needed = self.table.count + len(rows)
        if needed > self.table.capacity:  # with room to spare, or the first rock after a level would copy the level
            self.table.reserve(needed + needed // 2)
        return self.table.extend(rows)

    def release(self, start: int, stop: int) -> None:
        first = last = bisect.bisect(self._holes, (start, stop))
        if last < len(self._holes) and self._holes[last][0] == stop:
            stop, last = self._holes[last][1], last + 1
        if first and self._holes[first - 1][1] == start:
            start, first = self._holes[first - 1][0], first - 1
        if stop == self.table.count:
            self.table.count = start
        self._holes[first:last] = [(start, stop)] if start < self.table.count else []


class _Run(NamedTuple):
    arena: Arena
    start: int
    stop: int


class Baking:
    """What one value takes besides its own row."""

    def __init__(self) -> None:
        self.runs: list[_Run] = []
        self.needs: Rows = np.zeros(0, np.intp)
        """The distinct rows of other values that it refers to. Those refer to none."""

    def store(self, arena: Arena, rows: NDArray[Any]) -> int:
        start = arena.store(rows)
        self.runs.append(_Run(arena, start, start + len(rows)))
        return start

    def replace(self, arena: Arena, rows: NDArray[Any]) -> int:
        """Store these in place of what it has in that arena."""
        for run in [run for run in self.runs if run.arena is arena]:
            self.runs.remove(run)
            arena.release(run.start, run.stop)
        return self.store(arena, rows)


class Library(Generic[T]):
    """`library[row]` is the value that is baked in that row."""

    def __init__(self, table: Table[Any]) -> None:
        self._table = table
        self._values: list[T | None] = []
        self._rows: dict[T, int] = {}
        self._bakings: dict[int, Baking] = {}  # only for those that take more than their row
        self._needed = np.zeros(16, np.intp)  # for each row, by how many values
        self._free: list[int] = []  # a heap
        self._borrowed: set[int] = set()
        self._unused: set[int] = set()  # to be freed, unless they are asked for first
        self._withdrawn: set[int] = set()  # edited in place, so not in `_rows`
        self._edited: dict[int, Callable[[Any], T]] = {}  # for each whose value is out of date, what updates that
        self._private: set[int] = set()  # the withdrawn ones that are known to have one user
        self._debt = 0  # what was baked since the last look
        self._paid = 0  # how much of that has had its share of freeing
        self.may_collect = False
        """While it is false, `collect` does nothing."""
        self.generation = 0
        """It rises whenever a row may come to hold another value."""

    def _bake(self, value: T, baking: Baking) -> NDArray[Any]:
        """Its row, as an array of one."""
        raise NotImplementedError

    def _renumbered(self, moved: Rows) -> None:
        """Each row now lies at `moved[row]`, so mend what refers to it."""

    def __getitem__(self, row: int) -> T:
        return self._value(row)

    def _value(self, row: int) -> T:
        if row in self._edited:
            self._values[row] = self._edited[row](self._values[row])
            del self._edited[row]
        value = self._values[row]
        assert value is not None
        return value

    def add(self, value: T) -> int:
        """Its row, which lasts for as long as `collect` is told that it is in use."""
        row = self._rows.get(value)
        if row is None or row in self._borrowed or row in self._unused:
            return self._own(self.borrow(value))
        return row

    def borrow(self, value: T) -> int:
        """A row that lasts until the next `collect`, and that `stored` leaves out."""
        if (row := self._rows.get(value)) is None:
            baking = Baking()
            (row,) = self._enter([value], self._bake(value, baking), baking)
        self._unused.discard(row)
        return row

    def is_private(self, row: int) -> bool:
        return row in self._private

    @uninterrupted
    def make_private(self, row: int, shared: bool) -> int:
        """A row with this value that `add` hands out to nobody, so that its one user may edit it in place."""
        if shared:
            value, baking = self._value(row), Baking()
            listed = self._rows.get(value)
            (row,) = self._enter([value], self._bake(value, baking), baking)
            del self._rows[value]
            if listed is not None:
                self._rows[value] = listed
        elif row not in self._withdrawn:
            del self._rows[self._value(row)]
        self._withdrawn.add(row)
        self._private.add(row)
        return self._own(row)

    def note_edit(self, row: int, update: Callable[[Any], T]) -> None:
        """A private row is changing. Making its value costs as much as it is large, so that waits for a reader."""
        self._edited[row] = update
        self.generation += 1

    def stored(self) -> list[T | None]:
        """For each row its value, or `None`."""
        for row in list(self._edited):
            self._value(row)
        values = list(self._values)
        for row in self._borrowed:
            values[row] = None
        while values and values[-1] is None:
            values.pop()
        return values

    def collect(self, in_use: Callable[[], Rows], users: int) -> None:
        """Free about twice as much as was baked since the last call. `in_use` costs in proportion to `users`."""
        budget, self._paid = 2 * (self._debt - self._paid), self._debt
        if self._debt > _LEAST_ALLOWANCE + users // _USERS_FOR_A_UNIT:
            used = self._needed[: len(self._values)] > 0
            used[in_use()] = used[self._free] = True
            self._unused, self._debt, self._paid = set(np.flatnonzero(~used).tolist()), 0, 0
        for _ in range(min(budget, len(self._unused))):
            self._release(self._unused.pop())
        self.may_collect = self._debt > _LEAST_ALLOWANCE

    def arrange(self, values: Sequence[T | None] | None) -> Rows | None:
        """For a restore: hold just these, at their places, baking only what is new. `None` means as they are.

        Returns each place's row, which differs only for a value that is listed twice.
        """
        self._unused, self._private = set(), set()
        if values is None:
            return None
        found = {place: self._find(value, place) for place, value in enumerate(values) if value is not None}
        targets = {row: place for place, row in reversed(found.items())}
        needs = {need for row in targets.keys() & self._bakings for need in self._bakings[row].needs.tolist()}
        unlisted = sorted(needs - targets.keys())
        targets |= {row: len(values) + index for index, row in enumerate(unlisted)}
        for row, value in enumerate(self._values):
            if value is not None and row not in targets:
                self._release(row)
        self._move_rows(targets, len(values) + len(unlisted))
        rows = np.zeros(len(values), np.intp)
        rows[list(found)] = [targets[row] for row in found.values()]
        return rows

    def _find(self, value: T, place: int) -> int:
        """Hashing a large value is slow, and most are where they were."""
        return self._own(place) if place < len(self._values) and self._values[place] is value else self.add(value)

    def _change_needs(self, row: int, gained: list[int], lost: list[int]) -> None:
        baking = self._bakings[row]
        baking.needs = np.append(baking.needs[~np.isin(baking.needs, lost)], np.array(gained, np.intp))
        self._needed[gained] += 1
        self._needed[lost] -= 1
        self._borrowed.difference_update(gained)

    def _own(self, row: int) -> int:
        if row in self._borrowed:
            self._borrowed.difference_update([row], self._bakings[row].needs.tolist() if row in self._bakings else ())
        return row

    @uninterrupted
    def _enter(self, values: Sequence[T], baked: NDArray[Any], baking: Baking | None = None) -> list[int]:
        """Values that take only their rows may come many at a time."""
        rows = [heapq.heappop(self._free) for _ in range(min(len(values), len(self._free)))]
        size = len(self._values) + len(values) - len(rows)
        rows += range(len(self._values), size)
        self._resize(size)
        self._table.data[rows] = baked
        for row, value in zip(rows, values, strict=True):
            self._values[row], self._rows[value] = value, row
        self._borrowed.update(rows)
        self._debt += len(rows)
        self.may_collect = True
        if baking and baking.runs:
            self._bakings[rows[0]] = baking
            self._needed[baking.needs] += 1
            self._debt += sum(run.stop - run.start for run in baking.runs) // _ROWS_FOR_A_UNIT
        return rows

    def _resize(self, size: int) -> None:
        self._values += [None] * (size - len(self._values))
        del self._values[size:]
        self._table.reserve(size)
        self._table.count = size
        if size > len(self._needed):
            self._needed = np.pad(self._needed, (0, size))

    @uninterrupted
    def _release(self, row: int) -> None:
        self.generation += 1
        if row not in self._withdrawn:
            del self._rows[self._value(row)]
        self._withdrawn.discard(row)
        self._private.discard(row)
        self._edited.pop(row, None)
        self._values[row] = None
        self._borrowed.discard(row)
        heapq.heappush(self._free, row)
        if baking := self._bakings.pop(row, None):
            self._needed[baking.needs] -= 1
            for arena, start, stop in baking.runs:
                arena.release(start, stop)

    def _move_rows(self, targets: dict[int, int], size: int) -> None:
        """`targets` has every row that holds a value."""
        moved = np.arange(len(self._values))
        old = [row for row, target in targets.items() if row != target]
        new = moved[old] = [targets[row] for row in old]
        values, baked, needed = [self._value(row) for row in old], self._table.data[old], self._needed[old]
        self._needed[old] = 0
        for row in old:
            self._values[row] = None
        self._resize(size)
        self._table.data[new], self._needed[new] = baked, needed
        for row, value in zip(new, values, strict=True):
            self._values[row], self._rows[value] = value, row
        self._free = [row for row, value in enumerate(self._values) if value is None]
        if old:
            self.generation += 1
            self._borrowed = {targets[row] for row in self._borrowed}
            self._bakings = {targets[row]: baking for row, baking in self._bakings.items()}
            for baking in self._bakings.values():
                baking.needs = moved[baking.needs]
            self._renumbered(moved)
