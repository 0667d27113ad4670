"""The short way for `raycast_many`: one direct call, where there are too few rays to sort or to share out."""

import math

from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import material_for_ray
from ecs_physics.ecs.value_rows import Int32Row, Int64Row, VectorRow
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import absolute, is_set, maximum, select
from ecs_physics.kernel.maths import ONES, Vec3, largest, squared
from ecs_physics.kernel.objects import (
    Numbers,
    Object,
    Python,
    array_of,
    as_real,
    as_vector,
    count_of_rows,
    new_rows,
    new_tuple,
    real_in,
)
from ecs_physics.kernel.tables import at, scratch
from ecs_physics.queries.quick import Entries, Room, begin_search, is_plain_ray, send_ray
from ecs_physics.queries.search import Search
from ecs_physics.validation.checks import FARTHEST

MOST_RAYS = 511  # from 512 on, a second thread would take a share
_NOWHERE = ONES * math.nan


@helper
def _vector_at(python: Python, given: Object, row: int) -> Vec3:
    """One vector stands for all. NaN unless it is plainly allowed."""
    if count_of_rows(python, given, 3) < 0:
        return as_vector(python, given, FARTHEST)
    vector = Vec3(real_in(given, row, 0), real_in(given, row, 1), real_in(given, row, 2))
    return select(is_set(squared(vector)) and largest(absolute(vector)) <= FARTHEST, vector, _NOWHERE)


@helper
def _count(python: Python, origins: Object, ways: Object, reaches: Object) -> int:
    """-1 unless some are arrays of rows, and those agree."""
    counts = count_of_rows(python, origins, 3), count_of_rows(python, ways, 3), count_of_rows(python, reaches, 1)
    most = maximum(counts[0], maximum(counts[1], counts[2]))
    for count in counts:
        if 0 <= count < most:
            return -1
    return most


@helper
def _ray_at(python: Python, origins: Object, ways: Object, reaches: Object, row: int) -> tuple[Vec3, Vec3, float]:
    reach = as_real(python, reaches) if count_of_rows(python, reaches, 1) < 0 else real_in(reaches, row, 0)
    return _vector_at(python, origins, row), _vector_at(python, ways, row), reach


@direct
def quick_rays(
    python: Python, entries: Entries, sought: Object, origins: Object, ways: Object, reaches: Object
) -> Object:
    """The fields of `Hits`."""
    state, search, count = at(entries.state, State), scratch(Search), _count(python, origins, ways, reaches)
    if not (0 < count <= MOST_RAYS and entries.cast_ray and begin_search(python, state, search, scratch(Room), sought)):
        return 0
    for row in range(count):
        origin, way, reach = _ray_at(python, origins, ways, reaches, row)
        if not is_plain_ray(origin, way, reach):
            return 0
    ids, parts = new_rows(python, count, 1, python.longs), new_rows(python, count, 1, python.ints)
    points, normals = new_rows(python, count, 3, python.floats), new_rows(python, count, 3, python.floats)
    distances, materials = new_rows(python, count, 1, python.floats), new_rows(python, count, 1, python.ints)
    made, ray = new_tuple(python, (ids, distances, points, normals, parts, materials)), search.ray
    for row in range(count if made else 0):
        origin, way, reach = _ray_at(python, origins, ways, reaches, row)
        send_ray(entries, search, origin, way, reach, 0)
        hit, point = ray.slot != 0, ray.origin + ray.direction * ray.distance
        at(array_of(ids).data + 8 * row, Int64Row).value = state.entities[ray.slot].id
        at(array_of(parts).data + 4 * row, Int32Row).value = select(hit, ray.part, -1)
        at(array_of(materials).data + 4 * row, Int32Row).value = material_for_ray(state, ray.slot, ray.part)
        at(array_of(distances).data + 8 * row, Numbers).items[0] = select(hit, ray.distance, math.inf)
        at(array_of(points).data + 24 * row, VectorRow).value = select(hit, point, _NOWHERE)
        at(array_of(normals).data + 24 * row, VectorRow).value = select(hit, ray.normal, _NOWHERE)
    return made
