"""The life of a pair, which several stages share: made, linked, unlinked, destroyed."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.dynamics.contacts import AREA_EXIT, CONTACT_END, Pair
from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.baked import MESH
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, Vec3
from ecs_physics.kernel.tables import can_hold, has_room
from ecs_physics.queries.filter import is_area, is_pushed_by, may_meet
from ecs_physics.systems.activity import has_awake_body, list_pair, merge_islands, rouse, unsettle
from ecs_physics.tuning import tolerance_for


@helper
def renew_pair(state: State, index: int) -> None:
    """Take in what the two bodies are now, and have the narrow phase look at them."""
    pair = state.pairs[index]
    a, b = pair.ends[0].body, pair.ends[1].body
    unsettle(state, index)
    pair.pushes_a, pair.pushes_b = is_pushed_by(state, a, b), is_pushed_by(state, b, a)
    pair.walked = (state.entities[a].components | state.entities[b].components) & CHARACTER != 0
    pair.driven = (state.bodies[a].motion == KINEMATIC) | (state.bodies[b].motion == KINEMATIC)
    pair.tolerance = tolerance_for(minimum(state.bodies[a].size, state.bodies[b].size))
    pair.stale = True
    if pair.joint:
        pair.stale = False
        pair.recycle_distance = HUGE
        pair.points = 1
    list_pair(state, index)
    state.counts.idle_pairs += not has_awake_body(state, pair)


@helper
def _is_mesh(state: State, slot: int) -> bool:
    return state.geometry.shapes[state.colliders[slot].shape].kind == MESH


@helper
def _rank(state: State, slot: int) -> float:
    """The higher is A."""
    return select(is_area(state, slot), 2.0 * HUGE, select(_is_mesh(state, slot), HUGE, state.bodies[slot].size))


@helper
def is_still_valid(state: State, pair: Pair) -> bool:
    """After an edit: whether the two may meet, in the roles that they have."""
    a, b = pair.ends[0].body, pair.ends[1].body
    return may_meet(state, a, b) & (pair.sensor == is_area(state, a)) & (_rank(state, b) < HUGE)


@helper
def add_pair(state: State, a: int, b: int) -> int:
    """There must be a free pair, or room for one."""
    pairs, index = state.pairs, state.counts.free_pair
    if index:
        state.counts.free_pair = pairs[index].manifold
        state.counts.idle_pairs -= pairs[index].listed
    else:
        index, pairs.count = pairs.count, pairs.count + 1
    pairs[index].manifold = 0
    pairs[index].clusters = 2
    pairs[index].sensor = pairs[index].waived = False
    pairs[index].last_normal = ZERO
    for side in range(2):
        end, slot = pairs[index].ends[side], b if side else a
        node = state.graph[slot]
        end.body = slot
        end.previous = 0
        end.next = node.first_edge
        pairs[end.next >> 1].ends[end.next & 1].previous = node.first_edge = index * 2 + side
    state.counts.pairs += 1
    return index


@helper
def create_pair(state: State, a: int, b: int) -> None:
    """For two bodies whose bounds overlap."""
    if _rank(state, a) < _rank(state, b):
        a, b = b, a
    index = add_pair(state, a, b)
    state.pairs[index].sensor = is_area(state, a)
    renew_pair(state, index)


@helper
def link_pair(state: State, pair: Pair, waking: bool) -> None:
    """Unless it is `waking`, neither body's island may be awake."""
    pair.linked = True
    for side in range(2):
        slot = pair.ends[side].body
        state.graph[slot].contacts += 1
        if waking and state.graph[slot].leader:
            rouse(state, slot)
    merge_islands(state, pair.ends[0].body, pair.ends[1].body)


@helper
def unlink_pair(state: State, pair: Pair) -> None:
    first, second = state.graph[pair.ends[0].body], state.graph[pair.ends[1].body]
    if pair.linked:
        pair.linked, first.contacts, second.contacts = False, first.contacts - 1, second.contacts - 1
        if first.leader and second.leader:
            state.graph[first.leader].loose = True


@helper
def free_manifold(state: State, index: int) -> int:
    """Returns the next of its list."""
    manifold = state.manifolds[index]
    following, manifold.next = manifold.next, state.counts.free_manifold
    state.counts.free_manifold = index
    return following


@helper
def free_manifolds(state: State, index: int) -> None:
    """This one and the rest of its list. The caller unhooks it."""
    while index:
        index = free_manifold(state, index)


@helper
def send_event(state: State, kind: int, a: int, b: int, point: Vec3, normal: Vec3, impulse: float) -> None:
    """The kernel has made sure of room for it."""
    event = state.events[state.events.count]
    event.kind = kind
    event.step = state.clock.step_count + 1
    event.a = state.entities[a].id
    event.b = state.entities[b].id
    event.point = point
    event.normal = normal + ZERO
    event.impulse = impulse
    event.speed = 0.0
    event.part_a = event.part_b = event.material_a = event.material_b = 0
    state.events.count += 1


@helper
def send_pair_event(state: State, kind: int, pair: Pair, anchor: Vec3, normal: Vec3, impulse: float) -> None:
    """`anchor` is on B."""
    a, b = pair.ends[0].body, pair.ends[1].body
    point = state.bodies[b].centre + anchor
    if state.entities[a].id > state.entities[b].id and not pair.sensor:
        a, b, normal = b, a, -normal
    send_event(state, kind, a, b, point, normal, impulse)


@helper
def has_room_for_events(state: State) -> bool:
    """In one pass, a pair sends two events at most."""
    return has_room(state.events, 2 * state.pairs.count)


@helper
def has_room_for_pairs(state: State, extra: int) -> bool:
    count = state.pairs.count + extra
    return can_hold(state.pairs, count) & can_hold(state.active_pairs, count)


@helper
def end_touch(state: State, pair: Pair) -> None:
    if pair.touching and pair.sensor:
        state.graph[pair.ends[1].body].areas -= 1
        send_pair_event(state, AREA_EXIT, pair, ZERO, ZERO, 0.0)
    elif pair.touching:
        send_pair_event(state, CONTACT_END, pair, pair.last_anchor, pair.last_normal, 0.0)
    pair.touching = False


@helper
def destroy_pair(state: State, index: int) -> None:
    pairs, pair = state.pairs, state.pairs[index]
    unsettle(state, index)
    end_touch(state, pair)
    unlink_pair(state, pair)
    free_manifolds(state, pair.manifold)
    for side in range(2):
        end = pair.ends[side]
        pairs[end.next >> 1].ends[end.next & 1].previous = end.previous
        if end.previous:
            pairs[end.previous >> 1].ends[end.previous & 1].next = end.next
        else:
            state.graph[end.body].first_edge = end.next
        end.body = 0
    pair.points = 0
    pair.stale = False
    pair.manifold = state.counts.free_pair
    pair.joint = 0
    pair.recycle_distance = HUGE
    state.counts.free_pair = index
    state.counts.pairs -= 1
    state.counts.idle_pairs += pair.listed
