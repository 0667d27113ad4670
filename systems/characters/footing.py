"""Readies a character for the solver: how it stands, what carries it, and whether it falls."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.character_rows import gravity_scale_of, pull_on
from ecs_physics.components.upright import stood
from ecs_physics.dynamics.contacts import Material, least_separation
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, dot, squared
from ecs_physics.kernel.tables import scratch
from ecs_physics.queries.filter import is_present
from ecs_physics.systems.characters.carrying import carrying_velocity
from ecs_physics.systems.characters.ejection import ease_overlaps
from ecs_physics.systems.characters.pacing import set_off
from ecs_physics.systems.characters.passing import pass_meshes, sole_for
from ecs_physics.systems.characters.rows import Walker
from ecs_physics.systems.characters.sensing import begin_walker, drop_manifold, find_ground, up_now
from ecs_physics.systems.characters.towing import take_along
from ecs_physics.systems.poses import move_body
from ecs_physics.systems.setup import acceleration_of, reload_velocity

_WIDE_TURN = 0.02  # the squared change of a quaternion; about 16 degrees


@helper
def set_ground(state: State, walker: Walker) -> None:
    character = state.characters[walker.slot]
    character.ground = walker.ground
    character.ground_id = state.entities[walker.ground].id
    character.ground_point = walker.ground_point
    character.ground_normal = walker.ground_normal + ZERO


@helper
def _ready_contacts(state: State, slot: int, outdated: bool) -> None:
    """They have no friction and no bounce."""
    edge, is_deep = state.graph[slot].first_edge, False
    while edge:
        pair = state.pairs[edge >> 1]
        index, edge = pair.manifold, pair.ends[edge & 1].next
        while index:
            state.manifolds[index].material = Material(0.0, 0.0, 0.0)
            if outdated:
                drop_manifold(pair, state.manifolds[index])
            is_deep |= least_separation(state.manifolds[index]) < -pair.tolerance
            index = state.manifolds[index].next
    if is_deep:
        ease_overlaps(state, slot)


@helper
def _stand(state: State, slot: int) -> bool:
    """Returns whether it has turned so far that its manifolds say nothing of it."""
    transform, up = state.transforms[slot], up_now(state, slot)
    pose = Pose(transform.position, stood(state, slot, transform.rotation, up))
    state.characters[slot].upward = up
    turn = squared(pose.rotation.vector - transform.rotation.vector)
    if turn > 0.0:
        if state.graph[slot].joints:
            take_along(state, slot, pose)
        move_body(state, slot, pose)
    return turn > _WIDE_TURN


@helper
def _check_ground(state: State, walker: Walker) -> None:
    character = state.characters[walker.slot]
    gone = character.ground != 0 and (
        state.entities[character.ground].id != character.ground_id or not is_present(state, character.ground)
    )
    if gone or (character.unsettled and (character.ground != 0 or dot(character.drift, walker.up) <= 0.0)):
        walker.sole = sole_for(state, walker)
        find_ground(state, walker, state.transforms[walker.slot].position, 4.0 * walker.probe, -HUGE, HUGE)
        set_ground(state, walker)


@helper
def _find_footing(state: State, walker: Walker) -> None:
    slot, scale = walker.slot, walker.scale
    character, row = state.characters[slot], state.bodies[slot].row
    _ready_contacts(state, slot, _stand(state, slot))
    pass_meshes(state, walker)
    _check_ground(state, walker)
    if not state.graph[slot].areas:
        character.submersion = 0.0
    if character.ground:
        character.carried = carrying_velocity(state, walker, character.ground, character.ground_point)
    else:
        character.carried = select(walker.flies, character.current * walker.free * character.submersion, ZERO)
    if scale > 0.0:
        set_off(state, walker)
    elif squared(state.velocities[slot].linear - character.reported) > 0.0:  # it is kept for when its time goes on
        character.drift = state.velocities[slot].linear - select(character.unsettled, ZERO, character.carried)
    character.unsettled = character.shoved = False
    state.velocities[slot].linear = character.reported = character.carried + character.drift * scale
    state.masses[slot].gravity_scale = select(character.ground != 0, 0.0, scale * scale * gravity_scale_of(state, slot))
    reload_velocity(state, slot)
    if row < state.solver.loaded:
        heavy = state.solver.masses[row]
        heavy.acceleration = acceleration_of(
            state, slot, heavy.inverse_mass * (scale * scale), pull_on(character, state.settings.gravity)
        )


@kernel
def find_footings(state: State, start: int, stop: int) -> None:
    walker = scratch(Walker)
    for row in range(start, stop):
        slot = state.awake[row]
        if begin_walker(state, walker, slot):
            _find_footing(state, walker)
        elif state.entities[slot].components & CHARACTER:  # without a collider, it only falls
            state.masses[slot].gravity_scale = gravity_scale_of(state, slot)
            state.characters[slot].ground = select(state.bodies[slot].size > 0.0, state.characters[slot].ground, 0)
