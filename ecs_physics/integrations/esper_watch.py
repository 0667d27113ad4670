"""Finds out which esper entities have gained, lost or swapped a physics component.

esper has no hook for that, so a set that records changes is put in place of each one that esper keeps. That relies
on private names, so it is tested first; if that fails, every frame compares all components instead.
"""

import functools
import uuid
from collections.abc import Iterable
from typing import Any

import esper

from ecs_physics.ecs.component import SUBCLASSES, Component
from ecs_physics.ecs.registry import from_registry

Handles = dict[Any, Any]  # by class


class _RecordingSet(set[int]):
    def __init__(self, members: Iterable[int], changed: set[int], gained: set[int]) -> None:
        super().__init__(members)
        self.changed, self.gained = changed, gained

    def add(self, member: int) -> None:
        set.add(self, member)
        self.changed.add(member)
        self.gained.add(member)

    def discard(self, member: object) -> None:
        set.discard(self, member)
        self.changed.add(member)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return True  # esper throws an empty set away


class _Marker:
    """A component that no entity has. `clear_database` removes its set, which is how that is noticed."""


class Placeholder:
    """Marks an entity that has no physics component, whose deletion would otherwise go unseen."""


def watched() -> dict[type, type]:
    """Each class that esper may keep a physics component under, with the registered class that it acts as."""
    return _kinds(len(SUBCLASSES))


@from_registry
def _kinds(count: int) -> dict[type, type]:
    kinds: dict[type, type] = {cls: cls._class for cls in SUBCLASSES[:count] if hasattr(cls, "_class")}
    return kinds | {Placeholder: Placeholder}


class Watcher:
    """Watches the esper world that is current when it is made. At first, all its physics entities count as changed."""

    def __init__(self) -> None:
        self.esper_world = esper.current_world
        self.kinds: dict[type, type] = {}
        """What `watched` was at the last update."""
        self.changed: set[int] = set()
        self._gained: set[int] = set()  # those of `changed` that `_holders` does not cover yet
        self._holders: dict[int, int] = {}  # by the `id` of a component
        self._seen: dict[type, dict[int, Any]] = {}
        self._recording = _recording_works()
        self._counter = getattr(esper, "_entity_count", None)
        self._marker = _record(_Marker, self.changed, self._gained) if self._recording else None
        self.update()

    @property
    def current(self) -> bool:
        """False after `clear_database`, or once another watcher has taken over."""
        if self._recording:
            return esper._components.get(_Marker) is self._marker
        return getattr(esper, "_entity_count", None) is self._counter

    def update(self) -> None:
        if (kinds := watched()) is not self.kinds:
            for cls in kinds.keys() - self.kinds.keys():
                if self._recording:
                    members = _record(cls, self.changed, self._gained)
                    self.changed |= members
                    self._gained |= members
                else:
                    self._seen[cls] = {}
            self.kinds = kinds
        if not self._recording:
            self._poll()

    def catch_up(self) -> None:
        """Take esper as it is now for known."""
        if not self._recording:
            self.update()
            self._counter = getattr(esper, "_entity_count", None)
        self.changed.clear()
        self._gained.clear()
        self._holders.clear()

    def held_by(self, esper_id: int) -> Handles:
        """Its physics components, by the classes that esper has them under."""
        if not esper.entity_exists(esper_id):
            return {}
        kinds = self.kinds
        if self._recording:
            return {cls: component for cls, component in esper._entities[esper_id].items() if cls in kinds}
        return {cls: component for cls in kinds if (component := esper.try_component(esper_id, cls)) is not None}

    def is_new(self, component: Component) -> bool:
        """Whether one of the changed entities has this component."""
        while self._gained:
            esper_id = self._gained.pop()
            self._holders |= {id(each): esper_id for each in self.held_by(esper_id).values()}
        holder = self._holders.get(id(component), 0)
        return holder in self.changed and any(each is component for each in self.held_by(holder).values())

    def _poll(self) -> None:
        for cls, before in self._seen.items():
            now = self._seen[cls] = dict(esper.get_component(cls))
            differing = [each for each in before.keys() | now.keys() if before.get(each) is not now.get(each)]
            self.changed.update(differing)
            self._gained.update(differing)


def _record(cls: type, changed: set[int], gained: set[int]) -> _RecordingSet:
    members = esper._components[cls] = _RecordingSet(esper._components.get(cls, ()), changed, gained)
    return members


@functools.cache
def _recording_works() -> bool:
    home = esper.current_world
    trial = uuid.uuid4().hex
    changed = set[int]()
    esper.switch_world(trial)
    try:
        members, entity = _record(_Marker, changed, set()), esper.create_entity()
        for change in (
            lambda: esper.add_component(entity, _Marker()),
            lambda: esper.remove_component(entity, _Marker),
            lambda: esper.add_component(entity, _Marker()),
            lambda: esper.delete_entity(entity, immediate=True),
        ):
            changed.clear()
            change()
            if changed != {entity} or esper._components[_Marker] is not members:
                return False
            if esper.entity_exists(entity) and (_Marker in esper._entities[entity]) != (entity in members):
                return False
    except (AttributeError, KeyError, TypeError):
        return False
    finally:
        esper.switch_world(home)
        esper.delete_world(trial)
    return True
