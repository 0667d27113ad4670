"""Fields that hold a frame, a motor, a spring or free axes. Each is stored as floats, NaN where it is not given."""

import math
from collections.abc import Mapping
from typing import Any

from ecs_physics.dynamics.joint_parts import AXES, Axis, Frame, Motor, Spring
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Rule
from ecs_physics.validation.values import FrozenMapping, ValidatedValue, ValueRule, rules_of


def _floats(value: Any, count: int) -> list[float]:
    if isinstance(value, Frame):
        return [*value.position, *value.rotation]
    parts = [getattr(value, name) for name in rules_of(value.__class__)] if isinstance(value, ValidatedValue) else value
    return [math.nan if part is None else part for part in parts or [None] * count]


def _value(cls: Any, floats: Any) -> Any:
    numbers = floats.tolist()
    if all(map(math.isnan, numbers)):
        return None
    return cls(numbers[:3], numbers[3:]) if cls is Frame else cls(*(None if math.isnan(x) else x for x in numbers))


class PartField(Field[Any]):
    """A motor, a spring or a frame."""

    is_costly = True

    def __init__(self, rule: Rule, cls: type, doc: str, edit: int) -> None:
        super().__init__(rule, None, doc, edit)
        self.cls = cls

    def encode(self, host: Host, plain: Any) -> Any:
        return math.nan if plain is None else _floats(plain, 0)

    def decode(self, host: Host, stored: Any) -> Any:
        with checks.resuming():
            return _value(self.cls, stored)


class _Axes(Rule):
    _axis = ValueRule("an axis", Axis)
    schema = checks.object_schema(dict.fromkeys(AXES, _axis.schema))

    def parse(self, value: Any) -> Any:
        given = checks.check_keys(value, AXES)
        return {name: self._axis.check(given[name], name) for name in AXES if name in given}


class AxesField(Field[Mapping[str, Axis]]):
    is_costly = True

    def __init__(self, doc: str, edit: int) -> None:
        super().__init__(_Axes(), {}, doc, edit)

    def encode(self, host: Host, plain: Any) -> Any:
        rows = (plain.get(name) for name in AXES)
        return [
            [*_floats(axis.limits, 2), *_floats(axis.motor, 3), *_floats(axis.spring, 3), axis.friction]
            if axis
            else [math.nan] * 9
            for axis in rows
        ]

    def decode(self, host: Host, stored: Any) -> Any:
        return {
            name: Axis(
                None if math.isnan(row[0]) else row[:2], _value(Motor, row[2:5]), _value(Spring, row[5:8]), row[8]
            )
            for name, row in zip(AXES, stored, strict=True)
            if not math.isnan(row[8])
        }

    def present(self, plain: Any) -> Any:
        return FrozenMapping(plain)

    def to_json(self, plain: Any) -> Any:
        return {name: to_json(axis) for name, axis in plain.items()}
