"""Decides which manifolds must be found again.

A pair keeps its manifolds until its surfaces have moved by its recycle distance since they were found; meanwhile the
solver keeps the separations current. The idea is the contact recycling of Erin Catto's Box3D.
"""

from typing import Annotated

from ecs_physics.dynamics.body import STATIC, BodyRow
from ecs_physics.dynamics.contacts import Pair, wrapped
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.parts import part_count, part_shape
from ecs_physics.geometry.shapes.baked import MESH
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum, select, sqrt
from ecs_physics.kernel.maths import Quat, length, squared
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_line, prefetch_row, span_of
from ecs_physics.kernel.tables import NO_ROOM, Row, Span, can_hold, scratch
from ecs_physics.systems.activity import ask_for_bodies, ask_for_pair, is_settled_joint
from ecs_physics.systems.narrow_phase.parts import longest_fall, relative_travel
from ecs_physics.systems.narrow_phase.rows import sort_of
from ecs_physics.tuning import PAIR_BLOCK

NEWS, SIMPLE, EQUIPPED, SORT_AT = 1, 2, 4, 3
"""A verdict's bits: it is stale or empty; it needs one job; it has that job's manifolds; and from there, its sort."""
_BODY = span_of(BodyRow)


class _Positions(Row):
    positions: Annotated[Span[int], PAIR_BLOCK]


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
    pair.points = pair.filled = 0
    pair.stale = pair.waived = False


@helper
def clearance(pair: Pair, a: BodyRow, b: BodyRow) -> float:
    """The separation that two moving bodies' bounding spheres keep all this step, beyond the contact margin."""
    separation = length(b.centre - a.centre) - (a.swing + a.rounding + b.swing + b.rounding)
    moving = (a.motion != STATIC) & (b.motion != STATIC)
    return select(moving, separation - length(relative_travel(a, b)) - longest_fall(a, b) - pair.tolerance, 0.0)


@helper
def _dismiss_if_apart(pair: Pair, a: BodyRow, b: BodyRow) -> bool:
    """Nearly half of the pairs in a pile are corners of boxes that overlap. Returns whether it needs no manifold."""
    gap = clearance(pair, a, b)
    if gap > 0.0 and not pair.manifold:
        _note_poses(pair, a, b)
        pair.recycle_distance = gap + pair.tolerance
    return gap > 0.0


@inlined
def _is_empty(pair: Pair) -> bool:
    """Whether it has manifolds, and no use for them."""
    return (pair.manifold != 0) & (pair.points == 0) & (not pair.touching) & (pair.ends[1].body != 0)


@helper
def _has_manifolds(state: State, pair: Pair, count: int) -> bool:
    """Whether it has just those that a job for two whole shapes needs."""
    index = pair.manifold
    for place in range(count):
        manifold = state.manifolds[index]
        if not index or manifold.part_a != place or manifold.part_b:
            return False
        index = manifold.next
    return not index


@helper
def _verdict_if_near(state: State, pair: Pair) -> int:
    geometry = state.geometry
    shape_a, shape_b = state.colliders[pair.ends[0].body].shape, state.colliders[pair.ends[1].body].shape
    if part_count(geometry, shape_a) * part_count(geometry, shape_b) > 1:
        return NEWS
    shape_a, shape_b = part_shape(geometry, shape_a, 0), part_shape(geometry, shape_b, 0)
    count = select(geometry.shapes[shape_a].kind == MESH, pair.clusters, 1)
    return (
        NEWS + SIMPLE + EQUIPPED * _has_manifolds(state, pair, count) + (sort_of(geometry, shape_a, shape_b) << SORT_AT)
    )


@inlined
def _find_stale(state: State, start: int, stop: int, found: _Positions) -> int:
    """Returns how many. It has no branch that the processor could not foresee."""
    active, count = state.active_pairs, 0
    for position in range(start, stop):
        ask_for_pair(state, ahead(active, position, 32))
        later = ahead(active, position, 12)
        if not is_settled_joint(state, later):
            prefetch_line(state.pairs[later], LINE)
            ask_for_bodies(state, later, 0, _BODY)
        pair = state.pairs[active[position]]
        if is_settled_joint(state, active[position]) or pair.joint:
            state.verdicts[position] = 0
            continue
        a, b = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
        is_stale = pair.stale | (_movement(pair, a, b) >= pair.recycle_distance)
        state.verdicts[position], found.positions[count] = NEWS * _is_empty(pair), position
        count += is_stale
    return count


@inlined
def _ask_for_verdict(state: State, found: _Positions, place: int, count: int) -> None:
    pair = state.pairs[state.active_pairs[found.positions[minimum(place + 8, count - 1)]]]
    prefetch_row(state.manifolds, pair.manifold, 0, 1)
    for side in range(2):
        prefetch(state.colliders[pair.ends[side].body], 0, 1)
    pair = state.pairs[state.active_pairs[found.positions[minimum(place + 4, count - 1)]]]
    prefetch_row(state.manifolds, state.manifolds[pair.manifold].next, 0, 1)


@kernel
def recycle_pairs(state: State, start: int, stop: int) -> int:
    """Mark the stale pairs in a range of the active ones, and give each pair its verdict."""
    found, any_stale = scratch(_Positions), False
    if not can_hold(state.verdicts, state.active_pairs.count):
        return NO_ROOM
    for first in range(start, stop, PAIR_BLOCK):
        count = _find_stale(state, first, minimum(first + PAIR_BLOCK, stop), found)
        for place in range(count):
            _ask_for_verdict(state, found, place, count)
            position = found.positions[place]
            pair = state.pairs[state.active_pairs[position]]
            pair.stale = True
            if not pair.sensor:
                is_apart = _dismiss_if_apart(pair, state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body])
                state.verdicts[position] = NEWS * pair.stale if is_apart else _verdict_if_near(state, pair)
                any_stale |= pair.stale
    if any_stale and not state.narrow_phase.stale:
        state.narrow_phase.stale = True
    return 0


@kernel
def sum_up_pairs(state: State, start: int, stop: int) -> None:
    """Note, for a range of the refreshed pairs, what was found and how the bodies stood."""
    refreshed = state.narrow_phase.refreshed
    for position in range(start, stop):
        prefetch(state.pairs[ahead(refreshed, position, 12)], 0, 2 * LINE)
        prefetch_row(state.manifolds, state.pairs[ahead(refreshed, position, 6)].manifold, 0, 2 * LINE)
        prefetch_row(
            state.manifolds, state.manifolds[state.pairs[ahead(refreshed, position, 3)].manifold].next, 0, 2 * LINE
        )
        pair = state.pairs[refreshed[position]]
        a = state.bodies[pair.ends[0].body]
        b = state.bodies[pair.ends[1].body]
        index = pair.manifold
        _note_poses(pair, a, b)
        while index:
            manifold = state.manifolds[index]
            pair.points, pair.filled = pair.points + manifold.count, pair.filled + (manifold.count > 0)
            pair.recycle_distance = minimum(pair.recycle_distance, manifold.recycle_distance)
            index = manifold.next
            if manifold.clusters > pair.clusters:
                pair.clusters = manifold.clusters
                pair.stale = True
                state.narrow_phase.stale = True
            if manifold.count:
                pair.last_anchor, pair.last_normal = manifold.centres.b, manifold.normal
