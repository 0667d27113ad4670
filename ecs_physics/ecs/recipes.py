"""The short way to spawn one entity. What depends only on the classes of its components is worked out once.

It writes the same bytes as `Store.spawn`, and leaves every refusal, with its message, to that.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import COMPONENTS, overrides, with_implied
from ecs_physics.ecs.state import REBUILD, EntityRow
from ecs_physics.ecs.store import MOST_ENTITIES, Blueprint, Store
from ecs_physics.ecs.ties import tying
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.tables import Table
from ecs_physics.validation.checks import InputError

_MOST_REMEMBERED = 4096
_HEAD = Cell(EntityRow, "id", "components")
_ARRAY = np.ndarray
_Rows = list[tuple[Any, Any]]  # each with its storage


class Recipe:
    """It runs for every shot that a game fires, so it spares each call that it can."""

    def __init__(self, store: Store, given: tuple[type[Component], ...]) -> None:
        classes = with_implied(given)
        self._parts: dict[type[Component], tuple[Any, ...]] = {}
        self._blanks: _Rows = []  # of the implied components, but for those in `_unfinished`
        self._unfinished: list[Component] = []
        for cls in classes:
            packing, table = store.packing(cls), None if cls._is_users else cls._storage(store)
            finish = cls._finish_row if overrides(cls, "_finish_row") else None
            self._parts[cls] = packing.blank, packing.columns, finish, table
            if cls not in given and finish:
                self._unfinished.append(cls._holding({}))
            elif cls not in given and not cls._is_derived:
                self._blanks.append((table, packing.blank))
        self._bits = sum(cls._bit for cls in classes)
        self._users = tuple(cls for cls in given if cls._is_users)
        self._attaching = [cls for cls in COMPONENTS if cls in classes and _needs_attaching(cls)]
        self._has_checks = any(map(_has_checks, classes))
        self._passed: set[tuple[Any, ...]] = set()  # vetted values that go together
        self._generation = store.library.generation

    def spawn(self, store: Store, components: Sequence[Any], name: str | None, data: Any) -> Entity | None:
        """`None` if it declines. Then it has changed nothing, but may have baked a shape."""
        if name in store.ids or len(store.slots) >= MOST_ENTITIES:
            return None
        if store._members != len(store._declared):
            store.adopt_members()
        if store.library.may_collect or store.motions.may_collect:
            store.drop_unused_shapes()
        try:
            encoded = self._check(store, components) if self._has_checks else None
            if (rows := self._pack(store, components, encoded)) is None:
                return None
        except (InputError, TypeError):  # the second for a vetted value that has no hash
            return None
        free, identity = store.state.free_slots, store.next_id[0]
        if left := free._count[0]:
            left -= 1
            slot = free.numbers[left]
        else:
            slot = store.state.entities.count
            store.reserve(slot + 1)
        if self._attaching:
            return self._create_whole(store, components, rows, encoded, name, data, identity, slot, left)
        try:
            return self._create(store, components, rows, encoded, name, data, identity, slot, left)
        except BaseException:  # to finish after Ctrl-C costs nothing, and to hold it back a tenth of a spawn
            self._create_whole(store, components, rows, encoded, name, data, identity, slot, left)
            raise

    def _pack(self, store: Store, components: Sequence[Any], encoded: Encoded | None) -> _Rows | None:
        rows, parts = self._blanks[:], self._parts
        vetted: tuple[Any, ...] = ()
        for component in (*components, *self._unfinished) if self._unfinished else components:
            cls = component._class
            row, columns, finish, table = parts[cls]
            if encoded:
                values = encoded.get(cls, {})
            elif component._host is None:
                values = component._given
            elif not (values := component._values()).keys() >= {*cls._required}:
                return None
            if values or finish:
                row = bytearray(row)
                for name in values:
                    value, (encode, pack, offset, field) = values[name], columns[name]
                    if not encoded:
                        if type(value) is _ARRAY:
                            return None
                        if encode:
                            value = encode(store, value)
                        if field:
                            vetted += field, value
                    try:
                        pack(row, offset, *value) if type(value) is tuple else pack(row, offset, value)
                    except struct.error:
                        store.packing(cls).put(row, name, value)
                if finish:
                    finish(store, row)
            rows.append((cls._storage(store) if table is None else table, row))
        if not encoded and (vetted not in self._passed or self._generation != store.library.generation):
            self._check(store, components)
            if self._generation != store.library.generation or len(self._passed) > _MOST_REMEMBERED:
                self._passed, self._generation = set(), store.library.generation
            self._passed.add(vetted)
        return rows

    def _check(self, store: Store, components: Sequence[Any]) -> Encoded:
        return store.check([Blueprint(components, store.new_ids(1))])[0]

    def _create(
        self,
        store: Store,
        components: Sequence[Any],
        rows: _Rows,
        encoded: Encoded | None,
        name: str | None,
        data: Any,
        identity: int,
        slot: int,
        slots_left: int,
    ) -> Entity:
        """Unless there are hooks to call, it may be broken off anywhere and run again."""
        entities = store.state.entities
        store.state.free_slots._count[0], store.next_id[0], store.slots[identity] = slots_left, identity + 1, slot
        if slot == entities._count[0]:
            entities._count[0] = slot + 1
        _HEAD._pack(entities._items, slot * _HEAD._stride, identity, self._bits)
        for storage, row in rows:
            if type(storage) is Table:
                start = slot * storage._stride
                storage._items[start : start + storage._stride] = row
            else:
                storage.put_bytes(slot, row)
        if self._users:
            store.user_tables.held[slot] = self._users
        store.touch(slot, REBUILD)
        if store.arrays._arrays:
            store.arrays._reset(slot)
        if name is not None:
            store.ids[name], store.names[identity] = identity, name
        if data is not None:
            store.data[identity] = data
        for cls in self._attaching:
            store.attach(cls, [([slot], encoded.get(cls, {}) if encoded else {})])
        store.note_change([identity])
        if identity in store.handles:
            entity = store.handles[identity]
        else:
            entity = store.handles[identity] = Entity(store, slot, identity, name)
        handles = entity._handles
        for component in components:
            if component._host is None:
                component._host, component._slot, handles[component._class] = store, slot, component
            elif component._slot != slot or component._host is not store:
                store.adopt(entity, component)
        return entity

    _create_whole = uninterrupted(_create)


def _needs_attaching(cls: type[Component]) -> bool:
    hooked = overrides(cls, "_attached") or overrides(cls, "_changed")
    return cls in tying() or (hooked and not cls._spawns_plainly)


def _has_checks(cls: type[Component]) -> bool:
    """Whether it needs more than that each value can be encoded, and that the vetted ones go together."""
    hooks = "_check_together", "_check_references", "_attached"
    return cls in tying() or any(overrides(cls, hook) for hook in hooks)


def recipe_for(store: Store, classes: tuple[Any, ...]) -> Recipe | None:
    """A new one, which the store then keeps. `None` leaves it to the general way, which also binds users' classes."""
    if not all(issubclass(cls, Component) and hasattr(cls, "_class") for cls in classes):
        return None
    given = tuple(cls._class for cls in classes)
    if len(set(given)) < len(given) or any(cls._is_derived for cls in given):
        return None
    if any(cls._is_users and cls not in store.user_tables for cls in given):
        return None
    if len(store.recipes) > _MOST_REMEMBERED:
        store.recipes.clear()
    store.adopt_members()
    recipe = store.recipes[classes] = Recipe(store, given)
    return recipe
