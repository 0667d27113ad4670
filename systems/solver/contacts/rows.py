"""Wide contacts, and the Jacobian that all their points share. The symbols are those of `solver`.

A point's separation must not fall under 0. Its normal n, from A to B, and its arms r x n are frozen for the step:

    C = separation at the start + J (travel and turn since then)
    J = [-n, -arm_a, n, arm_b]
    K = n . (1 / m_a + 1 / m_b) n + arm_a . I_a^-1 arm_a + arm_b . I_b^-1 arm_b

C is then the integral of the very speed that the row constrains, so it feeds no energy in, and it is exact for
anything that rolls.

The points of a manifold share n, so their arms differ from those of its centre only by some x t + y u, with t and u the
tangents. So they act in a space of three *rates*: the centre's J V, and the tilting about t and u. A point's J V is
(1, x, y) . rates, and its impulse p is the *load* (1, x, y) p. They are solved in that space, and the bodies get the
sum of their loads. A lone point is at the centre, and all that concerns tilting is then zero and left out.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import X_AXIS, Spatial, Symmetric, Vec3, cross, dot
from ecs_physics.kernel.tables import Row, Span, overlay
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.impulses import apply_impulse
from ecs_physics.systems.solver.rows import Solver


@value_type
class Planar(Value):
    """A vector by its parts along the tangents."""

    t: float
    u: float


@value_type
class PlanarMatrix(Value):
    tt: float
    tu: float
    uu: float

    def __matmul__(self, v: Planar) -> Planar:
        return Planar(self.tt * v.t + self.tu * v.u, self.tu * v.t + self.uu * v.u)


class WidePoint(Row):
    separation: Wide[float]  # m; as the step began
    mass: Wide[float]  # kg; the effective mass 1 / K, or 0 for a point that the lane does not have
    impulse: Wide[float]  # N s
    total: Wide[float]
    arm: Wide[Planar]  # m; x and y


class Spread(Row):
    """What only manifolds of several points need."""

    response: Wide[Symmetric]  # from a load to the change of the rates
    tilted: Wide[Planar]  # rad; since the step began
    share: Wide[float]  # 1 over the number of points, if there are several; else 0
    mean_arm: Wide[Planar]  # m; of the row that pushes equally at all points
    mean_inverse_mass: Wide[float]  # 1/kg; its K
    twisting: Wide[float]  # N m s
    twisting_mass: Wide[float]


class WideContact(Row):
    """One manifold in each lane. No two share a dynamic body. Unless it rolls or bounces, it ends with its points."""

    count: int  # the most points in any lane
    rolls: bool
    bounces: bool
    row_a: Wide[int]
    row_b: Wide[int]
    inverse_mass_a: Wide[InverseMass]
    inverse_mass_b: Wide[InverseMass]
    normal: Wide[Vec3]
    centre_a: Wide[Vec3]
    centre_b: Wide[Vec3]
    parted: Wide[float]  # m; at the centre, since the step began
    tangent: Wide[Vec3]
    sliding: Wide[Planar]  # N s
    friction: Wide[float]
    conveyor: Wide[Planar]
    sticking_mass: Wide[PlanarMatrix]  # from slip to the impulse that stops it
    sliding_mass: Wide[float]
    members: Wide[float]  # of the island
    points: Annotated[Span[WidePoint], MOST_CONTACT_POINTS + 3]  # after the last of several lies their `Spread`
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
def spread_of(wide: WideContact) -> Spread:
    return overlay(wide.points[wide.count], Spread)


@inlined
def is_firm(wide: WideContact) -> bool:
    """Whether only one body gives way. Such a contact has `FIRMNESS` times the frequency."""
    return (wide.row_a <= 0) | (wide.row_b <= 0)


@formula
def relative_normal_velocity(normal: Vec3, arm_a: Vec3, arm_b: Vec3, a: Spatial, b: Spatial) -> float:
    """J V, given velocities. Given shifts, the change of the separation."""
    return dot(normal, b.linear - a.linear) + (dot(arm_b, b.angular) - dot(arm_a, a.angular))


@formula
def in_plane(normal: Vec3, tangent: Vec3, v: Vec3) -> Planar:
    return Planar(dot(tangent, v), dot(cross(normal, tangent), v))


@formula
def in_space(normal: Vec3, tangent: Vec3, v: Planar) -> Vec3:
    return tangent * v.t + cross(normal, tangent) * v.u


@formula
def planar_squared(v: Planar) -> float:
    return v.t * v.t + v.u * v.u


@formula
def rate_at(arm: Planar, rates: Vec3) -> float:
    return rates.x + (arm.t * rates.y + arm.u * rates.z)


@formula
def load_at(arm: Planar) -> Vec3:
    return Vec3(1.0, arm.t, arm.u)


@inlined
def rates_of(wide: WideContact, a: Spatial, b: Spatial) -> Vec3:
    normal = wide.normal
    parting = relative_normal_velocity(normal, cross(wide.centre_a, normal), cross(wide.centre_b, normal), a, b)
    tilting = in_plane(normal, wide.tangent, b.angular - a.angular) if wide.count > 1 else Planar(0.0, 0.0)
    return Vec3(parting, tilting.t, tilting.u)


@inlined
def push_contact(wide: WideContact, load: Vec3, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    normal = wide.normal
    turn_a, turn_b = cross(wide.centre_a, normal) * load.x, cross(wide.centre_b, normal) * load.x
    if wide.count > 1:
        tilt = in_space(normal, wide.tangent, Planar(load.y, load.z))
        turn_a, turn_b = turn_a + tilt, turn_b + tilt
    return (
        a - apply_impulse(wide.inverse_mass_a, normal * load.x, turn_a),
        b + apply_impulse(wide.inverse_mass_b, normal * load.x, turn_b),
    )


@inlined
def unit_load(wide: WideContact, k: int) -> Vec3:
    return load_at(wide.points[k].arm) if wide.count > 1 else X_AXIS


@inlined
def separation_now(wide: WideContact, k: int) -> float:
    parted = wide.parted
    if wide.count > 1:
        tilted = spread_of(wide).tilted
        parted = rate_at(wide.points[k].arm, Vec3(parted, tilted.t, tilted.u))
    return wide.points[k].separation + parted
