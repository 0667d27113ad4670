"""Ends each team's move as a whole. Nothing can block a team yet, so every move is committed."""

from ecs_physics.components.state import State
from ecs_physics.kernel.jit import kernel
from ecs_physics.systems.followers import follow_awake_roots
from ecs_physics.systems.stage import Stage, anything_awake


@kernel
def commit_teams(state: State) -> None:
    follow_awake_roots(state, True)


STAGE = Stage(
    "team_rollback",
    commit_teams,
    has_work=lambda state: state.counts.followers and anything_awake(state),
    kernels=lambda features: (commit_teams,) if features.followers else (),
    reads="teams masses",
    writes="transforms velocities bodies graph awake pairs active_pairs",
)
