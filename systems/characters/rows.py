"""The rows that the characters' passes share."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.casts import Cast
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Span, Table
from ecs_physics.systems.bearers import Bearer

SLIDES = 5
"""The most casts in one slide."""


class Bump(Row):
    """Where a slide was stopped or turned aside."""

    other: int
    point: Vec3
    normal: Vec3  # out of `other`


class Walker(Row):
    """One character in one step."""

    slot: int
    up: Vec3
    level: Vec3  # the direction in which its wish does not count: `up` on foot, and zero in flight
    free: Vec3  # 1 on each world axis that it may move along
    flies: bool
    pinned: bool  # a lock keeps it from moving along `up`
    gravity: float  # m/s², in its own time
    scale: float  # of its time
    steepest: float  # the cosine of its `max_slope`
    probe: float  # m; a length too small to see
    sole: Vec3  # for its casts; see `passing`
    cast: Cast  # the last
    hit: int  # the slot that it hit, or 0
    ground: int  # what `find_ground` found, or 0
    ground_point: Vec3
    ground_normal: Vec3
    first_bump: int  # those before it belong to a way that it did not take
    bump_count: int
    bumps: Annotated[Span[Bump], 2 * SLIDES]


class Touch(Row):
    """A load that a character's casts have found, until the next step has a manifold to put it in."""

    step: Long  # that one, counted from 0
    slot: int
    other: int
    normal: Vec3  # out of `other`
    impulse: float  # N s
    speed: float  # m/s; at which it came, if this is a blow


State.declare(touches=Annotated[Table[Touch], Role.WORKING], bearers=Annotated[Table[Bearer], Role.WORKING])
