"""Integrates the bodies: in lanes during the substeps, and into their components at the end."""

from ecs_physics.components.velocity import ARRIVED, FREE, STEERING, spatial_of
from ecs_physics.dynamics.body import DYNAMIC, Scales
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, lane_numbers, select
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    STILL,
    ZERO,
    Pose,
    Spatial,
    at_most,
    capped,
    compose,
    from_rotation_vector,
    kept_within,
    rotate,
    squared,
)
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.systems.poses import displaced, is_fast, move_body
from ecs_physics.systems.rest import note_rest
from ecs_physics.systems.solver.gyroscopic import momentum_axis, realignment, tumbled
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.validation.checks import FARTHEST

ACCELERATE, ACCELERATE_AND_WARM, MOVE = range(3)
"""A contact's arms are frozen for the step, so a warm start would only repeat what its body got in the last substep."""


class _Lanes(Row):
    rows: Wide[int]


@formula
def _limited(velocity: Spatial, limits: Scales) -> Spatial:
    return Spatial(capped(velocity.linear, limits.linear), capped(velocity.angular, limits.angular))


@inlined
def _rows(first: int, stop: int) -> int:
    """Lanes of consecutive rows, padded with row 0."""
    rows = first + lane_numbers(scratch(_Lanes).rows)
    return select(rows < stop, rows, 0)


@helper
def _accelerate(solver: Solver, substep: float, start: int, stop: int, again: bool) -> None:
    for first in range(start, stop, WIDTH):
        rows = _rows(first, stop)
        body, mass = solver.bodies[rows], solver.masses[rows]
        velocity, damping = body.velocity + mass.acceleration * substep, mass.damping
        spin, gyroscopic = velocity.angular * damping.angular, mass.gyroscopic > 0.0
        if any_lane(gyroscopic):
            mass.momentum_axis = momentum_axis(spin, body.turn, mass.inertia)
            spin = select(gyroscopic, tumbled(spin, body.turn, mass.inertia, substep), spin)
        unpushed = Spatial(velocity.linear * damping.linear, spin)
        body.velocity = unpushed + (body.velocity - mass.unpushed) if again else unpushed
        mass.unpushed = unpushed


@helper
def _move(solver: Solver, substep: float, start: int, stop: int) -> None:
    for first in range(start, stop, WIDTH):
        rows = _rows(first, stop)
        body, mass = solver.bodies[rows], solver.masses[rows]
        velocity, limits = body.velocity, mass.limits
        free = (mass.gyroscopic > 0.0) & (squared(velocity.angular - mass.unpushed.angular) == 0.0)
        fast = squared(velocity.linear) > limits.linear * limits.linear
        if any_lane(fast | (squared(velocity.angular) > limits.angular * limits.angular)):
            limited = _limited(velocity, limits)
            mass.unpushed += limited - velocity
            velocity = body.velocity = limited
        shift = body.shift + velocity * substep
        turn = compose(from_rotation_vector(velocity.angular * substep), body.turn)
        if any_lane(free):
            back = realignment(mass.momentum_axis, velocity.angular, turn, mass.inertia)
            spin = select(free, rotate(back, velocity.angular), velocity.angular)
            body.velocity = Spatial(velocity.linear, spin)
            mass.unpushed = Spatial(mass.unpushed.linear, select(free, spin, mass.unpushed.angular))
            shift = Spatial(shift.linear, select(free, shift.angular + back.vector * 2.0, shift.angular))
            turn = select(free, compose(back, turn), turn)
        body.shift, body.turn = shift, turn


@kernel
def integrate(state: State, start: int, stop: int, kind: int) -> None:
    """The first half of a substep, which changes velocities, or the second, which moves."""
    substep = state.settings.dt / state.settings.substeps
    if kind == MOVE:
        _move(state.solver, substep, start, stop)
    else:
        _accelerate(state.solver, substep, start, stop, kind == ACCELERATE_AND_WARM)


@helper
def _store_dynamic(state: State, slot: int, row: int) -> Pose:
    solved = state.solver.bodies[row]
    settings = state.settings
    velocity = solved.velocity
    limits = state.solver.masses[row].limits
    shift = solved.shift
    velocity = Spatial(kept_within(velocity.linear, limits.linear), kept_within(velocity.angular, limits.angular))
    state.velocities[slot].linear = velocity.linear
    state.velocities[slot].angular = velocity.angular
    state.bodies[slot].fall = state.solver.masses[row].acceleration.linear * (settings.dt * settings.dt)
    note_rest(state, slot, velocity, shift)
    return displaced(state, slot, shift.linear, solved.turn)


@helper
def _store_kinematic(state: State, slot: int) -> Pose:
    """In float64, since nothing in the solver changes its course."""
    velocity, rigid = state.velocities[slot], state.rigid_bodies[slot]
    shift = spatial_of(velocity) * state.settings.dt
    still = (squared(shift.linear) + squared(shift.angular) == 0.0) & (velocity.steering == FREE) & rigid.can_sleep
    state.graph[slot].rest_time = select(still, state.settings.sleep_time, 0.0)
    if velocity.steering == STEERING and state.targets[slot].arrival <= state.clock.step_count + 1:
        velocity.steering = ARRIVED
        return state.targets[slot].pose
    return displaced(state, slot, shift.linear, from_rotation_vector(shift.angular))


@inlined
def _move_if_sound(state: State, slot: int, pose: Pose) -> None:
    """Every comparison with a NaN fails."""
    velocity, turn = state.velocities[slot], pose.rotation
    rest = squared(velocity.linear) + squared(velocity.angular) + squared(turn.vector) + turn.w
    if at_most(absolute(pose.position), ONES * FARTHEST) & (rest < HUGE):
        move_body(state, slot, pose)
    else:
        velocity.linear = velocity.angular = state.bodies[slot].fall = ZERO
        state.bodies[slot].invalid = state.counts.invalid = True


@kernel
def store_bodies(state: State, start: int, stop: int) -> None:
    fast = False
    for row in range(start, stop):
        slot = state.awake[row]
        once = state.forces[slot].once
        if squared(once.linear) + squared(once.angular) != 0.0:  # rows that are never written take no memory
            state.forces[slot].once = STILL
        if state.bodies[slot].motion == DYNAMIC:
            _move_if_sound(state, slot, _store_dynamic(state, slot, row))
            fast |= is_fast(state, slot)
        elif not state.bodies[slot].led:
            _move_if_sound(state, slot, _store_kinematic(state, slot))
    if fast:
        state.counts.fast = True
