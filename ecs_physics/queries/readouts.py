"""What the engine works out for a component, as numbers: for columns and for compiled systems."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.character import Character
from ecs_physics.components.character_rows import ground_of
from ecs_physics.components.clip_bounds import ClipBounds
from ecs_physics.components.joint import Joint
from ecs_physics.components.joint_frames import joint_reading
from ecs_physics.components.mover import Mover, progress_of
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.team import Team
from ecs_physics.components.vehicle import Vehicle
from ecs_physics.components.vehicle_rows import is_grounded, rpm_of, speed_of
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.state import State
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.touching import is_awake
from ecs_physics.ecs.value_rows import VectorRow
from ecs_physics.ecs.vectors import Vector
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Vec3
from ecs_physics.kernel.objects import Object, Python
from ecs_physics.kernel.tables import at

ANGLE, SWING, TRAVEL, MASS, PROGRESS, SLEEPING, GROUND, CROUCHING, BLOCKED, PARENT, MASTER = range(11)
LOW, HIGH, CENTRE, FORCE, TORQUE = range(11, 16)
GROUND_NORMAL, WALL_NORMAL, ON_WALL, ON_CEILING, SUBMERSION = range(16, 21)
SPEED, RPM, ON_WHEELS = range(21, 24)


class Readout(NamedTuple):
    code: int
    kind: type  # float, bool, `Vector` or `Entity`


READOUTS: dict[tuple[type, str], Readout] = {
    (ClipBounds, "min"): Readout(LOW, Vector),
    (ClipBounds, "max"): Readout(HIGH, Vector),
    (RigidBody, "mass"): Readout(MASS, float),
    (RigidBody, "center_of_mass"): Readout(CENTRE, Vector),
    (RigidBody, "sleeping"): Readout(SLEEPING, bool),
    (Team, "parent"): Readout(PARENT, Entity),
    (Team, "master"): Readout(MASTER, Entity),
    (Mover, "blocked"): Readout(BLOCKED, bool),
    (Mover, "progress"): Readout(PROGRESS, float),
    (Character, "ground"): Readout(GROUND, Entity),
    (Character, "grounded"): Readout(GROUND, bool),
    (Character, "crouching"): Readout(CROUCHING, bool),
    (Character, "ground_normal"): Readout(GROUND_NORMAL, Vector),
    (Character, "wall_normal"): Readout(WALL_NORMAL, Vector),
    (Character, "on_wall"): Readout(ON_WALL, bool),
    (Character, "on_ceiling"): Readout(ON_CEILING, bool),
    (Character, "submersion"): Readout(SUBMERSION, float),
    (Vehicle, "speed"): Readout(SPEED, float),
    (Vehicle, "rpm"): Readout(RPM, float),
    (Vehicle, "grounded"): Readout(ON_WHEELS, bool),
    (Joint, "angle"): Readout(ANGLE, float),
    (Joint, "swing"): Readout(SWING, float),
    (Joint, "travel"): Readout(TRAVEL, float),
    (Joint, "force"): Readout(FORCE, Vector),
    (Joint, "torque"): Readout(TORQUE, Vector),
}


@helper
def _whole_number(state: State, slot: int, code: int) -> int:
    if code == SLEEPING:
        return int(not is_awake(state, slot))
    if code == GROUND:
        return state.entities[ground_of(state, slot)].id
    if code == CROUCHING:
        return state.characters[slot].standing_shape
    if code == BLOCKED:
        return int(state.movers[slot].blocked)
    return state.entities[state.teams[slot].parent if code == PARENT else state.teams[slot].master].id


@helper
def _sensed(state: State, slot: int, code: int) -> Vec3:
    character = state.characters[slot]
    if code == GROUND_NORMAL:
        return select(ground_of(state, slot) != 0, character.ground_normal, ZERO)
    if code == WALL_NORMAL:
        return character.wall_normal
    touches = character.on_wall if code == ON_WALL else character.on_ceiling
    return Vec3(select(code == SUBMERSION, character.submersion, select(touches, 1.0, 0.0)), 0.0, 0.0)


@helper
def _value(state: State, slot: int, code: int) -> Vec3:
    """A single number is its x, and an entity is its id."""
    if code == ON_WHEELS:
        return Vec3(select(is_grounded(state, slot), 1.0, 0.0), 0.0, 0.0)
    if code >= SPEED:
        return Vec3(speed_of(state, slot) if code == SPEED else rpm_of(state.vehicles[slot]), 0.0, 0.0)
    if code >= GROUND_NORMAL:
        return _sensed(state, slot, code)
    if code <= TRAVEL:
        return Vec3(joint_reading(state, slot, code), 0.0, 0.0)
    if code == MASS:
        given = state.rigid_bodies[slot].mass
        return Vec3(select(given > 0.0, given, state.masses[slot].mass), 0.0, 0.0)
    if code == PROGRESS:
        motion = state.motions.rows[state.movers[slot].motion]
        return Vec3(progress_of(motion.kind, state.movers[slot].clock / motion.duration, motion.loop), 0.0, 0.0)
    if code < LOW:
        return Vec3(float(_whole_number(state, slot, code)), 0.0, 0.0)
    if code <= HIGH:
        return select(code == LOW, state.clip_bounds[slot].box.low, state.clip_bounds[slot].box.high)
    if code == CENTRE:
        return state.masses[slot].centre
    reaction = state.joint_constraints[slot].reaction
    return select(code == FORCE, reaction.linear, reaction.angular)


@direct
def read_out(python: Python, state: State, code: int, slots: int, count: int, readings: int) -> Object:
    """The bodies must be derived. It makes no use of `python`, so compiled systems call it too."""
    for index in range(count):
        at(readings + 24 * index, VectorRow).value = _value(state, peek(slots + 8 * index), code)
    return 0


def readout_column(store: Store, readout: Readout, slots: NDArray[np.int64]) -> NDArray[Any]:
    store.settle()
    readings = np.empty((len(slots), 3))
    read_out.call(store.address, readout.code, slots, len(slots), readings)
    if readout.kind is Vector:
        return readings
    return readings[:, 0].astype(np.int64 if readout.kind is Entity else readout.kind)
