"""The distance between two convex cores, by GJK (Gilbert, Johnson and Keerthi).

A simplex closes in on the point of the Minkowski difference B - A that is closest to the origin. That point is the
shortest vector from A to B.

The closest point lies on an edge or a face at the newest vertex. So the three older vertices are kept in three lanes,
each with the next beside it, and every such edge and face is tried at once, without a branch. A smaller simplex has
some vertex in several lanes.
"""

from typing import Annotated

from ecs_physics.geometry.collision.convex import Convex, support
from ecs_physics.geometry.collision.nearest import plane_weights, share_along, triangle_weights
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import TRIANGLE, Geometry
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import broadcast, lane_at, lane_bits, lane_numbers, lane_of_least, minimum, select, sqrt
from ecs_physics.kernel.layouts import Lanes
from ecs_physics.kernel.maths import HUGE, ZERO, Mat3, Vec3, cross, dot, largest, squared
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.kernel.values import Value, value_type

MOST_VERTICES = 64
PRECISION = 1e-6
"""Of the smaller shape's size."""
_MOST_ITERATIONS = 48
_ALL = 0b111  # lanes


@value_type
class Vertex(Value):
    """A support point of the Minkowski difference, with its source on B."""

    point: Vec3
    on_b: Vec3


class Simplex(Row):
    """Where GJK ended, if the cores overlap. EPA adds its polytope's vertices."""

    count: int
    points: Annotated[Span[Vec3], MOST_VERTICES]
    on_b: Annotated[Span[Vec3], MOST_VERTICES]


class _Four(Row):
    lanes: Annotated[int, Lanes(4, 64)]


@inlined
def _support_of_difference(geometry: Geometry, a: Convex, b: Convex, direction: Vec3) -> Vertex:
    on_b = support(geometry, b, direction)
    return Vertex(on_b - support(geometry, a, -direction), on_b)


@helper
def probe(geometry: Geometry, a: Convex, b: Convex, direction: Vec3, found: Simplex) -> Vec3:
    """The support point of B - A along `direction`. It is written after the last one, but not yet counted."""
    vertex = _support_of_difference(geometry, a, b, direction)
    found.points[found.count], found.on_b[found.count] = vertex.point, vertex.on_b
    return vertex.point


@formula
def _is_pierced(newest: Vec3, first: Vec3, second: Vec3) -> bool:
    """Whether the line from the newest vertex through the origin passes through the triangle of the older three."""
    side = dot(cross(first - newest, second - newest), newest)
    return (lane_bits(side > 0.0) & _ALL == _ALL) | (lane_bits(side < 0.0) & _ALL == _ALL)


@formula
def _nearest_in_lanes(newest: Vertex, first: Vertex, second: Vertex) -> tuple[Vertex, Vec3]:
    """The origin's foot on each lane's face if that is inside, and else the closest point of its first edge."""
    weights = plane_weights(newest.point, first.point, second.point)
    share = share_along(newest.point, first.point - newest.point, ZERO)
    weights = select(largest(-weights) < 0.0, weights, Vec3(1.0 - share, share, 0.0))
    return newest * weights.x + first * weights.y + second * weights.z, weights


@formula
def _is_among(lanes: int, bits: int) -> bool:
    return select(lanes == 2, 4, lanes + 1) & bits != 0


@inlined
def _hand_over(simplex: Simplex, older: Vertex, kept: int, newest: Vertex) -> None:
    simplex.count = 0
    for lane in range(4):
        vertex = lane_at(older, lane) if lane < 3 else newest
        simplex.points[simplex.count], simplex.on_b[simplex.count] = vertex.point, vertex.on_b
        simplex.count += (kept | 8) >> lane & 1


@helper
def find_distance(geometry: Geometry, a: Convex, b: Convex, enough: float, simplex: Simplex, patch: Patch) -> bool:
    """Set the patch's normal, separation and witness point for the cores, starting from the normal that it has.

    Stops early once they are known to be `enough` apart. Returns False if they touch or overlap; `simplex` then
    encloses the origin.
    """
    precision, lanes = PRECISION * minimum(a.size, b.size), lane_numbers(scratch(_Four).lanes)
    newest = nearest = _support_of_difference(geometry, a, b, -patch.normal)
    patch.separation = dot(newest.point, patch.normal)
    if patch.separation > enough:
        return True
    first = second = broadcast(newest, lanes)
    kept = 0
    if a.kind == TRIANGLE:  # it ties along its normal, so begin with all its corners, which saves two iterations
        corners, to_b = a.axes, newest.on_b - a.position
        x, y, z = to_b - corners.x, to_b - corners.y, to_b - corners.z
        start = triangle_weights(x, y, z)[0]
        kept = (start.x > 0.0) + 2 * (start.y > 0.0) + 4 * (start.z > 0.0)
        nearest = Vertex(Mat3(x, y, z) @ start, newest.on_b)
        newest = Vertex(select(start.x > 0.0, x, select(start.y > 0.0, y, z)), newest.on_b)
        kept &= kept - 1
        first = Vertex(select(lanes == 1, y, broadcast(z, lanes)), newest.on_b)
        second = Vertex(select(lanes == 0, y, broadcast(z, lanes)), newest.on_b)
    distance = sqrt(squared(nearest.point))
    for _ in range(_MOST_ITERATIONS):
        patch.witness = nearest.on_b
        first = select(_is_among(lanes, kept), first, newest)
        second = select(_is_among(lanes, kept >> 1 | kept << 2), second, newest)
        if distance < precision:
            break
        newest = _support_of_difference(geometry, a, b, -nearest.point)
        direction = nearest.point * (1.0 / distance)
        bound = dot(newest.point, direction)
        patch.normal = select(bound > patch.separation, direction, patch.normal)
        patch.separation = select(bound > patch.separation, bound, patch.separation)
        if (patch.separation > enough) | (distance - patch.separation < 0.5 * precision):
            return True
        if (bound < 0.0) & _is_pierced(newest.point, first.point, second.point):
            kept, distance = _ALL, 0.0
            break
        candidates, weights = _nearest_in_lanes(newest, first, second)
        lane = lane_of_least(select(lanes < 3, squared(candidates.point), HUGE))
        nearest, before = lane_at(candidates, lane), distance
        distance = sqrt(squared(nearest.point))
        seconds = lane_bits(weights.z > 0.0) & 1 << lane
        kept = (lane_bits(weights.y > 0.0) & 1 << lane | seconds << 1 | seconds >> 2) & _ALL
        if not distance < before:  # rounding error has stopped the progress
            break
    if distance >= precision and patch.separation > 0.0:
        return True
    _hand_over(simplex, first, kept, newest)
    return False
