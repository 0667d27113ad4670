"""How a body responds to an impulse at a point."""

from ecs_physics.dynamics.body import InverseMass, MassRow, world_inverse_inertia
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.maths import Quat, Spatial, Vec3, cross, dot


@helper
def inverse_mass_of(mass: MassRow, rotation: Quat) -> InverseMass:
    """For a body that may have no row in the solver."""
    return InverseMass(mass.free_axes.linear / mass.mass, world_inverse_inertia(mass, rotation))


@formula
def response_to(inverse_mass: InverseMass, arm: Vec3, impulse: Vec3) -> Spatial:
    """The change of its velocity."""
    return Spatial(inverse_mass.linear * impulse, inverse_mass.angular @ cross(arm, impulse))


@formula
def inverse_mass_along(inverse_mass: InverseMass, arm: Vec3, direction: Vec3) -> float:
    """The inverse effective mass K: the speed along a direction that the point gains from a unit impulse along it."""
    lever = cross(arm, direction)
    return dot(direction, inverse_mass.linear * direction) + dot(lever, inverse_mass.angular @ lever)
