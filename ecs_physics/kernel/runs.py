"""Runs of rows. Where an entity has a varying number of something, those lie end to end in a table that all share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.tables import Row, Table


class Run(Row):
    first: int
    count: int


@inlined
def indices_of(run: Run) -> range:
    return range(run.first, run.first + run.count)


def rows_in(table: Table[Any], run: Run) -> NDArray[Any]:
    """A view."""
    return table.data[run.first : run.first + run.count]


def append(table: Table[Any], run: Run, rows: NDArray[Any]) -> None:
    """Add rows to the table, and point the run at them."""
    run.first, run.count = table.extend(rows), len(rows)


def all_indices(firsts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.intp]:
    """Those of many runs, end to end."""
    counts = counts.astype(np.intp)
    return np.asarray(np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum()))


def pack(table: Table[Any], firsts: NDArray[Any], counts: NDArray[Any], start: int = 0) -> NDArray[Any]:
    """Drop all from `start` on but these runs, and return where each now begins."""
    kept = table.data[all_indices(firsts, counts)]
    table.count = start
    table.extend(kept)
    return np.asarray(start + np.cumsum(counts) - counts)
