"""A wheel: what users give, and its row."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import is_set, minimum, select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row
from ecs_physics.validation.checks import FLAG, OFFSET, Maybe, Number, VectorLike
from ecs_physics.validation.values import ValidatedValue

WIDTH_SHARE = 0.6
"""A wheel's usual width, over its radius."""
_SIZE = Number(1e-3, 1e3)
_TORQUE = Maybe(Number(0, 1e18))


@dataclass(frozen=True)
class Wheel(ValidatedValue):
    """One wheel of a `Vehicle`. `position` is the top of its suspension, in the chassis's space.

    What is not given is derived from the vehicle's mass and size.
    """

    position: Annotated[VectorLike, OFFSET]
    radius: Annotated[float, _SIZE]
    """In metres."""
    _: KW_ONLY
    width: Annotated[float | None, Maybe(_SIZE)] = None
    """In metres."""
    max_steer: Annotated[float | None, Maybe(Number(-1.4, 1.4))] = None
    """In radians; negative for rear steering."""
    drive: Annotated[bool | None, Maybe(FLAG)] = None
    """Whether the engine turns it."""
    torque_share: Annotated[float, Number(1e-3, 1e3)] = 1.0
    """Its part of the torque, against those of the other driven wheels."""
    brake_torque: Annotated[float | None, _TORQUE] = None
    """In N m."""
    handbrake_torque: Annotated[float | None, _TORQUE] = None
    """In N m."""
    inertia: Annotated[float | None, Maybe(Number(1e-12, 1e18))] = None
    """About its axle, in kg m²."""
    travel: Annotated[float | None, Maybe(_SIZE)] = None
    """How far the hub can hang under `position`, in metres."""
    frequency: Annotated[float | None, Maybe(Number(1e-2, 1e3))] = None
    """Of its spring, in Hz."""
    damping_ratio: Annotated[float, Number(0, 100)] = 0.6
    """Of its damper."""
    grip: Annotated[float, Number(0, 100)] = 1.0
    """It mixes with the ground's friction as a collider's does."""
    side_grip: Annotated[float | None, Maybe(Number(1e-3, 100))] = None
    """Its grip sideways, over that forwards."""
    sliding_grip: Annotated[float | None, Maybe(Number(0, 1))] = None
    """The share of its grip that is left in a slide."""
    peak_slip: Annotated[float, Number(1e-3, 1)] = 0.1
    """The slip at which it grips best forwards."""
    peak_slip_angle: Annotated[float | None, Maybe(Number(1e-3, 1))] = None
    """The same sideways, in radians."""
    rolling_resistance: Annotated[float, Number(0, 100)] = 0.015
    """The force against its rolling, over its load."""


class GivenWheel(Row):
    """The fields of a `Wheel`. One that is not set is NaN."""

    position: Vec3  # m
    radius: float  # m
    width: float  # m
    max_steer: float  # rad
    drive: float  # 1 or 0
    torque_share: float
    brake_torque: float  # N m
    handbrake_torque: float
    inertia: float  # kg m²
    travel: float  # m
    frequency: float  # Hz
    damping_ratio: float
    grip: float
    side_grip: float
    sliding_grip: float
    peak_slip: float
    peak_slip_angle: float  # rad
    rolling_resistance: float


class FittedWheel(Row):
    """What follows from that and from its vehicle. Spin is reckoned at the tread, so torques become forces."""

    ahead: float  # m; of the centre of mass
    aside: float  # m; to the right of the middle of the wheels
    mass: float  # kg; the part of the vehicle that it carries at rest
    stiffness: float  # N/m
    damping: float  # N s/m
    opposite: int  # counted within its vehicle: the wheel at the other end of its anti-roll bar, or itself
    max_steer: float  # rad
    drive: float  # its share of the engine's force
    brake: float  # N
    handbrake: float  # N
    rotor_mass: float  # kg; its inertia over the square of its radius
    side_grip: float
    sliding_grip: float
    slip_angle: float  # rad


class WheelRow(Row):
    given: GivenWheel
    fitted: FittedWheel

    speed: float  # m/s; of its tread about its hub
    angle: float  # rad; how far it has rolled, within half a turn of 0
    length: float  # m; from the top of its suspension to its hub
    steer: float  # the tangent of the angle by which it points to the right
    load: float  # N; the mean of the last step
    force: Vec3  # N; in the last substep: along the normal, forwards and to the right
    motor: float  # N; what the engine and the brakes gave its tread in the last substep
    offered: float  # N; the most that its share of the engine could have given then
    slip: float  # its sliding speed over its ground speed
    excess: float  # the same, in units of the peak of its slip curves
    drift: float  # rad; how far its slip angle is beyond the peak, to the right
    last_length: float  # m; before the last step

    ground: int  # the slot of what it touches or is about to, or 0
    ground_id: Long
    part: int
    point: Vec3  # m
    normal: Vec3
    friction: float
    colour: int


RUNNING = ("speed", "angle", "length", "steer", "load", "motor", "offered", "slip", "excess", "drift")
"""The numbers that a saved scene keeps, besides `force`."""


@formula
def given_or(given: float, usual: float) -> float:
    return select(is_set(given), given, usual)


@helper
def travel_of(wheel: WheelRow) -> float:
    return given_or(wheel.given.travel, wheel.given.radius)


@helper
def width_of(wheel: WheelRow) -> float:
    return given_or(wheel.given.width, WIDTH_SHARE * wheel.given.radius)


@helper
def shoulder_of(wheel: WheelRow) -> float:
    """The radius to which its tread's edges are rounded."""
    return 0.5 * minimum(width_of(wheel), wheel.given.radius)
