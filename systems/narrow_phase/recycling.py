"""Decides which manifolds must be found again.

A pair keeps its manifolds until its surfaces have moved by its recycle distance since they were found; meanwhile the
solver keeps the separations current. The idea is the contact recycling of Erin Catto's Box3D.
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC, STATIC, BodyRow
from ecs_physics.dynamics.contacts import Pair, wrapped
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import WITH_MESH, method_for
from ecs_physics.geometry.collision.parts import list_children, part_count
from ecs_physics.geometry.shapes.baked import MESH, shape_aabb
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import AABB, HUGE, ZERO, Quat, grown, length, overlap, squared, stretched
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room, push
from ecs_physics.systems.activity import ask_for_bodies
from ecs_physics.systems.narrow_phase.parts import contact_margin, longest_fall, part_of, relative_travel
from ecs_physics.systems.pairs import free_manifold, free_manifolds

_TO_RECYCLE, _BODY = span_of(Pair, "last_anchor"), span_of(BodyRow)


@formula
def _angle_between(p: Quat, q: Quat) -> float:
    """For small angles."""
    change = p - q
    return 2.0 * sqrt(squared(change.vector) + change.w * change.w)


@helper
def _movement(pair: Pair, a: BodyRow, b: BodyRow) -> float:
    """A bound on how far the surfaces will have moved against each other by the end of this step."""
    shifted = length(wrapped(b.centre - a.centre - pair.offset)) + length(b.travel - a.travel)
    turned = (
        _angle_between(a.rotation, pair.rotation_a) * a.swing + _angle_between(b.rotation, pair.rotation_b) * b.swing
    )
    return shifted + turned + a.spin + b.spin


@helper
def _note_poses(pair: Pair, a: BodyRow, b: BodyRow) -> None:
    pair.offset = wrapped(b.centre - a.centre)
    pair.rotation_a = a.rotation
    pair.rotation_b = b.rotation
    pair.points, pair.stale, pair.waived = 0, False, False


@helper
def _clearance(pair: Pair, a: BodyRow, b: BodyRow) -> float:
    """The separation that two moving bodies' bounding spheres keep all this step, beyond the contact margin."""
    separation = length(b.centre - a.centre) - (a.swing + a.rounding + b.swing + b.rounding)
    moving = (a.motion != STATIC) & (b.motion != STATIC)
    return select(moving, separation - length(relative_travel(a, b)) - longest_fall(a, b) - pair.tolerance, 0.0)


@helper
def _dismiss_if_apart(pair: Pair, a: BodyRow, b: BodyRow) -> None:
    """Nearly half of the pairs in a pile are corners of boxes that overlap, and need no manifold."""
    clearance = _clearance(pair, a, b)
    if clearance > 0.0:
        _note_poses(pair, a, b)
        pair.recycle_distance = clearance + pair.tolerance


@kernel
def recycle_pairs(state: State, start: int, stop: int) -> None:
    """Mark the stale pairs in a range of the active ones."""
    count = 0
    for position in range(start, stop):
        prefetch(state.pairs[ahead(state.active_pairs, position, 16)], 0, _TO_RECYCLE)
        ask_for_bodies(state, ahead(state.active_pairs, position, 8), 0, _BODY)
        pair = state.pairs[state.active_pairs[position]]
        if pair.joint:
            continue
        a, b = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
        pair.stale |= _movement(pair, a, b) >= pair.recycle_distance
        if pair.stale and not (pair.manifold or pair.sensor):
            _dismiss_if_apart(pair, a, b)
        count += pair.stale & (not pair.sensor)
    if count:
        state.narrow_phase.stale = True


@helper
def _manifold_for(state: State, index: int, before: int, part_a: int, part_b: int) -> int:
    """Find or make the manifold that comes after `before` in the pair's sorted list. 0 if there is no room.

    Manifolds that it passes over belong to parts that have moved apart, and are freed.
    """
    pair = state.pairs[index]
    manifolds = state.manifolds
    key = part_b << 32 | part_a
    if not (has_room(state.narrow_phase.jobs, 1) and (state.counts.free_manifold or has_room(manifolds, 1))):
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
        new.colour = new.marks = 0
        new.normal, new.clusters = select(key == 0, pair.last_normal, ZERO), 0
    manifolds[found].number_a = part_a
    _set_next(state, pair, before, found)
    return found


@helper
def _add_job(state: State, index: int, manifold: int, method: int) -> None:
    job, ends = state.narrow_phase.jobs[state.narrow_phase.jobs.count], state.pairs[index].ends
    job.manifold = manifold
    job.pair = index
    job.method = method
    job.grounded = (state.bodies[ends[0].body].motion != DYNAMIC) | (state.bodies[ends[1].body].motion != DYNAMIC)
    state.narrow_phase.jobs.count += 1
    state.narrow_phase.methods |= 1 << method


@helper
def _queue(state: State, index: int, before: int, part_a: int, part_b: int) -> int:
    """Queue a job for two parts. Returns the last of its manifolds, or 0 if there is no room."""
    pair, shapes = state.pairs[index], state.geometry.shapes
    kind_a = shapes[part_of(state, pair.ends[0].body, part_a)[0]].kind
    kind_b = shapes[part_of(state, pair.ends[1].body, part_b)[0]].kind
    on_mesh = kind_a == MESH
    for cluster in range(select(on_mesh, maximum(pair.clusters, 1), 1)):
        before = _manifold_for(state, index, before, select(on_mesh, cluster, part_a), part_b)
        if not before:
            return 0
        if not cluster:
            _add_job(
                state,
                index,
                before,
                select(on_mesh, WITH_MESH, method_for(minimum(kind_a, kind_b), maximum(kind_a, kind_b))),
            )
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
            if overlap(near, _part_bounds(state, slot_a, found[place_a])):
                last = _queue(state, index, last, found[place_a], found[place_b])
                if not last:
                    return -1
    return last


@helper
def _queue_parts(state: State, index: int) -> bool:
    """Queue a pair's jobs, and free the manifolds that it no longer needs. Returns False if there is no room."""
    pair = state.pairs[index]
    slot_a, slot_b = pair.ends[0].body, pair.ends[1].body
    count_a = part_count(state.geometry, state.colliders[slot_a].shape)
    count_b = part_count(state.geometry, state.colliders[slot_b].shape)
    last = 0
    pair.recycle_distance = select(count_a * count_b == 1, HUGE, pair.tolerance)
    if _clearance(pair, state.bodies[slot_a], state.bodies[slot_b]) > 0.0:
        pair.recycle_distance = pair.tolerance
    elif count_a * count_b == 1:
        last = _queue(state, index, 0, 0, 0) or -1
    else:
        last = _queue_near_parts(state, index)
    if last < 0:
        return False
    free_manifolds(state, state.manifolds[last].next if last else pair.manifold)
    _set_next(state, pair, last, 0)
    return True


@helper
def _release_if_empty(state: State, pair: Pair) -> None:
    """In a pile, two manifolds in five would hold nothing but the direction of a separation."""
    if (pair.manifold != 0) & (pair.points == 0) & (not pair.touching):
        pair.last_normal = state.manifolds[pair.manifold].normal
        free_manifolds(state, pair.manifold)
        pair.manifold = 0


@kernel
def queue_jobs(state: State, start: int, stop: int) -> int:
    if not can_hold(state.narrow_phase.refreshed, stop):
        return NO_ROOM
    for position in range(start, stop):
        prefetch(state.pairs[ahead(state.active_pairs, position, 24)], 0, LINE)
        later = state.pairs[ahead(state.active_pairs, position, 12)]
        prefetch_row(state.manifolds, select(later.stale | (later.points == 0), later.manifold, 0), 0, LINE)
        index, jobs = state.active_pairs[position], state.narrow_phase.jobs.count
        if state.pairs[index].stale & (not state.pairs[index].sensor):
            if not _queue_parts(state, index):
                state.narrow_phase.jobs.count, state.resume_at = jobs, position
                return NO_ROOM
            push(state.narrow_phase.refreshed, index)
        else:
            _release_if_empty(state, state.pairs[index])
    return 0


@kernel
def sum_up_pairs(state: State, start: int, stop: int) -> None:
    """Note, for a range of the refreshed pairs, what was found and how the bodies stood."""
    for position in range(start, stop):
        prefetch(state.pairs[ahead(state.narrow_phase.refreshed, position, 8)], 0, 2 * LINE)
        prefetch_row(
            state.manifolds, state.pairs[ahead(state.narrow_phase.refreshed, position, 4)].manifold, 0, 2 * LINE
        )
        pair = state.pairs[state.narrow_phase.refreshed[position]]
        a = state.bodies[pair.ends[0].body]
        b = state.bodies[pair.ends[1].body]
        index = pair.manifold
        _note_poses(pair, a, b)
        while index:
            manifold = state.manifolds[index]
            pair.points = pair.points + manifold.count
            pair.recycle_distance = minimum(pair.recycle_distance, manifold.recycle_distance)
            index = manifold.next
            if manifold.clusters > pair.clusters:
                pair.clusters = manifold.clusters
                pair.stale = True
                state.narrow_phase.stale = True
            if manifold.count:
                pair.last_anchor, pair.last_normal = manifold.centres.b, manifold.normal
