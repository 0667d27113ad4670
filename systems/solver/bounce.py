"""Restitution. The substeps stop an impact dead at the surface; this sends it back.

The speed to return is the one at the moment of impact, not at the start of the step. The integrator conserves
(v - a h / 2)^2 / 2 + a * height, so with v the approach speed as the step began, a the acceleration that closes the
gap and d the gap that was closed, a bounce of restitution e leaves at

    e * sqrt((v + a h / 2)^2 + 2 a d) + a h / 2

and a perfect ball comes back to the height that it fell from. That law can create energy when a tumbling body hits
with several points, so a last pass weakens any bounce that leaves its two bodies with more than they had.
"""

from ecs_physics.components.constraints import Bundle, Solver, bundle_at
from ecs_physics.components.settings import SettingsRow
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import STILL, ZERO, Spatial, Vec3, conjugate, dot, point_velocity, rotate, squared
from ecs_physics.systems.solver.echoes import pass_blows_on
from ecs_physics.systems.solver.rows import gap_now, opening, push_point, set_velocities, shifts_of, velocities_of
from ecs_physics.tuning import BOUNCE_ROUNDS

_PASSES = 3  # over all bundles, for a body that hits with several manifolds at once


@helper
def _aim(solver: Solver, bundle: Bundle, settings: SettingsRow) -> None:
    """Replace each point's approach speed by the speed to leave at, or 0 if it does not bounce."""
    shift_a, shift_b = shifts_of(solver, bundle)
    pull_a, pull_b = (
        solver.masses[absolute(bundle.row_a)].acceleration,
        solver.masses[absolute(bundle.row_b)].acceleration,
    )
    closing = dot(bundle.normal, pull_a.linear - pull_b.linear)
    lag, bouncing = closing * (0.5 * settings.dt / settings.substeps), False
    least = maximum(absolute(4.0 * lag), settings.bounce_threshold)
    for k in range(bundle.count):
        point, approach = bundle.points[k], bundle.approach[k] + lag
        impact = sqrt(
            maximum(approach * approach + 2.0 * closing * (point.gap - gap_now(bundle, point, shift_a, shift_b)), 0.0)
        )
        hit = (impact > least) & (point.total > 0.0) & (bundle.restitution > 0.0)
        hit &= (approach > 0.0) | ((closing > 0.0) & (point.gap > 0.0))
        bundle.approach[k] = select(hit, maximum(bundle.restitution * impact + lag, 0.0), 0.0)
        bouncing |= bundle.approach[k] > 0.0
    bundle.bounces = any_lane(bouncing)
    # The impact is over, so it must not warm start the next step. From here `impulse` sums the bounce.
    bundle.sliding, bundle.twisting = select(bouncing, ZERO, bundle.sliding), select(bouncing, 0.0, bundle.twisting)
    for k in range(bundle.count):
        bundle.points[k].impulse = select(bundle.approach[k] > 0.0, 0.0, bundle.points[k].impulse)


@helper
def _send_back(solver: Solver, bundle: Bundle) -> None:
    a, b = velocities_of(solver, bundle)
    for _ in range(BOUNCE_ROUNDS):
        for k in range(bundle.count):
            point, target = bundle.points[k], bundle.approach[k]
            speed, old = opening(bundle.normal, point.arm_a, point.arm_b, a, b), point.impulse
            point.impulse = select(target > 0.0, maximum(old + point.mass * (target - speed), 0.0), old)
            a, b = push_point(bundle, point, point.impulse - old, a, b)
    set_velocities(solver, bundle, a, b)


@helper
def _gain(solver: Solver, settings: SettingsRow, row: int, velocity: Spatial, frame: Vec3) -> float:
    """Twice the energy that a body would have gained in this step, as seen by someone moving at `frame`."""
    rows = maximum(row, 0)
    body, pull = solver.masses[rows], solver.masses[rows].acceleration.linear
    offset, before = pull * (0.5 * settings.dt / settings.substeps) - frame, body.initial
    spin, travel = (
        rotate(conjugate(solver.bodies[rows].turn), velocity.angular),
        solver.bodies[rows].shift.linear - frame * settings.dt,
    )
    moving = squared(velocity.linear + offset) - squared(before.linear + offset) - 2.0 * dot(pull, travel)
    return body.mass * moving + dot(spin, body.inertia @ spin) - dot(before.angular, body.inertia @ before.angular)


@helper
def _pair_gain(solver: Solver, settings: SettingsRow, bundle: Bundle, a: Spatial, b: Spatial, frame: Vec3) -> float:
    return _gain(solver, settings, bundle.row_a, a, frame) + _gain(solver, settings, bundle.row_b, b, frame)


@helper
def _fair_frame(solver: Solver, settings: SettingsRow, bundle: Bundle, a: Spatial, b: Spatial) -> Vec3:
    """That of a body that does not give way. If both do, either may rest on a third, so the kinder of the two."""
    of_a = point_velocity(solver.masses[absolute(bundle.row_a)].initial, bundle.centre_a) + bundle.conveyor
    of_b = point_velocity(solver.masses[absolute(bundle.row_b)].initial, bundle.centre_b) - bundle.conveyor
    kinder = _pair_gain(solver, settings, bundle, a, b, of_a) < _pair_gain(solver, settings, bundle, a, b, of_b)
    return select((bundle.row_a <= 0) | ((bundle.row_b > 0) & kinder), of_a, of_b)


@helper
def _take_back_excess(solver: Solver, bundle: Bundle, settings: SettingsRow) -> None:
    """The gain is a parabola in the share of the bounce taken back: go to its root, or else its lowest point."""
    a, b = velocities_of(solver, bundle)
    undo_a, undo_b = STILL, STILL
    for k in range(bundle.count):
        point = bundle.points[k]
        undo_a, undo_b = push_point(
            bundle, point, select(bundle.approach[k] > 0.0, -point.impulse, 0.0), undo_a, undo_b
        )
    frame = _fair_frame(solver, settings, bundle, a, b)
    gain = _pair_gain(solver, settings, bundle, a, b, frame)
    less = _pair_gain(solver, settings, bundle, a + undo_a, b + undo_b, frame)
    more = _pair_gain(solver, settings, bundle, a - undo_a, b - undo_b, frame)
    bend = 0.5 * (less + more) - gain
    lowest = 0.25 * (more - less) * reciprocal(bend)
    share = lowest - sqrt(maximum(lowest * lowest - gain * reciprocal(bend), 0.0))
    share = select((gain > 1e-4 * bend) & (share > 0.0), minimum(share, 1.0), 0.0)
    set_velocities(solver, bundle, a + undo_a * share, b + undo_b * share)
    for k in range(bundle.count):
        point, bounced = bundle.points[k], bundle.approach[k] > 0.0
        point.total += select(bounced, point.impulse * (1.0 - share), 0.0)
        point.impulse = select(bounced, 0.0, point.impulse)


@kernel
def bounce(state: State) -> None:
    solver = state.solver
    pass_blows_on(state)
    for number in range(_PASSES + 1):
        for index in range(solver.rack.starts.count):
            bundle = bundle_at(solver, index)
            if bundle.bounces and number == 0:
                _aim(solver, bundle, state.settings)
            if bundle.bounces and number < _PASSES:
                _send_back(solver, bundle)
            elif bundle.bounces:
                _take_back_excess(solver, bundle, state.settings)
