"""The `Joint` component. A joint is an entity of its own, with no pose."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.joint_parts import (
    FORCE,
    FRAME,
    LIMITS,
    MOTOR,
    SPRING,
    Axis,
    Drive,
    Frame,
    Limits,
    Motor,
    MotorValues,
    Spring,
    SpringValues,
)
from ecs_physics.dynamics.joints import (
    DISTANCE,
    TYPES,
    JointAxes,
    JointConstraint,
    Winding,
    twist_and_swing,
    whole_angle,
    wound,
)
from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.joint_fields import AxesField, PartField
from ecs_physics.ecs.references import BodyReference
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import (
    IDENTITY,
    X_AXIS,
    Y_AXIS,
    ZERO,
    Pose,
    Quat,
    Vec3,
    arc,
    attach,
    dot,
    length,
    relative,
    rotate,
)
from ecs_physics.kernel.objects import Object, Python, new_real, new_vector
from ecs_physics.kernel.tables import Row, Slots, Span
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, Array, BadValueError, Maybe, Number, VectorLike

JOINT = 1 << 9
_ONE_AXIS = ("hinge", "slider", "distance", "cone_twist")
_ONLY_FOR = {
    "limits": _ONE_AXIS,
    "motor": _ONE_AXIS,
    "spring": (*_ONE_AXIS, "ball"),
    "friction": (*_ONE_AXIS, "ball"),
    "swing_limit": ("cone_twist",),
    "length": ("distance",),
    "axes": ("six_dof",),
}
_LACKED_BY = {kind: [name for name, types in _ONLY_FOR.items() if kind not in types] for kind in TYPES}
_LENGTH = Number(0, checks.AMOUNT.high, 4 * checks.FAR_REACH)


class JointRow(Row):
    """What was not given is NaN."""

    type: int
    collide: bool
    broken: bool
    base: int  # slots: the coordinates are those of `tip` as seen from `base`, which is 0 for the world
    tip: int
    a: Long  # ids
    b: Long
    frame_a: Pose
    frame_b: Pose
    break_force: float  # N
    break_torque: float  # N m
    limits: Limits
    motor: MotorValues
    spring: SpringValues
    friction: float
    swing_limit: float  # rad
    length: float  # m
    axes: Annotated[Span[Drive], 6]
    anchor: Vec3  # these three are turned into frames as soon as they are written
    anchor_b: Vec3
    axis: Vec3


ANGLE, SWING, TRAVEL = range(3)
ANCHOR, ANCHOR_B, AXIS, REACTION_FORCE, REACTION_TORQUE = range(5)
_PLACINGS = {"anchor": ANCHOR, "anchor_b": ANCHOR_B, "axis": AXIS}


@helper
def _body_pose(state: State, slot: int) -> Pose:
    """Slot 0 is the world."""
    return pose_of(state.transforms[slot]) if slot else Pose(ZERO, IDENTITY)


@helper
def _body_poses(state: State, row: JointRow) -> tuple[Pose, Pose]:
    """Those of `a` and `b`."""
    return _body_pose(state, row.base if row.b else row.tip), _body_pose(state, row.tip if row.b else 0)


@helper
def _world_frames(state: State, row: JointRow) -> tuple[Pose, Pose]:
    a, b = _body_poses(state, row)
    return attach(a, row.frame_a), attach(b, row.frame_b)


@helper
def joint_reading(state: State, slot: int, which: int) -> float:
    row = state.joints[slot]
    base = attach(_body_pose(state, row.base), select(row.b != 0, row.frame_a, row.frame_b))
    tip = attach(_body_pose(state, row.tip), select(row.b != 0, row.frame_b, row.frame_a))
    angles, between = twist_and_swing(base.rotation, tip.rotation)[0], tip.position - base.position
    if which == TRAVEL:
        return length(between) if row.type == DISTANCE else dot(between, rotate(base.rotation, X_AXIS))
    if which == SWING:
        return length(Vec3(0.0, angles.y, angles.z))
    return whole_angle(wound(state.joint_constraints[slot].winding, angles.x))


@direct
def read_joint(python: Python, state: State, slot: int, which: int) -> Object:
    return new_real(python, joint_reading(state, slot, which))


@direct
def read_joint_vector(python: Python, state: State, slot: int, which: int) -> Object:
    if which >= REACTION_FORCE:
        reaction = state.joint_constraints[slot].reaction
        return new_vector(python, select(which == REACTION_FORCE, reaction.linear, reaction.angular))
    a, b = _world_frames(state, state.joints[slot])
    anchor = select(which == ANCHOR, a.position, b.position)
    return new_vector(python, select(which == AXIS, rotate(a.rotation, X_AXIS), anchor))


def _vector(handle: Component, which: int) -> Array:
    host: Any = handle._live_host()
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
        if self.name == "axis" and stored is not np.nan:  # the angle starts anew
            host.state.joint_constraints.set("winding", slot, 0)
        make_frames(host.state, slot)
        host.touch(slot, self.edit)


@helper
def _make_frames(state: State, row: JointRow) -> None:
    """From whatever was given: frames, world anchors and an axis, or nothing."""
    pose_a, pose_b = _body_poses(state, row)
    apart = row.type == DISTANCE
    a, b = _world_frames(state, row)
    has_a = is_set(a.position.x)
    has_b = is_set(b.position.x)
    anchor = row.anchor
    anchor_b = row.anchor_b
    if has_a and has_b and not (is_set(anchor.x) or is_set(anchor_b.x) or is_set(row.axis.x)):
        return
    if has_a != has_b:
        a = b = a if has_a else b
    elif not has_a:
        usual = (pose_b if row.b else pose_a).position
        a = Pose(pose_a.position if apart and row.a else usual, IDENTITY)
        b = Pose(usual, IDENTITY)
        if apart and not row.b and not is_set(anchor_b.x):  # the one anchor is where it hangs from
            anchor, anchor_b = anchor_b, anchor
    if is_set(anchor.x):
        a, b = Pose(anchor, a.rotation), b if apart else Pose(anchor, b.rotation)
    if is_set(anchor_b.x):
        b = Pose(anchor_b, b.rotation)
    if is_set(row.axis.x):
        turn = arc(X_AXIS, row.axis) if row.axis.x > -1 + 1e-9 else Quat(Y_AXIS, 0.0)
        a, b = Pose(a.position, turn), Pose(b.position, turn)
    row.frame_a, row.frame_b = relative(pose_a, a), relative(pose_b, b)
    row.anchor = row.anchor_b = row.axis = Vec3(math.nan, math.nan, math.nan)


@kernel
def make_frames(state: State, slot: int) -> None:
    _make_frames(state, state.joints[slot])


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
    _inert = (*_ONLY_FOR, "frame_a", "frame_b", "break_force", "break_torque", "collide", "broken")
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
    swing_limit = Field[float | None](
        Maybe(Number(0, math.pi)), None, "The half angle of a cone, in radians. Unset: an eighth of a turn.", WAKE
    )
    length = Field[float | None](Maybe(_LENGTH), None, "Of a rod or a spring, in metres. Unset: as it is made.", WAKE)
    axes = AxesField("The free axes of a `six_dof` joint, by name (x, y, z, rx, ry, rz). The rest are locked.", WAKE)
    break_force = Field[float | None](Maybe(FORCE), None, "It breaks under a greater force, in N.", WAKE)
    break_torque = Field[float | None](Maybe(FORCE), None, "It breaks under a greater torque, in N m.", WAKE)
    collide = Field[bool](FLAG, False, "Whether the two bodies still collide with each other.")
    broken = Field[bool](FLAG, False, "A broken joint does nothing. Assign false to mend it.")
    frame_a.worked_out = frame_b.worked_out = length.worked_out = True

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
        collide: bool = False,
        broken: bool = False,
    ) -> None:
        given = locals()
        super().__init__(**{name: given[name] for name in self._fields} | {"axes": axes or {}})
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
        """How far it has slid along its axis, or a distance joint's present length, in metres."""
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
        host: Any = self._live_host()
        return read_joint.call(host.address, self._slot, which)  # type: ignore[no-any-return]

    def _values(self) -> dict[str, Any]:
        return {"type": self.type} | super()._values()

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        for name in _LACKED_BY[values["type"]]:
            if name in values and (isinstance(values[name], np.ndarray) or values[name]):
                hint = "; use `axes`" if values["type"] == "six_dof" else ""
                raise BadValueError(f"a {values['type']} joint has no {name}{hint}", name)
        limits = values.get("limits")
        if values["type"] == "distance" and limits is not None and np.any(np.asarray(limits)[..., 1] < 0):
            raise BadValueError("cannot end below 0, as a distance is never negative", "limits")

    @classmethod
    def _check_references(cls, host: Host, ids: Sequence[int], values: Mapping[str, Any]) -> None:
        pairs = np.broadcast(values.get("a", 0), values.get("b", 0))
        for index, (a, b) in enumerate(pairs):
            if a == b:
                raise BadValueError("cannot tie a body to itself" if a else "needs a body `a`", *(index,) * pairs.ndim)

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        slots = [slot for some, _ in arrivals for slot in some]
        host.state.joint_axes.claim(slots)
        host.state.joint_constraints.claim(slots)
        host.state.joint_constraints.set("winding", slots, 0)
        cls._changed(host, slots)

    @classmethod
    def _place(cls, entry: Encoded, offset: tuple[float, ...], repeated: bool) -> None:
        fields = entry[cls] if any(offset) else {}
        for name in ("anchor", "anchor_b"):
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
            _make_frames(host.state, row)
            if row.type == DISTANCE and not is_set(row.length):
                a, b = _world_frames(host.state, row)
                row.length = length(b.position - a.position)
