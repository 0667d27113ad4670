"""How large a scene may be. Each limit is checked before the memory that it guards is taken."""

import math
from collections.abc import Mapping
from typing import Any

from ecs_physics.geometry.shapes.descriptions import Compound, Shape, resolved
from ecs_physics.validation.checks import BadValueError

MOST_BYTES = 2**28
MOST_ENTITIES = 10**6
MOST_PARTS = 10**6
"""In all of its different compounds together."""
MOST_COPIED = 2**28
"""Bytes, roughly, in the copies that `repeat` makes of names and data."""
DEEPEST_DATA = 100
_BYTES_OF_A_VALUE = 32


def data_size(value: Any, depth: int = 0) -> int:
    """Roughly the bytes that a copy takes. Strings are shared. It refuses what could not be saved again."""
    if isinstance(value, float) and not math.isfinite(value):
        raise BadValueError(f"{value} is not a JSON number", "data")
    if not isinstance(value, Mapping | list | tuple):
        return _BYTES_OF_A_VALUE
    if depth == DEEPEST_DATA:
        raise BadValueError(f"is nested too deeply: the limit is {DEEPEST_DATA} levels", "data")
    items = value.values() if isinstance(value, Mapping) else value
    return _BYTES_OF_A_VALUE + sum(data_size(item, depth + 1) for item in items)


class Budget:
    """Adds up what a small file may multiply."""

    def __init__(self) -> None:
        self.entities = self._copied = self._parts = 0
        self._compounds: dict[int, tuple[Shape, int]] = {}  # by identity, as hashing one visits all of its parts
        self._counted: set[int] = set()

    def count_entities(self, count: int, name: str | None, data: Any) -> None:
        self.entities += count
        if self.entities > MOST_ENTITIES:
            raise BadValueError(f"a scene holds at most {MOST_ENTITIES:,} entities, and this makes {self.entities:,}")
        if data is not None or count > 1:
            self._copied += (count - 1) * (len(name or "") + data_size(data))
            if self._copied > MOST_COPIED:
                raise BadValueError(f"repeats may copy at most {MOST_COPIED >> 20} MiB of names and data", "repeat")

    def count_shape(self, shape: Shape) -> Shape:
        if isinstance(shape, Compound) and id(shape) not in self._counted:
            self._counted.add(id(shape))
            self._parts += self._parts_of(shape)
            if self._parts > MOST_PARTS:
                raise BadValueError(f"a scene's different compounds may have at most {MOST_PARTS:,} parts in all")
        return shape

    def _parts_of(self, shape: Shape) -> int:
        if not isinstance(shape := resolved(shape), Compound):
            return 1
        if id(shape) not in self._compounds:
            self._compounds[id(shape)] = (
                shape,
                sum(self._parts_of(each.shape) if each else 1 for each in shape.children),
            )
        return self._compounds[id(shape)][1]
