"""A second copy of a hull's vertices and faces, and of a mesh's triangles, with `BUNDLE` of them side by side in lanes.

A hull's faces follow its vertices. The last bundle of each kind is filled up with items that no test accepts.
"""

import math
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.baked import BUNDLE, BundleLine, Geometry, ShapeRow, Triangle
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.layouts import Lanes
from ecs_physics.kernel.maths import HUGE, ZERO, Mat3, Vec3
from ecs_physics.kernel.prefetch import LINE, prefetch_row, span_of
from ecs_physics.kernel.tables import Row, layout_of, overlay

T = TypeVar("T")
Bundled = Annotated[T, Lanes(BUNDLE, 64)]
_OF_VERTICES, _OF_FACES, _OF_TRIANGLES = 3, 4, 9  # lines in a bundle
_NO_VERTEX = Vec3(math.nan, math.nan, math.nan)
_NO_FACE = (0.0, 0.0, 0.0, HUGE)
_TRIANGLE = span_of(Triangle)
_LINE = layout_of(BundleLine).dtype


class VertexBundle(Row):
    points: Bundled[Vec3]


class FaceBundle(Row):
    normals: Bundled[Vec3]
    offsets: Bundled[float]


class TriangleBundle(Row):
    corners: Bundled[Mat3]


@inlined
def bundles_for(count: int) -> int:
    return (count + BUNDLE - 1) >> 3


@inlined
def _first_face_line(hull: ShapeRow) -> int:
    return hull.first_line + _OF_VERTICES * bundles_for(hull.vertex_count)


@inlined
def vertex_bundle(geometry: Geometry, hull: ShapeRow, index: int) -> VertexBundle:
    return overlay(geometry.lines[hull.first_line + _OF_VERTICES * index], VertexBundle)


@inlined
def face_bundle(geometry: Geometry, hull: ShapeRow, index: int) -> FaceBundle:
    return overlay(geometry.lines[_first_face_line(hull) + _OF_FACES * index], FaceBundle)


@inlined
def triangle_bundle(geometry: Geometry, mesh: ShapeRow, index: int) -> TriangleBundle:
    return overlay(geometry.lines[mesh.first_line + _OF_TRIANGLES * index], TriangleBundle)


@inlined
def ask_for_bundle(geometry: Geometry, mesh: ShapeRow, index: int) -> None:
    """Prefetch its corners and its triangles' rows. The index need not be one of this mesh's."""
    if mesh.grid:
        return
    prefetch_row(geometry.lines, mesh.first_line + _OF_TRIANGLES * index, 0, _OF_TRIANGLES * LINE)
    prefetch_row(geometry.triangles, mesh.first_triangle + BUNDLE * index, 0, BUNDLE * _TRIANGLE)


@inlined
def _vector_at(geometry: Geometry, line: int, lane: int) -> Vec3:
    lines = geometry.lines
    return Vec3(lines[line].numbers[lane], lines[line + 1].numbers[lane], lines[line + 2].numbers[lane])


@inlined
def corners_of(geometry: Geometry, mesh: ShapeRow, triangle: int) -> Mat3:
    line, lane = mesh.first_line + _OF_TRIANGLES * (triangle >> 3), triangle & BUNDLE - 1
    return Mat3(
        _vector_at(geometry, line, lane), _vector_at(geometry, line + 3, lane), _vector_at(geometry, line + 6, lane)
    )


@inlined
def _set_vector(geometry: Geometry, line: int, lane: int, vector: Vec3) -> None:
    lines = geometry.lines
    lines[line].numbers[lane], lines[line + 1].numbers[lane], lines[line + 2].numbers[lane] = (
        vector.x,
        vector.y,
        vector.z,
    )


@helper
def refill_hull(geometry: Geometry, hull: ShapeRow) -> None:
    """From its vertices and faces, which have changed."""
    for index in range(BUNDLE * bundles_for(hull.vertex_count)):
        vertex = geometry.vertices[hull.first_vertex + index] if index < hull.vertex_count else _NO_VERTEX
        _set_vector(geometry, hull.first_line + _OF_VERTICES * (index // BUNDLE), index % BUNDLE, vertex)
    for index in range(BUNDLE * bundles_for(hull.face_count)):
        line, normal, offset = _first_face_line(hull) + _OF_FACES * (index // BUNDLE), ZERO, HUGE
        if index < hull.face_count:
            face = geometry.faces[hull.first_face + index]
            normal, offset = face.normal, face.offset
        _set_vector(geometry, line, index % BUNDLE, normal)
        geometry.lines[line + 3].numbers[index % BUNDLE] = offset


def lines_for_hull(vertices: Any, faces: Any) -> Any:
    """Given how many it has. For one hull, or for arrays."""
    return _OF_VERTICES * bundles_for(vertices) + _OF_FACES * bundles_for(faces)


def _bundled(items: NDArray[np.float64], filler: Any) -> NDArray[Any]:
    count, numbers = items.shape
    rows = np.empty((BUNDLE * bundles_for(count), numbers))
    rows[:count], rows[count:] = items, filler
    return rows.reshape(-1, BUNDLE, numbers).swapaxes(1, 2).ravel()


def hull_lines(vertices: NDArray[np.float64], faces: NDArray[Any]) -> NDArray[Any]:
    planes = np.column_stack([faces["normal"], faces["offset"]])
    return np.concatenate([_bundled(vertices, math.nan), _bundled(planes, _NO_FACE)]).view(_LINE)


def mesh_lines(corners: NDArray[np.float64]) -> NDArray[Any]:
    return _bundled(corners.reshape(-1, _OF_TRIANGLES), math.nan).view(_LINE)
