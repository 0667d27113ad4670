"""Casts each wheel's shape down its suspension: a cylinder with round shoulders.

Against the plane of a face that has a closed form, which is the answer if the wheel lands within the face. Otherwise it
is a lower bound. So faces come first, and then GJK is run only on the parts that might be hit clearly sooner. That is
quick, and the edge of a flush neighbour is never hit.
"""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.wheels import WheelRow, shoulder_of, travel_of, width_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, solid_side
from ecs_physics.geometry.collision.casts import faces_solid_side
from ecs_physics.geometry.collision.convex import Convex, Polygon, extent, find_feature, set_convex
from ecs_physics.geometry.collision.gjk import Simplex, find_distance
from ecs_physics.geometry.collision.parts import Parts, begin_parts, next_part, part_number
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import CYLINDER, MESH, PLANE, TRIANGLE, Geometry
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, clamp, maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    ZERO,
    Mat3,
    Vec3,
    across,
    around,
    axes_of,
    cross,
    dot,
    length,
    overlap,
    place,
    squared,
    stretched,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.queries.filter import is_older, stops
from ecs_physics.systems.solver.vehicles.rows import Probe

_STEEPEST = 0.3  # cosine; a steeper surface is a wall, which is for the chassis to meet
_FLUSH, _SKIN = 2e-3, 1e-4  # of the radius
_ON_FACE = 0.9999  # cosine
_CAMBER = 0.1  # sine; at this tilt the load has moved to the shoulder
_ROUNDS = 12


class _Hit(Row):
    length: float
    point: Vec3
    normal: Vec3
    on_face: bool


@formula
def _lowest(axle: Vec3, half: Vec3, rounding: float, normal: Vec3) -> Vec3:
    """From the hub to where the tyre touches a plane."""
    sideways = clamp(dot(axle, normal) * (1.0 / _CAMBER), -1.0, 1.0)
    return -(unit(across(normal, axle), ZERO) * half.x + axle * (half.y * sideways) + normal * rounding)


@formula
def _half_box(axle: Vec3, radius: float, half_width: float) -> Vec3:
    """Of a cylinder's AABB."""
    sines = maximum(ONES - axle * axle, ZERO)
    return Vec3(sqrt(sines.x), sqrt(sines.y), sqrt(sines.z)) * radius + absolute(axle) * half_width


@helper
def _is_within(face: Polygon, point: Vec3, slack: float) -> bool:
    last = face.points[face.count - 1]
    for corner in range(face.count):
        edge = face.points[corner] - last
        inside = dot(cross(edge, point - last), face.normal)
        if inside < 0.0 and inside * inside > slack * slack * squared(edge):
            return False
        last = face.points[corner]
    return True


@helper
def _sink_beside(triangle: Polygon, hub: Vec3, ball: float, up: Vec3) -> float:
    """How much farther at least a ball about the hub can sink, as it is beyond an edge: one conservative advance."""
    last, sink = triangle.points[2], 0.0
    for corner in range(3):
        edge, arm = triangle.points[corner] - last, hub - last
        if dot(cross(edge, arm), triangle.normal) < 0.0:
            gap = arm - edge * (dot(arm, edge) / squared(edge))
            if dot(gap, up) > 0.0:
                sink = maximum(sink, (squared(gap) - ball * length(gap)) / dot(gap, up))
        last = triangle.points[corner]
    return sink


@helper
def _find_top(geometry: Geometry, obstacle: Convex, up: Vec3, face: Polygon) -> None:
    if obstacle.kind == PLANE:
        face.normal = obstacle.axes @ geometry.faces[geometry.shapes[obstacle.shape].first_face].normal
        face.count, face.points[0] = 1, obstacle.position
    else:
        find_feature(geometry, obstacle, up, face)


@helper
def _land(obstacle: Convex, face: Polygon, tyre: Convex, probe: Probe, up: Vec3, hit: _Hit) -> None:
    """On the part's top face. Unless that is `on_face`, the length is only a lower bound."""
    hit.length, hit.on_face = -HUGE, False
    if face.count < 3 and obstacle.kind != PLANE:
        return
    cosine = dot(face.normal, up)
    if cosine < 1e-3:
        hit.length = select(obstacle.kind == PLANE or obstacle.kind == TRIANGLE, HUGE, -HUGE)
        return
    lowest = probe.top + _lowest(probe.axle, tyre.half, tyre.radius, face.normal)
    hit.length, hit.normal = dot(lowest - face.points[0], face.normal) / cosine, face.normal
    hit.point = lowest - up * hit.length
    hit.on_face = obstacle.kind == PLANE or _is_within(face, hit.point, _SKIN * tyre.size)
    if obstacle.kind == TRIANGLE and not hit.on_face:
        ball = sqrt(tyre.half.x * tyre.half.x + tyre.half.y * tyre.half.y) + tyre.radius
        hit.length += _sink_beside(face, probe.top - up * hit.length, ball, up)


@helper
def _advance(geometry: Geometry, obstacle: Convex, tyre: Convex, probe: Probe, up: Vec3, hit: _Hit) -> bool:
    """Conservative advancement from the lower bound. What overlaps the wheel even above its top is a wall.

    Down to the nearest ground so far, the wheel stays over the plane on which it lands, and so misses all under that.
    """
    level = dot(probe.point, probe.normal) + _FLUSH * tyre.size * dot(probe.normal, up)
    if probe.ground and extent(geometry, obstacle, probe.normal) <= level:
        return False
    simplex, patch, face = scratch(Simplex), scratch(Patch), scratch(Polygon)
    rounding, skin = tyre.radius + obstacle.radius, _SKIN * tyre.size
    tyre.axes = Mat3(cross(probe.axle, up), probe.axle, up)
    patch.normal = hit.normal if hit.length > -tyre.size else up
    hit.length = maximum(hit.length, -tyre.size)
    for _ in range(_ROUNDS):
        tyre.position = probe.top - up * hit.length
        if not find_distance(geometry, obstacle, tyre, rounding + probe.bar - hit.length, simplex, patch):
            return False
        separation, cosine = patch.separation - rounding, dot(patch.normal, up)
        if separation < -_FLUSH * tyre.size or cosine * (probe.bar - hit.length) <= maximum(separation, 0.0):
            return False
        hit.length += separation / cosine
        if separation < skin:
            break
    find_feature(geometry, obstacle, patch.normal, face)
    hit.on_face = face.count > 2 and dot(face.normal, patch.normal) > _ON_FACE
    hit.normal = face.normal if hit.on_face else patch.normal
    hit.point = patch.witness - patch.normal * tyre.radius
    return True


@helper
def _is_ground(state: State, wheel: WheelRow, probe: Probe, other: int, up: Vec3, hit: _Hit, reach: float) -> bool:
    """A wheel that comes up through a one-way collider is not lifted onto it."""
    if dot(hit.normal, up) < _STEEPEST or dot(hit.point - probe.top, up) > 0.0:
        return False
    side = solid_side(state, other)
    is_sunk = wheel.ground != other and hit.length < wheel.length - 0.5 * wheel.given.radius - reach
    return squared(side) == 0.0 or (faces_solid_side(side, hit.normal) and not is_sunk)


@helper
def _keep_if_nearer(state: State, probe: Probe, other: int, part: int, hit: _Hit) -> None:
    wins_tie = part < probe.part if other == probe.ground else is_older(state, other, probe.ground)
    if hit.length < probe.length or wins_tie:
        probe.ground, probe.part, probe.length = other, part, hit.length
        probe.point, probe.normal, probe.on_face = hit.point, hit.normal, hit.on_face


@helper
def _cast_at(state: State, slot: int, other: int, up: Vec3, reach: float, exactly: bool) -> None:
    """A convex ground is placed once for all the wheels. Any other is searched for each."""
    geometry, run, shape = state.geometry, state.vehicles[slot].wheels, state.colliders[other].shape
    parts, obstacle, face, tyre, hit = scratch(Parts), scratch(Convex), scratch(Polygon), scratch(Convex), scratch(_Hit)
    pose = pose_of(state.transforms[other])
    is_convex, is_placed = geometry.shapes[shape].kind != MESH and not geometry.shapes[shape].part_count, False
    for index in indices_of(run):
        wheel, probe = state.wheels[index], state.vehicle_solver.probes[index]
        radius, half_width = wheel.given.radius, 0.5 * width_of(wheel)
        box, travel = around(probe.top, _half_box(probe.axle, radius, half_width)), up * -(travel_of(wheel) + reach)
        is_near = overlap(stretched(box, travel), state.clip_bounds[other].box)
        if not is_near or (exactly and probe.least >= probe.bar):
            continue
        tyre.kind, tyre.shape, tyre.size, tyre.radius = CYLINDER, 0, radius, shoulder_of(wheel)
        tyre.half = Vec3(radius, half_width, radius) - tyre.radius
        if not is_convex:
            begin_parts(geometry, parts, shape, pose, box, travel)
            parts.mask, parts.layer = state.colliders[slot].mask, state.colliders[other].layer
        elif not is_placed:
            set_convex(obstacle, geometry, shape, pose)
        while is_convex or next_part(geometry, parts, 1.0, obstacle):
            if not is_placed:
                _find_top(geometry, obstacle, up, face)
                is_placed = is_convex
            _land(obstacle, face, tyre, probe, up, hit)
            if hit.on_face:
                found = not exactly
            elif exactly:
                found = hit.length < probe.bar and _advance(geometry, obstacle, tyre, probe, up, hit)
            else:
                found, probe.least = False, minimum(probe.least, hit.length)
            if found and hit.length <= probe.length and _is_ground(state, wheel, probe, other, up, hit, reach):
                _keep_if_nearer(state, probe, other, 0 if is_convex else part_number(geometry, parts), hit)
            if is_convex:
                break


@helper
def _cast_at_pairs(state: State, slot: int, up: Vec3, reach: float, exactly: bool) -> None:
    edge = state.graph[slot].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        other, edge = pair.ends[1 - side].body, pair.ends[side].next
        if pair.joint or state.entities[other].components & CHARACTER or not stops(state, other, slot):
            continue
        if layers_of(state, other) & state.colliders[slot].mask:
            _cast_at(state, slot, other, up, reach, exactly)


@helper
def _cast(state: State, slot: int) -> None:
    vehicle, body, pose = state.vehicles[slot], state.bodies[slot], pose_of(state.transforms[slot])
    turn, axes, run = axes_of(pose.rotation), vehicle.fitted.axes, vehicle.wheels
    forward, up, right = turn @ axes.x, turn @ axes.y, turn @ axes.z
    reach = maximum(-dot(body.travel + body.fall, up), 0.0)  # for the ground that it will meet within the step
    for index in indices_of(run):
        wheel, probe = state.wheels[index], state.vehicle_solver.probes[index]
        probe.top, probe.axle = place(pose, wheel.given.position), unit(right - forward * wheel.steer, right)
        probe.ground = probe.part = 0
        probe.length, probe.least = travel_of(wheel) + reach, HUGE
        probe.point, probe.normal, probe.on_face = probe.top, up, True
    for exactly in range(2):
        _cast_at_pairs(state, slot, up, reach, exactly == 1)
        undecided = False
        for index in indices_of(run):
            probe = state.vehicle_solver.probes[index]
            probe.bar = probe.length - _FLUSH * state.wheels[index].given.radius
            undecided |= probe.least < probe.bar
        if not undecided:
            break


@kernel
def cast_wheels(state: State, start: int, stop: int) -> None:
    for position in range(start, stop):
        _cast(state, state.vehicle_solver.listed[position])
