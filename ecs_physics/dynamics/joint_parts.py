"""The values that describe a joint: as users give them, and as floats for kernels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.values import Value, flatten, value_type
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, BadValueError, Maybe, Number, VectorLike
from ecs_physics.validation.values import ValidatedValue, ValueRule

AXES = ("x", "y", "z", "rx", "ry", "rz")
FORCE = Number(0, 1e18)
SIGNED = Number(-1e6, 1e6)
WIDEST_SWING = 3.1  # rad
AIMLESS = "needs a speed or a target"


@dataclass(frozen=True)
class Motor(ValidatedValue):
    """Drives a joint at `speed` (m/s or rad/s), or to `target` (m or rad) at no more than that speed.

    It uses at most `max_force`, in N or N m; by default, any. That alone is enough towards a `target_rotation`.
    """

    speed: Annotated[float | None, Maybe(SIGNED)] = None
    target: Annotated[float | None, Maybe(SIGNED)] = None
    max_force: Annotated[float | None, Maybe(FORCE)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.speed is None and self.target is None and self.max_force is None:
            raise BadValueError(AIMLESS).inside(subject="Motor")


def is_aimless(motor: Any) -> bool:
    return motor is not None and motor.speed is None and motor.target is None


@dataclass(frozen=True)
class Spring(ValidatedValue):
    """Pulls a joint towards `rest` (m or rad; by default 0, or a distance joint's length).

    Its stiffness makes the two bodies, on their own, swing at `frequency` Hz. A `damping_ratio` of 1 is critical.
    """

    frequency: Annotated[float, Number(1e-6, 1e6)]
    damping_ratio: Annotated[float, AMOUNT] = 0.0
    rest: Annotated[float | None, Maybe(SIGNED)] = None


@dataclass(frozen=True)
class Frame(ValidatedValue):
    """A pose, in metres: a mover's origin, or a joint's anchor and axes in a body's space, with X as its axis."""

    position: Annotated[VectorLike, checks.MOVING_POSITION] = (0.0, 0.0, 0.0)
    rotation: Annotated[VectorLike, checks.ROTATION] = (0.0, 0.0, 0.0, 1.0)


def frame_of(pose: Pose) -> Frame:
    with checks.resuming():
        return Frame(flatten(pose.position), flatten(pose.rotation))


def pose_in(frame: Frame, offset: Vec3) -> Pose:
    """A frame's pose, moved by `offset`."""
    pose = to_pose(frame.position, frame.rotation)
    return Pose(pose.position + offset, pose.rotation)


def limits_can_hold(low: float, high: float) -> bool:
    """On a swing, which jumps from half a turn to minus that. Half a turn each way leaves it free, as is meant."""
    return max(-low, high) <= WIDEST_SWING or abs(low + math.pi) + abs(high - math.pi) < 0.01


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

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_aimless(self.motor):
            raise BadValueError(AIMLESS, "motor").inside(subject="Axis")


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
