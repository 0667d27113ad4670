"""What every component shares: it holds values until it is spawned, and is a handle on a row afterwards.

A setter writes its row and tells the host what kind of edit it was. The engine catches up before the next step.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.kernel.tables import Long, R, Row, Table
from ecs_physics.validation.checks import BadValueError, Choice, InputError, Maybe, Rule, frozen

T = TypeVar("T")
Array = NDArray[np.float64]
Slots = int | list[int] | NDArray[np.integer[Any]]

TRANSFORM, VELOCITY, CLIP_BOUNDS, COLLIDER, RIGID_BODY, TEAM, AREA, MOVER, CHARACTER, JOINT = (
    1 << bit for bit in range(10)
)
BODY = TRANSFORM | VELOCITY | CLIP_BOUNDS
MOVING = RIGID_BODY | MOVER | CHARACTER

WAKE = 1
"""An edit that only wakes the body."""
REBUILD = 2
"""An edit that may change its mass, its bounds, whom it touches or how."""
UNDERIVED = 4
"""Its mass and bounds have not been worked out since the last edit."""


class EntityRow(Row):
    id: Long  # never reused, so it is also the generation of the slot
    components: int  # a bit for each
    edits: int
    stepped: bool  # whether a step has seen it
    despawned: bool  # since the last step, which will free the slot


class Host(Protocol):
    """What a live handle needs of its world."""

    library: ShapeLibrary
    motions: Any  # a `MotionLibrary`
    settings: Any  # a `SettingsRow`
    layers: dict[str, int]
    time_groups: dict[str, int]

    @property
    def step_count(self) -> int: ...
    @property
    def stepping(self) -> bool: ...
    @property
    def alpha(self) -> float: ...
    def table(self, row: type[R]) -> Table[R]: ...
    def touch(self, slots: Slots, edit: int) -> None: ...
    def note_force(self, slot: int) -> None: ...
    def vet(self, slot: int, proposed: Mapping[str, Any]) -> None: ...
    def settle(self) -> None: ...
    def give(self, slot: int, bit: int) -> None: ...
    def resolve(self, reference: Any) -> int: ...
    def slot_of(self, identity: int) -> int: ...
    def entity_at(self, slot: int) -> Any: ...


class Field(Generic[T]):
    """One field of a component, stored in the column of the same name.

    A value has three forms: plain (what its rule parses to), stored (in the column) and presented (to the user).
    """

    def __init__(self, rule: Rule, default: Any, doc: str, edit: int = REBUILD) -> None:
        self.rule = rule
        self.default = default
        self.__doc__ = doc
        self.edit = edit

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def encode(self, host: Host, plain: Any) -> Any:
        """May refuse, but changes nothing."""
        return np.nan if plain is None else plain

    def decode(self, host: Host, stored: Any) -> Any:
        if isinstance(self.rule, Maybe) and np.isnan(stored).any():
            return None
        return tuple(stored.tolist()) if stored.ndim else stored.item()

    def present(self, plain: Any) -> Any:
        return frozen(plain) if isinstance(plain, tuple) else plain

    def to_json(self, plain: Any) -> Any:
        return to_json(plain)

    def detached(self, plain: Any) -> Any:
        """The value without any tie to a world."""
        return plain

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """The column without anything that depends on where things happen to be stored."""
        return column

    def load(self, handle: "Component") -> Any:
        host = handle._live_host()
        return self.decode(host, host.table(handle._row).data[self.name][handle._slot])

    def read(self, handle: "Component") -> Any:
        return self.present(self.load(handle))

    def write(self, handle: "Component", stored: Any) -> None:
        host = handle._live_host()
        host.vet(handle._slot, {self.name: stored})
        handle._assign(host, handle._slot, self, stored)

    @overload
    def __get__(self, handle: None, owner: type) -> Self: ...
    @overload
    def __get__(self, handle: "Component", owner: type) -> T: ...
    def __get__(self, handle: "Component | None", owner: type) -> Any:
        if handle is None:
            return self
        if handle._host is None:
            return self.present(handle._given.get(self.name, self.default))
        return self.read(handle)

    def __set__(self, handle: "Component", value: Any) -> None:
        subject = type(handle).__name__
        plain = self.rule.check(value, self.name, subject=subject, batch=handle._host is None)
        if handle._host is None:
            handle._given[self.name] = plain
            return
        try:
            stored = self.encode(handle._live_host(), plain)
            if handle._required:
                handle._check_together({name: getattr(handle, name) for name in handle._required} | {self.name: plain})
            self.write(handle, stored)
        except InputError as error:
            raise error.inside(*() if error.path[:1] == (self.name,) else (self.name,), subject=subject) from None


class ChoiceField(Field[Any]):
    """One of some words, and perhaps `None`, stored as its position."""

    def __init__(self, choices: tuple[str | None, ...], default: str | None, doc: str) -> None:
        rule = Choice(*filter(None, choices))
        super().__init__(Maybe(rule) if None in choices else rule, default, doc)
        self.choices = choices

    def encode(self, host: Host, plain: Any) -> Any:
        return self.choices.index(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return self.choices[stored]


class Component:
    """The base of all components."""

    __slots__ = ("__weakref__", "_given", "_host", "_slot")
    _key: ClassVar[str]
    _bit: ClassVar[int]
    _row: ClassVar[type[Row]]
    _fields: ClassVar[dict[str, Field[Any]]]
    _is_body: ClassVar[bool] = True  # whether it brings a pose, a velocity and clip bounds with it
    _required: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
        cls._fields = {field.name: field for field in members if isinstance(field, Field)}

    def __init__(self, **values: Any) -> None:
        self._given: dict[str, Any] = {}
        self._host: Host | None = None
        self._slot = 0
        for name, value in values.items():
            default = self._fields[name].default
            if name in self._required or not (value is default or (type(value) is tuple and _same(value, default))):
                setattr(self, name, value)

    def _live_host(self) -> Host:
        if self._host is None:
            raise BadValueError(f"this {type(self).__name__} is not part of an entity yet: spawn it first")
        if not self._slot:
            raise BadValueError(f"this {type(self).__name__} belongs to an entity that was despawned")
        return self._host

    def _values(self) -> dict[str, Any]:
        """The plain values that differ from the defaults."""
        if not self._slot:
            return self._given
        loaded = ((field, field.load(self)) for field in self._fields.values())
        return {field.name: plain for field, plain in loaded if plain != field.default}

    @classmethod
    def _holding(cls, values: dict[str, Any], host: Host | None = None, slot: int = 0) -> Self:
        handle = cls.__new__(cls)
        handle._given = values
        handle._host = host
        handle._slot = slot
        return handle

    @classmethod
    def _assign(cls, host: Host, slots: Slots, field: Field[Any], stored: Any) -> None:
        host.table(cls._row).data[field.name][slots] = stored
        cls._changed(host, slots)
        host.touch(slots, field.edit)

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        """Refuse plain values that do not go with each other. It is given at least the required ones."""

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        """What else must happen when the rows at `slots` have been written."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the values, and belongs to no entity."""
        values = {name: self._fields[name].detached(plain) for name, plain in self._values().items()}
        return restore_component, (type(self), values)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={plain!r}' for name, plain in self._values().items())})"


def _same(value: tuple[Any, ...], default: Any) -> bool:
    return all(type(item) is float for item in value) and value == default


def restore_component(cls: type[Component], values: dict[str, Any]) -> Component:
    """Stored pickles name this function."""
    return cls(**values)
