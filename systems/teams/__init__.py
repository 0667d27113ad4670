"""Teams move wholly or not at all.

`plans` works out what every part of each active team would do, and gives the parts to the solver as kinematic
bodies. `push` decides, before anything is solved, whether what they would push can give way. `rollback` then
commits the move of each free team, and leaves each blocked one as it was.
"""

from ecs_physics.schedule.probes import STATE, all_of, any_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, Pass, Stage
from ecs_physics.systems.broad_phase import UPDATE_INDEX
from ecs_physics.systems.teams.plans import plan_teams
from ecs_physics.systems.teams.push import push_teams
from ecs_physics.systems.teams.rollback import carry_followers, end_moves

_HAS_TEAMS = all_of(ANYTHING_AWAKE, any_of(STATE.features.followers, STATE.movers.ever_used))
MOVERS = Stage("movers", [Pass(plan_teams)], _HAS_TEAMS)
PUSH = Stage(
    "team_push",
    [UPDATE_INDEX, Pass(push_teams, (0, STATE.active_teams.count))],
    when=all_of(STATE.movers.ever_used, ANYTHING_AWAKE, STATE.active_teams.count),
)
ROLLBACK = Stage("team_rollback", [Pass(end_moves)], _HAS_TEAMS, moves=True)
FOLLOWERS = Stage(
    "followers",
    [Pass(carry_followers)],
    when=all_of(STATE.features.followers, STATE.characters.ever_used, ANYTHING_AWAKE),
    moves=True,
)
