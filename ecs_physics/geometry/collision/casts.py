"""Time of impact (TOI) by conservative advancement (Mirtich), for shape casts and continuous collision (CCD).

A separating plane gives a lower bound on the time of impact, so each iteration may safely advance that far.
"""

from collections.abc import Callable

from ecs_physics.geometry.collision.collide import measure, separation_along
from ecs_physics.geometry.collision.convex import Convex, Polygon, extent, find_feature, set_convex
from ecs_physics.geometry.collision.parts import UNFILTERED, Parts, begin_parts, has_many_parts, next_part, part_number
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.collision.triangles import is_behind, measure_from_lowest, nearest_face_normal
from ecs_physics.geometry.shapes.baked import CAPSULE, SPHERE, TRIANGLE, Geometry, shape_aabb
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import (
    AABB,
    HUGE,
    ONES,
    X_AXIS,
    ZERO,
    Pose,
    Vec3,
    across,
    around,
    compose,
    cross,
    dot,
    from_large_rotation_vector,
    grown,
    length,
    place,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.tuning import ONE_WAY_COSINE, SWEEP_ROUNDS, tolerance_for

Method = Callable[[Geometry, Convex, Convex, Patch], None]
SKIN = 2e-5
"""A cast stops this share of the moving shape's size short of touching."""
_GRAZE = 1e-3  # of its size; a turning shape may brush past by this much, which bounds the iterations
_BISECTIONS = 24
_NEARLY_FLAT, _FLOOR_LIKE = 0.9, 0.5  # cosines


@helper
def advance_to_impact(geometry: Geometry, a: Convex, b: Convex, travel: Vec3, patch: Patch, method: Method) -> float:
    """Advance `b` along `travel` to the time of impact, and collide there. Returns that fraction of the travel.

    The contacts are speculative. A pair that misses is left with no points, and a separation beyond the margin.
    """
    # A round shape hardly leaves its tangent plane in a short way.
    swept = (a.radius + b.radius == 0.0) | (squared(travel) > 0.25 * patch.margin * patch.margin)
    done, rounds = 0.0, select(swept, SWEEP_ROUNDS, 0)
    while True:
        patch.count = 0
        method(geometry, a, b, patch)
        closing = -dot(travel, patch.normal)
        if not rounds or patch.separation <= patch.flat or closing * (1.0 - done) <= patch.separation:
            break
        advance = (patch.separation - 0.5 * patch.flat) / closing
        b.position = b.position + travel * advance
        done = done + advance
        rounds = rounds - 1
    if done > 0.0 and patch.separation + closing * done < 0.0:
        patch.count, patch.separation = 0, HUGE
    return done


class Cast(Row):
    """A shape cast: a convex shape that rotates about a pivot while both translate, and its earliest hit so far."""

    shape: int
    ball: float  # if not 0, a sphere of this radius stands in for the shape
    start: Pose
    travel: Vec3
    turn: Vec3  # a rotation vector of at most a whole turn
    pivot: Vec3
    sole: Vec3  # if not zero, it passes the triangles whose backs face this way while this offset is behind them
    fraction: float
    point: Vec3
    normal: Vec3  # out of the obstacle
    part: int
    mask: Long  # these two as in `Parts`
    layer: Long
    solid_side: Vec3  # of a one-way obstacle, or zero


@formula
def faces_solid_side(side: Vec3, normal: Vec3) -> bool:
    """Whether a surface with this outward normal is solid. For a `side` of zero, all are."""
    return dot(side, normal) >= ONE_WAY_COSINE * squared(side)


@helper
def passes_through(side: Vec3, normal: Vec3, separation: float, size: float) -> bool:
    """A one-way obstacle lets through what comes from elsewhere, and what is sunk in it already."""
    if squared(side) == 0.0:
        return False
    return separation < -tolerance_for(size) or not faces_solid_side(side, normal)


@helper
def pose_along(cast: Cast, start: Pose, fraction: float) -> Pose:
    if squared(cast.turn) == 0.0:
        return Pose(start.position + cast.travel * fraction, start.rotation)
    turn = from_large_rotation_vector(cast.turn * fraction)
    position = cast.pivot + rotate(turn, start.position - cast.pivot) + cast.travel * fraction
    return Pose(position, compose(turn, start.rotation))


@helper
def cast_aabb(geometry: Geometry, cast: Cast) -> AABB:
    """An AABB that contains the shape throughout the cast, if swept along its travel."""
    if cast.ball:
        return around(cast.start.position, ONES * cast.ball)
    row = geometry.shapes[cast.shape]
    size = row.reach + row.radius
    if squared(cast.turn) == 0.0:
        return grown(shape_aabb(geometry, row, cast.start), 8.0 * SKIN * size)
    middle = place(cast.start, row.middle)
    arm = across(middle - cast.pivot, unit(cast.turn, X_AXIS))
    if squared(cast.turn) < 1.0:
        return around(middle, ONES * (size + length(arm) * length(cast.turn)))
    return around(middle - arm, ONES * (size + length(arm)))


@helper
def _place_at(geometry: Geometry, cast: Cast, fraction: float, moving: Convex) -> None:
    set_convex(moving, geometry, cast.shape, pose_along(cast, cast.start, fraction))
    if cast.ball:
        moving.kind = SPHERE
        moving.half = ZERO
        moving.radius = cast.ball
        moving.size = cast.ball


@helper
def _separation_at(
    geometry: Geometry, obstacle: Convex, cast: Cast, fraction: float, moving: Convex, patch: Patch
) -> float:
    if squared(cast.turn) > 0.0:
        _place_at(geometry, cast, fraction, moving)
    else:
        moving.position = cast.start.position + cast.travel * fraction
    is_round = (obstacle.kind == TRIANGLE) & (moving.kind <= CAPSULE)
    if not (is_round and measure_from_lowest(geometry, obstacle, moving, patch)):
        measure(geometry, obstacle, moving, patch)
    return patch.separation


@helper
def _time_to_plane(geometry: Geometry, face: Convex, cast: Cast, moving: Convex, skin: float) -> float:
    """How far a straight cast is clear of a triangle's plane. For most that it passes, that is all the way: `HUGE`."""
    moving.position = cast.start.position
    height = -extent(geometry, moving, -face.half) - dot(face.position, face.half)
    closing = -dot(cast.travel, face.half)
    if height >= 0.0 and closing * cast.fraction <= height + 0.5 * skin:
        return HUGE
    return (height - skin) / closing if height > skin else 0.0


@helper
def _time_of_impact(
    geometry: Geometry, obstacle: Convex, cast: Cast, moving: Convex, patch: Patch, latest: float
) -> float:
    """As a fraction, or `HUGE` for none before the cast's own. From an overlap, only deeper penetration is a hit.

    It may give up on a hit that is after `latest`. That changes no other answer, as a shorter cast might.
    """
    row = geometry.shapes[cast.shape]
    size, turning = row.reach + row.radius, squared(cast.turn) > 0.0
    skin, swing, fraction = SKIN * size, 0.0, 0.0
    if turning:
        swing = length(across(place(cast.start, row.middle) - cast.pivot, unit(cast.turn, X_AXIS))) + row.reach
    elif obstacle.kind == TRIANGLE:
        fraction = _time_to_plane(geometry, obstacle, cast, moving, skin)
        if fraction == HUGE:
            return HUGE
    patch.margin, patch.normal = HUGE, unit(cast.start.position - obstacle.position, X_AXIS)
    free = fraction
    separation = _separation_at(geometry, obstacle, cast, fraction, moving, patch)
    deepest = minimum(separation - skin, 0.0)
    while separation >= deepest:
        closing = (length(cross(cast.turn, patch.normal)) * swing if turning else 0.0) - dot(cast.travel, patch.normal)
        if not closing * (cast.fraction - fraction) > maximum(separation, 0.0) + 0.5 * skin:
            return HUGE
        if separation < 2.0 * skin and not turning:
            return fraction
        free = fraction
        fraction = minimum(
            free + (maximum(separation - skin, 0.0) + select(turning, _GRAZE * size, 0.0)) / closing, cast.fraction
        )
        if fraction == free:  # too far from the origin for the arithmetic to get any nearer
            return free
        if fraction > latest and not turning:
            return HUGE
        separation = _separation_at(geometry, obstacle, cast, fraction, moving, patch)
    for _ in range(_BISECTIONS):
        middle = 0.5 * (free + fraction)
        clear = _separation_at(geometry, obstacle, cast, middle, moving, patch) >= deepest + skin
        free, fraction = select(clear, middle, free), select(clear, fraction, middle)
    return free


@helper
def _hit_normal(geometry: Geometry, parts: Parts, obstacle: Convex, cast: Cast, fraction: float, patch: Patch) -> Vec3:
    """Prefer a face normal that separates as well within the skin, or a hit beside a seam gets its edge's slant."""
    moving = scratch(Convex)
    face = scratch(Polygon)
    normal = patch.normal
    if obstacle.kind == TRIANGLE:
        if squared(normal - obstacle.half) == 0.0:
            return normal
        normal = nearest_face_normal(geometry, parts, obstacle, normal)
    elif obstacle.kind > CAPSULE:
        find_feature(geometry, obstacle, normal, face)
        normal = select(face.count > 2, face.normal, normal)
    if obstacle.kind <= CAPSULE or dot(normal, patch.normal) < _NEARLY_FLAT:
        return patch.normal
    _place_at(geometry, cast, fraction, moving)
    as_near = separation_along(geometry, obstacle, moving, normal) > patch.separation - 8.0 * SKIN * moving.size
    return select(as_near, normal, patch.normal)


@helper
def _is_passing(cast: Cast, normal: Vec3, to_shape: Vec3) -> bool:
    return dot(cast.sole, normal) < -_FLOOR_LIKE * length(cast.sole) and dot(to_shape + cast.sole, normal) < 0.0


@helper
def cast_against(geometry: Geometry, cast: Cast, shape: int, pose: Pose) -> bool:
    """Shorten the cast if it hits this shape sooner, and return whether it did.

    The order of a large compound's parts depends on its edits. So each gets the whole way, and the first wins a tie.
    """
    parts = scratch(Parts)
    obstacle = scratch(Convex)
    moving = scratch(Convex)
    patch = scratch(Patch)
    hit = False
    _place_at(geometry, cast, 0.0, moving)
    patch.flat = SKIN * moving.size
    many, best, own = has_many_parts(geometry, shape), cast.fraction, geometry.shapes[cast.shape]
    near = grown(cast_aabb(geometry, cast), select(many, 8.0 * SKIN * (own.reach + own.radius), 0.0))
    begin_parts(geometry, parts, shape, pose, near, cast.travel)
    parts.mask, parts.layer = cast.mask, cast.layer
    while cast.fraction > 0.0 and next_part(geometry, parts, best, obstacle):
        wins_ties = many and hit and parts.index < cast.part
        fraction = _time_of_impact(geometry, obstacle, cast, moving, patch, best)
        if fraction < best or (fraction == best and wins_ties):
            to_shape = pose_along(cast, cast.start, fraction).position - obstacle.position
            if obstacle.kind == TRIANGLE and (
                is_behind(obstacle.half, patch.normal, to_shape) or _is_passing(cast, obstacle.half, to_shape)
            ):
                continue
            normal = _hit_normal(geometry, parts, obstacle, cast, fraction, patch)
            if passes_through(cast.solid_side, normal, patch.separation, moving.size):
                continue
            if dot(cast.travel, normal) < 0.0 or squared(cast.turn) > 0.0:  # else it skims a flush face, over its edge
                best, cast.fraction = fraction, select(many, cast.fraction, fraction)
                cast.part = part_number(geometry, parts)
                cast.normal = normal
                cast.point = patch.witness - patch.normal * patch.separation
                hit = True
    cast.fraction = best
    return hit


@helper
def set_straight(cast: Cast, shape: int, start: Pose, travel: Vec3) -> None:
    cast.shape = shape
    cast.start = start
    cast.travel = travel
    cast.turn = ZERO
    cast.pivot = cast.sole = ZERO
    cast.fraction = 1.0
    cast.ball = 0.0
    cast.mask, cast.layer, cast.solid_side = UNFILTERED, 0, ZERO
