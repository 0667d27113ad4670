"""Looks things up in the contact graph."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper


@helper
def edge_to(state: State, slot: int, other: int) -> int:
    """The first body's edge for its pair with the other, or 0. Pairs that stand for joints do not count."""
    edge = state.graph[slot].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.ends[1 - (edge & 1)].body == other and not pair.joint:
            break
        edge = pair.ends[edge & 1].next
    return edge


@helper
def pair_with(state: State, slot: int, other: int) -> int:
    """Or 0. It looks through the pairs of the first."""
    return edge_to(state, slot, other) >> 1
