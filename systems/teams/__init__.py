"""Teams move wholly or not at all.

`plans` works out what every part of each active team would do, and gives the parts to the solver as kinematic
bodies. `push` decides, before anything is solved, whether what they would push can give way. `rollback` then
commits the move of each free team, and leaves each blocked one as it was.
"""

from ecs_physics.ecs.state import State
from ecs_physics.queries.index import update_index
from ecs_physics.systems.stage import Stage, anything_awake, run_growing
from ecs_physics.systems.teams.plans import plan_teams
from ecs_physics.systems.teams.push import push_teams
from ecs_physics.systems.teams.rollback import carry_followers, end_moves


def _has_teams(state: State) -> bool:
    return (state.counts.followers or state.counts.movers) and anything_awake(state)


def _push(state: State) -> None:
    update_index(state)
    run_growing(push_teams, state, state.active_teams.count)


def _roll_back(state: State) -> None:
    state.events.reserve(state.events.count + 3 * state.awake.count + state.crushed.count)
    end_moves(state)


MOVERS = Stage(
    "movers",
    plan_teams,
    has_work=_has_teams,
    kernels=lambda features: (plan_teams,) if features.followers or features.movers else (),
    reads="entities transforms masses teams movers motions time_scales",
    writes="plans active_teams crushed velocities bodies graph awake pairs active_pairs",
)
PUSH = Stage(
    "team_push",
    _push,
    has_work=lambda state: state.counts.movers and anything_awake(state) and state.active_teams.count,
    kernels=lambda features: (push_teams,) if features.movers else (),
    reads="geometry entities transforms masses colliders teams movers motions time_scales active_teams joints links "
    "articulations",
    writes="members plans shoves crushed velocities bodies graph awake pairs active_pairs solver "
    "static_tree moving_tree unindexed clip_bounds",
)
ROLLBACK = Stage(
    "team_rollback",
    _roll_back,
    has_work=_has_teams,
    kernels=lambda features: (end_moves,) if features.followers or features.movers else (),
    reads="entities masses motions crushed",
    writes="plans active_teams teams movers transforms velocities bodies graph awake pairs active_pairs events",
)
FOLLOWERS = Stage(
    "followers",
    carry_followers,
    has_work=lambda state: state.counts.followers and state.counts.characters and anything_awake(state),
    kernels=lambda features: (carry_followers,) if features.followers and features.characters else (),
    reads="entities masses teams",
    writes="transforms velocities bodies graph awake pairs active_pairs",
)
