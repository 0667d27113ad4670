"""A character's velocity: what it is given, its jumps, and how it takes up its wish.

That velocity is the sum of three. Its ground or the water makes `carried`. The solver makes `drift`: its fall and the
blows that it takes. The casts make `pace`, which follows its wish.
"""

from ecs_physics.components.character_rows import gravity_scale_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import HUGE, ZERO, Vec3, across, capped, dot, length, squared, unit
from ecs_physics.systems.characters.rows import Walker

_LEAST_LIFT = 1e-3  # m/s; less is the rounding of a level velocity


@helper
def _acceleration(state: State, walker: Walker, grounded: bool) -> float:
    character = state.characters[walker.slot]
    return select(grounded or walker.flies, character.acceleration, character.air_acceleration)


@helper
def wish_of(state: State, walker: Walker) -> Vec3:
    return across(state.characters[walker.slot].walk_velocity * walker.free, walker.level) * walker.free


@helper
def next_pace(state: State, walker: Walker) -> Vec3:
    """For this step."""
    character, wish = state.characters[walker.slot], wish_of(state, walker)
    rate = _acceleration(state, walker, character.ground != 0)
    if not is_set(rate):
        return wish
    pace = unit(across(character.pace * walker.free, walker.level), ZERO) * length(character.pace * walker.free)
    return pace + capped(wish - pace, rate * state.settings.dt * walker.scale)


@helper
def _end_flight(state: State, walker: Walker) -> None:
    """Its climb goes on as a leap."""
    character = state.characters[walker.slot]
    character.drift += (walker.up * dot(character.walked, walker.up)) / walker.scale
    character.walked, character.pace = across(character.walked, walker.up), across(character.pace, walker.up)
    character.held_back = across(character.held_back, walker.up)


@helper
def _walk_within(state: State, slot: int) -> Vec3:
    """The part of a new velocity that stands for its walk. What a wall took is among it, unless that was left alone."""
    character, velocity = state.characters[slot], state.velocities[slot].linear
    changed = abs(dot(velocity - character.reported, character.held_back)) > 1e-6 * squared(character.held_back)
    walked = character.walked + select(changed and not character.shoved, character.held_back, ZERO)
    return select(squared(velocity) > 0.0, walked, ZERO)


@helper
def _leaves_ground(state: State, walker: Walker, is_given: bool) -> bool:
    character = state.characters[walker.slot]
    if walker.flies:
        lifted = is_given and not character.shoved and dot(character.drift, walker.up) > _LEAST_LIFT
        return lifted or dot(wish_of(state, walker), walker.up) > 1e-6 * length(character.walk_velocity)
    launched = dot(character.drift, walker.up) > state.settings.bounce_threshold
    return launched or character.jump_speed > 0.0 or gravity_scale_of(state, walker.slot) < 0.0


@helper
def _take_off(state: State, walker: Walker, leaves: bool) -> None:
    character, up = state.characters[walker.slot], walker.up
    jump = up * select(walker.flies, 0.0, character.jump_speed)
    if leaves:
        character.drift += character.carried / walker.scale + jump
        character.ground, character.carried = 0, ZERO
    elif character.jump_in_air and squared(jump) > 0.0:
        character.drift = across(character.drift, up) + jump
    character.jump_speed, character.jump_in_air = 0.0, False


@helper
def set_off(state: State, walker: Walker) -> None:
    """Work out its drift for the solver. Its time must be running."""
    slot = walker.slot
    character, velocity = state.characters[slot], state.velocities[slot].linear
    if walker.flies:
        brake = select(is_set(character.acceleration), character.acceleration * state.settings.dt * walker.scale, HUGE)
        character.drift -= capped(character.drift, brake)
    elif character.flew:
        _end_flight(state, walker)
    character.flew = walker.flies
    is_given = squared(velocity - character.reported * walker.free) > 0.0  # by the user, or by a team's push
    given = (velocity - select(character.unsettled, ZERO, character.carried)) / walker.scale
    if is_given:
        character.drift = given - _walk_within(state, slot) / walker.scale
    leaves = character.ground != 0 and _leaves_ground(state, walker, is_given)
    if is_given and not character.shoved and is_set(_acceleration(state, walker, character.ground != 0 and not leaves)):
        character.pace = across(given, walker.level)  # so that it is steered like any other speed
        character.drift = given - character.pace
    _take_off(state, walker, leaves)
    character.drift *= walker.free
