"""Makes each wheel's rows from its cast."""

import math

from ecs_physics.components.vehicle_rows import VehicleRow, carries
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.wheels import WheelRow, given_or, travel_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, mask_at
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import ZERO, Vec3, across, cross, dot, length, point_velocity, rotate, unit
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.vehicles.drivetrain import drive_tracks, drive_wheels
from ecs_physics.systems.solver.vehicles.links import take_ground
from ecs_physics.systems.solver.vehicles.rows import Probe, Suspension, Tyre

_SLIDING = 4.0  # times the slip at the peak of the curve; from here on the grip is the sliding one
_STANDING = 0.1  # of the crawling speed; under this a tyre does not creep at all
_STIFFEST = 0.5 * math.pi  # radians of a spring's swing in a step
_TIPPING = 0.7  # the share of the moment that would tip it over which the tyres may have
_TRACK_TURN = 0.35  # the most that tracks steer for sideways, over gravity
_SKID_GRIP = 0.5  # the side grip of tracks while they steer, without which they could not
_TINY = 1e-9


@formula
def _over_edge(normal: Vec3, up: Vec3, travel: Vec3, radius: float) -> Vec3:
    """The normal of the chord of the hub's arc over an edge. At speed, the tangent would overshoot by far."""
    outward, height = across(normal, up), radius * dot(normal, up)
    sine = length(outward)
    outward = outward * reciprocal(sine)
    run = -dot(travel, outward)
    left = maximum(radius * sine - run, 0.0)
    rise = sqrt(maximum(radius * radius - left * left, 0.0)) - height
    return select(run > 1e-3 * radius, unit(up * run + outward * rise, normal), normal)


@helper
def _centripetal(state: State, slot: int, ground: int) -> Vec3:
    """What keeps a vehicle on the arc of a turntable. With its anchors frozen, it would follow the tangent."""
    body = state.bodies[ground]
    spin, arm = state.solver.masses[body.row].initial.angular, state.bodies[slot].centre - body.centre
    return select(carries(state, ground, slot), cross(spin, cross(spin, arm)), ZERO)


@helper
def _suspension(state: State, vehicle: VehicleRow, index: int, secant: float) -> Suspension:
    """An anti-roll bar is a spring on the difference of two compressions. The other wheel's is frozen for the step."""
    wheel, probes = state.wheels[index], state.vehicle_solver.probes
    fitted, other = wheel.fitted, vehicle.wheels.first + wheel.fitted.opposite
    opposite, omega = state.wheels[other], _STIFFEST / state.settings.dt
    bar = select(other != index, vehicle.anti_roll * minimum(fitted.stiffness, opposite.fitted.stiffness), 0.0)
    bar = minimum(bar, minimum(fitted.mass, opposite.fitted.mass) * omega * omega)
    relief = bar * clamp(travel_of(opposite) - probes[other].length, 0.0, travel_of(opposite))
    stiffness, damping = minimum(fitted.stiffness, fitted.mass * omega * omega), fitted.damping
    if stiffness < fitted.stiffness:
        damping *= sqrt(stiffness / fitted.stiffness)
    weight = fitted.mass * vehicle.fitted.gravity
    return Suspension(probes[index].length, travel_of(wheel), secant, stiffness + bar, damping, relief, weight)


@helper
def _footprint(vehicle: VehicleRow, ahead: float, aside: float) -> float:
    """The lever of its weight in a direction: the radius of an ellipse. Wheels in one line set no limit sideways."""
    x, y = ahead / maximum(vehicle.fitted.half_base, _TINY), aside * reciprocal(vehicle.fitted.half_track)
    return sqrt((ahead * ahead + aside * aside) / maximum(x * x + y * y, _TINY))


@helper
def _change_ground(state: State, slot: int, wheel: WheelRow, probe: Probe) -> None:
    vehicle = state.vehicles[slot]
    if wheel.ground != probe.ground and state.graph[wheel.ground].leader:
        vehicle.has_left = True
    take_ground(state, wheel, probe)
    if not probe.ground:
        wheel.force = ZERO


@helper
def _prepare_wheel(state: State, slot: int, index: int, up: Vec3, turning: float) -> None:
    vehicle, wheel, work = state.vehicles[slot], state.wheels[index], state.vehicle_solver
    probe, constraint, fitted, dt = work.probes[index], work.constraints[index], wheel.fitted, state.settings.dt
    chassis, ground = state.bodies[slot], state.bodies[probe.ground]
    _change_ground(state, slot, wheel, probe)
    arms = Anchors(select(ground.row != 0, probe.point - ground.centre, ZERO), probe.point - chassis.centre)
    belt = rotate(ground.rotation, state.colliders[probe.ground].surface_velocity)
    velocity = point_velocity(state.solver.bodies[chassis.row].velocity, arms.b)
    inward = ZERO
    if ground.row:
        velocity -= point_velocity(state.solver.bodies[ground.row].velocity, arms.a)
        inward = _centripetal(state, slot, probe.ground)
    normal = probe.normal if probe.on_face else _over_edge(probe.normal, up, velocity * dt, wheel.given.radius)
    forward = unit(cross(normal, probe.axle), cross(up, probe.axle))
    pushes = ground.motion == DYNAMIC and mask_at(state, probe.ground, probe.part) & layers_of(state, slot) != 0
    constraint.row_a, constraint.row_b = select(pushes, ground.row, -ground.row), chassis.row
    constraint.normal, constraint.forward, constraint.arms = normal, forward, arms
    constraint.suspension = _suspension(state, vehicle, index, select(probe.ground != 0, 1.0 / dot(normal, up), 0.0))
    constraint.impulse = wheel.force * (dt / state.settings.substeps)
    constraint.road_speed = dot(velocity - belt, forward)
    constraint.offset = -turning * fitted.aside

    sliding = clamp((wheel.excess - 1.0) * (1.0 / (_SLIDING - 1.0)), 0.0, 1.0)
    friction = wheel.friction * (1.0 + (fitted.sliding_grip - 1.0) * sliding)
    speed = maximum(abs(constraint.road_speed) - _STANDING * vehicle.fitted.crawl, 0.0)
    side = cross(forward, normal)
    constraint.side_speed = dot(velocity - belt, side)
    side_grip = select(turning != 0.0, given_or(wheel.given.side_grip, _SKID_GRIP), fitted.side_grip)
    constraint.tyre = Tyre(
        friction,
        side_grip,
        wheel.given.peak_slip * speed,
        fitted.slip_angle * speed,
        dot(belt, forward) + constraint.offset,
        dot(belt, side),
        dot(inward, forward),
        dot(inward, side),
    )
    height, lever = -dot(arms.b, normal), _TIPPING * reciprocal(wheel.friction)
    constraint.lift = constraint.side_lift = 0.0
    if vehicle.anti_tip and lever > 0.0:
        constraint.lift = maximum(height - lever * _footprint(vehicle, 1.0, wheel.steer), 0.0)
        constraint.side_lift = maximum(height - lever * _footprint(vehicle, wheel.steer, 1.0) / side_grip, 0.0)


@helper
def _track_turning(vehicle: VehicleRow) -> float:
    """In rad/s, to the right."""
    most = _TRACK_TURN * vehicle.fitted.gravity / maximum(abs(vehicle.road_speed), vehicle.fitted.crawl)
    released = 1.0 - maximum(vehicle.brake, vehicle.handbrake)
    return select(vehicle.tracks, vehicle.eased * minimum(vehicle.turn_rate, most) * released, 0.0)


@helper
def _prepare_vehicle(state: State, slot: int) -> None:
    vehicle, constraints = state.vehicles[slot], state.vehicle_solver.constraints
    up, turning = rotate(state.bodies[slot].rotation, vehicle.fitted.axes.y), _track_turning(vehicle)
    total = touching = fastest = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        _prepare_wheel(state, slot, index, up, turning)
        if not vehicle.running:
            wheel.speed = constraints[index].road_speed
        if wheel.ground or not vehicle.running:
            total, touching = total + constraints[index].road_speed, touching + 1.0
        fastest = maximum(fastest, abs(wheel.speed))
    vehicle.road_speed = total / touching if touching else vehicle.road_speed
    if not vehicle.running:
        vehicle.track_speed = vehicle.road_speed
    if vehicle.tracks:
        drive_tracks(state, vehicle)
    else:
        drive_wheels(state, vehicle)
    vehicle.running = True
    is_busy = vehicle.throttle != 0.0 or turning != 0.0 or vehicle.eased != vehicle.steering
    if is_busy or fastest > state.settings.sleep_speed:
        state.graph[slot].rest_time = state.graph[slot].steady_time = 0.0


@kernel
def prepare_vehicles(state: State, start: int, stop: int) -> None:
    for position in range(start, stop):
        _prepare_vehicle(state, state.vehicle_solver.listed[position])
