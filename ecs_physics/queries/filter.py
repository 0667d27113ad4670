"""Which bodies meet, and which of them gives way."""

from ecs_physics.components.area import AREA
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.graph import pair_with
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, masks_of
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.queries.search import Search


@helper
def is_pushed_by(state: State, slot: int, other: int) -> bool:
    return (state.bodies[slot].motion == DYNAMIC) & (masks_of(state, slot) & layers_of(state, other) != 0)


@helper
def is_area(state: State, slot: int) -> bool:
    return state.entities[slot].components & AREA != 0


@inlined
def is_present(state: State, slot: int) -> bool:
    """Whether it has a collider that takes part in the world."""
    return state.colliders[slot].enabled & (not state.bodies[slot].parked)


@helper
def are_related(state: State, a: int, b: int) -> bool:
    """Whether one owns the other, or both have the same owner."""
    of_a, of_b = state.colliders[a].owner, state.colliders[b].owner
    return (of_a | of_b != 0) and ((of_a == of_b) | (of_a == state.entities[b].id) | (of_b == state.entities[a].id))


@helper
def _senses(state: State, area: int, visitor: int) -> bool:
    """An area notices solid bodies that can move and are on a layer of its mask."""
    solid = state.geometry.shapes[state.colliders[visitor].shape].volume > 0.0
    noticed = masks_of(state, area) & layers_of(state, visitor) != 0
    return solid & noticed & (state.bodies[visitor].motion != STATIC) & (not is_area(state, visitor))


@helper
def _are_jointed(state: State, a: int, b: int) -> bool:
    """By a joint that keeps them from colliding. A static body may have any number of pairs, so the other is asked."""
    if state.bodies[a].motion != DYNAMIC:
        a, b = b, a
    edge = state.graph[a].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.joint and pair.ends[1 - (edge & 1)].body == b and not state.joints[pair.joint].collide:
            return True
        edge = pair.ends[edge & 1].next
    return False


@helper
def may_meet(state: State, a: int, b: int) -> bool:
    """One must be dynamic, and either's mask must hold the other's layer. Owners and team mates are spared."""
    if not (is_present(state, a) & is_present(state, b)) or are_related(state, a, b):
        return False
    if state.teams[a].master != 0 and state.teams[a].master == state.teams[b].master:
        return False
    if is_area(state, a) | is_area(state, b):
        return _senses(state, a, b) if is_area(state, a) else _senses(state, b, a)
    if state.graph[a].joints and state.graph[b].joints and _are_jointed(state, a, b):
        return False
    dynamic = (state.bodies[a].motion == DYNAMIC) | (state.bodies[b].motion == DYNAMIC)
    return dynamic & ((masks_of(state, a) & layers_of(state, b)) | (masks_of(state, b) & layers_of(state, a)) != 0)


@helper
def is_sought(state: State, search: Search, slot: int) -> bool:
    """Whether a query looks at a body."""
    if not layers_of(state, slot) & search.mask or (is_area(state, slot) and not search.areas):
        return False
    for index in range(-(search.spared > 0), search.ignored.count):
        ignored = search.spared if index < 0 else search.ignored[index]
        if ignored == slot or (not search.relatives and are_related(state, ignored, slot)):
            return False
    return True


@inlined
def is_older(state: State, slot: int, other: int) -> bool:
    """It breaks ties, so that the shape of a BVH decides nothing. No body is older than slot 0."""
    return state.entities[slot].id < state.entities[other].id


@helper
def is_waived(state: State, slot: int, other: int) -> bool:
    """Whether a contact rule lets the two through each other in this step."""
    return state.features.waivers and state.pairs[pair_with(state, slot, other)].waived


@helper
def stops(state: State, other: int, slot: int) -> bool:
    """Whether `other` is in the way of a body that is cast."""
    return (
        other != slot
        and not is_area(state, other)
        and is_pushed_by(state, slot, other)
        and may_meet(state, slot, other)
        and not is_waived(state, slot, other)
    )
