"""What two surfaces are like together."""

from ecs_physics.components.collider import AVERAGE, GEOMETRIC_MEAN, MAX, MIN, MULTIPLY, USUAL, ColliderRow
from ecs_physics.dynamics.contacts import Material
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import surface_at
from ecs_physics.geometry.collision.convex import Convex
from ecs_physics.geometry.shapes.baked import CONE, CYLINDER
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import Vec3


@formula
def mix(p: float, q: float, mode: int, usual: int) -> float:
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
def _mixed(a: ColliderRow, b: ColliderRow, of_a: Vec3, of_b: Vec3, rolling: float) -> Material:
    """Each surface is a friction and a restitution."""
    return Material(
        mix(of_a.x, of_b.x, maximum(a.friction_mix, b.friction_mix), GEOMETRIC_MEAN),
        mix(of_a.y, of_b.y, maximum(a.restitution_mix, b.restitution_mix), MAX),
        rolling,
    )


@helper
def mix_materials(a: ColliderRow, b: ColliderRow, radius: float) -> Material:
    """By the colliders' own numbers."""
    rolling = maximum(a.rolling_resistance, b.rolling_resistance) * radius
    return _mixed(a, b, Vec3(a.friction, a.restitution, 0.0), Vec3(b.friction, b.restitution, 0.0), rolling)


@helper
def friction_between(state: State, a: int, part_a: int, b: int, part_b: int) -> float:
    mode = maximum(state.colliders[a].friction_mix, state.colliders[b].friction_mix)
    return mix(surface_at(state, a, part_a).x, surface_at(state, b, part_b).x, mode, GEOMETRIC_MEAN)


@helper
def friction_on(state: State, own: float, slot: int, part: int) -> float:
    """Of something that is no collider, and so asks for no mix."""
    return mix(own, surface_at(state, slot, part).x, state.colliders[slot].friction_mix, GEOMETRIC_MEAN)


@kernel
def apply_materials(state: State, start: int, stop: int) -> None:
    """To the manifolds of a range of the refreshed pairs."""
    for position in range(start, stop):
        pair = state.pairs[state.narrow_phase.refreshed[position]]
        a, b, index = pair.ends[0].body, pair.ends[1].body, pair.manifold
        while index:
            manifold = state.manifolds[index]
            if manifold.count:
                of_a, of_b = surface_at(state, a, manifold.number_a), surface_at(state, b, manifold.part_b)
                manifold.material = _mixed(
                    state.colliders[a], state.colliders[b], of_a, of_b, manifold.material.rolling
                )
            index = manifold.next
