"""Which entities exist, and where their rows are. It is the host of every live handle."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.motions import Motion, MotionLibrary
from ecs_physics.ecs.arrays import Arrays
from ecs_physics.ecs.baked_fields import BakedField, MaterialField, MotionField, ShapeField
from ecs_physics.ecs.changes import Changes
from ecs_physics.ecs.component import Component, Encoded, is_component_class
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Spawning
from ecs_physics.ecs.packing import Packing
from ecs_physics.ecs.registry import COMPONENTS, fields_of_kind, never_held, with_hook, with_implied
from ecs_physics.ecs.state import ENTITY_ID, REBUILD, State
from ecs_physics.ecs.user_tables import UserTables
from ecs_physics.geometry.shapes.copies import ScalingLibrary
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.library import Rows
from ecs_physics.kernel.tables import BY_SLOT, PER_SLOT, Slots, Table, tables_in
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, UnknownNameError


class Directory(Changes):
    def __init__(self, derive: Kernel[[State]]) -> None:
        super().__init__()
        self.library = ScalingLibrary(self.state.geometry)
        self.materials = self.library.materials
        self.motions = MotionLibrary(self.state.motions)
        self.time_groups: dict[str, int] = {}  # their rows in `time_scales`
        self.layers: dict[str, int] = {}
        self.world: Callable[[], Any] = lambda: None
        """A weak reference."""
        self.stepping = False
        self.alpha = 1.0
        self.moment = 0
        """It rises whenever stages have run since Python last could."""
        self.derive = derive
        """Works out the mass and bounds of edited bodies."""
        self.reshaping: Any = None
        """The functions that edit a collider's shape in place. Each takes this and a slot first."""

        self.slots: dict[int, int] = {}  # by id
        self.ids: dict[str, int] = {}  # by name
        self.names: dict[int, str] = {}  # by id
        self.data: dict[int, Any] = {}  # by id
        self.handles: dict[int, Entity] = {}  # by id; made on demand
        self.before_snapshot: dict[int, Callable[[], None]] = {}
        """Each brings in the changes that wait outside the world, before a snapshot is taken or restored."""
        self.after_restore: dict[int, Callable[[], None]] = {}
        self.arrays = Arrays(self)
        self.user_tables = UserTables(self)
        self.spawning = Spawning()
        self.dependants: dict[int, set[tuple[int, type[Component]]]] = {}
        """For the id of each body, the entities and components that are tied to it. `Ties` keeps it."""
        self._moved_dt = 0.0
        self._declared = self.state._fields()
        self._members = 0  # of the state, when `_tables` was made
        self._tables: dict[str, Table[Any]] = {}
        self._per_slot: list[Table[Any]] = []
        self._defaults: dict[type[Component], NDArray[Any]] = {}
        self._packings: dict[type[Component], Packing] = {}
        self.adopt_members()

    def adopt_members(self) -> None:
        """Give memory to the tables that were declared since the last call."""
        if self._members != len(self._declared):
            self._tables = dict(tables_in(self.state))
            self._per_slot = [table for table in self._tables.values() if {PER_SLOT, BY_SLOT} & {*table.notes}]
            self._per_slot += self.user_tables.indices()
            for table in self._per_slot:
                table.reserve(len(self.state.entities.data))
            self._members = len(self._declared)

    @property
    def tables(self) -> dict[str, Table[Any]]:
        """All of the state's, by their dotted paths."""
        self.adopt_members()
        return self._tables

    def settle(self) -> None:
        if self.state.underived.count:
            self.derive(self.state)

    @property
    def time(self) -> float:
        clock = self.state.clock
        return clock.origin_time + (clock.step_count - clock.origin_step) * self.dt

    @property
    def dt(self) -> float:
        """That of the running step, or else of the next."""
        clock = self.state.clock
        return self._moved_dt if clock.origin_step > clock.step_count else clock.origin_dt

    def change_dt(self) -> None:
        """Follow the setting. A step that has made its move keeps its length."""
        clock, dt = self.state.clock, self.state.settings.dt
        finished, self._moved_dt = clock.step_count + self.moved, self.dt
        clock.origin_time += (finished - clock.origin_step) * clock.origin_dt
        clock.origin_step = finished
        clock.unstepped *= min(1.0, dt / clock.origin_dt)
        clock.origin_dt = dt

    def reserve(self, slots: int) -> None:
        if slots > len(self.state.entities.data):
            for table in self._per_slot:
                table.reserve(slots)

    def vet(self, slot: int, proposed: Encoded) -> None:
        """Refuse stored values that are fine alone, but not together with the entity's others."""
        for cls in with_hook("_check_entity"):
            if cls in proposed or (slot and cls._has(self, slot)):
                cls._check_entity(self, slot, proposed)

    def check_may_be_held(self, identity: int, *path: str | int) -> None:
        """For an entity that a joint, a team or an attachment names. It may be one that is being spawned."""
        if identity in self.spawning.not_held:
            raise BadValueError(self.spawning.not_held[identity], *path)
        for cls in never_held() if identity in self.slots else ():
            if cls._has(self, self.slots[identity]):
                raise BadValueError(cls._why_not_held, *path)

    def default_row(self, cls: type[Component]) -> NDArray[Any]:
        if cls not in self._defaults:
            row = np.zeros((), cls._storage(self).take(0).dtype)
            for name, field in cls._fields.items():
                if name not in cls._required and field.in_row:
                    row[name] = field.encode(self, field.default)
            self._defaults[cls] = row
        return self._defaults[cls]

    def packing(self, cls: type[Component]) -> Packing:
        if cls not in self._packings:
            self._packings[cls] = Packing(self, cls, self.default_row(cls))
        return self._packings[cls]

    def differing(self, cls: type[Component], slot: int) -> list[Field[Any]]:
        """The fields of an entity's component that may not be at their defaults."""
        return self.packing(cls).differing(cls._storage(self).get_bytes(slot))

    def reset(self, slots: Slots, cls: type[Component]) -> None:
        """Give these the component at its defaults. A derived one keeps what the engine knows of the slot."""
        if not cls._is_derived:
            cls._storage(self).put(slots, self.default_row(cls))

    def give(self, slot: int, cls: type[Component]) -> None:
        """Give an entity this component and all that it implies, at their defaults, unless it has them."""
        if missing := [each for each in with_implied((cls,)) if not each._has(self, slot)]:
            for each in missing:
                self.reset(slot, each)
                self.state.entities[slot].components |= each._bit
            if cls._is_users:
                self.user_tables.gain((slot,), cls)
            else:
                self.touch(slot, REBUILD)
            self.note_change([self.state.entities[slot].id])

    def resolve(self, reference: Any) -> int:
        """The id of a living entity that is given as a handle, a name or an id."""
        if isinstance(reference, Entity):
            if reference._owner.state is not self.state:
                raise BadValueError(f"{reference!r} belongs to another world")
            reference._live_slot()
            return reference.id
        if isinstance(reference, str):
            if reference not in self.ids:
                raise UnknownNameError(f"no entity is named {reference!r}{checks.suggestion(reference, self.ids)}")
            return self.ids[reference]
        if isinstance(reference, bool) or not isinstance(reference, int | np.integer):
            raise BadTypeError(f"an entity is given by its handle, name or id, not {checks.show(reference)}")
        if int(reference) not in self.slots and int(reference) not in self.spawning.ids:
            raise UnknownNameError(f"no living entity has the id {reference}")
        return int(reference)

    def class_for(self, kind: Any) -> type[Component]:
        """The registered class for a class or a key."""
        if is_component_class(kind):
            return kind._class
        if not isinstance(kind, str):
            raise BadTypeError(f"{checks.show(kind)} is not a physics component class")
        if kind in self.user_tables.by_key:
            return self.user_tables.by_key[kind]
        known = {cls._key: cls for cls in (*COMPONENTS, *self.user_tables)}
        if kind not in known:
            raise UnknownNameError(f"this world knows no component {kind!r}{checks.suggestion(kind, known)}")
        return known[kind]

    def slot_of(self, identity: int) -> int:
        """0 if it is gone."""
        return self.slots.get(identity, 0)

    def entity(self, identity: int) -> Entity:
        if (handle := self.handles.get(identity)) is None:
            owner: Any = self
            handle = self.handles[identity] = Entity(owner, self.slots[identity], identity, self.names.get(identity))
        return handle

    def entity_at(self, slot: int) -> Entity | None:
        (identity,) = ENTITY_ID.get(self.state.entities, slot)
        return self.entity(identity) if identity in self.slots else None

    def drop_unused_shapes(self) -> None:
        """And materials and motions. Call it only when every row that was handed out is in its column."""
        if self.library.may_collect:
            self.library.collect(lambda: self._rows_in_use(ShapeField), len(self.slots))
        if self.motions.may_collect:
            self.motions.collect(lambda: self._rows_in_use(MotionField), len(self.slots))
        if self.materials.may_collect:
            events = self.state.events.used
            self.materials.free_unused([*self._material_columns(), events["material_a"], events["material_b"]])

    def _material_columns(self) -> list[NDArray[Any]]:
        slots = self.state.entities.count
        tables: list[tuple[Any, str]] = [
            (cls._storage(self), field.name) for cls, field in fields_of_kind(MaterialField)
        ]
        return [table.data[name][:slots] for table, name in tables]  # all are dense

    def materials_in_use(self) -> dict[int, Material]:
        """Those that components name, by number."""
        if not self.state.geometry.materials.count:
            return {}
        numbers = np.flatnonzero(np.bincount(np.concatenate(self._material_columns()))).tolist()
        return {number: self.materials.by_number[number] for number in numbers if number}

    def adopt_materials(self, materials: Mapping[int, Material]) -> None:
        """The columns hold the numbers that these had in a snapshot."""
        numbers = np.zeros(max(materials) + 1, np.int32)
        numbers[list(materials)] = self.materials.numbers_of(tuple(materials.values()))
        for column in self._material_columns():
            column[:] = numbers[column]

    def count_users(self, shape: int) -> int:
        """How many fields name a row of the library of shapes."""
        return int(np.count_nonzero(self._rows_in_use(ShapeField) == shape))

    def arrange_libraries(self, shapes: Sequence[Shape | None] | None, motions: Sequence[Motion | None] | None) -> None:
        """The columns hold places in these lists. For `None`, they hold the library's rows already."""
        for kind, rows in ((ShapeField, self.library.arrange(shapes)), (MotionField, self.motions.arrange(motions))):
            if rows is not None:
                self._renumber(kind, rows)

    def _renumber(self, kind: type[BakedField[Any]], rows: Rows) -> None:
        for cls, field in fields_of_kind(kind):
            slots, places = self._references(cls, field)
            cls._storage(self).set(field.name, slots, rows[places] + field.offset)

    def _rows_in_use(self, kind: type[BakedField[Any]]) -> Rows:
        return np.concatenate([self._references(cls, field)[1] for cls, field in fields_of_kind(kind)])

    def _references(self, cls: type[Component], field: BakedField[Any]) -> tuple[Rows, Rows]:
        """The slots whose field names a row of a library, and those rows."""
        slots = cls._holders(self)
        rows = cls._storage(self).get(field.name, slots) - field.offset
        return slots[rows >= 0], rows[rows >= 0]
