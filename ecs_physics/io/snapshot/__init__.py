"""Takes and restores snapshots. A restore reads and checks everything before it changes anything.

The sections are, in order: the description of the tables, a summary in JSON, the names, the entities' data, the
shapes, the motions, the users' arrays, each table that the summary lists, and then the users' components.
"""

import functools
import json
import struct
from typing import Any

from ecs_physics.ecs.settings import Settings, SettingsRow
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.geometry.shapes.materials import MATERIAL
from ecs_physics.io.snapshot import container, tables, values
from ecs_physics.io.snapshot.components import StoredComponents, sections_of
from ecs_physics.io.snapshot.entity_diff import Change
from ecs_physics.io.snapshot.migration import from_version_1
from ecs_physics.validation.checks import InputError

_LONGEST_PATH = 8
_WITHOUT_DATA = "give data=False to leave the entities' data out"


class Snapshots:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._known = tables.Tables(store)
        self._shapes, self._motions = values.Catalogue(), values.Catalogue()
        self._names: tuple[dict[int, str], bytes] = {}, b"[]"

    @property
    def _tables(self) -> tables.Tables:
        if self._known.every is not self._store.tables:
            self._known = tables.Tables(self._store)
        return self._known

    def take(self, data: bool) -> bytes:
        store, rows = self._store, self._tables.view()
        summary = {
            "tables": list(rows.raw),
            "numbers": rows.numbers,
            "settings": self._settings._values,
            "layers": store.layers,
            "time_groups": store.time_groups,
            "alpha": store.alpha,
            "departing": [(entity.id, entity.name) for entity in store.departing.values()],
        }
        if materials := store.materials_in_use():
            summary["materials"] = [(number, to_json(material)) for number, material in materials.items()]
        if classes := store.user_tables.in_use():
            summary["components"] = [cls._key for cls in classes]
        if self._names[0] != store.names:
            self._names = dict(store.names), json.dumps(sorted(store.names.items())).encode()
        return container.pack(
            [
                self._tables.description(tuple(rows.raw)),
                json.dumps(summary).encode(),
                self._names[1],
                self._data_section() if data else b"",
                self._shapes.write(store.library.stored()),
                self._motions.write(store.motions.stored()),
                values.encode(store.arrays._stored()),
                *rows.raw.values(),
                *sections_of(store, classes),
            ]
        )

    def _data_section(self) -> bytes:
        try:
            return values.encode(self._store.data)
        except InputError as error:
            error.subject = f"{self._store.entity(int(error.path[0]))!r}.data"
            error.cause = f"{error.cause}; {_WITHOUT_DATA}"
            error.path = error.path[1 : 1 + _LONGEST_PATH]
            raise

    def read(self, snapshot: Any, threads: int | None) -> "Restore":
        try:
            return Restore(self, *container.unpack(snapshot), threads)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error) as error:
            if isinstance(error, InputError) and error.subject == "snapshot":
                raise
            raise container.refusal(f"its content makes no sense ({error})") from None


class Restore:
    """A snapshot that has been read, and is ready to take the place of a world's state."""

    def __init__(self, owner: Snapshots, version: int, sections: list[memoryview], threads: int | None) -> None:
        self._owner, store = owner, owner._store
        described, text, names, data, shapes, motions, arrays, *raw = sections
        summary = self._summary = json.loads(bytes(text))
        count = len(summary["tables"])
        by_name = dict(zip(summary["tables"], raw[:count], strict=True))
        self._components = StoredComponents(store, summary.get("components", ()), raw[count:])
        if version == 1:
            self._rows = owner._tables.convert(*from_version_1(json.loads(bytes(described)), by_name, summary))
        else:
            self._rows = owner._tables.read(described, by_name, summary["numbers"])
        if owner._names[1] != bytes(names):
            owner._names = dict(json.loads(bytes(names))), bytes(names)
        table = functools.partial(owner._tables.array, self._rows)
        self._change = Change(store, table, owner._names[0], self._components)
        self._departing = {identity: self._change.handle(identity, name) for identity, name in summary["departing"]}
        self._data = values.decode(data, self._change.handle) if data else None
        self._shapes = owner._shapes.read(shapes, store.library.stored())
        self._motions = owner._motions.read(motions, store.motions.stored())
        self._materials = {number: MATERIAL.check(fields) for number, fields in summary.get("materials", ())}
        self._arrays = values.decode(arrays)
        self._settings = summary["settings"] | {"gravity": tuple(summary["settings"]["gravity"])}
        self._settings["threads"] = threads or self._settings["threads"]
        if self._settings != owner._settings._values:
            checked = Settings(SettingsRow.allocate(), lambda _: None)
            checked._update(self._settings)
            self._settings = checked._values

    def commit(self) -> None:
        store = self._owner._store
        summary = self._summary
        ties = store.ties()
        self._components.bind()
        self._change.let_go()
        self._owner._tables.write(self._rows)
        self._components.write()
        self._change.take_on()
        if self._data is not None:
            store.data = self._data
        elif gone := store.data.keys() - store.slots.keys():
            store.data = {identity: value for identity, value in store.data.items() if identity not in gone}
        if ties != store.ties():
            store.index_ties()
        store.arrange_libraries(self._shapes, self._motions)
        if self._materials:
            store.adopt_materials(self._materials)
        store.rebuilt = True
        store.loads_before.clear()
        store.arrays._restore(self._arrays)
        store.time_groups.clear()  # in place, as users hold views of it
        store.time_groups.update(summary["time_groups"])
        store.layers = summary["layers"]
        store.alpha = summary["alpha"]
        store.departed = {}
        store.departing = self._departing if self._rows.complete else {}
        if self._settings != self._owner._settings._values:
            self._owner._settings._values = self._settings
            self._owner._settings._update({})
