"""Ends a step for the vehicles: keeps each wheel's speed, load and slip."""

import math

from ecs_physics.components.vehicle_rows import VehicleRow
from ecs_physics.dynamics.wheels import travel_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select, signed
from ecs_physics.kernel.maths import Vec3, length
from ecs_physics.kernel.runs import indices_of


@helper
def _store_wheel(state: State, vehicle: VehicleRow, index: int) -> None:
    wheel, constraints, dt = state.wheels[index], state.vehicle_solver.constraints, state.settings.dt
    constraint, rate = constraints[index], state.settings.substeps / dt
    outcome, rotor = constraint.outcome, constraints[constraint.rotor_row].rotor
    wheel.speed = rotor.speed + constraint.offset
    wheel.motor, wheel.force = rotor.impulse * rate, constraint.impulse * rate
    angle = wheel.angle + wheel.speed * dt / wheel.given.radius
    wheel.angle = angle - 2.0 * math.pi * int(angle * (0.5 / math.pi) + signed(0.5, angle))
    wheel.last_length, wheel.length = wheel.length, minimum(outcome.length, travel_of(wheel))
    wheel.load = outcome.total / dt
    scale = select(wheel.load > 0.0, 1.0 / maximum(abs(constraint.road_speed), vehicle.fitted.crawl), 0.0)
    slip = Vec3(outcome.slip, outcome.side_slip, 0.0) * scale
    wheel.slip = length(slip)
    wheel.excess = length(slip / Vec3(wheel.given.peak_slip, wheel.fitted.slip_angle, 1.0))
    wheel.drift = slip.y - clamp(slip.y, -wheel.fitted.slip_angle, wheel.fitted.slip_angle)
    vehicle.grounded |= wheel.load > 0.0
    vehicle.track_speed = rotor.speed


@kernel
def store_vehicles(state: State, start: int, stop: int) -> None:
    for position in range(start, stop):
        vehicle = state.vehicles[state.vehicle_solver.listed[position]]
        vehicle.grounded, vehicle.stepped_in = False, state.clock.step_count + 1
        for index in indices_of(vehicle.wheels):
            _store_wheel(state, vehicle, index)
