"""Builds the BVH of a mesh's triangles, which never changes."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.bvh import BVH, add_item, build
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import AABB
from ecs_physics.kernel.tables import Row, Table, tables_in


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


def bvh_nodes(boxes: NDArray[np.float64]) -> NDArray[Any]:
    """A box is a low corner and a high one. Leaf k is box k - 1."""
    builder = _Builder.allocate()
    for _, table in tables_in(builder):
        table.reserve(len(boxes) + 2)
    builder.leaves.data["box"][1 : len(boxes) + 1] = boxes
    load([build_part_bvh])
    build_part_bvh(builder, len(boxes))
    return builder.bvh.nodes.used.copy()
