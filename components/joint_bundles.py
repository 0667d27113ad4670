"""The solver's working memory for joints, one in each lane."""

from typing import Annotated

from ecs_physics.components.constraints import Rack, Response
from ecs_physics.components.contacts import Anchors
from ecs_physics.components.joint_parts import Drive
from ecs_physics.components.joint_rows import MOST_FREEDOMS, Effort, Winding
from ecs_physics.kernel.jit import inlined
from ecs_physics.kernel.maths import Mat3, Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.tables import PER_SLOT, Role, Row, Span, Table, Wide, overlay


class BundleFreedom(Row):
    pick: Wide[Spatial]
    drive: Wide[Drive]
    effort: Wide[Effort]
    lever: Wide[Spatial]  # the impulses on all six coordinates that move this one alone
    mass: Wide[float]  # kg or kg m²; 0 for a freedom that the lane does not have
    position: Wide[float]


class JointBundle(Row):
    """It ends at its last freedom, or at `link` if all its joints are plain ball joints."""

    count: int  # the most freedoms in any lane
    turns: bool  # whether any lane has more to it than a ball joint
    row_a: Wide[int]
    row_b: Wide[int]
    response_a: Wide[Response]
    response_b: Wide[Response]
    arms: Wide[Anchors]  # both to the tip's anchor
    impulse: Wide[Spatial]
    linear_mass: Wide[Symmetric]
    error: Wide[Spatial]  # of the locked coordinates
    start_arms: Wide[Anchors]
    start_offset: Wide[Vec3]
    total: Wide[Spatial]  # N s and N m s in the world, over the step
    link: Wide[int]

    rotation_a: Wide[Quat]
    rotation_b: Wide[Quat]
    locked: Wide[Spatial]
    length: Wide[float]
    winding: Wide[Winding]
    linear_axes: Wide[Mat3]
    angular_axes: Wide[Mat3]
    coupling: Wide[Mat3]
    angular_mass: Wide[Symmetric]
    freedom_count: Wide[int]
    freedoms: Annotated[Span[BundleFreedom], MOST_FREEDOMS]


class ChainJoint(Row):
    """A joint of a chain that is solved exactly. Its body B is the next one's A."""

    slot: int
    row_a: int
    row_b: int
    sign: float  # -1 if A is the joint's tip
    length: float  # m; negative unless it is a rod or a rope, which holds along one line only
    rope: bool  # it can only pull
    slack: bool
    line: Vec3  # of a rod, from A to B
    response_a: Response
    response_b: Response
    start_arms: Anchors
    start_offset: Vec3
    arms: Anchors
    error: Vec3  # m
    give: float  # 1/kg
    mass: Symmetric  # with all the joints before it holding
    shares: Mat3  # from its impulse to the one that the joint before must add
    wanted: Vec3  # m/s
    impulse: Vec3  # N s; on B
    total: Vec3


class JointSolver(Row):
    rack: Rack  # of joints, by slot
    overloaded: bool  # whether any joint may have to break
    chain_starts: Annotated[Table[int], Role.SCRATCH, PER_SLOT]  # edges that lead into a run of bodies with two joints
    chain_ends: Annotated[Table[int], Role.SCRATCH]  # the row after each chain's last
    chained: Annotated[Table[ChainJoint], Role.SCRATCH]


@inlined
def joint_bundle_at(solver: JointSolver, index: int) -> JointBundle:
    return overlay(solver.rack.lines[solver.rack.starts[index]], JointBundle)
