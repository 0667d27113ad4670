"""Solves the anchors of a long or heavily loaded chain of joints exactly, before the lanes do the rest.

Sweeps pass a load along one link at a time, so such a chain would stretch like rubber. But a run of bodies with two
joints each has a block-tridiagonal K, which Thomas's algorithm solves in one pass there and one back. In the symbols of
`solver`, for joint i, whose body A is body B of joint i - 1:

    C_i = x_b + r_b - x_a - r_a        J_i = [-1, [r_a]x, 1, -[r_b]x]
    K_ii = R_a(r_a, r_a) + R_b(r_b, r_b)
    K_i,i-1 = -R_a(r_a, r_b of joint i - 1)

where R(r, s) = 1 / m - [r]x I^-1 [s]x is `_response`. A rod or a rope keeps only the row along its line.

Under tension a light link quivers faster than a substep can follow. So for that step it is given as much more
inertia as keeps it stable, after Andrews, Teichmann and Kry, "Geometric stiffness for real-time constrained
multibody dynamics" (2017). The same keeps a light link from bending under a load that it holds out sideways, beside
whose inertia the addition is slight.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joints import AccumulatedImpulse, JointAxes, JointConstraint
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Mat3,
    Spatial,
    Symmetric,
    Vec3,
    cross,
    dot,
    inverted,
    largest,
    length,
    outer,
    point_velocity,
    squared,
    transposed,
    unit,
)
from ecs_physics.kernel.tables import NO_ROOM, Row, Table, can_hold, push
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Assign, Pass
from ecs_physics.systems.solver.impulses import apply_impulse, velocities_of
from ecs_physics.systems.solver.joints import JOINTS
from ecs_physics.systems.solver.joints.edits import FAR
from ecs_physics.systems.solver.joints.jacobians import anchors_now, joint_softness, push_joint, symmetric
from ecs_physics.systems.solver.joints.prepare import is_inner
from ecs_physics.systems.solver.kinds import SOLVE, WARM_START, ConstraintKind, register_kind, sweep_passes
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.tuning import CHAIN_COMPLIANCE_SHARE, HARD_CHAIN, SLACK_ROUNDS

_FIRM = 0.1  # rad; how far the torque on a link may turn it in a substep
_MEMORY = 5.0  # s; an inertia that followed the torque closely would feed a swing
_MOST_ADDED = 1000.0  # times its own inertia


class ChainJoint(Row):
    """A joint of a chain that is solved exactly. Its body B is the next one's A."""

    slot: int
    row_a: int
    row_b: int
    sign: float  # -1 if A is the joint's tip
    length: float  # m; negative unless it is a rod or a rope, which holds along one line only
    rope: bool  # it can only pull
    slack: bool
    line: Vec3  # of a rod, from A to B
    inverse_mass_a: InverseMass
    inverse_mass_b: InverseMass
    start_arms: Anchors
    start_offset: Vec3
    arms: Anchors
    error: Vec3  # m
    compliance: float  # 1/kg
    mass: Symmetric  # with all the joints before it holding
    shares: Mat3  # from its impulse to the one that the joint before must add
    wanted: Vec3  # m/s
    impulse: Vec3  # N s; on B
    total: Vec3


class Chains(Row):
    joints: Annotated[Table[ChainJoint], Role.SCRATCH]
    ends: Annotated[Table[int], Role.SCRATCH]  # the row after each chain's last


State.declare(chains=Chains)


@helper
def _next_edge(state: State, edge: int) -> int:
    """An edge is a joint's pair, entered from one end. Returns the one beyond its other end, or 0."""
    slot = state.pairs[edge >> 1].ends[1 - (edge & 1)].body
    other = select(is_inner(state, slot), state.graph[slot].first_edge, 0)
    while other and (other == edge ^ 1 or not state.pairs[other >> 1].joint):
        other = state.pairs[other >> 1].ends[other & 1].next
    return other


@helper
def _is_rope(constraint: JointConstraint, axes: JointAxes) -> bool:
    return constraint.length >= 0.0 and constraint.count > 0 and 0.0 < axes.dofs[0].drive.limits.high < FAR


@helper
def _is_hard(state: State, first: int) -> bool:
    """A run is met from both of its ends, and counts from one."""
    edge = first
    last = first
    count = 0
    total = 0.0
    lightest = HUGE
    while edge:
        slot = state.pairs[edge >> 1].joint
        constraint, axes = state.joint_constraints[slot], state.joint_axes[slot]
        is_rod = constraint.length > 0.0 and axes.locked.linear.x > 0.0
        if not (squared(axes.locked.linear) == 3.0 or is_rod or _is_rope(constraint, axes)):
            return False
        a = state.solver.masses[maximum(constraint.row_a, 0)].mass
        b = state.solver.masses[maximum(constraint.row_b, 0)].mass
        near, far = select(edge & 1 == 0, a, b), select(edge & 1 == 0, b, a)
        total += select(count > 0, far, near + far)
        lightest = select(count > 0, minimum(lightest, near), HUGE)
        last = edge
        edge = _next_edge(state, edge)
        count += 1
    return (first < last) & (total > HARD_CHAIN * lightest)


@formula
def _pull(tension: float) -> AccumulatedImpulse:
    return AccumulatedImpulse(0.0, 0.0, 0.0, 0.0, tension)


@helper
def _take_over(state: State, edge: int, joint: ChainJoint) -> None:
    """Turn the joint to face along the chain. The load on its anchor is the chain's until the step is over."""
    joint.slot, forward = state.pairs[edge >> 1].joint, edge & 1 == 0
    constraint = state.joint_constraints[joint.slot]
    axes = state.joint_axes[joint.slot]
    joint.sign = select(forward, 1.0, -1.0)
    joint.row_a, joint.row_b = (
        select(forward, constraint.row_a, constraint.row_b),
        select(forward, constraint.row_b, constraint.row_a),
    )
    joint.start_arms = select(forward, constraint.arms, Anchors(constraint.arms.b, constraint.arms.a))
    joint.start_offset = constraint.offset * joint.sign
    joint.length = constraint.length
    joint.total = ZERO
    held, joint.line = constraint.impulse.linear, unit(joint.start_offset, X_AXIS)
    joint.rope, accumulated = _is_rope(constraint, axes), axes.dofs[0].accumulated
    if joint.rope:
        joint.length, held = axes.dofs[0].drive.limits.high, X_AXIS * -accumulated.high
        axes.dofs[0].accumulated = accumulated - _pull(accumulated.high)
    joint.impulse = select(joint.length > 0.0, joint.line * held.x, held * joint.sign)
    constraint.impulse = Spatial(ZERO, constraint.impulse.angular)


@helper
def _held_torque(constraint: JointConstraint, axes: JointAxes) -> float:
    """0 if it has a spring, which is meant to yield and is tuned to the link's own inertia."""
    for index in range(constraint.count):
        if axes.dofs[index].drive.spring.frequency > 0.0:
            return 0.0
    return length(constraint.reaction.angular)


@helper
def _steady(state: State, before: ChainJoint, after: ChainJoint) -> None:
    """The body between two joints."""
    mass = state.solver.masses[after.row_a]
    one = before.start_arms.b
    other = after.start_arms.a
    substep = state.settings.dt / state.settings.substeps
    inverse_inertia = mass.inverse_mass.angular
    along = unit(other - one, ZERO)
    stiffness = (length(before.impulse) * length(one) + length(after.impulse) * length(other)) * substep
    torque = maximum(state.joint_constraints[before.slot].peak_torque, state.joint_constraints[after.slot].peak_torque)
    bending = minimum(torque * substep * substep * dot(inverse_inertia.diagonal, ONES) / _FIRM, _MOST_ADDED)
    crosswise = 0.5 * (dot(inverse_inertia.diagonal, ONES) - dot(along, inverse_inertia @ along))
    mass.inverse_mass = InverseMass(
        mass.inverse_mass.linear, inverse_inertia * (1.0 / maximum(maximum(stiffness * crosswise, bending), 1.0))
    )


@formula
def _response(inverse_mass: InverseMass, here: Vec3, there: Vec3) -> Mat3:
    """From an impulse at one point of a body to the velocity of another."""
    return Mat3(
        *(
            point_velocity(apply_impulse(inverse_mass, axis, cross(there, axis)), here)
            for axis in (X_AXIS, Y_AXIS, Z_AXIS)
        )
    )


@formula
def _eliminated(joining: Mat3, inverse: Symmetric) -> tuple[Mat3, Mat3]:
    """What the joint before takes of this one's equation, and of its matrix."""
    back = transposed(joining)
    shares = Mat3(inverse @ back.x, inverse @ back.y, inverse @ back.z)
    return shares, Mat3(joining @ shares.x, joining @ shares.y, joining @ shares.z)


@helper
def _factorise(state: State, start: int, stop: int, moved: bool) -> None:
    joints = state.chains.joints
    compliance = CHAIN_COMPLIANCE_SHARE * joint_softness(state.settings).compliance
    for index in range(start, stop):
        joint = joints[index]
        a = joint.inverse_mass_a = state.solver.masses[maximum(joint.row_a, 0)].inverse_mass
        b = joint.inverse_mass_b = state.solver.masses[maximum(joint.row_b, 0)].inverse_mass
        arms, joint.error = anchors_now(state.solver, joint)
        joint.arms = arms
        joint.compliance = compliance * maximum(largest(a.linear + b.linear), 1e-20)
        block = _response(a, arms.a, arms.a) + _response(b, arms.b, arms.b)
        if index > start:
            joint.shares, taken = _eliminated(_response(a, arms.a, joints[index - 1].arms.b), joints[index - 1].mass)
            block -= taken
        if joint.length > 0.0:
            line, tension = unit(joint.error, joint.line), dot(joint.impulse, joint.line)
            joint.line = line
            joint.impulse = line * tension
            joint.error = joint.error - line * joint.length
            if moved:
                joint.slack = joint.rope and tension >= 0.0 and dot(joint.error, line) < 0.0
            joint.mass = outer(line) * select(joint.slack, 0.0, 1.0 / (dot(line, block @ line) + joint.compliance))
        else:
            joint.mass = inverted(symmetric(block) + Symmetric(ONES * joint.compliance, ZERO))


@kernel
def find_chains(state: State) -> int:
    """Those that are hard enough to need this, from the ends that the colouring noted."""
    starts, joints, ends = state.joint_solver.chain_starts, state.chains.joints, state.chains.ends
    if not (can_hold(ends, starts.count) & can_hold(joints, state.joint_pairs.count)):
        return NO_ROOM
    joints.count = 0
    for index in range(starts.count):
        edge, start = starts[index], joints.count
        if _is_hard(state, edge):
            while edge:
                _take_over(state, edge, joints[joints.count])
                if joints.count > start:
                    _steady(state, joints[joints.count - 1], joints[joints.count])
                edge, joints.count = _next_edge(state, edge), joints.count + 1
            push(ends, joints.count)
            _factorise(state, start, joints.count, True)
    return 0


@helper
def _apply(solver: Solver, joint: ChainJoint, impulse: Vec3) -> None:
    a, b = velocities_of(solver, joint)
    a, b = push_joint(joint, Spatial(impulse, ZERO), a, b)
    if joint.row_a > 0:
        solver.bodies[joint.row_a].velocity = a
    if joint.row_b > 0:
        solver.bodies[joint.row_b].velocity = b


@helper
def _solve(state: State, start: int, stop: int, pushing: bool) -> bool:
    """Returns whether a rope has gone slack, so that the rest must be solved again without it."""
    joints = state.chains.joints
    rate = joint_softness(state.settings).bias_rate
    change = ZERO
    slackened = False
    for index in range(start, stop):
        joint = joints[index]
        a, b = velocities_of(state.solver, joint)
        joint.wanted = point_velocity(a, joint.arms.a) - point_velocity(b, joint.arms.b)
        if pushing:
            joint.wanted -= joint.error * rate + joint.impulse * joint.compliance
        if index > start:
            joint.wanted += transposed(joint.shares) @ joints[index - 1].wanted
    for index in range(stop - 1, start - 1, -1):
        joint = joints[index]
        change = joint.mass @ joint.wanted + (joints[index + 1].shares @ change if index + 1 < stop else ZERO)
        if joint.rope and dot(joint.impulse + change, joint.line) > 0.0:
            change = -joint.impulse
            joint.slack = True
            slackened = True
        joint.impulse += change
        _apply(state.solver, joint, change)
    return slackened


@helper
def _sweep(state: State, start: int, stop: int, pushing: bool) -> None:
    for attempt in range(SLACK_ROUNDS):
        if attempt or not pushing:
            _factorise(state, start, stop, attempt == 0)
        if not _solve(state, start, stop, pushing):
            break
    for index in range(start, select(pushing, start, stop)):
        state.chains.joints[index].total += state.chains.joints[index].impulse


@kernel
def sweep_chains(state: State, first: int, last: int, kind: int) -> None:
    """One after another, as two may end on the same body."""
    joints, start = state.chains.joints, 0
    for chain in range(first, last):
        stop = state.chains.ends[chain]
        if kind == WARM_START:
            for index in range(start, stop):
                _apply(state.solver, joints[index], joints[index].impulse)
        else:
            _sweep(state, start, stop, kind == SOLVE)
        start = stop


@kernel
def store_chains(state: State) -> None:
    """Add to what the lanes have stored, which may then be too much for a joint."""
    state.joint_solver.overloaded = True
    for index in range(state.chains.joints.count):
        joint = state.chains.joints[index]
        constraint, axes = state.joint_constraints[joint.slot], state.joint_axes[joint.slot]
        held = select(joint.length > 0.0, X_AXIS * dot(joint.impulse, joint.line), joint.impulse * joint.sign)
        if joint.rope:
            axes.dofs[0].accumulated += _pull(-held.x)
        else:
            constraint.impulse += Spatial(held, ZERO)
        constraint.reaction += Spatial(joint.total * (joint.sign / state.settings.dt), ZERO)
        constraint.peak_torque = maximum(
            _held_torque(constraint, axes), constraint.peak_torque * _MEMORY / (_MEMORY + state.settings.dt)
        )


ARTICULATIONS = register_kind(
    ConstraintKind(
        name="articulations",
        order=JOINTS.order - 10,
        used=JOINTS.used,
        prepare=[Assign(STATE.chains.ends.count, 0), Pass(find_chains, when=STATE.joint_solver.chain_starts.count)],
        active=STATE.chains.ends.count,
        **sweep_passes(sweep_chains, over=(0, STATE.chains.ends.count)),
        store=[Pass(store_chains)],
    )
)
