"""Asks for memory before it is needed. It changes no result, and an address may lie anywhere."""

from typing import Any

from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.host import CHECK_BOUNDS
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.tables import Row, Table, fields_of, layout_of

LINE = 64  # bytes
AHEAD = 12  # bodies; a pass takes about as long for these as memory does to answer


def span_of(cls: Any, before: str | None = None) -> int:
    """The size of a row in bytes, or of all that comes before a field."""
    return layout_of(cls).dtype.itemsize if before is None else fields_of(cls)[before][1]


def prefetch_line(row: Row, offset: int) -> int:
    """The compiler has an instruction for it."""
    return 0


@inlined
def prefetch(row: Row, start: int, stop: int) -> None:
    """Those bytes from the row's start."""
    for offset in range(start, stop, LINE):
        prefetch_line(row, offset)
    if start % LINE or stop % LINE > 1:  # else the row is taken to begin a line, and the last has been asked for
        prefetch_line(row, stop - 1)


@inlined
def ahead(items: Table[int], position: int, by: int) -> int:
    """A later item of a list, or else its last."""
    return items[minimum(position + by, items.count - 1)]


@inlined
def prefetch_row(table: Table[Any], index: int, start: int, stop: int) -> None:
    """An index that was read ahead may be stale. That is harmless, so a bounds check must not see it."""
    if not CHECK_BOUNDS:
        prefetch(table[index], start, stop)
