"""The solver's working memory for joints, one in each lane."""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joint_parts import Drive
from ecs_physics.dynamics.joints import MOST_DOFS, AccumulatedImpulse, Winding
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.layouts import Wide
from ecs_physics.kernel.maths import Mat3, Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.prefetch import LINE, span_of
from ecs_physics.kernel.tables import Row, Span, overlay
from ecs_physics.systems.solver.rows import ConstraintBuffer


class WideDof(Row):
    pick: Wide[Spatial]
    drive: Wide[Drive]
    damping: Wide[float]
    accumulated: Wide[AccumulatedImpulse]
    lever: Wide[Spatial]  # the impulses on all six coordinates that move this one alone
    mass: Wide[float]  # kg or kg m²; 1 / K, or 0 for a degree of freedom that the lane does not have
    position: Wide[float]


class WideBall(Row):
    """For plain ball joints alone. The warm start, the push and the relaxing sweep each read more of it."""

    row_a: Wide[int]
    row_b: Wide[int]
    inverse_mass_a: Wide[InverseMass]
    inverse_mass_b: Wide[InverseMass]
    arms: Wide[Anchors]
    impulse: Wide[Vec3]
    mass: Wide[Symmetric]
    error: Wide[Vec3]
    start_arms: Wide[Anchors]
    start_offset: Wide[Vec3]
    total: Wide[Vec3]


class WideJoint(Row):
    """It ends at its last degree of freedom."""

    count: int  # the most degrees of freedom in any lane
    row_a: Wide[int]
    row_b: Wide[int]
    inverse_mass_a: Wide[InverseMass]
    inverse_mass_b: Wide[InverseMass]
    arms: Wide[Anchors]  # both to the tip's anchor
    impulse: Wide[Spatial]
    linear_mass: Wide[Symmetric]
    error: Wide[Spatial]  # of the locked coordinates
    start_arms: Wide[Anchors]
    start_offset: Wide[Vec3]
    total: Wide[Spatial]  # N s and N m s in the world, over the step
    rotation_a: Wide[Quat]
    rotation_b: Wide[Quat]
    locked: Wide[Spatial]
    length: Wide[float]
    winding: Wide[Winding]
    linear_axes: Wide[Mat3]
    angular_axes: Wide[Mat3]
    coupling: Wide[Mat3]
    angular_mass: Wide[Symmetric]
    dof_count: Wide[int]
    dofs: Annotated[Span[WideDof], MOST_DOFS]


class JointSolver(Row):
    buffer: ConstraintBuffer  # of joints, by their rows in `joint_constraints` and `joint_axes`, which are alike
    overloaded: bool  # whether any joint may have to break


State.declare(joint_solver=JointSolver)
_BALL_LINES = -(-span_of(WideBall) // LINE)


@inlined
def wide_joint_at(solver: JointSolver, index: int) -> WideJoint:
    return overlay(solver.buffer.lines[solver.buffer.starts[index]], WideJoint)


@inlined
def wide_ball_at(solver: JointSolver, index: int) -> WideBall:
    return overlay(wide_joint_at(solver, index), WideBall)


@inlined
def holds_only_balls(solver: JointSolver, index: int) -> bool:
    return solver.buffer.starts[index + 1] - solver.buffer.starts[index] == _BALL_LINES
