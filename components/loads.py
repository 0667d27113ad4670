"""Forces, torques and impulses on rigid bodies, from handles, columns and compiled systems alike."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics import forces
from ecs_physics.dynamics.body import DYNAMIC, world_inverse_inertia
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.touching import LoadLog, log_load, touch
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct, enter
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import ZERO, Spatial, Vec3, cross
from ecs_physics.kernel.objects import Object, Python, as_vector, new_flag
from ecs_physics.kernel.tables import Row, at, layout_of, push
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FARTHEST

FORCE, TORQUE, IMPULSE = range(3)
CALLS = (("apply_force", "force"), ("apply_torque", "torque"), ("apply_impulse", "impulse"))
BETWEEN_CALLS, BEFORE_MOVE, AFTER_MOVE = range(3)
LARGEST_LOAD = 1e18
LOAD = checks.Vector(-LARGEST_LOAD, LARGEST_LOAD)
NO_POINT = Vec3(math.nan, math.nan, math.nan)


class _Load(Row):
    slot: int
    vector: Vec3
    point: Vec3


_LOAD_DTYPE = layout_of(_Load).dtype
_LOAD_SIZE = _LOAD_DTYPE.itemsize


@helper
def load_once(state: State, slot: int, load: Spatial) -> None:
    state.forces[slot].once += load
    state.counts.never_loaded = False


@helper
def add_load(state: State, log: LoadLog, when: int, slot: int, kind: int, vector: Vec3, point: Vec3) -> None:
    """The bodies must be derived, and there must be room for one more in `forced` or the log."""
    body, row = state.bodies[slot], state.forces[slot]
    moment = cross(point - body.centre, vector) if is_set(point.x) else ZERO
    if state.entities[slot].parked or (kind == IMPULSE and body.motion != DYNAMIC):
        return
    if kind == IMPULSE:
        mass, velocity = state.masses[slot], state.velocities[slot]
        gain, character = vector * mass.free_axes.linear / mass.mass, state.characters[slot]
        scale = state.time_scales[character.time_group]  # a character takes it in its own time; 1 for any other
        velocity.linear += gain * scale
        if scale == 0.0:
            character.drift += gain
        if is_set(point.x):
            velocity.angular += world_inverse_inertia(mass, body.rotation) @ moment
    else:
        added = select(kind == TORQUE, Spatial(ZERO, vector), Spatial(vector, moment))
        if when == BEFORE_MOVE:
            log_load(state, log, slot)
        if when != BETWEEN_CALLS:
            load_once(state, slot, added)
        else:
            if forces.is_nothing(row.asked):
                push(state.forced, slot)
            row.asked += added
    touch(state, slot, WAKE)


@direct
def apply_one(
    python: Python, state: State, log: LoadLog, when: int, slot: int, kind: int, vector: Object, point: Object
) -> Object:
    given, where = as_vector(python, vector, LARGEST_LOAD), as_vector(python, point, FARTHEST)
    if not is_set(given.x) or not (point == python.none or is_set(where.x)):
        return 0
    if state.underived.count and (kind == IMPULSE or is_set(where.x)):
        return 0
    if state.forced.count == state.forced.capacity or log.entries.count == log.entries.capacity:
        return 0
    add_load(state, log, when, slot, kind, given, where)
    return new_flag(python, True)


@kernel
def apply_many(state: State, log: LoadLog, when: int, kind: int, loads: int, count: int) -> None:
    for index in range(count):
        each = at(loads + index * _LOAD_SIZE, _Load)
        add_load(state, log, when, each.slot, kind, each.vector, each.point)


KERNELS = enter, apply_one, apply_many, forces.hold, forces.release


def _prepare(host: Any, count: int, needs_mass: bool) -> None:
    load(KERNELS)
    if needs_mass:
        host.settle()
    for table in (host.state.forced, host.loads_before.entries):
        table.reserve(table.count + count)


def apply(host: Any, slot: int, kind: int, vector: Any, point: Any) -> None:
    host.disturbed = True
    when = host.stepping + host.moved
    if not (apply_one.address and apply_one.call(host.address, host.log_address, when, slot, kind, vector, point)):
        subject, name = CALLS[kind]
        vector = LOAD.check(vector, name, subject=subject)
        point = None if point is None else checks.POSITION.check(point, "point", subject=subject)
        _prepare(host, 1, kind == IMPULSE or point is not None)
        apply_one.call(host.address, host.log_address, when, slot, kind, vector, point)


def apply_to_all(host: Any, slots: NDArray[np.int64], kind: int, vectors: Any, points: Any) -> None:
    """Each has a checked row for each slot."""
    loads = np.zeros(len(slots), _LOAD_DTYPE)
    loads["slot"], loads["vector"], loads["point"] = slots, vectors, np.nan if points is None else points
    loads = loads[loads["vector"].any(axis=1)]  # a row of zeros lets its body sleep on
    _prepare(host, len(loads), kind == IMPULSE or points is not None)
    host.disturbed = True
    apply_many(host.state, host.loads_before, host.stepping + host.moved, kind, loads.ctypes.data, len(loads))
