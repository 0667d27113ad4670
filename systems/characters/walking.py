"""Walks each character, once the solver and the teams have moved everything else."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.convex import Convex, extent, set_convex
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, select
from ecs_physics.kernel.maths import (
    HUGE,
    ZERO,
    Pose,
    Spatial,
    Vec3,
    across,
    capped,
    compose,
    cross,
    dot,
    from_rotation_vector,
    length,
    normalised,
    point_velocity,
    squared,
    unit,
)
from ecs_physics.kernel.tables import scratch
from ecs_physics.systems.activity import look_again, wake
from ecs_physics.systems.characters.footing import carrying_velocity, ground_motion, set_ground, slope_underfoot
from ecs_physics.systems.characters.sensing import Walker, begin_walker, find_ground, is_gentle, is_taller, sweep
from ecs_physics.systems.characters.towing import end_stride, is_hoisted, make_up_lag, take_along
from ecs_physics.systems.poses import move_body
from ecs_physics.systems.setup import reload_velocity

_SLIDES = 5
_CLEARANCE = 1e-4  # of the motion that is left, so that rounding does not hit the same wall again
_BRINK = 0.1  # the same when it is stuck: a round foot just short of an edge is told the normal of the face beyond


@helper
def _up_slope(motion: Vec3, normal: Vec3, up: Vec3, clearance: float) -> Vec3:
    return motion + up * ((clearance * length(motion) - dot(motion, normal)) / dot(normal, up))


@helper
def _slide(state: State, walker: Walker, position: Vec3, wish: Vec3, slope: Vec3, highest: float) -> tuple[Vec3, bool]:
    """Go up gentle slopes and along all else, which is taken as upright.

    Also returns whether it met a wall that may end below the height `highest`. If `slope` is not zero, it is the normal
    of the ground, which saves the cast that would find it.
    """
    motion = _up_slope(wish, slope, walker.up, _CLEARANCE) if dot(wish, slope) < -_CLEARANCE * length(wish) else wish
    wall = ZERO
    up = walker.up
    low = False
    for slide in range(_SLIDES):
        if not dot(motion, wish) > 1e-6 * squared(wish):
            break
        position = sweep(state, walker, position, motion, 0.0)
        if not walker.hit:
            break
        normal, motion = walker.cast.normal, motion * (1.0 - walker.cast.fraction)
        if is_gentle(walker, normal) and dot(normal, up) > 0.0:
            clearance = select(slide > 0 and walker.cast.fraction == 0.0, _BRINK, _CLEARANCE)
            motion = _up_slope(motion, normal, up, clearance)
            continue
        if state.bodies[walker.hit].motion == DYNAMIC and not walker.pushed:
            walker.pushed = walker.hit
            walker.push_point = walker.cast.point
            walker.push_normal = normal
        low = low or not is_taller(state, walker, highest)
        normal = unit(across(normal, up), unit(-wish, ZERO))
        motion = across(across(motion, up), normal)
        motion = select(dot(motion, wall) < 0.0, ZERO, motion + normal * (_CLEARANCE * length(motion)))
        wall = normal
    return position, low


@helper
def _walk(state: State, walker: Walker, start: Vec3, wish: Vec3, grounded: bool) -> Vec3:
    """If a low wall is in the way, try over it: up by a step's height, along, and down onto ground."""
    character, up = state.characters[walker.slot], walker.up
    highest = dot(character.ground_point, up) + character.step_height + 0.25 * walker.probe
    climbs, slope = grounded and character.step_height > 0.0, slope_underfoot(state, walker)
    plain, low = _slide(state, walker, start, wish, slope, select(climbs, highest, -HUGE))
    if not low:
        return plain
    raised = sweep(state, walker, start, up * (character.step_height + walker.probe), 0.0)
    pushed, (ahead, _) = walker.pushed, _slide(state, walker, raised, wish, ZERO, -HUGE)
    landed = find_ground(state, walker, ahead, dot(ahead - start, up) + walker.probe, -HUGE, highest)
    if walker.ground and dot(landed - plain, wish) > 1e-3 * squared(wish):
        walker.pushed = select(walker.pushed == walker.ground, 0, select(pushed != 0, walker.pushed, 0))
        return landed
    return plain


@helper
def _add_force(state: State, slot: int, force: Vec3, point: Vec3) -> None:
    wake(state, slot)
    state.forces[slot].once += Spatial(force, cross(point - state.bodies[slot].centre, force))


@helper
def _push(state: State, walker: Walker, wish: Vec3) -> None:
    """Just hard enough to keep the body ahead, and level with its centre, so that it slides and does not topple."""
    other, up = walker.pushed, walker.up
    inward, centre = unit(across(-walker.push_normal, up), ZERO), state.bodies[other].centre
    point = centre + across(walker.push_point - centre, up)
    lag = dot(wish - point_velocity(ground_motion(state, other), point - centre), inward)
    force = clamp(state.masses[other].mass * lag / state.settings.dt, 0.0, state.characters[walker.slot].push_force)
    if not state.entities[other].components & CHARACTER:
        _add_force(state, other, inward * force, point)


@helper
def _feet(state: State, walker: Walker, shape: int, position: Vec3) -> float:
    convex = scratch(Convex)
    if state.geometry.shapes[shape].part_count:
        return dot(position, walker.up) - state.geometry.shapes[shape].half.y
    set_convex(convex, state.geometry, shape, Pose(position, state.transforms[walker.slot].rotation))
    return -extent(state.geometry, convex, -walker.up)


@helper
def _stand_up(state: State, walker: Walker, position: Vec3) -> Vec3:
    """If there is room. The next step derives the rest, as after any edit."""
    slot, character = walker.slot, state.characters[walker.slot]
    collider = state.colliders[slot]
    rise = _feet(state, walker, collider.shape, position) - _feet(state, walker, character.standing_shape - 1, position)
    sweep(state, walker, position, walker.up * (2.0 * rise), 0.0)
    if walker.hit:
        return position
    collider.shape, character.standing_shape = character.standing_shape - 1, 0
    look_again(state, slot)
    return position + walker.up * rise


@helper
def _come_down(state: State, walker: Walker, position: Vec3, wish: Vec3, seconds: float) -> Vec3:
    """Keep to the ground, down steps and slopes; or land, if the next step's fall would reach it."""
    slot = walker.slot
    up = walker.up
    character = state.characters[walker.slot]
    feet = _feet(state, walker, state.colliders[slot].shape, position)
    was_grounded = character.ground != 0
    fall = maximum(length(state.settings.gravity) * seconds - dot(character.drift, up), 0.0) * seconds
    reach = walker.probe + select(was_grounded, character.step_height + length(wish), fall)
    landed = find_ground(
        state, walker, position, reach, -HUGE, feet + maximum(character.step_height, state.bodies[slot].inner * 0.9)
    )
    under = (
        carrying_velocity(state, walker, walker.ground, walker.ground_point) * (state.settings.dt / seconds)
        if walker.ground
        else ZERO
    )
    if walker.ground and not was_grounded:
        if dot(character.drift - under, up) > 0.0:  # it is on its way up
            walker.ground = 0
            return position
        character.drift = across(character.drift - under, up)
        character.carried = under * (seconds / state.settings.dt)
    elif was_grounded and not walker.ground:
        character.drift = character.drift + character.carried * (state.settings.dt / seconds)
        character.carried = ZERO
    return landed


@helper
def _move(state: State, walker: Walker) -> None:
    slot = walker.slot
    up = walker.up
    dt = state.settings.dt
    character = state.characters[slot]
    velocity = state.velocities[slot]
    transform = state.transforms[slot]
    scale = state.time_scales[character.time_group]
    start = transform.position
    rotation = transform.rotation
    position = start
    if character.ground:
        yaw = dot(ground_motion(state, character.ground).angular, up) * dt
        rotation = select(yaw != 0.0, normalised(compose(from_rotation_vector(up * yaw), rotation)), rotation)
        character.ground_point += character.carried * dt
    covered = striding = ZERO
    if state.graph[slot].joints:
        if is_hoisted(state, walker):
            character.ground, character.carried = 0, ZERO
        striding, covered = end_stride(state, slot, up)
    if scale > 0.0:
        character.drift = (velocity.linear - striding - character.carried) / scale
        if character.ground:
            grip = state.colliders[slot].friction * length(state.settings.gravity) * dt * scale
            character.drift = across(character.drift, up) - capped(across(character.drift, up), grip)
        wish = across(character.walk_velocity, up) * (dt * scale)
        position = _walk(state, walker, start, wish - covered * dt, character.ground != 0)
        position = _come_down(state, walker, position, wish, dt * scale)
        set_ground(state, walker)
        if walker.pushed:
            _push(state, walker, wish / dt + character.carried)
    character.walked = across(position - start, up) / dt + across(striding, up)
    if character.standing_shape and not character.crouch:
        position = _stand_up(state, walker, position)
    if character.ground and state.bodies[character.ground].motion == DYNAMIC:
        _add_force(state, character.ground, state.settings.gravity * character.mass, character.ground_point)
    if state.graph[slot].joints:
        take_along(state, slot, Pose(position, rotation))
    move_body(state, slot, Pose(position, rotation))
    velocity.linear = character.reported = character.carried + character.drift * scale + character.walked
    state.graph[slot].rest_time = 0.0


@helper
def _begin_stride(state: State, walker: Walker) -> None:
    slot, dt = walker.slot, state.settings.dt
    character, start = state.characters[slot], state.transforms[slot].position
    wish = across(character.walk_velocity, walker.up) * state.time_scales[character.time_group]
    make_up_lag(state, slot, wish)
    end = _slide(state, walker, start, (wish - character.lag) * dt, slope_underfoot(state, walker), -HUGE)[0]
    character.stride = (end - start) / dt
    state.velocities[slot].linear += character.stride
    reload_velocity(state, slot)


@kernel
def begin_strides(state: State, start: int, stop: int) -> None:
    """For the characters that have joints; see `towing`."""
    walker = scratch(Walker)
    for position in range(start, stop):
        slot = state.characters.slots[position]
        if not state.graph[slot].joints:
            state.characters[slot].lag = ZERO
        elif state.bodies[slot].row and begin_walker(state, walker, slot):
            _begin_stride(state, walker)


@kernel
def walk_characters(state: State, start: int, stop: int) -> None:
    walker = scratch(Walker)
    for row in range(start, stop):
        if begin_walker(state, walker, state.awake[row]):
            _move(state, walker)
