"""The algebra that every contact row shares.

A contact's directions and arms are frozen for the step, and its gap follows the bodies to first order:

    gap = gap at the start + n . (travel of B - travel of A) + arm_b . turn of B - arm_a . turn of A

where an arm is anchor x n. This is the integral of the very speed that the row constrains, so it feeds no energy
in, and it is exact for anything that rolls.
"""

from ecs_physics.components.constraints import Bundle, BundlePoint, Response, Solver, Together
from ecs_physics.components.joint_bundles import ChainJoint, JointBundle
from ecs_physics.kernel.jit import formula, inlined
from ecs_physics.kernel.lanes import absolute, maximum
from ecs_physics.kernel.maths import Spatial, Vec3, dot


@formula
def answer(response: Response, linear: Vec3, angular: Vec3) -> Spatial:
    """The change of velocity from an impulse."""
    return Spatial(response.linear * linear, response.angular @ angular)


@formula
def opening(normal: Vec3, arm_a: Vec3, arm_b: Vec3, a: Spatial, b: Spatial) -> float:
    """How much a point's gap opens: its speed, given velocities; its change, given shifts."""
    return dot(normal, b.linear - a.linear) + (dot(arm_b, b.angular) - dot(arm_a, a.angular))


@inlined
def gap_now(bundle: Bundle, point: BundlePoint, shift_a: Spatial, shift_b: Spatial) -> float:
    return point.gap + opening(bundle.normal, point.arm_a, point.arm_b, shift_a, shift_b)


@inlined
def velocities_of(solver: Solver, bundle: Bundle | JointBundle | ChainJoint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(bundle.row_a)].velocity, solver.bodies[absolute(bundle.row_b)].velocity


@inlined
def shifts_of(solver: Solver, bundle: Bundle | JointBundle | ChainJoint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(bundle.row_a)].shift, solver.bodies[absolute(bundle.row_b)].shift


@inlined
def set_velocities(solver: Solver, bundle: Bundle | JointBundle, a: Spatial, b: Spatial) -> None:
    """Bodies that a lane must not push have a row under 1, so they are not written."""
    solver.bodies[maximum(bundle.row_a, 0)].velocity = a
    solver.bodies[maximum(bundle.row_b, 0)].velocity = b


@inlined
def push_point(
    bundle: Bundle, point: BundlePoint | Together, impulse: float, a: Spatial, b: Spatial
) -> tuple[Spatial, Spatial]:
    return (
        a - answer(bundle.response_a, bundle.normal, point.arm_a) * impulse,
        b + answer(bundle.response_b, bundle.normal, point.arm_b) * impulse,
    )
