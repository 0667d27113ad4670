"""The sweeps over the contacts. `rows` has C, J and K of a point, whose impulse is kept at 0 or more.

A point that penetrates is a soft row. One that is still apart is speculative: rigid, with the bias C / h, which lets
the bodies close just that separation. The relaxing sweep is rigid with no push-out, which takes back the speed that
pushing out added. Friction acts there, once for each manifold. A contact in which only one body is dynamic is twice as
stiff in frequency.
"""

from typing import Annotated

from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, clamp, maximum, minimum, select
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import HUGE, Spatial, across, capped, cross, dot, point_velocity, squared
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.solver.contacts.prepare import prepare_contacts, store_contacts
from ecs_physics.systems.solver.contacts.rows import (
    MeanPoint,
    WideContact,
    WidePoint,
    is_firm,
    mean_point_of,
    push_point,
    relative_normal_velocity,
    separation_now,
    wide_contact_at,
)
from ecs_physics.systems.solver.impulses import (
    Softness,
    apply_impulse,
    set_velocities,
    shifts_of,
    softness,
    velocities_of,
)
from ecs_physics.systems.solver.kinds import RELAX, SOLVE, WARM_START, is_first_substep, is_last_substep
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.tuning import BLOW_ROUNDS, BLOW_SPEED, FIRMNESS, SHARED_SPEED

_LAST_RELAX = RELAX + 1
_NEVER = 1e9  # m/s
_LEVEL = 1e-4  # m; a corner that is no higher lands with the others
# Each sweep asks for the next wide contact piece by piece, as it goes through this one.
_POINT, _MEAN_POINT = span_of(WidePoint), span_of(MeanPoint)
_FRICTION, _SHARE = span_of(WideContact, "friction"), span_of(WideContact, "share")


class _Goals(Row):
    """For each point of a wide contact, in one sweep."""

    bias: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]  # m/s; the speed at which it may close
    compliance: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]


@helper
def _warm_start(solver: Solver, index: int) -> None:
    wide, following = wide_contact_at(solver, index), wide_contact_at(solver, index + 1)
    prefetch(following, 0, _FRICTION)
    linear, twist = wide.sliding, wide.normal * wide.twisting
    if wide.rolls:
        twist += wide.rolling
    turn_a, turn_b = cross(wide.centre_a, linear) + twist, cross(wide.centre_b, linear) + twist
    pressing = 0.0
    for k in range(wide.count):
        point = wide.points[k]
        prefetch(following.points[k], 0, _POINT)
        pressing += point.impulse
        turn_a += point.arm_a * point.impulse
        turn_b += point.arm_b * point.impulse
    linear += wide.normal * pressing
    a, b = velocities_of(solver, wide)
    a = a - apply_impulse(wide.inverse_mass_a, linear, turn_a)
    b = b + apply_impulse(wide.inverse_mass_b, linear, turn_b)
    set_velocities(solver, wide, a, b)


@inlined
def _resist_turning(
    wide: WideContact, pressing: float, twist_limit: float, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    """Friction against twisting and rolling. These rows hold a speed, so they have no C. With W = I_a^-1 + I_b^-1:

    twisting  J = [0, -n, 0, n]   K = n . W n            |p| <= friction * sum of each point's impulse * lever
    rolling   J = [0, -1, 0, 1]   K = W's largest row    |p| <= rolling lever * sum of the points' impulses
    """
    spin = b.angular - a.angular
    twisting = clamp(wide.twisting - wide.twisting_mass * dot(wide.normal, spin), -twist_limit, twist_limit)
    change, wide.twisting = wide.normal * (twisting - wide.twisting), twisting
    if wide.rolls:
        spin += (wide.inverse_mass_a.angular + wide.inverse_mass_b.angular) @ change
        rolling = capped(wide.rolling - spin * wide.rolling_mass, wide.rolling_lever * pressing)
        change, wide.rolling = change + (rolling - wide.rolling), rolling
    return (
        Spatial(a.linear, a.angular - wide.inverse_mass_a.angular @ change),
        Spatial(b.linear, b.angular + wide.inverse_mass_b.angular @ change),
    )


@inlined
def _resist_sliding(wide: WideContact, limit: float, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    """Coulomb friction at the manifold's centre, for both tangents t and u together. It has no C either.

        J = [-t, -r_a x t, t, r_b x t], and the same for u
        K = the 2 by 2 matrix of `prepare._friction_masses`
        |p| <= friction * sum of the points' impulses

    Clamping the sticking impulse would turn it off the line of slip, so sliding uses one mass for all directions.
    """
    slip = point_velocity(b, wide.centre_b) - point_velocity(a, wide.centre_a) - wide.conveyor
    slip = across(slip, wide.normal)
    sticking = wide.sliding - wide.sticking_mass @ slip
    sliding = capped(wide.sliding - slip * wide.sliding_mass, limit)
    impulse = select(squared(sticking) < limit * limit, sticking, sliding)
    change, wide.sliding = impulse - wide.sliding, impulse
    return (
        a - apply_impulse(wide.inverse_mass_a, change, cross(wide.centre_a, change)),
        b + apply_impulse(wide.inverse_mass_b, change, cross(wide.centre_b, change)),
    )


@inlined
def _set_goals(
    solver: Solver, wide: WideContact, settings: SettingsRow, spring: Softness, kind: int, goals: _Goals
) -> None:
    shift_a, shift_b = shifts_of(solver, wide)
    rate = settings.substeps / settings.dt
    for k in range(wide.count):
        point = wide.points[k]
        separation = separation_now(wide, point, shift_a, shift_b)
        if kind == SOLVE:
            push_out = maximum(separation * spring.bias_rate, -settings.max_push_speed)
            goals.bias[k] = select(separation > 0.0, separation * rate, push_out)
            goals.compliance[k] = select(separation > 0.0, 0.0, spring.compliance)
        else:
            # An impact that has not happened by the last sweep belongs to the next step, whole.
            apart = separation > select(wide.share > 0.0, _LEVEL, 0.0)
            waiting = apart & (point.impulse == 0.0) & (kind == _LAST_RELAX)
            goals.bias[k] = select(waiting, _NEVER, maximum(separation, 0.0) * rate)


@inlined
def _push_together(wide: WideContact, kind: int, goals: _Goals, a: Spatial, b: Spatial) -> float:
    """The impulse to share equally among the points, before they are taken in turn. Its C and J are their mean.

    Taken in turn alone, the first would get most of a load that is really even, and would tip the body a little.
    """
    mean = mean_point_of(wide)
    errors = 0.0
    compliances = 0.0
    least = HUGE
    for k in range(wide.count):
        point = wide.points[k]
        error = goals.bias[k]
        if kind == SOLVE:
            compliance = goals.compliance[k] * point.inverse_effective_mass
            error, compliances = error + compliance * point.impulse, compliances + compliance
        errors += select(point.inverse_effective_mass > 0.0, error, 0.0)
        least = select(point.inverse_effective_mass > 0.0, minimum(least, point.impulse), least)
    error = relative_normal_velocity(wide.normal, mean.arm_a, mean.arm_b, a, b) + errors * wide.share
    softened = mean.inverse_effective_mass + compliances * wide.share * wide.share
    impulse = maximum(-error / softened, -least / wide.share)
    return select(wide.share > 0.0, impulse, 0.0)


@inlined
def _next_impulse(wide: WideContact, k: int, old: float, scale: float, goals: _Goals, a: Spatial, b: Spatial) -> float:
    point = wide.points[k]
    speed = relative_normal_velocity(wide.normal, point.arm_a, point.arm_b, a, b)
    return maximum((old - point.mass * (speed + goals.bias[k])) * scale, 0.0)


@inlined
def _mass_scale(spring: Softness, kind: int, goals: _Goals, k: int) -> float:
    return select(goals.compliance[k] > 0.0, spring.mass_scale, 1.0) if kind == SOLVE else 1.0


@helper
def _share_out_blow(
    wide: WideContact, spring: Softness, kind: int, goals: _Goals, rough: bool, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    """More rounds over the points of the `rough` lanes. One round leaves a share of a blow, as a spin or a rebound."""
    for _ in range(BLOW_ROUNDS):
        shared = select(rough, _push_together(wide, kind, goals, a, b), 0.0)
        pushed_a, pushed_b = push_point(wide, mean_point_of(wide), shared, a, b)
        worst = 0.0
        for k in range(wide.count):
            point = wide.points[k]
            old = select(point.inverse_effective_mass > 0.0, point.impulse + shared * wide.share, 0.0)
            new = _next_impulse(wide, k, old, _mass_scale(spring, kind, goals, k), goals, pushed_a, pushed_b)
            pushed_a, pushed_b = push_point(wide, point, new - old, pushed_a, pushed_b)
            point.impulse = select(rough, new, point.impulse)
            worst = maximum(worst, absolute(new - old) * point.inverse_effective_mass)
        a, b = select(rough, pushed_a, a), select(rough, pushed_b, b)
        rough &= worst > SHARED_SPEED
        if not any_lane(rough):
            break
    return a, b


@inlined
def _solve(solver: Solver, index: int, settings: SettingsRow, spring: Softness, kind: int) -> None:
    wide, following = wide_contact_at(solver, index), wide_contact_at(solver, index + 1)
    goals = scratch(_Goals)
    shared = 0.0
    worst = 0.0
    _set_goals(solver, wide, settings, spring, kind, goals)
    a, b = velocities_of(solver, wide)
    prefetch(following, 0, _FRICTION)
    if wide.count > 1:
        shared = _push_together(wide, kind, goals, a, b)
        a, b = push_point(wide, mean_point_of(wide), shared, a, b)
        prefetch(following.points[wide.count], 0, _MEAN_POINT)
    prefetch(following, _SHARE, _SHARE + 1)
    for k in range(wide.count):
        point = wide.points[k]
        prefetch(following.points[k], 0, _POINT)
        old = select(point.inverse_effective_mass > 0.0, point.impulse + shared * wide.share, 0.0)
        new = _next_impulse(wide, k, old, _mass_scale(spring, kind, goals, k), goals, a, b)
        a, b = push_point(wide, point, new - old, a, b)
        point.impulse = new
        worst = maximum(worst, absolute(new - old) * point.inverse_effective_mass)
    rough = (worst > BLOW_SPEED) & (wide.share > 0.0)
    if any_lane(rough):
        a, b = _share_out_blow(wide, spring, kind, goals, rough, a, b)
    if kind != SOLVE:
        pressing = 0.0
        leverage = 0.0
        for k in range(wide.count):
            point = wide.points[k]
            pressing += point.impulse
            leverage += point.impulse * point.lever
            point.total += point.impulse
        prefetch(following, _FRICTION, _SHARE)
        a, b = _resist_turning(wide, pressing, wide.friction * leverage, a, b)
        a, b = _resist_sliding(wide, wide.friction * pressing, a, b)
    set_velocities(solver, wide, a, b)


@helper
def _push_out(solver: Solver, settings: SettingsRow, start: int, stop: int) -> None:
    substep = settings.dt / settings.substeps
    frequency = settings.contact_frequency
    ratio = settings.contact_damping_ratio
    soft = softness(frequency, ratio, substep)
    firm = softness(FIRMNESS * frequency, ratio / FIRMNESS, substep)
    for index in range(start, stop):
        wide = wide_contact_at(solver, index)
        _solve(solver, index, settings, select(is_firm(wide), firm, soft), SOLVE)


@helper
def _relax(state: State, start: int, stop: int, last: bool) -> None:
    for index in range(start, stop):
        _solve(state.solver, index, state.settings, Softness(0.0, 0.0, 1.0), select(last, _LAST_RELAX, RELAX))
        if last and not state.solver.bounces:
            store_contacts(state, index)


@kernel
def sweep_contacts(state: State, start: int, stop: int, kind: int) -> None:
    """The first sweep also fills each wide constraint and the last one stores it, while it is in the cache."""
    if kind == WARM_START:
        for index in range(start, stop):
            if is_first_substep(state):
                prepare_contacts(state, index)
            _warm_start(state.solver, index)
    elif kind == SOLVE:
        _push_out(state.solver, state.settings, start, stop)
    else:
        _relax(state, start, stop, is_last_substep(state))
