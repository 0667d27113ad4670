"""Works out what acts on each awake body in this step, and loads it into the solver's rows."""

from ecs_physics.components.rigid_body import RigidBodyRow
from ecs_physics.components.velocity import ARRIVED, FREE, spatial_of
from ecs_physics.dynamics.body import DYNAMIC, InverseMass, MassRow, Scales, inverse_on_free_axes, world_inertia
from ecs_physics.dynamics.contacts import GraphRow
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.maths import (
    IDENTITY,
    STILL,
    ZERO,
    Spatial,
    Symmetric,
    Vec3,
    kept_within,
    place,
    squared,
    to_rotation_vector,
    turn_between,
)
from ecs_physics.kernel.prefetch import AHEAD, LINE, prefetch, prefetch_line, span_of
from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, Assign, If, Pass, Stage
from ecs_physics.systems.bounds import DISTURBED, list_if_moved, predict_bodies
from ecs_physics.systems.solver import rows  # noqa: F401 (it declares `state.solver`)
from ecs_physics.tuning import BODY_BLOCK

_MASS, _DAMPING, _LEADER = span_of(MassRow), span_of(RigidBodyRow, "linear_damping"), span_of(GraphRow, "leader")
_NO_INERTIA = Symmetric(ZERO, ZERO)
_HARDEST, _FASTEST = 1e12, 1e7  # beyond any setting's cap; they only keep float32 from overflowing


@helper
def _steer(state: State, slot: int) -> None:
    """Set the velocity that takes a kinematic body to its target on time, or stop it there."""
    velocity = state.velocities[slot]
    target = state.targets[slot]
    body = state.bodies[slot]
    clock = state.clock
    body.unpredicted = True
    if velocity.steering == ARRIVED:
        velocity.linear = ZERO
        velocity.angular = ZERO
        velocity.steering = FREE
        return
    if not target.arrival:
        target.arrival = clock.step_count + clock.steps_left
    rate = 1.0 / (maximum(target.arrival - clock.step_count, 1) * state.settings.dt)
    velocity.linear = (place(target.pose, state.masses[slot].centre) - body.centre) * rate
    velocity.angular = to_rotation_vector(turn_between(body.rotation, target.pose.rotation)) * rate


@inlined
def _load_on(state: State, slot: int) -> Spatial:
    if state.counts.never_loaded and not state.forced.count:
        return STILL
    return state.forces[slot].once + state.forces[slot].held


@inlined
def acceleration_of(state: State, slot: int, inverse_mass: InverseMass, gravity: Vec3) -> Spatial:
    load = _load_on(state, slot)
    pull = gravity * state.masses[slot].free_axes.linear * state.masses[slot].gravity_scale
    return Spatial(
        kept_within(pull + inverse_mass.linear * load.linear, _HARDEST),
        kept_within(inverse_mass.angular @ load.angular, _HARDEST),
    )


@helper
def burden_of(state: State, slot: int) -> float:
    """How many times its own mass a loaded body is solved with, for a character that stands on it."""
    solved, own = state.solver.masses[state.bodies[slot].row].mass, state.masses[slot].mass
    return solved / own if solved > 1.001 * own else 1.0  # the solver's is float32


@helper
def damping_for(settings: SettingsRow, rates: Scales) -> Scales:
    return Scales(1.0, 1.0) / (rates * (settings.dt / settings.substeps) + 1.0)


@helper
def _load_dynamic(state: State, slot: int, row: int) -> None:
    settings = state.settings
    rigid = state.rigid_bodies[slot]
    mass = state.masses[slot]
    body = state.bodies[slot]
    heavy, velocity = state.solver.masses[row], state.velocities[slot]
    load, free = _load_on(state, slot), mass.free_axes
    if squared(load.linear) + squared(load.angular) > 0.0:
        body.unpredicted = True
        state.graph[slot].rest_time = state.graph[slot].steady_time = 0.0
    inertia = heavy.inertia = world_inertia(mass, body.rotation)
    heavy.inverse_mass = InverseMass(free.linear * (1.0 / mass.mass), inverse_on_free_axes(inertia, free.angular))
    heavy.acceleration = acceleration_of(state, slot, heavy.inverse_mass, settings.gravity)
    heavy.mass, heavy.gyroscopic = mass.mass, mass.anisotropic & (squared(free.angular) == 3.0)
    heavy.members = state.graph[state.graph[slot].leader].members
    velocity.linear, velocity.angular = (
        kept_within(velocity.linear * free.linear, _FASTEST),
        kept_within(velocity.angular * free.angular, _FASTEST),
    )
    heavy.damping = damping_for(settings, Scales(rigid.linear_damping, rigid.angular_damping))


@inlined
def _ask_for_rows(state: State, row: int) -> None:
    slot = state.awake[row]
    prefetch(state.bodies[slot], 0, 2 * LINE)
    prefetch(state.masses[slot], 0, _MASS)
    prefetch(state.solver.masses[row], 0, 2 * LINE)
    prefetch_line(state.solver.bodies[row], 0)
    prefetch_line(state.rigid_bodies[slot], _DAMPING)
    prefetch_line(state.velocities[slot], 0)
    prefetch_line(state.graph[slot], _LEADER)


@kernel
def load_bodies(state: State, start: int, stop: int) -> None:
    """Fill a range of solver rows."""
    unpredicted = False
    for row in range(start, stop):
        _ask_for_rows(state, minimum(row + AHEAD, state.awake.count - 1))
        slot = state.awake[row]
        moving = state.solver.bodies[row]
        heavy = state.solver.masses[row]
        moving.turn = IDENTITY
        if state.bodies[slot].motion == DYNAMIC:
            _load_dynamic(state, slot, row)
        else:
            heavy.inverse_mass, heavy.acceleration = InverseMass(ZERO, _NO_INERTIA), STILL
            heavy.inertia, heavy.damping = _NO_INERTIA, Scales(1.0, 1.0)
            heavy.mass = heavy.members = heavy.gyroscopic = 0.0
        moving.velocity = heavy.initial = spatial_of(state.velocities[slot])
        moving.shift = STILL
        unpredicted |= state.bodies[slot].unpredicted
    if unpredicted:
        state.solver.unpredicted = True


@helper
def reload_velocity(state: State, slot: int) -> None:
    """For a body that the solver has loaded already."""
    row = state.bodies[slot].row
    if 0 < row < state.solver.loaded:
        state.solver.bodies[row].velocity = state.solver.masses[row].initial = spatial_of(state.velocities[slot])


@kernel
def steer_bodies(state: State) -> None:
    for row in range(1, state.awake.count):
        if state.velocities[state.awake[row]].steering != FREE:
            _steer(state, state.awake[row])


@kernel
def list_moved(state: State) -> None:
    state.counts.new_bounds = False
    for row in range(1, state.awake.count):
        list_if_moved(state, state.awake[row])


LIST_MOVED = Pass(list_moved, when=STATE.counts.new_bounds)
_NEWCOMERS = STATE.solver.loaded, STATE.awake.count
LOAD_NEWCOMERS = If(
    STATE.awake.count > STATE.solver.loaded,
    [
        Assign(STATE.solver.unpredicted, 0),
        Pass(load_bodies, _NEWCOMERS, BODY_BLOCK),
        Pass(predict_bodies, _NEWCOMERS, BODY_BLOCK, argument=DISTURBED, when=STATE.solver.unpredicted),
        Assign(STATE.solver.loaded, STATE.awake.count),
        LIST_MOVED,
    ],
)
"""Loads the bodies that have woken since the others were loaded."""
STAGE = Stage(
    "setup",
    [Pass(steer_bodies, when=STATE.features.kinematic), Assign(STATE.solver.loaded, 1), LOAD_NEWCOMERS],
    when=all_of(STATE.features.moves, ANYTHING_AWAKE),
)
