"""The solver's working memory, in float32. It is filled afresh in every step.

Body row 0 stands for all static bodies and for empty lanes. It is all zeros, and never written.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass, Scales
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.layouts import Long, Role, Single
from ecs_physics.kernel.maths import Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.prefetch import LINE
from ecs_physics.kernel.tables import PER_SLOT, Row, Span, Table

SIZES = 8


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
    momentum_axis: Single[Vec3]  # if so, the direction of its angular momentum before this substep's constraints
    inverse_mass: Single[InverseMass]  # in world axes, as the step began
    inertia: Single[Symmetric]
    mass: Single[float]  # 0 unless dynamic
    members: Single[float]  # of its island, as the step began
    heaviest: Single[float]  # kg; of its island, if it is the leader and the masses differ widely
    initial: Single[Spatial]  # the velocity as the step began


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
    size: int  # from 1 to SIZES; like sizes share a wide constraint
    colour: int  # plus one; 0 for none yet


class Line(Row):
    words: Annotated[Span[int], LINE // 4]


class ConstraintBuffer(Row):
    """Wide constraints end to end, each cut off after the fields that it uses, so that a sweep reads dense memory."""

    lanes: Annotated[Table[int], Role.SCRATCH]  # the constraint for each lane of each
    colour_ends: Annotated[Table[int], Role.SCRATCH]  # the one after each colour's last
    starts: Annotated[Table[int], Role.SCRATCH]  # the first line of each; one more entry lies beyond the count
    lines: Annotated[Table[Line], Role.SCRATCH]


class Solver(Row):
    solved: int  # how many rows still have the `initial` velocities of the bodies in `awake`
    bodies: Annotated[Table[SolverBody], Role.SCRATCH, PER_SLOT]
    masses: Annotated[Table[SolverMass], Role.SCRATCH, PER_SLOT]
    impact_bodies: Annotated[Table[ImpactBody], Role.SCRATCH, PER_SLOT]
    colours: Annotated[Table[Colours], Role.SCRATCH, PER_SLOT]
    entries: Annotated[Table[ColouringEntry], Role.SCRATCH]
    tally: Annotated[Table[int], Role.SCRATCH]
    buffer: ConstraintBuffer  # of manifolds
    claimed: Annotated[Table[bool], Role.SCRATCH]  # by pair: it is solved exactly, and not in lanes. Empty if none is.
    claimed_manifolds: int
    bounces: bool  # whether any contact has restitution
    loaded: int  # body rows that are filled
    substep: int
    iteration: int


State.declare(solver=Solver)


@inlined
def is_claimed(solver: Solver, pair: int) -> bool:
    return solver.claimed.count > 0 and solver.claimed[pair]
