"""The two searches that baking a soft body needs: colouring, and distances along a mesh."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import lowest_bit, maximum, minimum, sqrt
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import HUGE, Vec3, dot, length, squared
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.validation.checks import Array

Indices = NDArray[Any]
_COLOURS_AT_ONCE = 62
_WORTH_PASSING_ON = 1.0 - 1e-7  # of a distance


class _Colouring(Row):
    members: Annotated[Table[int], Role.SCRATCH]  # the particles of each constraint in turn
    colours: Annotated[Table[int], Role.SCRATCH]  # -1 for none yet
    taken: Annotated[Table[Long], Role.SCRATCH]  # by particle


@kernel
def colour_greedily(work: _Colouring, width: int, first_colour: int) -> None:
    for index in range(work.colours.count):
        if work.colours[index] < 0:
            taken = 0
            for member in range(index * width, (index + 1) * width):
                taken |= work.taken[work.members[member]]
            colour = lowest_bit(~taken)
            if colour < _COLOURS_AT_ONCE:
                work.colours[index] = first_colour + colour
                for member in range(index * width, (index + 1) * width):
                    work.taken[work.members[member]] |= 1 << colour


def colours_of(members: Indices, particles: int) -> Indices:
    """For each row of particles, a colour that no row with one of the same has."""
    work, colours = _Colouring.allocate(), np.full(len(members), -1, np.int32)
    flat, taken, first = np.ascontiguousarray(members, np.int32).ravel(), np.empty(particles, np.int64), 0
    work.members.borrow(flat)
    work.colours.borrow(colours)
    work.taken.borrow(taken)
    while (colours < 0).any():
        taken[:] = 0
        colour_greedily(work, members.shape[1], first)
        first += _COLOURS_AT_ONCE
    return colours


class _Spreading(Row):
    points: Annotated[Table[Vec3], Role.SCRATCH]
    fans: Annotated[Table[int], Role.SCRATCH]  # for each vertex in turn, pairs of a neighbour and a third corner
    starts: Annotated[Table[int], Role.SCRATCH]  # of each vertex's pairs
    distances: Annotated[Table[float], Role.SCRATCH]
    sources: Annotated[Table[int], Role.SCRATCH]  # -1 for none yet
    queue: Annotated[Table[int], Role.SCRATCH]  # a ring
    queued: Annotated[Table[bool], Role.SCRATCH]


@helper
def _across_edge(work: _Spreading, a: int, b: int, far: int) -> float:
    """The distance to a triangle's far corner from the point, unfolded into its plane, that a and b are measured from.

    x runs from a to b, and y towards the far corner. It is `HUGE` unless that straight way crosses the edge.
    """
    edge, side = work.points[b] - work.points[a], work.points[far] - work.points[a]
    span, to_a, to_b = length(edge), work.distances[a], work.distances[b]
    far_x, source_x = dot(side, edge) / span, (to_a * to_a - to_b * to_b + span * span) / (2.0 * span)
    far_y = sqrt(maximum(squared(side) - far_x * far_x, 0.0))
    source_y = -sqrt(maximum(to_a * to_a - source_x * source_x, 0.0))
    way = Vec3(far_x - source_x, far_y - source_y, 0.0)
    crossing = source_x * way.y - source_y * way.x
    return length(way) if 0.0 < crossing < span * way.y else HUGE


@kernel
def spread_distances(work: _Spreading, waiting: int) -> None:
    """From the vertices in the queue, until no distance can be shortened."""
    head, count = 0, work.points.count
    while waiting:
        vertex = work.queue[head]
        head, waiting, work.queued[vertex] = (head + 1) % count, waiting - 1, False
        for pair in range(work.starts[vertex], work.starts[vertex + 1]):
            far, third = work.fans[2 * pair], work.fans[2 * pair + 1]
            distance = work.distances[vertex] + length(work.points[far] - work.points[vertex])
            if third != far and work.sources[third] == work.sources[vertex]:
                distance = minimum(distance, _across_edge(work, vertex, third, far))
            distance = maximum(distance, length(work.points[far] - work.points[work.sources[vertex]]))
            if distance < work.distances[far] * _WORTH_PASSING_ON:
                work.distances[far], work.sources[far] = distance, work.sources[vertex]
                if not work.queued[far]:
                    work.queue[(head + waiting) % count], work.queued[far] = far, True
                    waiting += 1


def nearest_along(points: Array, triangles: Indices, edges: Indices, groups: list[Indices]) -> tuple[Array, Indices]:
    """For each group and each vertex: how far along the mesh the nearest of the group is, and which that is, or -1."""
    orders = [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)]
    fans = np.vstack([*(triangles[:, order] for order in orders), edges[:, (0, 1, 1)], edges[:, (1, 0, 0)]])
    fans, count = fans[np.argsort(fans[:, 0], kind="stable")], len(points)
    distances, sources = np.full((len(groups), count), HUGE), np.full((len(groups), count), -1, np.int32)
    work, queue, queued = _Spreading.allocate(), np.zeros(count, np.int32), np.zeros(count, bool)
    arrays = {
        "points": np.ascontiguousarray(points),
        "fans": fans[:, 1:].astype(np.int32).ravel(),
        "starts": np.searchsorted(fans[:, 0], np.arange(count + 1)).astype(np.int32),
    }
    for group, own_distances, own_sources in zip(groups, distances, sources, strict=True):
        own_distances[group], own_sources[group], queue[: len(group)], queued[group] = 0.0, group, group, True
        own = {"distances": own_distances, "sources": own_sources, "queue": queue, "queued": queued}
        for name, array in (arrays | own).items():
            getattr(work, name).borrow(array)
        spread_distances(work, len(group))
    return distances, sources


KERNELS = (colour_greedily, spread_distances)
