"""The `Vehicle` component: wheels, an engine and brakes for a rigid body."""

import itertools
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ecs_physics.components.area import AREA
from ecs_physics.components.character import Character
from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.vehicle_rows import (
    MOST_GEARS,
    MOST_SAMPLES,
    VEHICLE,
    VehicleRow,
    is_grounded,
    rpm_of,
    speed_of,
)
from ecs_physics.components.wheel_storage import mount
from ecs_physics.components.wheels import MOST_WHEELS, WheelsField
from ecs_physics.dynamics.wheels import RUNNING, Wheel
from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.objects import Object, Python, new_flag, new_real
from ecs_physics.kernel.runs import rows_in
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, Array, BadValueError, ListOf, Maybe, Number, VectorLike

_SPEED, _RPM, _GROUNDED = range(3)
_GEARS, _TORQUE_CURVE = (2.66, 1.78, 1.3, 1.0, 0.74), (0.8, 0.9, 1.0, 0.8)
_RATIO, _RPM_RULE = Number(1e-3, 1e4), Number(1, 1e6)
_DIRECTION = checks.Direction(3, "direction")
_LEAST_SINE = 0.1  # between forward and up
_ENGINE = ("revs", "engaged", "shifting", "eased", "road_speed", "track_speed")


@direct
def read_vehicle(python: Python, state: State, slot: int, code: int) -> Object:
    if code == _GROUNDED:
        return new_flag(python, is_grounded(state, slot))
    return new_real(python, speed_of(state, slot) if code == _SPEED else rpm_of(state.vehicles[slot]))


class _Gears(ListOf):
    def parse(self, value: Any) -> Any:
        ratios = super().parse(value)
        for index, (lower, higher) in enumerate(itertools.pairwise(ratios), 1):
            if higher >= lower:
                raise BadValueError(
                    f"each ratio must be less than the one before, but {higher:g} follows {lower:g}", index
                )
        return ratios


class _ListField(Field[tuple[float, ...]]):
    """Its column is filled up with NaN."""

    rule: ListOf

    def encode(self, host: Host, plain: Any) -> Any:
        return (*plain, *[math.nan] * (self.rule.most - len(plain)))

    def decode(self, host: Host, stored: Any) -> Any:
        return tuple(stored[~np.isnan(stored)].tolist())

    def present(self, plain: Any) -> Any:
        return plain


class _GearsField(_ListField):
    def write(self, handle: Component, stored: Any) -> None:
        """It shifts down out of a gear that is gone."""
        super().write(handle, stored)
        vehicle = handle._live_host().state.vehicles[handle._slot]
        vehicle.gear = min(vehicle.gear, _count(stored))


def _count(gears: Any) -> int:
    return int(np.count_nonzero(~np.isnan(gears)))


class _MaybeFlagField(Field[bool | None]):
    def encode(self, host: Host, plain: Any) -> Any:
        return math.nan if plain is None else plain * 1.0

    def decode(self, host: Host, stored: Any) -> Any:
        return None if math.isnan(stored) else bool(stored)


def _check_body(host: Host, slot: int, proposed: Encoded) -> None:
    kinematic = RigidBody._proposed(host, slot, proposed, "kinematic")
    if Character in proposed or Character._has(host, slot):
        raise BadValueError("a character cannot be a vehicle")
    if kinematic is None or np.any(kinematic):
        cause = "it has no RigidBody, and so is static" if kinematic is None else "it cannot be kinematic"
        raise BadValueError(f"a vehicle needs a dynamic body: {cause}")
    if Collider._proposed(host, slot, proposed, "shape") is None:
        raise BadValueError("a vehicle needs a Collider, whose mask says what its wheels meet")


def _check_fields(fields: Mapping[str, Any]) -> None:
    """Each may be a batch."""
    if np.any(np.square(np.cross(fields["forward"], fields["up"])).sum(axis=-1) < _LEAST_SINE * _LEAST_SINE):
        raise BadValueError("forward and up must not lie along one line")
    if np.any(np.greater_equal(fields["min_rpm"], fields["max_rpm"])):
        raise BadValueError("min_rpm must be less than max_rpm")
    if fields["gear"] > (count := _count(fields["gears"])):
        raise BadValueError(f"it cannot be in gear {fields['gear']}, as it has only {count}")


@register("vehicle", VehicleRow, table="vehicles", bit=VEHICLE)
class Vehicle(Component):
    """Puts a dynamic body on wheels or tracks. What is not given is derived from its mass and its wheels.

    The inputs `throttle`, `brake`, `handbrake` and `steering` are kept until they are changed.
    """

    __slots__ = ()
    _required = ("wheels",)
    _needs = (RigidBody, Collider)
    _excludes = AREA  # its wheels would meet nothing
    _resume_rules = MappingProxyType(
        {
            "engine": checks.Vector(-1e9, 1e9, len(_ENGINE)),
            "wheels": ListOf(checks.Vector(-1e30, 1e30, len(RUNNING) + 3), MOST_WHEELS, "wheels"),
        }
    )

    wheels = WheelsField("Its wheels.")
    forward = Field[Array](_DIRECTION, (1.0, 0.0, 0.0), "The way that it drives, in local space.", vetted=True)
    up = Field[Array](_DIRECTION, (0.0, 1.0, 0.0), "The wheels hang against this, in local space.", vetted=True)
    throttle = Field[float](Number(-1, 1), 0.0, "From -1 to 1. Against the way that it is going, it brakes.", WAKE)
    brake = Field[float](Number(0, 1), 0.0, "From 0 to 1.", WAKE)
    handbrake = Field[float](Number(0, 1), 0.0, "From 0 to 1. It locks the rear wheels.", WAKE)
    steering = Field[float](Number(-1, 1), 0.0, "From -1 to 1; positive turns right.", WAKE)
    gear = Field[int](
        checks.Integer(-1, MOST_GEARS), 1, "From 1 up; 0 is neutral, and -1 is reverse.", WAKE, vetted=True
    )
    automatic = Field[bool](FLAG, True, "Whether it chooses its own gear.", WAKE)
    gears = _GearsField(_Gears(_RATIO, MOST_GEARS, "ratios"), _GEARS, "The ratios, from first gear on.", vetted=True)
    reverse_ratio = Field[float](_RATIO, 2.9, "That of the reverse gear.")
    top_speed = Field[float | None](
        Maybe(Number(1e-2, 1e4)), None, "In m/s, at `max_rpm` in top gear. Unset: 50, or 15 on tracks."
    )
    final_drive = Field[float | None](Maybe(_RATIO), None, "The differential's ratio. If set, it gives the top speed.")
    shift_time = Field[float | None](
        Maybe(Number(0, 100)), None, "Seconds without drive in a shift. Unset: 0.25 at a top speed of 50 m/s."
    )
    torque = Field[float | None](
        Maybe(Number(0, 1e18)), None, "The engine's, in N m. Unset: enough for 0.8 g in first gear."
    )
    torque_curve = _ListField(
        ListOf(Number(0, 100), MOST_SAMPLES, "shares"), _TORQUE_CURVE, "Shares of it, evenly from 0 to `max_rpm`."
    )
    min_rpm = Field[float](_RPM_RULE, 1000.0, "At which the engine idles.", vetted=True)
    max_rpm = Field[float](_RPM_RULE, 6000.0, "The engine's limit.", vetted=True)
    limited_slip = Field[float | None](
        Maybe(Number(1, 1e3)), 1.4, "No wheel is driven beyond so many times the slowest. `None`: open.", WAKE
    )
    anti_roll = Field[float](Number(0, 100), 0.5, "The anti-roll bars' stiffness, over that of the springs.", WAKE)
    anti_lock = Field[bool](FLAG, True, "Whether `brake` stops short of locking a wheel.", WAKE)
    traction_control = Field[bool](FLAG, True, "Whether the engine stops short of spinning one.", WAKE)
    stability_control = Field[bool](FLAG, True, "Whether a tail that slides out is brought back.", WAKE)
    anti_tip = Field[bool](FLAG, True, "Whether the tyres' forces act high enough not to tip it over.", WAKE)
    levelling = Field[float](Number(0, 1e3), 3.0, "The rate at which it levels itself in a jump, in 1/s.", WAKE)
    tracks = Field[bool](FLAG, False, "Whether the wheels of each side turn as one track, by which it steers.")
    turn_rate = Field[float](
        Number(0, 100), 1.0, "How fast full steering would turn tracks that did not skid, in rad/s.", WAKE
    )
    balance = _MaybeFlagField(Maybe(FLAG), None, "Whether a rider keeps it up. Unset: if its wheels are in one line.")
    max_lean = Field[float](Number(0.01, 1.2), 0.7, "How far that rider leans, in radians.", WAKE)

    def __init__(
        self,
        wheels: Sequence[Wheel | Mapping[str, Any]],
        *,
        forward: VectorLike = (1.0, 0.0, 0.0),
        up: VectorLike = (0.0, 1.0, 0.0),
        throttle: float | VectorLike = 0.0,
        brake: float | VectorLike = 0.0,
        handbrake: float | VectorLike = 0.0,
        steering: float | VectorLike = 0.0,
        gear: int = 1,
        automatic: bool = True,
        gears: Sequence[float] = _GEARS,
        reverse_ratio: float = 2.9,
        top_speed: float | VectorLike | None = None,
        final_drive: float | None = None,
        shift_time: float | None = None,
        torque: float | VectorLike | None = None,
        torque_curve: Sequence[float] = _TORQUE_CURVE,
        min_rpm: float = 1000.0,
        max_rpm: float = 6000.0,
        limited_slip: float | None = 1.4,
        anti_roll: float = 0.5,
        anti_lock: bool = True,
        traction_control: bool = True,
        stability_control: bool = True,
        anti_tip: bool = True,
        levelling: float = 3.0,
        tracks: bool = False,
        turn_rate: float = 1.0,
        balance: bool | None = None,
        max_lean: float = 0.7,
    ) -> None:
        given = locals()
        super().__init__(**{name: given[name] for name in self._fields})

    @property
    def speed(self) -> float:
        """Along `forward` and over its ground, in m/s."""
        host: Any = self._host if self._slot else self._live_host()
        return read_vehicle.call(host.address, self._slot, _SPEED)  # type: ignore[no-any-return]

    @property
    def rpm(self) -> float:
        """The engine's speed, in turns a minute."""
        host: Any = self._host if self._slot else self._live_host()
        return read_vehicle.call(host.address, self._slot, _RPM)  # type: ignore[no-any-return]

    @property
    def grounded(self) -> bool:
        """Whether any wheel touched the ground after the last step."""
        host: Any = self._host if self._slot else self._live_host()
        return read_vehicle.call(host.address, self._slot, _GROUNDED)  # type: ignore[no-any-return]

    @classmethod
    def _check_entity(cls, host: Host, slot: int, proposed: Encoded) -> None:
        try:
            _check_body(host, slot, proposed)
            names = ("forward", "up", "min_rpm", "max_rpm", "gear", "gears")
            fields = {name: cls._proposed(host, slot, proposed, name) for name in names}
            _check_fields(fields if "gear" in proposed.get(cls, ()) else fields | {"gear": 0})
        except BadValueError as error:
            raise error.inside(*(() if slot else ("vehicle",))) from None

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        for slots, values in arrivals:
            mount(host.state, slots, values["wheels"])
            for name in _ENGINE:  # it may take the place of one that was running
                host.state.vehicles.set(name, slots, 0)

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        vehicle = host.state.vehicles[slot]
        wheels = rows_in(host.state.wheels, vehicle.wheels)
        running = {
            "engine": [getattr(vehicle, name) for name in _ENGINE],
            "wheels": np.column_stack([wheels[name] for name in (*RUNNING, "force")]).tolist(),
        }
        return running if vehicle.running else {}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        vehicle = host.state.vehicles[slot]
        for name, number in zip(_ENGINE, values.get("engine", ()), strict=False):
            setattr(vehicle, name, type(getattr(vehicle, name))(number))
        for index, numbers in enumerate(values.get("wheels", ())[: vehicle.wheels.count]):
            wheel = host.state.wheels[vehicle.wheels.first + index]
            for name, number in zip(RUNNING, numbers, strict=False):
                setattr(wheel, name, number)
            wheel.force, wheel.last_length = Vec3(*numbers[-3:]), wheel.length
            vehicle.running = True
            vehicle.grounded |= wheel.load > 0.0
