"""Spawning and despawning, and adding and removing components. Each checks everything before it changes anything."""

import copy
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.directory import Directory
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.host import Spawning
from ecs_physics.ecs.references import BodyReference
from ecs_physics.ecs.registry import (
    COMPONENTS,
    component_class,
    components_at,
    fields_of_kind,
    from_registry,
    with_implied,
)
from ecs_physics.ecs.state import BODY, REBUILD, State
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.tables import one_or_many
from ecs_physics.validation.checks import BadValueError, InputError

MOST_ENTITIES = 2**24


@dataclass(slots=True)
class Blueprint:
    """One entity, or several alike. Array-valued fields have a row for each of `ids`."""

    components: Sequence[Component]
    ids: Sequence[int]
    names: Sequence[str] = ()
    data: Any = None
    many: bool = False


class Store(Directory):
    def __init__(self, derive: Kernel[[State]]) -> None:
        super().__init__(derive)
        self.departed: dict[int, Entity] = {}
        """Despawned entities that the last call's events may name."""
        self.departing: dict[int, Entity] = {}
        """Those that the next step will send end events for."""
        self.buried = weakref.WeakValueDictionary[tuple[int, str | None], Entity]()
        """By id and name: the dead handles that users still hold, which a restore may bring back to life."""
        self.buried_components = weakref.WeakValueDictionary[tuple[int, str | None, type], Component]()
        self.dependants: dict[int, set[tuple[int, type[Component]]]] = {}
        """For the id of each body, the entities and components that are tied to it."""

    def new_ids(self, count: int) -> range:
        """The ids that the next entities will get."""
        if len(self.slots) + count > MOST_ENTITIES:
            raise BadValueError(f"a world holds at most {MOST_ENTITIES} entities")
        return range(self.state.clock.next_id, self.state.clock.next_id + count)

    def spawn(self, blueprints: Sequence[Blueprint]) -> None:
        """An error's path starts with the index of the blueprint."""
        self.adopt_members()
        self.drop_unused_shapes()
        ids = [identity for blueprint in blueprints for identity in blueprint.ids]
        self.spawning = Spawning(set(ids))
        try:
            encoded = self._check(blueprints)
        finally:
            self.spawning = Spawning()
        if ids:
            self._create(blueprints, encoded, ids)

    @uninterrupted
    def _create(self, blueprints: Sequence[Blueprint], encoded: list[Encoded], ids: list[int]) -> None:
        slots = self._take_slots(len(ids))
        if len(blueprints) > 1:  # in the order of the ids, so that it does not matter how they were grouped
            slots = np.array(slots)[np.argsort(np.argsort(ids))].tolist()
        self.slots.update(zip(ids, slots, strict=True))
        self.state.entities.data["id"][one_or_many(slots)] = one_or_many(ids)
        self.state.clock.next_id = max(self.state.clock.next_id, max(ids) + 1)
        arrivals = self._write(blueprints, encoded, slots)
        self.arrays._reset(slots)
        for blueprint in blueprints:
            self.ids.update(zip(blueprint.names, blueprint.ids, strict=False))
            self.names.update(zip(blueprint.ids, blueprint.names, strict=False))
            if blueprint.data is not None:
                self.data.update((each, copy.deepcopy(blueprint.data)) for each in blueprint.ids[1:])
                self.data[blueprint.ids[0]] = blueprint.data
        for cls in COMPONENTS:
            if cls in arrivals:
                self._attach(cls, arrivals[cls])
        self.note_change(ids)

    @uninterrupted
    def adopt(self, entity: Entity, component: Component) -> None:
        """Make a component the entity's handle. One that serves another entity already was only a template."""
        cls = component_class(component)
        if component._host is not None and type(component) is not cls:
            component = copy.copy(component)  # which keeps a user's class and attributes
        if component._host is None:
            component._host, component._slot = self, entity._slot
            entity._handles[cls] = component
        else:
            entity._component(cls)

    @uninterrupted
    def despawn(self, entity: Entity) -> None:
        slot, identity = entity._live_slot(), entity.id
        self.adopt_members()
        self._strip(slot, components_at(self, slot))
        self.touch(slot, REBUILD)
        self.bury(entity)
        del self.slots[identity]
        if identity in self.names:
            del self.ids[self.names.pop(identity)]
        row = self.state.entities[slot]
        if row.stepped:  # the slot is freed once the next step has taken it out of the contact graph
            row.despawned, self.departing[identity] = True, entity
        else:
            row.id = 0
            self.state.free_slots.append(slot)

    def bury(self, entity: Entity) -> None:
        for cls, handle in entity._handles.items():
            handle._slot, self.buried_components[entity.id, entity.name, cls] = 0, handle
        entity._slot, entity._handles, entity._last_data = 0, {}, self.data.pop(entity.id, None)
        self.buried[entity.id, entity.name] = self.handles.pop(entity.id)

    def revive(self, entity: Entity, slot: int) -> None:
        """Point a handle, dead or alive, at the rows that a restore has put in `slot`."""
        if not entity.alive:
            for cls in components_at(self, slot):
                if handle := self.buried_components.pop((entity.id, entity.name, cls), None):
                    entity._handles[cls] = handle
            if entity._last_data is not None:
                self.data[entity.id], entity._last_data = entity._last_data, None
        entity._slot, self.handles[entity.id] = slot, entity
        for handle in entity._handles.values():
            handle._slot = slot

    def ties(self) -> list[tuple[type[Component], bytes, bytes]]:
        """For each field that ties a body: the ids of those that have it and of their bodies, to be compared."""
        ids = self.state.entities.data["id"]
        return [
            (cls, ids[slots].tobytes(), cls._storage(self).get(field.name, slots).tobytes())
            for cls, field in fields_of_kind(BodyReference)
            if len(slots := cls._holders(self))
        ]

    def index_ties(self) -> None:
        self.dependants = {}
        for cls in _tying():
            self._tie(cls, cls._holders(self).tolist())

    @uninterrupted
    def add_component(self, entity: Entity, component: Component) -> None:
        slot, cls = entity._live_slot(), component_class(component)
        if entity._handles.get(cls) is component:
            return
        self.adopt_members()
        self.drop_unused_shapes()
        values = self._encode(Blueprint([component], [entity.id]), slot)[cls]
        self._check_references(cls, [entity.id], values)
        self._untie(cls, slot)
        self.release(entity, cls)
        self.give(slot, cls)
        for name, field in cls._fields.items():
            if field.in_row:
                cls._storage(self).set(name, slot, values[name] if name in values else self.default_row(cls)[name])
        self._attach(cls, [([slot], values)])
        self.touch(slot, 0 if cls._is_users else REBUILD)
        self.adopt(entity, component)
        self.note_change([entity.id])

    @uninterrupted
    def remove_component(self, entity: Entity, kind: Any) -> Component:
        slot, cls = entity._live_slot(), self.class_for(kind)
        self.adopt_members()
        handle = entity._component(cls)
        if handle is None:
            raise BadValueError(f"{entity!r} has no {cls.__name__}")
        going: list[type[Component]] = [cls]
        if cls._bit & BODY:
            going = [each for each in components_at(self, slot) if each._is_body]
            if cls is not going[0] or any(not each._bit & BODY for each in going):
                raise BadValueError(f"every body has a {cls.__name__}; remove the rest, and then the Transform")
        for each in going:
            self.release(entity, each)
        self._strip(slot, going)
        return handle

    def release(self, entity: Entity, cls: type[Component]) -> None:
        if (handle := entity._handles.pop(cls, None)) is not None:
            handle._given = handle._values()
            handle._host = None
            handle._slot = 0

    def _strip(self, slot: int, going: Sequence[type[Component]]) -> None:
        state, identity = self.state, self.state.entities[slot].id
        if any(cls._bit & BODY for cls in going):
            for dependant, cls in sorted(self.dependants.get(identity, ()), key=lambda tie: (tie[0], tie[1]._key)):
                carrier = self.entity(dependant)
                if components_at(self, carrier._slot) == [cls]:
                    self.despawn(carrier)
                elif dependant != identity or cls not in going:  # a body outlives a joint that was added to it
                    self.remove_component(carrier, cls)
        for cls in going:
            self._untie(cls, slot)
            cls._removing(self, slot)
        for cls in going:
            for name in () if cls._bit & BODY else cls._tables:  # the end events of its pairs still need its pose
                getattr(state, name).discard(slot)
            if cls._is_users:
                self.user_tables[cls].discard(slot)
                self.user_tables.lose((slot,), cls)
        state.entities[slot].components &= ~sum(cls._bit for cls in going)
        for cls in going:
            cls._removed(self, slot)
        self.touch(slot, 0 if all(cls._is_users for cls in going) else REBUILD)
        self.note_change([identity])

    def _check(self, blueprints: Sequence[Blueprint]) -> list[Encoded]:
        encoded: list[Encoded] = []
        names: set[str] = set()
        index = 0
        try:
            for blueprint in blueprints:
                for name in blueprint.names:
                    if name in names or name in self.ids:
                        raise BadValueError(f"the name {name!r} is taken", "name")
                    names.add(name)
                encoded.append(self._encode(blueprint, 0))
                if any(cls._is_body for cls in encoded[-1]):
                    self.spawning.bodies.update(blueprint.ids)
                index += 1
            for index, blueprint in enumerate(blueprints):
                for cls, values in encoded[index].items():
                    self._check_references(cls, blueprint.ids, values)
        except InputError as error:
            raise error.inside(index) from None
        return encoded

    def _check_references(self, cls: type[Component], ids: Sequence[int], values: Mapping[str, Any]) -> None:
        try:
            cls._check_references(self, ids, values)
            for field in _tying().get(cls, ()):
                field.check(self, values.get(field.name, 0))
        except InputError as error:
            raise error.inside(cls._key) from None

    def _attach(self, cls: type[Component], arrivals: Sequence[Arrival]) -> None:
        cls._attached(self, arrivals)
        if cls in _tying():
            self._tie(cls, [slot for slots, _ in arrivals for slot in slots])

    def _tie(self, cls: type[Component], slots: list[int]) -> None:
        ids = self.state.entities.get("id", slots).tolist()
        for field in _tying()[cls]:
            for identity, body in zip(ids, cls._storage(self).get(field.name, slots).tolist(), strict=True):
                if body:
                    self.dependants.setdefault(body, set()).add((identity, cls))

    def _untie(self, cls: type[Component], slot: int) -> None:
        for field in _tying().get(cls, ()):
            body = int(cls._storage(self).get(field.name, slot))
            if tied := self.dependants.get(body):
                tied.discard((self.state.entities[slot].id, cls))
                if not tied:
                    del self.dependants[body]

    def _encode(self, blueprint: Blueprint, slot: int) -> Encoded:
        encoded: Encoded = {}
        for component in blueprint.components:
            cls = component_class(component)
            if cls in encoded:
                raise BadValueError(f"an entity can have only one {cls.__name__}")
            if cls._is_users:
                cls._storage(self)  # which may refuse the class
            given = component._values()
            if any(name not in given for name in cls._required):
                component._live_host()
            try:
                cls._check_together(given)
            except InputError as error:
                raise error.inside(cls._key) from None
            encoded[cls] = {name: self._encode_field(cls, name, plain, blueprint) for name, plain in given.items()}
        vetted = {
            cls: {name: values.get(name, self.default_row(cls)[name]) for name in names}
            for cls, values in encoded.items()
            if (names := _vetted(cls))
        }
        if vetted:
            self.vet(slot, vetted)
        return encoded

    def _encode_field(self, cls: type[Component], name: str, plain: Any, blueprint: Blueprint) -> Any:
        try:
            if isinstance(plain, np.ndarray) and not (blueprint.many and len(plain) == len(blueprint.ids)):
                wanted = len(blueprint.ids) if blueprint.many else "one; use spawn_many for many entities"
                raise BadValueError(f"has {len(plain)} values, but needs {wanted}")
            return cls._fields[name].encode(self, plain)
        except InputError as error:
            raise error.inside(cls._key, name) from None

    def _take_slots(self, count: int) -> list[int]:
        entities, free = self.state.entities, self.state.free_slots
        reused = min(count, free.count)
        first, end = entities.count, entities.count + count - reused
        self.reserve(end)
        slots: list[int] = [*free.used[free.count - reused :].tolist(), *range(first, end)]
        entities.count, free.count = end, free.count - reused
        return slots

    def _write(
        self, blueprints: Sequence[Blueprint], encoded: list[Encoded], slots: list[int]
    ) -> dict[type[Component], list[Arrival]]:
        """Column by column, so that a scene of many separate entities costs few NumPy calls."""
        bits: list[int] = []
        arrivals: dict[type[Component], list[Arrival]] = defaultdict(list)
        columns: dict[tuple[type[Component], str], tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        batches: list[tuple[tuple[type[Component], str], tuple[Any, Any]]] = []
        for blueprint, components in zip(blueprints, encoded, strict=True):
            own, classes = slots[len(bits) : len(bits) + len(blueprint.ids)], with_implied(tuple(components))
            bits += [sum(cls._bit for cls in classes)] * len(own)
            for cls in classes:
                values = components.get(cls, {})
                arrivals[cls].append((own, values))
                for name, stored in values.items():
                    if not cls._fields[name].in_row:
                        continue
                    if blueprint.many or stored is np.nan:
                        batches.append(((cls, name), (own, stored)))
                    else:
                        columns[cls, name][0].append(own[0])
                        columns[cls, name][1].append(stored)
        every = slots[0] if len(slots) == 1 else np.array(slots)
        self.state.entities.set("components", every, one_or_many(bits))
        for cls, arrived in arrivals.items():
            self.reset(one_or_many([slot for own, _ in arrived for slot in own]), cls)
            if cls._is_users:
                self.user_tables.gain((slot for own, _ in arrived for slot in own), cls)
        for (cls, name), (where, column) in columns.items():
            cls._storage(self).set(name, one_or_many(where), column[0] if len(where) == 1 else column)
        for (cls, name), (where, column) in batches:
            cls._storage(self).set(name, where, column)
        self.touch(every, REBUILD)
        return arrivals


@from_registry
def _tying() -> dict[type[Component], list[BodyReference]]:
    found = defaultdict(list)
    for cls, field in fields_of_kind(BodyReference):
        found[cls].append(field)
    return dict(found)


@from_registry
def _vetted(cls: type[Component]) -> list[str]:
    return [name for name, field in cls._fields.items() if field.vetted]
