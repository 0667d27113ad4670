"""A joint's equations: one for each locked coordinate, and for each spring, motor, friction and limit of the others.

`joints.jacobians` derives their Jacobians, and `joints.drives` what each asks for.
"""

from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joints import AccumulatedImpulse, DofRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import absolute, maximum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import HUGE, STILL, ZERO, Spatial, Vec3, cross, dot, length, perpendicular, squared
from ecs_physics.systems.solver.articulations.rows import (
    ELASTIC,
    SOFT,
    STICKY,
    Articulations,
    Equation,
    ExactJoint,
    Group,
    Linkage,
    begin_equation,
    begin_unbounded,
    load_of,
)
from ecs_physics.systems.solver.articulations.tension import bear
from ecs_physics.systems.solver.articulations.weighing import moved_mass, stiffness_for
from ecs_physics.systems.solver.joints.drives import (
    is_under_way,
    motor_speed,
    speed_to_limit,
    spring_terms,
    within_limits,
)
from ecs_physics.systems.solver.joints.edits import FAR, coordinate
from ecs_physics.systems.solver.joints.jacobians import (
    anchors_now,
    in_world,
    joint_softness,
    lever_of,
    measure_joint,
    pick_at,
    weigh_locks,
    work,
)
from ecs_physics.tuning import EFFORT_ACCELERATION, EXACT_COMPLIANCE_SHARE, MOTOR_STIFFNESS

SPRING, MOTOR, FRICTION, LOW, HIGH = range(5)


@helper
def _has(dof: DofRow, part: int) -> bool:
    drive = dof.drive
    if part >= LOW:
        return drive.limits.low > -FAR if part == LOW else drive.limits.high < FAR
    if part == SPRING:
        return drive.spring.frequency > 0.0 or dof.damping > 0.0
    return (drive.motor.max_force if part == MOTOR else drive.friction) > 0.0


@helper
def joint_equations(state: State, slot: int) -> int:
    axes = state.joint_axes[slot]
    count = int(work(axes.locked, axes.locked)) + 2 * (state.joint_constraints[slot].length >= 0.0)
    for k in range(state.joint_constraints[slot].count):
        for part in range(5):
            count += _has(axes.dofs[k], part)
    return count


@helper
def _begin_part(equation: Equation, dof: DofRow, part: int, substep: float) -> None:
    old = dof.accumulated
    if part == SPRING:
        begin_unbounded(equation, SOFT, old.spring)
    elif part == MOTOR:
        cap = select(dof.drive.motor.max_force < HUGE, dof.drive.motor.max_force * substep, HUGE)
        begin_equation(equation, SOFT, old.motor, -cap, cap)
    elif part == FRICTION:
        begin_equation(equation, STICKY, old.friction, -dof.drive.friction * substep, dof.drive.friction * substep)
    elif part == LOW:
        begin_equation(equation, ELASTIC, old.low, 0.0, HUGE)
    else:
        begin_equation(equation, ELASTIC, -old.high, -HUGE, 0.0)


@helper
def _weigh_dofs(state: State, linkage: Linkage, group: Group, joint: ExactJoint) -> None:
    axes, anchor = state.joint_axes[group.source], state.bodies[state.pairs[group.pair].ends[1].body].centre
    for k in range(state.joint_constraints[group.source].count):
        dof, joint.pair_masses[k], joint.moved_masses[k] = axes.dofs[k], 0.0, 0.0
        if dof.drive.spring.frequency > 0.0:
            joint.inverse_mass_a = state.solver.masses[maximum(joint.row_a, 0)].inverse_mass
            joint.inverse_mass_b = state.solver.masses[maximum(joint.row_b, 0)].inverse_mass
            weigh_locks(joint)
            _, joint.pair_masses[k] = lever_of(joint, dof.pick)
        if dof.drive.motor.target < FAR:
            joint.moved_masses[k] = moved_mass(state, linkage, group, in_world(joint, dof.pick), anchor + joint.arms.b)


@helper
def begin_joint(state: State, linkage: Linkage, group: Group) -> None:
    exact, constraint, axes = state.articulations, state.joint_constraints[group.source], state.joint_axes[group.source]
    joint, index = exact.joints[group.detail], group.first
    joint.row_a, joint.row_b = constraint.row_a, constraint.row_b
    joint.start_arms, joint.start_offset = constraint.arms, constraint.offset
    joint.rotation_a, joint.rotation_b = axes.rotation_a, axes.rotation_b
    joint.locked, joint.length, joint.winding = axes.locked, constraint.length, constraint.winding
    joint.position = measure_joint(state.solver, joint, joint.start_arms, joint.start_offset)
    for which in range(6):
        if work(coordinate(which), joint.locked) > 0.0:
            begin_unbounded(exact.equations[index], ELASTIC, work(coordinate(which), constraint.impulse))
            exact.equations[index].is_turn = which >= 3
            index += 1
    for k in range(constraint.count):
        for part in range(5):
            if _has(axes.dofs[k], part):
                _begin_part(exact.equations[index], axes.dofs[k], part, state.settings.dt / state.settings.substeps)
                exact.equations[index].is_turn = squared(axes.dofs[k].pick.linear) == 0.0
                index += 1
    for damper in range(index, group.first + group.count):
        begin_unbounded(exact.equations[damper], SOFT, 0.0)
        exact.equations[damper].direction = STILL
    _weigh_dofs(state, linkage, group, joint)
    if constraint.restless or constraint.under_way > 0.0:
        ends = state.pairs[group.pair].ends
        state.graph[ends[0].body].rest_time = state.graph[ends[1].body].rest_time = 0.0


@helper
def _part_of(vector: Vec3, index: int) -> float:
    return vector.x if index == 0 else vector.y if index == 1 else vector.z


@helper
def _aim_locks(exact: Articulations, group: Group, stiffness: float, leverage: float, rate: float) -> int:
    """Returns the next equation."""
    joint, index = exact.joints[group.detail], group.first
    for which in range(6):
        is_turn, part = which >= 3, which % 3
        axes = joint.angular_axes if is_turn else joint.linear_axes
        locked, error = (
            (joint.locked.angular, joint.error.angular) if is_turn else (joint.locked.linear, joint.error.linear)
        )
        if _part_of(locked, part) > 0.0:
            axis = axes.x if part == 0 else axes.y if part == 1 else axes.z
            equation = exact.equations[index]
            equation.direction = Spatial(ZERO, axis) if is_turn else Spatial(axis, ZERO)
            equation.stiffness = stiffness * (leverage if is_turn else 1.0)
            equation.push_bias = _part_of(error, part) * rate
            index += 1
    return index


@helper
def _aim_part(
    state: State, equation: Equation, joint: ExactJoint, k: int, dof: DofRow, part: int, position: float
) -> None:
    drive, substep = dof.drive, state.settings.dt / state.settings.substeps
    rate = joint_softness(state.settings).bias_rate
    if part == SPRING:
        restoring, drag = spring_terms(drive.spring, joint.pair_masses[k], position, substep)
        equation.rest, equation.stiffness = -restoring, drag * joint.pair_masses[k] + dof.damping * substep
    elif part == MOTOR:
        wanted = motor_speed(drive.motor, position, reciprocal(joint.moved_masses[k]), substep)
        equation.push_bias = -within_limits(wanted, drive.limits, position, rate, substep)
        equation.relax_bias = -within_limits(wanted, drive.limits, position, 0.0, substep)
    elif part >= LOW:
        room, sign = (position - drive.limits.low, 1.0) if part == LOW else (drive.limits.high - position, -1.0)
        equation.push_bias = sign * speed_to_limit(room, rate, substep)
        equation.relax_bias = sign * speed_to_limit(room, 0.0, substep)
        joint.strain = maximum(joint.strain, -room)


@helper
def _aim_dampers(exact: Articulations, group: Group, first: int) -> None:
    """A distance joint's two, across its line. `tension` sizes them."""
    joint, given = exact.joints[group.detail], ZERO
    tangent = perpendicular(joint.linear_axes.x)
    for index in range(first, first + 2):
        given += exact.equations[index].direction.linear * exact.equations[index].impulse
    for index in range(first, first + 2):
        exact.equations[index].direction = Spatial(tangent, ZERO)
        exact.equations[index].impulse, tangent = dot(given, tangent), cross(joint.linear_axes.x, tangent)


@helper
def aim_joint(state: State, linkage: Linkage, group: Group, moved: bool) -> None:
    exact, axes = state.articulations, state.joint_axes[group.source]
    joint, stiffness = exact.joints[group.detail], stiffness_for(state, linkage.effort)
    if moved:
        arms, between = anchors_now(state.solver, joint)
        joint.position = measure_joint(state.solver, joint, arms, between)
    joint.bend = ZERO
    # In lanes a distance joint's arm on A reaches to B's anchor. That is the same along the line, but not across it.
    line = joint.linear_axes.x * joint.position.linear.x if joint.length >= 0.0 else ZERO
    group.arms = Anchors(joint.arms.a - line, joint.arms.b)
    joint.strain, leverage = sqrt(work(joint.error, joint.error)), linkage.reach * linkage.reach
    index = _aim_locks(exact, group, stiffness, leverage, joint_softness(state.settings).bias_rate)
    for k in range(state.joint_constraints[group.source].count):
        dof = axes.dofs[k]
        pick = pick_at(dof.pick, joint.position)
        direction = in_world(joint, pick)
        for part in range(5):
            if _has(dof, part):
                equation = exact.equations[index]
                equation.direction = direction
                equation.stiffness = select(part == MOTOR, MOTOR_STIFFNESS * linkage.weight, stiffness)
                equation.stiffness *= leverage if equation.is_turn else 1.0
                _aim_part(state, equation, joint, k, dof, part, work(pick, joint.position))
                index += 1
    if joint.length >= 0.0:
        _aim_dampers(exact, group, index)


@helper
def feel_joint(state: State, linkage: Linkage, group: Group) -> None:
    """Note its tension in its nodes, and how hard its motors work in the linkage."""
    exact = state.articulations
    joint, load = exact.joints[group.detail], load_of(exact, group)
    force, arms = length(load.linear), group.arms
    joint.pull = absolute(dot(load.linear, joint.linear_axes.x)) * reciprocal(joint.position.linear.x)
    for end in range(2):
        if group.nodes[end]:
            bear(exact.nodes[group.nodes[end]], arms.b if end else arms.a, force)
    rate = state.settings.substeps / (state.settings.dt * EFFORT_ACCELERATION)
    for index in range(group.first, group.first + group.count):
        equation = exact.equations[index]
        if equation.kind == SOFT:
            effort = absolute(equation.impulse) * rate / (linkage.reach if equation.is_turn else 1.0)
            linkage.effort = maximum(linkage.effort, effort)


@formula
def _only(part: int) -> AccumulatedImpulse:
    """A high limit's impulse is kept with the other sign."""
    return AccumulatedImpulse(*(select(part == each, -1.0 if each == HIGH else 1.0, 0.0) for each in range(5)))


@helper
def store_joint(state: State, linkage: Linkage, group: Group) -> None:
    exact, constraint, axes = state.articulations, state.joint_constraints[group.source], state.joint_axes[group.source]
    joint, index, impulse = exact.joints[group.detail], group.first, STILL
    going = False
    for which in range(6):
        if work(coordinate(which), joint.locked) > 0.0:
            impulse += coordinate(which) * exact.equations[index].impulse
            index += 1
    for k in range(constraint.count):
        kept = AccumulatedImpulse(0.0, 0.0, 0.0, 0.0, 0.0)
        for part in range(5):
            if _has(axes.dofs[k], part):
                kept += _only(part) * exact.equations[index].impulse
                index += 1
        dof, substep = axes.dofs[k], state.settings.dt / state.settings.substeps
        dof.accumulated = kept
        going |= is_under_way(dof.drive, work(dof.pick, joint.position), kept.motor, substep)
    constraint.impulse, constraint.under_way = impulse, select(going, 1.0, 0.0)
    constraint.winding = select(
        dot(joint.locked.angular, joint.locked.angular) + constraint.count > 0.0, joint.winding, 0.0
    )
    # As far as it would have given in lanes, which is what tells a mover that it is tearing a linkage.
    pull = length(load_of(exact, group).linear) / (stiffness_for(state, linkage.weight) * EXACT_COMPLIANCE_SHARE)
    constraint.strain = maximum(joint.strain, pull / joint_softness(state.settings).bias_rate)
