"""Walks each character, once the solver and the teams have moved everything else."""

from ecs_physics.components.character_rows import locks_of
from ecs_physics.dynamics.body import DYNAMIC, free_axes_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, select, sqrt
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    ZERO,
    Pose,
    Quat,
    Vec3,
    across,
    capped,
    compose,
    dot,
    from_rotation_vector,
    length,
    normalised,
    squared,
)
from ecs_physics.kernel.tables import NO_ROOM, has_room, scratch
from ecs_physics.systems.activity import look_again, wake
from ecs_physics.systems.characters.carrying import carrying_motion, carrying_velocity
from ecs_physics.systems.characters.ejection import without_ejection
from ecs_physics.systems.characters.footing import set_ground
from ecs_physics.systems.characters.loads import add_touch
from ecs_physics.systems.characters.pacing import next_pace
from ecs_physics.systems.characters.passing import sole_for
from ecs_physics.systems.characters.rows import SLIDES, Walker
from ecs_physics.systems.characters.sensing import begin_walker, find_ground, grip_of, slope_underfoot, sole_height
from ecs_physics.systems.characters.sliding import glides, slide, walk
from ecs_physics.systems.characters.sweeping import sweep
from ecs_physics.systems.characters.touching import feel_around, press
from ecs_physics.systems.characters.towing import end_stride, is_hoisted, make_up_lag, take_along
from ecs_physics.systems.poses import move_body
from ecs_physics.systems.setup import reload_velocity


@helper
def _level_of(state: State, walker: Walker) -> Vec3:
    """The direction in which its walk does not count. In flight there is none, unless it is on the ground."""
    return select(glides(state, walker), walker.level, walker.up)


@helper
def _stand_up(state: State, walker: Walker, position: Vec3) -> Vec3:
    """If there is room. The next step derives the rest, as after any edit."""
    slot, character = walker.slot, state.characters[walker.slot]
    collider, standing = state.colliders[slot], character.standing_shape - 1
    rise = sole_height(state, walker, collider.shape, position) - sole_height(state, walker, standing, position)
    sweep(state, walker, position, walker.up * (2.0 * rise), 0.0)
    if walker.hit:
        return position
    collider.shape, character.standing_shape = standing, 0
    look_again(state, slot)
    return position + walker.up * rise


@helper
def _land(state: State, walker: Walker, pace: Vec3, drop: float) -> bool:
    """On the ground that it has found `drop` below. False if it is on its way up."""
    character, up, scale = state.characters[walker.slot], walker.up, walker.scale
    under = carrying_velocity(state, walker, walker.ground, walker.ground_point) / scale
    sinking = dot(under - character.drift - character.carried / scale, up)
    if sinking < select(walker.flies, dot(pace, up), 0.0):
        return False
    character.drift, character.carried = across(character.drift - under, up), under * scale
    sinking = sqrt(maximum(sinking * sinking + 2.0 * walker.gravity * drop, 0.0))
    speed = sinking * scale * dot(walker.ground_normal, up)
    add_touch(state, walker.slot, walker.ground, walker.ground_normal, character.mass * speed, speed)
    return True


@helper
def _come_down(state: State, walker: Walker, position: Vec3, pace: Vec3) -> Vec3:
    """Keep to the ground, down steps and slopes; or land, if the next step's fall would reach it.

    One that flies, or may not move that way, only notices the ground that it is right on.
    """
    slot, up = walker.slot, walker.up
    character, seconds = state.characters[slot], state.settings.dt * walker.scale
    was_grounded, hovers = character.ground != 0, walker.flies or walker.pinned
    fall = maximum(walker.gravity * seconds - dot(character.drift, up), 0.0) * seconds
    fall = select(state.features.waivers, 0.0, fall)  # a contact rule has yet to see what it would land on
    reach = select(was_grounded, character.step_height + length(pace) * seconds, fall)
    feet = sole_height(state, walker, state.colliders[slot].shape, position)
    highest = feet + maximum(character.step_height, state.bodies[slot].inner * 0.9)
    landed = find_ground(state, walker, position, walker.probe + select(hovers, 0.0, reach), -HUGE, highest)
    if walker.ground and not was_grounded and not _land(state, walker, pace, dot(position - landed, up)):
        walker.ground = 0
    elif was_grounded and not walker.ground:
        character.drift, character.carried = character.drift + character.carried / walker.scale, ZERO
    return select(walker.ground != 0 and not hovers, landed, position)


@helper
def _ride(state: State, walker: Walker) -> Quat:
    """Returns its rotation, once its ground has turned it."""
    character, rotation = state.characters[walker.slot], state.transforms[walker.slot].rotation
    if not character.ground:
        return rotation
    character.ground_point += character.carried * state.settings.dt
    spin = carrying_motion(state, walker, character.ground).angular * free_axes_of(locks_of(state, walker.slot)).angular
    yaw = dot(spin, walker.up) * state.settings.dt
    return normalised(compose(from_rotation_vector(walker.up * yaw), rotation)) if yaw != 0.0 else rotation


@helper
def _advance(state: State, walker: Walker, start: Vec3, striding: Vec3, covered: Vec3) -> Vec3:
    """All that takes its own time. The solver has made `striding` of its walk, and `covered` is dealt with."""
    slot, dt, scale = walker.slot, state.settings.dt, walker.scale
    character, pace = state.characters[slot], next_pace(state, walker)
    character.drift = without_ejection(state, slot, striding) / scale
    if character.ground and not walker.flies and squared(character.drift) > 0.0:
        grip = grip_of(state, walker) * dt * scale
        character.drift = across(character.drift, walker.up) - capped(across(character.drift, walker.up), grip)
    level = _level_of(state, walker)
    walker.sole = sole_for(state, walker)
    position = walk(state, walker, start, across(pace * (dt * scale) - covered * dt, level))
    position = _come_down(state, walker, position, pace)
    if squared(walker.free - ONES) > 0.0:
        position = start + (position - start) * walker.free
    character.on_wall = character.on_ceiling = False
    character.wall_normal = ZERO
    left = press(state, walker, pace)
    set_ground(state, walker)
    character.pace = select(walker.flies and walker.ground != 0, across(left, walker.up), left)
    character.walked = across(position - start, level) / dt + across(striding, level)
    character.held_back = select(walker.bump_count > walker.first_bump, pace * scale - character.walked, ZERO)
    return position


@helper
def _move(state: State, walker: Walker) -> None:
    slot = walker.slot
    character = state.characters[slot]
    position = start = state.transforms[slot].position
    rotation = _ride(state, walker)
    covered = striding = ZERO
    if state.graph[slot].joints:
        if is_hoisted(state, walker):
            character.ground, character.carried = 0, ZERO
        striding, covered = end_stride(state, slot, _level_of(state, walker))
    if walker.scale > 0.0:
        position = _advance(state, walker, start, striding, covered)
    else:
        character.walked = ZERO
    if character.standing_shape and not character.crouch:
        position = _stand_up(state, walker, position)
    if state.bodies[character.ground].motion == DYNAMIC:
        wake(state, character.ground)
    if state.graph[slot].joints:
        take_along(state, slot, Pose(position, rotation))
    move_body(state, slot, Pose(position, rotation))
    feel_around(state, walker, position - start)
    character.reported = (character.carried + character.drift * walker.scale + character.walked) * walker.free
    state.velocities[slot].linear, state.graph[slot].rest_time = character.reported, 0.0


@helper
def _begin_stride(state: State, walker: Walker) -> None:
    slot, dt = walker.slot, state.settings.dt
    character, start = state.characters[slot], state.transforms[slot].position
    wish = across(next_pace(state, walker), _level_of(state, walker)) * walker.scale
    make_up_lag(state, walker, wish)
    end = slide(state, walker, start, (wish - character.lag) * dt, slope_underfoot(state, walker), -HUGE)[0]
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
def walk_characters(state: State, start: int, stop: int) -> int:
    if not has_room(state.touches, (SLIDES + 1) * state.characters.rows.count):
        return NO_ROOM
    walker = scratch(Walker)
    for row in range(start, stop):
        if begin_walker(state, walker, state.awake[row]):
            _move(state, walker)
    return 0
