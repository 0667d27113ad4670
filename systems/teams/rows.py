"""What the team stages work out within a step."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Pose, Spatial, Vec3
from ecs_physics.kernel.tables import BY_SLOT, PER_SLOT, Row, Table


class Plan(Row):
    """What a team member is to do in this step. Nothing of it happens if the team is blocked."""

    pose: Pose
    local: Pose
    clock: float
    direction: float
    waited: float
    driver: int  # the nearest mover among itself and its ancestors, or 0
    moves: bool
    reached: bool
    listed: bool  # this and the next two are the master's, for the team
    blocked_part: int
    blocker: int
    linkage: Long  # the last search through joints that reached it
    visit: Long  # this and the next are for a body that a team pushes: the search that last reached it,
    need: float  # m; and how far that has it go


class Shove(Row):
    """A body that must give way, in a team's search for what would block it."""

    slot: int
    part: int  # of the team, where the path began
    source: int  # the shove that caused it, or -1
    depth: int
    direction: Vec3
    need: float  # m
    friction: float  # with what pushes it
    travel: Spatial  # what it must do, given what it slides along
    turned: bool  # that is a turn, as it could not slide
    void: bool  # one before it has turned, so this need not move after all


class Crushing(Row):
    part: int
    victim: int


State.declare(
    plans=Annotated[Table[Plan], Role.SCRATCH, BY_SLOT],
    active_teams=Annotated[Table[int], Role.SCRATCH, PER_SLOT],  # their masters
    shoves=Annotated[Table[Shove], Role.SCRATCH],
    crushed=Annotated[Table[Crushing], Role.SCRATCH],
)
