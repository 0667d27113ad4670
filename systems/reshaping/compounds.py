"""Edits of a compound. Each checks all of its input before it changes anything."""

from typing import Any

import numpy as np

from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.baked import COMPOUND
from ecs_physics.geometry.shapes.compound_baking import CompoundDraft
from ecs_physics.geometry.shapes.copies import UNSCALED, check_scales
from ecs_physics.geometry.shapes.descriptions import MOST_PARTS, Child, Compound, Shape, with_layer_bits
from ecs_physics.geometry.shapes.library import flattened
from ecs_physics.geometry.shapes.part_trees import index_parts, reindex_parts
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.values import flatten
from ecs_physics.schedule.features import add_features
from ecs_physics.systems.reshaping.catching_up import Edit, given_row, make_ready, own_row, use_row
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError

_NUMBER = checks.Integer(0, MOST_PARTS)


def _present_children(store: Store, slot: int, subject: str) -> tuple[list[Child | None], int]:
    """One for each part, and how many of those are not `None`."""
    row = given_row(store, slot)
    if store.state.geometry.shapes[row].kind != COMPOUND:
        cause = f"the collider's shape must be a compound, not a {type(store.library[row]).__name__.lower()}"
        raise BadTypeError(cause).inside(subject=subject)
    return store.library.children_at(row)


def add_children(store: Store, slot: int, children: Any) -> list[int]:
    _, count = _present_children(store, slot, "add_children")
    given = [children] if isinstance(children, Child | Shape | dict) else children
    try:
        if isinstance(given, list | tuple) and not given:
            return []
        new = [child for child in flattened(with_layer_bits(Compound(given), store.layers).children) if child]
        if count + len(new) > MOST_PARTS:
            raise BadValueError(f"a compound may have at most {MOST_PARTS} parts, and this one has {count}", "children")
        if (scale := tuple(flatten(store.state.colliders[slot].scale))) != UNSCALED:
            check_scales(store.state.geometry, store.library.borrow(Compound(new)), scale)
    except InputError as error:
        raise error.inside(subject="add_children") from None
    make_ready(store, index_parts, reindex_parts)
    return _add(store, slot, new)


def remove_children(store: Store, slot: int, parts: Any) -> list[Child]:
    children, count = _present_children(store, slot, "remove_children")
    given = parts.tolist() if isinstance(parts, np.ndarray) else parts
    removed: dict[int, Child] = {}
    for index, item in enumerate(given if isinstance(given, list | tuple | range | set | frozenset) else [given]):
        number = _NUMBER.check(item, "parts", index, subject="remove_children")
        if number >= len(children) or (child := children[number]) is None:
            cause = f"there is no part {number}" if number >= len(children) else f"part {number} was removed already"
            raise BadValueError(cause).inside("parts", index, subject="remove_children")
        removed[number] = child
    if len(removed) == count:
        cause = "a compound needs at least one child; despawn the entity to remove the last"
        raise BadValueError(cause).inside("parts", subject="remove_children")
    if removed:
        make_ready(store, index_parts, reindex_parts)
        _remove(store, slot, list(removed))
    return list(removed.values())


def _begin(store: Store, slot: int) -> tuple[Edit, int, CompoundDraft]:
    edit, row = Edit(store, slot), own_row(store, slot)
    return edit, row, store.library.compound_draft(row)


def _note_features(store: Store, slot: int, kinds: int, children: list[Child]) -> None:
    """The step looks for new features only in what is rebuilt."""
    features, materials = store.state.features, [vars(child)["material"] for child in children if child.material]
    if (
        kinds & ~features.kinds
        or store.state.colliders[slot].shape != given_row(store, slot)  # a scale may shear a box into a hull
        or store.state.geometry.has_child_filters > features.filters
        or any(not features.materials or (each.restitution and not features.bounces) for each in materials)
    ):
        add_features(store, np.array([slot]))
        store.rebuilt = True


@uninterrupted
def _add(store: Store, slot: int, children: list[Child]) -> list[int]:
    (edit, row, draft), library = _begin(store, slot), store.library
    numbers, kinds = library.add_parts(row, children)
    edit.disturb(draft.boxes(numbers))
    use_row(store, slot, library.add(library[row]) if draft.is_plain else row)
    _note_features(store, slot, kinds if draft.is_plain else kinds | 1 << COMPOUND, children)
    edit.finish()
    return numbers


@uninterrupted
def _remove(store: Store, slot: int, numbers: list[int]) -> None:
    edit, row, draft = _begin(store, slot)
    edit.disturb(draft.boxes(numbers))
    store.library.remove_parts(row, numbers)
    use_row(store, slot, row)
    _note_features(store, slot, 1 << COMPOUND, [])
    edit.finish()
