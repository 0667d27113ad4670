"""What a collider's methods call, through its world."""

from ecs_physics.geometry.shapes.grid_baking import refit_grid
from ecs_physics.geometry.shapes.part_trees import index_parts, reindex_parts
from ecs_physics.systems.reshaping import catching_up
from ecs_physics.systems.reshaping.compounds import add_children, remove_children
from ecs_physics.systems.reshaping.terrain import set_heights, set_holes, set_material_indices

__all__ = ["KERNELS", "add_children", "remove_children", "set_heights", "set_holes", "set_material_indices"]
KERNELS = (*catching_up.KERNELS, refit_grid, index_parts, reindex_parts)
