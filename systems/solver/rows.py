"""The solver's working memory, in float32. All of it can be filled afresh in any step.

Body row 0 stands for all static bodies and for empty lanes. It is all zeros, and never written.
"""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass, Scales
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.layouts import Long, Role, Single, Wide
from ecs_physics.kernel.maths import Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.prefetch import LINE
from ecs_physics.kernel.tables import PER_SLOT, Row, Span, Table, overlay

SIZES = 8


class SolverBody(Row):
    """One cache line: all that the sweeps gather."""

    velocity: Single[Spatial]
    shift: Single[Spatial]  # travel, and the sum of small turns, since the step began
    turn: Single[Quat]  # since the step began


class SolverMass(Row):
    """Two cache lines. Most constraints read only the first."""

    inverse_mass: Single[InverseMass]  # in world axes, as the step began
    members: Single[float]  # of its island, as the step began
    initial: Single[Spatial]  # the velocity as the step began
    acceleration: Single[Spatial]
    damping: Single[Scales]  # the share that is left after a substep
    inertia: Single[Symmetric]
    mass: Single[float]  # 0 unless dynamic
    gyroscopic: Single[float]  # 1 unless the gyroscopic term vanishes


class WideBody(Row):
    """What the substeps need to integrate consecutive rows, one in each lane. The first substep fills it."""

    acceleration: Wide[Spatial]
    damping: Wide[Scales]
    mass: Wide[float]
    unpushed: Wide[Spatial]  # the velocity that it would have now without the constraints of this substep
    gyroscopic: Wide[float]
    proportions: Wide[Symmetric]  # of its inertia; from here on, only if a lane is gyroscopic
    spin: Wide[Vec3]  # rad/s; before it tumbled in this substep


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

    constraint: int  # 0 for a gap
    a: int  # solver rows; 0 unless dynamic
    b: int
    size: int  # from 1 to SIZES; like sizes share a wide constraint
    colour: int  # plus one; 0 for none yet


class Line(Row):
    words: Annotated[Span[int], LINE // 4]


class Occupants(Row):
    constraints: Annotated[Span[int], WIDTH]  # for each lane of a wide constraint, or 0


class _WideOccupants(Row):
    constraints: Wide[int]


class ConstraintBuffer(Row):
    """Wide constraints end to end, each cut off after the fields that it uses, so that a sweep reads dense memory.

    Its layout follows from its entries alone, and is kept for as long as those stay the same.
    """

    entries: Annotated[Table[ColouringEntry], Role.SCRATCH]
    changed: bool  # whether an entry has, since it was laid out
    constraints: int  # entries that are no gaps
    keeps_least_apart: bool  # those of size 1 are solved by other code, so they share no wide constraint with the rest
    lanes: Annotated[Table[Occupants], Role.SCRATCH]
    colour_ends: Annotated[Table[int], Role.SCRATCH]  # the one after each colour's last
    starts: Annotated[Table[int], Role.SCRATCH]  # the first line of each; one more entry lies beyond the count
    lines: Annotated[Table[Line], Role.SCRATCH]


class Solver(Row):
    solved: int  # how many rows still have the `initial` velocities of the bodies in `awake`
    bodies: Annotated[Table[SolverBody], Role.SCRATCH, PER_SLOT]
    masses: Annotated[Table[SolverMass], Role.SCRATCH, PER_SLOT]
    wide_bodies: Annotated[Table[WideBody], Role.SCRATCH]
    heaviest: Annotated[Table[float], Role.SCRATCH, PER_SLOT]  # kg; in a leader's island, if the masses differ widely
    impact_bodies: Annotated[Table[ImpactBody], Role.SCRATCH, PER_SLOT]
    colours: Annotated[Table[Colours], Role.SCRATCH, PER_SLOT]
    tally: Annotated[Table[int], Role.SCRATCH]
    buffer: ConstraintBuffer  # of manifolds
    claimed: Annotated[Table[bool], Role.SCRATCH]  # by pair: it is solved exactly, and not in lanes. Empty if none is.
    claimed_manifolds: int
    bounces: bool  # whether any contact has restitution
    unpredicted: bool  # whether a body that has just been loaded is
    loaded: int  # body rows that are filled
    substep: int
    iteration: int


State.declare(solver=Solver)


@inlined
def is_claimed(solver: Solver, pair: int) -> bool:
    return solver.claimed.count > 0 and solver.claimed[pair]


@inlined
def constraints_in(buffer: ConstraintBuffer, index: int) -> int:
    """Those of a wide constraint, in lanes."""
    return overlay(buffer.lanes[index], _WideOccupants).constraints
