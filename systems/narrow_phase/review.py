"""Decides which manifolds must be found again.

A pair keeps its manifolds until its surfaces have moved by its slack since they were found; meanwhile the solver
keeps the gaps current. The idea is the contact recycling of Erin Catto's Box3D.
"""

from ecs_physics.components.contacts import Pair
from ecs_physics.components.motion import BodyRow
from ecs_physics.components.state import State
from ecs_physics.geometry.baked import shape_bounds
from ecs_physics.geometry.collide import method_for
from ecs_physics.kernel.jit import formula, helper, kernel
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import HUGE, ZERO, Bounds, Quat, grown, length, overlap, squared, stretched
from ecs_physics.kernel.tables import has_room, push
from ecs_physics.systems.narrow_phase.parts import contact_margin, part_of, relative_travel
from ecs_physics.systems.pairs import free_manifold


@formula
def _angle_between(p: Quat, q: Quat) -> float:
    """For small angles."""
    change = p - q
    return 2.0 * sqrt(squared(change.vector) + change.w * change.w)


@helper
def _movement(pair: Pair, a: BodyRow, b: BodyRow) -> float:
    """A bound on how far the surfaces will have moved against each other by the end of this step."""
    shifted = length(b.centre - a.centre - pair.offset) + length(b.travel - a.travel)
    turned = (
        _angle_between(a.rotation, pair.rotation_a) * a.swing + _angle_between(b.rotation, pair.rotation_b) * b.swing
    )
    return shifted + turned + a.spin + b.spin


@kernel
def review_pairs(state: State, start: int, stop: int) -> int:
    """Mark the stale pairs in a range of the active ones, and count them."""
    count = 0
    for position in range(start, stop):
        pair = state.pairs[state.active_pairs[position]]
        pair.stale |= _movement(pair, state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]) >= pair.slack
        count += pair.stale
    return count


@helper
def _queue(state: State, index: int, before: int, part_a: int, part_b: int) -> int:
    """Queue the manifold for two parts, which comes after `before` in the pair's sorted list. 0 if there is no room.

    Manifolds that it passes over belong to parts that have moved apart, and are freed.
    """
    pair, manifolds, key = state.pairs[index], state.manifolds, part_a << 32 | part_b
    if not (has_room(state.jobs, 1) and (state.counts.free_manifold or has_room(manifolds, 1))):
        return 0
    found = manifolds[before].next if before else pair.manifold
    while found and manifolds[found].part_a << 32 | manifolds[found].part_b < key:
        found = free_manifold(state, found)
    if not found or manifolds[found].part_a << 32 | manifolds[found].part_b != key:
        following, found = found, state.counts.free_manifold
        if found:
            state.counts.free_manifold = manifolds[found].next
        else:
            found, manifolds.count = manifolds.count, manifolds.count + 1
        new = manifolds[found]
        new.next, new.pair, new.part_a, new.part_b, new.count, new.colour = following, index, part_a, part_b, 0, 0
        new.normal = ZERO
    _set_next(state, pair, before, found)
    shapes, job = state.geometry.shapes, state.jobs[state.jobs.count]
    kind_a = shapes[part_of(state, pair.ends[0].body, part_a)[0]].kind
    kind_b = shapes[part_of(state, pair.ends[1].body, part_b)[0]].kind
    job.manifold, job.method = found, method_for(minimum(kind_a, kind_b), maximum(kind_a, kind_b))
    state.jobs.count += 1
    state.counts.methods |= 1 << job.method
    return found


@helper
def _set_next(state: State, pair: Pair, before: int, index: int) -> None:
    if before:
        state.manifolds[before].next = index
    else:
        pair.manifold = index


@helper
def _part_bounds(state: State, slot: int, part: int) -> Bounds:
    shape, pose = part_of(state, slot, part)
    return shape_bounds(state.geometry, state.geometry.shapes[shape], pose)


@helper
def _part_count(state: State, slot: int) -> int:
    return maximum(state.geometry.shapes[state.colliders[slot].shape].part_count, 1)


@helper
def _queue_parts(state: State, index: int) -> bool:
    """Queue every two parts whose boxes come near in this step. Returns False if there is no room."""
    pair = state.pairs[index]
    slot_a, slot_b = pair.ends[0].body, pair.ends[1].body
    count_a, count_b, last = _part_count(state, slot_a), _part_count(state, slot_b), 0
    if count_a * count_b == 1:
        last = _queue(state, index, 0, 0, 0)
        if not last:
            return False
    else:
        a, b = state.bodies[slot_a], state.bodies[slot_b]
        margin, travel = contact_margin(pair, a, b), relative_travel(a, b)
        for part_a in range(count_a):
            near = grown(stretched(_part_bounds(state, slot_a, part_a), -travel), margin)
            for part_b in range(select(overlap(near, state.clip_bounds[slot_b].box), count_b, 0)):
                if overlap(near, _part_bounds(state, slot_b, part_b)):
                    last = _queue(state, index, last, part_a, part_b)
                    if not last:
                        return False
    rest = state.manifolds[last].next if last else pair.manifold
    while rest:
        rest = free_manifold(state, rest)
    _set_next(state, pair, last, 0)
    pair.slack = select(count_a * count_b == 1, HUGE, pair.tolerance)
    return True


@kernel
def queue_jobs(state: State, start: int) -> int:
    for position in range(start, state.active_pairs.count):
        index, jobs = state.active_pairs[position], state.jobs.count
        if state.pairs[index].stale:
            if not _queue_parts(state, index):
                state.jobs.count = jobs
                return position
            push(state.refreshed, index)
    return state.active_pairs.count


@kernel
def sum_up_pairs(state: State, start: int, stop: int) -> None:
    """Note, for a range of the refreshed pairs, what was found and how the bodies stood."""
    for position in range(start, stop):
        pair = state.pairs[state.refreshed[position]]
        a, b, index = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body], pair.manifold
        pair.offset, pair.rotation_a, pair.rotation_b = b.centre - a.centre, a.rotation, b.rotation
        pair.points, pair.stale = 0, False
        while index:
            manifold = state.manifolds[index]
            pair.points, pair.slack, index = (
                pair.points + manifold.count,
                minimum(pair.slack, manifold.slack),
                manifold.next,
            )
            if manifold.count:
                pair.last_anchor, pair.last_normal = manifold.centres.b, manifold.normal
