"""Which bodies meet, and which of them gives way."""

from ecs_physics.components.motion import DYNAMIC
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper


@helper
def is_pushed_by(state: State, slot: int, other: int) -> bool:
    return (state.bodies[slot].motion == DYNAMIC) & (state.colliders[slot].mask & state.colliders[other].layer != 0)


@helper
def may_meet(state: State, a: int, b: int) -> bool:
    """One must be dynamic, and either's mask must hold the other's layer. Owners and team mates are spared."""
    first, second = state.colliders[a], state.colliders[b]
    if not (first.enabled and second.enabled and (first.mask & second.layer) | (second.mask & first.layer)):
        return False
    if state.bodies[a].motion != DYNAMIC and state.bodies[b].motion != DYNAMIC:
        return False
    if first.owner | second.owner and (
        (first.owner == second.owner) | (first.owner == state.entities[b].id) | (second.owner == state.entities[a].id)
    ):
        return False
    return (state.teams[a].master == 0) | (state.teams[a].master != state.teams[b].master)
