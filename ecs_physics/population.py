"""The part of a `World` that makes, finds and removes its entities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.recipes import recipe_for
from ecs_physics.ecs.registry import component_class
from ecs_physics.ecs.store import MOST_ENTITIES, Blueprint, Store
from ecs_physics.queries.entities import Queries
from ecs_physics.validation import checks
from ecs_physics.validation.checks import InputError


class Population(Queries):
    __slots__ = ("_store",)
    _store: Store

    def spawn(self, *components: Any, name: str | None = None, data: Any = None) -> Entity:
        """Make an entity. The components become its live handles; one that is in use already is copied."""
        store, classes = self._store, tuple(map(type, components))
        if name is not None:
            name = checks.NAME.check(name, "name")
        recipe = store.recipes.get(classes) or recipe_for(store, classes)
        return (recipe and recipe(store, components, name, data)) or self._spawn_one(components, name, data)

    def _spawn_one(self, components: Sequence[Any], name: str | None, data: Any) -> Entity:
        store = self._store
        ids = store.new_ids(1)
        self._spawn(Blueprint(components, ids, () if name is None else (name,), data))
        entity = store.entity(ids[0])
        for component in components:
            store.adopt(entity, component)
        return entity

    def spawn_many(self, *components: Any, count: int | None = None) -> NDArray[np.int64]:
        """Make an entity for each row of the array-valued fields; other fields are shared. Returns their ids."""
        if count is None:
            for component in components:
                component_class(component)
            fields = [plain for component in components for plain in component._values().values()]
            count = max((len(plain) for plain in fields if isinstance(plain, np.ndarray)), default=1)
        ids = self._store.new_ids(checks.Integer(0, MOST_ENTITIES).check(count, "count"))
        self._spawn(Blueprint(components, ids, many=True))
        return np.arange(ids.start, ids.stop, dtype=np.int64)

    def _spawn(self, blueprint: Blueprint) -> None:
        try:
            self._store.spawn([blueprint])
        except InputError as error:
            error.path = error.path[1:]
            raise

    def despawn(self, entity: Entity | str | int) -> None:
        """Remove an entity. What it touched wakes, and entities bound to it are unbound where they stand."""
        store = self._store
        store.despawn(entity if type(entity) is Entity and entity._owner is store else self[entity])

    def __getitem__(self, key: Entity | str | int) -> Entity:
        return self._store.entity(self._store.resolve(key))

    def __contains__(self, key: object) -> bool:
        if isinstance(key, bool):
            return False
        if isinstance(key, Entity):
            return key.alive and key._owner is self._store
        return (
            key in self._store.ids
            if isinstance(key, str)
            else isinstance(key, int | np.integer) and key in self._store.slots
        )

    def __len__(self) -> int:
        return len(self._store.slots)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Entity]:
        """In the order of their ids. It is safe to spawn and despawn meanwhile."""
        store = self._store
        return (store.entity(identity) for identity in sorted(store.slots) if identity in store.slots)
