"""Integrates the bodies: in lanes during the substeps, and into their components at the end."""

from ecs_physics.components.velocity import ARRIVED, FREE, STEERING, spatial_of
from ecs_physics.dynamics.body import DYNAMIC, MassRow, Scales
from ecs_physics.dynamics.contacts import GraphRow
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, lane_numbers, minimum, select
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
from ecs_physics.kernel.prefetch import AHEAD, LINE, prefetch, prefetch_line, span_of
from ecs_physics.kernel.tables import NO_ROOM, Row, can_hold, scratch
from ecs_physics.systems.poses import displaced, is_fast, move_body
from ecs_physics.systems.rest import note_rest
from ecs_physics.systems.solver.gyroscopic import momentum_axis, proportions_of, realignment, tumbled
from ecs_physics.systems.solver.kinds import is_first_substep
from ecs_physics.systems.solver.rows import SolverBody, SolverMass, WideBody
from ecs_physics.validation.checks import FARTHEST

ACCELERATE, ACCELERATE_AND_WARM, MOVE = range(3)
"""A contact's arms are frozen for the step, so a warm start would only repeat what its body got in the last substep."""
_CENTRE, _REST, _UNTUMBLED = (
    span_of(MassRow, "centre"),
    span_of(GraphRow, "rest_time"),
    span_of(WideBody, "proportions"),
)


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


@inlined
def _fill(wide: WideBody, mass: SolverMass) -> None:
    wide.acceleration, wide.damping = mass.acceleration, mass.damping
    wide.mass, wide.gyroscopic = mass.mass, mass.gyroscopic
    if any_lane(wide.gyroscopic > 0.0):
        wide.proportions = proportions_of(mass.inertia)


@inlined
def _accelerate(body: SolverBody, wide: WideBody, substep: float, again: bool) -> None:
    before, damping = body.velocity, wide.damping
    velocity = before + wide.acceleration * substep
    spin, gyroscopic = velocity.angular * damping.angular, wide.gyroscopic > 0.0
    if any_lane(gyroscopic):
        wide.spin = spin
        spin = select(gyroscopic, tumbled(spin, body.turn, wide.proportions, substep), spin)
    unpushed = Spatial(velocity.linear * damping.linear, spin)
    body.velocity = unpushed + (before - wide.unpushed) if again else unpushed
    wide.unpushed = unpushed


@inlined
def _move(body: SolverBody, wide: WideBody, substep: float, settings: SettingsRow) -> None:
    velocity, turned = body.velocity, body.turn
    limits = select(wide.mass > 0.0, Scales(settings.max_speed, settings.max_spin), HUGE)
    free = (wide.gyroscopic > 0.0) & (squared(velocity.angular - wide.unpushed.angular) == 0.0)
    fast = squared(velocity.linear) > limits.linear * limits.linear
    if any_lane(fast | (squared(velocity.angular) > limits.angular * limits.angular)):
        limited = _limited(velocity, limits)
        wide.unpushed += limited - velocity
        velocity = body.velocity = limited
    shift = body.shift + velocity * substep
    turn = compose(from_rotation_vector(velocity.angular * substep), turned)
    if any_lane(free):
        back = realignment(momentum_axis(wide.spin, turned, wide.proportions), velocity.angular, turn, wide.proportions)
        spin = select(free, rotate(back, velocity.angular), velocity.angular)
        body.velocity = Spatial(velocity.linear, spin)
        wide.unpushed = Spatial(wide.unpushed.linear, select(free, spin, wide.unpushed.angular))
        shift = Spatial(shift.linear, select(free, shift.angular + back.vector * 2.0, shift.angular))
        turn = select(free, compose(back, turn), turn)
    body.shift, body.turn = shift, turn


@inlined
def _ask_for_lanes(state: State, first: int) -> None:
    if first < state.awake.count:
        prefetch(state.solver.bodies[first], 0, WIDTH * LINE)
        prefetch(state.solver.wide_bodies[first // WIDTH], 0, _UNTUMBLED)
        if is_first_substep(state):
            prefetch(state.solver.masses[first], 0, WIDTH * 2 * LINE)


@kernel
def integrate(state: State, start: int, stop: int, kind: int) -> int:
    """The first half of a substep, which changes velocities, or the second, which moves."""
    solver, substep = state.solver, state.settings.dt / state.settings.substeps
    if not can_hold(solver.wide_bodies, state.awake.count // WIDTH + 1):
        return NO_ROOM
    for first in range(start, stop, WIDTH):
        rows, wide = _rows(first, stop), solver.wide_bodies[first // WIDTH]
        _ask_for_lanes(state, first + 2 * WIDTH)
        if kind == MOVE:
            _move(solver.bodies[rows], wide, substep, state.settings)
            continue
        if is_first_substep(state):
            _fill(wide, solver.masses[rows])
        _accelerate(solver.bodies[rows], wide, substep, kind == ACCELERATE_AND_WARM)
    return 0


@helper
def _store_dynamic(state: State, slot: int, row: int) -> Pose:
    solved = state.solver.bodies[row]
    settings = state.settings
    velocity = solved.velocity
    shift = solved.shift
    velocity = Spatial(
        kept_within(velocity.linear, settings.max_speed), kept_within(velocity.angular, settings.max_spin)
    )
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


@inlined
def _ask_for_rows(state: State, row: int) -> None:
    slot = state.awake[row]
    prefetch(state.bodies[slot], 0, 2 * LINE)
    prefetch(state.transforms[slot], 0, 2 * LINE)
    prefetch_line(state.solver.masses[row], LINE)
    prefetch_line(state.solver.bodies[row], 0)
    prefetch_line(state.masses[slot], _CENTRE)
    prefetch_line(state.velocities[slot], 0)
    prefetch_line(state.graph[slot], _REST)


@kernel
def store_bodies(state: State, start: int, stop: int) -> None:
    fast = False
    for row in range(start, stop):
        _ask_for_rows(state, minimum(row + AHEAD, state.awake.count - 1))
        slot = state.awake[row]
        once = STILL if state.counts.never_loaded else state.forces[slot].once
        if squared(once.linear) + squared(once.angular) != 0.0:  # rows that are never written take no memory
            state.forces[slot].once = STILL
        if state.bodies[slot].motion == DYNAMIC:
            _move_if_sound(state, slot, _store_dynamic(state, slot, row))
            fast |= is_fast(state, slot)
        elif not state.bodies[slot].led:
            _move_if_sound(state, slot, _store_kinematic(state, slot))
    if fast:
        state.counts.fast = True
