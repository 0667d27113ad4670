"""Grants the requests to sleep, in the `edits` stage.

An island sleeps as one, so a request is granted only if all of the island have asked, or are asleep. A body that is new
or was moved has its contacts found later in the step, asleep: while it `dozes`, those do not wake it.
"""

from ecs_physics.components.area import acts_on_bodies
from ecs_physics.ecs.state import REBUILD, SLEEP, WAKE, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.systems.activity import drop_idle_pairs, leave_awake_list
from ecs_physics.systems.pairs import link_pair
from ecs_physics.systems.sleep import gather_island, split_island


@helper
def _overrule(state: State, slot: int, place: int) -> None:
    """If the edit at this place in `edited` came after the body's request."""
    entity = state.entities[slot]
    if entity.edits & SLEEP and place >= state.graph[slot].edits_before:
        entity.edits = entity.edits & ~SLEEP | WAKE


@kernel
def overrule_requests(state: State) -> None:
    """A later edit to a body's joint, or to what it touches, disturbs it as it would any sleeper."""
    for place in range(state.edited.count):
        slot = state.edited[place]
        edits, node = state.entities[slot].edits, state.graph[slot]
        if edits & SLEEP:
            continue
        _overrule(state, state.joints[slot].base, place)
        _overrule(state, state.joints[slot].tip, place)
        for side in range(2 * (node.joint_pair != 0)):  # the joint may be gone
            _overrule(state, state.pairs[node.joint_pair].ends[side].body, place)
        edge = node.first_edge if edits & REBUILD else 0
        while edge:
            pair, side = state.pairs[edge >> 1], edge & 1
            acts = pair.sensor and pair.touching and side == 0 and (pair.acts or acts_on_bodies(state.areas[slot]))
            if pair.linked or acts:
                _overrule(state, pair.ends[1 - side].body, place)
            edge = pair.ends[side].next


@helper
def _link_joints(state: State, slot: int) -> None:
    """The `islands` stage will not see a sleeper's."""
    edge = state.graph[slot].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.joint and not pair.linked:
            link_pair(state, pair, True)
        edge = pair.ends[edge & 1].next


@helper
def _grant(state: State, slot: int) -> None:
    """For a whole island, which is looked at once: granted or not, its requests are then spent."""
    members, unanimous = state.members, True
    if state.graph[state.graph[slot].leader].loose:
        gather_island(state, state.graph[slot].leader)
        split_island(state)
    gather_island(state, state.graph[slot].leader)
    for index in range(members.count):
        unanimous &= state.entities[members[index]].edits & SLEEP != 0
    for index in range(members.count):
        state.entities[members[index]].edits &= ~SLEEP
        if unanimous:
            leave_awake_list(state, members[index])


@helper
def grant_requests(state: State) -> None:
    """It runs once the edits have woken all that they disturb."""
    asked = False
    for index in range(state.edited.count):
        if state.entities[state.edited[index]].edits & SLEEP:
            _link_joints(state, state.edited[index])
            asked = True
    for index in range(state.edited.count):
        slot = state.edited[index]
        if state.entities[slot].edits & SLEEP and state.bodies[slot].row:
            if state.graph[slot].leader:
                _grant(state, slot)
            else:
                leave_awake_list(state, slot)
    if asked:
        drop_idle_pairs(state)
