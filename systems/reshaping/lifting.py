"""Puts bodies back on top of a height field, with all that stands on them or is jointed to them.

They are teleported along the field's Y axis, and keep their velocities. Left to the solver, they would be thrown.
So would one that is lifted against a joint, which therefore stays where it is.
"""

from ecs_physics.components.joint import JOINT
from ecs_physics.components.team import bring_descendants
from ecs_physics.components.transform import note_teleport, pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import SPARES_A, SPARES_B, Pair
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.surfaces import mask_at, solid_side
from ecs_physics.ecs.touching import touch
from ecs_physics.geometry.collision.casts import Cast, cast_against, faces_solid_side, set_straight
from ecs_physics.geometry.collision.parts import is_gap, part_count, shape_part
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import Y_AXIS, ZERO, Pose, Vec3, dot, length, overlap, rotate, squared
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room, scratch
from ecs_physics.queries.filter import stops
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.parking import is_idle, next_descendant
from ecs_physics.systems.poses import place_body
from ecs_physics.systems.reshaping.burial import add_lift, centre_over, grid_of, has_grid
from ecs_physics.systems.reshaping.slack import has_slack
from ecs_physics.tuning import SEAM_SHARE, tolerance_for

_STANDS_ON = 0.3  # cosine between the lift and the normal of a contact that passes it on


@helper
def _way_out(state: State, slot: int, ground: int, rise: float) -> Vec3:
    """To where it would land from above, if that is at most `rise` higher. A hair's depth is left to the solver."""
    geometry, body, cast = state.geometry, state.bodies[slot], scratch(Cast)
    there, whole = pose_of(state.transforms[ground]), state.colliders[slot].shape
    up, tolerance = rotate(there.rotation, Y_AXIS), tolerance_for(body.size)
    if not (faces_solid_side(solid_side(state, ground), up) and faces_solid_side(solid_side(state, slot), -up)):
        return ZERO
    lowest = centre_over(state, slot, ground).y - body.swing - body.rounding
    drop, height = minimum(grid_of(state, ground).top - lowest, rise) + tolerance, 0.0
    for part in range(part_count(geometry, whole)):
        if is_gap(geometry, whole, part) or not mask_at(state, slot, part) & state.colliders[ground].layer:
            continue
        shape, pose = shape_part(geometry, whole, pose_of(state.transforms[slot]), part)
        set_straight(cast, shape, Pose(pose.position + up * drop, pose.rotation), up * -drop)
        if drop > 0.0 and cast_against(geometry, cast, state.colliders[ground].shape, there):
            height = maximum(height, drop * (1.0 - cast.fraction))
    return select(height > SEAM_SHARE * tolerance, up * height, ZERO)


@helper
def _place_of(state: State, slot: int) -> int:
    """A body's row in `lifts`, or -1."""
    work = state.reshaping
    place = work.places[slot]
    return place if 0 <= place < work.lifts.count and work.lifts[place].slot == slot else -1


@helper
def _lift_of(state: State, slot: int) -> Vec3:
    """What is bound goes with its carrier."""
    while state.teams[slot].parent:
        slot = state.teams[slot].parent
    place = _place_of(state, slot)
    return state.reshaping.lifts[place].by if place >= 0 else ZERO


@helper
def _raise_to(state: State, slot: int, by: Vec3) -> bool:
    """Have a body lifted at least so far, if it is free to be. Returns whether that is news."""
    work = state.reshaping
    if state.bodies[slot].motion != DYNAMIC or squared(by) <= squared(_lift_of(state, slot)):
        return False
    if _place_of(state, slot) < 0:
        work.places[slot] = work.lifts.count
        add_lift(state, slot, 0, 0.0)
    lift = work.lifts[work.places[slot]]
    lift.by = select(lift.is_held, ZERO, by)
    return not lift.is_held


@helper
def _hold(state: State, slot: int) -> bool:
    """Keep a body where it is. Returns whether that is news."""
    if state.bodies[slot].motion != DYNAMIC or squared(_lift_of(state, slot)) == 0.0:
        return False
    lift = state.reshaping.lifts[_place_of(state, slot)]
    lift.is_held, lift.by = True, ZERO
    return True


@helper
def _carries(state: State, pair: Pair, side: int, by: Vec3) -> bool:
    """Whether the other body stands on the one at this end."""
    slot, other = pair.ends[side].body, pair.ends[1 - side].body
    if not (stops(state, slot, other) and overlap(state.clip_bounds[slot].box, state.clip_bounds[other].box)):
        return False  # an edit has parted them since the last step
    index = pair.manifold
    while index:
        manifold = state.manifolds[index]
        pushes = manifold.count > 0 and not manifold.marks & select(side == 0, SPARES_B, SPARES_A)
        if pushes and dot(manifold.normal, by) * (1 - 2 * side) > _STANDS_ON * length(by):
            return True
        index = manifold.next
    return False


@helper
def _through_joint(state: State, slot: int, holding: bool) -> bool:
    """Each end takes the other along; or, if `holding`, both stay unless the joint has room."""
    joint = state.joints[slot]
    if not state.entities[slot].components & JOINT or joint.broken or is_idle(state, slot):
        return False
    base_by, tip_by = _lift_of(state, joint.base), _lift_of(state, joint.tip)
    if not holding:
        return _raise_to(state, joint.base, tip_by) | _raise_to(state, joint.tip, base_by)
    return not has_slack(state, slot, base_by, tip_by) and _hold(state, joint.base) | _hold(state, joint.tip)


@helper
def _pass_on(state: State, index: int, holding: bool) -> bool:
    lift, news = state.reshaping.lifts[index], False
    slot = select(squared(lift.by) > 0.0, lift.slot, 0)
    while slot:
        edge = state.graph[slot].first_edge
        while edge:
            pair, side = state.pairs[edge >> 1], edge & 1
            if pair.joint:
                news |= _through_joint(state, pair.joint, holding)
            elif not holding and _carries(state, pair, side, lift.by):
                news |= _raise_to(state, pair.ends[1 - side].body, lift.by)
            edge = pair.ends[side].next
        slot = next_descendant(state, lift.slot, slot)
    return news


@helper
def _spread(state: State, holding: bool) -> bool:
    """Pass on the lifts, or the holds, as far as they go. Returns whether there were any to pass on."""
    rounds, news = 0, True
    while news:
        rounds, news, index = rounds + 1, False, 0
        for place in range(state.edited.count):  # a new joint has no pair yet
            news |= _through_joint(state, state.edited[place], holding)
        while index < state.reshaping.lifts.count:
            news, index = _pass_on(state, index, holding) | news, index + 1
    return rounds > 1


@helper
def _teleport(state: State, slot: int, by: Vec3) -> None:
    transform = state.transforms[slot]
    pose = Pose(transform.position + by, transform.rotation)
    place_body(state, slot, pose)
    note_teleport(state, slot, pose)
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
            lift, way = work.lifts[work.places[slot]], _way_out(state, slot, ground, work.lifts[index].rise)
            lift.own = select(squared(way) > squared(lift.own), way, lift.own)
    again = True
    while again:  # what is held back carries nothing
        for index in range(work.lifts.count):
            work.lifts[index].by = select(work.lifts[index].is_held, ZERO, work.lifts[index].own)
        _spread(state, False)
        again = _spread(state, True)
    for index in range(work.lifts.count):
        if squared(work.lifts[index].by) > 0.0:
            _teleport(state, work.lifts[index].slot, work.lifts[index].by)
    work.lifts.count = 0
    return 0


LIFT_BURIED = Pass(lift_bodies, when=STATE.reshaping.lifts.count, needs=STATE.features.burial)
