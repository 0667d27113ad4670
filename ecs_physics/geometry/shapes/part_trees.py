"""What a large compound works out from its parts, kept so that a few of them can change cheaply.

Bounds and mass are summed up a binary tree over the parts' numbers. Its sums depend on nothing but the parts, so an
edited compound has the very bits of one that is baked afresh. Its BVH does not, so no result may depend on that.
"""

from typing import Annotated

from ecs_physics.geometry.bvh import BVH, add_item, build, insert, remove
from ecs_physics.geometry.shapes.baked import GIVEN, Geometry, Lump, ShapeRow, shape_aabb
from ecs_physics.geometry.shapes.mass import NO_LUMP, merged
from ecs_physics.geometry.shapes.part_bvh import Leaf
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import AABB, EMPTY_AABB, HUGE, length, middle_of, place, rotate_tensor, union
from ecs_physics.kernel.tables import Row, Table

GROUP = 8
"""The parts that share one of the lowest tallies."""
WORN_OUT = 1
_NO_PART = 2**31 - 1


class _Tally(Row):
    box: AABB
    inner: float  # m
    first: int  # the lowest number
    layers: Long
    masks: Long
    whole: Lump  # by volume
    plain: Lump  # these two as in `Weights`
    dense: Lump


class PartTree(Row):
    bvh: BVH
    leaves: Annotated[Table[Leaf], Role.SCRATCH]  # by part, from 1
    tallies: Annotated[Table[_Tally], Role.SCRATCH]  # 1 is the root, and k is the sum of 2 k and 2 k + 1
    changed: Annotated[Table[int], Role.SCRATCH]  # parts
    part_room: int  # the rows that it has in the geometry
    node_room: int
    groups: int  # a power of two; also where the lowest tallies begin


@helper
def _measure(tree: PartTree, geometry: Geometry, compound: ShapeRow, number: int) -> bool:
    """Give a part its AABB, unless it is a gap. Returns whether it did."""
    part = geometry.parts[compound.first_part + number]
    if not part.is_gap:
        tree.leaves[number + 1].box = shape_aabb(geometry, geometry.shapes[part.shape], part.pose)
    return not part.is_gap


@helper
def _tally_group(tree: PartTree, geometry: Geometry, compound: ShapeRow, group: int) -> None:
    tally = tree.tallies[tree.groups + group]
    tally.box, tally.inner, tally.layers, tally.masks = EMPTY_AABB, HUGE, 0, 0
    tally.first = _NO_PART
    tally.whole = tally.plain = tally.dense = NO_LUMP
    for number in range(group * GROUP, minimum(group * GROUP + GROUP, compound.part_count)):
        part = geometry.parts[compound.first_part + number]
        if part.is_gap:
            continue
        shape = geometry.shapes[part.shape]
        tally.box, tally.inner = union(tally.box, tree.leaves[number + 1].box), minimum(tally.inner, shape.inner)
        tally.first = minimum(tally.first, number)
        tally.layers |= part.layer & ~GIVEN
        tally.masks |= part.mask & ~GIVEN
        lump = Lump(shape.volume, place(part.pose, shape.centroid), rotate_tensor(part.pose.rotation, shape.inertia))
        tally.whole = merged(tally.whole, lump)
        if part.density > 0.0:
            tally.dense = merged(tally.dense, Lump(lump.amount * part.density, lump.centre, lump.inertia))
        else:
            tally.plain = merged(tally.plain, lump)


@helper
def _add_up(tree: PartTree, index: int) -> None:
    tally, a, b = tree.tallies[index], tree.tallies[2 * index], tree.tallies[2 * index + 1]
    tally.box, tally.inner = union(a.box, b.box), minimum(a.inner, b.inner)
    tally.first, tally.layers, tally.masks = minimum(a.first, b.first), a.layers | b.layers, a.masks | b.masks
    tally.whole, tally.plain, tally.dense = merged(a.whole, b.whole), merged(a.plain, b.plain), merged(a.dense, b.dense)


@helper
def _publish(tree: PartTree, geometry: Geometry, compound: ShapeRow) -> None:
    total, weights = tree.tallies[1], geometry.weights[compound.weights - 1]
    compound.middle, compound.half = middle_of(total.box), (total.box.high - total.box.low) * 0.5
    compound.reach, compound.inner, compound.stand_in = length(compound.half), total.inner, total.first
    compound.volume, compound.centroid, compound.inertia = total.whole.amount, total.whole.centre, total.whole.inertia
    compound.layers, compound.masks, compound.has_densities = total.layers, total.masks, total.dense.amount > 0.0
    weights.plain, weights.dense = total.plain, total.dense


@kernel
def index_parts(tree: PartTree, geometry: Geometry, compound: ShapeRow) -> None:
    """All of them, into an empty BVH."""
    for number in range(compound.part_count):
        if _measure(tree, geometry, compound, number):
            add_item(tree.bvh, tree.leaves, number + 1)
    build(tree.bvh, tree.leaves)
    for group in range(tree.groups):
        _tally_group(tree, geometry, compound, group)
    for index in range(tree.groups - 1, 0, -1):
        _add_up(tree, index)
    _publish(tree, geometry, compound)


@kernel
def reindex_parts(tree: PartTree, geometry: Geometry, compound: ShapeRow) -> int:
    """Those that have `changed`. Returns `WORN_OUT` if all must be indexed again."""
    for position in range(tree.changed.count):
        number = tree.changed[position]
        remove(tree.bvh, number + 1, True)
        if _measure(tree, geometry, compound, number) and not insert(tree.bvh, tree.leaves, number + 1):
            return WORN_OUT
    for position in range(tree.changed.count):
        group = tree.changed[position] // GROUP
        _tally_group(tree, geometry, compound, group)
        index = (tree.groups + group) // 2
        while index:
            _add_up(tree, index)
            index //= 2
    _publish(tree, geometry, compound)
    return 0
