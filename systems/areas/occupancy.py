"""Sends `area_enter` and `area_exit`. A body that crosses an area within one step sends both."""

from ecs_physics.components.area import acts_on_bodies
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import AREA_ENTER, Pair
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layer_at, mask_at
from ecs_physics.geometry.collision.casts import Cast, cast_against, set_straight
from ecs_physics.geometry.collision.collide import are_within
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import Parts, begin_parts, next_child, next_part, shape_part
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import MESH, shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import HUGE, X_AXIS, ZERO, Pose, grown, squared, unit
from ecs_physics.kernel.tables import NO_ROOM, scratch
from ecs_physics.systems.activity import dozes, wake
from ecs_physics.systems.areas.opening import may_open, open_target
from ecs_physics.systems.narrow_phase.parts import begin_children_near
from ecs_physics.systems.pairs import end_touch, has_room_for_events, send_pair_event
from ecs_physics.systems.poses import pose_before
from ecs_physics.tuning import FLAT_SHARE


@helper
def _is_inside(state: State, area: int, visitor: int, margin: float) -> bool:
    geometry = state.geometry
    parts = scratch(Parts)
    region = scratch(Convex)
    convex = scratch(Convex)
    patch = scratch(Patch)
    own = scratch(Parts)
    begin_children_near(state, own, visitor, pose_of(state.transforms[visitor]), area, margin, ZERO)
    while next_child(geometry, own, 1.0):
        shape, pose = shape_part(geometry, own.shape, own.pose, own.index)
        set_convex(convex, geometry, shape, pose)
        near = grown(shape_aabb(geometry, geometry.shapes[shape], pose), margin)
        begin_parts(geometry, parts, state.colliders[area].shape, pose_of(state.transforms[area]), near, ZERO)
        while next_part(geometry, parts, 1.0, region):
            if not mask_at(state, area, parts.index) & layer_at(state, visitor, own.index):
                continue
            patch.margin, patch.normal = margin, unit(convex.position - region.position, X_AXIS)
            if are_within(geometry, region, convex, patch):
                return True
    return False


@helper
def _went_through(state: State, pair: Pair) -> bool:
    area = pair.ends[0].body
    visitor = pair.ends[1].body
    cast = scratch(Cast)
    there = pose_of(state.transforms[area])
    here = pose_of(state.transforms[visitor])
    travel = here.position - pose_before(state, visitor).position - there.position + pose_before(state, area).position
    if squared(travel) <= pair.tolerance * pair.tolerance:
        return False
    own = scratch(Parts)
    begin_children_near(state, own, visitor, Pose(here.position - travel, here.rotation), area, pair.tolerance, travel)
    while next_child(state.geometry, own, 1.0):
        shape, pose = shape_part(state.geometry, own.shape, own.pose, own.index)
        region, way, layer = state.colliders[area].shape, travel, layer_at(state, visitor, own.index)
        for _ in range(1 + (state.geometry.shapes[region].kind == MESH)):  # a cast meets only a triangle's front
            set_straight(cast, shape, pose, way)
            if cast_against(state.geometry, cast, region, there) and mask_at(state, area, cast.part) & layer:
                return True
            pose, way = Pose(pose.position + way, pose.rotation), -way
    return False


@helper
def _has_shifted(state: State, area: int) -> bool:
    """Whether this step has moved a point of gravity or the surface of a fluid."""
    row = state.areas[area]
    placed = is_set(row.gravity_point.x) | (row.fluid_density > 0.0)
    return placed & (state.transforms[area].moved_in > state.clock.step_count)


@kernel
def update_occupants(state: State, start: int, stop: int, moved: int) -> int:
    """Before the solver it looks only at new and edited pairs; once the bodies have `moved`, at all active ones."""
    if not has_room_for_events(state):
        return NO_ROOM
    for position in range(start, stop):
        pair = state.pairs[state.active_pairs[position]]
        if not (pair.sensor and (pair.stale or moved) and pair.ends[0].body):
            continue
        area = pair.ends[0].body
        visitor = pair.ends[1].body
        before = pair.touching
        inside = _is_inside(state, area, visitor, select(before, FLAT_SHARE * pair.tolerance, 0.0))
        pair.stale, pair.recycle_distance = False, HUGE
        pair.acts = acts_on_bodies(state.areas[area])
        if not before and (inside or (moved and _went_through(state, pair))):
            pair.touching = True
            state.graph[visitor].areas += 1
            send_pair_event(state, AREA_ENTER, pair, ZERO, ZERO, 0.0)
        if pair.touching and may_open(state, state.areas[area], visitor):
            wake(state, visitor)  # a sleeper's pair is not looked at, and the door would close on it
            if moved:
                open_target(state, state.areas[area])
        if not inside:
            end_touch(state, pair)
        if pair.acts and ((inside != before and not dozes(state, visitor)) or (inside and _has_shifted(state, area))):
            wake(state, visitor)
    return 0
