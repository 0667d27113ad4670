"""One ray or one straight sweep, with nothing but a kernel's own stack: for direct calls and for compiled systems."""

from typing import Annotated

from ecs_physics.components.collider import ALL
from ecs_physics.ecs.places import normalise
from ecs_physics.ecs.state import State
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import is_set, minimum
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, length, squared
from ecs_physics.kernel.objects import (
    Numbers,
    Object,
    Python,
    as_real,
    as_vector,
    new_flag,
    new_quaternion,
    new_real,
    new_tuple,
    new_vector,
    new_whole,
    quaternion_in,
    read_reals,
)
from ecs_physics.kernel.tables import Row, Span, address_of, at, scratch
from ecs_physics.queries.search import Found, Search
from ecs_physics.validation.checks import FARTHEST

LONGEST_SWEEP = 1e6
SHORTEST_RAY = 1e-150  # the length of a direction
_FEW_TOUCHES = 64


class Entries(Row):
    """Addresses: of a world's state, and of the kernels that search it, or 0 for one that is not loaded."""

    state: Long
    cast_ray: Long
    find_touches: Long
    cast_shape: Long
    sweep_shape: Long


class _Touches(Row):
    items: Annotated[Span[Found], _FEW_TOUCHES]


@helper
def packed_filter(mask: int, spared: int, areas: bool, static: bool) -> int:
    return mask | areas << 32 | static << 33 | spared << 34


EVERYTHING = packed_filter(ALL, 0, False, True)


@helper
def _set_filter(search: Search, packed: int) -> None:
    search.mask, search.spared = packed & ALL, packed >> 34
    search.areas, search.static = packed >> 32 & 1 != 0, packed >> 33 & 1 != 0
    search.ignored.count = 0


@helper
def shoot(entries: Entries, search: Search, packed: int, origin: Vec3, direction: Vec3, reach: float) -> int:
    _set_filter(search, packed)
    ray = search.ray
    ray.origin, ray.direction = origin, direction
    ray.distance, ray.normal, ray.part = minimum(reach, HUGE), ZERO, 0
    return call(entries.cast_ray, entries.state, search, 0)


@helper
def sweep(entries: Entries, search: Search, packed: int, shape: int, start: Pose, travel: Vec3) -> int:
    """The caller has given `search.found` its memory."""
    _set_filter(search, packed)
    search.shape, search.pose = shape, start
    search.cast.travel, search.cast.turn, search.cast.pivot = travel, ZERO, ZERO
    return call(entries.sweep_shape, entries.state, search, entries.find_touches, entries.cast_shape)


@helper
def _is_indexed(state: State) -> bool:
    return not (state.underived.count or state.unindexed.count)


@direct
def quick_ray(python: Python, entries: Entries, packed: int, origin: Object, way: Object, reach: Object) -> Object:
    """False for a miss."""
    state, search = at(entries.state, State), scratch(Search)
    start, direction = as_vector(python, origin, FARTHEST), as_vector(python, way, FARTHEST)
    distance = as_real(python, reach)
    plain = is_set(start.x) and squared(direction) > 2.0 * SHORTEST_RAY * SHORTEST_RAY and distance >= 0.0
    if not (plain and entries.cast_ray and _is_indexed(state)):
        return 0
    if shoot(entries, search, packed, start, direction, distance):
        return 0
    ray = search.ray
    if not ray.slot:
        return new_flag(python, False)
    identity, part = new_whole(python, state.entities[ray.slot].id), new_whole(python, ray.part)
    point, normal = new_vector(python, ray.origin + ray.direction * ray.distance), new_vector(python, ray.normal)
    return new_tuple(python, (identity, new_real(python, ray.distance), point, normal, part))


@direct
def quick_sweep(
    python: Python, entries: Entries, packed: int, shape: int, start: Object, end: Object, rotation: Object
) -> Object:
    """The id that it hit, or 0, and the rest of a `Trace`."""
    state, search, turn = at(entries.state, State), scratch(Search), scratch(Numbers)
    position = as_vector(python, start, FARTHEST)
    travel = as_vector(python, end, FARTHEST) - position
    plain = length(travel) <= LONGEST_SWEEP and read_reals(python, rotation, 4, -FARTHEST, FARTHEST, turn)
    if not (plain and normalise(turn) and entries.sweep_shape and _is_indexed(state)):
        return 0
    search.found.address, search.found.capacity = address_of(scratch(_Touches)), _FEW_TOUCHES
    if sweep(entries, search, packed, shape, Pose(position, quaternion_in(turn)), travel):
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
    )
    return new_tuple(python, found)
