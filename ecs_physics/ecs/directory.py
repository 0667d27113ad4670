"""Which entities exist, where their rows are, and what has been edited. It is the host of every live handle."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.character import CANNOT_CROUCH
from ecs_physics.components.collider import Collider
from ecs_physics.components.team import Link
from ecs_physics.dynamics.motions import MotionLibrary
from ecs_physics.ecs.arrays import Arrays
from ecs_physics.ecs.component import (
    BODY,
    CHARACTER,
    COLLIDER,
    JOINT,
    MOVER,
    REBUILD,
    RIGID_BODY,
    UNDERIVED,
    Component,
    Slots,
)
from ecs_physics.ecs.entity import COMPONENTS, Entity
from ecs_physics.ecs.state import new_state
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, CONE, CYLINDER, MESH, PLANE
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.kernel.tables import PER_SLOT, R, RowLayout, Table, layout_of, tables_in
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, UnknownNameError

_NEVER_DYNAMIC = {
    PLANE: "a plane has no finite mass, so its body must be static or kinematic",
    MESH: "a mesh or height field has no inside, so it cannot be dynamic; use a hull, or a compound of convex shapes",
}


class Directory:
    def __init__(self) -> None:
        self.state = new_state()
        self.library = ShapeLibrary(self.state.geometry)
        self.motions, self.settings = MotionLibrary(self.state.motions), self.state.settings
        self.time_groups: dict[str, int] = {}  # their rows in `time_scales`
        self.layers: dict[str, int] = {}
        self.world: Callable[[], Any] = lambda: None
        """A weak reference."""
        self.stepping = False
        self.alpha = 1.0
        self.rebuilt = False
        """Set by any edit that may call for more kernels."""
        self.settle: Callable[[], None] = lambda: None
        """Derives the mass and bounds of edited bodies. The world supplies it, as it needs a kernel."""

        self.slots: dict[int, int] = {}  # by id
        self.ids: dict[str, int] = {}  # by name
        self.names: dict[int, str] = {}  # by id
        self.data: dict[int, Any] = {}  # by id
        self.handles: dict[int, Entity] = {}  # by id; made on demand
        self.journals: dict[int, set[int]] = {}
        """Each is given the id of every entity that comes, goes, or gains or loses a component."""
        self.before_snapshot: dict[int, Callable[[], None]] = {}
        """Each brings in the changes that wait outside the world, before a snapshot is taken or restored."""
        self.after_restore: dict[int, Callable[[], None]] = {}
        self.arrays = Arrays(self)
        self.coming: range | set[int] = range(0)
        """The ids of entities about to be spawned, which references may name already."""

        tables = [table for _, table in tables_in(self.state)]
        self._per_entity = [table for table in tables if PER_SLOT in table.notes]
        self._by_row = {table._item.cls: table for table in tables if isinstance(table._item, RowLayout)}
        self._defaults = {cls: self._default_row(cls) for cls in COMPONENTS}
        self._body_slots: NDArray[np.intp] | None = None

    def _default_row(self, cls: type[Component]) -> NDArray[Any]:
        row = np.zeros((), layout_of(cls._row).dtype)
        for name, field in cls._fields.items():
            if name not in cls._required and not isinstance(field, Link):
                row[name] = field.encode(self, field.default)
        return row

    @property
    def step_count(self) -> int:
        return self.state.clock.step_count

    @property
    def time(self) -> float:
        clock = self.state.clock
        return clock.origin_time + (clock.step_count - clock.origin_step) * clock.origin_dt

    def table(self, row: type[R]) -> Table[R]:
        return self._by_row[row]

    def reserve(self, slots: int) -> None:
        if slots > len(self.state.entities.data):
            for table in self._per_entity:
                table.reserve(slots)

    def touch(self, slots: Slots, edit: int) -> None:
        """Note an edit, for the next step to catch up with. `slots` has no repeats."""
        state, edits = self.state, self.state.entities.data["edits"]
        if edit & REBUILD:
            edit, self.rebuilt = edit | UNDERIVED, True
        if isinstance(slots, int):
            before = edits.item(slots)
            if not before:
                state.edited.append(slots)
            if edit & ~before & UNDERIVED:
                state.underived.append(slots)
        else:
            slots = np.asarray(slots)
            before = edits[slots]
            state.edited.extend(slots[before == 0])
            state.underived.extend(slots[edit & ~before & UNDERIVED != 0])
        edits[slots] = before | edit

    def note_force(self, slot: int) -> None:
        self.state.forced.append(slot)

    def note_change(self, ids: list[int]) -> None:
        self._body_slots = None
        for journal in list(self.journals.values()):
            journal.update(ids)

    def vet(self, slot: int, proposed: Mapping[str, Any]) -> None:
        """Refuse stored values that are fine alone, but not together with the entity's others."""
        if proposed.keys().isdisjoint(("shape", "kinematic", "walks", "crouch")):
            return
        state = self.state
        has = state.entities[slot].components
        shape = proposed.get("shape", state.colliders[slot].shape if has & COLLIDER else None)
        kinematic = proposed.get("kinematic", state.rigid_bodies[slot].kinematic or not has & RIGID_BODY)
        if "walks" in proposed or has & CHARACTER:
            kinematic = False
            crouches = proposed.get("crouch", "walks" not in proposed and state.characters[slot].crouch)
            kinds = state.geometry.shapes.data["kind"][[] if shape is None else shape]
            if np.any(np.isin(kinds, (CAPSULE, BOX, CYLINDER, CONE), invert=True) & crouches):
                raise BadValueError(CANNOT_CROUCH)
        for kind, cause in _NEVER_DYNAMIC.items() if shape is not None and not np.all(kinematic) else ():
            if np.any((state.geometry.shapes.data["kind"][shape] == kind) > np.asarray(kinematic)):
                raise BadValueError(cause, *(() if slot else ("collider", "shape")))

    def reset(self, slots: Slots, cls: type[Component]) -> None:
        self.table(cls._row).data[slots] = self._defaults[cls]

    def give(self, slot: int, bit: int) -> None:
        """Make an entity a body with this component, at its defaults, unless it has it."""
        entity = self.state.entities[slot]
        if missing := (bit | (0 if bit == JOINT else BODY)) & ~entity.components:
            for cls in COMPONENTS:
                if cls._bit & missing and cls._fields:
                    self.reset(slot, cls)
            entity.components |= missing
            self.touch(slot, REBUILD)
            self.note_change([entity.id])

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
        if int(reference) not in self.slots and int(reference) not in self.coming:
            raise UnknownNameError(f"no living entity has the id {reference}")
        return int(reference)

    def slot_of(self, identity: int) -> int:
        """0 if it is gone."""
        return self.slots.get(identity, 0)

    def entity(self, identity: int) -> Entity:
        if (handle := self.handles.get(identity)) is None:
            owner: Any = self
            handle = self.handles[identity] = Entity(owner, self.slots[identity], identity, self.names.get(identity))
        return handle

    def entity_at(self, slot: int) -> Entity | None:
        identity = self.state.entities[slot].id
        return self.entity(identity) if identity in self.slots else None

    @property
    def body_slots(self) -> NDArray[np.intp]:
        """The slots of all entities with a transform, in the order of their ids."""
        if self._body_slots is None:
            rows = self.state.entities.used
            slots = np.flatnonzero(rows["components"] & BODY)
            self._body_slots = slots[np.argsort(rows["id"][slots], kind="stable")]
        return self._body_slots

    def rebake_shapes(self, kept: NDArray[Any] | None = None) -> None:
        """Bake the `kept` rows of the library anew, or else those in use, and forget the rest."""
        state = self.state
        slots = np.flatnonzero(state.entities.used["components"] & Collider._bit)
        colliders = state.colliders.data
        colliders["shape"][slots] += 1  # for the moment like the others, in which 0 is none
        columns = colliders["shape"], colliders["ray_mesh"], state.characters.data["standing_shape"]
        rows = np.setdiff1d(np.concatenate(columns), [0]) if kept is None else kept + 1
        moved = np.zeros(len(self.library.shapes) + 1, np.int32)
        moved[rows] = np.add(self.library.keep_only((rows - 1).tolist()), 1)
        for column in columns:
            column[:] = moved[column]
        colliders["shape"][slots] -= 1

    def drop_unused_shapes(self) -> None:
        """Shapes pile up as colliders come and go. Once there are many more than entities, bake the used ones anew."""
        state = self.state
        if self.library.is_cluttered(len(self.slots)):
            self.rebake_shapes()
        if len(self.motions.motions) > 2 * len(self.slots) + 64:
            slots = np.flatnonzero(state.entities.used["components"] & MOVER)
            rows = state.movers.data["motion"]
            used = [self.motions.motions[row] for row in rows[slots]]
            self.motions.clear()
            rows[slots] = [self.motions.add(motion) for motion in used]
