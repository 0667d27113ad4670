"""What users have changed in a world, for the step and the queries to catch up with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.field import Places
from ecs_physics.ecs.matches import Classes, Matches
from ecs_physics.ecs.state import BODY, EDITS, REBUILD, SLEEP, UNDERIVED, new_state
from ecs_physics.ecs.touching import LoadLog
from ecs_physics.kernel.tables import Slots, address_of, word_of

PENDING = REBUILD | UNDERIVED
"""With these edits, and without `SLEEP`, a slot is in all the lists that `touch` would put it in."""
_REMEMBERED = 1024
_read_edits, _write_edits, _STRIDE, _EDITS_AT = EDITS._unpack, EDITS._pack, EDITS._stride, EDITS._offset


class Changes:
    def __init__(self) -> None:
        self.state = new_state()
        self.next_id, self._step_count = word_of(self.state.clock, "next_id"), word_of(self.state.clock, "step_count")
        self.rebuilt = False
        """Set by any edit that may call for more kernels."""
        self.disturbed = False
        """Set by any edit at all, so that the scheduler can tell whether a system made one."""
        self.moved = False
        """Whether the running step has moved the bodies."""
        self.journals: dict[int, set[int]] = {}
        """Each is given the id of every entity that comes, goes, or gains or loses a component."""
        self.loads_before = LoadLog.allocate()
        self.address, self.log_address = address_of(self.state), address_of(self.loads_before)
        self.places = Places(self)
        self.revision = 0
        """How many ids `note_change` has been given."""
        self._recent: list[int] = []  # the last of those
        self._matches: dict[object, Matches] = {}
        self._bodies = Matches(self, (), (), None, BODY)

    @property
    def step_count(self) -> int:
        return self._step_count[0]

    def touch(self, slots: Slots, edit: int) -> None:
        """Note an edit, for the next step to catch up with. `slots` has no repeats."""
        if not edit:
            return
        state, self.disturbed = self.state, True
        if edit & REBUILD:
            edit, self.rebuilt = edit | UNDERIVED, True
        if isinstance(slots, int):
            (before,) = _read_edits(state.entities._items, slots * _STRIDE + _EDITS_AT)
            if (new := edit & ~before) or before & SLEEP:
                edited, underived = state.edited._count[0], state.underived._count[0]
                try:
                    if not before:
                        state.edited.append(slots)
                    if new & UNDERIVED:
                        state.underived.append(slots)
                    _write_edits(state.entities._items, slots * _STRIDE + _EDITS_AT, before & ~SLEEP | edit)
                except BaseException:  # after Ctrl-C too, the flags must say which lists have the slot
                    state.edited.count, state.underived.count = edited, underived
                    EDITS.set(state.entities, slots, (before,))
                    raise
        else:
            slots, edits = np.asarray(slots), state.entities.data["edits"]
            before = edits[slots]
            state.edited.extend(slots[before == 0])
            state.underived.extend(slots[edit & ~before & UNDERIVED != 0])
            edits[slots] = before & ~SLEEP | edit

    def note_force(self, slot: int) -> None:
        self.state.forced.append(slot)

    def load_once(self, slots: Any, loads: Any) -> None:
        """Add a system's forces and torques, six numbers for each slot."""
        once, log = self.state.forces.data["once"], self.loads_before
        if log.step != self.step_count:
            log.step, log.entries.count = self.step_count, 0
        if not self.moved:
            entries = np.zeros(len(slots), log.entries.data.dtype)
            entries["slot"], entries["once"] = slots, once[slots]
            log.entries.extend(entries)
        once[slots] += loads
        self.state.counts.never_loaded = False

    def take_back_loads(self) -> None:
        """The step is not taken, and the systems will give theirs again."""
        if self.loads_before.step == self.step_count:
            entries = self.loads_before.entries.used
            slots, firsts = np.unique(entries["slot"], return_index=True)
            self.state.forces.data["once"][slots] = entries["once"][firsts]
        self.loads_before.clear()

    def note_change(self, ids: list[int]) -> None:
        """These have come or gone, gained or lost a component, or been parked or enabled."""
        count = len(ids)  # first, as Ctrl-C can come after any call
        self._recent += ids
        self.revision += count
        if len(self._recent) > _REMEMBERED and len(self._recent) > self.state.entities._count[0]:
            self._recent = []  # looking at every entity afresh is no dearer than going through these
        if self.journals:
            for journal in list(self.journals.values()):
                journal.update(ids)

    def changed_since(self, revision: int) -> list[int] | None:
        """`None` if that was too long ago."""
        start = len(self._recent) - (self.revision - revision)
        return self._recent[start:] if start >= 0 and revision >= 0 else None

    def matches(self, having: Classes, without: Classes = (), enabled: bool | None = True) -> Matches:
        key = frozenset(having), frozenset(without), enabled
        if key not in self._matches:
            self._matches[key] = Matches(self, having, without, enabled)
        return self._matches[key]

    @property
    def body_slots(self) -> NDArray[np.intp]:
        """The slots of all entities with a transform, in the order of their ids."""
        return self._bodies.current().slots
