"""A joint's row, and its frames: how they are made from anchors and axes, and what is read off them."""

import math
from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.joint_parts import Drive, Limits, MotorValues, SpringValues
from ecs_physics.dynamics.joints import (
    DISTANCE,
    GRAB,
    PULLEY,
    SIX_DOF,
    is_transmission,
    twist_and_swing,
    whole_angle,
    wound,
)
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.layouts import Long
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
    compose,
    dot,
    length,
    relative,
    rotate,
)
from ecs_physics.kernel.objects import Object, Python, new_real, new_vector
from ecs_physics.kernel.tables import Row, Span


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
    anchor: Vec3  # these four are turned into frames as soon as they are written
    anchor_b: Vec3
    axis: Vec3
    axis_b: Vec3
    ratio: float
    pulley_a: Vec3  # m; in the world
    pulley_b: Vec3
    target: Vec3  # m; in the world
    target_rotation: Quat  # of the tip, in the base's space
    max_force: float  # N
    shift: int  # 1 or 2 if it was baked with its Y or its Z in the place of X; see `lone_turn`
    damping: float  # N s/m or N m s/rad


ANGLE, SWING, TRAVEL = range(3)
ANCHOR, ANCHOR_B, AXIS, AXIS_B, REACTION_FORCE, REACTION_TORQUE = range(6)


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
    return attach(a, row.frame_a), attach(b, Pose(row.target, IDENTITY) if _has_target(row) else row.frame_b)


@helper
def _has_target(row: JointRow) -> bool:
    return row.type == GRAB and is_set(row.target.x)


@helper
def lone_turn(row: JointRow) -> int:
    """1 or 2 if `ry` or `rz` is the only free turn. Only a twist counts whole turns, so that axis is solved as X."""
    x, y, z = is_set(row.axes[3].friction), is_set(row.axes[4].friction), is_set(row.axes[5].friction)
    return 0 if row.type != SIX_DOF or x or y == z else 1 if y else 2


@helper
def _shifted_frames(row: JointRow, shift: int) -> tuple[Pose, Pose]:
    base, tip = select(row.b != 0, row.frame_a, row.frame_b), select(row.b != 0, row.frame_b, row.frame_a)
    if shift:
        third = Quat(Vec3(0.5, 0.5, 0.5), 0.5 if shift == 1 else -0.5)  # of a turn, which takes X to Y or to Z
        return Pose(base.position, compose(base.rotation, third)), Pose(tip.position, compose(tip.rotation, third))
    return Pose(row.target, IDENTITY) if _has_target(row) else base, tip


@helper
def frames_of(row: JointRow) -> tuple[Pose, Pose]:
    """On the base and on the tip, as the baked coordinates are measured between them."""
    return _shifted_frames(row, row.shift)


@helper
def _span(state: State, row: JointRow) -> float:
    """The present length of a distance joint or of a pulley's rope, or how far a grab is from its target."""
    a, b = _world_frames(state, row)
    if row.type == PULLEY:
        return length(a.position - row.pulley_a) + row.ratio * length(b.position - row.pulley_b)
    return length(b.position - a.position)


@helper
def joint_reading(state: State, slot: int, which: int) -> float:
    row = state.joints[slot]
    base, tip = _shifted_frames(row, 0)
    base, tip = attach(_body_pose(state, row.base), base), attach(_body_pose(state, row.tip), tip)
    angles, between = twist_and_swing(base.rotation, tip.rotation)[0], tip.position - base.position
    if which == TRAVEL:
        is_line = row.type == DISTANCE or row.type == PULLEY or row.type == GRAB
        return _span(state, row) if is_line else dot(between, rotate(base.rotation, X_AXIS))
    if which == SWING:
        return length(Vec3(0.0, angles.y, angles.z))
    if lone_turn(row):  # whose turns the winding counts
        return angles.x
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
    frame = select((which == ANCHOR) | (which == AXIS), a, b)
    return new_vector(python, select(which >= AXIS, rotate(frame.rotation, X_AXIS), frame.position))


@helper
def _along(axis: Vec3) -> Quat:
    return arc(X_AXIS, axis) if axis.x > -1 + 1e-9 else Quat(Y_AXIS, 0.0)


@helper
def _make_frames(state: State, row: JointRow) -> None:
    """From whatever was given: frames, world anchors and an axis, or nothing."""
    pose_a, pose_b = _body_poses(state, row)
    separate = is_transmission(row.type)
    apart = row.type == DISTANCE or separate
    a, b = attach(pose_a, row.frame_a), attach(pose_b, row.frame_b)
    has_a = is_set(a.position.x)
    has_b = is_set(b.position.x)
    anchor = row.anchor
    anchor_b = row.anchor_b
    if has_a and has_b and not (is_set(anchor.x) or is_set(anchor_b.x) or is_set(row.axis.x) or is_set(row.axis_b.x)):
        return
    if has_a != has_b:
        a = b = a if has_a else b
        if separate:
            a, b = a if has_a else Pose(pose_a.position, a.rotation), b if has_b else Pose(pose_b.position, b.rotation)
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
        a = Pose(a.position, _along(row.axis))
        b = b if separate and has_b else Pose(b.position, a.rotation)
    if is_set(row.axis_b.x):
        b = Pose(b.position, _along(row.axis_b))
    row.frame_a, row.frame_b = relative(pose_a, a), relative(pose_b, b)
    row.anchor = row.anchor_b = row.axis = row.axis_b = Vec3(math.nan, math.nan, math.nan)


def settle_joint(state: State, row: JointRow) -> None:
    """Work out what was not given."""
    _make_frames(state, row)
    if row.type in (DISTANCE, PULLEY) and not is_set(row.length):
        row.length = _span(state, row)
    if row.type == GRAB and not is_set(row.target.x):
        row.target = _world_frames(state, row)[0].position


@kernel
def make_frames(state: State, slot: int) -> None:
    _make_frames(state, state.joints[slot])
