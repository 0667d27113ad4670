"""Sorts a mesh's triangles into bundles and builds the BVH of those, which never changes."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.bvh import BVH, Item, add_item, box_of_centres, build, swap_items
from ecs_physics.geometry.shapes.baked import BUNDLE
from ecs_physics.geometry.shapes.bundles import bundles_for
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import AABB, Vec3, axis_of_largest, dot, middle_of
from ecs_physics.kernel.tables import Row, Table, push, tables_in

_TIE_BREAK = Vec3(1e-4, 2e-4, 3e-4)  # so that a cut through a row of like triangles leaves two runs of them


class Leaf(Row):
    box: AABB


class _Builder(Row):
    bvh: BVH
    leaves: Annotated[Table[Leaf], Role.SCRATCH]


@kernel
def build_part_bvh(builder: _Builder, count: int) -> None:
    for leaf in range(1, count + 1):
        add_item(builder.bvh, builder.leaves, leaf)
    build(builder.bvh, builder.leaves)


@helper
def _select(items: Table[Item], start: int, stop: int, place: int, axis: Vec3) -> None:
    """Put those that are least along the axis before `place`, by Hoare's quickselect."""
    while stop - start > 1:
        pivot, low, high = dot(items[(start + stop) // 2].centre, axis), start, stop - 1
        while low <= high:
            while dot(items[low].centre, axis) < pivot:
                low += 1
            while dot(items[high].centre, axis) > pivot:
                high -= 1
            if low <= high:
                swap_items(items[low], items[high])
                low, high = low + 1, high - 1
        if high < place < low:
            return
        start, stop = (start, high + 1) if place <= high else (low, stop)


@helper
def _cut(items: Table[Item], start: int, stop: int) -> int:
    """Split a range after whole bundles, near the middle of its longest axis but no farther out than an eighth."""
    box = box_of_centres(items, start, stop)
    axis = axis_of_largest(box.high - box.low) + _TIE_BREAK
    middle, below, bundles = dot(middle_of(box), axis), 0, bundles_for(stop - start)
    for index in range(start, stop):
        below += dot(items[index].centre, axis) < middle
    least = 1 + bundles // 8
    cut = start + BUNDLE * clamp((below + BUNDLE // 2) // BUNDLE, least, bundles - least)
    _select(items, start, stop, cut, axis)
    return cut


@kernel
def sort_into_bundles(builder: _Builder, count: int) -> None:
    """`homes` is the stack of the ranges' ends."""
    items, ends, start = builder.bvh.items, builder.bvh.homes, 0
    for leaf in range(1, count + 1):
        add_item(builder.bvh, builder.leaves, leaf)
    push(ends, count)
    while ends.count:
        stop = ends[ends.count - 1]
        if stop - start > BUNDLE:
            push(ends, _cut(items, start, stop))
        else:
            start, ends.count = stop, ends.count - 1


KERNELS = sort_into_bundles, build_part_bvh


def _builder_for(boxes: NDArray[np.float64]) -> _Builder:
    """A box is a low corner and a high one."""
    builder = _Builder.allocate()
    for _, table in tables_in(builder):
        table.reserve(len(boxes) + 2)
    builder.leaves.data["box"][1 : len(boxes) + 1] = boxes
    return builder


def bundling_order(boxes: NDArray[np.float64]) -> NDArray[np.int32]:
    builder = _builder_for(boxes)
    load(KERNELS)
    sort_into_bundles(builder, len(boxes))
    return np.asarray(builder.bvh.items.used["slot"] - 1)


def bvh_nodes(boxes: NDArray[np.float64]) -> NDArray[Any]:
    """Leaf k is box k - 1."""
    builder = _builder_for(boxes)
    load([build_part_bvh])
    build_part_bvh(builder, len(boxes))
    return builder.bvh.nodes.used.copy()
