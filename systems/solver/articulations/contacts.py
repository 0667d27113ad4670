"""A manifold's equations: one for each point, two against sliding, one against twisting, and any against rolling.

`contacts.rows` derives their Jacobians. A point is as soft as if the whole linkage's weight were one body's.

Friction is bounded by the points' impulses of the last solve. Its first tangent is turned, in each substep, to where it
pushes, so that bounding that row bounds its size. While it slides at a speed s, turning the slip by a little turns the
impulse with it, so the second tangent is a damper of stiffness bound / s.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import SPARES_A, SPARES_B, Load, Manifold, Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, maximum, minimum, select
from ecs_physics.kernel.maths import (
    HUGE,
    ZERO,
    Spatial,
    Vec3,
    across,
    cross,
    dot,
    length,
    perpendicular,
    point_velocity,
    unit,
)
from ecs_physics.systems.solver.articulations.rows import (
    AT_HIGH,
    ELASTIC,
    FREE,
    SOFT,
    STICKY,
    Articulations,
    Group,
    Linkage,
    begin_equation,
    motion_of,
)
from ecs_physics.systems.solver.contacts.prepare import inward_speed
from ecs_physics.systems.solver.impulses import Softness, softness
from ecs_physics.systems.solver.joints.jacobians import relative_velocity, work
from ecs_physics.tuning import PROPAGATION_RESTITUTION

_SLIPPING = 1e-4  # m/s
_NEVER = 1e9  # m/s


@helper
def _bounces(state: State, pair: Pair, manifold: Manifold) -> bool:
    a = state.solver.masses[state.bodies[pair.ends[0].body].row]
    b = state.solver.masses[state.bodies[pair.ends[1].body].row]
    for k in range(manifold.count):
        anchor = manifold.points[k].anchor
        relative = point_velocity(b.initial, anchor) - point_velocity(a.initial, anchor + _between(manifold))
        closing = maximum(dot(a.acceleration.linear - b.acceleration.linear, manifold.normal), 0.0) * state.settings.dt
        is_pressed = manifold.points[k].load.impulse > 0.0
        if select(is_pressed, 0.0, closing) - dot(relative, manifold.normal) > state.settings.bounce_threshold:
            return True
    return False


@helper
def _between(manifold: Manifold) -> Vec3:
    """From an anchor on B to the same point's on A."""
    return manifold.centres.a - manifold.centres.b


@helper
def suits_exact_solving(state: State, pair: Pair) -> bool:
    """Characters, one-sided pushes and bounces are for the lanes."""
    for end in range(2):
        if state.bodies[pair.ends[end].body].motion == DYNAMIC and not (pair.pushes_b if end else pair.pushes_a):
            return False
    index, spared = pair.manifold, select(pair.pushes_a, SPARES_A, 0) | select(pair.pushes_b, SPARES_B, 0)
    while index:
        manifold = state.manifolds[index]
        if manifold.count and manifold.marks & spared:
            return False
        passes_blows = manifold.material.restitution >= PROPAGATION_RESTITUTION and pair.pushes_a and pair.pushes_b
        if passes_blows or (manifold.material.restitution > 0.0 and _bounces(state, pair, manifold)):
            return False
        index = manifold.next
    return not pair.walked


@helper
def contact_equations(manifold: Manifold) -> int:
    return manifold.count + select(manifold.material.rolling > 0.0, 6, 3)


@helper
def _turning_axis(normal: Vec3, which: int) -> Vec3:
    tangent = perpendicular(normal)
    return normal if which == 0 else tangent if which == 1 else cross(normal, tangent)


@helper
def _spin_axis(manifold: Manifold, row: int) -> Vec3:
    """Of the rows after the tangents: twisting, and then rolling."""
    return _turning_axis(manifold.normal, maximum(row - 1, 0))


@helper
def _limit(exact: Articulations, group: Group, manifold: Manifold, row: int) -> float:
    """Of a row of friction, counted from the first tangent."""
    pressing = leverage = 0.0
    for k in range(manifold.count):
        pressing += exact.equations[group.first + k].impulse
        leverage += exact.equations[group.first + k].impulse * exact.touches[group.detail].levers[k]
    if row > 2:
        return manifold.material.rolling * pressing
    return manifold.material.friction * (leverage if row == 2 else pressing)


@helper
def bound_friction(state: State, group: Group) -> None:
    exact, manifold = state.articulations, state.manifolds[group.source]
    for row in range(group.count - manifold.count):
        equation = exact.equations[group.first + manifold.count + row]
        equation.high = _limit(exact, group, manifold, row)
        equation.low = -equation.high


@helper
def begin_contact(state: State, group: Group) -> None:
    exact, manifold = state.articulations, state.manifolds[group.source]
    touch, normal, friction = exact.touches[group.detail], manifold.normal, group.first + manifold.count
    for k in range(manifold.count):
        lever = cross(manifold.points[k].anchor - manifold.centres.b, normal)
        begin_equation(exact.equations[group.first + k], ELASTIC, manifold.points[k].load.impulse, 0.0, HUGE)
        exact.equations[group.first + k].direction = Spatial(normal, lever)
        touch.totals[k], touch.levers[k] = 0.0, length(lever)
    group.arms = manifold.centres
    sliding = across(manifold.sliding, normal)
    touch.tangent = unit(sliding, perpendicular(normal))
    for row in range(group.count - manifold.count):
        axis, limit = _spin_axis(manifold, row - 2), _limit(exact, group, manifold, row)
        impulse = length(sliding) if row == 0 else 0.0 if row == 1 else manifold.twisting
        if row > 2:
            impulse = dot(manifold.rolling, axis)
        begin_equation(exact.equations[friction + row], STICKY, impulse, -limit, limit)
        exact.equations[friction + row].is_turn = row >= 2
        exact.equations[friction + row].direction = Spatial(ZERO, axis)
    touch.conveyor = manifold.conveyor
    for end in range(2):
        spin = ZERO if group.nodes[end] else state.solver.masses[group.rows[end]].initial.angular
        inward = inward_speed(spin, group.arms.b if end else group.arms.a, state.settings.dt)
        touch.conveyor += -inward if end else inward


@helper
def _separation(state: State, group: Group, k: int) -> float:
    bodies = state.solver.bodies
    shift = relative_velocity(group.arms, bodies[group.rows[0]].shift, bodies[group.rows[1]].shift)
    direction = state.articulations.equations[group.first + k].direction
    return state.manifolds[group.source].points[k].load.separation + work(direction, shift)


@helper
def _sliding(exact: Articulations, group: Group, manifold: Manifold) -> Vec3:
    tangent, friction = exact.touches[group.detail].tangent, group.first + manifold.count
    sideways = cross(manifold.normal, tangent) * exact.equations[friction + 1].impulse
    return tangent * exact.equations[friction].impulse + sideways


@helper
def _aim_tangents(state: State, group: Group, manifold: Manifold) -> None:
    exact = state.articulations
    touch, friction = exact.touches[group.detail], group.first + manifold.count
    along, aside, impulse = exact.equations[friction], exact.equations[friction + 1], _sliding(exact, group, manifold)
    slip = across(motion_of(state, group, True, False).linear - touch.conveyor, manifold.normal)
    limit, at_bound = _limit(exact, group, manifold, 0), along.held != FREE or aside.held != FREE
    slides = at_bound and length(slip) > _SLIPPING
    touch.tangent = unit(-slip if slides else impulse, touch.tangent)
    along.held, aside.held = select(at_bound, AT_HIGH, FREE), select(limit > 0.0, FREE, AT_HIGH)
    aside.kind = select(slides, SOFT, STICKY)
    if slides:
        aside.stiffness, aside.reference = minimum(aside.stiffness, limit / length(slip)), 0.0
    for row in range(2):
        tangent = cross(manifold.normal, touch.tangent) if row else touch.tangent
        equation = exact.equations[friction + row]
        equation.direction, equation.impulse = Spatial(tangent, ZERO), dot(impulse, tangent)
        equation.push_bias = equation.relax_bias = -dot(touch.conveyor, tangent)


@helper
def _softness(state: State, group: Group) -> Softness:
    settings, firmness = state.settings, select(group.nodes[0] != 0 and group.nodes[1] != 0, 1.0, 2.0)
    ratio = settings.contact_damping_ratio / firmness
    return softness(settings.contact_frequency * firmness, ratio, settings.dt / settings.substeps)


@helper
def aim_contact(state: State, linkage: Linkage, group: Group, last: bool) -> None:
    """An impact that has not happened by the `last` solve belongs to the next step, whole."""
    exact, manifold, spring = state.articulations, state.manifolds[group.source], _softness(state, group)
    rate, stiffness = state.settings.substeps / state.settings.dt, linkage.effort / spring.compliance
    for index in range(group.first, group.first + group.count):
        equation = exact.equations[index]
        equation.stiffness = stiffness * (linkage.reach * linkage.reach if equation.is_turn else 1.0)
    for k in range(manifold.count):
        equation, separation = exact.equations[group.first + k], _separation(state, group, k)
        push_out = maximum(separation * spring.bias_rate, -state.settings.max_push_speed)
        equation.push_bias = select(separation > 0.0, separation * rate, push_out)
        waiting = last and separation > 0.0 and absolute(equation.impulse) == 0.0
        equation.relax_bias = select(waiting, _NEVER, maximum(separation, 0.0) * rate)
    _aim_tangents(state, group, manifold)


@helper
def tally_contact(state: State, group: Group) -> None:
    for k in range(state.manifolds[group.source].count):
        state.articulations.touches[group.detail].totals[k] += state.articulations.equations[group.first + k].impulse


@helper
def store_contact(state: State, group: Group) -> None:
    exact, manifold = state.articulations, state.manifolds[group.source]
    friction, rolling = group.first + manifold.count, ZERO
    manifold.sliding, manifold.twisting = _sliding(exact, group, manifold), exact.equations[friction + 2].impulse
    for row in range(3, group.count - manifold.count):
        rolling += _spin_axis(manifold, row - 2) * exact.equations[friction + row].impulse
    manifold.rolling = rolling
    for k in range(manifold.count):
        impulse, total = exact.equations[group.first + k].impulse, exact.touches[group.detail].totals[k]
        manifold.points[k].load = Load(_separation(state, group, k), impulse, total)
