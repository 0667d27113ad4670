"""Cleans a triangle mesh, finds each triangle's neighbours, and builds its BVH."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.baked import BUNDLE
from ecs_physics.geometry.shapes.part_bvh import bundling_order, bvh_nodes
from ecs_physics.kernel.arrays import dots
from ecs_physics.validation.checks import BadValueError

_SLIVER = 1e-10  # height over length; such a triangle has no normal to speak of
SHARP = 0.9  # cosine between the normals of neighbours


@dataclass(frozen=True)
class CleanMesh:
    vertices: NDArray[np.float64]
    corners: NDArray[np.intp]
    wings: NDArray[np.intp]
    numbers: NDArray[np.intp]  # of each triangle among those given

    @functools.cached_property
    def at_rim(self) -> NDArray[np.bool_]:
        """Whether each triangle has an open or sharp edge."""
        points, sharp = self.vertices[self.corners.T], (self.wings < 0).any(axis=1)
        own = np.cross(points[1] - points[0], points[2] - points[0])
        for edge in range(3):
            other = np.cross(self.vertices[self.wings[:, edge]] - points[edge], points[edge - 2] - points[edge])
            sharp |= dots(own, other) < SHARP * np.sqrt(dots(own, own) * dots(other, other))
        return np.asarray(sharp)

    @functools.cached_property
    def rings(self) -> NDArray[np.int32]:
        """The neighbours of vertex k are `rings[rings[k] : rings[k + 1]]`."""
        start = self.corners.ravel()
        end = np.roll(self.corners, -1, axis=1).ravel()
        lone = self.wings.ravel() < 0
        start, end = np.r_[start, end[lone]], np.r_[end, start[lone]]
        firsts = np.r_[0, np.bincount(start).cumsum()] + len(self.vertices) + 1
        return np.concatenate([firsts, end[np.argsort(start, kind="stable")]], dtype=np.int32)

    @property
    def _boxes(self) -> NDArray[np.float64]:
        a, b, c = (self.vertices[corner] for corner in self.corners.T)
        return np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])

    @functools.cached_property
    def order(self) -> NDArray[np.int32]:
        """In which the triangles are baked, so that those of a bundle are neighbours."""
        return bundling_order(self._boxes)

    @functools.cached_property
    def nodes(self) -> NDArray[Any]:
        boxes, firsts = self._boxes[self.order], np.arange(0, len(self.order), BUNDLE)
        return bvh_nodes(
            np.hstack([np.minimum.reduceat(boxes[:, :3], firsts), np.maximum.reduceat(boxes[:, 3:], firsts)])
        )


def _first_equal_rows(rows: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the index of the first that equals it."""
    order = np.lexsort(rows.T)
    starts = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)]
    firsts = np.empty(len(rows), np.intp)
    firsts[order] = order[starts][starts.cumsum() - 1]
    return firsts


def clean_mesh(vertices: NDArray[np.float64], triangles: NDArray[Any]) -> CleanMesh:
    if (outside := np.argwhere(triangles >= len(vertices))).size:
        cause = f"the index {triangles[tuple(outside[0])]} is out of range: there are {len(vertices)} vertices"
        raise BadValueError(cause, "triangles", *outside[0].tolist())
    corners = _first_equal_rows(vertices)[triangles]
    a, b, c = (vertices[corner] for corner in corners.T)
    longest = np.max([np.square(edge).sum(axis=1) for edge in (b - a, c - b, a - c)], axis=0)
    has_area = np.square(np.cross(b - a, c - a)).sum(axis=1) > np.square(_SLIVER * longest)
    lowest_first = np.take_along_axis(corners, (corners.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    numbers = np.flatnonzero(has_area & (_first_equal_rows(lowest_first) == np.arange(len(corners))))
    if not len(numbers):
        raise BadValueError("no triangle has any area", "triangles")
    used = np.zeros(len(vertices), bool)
    used[corners[numbers]] = True
    corners = (used.cumsum() - 1)[corners[numbers]]
    return CleanMesh(vertices[used], corners, _wings(corners), numbers)


def _wings(corners: NDArray[np.intp]) -> NDArray[np.intp]:
    """Across each edge, the far corner of a triangle that has the same edge the other way round, or -1."""
    start, end, far = (np.roll(corners, -shift, axis=1).ravel().astype(np.int64) for shift in range(3))
    keys, reverse = start << 32 | end, end << 32 | start
    order = np.argsort(keys, kind="stable")
    wings, first = np.full(len(keys), -1), np.searchsorted(keys[order], reverse)
    for extra in (1, 0):  # a two-sided sheet offers the triangle's own back too, which is no neighbour
        twin = order[np.minimum(first + extra, len(keys) - 1)]
        wings = np.where((keys[twin] == reverse) & (far[twin] != far), far[twin], wings)
    return wings.reshape(-1, 3)


def grid_mesh(heights: NDArray[np.float64], spacing: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Cell (x, z) has the triangles 2 * (x * (columns - 1) + z) and the next."""
    rows, columns = heights.shape
    x, z = np.indices(heights.shape)
    vertices = np.stack([(x - (rows - 1) / 2) * spacing[0], heights, (z - (columns - 1) / 2) * spacing[1]], axis=-1)
    cells = (x * columns + z)[:-1, :-1].reshape(-1, 1)
    return vertices.reshape(-1, 3), (cells + np.array([0, 1, columns, 1, columns + 1, columns])).reshape(-1, 3)
