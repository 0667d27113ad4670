"""Sends `contact_begin` and `contact_end`, and then impacts.

It judges after the solver, by what happened: a speculative contact point is no touch.
"""

from ecs_physics.dynamics.contacts import CONTACT_BEGIN, Manifold, Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.prefetch import ahead, prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room, scratch
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Assign, Pass, Stage
from ecs_physics.systems.impacts import Blow, add_to_blow, approach_speed, begin_blow, send_blow, send_impacts
from ecs_physics.systems.pairs import end_touch
from ecs_physics.tuning import FLAT_SHARE, PAIR_BLOCK, RELEASE_SHARE

_POINTS = span_of(Manifold, "points")


@helper
def _begins_within(pair: Pair) -> float:
    return select(pair.walked, FLAT_SHARE * pair.tolerance, 0.0)


@helper
def _touches(state: State, pair: Pair) -> bool:
    index = pair.manifold
    within = select(pair.touching, RELEASE_SHARE * pair.tolerance, _begins_within(pair))
    while index:
        manifold = state.manifolds[index]
        for k in range(manifold.count):
            load = manifold.points[k].load
            if (load.total > 0.0) | (load.separation <= within):
                return True
        index = manifold.next
    return False


@helper
def _begin_touch(state: State, pair: Pair) -> None:
    blow, index = scratch(Blow), pair.manifold
    begin_blow(blow)
    while index:
        add_to_blow(state, blow, index, approach_speed(state, pair, index), _begins_within(pair))
        index = state.manifolds[index].next
    pair.touching = True
    send_blow(state, CONTACT_BEGIN, pair, blow)


@kernel
def judge_touches(state: State, start: int, stop: int) -> int:
    """A verdict of 1 says that the pair's touch begins or ends."""
    near = state.near_pairs
    if not can_hold(state.verdicts, near.count):
        return NO_ROOM
    for position in range(start, stop):
        prefetch(state.pairs[ahead(near, position, 16)], 0, 1)
        later = state.pairs[ahead(near, position, 8)].manifold
        prefetch_row(state.manifolds, later, 0, 1)
        prefetch_row(state.manifolds, later, _POINTS, _POINTS + 1)
        pair = state.pairs[near[position]]
        is_sensor = pair.sensor  # a user's system has edited it since it was listed
        state.verdicts[position] = not is_sensor and (pair.points > 0 and _touches(state, pair)) != pair.touching
    return 0


@kernel
def send_contact_events(state: State) -> int:
    changes = 0
    for position in range(state.near_pairs.count):
        changes += state.verdicts[position]
    if not has_room(state.events, changes):
        return NO_ROOM
    for position in range(state.near_pairs.count if changes else 0):
        if state.verdicts[position]:
            pair = state.pairs[state.near_pairs[position]]
            if pair.touching:
                end_touch(state, pair)
            else:
                _begin_touch(state, pair)
    return 0


STAGE = Stage(
    "events",
    [
        Pass(judge_touches, (0, STATE.near_pairs.count), PAIR_BLOCK, needs=STATE.features.dynamic_kinds),
        Pass(send_contact_events, needs=STATE.features.dynamic_kinds),
        Pass(send_impacts, when=STATE.features.impacts),
        Assign(STATE.near_pairs.count, 0),
    ],
    when=STATE.near_pairs.count,
)
