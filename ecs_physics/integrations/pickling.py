"""Pickles a game's own objects. What they hold of the world is stored as references to it, never as copies.

Loading comes before the world is restored, so that a failure changes nothing. It hands out the very handles that
will be alive afterwards.
"""

import contextlib
import io
import pickle
from collections.abc import Mapping
from typing import Any, NoReturn

from ecs_physics.ecs.arrays import EntityArray
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import COMPONENTS
from ecs_physics.ecs.user_classes import UserComponent
from ecs_physics.queries.entities import Selection
from ecs_physics.world import World

_PROTOCOL = 5


def reference(kind: str, *details: Any) -> NoReturn:
    """Stored saves name this function. A `Loader` puts its own in its place."""
    raise pickle.UnpicklingError("this is part of a saved game; open that with PhysicsProcessor.restore")


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, processor: object, world: World) -> None:
        super().__init__(file, _PROTOCOL)
        self._processor, self._world, self._store = processor, world, world._store

    def reducer_override(self, value: Any) -> Any:
        store = self._store
        if value is self._world or value is self._processor:
            return reference, ("world" if value is self._world else "processor",)
        if isinstance(value, Entity) and value._owner is store:
            replaced = not value.alive and value.id in store.slots  # it is from a future that a restore has undone
            return reference, ("stranger" if replaced else "entity", value.id, value.name)
        if isinstance(value, Component) and value._host is store:
            subclass = None if type(value) is value._class else type(value)
            if not value._slot:
                return reference, ("dead_handle", value._key, subclass), value.__getstate__()
            entity: Any = store.entity_at(value._slot)
            return reference, ("handle", value._key, subclass, entity.id, entity.name)
        if isinstance(value, EntityArray) and value._owner is store:
            return reference, ("array", value._name, value._default)
        if isinstance(value, Selection) and value._store is store:
            return reference, ("selection", value._ids)
        return NotImplemented


def dumps(value: Any, processor: object, world: World) -> bytes:
    file = io.BytesIO()
    _Pickler(file, processor, world).dump(value)
    return file.getvalue()


class Loader(pickle.Unpickler):
    def __init__(self, stored: bytes, processor: object, world: World, classes: Mapping[str, type[Component]]) -> None:
        """`classes` are the users' components that the world will have, by key."""
        super().__init__(io.BytesIO(stored))
        self._references = _References(processor, world, classes)

    def find_class(self, module: str, name: str) -> Any:
        return self._references if (module, name) == (__name__, "reference") else super().find_class(module, name)

    def connect(self) -> None:
        """Once the world is restored."""
        self._references.connect()


class _References:
    def __init__(self, processor: object, world: World, classes: Mapping[str, type[Component]]) -> None:
        self._processor, self._world, self._store = processor, world, world._store
        self._classes = {cls._key: cls for cls in COMPONENTS} | dict(classes)
        self._handles: list[tuple[int, str, Component]] = []
        self._arrays: dict[str, EntityArray] = {}

    def __call__(self, kind: str, *details: Any) -> Any:
        return getattr(self, f"_find_{kind}")(*details)

    def _find_world(self) -> World:
        return self._world

    def _find_processor(self) -> object:
        return self._processor

    def _is_here(self, identity: int, name: str | None) -> bool:
        return identity in self._store.slots and self._store.names.get(identity) == name

    def _find_entity(self, identity: int, name: str | None) -> Entity:
        """A restore revives what is buried."""
        if self._is_here(identity, name):
            return self._store.entity(identity)
        return self._store.buried.setdefault((identity, name), self._find_stranger(identity, name))

    def _find_stranger(self, identity: int, name: str | None) -> Entity:
        return Entity(self._store, 0, identity, name)

    def _find_dead_handle(self, key: str, subclass: type[Component] | None) -> Component:
        return (subclass or self._classes.get(key, UserComponent))._holding({}, self._store, 0)

    def _find_handle(self, key: str, subclass: type[Component] | None, identity: int, name: str | None) -> Component:
        store, cls = self._store, self._classes.get(key, UserComponent)
        if self._is_here(identity, name):
            handle = store.entity(identity)._handles.get(cls)
        else:
            handle = store.buried_components.get((identity, name, cls))
        if handle is None or type(handle) is not (subclass or cls):
            handle = self._find_dead_handle(key, subclass)
        self._handles.append((identity, key, handle))
        return handle

    def _find_array(self, name: str, default: Any) -> EntityArray:
        if name in self._store.arrays._arrays:
            return self._store.arrays[name]
        return self._arrays.setdefault(name, EntityArray(self._store, name, default))

    def _find_selection(self, ids: Any) -> Any:
        return Selection(self._store, ids)

    def connect(self) -> None:
        store = self._store
        for identity, key, handle in self._handles:
            entity, cls = store.entity(identity), store.class_for(key)
            if entity._handles.get(cls) is not handle:
                if not isinstance(handle, cls):  # the restore has made a stand-in for its class
                    with contextlib.suppress(TypeError):
                        handle.__class__ = cls
                store.release(entity, cls)
                handle._host, handle._slot, entity._handles[cls] = store, entity._slot, handle
                store.note_change([identity])
        for name, array in self._arrays.items():
            array._default, array._rows = store.arrays[name]._default, store.arrays[name]._rows
            store.arrays._arrays[name] = array
