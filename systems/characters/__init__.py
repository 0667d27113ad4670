"""Characters.

To the solver a character is a frictionless body that cannot turn. It falls, is carried and is pushed there, with
real momentum: `footing` sets that up, with `pacing` and `carrying` for its velocity and `passing` for one-sided meshes,
and `bearing` puts its weight on its ground. Afterwards `ejection` takes off the speed that an overlap has left, and
`walking` moves it by the casts of `sliding`, `sensing` and `sweeping`, which gives exact control of slopes and steps,
and finds its ground. `towing` lets its joints feel that, `touching` pushes what it runs into, and `loads` tells its
contacts.
"""

from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, AWAKE_ROWS, Pass, Stage
from ecs_physics.systems.broad_phase import UPDATE_INDEX
from ecs_physics.systems.characters.footing import find_footings
from ecs_physics.systems.characters.loads import book_loads
from ecs_physics.systems.characters.walking import begin_strides, walk_characters

_WHEN = all_of(STATE.characters.ever_used, ANYTHING_AWAKE)
_ALL = 1, STATE.characters.rows.count
_STRIDES = Pass(begin_strides, _ALL, when=STATE.joints.ever_used)
FOOTING = Stage(
    "character_footing", [UPDATE_INDEX, Pass(find_footings, AWAKE_ROWS), _STRIDES], _WHEN, leads_into_move=True
)
STAGE = Stage(
    "characters", [UPDATE_INDEX, Pass(book_loads, _ALL), Pass(walk_characters, AWAKE_ROWS)], _WHEN, moves=True
)
