"""How deeply two convex cores overlap, by the expanding polytope algorithm (van den Bergen).

A polytope inside B - A grows towards its own face nearest the origin, until that face lies on the surface.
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

_MOST_FACETS = 2 * MOST_VERTICES


class _Facet(Row):
    normal: Vec3
    distance: float
    a: int
    b: int
    c: int


class _Polytope(Row):
    count: int
    edge_count: int
    facets: Annotated[Span[_Facet], _MOST_FACETS]
    edges: Annotated[Span[int], 3 * _MOST_FACETS]  # the rim of the hole, each as start * MOST_VERTICES + end


@helper
def _inflate(geometry: Geometry, a: Convex, b: Convex, vertices: Simplex) -> None:
    """Grow a point, edge or triangle into a tetrahedron."""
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
def _add_facet(polytope: _Polytope, vertices: Simplex, a: int, b: int, c: int) -> None:
    points, facet = vertices.points, polytope.facets[polytope.count]
    normal = unit(cross(points[b] - points[a], points[c] - points[a]), ZERO)
    facet.a = a
    facet.b = b
    facet.c = c
    facet.normal = normal
    facet.distance = select(squared(normal) > 0.0, dot(normal, points[a]), HUGE)
    polytope.count += 1


@helper
def _toggle_edge(polytope: _Polytope, start: int, end: int) -> None:
    """An edge between two removed facets is met twice, once each way, and is no part of the rim."""
    for index in range(polytope.edge_count):
        if polytope.edges[index] == end * MOST_VERTICES + start:
            polytope.edge_count -= 1
            polytope.edges[index] = polytope.edges[polytope.edge_count]
            return
    polytope.edges[polytope.edge_count] = start * MOST_VERTICES + end
    polytope.edge_count += 1


@helper
def _expand(polytope: _Polytope, vertices: Simplex, slack: float) -> bool:
    """Replace the facets that the probed point sees by a fan to it. Returns False if there is no room."""
    apex, index = vertices.count, 0
    vertices.count, polytope.edge_count = apex + 1, 0
    while index < polytope.count:
        facet = polytope.facets[index]
        if dot(facet.normal, vertices.points[apex]) - facet.distance > -slack:
            _toggle_edge(polytope, facet.a, facet.b)
            _toggle_edge(polytope, facet.b, facet.c)
            _toggle_edge(polytope, facet.c, facet.a)
            polytope.count -= 1
            last = polytope.facets[polytope.count]
            facet.a = last.a
            facet.b = last.b
            facet.c = last.c
            facet.normal = last.normal
            facet.distance = last.distance
        else:
            index += 1
    if polytope.edge_count < 3 or polytope.count + polytope.edge_count > _MOST_FACETS:
        return False
    for index in range(polytope.edge_count):
        edge = polytope.edges[index]
        _add_facet(polytope, vertices, edge // MOST_VERTICES, edge % MOST_VERTICES, apex)
    return vertices.count < MOST_VERTICES


@helper
def find_depth(geometry: Geometry, a: Convex, b: Convex, vertices: Simplex, patch: Patch) -> None:
    """Carry on where `find_distance` found an overlap. The patch keeps the shallowest way out seen so far."""
    _inflate(geometry, a, b, vertices)
    points = vertices.points
    on_b = vertices.on_b
    polytope = scratch(_Polytope)
    left = select(dot(cross(points[1] - points[0], points[2] - points[0]), points[3] - points[0]) < 0.0, 1, 2)
    polytope.count, right = 0, 3 - left
    _add_facet(polytope, vertices, 0, left, right)
    _add_facet(polytope, vertices, left, 0, 3)
    _add_facet(polytope, vertices, right, left, 3)
    _add_facet(polytope, vertices, 0, right, 3)
    precision = PRECISION * minimum(a.size, b.size)
    while True:
        nearest = 0
        for index in range(1, polytope.count):
            nearest = select(polytope.facets[index].distance < polytope.facets[nearest].distance, index, nearest)
        facet = polytope.facets[nearest]
        if not facet.distance < HUGE:
            return
        depth = dot(probe(geometry, a, b, facet.normal, vertices), facet.normal)
        if -depth > patch.separation - precision:
            patch.normal, patch.separation = -facet.normal, -depth
            weights = plane_weights(points[facet.a], points[facet.b], points[facet.c])
            patch.witness = Mat3(on_b[facet.a], on_b[facet.b], on_b[facet.c]) @ weights
        if depth - facet.distance < precision:
            return
        # Facets in the new point's plane go too, so that no new facet is a sliver along one of their edges.
        if not _expand(polytope, vertices, 1e-4 * precision):
            return
