"""What queries return. Lengths are in metres, and points and normals in world space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, make_dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.entity import Entity
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.validation.checks import Array, frozen
from ecs_physics.validation.values import grown

T = TypeVar("T")


def maker_of(cls: type[T]) -> Callable[..., T]:
    """For a frozen dataclass with slots. It fills a twin that is not frozen, which takes a third of the time."""

    def freeze(made: Any) -> None:
        made.__class__ = cls

    names = [each.name for each in fields(cls)]  # type: ignore[arg-type]
    return make_dataclass(cls.__name__, names, namespace={"__post_init__": freeze}, eq=False, repr=False, slots=True)


class Hit:
    """Where a ray meets an entity."""

    __slots__ = ("_normal", "_point", "distance", "entity", "material", "part")
    entity: Entity
    distance: float
    """From the ray's origin, in metres."""
    part: int
    """The number of the compound's child or the mesh's triangle; else 0."""
    material: Material | None
    """That part's, or else the collider's."""

    def __init__(
        self, entity: Entity, distance: float, point: Any, normal: Any, part: int, material: Material | None = None
    ) -> None:
        self.entity = entity
        self.distance = distance
        self._point = point
        self._normal = normal
        self.part = part
        self.material = material

    @property
    def point(self) -> Array:
        """On the entity's surface."""
        return self._point if type(self._point) is np.ndarray else frozen(self._point)

    @property
    def normal(self) -> Array:
        """Out of the surface."""
        return self._normal if type(self._normal) is np.ndarray else frozen(self._normal)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in ({"material": None} | state[1]).items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"Hit({self.entity!r}, distance={self.distance:g}, point={self.point}, normal={self.normal})"


@dataclass(frozen=True, eq=False)
class Hits:
    """A row for each ray. A miss has the distance inf, the entity id 0, the part -1, and NaN for the rest."""

    entity: NDArray[np.int64]
    distance: Array
    point: Array
    normal: Array
    part: NDArray[np.int32]
    material: NDArray[np.object_] = None  # type: ignore[assignment]
    """A `Material` or `None` for each ray."""


_WORTH_A_VIEW = 1000  # rays; then to count the references to None costs more


def hits_from(columns: Sequence[Any], materials: NDArray[np.object_]) -> Hits:
    """The last column has the materials' numbers."""
    ids, distances, points, normals, parts, numbers = columns
    is_none = len(materials) == 1 and len(numbers) > _WORTH_A_VIEW
    found = np.broadcast_to(materials, len(numbers)) if is_none else materials.take(numbers)
    found.setflags(write=False)
    return Hits(ids, distances, points, normals, parts, found)


@grown
@dataclass(frozen=True, eq=False, slots=True)
class Touch:
    """A point at which a shape touches an entity."""

    entity: Entity
    point: Array
    """On the entity's surface."""
    normal: Array
    """Out of the entity."""
    depth: float
    """Of the overlap; negative across a gap."""
    part: int
    """The number of the compound's child or the mesh's triangle; else 0."""
    material: Material | None = None
    """That part's, or else the collider's."""


@grown
@dataclass(frozen=True, eq=False, slots=True)
class Trace:
    """How far a shape got. Without a hit, `entity`, `point`, `normal`, `part` and `material` are `None`."""

    fraction: float
    """Of the whole move; 1 is free."""
    position: Array
    """Where the shape stopped."""
    rotation: Array
    """How it was turned there."""
    entity: Entity | None
    """What it hit."""
    point: Array | None
    """On the entity's surface."""
    normal: Array | None
    """Out of the entity."""
    part: int | None
    """The number of the compound's child or the mesh's triangle; else 0."""
    start_solid: bool
    """It began deep inside `entity`, and the fraction is 0."""
    material: Material | None = None
    """That part's, or else the collider's."""


new_touch, new_trace = maker_of(Touch), maker_of(Trace)


class Deferred(Generic[T]):
    """A query that the next step answers, before anything moves."""

    __slots__ = ("_answers",)

    def __init__(self) -> None:
        self._answers: list[T] = []

    @property
    def done(self) -> bool:
        """Whether it has been answered."""
        return bool(self._answers)

    @property
    def result(self) -> T:
        """What the query returned."""
        if not self._answers:
            raise RuntimeError("a deferred query has no result until the next step begins")
        return self._answers[0]
