"""A character's weight on the body that it stands on.

The weight alone would shoot a light body away: 700 N give 50 g a speed of 230 m/s in one step. But that body cannot
sink without the character, so it is solved with as much of the character's inertia as keeps it near free fall. The
forces on it stay what they are.
"""

from ecs_physics.components.character_rows import gravity_scale_of, pull_on
from ecs_physics.components.loads import load_once
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.response import inverse_mass_along, response_to
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Spatial, Vec3, cross, dot, unit
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.systems.bearers import add_mass, note_bearer, relieve_bearers
from ecs_physics.tuning import RIDER_SHARE


@helper
def weight_of(state: State, slot: int) -> Vec3:
    """On its ground, in newtons."""
    character = state.characters[slot]
    gravity = pull_on(character, select(state.graph[slot].areas > 0, character.gravity, state.settings.gravity))
    weight = gravity * state.masses[slot].free_axes.linear * (character.mass * gravity_scale_of(state, slot))
    return select(dot(weight, character.ground_normal) > 0.0, ZERO, weight)


@helper
def _bear(state: State, slot: int, ground: int) -> None:
    character, body = state.characters[slot], state.solver.masses[state.bodies[ground].row]
    weight, arm = weight_of(state, slot), character.ground_point - state.bodies[ground].centre
    load_once(state, ground, Spatial(weight, cross(arm, weight)))  # its areas work out its acceleration anew
    body.acceleration += response_to(body.inverse_mass, arm, weight)
    lightness = inverse_mass_along(body.inverse_mass, arm, unit(weight, ZERO)) * (RIDER_SHARE * character.mass)
    if lightness > 1.0:
        add_mass(body, lightness)


@kernel
def bear_characters(state: State, start: int, stop: int) -> int:
    bearers = state.bearers
    if not can_hold(bearers, stop):
        return NO_ROOM
    for position in range(start, stop):
        slot = state.characters.slots[position]
        ground = state.characters[slot].ground
        if state.bodies[slot].motion == state.bodies[ground].motion == DYNAMIC and state.bodies[ground].row:
            _bear(state, slot, ground)
    relieve_bearers(state, bearers)
    for position in range(start, stop):
        note_bearer(state, bearers, state.characters[state.characters.slots[position]].ground)
    return 0
