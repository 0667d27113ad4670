"""Gives the stale pairs their manifolds, and queues a job for each two convex parts that may touch."""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import WITH_MESH
from ecs_physics.geometry.collision.parts import list_children, part_count, part_shape
from ecs_physics.geometry.shapes.baked import shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import AABB, HUGE, ZERO, grown, overlap, stretched
from ecs_physics.kernel.prefetch import prefetch
from ecs_physics.kernel.tables import NO_ROOM, Row, Span, can_hold, has_room, push, scratch
from ecs_physics.systems.narrow_phase.parts import contact_margin, part_of, relative_travel
from ecs_physics.systems.narrow_phase.recycling import EQUIPPED, SIMPLE, SORT_AT, clearance
from ecs_physics.systems.narrow_phase.rows import MESH_SORTS, SORTS, NarrowPhase, sort_of
from ecs_physics.systems.pairs import free_manifold, free_manifolds


class _Tally(Row):
    places: Annotated[Span[int], SORTS]


@helper
def _manifold_for(state: State, index: int, before: int, part_a: int, part_b: int) -> int:
    """Find or make the manifold that comes after `before` in the pair's sorted list. 0 if there is no room.

    Manifolds that it passes over belong to parts that have moved apart, and are freed.
    """
    pair = state.pairs[index]
    manifolds = state.manifolds
    key = part_b << 32 | part_a
    if not (has_room(state.narrow_phase.queued, 1) and (state.counts.free_manifold or has_room(manifolds, 1))):
        return 0
    found = manifolds[before].next if before else pair.manifold
    while found and manifolds[found].part_b << 32 | manifolds[found].part_a < key:
        found = free_manifold(state, found)
    if not found or manifolds[found].part_b << 32 | manifolds[found].part_a != key:
        following, found = found, state.counts.free_manifold
        if found:
            state.counts.free_manifold = manifolds[found].next
        else:
            found, manifolds.count = manifolds.count, manifolds.count + 1
        new = manifolds[found]
        new.next = following
        new.pair = index
        new.part_a = part_a
        new.part_b = part_b
        new.count = 0
        new.colour = new.marks = new.last_triangle = 0
        new.normal, new.clusters = select(key == 0, pair.last_normal, ZERO), 0
    manifolds[found].number_a = part_a
    _set_next(state, pair, before, found)
    return found


@helper
def _add_job(state: State, index: int, manifold: int, sort: int) -> None:
    queued = state.narrow_phase.queued
    job, queued.count = queued[queued.count], queued.count + 1
    job.manifold = manifold
    job.pair = index
    job.sort = sort


@helper
def _queue(state: State, index: int, before: int, part_a: int, part_b: int, sort: int) -> int:
    """Queue a job for two parts. Returns the last of its manifolds, or 0 if there is no room."""
    on_mesh = sort >= MESH_SORTS
    for cluster in range(select(on_mesh, state.pairs[index].clusters, 1)):
        before = _manifold_for(state, index, before, select(on_mesh, cluster, part_a), part_b)
        if not before:
            return 0
        if not cluster:
            _add_job(state, index, before, sort)
    return before


@helper
def _set_next(state: State, pair: Pair, before: int, index: int) -> None:
    if before:
        state.manifolds[before].next = index
    else:
        pair.manifold = index


@helper
def _part_bounds(state: State, slot: int, part: int) -> AABB:
    shape, pose = part_of(state, slot, part)
    return shape_aabb(state.geometry, state.geometry.shapes[shape], pose)


@helper
def _queue_near_parts(state: State, index: int) -> int:
    """Every two parts whose AABBs come near in this step. Returns the last manifold, or -1 if there is no room."""
    pair, geometry, found = state.pairs[index], state.geometry, state.narrow_phase.parts
    slot_a, slot_b = pair.ends[0].body, pair.ends[1].body
    shape_a, shape_b = state.colliders[slot_a].shape, state.colliders[slot_b].shape
    if not can_hold(found, part_count(geometry, shape_a) + part_count(geometry, shape_b) + 1):
        return -1
    a, b = state.bodies[slot_a], state.bodies[slot_b]
    margin, travel = contact_margin(pair, a, b), relative_travel(a, b)
    whole_a = state.clip_bounds[slot_a].box
    reached = grown(stretched(whole_a, -travel), margin)
    count_b = list_children(geometry, shape_b, pose_of(state.transforms[slot_b]), reached, found, 0)
    last = 0
    for place_b in range(count_b):
        near = grown(stretched(_part_bounds(state, slot_b, found[place_b]), travel), margin)
        if not overlap(near, whole_a):
            continue
        stop = list_children(geometry, shape_a, pose_of(state.transforms[slot_a]), near, found, count_b)
        for place_a in range(count_b, stop):
            part_a, part_b = found[place_a], found[place_b]
            if overlap(near, _part_bounds(state, slot_a, part_a)):
                sort = sort_of(geometry, part_shape(geometry, shape_a, part_a), part_shape(geometry, shape_b, part_b))
                last = _queue(state, index, last, part_a, part_b, sort)
                if not last:
                    return -1
    return last


@helper
def _queue_parts(state: State, index: int, verdict: int) -> bool:
    """Queue a pair's jobs, and free the manifolds that it no longer needs. Returns False if there is no room."""
    pair, last = state.pairs[index], 0
    pair.recycle_distance = select(verdict & SIMPLE != 0, HUGE, pair.tolerance)
    if verdict & EQUIPPED and not state.narrow_phase.rounds and has_room(state.narrow_phase.queued, 1):
        _add_job(state, index, pair.manifold, verdict >> SORT_AT)
        return True
    if verdict & SIMPLE:
        last = _queue(state, index, 0, 0, 0, verdict >> SORT_AT) or -1
    elif clearance(pair, state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]) <= 0.0:
        last = _queue_near_parts(state, index)
    if last < 0:
        return False
    free_manifolds(state, state.manifolds[last].next if last else pair.manifold)
    _set_next(state, pair, last, 0)
    return True


@helper
def _release(state: State, pair: Pair) -> None:
    """In a pile, two manifolds in five would hold nothing but the direction of a separation."""
    pair.last_normal = state.manifolds[pair.manifold].normal
    free_manifolds(state, pair.manifold)
    pair.manifold = 0


@helper
def _sort_jobs(work: NarrowPhase) -> None:
    """By counting. Each kernel then has a range of its own, in which like jobs follow each other."""
    places, total = scratch(_Tally).places, 0
    for sort in range(SORTS):
        places[sort] = 0
    for index in range(work.queued.count):
        places[work.queued[index].sort] += 1
    for sort in range(SORTS):
        places[sort], total = total, total + places[sort]
    for method in range(WITH_MESH + 1):
        work.starts[method] = places[select(method == WITH_MESH, MESH_SORTS, method)]
    work.jobs.count = work.starts[WITH_MESH + 1] = total
    for index in range(work.queued.count):
        queued = work.queued[index]
        job = work.jobs[places[queued.sort]]
        places[queued.sort] += 1
        job.manifold, job.pair, job.is_marked = queued.manifold, queued.pair, False


@kernel
def queue_jobs(state: State, start: int, stop: int) -> int:
    work, active, verdicts = state.narrow_phase, state.active_pairs, state.verdicts
    if not can_hold(work.refreshed, stop):
        return NO_ROOM
    for position in range(start, stop):
        later = minimum(position + 32, stop - 1)
        prefetch(state.pairs[select(verdicts[later] != 0, active[later], 0)], 0, 1)
        if not verdicts[position]:
            continue
        index, queued = active[position], work.queued.count
        if state.pairs[index].stale:
            if not _queue_parts(state, index, verdicts[position]):
                work.queued.count, state.resume_at = queued, position
                return NO_ROOM
            push(work.refreshed, index)
        elif not work.rounds:
            _release(state, state.pairs[index])
    if not (can_hold(work.jobs, work.queued.count) & can_hold(work.normals, work.queued.count)):
        state.resume_at = stop
        return NO_ROOM
    _sort_jobs(work)
    return 0
