"""Finds the bodies that joints tie to one."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.tables import push
from ecs_physics.systems.teams import rows  # noqa: F401 (it declares `state.plans`)


@helper
def gather_linkage(state: State, slot: int) -> bool:
    """Fill `state.members` with it, and then with the dynamic bodies that a run of joints reaches.

    Returns whether any is also tied to the world, or to a body that forces do not move.
    """
    members, anchored, index = state.members, False, 0
    members.count, state.clock.linkages = 0, state.clock.linkages + 1
    push(members, slot)
    state.plans[slot].linkage = state.clock.linkages
    while index < members.count:
        edge = state.graph[members[index]].first_edge
        index += 1
        while edge:
            pair, side = state.pairs[edge >> 1], edge & 1
            other, edge = pair.ends[1 - side].body, pair.ends[side].next
            if pair.joint and state.bodies[other].motion != DYNAMIC:
                anchored = True
            elif pair.joint and state.plans[other].linkage != state.clock.linkages:
                state.plans[other].linkage = state.clock.linkages
                push(members, other)
    return anchored
