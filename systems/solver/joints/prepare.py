"""Colours the awake joints, moves them into lanes, and afterwards keeps their results and breaks the overloaded."""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC, InverseMass
from ecs_physics.dynamics.contacts import JOINT_BROKEN, Anchors
from ecs_physics.dynamics.joints import MOST_DOFS, JointConstraint
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import any_lane, maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import (
    ONES,
    STILL,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Spatial,
    Vec3,
    compose,
    cross,
    dot,
    length,
    outer,
    place,
    squared,
)
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_line, span_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room
from ecs_physics.systems.activity import look_again
from ecs_physics.systems.pairs import send_event
from ecs_physics.systems.solver.colouring import lay_out, set_entry
from ecs_physics.systems.solver.joints.drives import is_under_way
from ecs_physics.systems.solver.joints.edits import frames_of
from ecs_physics.systems.solver.joints.jacobians import Anchored, aim_joints, work
from ecs_physics.systems.solver.joints.rows import WideBall, WideDof, WideJoint, wide_joint_at
from ecs_physics.systems.solver.rows import Solver, constraints_in, is_claimed
from ecs_physics.tuning import LEVER_SHARE

_TO_SOLVE, _TO_PLACE = span_of(JointConstraint, "anchors"), span_of(JointConstraint)
_BALL, _DOFS, _DOF = span_of(WideBall), span_of(WideJoint, "dofs"), span_of(WideDof)
_ALONG_THE_ARM = 0.1  # the radius of that mass, as a share of the arm
_NEARLY = 0.999  # lanes round otherwise than `break_joints`, which decides


@kernel
def place_joints(state: State, start: int, stop: int) -> int:
    """Note where the anchors are, for the joints in a range of their list, and make their entries."""
    buffer, changed = state.joint_solver.buffer, False
    if not can_hold(buffer.entries, state.joint_pairs.count):
        return NO_ROOM
    for position in range(start, stop):
        prefetch_line(state.pairs[ahead(state.joint_pairs, position, 32)], 0)
        later = state.pairs[ahead(state.joint_pairs, position, 16)]
        prefetch(state.joint_constraints[later.joint], 0, _TO_PLACE)
        for side in range(2):
            prefetch(state.bodies[later.ends[side].body], 0, 2 * LINE)
            prefetch_line(state.transforms[later.ends[side].body], 0)
        pair = state.pairs[state.joint_pairs[position]]
        constraint = state.joint_constraints[pair.joint]
        slot_a = pair.ends[0].body
        slot_b = pair.ends[1].body
        a = state.bodies[slot_a]
        b = state.bodies[slot_b]
        anchors = constraint.anchors
        base = place(pose_of(state.transforms[slot_a]), anchors.a) if slot_a else anchors.a
        tip = place(pose_of(state.transforms[slot_b]), anchors.b)
        constraint.row_a = select(a.motion == DYNAMIC, a.row, -a.row)
        constraint.row_b = select(b.motion == DYNAMIC, b.row, -b.row)
        constraint.arms = Anchors(base - a.centre if a.row else ZERO, tip - b.centre if b.row else ZERO)
        constraint.offset = tip - base
        if constraint.turns:
            (on_base, on_tip) = frames_of(state.joints[pair.joint])
            axes = state.joint_axes[pair.joint]
            axes.rotation_a = compose(a.rotation, on_base.rotation) if slot_a else on_base.rotation
            axes.rotation_b = compose(b.rotation, on_tip.rotation)
        dynamic_a, dynamic_b = maximum(constraint.row_a, 0), maximum(constraint.row_b, 0)
        if dynamic_a + dynamic_b:
            row = state.joint_constraints.index[pair.joint]
            changed |= set_entry(buffer, position, row, dynamic_a, dynamic_b, constraint.size, constraint.colour)
        else:
            constraint.reaction = STILL
            changed |= set_entry(buffer, position, 0, 0, 0, 0, 0)
    if changed and not buffer.changed:
        buffer.changed = True
    return 0


@helper
def _bear_lever(solver: Solver, row: int, arm: Vec3) -> None:
    """A speck on a long arm is beyond the precision of lanes, so add the inertia of a little mass at the anchor."""
    body = solver.masses[row]
    extra, inverse_inertia = LEVER_SHARE * body.mass, body.inverse_mass.angular
    if row and extra * (squared(arm) * dot(inverse_inertia.diagonal, ONES) - dot(arm, inverse_inertia @ arm)) > 2.0:
        for index in range(4):
            axis = select(index == 0, X_AXIS, select(index == 1, Y_AXIS, Z_AXIS))
            across = select(index < 3, cross(arm, axis), arm * _ALONG_THE_ARM)
            turn = inverse_inertia @ across
            inverse_inertia -= outer(turn) * (extra / (1.0 + extra * dot(across, turn)))
        body.inverse_mass = InverseMass(body.inverse_mass.linear, inverse_inertia)


@helper
def _attend_to_dofs(state: State, position: int) -> None:
    pair = state.pairs[state.joint_pairs[position]]
    constraint = state.joint_constraints[pair.joint]
    _bear_lever(state.solver, maximum(constraint.row_a, 0), constraint.arms.a)
    _bear_lever(state.solver, maximum(constraint.row_b, 0), constraint.arms.b)
    if constraint.restless or constraint.under_way > 0.0:
        state.graph[pair.ends[0].body].rest_time = state.graph[pair.ends[1].body].rest_time = 0.0


@helper
def _length(size: int) -> int:
    return select(size == 1, _BALL, _DOFS + (size - 2) * _DOF)


@kernel
def colour_joints(state: State) -> int:
    buffer, count = state.joint_solver.buffer, state.joint_pairs.count
    buffer.keeps_least_apart = True
    for position in range(count if state.solver.claimed.count else 0):
        if is_claimed(state.solver, state.joint_pairs[position]):
            buffer.changed |= set_entry(buffer, position, 0, 0, 0, 0, 0)
    if lay_out(state, buffer, count, state.joint_constraints.rows, _length):
        return NO_ROOM
    for position in range(count):
        if buffer.entries[position].size > 2:
            _attend_to_dofs(state, position)
    return 0


@inlined
def joints_in(state: State, index: int) -> JointConstraint:
    """The joints of a wide constraint, one for each lane. It asks for those of the next."""
    buffer = state.joint_solver.buffer
    following = buffer.lanes[minimum(index + 1, buffer.starts.count - 1)]
    for lane in range(WIDTH):
        prefetch(state.joint_constraints.rows[following.constraints[lane]], 0, _TO_SOLVE)
    return state.joint_constraints.rows[constraints_in(buffer, index)]


@inlined
def fill_anchors(solver: Solver, wide: Anchored, constraints: JointConstraint) -> None:
    wide.row_a = constraints.row_a
    wide.row_b = constraints.row_b
    wide.start_arms = constraints.arms
    wide.start_offset = constraints.offset
    wide.inverse_mass_a = solver.masses[maximum(wide.row_a, 0)].inverse_mass
    wide.inverse_mass_b = solver.masses[maximum(wide.row_b, 0)].inverse_mass


@helper
def prepare_joints(state: State, index: int) -> None:
    wide, constraints = wide_joint_at(state.joint_solver, index), joints_in(state, index)
    axes = state.joint_axes.rows[constraints_in(state.joint_solver.buffer, index)]
    fill_anchors(state.solver, wide, constraints)
    wide.count = 0
    wide.total = STILL
    wide.rotation_a = axes.rotation_a
    wide.rotation_b = axes.rotation_b
    wide.locked = axes.locked
    wide.length = constraints.length
    wide.winding = constraints.winding
    wide.dof_count = constraints.count
    wide.impulse = constraints.impulse * wide.locked
    for k in range(MOST_DOFS):
        present, dof = wide.dof_count > k, wide.dofs[k]
        if not any_lane(present):
            break
        dof.pick, dof.drive, dof.damping = axes.dofs[k].pick, axes.dofs[k].drive, axes.dofs[k].damping
        dof.accumulated, wide.count = select(present, axes.dofs[k].accumulated, 0.0), k + 1
    aim_joints(state.solver, wide, False)


@inlined
def keep_reaction(state: State, index: int, constraints: JointConstraint, total: Spatial) -> None:
    reaction = total * (1.0 / state.settings.dt)
    strength = constraints.strength * _NEARLY
    constraints.reaction, most = reaction, strength * strength
    beyond = (squared(reaction.linear) > most.linear) | (squared(reaction.angular) > most.angular)
    if any_lane(beyond & (constraints_in(state.joint_solver.buffer, index) > 0)):
        state.joint_solver.overloaded = True


@helper
def store_joints(state: State, index: int) -> None:
    wide, constraints = wide_joint_at(state.joint_solver, index), joints_in(state, index)
    axes = state.joint_axes.rows[constraints_in(state.joint_solver.buffer, index)]
    constraints.impulse, strain = wide.impulse, sqrt(work(wide.error, wide.error))
    constraints.winding = select(squared(wide.locked.angular) + wide.dof_count > 0.0, wide.winding, 0.0)
    going, substep = strain * 0.0, state.settings.dt / state.settings.substeps
    for k in range(wide.count):
        dof, limits = wide.dofs[k], wide.dofs[k].drive.limits
        axes.dofs[k].accumulated = dof.accumulated
        beyond = maximum(limits.low - dof.position, dof.position - limits.high)
        strain = select(dof.mass > 0.0, maximum(strain, beyond), strain)
        under_way = is_under_way(dof.drive, dof.position, dof.accumulated.motor, substep)
        going = select((dof.mass > 0.0) & under_way, 1.0, going)
    constraints.strain, constraints.under_way = strain, going
    keep_reaction(state, index, constraints, wide.total)


@kernel
def break_joints(state: State) -> int:
    if not has_room(state.events, state.joint_pairs.count):
        return NO_ROOM
    state.joint_solver.overloaded = False
    for position in range(state.joint_pairs.count):  # not by lane, whose order depends on the width
        slot = state.pairs[state.joint_pairs[position]].joint
        joint, reaction = state.joints[slot], state.joint_constraints[slot].reaction
        if not joint.broken and (
            length(reaction.linear) > joint.break_force or length(reaction.angular) > joint.break_torque
        ):
            joint.broken = True
            look_again(state, slot)
            anchor = state.bodies[joint.tip].centre + state.joint_constraints[slot].arms.b
            send_event(state, JOINT_BROKEN, slot, 0, anchor, ZERO, length(reaction.linear) * state.settings.dt)
    return 0
