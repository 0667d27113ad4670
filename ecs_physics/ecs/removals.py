"""Despawning, and removing components. The handles that users hold outlive both."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.graveyard import Graveyard
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import BITLESS, components_at, overrides, with_bits
from ecs_physics.ecs.state import BODY, REBUILD, EntityRow, State
from ecs_physics.ecs.ties import Ties, tying
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Table
from ecs_physics.validation.checks import BadValueError

_HEAD = Cell(EntityRow, "id", "components")
_LIFE = Cell(EntityRow, "id", "components", "edits", "stepped", "despawned", "parked")
Storage = Table[Any] | Sparse[Any]


class _Plan(NamedTuple):
    """What it takes to remove some of the engine's components."""

    tying: list[type[Component]]
    before: list[Callable[[Host, int], None]]
    tables: list[Storage]
    after: list[Callable[[Host, int], None]]


class Removals(Ties):
    def __init__(self, derive: Kernel[[State]]) -> None:
        super().__init__(derive)
        self.departed: dict[int, Entity] = {}
        """Despawned entities that the last call's events may name."""
        self.departing: dict[int, Entity] = {}
        """Those that the next step will send end events for."""
        self._graveyard = Graveyard()
        self._plans: dict[tuple[type[Component], ...], _Plan] = {}
        self._cleared: dict[int, list[Storage] | None] = {}  # by the bits of an entity's components

    @property
    def buried(self) -> WeakValueDictionary[tuple[int, str | None], Entity]:
        return self._graveyard.entities

    @property
    def buried_components(self) -> WeakValueDictionary[tuple[int, str | None, type], Component]:
        return self._graveyard.components

    def despawn(self, entity: Entity) -> None:
        slot, entities = entity._slot or entity._live_slot(), self.state.entities
        if self._members != len(self._declared):
            self.adopt_members()
        _, bits, _, stepped, _, _ = _LIFE._unpack(entities._items, slot * _LIFE._stride)
        tables = self._cleared[bits] if bits in self._cleared else self._tables_to_clear(bits)
        if tables is None or BITLESS or entity._id in self.dependants:
            self._despawn_with_hooks(entity, slot, stepped)
            return
        free = self.state.free_slots._count[0]
        try:
            self._erase(entity, slot, tables, stepped, free)
        except BaseException:  # to finish after Ctrl-C is cheaper than to hold it back
            uninterrupted(self._erase)(entity, slot, tables, stepped, free)
            raise

    @uninterrupted
    def _despawn_with_hooks(self, entity: Entity, slot: int, stepped: bool) -> None:
        self._strip(slot, components_at(self, slot))
        self._erase(entity, slot, (), stepped, self.state.free_slots.count)

    def _erase(self, entity: Entity, slot: int, tables: Sequence[Storage], stepped: bool, free: int) -> None:
        """It may be broken off anywhere and run again. `free` is how many slots were free before."""
        identity, state, held = entity._id, self.state, self.user_tables.held
        for table in tables:
            if type(table) is Table:
                start = slot * table._stride
                table._items[start : start + table._stride] = table._zeros
            elif table.rows._count[0] > 1:  # type: ignore[union-attr]
                table.discard(slot)
        if slot in held:
            for cls in held[slot]:
                self.user_tables[cls].discard(slot)
            del held[slot]
        self.touch(slot, REBUILD)
        memory, start = state.entities._items, slot * _LIFE._stride
        _, _, edits, _, _, parked = _LIFE._unpack(memory, start)
        if stepped:  # the slot is freed once the next step has taken it out of the contact graph
            _LIFE._pack(memory, start, identity, 0, edits, True, True, parked)
            self.departing[identity] = entity
        else:
            _LIFE._pack(memory, start, 0, 0, edits, False, False, False)
            state.free_slots.numbers[free], state.free_slots._count[0] = slot, free + 1
        if identity in self.names:
            del self.ids[self.names[identity]], self.names[identity]
        self.slots.pop(identity, None)
        self.note_change([identity])
        self.bury(entity)

    def _tables_to_clear(self, bits: int) -> list[Storage] | None:
        """`None` if it takes more than that to despawn an entity with these components."""
        going = with_bits(bits)
        plan, names = self._plan(tuple(going)), [name for cls in going for name in cls._clears]
        hooked = plan.tying or plan.before or any(overrides(cls, "_removed") and not cls._clears for cls in going)
        self._cleared[bits] = None if hooked else [*plan.tables, *(getattr(self.state, name) for name in names)]
        return self._cleared[bits]

    def bury(self, entity: Entity) -> None:
        identity = entity._id
        if identity in self.data:
            entity._last_data = self.data[identity]
            del self.data[identity]
        self._graveyard.bury(entity)
        self.handles.pop(identity, None)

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
        identity, own = _HEAD.get(self.state.entities, slot)[0], tuple([cls for cls in going if not cls._is_users])
        if identity in self.dependants and any(cls._bit & BODY for cls in own):
            for dependant, cls in sorted(self.dependants[identity], key=lambda tie: (tie[0], tie[1]._key)):
                carrier = self.entity(dependant)
                if components_at(self, carrier._slot) == [cls]:
                    self.despawn(carrier)
                elif dependant != identity or cls not in going:  # a body outlives a joint that was added to it
                    self.remove_component(carrier, cls)
        tied, before, tables, after = self._plans.get(own) or self._plan(own)
        for cls in tied:
            self._untie(cls, slot)
        for hook in before:
            hook(self, slot)
        for table in tables:
            table.discard(slot)
        if own:
            left = _HEAD.get(self.state.entities, slot)[1] & ~sum([cls._bit for cls in own])
            _HEAD.set(self.state.entities, slot, (identity, left))
            for hook in after:
                hook(self, slot)
            self.touch(slot, REBUILD)
        for cls in going:
            if cls._is_users:
                self.user_tables[cls].discard(slot)
                self.user_tables.lose((slot,), cls)
        self.note_change([identity])

    def _plan(self, going: tuple[type[Component], ...]) -> _Plan:
        """A body's own rows stay, as the end events of its pairs still need its pose."""
        plan = self._plans[going] = _Plan(
            [cls for cls in going if cls in tying()],
            [cls._removing for cls in going if overrides(cls, "_removing")],
            [getattr(self.state, name) for cls in going if not cls._bit & BODY for name in cls._tables],
            [cls._removed for cls in going if overrides(cls, "_removed")],
        )
        return plan
