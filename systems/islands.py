"""Links the bodies that have contact points into islands, which sleep and wake as one.

A new link merges two islands at once. A lost one only marks its island, which `sleep` splits when that matters.
"""

from collections.abc import Sequence

from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.maths import squared
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch
from ecs_physics.kernel.tables import NO_ROOM, can_hold, push
from ecs_physics.schedule.probes import STATE, all_of, any_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, If, Pass, Stage
from ecs_physics.systems.activity import dozes, drop_idle_pairs, rouse
from ecs_physics.systems.pairs import link_pair, unlink_pair
from ecs_physics.systems.solver.kinds import ConstraintKind


@helper
def _is_still(state: State, slot: int) -> bool:
    """Asleep, static, or kinematic and at rest."""
    velocity, body = state.velocities[slot], state.bodies[slot]
    return not body.row or (body.motion == KINEMATIC and squared(velocity.linear) + squared(velocity.angular) == 0.0)


@helper
def _is_quiet(state: State, pair: Pair) -> bool:
    """Whether it is a contact that a body had when it was told to sleep."""
    a, b = pair.ends[0].body, pair.ends[1].body
    return (
        state.features.dozing and (dozes(state, a) or dozes(state, b)) and _is_still(state, a) and _is_still(state, b)
    )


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
def link_islands(state: State) -> int:
    if not (can_hold(state.near_pairs, state.pairs.count) & can_hold(state.joint_pairs, state.pairs.count)):
        return NO_ROOM
    position = state.near_pairs.count = state.joint_pairs.count = 0
    any_quiet = False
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
            quiet = _is_quiet(state, pair)
            link_pair(state, pair, not quiet)
            any_quiet |= quiet
        if pair.driven and not _is_quiet(state, pair):
            _keep_up_with_driver(state, pair)
    if any_quiet:
        drop_idle_pairs(state)
    return 0


def stage(kinds: Sequence[ConstraintKind]) -> Stage:
    stirring = any_of(ANYTHING_AWAKE, STATE.active_pairs.count)
    linking = [If(all_of(kind.used, stirring), kind.link) for kind in kinds if kind.link]
    needs = any_of(STATE.features.dynamic_kinds, STATE.joints.ever_used)
    return Stage(
        "islands",
        [*linking, Pass(link_islands, when=STATE.active_pairs.count, needs=needs)],
        when=any_of(STATE.active_pairs.count, *(each.condition for each in linking)),
    )
