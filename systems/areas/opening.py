"""An area that `opens` a mover does so in each step in which someone is inside, which also holds a door open."""

from ecs_physics.components.area import BODIES, AreaRow
from ecs_physics.components.character import CHARACTER
from ecs_physics.components.mover import command, is_mover
from ecs_physics.components.team import master_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.systems.activity import wake


@helper
def may_open(state: State, area: AreaRow, visitor: int) -> bool:
    walks = state.entities[visitor].components & CHARACTER != 0
    return (area.opens != 0) & (walks | ((area.opens_for == BODIES) & (state.bodies[visitor].motion == DYNAMIC)))


@helper
def _target_of(state: State, area: AreaRow) -> int:
    """Kernels have no map from ids to slots, so the slot is searched for once and then remembered."""
    if state.entities[area.opens_slot].id != area.opens:
        area.opens_slot = 0
        for slot in range(1, state.entities.count):
            if state.entities[slot].id == area.opens:
                area.opens_slot = slot
        if not area.opens_slot:
            area.opens = 0
    return area.opens_slot


@helper
def open_target(state: State, area: AreaRow) -> None:
    """With it go its team mates of the same parent: a door's other leaf, but not the lift that carries both."""
    target = _target_of(state, area)
    slot = master_of(state, target)
    while slot:
        runs = is_mover(state, slot) and not state.bodies[slot].parked
        if runs and state.teams[slot].parent == state.teams[target].parent:
            mover = state.movers[slot]
            command(mover, state.motions.rows[mover.motion], True)
            mover.waited = 0.0
            wake(state, slot)
        slot = state.teams[slot].next
    if area.opens_once:
        area.opens = 0
