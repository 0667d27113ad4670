"""Front-to-back BVH traversal for a swept AABB, by the slab test. A ray is an AABB with no size."""

from typing import Annotated

from ecs_physics.geometry.bvh import BRANCHES, DEEPEST, ROOT, Node
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, lane_at, lane_bits, lowest_bit, maximum, minimum, select
from ecs_physics.kernel.layouts import Lanes, Single
from ecs_physics.kernel.maths import AABB, HUGE, Vec3, largest, length
from ecs_physics.kernel.prefetch import span_of
from ecs_physics.kernel.tables import Row, Span, Table, address_of, at
from ecs_physics.kernel.values import each

_ROUNDING = 1e-6  # float32 must err on the side of a visit


class _Visit(Row):
    child: int
    entry: Single[float]


class _Side(Row):
    """Of a node's boxes, which are the low sides along each axis and then the high ones."""

    planes: Annotated[float, Lanes(BRANCHES)]


_SIDE = span_of(_Side)


class Slabs(Row):
    """A swept AABB, ready for the slab test."""

    low: Single[Vec3]  # the corners of the AABB at its start
    high: Single[Vec3]
    inverse_travel: Single[Vec3]
    front: Single[Vec3]  # the corner that leads
    back: Single[Vec3]
    loose: Single[Vec3]  # the inverse travel, with room for rounding
    first_sides: Annotated[Span[int], 3]  # bytes into a node; for each axis, the side that it meets first
    last_sides: Annotated[Span[int], 3]


class Traversal(Slabs):
    count: int
    stack: Annotated[Span[_Visit], DEEPEST * BRANCHES]


@formula
def inverse_of(travel: Vec3) -> Vec3:
    """Huge, but finite, along an axis without travel."""
    return each(lambda part: 1.0 / select(abs(part) > 1.0 / HUGE, part, 1.0 / HUGE), travel)


@formula
def _leading(forwards: Vec3, backwards: Vec3, way: Vec3) -> Vec3:
    return each(lambda ahead, behind, sign: select(sign < 0.0, behind, ahead), forwards, backwards, way)


@inlined
def aim(slabs: Slabs, centre: Vec3, half: Vec3, travel: Vec3) -> None:
    half += (largest(absolute(centre)) + largest(half)) * _ROUNDING + 1e-20
    low, high, inverse = centre - half, centre + half, inverse_of(travel)
    slabs.low, slabs.high, slabs.inverse_travel = low, high, inverse
    slabs.front, slabs.back = _leading(high, low, inverse), _leading(low, high, inverse)
    slabs.loose = inverse * (1.0 + _ROUNDING)
    backwards = inverse.x < 0.0, inverse.y < 0.0, inverse.z < 0.0
    for axis in range(3):
        slabs.first_sides[axis] = (axis + 3 * backwards[axis]) * _SIDE
        slabs.last_sides[axis] = (axis + 3 - 3 * backwards[axis]) * _SIDE


@formula
def loosened(limit: float) -> float:
    return minimum(limit, HUGE) * (1.0 + _ROUNDING)


@inlined
def _planes(node: Node, sides: Span[int]) -> Vec3:
    start = address_of(node)
    return Vec3(
        at(start + sides[0], _Side).planes, at(start + sides[1], _Side).planes, at(start + sides[2], _Side).planes
    )


@inlined
def enter_node(slabs: Slabs, node: Node, limit: float) -> tuple[float, bool]:
    """When it enters each child's box, and whether it does. An empty lane's box is inside out, and so is missed."""
    near = (_planes(node, slabs.first_sides) - slabs.front) * slabs.inverse_travel
    far = (_planes(node, slabs.last_sides) - slabs.back) * slabs.loose
    entry = maximum(maximum(near.x, near.y), maximum(near.z, 0.0))
    return entry, entry <= minimum(minimum(far.x, far.y), minimum(far.z, limit))


@helper
def begin_traversal(traversal: Traversal, centre: Vec3, half: Vec3, travel: Vec3) -> None:
    aim(traversal, centre, half, travel)
    restart_traversal(traversal)


@inlined
def push_node(traversal: Traversal, node: int) -> None:
    visit = traversal.stack[traversal.count]
    visit.child, visit.entry = node, 0.0
    traversal.count += 1


@inlined
def restart_traversal(traversal: Traversal) -> None:
    traversal.count = 0
    push_node(traversal, ROOT)


@formula
def slab_test(box: AABB, start: AABB, inverse_travel: Vec3, limit: float) -> tuple[float, float]:
    """When an AABB that travels from `start` enters a box and leaves it, within the limit. A miss leaves first."""
    low, high = (box.low - start.high) * inverse_travel, (box.high - start.low) * inverse_travel
    entry, leaving = maximum(largest(minimum(low, high)), 0.0), -largest(-maximum(low, high))
    return entry, minimum(leaving * (1.0 + _ROUNDING), limit)


@inlined
def time_within(traversal: Traversal, box: AABB, limit: float) -> tuple[float, float]:
    """The slab test, as the traversal would make it for a leaf."""
    start = AABB(traversal.low, traversal.high)
    return slab_test(box, start, traversal.inverse_travel, loosened(limit))


@inlined
def gap_to(traversal: Traversal, box: AABB) -> float:
    return length(maximum(maximum(box.low - traversal.high, traversal.low - box.high), 0.0))


@inlined
def _push_in_order(traversal: Traversal, count: int, node: Node, hits: int, entry: float) -> int:
    """Push the children that were hit, with the nearest on top. Returns the new count."""
    stack, bottom = traversal.stack, count
    rest = hits & hits - 1
    if rest and not rest & rest - 1:  # two, which is usual, are ordered without a branch
        first, second = lowest_bit(hits), lowest_bit(rest)
        swapped = lane_at(entry, first) < lane_at(entry, second)
        for place in range(2):
            lane = select(swapped == (place == 0), second, first)
            stack[count + place].child, stack[count + place].entry = node.children[lane], lane_at(entry, lane)
        return count + 2
    while hits:
        lane = lowest_bit(hits)
        distance, place = lane_at(entry, lane), count
        while place > bottom and stack[place - 1].entry < distance:
            stack[place].child = stack[place - 1].child
            stack[place].entry = stack[place - 1].entry
            place -= 1
        stack[place].child, stack[place].entry = node.children[lane], distance
        hits, count = hits & hits - 1, count + 1
    return count


@helper
def next_leaf(nodes: Table[Node], first_node: int, traversal: Traversal, limit: float) -> int:
    """The next leaf that the AABB reaches within `limit` times its travel, or 0."""
    stack, count, limit = traversal.stack, traversal.count, loosened(limit)
    while count:
        count -= 1
        child = select(stack[count].entry > limit, 0, stack[count].child)
        while child > 0:
            node = nodes[first_node + child]
            entry, is_hit = enter_node(traversal, node, limit)
            hits = lane_bits(is_hit)
            if not hits:
                child = 0
            elif not hits & hits - 1:
                child = node.children[lowest_bit(hits)]
            else:
                count = _push_in_order(traversal, count, node, hits, entry) - 1
                child = stack[count].child
        if child:
            traversal.count = count
            return -child
    traversal.count = 0
    return 0


@helper
def next_nearest_leaf(nodes: Table[Node], first_node: int, traversal: Traversal, limit: float) -> int:
    """The next leaf that is within `limit` metres of the AABB, or 0. Nearer branches come first; travel is ignored."""
    stack = traversal.stack
    limit = loosened(limit)
    while traversal.count:
        traversal.count -= 1
        child = select(stack[traversal.count].entry > limit, 0, stack[traversal.count].child)
        if child < 0:
            return -child
        if child:
            node = nodes[first_node + child]
            boxes = node.boxes
            gap = gap_to(traversal, boxes)
            hits = lane_bits((gap <= limit) & (boxes.low.x <= boxes.high.x))
            traversal.count = _push_in_order(traversal, traversal.count, node, hits, gap)
    return 0
