"""Finds the bodies whose centres have got into the solid ground under a height field.

That is one that was put there, or around which the ground was put, or that was pressed through the surface. One that
comes in from the side or from below is on its way through a cave, and is left alone. So is one that the ground let
through. Its entity notes that it is `under` the field, so that a later edit does not make it look newly buried.
"""

from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Pair, wrapped
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.geometry.shapes.baked import Grid
from ecs_physics.geometry.shapes.grids import depth_in
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, conjugate, length, place, rotate
from ecs_physics.kernel.tables import NO_ROOM, has_room
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.activity import dozes, wake
from ecs_physics.systems.reshaping import rows  # noqa: F401 (it declares `state.reshaping`)


@inlined
def has_grid(state: State, slot: int) -> bool:
    return state.geometry.shapes[state.colliders[slot].shape].grid != 0


@inlined
def grid_of(state: State, slot: int) -> Grid:
    return state.geometry.grids[state.geometry.shapes[state.colliders[slot].shape].grid - 1]


@formula
def _seen_from(pose: Pose, point: Vec3) -> Vec3:
    return rotate(conjugate(pose.rotation), point - pose.position)


@helper
def centre_over(state: State, slot: int, ground: int) -> Vec3:
    """A body's centre of mass in another's space."""
    return _seen_from(pose_of(state.transforms[ground]), state.bodies[slot].centre)


@helper
def add_lift(state: State, slot: int, ground: int, rise: float) -> None:
    """There must be room."""
    lifts = state.reshaping.lifts
    lift, lifts.count = lifts[lifts.count], lifts.count + 1
    lift.slot, lift.ground, lift.rise, lift.is_held = slot, ground, rise, False
    lift.own = lift.by = ZERO


@helper
def _last_pose(state: State, slot: int) -> Pose:
    """As the last step began."""
    transform = state.transforms[slot]
    return select(transform.moved_in == state.clock.step_count, transform.previous, pose_of(transform))


@helper
def _is_inside(state: State, slot: int, ground: int) -> bool:
    if not (ground and state.entities[ground].components & COLLIDER and has_grid(state, ground)):
        return False
    depth, has_ground = depth_in(state.geometry, grid_of(state, ground), centre_over(state, slot, ground))
    return has_ground and 0.0 < depth <= grid_of(state, ground).thickness


@helper
def _is_coming_in(state: State, slot: int, ground: int) -> bool:
    """From the side or from below. It is noted ahead, as a nudge, such as a crouch, hides where it came from."""
    grid, body = grid_of(state, ground), state.bodies[slot]
    depth, has_ground = depth_in(state.geometry, grid, centre_over(state, slot, ground))
    if depth <= 0.0 or (has_ground and depth <= grid.thickness):
        return False
    ahead = _seen_from(pose_of(state.transforms[ground]), body.centre + body.travel * 2.0)
    depth, has_ground = depth_in(state.geometry, grid, ahead)
    return has_ground and 0.0 < depth <= grid.thickness


@inlined
def _is_teleported(state: State, slot: int) -> bool:
    """Or spawned, since the last step."""
    return state.transforms[slot].moved_in > state.clock.step_count


@helper
def _was_put_there(state: State, pair: Pair, edited: bool, came_in: bool) -> bool:
    """For a body in the ground. One that was there already may be nudged by as much as its size."""
    ground, slot = pair.ends[0].body, pair.ends[1].body
    if not state.entities[slot].under:
        return edited and (_is_teleported(state, slot) or not came_in)
    body = state.bodies[slot]
    jump = length(wrapped(body.centre - state.bodies[ground].centre - pair.offset))
    return _is_teleported(state, slot) and jump > body.size + length(body.travel)


@helper
def _is_buried(state: State, pair: Pair, edited: bool) -> bool:
    ground, slot = pair.ends[0].body, pair.ends[1].body
    grid, now = grid_of(state, ground), centre_over(state, slot, ground)
    depth, has_ground = depth_in(state.geometry, grid, now)
    if not (has_ground and depth > 0.0 and grid.thickness > 0.0) or pair.waived:
        return False
    before = _seen_from(_last_pose(state, ground), place(_last_pose(state, slot), state.masses[slot].centre))
    last_depth, had_ground = depth_in(state.geometry, grid, before)
    came_in = not had_ground or last_depth > grid.thickness
    if depth <= grid.thickness and _was_put_there(state, pair, edited, came_in):
        return True
    past_no_hole = abs(now.x - before.x) < grid.spacing_x and abs(now.z - before.z) < grid.spacing_z
    resisted = pair.points > 0  # rules, filters and one-way colliders leave none to what they let through
    return had_ground and last_depth <= 0.0 and past_no_hole and resisted


@inlined
def _is_on_grid(state: State, pair: Pair) -> bool:
    return not (pair.joint or pair.sensor) and pair.pushes_b and has_grid(state, pair.ends[0].body)


@kernel
def find_buried(state: State, start: int, stop: int) -> int:
    """Before the narrow phase, only new and edited pairs are stale."""
    if not has_room(state.reshaping.lifts, stop):
        return NO_ROOM
    for position in range(start, stop):
        pair = state.pairs[state.active_pairs[position]]
        if not _is_on_grid(state, pair):
            continue
        ground, slot = pair.ends[0].body, pair.ends[1].body
        entity = state.entities[slot]
        if _is_buried(state, pair, pair.stale):
            entity.under = 0
            if not dozes(state, slot):
                wake(state, slot)
                add_lift(state, slot, ground, HUGE)
                state.features.burial = True
        elif _is_inside(state, slot, ground) or _is_coming_in(state, slot, ground):
            entity.under, pair.stale = ground, True  # so that the pair's offset says where it was
        elif not _is_inside(state, slot, entity.under):
            entity.under = 0
    return 0


def field_over(state: State, slot: int) -> int:
    """The height field in whose ground the next step would leave a body, or 0. All bodies must be derived."""
    ground = state.entities[slot].under
    edge = state.graph[slot].first_edge if state.bodies[slot].motion == DYNAMIC else 0
    while edge:
        pair = state.pairs[edge >> 1]
        if edge & 1 and _is_on_grid(state, pair) and _is_inside(state, slot, pair.ends[0].body):
            ground = pair.ends[0].body
            edited = (state.entities[slot].edits | state.entities[ground].edits) & REBUILD != 0
            if _is_buried(state, pair, pair.stale or edited):
                return 0
        edge = pair.ends[edge & 1].next
    return ground if _is_inside(state, slot, ground) else 0


def leave_under(state: State, slot: int, ground: int) -> None:
    """For a body that is loaded where it was saved, which is no teleport."""
    state.entities[slot].under, state.transforms[slot].moved_in = ground, state.clock.step_count


FIND_BURIED = Pass(find_buried, (0, STATE.active_pairs.count), when=STATE.geometry.has_grids)
