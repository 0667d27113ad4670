"""The entities that have some components and lack others, kept up to date at a cost that follows the changes."""

import bisect
import struct
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.state import COMPONENT_BITS, SLEEP, EntityRow, State
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.sparse import Sparse

Numbers = NDArray[np.int64]
Classes = Sequence[type[Component]]
_FEW = 48  # changes; going through them one by one costs about as much as NumPy's fixed price
_PARKED, _pack = Cell(EntityRow, "parked"), struct.Struct("=q").pack


def are_awake(state: State, slots: Numbers) -> NDArray[np.bool_]:
    """`touching.is_awake`, for many."""
    edits = state.entities.data["edits"][slots]
    return np.asarray((edits & SLEEP == 0) & (edits | state.bodies.data["row"][slots] != 0))


def _joined(parts: list[Any]) -> Numbers:
    return np.frombuffer(b"".join(parts), np.int64)


class Matches:
    """`ids` ascend, and `slots` go with them. Both are replaced, never changed, so they may be handed out."""

    def __init__(self, host: Any, having: Classes, without: Classes, enabled: bool | None, bits: int = 0) -> None:
        """`bits` are those of further components that they must have."""
        self._host = weakref.proxy(host)
        self._having, self._without, self._enabled = having, without, enabled
        self._bits = bits
        self._revision = -1
        self.ids = self.slots = np.zeros(0, np.int64)

    def current(self) -> "Matches":
        if self._revision != self._host.revision:
            self._update()
        return self

    def awake(self) -> Numbers:
        """The places in `ids` of those that are awake. It goes through whichever list is the shorter."""
        state = self._host.state
        if len(self.slots) <= state.awake.count + state.edited.count:
            return np.flatnonzero(are_awake(state, self.slots))
        slots = np.concatenate([state.awake.used[1:], state.edited.used])
        ids = np.unique(state.entities.data["id"][slots[are_awake(state, slots)]])
        places = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.asarray(places[self.ids[places] == ids])

    def _update(self) -> None:
        host = self._host
        host.adopt_members()
        revision, changed = host.revision, host.changed_since(self._revision)
        if changed is not None and len(changed) <= _FEW:
            self.ids, self.slots, self._revision = *self._patched(changed), revision
            return
        storages = [cls._storage(host) for cls in self._having]
        rare = min((each.holders for each in storages if isinstance(each, Sparse)), key=len, default=None)
        if changed is None or (rare is not None and len(rare) < len(changed)):
            slots = self._fitting(np.arange(host.state.entities.count) if rare is None else rare)
        else:
            touched = np.array(sorted(set(changed)), np.int64)
            fitting = self._fitting(np.array([host.slots.get(each, 0) for each in touched.tolist()], np.int64))
            places = np.searchsorted(self.ids, touched)
            listed = np.searchsorted(self.ids, touched, side="right") > places
            slots = np.concatenate([np.delete(self.slots, places[listed]), fitting])
        ids = host.state.entities.data["id"][slots]
        order = np.argsort(ids, kind="stable")  # they are nearly in order, which this sort is quick at
        ids, slots = ids[order].view(np.int64), slots[order].astype(np.int64)
        ids.flags.writeable = slots.flags.writeable = False
        self.ids, self.slots, self._revision = ids, slots, revision

    def _patched(self, changed: list[int]) -> tuple[Numbers, Numbers]:
        """The same arrays, if none of the changes bears on them."""
        ids, slots, done = self.ids.data, self.slots.data, 0
        new_ids: list[Any] = []
        new_slots: list[Any] = []
        for identity in sorted(set(changed)):
            slot, place = self._slot_if_fitting(identity), bisect.bisect_left(ids, identity)
            listed = place < len(ids) and ids[place] == identity
            if slot != (slots[place] if listed else 0):
                new_ids += ids[done:place], _pack(identity) if slot else b""
                new_slots += slots[done:place], _pack(slot) if slot else b""
                done = place + listed
        if not new_ids:
            return self.ids, self.slots
        return _joined([*new_ids, ids[done:]]), _joined([*new_slots, slots[done:]])

    def _slot_if_fitting(self, identity: int) -> int:
        host = self._host
        slot: int = host.slots.get(identity, 0)
        entities = host.state.entities
        if not slot or COMPONENT_BITS.get(entities, slot)[0] & self._bits != self._bits:
            return 0
        if self._enabled is not None and _PARKED.get(entities, slot)[0] == self._enabled:
            return 0
        for cls in self._having:
            if not cls._has(host, slot):
                return 0
        for cls in self._without:
            if cls._has(host, slot):
                return 0
        return slot

    def _fitting(self, slots: NDArray[Any]) -> NDArray[Any]:
        host, rows = self._host, self._host.state.entities.data[slots]
        fits = (rows["id"] != 0) & ~rows["despawned"] & (rows["components"] & self._bits == self._bits)
        if self._enabled is not None:
            fits &= rows["parked"] != self._enabled
        for cls in self._having:
            fits &= cls._has(host, slots)
        for cls in self._without:
            fits &= ~cls._has(host, slots)
        return np.asarray(slots[fits])
