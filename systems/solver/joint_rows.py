"""The algebra of a joint in lanes. Its axes and arms are found afresh in every substep.

All locked coordinates are solved together, as one block of up to six. A freedom's row is first made independent of
that block, so a motor or a spring on a long arm feels the true inertia, and one sweep is enough for one joint.
"""

from ecs_physics.components.constraints import Response, Solver
from ecs_physics.components.contacts import Anchors
from ecs_physics.components.joint_bundles import ChainJoint, JointBundle
from ecs_physics.components.joint_rows import twist_and_swing, whole_angle, wound
from ecs_physics.components.settings import SettingsRow
from ecs_physics.kernel.jit import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, reciprocal, select
from ecs_physics.kernel.maths import (
    IDENTITY,
    ONES,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Mat3,
    Quat,
    Spatial,
    Symmetric,
    Vec3,
    axes_of,
    compose,
    cross,
    dot,
    inverted,
    outer,
    point_velocity,
    rotate,
    squared,
    transposed,
    unit,
)
from ecs_physics.systems.solver.rows import answer, shifts_of
from ecs_physics.systems.solver.sweeps import Softness, softness
from ecs_physics.tuning import JOINT_DAMPING_RATIO, JOINT_STIFFNESS_SHARE

_WORLD = Mat3(X_AXIS, Y_AXIS, Z_AXIS)
_GIVE = 1e-6  # of the trace; keeps the block invertible where bodies have locked axes


@formula
def work(p: Spatial, q: Spatial) -> float:
    return dot(p.linear, q.linear) + dot(p.angular, q.angular)


@formula
def _opening(arms: Anchors, a: Spatial, b: Spatial) -> Spatial:
    return Spatial(point_velocity(b, arms.b) - point_velocity(a, arms.a), b.angular - a.angular)


@formula
def _answers(arms: Anchors, of_a: Response, of_b: Response, load: Spatial) -> tuple[Spatial, Spatial]:
    """The changes of velocity from a world impulse on the tip, and its opposite on the base."""
    return (
        -answer(of_a, load.linear, cross(arms.a, load.linear) + load.angular),
        answer(of_b, load.linear, cross(arms.b, load.linear) + load.angular),
    )


@formula
def _gives(arms: Anchors, of_a: Response, of_b: Response, load: Spatial) -> Spatial:
    return _opening(arms, *_answers(arms, of_a, of_b, load))


@formula
def _seen_from(linear: Mat3, angular: Mat3, world: Spatial) -> Spatial:
    return Spatial(transposed(linear) @ world.linear, transposed(angular) @ world.angular)


@formula
def symmetric(columns: Mat3) -> Symmetric:
    return Symmetric(Vec3(columns.x.x, columns.y.y, columns.z.z), Vec3(columns.y.z, columns.z.x, columns.x.y))


@helper
def joint_softness(settings: SettingsRow) -> Softness:
    substep = settings.dt / settings.substeps
    return softness(JOINT_STIFFNESS_SHARE / substep, JOINT_DAMPING_RATIO, substep)


@formula
def _masked_inverse(block: Symmetric, locked: Vec3, scale: float) -> Symmetric:
    """The inverse of the locked rows and columns of a symmetric matrix, whose trace is near 1 / `scale`."""
    mask = outer(locked)
    return inverted(block * mask * scale + Symmetric(ONES - locked + _GIVE, ZERO)) * mask * scale


@formula
def _scale_of(columns: Mat3) -> float:
    return reciprocal(columns.x.x + columns.y.y + columns.z.z)


@formula
def _point_give(response: Response, arm: Vec3) -> Symmetric:
    """From an impulse at a point to that point's velocity."""
    (xx, yy, zz), (yz, zx, xy) = (
        (part.x, part.y, part.z) for part in (response.angular.diagonal, response.angular.off)
    )
    x, y, z = arm.x, arm.y, arm.z
    turned = Mat3(*(cross(arm, column) for column in (Vec3(xx, xy, zx), Vec3(xy, yy, yz), Vec3(zx, yz, zz))))
    first, second = turned.z * y - turned.y * z, turned.x * z - turned.z * x
    diagonal = Vec3(first.x, second.y, turned.y.z * x - turned.x.z * y)
    return Symmetric(diagonal + response.linear, Vec3(second.z, first.z, first.y))


@formula
def _ball_mass(arms: Anchors, of_a: Response, of_b: Response) -> Symmetric:
    block = _point_give(of_a, arms.a) + _point_give(of_b, arms.b)
    scale = reciprocal(block.diagonal.x + block.diagonal.y + block.diagonal.z)
    return _masked_inverse(block, ONES, scale)


@formula
def _block_mass(
    arms: Anchors, of_a: Response, of_b: Response, linear: Mat3, angular: Mat3, locked: Spatial
) -> tuple[Symmetric, Mat3, Symmetric]:
    """The 6 by 6 inverse in three pieces, by Schur's complement."""
    pushes = [
        _seen_from(linear, angular, _gives(arms, of_a, of_b, Spatial(axis, ZERO)))
        for axis in (linear.x, linear.y, linear.z)
    ]
    turns = [
        _seen_from(linear, angular, _gives(arms, of_a, of_b, Spatial(ZERO, axis)))
        for axis in (angular.x, angular.y, angular.z)
    ]
    straight, mixed, round_ = (
        Mat3(*(each.linear for each in pushes)),
        Mat3(*(each.linear for each in turns)),
        Mat3(*(each.angular for each in turns)),
    )
    first = _masked_inverse(symmetric(straight), locked.linear, _scale_of(straight))
    coupling, back = Mat3(first @ mixed.x, first @ mixed.y, first @ mixed.z), transposed(mixed)
    rest = round_ - Mat3(back @ coupling.x, back @ coupling.y, back @ coupling.z)
    return first, coupling, _masked_inverse(symmetric(rest), locked.angular, _scale_of(round_))


@inlined
def in_world(bundle: JointBundle, impulse: Spatial) -> Spatial:
    if not bundle.turns:
        return impulse
    return Spatial(bundle.linear_axes @ impulse.linear, bundle.angular_axes @ impulse.angular)


@inlined
def speeds_of(bundle: JointBundle, a: Spatial, b: Spatial) -> Spatial:
    """The rates of the six coordinates."""
    opening = _opening(bundle.arms, a, b)
    return _seen_from(bundle.linear_axes, bundle.angular_axes, opening) if bundle.turns else opening


@inlined
def push_joint(bundle: JointBundle | ChainJoint, load: Spatial, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    change_a, change_b = _answers(bundle.arms, bundle.response_a, bundle.response_b, load)
    return a + change_a, b + change_b


@inlined
def locking_impulse(bundle: JointBundle, speeds: Spatial) -> Spatial:
    """What would give the locked coordinates these speeds."""
    linear = bundle.linear_mass @ speeds.linear
    if not bundle.turns:
        return Spatial(linear, ZERO)
    angular = bundle.angular_mass @ (speeds.angular - transposed(bundle.coupling) @ speeds.linear)
    return Spatial(linear - bundle.coupling @ angular, angular)


@helper
def _aim_freedoms(bundle: JointBundle, position: Spatial) -> None:
    outward = Spatial(ZERO, unit(Vec3(0.0, position.angular.y, position.angular.z), Y_AXIS))
    for k in range(bundle.count):
        freedom = bundle.freedoms[k]
        pick = select(work(freedom.pick, freedom.pick) > 0.0, freedom.pick, outward)
        gives = _gives(bundle.arms, bundle.response_a, bundle.response_b, in_world(bundle, pick))
        gives = _seen_from(bundle.linear_axes, bundle.angular_axes, gives)
        lever = pick - locking_impulse(bundle, gives)
        give, present = work(lever, gives), bundle.freedom_count > k
        freedom.mass = select(present & (give > 10.0 * _GIVE * work(pick, gives)), 1.0 / give, 0.0)
        # Where it will be once the locks have closed. A position that the lever's speed is not the rate of flutters.
        freedom.lever, freedom.position = select(present, lever, 0.0), work(pick, position) + work(lever, bundle.error)


@helper
def _aim_frames(bundle: JointBundle, base: Quat, tip: Quat, between: Vec3) -> None:
    """Three locked travels are measured along the world's axes, so that their impulse does not spin with the base."""
    angles, angular = twist_and_swing(base, tip)
    linear, distance = select(squared(bundle.locked.linear) == 3.0, _WORLD, axes_of(base)), bundle.length >= 0.0
    linear = Mat3(select(distance, unit(between, linear.x), linear.x), linear.y, linear.z)
    bundle.linear_axes, bundle.angular_axes, bundle.winding = linear, angular, wound(bundle.winding, angles.x)
    position = Spatial(transposed(linear) @ between, Vec3(whole_angle(bundle.winding), angles.y, angles.z))
    bundle.error = Spatial(position.linear - X_AXIS * select(distance, bundle.length, 0.0), angles) * bundle.locked
    bundle.linear_mass, bundle.coupling, bundle.angular_mass = _block_mass(
        bundle.arms, bundle.response_a, bundle.response_b, linear, angular, bundle.locked
    )
    _aim_freedoms(bundle, position)


@inlined
def _turn_of(solver: Solver, row: int) -> Quat:
    return select(row == 0, IDENTITY, solver.bodies[absolute(row)].turn)


@inlined
def anchors_now(solver: Solver, bundle: JointBundle | ChainJoint) -> tuple[Anchors, Vec3]:
    """The arms, and the way from A's anchor to B's, after all that the bodies have moved since the step began."""
    (shift_a, shift_b), start = shifts_of(solver, bundle), bundle.start_arms
    arm_a, arm_b = rotate(_turn_of(solver, bundle.row_a), start.a), rotate(_turn_of(solver, bundle.row_b), start.b)
    between = bundle.start_offset + (shift_b.linear - shift_a.linear) + ((arm_b - start.b) - (arm_a - start.a))
    return Anchors(arm_a, arm_b), between


@helper
def aim_joints(solver: Solver, bundle: JointBundle, moved: bool) -> None:
    arms, between = anchors_now(solver, bundle) if moved else (bundle.start_arms, bundle.start_offset)
    if bundle.turns:
        bundle.arms = Anchors(select(squared(bundle.locked.linear) == 3.0, arms.a, arms.a + between), arms.b)
        base = compose(_turn_of(solver, bundle.row_a), bundle.rotation_a)
        _aim_frames(bundle, base, compose(_turn_of(solver, bundle.row_b), bundle.rotation_b), between)
    else:
        bundle.arms, bundle.error = arms, Spatial(between, ZERO)
        bundle.linear_mass = _ball_mass(arms, bundle.response_a, bundle.response_b)
