"""Gives each body that moved clip bounds for the next step."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.jit import kernel
from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, AWAKE_ROWS, Pass, Stage
from ecs_physics.systems.bounds import predict
from ecs_physics.systems.edits import derive
from ecs_physics.systems.setup import LIST_MOVED
from ecs_physics.tuning import BODY_BLOCK


@kernel
def refit_bodies(state: State, start: int, stop: int) -> None:
    changed, rate = False, 1.0 / (state.settings.dt * state.settings.dt)
    for row in range(start, stop):
        slot = state.awake[row]
        predict(state, slot, state.bodies[slot].fall * rate)
        changed |= state.clip_bounds[slot].changed
    if changed:
        state.counts.new_bounds = True


# What the move has edited is derived first. A system's query would do that, and must change nothing by it.
STAGE = Stage(
    "refit",
    [Pass(derive, when=STATE.underived.count), Pass(refit_bodies, AWAKE_ROWS, BODY_BLOCK), LIST_MOVED],
    when=all_of(STATE.features.moves, ANYTHING_AWAKE),
)
