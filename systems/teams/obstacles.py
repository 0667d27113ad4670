"""How far a body that makes a small move would run into another."""

from ecs_physics.components import vehicle  # noqa: F401 (it declares `state.vehicles`)
from ecs_physics.components.transform import pose_of
from ecs_physics.components.vehicle_rows import ground_under, room_to_stop
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import DYNAMIC, KINEMATIC
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import feels, solid_side
from ecs_physics.geometry.collision.casts import advance_to_impact, faces_solid_side
from ecs_physics.geometry.collision.collide import add_points, measure
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import (
    Parts,
    begin_parts,
    next_child,
    next_part,
    part_number,
    search_order,
    shape_part,
)
from ecs_physics.geometry.collision.patch import Patch, add_witness
from ecs_physics.geometry.collision.triangles import is_behind
from ecs_physics.geometry.shapes.baked import PLANE, TRIANGLE, shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, maximum, minimum, select
from ecs_physics.kernel.maths import STILL, X_AXIS, ZERO, Pose, Spatial, Vec3, dot, grown, length, point_velocity, unit
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.systems.narrow_phase.parts import begin_children_near
from ecs_physics.tuning import FLAT_SHARE, PUSH_ACROSS, PUSH_LIFT_SHARE, tolerance_for


class Clash(Row):
    depth: float  # m; 0 for none
    normal: Vec3  # into the other body
    own_part: int
    their_part: int


@helper
def is_solid(state: State, slot: int, other: int, obstacle: Convex, convex: Convex, patch: Patch) -> bool:
    """Not if they meet at a triangle's back, or where a one-way collider lets things through."""
    if obstacle.kind == TRIANGLE and is_behind(obstacle.half, patch.normal, convex.position - obstacle.position):
        return False
    if not (is_set(state.colliders[slot].one_way.x) | is_set(state.colliders[other].one_way.x)):
        return True
    facing = faces_solid_side(solid_side(state, other), patch.normal)
    facing &= faces_solid_side(solid_side(state, slot), -patch.normal)
    return facing and patch.separation > -tolerance_for(minimum(state.bodies[slot].size, state.bodies[other].size))


@helper
def own_travel(state: State, slot: int) -> Spatial:
    """How far a body moves in this step whatever is in its way."""
    moves = (state.bodies[slot].motion == KINEMATIC) & (state.bodies[slot].row > 0)
    return select(moves, spatial_of(state.velocities[slot]) * state.settings.dt, STILL)


@helper
def _judge(state: State, slot: int, travel: Spatial, theirs: Vec3, moved: Vec3, patch: Patch, clash: Clash) -> None:
    """The patch was taken with the body `moved` from where it is."""
    inward, centre = -patch.normal, state.bodies[slot].centre
    for k in range(patch.count):
        own = point_velocity(travel, patch.points[k] - moved - centre)
        separation = maximum(patch.separations[k] + dot(moved, inward), -tolerance_for(state.bodies[slot].size))
        depth = dot(own - theirs, inward) - separation
        if depth > clash.depth and dot(own, inward) > PUSH_ACROSS * length(own):
            clash.depth, clash.normal = depth, inward


@helper
def _judge_wheels(state: State, slot: int, travel: Spatial, other: int, theirs: Vec3, clash: Clash) -> None:
    """Where one stands on the other, its wheels are solid from their bump stops on."""
    for side in range(2):
        rider, ground = (other, slot) if side else (slot, other)
        run, deepest = state.vehicles[rider].wheels, tolerance_for(state.bodies[rider].size)
        for index in indices_of(run):
            wheel = state.wheels[index]
            inward = wheel.normal if side else -wheel.normal
            own = point_velocity(travel, wheel.point - state.bodies[slot].centre)
            depth = dot(own - theirs, inward) - maximum(room_to_stop(state, rider, wheel), -deepest)
            presses = ground_under(state, wheel) == ground and dot(own, inward) > PUSH_ACROSS * length(own)
            if presses and depth > clash.depth and state.bodies[rider].motion == DYNAMIC:
                clash.depth, clash.normal = depth, inward
                clash.own_part, clash.their_part = (wheel.part, 0) if side else (0, wheel.part)


@helper
def find_clash(state: State, slot: int, travel: Spatial, other: int, yields: bool, clash: Clash) -> None:
    """The worst place where `slot`, making `travel`, would be inside `other`. An overlap that is there adds to it.

    The body is tested a little above where it rests, so that the seams of its floor are not in its way.
    """
    geometry = state.geometry
    body = state.bodies[slot]
    own = scratch(Parts)
    parts = scratch(Parts)
    obstacle = scratch(Convex)
    convex = scratch(Convex)
    patch = scratch(Patch)
    tolerance = tolerance_for(body.size)
    there = pose_of(state.transforms[other])
    theirs = point_velocity(own_travel(state, other), body.centre - state.bodies[other].centre)
    lift = unit(state.characters[slot].upward, unit(-state.settings.gravity, ZERO)) * (PUSH_LIFT_SHARE * tolerance)
    swing = length(travel.angular) * body.swing
    clash.depth, trial, first = 0.0, scratch(Clash), 0
    patch.margin = swing + 2.0 * PUSH_LIFT_SHARE * tolerance
    patch.flat = FLAT_SHARE * tolerance
    here = pose_of(state.transforms[slot])
    begin_children_near(state, own, slot, here, other, patch.margin + tolerance, travel.linear - theirs)
    while next_child(geometry, own, 1.0):
        shape, pose = shape_part(geometry, own.shape, here, own.index)
        near = grown(shape_aabb(geometry, geometry.shapes[shape], pose), patch.margin + tolerance)
        begin_parts(geometry, parts, state.colliders[other].shape, there, near, travel.linear - theirs)
        while next_part(geometry, parts, 1.0, obstacle):
            if not (
                feels(state, other, parts.index, slot, own.index)
                if yields
                else feels(state, slot, own.index, other, parts.index)
            ):
                continue
            set_convex(convex, geometry, shape, Pose(pose.position + lift, pose.rotation))
            patch.normal = unit(convex.position - obstacle.position, X_AXIS)
            advance_to_impact(geometry, obstacle, convex, travel.linear - theirs, patch, measure)
            if patch.separation <= patch.margin and is_solid(state, slot, other, obstacle, convex, patch):
                if swing > 0.0 and obstacle.kind != PLANE:
                    add_points(geometry, obstacle, convex, patch, True)
                add_witness(patch)
                trial.depth, order = 0.0, search_order(geometry, own, parts)
                _judge(state, slot, travel, theirs, convex.position - pose.position, patch, trial)
                if trial.depth > clash.depth or (trial.depth == clash.depth and order < first):
                    clash.depth, clash.normal, first = trial.depth, trial.normal, order
                    clash.own_part, clash.their_part = own.index, part_number(geometry, parts)
    if state.bodies[slot].wheeled or state.bodies[other].wheeled:
        _judge_wheels(state, slot, travel, other, theirs, clash)
