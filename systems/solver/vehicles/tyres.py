"""The laws of a suspension and of a tyre, for one substep.

Each is given the speeds that its rows would have without their own impulses, and returns those impulses whole.
"""

from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import Vec3
from ecs_physics.systems.solver.vehicles.rows import Motor, Suspension, Tyre

_BLOW_OFF = 4.0  # the most that a damper pushes with, over the load at rest
_LIGHT, _HEAVY = 0.25, 2.0  # loads, over that at rest, between which the cornering stiffness stays the same
_TINY = 1e-9  # m/s


@formula
def spring_impulse(spring: Suspension, length: float, speed: float, k: float, substep: float, ahead: float) -> float:
    """With s the secant, x = travel - length, and u = J V along the normal, the length grows at s u. By virtual work

        p = h s (stiffness (x - ahead s u) - damping s u),   u = speed + K p,   p >= 0

    where `ahead` is the time that is still to be moved in this substep.
    """
    secant, compression = spring.secant, spring.travel - length
    elastic = spring.stiffness * compression - spring.relief
    drag = (spring.damping + ahead * spring.stiffness) * secant
    impulse = substep * secant * (elastic - drag * speed) / (1.0 + substep * secant * drag * k)
    most = substep * secant * (maximum(elastic, 0.0) + _BLOW_OFF * spring.weight)
    return select(compression - ahead * secant * speed > 0.0, clamp(impulse, 0.0, most), 0.0)


@formula
def _on_unit_disc(slip_x: float, slip_y: float, give_x: float, give_y: float) -> tuple[float, float]:
    """The u with slip + (give + l) u = 0 on each axis, for the least l >= 0 that keeps it within the unit disc.

    It takes one step of Newton's method on 1 / |u|, which is nearly linear in l, from a lower bound.
    """
    extra = maximum(maximum(abs(slip_x) - give_x, abs(slip_y) - give_y), 0.0) + _TINY
    over_x, over_y = 1.0 / (give_x + extra), 1.0 / (give_y + extra)
    x, y = slip_x * over_x, slip_y * over_y
    square = x * x + y * y
    extra += maximum(sqrt(square) - 1.0, 0.0) * square / (x * x * over_x + y * y * over_y + _TINY * _TINY)
    x, y = slip_x / (give_x + extra), slip_y / (give_y + extra)
    scale = -1.0 / sqrt(maximum(x * x + y * y, 1.0))
    return x * scale, y * scale


@formula
def tyre_impulses(
    tyre: Tyre, motor: Motor, goal: float, pressing: float, burden: float, speeds: Vec3, k: float, side_k: float
) -> Vec3:
    """The forward, the sideways and the motor's impulse. `speeds` are the hub's two over the ground, and the rotor's.

    Up to the peak of its slip curve a tyre is a damper, and beyond it slides. With P = friction * `pressing`:

        forward   J V - rotor = -creep p / P       which sticks at rest, where the creep is 0
        sideways  J V = -side_creep p / (side_grip P)
        both      (p_forward / P)² + (p_side / (side_grip P))² <= 1
        motor     rotor = goal,   low <= p_motor <= high

    A rotor is too light for sweeps to pass the brake's impulse through it, so the three are solved together: first with
    the rotor at its goal, and then, if that takes more than the motor has, with the motor at that bound.
    """
    grip, side = tyre.friction * pressing, tyre.side_grip
    side_slip = side * speeds.y
    side_give = side * (side * side_k * grip + tyre.side_creep * clamp(burden, _LIGHT, _HEAVY))
    held_x, held_y = _on_unit_disc(speeds.x - goal, side_slip, k * grip + tyre.creep, side_give)
    needed = (goal - speeds.z) * reciprocal(motor.inverse_mass) + held_x * grip
    driving = minimum(maximum(needed, motor.low), motor.high)
    slip = speeds.x - speeds.z - driving * motor.inverse_mass
    free_x, free_y = _on_unit_disc(slip, side_slip, (k + motor.inverse_mass) * grip + tyre.creep, side_give)
    holds = driving == needed
    return Vec3(select(holds, held_x, free_x) * grip, select(holds, held_y, free_y) * (side * grip), driving)
