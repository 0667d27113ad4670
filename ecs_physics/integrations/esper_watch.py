"""Finds out which esper entities have gained, lost or swapped a physics component.

esper has no hook for that, so a set that records changes is put in place of each one that esper keeps. That relies
on a private name, so it is tested first; if it fails, every frame compares all components instead.
"""

import functools
import uuid
from collections.abc import Iterable
from typing import Any

import esper

from ecs_physics.ecs.registry import COMPONENTS, from_registry


class _RecordingSet(set[int]):
    def __init__(self, members: Iterable[int], changed: set[int]) -> None:
        super().__init__(members)
        self.changed = changed

    def add(self, member: int) -> None:
        super().add(member)
        self.changed.add(member)

    def discard(self, member: object) -> None:
        super().discard(member)
        self.changed.add(member)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return True  # esper throws an empty set away


class _Marker:
    """A component that no entity has. `clear_database` removes its set, which is how that is noticed."""


class Placeholder:
    """Marks an entity that has no physics component, whose deletion would otherwise go unseen."""


@from_registry
def watched() -> tuple[type, ...]:
    return (*COMPONENTS, Placeholder)


class Watcher:
    """Watches the esper world that is current when it is made. At first, all its physics entities count as changed."""

    def __init__(self) -> None:
        self.esper_world = esper.current_world
        self.changed: set[int] = set()
        self._classes = watched()
        self._seen: dict[type, dict[int, Any]] = {cls: {} for cls in watched()}
        self._recording = _recording_works()
        self._poll()
        if self._recording:
            self._seen.clear()
            self._marker = _record(_Marker, self.changed)
            for cls in watched():
                _record(cls, self.changed)

    @property
    def current(self) -> bool:
        """False after `clear_database`, or once another watcher has taken over or another component has registered."""
        if self._classes is not watched():
            return False
        return not self._recording or esper._components.get(_Marker) is self._marker

    def update(self) -> None:
        if not self._recording:
            self._poll()

    def _poll(self) -> None:
        for cls, before in self._seen.items():
            now = self._seen[cls] = dict(esper.get_component(cls))
            self.changed.update(each for each in before.keys() | now.keys() if before.get(each) is not now.get(each))


def _record(cls: type, changed: set[int]) -> _RecordingSet:
    members = esper._components[cls] = _RecordingSet(esper._components.get(cls, ()), changed)
    return members


@functools.cache
def _recording_works() -> bool:
    home = esper.current_world
    trial = uuid.uuid4().hex
    changed = set[int]()
    esper.switch_world(trial)
    try:
        members, entity = _record(_Marker, changed), esper.create_entity()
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
    except (AttributeError, KeyError, TypeError):
        return False
    finally:
        esper.switch_world(home)
        esper.delete_world(trial)
    return True
