"""Colours the wheels and lays them out in lanes, and lends mass to the light bodies under them."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.response import inverse_mass_along
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.prefetch import span_of
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.systems.bearers import add_mass, note_bearer, relieve_bearers
from ecs_physics.systems.solver.colouring import lay_out, set_entry
from ecs_physics.systems.solver.vehicles.rows import WideWheel

_GROUND_SHARE = 0.125  # under a wheel, a body is solved with at least this share of the mass that the wheel carries
_WIDE = span_of(WideWheel)


@helper
def _bear(state: State, index: int) -> None:
    """Sweeps pass a load through a body only as fast as its mass lets them, so a pebble under a lorry is lent some."""
    wheel, constraint = state.wheels[index], state.vehicle_solver.constraints[index]
    body = state.solver.masses[constraint.row_a]
    lightness = (
        inverse_mass_along(body.inverse_mass, constraint.arms.a, constraint.normal) * _GROUND_SHARE * wheel.fitted.mass
    )
    if lightness > 1.0 and constraint.suspension.length < constraint.suspension.travel:
        add_mass(body, lightness)


@helper
def _length(size: int) -> int:
    return _WIDE


@kernel
def colour_wheels(state: State) -> int:
    work, entries, count = state.vehicle_solver, state.vehicle_solver.buffer.entries, 0
    if not (can_hold(entries, state.wheels.count) & can_hold(work.bearers, state.wheels.count)):
        return NO_ROOM
    work.constraints[0].row_a = work.constraints[0].row_b = work.constraints[0].rotor_row = 0  # for empty lanes
    for position in range(work.listed.count):
        slot = work.listed[position]
        vehicle = state.vehicles[slot]
        if vehicle.has_left:
            state.graph[state.graph[slot].leader].loose, vehicle.has_left = True, False
        for index in indices_of(vehicle.wheels):
            ground = state.bodies[state.wheels[index].ground]
            row = select(ground.motion == DYNAMIC, ground.row, 0)
            chassis, colour = state.bodies[slot].row, state.wheels[index].colour
            work.buffer.changed |= set_entry(work.buffer, count, index, row, chassis, 1, colour)
            count += 1
    if lay_out(state, work.buffer, count, state.wheels, _length):
        return NO_ROOM
    for place in range(count):
        if entries[place].a and work.constraints[entries[place].constraint].row_a > 0:
            _bear(state, entries[place].constraint)
    relieve_bearers(state, work.bearers)
    for place in range(count):
        if entries[place].a:
            note_bearer(state, work.bearers, state.wheels[entries[place].constraint].ground)
    return 0
