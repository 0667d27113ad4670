"""Keeps a pair for every two bodies that may meet and whose clip bounds overlap.

Only bodies with new bounds are looked at. They search the BVHs in blocks, each writing to its own share of
`candidates`; one pass in block order then makes and drops pairs.
"""

from typing import Annotated

from ecs_physics.dynamics.body import STATIC
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, masks_of
from ecs_physics.geometry.bvh import find_overlaps
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import overlap
from ecs_physics.kernel.sorting import sort
from ecs_physics.kernel.tables import NO_ROOM, Table, can_hold
from ecs_physics.queries.filter import is_present, may_meet
from ecs_physics.queries.index import index_bodies
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass, Stage
from ecs_physics.systems.activity import drop_idle_pairs
from ecs_physics.systems.pairs import create_pair, destroy_pair, has_room_for_events, has_room_for_pairs
from ecs_physics.validation.checks import BadValueError

BLOCKS = 32
State.declare(candidates=Annotated[Table[int], Role.SCRATCH])
_USUAL_PAIRS, _PAIRS_FOR_EACH = 1_000_000, 64


@helper
def _block_start(state: State, block: int) -> int:
    return block * state.moved.count // BLOCKS


@helper
def _find_partners(state: State, slot: int, start: int, limit: int) -> int:
    """Write a body's partners from `start`, in order and ended by 0. Returns the end; from `limit` on, it failed."""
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
    if stop + 1 >= limit:
        return stop + 1
    kept = start
    for index in range(start, stop):
        other = found[kept] = found[index]
        theirs = state.clip_bounds[other]
        if (other > slot) | (not theirs.listed):  # of two that moved, one reports the pair
            kept += overlap(box, theirs.box) & may_meet(state, slot, other)
    sort(found, start, kept)
    found[kept] = 0
    return kept + 1


@kernel
def find_candidates(state: State, first_block: int, last_block: int) -> int:
    if not can_hold(state.candidates, 8 * BLOCKS):
        return NO_ROOM
    room = state.candidates.capacity // BLOCKS
    for block in range(first_block, last_block):
        end, limit = block * room, (block + 1) * room
        for index in range(_block_start(state, block), _block_start(state, block + 1)):
            end = _find_partners(state, state.moved[index], end, limit)
            if end >= limit:
                can_hold(state.candidates, maximum(end - block * room + 1, 2 * room) * BLOCKS)
                return NO_ROOM
    return 0


@helper
def _update_pairs_of(state: State, slot: int, cursor: int) -> int:
    """Returns where the next body's candidates start, or -1 if there was no room. It is safe to run again."""
    box, edge = state.clip_bounds[slot].box, state.graph[slot].first_edge
    while edge:
        index, ends = edge >> 1, state.pairs[edge >> 1].ends
        other, edge = ends[1 - (edge & 1)].body, ends[edge & 1].next
        if state.pairs[index].joint:
            continue
        state.graph[other].seen_pair = index
        if not overlap(box, state.clip_bounds[other].box):
            destroy_pair(state, index)
    while state.candidates[cursor]:
        other = state.candidates[cursor]
        ends = state.pairs[state.graph[other].seen_pair].ends
        a, b = ends[0].body, ends[1].body
        same = ((a == slot) & (b == other)) | ((a == other) & (b == slot))
        if not same or state.pairs[state.graph[other].seen_pair].joint:
            if not (state.counts.free_pair or has_room_for_pairs(state, 1)):
                return -1
            create_pair(state, slot, other)
        cursor += 1
    return cursor + 1


@kernel
def update_pairs(state: State, first_block: int) -> int:
    state.resume_at = first_block
    if not has_room_for_events(state):
        return NO_ROOM
    for block in range(first_block, BLOCKS):
        cursor = block * (state.candidates.capacity // BLOCKS)
        for index in range(_block_start(state, block), _block_start(state, block + 1)):
            cursor = _update_pairs_of(state, state.moved[index], cursor)
            if cursor < 0:
                state.resume_at = block
                return NO_ROOM
    for index in range(state.moved.count):
        state.clip_bounds[state.moved[index]].listed = False
    state.moved.count = state.resume_at = 0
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
