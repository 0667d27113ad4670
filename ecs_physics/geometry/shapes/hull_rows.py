"""A hull as the rows that it takes in the geometry tables. A world only copies them, and a cache can store them."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.baked import HULL, Face, ShapeRow
from ecs_physics.geometry.shapes.hulls import bake_hull
from ecs_physics.geometry.shapes.mass import hull_solid
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import layout_of
from ecs_physics.kernel.values import flatten

SHAPE_ROW, FACE_ROW = layout_of(ShapeRow).dtype, layout_of(Face).dtype


class HullRows(NamedTuple):
    """Indices count from the hull's own first vertex and face."""

    shape: NDArray[Any]  # one row
    vertices: NDArray[np.float64]  # and after them each face's corners
    faces: NDArray[Any]


def enclose(row: ShapeRow, vertices: NDArray[np.float64]) -> None:
    """Fill in the vertices' AABB and bounding sphere."""
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    middle = (low + high) / 2
    row.middle, row.half = Vec3(*middle.tolist()), Vec3(*((high - low) / 2).tolist())
    row.reach = math.sqrt(np.square(vertices - middle).sum(axis=1).max())
    row.vertex_count = len(vertices)


@functools.lru_cache(maxsize=256)
def hull_rows(points: tuple[tuple[float, ...], ...]) -> HullRows:
    hull, shape = bake_hull(points), np.zeros(1, SHAPE_ROW)
    row, faces = ShapeRow(shape.view(np.uint8).data, 0), np.zeros(len(hull.faces), FACE_ROW)
    counts = np.array([len(corners) for corners in hull.faces])
    vertices = np.concatenate([hull.vertices, *hull.faces])
    firsts = len(hull.vertices) + counts.cumsum() - counts
    faces["normal"], faces["offset"] = hull.normals, (hull.normals * vertices[firsts]).sum(axis=1)
    faces["first_corner"], faces["corner_count"] = firsts, counts
    enclose(row, hull.vertices)
    row.kind, row.face_count = HULL, len(faces)
    solid = hull_solid(hull)
    row.volume = solid.volume
    row.centroid = solid.centroid
    row.inertia = solid.inertia
    row.inner = (faces["offset"] - (hull.normals * flatten(solid.centroid)).sum(axis=1)).min()
    return HullRows(shape, vertices, faces)
