"""Finds the corners of brushes, many at once. Each pair of sides meets in a line, which the other sides clip."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.hulls import cross_rows
from ecs_physics.io.importers.solids import Points

MOST_SIDES = 2000
_MOST_LINES = 200_000  # in one batch
_PARALLEL, _ON_PLANE = 1e-7, 1e-5
_SNAP = 0.002  # units; planes with seven digits put a corner about this far off the grid
_WELD = 0.01  # units


class Side(NamedTuple):
    plane: tuple[float, ...]  # the outward unit normal, and the offset along it
    material: str
    flags: int | None  # Quake 2's contents, if they are written


class Brush(NamedTuple):
    line: int
    sides: list[Side]
    is_local: bool  # its planes are measured from its entity's origin
    form: str = ""  # such as `brushDef3`, or empty for plain sides


def corners_of(brushes: Sequence[Brush]) -> list[Points]:
    """For each brush its corners, in a fixed order. There are none if it is empty or open."""
    corners, by_count = [np.empty((0, 3))] * len(brushes), defaultdict(list)
    for index, brush in enumerate(brushes):
        if len(brush.sides) >= 4:
            by_count[len(brush.sides)].append(index)
    for count, indices in by_count.items():
        size = max(_MOST_LINES // count**2, 1)
        for batch in (indices[first : first + size] for first in range(0, len(indices), size)):
            planes = np.array([[side.plane for side in brushes[index].sides] for index in batch])
            for index, points in zip(batch, _welded(*_edge_ends(planes), len(batch)), strict=True):
                corners[index] = points
    return corners


def _edge_ends(planes: Points) -> tuple[NDArray[Any], Points]:
    """The ends of all edges of closed brushes, and the brush that each belongs to."""
    first, second = np.triu_indices(planes.shape[1], 1)
    owners = np.repeat(np.arange(len(planes)), len(first))
    p, q = planes[:, first].reshape(-1, 4), planes[:, second].reshape(-1, 4)
    along = cross_rows(p[:, :3], q[:, :3])
    sines = np.linalg.norm(along, axis=1, keepdims=True)
    meet = sines[:, 0] > _PARALLEL
    owners = owners[meet]
    p = p[meet]
    q = q[meet]
    along = along[meet]
    sines = sines[meet]
    along = along / sines
    through = cross_rows(p[:, 3:] * q[:, :3] - q[:, 3:] * p[:, :3], along) / sines
    low, high = np.full(len(owners), -np.inf), np.full(len(owners), np.inf)
    for side in np.random.default_rng(0).permutation(planes.shape[1]):  # scattered sides rule lines out soonest
        plane = planes[owners, side]
        rate = (plane[:, :3] * along).sum(axis=1)
        room = plane[:, 3] - (plane[:, :3] * through).sum(axis=1)
        crosses = abs(rate) > _PARALLEL
        limit = room / np.where(crosses, rate, 1.0)
        low = np.where(crosses & (rate < 0), np.maximum(low, limit), low)
        high = np.where(crosses & (rate > 0), np.minimum(high, limit), high)
        left = (low < high) & (crosses | (room > -_ON_PLANE))
        owners = owners[left]
        through = through[left]
        along = along[left]
        low = low[left]
        high = high[left]
    closed = np.isin(owners, owners[np.isinf(high - low)], invert=True)
    ends = [through[closed] + along[closed] * end[closed, None] for end in (low, high)]
    return np.tile(owners[closed], 2), np.concatenate(ends)


def _welded(owners: NDArray[Any], points: Points, count: int) -> list[Points]:
    points = np.where(abs(points - points.round()) < _SNAP, points.round(), points.round(9)) + 0.0
    cells = np.column_stack([owners, (points / _WELD + 0.123).round() + 0.0])  # no round number is at a cell's edge
    kept = np.unique(cells, axis=0, return_index=True)[1]
    return np.split(points[kept], np.searchsorted(owners[kept], np.arange(1, count)))
