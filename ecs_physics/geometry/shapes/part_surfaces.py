"""What each part of a shape has of its own: a material, a density, a layer and a mask."""

from ecs_physics.geometry.shapes.baked import GIVEN, Geometry, Lump
from ecs_physics.geometry.shapes.mass import from_second_moment, merged
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Symmetric, Vec3, outer, place, rotate_tensor


@helper
def part_material(geometry: Geometry, shape: int, part: int) -> int:
    """Its number, or 0. The part is counted as users do, and may be one of a shape that has since been replaced."""
    row = geometry.shapes[shape]
    if 0 <= part < row.part_count:
        return geometry.parts[row.first_part + part].material
    return geometry.faces_made_of[row.first_made_of + part].material if 0 <= part < row.made_of_count else 0


@formula
def own_or(bits: int, inherited: int) -> int:
    """A part's layer or mask, or else its collider's."""
    return select(bits != 0, bits & ~GIVEN, inherited)


@helper
def part_layer(geometry: Geometry, shape: int, part: int, inherited: int) -> int:
    row = geometry.shapes[shape]
    return own_or(geometry.parts[row.first_part + part].layer, inherited) if row.part_count else inherited


@helper
def part_mask(geometry: Geometry, shape: int, part: int, inherited: int) -> int:
    row = geometry.shapes[shape]
    return own_or(geometry.parts[row.first_part + part].mask, inherited) if row.part_count else inherited


@helper
def weigh_parts(geometry: Geometry, shape: int, density: float) -> tuple[float, Vec3, Symmetric]:
    """A compound's mass, its centre, and its inertia for a mass of 1. `density` is for the parts without their own."""
    row = geometry.shapes[shape]
    if row.weights:
        plain = geometry.weights[row.weights - 1].plain
        whole = merged(
            Lump(plain.amount * density, plain.centre, plain.inertia), geometry.weights[row.weights - 1].dense
        )
        return whole.amount, whole.centre, whole.inertia
    total, moment, inertia = 0.0, ZERO, Symmetric(ZERO, ZERO)
    for index in range(row.first_part, row.first_part + row.part_count):
        part = geometry.parts[index]
        solid = geometry.shapes[part.shape]
        mass = solid.volume * select(part.density > 0.0, part.density, density)
        arm = place(part.pose, solid.centroid) - row.centroid
        total, moment = total + mass, moment + arm * mass
        inertia += (rotate_tensor(part.pose.rotation, solid.inertia) + from_second_moment(outer(arm))) * mass
    shift = moment / total
    return total, row.centroid + shift, inertia / total - from_second_moment(outer(shift))
