"""From ids to slots, for the systems that follow references or read events: a hash table with linear probing.

It holds only slots, and a slot counts only while its entity has the id. So nothing is ever taken out.
"""

import numpy as np

from ecs_physics.ecs.state import State
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.tables import Table
from ecs_physics.schedule.compiled.rows import Run

_GOLDEN = 0x61C8864680B583EB  # 2⁶⁴ / φ², for Fibonacci hashing


@helper
def _probe(state: State, table: Table[int], identity: int) -> int:
    """The place that has the id, or else an empty one."""
    place = (identity * _GOLDEN >> 32) & (table.capacity - 1)
    while table[place] and state.entities[table[place]].id != identity:
        place = (place + 1) & (table.capacity - 1)
    return place


@helper
def slot_of(state: State, run: Run, identity: int) -> int:
    """0 if it is gone."""
    slot = run.by_id[_probe(state, run.by_id, identity)] if identity else 0
    return 0 if state.entities[slot].despawned else slot


@kernel
def enter_slots(state: State, run: Run, slots: int, count: int) -> None:
    for index in range(count):
        slot = peek(slots + 8 * index)
        place = _probe(state, run.by_id, state.entities[slot].id)
        run.by_id.count += run.by_id[place] == 0
        run.by_id[place] = slot


def update_lookup(store: Store, run: Run, revision: int) -> None:
    """Catch up from that revision. The table is made anew before it is half full."""
    table, changed = run.by_id, store.changed_since(revision)
    if changed is None or 2 * (table.count + len(changed)) > table.capacity:
        table.resize(16 << (len(store.slots) // 4).bit_length())
        table.data[:] = table.count = 0
        changed = list(store.slots)
    slots = np.array([store.slots[identity] for identity in changed if identity in store.slots], np.int64)
    enter_slots(store.state, run, slots.ctypes.data, len(slots))
