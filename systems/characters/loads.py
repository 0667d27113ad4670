"""The loads of a character's contacts.

The casts come after the solver, which therefore never sees a landing or a push. Each is kept as a `Touch`. The next
step finds a manifold for it as for any contact, and once that step is solved, the load is added there.
"""

from ecs_physics.components.character import CHARACTER
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Load, Manifold, least_separation
from ecs_physics.ecs.graph import edge_to
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, select
from ecs_physics.kernel.maths import HUGE, Vec3, dot
from ecs_physics.systems.characters.bearing import weight_of
from ecs_physics.tuning import FLAT_SHARE

_SAME_SIDE = 0.3  # cosine


@helper
def _is_loaded(manifold: Manifold) -> bool:
    total = 0.0
    for k in range(manifold.count):
        total += manifold.points[k].load.total
    return total > 0.0


@helper
def add_touch(state: State, slot: int, other: int, normal: Vec3, impulse: float, speed: float) -> None:
    """There must be room. If it began this step right at the surface, their contact begins now, and has the load."""
    manifold = state.manifolds[_manifold_facing(state, slot, other, normal)]
    pair = state.pairs[manifold.pair]
    if not (pair.touching or _is_loaded(manifold)) and least_separation(manifold) <= FLAT_SHARE * pair.tolerance:
        _book(state, slot, other, normal, impulse, speed)
        return
    touch = state.touches[state.touches.count]
    touch.step, touch.slot, touch.other = state.clock.step_count + 1, slot, other
    touch.normal, touch.impulse, touch.speed = normal, impulse, speed
    state.touches.count += 1


@helper
def _manifold_facing(state: State, slot: int, other: int, normal: Vec3) -> int:
    """Of those between the two, the nearest that faces this way; or 0."""
    edge = edge_to(state, slot, other)
    pair, best, least = state.pairs[edge >> 1], 0, HUGE
    index = select(pair.points > 0, pair.manifold, 0)
    while index:
        manifold = state.manifolds[index]
        facing = dot(manifold.normal, normal) * select(edge & 1 == 1, 1.0, -1.0)
        rank = least_separation(manifold) + (1.0 - facing) * pair.tolerance
        if manifold.count and facing > _SAME_SIDE and rank < least:
            best, least = index, rank
        index = manifold.next
    return best


@helper
def _book(state: State, slot: int, other: int, normal: Vec3, impulse: float, speed: float) -> None:
    """Share it among the nearest points. Of two characters that walk into each other, both bring the same load."""
    index, blows = _manifold_facing(state, slot, other, normal), state.characters[slot].blows
    manifold, softer = state.manifolds[index], blows[0 + (blows[1].speed < blows[0].speed)]
    if index and speed > softer.speed:
        softer.manifold, softer.speed = index, speed
    is_mutual = state.entities[other].components & CHARACTER != 0 and other != state.characters[slot].ground
    within, points = least_separation(manifold) + FLAT_SHARE * state.pairs[manifold.pair].tolerance, 0
    for k in range(manifold.count):
        points += manifold.points[k].load.separation <= within
    for k in range(manifold.count):
        load = manifold.points[k].load
        if load.separation <= within:
            total = select(is_mutual, maximum(load.total, impulse / points), load.total + impulse / points)
            manifold.points[k].load = Load(load.separation, load.impulse, total)


@kernel
def book_loads(state: State, start: int, stop: int) -> None:
    """The touches of the last step, and the weights of a range of characters."""
    for position in range(start, stop):
        for index in range(2):
            blow = state.characters[state.characters.slots[position]].blows[index]
            blow.manifold, blow.speed = 0, 0.0
    for index in range(state.touches.count):
        touch = state.touches[index]
        if touch.step == state.clock.step_count and state.entities[touch.slot].components & CHARACTER:
            _book(state, touch.slot, touch.other, touch.normal, touch.impulse, touch.speed)
    state.touches.count = 0
    for position in range(start, stop):
        slot = state.characters.slots[position]
        ground, normal = state.characters[slot].ground, state.characters[slot].ground_normal
        if ground and state.bodies[slot].motion == DYNAMIC:
            _book(state, slot, ground, normal, -dot(weight_of(state, slot), normal) * state.settings.dt, 0.0)
