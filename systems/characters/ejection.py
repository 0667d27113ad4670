"""Keeps the speed at which a character is pushed out of an overlap from staying with it.

The solver's relaxing sweep takes that speed back, but not in a wedge. There two contacts push against each other with
loads that grow from step to step, and the least tilt between them shoots the character out sideways. So
before the solver, those loads are kept from growing.

After it, contacts without bounce or friction have done no work of their own. Along the change that they make, a
character ends no faster than it began, or than the fastest thing that pushes it. The rest is taken off.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Load, Pair, least_separation
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, Vec3, dot, point_velocity, squared, unit
from ecs_physics.systems.characters.carrying import ground_motion
from ecs_physics.systems.characters.towing import pull_of_joints
from ecs_physics.systems.poses import pose_before

_SLIGHT = 0.01  # m/s
_OPPOSITE = -0.9  # cosine


@helper
def _ease_clamp(state: State, pair: Pair) -> None:
    """Where one body overlaps it from two sides, push only until both are equally deep.

    No push can undo the rest. But a character cannot turn, so trying would lever that body off the ground.
    """
    index = pair.manifold
    while index:
        manifold = state.manifolds[index]
        index, other = manifold.next, pair.manifold
        own = least_separation(manifold)
        while other and manifold.count:
            facing = state.manifolds[other]
            other, shared = facing.next, 0.5 * (own + least_separation(facing))
            if shared < -pair.tolerance and dot(manifold.normal, facing.normal) < _OPPOSITE:
                manifold.lift = minimum(manifold.lift, shared)


@helper
def _start_cold(state: State, slot: int) -> None:
    edge = state.graph[slot].first_edge
    while edge:
        index, edge = state.pairs[edge >> 1].manifold, state.pairs[edge >> 1].ends[edge & 1].next
        while index:
            manifold = state.manifolds[index]
            for k in range(manifold.count):
                load = manifold.points[k].load
                manifold.points[k].load = Load(load.separation, 0.0, load.total)
            index = manifold.next


@helper
def ease_overlaps(state: State, slot: int) -> None:
    """Before the solver, if it is deep in something. The warm start stays only where it may bear a real load."""
    edge, burdened = state.graph[slot].first_edge, state.graph[slot].joints > 0
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        index, edge = pair.manifold, pair.ends[side].next
        if state.bodies[pair.ends[1 - side].body].motion == DYNAMIC:
            _ease_clamp(state, pair)
            while index:
                burdened |= least_separation(state.manifolds[index]) < -pair.tolerance
                index = state.manifolds[index].next
    if not burdened:
        _start_cold(state, slot)


@helper
def _fastest_push(state: State, slot: int) -> float:
    """The speed of what presses on it, less its ground's. No limit unless it began the step deep in something."""
    edge, fastest, overlapped = state.graph[slot].first_edge, 0.0, False
    moved = state.transforms[slot].position - pose_before(state, slot).position
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        other, index, edge = pair.ends[1 - side].body, pair.manifold, pair.ends[side].next
        motion = ground_motion(state, other)
        while index:
            manifold = state.manifolds[index]
            index, normal = manifold.next, manifold.normal * select(side == 1, 1.0, -1.0)
            surface = point_velocity(motion, select(side == 1, manifold.centres.a, manifold.centres.b))
            opened = maximum(dot(moved - surface * state.settings.dt, normal), 0.0)
            for k in range(manifold.count):
                load = manifold.points[k].load
                overlapped |= load.separation - opened < -pair.tolerance
                if load.total > 0.0:
                    fastest = maximum(fastest, dot(surface - state.characters[slot].carried, normal))
    return select(overlapped, fastest, HUGE)


@helper
def without_ejection(state: State, slot: int, striding: Vec3) -> Vec3:
    """Its velocity after the solver, besides `striding` and being carried."""
    character, pulled = state.characters[slot], state.solver.masses[state.bodies[slot].row].acceleration.linear
    velocity = state.velocities[slot].linear - striding - character.carried
    untouched = character.reported - character.carried + pulled * state.settings.dt
    if squared(velocity - untouched) < _SLIGHT * _SLIGHT:
        return velocity
    way = unit(velocity - untouched, ZERO)
    most = maximum(dot(untouched, way), _fastest_push(state, slot)) + pull_of_joints(state, slot)
    return velocity - way * maximum(dot(velocity, way) - most, 0.0)
