"""The `ClipBounds` component, and the trees that index it."""

from typing import Annotated

from ecs_physics.checks import frozen
from ecs_physics.components.component import CLIP_BOUNDS, Array, Component
from ecs_physics.kernel.maths import Bounds, Vec3
from ecs_physics.kernel.tables import Lanes, Role, Row, Span, Table

BRANCHES = 8
PER_ENTITY = "has room for a row per entity slot"


class ClipBoundsRow(Row):
    box: Bounds  # m; holds the shape throughout the coming step
    changed: bool  # the box is new, but the slot is not in `moved` yet
    listed: bool  # the slot is in `moved`


class Node(Row):
    boxes: Annotated[Bounds, Lanes(BRANCHES)]  # rounded outward
    children: Annotated[Span[int], BRANCHES]  # a node, minus a slot, or 0 for none
    home: int  # where its parent holds it, as node * BRANCHES + lane; 0 for the root
    depth: int
    start: int  # its range of `items` while the tree is built
    stop: int


class Item(Row):
    centre: Vec3
    slot: int


class Tree(Row):
    """Node 1 is the root."""

    nodes: Annotated[Table[Node], Role.CACHE]
    homes: Annotated[Table[int], Role.CACHE, PER_ENTITY]  # where each slot is held, or 0
    items: Annotated[Table[Item], Role.SCRATCH, PER_ENTITY]
    leaves: int
    churn: int  # changes since it was last built


class ClipBounds(Component):
    """The world box that the broad phase holds for a body: its shape, with room to move. The engine writes it."""

    __slots__ = ()
    _key, _bit, _row = "clip_bounds", CLIP_BOUNDS, ClipBoundsRow

    def __init__(self) -> None:
        super().__init__()

    @property
    def min(self) -> Array:
        """The low corner, in metres."""
        return self._corners()[:3]

    @property
    def max(self) -> Array:
        """The high corner, in metres."""
        return self._corners()[3:]

    def _corners(self) -> Array:
        host = self._live_host()
        host.settle()
        return frozen(host.table(ClipBoundsRow).data["box"][self._slot])
