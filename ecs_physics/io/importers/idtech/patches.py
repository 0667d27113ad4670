"""Cuts patches, which are grids of biquadratic Bézier tiles, into triangles."""

from typing import NamedTuple

import numpy as np

from ecs_physics.geometry.shapes.hulls import cross_rows
from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.solids import Points

MOST_SPAN, MOST_CUTS = 255, 64
_MOST_CELLS = 2**17
_LEAST_AREA = 1e-6  # square units


class Patch(NamedTuple):
    line: int
    material: str
    points: Points  # (width, height, 3)
    cuts: list[int]  # cells of a tile along the width and the height; empty if the curvature decides


def _cuts_by_curvature(points: Points, tolerance: float) -> list[int]:
    """For each tile along the first axis. Halving a span quarters how far its middle point is off the curve."""
    off = np.linalg.norm(points[:-2:2] - 2 * points[1::2] + points[2::2], axis=2).max(axis=1) / 4
    halvings = np.ceil(np.log2(np.maximum(off / tolerance, 1)) / 2)
    return np.minimum(2 * 2**halvings, MOST_CUTS).astype(int).tolist()  # type: ignore[no-any-return]


def _sampled(points: Points, cuts: list[int]) -> Points:
    """Along the first axis."""
    rows = []
    for tile, count in enumerate(cuts):
        start, middle, end = points[2 * tile : 2 * tile + 3]
        t = (np.arange(count) / count)[:, None, None]
        rows.append((1 - t) ** 2 * start + 2 * t * (1 - t) * middle + t * t * end)
    return np.concatenate([*rows, points[-1:]])


def triangles_of(patch: Patch, tolerance: float) -> Points:
    """`tolerance` is how many units a middle control point may be off the curve before its span is halved."""
    along, across = (
        [patch.cuts[axis]] * (len(points) // 2) if patch.cuts else _cuts_by_curvature(points, tolerance)
        for axis, points in enumerate((patch.points, patch.points.swapaxes(0, 1)))
    )
    if sum(along) * sum(across) > _MOST_CELLS:
        raise at_line(patch.line, f"a patch may have at most {_MOST_CELLS:,} cells, not {sum(along) * sum(across):,}")
    grid = _sampled(_sampled(patch.points, along).swapaxes(0, 1), across).swapaxes(0, 1).round(6)  # so seams weld
    a = grid[:-1, :-1]
    b = grid[1:, :-1]
    c = grid[1:, 1:]
    d = grid[:-1, 1:]
    triangles = np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)
    normals = cross_rows(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return np.asarray(triangles[np.linalg.norm(normals, axis=1) > 2 * _LEAST_AREA])
