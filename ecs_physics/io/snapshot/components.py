"""Users' components in a snapshot. Each that an entity has takes three sections: its description, slots and rows."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.store import Store
from ecs_physics.ecs.user_classes import UserComponent, check_fits, row_dtype
from ecs_physics.ecs.user_tables import converted_rows
from ecs_physics.io.descriptions import described_class, description_of
from ecs_physics.io.snapshot.container import Section, refusal
from ecs_physics.io.snapshot.dtypes import describe, dtype_of
from ecs_physics.kernel.values import per_class
from ecs_physics.validation.checks import InputError

_SLOT = np.dtype("<i4")
_NOBODY = np.zeros(1, _SLOT)  # slots and rows begin with row 0, which stands for none


@per_class
def _heading(cls: type[UserComponent]) -> bytes:
    heading = {"fields": description_of(cls._specs), "layout": describe(row_dtype(cls))}
    return json.dumps(heading, separators=(",", ":")).encode()


def sections_of(store: Store, classes: Sequence[type[UserComponent]]) -> Iterator[Section]:
    for cls in classes:
        table = store.user_tables[cls]
        yield _heading(cls)
        yield table.slots.used.astype(_SLOT, copy=False).tobytes()
        yield table.rows._items[: table.rows.count * table.rows.data.itemsize]


class StoredComponents:
    """Those of a snapshot, in the layouts of a world's classes. Making one changes nothing."""

    def __init__(self, store: Store, keys: Sequence[str], sections: Sequence[memoryview]) -> None:
        self._tables = tables = store.user_tables
        self._stored: dict[str, tuple[type[UserComponent], NDArray[np.int32], NDArray[np.void]]] = {}
        for key, heading, slots, rows in zip(keys, sections[::3], sections[1::3], sections[2::3], strict=True):
            cls, converted = self._read(key, heading, rows)
            self._stored[key] = cls, np.frombuffer(slots, _SLOT), converted
            if len(converted) * _SLOT.itemsize != len(slots):
                raise ValueError(f"the rows of {key!r} do not go with its entities")
        self.lost: dict[str, set[int]] = {}
        """By key, the slots that have it now and will not."""
        self.gained: dict[str, set[int]] = {}
        for key in tables.by_key.keys() | self._stored.keys():
            before = tables[tables.by_key[key]].slots.used if key in tables.by_key else _NOBODY
            after = self._stored[key][1] if key in self._stored else _NOBODY
            if before.tobytes() != after.tobytes():
                self.lost[key] = set(before[~np.isin(before, after)].tolist())
                self.gained[key] = set(after[~np.isin(after, before)].tolist())

    def _read(self, key: str, heading: memoryview, raw: memoryview) -> tuple[type[UserComponent], NDArray[np.void]]:
        cls = self._tables.by_key.get(key)
        if cls is not None and heading == _heading(cls):
            return cls, np.frombuffer(raw, row_dtype(cls))
        parsed = json.loads(bytes(heading))
        try:
            described = described_class(key, parsed["fields"])
            cls = described if cls is None or cls._stands_in else cls
            check_fits(described._specs, cls)
        except InputError as error:
            raise refusal(error.cause) from None
        return cls, converted_rows(np.frombuffer(raw, dtype_of(parsed["layout"])), cls)

    def will_have(self, slot: int, key: str) -> bool:
        """Before `write`."""
        if slot in self.gained.get(key, ()):
            return True
        return self._tables.by_key[key] in self._tables.held.get(slot, ()) and slot not in self.lost.get(key, ())

    def bind(self) -> None:
        """While the old entities are still there."""
        for key, (cls, _, _) in self._stored.items():
            if self._tables.by_key.get(key) is not cls:
                self._tables.bind(cls)

    def write(self) -> None:
        """Once the world has room for the new ones."""
        tables = self._tables
        for key, cls in tables.by_key.items():
            table = tables[cls]
            if key in self._stored:
                table.replace(self._stored[key][2], self._stored[key][1])
            elif key in self.lost:
                table.replace(table.rows.used[:1], _NOBODY)
            if key in self.lost:
                tables.lose(self.lost[key], cls)
                tables.gain(self.gained[key], cls)
