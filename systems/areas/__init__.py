"""Areas. `occupancy` finds who is inside and sends the events; the solver calls `effects` for what that does.

`wading` tells the characters what they are in.
"""

from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import Pass, Stage
from ecs_physics.systems.areas.occupancy import update_occupants
from ecs_physics.systems.areas.wading import sense_areas


def _stage(name: str, moved: bool) -> Stage:
    when = all_of(STATE.areas.ever_used, STATE.features.moves, STATE.active_pairs.count)
    occupants = Pass(update_occupants, (0, STATE.active_pairs.count), argument=moved)
    characters = Pass(sense_areas, (1, STATE.characters.rows.count), when=STATE.characters.ever_used)
    return Stage(name, [occupants, characters], when)


ARRIVALS = _stage("area_arrivals", moved=False)
STAGE = _stage("areas", moved=True)
