"""Bakes a compound that has many parts or has lost some, and edits a baked one in place.

A removed part leaves a gap, so that the others keep their numbers. A compound with gaps always has a BVH, which leaves
them out: if it has too few parts for one, more gaps make up the number.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.baked import COMPOUND, FEW_PARTS, GIVEN, Geometry, Part, ShapeRow, Weights
from ecs_physics.geometry.shapes.descriptions import Child, Compound
from ecs_physics.geometry.shapes.part_trees import GROUP, WORN_OUT, PartTree, index_parts, reindex_parts
from ecs_physics.kernel.library import Arena, Baking
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.tables import layout_of

PartRows = NDArray[Any]
_SPARE = 0.25  # the room that an edited compound has to grow in, as a share of its parts


def gaps(count: int) -> PartRows:
    rows = np.zeros(count, layout_of(Part).dtype)
    rows["is_gap"], rows["layer"], rows["mask"] = True, GIVEN, GIVEN
    return rows


_GAP = gaps(1)


def bake_many_parts(
    geometry: Geometry, arenas: dict[str, Arena], row: ShapeRow, parts: PartRows, baking: Baking, spare: int = 0
) -> PartTree:
    """In place of any parts that the row had. There is room for `spare` more, and for a node for each of those."""
    if not index_parts.address:
        load([index_parts])
    row.kind, row.part_count, geometry.has_many_parts = COMPOUND, max(len(parts), FEW_PARTS + 1), True
    room, tree = row.part_count + spare, PartTree.allocate()
    stored = gaps(room)
    stored[: len(parts)] = parts
    row.first_part = baking.replace(arenas["parts"], stored)
    row.weights = baking.replace(arenas["weights"], np.zeros(1, layout_of(Weights).dtype)) + 1
    tree.groups = 1 << ((room - 1) // GROUP).bit_length()
    tree.tallies.reserve(2 * tree.groups)
    for table in (tree.bvh.nodes, tree.bvh.homes, tree.bvh.items, tree.leaves):
        table.reserve(room + 2 + spare)
    index_parts(tree, geometry, row)
    nodes = tree.bvh.nodes.data[: tree.bvh.nodes.count + spare]
    row.first_node = baking.replace(arenas["nodes"], nodes)
    tree.part_room, tree.node_room = room, len(nodes)
    tree.bvh.nodes.resize(1)  # from now on it borrows those of the geometry
    return tree


class CompoundDraft:
    """A baked compound that one collider edits. Its children are its parts: none is a compound."""

    def __init__(
        self,
        geometry: Geometry,
        arenas: dict[str, Arena],
        row: int,
        baking: Baking,
        children: Sequence[Child | None],
        parts: PartRows,
    ) -> None:
        self._geometry, self._arenas, self._row, self._baking = geometry, arenas, row, baking
        self.children = list(children)
        self._free = np.flatnonzero(parts["is_gap"]).tolist()  # a heap
        shapes, counts = np.unique(parts["shape"][~parts["is_gap"]], return_counts=True)
        self.uses: dict[int, int] = dict(zip(shapes.tolist(), counts.tolist(), strict=True))
        """How many of its parts have each row of shapes."""
        self._bake(parts)

    def _bake(self, parts: PartRows) -> None:
        row, spare = self._geometry.shapes[self._row], int(_SPARE * len(parts)) + FEW_PARTS
        self._tree = bake_many_parts(self._geometry, self._arenas, row, parts, self._baking, spare)

    @property
    def _parts(self) -> PartRows:
        """With the spare ones."""
        return self._geometry.parts.data[self._geometry.shapes[self._row].first_part :][: self._tree.part_room]

    @property
    def live_count(self) -> int:
        return len(self.children) - len(self._free)

    @property
    def is_plain(self) -> bool:
        """Whether baking it afresh would give it no BVH."""
        return len(self.children) <= FEW_PARTS and not self._free

    def boxes(self, numbers: list[int]) -> NDArray[np.float64]:
        return self._tree.leaves.data["box"].take(np.add(numbers, 1), axis=0)

    def add(self, children: Sequence[Child], parts: PartRows) -> list[int]:
        numbers = [heapq.heappop(self._free) for _ in range(min(len(children), len(self._free)))]
        before = len(self.children)
        self.children += [None] * (len(children) - len(numbers))
        numbers += range(before, len(self.children))
        for number, child, shape in zip(numbers, children, parts["shape"].tolist(), strict=True):
            self.children[number], self.uses[shape] = child, self.uses.get(shape, 0) + 1
        if len(self.children) > self._tree.part_room:
            every = gaps(len(self.children))
            every[:before], every[numbers] = self._parts[:before], parts
            self._bake(every)
        else:
            self._parts[numbers] = parts
            self._reindex(numbers)
        return numbers

    def remove(self, numbers: list[int]) -> list[int]:
        """Returns the rows of shapes that it no longer `uses`."""
        parts, unused = self._parts, []
        for number, shape in zip(numbers, parts["shape"][numbers].tolist(), strict=True):
            self.children[number], self.uses[shape] = None, self.uses[shape] - 1
            heapq.heappush(self._free, number)
            if not self.uses[shape]:
                del self.uses[shape]
                unused.append(shape)
        parts[numbers] = _GAP
        self._reindex(numbers)
        return unused

    def _reindex(self, numbers: list[int]) -> None:
        tree, row = self._tree, self._geometry.shapes[self._row]
        row.part_count, used = max(len(self.children), FEW_PARTS + 1), tree.bvh.nodes.count
        tree.bvh.nodes.borrow(self._geometry.nodes.data[row.first_node :][: tree.node_room])
        tree.bvh.nodes.count, tree.changed.count = used, 0
        tree.changed.extend(numbers)
        if reindex_parts(tree, self._geometry, row) == WORN_OUT:
            self._bake(self._parts[: len(self.children)].copy())

    def value(self, _before: object) -> Compound:
        return Compound._trusted(children=tuple(self.children))
