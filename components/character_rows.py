"""A character's row, and what kernels ask of it."""

from typing import Annotated

from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Vec3, length
from ecs_physics.kernel.tables import Row, Span

WALK, FLY = range(2)


class WalkedBlow(Row):
    """A landing or a bump. The solver's velocities do not show its speed."""

    manifold: int
    speed: float  # m/s


class CharacterRow(Row):
    step_height: float  # m
    max_slope: float  # rad
    mass: float  # kg
    push_force: float  # N
    walk_velocity: Vec3  # m/s
    time_group: int
    crouch: bool
    crouch_height: float  # m; NaN for the usual share
    standing_shape: int  # while it crouches, that shape's row plus one; else 0
    jump_speed: float  # m/s; asked for since the last step
    ground: int  # slot, or 0 in the air
    ground_id: Long
    ground_point: Vec3  # m
    unsettled: bool  # it has been placed, and has not looked for its ground since
    drift: Vec3  # m/s, in its own time; its velocity besides walking and being carried
    carried: Vec3  # m/s; by its ground
    reported: Vec3  # m/s; its velocity as the last step left it, to notice when the user sets one
    walked: Vec3  # m/s; the part of that which was walking
    stride: Vec3  # m/s; within a step, the part of its walk that the solver makes, so that its joints feel it
    lag: Vec3  # m/s; how far they hold it back from its wish

    gravity_scale: float
    acceleration: float  # m/s²; these two are NaN for at once
    air_acceleration: float
    mode: int
    lock: int  # a bit for each of AXES
    up: Vec3  # NaN unless it was given
    follow_gravity: bool
    jump_in_air: bool  # the jump that was asked for needs no ground
    flew: bool  # in the last step
    shoved: bool  # a team has changed its velocity in this step
    sunk: int  # how it deals with a mesh that it is deep in; see `systems/characters/passing.py`
    pace: Vec3  # m/s, in its own time; how far its walk has come towards its wish
    held_back: Vec3  # m/s; the part of its walk that walls took in the last step
    blows: Annotated[Span[WalkedBlow], 2]  # the hardest in this step
    slope_taken: float  # rad; the `max_slope` of which `steepest` is the cosine
    steepest: float
    upward: Vec3  # its up in the last step; zero without any
    gravity: Vec3  # m/s²; these two are those of the areas that it is in, if any
    current: Vec3  # m/s

    ground_normal: Vec3
    wall_normal: Vec3
    on_wall: bool
    on_ceiling: bool
    submersion: float


@helper
def ground_of(state: State, slot: int) -> int:
    """The slot of what it stands on: 0 in the air, and once that is despawned."""
    character = state.characters[slot]
    ground = state.entities[character.ground]
    return select(ground.id == character.ground_id and not ground.despawned, character.ground, 0)


@helper
def walked_speed(state: State, slot: int, manifold: int) -> float:
    """At which a body came to a contact by its casts, in this step."""
    blows = state.characters[slot].blows
    return select(
        blows[0].manifold == manifold, blows[0].speed, select(blows[1].manifold == manifold, blows[1].speed, 0.0)
    )


@helper
def locks_of(state: State, slot: int) -> int:
    return state.characters[slot].lock | state.rigid_bodies[slot].lock


@helper
def gravity_scale_of(state: State, slot: int) -> float:
    character, is_rigid = state.characters[slot], state.entities[slot].components & RIGID_BODY != 0
    scale = character.gravity_scale * select(is_rigid, state.rigid_bodies[slot].gravity_scale, 1.0)
    return select(character.mode == FLY, 0.0, scale)


@helper
def pull_on(character: CharacterRow, gravity: Vec3) -> Vec3:
    """The gravity that acts on it, before its scale."""
    return select(character.mass > 0.0 and is_set(character.up.x), character.up * -length(gravity), gravity)
