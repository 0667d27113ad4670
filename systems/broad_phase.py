"""Keeps a pair for every two bodies that may meet and whose clip bounds overlap.

Only bodies with new bounds are looked at. In blocks, they search the BVHs and go through their own pairs, and each
block writes what is to change to its own share of `candidates`. One pass in block order then drops and makes pairs.
"""

from typing import Annotated

from ecs_physics.dynamics.body import STATIC
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, masks_of
from ecs_physics.geometry.bvh import find_overlaps
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, maximum, minimum, select
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import overlap
from ecs_physics.kernel.prefetch import prefetch
from ecs_physics.kernel.sorting import sort
from ecs_physics.kernel.tables import NO_ROOM, Row, Span, Table, can_hold, has_room, scratch
from ecs_physics.queries.filter import is_present, may_meet
from ecs_physics.queries.index import index_bodies
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass, Stage
from ecs_physics.systems.activity import drop_idle_pairs
from ecs_physics.systems.pairs import create_pair, destroy_pair, has_room_for_pairs
from ecs_physics.validation.checks import BadValueError

BLOCKS = 32
State.declare(candidates=Annotated[Table[int], Role.SCRATCH])
_USUAL_PAIRS, _PAIRS_FOR_EACH = 1_000_000, 64
_WALKS, _LONGEST_WALK, _CACHED_PAIRS = 16, 24, 2048
_IDLE_SHARE = 1 / 16  # of the active pairs; a destroyed one is likely to be used again, where it stands in that list


class _Walks(Row):
    edges: Annotated[Span[int], _WALKS]


@helper
def _block_start(state: State, block: int) -> int:
    return block * state.moved.count // BLOCKS


@inlined
def _reports(state: State, slot: int, other: int) -> bool:
    """Of two that moved, one sees to their pair."""
    return (other > slot) | (not state.clip_bounds[other].listed)


@helper
def _find_neighbours(state: State, slot: int, start: int, limit: int) -> int:
    """Write those whose bounds overlap a body's from `start`, in order. Returns the end; from `limit` on, it failed."""
    found = state.candidates
    box = state.clip_bounds[slot].box
    stop, counts = start, state.counts
    if is_present(state, slot):
        # Debris and cloth often meet only the level, and then need not search the moving BVH.
        aloof = (masks_of(state, slot) & counts.moving_layers) | (layers_of(state, slot) & counts.moving_masks) == 0
        for kind in range(0 + aloof, 1 + (state.bodies[slot].motion != STATIC)):
            bvh = state.static_bvh if kind else state.moving_bvh
            if bvh.leaves:
                stop = find_overlaps(bvh.nodes, 0, box, found, stop, limit)
    if stop >= limit:
        return stop
    kept = start
    for index in range(start, stop):
        other = found[kept] = found[index]
        kept += _reports(state, slot, other) & overlap(box, state.clip_bounds[other].box)
    sort(found, start, kept)
    return kept


@helper
def _strike_off(found: Table[int], start: int, stop: int, slot: int) -> None:
    """Negate it, if it is there. The sizes stay in order."""
    while stop - start > 1:
        middle = (start + stop) >> 1
        is_later = absolute(found[middle]) <= slot
        start, stop = select(is_later, middle, start), select(is_later, stop, middle)
    found[start] = select((start < stop) & (found[start] == slot), -slot, found[start])


@helper
def _find_changes(state: State, slot: int, start: int, limit: int) -> int:
    """Write a body's new partners, minus each pair that it is to lose, and then 0. Returns as `_find_neighbours`."""
    found, box, edge = state.candidates, state.clip_bounds[slot].box, state.graph[slot].first_edge
    neighbours = stop = _find_neighbours(state, slot, start, limit)
    while edge and stop < limit:
        index, ends = edge >> 1, state.pairs[edge >> 1].ends
        other, edge = ends[1 - (edge & 1)].body, ends[edge & 1].next
        if not state.pairs[index].joint and _reports(state, slot, other):
            _strike_off(found, start, neighbours, other)
            found[stop] = -index
            stop += not overlap(box, state.clip_bounds[other].box)
    if stop + 1 >= limit:
        return stop + 1
    kept = start
    for index in range(start, stop):
        change = found[kept] = found[index]
        kept += index >= neighbours or (change > 0 and may_meet(state, slot, change))
    found[kept] = 0
    return kept + 1


@helper
def _ask_for_pairs(state: State, first: int, stop: int) -> None:
    """Walk several bodies' lists side by side. Alone, each link would wait for memory."""
    edges = scratch(_Walks).edges
    for walk in range(_WALKS):
        edges[walk] = state.graph[state.moved[minimum(first + walk, stop - 1)]].first_edge
    for _ in range(_LONGEST_WALK):
        going = 0
        for walk in range(_WALKS):
            edge = edges[walk] = state.pairs[edges[walk] >> 1].ends[edges[walk] & 1].next
            prefetch(state.pairs[edge >> 1], 0, 1)
            going |= edge
        if not going:
            return


@kernel
def find_candidates(state: State, first_block: int, last_block: int) -> int:
    if not can_hold(state.candidates, 8 * BLOCKS):
        return NO_ROOM
    room = state.candidates.capacity // BLOCKS
    for block in range(first_block, last_block):
        end, limit = block * room, (block + 1) * room
        start, stop = _block_start(state, block), _block_start(state, block + 1)
        for index in range(start, stop):
            if (index - start) % _WALKS == 0 and state.pairs.count > _CACHED_PAIRS:
                _ask_for_pairs(state, index, stop)
            end = _find_changes(state, state.moved[index], end, limit)
            if end >= limit:
                can_hold(state.candidates, maximum(end - block * room + 1, 2 * room) * BLOCKS)
                return NO_ROOM
    return 0


@inlined
def _go_through_changes(state: State, acting: bool, making: bool) -> tuple[int, int]:
    """Count the lost pairs and the new ones. If it is `acting`, also destroy the first, or else make the second."""
    lost = new = 0
    for block in range(BLOCKS):
        cursor = block * (state.candidates.capacity // BLOCKS)
        index, stop = _block_start(state, block), _block_start(state, block + 1)
        while index < stop:
            change = state.candidates[cursor]
            if acting & making & (change > 0):
                create_pair(state, state.moved[index], change)
            elif acting & (not making) & (change < 0):
                destroy_pair(state, -change)
            lost, new = lost + (change < 0), new + (change > 0)
            index, cursor = index + (change == 0), cursor + 1
    return lost, new


@kernel
def update_pairs(state: State) -> int:
    counts = state.counts
    lost, new = _go_through_changes(state, False, False)
    free = state.pairs.count - 1 - counts.pairs + lost
    if not (has_room(state.events, lost) & has_room_for_pairs(state, new - free)):
        return NO_ROOM
    if lost:
        _go_through_changes(state, True, False)
    if new:
        _go_through_changes(state, True, True)
    for index in range(state.moved.count):
        state.clip_bounds[state.moved[index]].listed = False
    state.moved.count = 0
    if counts.idle_pairs > _IDLE_SHARE * state.active_pairs.count:
        drop_idle_pairs(state)
    return 0


def check_pair_count(state: State, pairs: int) -> None:
    """Thousands of bodies on one spot would make millions of pairs. The stage can be run again after this raises."""
    most = state.settings.max_pairs or _USUAL_PAIRS + _PAIRS_FOR_EACH * state.entities.count
    if pairs > most:
        raise BadValueError(
            f"more than {most} pairs of bodies or their parts overlap or nearly do, so many are probably on one spot; "
            "spread them out, or raise the setting max_pairs"
        )


def _check_candidates(state: State) -> None:
    """A block asks for at most twice what it has found, and that has a 0 after each body's."""
    check_pair_count(state, state.candidates.wanted // BLOCKS // 2 - 2 * state.entities.count)


def _check_pairs(state: State) -> None:
    if state.pairs.wanted > state.pairs.capacity:
        check_pair_count(state, state.pairs.wanted - 1)


UPDATE_INDEX = Pass(index_bodies, when=STATE.unindexed.count)
STAGE = Stage(
    "broad_phase",
    [
        UPDATE_INDEX,
        Pass(find_candidates, (0, BLOCKS), grain=1, check_growth=_check_candidates),
        Pass(update_pairs, check_growth=_check_pairs),
    ],
    when=STATE.moved.count,
)
