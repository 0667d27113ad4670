"""What the narrow phase works out within a step."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Table


class Job(Row):
    manifold: int
    pair: int
    method: int
    grounded: bool  # one of its bodies is not dynamic


class Seam(Row):
    manifold: int
    normal: Vec3  # what it should have


class FloorLink(Row):
    """For a manifold of a body with many parts: the list of those on the same part."""

    first: int
    next: int
    round: Long  # when it was written


class NarrowPhase(Row):
    jobs: Annotated[Table[Job], Role.SCRATCH]
    refreshed: Annotated[Table[int], Role.SCRATCH]  # the pairs that had jobs
    seams: Annotated[Table[Seam], Role.SCRATCH]
    parts: Annotated[Table[int], Role.SCRATCH]  # for the one pair or body that is being looked at
    floor_links: Annotated[Table[FloorLink], Role.SCRATCH]  # by manifold
    round: Long  # counts the runs of `link_floors`
    methods: Long  # a bit for each collision method that has jobs
    stale: bool  # whether any pair needs jobs
    at_rim: bool  # whether any job met an open or sharp edge of a mesh


State.declare(narrow_phase=NarrowPhase)
