"""Spawning, and adding components. Each checks everything before it changes anything."""

import copy
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.host import Spawning
from ecs_physics.ecs.registry import COMPONENTS, component_class, from_registry, never_held, with_bits, with_implied
from ecs_physics.ecs.removals import Removals
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.ties import tying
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


class Store(Removals):
    def __init__(self, derive: Kernel[[State]]) -> None:
        super().__init__(derive)
        self.recipes: dict[tuple[type, ...], Any] = {}
        """By the classes of the components that one entity is spawned with."""

    def new_ids(self, count: int) -> range:
        """The ids that the next entities will get."""
        if len(self.slots) + count > MOST_ENTITIES:
            raise BadValueError(f"a world holds at most {MOST_ENTITIES} entities")
        return range(self.state.clock.next_id, self.state.clock.next_id + count)

    def spawn(self, blueprints: Sequence[Blueprint]) -> None:
        """An error's path starts with the index of the blueprint."""
        self.adopt_members()
        self.drop_unused_shapes()
        encoded = self.check(blueprints)
        if ids := [identity for blueprint in blueprints for identity in blueprint.ids]:
            self._create(blueprints, encoded, ids)

    def check(self, blueprints: Sequence[Blueprint]) -> list[Encoded]:
        """Their stored values. It changes nothing, but may bake shapes."""
        idle = self.spawning
        try:
            self.spawning = Spawning({identity for blueprint in blueprints for identity in blueprint.ids})
            return self._check(blueprints)
        finally:
            self.spawning = idle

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
                self.attach(cls, arrivals[cls])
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
        storage = cls._storage(self)
        stale = self.differing(cls, slot) if cls._has(self, slot) else ()
        self.give(slot, cls)
        for field in stale:
            if field.in_row and field.name not in values:
                storage.set(field.name, slot, self.default_row(cls)[field.name])
        for name, stored in values.items():
            if cls._fields[name].in_row:
                storage.set(name, slot, stored)
        self.attach(cls, [([slot], values)])
        self.touch(slot, 0 if cls._is_users else REBUILD)
        self.adopt(entity, component)
        self.note_change([entity.id])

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
                for cls in never_held():
                    if cls in encoded[-1]:
                        self.spawning.not_held |= dict.fromkeys(blueprint.ids, cls._why_not_held)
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
            for field in tying().get(cls, ()):
                field.check(self, values.get(field.name, 0))
        except InputError as error:
            raise error.inside(cls._key) from None

    def attach(self, cls: type[Component], arrivals: Sequence[Arrival]) -> None:
        cls._attached(self, arrivals)
        if cls in tying():
            self._tie(cls, [slot for slots, _ in arrivals for slot in slots])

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
        _check_company([*encoded, *with_bits(self.state.entities[slot].components)] if slot else encoded)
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


def _check_company(classes: Collection[type[Component]]) -> None:
    for cls in classes:
        for other in classes if cls._excludes else ():
            if other._bit & cls._excludes:
                raise BadValueError(f"an entity cannot have both {cls.__name__} and {other.__name__} components")


@from_registry
def _vetted(cls: type[Component]) -> list[str]:
    return [name for name, field in cls._fields.items() if field.vetted]
