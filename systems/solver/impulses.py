"""What every kind of constraint does to the solver's bodies, and the softness that they share."""

import math
from typing import Protocol

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.lanes import absolute, maximum
from ecs_physics.kernel.maths import Spatial, Vec3
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.rows import Solver


class Constraint(Protocol):
    """One constraint, or one in each lane. A body's row is negated if the constraint must not push it."""

    row_a: int
    row_b: int


@formula
def apply_impulse(inverse_mass: InverseMass, linear: Vec3, angular: Vec3) -> Spatial:
    """The change of velocity from an impulse."""
    return Spatial(inverse_mass.linear * linear, inverse_mass.angular @ angular)


@inlined
def velocities_of(solver: Solver, wide: Constraint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(wide.row_a)].velocity, solver.bodies[absolute(wide.row_b)].velocity


@inlined
def shifts_of(solver: Solver, wide: Constraint) -> tuple[Spatial, Spatial]:
    return solver.bodies[absolute(wide.row_a)].shift, solver.bodies[absolute(wide.row_b)].shift


@inlined
def set_velocities(solver: Solver, wide: Constraint, a: Spatial, b: Spatial) -> None:
    """Bodies that a lane must not push have a row under 1, so they are not written."""
    solver.bodies[maximum(wide.row_a, 0)].velocity = a
    solver.bodies[maximum(wide.row_b, 0)].velocity = b


@value_type
class Softness(Value):
    bias_rate: float  # 1/s; omega / a, the speed for each metre of error
    compliance: float  # s
    mass_scale: float  # 1 / (1 + s)


@formula
def softness(frequency: float, damping_ratio: float, substep: float) -> Softness:
    """A damped spring of frequency f and damping ratio z in place of a rigid row, integrated implicitly.

    With omega = 2 pi f, a = 2 z + h omega and s = 1 / (h omega a), the accumulated impulse is to satisfy

        J V + C omega / a + s K p = 0,   so   p <- (p - (J V + C omega / a) / K) / (1 + s)
    """
    omega = 2.0 * math.pi * frequency
    a = 2.0 * damping_ratio + substep * omega
    compliance = 1.0 / (substep * omega * a)
    return Softness(omega / a, compliance, 1.0 / (1.0 + compliance))
