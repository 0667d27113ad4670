"""What the narrow phase works out within a step."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import GENERAL, WITH_MESH, method_for
from ecs_physics.geometry.shapes.baked import BOX, HULL, MESH, SPHERE, Geometry
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Span, Table

MESH_SORTS = GENERAL + 6 * 4  # a general pair has six kinds of first shape, and four of second
SORTS = MESH_SORTS + HULL + 1


class QueuedJob(Row):
    manifold: int
    pair: int
    sort: int


class Job(Row):
    manifold: int
    pair: int
    is_marked: bool  # it met a seam, or a mesh's rim, and may have to be done again


class FloorLink(Row):
    """For a manifold of a body with many parts: the list of those on the same part."""

    first: int
    next: int
    linking: Long  # when it was written


class NarrowPhase(Row):
    queued: Annotated[Table[QueuedJob], Role.SCRATCH]
    jobs: Annotated[Table[Job], Role.SCRATCH]  # the same, by sort
    starts: Annotated[Span[int], WITH_MESH + 2]  # of each collision method's jobs, and then their end
    refreshed: Annotated[Table[int], Role.SCRATCH]  # the pairs that had jobs
    normals: Annotated[Table[Vec3], Role.SCRATCH]  # for each job that met a seam, what it should have
    parts: Annotated[Table[int], Role.SCRATCH]  # for the one pair or body that is being looked at
    floor_links: Annotated[Table[FloorLink], Role.SCRATCH]  # by manifold
    linking: Long  # counts the runs of `link_floors`
    rounds: int  # that are over, in this step
    stale: bool  # whether any pair needs jobs
    at_rim: bool  # whether any job met an open or sharp edge of a mesh
    at_seam: bool


State.declare(narrow_phase=NarrowPhase)


@helper
def sort_of(geometry: Geometry, shape_a: int, shape_b: int) -> int:
    """Jobs of one sort have one method, and take much the same branches, which the processor then foresees."""
    kind_a, kind_b = geometry.shapes[shape_a].kind, geometry.shapes[shape_b].kind
    first, second = minimum(kind_a, kind_b), maximum(kind_a, kind_b)
    if kind_a == MESH:
        return MESH_SORTS + kind_b
    method = method_for(first, second)
    return select(method == GENERAL, GENERAL + 4 * (first - SPHERE) + second - BOX, method)
