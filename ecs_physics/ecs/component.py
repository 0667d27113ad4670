"""What every component shares: it holds values until it is spawned, and is a handle on a row afterwards.

A setter writes its row and tells the host what kind of edit it was. The engine catches up before the next step.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import COMPONENT_BITS
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Slots, Table, one_or_many
from ecs_physics.validation.checks import BadValueError, Rule, resuming, suggestion

_ONLY_FLOATS = {float}.issuperset
SUBCLASSES: list[type["Component"]] = []
"""All classes below `Component`, users' too, as they were defined."""
SPAWNERS: list[Callable[["Component"], None]] = []
"""Each is asked to spawn a component now, if it holds it for an entity that is still to reach a world."""


class Component:
    """The base of all components."""

    __slots__ = ("__weakref__", "_given", "_host", "_slot")
    _fields: ClassVar[dict[str, Field[Any]]]
    _inner_fields: ClassVar[dict[str, Field[Any]]]

    # Set by `register`.
    _class: ClassVar[type["Component"]]  # the registered one, which a user may have subclassed
    _key: ClassVar[str]
    _bit: ClassVar[int]
    _tables: ClassVar[tuple[str, ...]]  # members of the state: its own rows, then those that go with them

    _is_body: ClassVar[bool] = True  # whether it brings a pose, a velocity and clip bounds with it
    _is_users: ClassVar[bool] = False  # declared with `@component`, and so stored in each world that meets it
    _moves: ClassVar[bool] = False  # whether it makes its body one that can move
    _excludes: ClassVar[int] = 0  # the bits of the components that its entity cannot have
    _why_not_held: ClassVar[str] = ""  # if no joint, team or attachment may hold its body, what their error says
    _is_derived: ClassVar[bool] = False  # the engine works it out, so scenes leave it out
    _required: ClassVar[tuple[str, ...]] = ()
    _needs: ClassVar[tuple[type["Component"], ...]] = ()  # others, which cannot be removed before it
    _inert: ClassVar[tuple[str, ...]] = ()  # fields whose change is nothing to `_changed`
    _spawns_plainly: ClassVar[bool] = False  # whether `_finish_row` does all that `_attached` does for a new entity
    _clears: ClassVar[tuple[str, ...]] = ()  # tables; if set, all that `_removed` does on a despawn is to zero these
    _resume_rules: ClassVar[Mapping[str, Rule]] = {}  # for the keys of `_paused`

    def __init_subclass__(cls) -> None:
        members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
        fields = {field.name: field for field in members if isinstance(field, Field)}
        cls._fields = {name: field for name, field in fields.items() if not field.is_inner}
        cls._inner_fields = {name: field for name, field in fields.items() if field.is_inner}
        SUBCLASSES.append(cls)

    def __init__(self, **values: Any) -> None:
        self._given: dict[str, Any] = {}
        self._host: Host | None = None
        self._slot = 0
        fields, required = self._fields, self._required
        for name in required:
            if name not in values:
                raise TypeError(f"{type(self).__name__} needs the field {name!r}")
        for name, value in values.items():
            if name not in fields:
                raise TypeError(f"{type(self).__name__} has no field {name!r}{suggestion(name, fields)}")
            default = fields[name].default
            if not (value is default or (type(value) is tuple and is_same(value, default))) or name in required:
                setattr(self, name, value)

    def _spawn_if_waiting(self) -> None:
        for spawner in SPAWNERS:
            spawner(self)

    def _live_host(self) -> Host:
        """Call it before reading `_slot`, which it may set."""
        if self._slot:
            return self._host  # type: ignore[return-value]
        if self._host is None:
            self._spawn_if_waiting()
        if self._host is None:
            raise BadValueError(f"this {type(self).__name__} is not part of an entity yet: spawn it first")
        if not self._slot:
            raise BadValueError(f"this {type(self).__name__} belongs to an entity that was despawned")
        return self._host

    def _values(self) -> dict[str, Any]:
        """The plain values that differ from the defaults."""
        if not self._slot:
            return self._given
        fields = self._live_host().differing(self._class, self._slot)
        return {field.name: plain for field in fields if (plain := field.load(self)) != field.default}

    @classmethod
    def _holding(cls, values: dict[str, Any], host: Host | None = None, slot: int = 0) -> Self:
        handle = cls.__new__(cls)
        handle._given = values
        handle._host = host
        handle._slot = slot
        return handle

    @classmethod
    def _assign(cls, host: Host, slots: Slots, field: Field[Any], stored: Any) -> None:
        cls._storage(host).set(field.name, slots, stored)
        cls._changed(host, slots)
        host.touch(slots, field.edit)

    @classmethod
    def _storage(cls, host: Host) -> Table[Any] | Sparse[Any]:
        return getattr(host.state, cls._tables[0])  # type: ignore[no-any-return]

    @classmethod
    def _has(cls, host: Host, slots: Slots) -> Any:
        """For each slot, whether its entity has this component."""
        storage = cls._storage(host)
        if isinstance(storage, Sparse):
            return storage.index.data[slots] != 0
        if type(slots) is int:
            return COMPONENT_BITS.get(host.state.entities, slots)[0] & cls._bit != 0
        return host.state.entities.data["components"][slots] & cls._bit != 0

    @classmethod
    def _holders(cls, host: Host) -> NDArray[Any]:
        """The slots of all that have it, in no set order."""
        storage = cls._storage(host)
        if isinstance(storage, Sparse):
            return storage.holders
        return np.flatnonzero(host.state.entities.used["components"] & cls._bit)

    @classmethod
    def _proposed(cls, host: Host, slot: int, proposed: "Encoded", name: str) -> Any:
        """The stored value that a vetted field would have, or `None` without this component."""
        if name in proposed.get(cls, ()):
            return proposed[cls][name]
        return cls._storage(host).get(name, slot) if cls._has(host, slot) else None

    # The hooks that a component may override. The checks may refuse, and change nothing.

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        """Plain values that do not go with each other. It is given at least the required ones."""

    @classmethod
    def _check_entity(cls, host: Host, slot: int, proposed: "Encoded") -> None:
        """Vetted values that do not go with the entity's other components.

        A new entity's slot is 0. The answer is then remembered, so it may depend only on these values and their shapes.
        """

    @classmethod
    def _check_references(cls, host: Host, ids: Sequence[int], values: Mapping[str, Any]) -> None:
        """Stored values that do not go with other entities, those of `host.spawning` among them."""

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence["Arrival"]) -> None:
        """It was spawned, added or replaced. All the new rows of all components have been written."""
        cls._changed(host, one_or_many([slot for slots, _ in arrivals for slot in slots]))

    @classmethod
    def _finish_row(cls, host: Host, row: bytearray) -> None:
        """With `_spawns_plainly`, a spawn may call it on the new row before that is stored, in place of `_attached`."""

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        """The rows at `slots` have been written."""

    @classmethod
    def _teleported(cls, host: Host, slots: Slots, turned: bool) -> None:
        """These entities, which may lack this component, were given new poses, or were only `turned`."""

    @classmethod
    def _removing(cls, host: Host, slot: int) -> None:
        """Its row is still there."""

    @classmethod
    def _removed(cls, host: Host, slot: int) -> None:
        """Its row is gone, with those of all that went with it."""

    @classmethod
    def _restored(cls, host: Host) -> None:
        """A snapshot has replaced all rows."""

    @classmethod
    def _to_scene(cls, host: Host, slot: int) -> dict[str, Any] | None:
        """The plain values to save, or `None` to leave the component out."""
        return cls._holding({}, host, slot)._values()

    @classmethod
    def _place(cls, entry: "Encoded", offset: tuple[float, ...], repeated: bool) -> None:
        """Move its plain values in a scene's entry by `offset`, if they are in world space."""

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        """What a running world knows besides its fields, as JSON for a scene's `resume`."""
        return {}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        """The inverse of `_paused`. `offset` is how far the scene was moved."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the values, and belongs to no entity."""
        values = {name: self._fields[name].detached(plain) for name, plain in self._values().items()}
        if any(name not in values for name in self._required):
            self._live_host()  # they went with its entity
        if type(self) is getattr(self, "_class", type(self)):
            return restore_component, (type(self), values)
        return restore_subclass, (type(self), values), self.__getstate__()

    def __getstate__(self) -> Any:
        """The attributes that a user's subclass has added."""
        attributes, slots = cast(tuple[Any, dict[str, Any]], super().__getstate__())
        slots = {name: value for name, value in slots.items() if name not in Component.__slots__}
        return (attributes, slots) if slots else attributes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={plain!r}' for name, plain in self._values().items())})"


Encoded = dict[type[Component], dict[str, Any]]
"""Values by component and field."""
Arrival = tuple[list[int], Mapping[str, Any]]
"""Some slots, and the stored values that were given for them."""


def is_same(value: tuple[Any, ...], default: Any) -> bool:
    """Whether it is the default, and needs no check. `==` alone would take true for 1."""
    return _ONLY_FLOATS(map(type, value)) and value == default


def restore_component(cls: type[Component], values: dict[str, Any]) -> Component:
    """Stored pickles name this function."""
    with resuming():
        return cls(**values)


def restore_subclass(cls: type[Component], values: dict[str, Any]) -> Component:
    """Stored pickles name this function. A user's class may take other arguments, so it is not called."""
    component = cls.__new__(cls)
    with resuming():
        cls._class.__init__(component, **values)
    return component


def is_component_class(given: Any) -> TypeGuard[type[Component]]:
    """A registered one, or a user's subclass of that."""
    return isinstance(given, type) and issubclass(given, Component) and hasattr(given, "_class")
