"""Characters.

To the solver a character is a frictionless body that cannot turn. It falls, is carried and is pushed there, with
real momentum: `footing` sets that up. Afterwards `walking` moves it by casts, which gives exact control of slopes
and steps, and finds its ground.
"""

from ecs_physics.ecs.state import State
from ecs_physics.queries.index import update_index
from ecs_physics.systems.characters.walking import move_characters
from ecs_physics.systems.stage import Stage, anything_awake


def _stage(name: str, solved: bool) -> Stage:
    def run(state: State) -> None:
        update_index(state)
        move_characters(state, solved)

    return Stage(
        name,
        run,
        has_work=lambda state: state.counts.characters and anything_awake(state),
        kernels=lambda features: (move_characters,) if features.characters else (),
        reads="geometry teams rigid_bodies time_scales",
        writes="characters transforms velocities bodies masses graph awake pairs active_pairs manifolds solver forces "
        "colliders entities edited underived static_tree moving_tree unindexed clip_bounds",
    )


FOOTING = _stage("character_footing", solved=False)
STAGE = _stage("characters", solved=True)
