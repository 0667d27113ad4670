"""The algebra that every contact row shares.

A contact's directions and arms are frozen for the step, and its gap follows the bodies to first order:

    gap = gap at the start + n . (travel of B - travel of A) + arm_b . turn of B - arm_a . turn of A

where an arm is anchor x n. This is the integral of the very speed that the row constrains, so it feeds no energy
in, and it is exact for anything that rolls.
"""

from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.lanes import absolute, maximum
from ecs_physics.kernel.maths import Spatial, Vec3, dot
from ecs_physics.systems.solver.joints.rows import ChainJoint, WideJoint
from ecs_physics.systems.solver.rows import InverseMass, MeanPoint, Solver, WideContact, WidePoint


@formula
def apply_impulse(inverse_mass: InverseMass, linear: Vec3, angular: Vec3) -> Spatial:
    """The change of velocity from an impulse."""
    return Spatial(inverse_mass.linear * linear, inverse_mass.angular @ angular)


@formula
def relative_normal_velocity(normal: Vec3, arm_a: Vec3, arm_b: Vec3, a: Spatial, b: Spatial) -> float:
    """How much a point's gap opens: its speed, given velocities; its change, given shifts."""
    return dot(normal, b.linear - a.linear) + (dot(arm_b, b.angular) - dot(arm_a, a.angular))


@inlined
def separation_now(wide: WideContact, point: WidePoint, shift_a: Spatial, shift_b: Spatial) -> float:
    return point.separation + relative_normal_velocity(wide.normal, point.arm_a, point.arm_b, shift_a, shift_b)


@inlined
def velocities_of(solver: Solver, wide: WideContact | WideJoint | ChainJoint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(wide.row_a)].velocity, solver.bodies[absolute(wide.row_b)].velocity


@inlined
def shifts_of(solver: Solver, wide: WideContact | WideJoint | ChainJoint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(wide.row_a)].shift, solver.bodies[absolute(wide.row_b)].shift


@inlined
def set_velocities(solver: Solver, wide: WideContact | WideJoint, a: Spatial, b: Spatial) -> None:
    """Bodies that a lane must not push have a row under 1, so they are not written."""
    solver.bodies[maximum(wide.row_a, 0)].velocity = a
    solver.bodies[maximum(wide.row_b, 0)].velocity = b


@inlined
def push_point(
    wide: WideContact, point: WidePoint | MeanPoint, impulse: float, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    return (
        a - apply_impulse(wide.inverse_mass_a, wide.normal, point.arm_a) * impulse,
        b + apply_impulse(wide.inverse_mass_b, wide.normal, point.arm_b) * impulse,
    )
