"""The planes that a body lies on, as its contacts with things that do not give way tell them.

Any such contact is a floor here, a wall too. The hidden side of the next block looks like one as well, but gives
itself away by touching only beneath a true floor.

A body of many parts has about as many floors, and for each to look through all the others would be quadratic. So there
each part knows only its own.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.parts import has_many_parts, part_count
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, minimum, reciprocal, select
from ecs_physics.kernel.maths import Vec3, across, dot, length, squared
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.narrow_phase.parts import relative_travel
from ecs_physics.tuning import SEAM_SHARE

FLUSH = 0.9999  # cosine
_FLUSH_SINE = 0.015
_STEEP = 0.7  # cosine
_OPPOSED = -0.5  # cosine


@value_type
class Floor(Value):
    up: Vec3  # it may be that of the body's own face, and so a little off
    point: Vec3  # m; from the body's centre


@helper
def side_of(state: State, manifold: Manifold, slot: int) -> int:
    return select(state.pairs[manifold.pair].ends[1].body == slot, 1, 0)


@helper
def moving_side(state: State, pair: int) -> int:
    """The end of a pair that is dynamic, where only one is."""
    return select(state.bodies[state.pairs[pair].ends[1].body].motion == DYNAMIC, 1, 0)


@helper
def is_grounded(state: State, pair: int) -> bool:
    """Whether one of its bodies is not dynamic."""
    ends = state.pairs[pair].ends
    return (state.bodies[ends[0].body].motion != DYNAMIC) | (state.bodies[ends[1].body].motion != DYNAMIC)


@helper
def _anchor(manifold: Manifold, side: int, point: int) -> Vec3:
    on_b, centres = manifold.points[point].anchor, manifold.centres
    return select(side == 1, on_b, on_b + (centres.a - centres.b) - manifold.normal * manifold.points[point].rise)


@helper
def floor_of(state: State, manifold: Manifold, slot: int) -> Floor:
    side = side_of(state, manifold, slot)
    up = manifold.normal * select(side == 1, 1.0, -1.0)
    return Floor(up, _anchor(manifold, side, 0) - up * manifold.points[0].load.separation)


@helper
def _next_grounded(state: State, slot: int, last: int) -> int:
    """The body's manifold after `last` with something that does not give way: the first after 0, 0 after the last."""
    index, edge = 0, state.graph[slot].first_edge
    if last:
        manifold = state.manifolds[last]
        index = manifold.next
        edge = state.pairs[manifold.pair].ends[side_of(state, manifold, slot)].next
    while edge and not index:
        pair, end = state.pairs[edge >> 1], edge & 1
        yields = state.bodies[pair.ends[1 - end].body].motion == DYNAMIC
        index, edge = select(yields, 0, pair.manifold), pair.ends[end].next
    return index


@helper
def next_floor(state: State, slot: int, beside: int, last: int) -> int:
    """The body's floor after `last`, for the part that has the manifold `beside`. It begins and ends with 0."""
    links, index = state.narrow_phase.floor_links, last
    by_part = has_many_parts(state.geometry, state.colliders[slot].shape)
    while True:
        if not by_part:
            index = _next_grounded(state, slot, index)
        elif index:
            index = links[index].next
        else:
            index = links[beside].first
        if not index or state.manifolds[index].count:
            return index


@helper
def _own_part(state: State, index: int, slot: int) -> int:
    manifold = state.manifolds[index]
    return select(side_of(state, manifold, slot) == 1, manifold.part_b, manifold.part_a)


@helper
def _link_by_part(state: State, slot: int) -> None:
    work = state.narrow_phase
    latest = work.parts  # for each part, its manifold that was seen last
    for part in range(part_count(state.geometry, state.colliders[slot].shape)):
        latest[part] = 0
    index = _next_grounded(state, slot, 0)
    while index:
        link, part = work.floor_links[index], _own_part(state, index, slot)
        link.first, link.next, link.linking = index, 0, work.linking
        if latest[part]:
            link.first = work.floor_links[latest[part]].first
            work.floor_links[latest[part]].next = index
        latest[part], index = index, _next_grounded(state, slot, index)


@kernel
def link_floors(state: State) -> int:
    """For each body of many parts that has jobs against a floor. Queuing those made room in `parts`."""
    work = state.narrow_phase
    if not can_hold(work.floor_links, state.manifolds.count):
        return NO_ROOM
    work.linking += 1
    for index in range(work.jobs.count):
        job = work.jobs[index]
        slot = state.pairs[job.pair].ends[moving_side(state, job.pair)].body
        wanted = is_grounded(state, job.pair) and has_many_parts(state.geometry, state.colliders[slot].shape)
        if wanted and work.floor_links[job.manifold].linking != work.linking:
            _link_by_part(state, slot)
    return 0


@helper
def may_replace(up: Vec3, normal: Vec3) -> bool:
    return (dot(up, normal) > _OPPOSED) & (squared(up - normal) > 1e-10)


@helper
def touches_beneath(state: State, manifold: Manifold, slot: int, floor: Floor, roughly: bool) -> bool:
    """Whether all of a manifold's points, once the body has sunk to them, are in or under a floor's plane.

    Asked `roughly`, it errs towards yes.
    """
    pair, side = state.pairs[manifold.pair], side_of(state, manifold, slot)
    normal = floor_of(state, manifold, slot).up
    travel = relative_travel(state.bodies[pair.ends[1 - side].body], state.bodies[slot])
    for k in range(manifold.count):
        separation = manifold.points[k].load.separation
        point = _anchor(manifold, side, k) - normal * separation - floor.point
        share = separation * reciprocal(-dot(travel, normal))
        share = select((share < 2.0) & (dot(travel, floor.up) < 0.0), clamp(share, 0.0, 1.0), 0.0)
        rise = dot(point + across(travel, normal) * share, floor.up)
        if roughly:
            rise = minimum(rise, dot(point, floor.up) + minimum(dot(travel, floor.up), 0.0))
            rise -= _FLUSH_SINE * length(point)
        if rise > SEAM_SHARE * pair.tolerance:
            return False
    return True


@helper
def is_firm(state: State, floor: int, slot: int) -> bool:
    """Whether it bears a load already, or else is hidden under no other floor."""
    manifold = state.manifolds[floor]
    for k in range(manifold.count):
        if manifold.points[k].load.impulse > 0.0:
            return True
    up, index = floor_of(state, manifold, slot).up, next_floor(state, slot, floor, 0)
    while index:
        other = floor_of(state, state.manifolds[index], slot)
        if _OPPOSED < dot(other.up, up) < _STEEP and touches_beneath(state, manifold, slot, other, False):
            return False
        index = next_floor(state, slot, floor, index)
    return True
