"""Keeps ids, names and live handles true across a restore. It visits only the entities that differ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import BITLESS
from ecs_physics.ecs.store import Store
from ecs_physics.io.snapshot.components import StoredComponents


def _living(entities: NDArray[Any], holders: list[NDArray[Any]], size: int) -> NDArray[np.int64]:
    """At each slot: the id, the bits of its components, whether it is parked, and whether it has each without a bit."""
    living = np.zeros((3 + len(holders), size), np.int64)
    living[0, : len(entities)] = entities["id"]
    living[1, : len(entities)] = entities["components"]
    living[2, : len(entities)] = entities["parked"]
    living[0, np.flatnonzero(entities["despawned"])] = 0
    for row, slots in enumerate(holders, 3):
        living[row, slots] = 1
    return living


class Change:
    """From the entities that a store has, to those of a snapshot. Making one changes nothing."""

    def __init__(
        self, store: Store, table: Callable[[str], NDArray[Any]], names: dict[int, str], users: StoredComponents
    ) -> None:
        """`table` gives one of the snapshot's by its name."""
        self._store = store
        self._names, self._users = names, users
        self._renamed = names != store.names
        entities = table("entities")
        size = max(len(entities), store.state.entities.count)
        before = _living(store.state.entities.used, [cls._holders(store) for cls in BITLESS], size)
        after = _living(entities, [table(f"{cls._tables[0]}.slots")[1:] for cls in BITLESS], size)
        self._after = after
        differs = (before != after).any(axis=0)
        for moved in (*users.lost.values(), *users.gained.values()):
            differs[list(moved)] = True
        for identity, _ in store.names.items() ^ names.items() if self._renamed else ():
            differs[store.slot_of(identity)] = True
        slots = np.flatnonzero(differs)
        self._old: list[int] = before[0, slots[before[0, slots] > 0]].tolist()
        slots = slots[after[0, slots] > 0]
        self._new = dict(zip(after[0, slots].tolist(), slots.tolist(), strict=True))
        self._named: dict[tuple[int, str | None], Entity] = {}

    def handle(self, identity: int, name: str | None) -> Entity:
        """For an entity that the snapshot names. It will be dead unless the snapshot has it alive."""
        store, key = self._store, (identity, name)
        if identity in store.slots and store.names.get(identity) == name:
            return store.entity(identity)
        return self._named.setdefault(key, store.buried.get(key) or Entity(store, 0, *key))

    def _will_have(self, slot: int, cls: type[Component]) -> bool:
        if cls._is_users:
            return self._users.will_have(slot, cls._key)
        return bool(self._after[1, slot] & cls._bit if cls._bit else self._after[3 + BITLESS.index(cls), slot])

    def let_go(self) -> None:
        """While the old rows are still there. The same id under another name is another entity."""
        store = self._store
        staying = {each for each in self._old if each in self._new and self._names.get(each) == store.names.get(each)}
        for entity in filter(None, map(store.handles.get, staying)):
            for cls in [cls for cls in entity._handles if not self._will_have(self._new[entity.id], cls)]:
                store.release(entity, cls)  # first, as its last values may name any other entity
        for identity in self._old:
            if identity in store.handles and identity not in staying:
                store.bury(store.handles[identity])
            del store.slots[identity]

    def take_on(self) -> None:
        """Once the new rows are there."""
        store = self._store
        if self._renamed:
            store.names, store.ids = dict(self._names), {name: identity for identity, name in self._names.items()}
        store.buried.update(self._named)
        held = {key[:2] for key in store.buried_components} if self._new else set()
        for identity, slot in self._new.items():
            store.slots[identity] = slot
            key = identity, store.names.get(identity)
            entity = store.handles.get(identity) or store.buried.pop(key, None)
            if entity or key in held:
                store.revive(entity or Entity(store, 0, *key), slot)
        if self._old or self._new:
            store.note_change([*self._old, *self._new])
