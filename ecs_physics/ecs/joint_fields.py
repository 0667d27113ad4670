"""Fields that hold a frame, a motor, a spring or free axes. Each is stored as floats, NaN where it is not given."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecs_physics.dynamics.joint_parts import AXES, SIGNED, Axis, Frame, Motor, Spring
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import IF_SET, REALS, Place, located, take_limits
from ecs_physics.ecs.state import WAKE
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError, Maybe, Rule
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


class MotorField(Field[float | None]):
    """The speed or the target of a joint's motor, or of the motor on one of its `axes`.

    Its first value, or `None`, makes a new motor, with all the checks of one.
    """

    is_inner = is_numbers = True

    def __init__(self, part: str, axis: str | None = None) -> None:
        whose = f"the motor on the axis `{axis}`" if axis else "its motor"
        super().__init__(Maybe(SIGNED), None, f"The `{part}` of {whose}, which is quick to assign by itself.", WAKE)
        self._part, self._axis, self._whole = part, axis, "axes" if axis else "motor"
        self._index = [*rules_of(Motor)].index(part) + (9 * AXES.index(axis) + 2 if axis else 0)

    def column_in(self, row: np.dtype[Any]) -> tuple[np.dtype[Any], int]:
        return np.dtype(float), row.fields[self._whole][1] + 8 * self._index  # type: ignore[index]

    def place_in(self, host: Host) -> Place:
        place = located(host.state, self.owner._storage(host), self._whole)[0]
        place.offset += 8 * self._index
        place.kind, place.count, place.writable, place.edit = REALS, 1, IF_SET, self.edit
        take_limits(place, self.rule)
        return place

    def raw_in(self, host: Host) -> None:
        return None

    def load(self, handle: Component) -> Any:
        whole = getattr(handle, self._whole)
        motor = (whole[self._axis].motor if self._axis in whole else None) if self._axis else whole
        return motor and getattr(motor, self._part)

    def _changed_motor(self, motor: Any, plain: float | None, is_aimed: bool) -> Motor | None:
        parts = (dataclasses.asdict(motor) if motor else {}) | {self._part: plain}
        kept = [value for name, value in parts.items() if is_aimed or name != "max_force"]
        return Motor(**parts) if any(value is not None for value in kept) else None

    def _changed_whole(self, joint: Any, plain: float | None) -> Any:
        if not self._axis:
            return self._changed_motor(joint.motor, plain, joint.target_rotation is not None)
        if (axis := joint.axes.get(self._axis)) is None:
            if plain is None:
                return joint.axes
            raise BadValueError(f"this {joint.type} joint has no {self._axis!r} among its `axes`")
        return joint.axes | {self._axis: dataclasses.replace(axis, motor=self._changed_motor(axis.motor, plain, False))}

    def checked(self, handle: Component, value: Any) -> Any:
        plain = self.rule.check(value)
        handle._fields[self._whole].checked(handle, self._changed_whole(handle, plain))
        return math.nan if plain is None else plain

    def write(self, handle: Component, stored: Any) -> None:
        setattr(handle, self._whole, self._changed_whole(handle, None if math.isnan(stored) else stored))

    def __get__(self, handle: Component | None, owner: type) -> Any:
        if handle is not None and handle._host is None:
            return self.load(handle)
        return Field.__get__(self, handle, owner)

    def _set_with_all_checks(self, handle: Component, value: Any) -> None:
        if handle._host is None:
            plain = self.rule.check(value, self.name, subject=type(handle).__name__)
            self.write(handle, math.nan if plain is None else plain)
        else:
            super()._set_with_all_checks(handle, value)
