"""Aims grabs and the drives towards a rotation, afresh in each step.

The solver knows only a servo, a spring and a cap for each coordinate. The way to a pose is one line through three of
them, and its strength is the length of one vector. So each step gives every coordinate its target, and its share of the
speed and of the force.
"""

import math
from typing import Annotated

from ecs_physics.components.joint_frames import JointRow, frames_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.joint_parts import Drive, Limits, MotorValues, SpringValues
from ecs_physics.dynamics.joints import GRAB, JointAxes, JointConstraint, Winding, twist_and_swing, whole_angle, wound
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, clamp, is_set, maximum, minimum, reciprocal, select, signed, sqrt
from ecs_physics.kernel.maths import (
    HUGE,
    IDENTITY,
    ONES,
    X_AXIS,
    ZERO,
    Mat3,
    Quat,
    Vec3,
    across,
    axes_of,
    capped,
    compose,
    conjugate,
    cross,
    dot,
    length,
    point_velocity,
    squared,
    to_rotation_vector,
    transposed,
    turn_between,
    unit,
)
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.linkages import gather_linkage
from ecs_physics.systems.solver.joints.edits import FAR, has_motor
from ecs_physics.tuning import GRAB_ACCELERATION, GRAB_DAMPING, GRAB_LINKAGE_ACCELERATION, GRAB_MOST, SERVO_RATE

_LONGEST_LIMB = 64  # bodies
_BRAKING = 0.8  # of the deceleration that it could have, since its speed is set only once in a step


@value_type
class _Course(Value):
    """Of three coordinates."""

    goal: Vec3  # for their servos
    left: Vec3  # m or rad; the rest of the way, along their axes
    rate: Vec3  # m/s or rad/s, as they are now
    axes: Mat3


@formula
def _shares(need: Vec3, used: Vec3, most: float) -> Vec3:
    """Caps c = |need| + t for the coordinates that are used, with the t >= 0 that makes |c| = most."""
    size, count = capped(absolute(need) * used, most), maximum(squared(used), 1.0)
    total = dot(size, used)
    return size + used * ((sqrt(total * total + count * maximum(most * most - squared(size), 0.0)) - total) / count)


@helper
def _serve(
    state: State, slot: int, turning: bool, course: _Course, motor: MotorValues, mass: float, braking: float
) -> None:
    """Share one motor among three coordinates. `braking` is in m/s² or rad/s²."""
    constraint, axes, dt = state.joint_constraints[slot], state.joint_axes[slot], state.settings.dt
    used = held = ZERO
    for k in range(constraint.count):
        pick = select(turning, axes.dofs[k].pick.angular, axes.dofs[k].pick.linear)
        used, held = used + pick, held + pick * axes.dofs[k].accumulated.motor
    left = course.left * used
    speed = minimum(absolute(motor.speed), sqrt(_BRAKING * braking * length(left)))
    wanted, caps = capped(left * minimum(SERVO_RATE, 0.5 / dt), speed), ONES * HUGE
    need, joint = (held * state.settings.substeps + (wanted - course.rate) * mass) / dt, state.joints[slot]
    # Friction changes nothing while the motor has enough to spare, except that the two rows hunt, and never rest.
    friction = select(length(need) + 2.0 * joint.friction < motor.max_force, 0.0, joint.friction)
    if motor.max_force < HUGE:
        caps = _shares(need, used, motor.max_force)
        pull = Vec3(signed(caps.x, need.x), signed(caps.y, need.y), signed(caps.z, need.z))
        caps = caps * (motor.max_force * reciprocal(length(course.axes @ pull)))  # a twist's axis is skew to a swing's
    for k in range(constraint.count):
        dof = axes.dofs[k]
        pick, drive = select(turning, dof.pick.angular, dof.pick.linear), dof.drive
        if squared(pick) > 0.0:
            own = MotorValues(absolute(dot(pick, wanted)), dot(pick, course.goal), dot(pick, caps))
            dof.drive = Drive(drive.limits, own, drive.spring, select(joint.friction > 0.0, friction, drive.friction))


@helper
def _mobility(state: State, row: int, arm: Vec3, axis: Vec3) -> float:
    """1 / (I + m d²), about an axis through the anchor."""
    body = state.solver.masses[maximum(row, 0)]
    own = dot(axis, body.inverse_mass.angular @ axis)
    return own / (1.0 + own * body.mass * squared(cross(arm, axis)))


class _Limb(Row):
    slots: Annotated[Span[int], _LONGEST_LIMB]


@helper
def _limb_mobility(state: State, joint: JointRow, arm: Vec3, axis: Vec3) -> float:
    """The same for the tip with all that is jointed on beyond it, as if that were rigid. It all has to be braked."""
    limb, count, index, inertia = scratch(_Limb), 1, 0, 0.0
    limb.slots[0], anchor = joint.tip, state.bodies[joint.tip].centre + arm
    while index < count:
        slot = limb.slots[index]
        body, edge = state.bodies[slot], state.graph[slot].first_edge if state.graph[slot].joints > 1 else 0
        inertia += reciprocal(_mobility(state, body.row, anchor - body.centre, axis))
        index += 1
        while edge and count < _LONGEST_LIMB:
            pair, is_base = state.pairs[edge >> 1], edge & 1 == 0
            other, edge = pair.ends[1].body, pair.ends[edge & 1].next
            new = is_base and pair.joint != 0 and other != joint.base and state.bodies[other].motion == DYNAMIC
            new = new and squared(state.joint_axes[pair.joint].locked.linear) > 0.0
            for earlier in range(count if new else 0):
                new &= limb.slots[earlier] != other
            if new:
                limb.slots[count] = other
                count += 1
    return reciprocal(inertia)


@helper
def _allowed(constraint: JointConstraint, axes: JointAxes, twist: float, goal: Quat) -> Vec3:
    """A rotation's coordinates, within the limits. Of its twists, whole turns apart, that nearest to `twist`."""
    angles = twist_and_swing(IDENTITY, goal)[0]
    angles += X_AXIS * (math.tau * math.floor((twist - angles.x) / math.tau + 0.5))
    for k in range(constraint.count):
        pick, limits = axes.dofs[k].pick, axes.dofs[k].drive.limits
        angle = dot(pick.angular, angles)
        beyond = angle - clamp(angle, limits.low, limits.high)
        if pick.angular.x > 0.0 and beyond != 0.0:
            other = angle - signed(math.tau, beyond) * maximum(math.floor(absolute(beyond) / math.tau + 0.5), 1.0)
            if absolute(other - clamp(other, limits.low, limits.high)) < absolute(beyond):
                beyond = angle - clamp(other, limits.low, limits.high)
        angles -= pick.angular * beyond
        if squared(pick.linear) + squared(pick.angular) == 0.0:
            angles = X_AXIS * angles.x + capped(across(angles, X_AXIS), limits.high)
    return angles * (ONES - axes.locked.angular)


@formula
def _bounds(limits: Limits, is_cone: bool) -> bool:
    return limits.high < select(is_cone, math.pi - 1e-6, FAR)


@helper
def _turns_freely(constraint: JointConstraint, axes: JointAxes) -> bool:
    free = squared(axes.locked.angular) == 0.0
    for k in range(constraint.count):
        pick = axes.dofs[k].pick
        free &= squared(pick.linear) > 0.0 or not _bounds(axes.dofs[k].drive.limits, squared(pick.angular) == 0.0)
    return free


@helper
def _start_anew(constraint: JointConstraint, axes: JointAxes) -> None:
    """Count the turns from where the tip is now. There they are three plain angles about the base's axes."""
    axes.rotation_b = axes.rotation_a
    constraint.winding = Winding(0.0, 0.0)


@helper
def _spin(state: State, constraint: JointConstraint) -> Vec3:
    bodies = state.solver.bodies
    return bodies[absolute(constraint.row_b)].velocity.angular - bodies[absolute(constraint.row_a)].velocity.angular


@helper
def _steer_turns(state: State, slot: int, motor: MotorValues) -> None:
    """A free joint takes the shortest arc. A limited one goes straight in its coordinates, which meets no limit."""
    joint, constraint, axes = state.joints[slot], state.joint_constraints[slot], state.joint_axes[slot]
    on_base, on_tip = frames_of(joint)
    target = compose(conjugate(on_base.rotation), compose(joint.target_rotation, on_tip.rotation))
    if _turns_freely(constraint, axes):
        now = compose(conjugate(axes.rotation_a), axes.rotation_b)
        rest = left = to_rotation_vector(turn_between(now, target))
        along = axes_of(axes.rotation_a)
        _start_anew(constraint, axes)
    else:
        angles, along = twist_and_swing(axes.rotation_a, axes.rotation_b)
        angles = across(angles, X_AXIS) + X_AXIS * whole_angle(wound(constraint.winding, angles.x))
        rest = _allowed(constraint, axes, angles.x, target)
        left = rest - angles
    for k in range(constraint.count):
        dof = axes.dofs[k]
        pick, drive = dof.pick.angular, dof.drive
        if squared(pick) > 0.0:
            own = MotorValues(drive.motor.speed, dot(pick, rest), drive.motor.max_force)
            spring = SpringValues(drive.spring.frequency, drive.spring.damping_ratio, dot(pick, rest))
            dof.drive = Drive(drive.limits, own, spring, drive.friction)
    if has_motor(motor):
        axis = unit(along @ left, along.y)
        alone = constraint.row_b <= 0 or state.graph[joint.base].joints == 1
        mobility = _mobility(state, constraint.row_a, constraint.arms.a, axis) if alone else 0.0
        mobility += _limb_mobility(state, joint, constraint.arms.b, axis) if constraint.row_b > 0 else 0.0
        most = select(is_set(motor.max_force), motor.max_force, HUGE)
        full = MotorValues(select(is_set(motor.speed), motor.speed, FAR), 0.0, most)
        course = _Course(rest, left, transposed(along) @ _spin(state, constraint), along)
        _serve(state, slot, True, course, full, reciprocal(mobility), most * mobility)


@helper
def _grab_force(state: State, joint: JointRow, total: float) -> float:
    usual = maximum(GRAB_ACCELERATION * state.masses[joint.tip].mass, GRAB_LINKAGE_ACCELERATION * total)
    return select(is_set(joint.max_force), minimum(joint.max_force, GRAB_MOST * total), usual)


@helper
def _damp_swinging(state: State, slot: int, most: float) -> None:
    """By friction that grows with the spin, which can neither add energy nor exceed its cap."""
    constraint, axes = state.joint_constraints[slot], state.joint_axes[slot]
    spin = _spin(state, constraint)
    axis = unit(spin, X_AXIS)
    inertia = reciprocal(_mobility(state, constraint.row_b, constraint.arms.b, axis))
    body = state.solver.masses[constraint.row_b]
    # A pendulum is critically damped by 2 sqrt(I m g r).
    critical = 2.0 * sqrt(inertia * body.mass * length(body.acceleration.linear) * length(constraint.arms.b))
    friction = capped(absolute(spin) * maximum(GRAB_DAMPING * inertia, critical), most)
    _start_anew(constraint, axes)
    for k in range(constraint.count):
        dof = axes.dofs[k]
        drive = dof.drive
        dof.drive = Drive(drive.limits, drive.motor, drive.spring, dot(dof.pick.angular, friction))


@helper
def _steer_grab(state: State, slot: int) -> None:
    joint, constraint = state.joints[slot], state.joint_constraints[slot]
    gather_linkage(state, joint.tip)
    total = 0.0
    for index in range(state.members.count):
        total += state.masses[state.members[index]].mass
    force, left = _grab_force(state, joint, total), -constraint.offset
    # With gravity g and a way u, the deceleration b has |b u + g| = force / mass. What it cannot lift, it drags.
    way, gravity, most = unit(left, ZERO), state.solver.masses[constraint.row_b].acceleration.linear, force / total
    spare = sqrt(maximum(most * most - squared(across(gravity, way)), 0.0)) - dot(gravity, way)
    velocity = point_velocity(state.solver.bodies[constraint.row_b].velocity, constraint.arms.b)
    course = _Course(ZERO, left, velocity, axes_of(IDENTITY))
    _serve(state, slot, False, course, MotorValues(FAR, 0.0, force), total, select(most > length(gravity), spare, most))
    body = state.solver.masses[constraint.row_b]
    radius = maximum(state.bodies[joint.tip].size, sqrt(dot(body.inertia.diagonal, ONES) / body.mass))
    torque = force * (radius + length(constraint.arms.b))
    if is_set(joint.target_rotation.w):
        _steer_turns(state, slot, MotorValues(FAR, 0.0, torque))
    else:
        _damp_swinging(state, slot, torque)


@kernel
def steer_rotations(state: State, start: int, stop: int) -> None:
    """For a range of the awake joints, once they are placed."""
    for position in range(start, stop):
        slot = state.pairs[state.joint_pairs[position]].joint
        joint = state.joints[slot]
        if is_set(joint.target_rotation.w) and joint.type != GRAB:
            _steer_turns(state, slot, joint.motor)


@kernel
def steer_grabs(state: State) -> None:
    for position in range(state.joint_pairs.count):
        slot = state.pairs[state.joint_pairs[position]].joint
        if state.joints[slot].type == GRAB and state.joint_constraints[slot].row_b > 0:
            _steer_grab(state, slot)
