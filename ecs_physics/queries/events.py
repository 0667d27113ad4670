"""Events as users see them. They are made from the engine's rows only when someone reads them."""

import enum
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.queries.results import maker_of
from ecs_physics.validation.checks import Array, Choice, frozen
from ecs_physics.validation.values import grown


class EventKind(enum.StrEnum):
    """Each compares equal to its string."""

    CONTACT_BEGIN = "contact_begin"
    CONTACT_END = "contact_end"
    AREA_ENTER = "area_enter"
    AREA_EXIT = "area_exit"
    TEAM_BLOCKED = "team_blocked"
    PART_BLOCKED = "part_blocked"
    REACHED = "reached"
    CRUSHED = "crushed"
    JOINT_BROKEN = "joint_broken"
    QUARANTINED = "quarantined"
    IMPACT = "impact"


_KINDS = list(EventKind)  # in the order of the engine's codes
_NAMES = np.array([kind.value for kind in _KINDS])
_PLAIN_COLUMNS = "a", "b", "step", "point", "normal", "impulse", "speed", "part_a", "part_b"
_KIND = Choice(*_NAMES.tolist())


@grown
@dataclass(frozen=True, eq=False, slots=True)
class Event:
    """Something that happened in a step. Its entities may have been despawned since."""

    kind: EventKind
    a: Entity
    """For a contact, the one with the lower id; else the area, the team's master, the part, the joint or the body."""
    b: Entity | None
    """The other one, the visitor, the blocker or the victim."""
    step: int
    """The world's `step_count` once that step was done."""
    point: Array
    """In world space, in metres. For an end, where the smaller body last touched; for an area, the visitor."""
    normal: Array
    """From `a` to `b`. Zero for an area."""
    impulse: float
    """Along the normal during that step, in N s. This and the rest are only for a contact's begin and an impact."""
    speed: float = 0.0
    """At which the two came together along the normal, in m/s."""
    part_a: int = 0
    """The number of the compound's child or the mesh's triangle that bore the most."""
    part_b: int = 0
    """The same of `b`."""
    material_a: Material | None = None
    """That of `part_a`, or else of its collider."""
    material_b: Material | None = None
    """The same of `b`."""


_new_event = maker_of(Event)


@dataclass(frozen=True, eq=False)
class Events:
    """Events as read-only arrays, with the fields of an `Event`. Entities are ids, with 0 for none."""

    kind: NDArray[np.str_]
    a: NDArray[np.int64]
    b: NDArray[np.int64]
    step: NDArray[np.int64]
    point: Array
    normal: Array
    impulse: Array
    speed: Array
    part_a: NDArray[np.int32]
    part_b: NDArray[np.int32]
    material_a: NDArray[np.object_]
    material_b: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.a)


def event_arrays(store: Store, kind: str | None) -> Events:
    rows = store.state.events.used
    if kind is not None:
        rows = rows.compress(rows["kind"] == _KINDS.index(_KIND.check(kind, "kind")))
    rows = np.frombuffer(rows.tobytes(), rows.dtype)  # a copy that is read-only, as its fields then are
    kinds = _NAMES.take(rows["kind"])
    materials = [store.materials.by_number.take(rows[name]) for name in ("material_a", "material_b")]
    for column in (kinds, *materials):
        column.setflags(write=False)
    return Events(kinds, *[rows[name] for name in _PLAIN_COLUMNS], *materials)


class EventLog:
    """The events of the last call, or of the running one so far. Those of a finished step are made only once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unshared: list[Event] = []  # has as many references as a list that no user holds
        self.clear()

    def clear(self) -> None:
        self._events: list[Event] = []
        self._made = 0
        self._final = 0  # the rows of a running step may still be filled in and put in order
        self._moment = 0

    def read(self) -> list[Event]:
        store, rows = self._store, self._store.state.events
        if len(self._events) != self._made or rows.count < self._final:  # a user has changed the list
            self.clear()
        if rows.count == self._final == self._made or (rows.count, store.moment) == (self._made, self._moment):
            return self._events
        new = read_events(store, self._final)
        if sys.getrefcount(self._events) > sys.getrefcount(self._unshared):  # a list that a user kept must not change
            self._events = self._events[: self._final]
        self._events[self._final :] = new
        finished = store.step_count
        self._final += sum([event.step <= finished for event in new])
        self._made, self._moment = rows.count, store.moment
        return self._events


def read_events(store: Store, first: int = 0) -> list[Event]:
    rows = store.state.events.used[first:]
    kinds, firsts, seconds, steps = [rows[name].tolist() for name in ("kind", "a", "b", "step")]
    blows = [rows[name].tolist() for name in ("impulse", "speed", "part_a", "part_b")]
    blows += [store.materials.by_number.take(rows[name]).tolist() for name in ("material_a", "material_b")]
    handles, departing, departed = store.handles, store.departing, store.departed
    entities: dict[int, Entity | None] = {
        each: handles.get(each) or departing.get(each) or departed.get(each) or store.entity(each)
        for each in {*firsts, *seconds}
        if each
    }
    pairs = map(entities.get, firsts), map(entities.get, seconds)
    places = frozen(rows["point"]), frozen(rows["normal"])
    return list(map(_new_event, map(_KINDS.__getitem__, kinds), *pairs, steps, *places, *blows))


def count_events(store: Store) -> dict[str, int]:
    counts = np.bincount(store.state.events.used["kind"], minlength=len(_KINDS)).tolist()
    return {kind.value: count for kind, count in zip(_KINDS, counts, strict=True)}
