"""The substeps, and the sweeps over the contacts that they are made of.

A soft contact is a damped spring of frequency f and damping ratio z, integrated implicitly over a substep h.
With w = 2 pi f, a = 2 z + h w and s = 1 / (1 + h w a), its accumulated impulse p changes by

    -mass (1 - s) (speed + gap w / a) - s p

Across an open gap the row is rigid, and lets the bodies close just that gap. The relaxing sweep is rigid with no
push-out, which takes back the speed that pushing out added. Friction acts there, once for each manifold.
"""

import math

from ecs_physics.components.constraints import Bundle, Solver
from ecs_physics.components.settings import SettingsRow
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import formula, helper, inlined, kernel
from ecs_physics.kernel.lanes import clamp, maximum, select
from ecs_physics.kernel.maths import Spatial, across, capped, cross, dot, point_velocity, squared
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.bodies import accelerate, move
from ecs_physics.systems.solver.rows import (
    answer,
    gap_now,
    opening,
    push_point,
    set_velocities,
    shifts_of,
    velocities_of,
)

PUSH, RELAX, LAST_RELAX = range(3)


@value_type
class Softness(Value):
    rate: float  # 1/s; push-out speed for each metre of overlap
    give: float  # s in the formula above


@formula
def softness(frequency: float, damping_ratio: float, substep: float) -> Softness:
    omega = 2.0 * math.pi * frequency
    a = 2.0 * damping_ratio + substep * omega
    give = 1.0 / (1.0 + substep * omega * a)
    return Softness((1.0 - give) * omega / a, give)


@helper
def _warm_start(solver: Solver, bundle: Bundle) -> None:
    linear, twist = bundle.sliding, bundle.normal * bundle.twisting
    if bundle.rolls:
        twist += bundle.rolling
    turn_a, turn_b = cross(bundle.centre_a, linear) + twist, cross(bundle.centre_b, linear) + twist
    pressing = 0.0
    for k in range(bundle.count):
        point = bundle.points[k]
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
def _solve(solver: Solver, bundle: Bundle, settings: SettingsRow, soft: Softness, firm: Softness, kind: int) -> None:
    """`firm` is for contacts in which only one body gives way."""
    a, b = velocities_of(solver, bundle)
    shift_a, shift_b = shifts_of(solver, bundle)
    spring, rate = select((bundle.row_a > 0) & (bundle.row_b > 0), soft, firm), settings.substeps / settings.dt
    pressing, leverage = 0.0, 0.0
    for k in range(bundle.count):
        point = bundle.points[k]
        gap, old = gap_now(bundle, point, shift_a, shift_b), point.impulse
        speed, apart = opening(bundle.normal, point.arm_a, point.arm_b, a, b), gap > 0.0
        if kind == PUSH:
            give = select(apart, 0.0, spring.give)
            bias = select(apart, gap * rate, maximum(gap * spring.rate, -settings.max_push_speed * (1.0 - give)))
            new = maximum((old - point.mass * speed) * (1.0 - give) - point.mass * bias, 0.0)
        else:
            new = maximum(old - point.mass * (speed + maximum(gap, 0.0) * rate), 0.0)
            if kind == LAST_RELAX:  # an impact that has not happened yet belongs to the next step, whole
                new = select(apart & (old == 0.0), 0.0, new)
            point.total += new
            pressing, leverage = pressing + new, leverage + new * point.lever
        point.impulse = new
        a, b = push_point(bundle, point, new - old, a, b)
    if kind != PUSH:
        a, b = _resist_turning(bundle, pressing, bundle.friction * leverage, a, b)
        a, b = _resist_sliding(bundle, bundle.friction * pressing, a, b)
    set_velocities(solver, bundle, a, b)


@helper
def warm_start(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        _warm_start(solver, solver.bundles[index])


@helper
def push_out(solver: Solver, settings: SettingsRow, start: int, stop: int) -> None:
    substep, frequency, ratio = (
        settings.dt / settings.substeps,
        settings.contact_frequency,
        settings.contact_damping_ratio,
    )
    soft, firm = softness(frequency, ratio, substep), softness(2.0 * frequency, 0.5 * ratio, substep)
    for index in range(start, stop):
        _solve(solver, solver.bundles[index], settings, soft, firm, PUSH)


@helper
def relax(solver: Solver, settings: SettingsRow, start: int, stop: int, last: bool) -> None:
    rigid = Softness(0.0, 0.0)
    for index in range(start, stop):
        _solve(solver, solver.bundles[index], settings, rigid, rigid, select(last, LAST_RELAX, RELAX))


@kernel
def run_substeps(state: State) -> None:
    """Each pass takes a range: any range of bodies, or of bundles within one colour, is independent of the rest."""
    solver, settings, bodies, bundles = state.solver, state.settings, state.awake.count, state.solver.bundles.count
    substep = settings.dt / settings.substeps
    for left in range(settings.substeps, 0, -1):
        accelerate(solver, substep, 1, bodies)
        warm_start(solver, 0, bundles)
        for _ in range(settings.iterations):
            push_out(solver, settings, 0, bundles)
        move(solver, substep, 1, bodies)
        relax(solver, settings, 0, bundles, left == 1)
