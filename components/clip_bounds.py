"""The `ClipBounds` component."""

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.registry import register
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.maths import AABB
from ecs_physics.kernel.tables import Row
from ecs_physics.validation.checks import Array

CLIP_BOUNDS = 1 << 2


class ClipBoundsRow(Row):
    box: AABB  # m; holds the shape throughout the coming step
    changed: bool  # the box is new, but the slot is not in `moved` yet
    listed: bool  # the slot is in `moved`
    unindexed: bool  # the slot is in `unindexed`


_BOX = Cell(ClipBoundsRow, "box")


@register("clip_bounds", ClipBoundsRow, table="clip_bounds", bit=CLIP_BOUNDS, dense=True)
class ClipBounds(Component):
    """The world box that the broad phase holds for a body: its shape, with room to move. The engine writes it."""

    __slots__ = ()
    _is_derived = True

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
        return _BOX.array(host.state.clip_bounds, self._slot)
