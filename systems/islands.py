"""Links the bodies that have contact points into islands, which sleep and wake as one.

A new link merges two islands at once. A lost one only marks its island, which `sleep` splits when that matters.
"""

from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch
from ecs_physics.kernel.tables import push
from ecs_physics.systems.activity import merge_islands, rouse
from ecs_physics.systems.pairs import unlink_pair
from ecs_physics.systems.stage import Stage


@helper
def _link(state: State, pair: Pair) -> None:
    pair.linked = True
    for side in range(2):
        slot = pair.ends[side].body
        state.graph[slot].contacts += 1
        if state.graph[slot].leader:
            rouse(state, slot)
    merge_islands(state, pair.ends[0].body, pair.ends[1].body)


@helper
def _keep_up_with_driver(state: State, pair: Pair) -> None:
    """A body has not rested for longer than the kinematic one that it touches."""
    driver, rider = pair.ends[0].body, pair.ends[1].body
    if state.bodies[driver].motion != KINEMATIC:
        driver, rider = rider, driver
    if state.bodies[driver].row and state.graph[driver].rest_time < state.settings.sleep_time:
        rouse(state, rider)
        state.graph[rider].rest_time = minimum(state.graph[rider].rest_time, state.graph[driver].rest_time)


@kernel
def link_islands(state: State) -> None:
    position = state.near_pairs.count = state.joint_pairs.count = 0
    while position < state.active_pairs.count:  # waking adds to the list
        prefetch(state.pairs[ahead(state.active_pairs, position, 16)], 0, LINE)
        index, position = state.active_pairs[position], position + 1
        pair = state.pairs[index]
        if pair.joint:
            push(state.joint_pairs, index)
        elif (pair.points > 0) | (pair.touching & (not pair.sensor)):
            push(state.near_pairs, index)
        if not pair.points:
            unlink_pair(state, pair)
            continue
        if not pair.linked:
            _link(state, pair)
        if pair.driven:
            _keep_up_with_driver(state, pair)


def _run(state: State) -> None:
    state.near_pairs.reserve(state.pairs.count)
    state.joint_pairs.reserve(state.pairs.count)
    link_islands(state)


STAGE = Stage(
    "islands",
    _run,
    has_work=lambda state: state.active_pairs.count,
    kernels=lambda features: (link_islands,) if features.dynamic_kinds or features.joints else (),
    reads="",
    writes="pairs active_pairs near_pairs joint_pairs graph bodies awake",
)
