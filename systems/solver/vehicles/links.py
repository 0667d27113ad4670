"""Ties a vehicle's sleep to that of its ground.

A chassis's clip bounds hold its wheels, so its pairs name all that they may touch. A sleeper with an active pair casts
its wheels again, and wakes if they would no longer be where they are.
"""

from ecs_physics.components.vehicle_rows import VehicleRow, ground_under
from ecs_physics.dynamics.body import DYNAMIC, KINEMATIC
from ecs_physics.dynamics.wheels import WheelRow, travel_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.maths import ZERO
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold, push
from ecs_physics.systems.activity import dozes, hold_together, keep_up_with, wake
from ecs_physics.systems.narrow_phase.surfaces import friction_on
from ecs_physics.systems.solver.vehicles.rows import Probe

AWAKE, WATCHED = range(2)
_STIR = 0.02  # of a wheel's radius


@helper
def wake_riders(state: State, ground: int) -> None:
    """Those whose wheels are on a body that has been edited, or has gone."""
    edge = state.graph[ground].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        slot, edge = pair.ends[1 - side].body, pair.ends[side].next
        for index in indices_of(state.vehicles[slot].wheels):
            if state.wheels[index].ground == ground:
                wake(state, slot)


@helper
def lift_wheels(state: State, vehicle: VehicleRow) -> None:
    """Of one that is parked or led. It starts afresh when it is dynamic again."""
    vehicle.placed = vehicle.running = vehicle.grounded = False
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        wheel.ground, wheel.load, wheel.force = 0, 0.0, ZERO


@helper
def stop_wheels(state: State, vehicle: VehicleRow) -> None:
    vehicle.road_speed = vehicle.track_speed = vehicle.revs = 0.0
    for index in indices_of(vehicle.wheels):
        wheel = state.wheels[index]
        wheel.speed = wheel.motor = wheel.slip = wheel.excess = wheel.drift = 0.0


@helper
def _has_active_pair(state: State, slot: int) -> bool:
    edge = state.graph[slot].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.listed and not pair.sensor:
            return True
        edge = pair.ends[edge & 1].next
    return False


@kernel
def list_vehicles(state: State, start: int, stop: int, which: int) -> int:
    work, vehicles = state.vehicle_solver, state.vehicles
    rows = can_hold(work.probes, state.wheels.count) & can_hold(work.constraints, state.wheels.count)
    if not (rows & can_hold(work.listed, vehicles.rows.count)):
        return NO_ROOM
    work.listed.count = 0
    for row in range(1, vehicles.rows.count):
        slot = vehicles.slots[row]
        wanted = state.bodies[slot].row != 0
        if which == WATCHED:
            wanted = not vehicles.rows[row].placed or (not wanted and _has_active_pair(state, slot))
        if wanted and state.bodies[slot].motion == DYNAMIC:
            push(work.listed, slot)
    return 0


@helper
def take_ground(state: State, wheel: WheelRow, probe: Probe) -> None:
    wheel.ground, wheel.ground_id, wheel.part = probe.ground, state.entities[probe.ground].id, probe.part
    wheel.point, wheel.normal = probe.point, probe.normal
    if probe.ground:
        wheel.friction = friction_on(state, wheel.given.grip, probe.ground, probe.part)


@helper
def _watch(state: State, slot: int) -> None:
    vehicle = state.vehicles[slot]
    for index in indices_of(vehicle.wheels):
        wheel, probe = state.wheels[index], state.vehicle_solver.probes[index]
        length = minimum(probe.length, travel_of(wheel))
        if not vehicle.placed or dozes(state, slot):
            take_ground(state, wheel, probe)
            wheel.length = wheel.last_length = length
        elif abs(length - wheel.length) > _STIR * wheel.given.radius:
            wake(state, slot)
    vehicle.placed = True


@helper
def _link(state: State, slot: int) -> None:
    for index in indices_of(state.vehicles[slot].wheels):
        ground = state.wheels[index].ground
        motion = state.bodies[ground].motion
        if motion == DYNAMIC and ground_under(state, state.wheels[index]):
            hold_together(state, slot, ground)
        elif motion == KINEMATIC:
            keep_up_with(state, slot, ground)


@kernel
def link_vehicles(state: State) -> None:
    """Those that were watched come first, as that may wake others. To link one twice does no harm."""
    for place in range(state.vehicle_solver.listed.count):
        _watch(state, state.vehicle_solver.listed[place])
        _link(state, state.vehicle_solver.listed[place])
    for row in range(1, state.vehicles.rows.count):
        slot = state.vehicles.slots[row]
        if state.bodies[slot].row and state.bodies[slot].motion == DYNAMIC:
            _link(state, slot)
