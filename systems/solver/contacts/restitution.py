"""Restitution. The substeps stop an impact dead at the surface; this sends it back.

The speed to return is the one at the moment of impact, not at the start of the step. The integrator conserves
(v - a h / 2)^2 / 2 + a * height, so with v the approach speed as the step began, a the acceleration that closes the
separation and d how much of it was closed, a bounce of restitution e leaves at

    e * sqrt((v + a h / 2)^2 + 2 a d) + a h / 2

and a perfect ball comes back to the height that it fell from. That law can create energy when a tumbling body hits
with several points, so a last pass weakens any bounce that leaves its two bodies with more than they had.
"""

from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import STILL, ZERO, Spatial, Vec3, conjugate, dot, point_velocity, rotate, squared
from ecs_physics.systems.solver.contacts.impact_propagation import propagate_impacts
from ecs_physics.systems.solver.contacts.rows import (
    Planar,
    WideContact,
    in_space,
    push_contact,
    rates_of,
    separation_now,
    spread_of,
    unit_load,
    wide_contact_at,
)
from ecs_physics.systems.solver.impulses import set_velocities, velocities_of
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.tuning import BOUNCE_ROUNDS

_PASSES = 3  # over all contacts, for a body that hits with several manifolds at once


@helper
def _aim(solver: Solver, wide: WideContact, settings: SettingsRow) -> None:
    """Replace each point's approach speed by the speed to leave at, or 0 if it does not bounce."""
    pull_a = solver.masses[absolute(wide.row_a)].acceleration
    pull_b = solver.masses[absolute(wide.row_b)].acceleration
    closing = dot(wide.normal, pull_a.linear - pull_b.linear)
    lag, bouncing = closing * (0.5 * settings.dt / settings.substeps), False
    least = maximum(absolute(4.0 * lag), settings.bounce_threshold)
    for k in range(wide.count):
        point, approach = wide.points[k], wide.approach[k] + lag
        closed = point.separation - separation_now(wide, k)
        impact = sqrt(maximum(approach * approach + 2.0 * closing * closed, 0.0))
        hit = (impact > least) & (point.total > 0.0) & (wide.restitution > 0.0)
        hit &= (approach > 0.0) | ((closing > 0.0) & (point.separation > 0.0))
        wide.approach[k] = select(hit, maximum(wide.restitution * impact + lag, 0.0), 0.0)
        bouncing |= wide.approach[k] > 0.0
    wide.bounces = any_lane(bouncing)
    # The impact is over, so it must not warm start the next step. From here `impulse` sums the bounce.
    wide.sliding = select(bouncing, Planar(0.0, 0.0), wide.sliding)
    if wide.count > 1:
        spread_of(wide).twisting = select(bouncing, 0.0, spread_of(wide).twisting)
    for k in range(wide.count):
        wide.points[k].impulse = select(wide.approach[k] > 0.0, 0.0, wide.points[k].impulse)


@helper
def _send_back(solver: Solver, wide: WideContact) -> None:
    a, b = velocities_of(solver, wide)
    for _ in range(BOUNCE_ROUNDS):
        for k in range(wide.count):
            point, target = wide.points[k], wide.approach[k]
            speed = dot(unit_load(wide, k), rates_of(wide, a, b))
            old = point.impulse
            point.impulse = select(target > 0.0, maximum(old + point.mass * (target - speed), 0.0), old)
            a, b = push_contact(wide, unit_load(wide, k) * (point.impulse - old), a, b)
    set_velocities(solver, wide, a, b)


@helper
def _gain(solver: Solver, settings: SettingsRow, row: int, velocity: Spatial, frame: Vec3) -> float:
    """Twice the energy that a body would have gained in this step, as seen by someone moving at `frame`."""
    rows = maximum(row, 0)
    body, pull = solver.masses[rows], solver.masses[rows].acceleration.linear
    offset, before = pull * (0.5 * settings.dt / settings.substeps) - frame, body.initial
    spin = rotate(conjugate(solver.bodies[rows].turn), velocity.angular)
    travel = solver.bodies[rows].shift.linear - frame * settings.dt
    moving = squared(velocity.linear + offset) - squared(before.linear + offset) - 2.0 * dot(pull, travel)
    return body.mass * moving + dot(spin, body.inertia @ spin) - dot(before.angular, body.inertia @ before.angular)


@helper
def _pair_gain(solver: Solver, settings: SettingsRow, wide: WideContact, a: Spatial, b: Spatial, frame: Vec3) -> float:
    return _gain(solver, settings, wide.row_a, a, frame) + _gain(solver, settings, wide.row_b, b, frame)


@helper
def _fair_frame(solver: Solver, settings: SettingsRow, wide: WideContact, a: Spatial, b: Spatial) -> Vec3:
    """That of a body that does not give way. If both do, either may rest on a third, so the kinder of the two."""
    conveyor = in_space(wide.normal, wide.tangent, wide.conveyor)
    of_a = point_velocity(solver.masses[absolute(wide.row_a)].initial, wide.centre_a) + conveyor
    of_b = point_velocity(solver.masses[absolute(wide.row_b)].initial, wide.centre_b) - conveyor
    kinder = _pair_gain(solver, settings, wide, a, b, of_a) < _pair_gain(solver, settings, wide, a, b, of_b)
    return select((wide.row_a <= 0) | ((wide.row_b > 0) & kinder), of_a, of_b)


@helper
def _take_back_excess(solver: Solver, wide: WideContact, settings: SettingsRow) -> None:
    """The gain is a parabola in the share of the bounce taken back: go to its root, or else its lowest point."""
    a, b = velocities_of(solver, wide)
    bounce = ZERO
    for k in range(wide.count):
        bounce += unit_load(wide, k) * select(wide.approach[k] > 0.0, wide.points[k].impulse, 0.0)
    undo_a, undo_b = push_contact(wide, -bounce, STILL, STILL)
    frame = _fair_frame(solver, settings, wide, a, b)
    gain = _pair_gain(solver, settings, wide, a, b, frame)
    less = _pair_gain(solver, settings, wide, a + undo_a, b + undo_b, frame)
    more = _pair_gain(solver, settings, wide, a - undo_a, b - undo_b, frame)
    bend = 0.5 * (less + more) - gain
    lowest = 0.25 * (more - less) * reciprocal(bend)
    share = lowest - sqrt(maximum(lowest * lowest - gain * reciprocal(bend), 0.0))
    share = select((gain > 1e-4 * bend) & (share > 0.0), minimum(share, 1.0), 0.0)
    set_velocities(solver, wide, a + undo_a * share, b + undo_b * share)
    for k in range(wide.count):
        point, bounced = wide.points[k], wide.approach[k] > 0.0
        point.total += select(bounced, point.impulse * (1.0 - share), 0.0)
        point.impulse = select(bounced, 0.0, point.impulse)


@kernel
def apply_restitution(state: State) -> None:
    solver = state.solver
    propagate_impacts(state)
    for number in range(_PASSES + 1):
        for index in range(solver.buffer.starts.count):
            wide = wide_contact_at(solver, index)
            if wide.bounces and number == 0:
                _aim(solver, wide, state.settings)
            if wide.bounces and number < _PASSES:
                _send_back(solver, wide)
            elif wide.bounces:
                _take_back_excess(solver, wide, state.settings)
