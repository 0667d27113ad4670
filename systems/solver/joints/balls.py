"""Wide constraints of nothing but plain ball joints: the travel rows of `jacobians`, along the world's axes.

They round otherwise than the block of six, so such a joint never shares a wide constraint with another type. If it did,
its bits would depend on the lane width.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.lanes import absolute, minimum, reciprocal
from ecs_physics.kernel.maths import ONES, ZERO, Mat3, Spatial, Symmetric, Vec3, cross, length
from ecs_physics.kernel.prefetch import prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import Row, Span, overlay
from ecs_physics.systems.solver.impulses import Softness, apply_impulse, set_velocities, velocities_of
from ecs_physics.systems.solver.joints.jacobians import anchors_now, masked_inverse, relative_velocity
from ecs_physics.systems.solver.joints.prepare import fill_anchors, joints_in, keep_reaction
from ecs_physics.systems.solver.joints.rows import WideBall, wide_ball_at
from ecs_physics.systems.solver.kinds import RELAX, WARM_START, is_first_substep, is_last_substep
from ecs_physics.systems.solver.rows import Solver

_TO_WARM, _TO_PUSH, _TO_RELAX = span_of(WideBall, "mass"), span_of(WideBall, "start_arms"), span_of(WideBall)


class _Rows(Row):
    """With which a wide ball joint begins."""

    numbers: Annotated[Span[int], 2 * WIDTH]


@formula
def _point_inverse_mass(inverse_mass: InverseMass, arm: Vec3) -> Symmetric:
    """One body's part of K: 1 / m - [r]x I^-1 [r]x."""
    (xx, yy, zz), (yz, zx, xy) = (
        (part.x, part.y, part.z) for part in (inverse_mass.angular.diagonal, inverse_mass.angular.off)
    )
    x = arm.x
    y = arm.y
    z = arm.z
    turned = Mat3(*(cross(arm, column) for column in (Vec3(xx, xy, zx), Vec3(xy, yy, yz), Vec3(zx, yz, zz))))
    first, second = turned.z * y - turned.y * z, turned.x * z - turned.z * x
    diagonal = Vec3(first.x, second.y, turned.y.z * x - turned.x.z * y)
    return Symmetric(diagonal + inverse_mass.linear, Vec3(second.z, first.z, first.y))


@inlined
def _weigh(wide: WideBall) -> None:
    block = _point_inverse_mass(wide.inverse_mass_a, wide.arms.a) + _point_inverse_mass(
        wide.inverse_mass_b, wide.arms.b
    )
    wide.mass = masked_inverse(block, ONES, reciprocal(block.diagonal.x + block.diagonal.y + block.diagonal.z))


@inlined
def _ask_for_bodies(solver: Solver, wide: WideBall) -> None:
    rows = overlay(wide, _Rows).numbers
    for lane in range(2 * WIDTH):
        prefetch_row(solver.bodies, absolute(rows[lane]), 0, 1)


@inlined
def sweep_balls(state: State, index: int, kind: int, spring: Softness) -> None:
    solver, wide = state.solver, wide_ball_at(state.joint_solver, index)
    last = state.joint_solver.buffer.starts.count - 1
    following = wide_ball_at(state.joint_solver, minimum(index + 2, last))  # the very next would come too late
    is_new = kind == WARM_START and is_first_substep(state)
    if is_new:
        constraints = joints_in(state, index)
        fill_anchors(solver, wide, constraints)
        wide.arms, wide.error = wide.start_arms, wide.start_offset
        wide.impulse, wide.total = constraints.impulse.linear, ZERO
    elif kind == RELAX:
        wide.arms, wide.error = anchors_now(solver, wide)
    if is_new or kind == RELAX:
        prefetch(following, _TO_PUSH, _TO_RELAX)
        _weigh(wide)
    a, b = velocities_of(solver, wide)
    prefetch(following, 0, _TO_WARM)
    change = wide.impulse
    if kind != WARM_START:
        prefetch(following, _TO_WARM, _TO_PUSH)
        excess = relative_velocity(wide.arms, a, b).linear + wide.error * spring.bias_rate
        impulse = (wide.impulse - wide.mass @ excess) * spring.mass_scale
        change, wide.impulse = impulse - wide.impulse, impulse
    a = a - apply_impulse(wide.inverse_mass_a, change, cross(wide.arms.a, change))
    b = b + apply_impulse(wide.inverse_mass_b, change, cross(wide.arms.b, change))
    set_velocities(solver, wide, a, b)
    if not is_new:
        _ask_for_bodies(solver, wide_ball_at(state.joint_solver, minimum(index + 1, last)))
    if kind == RELAX:
        wide.total += wide.impulse
    if kind == RELAX and is_last_substep(state):
        constraints = joints_in(state, index)
        constraints.impulse, constraints.strain = Spatial(wide.impulse, ZERO), length(wide.error)
        keep_reaction(state, index, constraints, Spatial(wide.total, ZERO))
