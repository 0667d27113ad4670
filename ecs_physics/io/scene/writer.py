"""Writes a world as a scene file, one entity to a line, leaving out what is at its default."""

import json
from collections import Counter
from typing import Any

from ecs_physics.components.collider import Collider
from ecs_physics.components.team_chains import chain_of
from ecs_physics.ecs.registry import components_at
from ecs_physics.ecs.settings import SETTINGS, Settings
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.time_groups import TimeGroups
from ecs_physics.geometry.shapes.descriptions import Shape, to_json
from ecs_physics.io.descriptions import description_of, with_words
from ecs_physics.io.documents.limits import MOST_BYTES, MOST_ENTITIES, Budget, data_size
from ecs_physics.io.documents.text import parse
from ecs_physics.io.scene.arrays import check_size, declarations_of, rows_of
from ecs_physics.io.scene.components import check_amounts
from ecs_physics.io.scene.resuming import disturbed_islands, resume_of, resume_rules
from ecs_physics.io.scene.schema import CLOCK_RULES, VERSION
from ecs_physics.io.scene.source import models_beside
from ecs_physics.kernel.files import FilePath, replacing
from ecs_physics.validation.checks import BadValueError, InputError, resuming

_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def write_scene(store: Store, settings: Settings, path: FilePath) -> None:
    if len(store.slots) > MOST_ENTITIES:
        raise BadValueError(f"a scene file holds at most {MOST_ENTITIES:,} entities; take a snapshot instead")
    store.adopt_members()
    _check_limits(store)
    with models_beside(path), resuming():
        text = _scene_text(store, settings)
    content = text.encode("utf-8", "backslashreplace")  # which is JSON's own form for half of a surrogate pair
    if len(content) > MOST_BYTES:
        raise BadValueError(f"a scene file may have at most {MOST_BYTES >> 20} MiB; take a snapshot instead")
    with replacing(path, binary=True) as file:
        file.write(content)


def _check_limits(store: Store) -> None:
    """Those of a whole file, which loading would hold it to."""
    clock = {"time": store.time, "step_count": store.step_count, "next_id": store.state.clock.next_id}
    budget = Budget()
    try:
        for name, rule in CLOCK_RULES.items():
            rule.check(clock[name], name)
        check_size(len(store.slots), (array._default for array in store.arrays.values()))
        check_amounts({cls: len(cls._holders(store)) for cls in store.user_tables.in_use()})
        for row in set(store.library.sources(store.state.colliders.get("shape", Collider._holders(store))).tolist()):
            budget.count_shape(store.library[row])
    except InputError as error:
        raise BadValueError(f"this world cannot be saved: {error}; take a snapshot instead") from None


def _scene_text(store: Store, settings: Settings) -> str:
    slots, disturbed = _in_file_order(store), disturbed_islands(store)
    solid = [slot for slot in slots if store.state.entities[slot].components & Collider._bit]
    rows = store.library.sources(store.state.colliders.get("shape", solid)).tolist()
    shared = [store.library[row] for row, users in Counter(rows).items() if users > 1]
    names = {shape: f"{type(shape).__name__.lower()}{number}" for number, shape in enumerate(shared)}
    heading = {
        "version": VERSION,
        "time": store.time,
        "step_count": store.step_count,
        "next_id": store.state.clock.next_id,
        "settings": {
            name: to_json(value) for name, value in settings._values.items() if value != SETTINGS[name].default
        },
        "layers": store.layers,
        "time_groups": dict(TimeGroups(store)),
        "arrays": declarations_of(store),
        "components": {cls._key: description_of(cls._specs) for cls in store.user_tables.in_use()},
        "shapes": {name: to_json(shape) for shape, name in names.items()},
        "preload": [to_json(model) for model in store.library.preloaded],
    }
    lines = [f"  {json.dumps(key)}: {_dumps(value)}," for key, value in heading.items() if value not in ({}, [])]
    entities = ",\n".join(f"    {_entity_line(store, slot, names, disturbed)}" for slot in slots)
    return "\n".join(["{", *lines, '  "entities": [', entities, "  ]", "}\n"])


def _in_file_order(store: Store) -> list[int]:
    """By id, but with each team together and in its order, which is how loading rebuilds the chain."""
    slots: dict[int, None] = {}
    for identity in sorted(store.slots):
        if (slot := store.slots[identity]) not in slots:
            slots |= dict.fromkeys(chain_of(store, slot) or [slot])
    return list(slots)


def _components(store: Store, slot: int, shape_names: dict[Shape, str]) -> dict[str, Any]:
    """A user's system can write any number into a row, so each is checked as loading would."""
    entry: dict[str, Any] = {}
    for cls in sorted(components_at(store, slot), key=lambda each: each._key if each._is_users else ""):
        if not cls._is_derived and (values := cls._to_scene(store, slot)) is not None:
            fields = entry[cls._key] = {}
            for name, plain in values.items():
                field = cls._fields[name]
                if isinstance(plain, float | tuple):
                    field.rule.check(plain, cls._key, name)
                fields[name] = (isinstance(plain, Shape) and shape_names.get(plain)) or field.to_json(plain)
                if cls._is_users:
                    fields[name] = with_words(fields[name])
    return entry


def _entity_line(store: Store, slot: int, shape_names: dict[Shape, str], disturbed: set[int]) -> str:
    row = store.state.entities[slot]
    entry: dict[str, Any] = {"id": row.id} | ({"name": store.names[row.id]} if row.id in store.names else {})
    if row.parked:
        entry["enabled"] = False
    try:
        entry |= _components(store, slot, shape_names)
        if rows := rows_of(store, slot):
            entry["arrays"] = rows
        if resume := resume_of(store, slot, disturbed):
            entry["resume"] = resume
            for key, value in resume.items():
                resume_rules()[key].check(value, "resume", key)
    except InputError as error:
        raise BadValueError(f"{store.entity(row.id)!r} cannot be saved: {error}") from None
    if store.data.get(row.id) is not None:
        entry["data"] = store.data[row.id]
    try:
        if "data" in entry:
            data_size(entry["data"])
            parse(_dumps([entry["data"]]))  # keys such as 1 and "1" become the same
        return _dumps(entry)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadValueError(f"{store.entity(row.id)!r} cannot be saved, as its data is not JSON: {error}") from None
