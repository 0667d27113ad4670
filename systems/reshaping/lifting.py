"""Puts bodies back on top of a height field, with all that stands on them or is jointed to them.

They are teleported along the field's Y axis, and keep their velocities. Left to the solver, they would be thrown.
"""

from ecs_physics.components.team import bring_descendants
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.touching import touch
from ecs_physics.geometry.collision.casts import Cast, cast_against, set_straight
from ecs_physics.geometry.collision.parts import part_count, shape_part
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import Y_AXIS, ZERO, Pose, Vec3, dot, length, overlap, rotate, squared
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room, scratch
from ecs_physics.queries.filter import stops
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.poses import place_body
from ecs_physics.systems.reshaping.burial import add_lift, centre_over, grid_of, has_grid
from ecs_physics.tuning import SEAM_SHARE, tolerance_for

_STANDS_ON = 0.3  # cosine between the lift and the normal of a contact that passes it on


@helper
def _way_out(state: State, slot: int, ground: int, rise: float) -> Vec3:
    """To where it would land from above, if that is at most `rise` higher. A hair's depth is left to the solver."""
    geometry, body, cast = state.geometry, state.bodies[slot], scratch(Cast)
    there, whole = pose_of(state.transforms[ground]), state.colliders[slot].shape
    up, tolerance = rotate(there.rotation, Y_AXIS), tolerance_for(body.size)
    lowest = centre_over(state, slot, ground).y - body.swing - body.rounding
    drop, height = minimum(grid_of(state, ground).top - lowest, rise) + tolerance, 0.0
    for part in range(part_count(geometry, whole)):
        shape, pose = shape_part(geometry, whole, pose_of(state.transforms[slot]), part)
        set_straight(cast, shape, Pose(pose.position + up * drop, pose.rotation), up * -drop)
        if drop > 0.0 and cast_against(geometry, cast, state.colliders[ground].shape, there):
            height = maximum(height, drop * (1.0 - cast.fraction))
    return select(height > SEAM_SHARE * tolerance, up * height, ZERO)


@helper
def _raise_to(state: State, slot: int, by: Vec3) -> bool:
    """Have a body lifted at least so far. Returns whether that is news."""
    work = state.reshaping
    place = work.places[slot]
    if not (0 <= place < work.lifts.count and work.lifts[place].slot == slot):
        place = work.places[slot] = work.lifts.count
        add_lift(state, slot, 0, 0.0)
    if squared(by) <= squared(work.lifts[place].by):
        return False
    work.lifts[place].by = by
    return True


@helper
def _carries(state: State, pair: Pair, side: int, by: Vec3) -> bool:
    """Whether the body at this end takes the other along."""
    slot, other = pair.ends[side].body, pair.ends[1 - side].body
    if state.bodies[other].motion != DYNAMIC:
        return False
    if pair.joint:
        return True
    if not (stops(state, slot, other) and overlap(state.clip_bounds[slot].box, state.clip_bounds[other].box)):
        return False  # an edit has parted them since the last step
    index = pair.manifold
    while index:
        manifold = state.manifolds[index]
        if manifold.count and dot(manifold.normal, by) * (1 - 2 * side) > _STANDS_ON * length(by):
            return True
        index = manifold.next
    return False


@helper
def _pass_on(state: State, index: int) -> bool:
    lift, news = state.reshaping.lifts[index], False
    edge = select(squared(lift.by) > 0.0, state.graph[lift.slot].first_edge, 0)
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        if _carries(state, pair, side, lift.by):
            news |= _raise_to(state, pair.ends[1 - side].body, lift.by)
        edge = pair.ends[side].next
    return news


@helper
def _teleport(state: State, slot: int, by: Vec3) -> None:
    transform = state.transforms[slot]
    pose = Pose(transform.position + by, transform.rotation)
    place_body(state, slot, pose)
    transform.previous, transform.moved_in = pose, state.clock.step_count + 1
    touch(state, slot, REBUILD)
    if state.teams[slot].master:
        bring_descendants(state, slot, False)


@kernel
def lift_bodies(state: State) -> int:
    """Those in `lifts`."""
    work, listed = state.reshaping, state.reshaping.lifts.count
    if not (has_room(work.lifts, state.entities.count) & can_hold(work.places, state.entities.count)):
        return NO_ROOM
    for index in range(listed):
        work.places[work.lifts[index].slot] = index
    for index in range(listed):
        slot, ground = work.lifts[index].slot, work.lifts[index].ground
        if stops(state, ground, slot) and has_grid(state, ground):  # a system may have edited either since
            _raise_to(state, slot, _way_out(state, slot, ground, work.lifts[index].rise))
    news = True
    while news:
        news, index = False, 0
        while index < work.lifts.count:
            news, index = _pass_on(state, index) | news, index + 1
    for index in range(work.lifts.count):
        if squared(work.lifts[index].by) > 0.0:
            _teleport(state, work.lifts[index].slot, work.lifts[index].by)
    work.lifts.count = 0
    return 0


LIFT_BURIED = Pass(lift_bodies, when=STATE.reshaping.lifts.count, needs=STATE.features.burial)
