"""Readies a character for the solver: what carries it, whether it falls, and its velocity apart from walking."""

from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import STATIC
from ecs_physics.dynamics.contacts import Material
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import HUGE, STILL, ZERO, Spatial, Vec3, dot, from_rotation_vector, rotate, squared
from ecs_physics.kernel.tables import scratch
from ecs_physics.queries.filter import is_present
from ecs_physics.systems.characters.sensing import Walker, begin_walker, find_ground, is_gentle
from ecs_physics.systems.setup import acceleration_of, reload_velocity


@helper
def ground_motion(state: State, ground: int) -> Spatial:
    moving = (state.bodies[ground].row > 0) & (state.bodies[ground].motion != STATIC)
    halted = (
        state.plans[state.teams[ground].master].blocked_part != 0
        and not state.bodies[ground].led
        and not state.graph[ground].leader
    )
    return select(moving and not halted, spatial_of(state.velocities[ground]), STILL)


@helper
def carrying_velocity(state: State, walker: Walker, ground: int, point: Vec3) -> Vec3:
    """Along the chord, not the tangent, so that it rides a turntable without creeping outward."""
    body = state.bodies[ground]
    motion = ground_motion(state, ground)
    dt = state.settings.dt
    position = state.transforms[walker.slot].position
    arm = position + walker.up * dot(point - position, walker.up) - body.centre
    belt = rotate(body.rotation, state.colliders[ground].surface_velocity)
    return motion.linear + (rotate(from_rotation_vector(motion.angular * dt), arm) - arm) / dt + belt


@helper
def set_ground(state: State, walker: Walker) -> None:
    character = state.characters[walker.slot]
    character.ground = walker.ground
    character.ground_id = state.entities[walker.ground].id
    character.ground_point = walker.ground_point


@helper
def slope_underfoot(state: State, walker: Walker) -> Vec3:
    """The normal of a gentle contact with its ground that the narrow phase has found, or zero."""
    edge, ground = state.graph[walker.slot].first_edge, state.characters[walker.slot].ground
    while edge and state.pairs[edge >> 1].ends[1 - (edge & 1)].body != ground:
        edge = state.pairs[edge >> 1].ends[edge & 1].next
    index = state.pairs[edge >> 1].manifold
    while index:
        manifold = state.manifolds[index]
        normal = manifold.normal * (1.0 if edge & 1 else -1.0)
        if manifold.count and manifold.points[0].load.separation < 0.1 * walker.probe and is_gentle(walker, normal):
            return normal
        index = manifold.next
    return ZERO


@helper
def _make_slippery(state: State, slot: int) -> None:
    edge = state.graph[slot].first_edge
    while edge:
        index, edge = state.pairs[edge >> 1].manifold, state.pairs[edge >> 1].ends[edge & 1].next
        while index:
            state.manifolds[index].material = Material(0.0, 0.0, 0.0)
            index = state.manifolds[index].next


@helper
def _find_footing(state: State, walker: Walker) -> None:
    slot, up = walker.slot, walker.up
    character = state.characters[slot]
    velocity = state.velocities[slot]
    row = state.bodies[slot].row
    scale = state.time_scales[character.time_group]
    gone = character.ground != 0 and (
        state.entities[character.ground].id != character.ground_id or not is_present(state, character.ground)
    )
    if gone or (character.unsettled and (character.ground != 0 or dot(character.drift, up) <= 0.0)):
        find_ground(state, walker, state.transforms[slot].position, 4.0 * walker.probe, -HUGE, HUGE)
        set_ground(state, walker)
    character.carried = (
        carrying_velocity(state, walker, character.ground, character.ground_point) if character.ground else ZERO
    )
    if squared(velocity.linear - character.reported) > 0.0:  # it was set by the user, or by a team's push
        given = velocity.linear - select(character.unsettled, ZERO, character.carried)
        character.drift = (given - select(squared(velocity.linear) > 0.0, character.walked, ZERO)) / select(
            scale > 0.0, scale, 1.0
        )
    if (
        character.ground
        and scale > 0.0
        and (character.jump_speed > 0.0 or dot(character.drift, up) > state.settings.bounce_threshold)
    ):
        character.drift += character.carried / scale + up * character.jump_speed
        character.ground, character.carried = 0, ZERO
    character.jump_speed = select(scale > 0.0, 0.0, character.jump_speed)
    character.unsettled = False
    velocity.linear = character.reported = character.carried + character.drift * scale
    state.masses[slot].gravity_scale = select(character.ground != 0, 0.0, scale * scale)
    reload_velocity(state, slot)
    if row < state.solver.loaded:
        heavy = state.solver.masses[row]
        heavy.acceleration = acceleration_of(state, slot, heavy.inverse_mass, state.settings.gravity)
    _make_slippery(state, slot)


@kernel
def find_footings(state: State, start: int, stop: int) -> None:
    walker = scratch(Walker)
    for row in range(start, stop):
        if begin_walker(state, walker, state.awake[row]):
            _find_footing(state, walker)
