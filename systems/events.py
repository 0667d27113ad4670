"""Sends `contact_begin` and `contact_end`.

It judges after the solver, by what happened: a speculative contact point is no touch.
"""

from ecs_physics.dynamics.contacts import CONTACT_BEGIN, Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, unit
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_row
from ecs_physics.kernel.tables import NO_ROOM
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass, Stage
from ecs_physics.systems.pairs import end_touch, has_room_for_events, send_pair_event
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
    """The event has the points' mean, weighted by impulse; where there was none, the mean of those that touch."""
    anchor = ZERO
    normal = ZERO
    weights = 0.0
    impulse = 0.0
    index = pair.manifold
    while index:
        manifold = state.manifolds[index]
        for k in range(manifold.count):
            point = manifold.points[k]
            weight = point.load.total + select(point.load.separation <= _begins_within(pair), 1e-60, 0.0)
            anchor, normal = anchor + point.anchor * weight, normal + manifold.normal * weight
            weights, impulse = weights + weight, impulse + point.load.total
        index = manifold.next
    pair.touching = True
    send_pair_event(state, CONTACT_BEGIN, pair, anchor * (1.0 / weights), unit(normal, pair.last_normal), impulse)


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
    near.count = 0
    return 0


STAGE = Stage("events", [Pass(send_contact_events, needs=STATE.features.dynamic_kinds)], when=STATE.near_pairs.count)
