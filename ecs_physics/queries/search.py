"""What a query asks, and what it finds. It is no part of a world's state."""

from typing import Annotated

from ecs_physics.geometry.collision.casts import Cast
from ecs_physics.geometry.collision.rays import Ray
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.tables import Row, Table


class Found(Row):
    slot: int
    part: int
    order: int  # in which it was found
    distance: float  # m; along a ray, or the separation from a shape
    point: Vec3
    normal: Vec3


class Search(Row):
    ray: Ray
    mask: Long
    areas: bool
    static: bool
    relatives: bool  # whether the owner, the siblings and the property of what is ignored count
    spared: int  # one more slot to ignore, or 0
    ignored: Annotated[Table[int], Role.SCRATCH]

    shape: int
    pose: Pose
    margin: float
    cast: Cast
    slot: int  # what the cast hit
    start_solid: bool

    found: Annotated[Table[Found], Role.SCRATCH]


@helper
def add_found(search: Search, slot: int, part: int, distance: float, point: Vec3, normal: Vec3) -> None:
    found = search.found[search.found.count]
    found.slot = slot
    found.part = part
    found.order = search.found.count
    found.distance = distance
    found.point = point
    found.normal = normal
    search.found.count += 1
