"""Finds the bodies whose centres have got into the solid ground under a height field.

That is one that was put there, or around which the ground was put, or that was pressed through the surface. One that
comes in from the side or from below is on its way through a cave, and is left alone.
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.baked import Grid
from ecs_physics.geometry.shapes.grids import depth_in
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, conjugate, place, rotate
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
    lift.slot, lift.ground, lift.rise, lift.by = slot, ground, rise, ZERO


@helper
def _last_pose(state: State, slot: int) -> Pose:
    """As the last step began."""
    transform = state.transforms[slot]
    return select(transform.moved_in == state.clock.step_count, transform.previous, pose_of(transform))


@helper
def _is_buried(state: State, slot: int, ground: int, placed: bool) -> bool:
    grid, now = grid_of(state, ground), centre_over(state, slot, ground)
    depth, has_ground = depth_in(state.geometry, grid, now)
    if not (has_ground and depth > 0.0 and grid.thickness > 0.0):
        return False
    if placed and depth <= grid.thickness:
        return True
    before = _seen_from(_last_pose(state, ground), place(_last_pose(state, slot), state.masses[slot].centre))
    depth, has_ground = depth_in(state.geometry, grid, before)
    past_no_hole = abs(now.x - before.x) < grid.spacing_x and abs(now.z - before.z) < grid.spacing_z
    return has_ground and depth <= 0.0 and past_no_hole


@kernel
def find_buried(state: State, start: int, stop: int) -> int:
    """Before the narrow phase, only new and edited pairs are stale."""
    if not has_room(state.reshaping.lifts, stop):
        return NO_ROOM
    for position in range(start, stop):
        pair = state.pairs[state.active_pairs[position]]
        ground, slot = pair.ends[0].body, pair.ends[1].body
        if pair.joint or pair.sensor or not (pair.pushes_b and has_grid(state, ground)):
            continue
        if _is_buried(state, slot, ground, pair.stale) and not dozes(state, slot):
            wake(state, slot)
            add_lift(state, slot, ground, HUGE)
            state.features.burial = True
    return 0


FIND_BURIED = Pass(find_buried, (0, STATE.active_pairs.count), when=STATE.geometry.has_grids)
