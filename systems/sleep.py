"""Takes islands that have come to rest out of the step."""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import HUGE, ZERO
from ecs_physics.kernel.tables import PER_SLOT, Table, push
from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, Pass, Stage
from ecs_physics.systems.activity import drop_idle_pairs, found_island, leave_awake_list, merge_islands
from ecs_physics.tuning import SPLIT_PERIOD

State.declare(resting=Annotated[Table[int], Role.SCRATCH, PER_SLOT])  # about to fall asleep


@helper
def gather_island(state: State, leader: int) -> tuple[float, float]:
    """List an island in `members`, and return its shortest and longest time at rest."""
    shortest = HUGE
    longest = 0.0
    slot = leader
    state.members.count = 0
    for _ in range(state.graph[leader].members):
        node = state.graph[slot]
        push(state.members, slot)
        shortest = minimum(shortest, node.rest_time)
        longest = maximum(longest, node.rest_time)
        slot = node.next
    return shortest, longest


@helper
def split_island(state: State) -> None:
    """Take the island in `members` apart, and put together what is still linked."""
    members = state.members
    state.counts.islands -= 1
    for index in range(members.count):
        found_island(state, members[index])
    for index in range(members.count):
        edge = state.graph[members[index]].first_edge
        while edge:
            pair = state.pairs[edge >> 1]
            if pair.linked:
                merge_islands(state, pair.ends[0].body, pair.ends[1].body)
            edge = pair.ends[edge & 1].next


@kernel
def fall_asleep(state: State) -> None:
    resting, enough = state.resting, state.settings.sleep_time
    may_split = state.clock.step_count % SPLIT_PERIOD == 0
    resting.count = 0
    for row in range(1, state.awake.count):
        slot = state.awake[row]
        node = state.graph[slot]
        if node.leader == slot and node.loose:
            shortest, longest = gather_island(state, slot)
            if shortest >= enough or (may_split and longest >= enough):
                split_island(state)
    for row in range(1, state.awake.count):
        slot = state.awake[row]
        node = state.graph[slot]
        if node.rest_time < enough:
            continue
        if node.leader == slot and gather_island(state, slot)[0] >= enough:
            for index in range(state.members.count):
                push(resting, state.members[index])
        elif not node.leader:
            push(resting, slot)
    for index in range(resting.count):
        leave_awake_list(state, resting[index])
        state.velocities[resting[index]].linear = state.velocities[resting[index]].angular = ZERO
    if resting.count:
        drop_idle_pairs(state)


STAGE = Stage("sleep", [Pass(fall_asleep)], when=all_of(STATE.settings.sleep, STATE.features.moves, ANYTHING_AWAKE))
