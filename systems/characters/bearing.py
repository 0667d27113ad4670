"""A character's weight on the body that it stands on.

The weight alone would shoot a light body away: 700 N give 50 g a speed of 230 m/s in one step. But that body cannot
sink without the character, so it is solved with as much of the character's inertia as keeps it near free fall. The
forces on it stay what they are.
"""

from ecs_physics.components.character_rows import gravity_scale_of, pull_on
from ecs_physics.dynamics.body import DYNAMIC, InverseMass
from ecs_physics.dynamics.contacts import Load
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Spatial, Vec3, cross, dot, unit
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.systems.setup import burden_of
from ecs_physics.systems.solver.rows import SolverMass
from ecs_physics.tuning import RIDER_SHARE


@formula
def give_along(inverse_mass: InverseMass, arm: Vec3, direction: Vec3) -> float:
    """The speed along a direction that a point gains from a unit impulse along it."""
    lever = cross(arm, direction)
    return dot(direction, inverse_mass.linear * direction) + dot(lever, inverse_mass.angular @ lever)


@helper
def weight_of(state: State, slot: int) -> Vec3:
    """On its ground, in newtons."""
    character = state.characters[slot]
    gravity = pull_on(character, select(state.graph[slot].areas > 0, character.gravity, state.settings.gravity))
    weight = gravity * state.masses[slot].free_axes.linear * (character.mass * gravity_scale_of(state, slot))
    return select(dot(weight, character.ground_normal) > 0.0, ZERO, weight)


@helper
def add_mass(body: SolverMass, times: float) -> None:
    share = 1.0 / times
    body.inverse_mass, body.acceleration = body.inverse_mass * share, body.acceleration * share
    body.mass, body.inertia = body.mass * times, body.inertia * times


@helper
def _bear(state: State, slot: int, ground: int) -> None:
    character, body = state.characters[slot], state.solver.masses[state.bodies[ground].row]
    weight, arm = weight_of(state, slot), character.ground_point - state.bodies[ground].centre
    state.forces[ground].once += Spatial(weight, cross(arm, weight))  # its areas work out its acceleration anew
    body.acceleration += Spatial(body.inverse_mass.linear * weight, body.inverse_mass.angular @ cross(arm, weight))
    lightness = give_along(body.inverse_mass, arm, unit(weight, ZERO)) * (RIDER_SHARE * character.mass)
    if lightness > 1.0:
        add_mass(body, lightness)


@helper
def relieve(state: State, slot: int, share: float) -> None:
    """A warm start with the impulses that bore the character would throw the body, now that it is light again."""
    edge = state.graph[slot].first_edge
    while edge:
        index, edge = state.pairs[edge >> 1].manifold, state.pairs[edge >> 1].ends[edge & 1].next
        while index:
            manifold = state.manifolds[index]
            manifold.sliding, manifold.rolling = manifold.sliding * share, manifold.rolling * share
            manifold.twisting *= share
            for k in range(manifold.count):
                load = manifold.points[k].load
                manifold.points[k].load = Load(load.separation, load.impulse * share, load.total)
            index = manifold.next


@kernel
def bear_characters(state: State, start: int, stop: int) -> int:
    bearers = state.bearers
    if not can_hold(bearers, stop):
        return NO_ROOM
    for position in range(start, stop):
        slot = state.characters.slots[position]
        ground = state.characters[slot].ground
        if state.bodies[slot].motion == state.bodies[ground].motion == DYNAMIC and state.bodies[ground].row:
            _bear(state, slot, ground)
    for index in range(bearers.count):
        if burden_of(state, bearers[index].slot) == 1.0:
            relieve(state, bearers[index].slot, 1.0 / bearers[index].burden)
    bearers.count = 0
    for position in range(start, stop):
        ground = state.characters[state.characters.slots[position]].ground
        bearers[bearers.count].slot, bearers[bearers.count].burden = ground, burden_of(state, ground)
        bearers.count += burden_of(state, ground) > 1.0
    return 0
