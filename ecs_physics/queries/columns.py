"""One component of many entities: each field as a NumPy column, and each method for all of them at once."""

import functools
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.scale import check_column
from ecs_physics.components.vehicle import Vehicle
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.many_rows import read_rows, write_rows
from ecs_physics.ecs.places import ALWAYS, IF_SET, Place
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.vectors import Quaternion, Vector
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.tables import address_of
from ecs_physics.kernel.values import per_class
from ecs_physics.queries.bulk import METHODS, check_count
from ecs_physics.queries.readouts import READOUTS, readout_column
from ecs_physics.queries.wheels import WheelColumns
from ecs_physics.validation import checks
from ecs_physics.validation.checks import InputError, suggestion

Slots = NDArray[np.int64]


class _Rows(Protocol):
    _store: Store

    def _slots_with(self, cls: type[Component]) -> Slots: ...


class Columns:
    """`query[cls]`: a component's fields as read-only arrays, with a row for each entity of the query.

    Assign a field one value for all, or a row for each; only the rows that differ count as edited. Entities are ids,
    with 0 for none, and a number that is not set is NaN. A method takes one value for all, or a row for each.
    """

    __slots__ = ("_class", "_query")
    _class: type[Component]
    _query: _Rows

    def __init__(self, query: _Rows, cls: type[Component]) -> None:
        object.__setattr__(self, "_query", query)
        object.__setattr__(self, "_class", cls)

    def __getattr__(self, name: str) -> Any:
        member, cls = self._member(name), self._class
        if type(member) is FunctionType:
            return functools.partial(self._call, name)
        store, slots = self._query._store, self._query._slots_with(cls)
        if member is Vehicle.wheels:
            return WheelColumns(store, functools.partial(self._query._slots_with, cls))
        if _is_plain(cls, name) and (place := store.places[member]):
            return read_rows.call(place, slots, len(slots))
        column = read_column(store, cls, name, slots)
        column.setflags(write=False)
        return column

    def __setattr__(self, name: str, values: Any) -> None:
        if not isinstance(field := self._member(name), Field):
            raise AttributeError(f"{self._class.__name__}.{name} cannot be assigned")
        try:
            write_column(self._query._store, self._class, field, self._query._slots_with(self._class), values)
        except InputError as error:
            raise error.inside(name, subject=self._class.__name__) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._query, self._class)

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._class) if not name.startswith("_")]

    def __repr__(self) -> str:
        return f"<{self._class.__name__} columns of {self._query!r}>"

    def _member(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (member := getattr(self._class, name, None)) is None:
            raise AttributeError(f"{self._class.__name__} has no field {name!r}{suggestion(name, dir(self))}")
        return member

    def _call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        store, cls, slots = self._query._store, self._class, self._query._slots_with(self._class)
        if method := METHODS.get((cls, name)):
            return method(store, slots, *arguments, **keywords)
        results = [getattr(handle, name)(*arguments, **keywords) for handle in _handles(store, cls, slots)]
        return _stacked(results) if any(result is not None for result in results) else None


def _handles(store: Store, cls: type[Component], slots: Slots) -> list[Any]:
    return [store.entity(identity)._component(cls) for identity in store.state.entities.data["id"][slots].tolist()]


def _stacked(values: list[Any]) -> NDArray[Any]:
    """Numbers and arrays become one array of numbers, entities their ids, and all else an array of objects."""
    kinds = set(map(type, values))
    if (
        kinds <= {bool, int, float}
        or kinds in ({Vector}, {Quaternion})
        or (kinds == {np.ndarray} and len({value.shape for value in values}) == 1)
    ):
        return np.array(values)
    if Entity in kinds and kinds <= {Entity, type(None)}:
        return np.array([value.id if value else 0 for value in values], np.int64)
    return np.fromiter(values, object, len(values))


def _is_stored_as_read(field: Field[Any]) -> bool:
    """Users' own fields are, whatever their shape."""
    return (field.reads_as_stored or not field.edit) and not isinstance(field, Reference)


@per_class
def _is_plain(cls: Any, name: str) -> bool:
    field = cls._fields.get(name) or cls._inner_fields.get(name)
    return field is not None and _is_stored_as_read(field) and (cls, name) not in READOUTS


def read_column(store: Store, cls: type[Component], name: str, slots: Slots) -> NDArray[Any]:
    if readout := READOUTS.get((cls, name)):
        return readout_column(store, readout, slots)
    if name in cls._inner_fields:
        return np.array([getattr(handle, name) for handle in _handles(store, cls, slots)], float)
    field = cls._fields.get(name)
    if field is not None and (_is_stored_as_read(field) or isinstance(field, Reference)):
        column: NDArray[Any] = cls._storage(store).get(name, slots)
        if isinstance(field, Reference):
            column[[identity not in store.slots for identity in column.tolist()]] = 0
        return column.astype(np.int64) if column.dtype == np.int32 else column
    column = _stacked([getattr(handle, name) for handle in _handles(store, cls, slots)])
    if len(slots):
        return column
    if field is None and cls._is_users:
        return _empty_column(getattr(cls, name))
    if field is RigidBody.inertia:
        return column.reshape(0, 3, 3)
    rule = field and checks.unless_none(field.rule)
    return column.reshape(0, rule.size) if isinstance(rule, checks.Vector) else column


def _empty_column(member: Any) -> NDArray[Any]:
    """Of a user's property. Without an annotation it has flags, which serve both as a mask and in arithmetic."""
    returns = getattr(getattr(member, "fget", None), "__annotations__", {}).get("return")
    kind = str(getattr(returns, "__name__", returns)).rpartition(".")[2]
    dtype = {"float": float, "Vector": (float, 3), "Quaternion": (float, 4), "int": np.int64, "Entity": np.int64}
    return np.zeros(0, dtype.get(kind, bool))  # type: ignore[call-overload,no-any-return]


def write_column(store: Store, cls: type[Component], field: Field[Any], slots: Slots, values: Any) -> None:
    """All are checked before any is written."""
    if field is Collider.scale:
        _write_scales(store, slots, values)
        return
    place = store.places.row(field)
    if place is not None and place.writable == IF_SET and _write_if_set(store, field, place, slots, values):
        return
    if place is None or place.writable != ALWAYS or field.worked_out or isinstance(field.rule, checks.Maybe):
        _write_each(store, cls, field, slots, values)
        return
    store.disturbed = True
    store.rebuilt |= field.rebuilds
    if (left := write_rows(place, slots, values)) is None:
        try:
            plain = field.rule.check(values, batch=True)
        except InputError:
            if isinstance(field.rule, checks.Integer):  # which knows no batches
                _write_each(store, cls, field, slots, values)
                return
            raise
        if isinstance(plain, np.ndarray):
            check_count(len(plain), len(slots))
        if (left := write_rows(place, slots, np.asarray(plain))) is None:
            _write_each(store, cls, field, slots, values)
            return
    if len(left):  # members of teams, which take their descendants along
        rows = np.broadcast_to(field.rule.check(values, batch=True), (len(slots), place.count))
        _assign_whole(cls, store, slots[left], field, rows[left])


def _write_scales(store: Store, slots: Slots, values: Any) -> None:
    plain = np.asarray(Collider.scale.rule.check(values, batch=True))
    if plain.ndim == 2:
        check_count(len(plain), len(slots))
    scales = np.broadcast_to(plain, (len(slots), 3))
    check_column(store, slots, scales)
    store.disturbed = store.rebuilt = True
    left: Any = write_rows(Collider.scale.open_short_way(store), slots, scales)
    if len(left):  # those that have no private copy yet
        _assign_whole(Collider, store, slots[left], Collider.scale, scales[left])


def _write_if_set(store: Store, field: Field[Any], place: Place, slots: Slots, values: Any) -> bool:
    """False, with nothing changed, unless every row has a value and gets a plainly valid one."""
    if np.isnan(read_rows.call(address_of(place), slots, len(slots))).any():
        return False
    if type(values) is not np.ndarray:
        try:
            values = np.asarray(field.rule.check(values, batch=True))
        except InputError:
            return False
    store.disturbed = True
    return write_rows(place, slots, values) is not None


@uninterrupted
def _assign_whole(cls: type[Component], store: Store, slots: Slots, field: Field[Any], rows: Any) -> None:
    """Of the rows for a slot that is listed twice, the last counts."""
    chosen, lasts = np.unique(slots[::-1], return_index=True)
    cls._assign(store, chosen, field, rows[::-1][lasts])


def _as_given(field: Field[Any], value: Any) -> Any:
    """A row of a column, as one would give it to a handle."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(field, Reference):
        return None if type(value) is int and not value else value
    is_float = isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f")
    return None if isinstance(field.rule, checks.Maybe) and is_float and np.isnan(value).all() else value


def _one_for_each(field: Field[Any], values: Any, count: int) -> list[Any]:
    try:
        field.rule.check(_as_given(field, values))
    except InputError:
        if not isinstance(values, list | tuple | np.ndarray) or np.shape(np.array(values, object)) == ():
            raise
        if len(values) != count:
            field.rule.check(values, batch=True)
            check_count(len(values), count)
        return [_as_given(field, value) for value in values]
    return [_as_given(field, values)] * count


def _write_each(store: Store, cls: type[Component], field: Field[Any], slots: Slots, values: Any) -> None:
    """Through handles, for the fields whose changes need Python."""
    given, changes = _one_for_each(field, values, len(slots)), []
    for row, (handle, value) in enumerate(zip(_handles(store, cls, slots), given, strict=True)):
        try:
            if not _is_same(getattr(handle, field.name), value):
                changes.append((row, handle, field.checked(handle, value)))
        except InputError as error:
            error.path = error.path[error.path[:1] == (field.name,) :]
            raise error.inside(row) from None
    _write_all(field, changes)
    store.drop_unused_shapes()


def _is_same(present: Any, value: Any) -> bool:
    if isinstance(present, Entity):
        return value in (present, present.id)
    if isinstance(present, np.ndarray):
        return isinstance(value, np.ndarray | tuple | list) and np.array_equal(present, np.array(value, object))
    return type(present) is type(value) and bool(present == value)


@uninterrupted
def _write_all(field: Field[Any], changes: list[tuple[int, Component, Any]]) -> None:
    """Only a cycle of parents shows this late."""
    undoing: list[Callable[[], None]] = []
    for row, handle, stored in changes:
        before = field.encode(handle._live_host(), field.load(handle))
        try:
            field.write(handle, stored)
        except InputError as error:
            for undo in reversed(undoing):
                undo()
            raise error.inside(row) from None
        undoing.append(functools.partial(field.write, handle, before))
