"""Takes islands that have come to rest out of the step.

An island waits until its contacts have made up for their sag. Soft contacts would let a slender tower lean over in that
time, so a stack that would be at rest but for its rise is kept from moving any other way.
"""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import HUGE, ZERO, dot
from ecs_physics.kernel.tables import PER_SLOT, Table, push
from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, Pass, Stage
from ecs_physics.systems.activity import drop_idle_pairs, found_island, leave_awake_list, merge_islands
from ecs_physics.systems.rest import down_for, is_seated
from ecs_physics.tuning import LONGEST_RISE, RISING_SHARE, SLEEPING_SAG, SLEEPING_SAG_SHARE, SPLIT_PERIOD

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


@helper
def _has_risen(state: State) -> bool:
    """Whether the island in `members` has made up for its sag, or cannot, as when it is wedged."""
    fastest = 0.0
    for member in range(state.members.count):
        node, down = state.graph[state.members[member]], down_for(state, state.members[member])
        rising = maximum(abs(dot(node.pace, down)), abs(dot(node.trend, down)))
        if rising > fastest and is_seated(state, state.members[member]):  # a ball's pace may be all spin
            fastest = rising
    if fastest <= RISING_SHARE * state.settings.sleep_speed:
        return True
    for member in range(state.members.count):
        edge = state.graph[state.members[member]].first_edge
        while edge:
            pair = state.pairs[edge >> 1]
            index = select(pair.linked, pair.manifold, 0)
            while index:
                manifold = state.manifolds[index]
                if manifold.count and manifold.sag > SLEEPING_SAG + SLEEPING_SAG_SHARE * manifold.lift:
                    return False
                index = manifold.next
            edge = pair.ends[edge & 1].next
    return True


@helper
def _is_carried(state: State, slot: int) -> bool:
    edge = state.graph[slot].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        if pair.linked and pair.driven and state.bodies[pair.ends[1 - side].body].row:
            return True
        edge = pair.ends[side].next
    return False


@helper
def _steady_if_stack(state: State, leader: int) -> None:
    slot = leader
    for _ in range(state.graph[leader].members):
        if state.graph[slot].steady_time < state.settings.sleep_time:
            return
        slot = state.graph[slot].next
    for _ in range(state.graph[leader].members):
        if not is_seated(state, slot) or _is_carried(state, slot):
            return
        slot = state.graph[slot].next
    for _ in range(state.graph[leader].members):
        velocity, down = state.velocities[slot], down_for(state, slot)
        velocity.linear, velocity.angular = down * dot(velocity.linear, down), ZERO
        slot = state.graph[slot].next


@helper
def _may_sleep(state: State, leader: int) -> bool:
    """It lists the island in `members`."""
    rested = gather_island(state, leader)[0] - state.settings.sleep_time
    return rested >= 0.0 and (rested >= LONGEST_RISE or _has_risen(state))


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
        if not node.leader:
            if node.rest_time >= enough:
                push(resting, slot)
        elif node.leader == slot and node.rest_time >= enough and _may_sleep(state, slot):
            for index in range(state.members.count):
                push(resting, state.members[index])
        elif node.leader == slot and node.members > 1:
            _steady_if_stack(state, slot)
    for index in range(resting.count):
        leave_awake_list(state, resting[index])
        state.velocities[resting[index]].linear = state.velocities[resting[index]].angular = ZERO
    if resting.count:
        drop_idle_pairs(state)


STAGE = Stage("sleep", [Pass(fall_asleep)], when=all_of(STATE.settings.sleep, STATE.features.moves, ANYTHING_AWAKE))
