"""Closest points on segments and triangles."""

from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import clamp, minimum, reciprocal, select
from ecs_physics.kernel.maths import HUGE, ZERO, Mat3, Vec3, at_most, cross, dot, squared


@formula
def share_along(start: Vec3, run: Vec3, point: Vec3) -> float:
    """How far along a segment, from 0 to 1, the point closest to `point` lies."""
    return clamp(dot(point - start, run) * reciprocal(squared(run)), 0.0, 1.0)


@formula
def nearest_between(start_a: Vec3, run_a: Vec3, start_b: Vec3, run_b: Vec3) -> tuple[Vec3, Vec3]:
    """The closest points of two segments, which may be parallel or have no length."""
    square = cross(run_a, run_b)
    share = clamp(dot(cross(start_b - start_a, run_b), square) * reciprocal(squared(square)), 0.0, 1.0)
    on_b = start_b + run_b * share_along(start_b, run_b, start_a + run_a * share)
    return start_a + run_a * share_along(start_a, run_a, on_b), on_b


@formula
def areas_around(a: Vec3, b: Vec3, c: Vec3, normal: Vec3) -> Vec3:
    """Twice the signed area between the origin and the edge opposite each corner, as seen along a unit normal."""
    return Vec3(dot(normal, cross(b, c - b)), dot(normal, cross(c, a - c)), dot(normal, cross(a, b - a)))


@formula
def plane_weights(a: Vec3, b: Vec3, c: Vec3) -> Vec3:
    """Barycentric coordinates of the origin's projection on a triangle's plane; zero if the triangle has no area."""
    areas = areas_around(a, b, c, cross(b - a, c - a))
    return areas * reciprocal(areas.x + areas.y + areas.z)


@formula
def _closer(corners: Mat3, trial: Vec3, best: Vec3, least: float) -> tuple[Vec3, float]:
    distance = squared(corners @ trial)
    return select(distance < least, trial, best), minimum(distance, least)


@helper
def triangle_weights(a: Vec3, b: Vec3, c: Vec3) -> tuple[Vec3, float]:
    """The barycentric coordinates of a triangle's point closest to the origin, and its squared distance."""
    corners, weights = Mat3(a, b, c), plane_weights(a, b, c)
    if at_most(ZERO, weights) & (squared(weights) > 0.0):
        return weights, squared(corners @ weights)
    best, distance = ZERO, HUGE
    if weights.z <= 0.0:  # only an edge that the projection lies beyond can be the closest
        share = share_along(a, b - a, ZERO)
        best, distance = _closer(corners, Vec3(1.0 - share, share, 0.0), best, distance)
    if weights.x <= 0.0:
        share = share_along(b, c - b, ZERO)
        best, distance = _closer(corners, Vec3(0.0, 1.0 - share, share), best, distance)
    if weights.y <= 0.0:
        share = share_along(c, a - c, ZERO)
        best, distance = _closer(corners, Vec3(share, 0.0, 1.0 - share), best, distance)
    return best, distance
