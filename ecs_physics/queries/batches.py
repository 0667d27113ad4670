"""Casts arrays of rays. Rays that pass through the same region are cast together, which keeps it in the cache."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import material_for_ray
from ecs_physics.geometry.streams import RAYS
from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, clamp, minimum, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import HUGE, ONES, ZERO, Vec3, at_most, length, squared, unit
from ecs_physics.kernel.prefetch import prefetch, prefetch_row
from ecs_physics.kernel.tables import Row, Table, scratch
from ecs_physics.queries.quick import SHORTEST_RAY
from ecs_physics.queries.ray_streams import Volley, cast_volley
from ecs_physics.queries.search import Search
from ecs_physics.validation.checks import FARTHEST

CELLS = 16  # along each axis
_AHEAD = 24
_NOWHERE = ONES * float("nan")
_NEVER = float("inf")


class Shot(Row):
    """One cache line: a ray, and then its hit."""

    origin: Vec3  # then the point
    direction: Vec3  # then the normal
    reach: float  # then the distance
    slot: int
    part: int


class Batch(Row):
    """The caller's arrays are lent to it. An input with one row stands for all."""

    search: Search
    origins: Annotated[Table[Vec3], Role.SCRATCH]
    directions: Annotated[Table[Vec3], Role.SCRATCH]
    reaches: Annotated[Table[float], Role.SCRATCH]
    ids: Annotated[Table[Long], Role.SCRATCH]
    distances: Annotated[Table[float], Role.SCRATCH]
    points: Annotated[Table[Vec3], Role.SCRATCH]
    normals: Annotated[Table[Vec3], Role.SCRATCH]
    parts: Annotated[Table[int], Role.SCRATCH]
    materials: Annotated[Table[int], Role.SCRATCH]

    usual: float  # m; a ray belongs to the cell that it has reached by then
    corner: Vec3  # m; of the grid of cells
    scale: float  # cells in a metre
    cells: Annotated[Table[int], Role.SCRATCH]  # for each ray its cell, and then its shot
    tally: Annotated[Table[int], Role.SCRATCH]
    shots: Annotated[Table[Shot], Role.SCRATCH]


@inlined
def _given(batch: Batch, number: int) -> tuple[Vec3, Vec3]:
    origin = batch.origins[minimum(number, batch.origins.count - 1)]
    return origin, batch.directions[minimum(number, batch.directions.count - 1)]


@formula
def _is_allowed(origin: Vec3, way: Vec3) -> bool:
    within = at_most(absolute(origin), ONES * FARTHEST) & at_most(absolute(way), ONES * FARTHEST)
    return within & (squared(way) >= SHORTEST_RAY * SHORTEST_RAY)


@kernel
def sort_rays(batch: Batch, start: int, stop: int) -> int:
    """Make a range of the rays the shots, by a counting sort. With a scale of 0 they keep their order.

    Returns 1 if a ray is not allowed.
    """
    cells, total = select(batch.scale > 0.0, CELLS * CELLS * CELLS, 1), 0
    for cell in range(cells):
        batch.tally[cell] = 0
    for number in range(start, stop):
        origin, way = _given(batch, number)
        if not _is_allowed(origin, way):
            return 1
        place = clamp((origin + way * (batch.usual / length(way)) - batch.corner) * batch.scale, 0.0, CELLS - 0.5)
        cell = batch.cells[number - start] = (int(place.x) * CELLS + int(place.z)) * CELLS + int(place.y)
        batch.tally[cell] += 1
    for cell in range(cells):
        batch.tally[cell], total = total, total + batch.tally[cell]
    for number in range(start, stop):
        cell = batch.cells[number - start]
        prefetch_row(batch.shots, batch.tally[batch.cells[minimum(number + _AHEAD, stop - 1) - start]], 0, 1)
        batch.cells[number - start], shot = batch.tally[cell], batch.shots[batch.tally[cell]]
        batch.tally[cell] += 1
        shot.origin, shot.direction = _given(batch, number)
        shot.reach = minimum(batch.reaches[minimum(number, batch.reaches.count - 1)], HUGE)
    return 0


@kernel
def cast_shots(state: State, start: int, stop: int, batch: Batch) -> None:
    volley = scratch(Volley)
    for first in range(start, stop, RAYS):
        count = minimum(stop - first, RAYS)
        for place in range(count):
            shot, ray = batch.shots[first + place], volley.rays[place]
            prefetch(batch.shots[minimum(first + place + RAYS, stop - 1)], 0, 1)
            ray.origin, ray.direction, ray.distance = shot.origin, unit(shot.direction, ZERO), shot.reach
            ray.normal, ray.part = _NOWHERE, -1
        cast_volley(state, batch.search, volley, count)
        for place in range(count):
            shot, ray = batch.shots[first + place], volley.rays[place]
            shot.origin = select(ray.slot != 0, ray.origin + ray.direction * ray.distance, _NOWHERE)
            shot.direction, shot.reach = ray.normal, select(ray.slot != 0, ray.distance, _NEVER)
            shot.slot, shot.part = ray.slot, ray.part


@kernel
def report_shots(state: State, start: int, stop: int, batch: Batch) -> None:
    """In the rays' own order."""
    for number in range(start, stop):
        prefetch(batch.shots[batch.cells[minimum(number + _AHEAD, stop - 1) - start]], 0, 1)
        shot = batch.shots[batch.cells[number - start]]
        batch.ids[number], batch.parts[number] = state.entities[shot.slot].id, shot.part
        batch.materials[number] = material_for_ray(state, shot.slot, shot.part)
        batch.distances[number] = shot.reach
        batch.points[number] = shot.origin
        batch.normals[number] = shot.direction
