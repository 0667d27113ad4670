"""The one row through which every kernel reaches every table of a world.

It begins with what all stages share. Each component adds its tables when it registers, and each stage its scratch
rows, with `State.declare`.
"""

import functools
from typing import TYPE_CHECKING, Annotated

from ecs_physics.dynamics.body import BodyRow, MassRow
from ecs_physics.dynamics.contacts import EventRow, GraphRow, Manifold, Pair
from ecs_physics.dynamics.forces import ForceRow
from ecs_physics.dynamics.motions import Motions
from ecs_physics.dynamics.soft.rows import SoftTables
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.geometry.bvh import BVH
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.tables import BY_SLOT, PER_SLOT, Row, Table
from ecs_physics.kernel.thread_pool import ThreadPool
from ecs_physics.kernel.workers import Workers

if TYPE_CHECKING:
    from ecs_physics.components.area import AreaRow
    from ecs_physics.components.character_rows import CharacterRow
    from ecs_physics.components.clip_bounds import ClipBoundsRow
    from ecs_physics.components.collider import ColliderRow
    from ecs_physics.components.joint_frames import JointRow
    from ecs_physics.components.mover import MoverRow
    from ecs_physics.components.rigid_body import RigidBodyRow, TargetRow
    from ecs_physics.components.team import TeamRow
    from ecs_physics.components.transform import TransformRow
    from ecs_physics.components.vehicle_rows import VehicleRow
    from ecs_physics.components.velocity import VelocityRow
    from ecs_physics.dynamics.joints import JointAxes, JointConstraint
    from ecs_physics.dynamics.soft.rows import SoftBodyRow
    from ecs_physics.dynamics.wheels import WheelRow
    from ecs_physics.kernel.sparse import Sparse
    from ecs_physics.systems.bearers import Bearer
    from ecs_physics.systems.characters.rows import Touch
    from ecs_physics.systems.narrow_phase.rows import NarrowPhase
    from ecs_physics.systems.reshaping.rows import Reshaping
    from ecs_physics.systems.solver.articulations.rows import Articulations
    from ecs_physics.systems.solver.joints.edits import Steering
    from ecs_physics.systems.solver.joints.rows import JointSolver
    from ecs_physics.systems.solver.rows import Solver
    from ecs_physics.systems.solver.soft.rows import SoftSolver
    from ecs_physics.systems.solver.vehicles.rows import VehicleSolver
    from ecs_physics.systems.teams.rows import Crushing, Plan, Shove

BODY = 0b111
"""The bits of `Transform`, `Velocity` and `ClipBounds`, which come and go together."""
SOFT_BODY = 1 << 11

WAKE = 1
"""An edit that only wakes the body."""
REBUILD = 2
"""An edit that may change its mass, its bounds, whom it touches or how."""
UNDERIVED = 4
"""Its mass and bounds have not been worked out since the last edit."""
SLEEP = 8
"""Its last edit was to put it to sleep."""


class EntityRow(Row):
    id: Long  # never reused, so it is also the generation of the slot
    components: int  # a bit for each of the engine's own
    edits: int
    stepped: bool  # whether a step has seen it
    despawned: bool  # since the last step, which will free the slot
    parked: bool  # it is not `enabled`
    under: int  # the height field in whose ground it was last seen and left alone, or 0


ENTITY_ID, COMPONENT_BITS, EDITS = (Cell(EntityRow, name) for name in ("id", "components", "edits"))


class Clock(Row):
    _saved = True

    step_count: Long  # finished steps
    steps_left: Long  # in the running call, with the running step
    origin_time: float  # s; the time at `origin_step`, when dt last changed
    origin_step: Long
    origin_dt: float  # s; dt since then
    unstepped: float  # s; the accumulator of `advance`
    next_id: Long
    searches: Long  # numbers each team's search for a blocker
    linkages: Long  # and each search through joints
    planned_rows: int  # of the awake list, that the running step has searched for teams
    predicting: bool


class Counts(Row):
    _saved = True

    pairs: int
    contacts: int  # manifolds in the solver
    islands: int
    idle_pairs: int  # about how many of the active pairs may no longer belong in that list
    free_pair: int
    free_manifold: int
    moving_layers: Long  # of all the bodies that have ever been in the moving BVH
    moving_masks: Long
    soft_work: int  # how many awake bodies would take as long to solve as the awake soft bodies
    new_bounds: bool  # whether a body has clip bounds that are not in `moved` yet
    invalid: bool  # whether any body is
    fast: bool  # whether a body has moved far enough in this step to need the CCD pass
    fast_bullets: bool
    never_loaded: bool  # then no `once` of `forces` is read; whatever adds to one must clear this


class Features(Row):
    """What a world has had in it so far. It decides which kernels are compiled, and which passes can be skipped."""

    _saved = True

    kinds: Long  # a bit for each kind of convex shape
    dynamic_kinds: Long
    methods: Long  # a bit for each collision method that those call for
    moves: bool
    bounces: bool
    kinematic: bool
    followers: bool
    parking: bool
    materials: bool
    filters: bool  # one-way colliders, or children with a layer or a mask
    impacts: bool
    waivers: bool  # a contact rule has run
    dozing: bool  # a body has been told to sleep
    burial: bool  # a body has been found in the ground under a height field


class State(Row):
    _spare = 1 << 16

    settings: SettingsRow
    clock: Clock
    counts: Counts
    features: Features
    resume_at: Long  # where in its range a kernel that returns `NO_ROOM` is to go on
    geometry: Geometry
    motions: Motions
    soft: SoftTables
    time_scales: Annotated[Table[float], Role.LASTING]

    # Slot 0 stands for "none".
    entities: Annotated[Table[EntityRow], Role.LASTING, BY_SLOT]
    forces: Annotated[Table[ForceRow], Role.LASTING, BY_SLOT]
    bodies: Annotated[Table[BodyRow], Role.WORKING, BY_SLOT]
    masses: Annotated[Table[MassRow], Role.WORKING, BY_SLOT]
    graph: Annotated[Table[GraphRow], Role.WORKING, BY_SLOT]

    # Lists of slots.
    forced: Annotated[Table[int], Role.LASTING]
    free_slots: Annotated[Table[int], Role.WORKING, PER_SLOT]
    edited: Annotated[Table[int], Role.WORKING, PER_SLOT]
    underived: Annotated[Table[int], Role.WORKING, PER_SLOT]
    unindexed: Annotated[Table[int], Role.WORKING, PER_SLOT]  # whose clip bounds the BVHs have not seen
    awake: Annotated[Table[int], Role.WORKING, PER_SLOT]  # from entry 1, so that an index is a solver row
    moved: Annotated[Table[int], Role.WORKING, PER_SLOT]  # whose clip bounds the broad phase has not seen
    members: Annotated[Table[int], Role.SCRATCH, PER_SLOT]  # of the island or linkage being searched

    static_bvh: BVH
    moving_bvh: BVH
    pairs: Annotated[Table[Pair], Role.WORKING]
    active_pairs: Annotated[Table[int], Role.WORKING]  # those that are stale or have an awake body, and a few others
    near_pairs: Annotated[Table[int], Role.SCRATCH]  # the active ones that have contact points, or had them
    near_starts: Annotated[Table[int], Role.SCRATCH]  # for each of them and one more, how many manifolds come before
    joint_pairs: Annotated[Table[int], Role.SCRATCH]  # the active ones that stand for joints
    settled_joints: Annotated[Table[bool], Role.SCRATCH]  # by pair; see `activity.is_settled_joint`
    verdicts: Annotated[Table[int], Role.SCRATCH]  # what threads found in a list of pairs, for one thread to act on
    manifolds: Annotated[Table[Manifold], Role.WORKING]
    events: Annotated[Table[EventRow], Role.SCRATCH]
    pool: ThreadPool

    if TYPE_CHECKING:  # members that are declared elsewhere; only a type checker needs this list
        transforms: Table[TransformRow]
        velocities: Table[VelocityRow]
        clip_bounds: Table[ClipBoundsRow]
        colliders: Table[ColliderRow]
        rigid_bodies: Table[RigidBodyRow]
        targets: Sparse[TargetRow]
        teams: Sparse[TeamRow]
        areas: Sparse[AreaRow]
        movers: Sparse[MoverRow]
        characters: Sparse[CharacterRow]
        vehicles: Sparse[VehicleRow]
        wheels: Table[WheelRow]
        vehicle_solver: VehicleSolver
        joints: Sparse[JointRow]
        joint_constraints: Sparse[JointConstraint]
        joint_axes: Sparse[JointAxes]
        soft_bodies: Sparse[SoftBodyRow]
        soft_solver: SoftSolver
        by_id: Table[int]
        candidates: Table[int]
        narrow_phase: NarrowPhase
        reshaping: Reshaping
        touches: Table[Touch]
        bearers: Table[Bearer]
        plans: Table[Plan]
        steering: Steering
        active_teams: Table[int]
        shoves: Table[Shove]
        crushed: Table[Crushing]
        solver: Solver
        joint_solver: JointSolver
        articulations: Articulations
        resting: Table[int]

    @functools.cached_property
    def workers(self) -> Workers:
        return Workers(self.pool, self)


def new_state() -> State:
    state = State.allocate()
    state.entities.count = state.awake.count = state.pairs.count = state.manifolds.count = state.clock.next_id = 1
    state.counts.never_loaded = True
    state.time_scales.append(1.0)
    return state
