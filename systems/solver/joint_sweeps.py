"""The sweeps over joints, in the same substeps as the contacts and just before them."""

import math

from ecs_physics.components.constraints import Solver
from ecs_physics.components.joint_bundles import BundleFreedom, JointBundle, joint_bundle_at
from ecs_physics.components.joint_rows import Effort
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import formula, helper, inlined, kernel
from ecs_physics.kernel.lanes import absolute, clamp, maximum, minimum, select, signed, sqrt
from ecs_physics.kernel.maths import Spatial
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.systems.joints import FAR
from ecs_physics.systems.solver.joint_bundles import prepare_joints, store_joints
from ecs_physics.systems.solver.joint_rows import (
    aim_joints,
    in_world,
    joint_softness,
    locking_impulse,
    push_joint,
    speeds_of,
    work,
)
from ecs_physics.systems.solver.rows import set_velocities, velocities_of
from ecs_physics.systems.solver.sweeps import FIRST_WARM_START, LAST_RELAX, PUSH, WARM_START, Softness
from ecs_physics.tuning import SERVO_RATE, STIFFEST_SPRING_SHARE

_TO_WARM, _TO_PUSH, _TO_RELAX = (span_of(JointBundle, field) for field in ("linear_mass", "start_arms", "link"))
_RIGID = Softness(0.0, 0.0, 1.0)
_FADING = 0.6  # in each of a substep's two sweeps


@formula
def _sum(effort: Effort) -> float:
    return effort.spring + effort.motor + effort.friction + effort.low - effort.high


@inlined
def _load(bundle: JointBundle) -> Spatial:
    """The whole impulse of a substep, in the world."""
    impulse = bundle.impulse
    for k in range(bundle.count):
        impulse += bundle.freedoms[k].lever * _sum(bundle.freedoms[k].effort)
    return in_world(bundle, impulse)


@formula
def _stop(old: float, mass: float, room: float, speed: float, spring: Softness, substep: float) -> float:
    """One side of a limit: like a contact."""
    bias, kept = select(room > 0.0, room / substep, room * spring.rate), select(room > 0.0, 1.0, spring.kept)
    return maximum((old - mass * (speed + bias)) * kept, 0.0)


@inlined
def _drive(freedom: BundleFreedom, speed: float, spring: Softness, substep: float, pushing: bool) -> float:
    """Solve a freedom's spring, motor, friction and limits in turn. Returns the change of their sum."""
    drive, old, mass, position = freedom.drive, freedom.effort, freedom.mass, freedom.position
    give, pull = select(mass > 0.0, 1.0 / mass, 0.0), old.spring
    if pushing:
        # Explicit while that is stable, since an implicit spring damps itself.
        omega = minimum(drive.spring.frequency * substep, STIFFEST_SPRING_SHARE) * math.tau
        drag = omega * (2.0 * drive.spring.damping_ratio + omega * minimum(omega * omega, 1.0))
        pull = (
            drag * (old.spring - mass * speed) - mass * omega * omega * (position - drive.spring.rest) / substep
        ) / (1.0 + drag)
        speed += (pull - old.spring) * give
    motor, left, cap = drive.motor, drive.motor.target - position, drive.motor.max_force * substep
    # A servo slows down in time for the force that it has.
    approach = minimum(
        absolute(left) * minimum(SERVO_RATE, 0.25 / substep),
        sqrt(absolute(left) * minimum(motor.max_force * give, FAR)),
    )
    approach, servo = minimum(approach, absolute(motor.speed)), motor.target < FAR
    # Its impulse must fade as fast as it closes the gap, or a run of servos feeds on the lag of the sweeps.
    fading = select(servo, substep * select(left == 0.0, 0.0, approach / absolute(left)), 0.0)
    wanted = select(servo, signed(approach, left), motor.speed)
    driving = clamp(old.motor * (1.0 - _FADING * fading) + mass * (wanted - speed), -cap, cap)
    speed += (driving - old.motor) * give
    rubbing = clamp(old.friction - mass * speed, -drive.friction * substep, drive.friction * substep)
    speed += (rubbing - old.friction) * give
    low = _stop(old.low, mass, position - drive.limits.low, speed, spring, substep)
    high = _stop(old.high, mass, drive.limits.high - position, -(speed + (low - old.low) * give), spring, substep)
    new = freedom.effort = select(mass > 0.0, Effort(pull, driving, rubbing, low, high), 0.0)
    return _sum(new) - _sum(old)


@helper
def _solve(solver: Solver, bundle: JointBundle, spring: Softness, substep: float, pushing: bool) -> None:
    a, b = velocities_of(solver, bundle)
    for k in range(bundle.count):
        freedom = bundle.freedoms[k]
        change = _drive(freedom, work(freedom.lever, speeds_of(bundle, a, b)), spring, substep, pushing)
        a, b = push_joint(bundle, in_world(bundle, freedom.lever * change), a, b)
    impulse = (
        bundle.impulse - locking_impulse(bundle, speeds_of(bundle, a, b) + bundle.error * spring.rate)
    ) * spring.kept
    a, b = push_joint(bundle, in_world(bundle, impulse - bundle.impulse), a, b)
    bundle.impulse = impulse
    set_velocities(solver, bundle, a, b)


@kernel
def sweep_joints(state: State, start: int, stop: int, kind: int) -> None:
    solver, substep = state.solver, state.settings.dt / state.settings.substeps
    spring = select(kind == PUSH, joint_softness(state.settings), _RIGID)
    for index in range(start, stop):
        bundle, following = joint_bundle_at(state.joint_solver, index), joint_bundle_at(state.joint_solver, index + 1)
        prefetch(following, 0, _TO_WARM)
        if kind == FIRST_WARM_START:
            prepare_joints(state, index)
        if kind <= WARM_START:
            a, b = velocities_of(solver, bundle)
            a, b = push_joint(bundle, _load(bundle), a, b)
            set_velocities(solver, bundle, a, b)
            continue
        if kind != PUSH:
            aim_joints(solver, bundle, True)
            prefetch(following, _TO_PUSH, _TO_RELAX)
        prefetch(following, _TO_WARM, _TO_PUSH)
        _solve(solver, bundle, spring, substep, kind == PUSH)
        if kind != PUSH:
            bundle.total += _load(bundle)
        if kind == LAST_RELAX:
            store_joints(state, index)
