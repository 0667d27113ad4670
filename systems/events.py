"""Sends `contact_begin` and `contact_end`, and then impacts.

It judges after the solver, by what happened: a speculative contact point is no touch.
"""

from ecs_physics.dynamics.contacts import CONTACT_BEGIN, Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_row
from ecs_physics.kernel.tables import NO_ROOM, scratch
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Assign, Pass, Stage
from ecs_physics.systems.impacts import Blow, add_to_blow, approach_speed, begin_blow, send_blow, send_impacts
from ecs_physics.systems.pairs import end_touch, has_room_for_events
from ecs_physics.tuning import FLAT_SHARE, RELEASE_SHARE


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
def send_contact_events(state: State) -> int:
    if not has_room_for_events(state):
        return NO_ROOM
    near = state.near_pairs
    for position in range(near.count):
        prefetch(state.pairs[ahead(near, position, 16)], 0, LINE)
        prefetch_row(state.manifolds, state.pairs[ahead(near, position, 8)].manifold, 0, 3 * LINE)
        pair = state.pairs[near[position]]
        if pair.sensor:  # a user's system has edited it since it was listed
            continue
        if not (pair.points and _touches(state, pair)):
            end_touch(state, pair)
        elif not pair.touching:
            _begin_touch(state, pair)
    return 0


STAGE = Stage(
    "events",
    [
        Pass(send_contact_events, needs=STATE.features.dynamic_kinds),
        Pass(send_impacts, when=STATE.features.impacts),
        Assign(STATE.near_pairs.count, 0),
    ],
    when=STATE.near_pairs.count,
)
