"""The values that describe a joint, and how each is stored: as a few floats, NaN where it is not given."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np

from ecs_physics.components.rigid_body import AXES
from ecs_physics.ecs.component import Field, Host
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, BadValueError, Maybe, Number, Rule, VectorLike
from ecs_physics.validation.values import ValidatedValue, ValueRule

FORCE = Number(0, 1e18)
_SIGNED = Number(-1e6, 1e6)


@dataclass(frozen=True)
class Motor(ValidatedValue):
    """Drives a joint at `speed` (m/s or rad/s), or to `target` (m or rad) at no more than that speed.

    It uses at most `max_force`, in N or N m; by default, any.
    """

    speed: Annotated[float | None, Maybe(_SIGNED)] = None
    target: Annotated[float | None, Maybe(_SIGNED)] = None
    max_force: Annotated[float | None, Maybe(FORCE)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.speed is None and self.target is None:
            raise BadValueError("needs a speed or a target").inside(subject="Motor")


@dataclass(frozen=True)
class Spring(ValidatedValue):
    """Pulls a joint towards `rest` (m or rad; by default 0, or a distance joint's length).

    Its stiffness makes the two bodies, on their own, swing at `frequency` Hz. A `damping_ratio` of 1 is critical.
    """

    frequency: Annotated[float, Number(1e-6, 1e6)]
    damping_ratio: Annotated[float, AMOUNT] = 0.0
    rest: Annotated[float | None, Maybe(_SIGNED)] = None


@dataclass(frozen=True)
class Frame(ValidatedValue):
    """A pose, in metres: a mover's origin, or a joint's anchor and axes in a body's space, with X as its axis."""

    position: Annotated[VectorLike, checks.POSITION] = (0.0, 0.0, 0.0)
    rotation: Annotated[VectorLike, checks.ROTATION] = (0.0, 0.0, 0.0, 1.0)


class _Limits(checks.Vector):
    def parse(self, value: Any) -> Any:
        limits = super().parse(value)
        for index, (low, high) in enumerate([limits] if isinstance(limits, tuple) else limits):
            if low > high:
                cause = f"are inverted: the low limit {low:g} is above the high one, {high:g}"
                raise BadValueError(cause, *(() if isinstance(limits, tuple) else (index,)))
        return limits


LIMITS = Maybe(_Limits(-1e6, 1e6, 2))
MOTOR, SPRING = Maybe(ValueRule("a motor", Motor)), Maybe(ValueRule("a spring", Spring))
FRAME = Maybe(ValueRule("a frame", Frame))


@dataclass(frozen=True)
class Axis(ValidatedValue):
    """One free axis of a `six_dof` joint. The fields are like those of a hinge or a slider."""

    limits: Annotated[VectorLike | None, LIMITS] = None
    motor: Annotated[Motor | Mapping[str, Any] | None, MOTOR] = None
    spring: Annotated[Spring | Mapping[str, Any] | None, SPRING] = None
    friction: Annotated[float, FORCE] = 0.0


@value_type
class Limits(Value):
    low: float
    high: float


@value_type
class MotorValues(Value):
    speed: float
    target: float
    max_force: float


@value_type
class SpringValues(Value):
    frequency: float
    damping_ratio: float
    rest: float


@value_type
class Drive(Value):
    """All that acts along one free axis. A locked axis has NaN for its friction."""

    limits: Limits
    motor: MotorValues
    spring: SpringValues
    friction: float


def _floats(value: Any, count: int) -> list[float]:
    parts = dataclasses.astuple(value) if isinstance(value, ValidatedValue) else value or [None] * count
    return np.hstack([math.nan if part is None else part for part in parts]).tolist()  # type: ignore[no-any-return]


def _value(cls: Any, floats: Any) -> Any:
    if np.isnan(floats).all():
        return None
    return (
        cls(floats[:3], floats[3:]) if cls is Frame else cls(*(None if math.isnan(x) else x for x in floats.tolist()))
    )


class PartField(Field[Any]):
    """A motor, a spring or a frame."""

    def __init__(self, rule: Rule, cls: type, doc: str, edit: int) -> None:
        super().__init__(rule, None, doc, edit)
        self.cls = cls

    def encode(self, host: Host, plain: Any) -> Any:
        return np.nan if plain is None else _floats(plain, 0)

    def decode(self, host: Host, stored: Any) -> Any:
        return _value(self.cls, stored)


class _Axes(Rule):
    _axis = ValueRule("an axis", Axis)
    schema = checks.object_schema(dict.fromkeys(AXES, _axis.schema))

    def parse(self, value: Any) -> Any:
        given = checks.check_keys(value, AXES)
        return {name: self._axis.check(given[name], name) for name in AXES if name in given}


class AxesField(Field[Mapping[str, Axis]]):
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
        return MappingProxyType(plain)

    def to_json(self, plain: Any) -> Any:
        return {name: to_json(axis) for name, axis in plain.items()}
