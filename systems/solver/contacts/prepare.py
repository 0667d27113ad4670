"""Moves manifolds into SIMD lanes before the substeps, and their results back afterwards."""

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Load, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, any_lane, lane_numbers, maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import (
    ZERO,
    Symmetric,
    Vec3,
    across,
    cross,
    dot,
    largest,
    length,
    outer,
    perpendicular,
)
from ecs_physics.kernel.prefetch import ahead, prefetch, prefetch_row, span_of
from ecs_physics.systems.solver.contacts.lift import next_lift
from ecs_physics.systems.solver.contacts.rows import (
    WideContact,
    WidePoint,
    is_firm,
    mean_point_of,
    relative_normal_velocity,
    separation_now,
    wide_contact_at,
)
from ecs_physics.systems.solver.impulses import shifts_of
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.validation.checks import NOTHING

_MANIFOLD = span_of(Manifold)
_POINT = span_of(WidePoint)
_POINTS = span_of(WideContact, "points")
_LOCKED = 1e-6
"""A direction whose K is under this share of the bodies' greatest inverse mass is locked."""


@formula
def _inverse_mass_along(inverse_mass: InverseMass, anchor: Vec3, u: Vec3, v: Vec3) -> float:
    """The speed along `u` that a point gains from a unit impulse along `v`."""
    return dot(u, inverse_mass.linear * v) + dot(cross(anchor, u), inverse_mass.angular @ cross(anchor, v))


@formula
def _friction_masses(
    a: InverseMass, b: InverseMass, centre_a: Vec3, centre_b: Vec3, normal: Vec3
) -> tuple[Symmetric, float]:
    """K^-1 of the two tangents, from slip to the impulse that stops it, and a mass that overshoots in no direction."""
    u = perpendicular(normal)
    v = cross(normal, u)
    uu, uv, vv = (
        _inverse_mass_along(a, centre_a, p, q) + _inverse_mass_along(b, centre_b, p, q)
        for p, q in ((u, u), (u, v), (v, v))
    )
    most = maximum(uu, vv) + abs(uv)
    mass = select(most > _LOCKED * largest(a.linear + b.linear), reciprocal(most), 0.0)
    uu, uv, vv = uu * mass + 1e-4, uv * mass, vv * mass + 1e-4  # invertible even if one direction is locked
    mixed = outer(u + v) - outer(u) - outer(v)
    return (outer(u) * vv + outer(v) * uu - mixed * uv) * (mass * reciprocal(uu * vv - uv * uv)), mass


@inlined
def _prepare_points(solver: Solver, wide: WideContact, manifolds: Manifold) -> None:
    counts, lift = manifolds.count, manifolds.lift
    normal = wide.normal
    a = wide.inverse_mass_a
    b = wide.inverse_mass_b
    straight = dot(normal, (a.linear + b.linear) * normal)
    middle_a, middle = cross(wide.centre_a, normal), cross(wide.centre_b, normal)
    wide.count = 0
    arms_a = ZERO
    arms_b = ZERO
    inverse_masses = 0.0
    points = 0.0
    for k in range(MOST_CONTACT_POINTS):
        present = counts > k
        if not any_lane(present):
            break
        arm = cross(manifolds.points[k].anchor, normal)
        load = manifolds.points[k].load
        point = wide.points[k]
        arm_a, arm_b = select(present, (arm - middle) + middle_a, 0.0), select(present, arm, 0.0)
        inverse_effective_mass = straight + dot(arm_a, a.angular @ arm_a) + dot(arm_b, b.angular @ arm_b)
        present &= inverse_effective_mass > _LOCKED * largest(a.linear + b.linear)
        point.arm_a = arm_a
        point.arm_b = arm_b
        point.lever = length(arm_b - middle)
        point.mass = select(present, 1.0 / inverse_effective_mass, 0.0)
        point.impulse = select(present, load.impulse, 0.0)
        point.separation = select(counts > k, load.separation - lift, 0.0)
        point.total = 0.0
        point.inverse_effective_mass = select(present, inverse_effective_mass, 0.0)
        arms_a += select(present, arm_a, 0.0)
        arms_b += select(present, arm_b, 0.0)
        wide.count = k + 1
        inverse_masses += point.inverse_effective_mass
        points += select(present, 1.0, 0.0)
    share = wide.share = select(points > 1.0, 1.0 / points, 0.0)
    if wide.count > 1:
        mean = mean_point_of(wide)
        arm_a = arms_a * share
        arm_b = arms_b * share
        mean.arm_a = arm_a
        mean.arm_b = arm_b
        inverse_effective_mass = straight + dot(arm_a, a.angular @ arm_a) + dot(arm_b, b.angular @ arm_b)
        least = 0.1 * inverse_masses * share * share  # the middle itself may be locked
        mean.inverse_effective_mass = maximum(inverse_effective_mass, least)
    if wide.bounces:
        velocity_a = solver.masses[absolute(wide.row_a)].initial
        velocity_b = solver.masses[absolute(wide.row_b)].initial
        for k in range(wide.count):
            wide.approach[k] = -relative_normal_velocity(
                normal, wide.points[k].arm_a, wide.points[k].arm_b, velocity_a, velocity_b
            )


@helper
def _prepare(solver: Solver, wide: WideContact, manifolds: Manifold) -> None:
    """`manifolds` is one manifold for each lane."""
    wide.row_a, wide.row_b = manifolds.row_a, manifolds.row_b
    a = wide.inverse_mass_a = solver.masses[maximum(wide.row_a, 0)].inverse_mass
    b = wide.inverse_mass_b = solver.masses[maximum(wide.row_b, 0)].inverse_mass
    wide.members = solver.masses[maximum(maximum(wide.row_a, wide.row_b), 0)].members
    normal = manifolds.normal
    centres = manifolds.centres
    material = manifolds.material
    wide.normal = normal
    wide.centre_a = centres.a
    wide.centre_b = centres.b
    wide.friction, wide.conveyor = material.friction, manifolds.conveyor
    wide.sliding, wide.twisting = across(manifolds.sliding, normal), manifolds.twisting
    wide.sticking_mass, wide.sliding_mass = _friction_masses(a, b, centres.a, centres.b, normal)
    turning = a.angular + b.angular
    most = largest(absolute(turning) @ Vec3(1.0, 1.0, 1.0))
    twist = dot(normal, turning @ normal)
    wide.twisting_mass = select(twist > _LOCKED * most, reciprocal(twist), 0.0)
    wide.rolls = any_lane(material.rolling > 0.0)
    wide.bounces = any_lane(material.restitution > 0.0)
    if wide.rolls:
        wide.rolling = select(material.rolling > 0.0, manifolds.rolling, ZERO)
        wide.rolling_mass, wide.rolling_lever = reciprocal(most), material.rolling
    if wide.bounces:
        wide.restitution = material.restitution
    _prepare_points(solver, wide, manifolds)


@formula
def inward_speed(spin: Vec3, arm: Vec3, dt: float) -> Vec3:
    """With its anchor frozen, a turntable would carry its load along the tangent, and so slowly off the edge."""
    return cross(spin, cross(spin, arm)) * (0.5 * dt)


@helper
def _follow_the_arc(solver: Solver, wide: WideContact, dt: float) -> None:
    spin_a = solver.masses[maximum(-wide.row_a, 0)].initial.angular
    spin_b = solver.masses[maximum(-wide.row_b, 0)].initial.angular
    wide.conveyor += inward_speed(spin_a, wide.centre_a, dt) - inward_speed(spin_b, wide.centre_b, dt)


@inlined
def _ask_for_manifolds(state: State, wide: int) -> None:
    for lane in range(WIDTH):
        prefetch_row(state.manifolds, ahead(state.solver.buffer.lanes, wide * WIDTH, lane), 0, _MANIFOLD)


@helper
def prepare_contacts(state: State, index: int) -> None:
    solver, wide = state.solver, wide_contact_at(state.solver, index)
    _ask_for_manifolds(state, index + 1)
    prefetch(wide_contact_at(solver, index + 1), 0, _POINTS + _POINT)
    wide.manifold = solver.buffer.lanes[index * WIDTH + lane_numbers(wide.manifold)]
    _prepare(solver, wide, state.manifolds[wide.manifold])
    if any_lane(minimum(wide.row_a, wide.row_b) < 0):
        _follow_the_arc(solver, wide, state.settings.dt)
    if wide.bounces:
        solver.bounces = True


@helper
def store_contacts(state: State, index: int) -> None:
    """Keep the impulses for the next warm start, and the separations for as long as the manifolds are kept."""
    wide = wide_contact_at(state.solver, index)
    _ask_for_manifolds(state, index + 1)
    manifolds = state.manifolds[wide.manifold]
    shift_a, shift_b = shifts_of(state.solver, wide)
    manifolds.sliding, manifolds.twisting = wide.sliding, wide.twisting
    if wide.rolls:
        manifolds.rolling = wide.rolling
    lift = manifolds.lift
    pressing = 0.0
    depths = 0.0
    speeds = 0.0
    for k in range(wide.count):
        point = wide.points[k]
        separation = separation_now(wide, point, shift_a, shift_b)
        manifolds.points[k].load = Load(separation + lift, point.impulse, point.total)
        pressing += point.impulse
        depths -= separation * point.impulse
        speeds += point.inverse_effective_mass * point.impulse * point.impulse
    share = select(pressing > NOTHING, reciprocal(pressing), 0.0)  # a load that dies away would overflow float32
    manifolds.lift, manifolds.sag = next_lift(
        state.settings, lift, depths * share, speeds * share, is_firm(wide), wide.members
    )


@kernel
def store_bounced(state: State, start: int, stop: int) -> None:
    """After a bounce. Without one, the last sweep does it."""
    for index in range(start, stop):
        store_contacts(state, index)
