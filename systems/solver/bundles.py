"""Moves manifolds into SIMD lanes before the substeps, and their results back afterwards."""

from ecs_physics.components.constraints import Bundle, BundlePoint, Response, Solver, bundle_at, together_of
from ecs_physics.components.contacts import Load, Manifold
from ecs_physics.components.state import State
from ecs_physics.geometry.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import formula, helper, inlined, kernel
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
from ecs_physics.kernel.prefetch import ahead, prefetch, span_of
from ecs_physics.systems.solver.rows import gap_now, opening, shifts_of

_MANIFOLD, _POINT, _POINTS = span_of(Manifold), span_of(BundlePoint), span_of(Bundle, "points")
_LOCKED = 1e-6
"""A direction that gives less than this share of what the bodies give in their freest one is locked."""


@formula
def _give(response: Response, anchor: Vec3, u: Vec3, v: Vec3) -> float:
    """The speed along `u` that a point gains from a unit impulse along `v`."""
    return dot(u, response.linear * v) + dot(cross(anchor, u), response.angular @ cross(anchor, v))


@formula
def _friction_masses(a: Response, b: Response, centre_a: Vec3, centre_b: Vec3, normal: Vec3) -> tuple[Symmetric, float]:
    """The matrix from slip to the impulse that stops it, and a mass that overshoots in no direction."""
    u = perpendicular(normal)
    v = cross(normal, u)
    uu, uv, vv = (_give(a, centre_a, p, q) + _give(b, centre_b, p, q) for p, q in ((u, u), (u, v), (v, v)))
    most = maximum(uu, vv) + abs(uv)
    mass = select(most > _LOCKED * largest(a.linear + b.linear), reciprocal(most), 0.0)
    uu, uv, vv = uu * mass + 1e-4, uv * mass, vv * mass + 1e-4  # invertible even if one direction is locked
    mixed = outer(u + v) - outer(u) - outer(v)
    return (outer(u) * vv + outer(v) * uu - mixed * uv) * (mass * reciprocal(uu * vv - uv * uv)), mass


@inlined
def _prepare_points(solver: Solver, bundle: Bundle, manifolds: Manifold) -> None:
    counts, normal, a, b = manifolds.count, bundle.normal, bundle.response_a, bundle.response_b
    straight = dot(normal, (a.linear + b.linear) * normal)
    middle_a, middle = cross(bundle.centre_a, normal), cross(bundle.centre_b, normal)
    bundle.count, arms_a, arms_b, gives, points = 0, ZERO, ZERO, 0.0, 0.0
    for k in range(MOST_CONTACT_POINTS):
        present = counts > k
        if not any_lane(present):
            break
        arm, load, point = cross(manifolds.points[k].anchor, normal), manifolds.points[k].load, bundle.points[k]
        arm_a, arm_b = select(present, (arm - middle) + middle_a, 0.0), select(present, arm, 0.0)
        give = straight + dot(arm_a, a.angular @ arm_a) + dot(arm_b, b.angular @ arm_b)
        present &= give > _LOCKED * largest(a.linear + b.linear)
        point.arm_a, point.arm_b, point.lever = arm_a, arm_b, length(arm_b - middle)
        point.mass, point.impulse = select(present, 1.0 / give, 0.0), select(present, load.impulse, 0.0)
        point.gap, point.total, point.give = select(counts > k, load.gap, 0.0), 0.0, select(present, give, 0.0)
        arms_a, arms_b = arms_a + select(present, arm_a, 0.0), arms_b + select(present, arm_b, 0.0)
        bundle.count, gives, points = k + 1, gives + point.give, points + select(present, 1.0, 0.0)
    share = bundle.share = select(points > 1.0, 1.0 / points, 0.0)
    if bundle.count > 1:
        together, arm_a, arm_b = together_of(bundle), arms_a * share, arms_b * share
        together.arm_a, together.arm_b, together.point_give = arm_a, arm_b, gives * share * share
        give = straight + dot(arm_a, a.angular @ arm_a) + dot(arm_b, b.angular @ arm_b)
        together.give = maximum(give, 0.1 * together.point_give)  # the middle itself may be locked
    if bundle.bounces:
        velocity_a, velocity_b = (
            solver.masses[absolute(bundle.row_a)].initial,
            solver.masses[absolute(bundle.row_b)].initial,
        )
        for k in range(bundle.count):
            bundle.approach[k] = -opening(
                normal, bundle.points[k].arm_a, bundle.points[k].arm_b, velocity_a, velocity_b
            )


@helper
def _prepare(solver: Solver, bundle: Bundle, manifolds: Manifold) -> None:
    """`manifolds` is one manifold for each lane."""
    bundle.row_a, bundle.row_b = manifolds.row_a, manifolds.row_b
    a = bundle.response_a = solver.masses[maximum(bundle.row_a, 0)].response
    b = bundle.response_b = solver.masses[maximum(bundle.row_b, 0)].response
    normal, centres, material = manifolds.normal, manifolds.centres, manifolds.material
    bundle.normal, bundle.centre_a, bundle.centre_b = normal, centres.a, centres.b
    bundle.friction, bundle.conveyor = material.friction, manifolds.conveyor
    bundle.sliding, bundle.twisting = across(manifolds.sliding, normal), manifolds.twisting
    bundle.sticking_mass, bundle.sliding_mass = _friction_masses(a, b, centres.a, centres.b, normal)
    turning = a.angular + b.angular
    most = largest(absolute(turning) @ Vec3(1.0, 1.0, 1.0))
    twist = dot(normal, turning @ normal)
    bundle.twisting_mass = select(twist > _LOCKED * most, reciprocal(twist), 0.0)
    bundle.rolls, bundle.bounces = any_lane(material.rolling > 0.0), any_lane(material.restitution > 0.0)
    if bundle.rolls:
        bundle.rolling = select(material.rolling > 0.0, manifolds.rolling, ZERO)
        bundle.rolling_mass, bundle.rolling_lever = reciprocal(most), material.rolling
    if bundle.bounces:
        bundle.restitution = material.restitution
    _prepare_points(solver, bundle, manifolds)


@helper
def _follow_the_arc(solver: Solver, bundle: Bundle, dt: float) -> None:
    """With its anchor frozen, a turntable would carry its load along the tangent, and so slowly off the edge."""
    spin_a = solver.masses[maximum(-bundle.row_a, 0)].initial.angular
    spin_b = solver.masses[maximum(-bundle.row_b, 0)].initial.angular
    inward = cross(spin_a, cross(spin_a, bundle.centre_a)) - cross(spin_b, cross(spin_b, bundle.centre_b))
    bundle.conveyor += inward * (0.5 * dt)


@inlined
def _ask_for_manifolds(state: State, bundle: int) -> None:
    for lane in range(WIDTH):
        prefetch(state.manifolds[ahead(state.solver.rack.lanes, bundle * WIDTH, lane)], 0, _MANIFOLD)


@helper
def prepare_bundle(state: State, index: int) -> None:
    solver, bundle = state.solver, bundle_at(state.solver, index)
    _ask_for_manifolds(state, index + 1)
    prefetch(bundle_at(solver, index + 1), 0, _POINTS + _POINT)
    bundle.manifold = solver.rack.lanes[index * WIDTH + lane_numbers(bundle.manifold)]
    _prepare(solver, bundle, state.manifolds[bundle.manifold])
    if any_lane(minimum(bundle.row_a, bundle.row_b) < 0):
        _follow_the_arc(solver, bundle, state.settings.dt)
    if bundle.bounces:
        solver.bounces = True


@helper
def store_bundle(state: State, index: int) -> None:
    """Keep the impulses for the next warm start, and the gaps for as long as the manifolds are kept."""
    bundle = bundle_at(state.solver, index)
    _ask_for_manifolds(state, index + 1)
    manifolds = state.manifolds[bundle.manifold]
    shift_a, shift_b = shifts_of(state.solver, bundle)
    manifolds.sliding, manifolds.twisting = bundle.sliding, bundle.twisting
    if bundle.rolls:
        manifolds.rolling = bundle.rolling
    for k in range(bundle.count):
        point = bundle.points[k]
        manifolds.points[k].load = Load(gap_now(bundle, point, shift_a, shift_b), point.impulse, point.total)


@kernel
def store_bundles(state: State, start: int, stop: int) -> None:
    """After a bounce. Without one, the last sweep does it."""
    for index in range(start, stop):
        store_bundle(state, index)
