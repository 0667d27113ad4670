"""The engine, gears, differentials and brakes. Once a step, they come to one motor row for each rotor.

A motor has a goal and two bounds. Brakes aim at rest, and the engine at its limit, or at what the differential allows.
Anti-lock brakes and traction control keep the goal within the peak of the slip curve. So all of it is implicit, and a
light wheel under a strong engine cannot chatter.
"""

from ecs_physics.components.vehicle_rows import VehicleRow, trails
from ecs_physics.dynamics.wheels import WheelRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, is_set, maximum, minimum, reciprocal, select, signed, sqrt
from ecs_physics.kernel.maths import HUGE
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.vehicles.rows import Motor, Rotor, WheelConstraint

# Shares of `max_rpm`, without throttle and with all of it. The ranges do not overlap, so the box does not hunt.
_UP, _UP_FLAT_OUT = 0.7, 0.9
_DOWN, _DOWN_FLAT_OUT = 0.45, 0.68  # in the gear below
_LAUNCH = 0.3  # of the range of speeds; the clutch slips to keep the engine there
_REV_RATE = 12.0  # 1/s
_DRAG = 0.15  # the engine's at its limit and without throttle, over its torque
_LEADING_ASSIST, _TRAILING_ASSIST = 0.95, 0.75  # of the peak slip; the tail keeps grip in hand to hold its line
_LEAST_ASSIST = 0.3  # of that
_BEARING = 0.25  # of its load at rest, with which a wheel in the air is slowed
_ALL_OF_IT = 0.99


@helper
def _ratio(vehicle: VehicleRow, gear: int) -> float:
    return vehicle.gears[gear - 1] if gear > 0 else vehicle.reverse_ratio * gear


@helper
def _choose_gear(vehicle: VehicleRow) -> int:
    """By the road speed, so that spinning or locked wheels do not mislead it."""
    gear, throttle, fitted = vehicle.gear, vehicle.throttle, vehicle.fitted
    if throttle != 0.0 and throttle * gear <= 0.0 and signed(vehicle.road_speed, throttle) > -fitted.crawl:
        gear = select(throttle > 0.0, 1, -1)
    revs, pressed = vehicle.road_speed / fitted.speed, maximum(throttle, 0.0)
    if vehicle.shifting == 0.0:
        while 0 < gear < fitted.gear_count and revs * vehicle.gears[gear - 1] > _UP + (_UP_FLAT_OUT - _UP) * pressed:
            gear += 1
        while gear > 1 and revs * vehicle.gears[gear - 2] < _DOWN + (_DOWN_FLAT_OUT - _DOWN) * pressed:
            gear -= 1
    return gear


@helper
def _torque_share(vehicle: VehicleRow) -> float:
    last = vehicle.fitted.sample_count - 1
    place = clamp(vehicle.revs, 0.0, 1.0) * last
    below = int(place)
    low, high = vehicle.torque_curve[below], vehicle.torque_curve[minimum(below + 1, last)]
    return low + (high - low) * (place - below)


@helper
def _run_engine(vehicle: VehicleRow, tread: float, dt: float) -> tuple[float, float, float, float]:
    """Given the driven wheels' mean speed: the force, the drag, the speed at the rev limit, and the brake pedal."""
    fitted = vehicle.fitted
    vehicle.shifting = maximum(vehicle.shifting - dt, 0.0)
    vehicle.gear = minimum(vehicle.gear, fitted.gear_count)
    if vehicle.automatic:
        vehicle.gear = _choose_gear(vehicle)
    if vehicle.gear != vehicle.engaged and minimum(vehicle.gear, vehicle.engaged) > 0:
        vehicle.shifting = fitted.shift_time
    vehicle.engaged = vehicle.gear
    pedal = select(vehicle.automatic and vehicle.gear < 0, -vehicle.throttle, vehicle.throttle)
    ratio, gas, idle = _ratio(vehicle, vehicle.gear), maximum(pedal, 0.0), vehicle.min_rpm / vehicle.max_rpm
    geared = tread * ratio / fitted.speed
    least = idle + (1.0 - idle) * gas * select(vehicle.gear == 0, 1.0, _LAUNCH)
    share = select(vehicle.running, _REV_RATE * dt / (1.0 + _REV_RATE * dt), 1.0)
    vehicle.revs += (clamp(geared, least, 1.0) - vehicle.revs) * share
    pull = select(vehicle.shifting > 0.0, 0.0, fitted.pull * ratio)
    drag = _DRAG * abs(pull) * (1.0 - gas) * clamp((geared - idle) / (1.0 - idle), 0.0, 2.0)
    limit = fitted.speed * reciprocal(abs(ratio))
    return pull * gas * _torque_share(vehicle), drag, limit, maximum(vehicle.brake, -pedal)


@helper
def _resistance(vehicle: VehicleRow, wheel: WheelRow, brake: float, drag: float) -> float:
    fitted = wheel.fitted
    rolling = wheel.given.rolling_resistance * maximum(wheel.load, _BEARING * fitted.mass * vehicle.fitted.gravity)
    return brake * fitted.brake + vehicle.handbrake * fitted.handbrake + drag * fitted.drive + rolling


@helper
def _motor(force: float, resistance: float, goal: float, substep: float) -> Motor:
    """`goal` is the speed up to which the force acts."""
    if abs(force) <= resistance:
        return Motor(0.0, HUGE, (force - resistance) * substep, (force + resistance) * substep, 0.0, 1.0)
    low, high = (
        select(force > 0.0, -resistance, force + resistance),
        select(force > 0.0, force - resistance, resistance),
    )
    return Motor(signed(goal, force), HUGE, low * substep, high * substep, 0.0, 1.0)


@helper
def _used(wheel: WheelRow) -> float:
    """The share of what it was offered in the last step that it took."""
    return clamp(wheel.motor / wheel.offered, 0.0, 1.0) if wheel.offered != 0.0 else 1.0


@helper
def _allowed_slip(vehicle: VehicleRow, wheel: WheelRow, constraint: WheelConstraint) -> float:
    """In m/s. A trailing wheel gets only what cornering leaves of its ellipse."""
    speed = maximum(abs(constraint.road_speed), vehicle.fitted.crawl)
    cornering = constraint.side_speed / (wheel.fitted.slip_angle * speed)
    left = sqrt(maximum(1.0 - cornering * cornering, _LEAST_ASSIST * _LEAST_ASSIST))
    return select(trails(vehicle, wheel), _TRAILING_ASSIST * left, _LEADING_ASSIST) * wheel.given.peak_slip * speed


@helper
def drive_wheels(state: State, vehicle: VehicleRow) -> None:
    """An open differential gives each wheel its share. Limited slip hands on what a spinning one cannot take."""
    substep, way = state.settings.dt / state.settings.substeps, select(vehicle.gear < 0, -1.0, 1.0)
    tread, slowest, spare, takers = 0.0, HUGE, 0.0, 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        share, used = wheel.fitted.drive, _used(wheel)
        tread, spare = tread + share * wheel.speed, spare + share * (1.0 - used)
        takers += select(used > _ALL_OF_IT, share, 0.0)
        if share > 0.0 and vehicle.handbrake * wheel.fitted.handbrake == 0.0:
            slowest = minimum(slowest, maximum(way * wheel.speed, 0.0))
    force, drag, limit, brake = _run_engine(vehicle, tread, state.settings.dt)
    is_limited = is_set(vehicle.limited_slip)
    fastest = select(is_limited, vehicle.limited_slip * slowest + vehicle.fitted.crawl, HUGE)
    for index in indices_of(vehicle.wheels):
        wheel, constraint = state.wheels[index], state.vehicle_solver.constraints[index]
        own, resistance = force * wheel.fitted.drive, _resistance(vehicle, wheel, brake, drag)
        extra = select(is_limited and _used(wheel) > _ALL_OF_IT, spare * reciprocal(takers), 0.0)
        goal = minimum(signed(wheel.speed - tread, force) + limit, fastest)
        motor = _motor(own * (1.0 + extra), resistance, goal, substep)
        wheel.offered = signed(maximum(abs(own) - resistance, 0.0), own)
        is_free = vehicle.handbrake * wheel.fitted.handbrake == 0.0 and wheel.ground != 0
        assisted = is_free and select(motor.goal != 0.0, vehicle.traction_control, vehicle.anti_lock)
        margin = select(assisted, _allowed_slip(vehicle, wheel, constraint), HUGE)
        constraint.motor = Motor(motor.goal, margin, motor.low, motor.high, 1.0 / wheel.fitted.rotor_mass, 1.0)
        constraint.rotor_row, constraint.rotor = index, Rotor(wheel.speed, wheel.motor * substep)


@helper
def drive_tracks(state: State, vehicle: VehicleRow) -> None:
    """A double differential: the rotor has the tracks' mean speed, and steering gives one what the other loses."""
    first, substep = vehicle.wheels.first, state.settings.dt / state.settings.substeps
    force, drag, limit, brake = _run_engine(vehicle, vehicle.track_speed, state.settings.dt)
    resistance = mass = driven = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        resistance += _resistance(vehicle, wheel, brake, drag)
        mass, driven = mass + wheel.fitted.rotor_mass, driven + wheel.fitted.drive
    motor = _motor(force * driven, resistance, limit, substep)
    for index in indices_of(vehicle.wheels):
        constraint = state.vehicle_solver.constraints[index]
        constraint.motor = Motor(motor.goal, HUGE, motor.low, motor.high, 1.0 / mass, select(index == first, 1.0, 0.0))
        constraint.rotor_row = first
        constraint.rotor = Rotor(vehicle.track_speed, state.wheels[first].motor * substep)
