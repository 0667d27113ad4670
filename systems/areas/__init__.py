"""Areas. `occupancy` finds who is inside and sends the events; the solver calls `effects` for what that does."""

from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import Pass, Stage
from ecs_physics.systems.areas.occupancy import update_occupants


def _stage(name: str, moved: bool) -> Stage:
    when = all_of(STATE.areas.ever_used, STATE.features.moves, STATE.active_pairs.count)
    return Stage(name, [Pass(update_occupants, (0, STATE.active_pairs.count), argument=moved)], when)


ARRIVALS = _stage("area_arrivals", moved=False)
STAGE = _stage("areas", moved=True)
