"""Components as a compiled system sees them: a class of view for each, made from its fields.

A setter checks its value at once, so that an error has its line, and then writes to the draft.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ecs_physics.components import loads
from ecs_physics.components.area import Area
from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.vehicle import Vehicle
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.places import FLAG, INT32, KINDS, REALS, normalise
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.value_rows import FlagRow, Int32Row, Int64Row, VectorRow
from ecs_physics.ecs.vectors import Vector, from_quat, from_vec3, to_quat, to_vec3
from ecs_physics.geometry.shapes.scaling import source_of
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, is_set
from ecs_physics.kernel.maths import Vec3, largest, squared
from ecs_physics.kernel.objects import Numbers, quaternion_in, vector_in
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import address_of, at, scratch
from ecs_physics.queries.readouts import READOUTS
from ecs_physics.schedule.compiled.primitives import (
    Deferred,
    Refused,
    View,
    ViewClass,
    mark_invalid,
    run_of,
    state_of,
    to_flag,
    to_float,
    to_id,
    to_int,
    to_point,
    view,
)
from ecs_physics.schedule.compiled.rows import queue
from ecs_physics.schedule.compiled.views import MaterialView, OccupantsView, ShapeView, entity_with, material_view
from ecs_physics.schedule.compiled.wheels import WheelsView
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FARTHEST

Getter = Callable[[Any], Any]
Setter = Callable[[Any, Any], None]


@helper
def _is_allowed(owner: View, number: float, low: float, high: float) -> bool:
    """What is not even finite is for the quarantine, and no error."""
    if low <= number <= high:
        return True
    if not absolute(number) < math.inf:
        mark_invalid(owner)
        return True
    return False


def _number(kind: int, offset: int, low: float, high: float, label: str) -> tuple[Getter, Setter]:
    beyond = f"{label}: must be from {low:g} to {high:g}"
    whole_row = Int32Row if kind == INT32 else Int64Row

    def get_real(self: View) -> float:
        return at(self._row + offset, Numbers).items[0]

    def set_real(self: View, value: Any) -> None:
        if not _is_allowed(self, to_float(value), low, high):
            raise ValueError(beyond)
        at(self._row + offset, Numbers).items[0] = to_float(value)

    def get_whole(self: View) -> int:
        return at(self._row + offset, whole_row).value  # type: ignore[attr-defined,no-any-return]

    def set_whole(self: View, value: Any) -> None:
        if not low <= to_int(value) <= high:
            raise ValueError(beyond)
        at(self._row + offset, whole_row).value = to_int(value)  # type: ignore[attr-defined]

    def get_flag(self: View) -> bool:
        return at(self._row + offset, FlagRow).value

    def set_flag(self: View, value: Any) -> None:
        at(self._row + offset, FlagRow).value = to_flag(value)

    return (get_real, set_real) if kind == REALS else (get_flag, set_flag) if kind == FLAG else (get_whole, set_whole)


@helper
def _store_vector(owner: View, numbers: Numbers, vector: Vec3, low: float, high: float) -> bool:
    numbers.items[0], numbers.items[1], numbers.items[2] = vector.x, vector.y, vector.z
    allowed = True
    for index in range(3):
        allowed &= _is_allowed(owner, numbers.items[index], low, high)
    return allowed


def _vector(offset: int, low: float, high: float, label: str) -> tuple[Getter, Setter]:
    beyond = f"{label}: must be 3 numbers from {low:g} to {high:g}"

    def get(self: View) -> Any:
        return from_vec3(vector_in(at(self._row + offset, Numbers)))

    def put(self: View, value: Any) -> None:
        if not _store_vector(self, at(self._row + offset, Numbers), to_vec3(value), low, high):
            raise ValueError(beyond)

    return get, put


def _rotation(offset: int, label: str) -> tuple[Getter, Setter]:
    unusable = f"{label}: the quaternion must not be zero, nor have a part beyond {FARTHEST:g}"

    def get(self: View) -> Any:
        return from_quat(quaternion_in(at(self._row + offset, Numbers)))

    def put(self: View, value: Any) -> None:
        numbers, rotation = at(self._row + offset, Numbers), to_quat(value)
        numbers.items[3] = rotation.w
        allowed = _store_vector(self, numbers, rotation.vector, -FARTHEST, FARTHEST)
        finite = squared(rotation.vector) + absolute(rotation.w) < math.inf
        if not (allowed & _is_allowed(self, rotation.w, -FARTHEST, FARTHEST)) or (finite and not normalise(numbers)):
            raise ValueError(unusable)

    return get, put


def _reference(offset: int) -> tuple[Getter, Setter]:
    def get(self: View) -> Any:
        entity = entity_with(self, at(self._row + offset, Int64Row).value)
        return entity if entity._slot else None

    def put(self: View, value: Any) -> None:
        at(self._row + offset, Int64Row).value = to_id(value)

    return get, put


def _choice(offset: int, words: tuple[Any, ...], label: str) -> tuple[Getter, Setter]:
    unknown, count = f"{label}: must be {' or '.join(map(repr, words))}", len(words)

    def get(self: View) -> Any:
        return words[at(self._row + offset, Int32Row).value]

    def put(self: View, value: Any) -> None:
        for code in range(count):
            if words[code] == value:
                at(self._row + offset, Int32Row).value = code
                return
        raise ValueError(unknown)

    return get, put


def _array(column: np.dtype[Any], offset: int, label: str, writable: bool) -> tuple[Getter, Setter]:
    """It is a view of its own, indexed an axis at a time. Its `_row` is where it begins."""
    count, *rest = column.shape
    item = np.dtype((column.base, tuple(rest)))
    size, beyond, uneven = item.itemsize, f"{label}: the index is out of range", f"{label}: must be {count} values"
    if rest:
        get_item, put_item = _array(item, 0, label, writable)
    else:
        get_item, put_item = _number(KINDS[item.name], 0, -math.inf, math.inf, label)
    read, write = helper(get_item), helper(put_item)

    @helper
    def element(self: View, index: int) -> View:
        if not -count <= index < count:
            raise IndexError(beyond)
        return view(View, self._call, self._slot, self._row + (index + count if index < 0 else index) * size)

    def set_item(self: View, index: Any, value: Any) -> None:
        write(element(self, to_int(index)), value)

    members = {
        "_label": label,
        "_array": column,
        "__len__": lambda self: count,
        "__getitem__": lambda self, index: read(element(self, to_int(index))),
        "__setitem__": set_item if writable else Refused(_read_only(label)),
        "_first": lambda self: 1,
        "_after": lambda self, cursor: cursor + 1 if cursor < count else 0,
        "_item": lambda self, cursor: read(element(self, cursor - 1)),
    }
    cls: Any = ViewClass("Array", (View,), members)

    def get(self: View) -> Any:
        return view(cls, self._call, self._slot, self._row + offset)

    def put(self: View, values: Any) -> None:
        if len(values) != count:
            raise ValueError(uneven)
        for index in range(count):
            write(element(view(View, self._call, self._slot, self._row + offset), index), values[index])

    return get, put


@helper
def _read_out(owner: View, code: int) -> Vec3:
    slot, reading = scratch(Int64Row), scratch(VectorRow)
    slot.value = owner._slot
    call(run_of(owner).read_out, 0, run_of(owner).state, code, address_of(slot), 1, address_of(reading))
    return reading.value


def _readout(code: int, kind: type, stored: int | None) -> Getter:
    """`stored` is where the row has what the user gave in its place, if anything."""
    offset, is_stored = stored or 0, stored is not None

    @helper
    def value(self: View) -> Vec3:
        given = at(self._row + offset, Numbers)
        return vector_in(given) if is_stored and is_set(given.items[0]) else _read_out(self, code)

    def get_entity(self: View) -> Any:
        entity = entity_with(self, int(value(self).x))
        return entity if entity._slot else None

    getters: dict[type, Getter] = {
        float: lambda self: value(self).x,
        bool: lambda self: value(self).x != 0.0,
        Vector: lambda self: from_vec3(value(self)),
        Entity: get_entity,
    }
    return getters[kind]


@helper
def _queue_load(body: View, kind: int, vector: Vec3, point: Vec3, has_point: bool) -> None:
    lever = point if has_point else vector
    if not squared(vector * 0.0 + lever * 0.0) == 0.0:  # noqa: SIM201 (NaN is not 0)
        mark_invalid(body)
    elif largest(absolute(vector)) > loads.LARGEST_LOAD or (has_point and largest(absolute(point)) > FARTHEST):
        raise ValueError("a force, torque or impulse must be within 1e+18, and its point within 1e+09 m")
    elif largest(absolute(vector)) > 0.0:  # nothing at all lets it sleep on
        command = queue(body._call, kind, body._slot)
        command.vector, command.point = vector, point


def _apply_force(self: View, force: Any, point: Any = None) -> None:
    _queue_load(self, loads.FORCE, to_vec3(force), to_point(point), point is not None)


def _apply_torque(self: View, torque: Any) -> None:
    _queue_load(self, loads.TORQUE, to_vec3(torque), loads.NO_POINT, False)


def _apply_impulse(self: View, impulse: Any, point: Any = None) -> None:
    _queue_load(self, loads.IMPULSE, to_vec3(impulse), to_point(point), point is not None)


def _shape(self: View) -> ShapeView:
    row = at(self._row, Int32Row).value  # a collider's row begins with it
    return view(ShapeView, self._call, 0, source_of(state_of(self).geometry, row))


def _material(self: View) -> MaterialView | None:
    return material_view(self, state_of(self).colliders[self._slot].material)


_SPECIAL: dict[type, dict[str, Any]] = {
    RigidBody: {"apply_force": _apply_force, "apply_torque": _apply_torque, "apply_impulse": _apply_impulse},
    Area: {"occupants": property(lambda self: view(OccupantsView, self._call, self._slot, 0))},
    Vehicle: {"wheels": property(lambda self: view(WheelsView, self._call, self._slot, 0))},
    Collider: {"shape": property(_shape), "material": property(_material)},
}


def _read_only(label: str) -> str:
    return f"{label} is read-only here: a system changes only its own entity's components that are in `writes`"


def _accessors(field: Field[Any], dtype: np.dtype[Any], label: str, writable: bool) -> tuple[Getter, Setter] | None:
    column, offset = field.column_in(dtype)
    rule = checks.unless_none(field.rule)
    if isinstance(field, Reference):
        return _reference(offset)
    if isinstance(field, ChoiceField) and not field.rebuilds:
        return _choice(offset, field.choices, label)
    if not (field.reads_as_stored or isinstance(rule, checks.Integer) or not field.edit):
        return None
    if isinstance(rule, checks.Rotation):
        return _rotation(offset, label)
    if isinstance(rule, checks.Vector) and rule.size == 3:
        return _vector(offset, rule.number.low, rule.number.high, label)
    if column.shape:
        return _array(column, offset, label, writable)
    low, high = (rule.low, rule.high) if isinstance(rule, checks.Number | checks.Integer) else (0, 1)
    return _number(KINDS[column.name], offset, low, high, label)


def rows_of(store: Store, cls: type[Component]) -> Any:
    storage = cls._storage(store)
    return storage.rows if isinstance(storage, Sparse) else storage


def written_fields(store: Store, cls: type[Component]) -> list[Field[Any]]:
    """Those that a system with the class in its `writes` may assign. The engine's are committed through places."""
    dtype = rows_of(store, cls).data.dtype
    plain = [field for field in cls._fields.values() if type(field).write is Field.write]
    plain += cls._inner_fields.values()
    return [
        field for field in plain if _accessors(field, dtype, "", True) and (cls._is_users or store.places.row(field))
    ]


def view_class(store: Store, cls: type[Component], number: int, writable: bool) -> Any:
    """`number` is its place among the system's storages."""
    members: dict[str, Any] = {"_label": cls.__name__, "_number": number}
    dtype, assignable = rows_of(store, cls).data.dtype, written_fields(store, cls)
    for name in (name for name in dir(cls) if not name.startswith("_")):
        member, label = inspect.getattr_static(cls, name), f"{cls.__name__}.{name}"
        field, readout = cls._fields.get(name) or cls._inner_fields.get(name), READOUTS.get((cls, name))
        accessors = field and _accessors(field, dtype, label, writable)
        if readout:
            stored = dtype.fields[name][1] if field in assignable else None
            members[name] = property(_readout(*readout, stored))
        elif accessors:
            members[name] = property(accessors[0])
        elif inspect.isfunction(member) and cls._bit:
            members[name] = Deferred(member)
        else:
            members[name] = Refused(f"{label} is only for Python; a compiled system cannot use it")
        if field:
            setter = accessors[1] if accessors and field in assignable else Deferred()
            members[f"_set_{name}"] = setter if writable else Refused(_read_only(label))
    return ViewClass(cls.__name__, (View,), members | _SPECIAL.get(cls, {}))
