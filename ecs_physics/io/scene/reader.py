"""Reads a parsed scene into a world. Everything is checked before anything is spawned."""

import contextlib
import copy
import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ecs_physics.components.collider import LayersField, parse_layers
from ecs_physics.components.sleeping import put_to_sleep
from ecs_physics.components.transform import Transform
from ecs_physics.ecs.baked_fields import ShapeField
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.references import ID, Reference
from ecs_physics.ecs.registry import with_hook
from ecs_physics.ecs.settings import Settings
from ecs_physics.ecs.store import Blueprint, Store
from ecs_physics.ecs.time_groups import TimeGroups, parse_time_groups
from ecs_physics.geometry.shapes.descriptions import Model, Shape, parse_shape, with_layer_bits
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.geometry.shapes.materials import SCENE_MATERIALS, parse_table
from ecs_physics.io.descriptions import without_words
from ecs_physics.io.documents.limits import Budget
from ecs_physics.io.scene.arrays import SceneArrays
from ecs_physics.io.scene.columns import alike, read_columns
from ecs_physics.io.scene.components import SceneComponents
from ecs_physics.io.scene.ragdolls import RAGDOLL_SIZE, entities_under, parse_ragdoll, ragdoll_entities, stood_against
from ecs_physics.io.scene.resuming import RunStages, find_contacts, parse_resume, resume
from ecs_physics.io.scene.schema import CLOCK_RULES, REPEAT_COUNT, VERSION, entity_keys, scene_keys, stored_components
from ecs_physics.validation import checks
from ecs_physics.validation.checks import (
    NAME,
    BadTypeError,
    BadValueError,
    InputError,
    check_keys,
    check_list,
    show,
    suggestion,
)
from ecs_physics.validation.layers import layer_bits

_NOWHERE = (0.0, 0.0, 0.0)
_OPTIONAL_NAME = checks.Maybe(NAME)
_IF_OWN = ' (a component of your own needs a description under "components", or its class in components=[...])'
_TYPO = 0.75  # a key that is this like a known one is only mistyped


class SceneReader:
    def __init__(self, document: Any, store: Store) -> None:
        version = document.get("version", VERSION) if isinstance(document, Mapping) else VERSION
        if checks.Integer(1, 2**31).check(version, "version") != VERSION:
            raise BadValueError(f"this release reads version {VERSION}, not {version}; upgrade ecs-physics", "version")
        self._document, self._store = check_keys(document, scene_keys(), ["entities"]), store
        self._layers = parse_layers(document.get("layers", ())) | store.layers
        self._clock = {name: rule.check(document[name], name) for name, rule in CLOCK_RULES.items() if name in document}
        self._time_groups = parse_time_groups(document.get("time_groups", {}))
        self._ids: dict[str | int, int] = {}  # for each name and id in the file, the id in the world
        self._shapes: dict[str, Shape | None] = {}
        self._budget, self._arrays = Budget(), SceneArrays(document.get("arrays", {}), store)
        self._own = SceneComponents(document, store.user_tables)
        self._classes: dict[str, type[Component]] = {**stored_components(), **self._own.classes}
        self._keys = dict.fromkeys((*entity_keys(), *self._classes))
        self._resumes: dict[int, dict[str, Any]] = {}  # by id
        checks.TEXT.check(document.get("description", ""), "description")
        self._shape_table = document.get("shapes", {})
        if not isinstance(self._shape_table, Mapping):
            raise BadTypeError(f"must be an object of named shapes, not {show(self._shape_table)}", "shapes")
        self._materials = parse_table(document["materials"]) if "materials" in document else None
        with self._naming_materials():
            for name in self._shape_table:
                self._named_shape(name)
        self._preloaded = _preload(document.get("preload", ()))

    def load_world(self, settings: Settings, run: RunStages) -> None:
        """Into an empty world, with the scene's settings, clock and ids."""
        settings._update(self._document.get("settings", {}))
        clock, self._store.layers = self._store.state.clock, self._layers
        clock.origin_time, clock.next_id = self._clock.get("time", 0.0), self._clock.get("next_id", 1)
        clock.step_count = clock.origin_step = self._clock.get("step_count", 0)
        self._spawn(_NOWHERE, "", keep_ids=True)
        if clock.step_count or any(values.get("asleep") for values in self._resumes.values()):
            find_contacts(self._store, self._resumes, run)
        self._resume(_NOWHERE)

    def spawn_into(self, offset: tuple[float, ...], prefix: str) -> list[int]:
        """A layer name that the world knows means the world's layer. A new one joins it, on a bit that has no name."""
        layers = dict(self._store.layers)
        for name, bit in self._layers.items():
            if name not in layers:
                free = [each for each in (bit, *range(1, 32)) if each not in layers.values()]
                if not free:
                    raise BadValueError("the world has no unnamed layer left for it", "layers", name)
                layers[name] = free[0]
        self._layers = layers
        ids = self._spawn(offset, prefix, keep_ids=False)
        self._store.layers = layers
        self._resume(offset)
        return ids

    def _resume(self, offset: tuple[float, ...]) -> None:
        for identity, values in self._resumes.items():
            if values.keys() != {"asleep"}:
                resume(self._store, self._store.slots[identity], values, offset)
        if dozing := [self._store.slots[each] for each, values in self._resumes.items() if values.get("dozing")]:
            put_to_sleep(self._store, dozing)  # last, as any edit would wake them

    @contextlib.contextmanager
    def _naming_materials(self) -> Iterator[None]:
        token = SCENE_MATERIALS.set(self._materials)
        try:
            yield
        finally:
            SCENE_MATERIALS.reset(token)

    def _named_shape(self, name: str) -> Shape:
        if name not in self._shape_table:
            raise BadValueError(f"no shape is named {name!r}{suggestion(name, self._shape_table)}")
        if name not in self._shapes:
            self._shapes[name] = None
            try:
                self._shapes[name] = parse_shape(self._shape_table[name], self._named_shape)
            except InputError as error:
                raise error.inside("shapes", name).rooted() from None
        if (shape := self._shapes[name]) is None:
            raise BadValueError(f"the shape {name!r} contains itself")
        return shape

    def _spawn(self, offset: tuple[float, ...], prefix: str, keep_ids: bool) -> list[int]:
        sources: list[int] = []  # for each entry, its index in the file
        try:
            entities = entities_under(self._store.state.settings.gravity, self._document)
            entries = self._own.completed(self._counted(check_list(entities)))
            entries = self._with_ragdolls(entries, sources)
            blueprints = self._number(entries, prefix, keep_ids)
            self._own.check_size(entries, (len(blueprint.ids) for blueprint in blueprints))
            self._arrays.read(entries, [blueprint.ids for blueprint in blueprints])
            is_saved = self._clock.keys() == CLOCK_RULES.keys()
            with checks.resuming(is_saved), self._own.bound(), self._naming_materials():
                self._spawn_in_groups(entries, blueprints, offset)
        except InputError as error:
            if sources and error.path and isinstance(error.path[0], int):
                error.path = (sources[error.path[0]], *error.path[1:])
            raise error.inside("entities") from None
        ids = [identity for blueprint in blueprints for identity in blueprint.ids]
        self._arrays.write(ids)
        for entry, blueprint in zip(entries, blueprints, strict=True):
            for identity in () if entry.get("enabled", True) else blueprint.ids:
                self._store.entity(identity).enabled = False
        self._store.library.preloaded |= dict.fromkeys(self._preloaded)
        return ids

    def _counted(self, entries: Sequence[Any]) -> Sequence[Any]:
        """Check the limits before any entry is multiplied."""
        for index, entry in enumerate(entries):
            try:
                self._check_keys(entry)
                count = math.prod(_grid(entry)[0]) * (RAGDOLL_SIZE if "ragdoll" in entry else 1)
                self._budget.count_entities(count, _OPTIONAL_NAME.check(entry.get("name"), "name"), entry.get("data"))
            except InputError as error:
                raise error.inside(index) from None
        self._store.new_ids(self._budget.entities)
        return entries

    def _check_keys(self, entry: Any) -> None:
        try:
            check_keys(entry, self._keys)
        except BadValueError as error:
            key = str(error.path[0])
            if isinstance(entry.get(key), Mapping) and not difflib.get_close_matches(key, self._keys, 1, _TYPO):
                error.cause += _IF_OWN
            raise
        if "enabled" in entry:
            checks.FLAG.check(entry["enabled"], "enabled")

    def _spawn_in_groups(self, entries: list[Any], singles: list[Blueprint], offset: tuple[float, ...]) -> None:
        """Entries that are written alike become one blueprint. A group with a fault is halved until that is found."""
        groups = alike(entries, self._own.classes)
        grouped = {index for group in groups for index in group}
        waiting = sorted([*groups, *([index] for index in range(len(entries)) if index not in grouped)], reverse=True)
        ready: list[tuple[list[int], Blueprint]] = []
        self._read_resumes(entries, singles)
        while True:
            try:
                while waiting:
                    group = waiting.pop()
                    ready.append((group, self._blueprint(group, entries, singles, offset)))
                group = []
                self._spawn_with_time_groups([blueprint for _, blueprint in ready])
                break
            except InputError as error:
                if not group:
                    group, error.path = ready.pop(int(error.path[0]))[0], error.path[1:]
                if len(group) == 1:
                    raise error.inside(group[0]) from None
                waiting += group[len(group) // 2 :], group[: len(group) // 2]
        self._store.data |= {singles[i].ids[0]: singles[i].data for i in sorted(grouped) if singles[i].data is not None}

    def _blueprint(
        self, group: list[int], entries: list[Any], singles: list[Blueprint], offset: tuple[float, ...]
    ) -> Blueprint:
        if len(group) == 1:
            singles[group[0]].components = self._components(entries[group[0]], offset)
            return singles[group[0]]
        values = read_columns([entries[index] for index in group], self._own.classes, self._field)
        if any(cls._is_body for cls in values) and offset != _NOWHERE:
            pose = values.setdefault(Transform, {})
            pose["position"] = checks.POSITION.check(np.add(pose.get("position", _NOWHERE), offset), batch=True)
        return Blueprint(
            [cls._holding(fields) for cls, fields in values.items()],
            [singles[index].ids[0] for index in group],
            [name for index in group for name in singles[index].names],
            many=True,
        )

    def _read_resumes(self, entries: list[Any], blueprints: list[Blueprint]) -> None:
        for index, entry in enumerate(entries):
            if "resume" in entry:
                has = tuple(cls for key, cls in stored_components().items() if key in entry)
                try:
                    self._resumes |= dict.fromkeys(blueprints[index].ids, parse_resume(entry["resume"], has, self._ids))
                except InputError as error:
                    raise error.inside(index) from None

    def _with_ragdolls(self, entries: Sequence[Any], sources: list[int]) -> list[Any]:
        """The entries, with each ragdoll replaced by its bodies and joints."""
        expanded: list[tuple[int, Any]] = []
        for index, entry in enumerate(entries):
            try:
                if "ragdoll" in entry:
                    expanded += [(index, each) for each in self._ragdolls(entry, index)]
                else:
                    expanded.append((index, entry))
            except InputError as error:
                raise error.inside(index) from None
        sources += [index for index, _ in expanded]
        return [entry for _, entry in expanded]

    def _ragdolls(self, entry: Mapping[str, Any], index: int) -> Iterator[dict[str, Any]]:
        check_keys(entry, ("name", "ragdoll", "transform", "velocity", "repeat", "enabled"))
        try:
            options = parse_ragdoll(entry["ragdoll"])
        except InputError as error:
            raise error.inside("ragdoll") from None
        name = entry.get("name") or f"ragdoll{index}"
        pose: Any = self._components({"transform": {}} | dict(entry), _NOWHERE)[0]
        for number, position in enumerate(np.atleast_2d(pose.position).tolist()):
            prefix = f"{name}.{number}." if "repeat" in entry else f"{name}."
            placed = stood_against(self._store.state.settings.gravity, to_pose(position, pose.rotation.tolist()))
            for part in ragdoll_entities(options, prefix, placed):
                part["enabled"] = entry.get("enabled", True)
                yield part | ({"velocity": entry["velocity"]} if "velocity" in entry and "rigid_body" in part else {})

    def _spawn_with_time_groups(self, blueprints: list[Blueprint]) -> None:
        """Groups that the world has keep their scales. New ones stay only if the entities do."""
        store = self._store
        new = {name: scale for name, scale in self._time_groups.items() if name not in store.time_groups}
        TimeGroups(store)._update(new)
        try:
            store.spawn(blueprints)
        except InputError:
            store.state.time_scales.count -= len(new)
            for name in new:
                del store.time_groups[name]
            raise

    def _number(self, entries: Sequence[Any], prefix: str, keep_ids: bool) -> list[Blueprint]:
        """Give every entity its id and name first, so that references may point forward."""
        given: set[int] = set()
        for index, entry in enumerate(entries):
            if "id" in entry:
                if (identity := ID.check(entry["id"], index, "id")) in given or "repeat" in entry:
                    raise BadValueError(f"the id {identity} would belong to more than one entity", index, "id")
                given.add(identity)
        next_id, blueprints = self._store.new_ids(0).start, []
        if keep_ids:
            next_id = max(next_id, max(given, default=0) + 1)
        for index, entry in enumerate(entries):
            name = entry.get("name")
            many = "repeat" in entry
            data = entry.get("data")
            count = math.prod(_grid(entry)[0]) if many else 1
            if keep_ids and "id" in entry:
                ids: Sequence[int] = (int(entry["id"]),)
            else:
                ids, next_id = range(next_id, next_id + count), next_id + count
            names = [] if name is None else [f"{name}.{number}" for number in range(count)] if many else [name]
            for each, identity in zip(names, ids, strict=False):
                if each in self._ids or prefix + each in self._store.ids:
                    raise BadValueError(f"the name {prefix + each!r} is taken", index, "name")
                self._ids[each] = identity
            if "id" in entry:
                self._ids[int(entry["id"])] = ids[0]
            names = [prefix + each for each in names] if prefix else names
            blueprints.append(Blueprint((), ids, names, data if data is None else copy.deepcopy(data), many))
        return blueprints

    def _components(self, entry: Mapping[str, Any], offset: tuple[float, ...]) -> list[Component]:
        values: Encoded = {}
        for key, cls in self._classes.items():
            if key in entry:
                try:
                    fields = check_keys(entry[key], cls._fields, cls._required)
                    values[cls] = {name: self._field(cls, name, value) for name, value in fields.items()}
                except InputError as error:
                    raise error.inside(key) from None
        for cls in with_hook("_place"):
            if cls in values:
                try:
                    cls._place(values, offset, "repeat" in entry)
                except InputError as error:
                    raise error.inside(cls._key) from None
        if "repeat" in entry or (any(cls._is_body for cls in values) and offset != _NOWHERE):
            pose, (counts, spacing) = values.setdefault(Transform, {}), _grid(entry)
            places = np.add(pose.get("position", _NOWHERE), offset) + np.indices(counts).reshape(3, -1).T * spacing
            pose["position"] = checks.POSITION.check(
                places if "repeat" in entry else places[0], "transform", "position", batch=True
            )
        return [cls._holding(fields) for cls, fields in values.items()]

    def _field(self, cls: type[Component], name: str, value: Any) -> Any:
        field = cls._fields[name]
        try:
            if isinstance(field, ShapeField) and (value is not None or name in cls._required):
                shape = self._budget.count_shape(parse_shape(value, self._named_shape))
                return field.rule.check(with_layer_bits(shape, self._layers))
            is_numbers = cls._is_users and not isinstance(field, Reference)
            plain = field.rule.check(without_words(value) if is_numbers else value)
            if isinstance(field, LayersField):
                return layer_bits(plain, self._layers)
            return field.with_referents(plain, self._referent)
        except InputError as error:
            raise error.inside(name) from None

    def _referent(self, reference: Any) -> Any:
        """An entity of this scene or else, by name, one that the world has already."""
        if reference in self._ids:
            return self._ids[reference]
        if isinstance(reference, int):
            raise BadValueError(f"no entity of this scene has the id {reference}")
        if isinstance(reference, str) and reference not in self._store.ids:
            names = [name for name in (*self._ids, *self._store.ids) if isinstance(name, str)]
            raise BadValueError(f"no entity is named {reference!r}{suggestion(reference, names)}")
        return reference


def _preload(entries: Any) -> list[Shape]:
    """Each entry is a model shape, or only its path."""
    models = []
    try:
        for index, entry in enumerate(check_list(entries)):
            try:
                models.append(parse_shape(entry) if isinstance(entry, Mapping | Shape) else Model(entry))
                if not isinstance(models[-1], Model):
                    raise BadValueError(f"must be a path or a model, not {show(entry)}")
            except InputError as error:
                raise error.inside(index) from None
    except InputError as error:
        raise error.inside("preload") from None
    return models


def _grid(entry: Mapping[str, Any]) -> tuple[Sequence[int], tuple[float, ...]]:
    """The counts and the spacing of an entity's repeats."""
    if "repeat" not in entry:
        return (1, 1, 1), _NOWHERE
    try:
        repeat = check_keys(entry["repeat"], ("count", "spacing"), ("count", "spacing"))
        if not isinstance(repeat["count"], list | tuple) or len(repeat["count"]) != 3:
            raise BadValueError(f"must be 3 whole numbers, not {show(repeat['count'])}", "count")
        counts = [REPEAT_COUNT.check(count, "count", axis) for axis, count in enumerate(repeat["count"])]
        return counts, checks.OFFSET.check(repeat["spacing"], "spacing")
    except InputError as error:
        raise error.inside("repeat") from None
