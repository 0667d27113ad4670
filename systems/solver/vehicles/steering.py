"""Turns the wheels, leans a vehicle that has a rider, levels one that is in the air, and catches one that slides."""

from ecs_physics.components.vehicle_rows import VehicleRow, trails
from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.wheels import WheelRow, shoulder_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select, signed, sqrt
from ecs_physics.kernel.maths import (
    HUGE,
    X_AXIS,
    ZERO,
    Spatial,
    Vec3,
    across,
    cross,
    dot,
    from_rotation_vector,
    length,
    outer,
    rotate,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.vehicles import rows  # noqa: F401 (it declares `state.vehicle_solver`)
from ecs_physics.systems.solver.vehicles.fitting import fit_tyres

_EASING = 4.0  # 1/s; at which tracks and riders follow the steering
_LEAN_RATE = 10.0  # 1/s; at which a rider closes the error of the lean
_RIDER_GRIP = 0.75  # the share of the tyres' grip that a rider corners with
_FALLEN = 0.3  # the cosine of a lean from which there is no way back
_PATH_SHARE = 0.7  # of the grip, which turns the path in a slide
_CATCH_RATE = 5.0  # 1/s; at which stability control closes a slide
_CATCH_SHARE = 0.5  # its greatest moment, over the grip times half the wheelbase
_TRAILING_GRIP = 0.75  # the share of the grip that stability control lets trailing wheels steer for
_TIGHTEST = 0.2  # the inner wheel's distance from the centre of the turn, over that of the middle


@formula
def _tangent(angle: float) -> float:
    half = from_rotation_vector(X_AXIS * angle)
    return 2.0 * half.vector.x * half.w / (half.w * half.w - half.vector.x * half.vector.x)


@helper
def _most_steer(vehicle: VehicleRow, wheel: WheelRow, base: float) -> float:
    """A trailing wheel that steers too hard throws the tail out. A turn at the limit has tan = base friction g / v²."""
    turn = abs(base) * wheel.friction * vehicle.fitted.gravity / (vehicle.road_speed * vehicle.road_speed)
    return _TRAILING_GRIP * (turn + wheel.fitted.slip_angle)


@helper
def _steer_wheels(state: State, vehicle: VehicleRow, steering: float, assisted: bool) -> None:
    """By Ackermann's geometry: `max_steer` is for a wheel on the centre line, and all axles point at one spot."""
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        wheel.steer, base = 0.0, wheel.fitted.ahead - vehicle.fitted.pivot
        if steering * wheel.fitted.max_steer != 0.0:
            tangent = _tangent(steering * wheel.fitted.max_steer)
            if assisted and trails(vehicle, wheel):
                tangent = signed(minimum(abs(tangent), _most_steer(vehicle, wheel, base)), tangent)
            curvature = tangent / base if abs(base) > wheel.given.radius else 0.0
            wheel.steer = tangent / maximum(1.0 - wheel.fitted.aside * curvature, _TIGHTEST)


@helper
def _hold_lean(state: State, row: int, axis: Vec3, rate: float) -> None:
    """Set its spin about the axis, and lock that for the step. So every row is solved together with the rider."""
    body, mass = state.solver.bodies[row], state.solver.masses[row]
    turn = mass.inverse_mass.angular @ axis
    inertia = reciprocal(dot(axis, turn))
    spin = body.velocity.angular + turn * ((rate - dot(body.velocity.angular, axis)) * inertia)
    body.velocity = Spatial(body.velocity.linear, spin)
    mass.inverse_mass = InverseMass(mass.inverse_mass.linear, mass.inverse_mass.angular - outer(turn) * inertia)
    mass.acceleration -= Spatial(ZERO, turn * (dot(mass.acceleration.angular, axis) * inertia))
    mass.gyroscopic = 0.0


@helper
def _gravity_at(state: State, slot: int) -> Vec3:
    pull = state.settings.gravity * state.masses[slot].gravity_scale
    return select(state.graph[slot].areas > 0, state.solver.masses[state.bodies[slot].row].acceleration.linear, pull)


@helper
def _level(state: State, slot: int, vehicle: VehicleRow) -> None:
    """A critically damped spring on its tilt, integrated implicitly. Off any ramp, it would else go over its nose."""
    body, rate, dt = state.solver.bodies[state.bodies[slot].row], vehicle.levelling, state.settings.dt
    up, vertical = rotate(state.bodies[slot].rotation, vehicle.fitted.axes.y), unit(-_gravity_at(state, slot), ZERO)
    if dot(up, vertical) > 0.0:
        tipping, damping = across(body.velocity.angular, vertical), rate * dt * (2.0 + rate * dt)
        change = (cross(up, vertical) * (rate * rate * dt) - tipping * damping) * (1.0 / (1.0 + damping))
        body.velocity += Spatial(ZERO, change * state.masses[slot].free_axes.angular)


@helper
def _catch_slide(state: State, slot: int, vehicle: VehicleRow) -> None:
    """Its path turns at grip / (mass speed) at most. While the tail slides, it is made to yaw more slowly than that."""
    grip = leverage = rear = drift = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        grip += wheel.friction * wheel.load
        leverage += wheel.friction * wheel.load * abs(wheel.fitted.ahead - vehicle.fitted.middle)
        if trails(vehicle, wheel):
            rear, drift = rear + wheel.load, drift + wheel.load * wheel.drift
    if drift != 0.0:
        row, axes, turn = state.bodies[slot].row, vehicle.fitted.axes, state.bodies[slot].rotation
        body, inverse_mass = state.solver.bodies[row], state.solver.masses[row].inverse_mass
        up = state.wheels[vehicle.wheels.first].normal if vehicle.fitted.balances else rotate(turn, axes.y)
        axis, speed = up * signed(1.0, drift * vehicle.road_speed), abs(vehicle.road_speed)
        goal = _PATH_SHARE * grip / (state.masses[slot].mass * speed) - _CATCH_RATE * abs(drift) / rear
        response = inverse_mass.angular @ axis
        impulse = (dot(body.velocity.angular, axis) - goal) * reciprocal(dot(axis, response))
        most = _CATCH_SHARE * leverage * state.settings.dt
        body.velocity -= Spatial(ZERO, response * clamp(impulse, 0.0, most))


@helper
def _slip_per_g(wheel: WheelRow) -> float:
    return wheel.fitted.slip_angle * reciprocal(wheel.friction * wheel.fitted.side_grip)


@helper
def _askew(state: State, slot: int, vehicle: VehicleRow) -> float:
    """The angle by which its centre of mass is to the right of its wheels, seen from where they roll over."""
    wheel, axes = state.wheels[vehicle.wheels.first], vehicle.fitted.axes
    arm, radius = state.masses[slot].centre - wheel.given.position, wheel.given.radius
    height = dot(arm, axes.y) + wheel.length + radius - shoulder_of(wheel)
    return (dot(arm, axes.z) + wheel.fitted.aside) / maximum(height, radius)


@helper
def _ride(state: State, slot: int, vehicle: VehicleRow) -> None:
    """A turn of curvature k at the speed v needs a lean whose tangent is v² k / g, so the rider steers no tighter.

    Each tyre then runs at a slip angle in proportion to that tangent. The steered ones make up the difference.
    """
    body, dt = state.bodies[slot], state.settings.dt
    pull = _gravity_at(state, slot)
    up, right = rotate(body.rotation, vehicle.fitted.axes.y), rotate(body.rotation, vehicle.fitted.axes.z)
    vertical = unit(-pull, up)
    tightest, grip, fixed_slip = 0.0, HUGE, 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        base = maximum(abs(wheel.fitted.ahead - vehicle.fitted.pivot), wheel.given.radius)
        tightest = maximum(tightest, abs(_tangent(wheel.fitted.max_steer)) / base)
        grip = minimum(grip, wheel.friction * wheel.fitted.side_grip)
        if wheel.fitted.max_steer == 0.0:
            fixed_slip = _slip_per_g(wheel)
    needed = vehicle.road_speed * vehicle.road_speed * tightest * reciprocal(length(pull))
    most = minimum(_tangent(vehicle.max_lean), _RIDER_GRIP * grip)
    level = cross(vertical, right)
    cosine, tangent = length(level), vehicle.eased * minimum(needed, most)
    _steer_wheels(state, vehicle, vehicle.eased, False)
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        if needed > most:
            wheel.steer = vehicle.eased * _tangent(wheel.fitted.max_steer) * most / needed
        if wheel.fitted.max_steer != 0.0:
            wheel.steer += select(vehicle.road_speed > 0.0, tangent, -tangent) * (_slip_per_g(wheel) - fixed_slip)
        wheel.steer *= cosine
    is_down = not vehicle.grounded and state.graph[slot].contacts > state.graph[slot].joints
    if cosine > _FALLEN and not is_down and (vehicle.grounded or dot(up, vertical) > 0.0):
        error = tangent / sqrt(1.0 + tangent * tangent) + dot(right, vertical)  # of the lean's sine
        error -= _askew(state, slot, vehicle) * cosine
        _hold_lean(state, body.row, level * (1.0 / cosine), error * _LEAN_RATE / (1.0 + _LEAN_RATE * dt))


@kernel
def steer_vehicles(state: State, start: int, stop: int) -> None:
    most = _EASING * state.settings.dt
    for position in range(start, stop):
        slot = state.vehicle_solver.listed[position]
        vehicle = state.vehicles[slot]
        vehicle.eased += clamp(vehicle.steering - vehicle.eased, -most, most)
        if vehicle.running and not (vehicle.grounded or state.graph[slot].contacts):
            _level(state, slot, vehicle)
        if vehicle.fitted.reversing != (vehicle.road_speed < -vehicle.fitted.crawl):
            vehicle.fitted.reversing = not vehicle.fitted.reversing
            fit_tyres(state, vehicle)
        is_driving = abs(vehicle.road_speed) > vehicle.fitted.crawl and vehicle.handbrake == 0.0
        assisted = vehicle.stability_control and is_driving and not vehicle.tracks
        if vehicle.fitted.balances:
            _ride(state, slot, vehicle)
        else:
            _steer_wheels(state, vehicle, vehicle.steering, assisted)
        if assisted:
            _catch_slide(state, slot, vehicle)
