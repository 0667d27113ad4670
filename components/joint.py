"""The `Joint` component. A joint is an entity of its own, with no pose."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ecs_physics.components.joint_frames import (
    ANCHOR,
    ANCHOR_B,
    ANGLE,
    AXIS,
    AXIS_B,
    REACTION_FORCE,
    REACTION_TORQUE,
    SWING,
    TRAVEL,
    make_frames,
    read_joint,
    read_joint_vector,
    settle_joint,
)
from ecs_physics.components.joint_frames import JointRow as JointRow
from ecs_physics.components.joint_rules import ONLY_FOR, check_ends, check_together
from ecs_physics.dynamics.joint_parts import FORCE, FRAME, LIMITS, MOTOR, SPRING, Axis, Frame, Motor, Spring
from ecs_physics.dynamics.joints import PULLEY, TYPES, JointAxes, JointConstraint, Winding, whole_angle
from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.joint_fields import AxesField, MotorField, PartField
from ecs_physics.ecs.references import BodyReference
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE
from ecs_physics.kernel.lanes import is_set
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, Array, BadValueError, Maybe, Number, VectorLike

JOINT = 1 << 9
_PLACINGS = {"anchor": ANCHOR, "anchor_b": ANCHOR_B, "axis": AXIS, "axis_b": AXIS_B}
_IN_WORLD = ("anchor", "anchor_b", "pulley_a", "pulley_b", "target")
_LENGTH = Number(0, checks.AMOUNT.high, 4 * checks.FAR_REACH)


def _vector(handle: Component, which: int) -> Array:
    host = handle._live_host()
    return read_joint_vector.call(host.address, handle._slot, which)  # type: ignore[no-any-return]


class _Type(ChoiceField):
    def write(self, handle: Component, stored: Any) -> None:
        raise BadValueError("cannot change; give the entity a new Joint instead")


class _Placing(Field[Array | None]):
    """Given in world space, and kept as part of the frames. It reads as where it is now."""

    worked_out = True

    def read(self, handle: Component) -> Any:
        return _vector(handle, _PLACINGS[self.name])

    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        load([make_frames])
        host.state.joints.set(self.name, slot, stored)
        if self.name in ("axis", "axis_b") and stored is not np.nan:  # the angle starts anew
            host.state.joint_constraints.set("winding", slot, 0)
        make_frames(host.state, slot)
        host.touch(slot, self.edit)


@register(
    "joint", JointRow, table="joints", bit=JOINT, extras={"joint_constraints": JointConstraint, "joint_axes": JointAxes}
)
class Joint(Component):
    """Ties body `b` to body `a`, or one body to the world. It goes when either does.

    Angles and travel are those of `b` as seen from `a`, or of the one body as seen from the world, and start at 0.
    `limits`, `motor` and `spring` act on a hinge's angle, a slider's travel, a distance, or a cone's twist.
    """

    __slots__ = ()
    _required = ("type",)
    _is_body = False
    _inert = (*ONLY_FOR, "frame_a", "frame_b", "break_force", "break_torque", "collide", "broken")
    _resume_rules = MappingProxyType({"angle": Number(-1e12, 1e12, checks.FAR_REACH)})

    type = _Type(TYPES, "ball", "What it leaves free.")
    a = BodyReference("The first body.", many=True)
    b = BodyReference("The second body. Unset: the world.", many=True)
    anchor = _Placing(
        Maybe(checks.POSITION), None, "Where they are joined, in world metres. Unset: the last body's position.", WAKE
    )
    anchor_b = _Placing(
        Maybe(checks.POSITION), None, "Where it holds `b`, if that is elsewhere, as for a distance joint.", WAKE
    )
    axis = _Placing(Maybe(checks.Direction(3, "axis")), None, "The world axis of turning or sliding. Unset: X.", WAKE)
    frame_a = PartField(FRAME, Frame, "The anchor and axes in `a`'s space, in place of the three above.", WAKE)
    frame_b = PartField(FRAME, Frame, "The same in `b`'s space.", WAKE)
    limits = Field[Array | None](LIMITS, None, "[low, high], in metres or radians.", WAKE)
    motor = PartField(MOTOR, Motor, "Drives it at a speed or to a target.", WAKE)
    spring = PartField(SPRING, Spring, "Pulls it back to rest.", WAKE)
    friction = Field[float](FORCE, 0.0, "The force or torque that resists its movement, in N or N m.", WAKE)
    damping = Field[float](FORCE, 0.0, "Of a hinge or a slider: drag for each unit of speed, in N m s or N s/m.", WAKE)
    damping.is_later = True
    swing_limit = Field[float | None](
        Maybe(Number(0, math.pi)), None, "The half angle of a cone, in radians. Unset: an eighth of a turn.", WAKE
    )
    length = Field[float | None](Maybe(_LENGTH), None, "Of a rod, spring or rope, in m. Unset: as it is made.", WAKE)
    axes = AxesField("The free axes of a `six_dof` joint, by name (x, y, z, rx, ry, rz). The rest are locked.", WAKE)
    break_force = Field[float | None](Maybe(FORCE), None, "It breaks under a greater force, in N.", WAKE)
    break_torque = Field[float | None](Maybe(FORCE), None, "It breaks under a greater torque, in N m.", WAKE)
    collide = Field[bool](FLAG, False, "Whether the two bodies still collide. Unset: only those of a pulley do.")
    broken = Field[bool](FLAG, False, "A broken joint does nothing. Assign false to mend it.")
    axis_b = _Placing(Maybe(checks.Direction(3, "axis")), None, "A transmission's axis on `b`. Unset: `axis`.", WAKE)
    ratio = Field[float](Number(-1e6, 1e6), 1.0, "Of a transmission: `a`'s movement + `ratio` x `b`'s is 0.", WAKE)
    pulley_a = Field[Array | None](Maybe(checks.POSITION), None, "The world point that `a` hangs from.", WAKE)
    pulley_b = Field[Array | None](Maybe(checks.POSITION), None, "The world point that `b` hangs from.", WAKE)
    axis_b.is_later = ratio.is_later = pulley_a.is_later = pulley_b.is_later = True
    target = Field[Array | None](Maybe(checks.POSITION), None, "Where a grab takes its anchor, in world metres.", WAKE)
    target_rotation = Field[Array | None](
        Maybe(checks.ROTATION), None, "The rotation of `b` in `a`'s space, or of the one body, to drive towards.", WAKE
    )
    max_force = Field[float | None](Maybe(FORCE), None, "Of a grab, in N. Unset: about ten times the weight.", WAKE)
    target.is_later = target_rotation.is_later = max_force.is_later = True
    target.quick_once_set = target_rotation.quick_once_set = max_force.quick_once_set = True
    frame_a.worked_out = frame_b.worked_out = length.worked_out = target.worked_out = True
    motor.goes_with = spring.goes_with = ("target_rotation",)
    target_rotation.goes_with = ("motor", "spring")

    motor_speed, motor_target = MotorField("speed"), MotorField("target")
    motor_speed_x, motor_target_x = MotorField("speed", "x"), MotorField("target", "x")
    motor_speed_y, motor_target_y = MotorField("speed", "y"), MotorField("target", "y")
    motor_speed_z, motor_target_z = MotorField("speed", "z"), MotorField("target", "z")
    motor_speed_rx, motor_target_rx = MotorField("speed", "rx"), MotorField("target", "rx")
    motor_speed_ry, motor_target_ry = MotorField("speed", "ry"), MotorField("target", "ry")
    motor_speed_rz, motor_target_rz = MotorField("speed", "rz"), MotorField("target", "rz")

    def __init__(
        self,
        type: str,
        a: Any = None,
        b: Any = None,
        *,
        anchor: VectorLike | None = None,
        anchor_b: VectorLike | None = None,
        axis: VectorLike | None = None,
        frame_a: Frame | Mapping[str, Any] | None = None,
        frame_b: Frame | Mapping[str, Any] | None = None,
        limits: VectorLike | None = None,
        motor: Motor | Mapping[str, Any] | None = None,
        spring: Spring | Mapping[str, Any] | None = None,
        friction: float = 0.0,
        swing_limit: float | None = None,
        length: float | None = None,
        axes: Mapping[str, Axis | Mapping[str, Any]] | None = None,
        break_force: float | None = None,
        break_torque: float | None = None,
        collide: bool | None = None,
        broken: bool = False,
        axis_b: VectorLike | None = None,
        ratio: float = 1.0,
        pulley_a: VectorLike | None = None,
        pulley_b: VectorLike | None = None,
        target: VectorLike | None = None,
        target_rotation: VectorLike | None = None,
        max_force: float | None = None,
        damping: float = 0.0,
    ) -> None:
        given = locals() | {"axes": axes or {}, "collide": False if collide is None else collide}
        super().__init__(**{name: given[name] for name in self._fields})
        if type == "pulley":
            self.collide = True if collide is None else collide
        self._check_together(self._given)

    @property
    def angle(self) -> float:
        """How far it has turned about its axis, in radians, counting whole turns."""
        return self._reading(ANGLE)

    @property
    def swing(self) -> float:
        """The angle between the two bodies' axes, in radians."""
        return self._reading(SWING)

    @property
    def travel(self) -> float:
        """How far it has slid along its axis, the length of a distance joint or a pulley, or a grab's lag, in m."""
        return self._reading(TRAVEL)

    @property
    def force(self) -> Array:
        """On `b`, or on the one body, over the last step, in newtons."""
        return _vector(self, REACTION_FORCE)

    @property
    def torque(self) -> Array:
        """The same, about the anchor, in N m."""
        return _vector(self, REACTION_TORQUE)

    def _reading(self, which: int) -> float:
        host = self._live_host()
        return read_joint.call(host.address, self._slot, which)  # type: ignore[no-any-return]

    def _values(self) -> dict[str, Any]:
        values = {"type": self.type} | super()._values()
        return values | {"collide": self.collide} if self._slot and self.type == "pulley" else values

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        check_together(values)

    @classmethod
    def _check_references(cls, host: Host, ids: Sequence[int], values: Mapping[str, Any]) -> None:
        check_ends(values)

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        slots = [slot for some, _ in arrivals for slot in some]
        host.state.joint_axes.claim(slots)
        host.state.joint_constraints.claim(slots)
        host.state.joint_constraints.set("winding", slots, 0)
        for some, values in arrivals:
            if values["type"] == PULLEY and "collide" not in values:
                host.state.joints.set("collide", some, True)
        cls._changed(host, slots)

    @classmethod
    def _place(cls, entry: Encoded, offset: tuple[float, ...], repeated: bool) -> None:
        fields = entry[cls] if any(offset) else {}
        for name in _IN_WORLD:
            if fields.get(name) is not None:
                fields[name] = checks.POSITION.check(np.add(fields[name], offset), name)
        for end in "ab":
            if fields.get(end) is None and (frame := fields.get(f"frame_{end}")) is not None:
                position = checks.POSITION.check(np.add(frame.position, offset), f"frame_{end}", "position")
                fields[f"frame_{end}"] = Frame(position, frame.rotation)

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        return {"angle": whole_angle(host.state.joint_constraints[slot].winding)}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        if "angle" in values:
            turns = float(round(values["angle"] / math.tau))
            host.state.joint_constraints[slot].winding = Winding(values["angle"] - turns * math.tau, turns)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        for slot in np.atleast_1d(slots).tolist():
            row = host.state.joints[slot]
            row.base, row.tip = (host.slot_of(row.a), host.slot_of(row.b)) if row.b else (0, host.slot_of(row.a))
            if is_set(row.axis.x):  # the angle starts anew
                host.state.joint_constraints.set("winding", slot, 0)
            settle_joint(host.state, row)
