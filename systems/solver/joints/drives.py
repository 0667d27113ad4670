"""What a degree of freedom's spring, motor and limits ask for, in lanes and in exact linkages alike."""

import math

from ecs_physics.dynamics.joint_parts import Drive, Limits, MotorValues, SpringValues
from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import absolute, clamp, minimum, select, signed, sqrt
from ecs_physics.systems.solver.joints.edits import FAR
from ecs_physics.tuning import SERVO_RATE, STIFFEST_SPRING_SHARE


@formula
def spring_terms(spring: SpringValues, mass: float, position: float, substep: float) -> tuple[float, float]:
    """Its impulse is -restoring - drag * mass * speed. It is explicit while that is stable, or it would damp itself."""
    omega = minimum(spring.frequency * substep, STIFFEST_SPRING_SHARE) * math.tau
    drag = omega * (2.0 * spring.damping_ratio + omega * minimum(omega * omega, 1.0))
    return mass * omega * omega * (position - spring.rest) / substep, drag


@formula
def motor_speed(motor: MotorValues, position: float, inverse_mass: float, substep: float) -> float:
    """A servo slows down in time for half the force that it has."""
    left = motor.target - position
    approach = minimum(
        absolute(left) * minimum(SERVO_RATE, 0.25 / substep),
        sqrt(absolute(left) * minimum(motor.max_force * inverse_mass, FAR)),
    )
    return select(motor.target < FAR, signed(minimum(approach, absolute(motor.speed)), left), motor.speed)


@formula
def speed_to_limit(room: float, bias_rate: float, substep: float) -> float:
    """The fastest that it may go towards a limit. Beyond that it is negative."""
    return select(room > 0.0, room / substep, room * bias_rate)


@formula
def within_limits(speed: float, limits: Limits, position: float, bias_rate: float, substep: float) -> float:
    """A motor never asks for what a limit forbids, so the two never fight."""
    down = speed_to_limit(position - limits.low, bias_rate, substep)
    return clamp(speed, -down, speed_to_limit(limits.high - position, bias_rate, substep))


@formula
def is_under_way(drive: Drive, position: float, impulse: float, substep: float) -> bool:
    """Whether a servo goes at its full speed and has force to spare. However slow that is, it must not sleep."""
    motor = drive.motor
    left = absolute(clamp(motor.target, drive.limits.low, drive.limits.high) - position)
    is_far = (motor.speed != 0.0) & (left > 0.1 * absolute(motor.speed) + 1e-4)
    return (motor.target < FAR) & is_far & (absolute(impulse) < 0.999 * motor.max_force * substep)
