"""How numbers and values lie in memory, alone or in lanes. `tables` builds rows and tables of them."""

import enum
import struct
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np

from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.values import Value, assemble, flatten, float_count

T = TypeVar("T")


class Role(enum.Enum):
    LASTING = "is part of what the world is"
    WORKING = "carries over from step to step, but can be built anew at the cost of some bits"
    BAKED = "follows from the shapes and motions"
    SCRATCH = "means nothing between steps"


@dataclass(frozen=True)
class Lanes:
    """Marks a field as `width` numbers side by side; 0 for a single one."""

    width: int
    bits: int = 32


Long = Annotated[int, "int64"]
Byte = Annotated[int, "int8"]
Single = Annotated[T, Lanes(0)]
Wide = Annotated[T, Lanes(WIDTH)]
DOUBLES = max(WIDTH // 2, 4)
Double = Annotated[T, Lanes(DOUBLES, 64)]


class Layout:
    """How one type lies in memory."""

    dtype: np.dtype[Any]
    alignment: int
    label: str

    def read(self, memory: memoryview, offset: int) -> Any:
        raise NotImplementedError

    def write(self, memory: memoryview, offset: int, value: Any) -> None:
        raise TypeError(f"a {self.label} is changed field by field")


class NumbersLayout(Layout):
    """A number or a value, alone or in lanes."""

    def __init__(self, cls: type, element: str, width: int) -> None:
        self.value_class = cls if issubclass(cls, Value) else None
        self.count = float_count(self.value_class) if self.value_class else 1
        self.element, self.width = np.dtype(element), width
        shape = ((self.count,) if self.value_class else ()) + ((width,) if width else ())
        self.dtype = np.dtype((self.element, shape))
        self.alignment = self.element.itemsize * (width or 1)
        self.label = f"{cls.__name__}_{self.element.name}_{width}"
        self.format = f"{self.count}{element}"  # of one lane, for `struct`
        self._format = struct.Struct(f"={self.format}")

    def read(self, memory: memoryview, offset: int) -> Any:
        numbers = self._format.unpack_from(memory, offset)
        return assemble(self.value_class, iter(numbers)) if self.value_class else numbers[0]

    def write(self, memory: memoryview, offset: int, value: Any) -> None:
        self._format.pack_into(memory, offset, *(flatten(value) if self.value_class else (value,)))
