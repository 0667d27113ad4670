"""A field of a component: the descriptor that checks, stores and presents one value."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import (
    ALWAYS,
    HANDLE_KERNELS,
    IF_SAME,
    IF_SET,
    REALS,
    Place,
    place_in,
    read_field,
    take_limits,
    write_field,
)
from ecs_physics.ecs.raw_fields import RawField, read_bytes, write_bytes
from ecs_physics.ecs.state import REBUILD
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.tables import address_of
from ecs_physics.kernel.values import per_class
from ecs_physics.validation.checks import Choice, InputError, Maybe, Rule, frozen

if TYPE_CHECKING:
    from ecs_physics.ecs.component import Component

T = TypeVar("T")
_REMEMBERED = 256


@uninterrupted
def _write_whole(field: "Field[Any]", handle: "Component", stored: Any) -> None:
    field.write(handle, stored)


class Field(Generic[T]):
    """One field of a component, stored in the column of the same name.

    A value has three forms: plain (what its rule parses to), stored (in the column) and presented (to the user).
    """

    in_row = True  # whether spawning writes it to its column; else the component's `_attached` acts on it
    worked_out = False  # whether, if unset, it reads as something that only a world knows
    is_later = False  # added after hashes were first stored, so it is hashed only where it is used
    is_inner = False  # one number of another field, which stands for it in scenes, copies and the hash
    quick_once_set = False  # whether any value that its rule allows may take the place of another, unchecked
    goes_with: tuple[str, ...] = ()  # the fields that `Component._check_together` needs beside it

    is_numbers = False  # for a subclass: whether plain numbers are stored as given, and read as stored
    is_costly = False  # for a subclass: whether `decode` is slow, needs no host, and gives what nobody changes

    def __init__(
        self,
        rule: Rule,
        default: Any,
        doc: str,
        edit: int = REBUILD,
        *,
        vetted: bool = False,
        effect: Kernel[...] | None = None,
    ) -> None:
        """A `vetted` field's value may not go with the entity's other components; see `Component._check_entity`.

        An `effect` does on the short way what `Component._changed` does on the long one; see `places.Effect`.
        """
        self.vetted = vetted
        self.rule = rule
        self.default = default
        self.__doc__ = doc
        self.edit = edit
        self.effect = effect
        self.rebuilds = bool(edit & REBUILD)
        self.reads_as_stored = self.is_numbers or type(self) is Field
        self._nan_is_none = self.reads_as_stored and isinstance(rule, Maybe) and type(self).read is Field.read
        self._decoded: dict[bytes, Any] = {}
        if effect:
            HANDLE_KERNELS.append(effect)

    def __set_name__(self, owner: type["Component"], name: str) -> None:
        self.owner, self.name = owner, name

    def place_in(self, host: Host) -> Place | None:
        """If it has one, in this world."""
        cls, own = self.owner, type(self)
        place = place_in(host.state, cls._storage(host), self.name)
        if place is None or self.reads_as_stored:
            if place is not None and take_limits(place, self.rule):
                hooked = self._is_hooked() and not self.effect
                place.writable = IF_SAME if self.vetted or hooked or overrides(cls, "_check_together") else ALWAYS
                place.writable = IF_SET if self.quick_once_set else place.writable
                place.edit, place.effect = self.edit, self.effect.ready() if self.effect else 0
            return place
        is_decoded = place.kind != REALS and own.decode is not Field.decode
        return place if is_decoded and own.read is Field.read and own.load is Field.load else None

    def column_in(self, row: np.dtype[Any]) -> tuple[np.dtype[Any], int]:
        """Its type, and its offset in a row."""
        return row.fields[self.name][:2]  # type: ignore[index]

    def raw_in(self, host: Host) -> RawField | None:
        writable = not (self._is_hooked() or overrides(self.owner, "_assign"))
        return RawField(host.state, self.owner._storage(host), self.name, self.edit, writable)

    def _is_hooked(self) -> bool:
        """Whether more goes with a write than storing it and noting the edit."""
        is_inert = self.name in self.owner._inert or not overrides(self.owner, "_changed")
        return not is_inert or type(self).write is not Field.write

    def encode(self, host: Host, plain: Any) -> Any:
        """May refuse, but changes nothing."""
        return np.nan if plain is None else plain

    def decode(self, host: Host, stored: Any) -> Any:
        if isinstance(self.rule, Maybe) and np.isnan(stored).any():
            return None
        return tuple(stored.tolist()) if stored.ndim else stored.item()

    def present(self, plain: Any) -> Any:
        return frozen(plain) if isinstance(plain, tuple) else plain

    def from_numbers(self, host: Host, stored: Any) -> Any:
        """What its place has read, as it is presented."""
        return self.present(self.decode(host, stored))

    def from_bytes(self, host: Host, content: bytes, column: np.dtype[Any]) -> Any:
        """The same, for one that `is_costly`."""
        if (plain := self._decoded.get(content, self)) is self:
            if len(self._decoded) > _REMEMBERED:
                self._decoded.clear()
            plain = self._decoded[content] = self.decode(host, np.frombuffer(content, column)[0])
        return self.present(plain)

    def to_json(self, plain: Any) -> Any:
        return to_json(plain)

    def with_referents(self, plain: Any, referent: Callable[[Any], Any]) -> Any:
        """For a scene: the value with each name or id within it replaced by what `referent` makes of that."""
        return plain

    def detached(self, plain: Any) -> Any:
        """The value without any tie to a world."""
        return plain

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """The column without anything that depends on where things happen to be stored."""
        return column

    def load(self, handle: "Component") -> Any:
        host = handle._live_host()
        return self.decode(host, handle._storage(host).get(self.name, handle._slot))

    def read(self, handle: "Component") -> Any:
        return self.present(self.load(handle))

    def write(self, handle: "Component", stored: Any) -> None:
        handle._assign(handle._live_host(), handle._slot, self, stored)

    @overload
    def __get__(self, handle: None, owner: type) -> Self: ...
    @overload
    def __get__(self, handle: "Component", owner: type) -> T: ...
    def __get__(self, handle: "Component | None", owner: type) -> Any:
        if handle is None:
            return self
        host: Any = handle._host
        if (slot := handle._slot) and self.owner is handle._class:
            if place := host.places[self]:
                if (stored := read_field.call(place, slot)) is not None:
                    return stored if self.reads_as_stored else self.from_numbers(host, stored)
                if self._nan_is_none:
                    return None
            elif self.is_costly and (raw := host.places.raw[self]):
                return self.from_bytes(host, read_bytes.call(raw.address, slot), raw.column)
            return self.read(handle)
        if host is None and self.name in handle._given:
            return self.present(handle._given[self.name])
        if host is None and self.worked_out:
            handle._spawn_if_waiting()
        if handle._host is None:
            return self.present(handle._given.get(self.name, self.default))
        return self.read(handle)

    def __set__(self, handle: "Component", value: Any) -> None:
        host: Any = handle._host
        if (slot := handle._slot) and self.owner is handle._class and (place := host.places[self]):
            host.disturbed = True
            host.rebuilt |= self.rebuilds
            if write_field.call(place, slot, value):
                return
        self._set_with_all_checks(handle, value)

    def _set_with_all_checks(self, handle: "Component", value: Any) -> None:
        try:
            if handle._host is None:
                handle._given[self.name] = self.rule.parse(value)
                return
            host: Any = handle._host
            stored = self.checked(handle, value)
            raw = self.owner is handle._class and host.places.raw[self]
            if raw and raw.is_writable and not (value is None and self.worked_out):
                host.disturbed |= self.edit != 0
                host.rebuilt |= self.rebuilds
                if raw.write(handle._slot, stored):
                    return
            _write_whole(self, handle, stored)
        except InputError as error:
            path = () if error.path[:1] == (self.name,) else (self.name,)
            raise error.inside(*path, subject=type(handle).__name__) from None

    def checked(self, handle: "Component", value: Any) -> Any:
        """The stored form of a value for a live handle. It may refuse, and changes nothing."""
        plain = self.rule.check(value)
        host = handle._live_host()
        stored = self.encode(host, plain)
        if handle._required and _checks_together(type(handle)):
            others = {name: getattr(handle, name) for name in handle._required + self.goes_with}
            handle._check_together(others | {self.name: plain})
        if self.vetted:
            host.vet(handle._slot, {handle._class: {self.name: stored}})
        return stored


def overrides(cls: type["Component"], hook: str) -> bool:
    return sum(hook in vars(base) for base in cls.__mro__) > 1


@per_class
def _checks_together(cls: type["Component"]) -> bool:
    return overrides(cls, "_check_together")


class _RawFields(dict[Field[Any], RawField | None]):
    def __init__(self, host: Any) -> None:
        self._host = host

    def __missing__(self, field: Field[Any]) -> RawField | None:
        if not (write_bytes.address and read_bytes.address):
            return None
        return self.setdefault(field, field.raw_in(self._host))


class Places(dict[Field[Any], int]):
    """The address of each field's place in one world, or 0 for the long way."""

    def __init__(self, host: Any) -> None:
        self._host = weakref.proxy(host)
        self._rows: dict[Field[Any], Place | None] = {}
        self.raw = _RawFields(self._host)

    def __missing__(self, field: Field[Any]) -> int:
        if not write_field.address:
            return 0
        place = self.row(field)
        self[field] = 0 if place is None else address_of(place)
        return self[field]

    def row(self, field: Field[Any]) -> Place | None:
        if field not in self._rows:
            self._rows[field] = field.place_in(self._host)
        return self._rows[field]


class ChoiceField(Field[Any]):
    """One of some words, and perhaps `None`, stored as its position."""

    def __init__(self, choices: tuple[str | None, ...], default: str | None, doc: str, edit: int = REBUILD) -> None:
        rule = Choice(*filter(None, choices))
        super().__init__(Maybe(rule) if None in choices else rule, default, doc, edit)
        self.choices = choices

    def encode(self, host: Host, plain: Any) -> Any:
        return self.choices.index(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return self.choices[stored]
