"""The distance between two convex cores, by GJK (Gilbert, Johnson and Keerthi).

A simplex closes in on the point of the Minkowski difference B - A that is closest to the origin. That point is the
shortest vector from A to B.
"""

from typing import Annotated

from ecs_physics.geometry.collision.convex import Convex, support
from ecs_physics.geometry.collision.nearest import share_along, triangle_weights
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import HUGE, X_AXIS, ZERO, Mat3, Vec3, cross, dot, length
from ecs_physics.kernel.tables import Row, Span

MOST_VERTICES = 64
PRECISION = 1e-6
"""Of the smaller shape's size."""
_MOST_ITERATIONS = 48


class Simplex(Row):
    """Support points of the Minkowski difference, each with its source on B. EPA adds its polytope's vertices."""

    count: int
    points: Annotated[Span[Vec3], MOST_VERTICES]
    on_b: Annotated[Span[Vec3], MOST_VERTICES]


@helper
def probe(geometry: Geometry, a: Convex, b: Convex, direction: Vec3, found: Simplex) -> Vec3:
    """The support point of B - A along `direction`. It is written after the last one, but not yet counted."""
    on_b = support(geometry, b, direction)
    point = on_b - support(geometry, a, -direction)
    found.points[found.count], found.on_b[found.count] = point, on_b
    return point


@formula
def _encloses_origin(a: Vec3, b: Vec3, c: Vec3, d: Vec3) -> bool:
    ab, cd = cross(a, b), cross(c, d)
    first = dot(b, cd)
    second = -dot(a, cd)
    third = dot(d, ab)
    fourth = -dot(c, ab)
    volume = first + second + third + fourth
    solid = volume * volume > 1e-24 * dot(ab, ab) * dot(c - d, c - d)
    return solid & (minimum(minimum(first * volume, second * volume), minimum(third * volume, fourth * volume)) > 0.0)


@formula
def _is_inside_face(a: Vec3, b: Vec3, c: Vec3, opposite: Vec3) -> bool:
    """Whether the origin is clearly on the inner side of a tetrahedron's face, which then is not the closest."""
    normal = cross(b - a, c - a)
    return dot(normal, opposite - a) * dot(normal, -a) > 1e-9 * dot(normal, normal) * dot(opposite - a, opposite - a)


@helper
def _reduce(simplex: Simplex) -> tuple[Vec3, Vec3]:
    """Reduce the simplex to the vertices that its closest point needs. Returns that point and its witness on B."""
    points = simplex.points
    on_b = simplex.on_b
    newest = simplex.count - 1
    best = 0
    weights = X_AXIS
    least = HUGE
    if newest == 1:
        share = share_along(points[1], points[0] - points[1], ZERO)
        weights = Vec3(1.0 - share, share, 0.0)
    for first in range(select(newest == 3, 3, newest - 1)):
        top = points[newest]
        left = points[first]
        right = points[_after(first, newest)]
        if newest == 3 and _is_inside_face(top, left, right, points[_after(_after(first, 3), 3)]):
            continue
        trial, distance = triangle_weights(top, left, right)
        if distance < least:
            best = first
            weights = trial
            least = distance
    second = _after(best, newest)
    corners = Mat3(points[newest], points[best], points[second])
    sources = Mat3(on_b[newest], on_b[best], on_b[second])
    simplex.count = 0
    _keep(simplex, corners.x, sources.x, weights.x)
    _keep(simplex, corners.y, sources.y, weights.y)
    _keep(simplex, corners.z, sources.z, weights.z)
    return corners @ weights, sources @ weights


@formula
def _after(index: int, count: int) -> int:
    return select(index + 1 < count, index + 1, 0)


@helper
def _keep(simplex: Simplex, point: Vec3, on_b: Vec3, weight: float) -> None:
    simplex.points[simplex.count], simplex.on_b[simplex.count] = point, on_b
    simplex.count += weight > 0.0


@helper
def find_distance(geometry: Geometry, a: Convex, b: Convex, enough: float, simplex: Simplex, patch: Patch) -> bool:
    """Set the patch's normal, separation and witness point for the cores, starting from the normal that it has.

    Stops early once they are known to be `enough` apart. Returns False if they touch or overlap; `simplex` then
    encloses the origin.
    """
    precision = PRECISION * minimum(a.size, b.size)
    direction = patch.normal
    distance = HUGE
    points = simplex.points
    simplex.count, patch.separation = 0, -HUGE
    for _ in range(_MOST_ITERATIONS):
        closest = probe(geometry, a, b, -direction, simplex)
        if dot(closest, direction) > patch.separation:
            patch.normal, patch.separation = direction, dot(closest, direction)
        if patch.separation > enough or distance - patch.separation < 0.5 * precision:
            return True
        simplex.count += 1
        if simplex.count == 1:
            patch.witness = simplex.on_b[0]
        elif simplex.count == 4 and _encloses_origin(points[0], points[1], points[2], points[3]):
            return False
        else:
            closest, patch.witness = _reduce(simplex)
        before, distance = distance, length(closest)
        if distance < precision:
            return False
        if not distance < before:  # rounding error has stopped the progress
            break
        direction = closest * (1.0 / distance)
    return patch.separation > 0.0
