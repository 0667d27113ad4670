"""A component's row as bytes. For one entity that is several times quicker than NumPy."""

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host

_FORMATS = {"float64": "d", "int32": "i", "int64": "q", "bool": "?"}


class Column(NamedTuple):
    encode: Callable[[Host, Any], Any] | None  # `None` if a plain value other than `None` is stored as it is
    pack: Callable[..., None]  # raises `struct.error` unless it is given just the column's numbers
    offset: int
    vetted: Field[Any] | None


def _refuse(*_: Any) -> None:
    raise struct.error


class Packing:
    """For one class in one world."""

    def __init__(self, host: Host, cls: type[Component], default: NDArray[Any]) -> None:
        self.blank, self._dtype, self._fields = default.tobytes(), default.dtype, cls._fields
        self.columns: dict[str, Column] = {}
        self._spans: list[tuple[Field[Any], slice, bytes | None]] = []
        for name, field in cls._fields.items():
            kind, offset = default.dtype.fields[name][:2]  # type: ignore[index]
            pack: Callable[..., None] = _refuse
            if field.in_row and kind.base.name in _FORMATS and len(kind.shape) < 2:
                pack = struct.Struct(f"={math.prod(kind.shape)}{_FORMATS[kind.base.name]}").pack_into
            encode = None if type(field).encode is Field.encode else field.encode
            self.columns[name] = Column(encode, pack, offset, field if field.vetted else None)
            span = slice(offset, offset + kind.itemsize)
            shows = field.in_row and name not in cls._required and type(field).load is Field.load
            shows = shows and field.decode(host, default[name][()]) == field.default
            self._spans.append((field, span, self.blank[span] if shows else None))

    def put(self, row: bytearray, name: str, stored: Any) -> None:
        """For a value that its column's `pack` refuses."""
        if self._fields[name].in_row:
            np.frombuffer(row, self._dtype)[name][0] = np.nan if stored is None else stored

    def differing(self, row: bytes) -> list[Field[Any]]:
        """The fields that may not be at their defaults."""
        return [field for field, span, blank in self._spans if row[span] != blank]
