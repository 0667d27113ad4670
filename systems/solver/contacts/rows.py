"""Wide contacts, and the Jacobian that all their points share. The symbols are those of `solver`.

A point's separation must not fall under 0. Its normal n, from A to B, and its arms r x n are frozen for the step:

    C = separation at the start + J (travel and turn since then)
    J = [-n, -arm_a, n, arm_b]
    K = n . (1 / m_a + 1 / m_b) n + arm_a . I_a^-1 arm_a + arm_b . I_b^-1 arm_b

C is then the integral of the very speed that the row constrains, so it feeds no energy in, and it is exact for
anything that rolls.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import Spatial, Symmetric, Vec3, dot
from ecs_physics.kernel.tables import Row, Span, overlay
from ecs_physics.systems.solver.impulses import apply_impulse
from ecs_physics.systems.solver.rows import Solver


class WidePoint(Row):
    arm_a: Wide[Vec3]  # m; anchor cross normal
    arm_b: Wide[Vec3]
    separation: Wide[float]  # m; as the step began
    mass: Wide[float]  # kg; the effective mass 1 / K, or 0 for a point that the lane does not have
    inverse_effective_mass: Wide[float]  # 1/kg; K, or 0
    impulse: Wide[float]  # N s
    total: Wide[float]
    lever: Wide[float]  # m; from the centre of friction


class MeanPoint(Row):
    """The row that pushes equally at all of a manifold's points."""

    arm_a: Wide[Vec3]  # m; the mean of the points'
    arm_b: Wide[Vec3]
    inverse_effective_mass: Wide[float]  # 1/kg; at the middle


class WideContact(Row):
    """One manifold in each lane. No two share a dynamic body. Unless it rolls or bounces, it ends with its points."""

    count: int  # the most points in any lane
    rolls: bool
    bounces: bool
    manifold: Wide[int]
    row_a: Wide[int]
    row_b: Wide[int]
    inverse_mass_a: Wide[InverseMass]
    inverse_mass_b: Wide[InverseMass]
    normal: Wide[Vec3]
    centre_a: Wide[Vec3]
    centre_b: Wide[Vec3]
    sliding: Wide[Vec3]  # N s
    twisting: Wide[float]  # N m s
    friction: Wide[float]
    conveyor: Wide[Vec3]
    sticking_mass: Wide[Symmetric]  # from slip to the impulse that stops it
    sliding_mass: Wide[float]
    twisting_mass: Wide[float]
    members: Wide[float]  # of the island
    share: Wide[float]  # 1 over the number of points, if there are several; else 0
    points: Annotated[Span[WidePoint], MOST_CONTACT_POINTS + 1]  # after the last of several lies their `MeanPoint`
    rolling: Wide[Vec3]  # N m s
    rolling_mass: Wide[float]
    rolling_lever: Wide[float]  # m
    restitution: Wide[float]
    replayed: Wide[float]  # N s; the impulse of the first point when the step's impacts are played again
    grouped: Wide[float]  # 1 if a blow was passed on among its neighbours
    approach: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]  # m/s; as the step began, then the speed to leave at


@inlined
def wide_contact_at(solver: Solver, index: int) -> WideContact:
    return overlay(solver.buffer.lines[solver.buffer.starts[index]], WideContact)


@inlined
def mean_point_of(wide: WideContact) -> MeanPoint:
    return overlay(wide.points[wide.count], MeanPoint)


@inlined
def is_firm(wide: WideContact) -> bool:
    """Whether only one body gives way. Such a contact has `FIRMNESS` times the frequency."""
    return (wide.row_a <= 0) | (wide.row_b <= 0)


@formula
def relative_normal_velocity(normal: Vec3, arm_a: Vec3, arm_b: Vec3, a: Spatial, b: Spatial) -> float:
    """J V, given velocities. Given shifts, the change of the separation."""
    return dot(normal, b.linear - a.linear) + (dot(arm_b, b.angular) - dot(arm_a, a.angular))


@inlined
def separation_now(wide: WideContact, point: WidePoint, shift_a: Spatial, shift_b: Spatial) -> float:
    return point.separation + relative_normal_velocity(wide.normal, point.arm_a, point.arm_b, shift_a, shift_b)


@inlined
def push_point(
    wide: WideContact, point: WidePoint | MeanPoint, impulse: float, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    return (
        a - apply_impulse(wide.inverse_mass_a, wide.normal, point.arm_a) * impulse,
        b + apply_impulse(wide.inverse_mass_b, wide.normal, point.arm_b) * impulse,
    )
