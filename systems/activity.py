"""Upkeep of the awake list and the islands, which several stages share."""

from ecs_physics.dynamics.body import STATIC, BodyRow
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import REBUILD, SLEEP, State
from ecs_physics.ecs.touching import touch
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import STILL, ZERO
from ecs_physics.kernel.prefetch import ahead, prefetch, prefetch_line, prefetch_row, span_of
from ecs_physics.kernel.tables import push

ROW_AT = span_of(BodyRow, "row")


@helper
def list_pair(state: State, index: int) -> None:
    if not state.pairs[index].listed:
        state.pairs[index].listed = True
        push(state.active_pairs, index)


@inlined
def ask_for_bodies(state: State, index: int, start: int, stop: int) -> None:
    """Prefetch those bytes of the rows of a pair's bodies. The pair was asked for some turns earlier."""
    for side in range(2):
        prefetch_row(state.bodies, state.pairs[index].ends[side].body, start, stop)


@inlined
def is_settled_joint(state: State, index: int) -> bool:
    """Whether a pair is known to stand for a joint that is linked and not driven, so that its row need not be read."""
    return index < state.settled_joints.count and state.settled_joints[index]


@inlined
def ask_for_pair(state: State, index: int) -> None:
    """Prefetch its first line, unless it is a settled joint."""
    prefetch_line(state.pairs[select(is_settled_joint(state, index), 0, index)], 0)


@inlined
def unsettle(state: State, index: int) -> None:
    if index < state.settled_joints.count:
        state.settled_joints[index] = False


@inlined
def has_awake_body(state: State, pair: Pair) -> bool:
    return state.bodies[pair.ends[0].body].row + state.bodies[pair.ends[1].body].row > 0


@helper
def drop_idle_pairs(state: State) -> None:
    """Keep `active_pairs` to those that are stale or have an awake body. A destroyed pair is neither."""
    active, kept, idle = state.active_pairs, 0, 0
    for position in range(active.count):
        prefetch(state.pairs[ahead(active, position, 32)], 0, 1)
        ask_for_bodies(state, ahead(active, position, 16), ROW_AT, ROW_AT + 1)
        index = active[position]
        pair = state.pairs[index]
        is_awake = has_awake_body(state, pair)
        pair.listed = pair.stale | is_awake
        active[kept] = index
        kept, idle = kept + pair.listed, idle + (pair.stale & (not is_awake))
    active.count, state.counts.idle_pairs = kept, idle


@helper
def rouse(state: State, slot: int) -> None:
    """Wake a sleeper with its whole island."""
    if state.bodies[slot].motion == STATIC:
        return
    while slot and not state.bodies[slot].row:
        node = state.graph[slot]
        state.bodies[slot].row, node.rest_time, node.steady_time = state.awake.count, 0.0, 0.0
        push(state.awake, slot)
        edge = node.first_edge
        while edge:
            list_pair(state, edge >> 1)
            edge = state.pairs[edge >> 1].ends[edge & 1].next
        slot = node.next


@helper
def wake(state: State, slot: int) -> None:
    """`rouse`, and start its time at rest anew."""
    state.graph[slot].rest_time = state.graph[slot].steady_time = 0.0
    rouse(state, slot)


@helper
def keep_up_with(state: State, rider: int, driver: int) -> None:
    """A body has not rested for longer than the kinematic one that it is on."""
    rested = state.graph[driver].rest_time
    if state.bodies[driver].row and rested < state.settings.sleep_time:
        rouse(state, rider)
        state.graph[rider].rest_time = minimum(state.graph[rider].rest_time, rested)


@helper
def dozes(state: State, slot: int) -> bool:
    """Whether it has just been put to sleep, so that what it is found to touch is no news to it."""
    body = state.bodies[slot]
    return (state.graph[slot].dozes_until > state.clock.step_count) & (body.row == 0) & (body.motion != STATIC)


@helper
def leave_awake_list(state: State, slot: int) -> None:
    body, awake = state.bodies[slot], state.awake
    if body.row:
        awake.count -= 1
        last = awake[body.row] = awake[awake.count]
        state.bodies[last].row = body.row
        if body.row < state.solver.solved:  # for the events, which may follow a system's edits
            masses = state.solver.masses
            masses[body.row].initial = masses[awake.count].initial if awake.count < state.solver.solved else STILL
            state.solver.solved = minimum(state.solver.solved, awake.count)
        body.row = 0
        body.travel = ZERO
        body.fall = ZERO
        body.spin = 0.0


@helper
def found_island(state: State, slot: int) -> None:
    """Make a body an island of one."""
    node = state.graph[slot]
    node.leader = node.previous = node.next = slot
    node.members, node.loose = 1, False
    state.counts.islands += 1


@helper
def _rename_island(state: State, slot: int, leader: int) -> None:
    while state.graph[slot].leader != leader:
        state.graph[slot].leader = leader
        slot = state.graph[slot].next


@helper
def merge_islands(state: State, a: int, b: int) -> None:
    graph = state.graph
    large, small = graph[a].leader, graph[b].leader
    if large == small or not (large and small):
        return
    if graph[large].members < graph[small].members:
        large, small = small, large
    _rename_island(state, small, large)
    kept, joining = graph[large], graph[small]
    graph[kept.previous].next, graph[joining.previous].next = small, large
    kept.previous, joining.previous = joining.previous, kept.previous
    kept.members, kept.loose = kept.members + joining.members, kept.loose | joining.loose
    state.counts.islands -= 1


@helper
def hold_together(state: State, a: int, b: int) -> None:
    """For a constraint that is no pair, in every step: while either body is awake, they are one waking island."""
    if state.bodies[a].row or state.bodies[b].row:
        for side in range(2):
            slot = b if side else a
            if state.graph[slot].leader:
                rouse(state, slot)
        merge_islands(state, a, b)


@helper
def leave_island(state: State, slot: int) -> None:
    graph, node = state.graph, state.graph[slot]
    leader, members = node.leader, graph[node.leader].members - 1
    graph[node.previous].next, graph[node.next].previous = node.next, node.previous
    if not members:
        state.counts.islands -= 1
    elif leader == slot:
        leader = node.next
        _rename_island(state, leader, leader)
    graph[leader].members, graph[leader].loose = members, True
    node.leader = node.previous = node.next = 0


@helper
def look_again(state: State, slot: int) -> None:
    """Have the edits stage look at an entity afresh. A request to sleep stands."""
    touch(state, slot, REBUILD | state.entities[slot].edits & SLEEP)
