"""Despawning, and removing components. The handles that users hold outlive both."""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ecs_physics.ecs.changes import PENDING
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import overrides
from ecs_physics.ecs.graveyard import Graveyard
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import BITLESS, components_at, with_bits
from ecs_physics.ecs.state import BODY, REBUILD, SLEEP, EntityRow, State
from ecs_physics.ecs.ties import Ties, tying
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Table
from ecs_physics.validation.checks import BadValueError

_HEAD = Cell(EntityRow, "id", "components")
_LIFE = Cell(EntityRow, "id", "components", "edits", "stepped", "despawned", "parked")
_read_life, _write_life, _STRIDE = _LIFE._unpack, _LIFE._pack, _LIFE._stride
_PENDING_OR_ASLEEP = PENDING | SLEEP
Storage = Table[Any] | Sparse[Any]
_Clearing = tuple[list[tuple[Table[Any], int, Callable[..., None]]], list[Sparse[Any]]]
"""The dense tables, each with its stride and what zeroes a row, and the sparse ones."""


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
        self._cleared: dict[int, _Clearing | None] = {}  # by the bits of an entity's components

    @property
    def buried(self) -> WeakValueDictionary[tuple[int, str | None], Entity]:
        return self._graveyard.entities

    @property
    def buried_components(self) -> WeakValueDictionary[tuple[int, str | None, type], Component]:
        return self._graveyard.components

    def despawn(self, entity: Entity) -> None:
        slot, state = entity._slot or entity._live_slot(), self.state
        if self._members != len(self._declared):
            self.adopt_members()
        life = _read_life(state.entities._items, slot * _STRIDE)
        clearing = self._cleared.get(life[1]) or self._tables_to_clear(life[1])
        if clearing is None or BITLESS or entity._id in self.dependants:
            self._despawn_with_hooks(entity, slot)
            return
        free = state.free_slots._count[0]
        try:
            self._erase(entity, slot, clearing, life, free)
        except BaseException:  # to finish after Ctrl-C is cheaper than to hold it back
            uninterrupted(self._erase)(entity, slot, clearing, life, free)
            raise

    @uninterrupted
    def _despawn_with_hooks(self, entity: Entity, slot: int) -> None:
        self._strip(slot, components_at(self, slot))
        self._erase(entity, slot, ([], []), _LIFE.get(self.state.entities, slot), self.state.free_slots.count)

    def _erase(self, entity: Entity, slot: int, clearing: _Clearing, life: tuple[Any, ...], free: int) -> None:
        """It may be broken off anywhere and run again. `life` and the count of `free` slots are from before."""
        identity, _, edits, stepped, _, parked = life
        state = self.state
        dense, sparse = clearing
        for table, stride, clear in dense:
            clear(table._items, slot * stride)
        for storage in sparse:
            if storage.rows._count[0] > 1:
                storage.discard(slot)
        if slot in self.user_tables.held:
            for cls in self.user_tables.held[slot]:
                self.user_tables[cls].discard(slot)
            del self.user_tables.held[slot]
        if edits & _PENDING_OR_ASLEEP == PENDING:
            self.disturbed = self.rebuilt = True
        else:
            self.touch(slot, REBUILD)
            edits = edits & ~SLEEP | PENDING
        if stepped:  # the slot is freed once the next step has taken it out of the contact graph
            _write_life(state.entities._items, slot * _STRIDE, identity, 0, edits, True, True, parked)
            self.departing[identity] = entity
        else:
            _write_life(state.entities._items, slot * _STRIDE, 0, 0, edits, False, False, False)
            state.free_slots.numbers[free], state.free_slots._count[0] = slot, free + 1
        if identity in self.names:
            del self.ids[self.names[identity]], self.names[identity]
        self.slots.pop(identity, None)
        self.note_change([identity])
        self.bury(entity)

    def _tables_to_clear(self, bits: int) -> _Clearing | None:
        """`None` if it takes more than that to despawn an entity with these components."""
        if bits not in self._cleared:
            going = with_bits(bits)
            plan, names = self._plan(tuple(going)), [name for cls in going for name in cls._clears]
            hooked = plan.tying or plan.before or any(overrides(cls, "_removed") and not cls._clears for cls in going)
            tables = [*plan.tables, *(getattr(self.state, name) for name in names)]
            dense = [
                (each, each._stride, Struct(f"{each._stride}x").pack_into) for each in tables if type(each) is Table
            ]
            self._cleared[bits] = None if hooked else (dense, [each for each in tables if isinstance(each, Sparse)])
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
        for other in components_at(self, slot):
            if cls in other._needs:
                raise BadValueError(f"the {other.__name__} of {entity!r} needs its {cls.__name__}; remove that first")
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
