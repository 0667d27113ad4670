"""Tells the world of an edit to part of a shape, without waking the rest of what lies on it."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import STATIC
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.ecs.graph import pair_with
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.touching import touch
from ecs_physics.geometry.bvh import find_overlaps
from ecs_physics.geometry.shapes.grids import depth_in
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Vec3, grown, overlap, placed_aabb, squared
from ecs_physics.kernel.sorting import sort
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room
from ecs_physics.queries.filter import is_area, may_meet
from ecs_physics.systems.bounds import list_if_moved
from ecs_physics.systems.pairs import renew_pair
from ecs_physics.systems.reshaping.burial import add_lift, centre_over, grid_of
from ecs_physics.tuning import CONTACT_TOLERANCE


@helper
def _find_neighbours(state: State, slot: int) -> bool:
    """Each once, in the order of their slots. Returns False if there is no room."""
    work, count = state.reshaping, 0
    found = work.neighbours
    for region in range(select(state.moving_bvh.leaves > 0, work.regions.count, 0)):
        box = grown(placed_aabb(work.regions[region], pose_of(state.transforms[slot])), 0.5 * CONTACT_TOLERANCE)
        stop = find_overlaps(state.moving_bvh.nodes, 0, box, found, count, found.capacity)
        if not can_hold(found, stop + 1):
            return False
        for index in range(count, stop):
            other = found[count] = found[index]
            count += overlap(box, state.clip_bounds[other].box)
    sort(found, 0, count)
    found.count = 0
    for index in range(count):
        other = found[index]
        if not (found.count and found[found.count - 1] == other) and other != slot and may_meet(state, slot, other):
            found[found.count] = other
            found.count += not is_area(state, other)
    return True


@kernel
def disturb_neighbours(state: State, slot: int, rise: float) -> int:
    """Wake what is in the `regions`. If a height field is about to `rise`, list what is on top of it in `lifts`."""
    work = state.reshaping
    if not (_find_neighbours(state, slot) and has_room(work.lifts, work.neighbours.count)):
        return NO_ROOM
    for index in range(work.neighbours.count):
        other = work.neighbours[index]
        pair = pair_with(state, other, slot)
        if rise > 0.0:
            depth = depth_in(state.geometry, grid_of(state, slot), centre_over(state, other, slot))[0]
            if depth <= 0.0 or state.pairs[pair].linked:
                add_lift(state, other, slot, rise)
        if pair:
            renew_pair(state, pair)
        else:  # the shape may grow to meet it
            state.clip_bounds[other].changed = True
            list_if_moved(state, other)
        if state.entities[other].components & CHARACTER:
            state.characters[other].unsettled = True
        touch(state, other, WAKE)
    return 0


@kernel
def follow_new_bounds(state: State, slot: int, x: float, y: float, z: float) -> None:
    """For a body that is not dynamic, and has been derived again. Its centre of mass was at (x, y, z).

    A static one does not search for pairs, which would find all that lies on it. Only its neighbours can touch what is
    new, and they search; any other body does so before it comes nearer.
    """
    body = state.bodies[slot]
    back, is_static = Vec3(x, y, z) - body.centre, body.motion == STATIC
    if not is_static:
        body.unpredicted = state.clip_bounds[slot].changed = True
        list_if_moved(state, slot)
    edge = select(is_static and squared(back) == 0.0, 0, state.graph[slot].first_edge)
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        on_a, on_b = select(side == 0, back, ZERO), select(side == 1, back, ZERO)
        pair.offset, pair.last_anchor = pair.offset + on_a - on_b, pair.last_anchor + on_b
        index = pair.manifold
        while index:
            manifold = state.manifolds[index]
            manifold.centres += Anchors(on_a, on_b)
            for k in range(manifold.count):
                manifold.points[k].anchor += on_b
            index = manifold.next
        if pair.sensor:
            renew_pair(state, edge >> 1)
        edge = pair.ends[side].next
