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
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, clamp, maximum, minimum, select, sqrt
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import HUGE, X_AXIS, ZERO, Spatial, Vec3, capped, cross, dot, point_velocity
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.contacts.prepare import prepare_contacts, store_contacts
from ecs_physics.systems.solver.contacts.rows import (
    Planar,
    Spread,
    WideContact,
    WidePoint,
    in_plane,
    in_space,
    is_firm,
    load_at,
    planar_squared,
    push_contact,
    rate_at,
    rates_of,
    separation_now,
    spread_of,
    unit_load,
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
_TANGENT, _FRICTION, _POINTS = (span_of(WideContact, name) for name in ("tangent", "sliding", "points"))
_LONE_POINT, _POINT, _SPREAD = span_of(WidePoint, "arm"), span_of(WidePoint), span_of(Spread)


@value_type
class _Springs(Value):
    """What the settings make of a sweep."""

    soft: Softness
    firm: Softness
    rate: float  # 1/s; of substeps
    push_out: float  # m/s; at most


@value_type
class _Goal(Value):
    """For one point in one sweep."""

    bias: float  # m/s; the speed at which it may close
    compliance: float
    mass_scale: float


class _Goals(Row):
    points: Annotated[Span[Wide[_Goal]], MOST_CONTACT_POINTS]


@helper
def _warm_start(solver: Solver, index: int) -> None:
    wide, following = wide_contact_at(solver, index), wide_contact_at(solver, index + 1)
    prefetch(following, 0, _POINTS + _LONE_POINT)
    load, twist = ZERO, ZERO
    for k in range(wide.count):
        load += unit_load(wide, k) * wide.points[k].impulse
    if wide.count > 1:
        prefetch(following, _POINTS + _LONE_POINT, _POINTS + wide.count * _POINT)
        twist = wide.normal * spread_of(wide).twisting + in_space(wide.normal, wide.tangent, Planar(load.y, load.z))
    if wide.rolls:
        twist += wide.rolling
    linear = wide.normal * load.x + in_space(wide.normal, wide.tangent, wide.sliding)
    a, b = velocities_of(solver, wide)
    a = a - apply_impulse(wide.inverse_mass_a, linear, cross(wide.centre_a, linear) + twist)
    b = b + apply_impulse(wide.inverse_mass_b, linear, cross(wide.centre_b, linear) + twist)
    set_velocities(solver, wide, a, b)


@inlined
def _turn(wide: WideContact, impulse: Vec3, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    return (
        Spatial(a.linear, a.angular - wide.inverse_mass_a.angular @ impulse),
        Spatial(b.linear, b.angular + wide.inverse_mass_b.angular @ impulse),
    )


@inlined
def _resist_twisting(wide: WideContact, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    """This row holds a speed, so it has no C. With W = I_a^-1 + I_b^-1:

    J = [0, -n, 0, n]   K = n . W n   |p| <= friction * sum of each point's impulse * its distance from the centre
    """
    spread, leverage = spread_of(wide), 0.0
    for k in range(wide.count):
        leverage += wide.points[k].impulse * sqrt(planar_squared(wide.points[k].arm))
    old, limit = spread.twisting, wide.friction * leverage
    new = spread.twisting = clamp(old - spread.twisting_mass * dot(wide.normal, b.angular - a.angular), -limit, limit)
    return _turn(wide, wide.normal * (new - old), a, b)


@inlined
def _resist_rolling(wide: WideContact, pressing: float, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    """J = [0, -1, 0, 1]   K = W's largest row   |p| <= rolling lever * sum of the points' impulses."""
    old = wide.rolling
    new = wide.rolling = capped(old - (b.angular - a.angular) * wide.rolling_mass, wide.rolling_lever * pressing)
    return _turn(wide, new - old, a, b)


@inlined
def _resist_sliding(wide: WideContact, limit: float, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    """Coulomb friction at the manifold's centre, for both tangents t and u together. It has no C either.

        J = [-t, -r_a x t, t, r_b x t], and the same for u
        K = the 2 by 2 matrix of `prepare._friction_masses`
        |p| <= friction * sum of the points' impulses

    Clamping the sticking impulse would turn it off the line of slip, so sliding uses one mass for all directions.
    """
    relative = point_velocity(b, wide.centre_b) - point_velocity(a, wide.centre_a)
    slip, old = in_plane(wide.normal, wide.tangent, relative) - wide.conveyor, wide.sliding
    sticking, sliding = old - wide.sticking_mass @ slip, old - slip * wide.sliding_mass
    size = planar_squared(sliding)
    sliding *= select(size > limit * limit, limit / sqrt(size), 1.0)
    new = wide.sliding = select(planar_squared(sticking) < limit * limit, sticking, sliding)
    change = in_space(wide.normal, wide.tangent, new - old)
    return (
        a - apply_impulse(wide.inverse_mass_a, change, cross(wide.centre_a, change)),
        b + apply_impulse(wide.inverse_mass_b, change, cross(wide.centre_b, change)),
    )


@inlined
def _goal(wide: WideContact, k: int, springs: _Springs, kind: int) -> _Goal:
    separation = separation_now(wide, k)
    speculative = _Goal(maximum(separation, 0.0) * springs.rate, 0.0, 1.0)
    if kind == SOLVE:
        spring = select(is_firm(wide), springs.firm, springs.soft)
        push_out = maximum(separation * spring.bias_rate, -springs.push_out)
        return select(separation > 0.0, speculative, _Goal(push_out, spring.compliance, spring.mass_scale))
    # An impact that has not happened by the last sweep belongs to the next step, whole.
    level = select(spread_of(wide).share > 0.0, _LEVEL, 0.0) if wide.count > 1 else 0.0
    waiting = (separation > level) & (wide.points[k].impulse == 0.0) & (kind == _LAST_RELAX)
    return _Goal(select(waiting, _NEVER, speculative.bias), 0.0, 1.0)


@formula
def _next_impulse(old: float, mass: float, speed: float, goal: _Goal) -> float:
    return maximum((old - mass * (speed + goal.bias)) * goal.mass_scale, 0.0)


@inlined
def _push_together(wide: WideContact, kind: int, goals: _Goals, rates: Vec3) -> float:
    """The impulse to share equally among the points, before they are taken in turn. Its C and J are their mean.

    Taken in turn alone, the first would get most of a load that is really even, and would tip the body a little.
    """
    spread = spread_of(wide)
    errors = 0.0
    compliances = 0.0
    least = HUGE
    for k in range(wide.count):
        point, error = wide.points[k], goals.points[k].bias
        if kind == SOLVE:
            compliance = select(point.mass > 0.0, goals.points[k].compliance / point.mass, 0.0)
            error, compliances = error + compliance * point.impulse, compliances + compliance
        errors += select(point.mass > 0.0, error, 0.0)
        least = select(point.mass > 0.0, minimum(least, point.impulse), least)
    error = rate_at(spread.mean_arm, rates) + errors * spread.share
    softened = spread.mean_inverse_mass + compliances * spread.share * spread.share
    return select(spread.share > 0.0, maximum(-error / softened, -least / spread.share), 0.0)


@inlined
def _solve_points(wide: WideContact, kind: int, goals: _Goals, rates: Vec3) -> Vec3:
    """Returns their load. One round leaves a share of a blow, as a spin or a rebound, so those lanes get more."""
    spread, load, rough = spread_of(wide), ZERO, True
    for done in range(1 + BLOW_ROUNDS):
        shared = select(rough, _push_together(wide, kind, goals, rates), 0.0)
        rates += spread.response @ load_at(spread.mean_arm) * shared
        load += load_at(spread.mean_arm) * shared
        enough, unsettled = select(done == 0, BLOW_SPEED, SHARED_SPEED), False
        for k in range(wide.count):
            point = wide.points[k]
            old = select(point.mass > 0.0, point.impulse + shared * spread.share, 0.0)
            new = select(rough, _next_impulse(old, point.mass, rate_at(point.arm, rates), goals.points[k]), old)
            rates += spread.response @ load_at(point.arm) * (new - old)
            load += load_at(point.arm) * (new - old)
            point.impulse = new
            unsettled |= absolute(new - old) > point.mass * enough
        rough = unsettled & (spread.share > 0.0)
        if not any_lane(rough):
            break
    return load


@inlined
def _solve(solver: Solver, index: int, springs: _Springs, kind: int) -> None:
    """The bodies move only between the two sweeps, so the relaxing one measures for both."""
    wide, following = wide_contact_at(solver, index), wide_contact_at(solver, index + 1)
    if kind != SOLVE:
        shift_a, shift_b = shifts_of(solver, wide)
        moved = rates_of(wide, shift_a, shift_b)
        wide.parted = moved.x
        if wide.count > 1:
            spread_of(wide).tilted = Planar(moved.y, moved.z)
    a, b = velocities_of(solver, wide)
    rates = rates_of(wide, a, b)
    prefetch(following, 0, _TANGENT)
    if wide.count > 1:
        goals = scratch(_Goals)
        prefetch(following, _TANGENT, _FRICTION)
        for k in range(wide.count):
            prefetch(following.points[k], 0, _POINT)
            goals.points[k] = _goal(wide, k, springs, kind)
        load = _solve_points(wide, kind, goals, rates)
        prefetch(following.points[wide.count], 0, _SPREAD)
    else:
        point = wide.points[0]
        prefetch(following.points[0], 0, _LONE_POINT)
        new = _next_impulse(point.impulse, point.mass, rates.x, _goal(wide, 0, springs, kind))
        load, point.impulse = X_AXIS * (new - point.impulse), new
    a, b = push_contact(wide, load, a, b)
    if kind != SOLVE:
        pressing = 0.0
        for k in range(wide.count):
            pressing += wide.points[k].impulse
            wide.points[k].total += wide.points[k].impulse
        prefetch(following, _TANGENT, _POINTS)
        if wide.count > 1:
            a, b = _resist_twisting(wide, a, b)
        if wide.rolls:
            a, b = _resist_rolling(wide, pressing, a, b)
        a, b = _resist_sliding(wide, wide.friction * pressing, a, b)
    set_velocities(solver, wide, a, b)


@helper
def _springs(settings: SettingsRow) -> _Springs:
    substep = settings.dt / settings.substeps
    frequency = settings.contact_frequency
    ratio = settings.contact_damping_ratio
    firm = softness(FIRMNESS * frequency, ratio / FIRMNESS, substep)
    return _Springs(softness(frequency, ratio, substep), firm, settings.substeps / settings.dt, settings.max_push_speed)


@kernel
def sweep_contacts(state: State, start: int, stop: int, kind: int) -> None:
    """The first sweep also fills each wide constraint and the last one stores it, while it is in the cache."""
    solver, springs, last = state.solver, _springs(state.settings), is_last_substep(state)
    if kind == WARM_START:
        for index in range(start, stop):
            if is_first_substep(state):
                prepare_contacts(state, index)
            _warm_start(solver, index)
    elif kind == SOLVE:
        for index in range(start, stop):
            _solve(solver, index, springs, SOLVE)
    else:
        for index in range(start, stop):
            _solve(solver, index, springs, select(last, _LAST_RELAX, RELAX))
            if last and not solver.bounces:
                store_contacts(state, index)
