"""A collider's surface at one of its parts: what the part has of its own, and else what the collider has."""

from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.part_surfaces import part_layer, part_mask, part_material
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import ZERO, Vec3, rotate


@helper
def material_at(state: State, slot: int, part: int) -> int:
    """Its number, or 0."""
    collider = state.colliders[slot]
    return state.geometry.materials.count and (part_material(state.geometry, collider.shape, part) or collider.material)


@inlined
def shape_for_rays(state: State, slot: int) -> int:
    collider = state.colliders[slot]
    return select(collider.ray_mesh > 0, collider.ray_mesh - 1, collider.shape)


@helper
def material_for_ray(state: State, slot: int, part: int) -> int:
    collider = state.colliders[slot]
    shape = shape_for_rays(state, slot)
    if not (state.geometry.materials.count and collider.enabled):  # a miss, or a soft body
        return 0
    return part_material(state.geometry, shape, part) or collider.material


@helper
def _with_material(state: State, number: int, numbers: Vec3) -> Vec3:
    if not number:
        return numbers
    row = state.geometry.materials[number - 1]
    return Vec3(
        select(is_set(row.friction), row.friction, numbers.x),
        select(is_set(row.restitution), row.restitution, numbers.y),
        select(is_set(row.density), row.density, numbers.z),
    )


@helper
def surface_at(state: State, slot: int, part: int) -> Vec3:
    """Its friction, restitution and density. The part -1 stands for the collider as a whole."""
    collider = state.colliders[slot]
    whole = _with_material(state, collider.material, Vec3(collider.friction, collider.restitution, collider.density))
    return _with_material(state, part_material(state.geometry, collider.shape, part), whole)


@inlined
def layers_of(state: State, slot: int) -> int:
    """Those of the collider and of all its children."""
    collider = state.colliders[slot]
    return collider.layer | (state.geometry.shapes[collider.shape].layers if state.geometry.has_child_filters else 0)


@inlined
def masks_of(state: State, slot: int) -> int:
    collider = state.colliders[slot]
    return collider.mask | (state.geometry.shapes[collider.shape].masks if state.geometry.has_child_filters else 0)


@helper
def layer_at(state: State, slot: int, part: int) -> int:
    return part_layer(state.geometry, state.colliders[slot].shape, part, state.colliders[slot].layer)


@helper
def mask_at(state: State, slot: int, part: int) -> int:
    return part_mask(state.geometry, state.colliders[slot].shape, part, state.colliders[slot].mask)


@helper
def feels(state: State, slot: int, part: int, other: int, their_part: int) -> bool:
    """Whether one part is pushed by another, given that their bodies are."""
    return not state.geometry.has_child_filters or mask_at(state, slot, part) & layer_at(state, other, their_part) != 0


@helper
def solid_side(state: State, slot: int) -> Vec3:
    """The direction, in the world, from which a one-way collider is solid. Zero for any other."""
    side = state.colliders[slot].one_way
    return rotate(state.transforms[slot].rotation, side) if is_set(side.x) else ZERO
