"""The one row through which every kernel reaches every table of a world."""

import functools
from typing import Annotated

from ecs_physics.components.area import AreaRow
from ecs_physics.components.chains import TeamRow
from ecs_physics.components.character import CharacterRow
from ecs_physics.components.clip_bounds import ClipBoundsRow
from ecs_physics.components.collider import ColliderRow
from ecs_physics.components.mover import Crushing, MoverRow, Plan, Shove
from ecs_physics.components.rigid_body import RigidBodyRow, TargetRow
from ecs_physics.dynamics.body import BodyRow, MassRow, TransformRow, VelocityRow
from ecs_physics.dynamics.contacts import EventRow, GraphRow, Job, Manifold, Pair, Seam
from ecs_physics.dynamics.forces import ForceRow
from ecs_physics.dynamics.joints import JointAxes, JointConstraint, JointRow
from ecs_physics.dynamics.motions import Motions
from ecs_physics.ecs.component import EntityRow
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.geometry.bvh import BVH
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.tables import PER_SLOT, Long, Role, Row, Table, tables_in
from ecs_physics.kernel.thread_pool import ThreadPool
from ecs_physics.kernel.workers import Workers
from ecs_physics.systems.solver.joints.rows import JointSolver
from ecs_physics.systems.solver.rows import Solver


class Clock(Row):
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
    pairs: int
    contacts: int  # manifolds in the solver
    islands: int
    free_pair: int
    free_manifold: int
    moving_layers: Long  # of all the bodies that have ever been in the moving tree
    moving_masks: Long
    methods: int  # a bit for each collision method that has jobs
    kinematic: bool  # whether the world has ever had a kinematic rigid body
    followers: bool  # or a bound one
    areas: bool  # or an area
    movers: bool
    characters: bool
    joints: bool
    invalid: bool  # whether any body is
    fast: bool  # whether a body has moved far enough in this step to need the continuous check


class State(Row):
    settings: SettingsRow
    clock: Clock
    counts: Counts
    geometry: Geometry
    motions: Motions
    time_scales: Annotated[Table[float], Role.STATE]

    # By entity slot. Slot 0 stands for "none".
    entities: Annotated[Table[EntityRow], Role.STATE, PER_SLOT]
    transforms: Annotated[Table[TransformRow], Role.STATE, PER_SLOT]
    velocities: Annotated[Table[VelocityRow], Role.STATE, PER_SLOT]
    clip_bounds: Annotated[Table[ClipBoundsRow], Role.STATE, PER_SLOT]
    colliders: Annotated[Table[ColliderRow], Role.STATE, PER_SLOT]
    rigid_bodies: Annotated[Table[RigidBodyRow], Role.STATE, PER_SLOT]
    targets: Annotated[Table[TargetRow], Role.STATE, PER_SLOT]
    teams: Annotated[Table[TeamRow], Role.STATE, PER_SLOT]
    areas: Annotated[Table[AreaRow], Role.STATE, PER_SLOT]
    movers: Annotated[Table[MoverRow], Role.STATE, PER_SLOT]
    characters: Annotated[Table[CharacterRow], Role.STATE, PER_SLOT]
    joints: Annotated[Table[JointRow], Role.STATE, PER_SLOT]
    joint_constraints: Annotated[Table[JointConstraint], Role.STATE, PER_SLOT]
    joint_axes: Annotated[Table[JointAxes], Role.STATE, PER_SLOT]
    forces: Annotated[Table[ForceRow], Role.STATE, PER_SLOT]
    bodies: Annotated[Table[BodyRow], Role.STATE, PER_SLOT]
    graph: Annotated[Table[GraphRow], Role.STATE, PER_SLOT]
    masses: Annotated[Table[MassRow], Role.CACHE, PER_SLOT]

    # Lists of slots.
    free_slots: Annotated[Table[int], Role.STATE, PER_SLOT]
    edited: Annotated[Table[int], Role.STATE, PER_SLOT]
    underived: Annotated[Table[int], Role.CACHE, PER_SLOT]
    unindexed: Annotated[Table[int], Role.CACHE, PER_SLOT]  # whose clip bounds the trees have not seen
    by_id: Annotated[Table[int], Role.SCRATCH]  # all bodies, for a user's compiled system
    forced: Annotated[Table[int], Role.STATE]
    awake: Annotated[Table[int], Role.STATE, PER_SLOT]  # from entry 1, so that an index is a solver row
    moved: Annotated[Table[int], Role.STATE, PER_SLOT]  # whose clip bounds the broad phase has not seen

    static_bvh: BVH
    moving_bvh: BVH
    pairs: Annotated[Table[Pair], Role.STATE]
    active_pairs: Annotated[Table[int], Role.STATE]  # those that are stale or have an awake body
    manifolds: Annotated[Table[Manifold], Role.STATE]
    events: Annotated[Table[EventRow], Role.SCRATCH]

    near_pairs: Annotated[Table[int], Role.SCRATCH]  # the active ones that have contact points, or had them
    joint_pairs: Annotated[Table[int], Role.SCRATCH]  # and those that stand for joints
    candidates: Annotated[Table[int], Role.SCRATCH]
    jobs: Annotated[Table[Job], Role.SCRATCH]
    refreshed: Annotated[Table[int], Role.SCRATCH]  # the pairs that had jobs
    seams: Annotated[Table[Seam], Role.SCRATCH]
    members: Annotated[Table[int], Role.SCRATCH, PER_SLOT]  # of the island being split
    resting: Annotated[Table[int], Role.SCRATCH, PER_SLOT]  # about to fall asleep
    plans: Annotated[Table[Plan], Role.SCRATCH, PER_SLOT]
    active_teams: Annotated[Table[int], Role.SCRATCH, PER_SLOT]  # their masters
    shoves: Annotated[Table[Shove], Role.SCRATCH]
    crushed: Annotated[Table[Crushing], Role.SCRATCH]
    solver: Solver
    joint_solver: JointSolver
    pool: ThreadPool

    @functools.cached_property
    def workers(self) -> Workers:
        return Workers(self.pool, self)

    def share(self, kernel: Kernel[["State", int, int]], start: int, stop: int, grain: int) -> int:
        """Run a kernel over a range whose items are independent, on the step's threads. Returns its greatest result."""
        if stop - start < 2 * grain:
            return kernel(self, start, stop)
        return self.workers.run(kernel, self, start, stop, grain)


def new_state() -> State:
    state = State.allocate()
    for _ in tables_in(state):  # a table gets its memory when first touched
        pass
    state.entities.count = state.awake.count = state.pairs.count = state.manifolds.count = state.clock.next_id = 1
    state.solver.loaded = 1
    state.time_scales.append(1.0)
    return state


def grow_wanted(state: State) -> None:
    """Give every table the room that a kernel asked for."""
    for _, table in tables_in(state):
        table.reserve(table.wanted)
    state.active_pairs.reserve(len(state.pairs.data))
