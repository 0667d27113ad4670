"""A world's tables in a snapshot.

The lasting tables hold what the world is. The snapshot describes their fields, so any release can read them by name.
The working tables hold contacts, islands and trees. A release that lays them out otherwise builds them anew.
"""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from ecs_physics.ecs.component import AREA, CHARACTER, JOINT, MOVER, REBUILD, TEAM
from ecs_physics.ecs.state import State, new_state
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.tables import PER_SLOT, NumbersLayout, Role, Row, RowLayout, Table, layout_of, tables_in
from ecs_physics.kernel.values import per_class
from ecs_physics.systems.stage import Features

WORKING_VERSION = 1
"""Raise it when a working table changes its meaning but not its layout."""
_LASTING = (
    *("entities", "transforms", "velocities", "colliders", "rigid_bodies", "teams", "areas", "movers"),
    *("characters", "joints", "joint_constraints", "targets", "forces", "forced", "time_scales"),
)
_BAKED = ("geometry.", "motions.")  # from the shapes and motions, which are stored instead
_ONLY_WITH = {
    "teams": TEAM,
    "areas": AREA,
    "movers": MOVER,
    "characters": CHARACTER,
    "joints": JOINT,
    "joint_constraints": JOINT,
    "joint_axes": JOINT,
    "plans": TEAM | MOVER,
}
_ROWS = ("clock", "counts", "static_bvh", "moving_bvh")
Numbers = dict[str, dict[str, Any]]


def _described(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return [_described(dtype.base), dtype.shape]
    if dtype.fields is None:
        return dtype.str
    formats, offsets = zip(*((_described(field[0]), field[1]) for field in dtype.fields.values()), strict=True)
    return {"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}


def _dtype(described: Any) -> np.dtype[Any]:
    if isinstance(described, list):
        return np.dtype((_dtype(described[0]), tuple(described[1])))
    if isinstance(described, dict):
        return np.dtype(described | {"formats": [_dtype(each) for each in described["formats"]]})  # type: ignore[call-overload,no-any-return]
    return np.dtype(str(described))


def _stored(state: State) -> Iterator[tuple[str, Table[Any]]]:
    return ((name, t) for name, t in tables_in(state) if t.role != Role.SCRATCH and not name.startswith(_BAKED))


@per_class
def _number_names(cls: Any) -> list[str]:
    layout = layout_of(cls)
    assert isinstance(layout, RowLayout)
    return [name for name, (part, _) in layout.fields.items() if isinstance(part, NumbersLayout)]


def _numbers_of(row: Row) -> dict[str, Any]:
    return {name: getattr(row, name) for name in _number_names(type(row))}


@functools.cache
def description() -> bytes:
    state = new_state()
    layouts = {name: _described(table._item.dtype) for name, table in _stored(state)}
    numbers = [_number_names(type(getattr(state, name))) for name in _ROWS]
    working = [WORKING_VERSION, layouts, numbers, [field.name for field in fields(Features)]]
    lasting = {name: layouts[name] for name in _LASTING}
    return json.dumps({"lasting": lasting, "working": xxhash.xxh3_64_hexdigest(json.dumps(working).encode())}).encode()


def _copy_by_name(target: NDArray[Any], source: NDArray[Any]) -> None:
    if target.dtype.names is None:
        target[...] = source
        return
    for name in set(target.dtype.names).intersection(source.dtype.names or ()):
        _copy_by_name(target[name], source[name])


@dataclass
class Rows:
    """A snapshot's tables, in this release's layout."""

    raw: dict[str, memoryview]
    numbers: Numbers
    complete: bool  # whether the working tables are among them


class Tables:
    def __init__(self, store: Store) -> None:
        self._store, self._stored = store, dict(_stored(store.state))
        self._scratch = {name: table for name, table in tables_in(store.state) if table.role == Role.SCRATCH}
        self._sizes = {name: table._item.dtype.itemsize for name, table in (self._stored | self._scratch).items()}
        self._by_slot = {
            name
            for name, table in (self._stored | self._scratch).items()
            if PER_SLOT in table.notes and (isinstance(table._item, RowLayout) or name.endswith(".homes"))
        }

    def _unused(self) -> set[str]:
        """Tables that no entity has a row in. Leaving them alone saves most of the bytes of a plain world."""
        state = self._store.state
        used = int(np.bitwise_or.reduce(state.entities.used["components"]))
        used |= JOINT * state.counts.joints | MOVER * (state.counts.movers or state.counts.followers)
        return {name for name, bits in _ONLY_WITH.items() if not used & bits}

    def _size(self, name: str, table: Table[Any], slots: int) -> int:
        return (slots if name in self._by_slot else table.count) * self._sizes[name]

    def view(self) -> Rows:
        """Good until the world next changes."""
        state, unused = self._store.state, self._unused()
        slots = state.entities.count
        raw = {
            name: table._items[: self._size(name, table, slots)]
            for name, table in self._stored.items()
            if name not in unused
        }
        return Rows(raw, {name: _numbers_of(getattr(state, name)) for name in _ROWS}, complete=True)

    def array(self, rows: Rows, name: str) -> NDArray[Any]:
        return np.frombuffer(rows.raw.get(name, b""), self._stored[name]._item.dtype)

    def read(self, described: memoryview, raw: dict[str, memoryview], numbers: Numbers) -> Rows:
        if described == description():
            return Rows(raw, numbers, complete=True)
        lasting, defaults = json.loads(bytes(described))["lasting"], self._store._defaults
        components = np.frombuffer(raw["entities"], _dtype(lasting["entities"]))["components"]
        converted: dict[str, memoryview] = {}
        for name in (name for name in _LASTING if name in raw):
            source, table = np.frombuffer(raw[name], _dtype(lasting[name])), self._stored[name]
            target = np.zeros(len(source), table._item.dtype)
            for cls in (cls for cls in defaults if self._store.table(cls._row) is table):
                target[components & cls._bit != 0] = defaults[cls]  # for the fields that are new
            _copy_by_name(target, source)
            converted[name] = target.view(np.uint8).data
        return Rows(converted, {"clock": numbers["clock"]}, complete=False)

    def write(self, rows: Rows) -> None:
        """Also zero what lies beyond, as a fresh row is taken to be zero."""
        state, unused = self._store.state, self._unused()
        slots = state.entities.count
        self._store.reserve(len(rows.raw["entities"]) // self._sizes["entities"])
        for name, table in self._stored.items():
            raw = rows.raw.get(name, b"")
            before = 0 if name in unused else self._size(name, table, slots)
            count = len(raw) // self._sizes[name]
            table.reserve(count)
            table._items[: len(raw)] = raw
            _zero(table, len(raw), before)
            if name not in self._by_slot or table is state.entities:
                table.count = count
        for name, table in self._scratch.items():
            _zero(table, 0, slots * self._sizes[name] if name in self._by_slot and name not in unused else 0)
            table.count = 0
        for row in _ROWS:
            for name in _number_names(type(part := getattr(state, row))):
                setattr(part, name, rows.numbers.get(row, {}).get(name, 0))
        state.active_pairs.reserve(len(state.pairs.data))
        if not rows.complete:
            self._start_afresh()

    def _start_afresh(self) -> None:
        """As if every entity had just been spawned."""
        state = self._store.state
        entities = state.entities.used
        winding = state.joint_constraints.data["winding"][: state.entities.count].copy()
        state.awake.count = state.pairs.count = state.manifolds.count = 1
        _zero(state.joint_constraints, 0, len(winding) * self._sizes["joint_constraints"])
        state.joint_constraints.data["winding"][: len(winding)] = winding
        entities["id"][entities["despawned"]] = 0
        entities["edits"] = entities["stepped"] = entities["despawned"] = 0
        state.free_slots.extend(np.flatnonzero(entities["id"] == 0)[1:])
        self._store.touch(np.flatnonzero(entities["id"]), REBUILD)


def _zero(table: Table[Any], start: int, stop: int) -> None:
    if start < stop:
        np.frombuffer(table._items, np.uint8)[start:stop] = 0
