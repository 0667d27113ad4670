"""Whether a body that cannot slide out of a team's way can turn out of it.

The body alone is solved for one step, in displacements, against all that does not yield to it. At each contact point

    C = gap + n · (v + cross(ω, r) - their travel) >= 0,    |friction| <= μ push

by projected Gauss-Seidel. If a turn frees it, the error dies away. If it is wedged, the error stays.
"""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.components.vehicle_rows import ground_under, room_to_stop
from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.response import inverse_mass_of, response_to
from ecs_physics.ecs.graph import pair_with
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import feels
from ecs_physics.geometry.collision.collide import add_points, collide_with_plane, measure, separation_along
from ecs_physics.geometry.collision.convex import Convex, Polygon, find_feature, set_convex
from ecs_physics.geometry.collision.parts import (
    Parts,
    begin_parts,
    next_child,
    next_part,
    part_number,
    search_order,
    shape_part,
)
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import PLANE, shape_aabb
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import (
    HUGE,
    STILL,
    X_AXIS,
    ZERO,
    Spatial,
    Vec3,
    across,
    capped,
    dot,
    grown,
    length,
    point_velocity,
    squared,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.parts import begin_children_near
from ecs_physics.systems.narrow_phase.surfaces import friction_between
from ecs_physics.systems.teams.obstacles import is_solid
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE, tolerance_for

_MOST_POINTS = 128
_ROUNDS = 48
_SETTLED = 0.05  # the share of the first error that may be left
_DEEPEST = 0.5  # of the body's tolerance; one that is pressed in further is not turning as was foreseen
_WIDEST_TURN = 0.5  # radians in a step; beyond it, contact points say little
_FLUSH = 0.9999  # cosine
_LEAST_GRIP = 0.02  # the friction that rounding cannot undo


class _Stop(Row):
    """A contact point with something that does not yield."""

    arm: Vec3  # m; from the body's centre of mass
    normal: Vec3  # into the body
    gap: float  # m
    theirs: Vec3  # m; how far the other surface travels
    friction: float
    push: float  # kg m
    drag: Vec3  # kg m
    order: Long  # among those with the same body


class Pinch(Row):
    """One body, and what hems it in."""

    slot: int
    margin: float  # m; within which points count
    floor: Vec3  # the normals of surfaces that may have seams
    wall: Vec3
    count: int  # it goes on counting when there is no more room
    stops: Annotated[Span[_Stop], _MOST_POINTS]


@formula
def _is_in_cone(line: Vec3, normal: Vec3, friction: float) -> bool:
    along, grip = dot(line, normal), maximum(friction, _LEAST_GRIP)
    return along * along * (1.0 + grip * grip) > squared(line)


@helper
def is_gripped(state: State, slot: int, pusher: int, wall: int, need: float) -> bool:
    """A quick look at the contacts that it has, which settles it for whatever lies square.

    Two points grip a body if the line between them lies in both friction cones (Nguyen).
    """
    first = state.pairs[pair_with(state, slot, pusher)].manifold
    second = state.pairs[pair_with(state, slot, wall)].manifold
    near, far = state.manifolds[first], state.manifolds[second]
    between = state.bodies[state.pairs[far.pair].ends[1].body].centre
    between -= state.bodies[state.pairs[near.pair].ends[1].body].centre
    reached = HUGE  # the gap up to which the pusher's points close in
    for j in range(near.count):
        reached = minimum(reached, near.points[j].load.separation + need)
    for j in range(near.count):
        for k in range(far.count):
            line = between + far.points[k].anchor - near.points[j].anchor
            touch = near.points[j].load.separation + far.points[k].load.separation < reached
            held = _is_in_cone(line, near.normal, near.material.friction)
            if touch & held & _is_in_cone(line, far.normal, far.material.friction):
                return True
    return False


@helper
def _lies_along(state: State, obstacle: Convex, convex: Convex, normal: Vec3, patch: Patch) -> bool:
    """If the obstacle has a face with this normal and the body is in front of it, its edges are only seams."""
    face = scratch(Polygon)
    find_feature(state.geometry, obstacle, normal, face)
    if face.count < 3 or dot(face.normal, normal) < _FLUSH:
        return False
    separation = separation_along(state.geometry, obstacle, convex, face.normal)
    if separation < -2.0 * SEAM_SHARE / FLAT_SHARE * patch.flat:
        return False
    patch.normal, patch.separation = face.normal, separation
    return True


@helper
def _find_points(state: State, pinch: Pinch, other: int, obstacle: Convex, convex: Convex, patch: Patch) -> None:
    patch.count, patch.normal = 0, unit(convex.position - obstacle.position, X_AXIS)
    measure(state.geometry, obstacle, convex, patch)
    if patch.separation > patch.margin or not is_solid(state, pinch.slot, other, obstacle, convex, patch):
        return
    if obstacle.kind == PLANE:
        collide_with_plane(state.geometry, obstacle, convex, patch)
    else:
        flush = _lies_along(state, obstacle, convex, pinch.floor, patch)
        flush = flush or _lies_along(state, obstacle, convex, pinch.wall, patch)
        add_points(state.geometry, obstacle, convex, patch, not flush)


@helper
def _new_stop(pinch: Pinch, first: int, order: int) -> _Stop:
    """So that those from `first` on stay in order."""
    place = minimum(pinch.count, _MOST_POINTS - 1)
    while place > first and pinch.stops[place - 1].order > order:
        stop, before, place = pinch.stops[place], pinch.stops[place - 1], place - 1
        stop.arm, stop.normal, stop.gap, stop.theirs = before.arm, before.normal, before.gap, before.theirs
        stop.friction, stop.push, stop.drag, stop.order = before.friction, before.push, before.drag, before.order
    stop, pinch.count = pinch.stops[place], pinch.count + 1
    stop.order, stop.push, stop.drag = order, 0.0, ZERO
    return stop


@helper
def _add_bump_stops(state: State, pinch: Pinch, other: int, travel: Spatial) -> None:
    for index in indices_of(state.vehicles[pinch.slot].wheels):
        wheel = state.wheels[index]
        gap = room_to_stop(state, pinch.slot, wheel)
        if ground_under(state, wheel) == other and gap <= pinch.margin:
            stop = _new_stop(pinch, pinch.count, 0)
            stop.arm, stop.normal = wheel.point - state.bodies[pinch.slot].centre, wheel.normal
            stop.gap, stop.friction = gap, wheel.friction
            stop.theirs = point_velocity(travel, wheel.point - state.bodies[other].centre)


@helper
def add_stops(state: State, pinch: Pinch, other: int, travel: Spatial) -> None:
    """The points at which the body is near another, which makes `travel`."""
    geometry, slot, first = state.geometry, pinch.slot, pinch.count
    own, parts = scratch(Parts), scratch(Parts)
    obstacle, convex, patch = scratch(Convex), scratch(Convex), scratch(Patch)
    here, there = pose_of(state.transforms[slot]), pose_of(state.transforms[other])
    patch.margin, patch.flat = pinch.margin, FLAT_SHARE * tolerance_for(state.bodies[slot].size)
    begin_children_near(state, own, slot, here, other, pinch.margin, ZERO)
    while next_child(geometry, own, 1.0):
        shape, pose = shape_part(geometry, own.shape, here, own.index)
        set_convex(convex, geometry, shape, pose)
        near = grown(shape_aabb(geometry, geometry.shapes[shape], pose), pinch.margin)
        begin_parts(geometry, parts, state.colliders[other].shape, there, near, ZERO)
        while next_part(geometry, parts, 1.0, obstacle):
            if not feels(state, slot, own.index, other, parts.index):
                continue
            _find_points(state, pinch, other, obstacle, convex, patch)
            friction = friction_between(state, slot, own.index, other, part_number(geometry, parts))
            for k in range(patch.count):
                stop = _new_stop(pinch, first, search_order(geometry, own, parts))
                stop.arm, stop.normal = patch.points[k] - state.bodies[slot].centre, patch.normal
                stop.gap, stop.friction = patch.separations[k], friction
                stop.theirs = point_velocity(travel, patch.points[k] - state.bodies[other].centre)
    _add_bump_stops(state, pinch, other, travel)


@formula
def _mass_along(inverse: InverseMass, arm: Vec3, direction: Vec3) -> float:
    return reciprocal(dot(point_velocity(response_to(inverse, arm, direction), arm), direction))


@helper
def _error(stop: _Stop, travel: Spatial) -> float:
    return -stop.gap - dot(point_velocity(travel, stop.arm) - stop.theirs, stop.normal)


@helper
def _worst_error(pinch: Pinch, travel: Spatial) -> float:
    worst = 0.0
    for index in range(pinch.count):
        worst = maximum(worst, _error(pinch.stops[index], travel))
    return worst


@helper
def _is_wedged(pinch: Pinch, slack: float) -> bool:
    """Whether two points that grip the body close in on it. It might still pop out, but not for certain."""
    for j in range(pinch.count):
        near = pinch.stops[j]
        closing = _error(near, STILL)
        for k in range(pinch.count if closing > 0.0 else 0):
            far = pinch.stops[k]
            line = far.arm - near.arm
            held = _is_in_cone(line, near.normal, near.friction) & _is_in_cone(line, far.normal, far.friction)
            if held and closing + _error(far, STILL) > slack:
                return True
    return False


@helper
def _relax(stop: _Stop, inverse: InverseMass, travel: Spatial) -> Spatial:
    push = maximum(stop.push + _error(stop, travel) * _mass_along(inverse, stop.arm, stop.normal), 0.0)
    if push == 0.0 and stop.push == 0.0:
        return travel
    travel += response_to(inverse, stop.arm, stop.normal * (push - stop.push))
    slip = across(point_velocity(travel, stop.arm) - stop.theirs, stop.normal)
    drag = capped(stop.drag - slip * _mass_along(inverse, stop.arm, unit(slip, ZERO)), stop.friction * push)
    travel += response_to(inverse, stop.arm, drag - stop.drag)
    stop.push, stop.drag = push, drag
    return travel


@helper
def find_turn(state: State, pinch: Pinch) -> Spatial:
    """The move that keeps the body clear of all its stops. It is no move at all if there is none."""
    body = state.bodies[pinch.slot]
    inverse = inverse_mass_of(state.masses[pinch.slot], body.rotation)
    if pinch.count > _MOST_POINTS:
        return STILL
    for index in range(pinch.count):
        if pinch.stops[index].gap < -_DEEPEST * tolerance_for(body.size):
            return STILL
    travel, enough = STILL, _SETTLED * _worst_error(pinch, STILL)
    if _is_wedged(pinch, enough):
        return STILL
    for _ in range(_ROUNDS):
        for index in range(pinch.count):
            travel = _relax(pinch.stops[index], inverse, travel)
        if _worst_error(pinch, travel) <= enough:
            return travel if length(travel.angular) <= _WIDEST_TURN else STILL
    return STILL
