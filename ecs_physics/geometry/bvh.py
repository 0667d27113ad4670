"""A dynamic bounding volume hierarchy (BVH) with eight children to a node, whose AABBs take one SIMD test.

A few changed leaves are reinserted, and many small moves only refit it. Once it has degraded, it is rebuilt top down.
The BVH is only a cache: no result depends on its topology. A leaf is a slot, from 1 up, in a table of `aabbs`
whose rows have a `box`.
"""

from typing import Annotated, Any

from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import (
    absolute,
    lane_bits,
    lane_numbers,
    least_lane,
    lowest_bit,
    maximum,
    minimum,
    select,
)
from ecs_physics.kernel.layouts import Lanes, Role
from ecs_physics.kernel.maths import (
    AABB,
    EMPTY_AABB,
    Vec3,
    axis_of_largest,
    dot,
    middle_of,
    overlap,
    union,
)
from ecs_physics.kernel.tables import BY_SLOT, PER_SLOT, Row, Span, Table, scratch

BRANCHES = 8
ROOT = 1
DEEPEST = 40
_SPLIT_BY_COUNT_FROM = 24  # from this depth on, so that no layout can make a built BVH deeper than DEEPEST


class Node(Row):
    boxes: Annotated[AABB, Lanes(BRANCHES)]  # rounded outward
    children: Annotated[Span[int], BRANCHES]  # a node, minus a slot, or 0 for none
    home: int  # where its parent holds it, as node * BRANCHES + lane; 0 for the root
    depth: int
    start: int  # its range of `items` during a build
    stop: int


class Item(Row):
    centre: Vec3
    slot: int


class BVH(Row):
    """Node 1 is the root."""

    _saved = True

    nodes: Annotated[Table[Node], Role.WORKING]
    homes: Annotated[Table[int], Role.WORKING, BY_SLOT]  # where each slot is held, or 0
    items: Annotated[Table[Item], Role.SCRATCH, PER_SLOT]
    leaves: int
    churn: int  # changes since it was last built


class _Stack(Row):
    """The nodes that a traversal has yet to visit."""

    nodes: Annotated[Span[int], DEEPEST * BRANCHES]


class _Ranges(Row):
    starts: Annotated[Span[int], BRANCHES]
    stops: Annotated[Span[int], BRANCHES]


@formula
def rounded_outward(box: AABB) -> AABB:
    """Still contains the AABB after narrowing to float32."""
    return AABB(box.low - absolute(box.low) * 2e-7, box.high + absolute(box.high) * 2e-7)


@formula
def union_of_lanes(boxes: AABB) -> AABB:
    low, high = boxes.low, -boxes.high
    return AABB(
        Vec3(least_lane(low.x), least_lane(low.y), least_lane(low.z)),
        -Vec3(least_lane(high.x), least_lane(high.y), least_lane(high.z)),
    )


@formula
def _half_area(box: AABB) -> float:
    size = box.high - box.low
    return size.x * (size.y + size.z) + size.y * size.z


@helper
def _set_box(node: Node, lane: int, box: AABB) -> None:
    node.boxes = select(lane_numbers(node.boxes.low.x) == lane, box, node.boxes)


@helper
def _set_child(bvh: BVH, home: int, child: int, box: AABB) -> None:
    node = bvh.nodes[home // BRANCHES]
    node.children[home % BRANCHES] = child
    _set_box(node, home % BRANCHES, box)
    if child < 0:
        bvh.homes[-child] = home


@helper
def _new_node(bvh: BVH, home: int, depth: int) -> int:
    index = bvh.nodes.count
    node, bvh.nodes.count = bvh.nodes[index], index + 1
    node.boxes = EMPTY_AABB
    node.home = home
    node.depth = depth
    for lane in range(BRANCHES):
        node.children[lane] = 0
    return index


@helper
def _refit_ancestors(bvh: BVH, index: int) -> None:
    while index != ROOT:
        node = bvh.nodes[index]
        index = node.home // BRANCHES
        _set_box(bvh.nodes[index], node.home % BRANCHES, union_of_lanes(node.boxes))


@helper
def root_box(nodes: Table[Node], first_node: int) -> AABB:
    return union_of_lanes(nodes[first_node + ROOT].boxes)


@helper
def refit_leaf(nodes: Table[Node], first_node: int, home: int, box: AABB) -> None:
    """Give a leaf another AABB, in a BVH whose form never changes."""
    box = rounded_outward(box)
    while home:
        node = nodes[first_node + home // BRANCHES]
        _set_box(node, home % BRANCHES, box)
        home, box = node.home, union_of_lanes(node.boxes)


@helper
def remove(bvh: BVH, slot: int, refit: bool) -> None:
    home = bvh.homes[slot]
    if home:
        _set_child(bvh, home, 0, EMPTY_AABB)
        bvh.homes[slot], bvh.leaves = 0, bvh.leaves - 1
        if refit:
            _refit_ancestors(bvh, home // BRANCHES)


@helper
def set_leaf(bvh: BVH, slot: int, box: AABB) -> None:
    """Change a leaf's AABB in place. Its ancestors then need a refit."""
    home = bvh.homes[slot]
    _set_box(bvh.nodes[home // BRANCHES], home % BRANCHES, rounded_outward(box))


@helper
def widen(bvh: BVH, slot: int, box: AABB) -> None:
    """Give a leaf an AABB that contains its present one, until it is reinserted or the BVH is rebuilt."""
    set_leaf(bvh, slot, box)
    _refit_ancestors(bvh, bvh.homes[slot] // BRANCHES)


@helper
def insert(bvh: BVH, aabbs: Table[Any], slot: int) -> bool:
    """Descend by the surface area heuristic (SAH). Returns False, with nothing changed, if a rebuild is needed."""
    if not ROOT < bvh.nodes.count < bvh.nodes.capacity:
        return False
    index, box = ROOT, rounded_outward(aabbs[slot].box)
    while True:
        node = bvh.nodes[index]
        empty, before = node.boxes.low.x > node.boxes.high.x, _half_area(node.boxes)
        # An empty lane beats any that would grow by the box's own area. Of lanes that hold it, the smallest wins.
        cost = select(
            empty,
            _half_area(box),
            _half_area(union(node.boxes, box)) - before + _half_area(box) * before / (before + _half_area(box)),
        )
        lane = lowest_bit(lane_bits(cost <= least_lane(cost)) | 1 << BRANCHES - 1)
        child, home = node.children[lane], index * BRANCHES + lane
        if child > 0:
            index = child
            continue
        if child < 0:
            if node.depth + 1 >= DEEPEST:
                return False
            index = node.children[lane] = _new_node(bvh, home, node.depth + 1)
            _set_child(bvh, index * BRANCHES, child, rounded_outward(aabbs[-child].box))
            home = index * BRANCHES + 1
        _set_child(bvh, home, -slot, box)
        bvh.leaves += 1
        _refit_ancestors(bvh, index)
        return True


@inlined
def swap_items(first: Item, second: Item) -> None:
    centre, slot = first.centre, first.slot
    first.centre, first.slot = second.centre, second.slot
    second.centre, second.slot = centre, slot


@helper
def box_of_centres(items: Table[Item], start: int, stop: int) -> AABB:
    low = high = items[start].centre
    for index in range(start + 1, stop):
        low, high = minimum(low, items[index].centre), maximum(high, items[index].centre)
    return AABB(low, high)


@helper
def _split(bvh: BVH, start: int, stop: int, depth: int) -> int:
    """Partition a range of items at the midpoint of their centres' longest axis."""
    items = bvh.items
    box = box_of_centres(items, start, stop)
    axis = axis_of_largest(box.high - box.low)
    middle, cut = dot(middle_of(box), axis), start
    for index in range(start, stop):
        is_below = dot(items[index].centre, axis) < middle
        swap_items(items[index], items[cut])
        cut += is_below
    return select((start < cut) & (cut < stop) & (depth < _SPLIT_BY_COUNT_FROM), cut, (start + stop) // 2)


@helper
def _branch(bvh: BVH, aabbs: Table[Any], index: int) -> None:
    """Share a node's items among its lanes, and add a node for each lane that gets several."""
    node, ranges = bvh.nodes[index], scratch(_Ranges)
    starts = ranges.starts
    stops = ranges.stops
    count = node.stop - node.start
    if count <= BRANCHES:
        for lane in range(count):
            starts[lane], stops[lane] = node.start + lane, node.start + lane + 1
    else:
        starts[0] = node.start
        stops[0] = node.stop
        count = 1
        while count < BRANCHES:
            widest = 0
            for lane in range(1, count):
                widest = select(stops[lane] - starts[lane] > stops[widest] - starts[widest], lane, widest)
            if stops[widest] - starts[widest] <= BRANCHES:
                break
            stops[count] = stops[widest]
            starts[count] = stops[widest] = _split(bvh, starts[widest], stops[widest], node.depth)
            count += 1
    for lane in range(count):
        if stops[lane] - starts[lane] == 1:
            slot = bvh.items[starts[lane]].slot
            _set_child(bvh, index * BRANCHES + lane, -slot, rounded_outward(aabbs[slot].box))
        else:
            child = node.children[lane] = _new_node(bvh, index * BRANCHES + lane, node.depth + 1)
            bvh.nodes[child].start, bvh.nodes[child].stop = starts[lane], stops[lane]


@helper
def add_item(bvh: BVH, aabbs: Table[Any], slot: int) -> None:
    """Queue a slot for the next `build`."""
    item, box = bvh.items[bvh.items.count], aabbs[slot].box
    item.slot, item.centre = slot, middle_of(box)
    bvh.items.count += 1


@helper
def build(bvh: BVH, aabbs: Table[Any]) -> None:
    """Rebuild from the present leaves and the queued items. It needs a node for each, at worst."""
    for index in range(ROOT, bvh.nodes.count):
        for lane in range(BRANCHES):
            if bvh.nodes[index].children[lane] < 0:
                add_item(bvh, aabbs, -bvh.nodes[index].children[lane])
    bvh.nodes.count = ROOT
    root = bvh.nodes[_new_node(bvh, 0, 0)]
    root.start, root.stop = 0, bvh.items.count
    bvh.leaves = bvh.items.count
    bvh.churn = 0
    bvh.items.count = 0
    index = ROOT
    while index < bvh.nodes.count:
        _branch(bvh, aabbs, index)
        index += 1
    refit_all(bvh)


@helper
def refit_all(bvh: BVH) -> None:
    """Bottom up, in one pass: a node always comes after its parent."""
    for index in range(bvh.nodes.count - 1, ROOT, -1):
        node = bvh.nodes[index]
        _set_box(bvh.nodes[node.home // BRANCHES], node.home % BRANCHES, union_of_lanes(node.boxes))


@helper
def find_overlaps(nodes: Table[Node], first_node: int, box: AABB, found: Table[int], count: int, limit: int) -> int:
    """Write the leaves whose AABBs may overlap `box` to `found[count:limit]`. Returns the new count, even if over."""
    stack, box = scratch(_Stack), rounded_outward(box)
    stack.nodes[0], top = ROOT, 1
    while top:
        top -= 1
        node = nodes[first_node + stack.nodes[top]]
        hits = lane_bits(overlap(node.boxes, box))
        while hits:
            child = node.children[lowest_bit(hits)]
            hits &= hits - 1
            stack.nodes[top], found[minimum(count, limit - 1)] = child, -child
            top, count = top + (child > 0), count + (child < 0)
    return count
