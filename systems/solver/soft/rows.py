"""What the soft solver works out afresh in every step."""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.soft.rows import Eight, Particle, Vectors
from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Role, Single
from ecs_physics.kernel.maths import Spatial, Symmetric, Vec3
from ecs_physics.kernel.runs import Run
from ecs_physics.kernel.tables import Row, Table


class Job(Row):
    """A soft body in this step. It has the same number as the body's row."""

    searched: bool  # its contacts have been found
    partners: Run
    contacts: Run
    immersed: bool  # it reaches into an area, and `media` has its particles
    has_live_anchors: bool  # one of its anchors gives way, or is gone
    substeps: int  # its own, in each of the world's
    turns: int  # each hinge is solved in one of so many substeps
    is_adrift: bool  # it holds a gas, and has no anchors
    inverse_inertia: Symmetric  # 1/m²; if so
    is_anchored: bool  # it has a pin, or a holder that does not give way
    steady: Vec3  # m/s; the velocity that damping leaves alone
    hysteresis: float  # s/m; what a body that it throws back is spared of the push, for each m/s
    pace: float  # the scale of its time
    stretch: float  # 1/(kg m²); an edge's compliance over the square of its substep, for a softness of 1
    shear: float
    bend: float
    hinge_floor: float  # a hinge undoes at most one part in so many of its error at once
    tether: float  # the same; 0 if it has none
    heaviest_anchor: float  # kg; the cloth's pull would not move a heavier one by enough for float32 to measure


class Partner(Row):
    """A body that a soft body may touch in this step. The rest is a copy of its solver row during one substep."""

    slot: int
    yields: bool  # the soft body may push it
    velocity: Spatial
    initial: Spatial
    shift: Spatial
    inverse_mass: InverseMass


class SoftContact(Row):
    """Keeps a weighted mean of three particles in front of a plane that moves with a partner."""

    a: int  # rows of `particles`; all the same for a particle alone
    b: int
    c: int
    partner: int
    weights: Single[Vec3]
    normal: Single[Vec3]  # out of the partner
    level: float  # m; of the plane along that, as the step began
    overlap: Single[float]  # m; as the step began
    arm: Single[Vec3]  # m; from the partner's centre of mass
    belt: Single[Vec3]  # m/s; of a conveyor's surface
    friction: Single[float]
    share: Single[float]  # 1, or 0 if a mask keeps the particles from being pushed


class Hold(Row):
    """An attached particle during one substep. It has the same number as its anchor."""

    point: Vec3  # m; of the anchor, as a particle's position
    arm: Vec3  # m
    velocity: Vec3  # m/s; of the body there
    mass: float  # kg; what the spring is worth in one of the soft body's substeps, or 0 if the body does not give way
    pull: Vec3  # kg m; that mass times the spring's stretch, summed over those substeps


class Medium(Row):
    """What surrounds one particle."""

    gravity: Single[Vec3]  # m/s²
    damping: Single[float]  # 1/s
    flow: Single[Vec3]  # m/s
    density: Single[float]  # kg/m³; of an area's fluid, or 0
    drag: Single[float]  # kg/m³; the density of the fluid or the air, times its drag coefficient
    depth: Single[float]  # m; under the surface
    gravity_open: Single[float]  # 1 while areas of lower priority, and the world, still count
    damping_open: Single[float]
    last: int  # the slot of the last area that it was found in
    fluid: int  # and of the one whose fluid counts


class Loads(Row):
    """What acts on a block's particles throughout the step."""

    acceleration: Vectors
    flow: Eight[Vec3]
    normal: Eight[Vec3]
    across: Eight[float]  # the share of its velocity through the fluid, along the normal, that a substep takes
    along: Eight[float]  # and the share of all of it
    start: Vectors  # the positions as a substep began


class SoftSolver(Row):
    jobs: Annotated[Table[Job], Role.SCRATCH]
    awake: Annotated[Table[int], Role.SCRATCH]  # numbers of jobs
    alone: Annotated[Table[int], Role.SCRATCH]  # those that push no body, and so may run side by side
    coupled: Annotated[Table[int], Role.SCRATCH]  # the others
    near: Annotated[Table[int], Role.SCRATCH]  # the slots that a search has found
    children: Annotated[Table[int], Role.SCRATCH]
    partners: Annotated[Table[Partner], Role.SCRATCH]
    contacts: Annotated[Table[SoftContact], Role.SCRATCH]
    holds: Annotated[Table[Hold], Role.SCRATCH]
    media: Annotated[Table[Medium], Role.SCRATCH]  # this and the next have the numbers of `particles`
    areas: Annotated[Table[Single[Particle]], Role.SCRATCH]  # m²; the outward area that each stands for, as a position
    loads: Annotated[Table[Loads], Role.SCRATCH]  # and this those of `blocks`


State.declare(soft_solver=SoftSolver)
