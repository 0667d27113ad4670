"""One ray, sweep or overlap, with nothing but a kernel's own stack: for direct calls and for compiled systems."""

import math
from typing import Annotated

from ecs_physics.components.collider import ALL
from ecs_physics.ecs.places import normalise
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import material_at, material_for_ray
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import is_set, minimum
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import HUGE, IDENTITY, ZERO, Pose, Vec3, length, squared
from ecs_physics.kernel.objects import (
    Numbers,
    Object,
    Python,
    as_real,
    as_vector,
    class_of,
    new_flag,
    new_quaternion,
    new_real,
    new_tuple,
    new_vector,
    new_whole,
    quaternion_in,
    read_reals,
)
from ecs_physics.kernel.tables import Row, Span, address_of, at, push, scratch
from ecs_physics.queries.search import Found, Search
from ecs_physics.validation.checks import AMOUNT, FARTHEST, NOTHING

LONGEST_SWEEP = 1e6
SHORTEST_RAY = 1e-150  # the length of a direction
MOST_IGNORED = 16
_FEW_TOUCHES = 256
_WHOLE_TURN, _WIDEST_MARGIN = math.tau, float(AMOUNT.high)


class Entries(Row):
    """Addresses: of a world's state, and of the kernels that search it, or 0 for one that is not loaded."""

    state: Long
    cast_ray: Long
    find_touches: Long
    cast_shape: Long
    sweep_shape: Long
    find_closest: Long


class _Touches(Row):
    items: Annotated[Span[Found], _FEW_TOUCHES]


class _Ignored(Row):
    items: Annotated[Span[int], MOST_IGNORED]


class Room(Row):
    """For the tables of a search that is on the stack."""

    found: _Touches
    ignored: _Ignored


@helper
def packed_filter(mask: int, spared: int, areas: bool, static: bool, relatives: bool) -> int:
    return mask | areas << 32 | static << 33 | relatives << 34 | spared << 35


EVERYTHING = packed_filter(ALL, 0, False, True, False)


@helper
def _set_filter(search: Search, packed: int) -> None:
    search.mask, search.spared = packed & ALL, packed >> 35
    search.areas, search.static = packed >> 32 & 1 != 0, packed >> 33 & 1 != 0
    search.relatives = packed >> 34 & 1 != 0
    search.ignored.count = 0


@helper
def shoot(entries: Entries, search: Search, packed: int, origin: Vec3, direction: Vec3, reach: float) -> int:
    _set_filter(search, packed)
    return send_ray(entries, search, origin, direction, reach, 0)


@helper
def send_ray(entries: Entries, search: Search, origin: Vec3, direction: Vec3, reach: float, every: int) -> int:
    ray = search.ray
    ray.origin, ray.direction = origin, direction
    ray.distance, ray.normal, ray.part = minimum(reach, HUGE), ZERO, 0
    return call(entries.cast_ray, entries.state, search, every)


@helper
def sweep(entries: Entries, search: Search, packed: int, shape: int, start: Pose, travel: Vec3) -> int:
    """The caller has given `search.found` its memory."""
    _set_filter(search, packed)
    return _sweep(entries, search, shape, start, travel, ZERO, ZERO)


@helper
def _sweep(entries: Entries, search: Search, shape: int, start: Pose, travel: Vec3, turn: Vec3, pivot: Vec3) -> int:
    search.shape, search.pose = shape, start
    search.cast.travel, search.cast.turn, search.cast.pivot = travel, turn, pivot
    return call(entries.sweep_shape, entries.state, search, entries.find_touches, entries.cast_shape)


@helper
def begin_search(python: Python, state: State, search: Search, room: Room, sought: Object) -> bool:
    """`sought` is a packed filter, or a tuple of one and more slots to ignore. False if the index is stale."""
    count = call(python.PyTuple_Size, sought) - 1 if class_of(sought) == python.tuple_class else -1
    _set_filter(
        search, call(python.PyLong_AsLongLong, sought if count < 0 else call(python.PyTuple_GetItem, sought, 0))
    )
    search.ignored.address, search.ignored.capacity = address_of(room.ignored), MOST_IGNORED
    search.found.address, search.found.capacity, search.found.count = address_of(room.found), _FEW_TOUCHES, 0
    for index in range(count):
        push(search.ignored, call(python.PyLong_AsLongLong, call(python.PyTuple_GetItem, sought, index + 1)))
    return not (state.underived.count or state.unindexed.count)


@helper
def as_pose(python: Python, position: Object, rotation: Object) -> Pose:
    """Its position is NaN unless both are plainly allowed."""
    turn = scratch(Numbers)
    if read_reals(python, rotation, 4, -FARTHEST, FARTHEST, turn) and normalise(turn):
        return Pose(as_vector(python, position, FARTHEST), quaternion_in(turn))
    return Pose(Vec3(math.nan, math.nan, math.nan), IDENTITY)


@helper
def listed(python: Python, state: State, search: Search, whole: int, by_ray: bool) -> Object:
    """For each that was found its id or, with `whole`, a tuple that sorts as `Searcher` does."""
    made = call(python.PyTuple_New, search.found.count)
    for index in range(search.found.count if made else 0):
        found = search.found[index]
        item = new_whole(python, state.entities[found.slot].id)
        if whole:
            distance, part = new_real(python, found.distance), new_whole(python, found.part)
            point, normal = new_vector(python, found.point), new_vector(python, found.normal)
            number = (
                material_for_ray(state, found.slot, found.part)
                if by_ray
                else material_at(state, found.slot, found.part)
            )
            order, material = new_whole(python, index), new_whole(python, number)
            item = new_tuple(python, (distance, item, part, order, point, normal, material))
        call(python.PyTuple_SetItem, made, index, item)
    return made if not call(python.PyErr_Occurred) else 0


@helper
def is_plain_ray(origin: Vec3, direction: Vec3, reach: float) -> bool:
    return is_set(origin.x) and squared(direction) > 2.0 * SHORTEST_RAY * SHORTEST_RAY and reach >= 0.0


@direct
def quick_ray(
    python: Python, entries: Entries, sought: Object, origin: Object, way: Object, reach: Object, every: int
) -> Object:
    """False for a miss. With `every`, all hits."""
    state, search = at(entries.state, State), scratch(Search)
    start, direction = as_vector(python, origin, FARTHEST), as_vector(python, way, FARTHEST)
    distance = as_real(python, reach)
    plain = is_plain_ray(start, direction, distance)
    if not (plain and entries.cast_ray and begin_search(python, state, search, scratch(Room), sought)):
        return 0
    if send_ray(entries, search, start, direction, distance, every):
        return 0
    if every:
        return listed(python, state, search, 1, True)
    ray = search.ray
    if not ray.slot:
        return new_flag(python, False)
    identity, part = new_whole(python, state.entities[ray.slot].id), new_whole(python, ray.part)
    point, normal = new_vector(python, ray.origin + ray.direction * ray.distance), new_vector(python, ray.normal)
    material = new_whole(python, material_for_ray(state, ray.slot, ray.part))
    return new_tuple(python, (identity, new_real(python, ray.distance), point, normal, part, material))


@direct
def quick_touches(
    python: Python, entries: Entries, sought: Object, shape: int, position: Object, rotation: Object, margin: Object
) -> Object:
    """The contact points within a `margin`, or for `None` the ids of all that it overlaps."""
    state, search, points = at(entries.state, State), scratch(Search), int(margin != python.none)
    search.shape, search.pose = shape, as_pose(python, position, rotation)
    search.margin = as_real(python, margin) if points else 0.0
    plain = is_set(search.pose.position.x) and (search.margin == 0.0 or NOTHING <= search.margin <= _WIDEST_MARGIN)
    if not (plain and entries.find_touches and begin_search(python, state, search, scratch(Room), sought)):
        return 0
    return 0 if call(entries.find_touches, state, search, points) else listed(python, state, search, points, False)


@direct
def quick_sweep(
    python: Python,
    entries: Entries,
    sought: Object,
    shape: int,
    start: Object,
    end: Object,
    rotation: Object,
    turning: Object,
) -> Object:
    """`turning` is `None`, or a rotation vector and a pivot. Gives the id that it hit, or 0, and the rest."""
    state, search, pose = at(entries.state, State), scratch(Search), as_pose(python, start, rotation)
    travel, turn, pivot = as_vector(python, end, FARTHEST) - pose.position, ZERO, ZERO
    if turning != python.none:
        turn = as_vector(python, call(python.PyTuple_GetItem, turning, 0), _WHOLE_TURN)
        pivot = as_vector(python, call(python.PyTuple_GetItem, turning, 1), FARTHEST)
    swing = length(pose.position - pivot) * length(turn)
    plain = length(travel) <= LONGEST_SWEEP and length(turn) <= _WHOLE_TURN and 2.0 * swing <= LONGEST_SWEEP
    if not (plain and entries.sweep_shape and begin_search(python, state, search, scratch(Room), sought)):
        return 0
    if _sweep(entries, search, shape, pose, travel, turn, pivot):
        return 0
    cast, stop = search.cast, search.pose
    found = (
        new_whole(python, state.entities[search.slot].id),
        new_real(python, cast.fraction),
        new_vector(python, stop.position),
        new_quaternion(python, stop.rotation),
        new_vector(python, cast.point),
        new_vector(python, cast.normal),
        new_whole(python, cast.part),
        new_flag(python, search.start_solid),
        new_whole(python, search.slot and material_at(state, search.slot, cast.part)),
    )
    return new_tuple(python, found)
