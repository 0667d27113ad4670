"""Spawning and despawning, and adding and removing components. Each checks everything before it changes anything."""

import copy
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecs_physics.components import chains
from ecs_physics.components.character import Character
from ecs_physics.components.joint import Joint
from ecs_physics.components.mover import Mover
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.team import CYCLE, Team, check_parent
from ecs_physics.dynamics.body import teleport
from ecs_physics.dynamics.joints import Winding
from ecs_physics.ecs.component import BODY, JOINT, MOVING, REBUILD, TEAM, Component
from ecs_physics.ecs.directory import Directory
from ecs_physics.ecs.entity import COMPONENTS, C, Entity, component_class
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError, show

MOST_ENTITIES = 2**24
Encoded = dict[type[Component], dict[str, Any]]


@dataclass(slots=True)
class Blueprint:
    """One entity, or several alike. Array-valued fields have a row for each of `ids`."""

    components: Sequence[Component]
    ids: Sequence[int]
    names: Sequence[str] = ()
    data: Any = None
    many: bool = False


class Store(Directory):
    def __init__(self) -> None:
        super().__init__()
        self.departed: dict[int, Entity] = {}
        """Despawned entities that the last call's events may name."""
        self.departing: dict[int, Entity] = {}
        """Those that the next step will send end events for."""
        self.buried = weakref.WeakValueDictionary[tuple[int, str | None], Entity]()
        """By id and name: the dead handles that users still hold, which a restore may bring back to life."""
        self.buried_components = weakref.WeakValueDictionary[tuple[int, str | None, type], Component]()
        self._joints: dict[int, set[int]] = {}  # for the id of each body, those of its joints

    def new_ids(self, count: int) -> range:
        """The ids that the next entities will get."""
        if len(self.slots) + count > MOST_ENTITIES:
            raise BadValueError(f"a world holds at most {MOST_ENTITIES} entities")
        return range(self.state.clock.next_id, self.state.clock.next_id + count)

    def spawn(self, blueprints: Sequence[Blueprint]) -> None:
        """An error's path starts with the index of the blueprint."""
        self.drop_unused_shapes()
        ids = [identity for blueprint in blueprints for identity in blueprint.ids]
        self.coming = set(ids)
        try:
            encoded = self._check(blueprints)
        finally:
            self.coming = range(0)
        if not ids:
            return
        slots = self._take_slots(len(ids))
        if len(blueprints) > 1:  # in the order of the ids, so that it does not matter how they were grouped
            slots = np.array(slots)[np.argsort(np.argsort(ids))].tolist()
        self.slots.update(zip(ids, slots, strict=True))
        self.state.entities.data["id"][slots] = ids
        self.state.clock.next_id = max(self.state.clock.next_id, max(ids) + 1)
        self._write(blueprints, encoded, slots)
        self.arrays._reset(slots)
        for blueprint in blueprints:
            self.ids.update(zip(blueprint.names, blueprint.ids, strict=False))
            self.names.update(zip(blueprint.ids, blueprint.names, strict=False))
            if blueprint.data is not None:
                self.data.update((each, copy.deepcopy(blueprint.data)) for each in blueprint.ids[1:])
                self.data[blueprint.ids[0]] = blueprint.data
        teams = [
            (each, one[Team]) for plan, one in zip(blueprints, encoded, strict=True) if Team in one for each in plan.ids
        ]
        self._link([(self.slots[identity], values) for identity, values in teams])
        Mover._changed(self, slots)
        Character._changed(self, slots)
        self._tie(
            [
                self.slots[each]
                for plan, one in zip(blueprints, encoded, strict=True)
                if Joint in one
                for each in plan.ids
            ]
        )
        self.note_change(ids)

    def adopt(self, entity: Entity, component: Component) -> None:
        """Make a component the entity's handle. One that serves another entity already was only a template."""
        cls = component_class(component)
        if component._host is None:
            component._host, component._slot = self, entity._slot
            entity._handles[cls] = component
        else:
            entity._component(cls)

    def despawn(self, entity: Entity) -> None:
        slot, identity = entity._live_slot(), entity.id
        self._strip(slot, self.state.entities[slot].components)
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
            has = self.state.entities[slot].components
            for cls in (cls for cls in COMPONENTS if cls._bit & has):
                if handle := self.buried_components.pop((entity.id, entity.name, cls), None):
                    entity._handles[cls] = handle
            if entity._last_data is not None:
                self.data[entity.id], entity._last_data = entity._last_data, None
        entity._slot, self.handles[entity.id] = slot, entity
        for handle in entity._handles.values():
            handle._slot = slot

    def index_joints(self, joints: Sequence[Sequence[int]]) -> None:
        """From the id of each joint and of its two bodies."""
        self._joints = {}
        for joint, *bodies in joints:
            for body in filter(None, bodies):
                self._joints.setdefault(body, set()).add(joint)

    def add_component(self, entity: Entity, component: Component) -> None:
        slot, cls = entity._live_slot(), component_class(component)
        if entity._handles.get(cls) is component:
            return
        self.drop_unused_shapes()
        values = self._encode(Blueprint([component], [entity.id]), slot)[cls]
        if cls is Joint:
            self._check_joint(values, set())
            self._untie(slot)
        if cls is Team and values.get("parent"):
            check_parent(self, slot, self.slots[values["parent"]])
        self.release(entity, cls)
        self.give(slot, cls._bit)
        for name, field in cls._fields.items():
            if name not in ("parent", "master"):
                stored = values[name] if name in values else field.encode(self, field.default)
                self.table(cls._row).data[name][slot] = stored
        self._tie([slot]) if cls is Joint else cls._changed(self, slot)
        self.touch(slot, REBUILD)
        if cls is Team:
            chains.enrol(self, slot)
            if self.state.teams[slot].master != slot:
                chains.detach(self, slot)
            self._link([(slot, values)])
        self.adopt(entity, component)
        self.note_change([entity.id])

    def remove_component(self, entity: Entity, cls: type[C]) -> C:
        slot = entity._live_slot()
        if cls not in COMPONENTS:
            raise BadTypeError(f"{show(cls)} is not a physics component class")
        handle, has = entity._component(cls), self.state.entities[slot].components
        if handle is None:
            raise BadValueError(f"{entity!r} has no {cls.__name__}")
        if cls._bit & BODY and (cls is not COMPONENTS[0] or has & ~JOINT != BODY):
            raise BadValueError(f"every body has a {cls.__name__}; remove the rest, and then the Transform")
        bits = BODY if cls._bit & BODY else cls._bit
        for each in COMPONENTS:
            if each._bit & bits:
                self.release(entity, each)
        self._strip(slot, bits)
        return handle

    def release(self, entity: Entity, cls: type[Component]) -> None:
        if (handle := entity._handles.pop(cls, None)) is not None:
            handle._given = handle._values()
            handle._host = None
            handle._slot = 0

    def _strip(self, slot: int, bits: int) -> None:
        state = self.state
        if bits & BODY:
            for joint in sorted(self._joints.get(state.entities[slot].id, ())):
                carrier = self.entity(joint)
                if not state.entities[carrier._slot].components & BODY:
                    self.despawn(carrier)
                elif carrier._slot != slot or not bits & JOINT:  # a body outlives a joint that was added to it
                    self.remove_component(carrier, Joint)
        if bits & JOINT:
            self._untie(slot)
        if bits & TEAM:
            chains.leave(self, slot)
        for cls in COMPONENTS:
            if cls._bit & bits & ~BODY:
                self.table(cls._row).data[slot] = 0
        if bits & MOVING and not state.entities[slot].components & ~bits & MOVING:
            state.forces.data[slot] = state.velocities.data[slot] = 0
        state.entities[slot].components &= ~bits
        self.touch(slot, REBUILD)
        self.note_change([state.entities[slot].id])

    def _check(self, blueprints: Sequence[Blueprint]) -> list[Encoded]:
        encoded = []
        names = set()
        parents = dict[int, int]()
        for index, blueprint in enumerate(blueprints):
            try:
                for name in blueprint.names:
                    if name in names or name in self.ids:
                        raise BadValueError(f"the name {name!r} is taken", "name")
                    names.add(name)
                encoded.append(self._encode(blueprint, 0))
                if parent := encoded[-1].get(Team, {}).get("parent"):
                    for identity in blueprint.ids:
                        _refuse_cycle(parents, identity, parent)
            except InputError as error:
                raise error.inside(index) from None
        if any(Joint in one for one in encoded):
            plans = zip(blueprints, encoded, strict=True)
            bodies = {each for plan, one in plans if any(cls._is_body for cls in one) for each in plan.ids}
            for index, one in enumerate(encoded):
                try:
                    if Joint in one:
                        self._check_joint(one[Joint], bodies)
                except InputError as error:
                    raise error.inside(index) from None
        return encoded

    def _check_joint(self, values: dict[str, Any], new_bodies: set[int]) -> None:
        pairs = np.broadcast(values.get("a", 0), values.get("b", 0))
        for index, (a, b) in enumerate(pairs):
            row = (index,) * pairs.ndim
            if a == b:
                raise BadValueError("cannot tie a body to itself" if a else "needs a body `a`", "joint", *row)
            for end, body in (("a", int(a)), ("b", int(b))):
                if body and body not in new_bodies and not self.state.entities[self.slot_of(body)].components & BODY:
                    raise BadValueError("must be a body, but that entity has no transform", "joint", end, *row)

    def _tie(self, slots: list[int]) -> None:
        for slot in slots:
            Joint._changed(self, slot)
            for body in filter(None, (self.state.joints[slot].a, self.state.joints[slot].b)):
                self._joints.setdefault(body, set()).add(self.state.entities[slot].id)

    def _untie(self, slot: int) -> None:
        self.state.joint_constraints[slot].winding = Winding(0.0, 0.0)
        for body in filter(None, (self.state.joints[slot].a, self.state.joints[slot].b)):
            self._joints[body].discard(self.state.entities[slot].id)
            if not self._joints[body]:
                del self._joints[body]

    def _encode(self, blueprint: Blueprint, slot: int) -> Encoded:
        encoded: Encoded = {}
        for component in blueprint.components:
            cls = component_class(component)
            if cls in encoded:
                raise BadValueError(f"an entity can have only one {cls.__name__}")
            given = component._values()
            if any(name not in given for name in cls._required):
                component._live_host()
            try:
                cls._check_together(given)
            except InputError as error:
                raise error.inside(cls._key) from None
            encoded[cls] = {name: self._encode_field(cls, name, plain, blueprint) for name, plain in given.items()}
        if (team := encoded.get(Team, {})).get("parent") and team.get("master"):
            raise BadValueError("give a parent or a master, not both", "team")
        proposed = {"kinematic": False} if RigidBody in encoded else {}
        proposed |= {"walks": True} if Character in encoded else {}
        for values in encoded.values():
            proposed |= values
        self.vet(slot, proposed)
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

    def _write(self, blueprints: Sequence[Blueprint], encoded: list[Encoded], slots: list[int]) -> None:
        """Column by column, so that a scene of many separate entities costs few NumPy calls."""
        bits: list[int] = []
        columns: dict[tuple[type[Component], str], tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        batches: list[tuple[tuple[type[Component], str], tuple[Any, Any]]] = []
        for blueprint, components in zip(blueprints, encoded, strict=True):
            own = slots[len(bits) : len(bits) + len(blueprint.ids)]
            bits += [sum(cls._bit for cls in components) | BODY * any(cls._is_body for cls in components)] * len(own)
            for cls, values in components.items():
                for name, stored in values.items():
                    if name in ("parent", "master"):
                        continue
                    if blueprint.many or stored is np.nan:
                        batches.append(((cls, name), (own, stored)))
                    else:
                        columns[cls, name][0].append(own[0])
                        columns[cls, name][1].append(stored)
        every, has = np.array(slots), np.array(bits)
        self.state.entities.data["components"][every] = has
        for cls in COMPONENTS:
            if cls._fields:
                self.reset(every[has & cls._bit != 0], cls)
        for (cls, name), (where, column) in (*columns.items(), *batches):
            self.table(cls._row).data[name][where] = column
        teleport(self, every)
        self.touch(every, REBUILD)

    def _link(self, members: list[tuple[int, dict[str, Any]]]) -> None:
        """Binds come before joins, so that the order of entities in a scene does not decide who is in a team."""
        for slot, values in members:
            chains.enrol(self, slot)
            if values.get("parent"):
                chains.bind(self, slot, self.slots[values["parent"]])
        for slot, values in members:
            if values.get("master"):
                chains.join(self, slot, self.slots[values["master"]])


def _refuse_cycle(parents: dict[int, int], child: int, parent: int) -> None:
    """Note a new entity's parent. Only new entities can form a cycle, as no old one is bound to a new one."""
    ancestor = parent
    while ancestor != child and ancestor in parents:
        ancestor = parents[ancestor]
    if ancestor == child:
        raise BadValueError(CYCLE, "team", "parent")
    parents[child] = ancestor
