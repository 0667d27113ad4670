"""The penetration depth of two convex cores, by the expanding polytope algorithm (EPA; van den Bergen).

A polytope inside the Minkowski difference B - A expands at its face closest to the origin, until that face lies on
the boundary.
"""

from typing import Annotated

from ecs_physics.geometry.collision.convex import Convex
from ecs_physics.geometry.collision.gjk import MOST_VERTICES, PRECISION, Simplex, probe
from ecs_physics.geometry.collision.nearest import plane_weights
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import HUGE, X_AXIS, ZERO, Mat3, Vec3, cross, dot, perpendicular, squared, unit
from ecs_physics.kernel.tables import Row, Span, scratch

_MOST_FACES = 2 * MOST_VERTICES


class _Face(Row):
    normal: Vec3
    distance: float
    a: int
    b: int
    c: int


class _Polytope(Row):
    count: int
    edge_count: int
    faces: Annotated[Span[_Face], _MOST_FACES]
    edges: Annotated[Span[int], 3 * _MOST_FACES]  # the horizon, each as start * MOST_VERTICES + end


@helper
def _inflate(geometry: Geometry, a: Convex, b: Convex, vertices: Simplex) -> None:
    """Grow GJK's last simplex into a tetrahedron."""
    points = vertices.points
    while vertices.count < 4:
        direction = X_AXIS
        if vertices.count == 2:
            direction = perpendicular(unit(points[1] - points[0], X_AXIS))
        elif vertices.count == 3:
            direction = unit(cross(points[1] - points[0], points[2] - points[0]), X_AXIS)
        behind = dot(points[0] - probe(geometry, a, b, -direction, vertices), direction)
        if dot(probe(geometry, a, b, direction, vertices) - points[0], direction) < behind:
            probe(geometry, a, b, -direction, vertices)
        vertices.count += 1


@helper
def _add_face(polytope: _Polytope, vertices: Simplex, a: int, b: int, c: int) -> None:
    points, face = vertices.points, polytope.faces[polytope.count]
    normal = unit(cross(points[b] - points[a], points[c] - points[a]), ZERO)
    face.a = a
    face.b = b
    face.c = c
    face.normal = normal
    face.distance = select(squared(normal) > 0.0, dot(normal, points[a]), HUGE)
    polytope.count += 1


@helper
def _toggle_edge(polytope: _Polytope, start: int, end: int) -> None:
    """An edge between two removed faces is met twice, once each way, and is no part of the horizon."""
    for index in range(polytope.edge_count):
        if polytope.edges[index] == end * MOST_VERTICES + start:
            polytope.edge_count -= 1
            polytope.edges[index] = polytope.edges[polytope.edge_count]
            return
    polytope.edges[polytope.edge_count] = start * MOST_VERTICES + end
    polytope.edge_count += 1


@helper
def _expand(polytope: _Polytope, vertices: Simplex, tolerance: float) -> bool:
    """Replace the faces that the new support point sees by a fan to it. Returns False if there is no room."""
    apex, index = vertices.count, 0
    vertices.count, polytope.edge_count = apex + 1, 0
    while index < polytope.count:
        face = polytope.faces[index]
        if dot(face.normal, vertices.points[apex]) - face.distance > -tolerance:
            _toggle_edge(polytope, face.a, face.b)
            _toggle_edge(polytope, face.b, face.c)
            _toggle_edge(polytope, face.c, face.a)
            polytope.count -= 1
            last = polytope.faces[polytope.count]
            face.a = last.a
            face.b = last.b
            face.c = last.c
            face.normal = last.normal
            face.distance = last.distance
        else:
            index += 1
    if polytope.edge_count < 3 or polytope.count + polytope.edge_count > _MOST_FACES:
        return False
    for index in range(polytope.edge_count):
        edge = polytope.edges[index]
        _add_face(polytope, vertices, edge // MOST_VERTICES, edge % MOST_VERTICES, apex)
    return vertices.count < MOST_VERTICES


@helper
def find_depth(geometry: Geometry, a: Convex, b: Convex, vertices: Simplex, patch: Patch) -> None:
    """Carry on from the simplex with which GJK found an overlap. The patch keeps the least penetration so far."""
    _inflate(geometry, a, b, vertices)
    points = vertices.points
    on_b = vertices.on_b
    polytope = scratch(_Polytope)
    left = select(dot(cross(points[1] - points[0], points[2] - points[0]), points[3] - points[0]) < 0.0, 1, 2)
    polytope.count, right = 0, 3 - left
    _add_face(polytope, vertices, 0, left, right)
    _add_face(polytope, vertices, left, 0, 3)
    _add_face(polytope, vertices, right, left, 3)
    _add_face(polytope, vertices, 0, right, 3)
    precision = PRECISION * minimum(a.size, b.size)
    while True:
        closest = 0
        for index in range(1, polytope.count):
            closest = select(polytope.faces[index].distance < polytope.faces[closest].distance, index, closest)
        face = polytope.faces[closest]
        if not face.distance < HUGE:
            return
        depth = dot(probe(geometry, a, b, face.normal, vertices), face.normal)
        if -depth > patch.separation - precision:
            patch.normal, patch.separation = -face.normal, -depth
            weights = plane_weights(points[face.a], points[face.b], points[face.c])
            patch.witness = Mat3(on_b[face.a], on_b[face.b], on_b[face.c]) @ weights
        if depth - face.distance < precision:
            return
        # Faces in the new point's plane go too, so that no new face is a sliver along one of their edges.
        if not _expand(polytope, vertices, 1e-4 * precision):
            return
