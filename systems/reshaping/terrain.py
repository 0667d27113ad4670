"""Edits of a height field. Each checks all of its input before it changes anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.blocks import Block, Heights, Holes, MaterialIndices
from ecs_physics.geometry.shapes.grid_baking import GridDraft, Patch
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.maths import Y_AXIS, stretched
from ecs_physics.kernel.values import flatten
from ecs_physics.systems.reshaping.catching_up import Edit, given_row, make_ready, own_row
from ecs_physics.systems.reshaping.lifting import lift_bodies
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError

_INDEX = checks.Integer(0, 2**31 - 1)
_HEIGHTS, _HOLES, _INDICES = Heights(), Holes(), MaterialIndices()


def _field_of(store: Store, slot: int, subject: str) -> GridDraft:
    geometry, row = store.state.geometry, given_row(store, slot)
    if not geometry.shapes[row].grid:
        cause = f"the collider's shape must be a height field, not a {type(store.library[row]).__name__.lower()}"
        raise BadTypeError(cause).inside(subject=subject)
    return GridDraft(geometry, row)


def _changes(present: NDArray[Any], x: Any, z: Any, block: Any, rule: Block, subject: str) -> tuple[Patch, Any] | None:
    """The least rectangle of a block that holds all that it changes, and its values there."""
    x, z = _INDEX.check(x, "x", subject=subject), _INDEX.check(z, "z", subject=subject)
    block = rule.check(block, "block", subject=subject)
    (rows, columns), (all_rows, all_columns) = block.shape, present.shape
    if x + rows > all_rows or z + columns > all_columns:
        cause = f"{rows} by {columns} from ({x}, {z}) go beyond the field's {all_rows} by {all_columns} {rule.places}"
        raise BadValueError(cause).inside("block", subject=subject)
    along_x, along_z = np.nonzero(present[x : x + rows, z : z + columns] != block)
    if not len(along_x):
        return None
    first_x, stop_x, first_z, stop_z = along_x.item(0), along_x.item(-1) + 1, int(along_z.min()), int(along_z.max()) + 1
    patch = Patch(slice(x + first_x, x + stop_x), slice(z + first_z, z + stop_z))
    return patch, block[first_x:stop_x, first_z:stop_z]


def set_heights(store: Store, slot: int, x: Any, z: Any, block: Any) -> None:
    if changes := _changes(_field_of(store, slot, "set_heights").heights, x, z, block, _HEIGHTS, "set_heights"):
        make_ready(store, lift_bodies)
        _write_heights(store, slot, *changes)


def set_holes(store: Store, slot: int, x: Any, z: Any, block: Any) -> None:
    if changes := _changes(_field_of(store, slot, "set_holes").cells["is_hole"], x, z, block, _HOLES, "set_holes"):
        make_ready(store)
        _write_holes(store, slot, *changes)


def set_material_indices(store: Store, slot: int, x: Any, z: Any, block: Any) -> None:
    subject = "set_material_indices"
    present = _field_of(store, slot, subject).cells["material_index"]
    if not (materials := store.library.materials_at(given_row(store, slot))):
        raise BadValueError("the height field was made without materials").inside(subject=subject)
    block = _INDICES.check(block, "block", subject=subject)
    if (outside := np.argwhere(block >= len(materials))).size:
        cause = f"the index {block[tuple(outside[0])]} is out of range: there are {len(materials)} materials"
        raise BadValueError(cause).inside("block", *outside[0].tolist(), subject=subject)
    if changes := _changes(present, x, z, block, _INDICES, subject):
        make_ready(store)
        _write_materials(store, slot, *changes)


def _refit(store: Store, slot: int, field: GridDraft, cells: Patch) -> None:
    field.refit(cells)
    collider = store.state.colliders[slot]
    if collider.shape != given_row(store, slot):
        GridDraft(store.state.geometry, collider.shape).follow(field, cells, collider.scale.y)


@uninterrupted
def _write_heights(store: Store, slot: int, vertices: Patch, block: NDArray[np.float64]) -> None:
    edit, field = Edit(store, slot), store.library.grid_draft(own_row(store, slot))
    cells, heights = field.cells_around(vertices), field.heights
    region = flatten(field.box_of(cells))
    region[1], region[4] = min(region[1], block.min()), max(region[4], block.max())
    edit.disturb([region], (block - heights[vertices]).max())
    heights[vertices] = block
    _refit(store, slot, field, cells)
    edit.finish()


@uninterrupted
def _write_holes(store: Store, slot: int, cells: Patch, block: NDArray[np.bool_]) -> None:
    edit, field = Edit(store, slot), store.library.grid_draft(own_row(store, slot))
    edit.disturb([flatten(stretched(field.box_of(cells), Y_AXIS * -field.thickness))])
    field.cells["is_hole"][cells] = block
    _refit(store, slot, field, cells)
    edit.finish()


@uninterrupted
def _write_materials(store: Store, slot: int, cells: Patch, block: NDArray[np.int32]) -> None:
    edit, row = Edit(store, slot), own_row(store, slot)
    field = store.library.grid_draft(row)
    edit.disturb([flatten(field.box_of(cells))])
    field.cells["material_index"][cells] = block
    field.paint(cells, store.materials.numbers_of(store.library.materials_at(row))[block])
    edit.finish()
