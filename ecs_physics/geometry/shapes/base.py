"""What all descriptions of shapes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ecs_physics.validation.checks import VectorLike
from ecs_physics.validation.values import ValidatedValue

Grid = Sequence[VectorLike] | NDArray[Any]


@dataclass(frozen=True)
class Shape(ValidatedValue):
    """The base of all shapes. Lengths are in metres."""
