"""The sweeps over the contacts.

A soft contact is a damped spring of frequency f and damping ratio z, integrated implicitly over a substep h.
With w = 2 pi f, a = 2 z + h w and s = 1 / (h w a), its accumulated impulse p is to satisfy

    speed + gap w / a + s p / mass = 0

Across an open gap the row is rigid, and lets the bodies close just that gap. The relaxing sweep is rigid with no
push-out, which takes back the speed that pushing out added. Friction acts there, once for each manifold.
A contact in which only one body gives way is twice as stiff in frequency.
"""

import math
from typing import Annotated

from ecs_physics.components.constraints import Bundle, BundlePoint, Solver, Together, bundle_at, together_of
from ecs_physics.components.settings import SettingsRow
from ecs_physics.components.state import State
from ecs_physics.geometry.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.jit import formula, helper, inlined, kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, Spatial, across, capped, cross, dot, point_velocity, squared
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.kernel.tables import Row, Span, Wide, scratch
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.bundles import prepare_bundle, store_bundle
from ecs_physics.systems.solver.rows import (
    answer,
    gap_now,
    opening,
    push_point,
    set_velocities,
    shifts_of,
    velocities_of,
)

FIRST_WARM_START, WARM_START, PUSH, RELAX, LAST_RELAX = range(5)
"""The first sweep also fills each bundle and the last one stores it, while it is in the cache."""
_NEVER = 1e9  # m/s
# Each sweep asks for the next bundle piece by piece, as it goes through this one.
_POINT, _TOGETHER = span_of(BundlePoint), span_of(Together)
_FRICTION, _SHARE = span_of(Bundle, "friction"), span_of(Bundle, "share")


@value_type
class Softness(Value):
    rate: float  # 1/s; push-out speed for each metre of overlap
    slack: float  # s in the formula above
    kept: float  # 1 / (1 + s)


class _Goals(Row):
    """For each point of a bundle, in one sweep."""

    bias: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]  # m/s; the speed at which it may close
    slack: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]


@formula
def softness(frequency: float, damping_ratio: float, substep: float) -> Softness:
    omega = 2.0 * math.pi * frequency
    a = 2.0 * damping_ratio + substep * omega
    slack = 1.0 / (substep * omega * a)
    return Softness(omega / a, slack, 1.0 / (1.0 + slack))


@helper
def _warm_start(solver: Solver, index: int) -> None:
    bundle, following = bundle_at(solver, index), bundle_at(solver, index + 1)
    prefetch(following, 0, _FRICTION)
    linear, twist = bundle.sliding, bundle.normal * bundle.twisting
    if bundle.rolls:
        twist += bundle.rolling
    turn_a, turn_b = cross(bundle.centre_a, linear) + twist, cross(bundle.centre_b, linear) + twist
    pressing = 0.0
    for k in range(bundle.count):
        point = bundle.points[k]
        prefetch(following.points[k], 0, _POINT)
        pressing += point.impulse
        turn_a, turn_b = turn_a + point.arm_a * point.impulse, turn_b + point.arm_b * point.impulse
    linear += bundle.normal * pressing
    a, b = velocities_of(solver, bundle)
    a, b = a - answer(bundle.response_a, linear, turn_a), b + answer(bundle.response_b, linear, turn_b)
    set_velocities(solver, bundle, a, b)


@inlined
def _resist_turning(
    bundle: Bundle, pressing: float, twist_limit: float, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    spin = b.angular - a.angular
    twisting = clamp(bundle.twisting - bundle.twisting_mass * dot(bundle.normal, spin), -twist_limit, twist_limit)
    change, bundle.twisting = bundle.normal * (twisting - bundle.twisting), twisting
    if bundle.rolls:
        spin += (bundle.response_a.angular + bundle.response_b.angular) @ change
        rolling = capped(bundle.rolling - spin * bundle.rolling_mass, bundle.rolling_lever * pressing)
        change, bundle.rolling = change + (rolling - bundle.rolling), rolling
    return (
        Spatial(a.linear, a.angular - bundle.response_a.angular @ change),
        Spatial(b.linear, b.angular + bundle.response_b.angular @ change),
    )


@inlined
def _resist_sliding(bundle: Bundle, limit: float, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    """Clamping the sticking impulse would turn it off the line of slip, so sliding uses one mass for all directions."""
    slip = point_velocity(b, bundle.centre_b) - point_velocity(a, bundle.centre_a) - bundle.conveyor
    slip = across(slip, bundle.normal)
    sticking = bundle.sliding - bundle.sticking_mass @ slip
    sliding = capped(bundle.sliding - slip * bundle.sliding_mass, limit)
    impulse = select(squared(sticking) < limit * limit, sticking, sliding)
    change, bundle.sliding = impulse - bundle.sliding, impulse
    return (
        a - answer(bundle.response_a, change, cross(bundle.centre_a, change)),
        b + answer(bundle.response_b, change, cross(bundle.centre_b, change)),
    )


@inlined
def _set_goals(
    solver: Solver, bundle: Bundle, settings: SettingsRow, spring: Softness, kind: int, goals: _Goals
) -> None:
    shift_a, shift_b = shifts_of(solver, bundle)
    rate = settings.substeps / settings.dt
    for k in range(bundle.count):
        point = bundle.points[k]
        gap = gap_now(bundle, point, shift_a, shift_b)
        if kind == PUSH:
            goals.bias[k] = select(gap > 0.0, gap * rate, maximum(gap * spring.rate, -settings.max_push_speed))
            goals.slack[k] = select(gap > 0.0, 0.0, spring.slack)
        else:
            # An impact that has not happened by the last sweep belongs to the next step, whole.
            waiting = (gap > 0.0) & (point.impulse == 0.0) & (kind == LAST_RELAX)
            goals.bias[k] = select(waiting, _NEVER, maximum(gap, 0.0) * rate)


@inlined
def _push_together(bundle: Bundle, spring: Softness, kind: int, goals: _Goals, a: Spatial, b: Spatial) -> float:
    """The impulse to share equally among the points, before they are taken in turn.

    Taken in turn alone, the first would get most of a load that is really even, and would tip the body a little.
    """
    together, errors, least = together_of(bundle), 0.0, HUGE
    for k in range(bundle.count):
        point = bundle.points[k]
        error = goals.bias[k] + goals.slack[k] * point.give * point.impulse if kind == PUSH else goals.bias[k]
        errors += select(point.give > 0.0, error, 0.0)
        least = select(point.give > 0.0, minimum(least, point.impulse), least)
    error = opening(bundle.normal, together.arm_a, together.arm_b, a, b) + errors * bundle.share
    impulse = maximum(-error / (together.give + spring.slack * together.point_give), -least / bundle.share)
    return select(bundle.share > 0.0, impulse, 0.0)


@inlined
def _solve(solver: Solver, index: int, settings: SettingsRow, spring: Softness, kind: int) -> None:
    bundle, following = bundle_at(solver, index), bundle_at(solver, index + 1)
    goals, shared, pressing, leverage = scratch(_Goals), 0.0, 0.0, 0.0
    _set_goals(solver, bundle, settings, spring, kind, goals)
    a, b = velocities_of(solver, bundle)
    prefetch(following, 0, _FRICTION)
    if bundle.count > 1:
        shared = _push_together(bundle, spring, kind, goals, a, b)
        a, b = push_point(bundle, together_of(bundle), shared, a, b)
        prefetch(following.points[bundle.count], 0, _TOGETHER)
    prefetch(following, _SHARE, _SHARE + 1)
    for k in range(bundle.count):
        point = bundle.points[k]
        prefetch(following.points[k], 0, _POINT)
        old = select(point.give > 0.0, point.impulse + shared * bundle.share, 0.0)
        new = old - point.mass * (opening(bundle.normal, point.arm_a, point.arm_b, a, b) + goals.bias[k])
        new = maximum(new * select(goals.slack[k] > 0.0, spring.kept, 1.0) if kind == PUSH else new, 0.0)
        a, b = push_point(bundle, point, new - old, a, b)
        point.impulse, pressing, leverage = new, pressing + new, leverage + new * point.lever
        if kind != PUSH:
            point.total += new
    if kind != PUSH:
        prefetch(following, _FRICTION, _SHARE)
        a, b = _resist_turning(bundle, pressing, bundle.friction * leverage, a, b)
        a, b = _resist_sliding(bundle, bundle.friction * pressing, a, b)
    set_velocities(solver, bundle, a, b)


@helper
def _push_out(solver: Solver, settings: SettingsRow, start: int, stop: int) -> None:
    substep, frequency, ratio = (
        settings.dt / settings.substeps,
        settings.contact_frequency,
        settings.contact_damping_ratio,
    )
    soft, firm = softness(frequency, ratio, substep), softness(2.0 * frequency, 0.5 * ratio, substep)
    for index in range(start, stop):
        bundle = bundle_at(solver, index)
        _solve(solver, index, settings, select((bundle.row_a > 0) & (bundle.row_b > 0), soft, firm), PUSH)


@helper
def _relax(state: State, start: int, stop: int, last: bool) -> None:
    for index in range(start, stop):
        _solve(state.solver, index, state.settings, Softness(0.0, 0.0, 1.0), select(last, LAST_RELAX, RELAX))
        if last and not state.solver.bounces:
            store_bundle(state, index)


@kernel
def sweep_contacts(state: State, start: int, stop: int, kind: int) -> None:
    if kind <= WARM_START:
        for index in range(start, stop):
            if kind == FIRST_WARM_START:
                prepare_bundle(state, index)
            _warm_start(state.solver, index)
    elif kind == PUSH:
        _push_out(state.solver, state.settings, start, stop)
    else:
        _relax(state, start, stop, kind == LAST_RELAX)
