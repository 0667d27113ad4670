"""The dead handles that users still hold, which a restore may bring back to life."""

from typing import Any
from weakref import WeakValueDictionary, ref

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity

_LONGEST_WAIT = 256  # burials


class Graveyard:
    """Most handles are dropped soon after their entity, and a weak dictionary is dear. So they wait in a list first."""

    def __init__(self) -> None:
        self._entities = WeakValueDictionary[tuple[int, str | None], Entity]()
        self._components = WeakValueDictionary[tuple[int, str | None, type], Component]()
        self._waiting: list[tuple[int, str | None, list[ref[Any]]]] = []

    def bury(self, entity: Entity) -> None:
        references: list[ref[Any]] = [ref(entity)]
        for handle in entity._handles.values():
            handle._slot = 0
            references.append(ref(handle))
        self._waiting.append((entity._id, entity._name, references))
        entity._slot, entity._handles = 0, {}
        if len(self._waiting) > _LONGEST_WAIT:
            self._file()

    @property
    def entities(self) -> WeakValueDictionary[tuple[int, str | None], Entity]:
        """By id and name."""
        self._file()
        return self._entities

    @property
    def components(self) -> WeakValueDictionary[tuple[int, str | None, type], Component]:
        """By their entity's id and name, and their registered class."""
        self._file()
        return self._components

    def _file(self) -> None:
        for identity, name, references in self._waiting:
            for reference in references:
                if (handle := reference()) is None:
                    continue
                if isinstance(handle, Entity):
                    self._entities[identity, name] = handle
                else:
                    self._components[identity, name, handle._class] = handle
        self._waiting.clear()
