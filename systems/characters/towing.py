"""What joints tie to a character.

Its joints must feel it walk, so as much of its walk as is free of obstacles, its stride, is made in the solver. What
they take off that stride is its lag, which it makes up with its own strength. The rest, such as a stair, is still made
by casts afterwards, and takes along whatever hangs free.
"""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, maximum, minimum
from ecs_physics.kernel.maths import ZERO, Pose, Vec3, across, attach, dot, length, normalised, relative, unit
from ecs_physics.systems.characters.rows import Walker
from ecs_physics.systems.characters.sensing import grip_of
from ecs_physics.systems.linkages import gather_linkage
from ecs_physics.systems.poses import move_body, pose_before


@helper
def make_up_lag(state: State, walker: Walker, wish: Vec3) -> None:
    """With its `push_force`, or the grip of its feet if that is more. `wish` is in m/s."""
    character, way = state.characters[walker.slot], unit(wish, ZERO)
    gain = maximum(character.push_force / character.mass, grip_of(state, walker)) * state.settings.dt
    character.lag = way * clamp(dot(character.lag, way) - gain, 0.0, length(wish))


@helper
def pull_of_joints(state: State, slot: int) -> float:
    """The most that its joints can have changed its speed by in this step."""
    edge, force = state.graph[slot].first_edge, 0.0
    while edge:
        pair = state.pairs[edge >> 1]
        force += length(state.joint_constraints[pair.joint].reaction.linear) if pair.joint else 0.0
        edge = pair.ends[edge & 1].next
    return force * state.settings.dt / state.characters[slot].mass


@helper
def end_stride(state: State, slot: int, up: Vec3) -> tuple[Vec3, Vec3]:
    """The part of its velocity after the solver that is walking, and the part of its wish that is dealt with.

    What a contact has taken off the stride, as the edge of a stair may, is left to the casts. `up` is zero in flight.
    """
    character = state.characters[slot]
    stride, way = character.stride, unit(character.stride, ZERO)
    lost = clamp(dot(character.reported + stride - state.velocities[slot].linear, way), 0.0, length(stride))
    character.lag += across(way, up) * minimum(lost, pull_of_joints(state, slot))
    character.stride = ZERO
    moved = (state.transforms[slot].position - pose_before(state, slot).position) / state.settings.dt
    made = clamp(dot(moved - character.reported, way), length(stride) - lost, length(stride))
    return stride - way * lost, across(way * made, up) + character.lag


@helper
def is_hoisted(state: State, walker: Walker) -> bool:
    """Whether something that is tied to the world has lifted it off its ground. Ask before `end_stride`."""
    slot = walker.slot
    character = state.characters[slot]
    moved = state.transforms[slot].position - pose_before(state, slot).position
    rise = dot(moved - (character.reported + character.stride) * state.settings.dt, walker.up)
    return character.ground != 0 and rise > 0.1 * walker.probe and gather_linkage(state, slot)


@helper
def _touches(state: State, slot: int) -> bool:
    edge = state.graph[slot].first_edge
    while edge and (state.pairs[edge >> 1].joint or not state.pairs[edge >> 1].linked):
        edge = state.pairs[edge >> 1].ends[edge & 1].next
    return edge != 0


@helper
def take_along(state: State, slot: int, pose: Pose) -> None:
    """Before the character is moved to `pose`. Nothing goes along if any of it is held, touches something, or walks."""
    members, before = state.members, pose_of(state.transforms[slot])
    held = gather_linkage(state, slot)
    for index in range(1, members.count):
        held |= _touches(state, members[index]) or state.entities[members[index]].components & CHARACTER != 0
    for index in range(1, 0 if held else members.count):
        moved = attach(pose, relative(before, pose_of(state.transforms[members[index]])))
        move_body(state, members[index], Pose(moved.position, normalised(moved.rotation)))
