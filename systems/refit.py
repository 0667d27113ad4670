"""Gives each body that moved clip bounds for the next step."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.jit import kernel
from ecs_physics.systems.bounds import predict
from ecs_physics.systems.setup import list_moved
from ecs_physics.systems.stage import Stage, anything_awake
from ecs_physics.tuning import BODY_BLOCK


@kernel
def refit_bodies(state: State, start: int, stop: int) -> int:
    """Returns whether any got new bounds."""
    changed, rate = False, 1.0 / (state.settings.dt * state.settings.dt)
    for row in range(start, stop):
        slot = state.awake[row]
        predict(state, slot, state.bodies[slot].fall * rate)
        changed |= state.clip_bounds[slot].changed
    return changed


def _run(state: State) -> None:
    if state.share(refit_bodies, 1, state.awake.count, BODY_BLOCK):
        list_moved(state)


STAGE = Stage(
    "refit",
    _run,
    has_work=anything_awake,
    kernels=lambda features: (refit_bodies,) if features.moves else (),
    reads="geometry awake transforms velocities colliders",
    writes="bodies clip_bounds moved unindexed",
)
