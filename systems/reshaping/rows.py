"""What an edit of a shape works with."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import AABB, Vec3
from ecs_physics.kernel.tables import Row, Table


class Lift(Row):
    slot: int
    ground: int  # the height field that it may be in
    rise: float  # m; the most by which that can have come up
    own: Vec3  # m; its way out of the ground
    by: Vec3  # m; that, or the longer way of what carries it
    is_held: bool  # a joint keeps it where it is


class Reshaping(Row):
    regions: Annotated[Table[AABB], Role.SCRATCH]  # around what changes, in the edited body's space
    neighbours: Annotated[Table[int], Role.SCRATCH]
    lifts: Annotated[Table[Lift], Role.SCRATCH]
    places: Annotated[Table[int], Role.SCRATCH]  # by slot: its row in `lifts`, if that row names it; else anything


State.declare(reshaping=Reshaping)
