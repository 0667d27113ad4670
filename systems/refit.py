"""Gives each body that moved clip bounds for the next step."""

from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, AWAKE_ROWS, Pass, Stage
from ecs_physics.systems.bounds import MOVED, predict_bodies
from ecs_physics.systems.edits import derive
from ecs_physics.systems.setup import LIST_MOVED
from ecs_physics.tuning import BODY_BLOCK

# What the move has edited is derived first. A system's query would do that, and must change nothing by it.
STAGE = Stage(
    "refit",
    [
        Pass(derive, when=STATE.underived.count),
        Pass(predict_bodies, AWAKE_ROWS, BODY_BLOCK, argument=MOVED),
        LIST_MOVED,
    ],
    when=all_of(STATE.features.moves, ANYTHING_AWAKE),
)
