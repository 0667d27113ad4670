"""Links the bodies that have contact points into islands, which sleep and wake as one.

A new link merges two islands at once. A lost one only marks its island, which `sleep` splits when that matters.
"""

from collections.abc import Sequence

from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import squared
from ecs_physics.kernel.prefetch import ahead
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.schedule.probes import STATE, all_of, any_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, If, Pass, Stage
from ecs_physics.systems.activity import ask_for_pair, dozes, drop_idle_pairs, is_settled_joint, keep_up_with
from ecs_physics.systems.pairs import link_pair, unlink_pair
from ecs_physics.systems.solver.kinds import ConstraintKind
from ecs_physics.tuning import VERDICT_BLOCK

_JOINT, _NEAR, _NEWS, _MANIFOLD = 1, 2, 4, 8
"""A verdict has the first three as bits, and counts manifolds in units of the last."""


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


@inlined
def _verdict(pair: Pair) -> int:
    has_points, is_joint = pair.points > 0, pair.joint != 0
    is_near = (has_points | (pair.touching & (not pair.sensor))) & (not is_joint)
    has_news = (has_points != pair.linked) | (has_points & pair.driven)
    return is_joint * _JOINT + is_near * _NEAR + has_news * _NEWS + select(is_near, pair.filled, 0) * _MANIFOLD


@kernel
def judge_links(state: State, start: int, stop: int) -> int:
    if not can_hold(state.verdicts, state.active_pairs.count):
        return NO_ROOM
    for position in range(start, stop):
        ask_for_pair(state, ahead(state.active_pairs, position, 48))
        index = state.active_pairs[position]
        state.verdicts[position] = _JOINT if is_settled_joint(state, index) else _verdict(state.pairs[index])
    return 0


@helper
def _relink(state: State, pair: Pair) -> bool:
    """Returns whether it made a link that woke nothing."""
    if not pair.points:
        unlink_pair(state, pair)
        return False
    is_new = not pair.linked
    quiet = _is_quiet(state, pair)
    if is_new:
        link_pair(state, pair, not quiet)
    if pair.driven and not _is_quiet(state, pair):
        driver = select(state.bodies[pair.ends[0].body].motion == KINEMATIC, 0, 1)
        keep_up_with(state, pair.ends[1 - driver].body, pair.ends[driver].body)
    return is_new and quiet


@helper
def _note_settled_joints(state: State, judged: int) -> None:
    settled = state.settled_joints
    for index in range(settled.count, state.pairs.count):
        settled[index] = False
    settled.count = state.pairs.count
    for position in range(judged):
        settled[state.active_pairs[position]] = state.verdicts[position] == _JOINT


@kernel
def link_islands(state: State) -> int:
    active, near, joints, most = state.active_pairs, state.near_pairs, state.joint_pairs, state.pairs.count
    fits = can_hold(near, most) & can_hold(state.near_starts, most)
    if not (fits & can_hold(joints, most) & can_hold(state.settled_joints, most)):
        return NO_ROOM
    judged, any_quiet = active.count, False
    position = near_count = joint_count = manifolds = 0
    while position < active.count:  # waking adds to the list
        index = active[position]
        verdict = state.verdicts[position] if position < judged else _verdict(state.pairs[index])
        near[near_count], state.near_starts[near_count], joints[joint_count] = index, manifolds, index
        near_count += verdict & _NEAR != 0
        joint_count += verdict & _JOINT != 0
        manifolds += verdict // _MANIFOLD
        if verdict & _NEWS:
            any_quiet |= _relink(state, state.pairs[index])
        position += 1
    near.count, state.near_starts[near_count], joints.count = near_count, manifolds, joint_count
    if joint_count:
        _note_settled_joints(state, judged)
    if any_quiet:
        drop_idle_pairs(state)
    return 0


def stage(kinds: Sequence[ConstraintKind]) -> Stage:
    stirring = any_of(ANYTHING_AWAKE, STATE.active_pairs.count)
    linking = [If(all_of(kind.used, stirring), kind.link) for kind in kinds if kind.link]
    needs = any_of(STATE.features.dynamic_kinds, STATE.joints.ever_used)
    relinking = [
        Pass(judge_links, (0, STATE.active_pairs.count), VERDICT_BLOCK, needs=needs),
        Pass(link_islands, needs=needs),
    ]
    return Stage(
        "islands",
        [*linking, If(STATE.active_pairs.count, relinking)],
        when=any_of(STATE.active_pairs.count, *(each.condition for each in linking)),
    )
