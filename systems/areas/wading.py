"""What a character notices of the areas that it is in: their gravity, and how deep it is in their fluid."""

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, reciprocal
from ecs_physics.kernel.maths import Y_AXIS, ZERO, rotate, unit
from ecs_physics.systems.areas.effects import displacement, fluid_level, surroundings


@helper
def _sense(state: State, slot: int) -> None:
    character = state.characters[slot]
    character.gravity, _, fluid = surroundings(state, slot, state.bodies[slot].centre)
    if fluid:
        up = unit(-character.gravity, Y_AXIS)
        under = displacement(state, slot, pose_of(state.transforms[slot]), up, fluid_level(state, fluid, up))[0]
        whole = state.geometry.shapes[state.colliders[slot].shape].volume
        character.submersion = clamp(under * reciprocal(whole), 0.0, 1.0)
        character.current = rotate(state.bodies[fluid].rotation, state.areas[fluid].fluid_velocity)


@kernel
def sense_areas(state: State, start: int, stop: int) -> None:
    for position in range(start, stop):
        slot = state.characters.slots[position]
        state.characters[slot].submersion, state.characters[slot].current = 0.0, ZERO
        if state.graph[slot].areas:
            _sense(state, slot)
