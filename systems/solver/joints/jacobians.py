"""The Jacobians of wide joints, found afresh in every substep. The symbols are those of `solver`.

Every joint has six coordinates: three travels of B's anchor from A's, along axes e, and a twist and two swings, whose
rates are along axes g. A ball joint locks the travels, a revolute joint (hinge) all but the twist, and a prismatic one
(slider) all but one travel. With x the bodies' centres:

    travel  C = e . (x_b + r_b - x_a - r_a)   J = [-e, -r_a x e, e, r_b x e]
    turn    C = the angle                      J = [0, -g, 0, g]
    K = J M^-1 J^T over the locked coordinates, which are solved together as one block of up to six

Where a travel is free, e turns with A, and so r_a reaches to B's anchor. A distance joint has e along the line between
its anchors, and C less its length.

A degree of freedom with a motor, a spring, friction or limits has a row too. With J_f its coordinate's Jacobian, the
part that the locks take up is removed first:

    J = J_f - J_f M^-1 J_locked^T K_locked^-1 J_locked

So a motor or a spring on a long arm feels the true inertia, and one sweep is enough for one joint.
"""

from typing import Any, Protocol

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joints import twist_and_swing, whole_angle, wound
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.kernel.decorators import formula, helper, inlined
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
from ecs_physics.systems.solver.impulses import Constraint, Softness, apply_impulse, shifts_of, softness
from ecs_physics.systems.solver.joints.rows import WideJoint
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.tuning import JOINT_DAMPING_RATIO, JOINT_STIFFNESS_SHARE


class Anchored(Constraint, Protocol):
    """A joint in a linkage, or one in each lane."""

    inverse_mass_a: InverseMass
    inverse_mass_b: InverseMass
    start_arms: Anchors
    start_offset: Vec3
    arms: Anchors


_WORLD = Mat3(X_AXIS, Y_AXIS, Z_AXIS)
_REGULARISER = 1e-6  # of the trace; keeps the block invertible where bodies have locked axes


@formula
def work(p: Spatial, q: Spatial) -> float:
    return dot(p.linear, q.linear) + dot(p.angular, q.angular)


@formula
def relative_velocity(arms: Anchors, a: Spatial, b: Spatial) -> Spatial:
    return Spatial(point_velocity(b, arms.b) - point_velocity(a, arms.a), b.angular - a.angular)


@formula
def _apply_to_both(arms: Anchors, of_a: InverseMass, of_b: InverseMass, load: Spatial) -> tuple[Spatial, Spatial]:
    """The changes of velocity from a world impulse on the tip, and its opposite on the base."""
    return (
        -apply_impulse(of_a, load.linear, cross(arms.a, load.linear) + load.angular),
        apply_impulse(of_b, load.linear, cross(arms.b, load.linear) + load.angular),
    )


@formula
def _response(arms: Anchors, of_a: InverseMass, of_b: InverseMass, load: Spatial) -> Spatial:
    """K times an impulse, in the world's axes."""
    return relative_velocity(arms, *_apply_to_both(arms, of_a, of_b, load))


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
def masked_inverse(block: Symmetric, locked: Vec3, scale: float) -> Symmetric:
    """The inverse of the locked rows and columns of a symmetric matrix, whose trace is near 1 / `scale`."""
    mask = outer(locked)
    return inverted(block * mask * scale + Symmetric(ONES - locked + _REGULARISER, ZERO)) * mask * scale


@formula
def _scale_of(columns: Mat3) -> float:
    return reciprocal(columns.x.x + columns.y.y + columns.z.z)


@formula
def _block_mass(
    arms: Anchors, of_a: InverseMass, of_b: InverseMass, linear: Mat3, angular: Mat3, locked: Spatial
) -> tuple[Symmetric, Mat3, Symmetric]:
    """K^-1, 6 by 6, in three pieces, by Schur's complement."""
    pushes = [
        _seen_from(linear, angular, _response(arms, of_a, of_b, Spatial(axis, ZERO)))
        for axis in (linear.x, linear.y, linear.z)
    ]
    turns = [
        _seen_from(linear, angular, _response(arms, of_a, of_b, Spatial(ZERO, axis)))
        for axis in (angular.x, angular.y, angular.z)
    ]
    straight = Mat3(*(each.linear for each in pushes))
    mixed = Mat3(*(each.linear for each in turns))
    round_ = Mat3(*(each.angular for each in turns))
    first = masked_inverse(symmetric(straight), locked.linear, _scale_of(straight))
    coupling, back = Mat3(first @ mixed.x, first @ mixed.y, first @ mixed.z), transposed(mixed)
    rest = round_ - Mat3(back @ coupling.x, back @ coupling.y, back @ coupling.z)
    return first, coupling, masked_inverse(symmetric(rest), locked.angular, _scale_of(round_))


@inlined
def in_world(wide: Any, impulse: Spatial) -> Spatial:
    return Spatial(wide.linear_axes @ impulse.linear, wide.angular_axes @ impulse.angular)


@inlined
def speeds_of(wide: WideJoint, a: Spatial, b: Spatial) -> Spatial:
    """J V: the rates of the six coordinates."""
    return _seen_from(wide.linear_axes, wide.angular_axes, relative_velocity(wide.arms, a, b))


@inlined
def push_joint(wide: Anchored, load: Spatial, a: Spatial, b: Spatial) -> tuple[Spatial, Spatial]:
    change_a, change_b = _apply_to_both(wide.arms, wide.inverse_mass_a, wide.inverse_mass_b, load)
    return a + change_a, b + change_b


@inlined
def locking_impulse(wide: Any, speeds: Spatial) -> Spatial:
    """What would give the locked coordinates these speeds."""
    linear = wide.linear_mass @ speeds.linear
    angular = wide.angular_mass @ (speeds.angular - transposed(wide.coupling) @ speeds.linear)
    return Spatial(linear - wide.coupling @ angular, angular)


@formula
def pick_at(pick: Spatial, position: Spatial) -> Spatial:
    """A cone's swing is along whichever way it has swung."""
    outward = Spatial(ZERO, unit(Vec3(0.0, position.angular.y, position.angular.z), Y_AXIS))
    return select(work(pick, pick) > 0.0, pick, outward)


@inlined
def weigh_locks(wide: Any) -> None:
    wide.linear_mass, wide.coupling, wide.angular_mass = _block_mass(
        wide.arms, wide.inverse_mass_a, wide.inverse_mass_b, wide.linear_axes, wide.angular_axes, wide.locked
    )


@inlined
def lever_of(wide: Any, pick: Spatial) -> tuple[Spatial, float]:
    """The impulses that move one coordinate alone, and its 1 / K; or 0 if it cannot move."""
    response = _response(wide.arms, wide.inverse_mass_a, wide.inverse_mass_b, in_world(wide, pick))
    response = _seen_from(wide.linear_axes, wide.angular_axes, response)
    lever = pick - locking_impulse(wide, response)
    inverse_effective_mass = work(lever, response)
    can_move = inverse_effective_mass > 10.0 * _REGULARISER * work(pick, response)
    return lever, select(can_move, 1.0 / inverse_effective_mass, 0.0)


@helper
def _aim_dofs(wide: WideJoint, position: Spatial) -> None:
    for k in range(wide.count):
        dof, present = wide.dofs[k], wide.dof_count > k
        pick = pick_at(dof.pick, position)
        lever, mass = lever_of(wide, pick)
        dof.lever, dof.mass = select(present, lever, 0.0), select(present, mass, 0.0)
        # Where it will be once the locks have closed. A position that the lever's speed is not the rate of flutters.
        dof.position = work(pick, position) + work(lever, wide.error)


@inlined
def measure_joint(solver: Solver, wide: Any, arms: Anchors, between: Vec3) -> Spatial:
    """Find its arms, axes and errors. Returns its six coordinates.

    Three locked travels are measured along the world's axes, so that their impulse does not spin with the base.
    """
    is_pinned = squared(wide.locked.linear) == 3.0
    wide.arms = Anchors(select(is_pinned, arms.a, arms.a + between), arms.b)
    base = compose(turn_of(solver, wide.row_a), wide.rotation_a)
    angles, angular = twist_and_swing(base, compose(turn_of(solver, wide.row_b), wide.rotation_b))
    linear = select(is_pinned, _WORLD, axes_of(base))
    distance = wide.length >= 0.0
    linear = Mat3(select(distance, unit(between, linear.x), linear.x), linear.y, linear.z)
    wide.linear_axes = linear
    wide.angular_axes = angular
    wide.winding = wound(wide.winding, angles.x)
    position = Spatial(transposed(linear) @ between, Vec3(whole_angle(wide.winding), angles.y, angles.z))
    wide.error = Spatial(position.linear - X_AXIS * select(distance, wide.length, 0.0), angles) * wide.locked
    return position


@inlined
def turn_of(solver: Solver, row: int) -> Quat:
    return select(row == 0, IDENTITY, solver.bodies[absolute(row)].turn)


@inlined
def anchors_now(solver: Solver, wide: Anchored) -> tuple[Anchors, Vec3]:
    """The arms, and the way from A's anchor to B's, after all that the bodies have moved since the step began."""
    (shift_a, shift_b), start = shifts_of(solver, wide), wide.start_arms
    arm_a = rotate(turn_of(solver, wide.row_a), start.a)
    arm_b = rotate(turn_of(solver, wide.row_b), start.b)
    between = wide.start_offset + (shift_b.linear - shift_a.linear) + ((arm_b - start.b) - (arm_a - start.a))
    return Anchors(arm_a, arm_b), between


@helper
def aim_joints(solver: Solver, wide: WideJoint, moved: bool) -> None:
    arms, between = anchors_now(solver, wide) if moved else (wide.start_arms, wide.start_offset)
    position = measure_joint(solver, wide, arms, between)
    weigh_locks(wide)
    _aim_dofs(wide, position)
