"""Moves manifolds into SIMD lanes before the substeps, and their results back afterwards."""

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Load, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import ONES, ZERO, Symmetric, Vec3, cross, dot, largest, perpendicular
from ecs_physics.kernel.prefetch import prefetch, prefetch_row, span_of
from ecs_physics.systems.solver.contacts.lift import next_lift
from ecs_physics.systems.solver.contacts.rows import (
    Planar,
    PlanarMatrix,
    WideContact,
    WidePoint,
    in_plane,
    in_space,
    is_firm,
    load_at,
    rate_at,
    rates_of,
    separation_now,
    spread_of,
    unit_load,
    wide_contact_at,
)
from ecs_physics.systems.solver.rows import Solver, constraints_in
from ecs_physics.validation.checks import NOTHING

_MANIFOLD = span_of(Manifold)
_FIRST_POINT = span_of(WideContact, "points") + span_of(WidePoint, "arm")
_LOCKED = 1e-6
"""A direction whose K is under this share of the bodies' greatest inverse mass is locked."""


@formula
def _inverse_mass_along(inverse_mass: InverseMass, anchor: Vec3, u: Vec3, v: Vec3) -> float:
    """The speed along `u` that a point gains from a unit impulse along `v`."""
    return dot(u, inverse_mass.linear * v) + dot(cross(anchor, u), inverse_mass.angular @ cross(anchor, v))


@formula
def _friction_masses(
    a: InverseMass, b: InverseMass, centre_a: Vec3, centre_b: Vec3, t: Vec3, u: Vec3
) -> tuple[PlanarMatrix, float]:
    """K^-1 of the two tangents, from slip to the impulse that stops it, and a mass that overshoots in no direction."""
    tt, tu, uu = (
        _inverse_mass_along(a, centre_a, p, q) + _inverse_mass_along(b, centre_b, p, q)
        for p, q in ((t, t), (t, u), (u, u))
    )
    most = maximum(tt, uu) + abs(tu)
    mass = select(most > _LOCKED * largest(a.linear + b.linear), reciprocal(most), 0.0)
    tt, tu, uu = tt * mass + 1e-4, tu * mass, uu * mass + 1e-4  # invertible even if one direction is locked
    return PlanarMatrix(uu, -tu, tt) * (mass * reciprocal(tt * uu - tu * tu)), mass


@formula
def _response(a: InverseMass, b: InverseMass, arm_a: Vec3, arm_b: Vec3, normal: Vec3, t: Vec3) -> Symmetric:
    """K in the space of the rates."""
    turn_a, turn_b = a.angular @ arm_a, b.angular @ arm_b
    turning, u = a.angular + b.angular, cross(normal, t)
    centre = dot(normal, (a.linear + b.linear) * normal) + dot(arm_a, turn_a) + dot(arm_b, turn_b)
    mixed, about_t = in_plane(normal, t, turn_a + turn_b), in_plane(normal, t, turning @ t)
    return Symmetric(Vec3(centre, about_t.t, dot(u, turning @ u)), Vec3(about_t.u, mixed.u, mixed.t))


@formula
def _most_turning(a: InverseMass, b: InverseMass) -> float:
    return largest(absolute(a.angular + b.angular) @ ONES)


@inlined
def _prepare_points(wide: WideContact, manifolds: Manifold) -> None:
    counts, lift = manifolds.count, manifolds.lift
    normal = wide.normal
    a = wide.inverse_mass_a
    b = wide.inverse_mass_b
    response = _response(a, b, cross(wide.centre_a, normal), cross(wide.centre_b, normal), normal, wide.tangent)
    least = _LOCKED * (largest(a.linear + b.linear) + response.diagonal.x)
    several = any_lane(counts > 1)
    arms = Planar(0.0, 0.0)
    inverse_masses = 0.0
    points = 0.0
    for k in range(MOST_CONTACT_POINTS):
        present = counts > k
        if not any_lane(present):
            break
        point, load = wide.points[k], manifolds.points[k].load
        inverse_effective_mass, arm = response.diagonal.x, Planar(0.0, 0.0)
        if several:
            arm = in_plane(normal, wide.tangent, cross(manifolds.points[k].anchor - wide.centre_b, normal))
            arm = point.arm = select(present & (counts > 1), arm, 0.0)
            inverse_effective_mass = rate_at(arm, response @ load_at(arm))
        point.separation = select(present, load.separation - lift, 0.0)
        present &= inverse_effective_mass > least
        point.mass = select(present, 1.0 / inverse_effective_mass, 0.0)
        point.impulse = select(present, load.impulse, 0.0)
        point.total = 0.0
        wide.count = k + 1
        arms += select(present, arm, 0.0)
        inverse_masses += select(present, inverse_effective_mass, 0.0)
        points += select(present, 1.0, 0.0)
    if several:
        spread, share = spread_of(wide), select(points > 1.0, 1.0 / points, 0.0)
        spread.response, spread.share, spread.mean_arm = response, share, arms * share
        floor = 0.1 * inverse_masses * share * share  # the middle itself may be locked
        spread.mean_inverse_mass = maximum(rate_at(arms * share, response @ load_at(arms * share)), floor)
        twist = dot(normal, (a.angular + b.angular) @ normal)
        spread.twisting_mass = select(twist > _LOCKED * _most_turning(a, b), reciprocal(twist), 0.0)
        spread.twisting, spread.tilted = select(counts > 1, manifolds.twisting, 0.0), Planar(0.0, 0.0)


@helper
def _prepare(solver: Solver, wide: WideContact, manifolds: Manifold, dt: float) -> None:
    """`manifolds` is one manifold for each lane."""
    wide.row_a, wide.row_b = manifolds.row_a, manifolds.row_b
    a = wide.inverse_mass_a = solver.masses[maximum(wide.row_a, 0)].inverse_mass
    b = wide.inverse_mass_b = solver.masses[maximum(wide.row_b, 0)].inverse_mass
    wide.members = solver.masses[maximum(maximum(wide.row_a, wide.row_b), 0)].members
    normal = wide.normal = manifolds.normal
    tangent = wide.tangent = perpendicular(normal)
    centres, material, conveyor = manifolds.centres, manifolds.material, manifolds.conveyor
    wide.centre_a, wide.centre_b, wide.parted = centres.a, centres.b, 0.0
    if any_lane(minimum(wide.row_a, wide.row_b) < 0):
        spin_a = solver.masses[maximum(-wide.row_a, 0)].initial.angular
        spin_b = solver.masses[maximum(-wide.row_b, 0)].initial.angular
        conveyor += inward_speed(spin_a, centres.a, dt) - inward_speed(spin_b, centres.b, dt)
    wide.friction, wide.conveyor = material.friction, in_plane(normal, tangent, conveyor)
    wide.sliding = in_plane(normal, tangent, manifolds.sliding)
    wide.sticking_mass, wide.sliding_mass = _friction_masses(
        a, b, centres.a, centres.b, tangent, cross(normal, tangent)
    )
    _prepare_points(wide, manifolds)
    wide.rolls = any_lane(material.rolling > 0.0)
    wide.bounces = any_lane(material.restitution > 0.0)
    if wide.rolls:
        wide.rolling = select(material.rolling > 0.0, manifolds.rolling, ZERO)
        wide.rolling_mass, wide.rolling_lever = reciprocal(_most_turning(a, b)), material.rolling
    if wide.bounces:
        wide.restitution, solver.bounces = material.restitution, True
        rates = rates_of(wide, solver.masses[absolute(wide.row_a)].initial, solver.masses[absolute(wide.row_b)].initial)
        for k in range(wide.count):
            wide.approach[k] = -dot(unit_load(wide, k), rates)


@formula
def inward_speed(spin: Vec3, arm: Vec3, dt: float) -> Vec3:
    """With its anchor frozen, a turntable would carry its load along the tangent, and so slowly off the edge."""
    return cross(spin, cross(spin, arm)) * (0.5 * dt)


@inlined
def _ask_for_manifolds(state: State, index: int) -> None:
    buffer = state.solver.buffer
    lanes = buffer.lanes[minimum(index, buffer.starts.count - 1)]
    for lane in range(WIDTH):
        prefetch_row(state.manifolds, lanes.constraints[lane], 0, _MANIFOLD)


@helper
def prepare_contacts(state: State, index: int) -> None:
    solver = state.solver
    _ask_for_manifolds(state, index + 1)
    prefetch(wide_contact_at(solver, index + 1), 0, _FIRST_POINT)
    manifolds = state.manifolds[constraints_in(solver.buffer, index)]
    _prepare(solver, wide_contact_at(solver, index), manifolds, state.settings.dt)


@helper
def store_contacts(state: State, index: int) -> None:
    """Keep the impulses for the next warm start, and the separations for as long as the manifolds are kept."""
    wide = wide_contact_at(state.solver, index)
    _ask_for_manifolds(state, index + 1)
    manifolds = state.manifolds[constraints_in(state.solver.buffer, index)]
    manifolds.sliding = in_space(wide.normal, wide.tangent, wide.sliding)
    manifolds.twisting = spread_of(wide).twisting if wide.count > 1 else 0.0
    if wide.rolls:
        manifolds.rolling = select(wide.rolling_lever > 0.0, wide.rolling, manifolds.rolling)  # as each would alone
    lift = manifolds.lift
    pressing = 0.0
    depths = 0.0
    speeds = 0.0
    for k in range(wide.count):
        point = wide.points[k]
        separation = separation_now(wide, k)
        manifolds.points[k].load = Load(separation + lift, point.impulse, point.total)
        pressing += point.impulse
        depths -= separation * point.impulse
        speeds += reciprocal(point.mass) * point.impulse * point.impulse
    share = select(pressing > NOTHING, reciprocal(pressing), 0.0)  # a load that dies away would overflow float32
    manifolds.lift, manifolds.sag = next_lift(
        state.settings, lift, depths * share, speeds * share, is_firm(wide), wide.members
    )


@kernel
def store_bounced(state: State, start: int, stop: int) -> None:
    """After a bounce. Without one, the last sweep does it."""
    for index in range(start, stop):
        store_contacts(state, index)
