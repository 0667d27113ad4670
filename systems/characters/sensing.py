"""How a character feels its way: which way is up, how tall a wall is, and the search for ground."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.character_rows import FLY, gravity_scale_of
from ecs_physics.components.transform import pose_of
from ecs_physics.components.upright import follows_gravity
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Manifold, Pair
from ecs_physics.ecs.graph import edge_to
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import surface_at
from ecs_physics.geometry.collision.casts import Cast, cast_against, set_straight
from ecs_physics.geometry.collision.convex import Convex, extent, set_convex
from ecs_physics.geometry.collision.parts import part_count, shape_part
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, maximum, minimum, select
from ecs_physics.kernel.maths import (
    HUGE,
    X_AXIS,
    Y_AXIS,
    ZERO,
    Pose,
    Vec3,
    across,
    dot,
    from_large_rotation_vector,
    length,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.tables import scratch
from ecs_physics.systems.characters.rows import Walker
from ecs_physics.systems.characters.sweeping import sweep
from ecs_physics.tuning import PROBE_SHARE


@helper
def is_gentle(walker: Walker, normal: Vec3) -> bool:
    return dot(normal, walker.up) >= walker.steepest


@helper
def grip_of(state: State, walker: Walker) -> float:
    """The most that its feet can brake or pull with, in m/s²."""
    return surface_at(state, walker.slot, -1).x * walker.gravity


@helper
def is_taller(state: State, walker: Walker, height: float) -> bool:
    """Whether the wall that it has just hit is there above `height` too. Far quicker than trying to climb it."""
    probe = scratch(Cast)
    point = walker.cast.point
    normal = walker.cast.normal
    rise = height - dot(point, walker.up)
    if rise < 0.0:
        return True
    start = Pose(point + walker.up * (rise + walker.probe) + normal * walker.probe, walker.cast.start.rotation)
    set_straight(probe, walker.cast.shape, start, normal * -walker.probe)
    probe.ball = 0.1 * walker.probe
    return cast_against(state.geometry, probe, state.colliders[walker.hit].shape, pose_of(state.transforms[walker.hit]))


@helper
def _is_ledge(state: State, walker: Walker, point: Vec3, normal: Vec3) -> bool:
    """A round foot on the edge of a step feels a steep normal. What counts is the surface just beyond the edge."""
    over = point - unit(across(normal, walker.up), ZERO) * walker.probe + walker.up * (4.0 * walker.probe)
    sweep(state, walker, over, walker.up * (-8.0 * walker.probe), 0.1 * walker.probe)
    return walker.hit != 0 and walker.cast.fraction > 0.0 and is_gentle(walker, walker.cast.normal)


@helper
def find_ground(state: State, walker: Walker, start: Vec3, reach: float, lowest: float, highest: float) -> Vec3:
    """Look down for ground whose height along `up` is in a range. Returns where it would stand, or else `start`."""
    aside = ZERO
    walker.ground, walker.ground_point, walker.ground_normal = 0, ZERO, ZERO
    for attempt in range(2):
        end = sweep(state, walker, start + aside, walker.up * -reach, 0.0)
        hit = walker.hit
        point = walker.cast.point
        normal = walker.cast.normal
        if not hit:
            break
        in_range = lowest <= dot(point, walker.up) <= highest
        wedged = attempt == 1 and dot(normal, aside) < 0.0
        if in_range and (is_gentle(walker, normal) or wedged or _is_ledge(state, walker, point, normal)):
            # The floor beside a steep slope counts only if it is right underfoot.
            if attempt == 0 or dot(start - end, walker.up) < walker.probe:
                walker.ground, walker.ground_point = hit, point
                walker.ground_normal = select(wedged and not is_gentle(walker, normal), walker.up, walker.cast.normal)
                return select(attempt == 0, end, start)
            break
        aside = unit(across(normal, walker.up), ZERO) * (0.25 * walker.probe)
    return start


@helper
def sole_height(state: State, walker: Walker, shape: int, position: Vec3) -> float:
    """Of the lowest point along `up`, if it had this shape and position."""
    convex, lowest = scratch(Convex), HUGE
    for part in range(part_count(state.geometry, shape)):
        child, pose = shape_part(state.geometry, shape, Pose(position, state.transforms[walker.slot].rotation), part)
        set_convex(convex, state.geometry, child, pose)
        lowest = minimum(lowest, -extent(state.geometry, convex, -walker.up))
    return lowest


@helper
def drop_manifold(pair: Pair, manifold: Manifold) -> None:
    """For this step."""
    pair.points, pair.stale, manifold.count = maximum(pair.points - manifold.count, 0), True, 0


@helper
def _gravity_for_up(state: State, slot: int) -> Vec3:
    in_area = state.graph[slot].areas > 0 and follows_gravity(state, slot)
    return select(in_area, state.characters[slot].gravity, state.settings.gravity)


@helper
def up_now(state: State, slot: int) -> Vec3:
    """Zero if nothing gives it one."""
    given = state.characters[slot].up
    return given if is_set(given.x) else unit(-_gravity_for_up(state, slot), ZERO)


@helper
def begin_walker(state: State, walker: Walker, slot: int) -> bool:
    """Returns False unless the body is a character that can walk."""
    body, character = state.bodies[slot], state.characters[slot]
    if not (state.entities[slot].components & CHARACTER and body.motion == DYNAMIC and body.size > 0.0):
        return False
    up, free = up_now(state, slot), state.masses[slot].free_axes.linear
    if squared(up) == 0.0:
        up = rotate(state.transforms[slot].rotation, Y_AXIS)
    walker.slot, walker.free = slot, free
    walker.flies, walker.pinned = character.mode == FLY, squared(up * free) < 0.5
    walker.up = unit(up * free, up) if squared(free) < 3.0 and not walker.pinned else up
    walker.level = select(walker.flies, ZERO, walker.up)
    walker.gravity = length(_gravity_for_up(state, slot)) * maximum(gravity_scale_of(state, slot), 0.0)
    walker.scale = state.time_scales[character.time_group]
    if character.slope_taken != character.max_slope or not character.steepest:
        character.slope_taken = character.max_slope
        character.steepest = from_large_rotation_vector(X_AXIS * (2.0 * character.max_slope)).w - 1e-6
    walker.steepest = character.steepest
    walker.probe = PROBE_SHARE * maximum(body.size, 1e-3)
    walker.sole = ZERO
    walker.first_bump = walker.bump_count = 0
    return True


@helper
def slope_underfoot(state: State, walker: Walker) -> Vec3:
    """The normal of a gentle contact with its ground that the narrow phase has found, or zero."""
    edge = edge_to(state, walker.slot, state.characters[walker.slot].ground)
    index = state.pairs[edge >> 1].manifold
    while index:
        manifold = state.manifolds[index]
        normal = manifold.normal * (1.0 if edge & 1 else -1.0)
        if manifold.count and manifold.points[0].load.separation < 0.1 * walker.probe and is_gentle(walker, normal):
            return normal
        index = manifold.next
    return ZERO
