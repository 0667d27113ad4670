"""The sweeps over joints, in the same substeps as the contacts and just before them."""

from ecs_physics.dynamics.joints import AccumulatedImpulse
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, select
from ecs_physics.kernel.maths import Spatial
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.systems.solver.impulses import Softness, set_velocities, velocities_of
from ecs_physics.systems.solver.joints.balls import sweep_balls
from ecs_physics.systems.solver.joints.drives import motor_speed, speed_to_limit, spring_terms, within_limits
from ecs_physics.systems.solver.joints.edits import FAR
from ecs_physics.systems.solver.joints.jacobians import (
    aim_joints,
    in_world,
    joint_softness,
    locking_impulse,
    push_joint,
    speeds_of,
    work,
)
from ecs_physics.systems.solver.joints.prepare import prepare_joints, store_joints
from ecs_physics.systems.solver.joints.rows import WideDof, WideJoint, holds_only_balls, wide_joint_at
from ecs_physics.systems.solver.kinds import RELAX, SOLVE, WARM_START, is_first_substep, is_last_substep
from ecs_physics.systems.solver.rows import Solver

_TO_WARM, _TO_PUSH, _TO_RELAX = (span_of(WideJoint, field) for field in ("linear_mass", "start_arms", "rotation_a"))
_RIGID = Softness(0.0, 0.0, 1.0)
_FADING = 0.6  # in each of a substep's two sweeps


@formula
def _sum(accumulated: AccumulatedImpulse) -> float:
    return accumulated.spring + accumulated.motor + accumulated.friction + accumulated.low - accumulated.high


@inlined
def _load(wide: WideJoint) -> Spatial:
    """The whole impulse of a substep, in the world."""
    impulse = wide.impulse
    for k in range(wide.count):
        impulse += wide.dofs[k].lever * _sum(wide.dofs[k].accumulated)
    return in_world(wide, impulse)


@formula
def _stop(old: float, mass: float, room: float, speed: float, spring: Softness, substep: float) -> float:
    """One side of a limit, like a contact: C = the room that is left, and p >= 0."""
    bias = speed_to_limit(room, spring.bias_rate, substep)
    mass_scale = select(room > 0.0, 1.0, spring.mass_scale)
    return maximum((old - mass * (speed + bias)) * mass_scale, 0.0)


@inlined
def _drive(dof: WideDof, speed: float, spring: Softness, substep: float, pushing: bool) -> float:
    """Solve the four rows of a degree of freedom in turn. Returns the change of their impulses' sum.

    They share J and K, which `jacobians` derives. With q the coordinate and omega the spring's angular frequency:

        spring    C = q - rest        p = -h (omega^2 C + 2 z omega J V) / K - h damping J V
        motor     J V = its speed     |p| <= h max_force; a servo takes that speed from C = q - target
        friction  J V = 0             |p| <= h friction
        limits    C = q - low, and C = high - q with -J
    """
    drive = dof.drive
    old = dof.accumulated
    mass = dof.mass
    position = dof.position
    inverse_effective_mass, pull = select(mass > 0.0, 1.0 / mass, 0.0), old.spring
    if pushing:
        restoring, drag = spring_terms(drive.spring, mass, position, substep)
        drag += dof.damping * substep * inverse_effective_mass
        pull = (drag * (old.spring - mass * speed) - restoring) / (1.0 + drag)
        speed += (pull - old.spring) * inverse_effective_mass
    left, cap = drive.motor.target - position, drive.motor.max_force * substep
    wanted = motor_speed(drive.motor, position, inverse_effective_mass, substep)
    # A servo's impulse must fade as fast as it closes its error, or a run of them feeds on the lag of the sweeps.
    fading = select((drive.motor.target < FAR) & (left != 0.0), substep * wanted / left, 0.0)
    wanted = within_limits(wanted, drive.limits, position, spring.bias_rate, substep)
    driving = clamp(old.motor * (1.0 - _FADING * fading) + mass * (wanted - speed), -cap, cap)
    speed += (driving - old.motor) * inverse_effective_mass
    rubbing = clamp(old.friction - mass * speed, -drive.friction * substep, drive.friction * substep)
    speed += (rubbing - old.friction) * inverse_effective_mass
    low = _stop(old.low, mass, position - drive.limits.low, speed, spring, substep)
    speed += (low - old.low) * inverse_effective_mass
    high = _stop(old.high, mass, drive.limits.high - position, -speed, spring, substep)
    new = dof.accumulated = select(mass > 0.0, AccumulatedImpulse(pull, driving, rubbing, low, high), 0.0)
    return _sum(new) - _sum(old)


@helper
def _solve(solver: Solver, wide: WideJoint, spring: Softness, substep: float, pushing: bool) -> None:
    a, b = velocities_of(solver, wide)
    for k in range(wide.count):
        dof = wide.dofs[k]
        change = _drive(dof, work(dof.lever, speeds_of(wide, a, b)), spring, substep, pushing)
        a, b = push_joint(wide, in_world(wide, dof.lever * change), a, b)
    excess = speeds_of(wide, a, b) + wide.error * spring.bias_rate
    impulse = (wide.impulse - locking_impulse(wide, excess)) * spring.mass_scale
    a, b = push_joint(wide, in_world(wide, impulse - wide.impulse), a, b)
    wide.impulse = impulse
    set_velocities(solver, wide, a, b)


@kernel
def sweep_joints(state: State, start: int, stop: int, kind: int) -> None:
    """As for contacts, the first sweep also fills each wide constraint, and the last one stores it."""
    solver, substep = state.solver, state.settings.dt / state.settings.substeps
    spring = select(kind == SOLVE, joint_softness(state.settings), _RIGID)
    for index in range(start, stop):
        if holds_only_balls(state.joint_solver, index):
            sweep_balls(state, index, kind, spring)
            continue
        wide = wide_joint_at(state.joint_solver, index)
        following = wide_joint_at(state.joint_solver, index + 1)
        prefetch(following, 0, _TO_WARM)
        if kind == WARM_START and is_first_substep(state):
            prepare_joints(state, index)
        if kind == WARM_START:
            a, b = velocities_of(solver, wide)
            a, b = push_joint(wide, _load(wide), a, b)
            set_velocities(solver, wide, a, b)
            continue
        if kind != SOLVE:
            aim_joints(solver, wide, True)
            prefetch(following, _TO_PUSH, _TO_RELAX)
        prefetch(following, _TO_WARM, _TO_PUSH)
        _solve(solver, wide, spring, substep, kind == SOLVE)
        if kind != SOLVE:
            wide.total += _load(wide)
        if kind == RELAX and is_last_substep(state):
            store_joints(state, index)
