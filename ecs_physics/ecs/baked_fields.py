"""Fields that hold a shape, a material or a motion. Each is stored as its row among those that the world has baked."""

import hashlib
import weakref
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.motions import Motion
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.geometry.shapes.descriptions import Shape, to_json, with_layer_bits
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.validation.checks import Maybe

T = TypeVar("T")
_digests: dict[int, bytes] = {}  # by identity, as hashing a compound visits all of its parts


class BakedField(Field[T]):
    """One whose rule allows `None` stores that as 0, and a value as its row plus one."""

    @property
    def offset(self) -> int:
        return int(isinstance(self.rule, Maybe))

    def __set__(self, handle: Component, value: Any) -> None:
        try:
            super().__set__(handle, value)
        finally:  # a value that was refused may have been baked too
            if handle._host is not None:
                handle._host.drop_unused_shapes()


def _digest_of(shape: Shape) -> bytes:
    """A level takes a good part of a second, so it is kept for as long as the shape lives."""
    if (digest := _digests.get(id(shape))) is None:
        digest = _digests[id(shape)] = hashlib.sha256(repr(to_json(shape, embed=True)).encode()).digest()
        weakref.finalize(shape, _digests.pop, id(shape))
    return digest


class ShapeField(BakedField[Any]):
    def encode(self, host: Host, plain: Any) -> Any:
        if isinstance(plain, np.ndarray):
            shapes = [with_layer_bits(each, host.layers) for each in plain]
            return np.array(host.library.add_many(shapes), np.int32) + self.offset
        return 0 if plain is None else host.library.add(with_layer_bits(plain, host.layers)) + self.offset

    def decode(self, host: Host, stored: Any) -> Any:
        return host.library[stored - self.offset] if stored >= self.offset else None

    def digests(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """Of each shape that is given."""
        rows, places = np.unique(column[column >= self.offset] - self.offset, return_inverse=True)
        return np.array([_digest_of(host.library[row]) for row in rows], "S32")[places]

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        digests = self.digests(host, column)
        return np.concatenate([(column > 0).astype("S32"), digests]) if self.offset else digests


class MaterialField(BakedField[Material | None]):
    def encode(self, host: Host, plain: Any) -> Any:
        return host.library.materials.number_of(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return host.library.materials.by_number[stored]

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        numbers, places = np.unique(column, return_inverse=True)
        texts = (ascii(material).encode() for material in host.library.materials.by_number[numbers])
        return np.array([hashlib.sha256(text).digest() for text in texts], "S32")[places]


class MotionField(BakedField[Motion]):
    def encode(self, host: Host, plain: Any) -> Any:
        return host.motions.add(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return host.motions[stored]

    def to_json(self, plain: Any) -> Any:
        return {"type": type(plain).__name__.lower(), **to_json(plain)}

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return np.array([hashlib.sha256(repr(host.motions[row]).encode()).digest() for row in column], "S32")
