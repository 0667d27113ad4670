"""Takes a few rays through their BVHs in turns, a node at a time.

One ray alone waits for each node's result, and then takes a branch that the processor cannot foresee. A turn here has
no branch, so the turns of several rays overlap. Each ray still meets its leaves from front to back.
"""

import math
from typing import Annotated

from ecs_physics.geometry.bvh import BRANCHES, DEEPEST, ROOT, Node
from ecs_physics.geometry.traversal import Slabs, enter_node, loosened
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import any_lane, lane_bits, lane_numbers, lane_of_least, select
from ecs_physics.kernel.layouts import Lanes, Single
from ecs_physics.kernel.tables import Row, Span, Table

RAYS = 32
_NEVER = math.inf


class _Fork(Row):
    """A node that has children yet to be visited."""

    entries: Annotated[float, Lanes(BRANCHES)]
    node: int


class Walk(Slabs):
    limit: Single[float]
    first_node: int
    child: int  # the node to visit next, or minus the leaf that it has come to
    depth: int
    forks: Annotated[Span[_Fork], DEEPEST + 2]  # from 1 to `depth`


class Stream(Row):
    """It begins with none walking."""

    walks: Annotated[Span[Walk], RAYS]
    walking_count: int
    walking: Annotated[Span[int], RAYS + 1]
    arrived: Annotated[Span[int], RAYS + 1]  # the rays that have come to a leaf


@inlined
def _visit(nodes: Table[Node], walk: Walk) -> None:
    index, fork = walk.first_node + walk.child, walk.forks[walk.depth + 1]
    entry, is_hit = enter_node(walk, nodes[index], walk.limit)
    fork.entries, fork.node = select(is_hit, entry, _NEVER), index
    walk.depth += any_lane(is_hit)


@inlined
def _take_nearest(nodes: Table[Node], walk: Walk) -> int:
    """The nearest child of the last fork, or 0 if there is none."""
    depth, fork = walk.depth, walk.forks[walk.depth]
    entries = fork.entries
    lane, is_near = lane_of_least(entries), lane_bits(entries <= walk.limit)
    child = walk.child = nodes[fork.node].children[lane]
    walk.depth = depth - ((is_near != 0) & (is_near & is_near - 1 == 0))
    fork.entries = select(lane_numbers(entries) == lane, _NEVER, entries)
    return child


@helper
def walk_to_leaves(nodes: Table[Node], stream: Stream) -> int:
    """Until no ray is walking. Returns how many have `arrived`; give those to `walk_on`, in order."""
    count, arrived = stream.walking_count, 0
    while count:
        kept = 0
        for place in range(count):
            ray = stream.walking[place]
            child = _take_nearest(nodes, stream.walks[ray])
            stream.walking[kept] = stream.arrived[arrived] = ray
            kept, arrived = kept + (child > 0), arrived + (child < 0)
        count = kept
        for place in range(count):
            _visit(nodes, stream.walks[stream.walking[place]])
    stream.walking_count = 0
    return arrived


@inlined
def set_out(nodes: Table[Node], stream: Stream, ray: int, first_node: int, limit: float) -> None:
    """Its walk must have been aimed."""
    walk = stream.walks[ray]
    walk.limit, walk.first_node, walk.child, walk.depth = loosened(limit), first_node, ROOT, 0
    walk.forks[0].entries, walk.forks[0].node = _NEVER, first_node  # node 0 has no children
    _visit(nodes, walk)
    stream.walking[stream.walking_count] = ray
    stream.walking_count += 1


@inlined
def walk_on(stream: Stream, ray: int, limit: float) -> None:
    """From its leaf, and no farther than `limit`."""
    walk, depth = stream.walks[ray], 0
    walk.limit = loosened(limit)
    for old in range(1, walk.depth + 1):
        entries = walk.forks[old].entries
        walk.forks[depth + 1].entries, walk.forks[depth + 1].node = entries, walk.forks[old].node
        depth += any_lane(entries <= walk.limit)
    walk.depth, stream.walking[stream.walking_count] = depth, ray
    stream.walking_count += depth > 0
