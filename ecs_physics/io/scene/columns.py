"""Reads many bodies that are written alike as columns, one array for each field, instead of one by one."""

import itertools
import pickle
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.transform import Transform
from ecs_physics.components.velocity import Velocity
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.references import Reference
from ecs_physics.validation import checks

Classes = Mapping[str, type[Component]]
FieldReader = Callable[[type[Component], str, Any], Any]
_FEWEST = 16
_CLASSES: dict[str, type[Component]] = {cls._key: cls for cls in (Transform, Velocity, Collider, RigidBody)}
_BESIDES = frozenset(("name", "id", "enabled", "data", "resume"))
_NUMBERS = {int, float}


def _may_differ(field: Field[Any]) -> bool:
    """Whether the field takes an array with a value for each entity."""
    numeric = isinstance(checks.unless_none(field.rule), checks.Number | checks.Vector | checks.Flag)
    return numeric or field in (Collider.shape, Collider.layer, Collider.mask)


_COLUMNS = {key: {name for name, field in cls._fields.items() if _may_differ(field)} for key, cls in _CLASSES.items()}


def _fingerprint(value: Any) -> object:
    """Equal only for values that read the same. `==` takes true for 1."""
    try:
        return value if type(value) is str else pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return id(value)


def _pattern(entry: Mapping[str, Any], own: Classes) -> tuple[Any, ...] | None:
    """The keys of a plain body, with the values that a column cannot hold."""
    pattern: list[Any] = [entry.get("name") is None]
    for key, fields in entry.items():
        if key not in _BESIDES:
            if (key not in _COLUMNS and key not in own) or type(fields) is not dict:
                return None
            pattern += key, frozenset(fields), type(fields.get("rotation"))
            if key in _COLUMNS and not _COLUMNS[key].issuperset(fields):
                pattern += [(name, _fingerprint(value)) for name, value in fields.items() if name not in _COLUMNS[key]]
    return tuple(pattern)


def alike(entries: Sequence[Mapping[str, Any]], own: Classes) -> list[list[int]]:
    """The indices of each large group of entries that differ only in numbers, shapes, layers and users' fields."""
    groups = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[_pattern(entry, own)].append(index)
    return [group for pattern, group in groups.items() if pattern is not None and len(group) >= _FEWEST]


def read_columns(
    entries: Sequence[Mapping[str, Any]], own: Classes, read: FieldReader
) -> dict[type[Component], dict[str, Any]]:
    """The plain values of a group. An error does not say which entry is at fault."""
    values: dict[type[Component], dict[str, Any]] = {}
    for key, cls in _CLASSES.items():
        if key in entries[0]:
            first = checks.check_keys(entries[0][key], cls._fields, cls._required)
            fields = [e[key] for e in entries]
            values[cls] = {
                name: _column(cls, name, [each[name] for each in fields], read)
                if name in _COLUMNS[key]
                else read(cls, name, value)
                for name, value in first.items()
            }
    for key in filter(own.__contains__, entries[0]):
        cls = own[key]
        values[cls] = {
            name: np.array(
                [read(cls, name, entry[key][name]) for entry in entries],
                object if isinstance(cls._fields[name], Reference) else None,
            )
            for name in checks.check_keys(entries[0][key], cls._fields, cls._required)
        }
    return values


def _are_vectors(values: list[Any]) -> bool:
    return set(map(type, values)) == {list} and set(map(type, itertools.chain.from_iterable(values))) <= _NUMBERS


def _column(cls: type[Component], name: str, given: list[Any], read: FieldReader) -> Any:
    rule, types = checks.unless_none(cls._fields[name].rule), set(map(type, given))
    if (
        _are_vectors(given)
        if isinstance(rule, checks.Vector)
        else isinstance(rule, checks.Number) and types <= _NUMBERS
    ):
        return rule.check(given, batch=True)
    if rule is checks.ROTATION and types == {dict}:
        rest = given[0] | {"euler_degrees": None}
        degrees = [each.get("euler_degrees") for each in given]
        if _are_vectors(degrees) and all(each | {"euler_degrees": None} == rest for each in given):
            return rule.check(rest | {"euler_degrees": degrees}, batch=True)
    known: dict[object, Any] = {}
    plain = []
    for value in given:
        if (key := _fingerprint(value)) not in known:
            known[key] = read(cls, name, value)
        plain.append(known[key])
    if len(known) == 1:
        return plain[0]
    if None in known.values():
        raise checks.BadValueError("a column cannot hold null")
    return np.array(plain)
