"""What two surfaces are like together."""

from ecs_physics.components.collider import AVERAGE, GEOMETRIC_MEAN, MAX, MIN, MULTIPLY, USUAL, ColliderRow
from ecs_physics.dynamics.contacts import Material
from ecs_physics.geometry.collision.convex import Convex
from ecs_physics.geometry.shapes.baked import CONE, CYLINDER
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt


@formula
def _mix(p: float, q: float, mode: int, usual: int) -> float:
    mode, mixed = select(mode == USUAL, usual, mode), sqrt(p * q)
    for choice, value in ((AVERAGE, 0.5 * (p + q)), (MIN, minimum(p, q)), (MULTIPLY, p * q), (MAX, maximum(p, q))):
        mixed = select(mode == choice, value, mixed)
    return mixed


@helper
def rolling_radius(convex: Convex) -> float:
    """What it rolls on. For a shape with flat faces, its size stands in."""
    if convex.kind == CYLINDER or convex.kind == CONE:
        return convex.half.x
    return select(convex.radius > 0.0, convex.radius, convex.size)


@helper
def mix_materials(a: ColliderRow, b: ColliderRow, radius: float) -> Material:
    return Material(
        _mix(a.friction, b.friction, maximum(a.friction_mix, b.friction_mix), GEOMETRIC_MEAN),
        _mix(a.restitution, b.restitution, maximum(a.restitution_mix, b.restitution_mix), MAX),
        maximum(a.rolling_resistance, b.rolling_resistance) * radius,
    )
