"""A digest of what a world is, whatever its tables' sizes and wherever its rows happen to lie."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.registry import COMPONENTS
from ecs_physics.ecs.state import SLEEP
from ecs_physics.ecs.store import Store


def _canonical(array: NDArray[Any]) -> bytes:
    if array.dtype.kind == "f":
        array = np.nan_to_num(array + 0.0, nan=-np.inf)  # one zero, and one way to say "unset"
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


def hash_state(store: Store) -> str:
    store.adopt_members()
    state, digest = store.state, hashlib.sha256()
    slots = np.array([store.slots[identity] for identity in sorted(store.slots)], np.intp)
    entities = state.entities.data[slots]
    columns = [np.array([store.step_count, store.time]), entities["id"], entities["components"]]
    columns += [state.bodies.data["row"][slots] > 0, entities["edits"] > 0]
    for cls in COMPONENTS:
        has = cls._has(store, slots)
        if not cls._bit and has.any():  # one that is merely registered changes nothing
            columns += [np.array(cls._key.encode()), has]
        rows = cls._storage(store).take(slots[has])
        for name, field in cls._fields.items():
            if not field.is_later:
                columns.append(field.for_hash(store, rows[name]))
            elif _canonical(rows[name]) != _canonical(store.default_row(cls)[name]) * len(rows):
                columns += [np.array(name.encode()), field.for_hash(store, rows[name])]
    if (dozing := entities["edits"] & SLEEP != 0).any():
        columns += [np.array(b"dozing"), dozing]
    if entities["parked"].any():
        columns += [np.array(b"parked"), entities["parked"]]
    for own in store.user_tables.in_use():
        has = own._has(store, slots)
        rows = own._storage(store).take(slots[has])
        columns += [np.array(own._key.encode()), has]
        for spec in sorted(own._specs):  # by name, so that a class may reorder its fields
            label = np.array(f" {spec.name} {spec.label}".encode())
            columns += [label, own._fields[spec.name].for_hash(store, rows[spec.name])]
    for column in columns:
        digest.update(_canonical(column))
    for name, array in sorted(store.arrays.items()):
        # A restore leaves a later array at its default, and must still give the snapshot's hash.
        if (rows := _canonical(array._by_slot[slots])) != _canonical(array._default) * len(slots):
            digest.update(name.encode() + rows)
    return digest.hexdigest()[:32]
