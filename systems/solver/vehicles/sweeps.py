"""The sweeps over wheels. Each has three rows between ground and chassis, frozen for the step:

    J = [-d, -r_a x d, d, r_b x d]      for d the normal, the way that it rolls, and the way to its right

Along the normal acts the spring or, if that asks for more, the bump stop, which is a contact with C = length / secant.
"""

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, reciprocal, select
from ecs_physics.kernel.maths import Spatial, Vec3, cross, dot
from ecs_physics.kernel.tables import overlay
from ecs_physics.systems.solver.impulses import apply_impulse, set_velocities, shifts_of, softness, velocities_of
from ecs_physics.systems.solver.kinds import RELAX, SOLVE, WARM_START, is_first_substep, is_last_substep
from ecs_physics.systems.solver.rows import constraints_in
from ecs_physics.systems.solver.vehicles.rows import Axis, Outcome, Rotor, WideWheel
from ecs_physics.systems.solver.vehicles.tyres import spring_impulse, tyre_impulses


@formula
def _along(axis: Axis, a: Spatial, b: Spatial) -> float:
    return dot(axis.direction, b.linear - a.linear) + dot(axis.levers.b, b.angular) - dot(axis.levers.a, a.angular)


@formula
def _axis(direction: Vec3, arms: Anchors, lift: Vec3, of_a: InverseMass, of_b: InverseMass) -> Axis:
    levers = Anchors(cross(arms.a + lift, direction), cross(arms.b + lift, direction))
    on_a, on_b = -apply_impulse(of_a, direction, levers.a), apply_impulse(of_b, direction, levers.b)
    return Axis(direction, levers, on_a, on_b, _along(Axis(direction, levers, on_a, on_b, 0.0), on_a, on_b))


@helper
def _fill(state: State, wide: WideWheel, index: int) -> None:
    work = state.vehicle_solver
    wide.wheel = constraints_in(work.buffer, index)
    given = work.constraints[wide.wheel]
    wide.row_a, wide.row_b, wide.rotor_row = given.row_a, given.row_b, given.rotor_row
    wide.suspension, wide.tyre, wide.motor = given.suspension, given.tyre, given.motor
    wide.impulse, wide.total = given.impulse, 0.0
    of_a = state.solver.masses[maximum(wide.row_a, 0)].inverse_mass
    of_b = state.solver.masses[wide.row_b].inverse_mass
    normal, forward, arms = given.normal, given.forward, given.arms
    wide.normal = _axis(normal, arms, normal * 0.0, of_a, of_b)
    wide.forward = _axis(forward, arms, normal * given.lift, of_a, of_b)
    wide.side = _axis(cross(forward, normal), arms, normal * given.side_lift, of_a, of_b)


@inlined
def _warm_start(state: State, wide: WideWheel) -> None:
    a, b = velocities_of(state.solver, wide)
    p, rotors = wide.impulse, state.vehicle_solver.constraints[wide.rotor_row]
    a += wide.normal.on_a * p.x + wide.forward.on_a * p.y + wide.side.on_a * p.z
    b += wide.normal.on_b * p.x + wide.forward.on_b * p.y + wide.side.on_b * p.z
    set_velocities(state.solver, wide, a, b)
    rotor, motor = rotors.rotor, wide.motor
    rotors.rotor = Rotor(rotor.speed + (rotor.impulse * motor.owns - p.y) * motor.inverse_mass, rotor.impulse)


@inlined
def _solve(state: State, wide: WideWheel, kind: int, bias_rate: float) -> None:
    settings, old = state.settings, wide.impulse
    substep = settings.dt / settings.substeps
    a, b = velocities_of(state.solver, wide)
    shift_a, shift_b = shifts_of(state.solver, wide)
    spring, normal = wide.suspension, wide.normal
    length = spring.length + _along(normal, shift_a, shift_b) * spring.secant
    speed, room = _along(normal, a, b) - normal.inverse_mass * old.x, length * reciprocal(spring.secant)
    bias = select(room > 0.0, room * (1.0 / substep), maximum(room * bias_rate, -settings.max_push_speed))
    stop = select(spring.secant > 0.0, -(speed + bias) * reciprocal(normal.inverse_mass), 0.0)
    ahead = select(kind == SOLVE, substep, 0.0)
    pressing = maximum(spring_impulse(spring, length, speed, normal.inverse_mass, substep, ahead), stop)
    a, b = a + normal.on_a * (pressing - old.x), b + normal.on_b * (pressing - old.x)

    forward, side, tyre, motor = wide.forward, wide.side, wide.tyre, wide.motor
    rotors = state.vehicle_solver.constraints[wide.rotor_row]
    elapsed = (state.solver.substep + 0.5) * substep
    rotor, road = rotors.rotor, _along(forward, a, b) - tyre.belt - tyre.sweep * elapsed
    speeds = Vec3(
        road - forward.inverse_mass * old.y,
        _along(side, a, b) - tyre.side_belt - tyre.side_sweep * elapsed - side.inverse_mass * old.z,
        rotor.speed - (rotor.impulse - old.y) * motor.inverse_mass,
    )
    goal = clamp(motor.goal, road - motor.margin, road + motor.margin)
    burden = pressing * reciprocal(spring.weight * substep)
    new = tyre_impulses(tyre, motor, goal, pressing, burden, speeds, forward.inverse_mass, side.inverse_mass)
    a += forward.on_a * (new.x - old.y) + side.on_a * (new.y - old.z)
    b += forward.on_b * (new.x - old.y) + side.on_b * (new.y - old.z)
    set_velocities(state.solver, wide, a, b)
    tread = speeds.z + (new.z - new.x) * motor.inverse_mass
    rotors.rotor, wide.impulse = Rotor(tread, new.z), Vec3(pressing, new.x, new.y)
    if kind == RELAX:
        wide.total += pressing
        if is_last_substep(state):
            result = state.vehicle_solver.constraints[wide.wheel]
            slip, side_slip = speeds.x + forward.inverse_mass * new.x - tread, speeds.y + side.inverse_mass * new.y
            result.impulse, result.outcome = wide.impulse, Outcome(wide.total, length, slip, side_slip)


@kernel
def sweep_wheels(state: State, start: int, stop: int, kind: int) -> None:
    """As for contacts, the first sweep also fills each wide constraint, and the last one stores it."""
    settings, buffer = state.settings, state.vehicle_solver.buffer
    soft = softness(settings.contact_frequency, settings.contact_damping_ratio, settings.dt / settings.substeps)
    for index in range(start, stop):
        wide = overlay(buffer.lines[buffer.starts[index]], WideWheel)
        if kind != WARM_START:
            _solve(state, wide, kind, select(kind == SOLVE, soft.bias_rate, 0.0))
            continue
        if is_first_substep(state):
            _fill(state, wide, index)
        _warm_start(state, wide)
