"""How far a piece of a soft body is from a convex shape, and the plane that parts them throughout a step.

A piece is a `Convex` too: a sphere or a capsule without a radius, or a triangle.
"""

from ecs_physics.geometry.collision.collide import measure, separation_along
from ecs_physics.geometry.collision.convex import Convex
from ecs_physics.geometry.collision.nearest import share_along
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, PLANE, SPHERE, TRIANGLE, Geometry
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, clamp, minimum, select, signed
from ecs_physics.kernel.maths import (
    IDENTITY,
    ONES,
    X_AXIS,
    Y_AXIS,
    ZERO,
    Mat3,
    Vec3,
    axes_of,
    axis_of_largest,
    cross,
    dot,
    largest,
    length,
    squared,
    transposed,
    unit,
)

_ADVANCES = 8


@helper
def make_particle(piece: Convex, size: float) -> None:
    """`size` sets how precisely GJK measures it."""
    piece.kind, piece.shape, piece.size = SPHERE, 0, size
    piece.half, piece.radius, piece.axes = ZERO, 0.0, axes_of(IDENTITY)


@helper
def make_piece(piece: Convex, corners: Mat3, is_segment: bool, size: float) -> None:
    """A triangle, or the segment between the first two corners."""
    make_particle(piece, size)
    if is_segment:
        run = corners.y - corners.x
        piece.kind, piece.position, piece.half = CAPSULE, corners.x + run * 0.5, Y_AXIS * (0.5 * length(run))
        piece.axes = Mat3(ZERO, unit(run, Y_AXIS), ZERO)
    else:
        middle = corners @ (ONES / 3.0)
        piece.kind, piece.position = TRIANGLE, middle
        piece.axes = Mat3(corners.x - middle, corners.y - middle, corners.z - middle)
        piece.half = unit(cross(corners.y - corners.x, corners.z - corners.x), Y_AXIS)


@formula
def _from_box(half: Vec3, point: Vec3) -> tuple[float, Vec3]:
    outside, beyond = point - clamp(point, -half, half), absolute(point) - half
    distance = select(largest(beyond) > 0.0, length(outside), largest(beyond))
    return distance, unit(outside, signed(axis_of_largest(beyond), point))


@inlined
def from_primitive(geometry: Geometry, convex: Convex, point: Vec3) -> tuple[float, Vec3]:
    """A point's signed distance from a plane, sphere, capsule or box, and the direction away from that."""
    offset = point - convex.position
    if convex.kind == PLANE:
        normal = convex.axes @ geometry.faces[geometry.shapes[convex.shape].first_face].normal
        return dot(offset, normal), normal
    if convex.kind <= CAPSULE:
        half = convex.axes.y * convex.half.y
        outward = offset + half - half * (2.0 * share_along(-half, half * 2.0, offset))
        return length(outward) - convex.radius, unit(outward, convex.axes.x)
    distance, local = _from_box(convex.half, transposed(convex.axes) @ offset)
    return distance, convex.axes @ local


@helper
def measure_piece(geometry: Geometry, convex: Convex, piece: Convex, patch: Patch) -> None:
    """The patch's normal leads out of the shape, and its witness is on the piece. A triangle turns to the shape."""
    if piece.kind == SPHERE and convex.kind <= BOX:
        patch.separation, patch.normal = from_primitive(geometry, convex, piece.position)
    else:
        patch.normal = unit(piece.position - convex.position, X_AXIS)
        measure(geometry, convex, piece, patch)
    if piece.kind == TRIANGLE and dot(piece.half, patch.normal) > 0.0:  # a face is clipped from its front
        piece.axes, piece.half = Mat3(piece.axes.x, piece.axes.z, piece.axes.y), -piece.half


@helper
def approach(geometry: Geometry, convex: Convex, piece: Convex, travel: Vec3, radius: float, patch: Patch) -> float:
    """Move a measured piece along its travel until it is `radius` from the shape, or as near as it gets.

    Returns the share of the travel that it has made. This is conservative advancement. A plane from the start of the
    step would stop a fast piece that is only going to pass by; the one from here lets it.
    """
    start, time = piece.position, 0.0
    for _ in range(_ADVANCES if squared(travel) > radius * radius else 0):
        before, gap = patch.normal, patch.separation - radius
        closing = -dot(before, travel)
        if closing <= 0.0 or gap < 0.25 * radius or gap - closing * (1.0 - time) > patch.margin or time == 1.0:
            break
        time = minimum(time + gap / closing, 1.0)
        piece.position = start + travel * time
        measure_piece(geometry, convex, piece, patch)
        leaving = dot(patch.normal, travel)
        if leaving > 1e-6 * closing and patch.separation > 0.0:  # it has passed, and this plane lies along its path
            patch.normal = unit(before * leaving + patch.normal * closing, before)
            patch.separation = separation_along(geometry, convex, piece, patch.normal)
            break
    return time
