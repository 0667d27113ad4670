"""The objects that a world hands out, such as `world.bodies`, when they are pickled or deep-copied."""

from collections.abc import Callable
from typing import Any

from ecs_physics.validation.checks import BadValueError


class WorldView:
    """It is copied along with its world, and belongs to the copy."""

    __slots__ = ("_attribute", "_world")
    _attribute: str
    _world: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        if (world := self._world()) is None:
            raise BadValueError(f"world.{self._attribute} cannot be copied, as its world is gone")
        return getattr, (world, self._attribute)
