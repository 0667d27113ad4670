"""A world's tables in a snapshot. It describes their fields, so any release can read them by name.

The lasting tables hold what the world is. The working tables hold contacts, islands and BVHs: a release that gives
those another meaning builds them anew. A sparse table that the world has never used is left out.
"""

import functools
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.registry import COMPONENTS
from ecs_physics.ecs.state import REBUILD
from ecs_physics.ecs.store import Store
from ecs_physics.io.snapshot.container import refusal
from ecs_physics.io.snapshot.dtypes import copy_by_name, describe, dtype_of
from ecs_physics.kernel.layouts import NumbersLayout, Role
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import BY_SLOT, Table

WORKING_VERSION = 1
"""Raise it when the working tables can no longer be read by name."""
Arrays = dict[str, NDArray[Any]]
Numbers = dict[str, dict[str, Any]]


@dataclass
class Rows:
    """A snapshot's tables, in this release's layout."""

    raw: dict[str, memoryview]
    numbers: Numbers
    complete: bool  # whether the working tables are among them


class Tables:
    """Good until the state gains a member."""

    def __init__(self, store: Store) -> None:
        self.every = store.tables
        self._store = store
        self._saved = {name: table for name, table in self.every.items() if table.role in (Role.LASTING, Role.WORKING)}
        self._scratch = {name: table for name, table in self.every.items() if table.role == Role.SCRATCH}
        self._sizes = {name: table._item.dtype.itemsize for name, table in self.every.items()}
        self._by_slot = {name for name, table in self.every.items() if BY_SLOT in table.notes}
        members = {name: getattr(store.state, name) for name in store.state._fields()}
        self._rows = {name: row for name, row in members.items() if getattr(row, "_saved", False)}
        self._sparse = {name: row for name, row in self._rows.items() if isinstance(row, Sparse)}
        self._number_names = {
            name: [field for field, (part, _) in row._fields().items() if isinstance(part, NumbersLayout)]
            for name, row in self._rows.items()
        }
        self.description = functools.lru_cache(8)(self._description)

    def _description(self, names: tuple[str, ...]) -> bytes:
        """Empty if it has no such tables."""
        if not self._saved.keys() >= set(names):
            return b""
        layouts = {name: describe(self._saved[name]._item.dtype) for name in names}
        return json.dumps({"working": WORKING_VERSION, "tables": layouts}, separators=(",", ":")).encode()

    def _unused(self) -> set[str]:
        unused = [name for name, sparse in self._sparse.items() if not sparse.ever_used]
        return {f"{name}{part}" for name in unused for part in ("", ".rows", ".slots", ".index")}

    def _size(self, name: str, table: Table[Any], slots: int) -> int:
        return (slots if name in self._by_slot else table.count) * self._sizes[name]

    def view(self) -> Rows:
        """Good until the world next changes."""
        unused, slots = self._unused(), self._store.state.entities.count
        raw = {
            name: table._items[: self._size(name, table, slots)]
            for name, table in self._saved.items()
            if name not in unused
        }
        numbers = {
            name: {field: getattr(row, field) for field in self._number_names[name]}
            for name, row in self._rows.items()
            if name not in unused
        }
        return Rows(raw, numbers, complete=True)

    def array(self, rows: Rows, name: str) -> NDArray[Any]:
        return np.frombuffer(rows.raw.get(name, b""), self._saved[name]._item.dtype)

    def read(self, described: memoryview, raw: dict[str, memoryview], numbers: Numbers) -> Rows:
        if described == self.description(tuple(raw)):
            return Rows(raw, numbers, complete=True)
        parsed = json.loads(bytes(described))
        arrays = {name: np.frombuffer(content, dtype_of(parsed["tables"][name])) for name, content in raw.items()}
        return self.convert(arrays, numbers, parsed["working"] == WORKING_VERSION)

    def convert(self, arrays: Arrays, numbers: Numbers, complete: bool) -> Rows:
        """From other layouts. A component's new fields get their defaults."""
        raw = {}
        for name, source in arrays.items():
            if name in self._saved and (complete or self._saved[name].role == Role.LASTING):
                target = self._default_rows(name, arrays)
                copy_by_name(target, source)
                if name == "pairs" and "filled" not in (source.dtype.names or ()):  # it need only be no fewer
                    target["filled"] = target["points"]
                raw[name] = target.reshape(-1).view(np.uint8).data
            elif name.endswith(".rows") and len(source) > 1:
                cause = f"it has the table {name.removesuffix('.rows')!r}, of a component that is not registered"
                raise refusal(f"{cause}; import the module that defines it first")
        kept = {name: values for name, values in numbers.items() if complete or name == "clock" or name in self._sparse}
        return Rows(raw, kept, complete)

    def _default_rows(self, name: str, arrays: Arrays) -> NDArray[Any]:
        rows = np.zeros(len(arrays[name]), self._saved[name]._item.dtype)
        for cls in COMPONENTS:
            if name == cls._tables[0]:
                rows[arrays["entities"]["components"] & cls._bit != 0] = self._store.default_row(cls)
            elif name == f"{cls._tables[0]}.rows":
                rows[1:] = self._store.default_row(cls)
        return rows

    def write(self, rows: Rows) -> None:
        """Also zero what lies beyond, as a fresh row is taken to be zero."""
        state, slots = self._store.state, self._store.state.entities.count
        idle = {name for name in self._unused() if name.partition(".")[0] not in rows.numbers}
        self._store.reserve(len(rows.raw["entities"]) // self._sizes["entities"])
        for name, table in self._saved.items():
            if name not in idle:
                raw, before = rows.raw.get(name, b""), self._size(name, table, slots)
                count = len(raw) // self._sizes[name]
                table.reserve(count)
                table._items[: len(raw)] = raw
                _zero(table, len(raw), before)
                if name not in self._by_slot or table is state.entities:
                    table.count = count
        for name, table in self._scratch.items():
            if name in self._by_slot and name not in idle:
                _zero(table, 0, slots * self._sizes[name])
            table.count = 0
        for name, row in self._rows.items():
            if name not in idle:
                for field in self._number_names[name]:
                    setattr(row, field, rows.numbers.get(name, {}).get(field, 0))
                if isinstance(row, Sparse):
                    row.reindex()
        state.active_pairs.reserve(state.pairs.count)
        if not rows.complete:
            self._start_afresh()

    def _start_afresh(self) -> None:
        """As if every entity had just been spawned."""
        state = self._store.state
        entities = state.entities.used
        state.awake.count = state.pairs.count = state.manifolds.count = 1
        entities["id"][entities["despawned"]] = 0
        entities["edits"] = entities["stepped"] = entities["despawned"] = 0
        state.free_slots.extend(np.flatnonzero(entities["id"] == 0)[1:])
        self._store.touch(np.flatnonzero(entities["id"]), REBUILD)


def _zero(table: Table[Any], start: int, stop: int) -> None:
    """Pages that were never written stay so, and take no memory."""
    if start < stop and (part := np.frombuffer(table._items, np.uint8)[start:stop]).any():
        part[:] = 0
