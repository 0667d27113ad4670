"""Derives what a vehicle was not given from its mass, its wheels and the gravity, whenever one of those changes."""

import math

from ecs_physics.components.vehicle_rows import MOST_GEARS, MOST_SAMPLES, VehicleRow, vehicle_axes
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.wheels import WheelRow, given_or, travel_of, width_of
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import EMPTY_AABB, ONES, around, dot, length, rotate, squared, stretched, union
from ecs_physics.kernel.runs import indices_of
from ecs_physics.queries.index import note_bounds
from ecs_physics.systems.bounds import reset_bounds
from ecs_physics.systems.solver.vehicles.links import lift_wheels, stop_wheels, wake_riders
from ecs_physics.tuning import EARTH_GRAVITY, SAG_SHARE

_LEAST_SHARE = 0.2  # of an even share of the weight
_IN_LINE = 0.05  # of a wheel's radius
_STEER = 0.6  # rad
_BRAKE, _HANDBRAKE = 1.6, 2.5  # times a wheel's load at rest
_ROTOR, _TRACK_ROTOR = 0.03, 0.1  # of the mass that it carries
# Leading tyres give way first, so that a car at its limit runs wide and does not spin.
_SLIP_ANGLE, _LEADING_SLIP_ANGLE = 0.07, 0.12  # rad
_LEADING_SIDE_GRIP = 0.92
_BEARINGS = 8  # in each eighth of a turn
_SLIDING_GRIP = 0.85
_TOP_SPEED, _TRACK_TOP_SPEED = 50.0, 15.0  # m/s
_PULL = 0.8  # in first gear, over its weight
_CRAWL_SHARE, _SHIFT_SHARE = 0.02, 0.005  # of the top speed; the second in s²/m


@helper
def _gravity_on(state: State, slot: int) -> float:
    gravity = length(state.settings.gravity) * abs(state.masses[slot].gravity_scale)
    return select(gravity > 0.0, gravity, EARTH_GRAVITY)  # in place of that of areas


@helper
def _footing(state: State, vehicle: VehicleRow, mid_y: float, x: float, y: float) -> float:
    """How far the wheels reach from the centre of mass along (x, y), and back, whichever is less."""
    most = least = 0.0
    for index in indices_of(vehicle.wheels):
        fitted = state.wheels[index].fitted
        reach = fitted.ahead * x + (fitted.aside + mid_y) * y
        most, least = maximum(most, reach), minimum(least, reach)
    return minimum(most, -least)


@helper
def _fit_levers(state: State, vehicle: VehicleRow, mid_y: float, base: float, track: float) -> None:
    """The tyres' forces move the centre of pressure within an ellipse, which must lie within the wheels' outline."""
    base = minimum(base, _footing(state, vehicle, mid_y, 1.0, 0.0))
    track = minimum(track, _footing(state, vehicle, mid_y, 0.0, 1.0))
    scale = 1.0
    if base * track > 0.0:
        for step in range(-_BEARINGS, _BEARINGS):
            x = 1.0 / sqrt(1.0 + (step / _BEARINGS) * (step / _BEARINGS))
            y = x * step / _BEARINGS
            scale = minimum(scale, _footing(state, vehicle, mid_y, x / base, y / track))
            scale = minimum(scale, _footing(state, vehicle, mid_y, -y / base, x / track))
    vehicle.fitted.half_base, vehicle.fitted.half_track = base * scale, track * scale


@helper
def _share_weight(state: State, slot: int, vehicle: VehicleRow) -> None:
    """The most even loads that hold it level: linear in each wheel's place."""
    count, axes = vehicle.wheels.count, vehicle.fitted.axes
    middle = state.masses[slot].centre * -1.0
    for index in indices_of(vehicle.wheels):
        middle += state.wheels[index].given.position * (1.0 / count)
    mid_x, mid_y = dot(middle, axes.x), dot(middle, axes.z)
    xx = xy = yy = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        arm = wheel.given.position - state.masses[slot].centre
        wheel.fitted.ahead, wheel.fitted.aside = dot(arm, axes.x), dot(arm, axes.z) - mid_y
        x, y = wheel.fitted.ahead - mid_x, wheel.fitted.aside
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    slack = 1e-4 * (xx + yy)  # wheels in one line can do nothing about a centre of mass beside it
    scale, total = reciprocal((xx + slack) * (yy + slack) - xy * xy), 0.0
    slope_x, slope_y = (xy * mid_y - (yy + slack) * mid_x) * scale, (xy * mid_x - (xx + slack) * mid_y) * scale
    for index in indices_of(vehicle.wheels):
        fitted = state.wheels[index].fitted
        share = 1.0 / count + slope_x * (fitted.ahead - mid_x) + slope_y * fitted.aside
        fitted.mass = maximum(share, _LEAST_SHARE / count)
        total += fitted.mass
    left = right = front = rear = widest = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        share, x, y = wheel.fitted.mass / total, wheel.fitted.ahead, wheel.fitted.aside + mid_y
        wheel.fitted.mass = share * state.masses[slot].mass
        left, right = left + share * maximum(-y, 0.0), right + share * maximum(y, 0.0)
        rear, front = rear + share * maximum(-x, 0.0), front + share * maximum(x, 0.0)
        widest = maximum(widest, abs(wheel.fitted.aside) / wheel.given.radius)
    half_track = select(widest > _IN_LINE, 2.0 * minimum(left, right), 0.0)
    _fit_levers(state, vehicle, mid_y, 2.0 * minimum(front, rear), half_track)
    vehicle.fitted.middle = mid_x
    is_bike = widest <= _IN_LINE and count > 1
    vehicle.fitted.balances = given_or(vehicle.balance, select(is_bike, 1.0, 0.0)) > 0.0


@helper
def _opposite(state: State, vehicle: VehicleRow, wheel: WheelRow, own: int) -> int:
    """The wheel that is nearest to its mirror image, within its radius."""
    best, least = own, wheel.given.radius
    for other in range(vehicle.wheels.count):
        fitted = state.wheels[vehicle.wheels.first + other].fitted
        distance = abs(fitted.ahead - wheel.fitted.ahead) + abs(fitted.aside + wheel.fitted.aside)
        if distance < least and fitted.aside * wheel.fitted.aside < 0.0:
            best, least = other, distance
    return best


@helper
def _fit_wheel(vehicle: VehicleRow, wheel: WheelRow, is_front: bool) -> None:
    given, fitted, gravity = wheel.given, wheel.fitted, vehicle.fitted.gravity
    omega = given_or(2.0 * math.pi * given.frequency, sqrt(gravity / (SAG_SHARE * travel_of(wheel))))
    fitted.stiffness, fitted.damping = fitted.mass * omega * omega, 2.0 * fitted.mass * given.damping_ratio * omega
    weight = fitted.mass * maximum(gravity, EARTH_GRAVITY)
    fitted.brake = given_or(given.brake_torque / given.radius, _BRAKE * weight)
    handbrake = select(is_front and not vehicle.tracks, 0.0, _HANDBRAKE * weight)
    fitted.handbrake = given_or(given.handbrake_torque / given.radius, handbrake)
    rotor = fitted.mass * select(vehicle.tracks, _TRACK_ROTOR, _ROTOR)
    fitted.rotor_mass = given_or(given.inertia / (given.radius * given.radius), rotor)
    fitted.sliding_grip = given_or(given.sliding_grip, select(vehicle.tracks, 1.0, _SLIDING_GRIP))


@helper
def fit_tyres(state: State, vehicle: VehicleRow) -> None:
    """For the way that it is going: in reverse, the rear wheels lead."""
    for index in indices_of(vehicle.wheels):
        given, fitted = state.wheels[index].given, state.wheels[index].fitted
        ahead = (fitted.ahead - vehicle.fitted.middle) * select(vehicle.fitted.reversing, -1.0, 1.0)
        leads = ahead > _IN_LINE * given.radius
        fitted.side_grip = given_or(given.side_grip, select(leads and not vehicle.tracks, _LEADING_SIDE_GRIP, 1.0))
        fitted.slip_angle = given_or(given.peak_slip_angle, select(leads, _LEADING_SLIP_ANGLE, _SLIP_ANGLE))


@helper
def _fit_wheels(state: State, vehicle: VehicleRow) -> float:
    """Unless some wheels are said to, the front ones steer and all drive. Returns the driven ones' mean radius."""
    first, count, middle = vehicle.wheels.first, vehicle.wheels.count, vehicle.fitted.middle
    any_steer, any_drive = vehicle.tracks, False
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        any_steer |= abs(wheel.given.max_steer) > 0.0
        any_drive |= wheel.given.drive > 0.0
    shares = fixed = pivot = radius = 0.0
    reach, down = EMPTY_AABB, -vehicle.fitted.axes.y
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        given, fitted = wheel.given, wheel.fitted
        is_front = fitted.ahead > middle + _IN_LINE * given.radius
        fitted.max_steer = given_or(given.max_steer, select(is_front and not any_steer, _STEER, 0.0))
        fitted.drive = given_or(given.drive, select(any_drive, 0.0, 1.0)) * given.torque_share
        fitted.opposite = _opposite(state, vehicle, wheel, index - first)
        opposite = state.wheels[first + fitted.opposite].fitted
        fitted.drive *= 2.0 * fitted.mass / (fitted.mass + opposite.mass)  # to pull through the centre of mass
        _fit_wheel(vehicle, wheel, is_front)
        shares += fitted.drive
        if fitted.max_steer == 0.0:
            fixed, pivot = fixed + 1.0, pivot + fitted.ahead
        size = sqrt(given.radius * given.radius + 0.25 * width_of(wheel) * width_of(wheel))
        reach = union(reach, stretched(around(given.position, ONES * size), down * travel_of(wheel)))
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        wheel.fitted.drive *= reciprocal(shares)
        radius += wheel.given.radius * select(shares > 0.0, wheel.fitted.drive, 1.0 / count)
    vehicle.fitted.reach, vehicle.fitted.pivot = reach, select(fixed > 0.0, pivot * reciprocal(fixed), middle)
    return radius


@helper
def _fit_engine(vehicle: VehicleRow, mass: float, radius: float) -> None:
    fitted = vehicle.fitted
    fitted.gear_count = fitted.sample_count = 0
    for index in range(MOST_GEARS):
        fitted.gear_count += is_set(vehicle.gears[index])
    for index in range(MOST_SAMPLES):
        fitted.sample_count += is_set(vehicle.torque_curve[index])
    top_ratio, fastest = vehicle.gears[fitted.gear_count - 1], vehicle.max_rpm * (math.pi / 30.0)
    top_speed = given_or(vehicle.top_speed, select(vehicle.tracks, _TRACK_TOP_SPEED, _TOP_SPEED))
    fitted.speed = given_or(fastest * radius / vehicle.final_drive, top_speed * top_ratio)
    usual = _PULL * mass * maximum(fitted.gravity, EARTH_GRAVITY) / vehicle.gears[0]
    fitted.pull = given_or(vehicle.torque * fastest / fitted.speed, usual)
    fitted.crawl = _CRAWL_SHARE * minimum(fitted.speed / top_ratio, _TOP_SPEED)
    fitted.shift_time = given_or(vehicle.shift_time, _SHIFT_SHARE * minimum(fitted.speed / top_ratio, _TOP_SPEED))


@helper
def _was_stopped(state: State, slot: int, vehicle: VehicleRow) -> bool:
    """By an edit, as for a respawn. One that is locked on a rolling road was never moving."""
    way = rotate(state.transforms[slot].rotation, vehicle.fitted.axes.x) * state.masses[slot].free_axes.linear
    is_still = squared(state.velocities[slot].linear) == 0.0
    return is_still and abs(vehicle.road_speed) > state.settings.sleep_speed and squared(way) > 0.5


@kernel
def update_vehicles(state: State) -> None:
    for index in range(state.edited.count):
        slot = state.edited[index]
        vehicle, rebuilt = state.vehicles[slot], state.entities[slot].edits & REBUILD != 0
        if rebuilt:
            wake_riders(state, slot)
        if state.bodies[slot].wheeled and state.bodies[slot].motion != DYNAMIC:
            lift_wheels(state, vehicle)
        if state.bodies[slot].wheeled and _was_stopped(state, slot, vehicle):
            stop_wheels(state, vehicle)
        if state.bodies[slot].wheeled and (rebuilt or vehicle.fitted.gravity != _gravity_on(state, slot)):
            vehicle.fitted.axes = vehicle_axes(vehicle.forward, vehicle.up)
            vehicle.fitted.gravity = _gravity_on(state, slot)
            _share_weight(state, slot, vehicle)
            _fit_engine(vehicle, state.masses[slot].mass, _fit_wheels(state, vehicle))
            fit_tyres(state, vehicle)
            if rebuilt:
                reset_bounds(state, slot)
                note_bounds(state, slot)
