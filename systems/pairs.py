"""The life of a pair, which several stages share: made, linked, unlinked, destroyed."""

from ecs_physics.clip.filter import is_pushed_by
from ecs_physics.components.contacts import CONTACT_END, Pair
from ecs_physics.components.motion import KINEMATIC
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper
from ecs_physics.kernel.lanes import maximum, minimum, signed
from ecs_physics.kernel.maths import ZERO, Vec3
from ecs_physics.systems.activity import list_pair
from ecs_physics.tuning import CONTACT_TOLERANCE, CONTACT_TOLERANCE_SHARE


@helper
def tolerance_for(size: float) -> float:
    return minimum(CONTACT_TOLERANCE, CONTACT_TOLERANCE_SHARE * size)


@helper
def renew_pair(state: State, index: int) -> None:
    """Take in what the two bodies are now, and have the narrow phase look at them."""
    pair = state.pairs[index]
    a, b = pair.ends[0].body, pair.ends[1].body
    pair.pushes_a, pair.pushes_b = is_pushed_by(state, a, b), is_pushed_by(state, b, a)
    pair.driven = (state.bodies[a].motion == KINEMATIC) | (state.bodies[b].motion == KINEMATIC)
    pair.tolerance, pair.stale = tolerance_for(minimum(state.bodies[a].size, state.bodies[b].size)), True
    list_pair(state, index)


@helper
def create_pair(state: State, a: int, b: int) -> None:
    """There must be a free pair, or room for one."""
    pairs, index = state.pairs, state.counts.free_pair
    if index:
        state.counts.free_pair = pairs[index].manifold
    else:
        index, pairs.count = pairs.count, pairs.count + 1
    if state.bodies[a].size < state.bodies[b].size:
        a, b = b, a
    pairs[index].manifold = 0
    for side in range(2):
        end, slot = pairs[index].ends[side], b if side else a
        node = state.graph[slot]
        end.body, end.previous, end.next = slot, 0, node.first_edge
        pairs[end.next >> 1].ends[end.next & 1].previous = node.first_edge = index * 2 + side
    state.counts.pairs += 1
    renew_pair(state, index)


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
def send_contact_event(state: State, kind: int, pair: Pair, anchor: Vec3, normal: Vec3, impulse: float) -> None:
    """`anchor` is on B. The stage has made room with `reserve_events`."""
    a, b = state.entities[pair.ends[0].body].id, state.entities[pair.ends[1].body].id
    event = state.events[state.events.count]
    event.kind, event.step, event.a, event.b = kind, state.clock.step_count + 1, minimum(a, b), maximum(a, b)
    event.point = state.bodies[pair.ends[1].body].centre + anchor
    event.normal, event.impulse = signed(normal, b - a) + ZERO, impulse
    state.events.count += 1


def reserve_events(state: State) -> None:
    """In one stage, a pair sends one event at most."""
    state.events.reserve(state.events.count + state.pairs.count)


@helper
def end_touch(state: State, pair: Pair) -> None:
    if pair.touching:
        pair.touching = False
        send_contact_event(state, CONTACT_END, pair, pair.last_anchor, pair.last_normal, 0.0)


@helper
def destroy_pair(state: State, index: int) -> None:
    pairs, pair = state.pairs, state.pairs[index]
    end_touch(state, pair)
    unlink_pair(state, pair)
    while pair.manifold:
        pair.manifold = free_manifold(state, pair.manifold)
    for side in range(2):
        end = pair.ends[side]
        pairs[end.next >> 1].ends[end.next & 1].previous = end.previous
        if end.previous:
            pairs[end.previous >> 1].ends[end.previous & 1].next = end.next
        else:
            state.graph[end.body].first_edge = end.next
        end.body = 0
    pair.points, pair.stale, pair.manifold = 0, False, state.counts.free_pair
    state.counts.free_pair = index
    state.counts.pairs -= 1
