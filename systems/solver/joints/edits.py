"""Brings edited joints into the contact graph, and works out which of their coordinates are locked and driven.

A joint is a pair that always counts as a contact, so it links islands, and sleeps and wakes with them.
"""

import math

from ecs_physics.components.joint import JOINT, JointRow
from ecs_physics.components.joint_frames import frames_of as frames_of
from ecs_physics.components.joint_frames import lone_turn
from ecs_physics.dynamics.body import Scales
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joint_parts import Drive, Limits, MotorValues, SpringValues
from ecs_physics.dynamics.joints import (
    BALL,
    CONE_TWIST,
    DISTANCE,
    GRAB,
    HINGE,
    MOST_DOFS,
    SIX_DOF,
    SLIDER,
    AccumulatedImpulse,
    JointAxes,
    JointConstraint,
    Winding,
    is_transmission,
)
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, maximum, select
from ecs_physics.kernel.maths import HUGE, IDENTITY, STILL, Spatial, Vec3
from ecs_physics.kernel.tables import NO_ROOM, Row
from ecs_physics.kernel.values import each
from ecs_physics.systems.activity import look_again, wake
from ecs_physics.systems.pairs import add_pair, destroy_pair, has_room_for_pairs, renew_pair
from ecs_physics.systems.parking import is_idle, note_idle
from ecs_physics.tuning import WIDEST_SWING

FAR = 1e9
"""Stands for no limit, no cap and no target."""
_USUAL = Drive(Limits(-FAR, FAR), MotorValues(FAR, FAR, HUGE), SpringValues(0.0, 0.0, 0.0), 0.0)
_NO_IMPULSE = AccumulatedImpulse(0.0, 0.0, 0.0, 0.0, 0.0)
_NOTHING = Drive(
    Limits(math.nan, math.nan), MotorValues(math.nan, math.nan, math.nan), SpringValues(math.nan, 0.0, 0.0), 0.0
)
_SERVO = Drive(_NOTHING.limits, MotorValues(0.0, 0.0, 1.0), _NOTHING.spring, 0.0)  # a grab's, until it is steered
_RUBBING = Drive(_NOTHING.limits, _NOTHING.motor, _NOTHING.spring, 1.0)


class Steering(Row):
    """What the world has ever had for `steering` to do."""

    _saved = True

    rotations: bool
    grabs: bool


State.declare(steering=Steering)


@formula
def has_motor(motor: MotorValues) -> bool:
    return is_set(motor.speed) | is_set(motor.target) | is_set(motor.max_force)


@formula
def _filled(drive: Drive, rest: float) -> Drive:
    usual = Drive(_USUAL.limits, _USUAL.motor, SpringValues(0.0, 0.0, rest), 0.0)
    full = each(lambda given, otherwise: select(is_set(given), given, otherwise), drive, usual)
    driven = is_set(drive.motor.speed) | is_set(drive.motor.target)
    return Drive(full.limits, select(driven, full.motor, MotorValues(0.0, FAR, 0.0)), full.spring, full.friction)


@formula
def coordinate(index: int) -> Spatial:
    x, y, z, twist, swing_y, swing_z = (select(index == each, 1.0, 0.0) for each in range(6))
    return Spatial(Vec3(x, y, z), Vec3(twist, swing_y, swing_z))


@helper
def _free(constraint: JointConstraint, axes: JointAxes, index: int, drive: Drive, rest: float) -> None:
    """Unlock a coordinate, and give it a row if anything acts on it. Index 6 is a cone's swing."""
    axes.locked -= coordinate(index)
    full = _filled(drive, rest)
    dof = axes.dofs[constraint.count]
    if is_set(drive.limits.low) or full.motor.max_force + full.spring.frequency + full.friction + dof.damping > 0.0:
        dof.pick = coordinate(index)
        dof.drive = full
        constraint.count += 1
        constraint.restless |= (full.motor.target == FAR) & (full.motor.speed != 0.0)


@helper
def _turning(joint: JointRow, drive: Drive) -> Drive:
    """A turn's own drive, under the motor and the spring that aim at `target_rotation`. `steering` fills them in."""
    if not is_set(joint.target_rotation.w):
        return drive
    motor = select(has_motor(joint.motor), joint.motor, drive.motor)
    motor = MotorValues(motor.speed, select(has_motor(motor), 0.0, math.nan), motor.max_force)
    return Drive(
        drive.limits, motor, select(is_set(joint.spring.frequency), joint.spring, drive.spring), drive.friction
    )


@helper
def _needs_swing_stop(joint: JointRow, axes: JointAxes) -> bool:
    """Folded right back, a joint has no twist and no way of swinging, so nothing there could lock or limit them."""
    held = axes.locked.angular.x > 0.0
    for index in range(3, 6):
        held |= is_set(joint.axes[index].limits.low)
    return held and axes.locked.angular.y + axes.locked.angular.z == 0.0


@helper
def _swing_stop(joint: JointRow) -> float:
    widest = WIDEST_SWING
    for index in range(4, 6):
        limits = joint.axes[index].limits
        widest = maximum(widest, maximum(-limits.low, limits.high)) if is_set(limits.low) else widest
    return widest


@helper
def _bake(joint: JointRow, constraint: JointConstraint, axes: JointAxes) -> None:
    main = _turning(joint, Drive(joint.limits, joint.motor, joint.spring, joint.friction))
    joint.shift = lone_turn(joint)
    before = constraint.count
    kind = joint.type
    loose = Drive(
        _NOTHING.limits,
        _NOTHING.motor,
        SpringValues(joint.spring.frequency, joint.spring.damping_ratio, 0.0),
        joint.friction,
    )
    constraint.count = 0
    constraint.restless = False
    axes.dofs[0].damping = joint.damping
    axes.locked = STILL + 1.0
    constraint.length = select(kind == DISTANCE, joint.length, -1.0)
    for index in range(6):
        if kind == SIX_DOF:
            own = joint.axes[index // 3 * 3 + (index + joint.shift) % 3]
            if is_set(own.friction):
                _free(constraint, axes, index, own if index < 3 else _turning(joint, own), 0.0)
        elif kind == GRAB:
            _free(constraint, axes, index, _SERVO if index < 3 or is_set(joint.target_rotation.w) else _RUBBING, 0.0)
        elif kind == DISTANCE:
            if (
                index
                or is_set(main.limits.low)
                or is_set(main.spring.frequency)
                or is_set(main.motor.speed)
                or is_set(main.motor.target)
            ):
                _free(constraint, axes, index, select(index == 0, main, _NOTHING), joint.length)
        elif is_transmission(kind):
            _free(constraint, axes, index, _NOTHING, 0.0)
        elif (kind == SLIDER and index == 0) or (index == 3 and (kind == HINGE or kind == CONE_TWIST)):
            _free(constraint, axes, index, main, 0.0)
        elif index >= 3 and (kind == BALL or kind == CONE_TWIST):
            _free(constraint, axes, index, _turning(joint, loose), 0.0)
    if kind == CONE_TWIST:
        cone = Limits(-FAR, select(is_set(joint.swing_limit), joint.swing_limit, 0.25 * math.pi))
        _free(constraint, axes, 6, Drive(cone, _NOTHING.motor, _NOTHING.spring, 0.0), 0.0)
    elif kind == SIX_DOF and _needs_swing_stop(joint, axes) and constraint.count < MOST_DOFS:
        _free(constraint, axes, 6, Drive(Limits(-FAR, _swing_stop(joint)), _NOTHING.motor, _NOTHING.spring, 0.0), 0.0)
    constraint.turns = (kind != BALL) | (constraint.count > 0)
    axes.rotation_a = IDENTITY
    axes.rotation_b = IDENTITY
    on_base, on_tip = frames_of(joint)
    constraint.anchors = Anchors(on_base.position, on_tip.position)
    constraint.under_way = select(constraint.count > 0, constraint.under_way, 0.0)
    constraint.size = 1 + constraint.turns + constraint.count
    for index in range(select(constraint.count == before, 0, constraint.count)):
        axes.dofs[index].accumulated = _NO_IMPULSE


@helper
def _disturb(state: State, a: int, b: int) -> None:
    """Whether the two collide may have changed."""
    for side in range(2):
        slot = b if side else a
        if slot and a and b:
            look_again(state, slot)
        wake(state, slot)


@helper
def _update(state: State, slot: int) -> None:
    joint = state.joints[slot]
    constraint = state.joint_constraints[slot]
    entity = state.entities[slot]
    node = state.graph[slot]
    if node.joint_pair and entity.edits & REBUILD:
        ends = state.pairs[node.joint_pair].ends
        _disturb(state, ends[0].body, ends[1].body)
        for side in range(2):
            state.graph[ends[side].body].joints -= 1
        destroy_pair(state, node.joint_pair)
        node.joint_pair = 0
    if joint.broken:
        constraint.reaction = STILL
    elif entity.components & JOINT and is_idle(state, slot):
        constraint.reaction = STILL
        note_idle(state, slot)
    elif entity.components & JOINT:
        if not node.joint_pair:
            node.joint_pair = add_pair(state, joint.base, joint.tip)
            constraint.count = 0
            constraint.colour = 0
            constraint.impulse = STILL
            constraint.strain = 0.0
            constraint.slip = 0.0
            state.pairs[node.joint_pair].joint = slot
            state.graph[joint.base].joints += 1
            state.graph[joint.tip].joints += 1
            renew_pair(state, node.joint_pair)
            _disturb(state, joint.base, joint.tip)
        elif joint.shift != lone_turn(joint):  # its coordinates change places
            constraint.count, constraint.impulse, constraint.winding = 0, STILL, Winding(0.0, 0.0)
        state.steering.grabs |= joint.type == GRAB
        state.steering.rotations |= joint.type != GRAB and is_set(joint.target_rotation.w)
        constraint.strength = Scales(joint.break_force, joint.break_torque)
        _bake(joint, constraint, state.joint_axes[slot])
        wake(state, joint.base)
        wake(state, joint.tip)


@kernel
def update_joints(state: State) -> int:
    if not has_room_for_pairs(state, state.edited.count):
        return NO_ROOM
    for index in range(state.edited.count):
        slot = state.edited[index]
        if state.graph[slot].joint_pair or state.entities[slot].components & JOINT:
            _update(state, slot)
    return 0
