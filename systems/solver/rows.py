"""The solver's working memory, in float32. It is filled afresh in every step.

Body row 0 stands for all static bodies and for empty lanes. It is all zeros, and never written.
"""

from typing import Annotated

from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.maths import Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.prefetch import LINE
from ecs_physics.kernel.tables import PER_SLOT, Long, Role, Row, Single, Span, Table, Wide, overlay
from ecs_physics.kernel.values import Value, value_type

SIZES = 8


@value_type
class Scales(Value):
    linear: float
    angular: float


@value_type
class InverseMass(Value):
    """How a body answers an impulse. The inverse mass is by world axis, so that an axis can be locked."""

    linear: Vec3
    angular: Symmetric


class SolverBody(Row):
    """One cache line: all that the sweeps gather."""

    velocity: Single[Spatial]
    shift: Single[Spatial]  # travel, and the sum of small turns, since the step began
    turn: Single[Quat]  # since the step began


class SolverMass(Row):
    acceleration: Single[Spatial]
    damping: Single[Scales]  # the share that is left after a substep
    limits: Single[Scales]  # m/s and rad/s
    unpushed: Single[Spatial]  # the velocity that it would have now without the constraints of this substep
    gyroscopic: Single[float]  # 1 unless the gyroscopic term vanishes
    inverse_mass: Single[InverseMass]  # in world axes, as the step began
    inertia: Single[Symmetric]
    mass: Single[float]  # 0 unless dynamic
    initial: Single[Spatial]  # the velocity as the step began


class WidePoint(Row):
    arm_a: Wide[Vec3]  # m; anchor cross normal
    arm_b: Wide[Vec3]
    separation: Wide[float]  # m; as the step began
    mass: Wide[float]  # kg; 0 for a point that the lane does not have
    inverse_effective_mass: Wide[float]  # 1/kg; the inverse, or 0
    impulse: Wide[float]  # N s
    total: Wide[float]
    lever: Wide[float]  # m; from the centre of friction


class MeanPoint(Row):
    """The row that pushes equally at all of a manifold's points."""

    arm_a: Wide[Vec3]  # m; the mean of the points'
    arm_b: Wide[Vec3]
    inverse_effective_mass: Wide[float]  # 1/kg; at the middle
    mean_inverse_effective_mass: Wide[float]  # 1/kg; the mean of the points', times the bundle's `share`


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
    share: Wide[float]  # 1 over the number of points, if there are several; else 0
    points: Annotated[Span[WidePoint], MOST_CONTACT_POINTS + 1]  # after the last of several lies their `MeanPoint`
    rolling: Wide[Vec3]  # N m s
    rolling_mass: Wide[float]
    rolling_lever: Wide[float]  # m
    restitution: Wide[float]
    replayed: Wide[float]  # N s; the impulse of the first point when the step's impacts are played again
    grouped: Wide[float]  # 1 if a blow was passed on among its neighbours
    approach: Annotated[Span[Wide[float]], MOST_CONTACT_POINTS]  # m/s; as the step began, then the speed to leave at


class ImpactBody(Row):
    """A body while the step's impacts are played again."""

    velocity: Single[Spatial]
    grouped: Single[float]


class Colours(Row):
    """What a body has been given so far in this step's colouring."""

    taken: Long  # a bit for each ordinary colour
    overflow: int  # how many overflow colours it has passed


class ColouringEntry(Row):
    """A constraint on its way into a lane."""

    constraint: int
    a: int  # solver rows; 0 unless dynamic
    b: int
    size: int  # from 1 to SIZES; like sizes share bundles
    colour: int  # plus one; 0 for none yet


class Line(Row):
    words: Annotated[Span[int], LINE // 4]


class ConstraintBuffer(Row):
    """Bundles end to end, each cut off after the fields that it uses, so that a sweep reads dense memory."""

    lanes: Annotated[Table[int], Role.SCRATCH]  # the constraint for each lane of each bundle
    colour_ends: Annotated[Table[int], Role.SCRATCH]  # the bundle after each colour's last
    starts: Annotated[Table[int], Role.SCRATCH]  # each bundle's first line; one more entry lies beyond the count
    lines: Annotated[Table[Line], Role.SCRATCH]


class Solver(Row):
    bodies: Annotated[Table[SolverBody], Role.SCRATCH, PER_SLOT]
    masses: Annotated[Table[SolverMass], Role.SCRATCH, PER_SLOT]
    impact_bodies: Annotated[Table[ImpactBody], Role.SCRATCH, PER_SLOT]
    colours: Annotated[Table[Colours], Role.SCRATCH, PER_SLOT]
    entries: Annotated[Table[ColouringEntry], Role.SCRATCH]
    tally: Annotated[Table[int], Role.SCRATCH]
    buffer: ConstraintBuffer  # of manifolds
    bounces: bool  # whether any bundle can
    loaded: int  # body rows that are filled


@inlined
def wide_contact_at(solver: Solver, index: int) -> WideContact:
    return overlay(solver.buffer.lines[solver.buffer.starts[index]], WideContact)


@inlined
def mean_point_of(wide: WideContact) -> MeanPoint:
    return overlay(wide.points[wide.count], MeanPoint)
