"""Paths such as `crate.transform.position[1]`: a place in a scene to vary, or a value in a world to measure."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ecs_physics.ecs.entity import Entity
from ecs_physics.io.scene.components import described_in
from ecs_physics.io.scene.schema import entity_keys, scene_keys, scene_keys_with
from ecs_physics.validation.checks import BadTypeError, BadValueError, show, suggestion
from ecs_physics.world import World

Steps = tuple[str | int, ...]
_STEP = re.compile(r"\.([^.\[\]]+)|\[(\d{1,9})\]")


def _steps(text: str) -> Steps:
    if _STEP.sub("", text):
        raise BadValueError("is not a path like crate.transform.position[1]")
    return tuple(key or int(index) for key, index in _STEP.findall(text))


def _split(path: str, names: Collection[str]) -> tuple[str, Steps]:
    """The longest name that the path starts with, since names may hold dots, and the steps after it."""
    for end in range(len(path) - 1, 0, -1):
        if path[end] in ".[" and path[:end] in names:
            return path[:end], _steps(path[end:])
    if path in names:
        raise BadValueError("needs a component and a field after the name, like crate.rigid_body.mass")
    name = re.split(r"[.\[]", path)[0]
    raise BadValueError(f"no entity is named {name!r}{suggestion(name, names)}")


def place_in(document: Mapping[str, Any], path: str) -> Steps:
    """From the top of the document. A path starts with an entity's name or, failing that, with a key of the scene."""
    if path in scene_keys():
        return (path,)
    names = {entry["name"]: index for index, entry in enumerate(document["entities"]) if entry.get("name")}
    name, steps = _split(path, [*names, *scene_keys()])
    if name in names and (name not in scene_keys() or steps[0] in (*entity_keys(), *document.get("components", ()))):
        if isinstance(steps[0], str) and steps[0].isdigit():
            raise BadValueError(f"copies cannot differ from each other; {name}.COMPONENT.FIELD sets them all")
        return "entities", names[name], *steps
    return name, *steps


def with_value(holder: Any, steps: Steps, value: Any, schema: Mapping[str, Any] | None = None) -> Any:
    """A copy that shares whatever is off the path. What a scene leaves out on the way is taken at its default."""
    if not steps:
        return value
    step = steps[0]
    if schema is None:
        schema = {"properties": scene_keys_with(described_in(holder).values())}
    if isinstance(step, int):
        if not isinstance(holder, list | tuple | np.ndarray) or step >= len(holder):
            cause = f"{show(holder)} has no item {step}"
            raise BadValueError(cause if holder is not None else "the scene must give this list, to vary one item")
        changed = with_value(holder[step], steps[1:], value, schema.get("items", {}))
        return [*holder[:step], changed, *holder[step + 1 :]]
    if isinstance(holder, str):
        raise BadValueError(f"{holder!r} is only a name; to vary a named shape, write shapes.{holder}.{step}")
    if not isinstance(holder, Mapping | None):
        raise BadValueError(f"{show(holder)} has no key {step!r}")
    if step not in schema.get("properties", [step]):
        raise BadValueError(f"unknown key {step!r}{suggestion(step, schema['properties'])}")
    fields, schema = holder or {}, schema.get("properties", {}).get(step, {})
    return {**fields, step: with_value(fields.get(step, schema.get("default")), steps[1:], value, schema)}


def read_from(world: World, path: str) -> Any:
    """Follows properties, keys and items. Beyond a `None`, such as a character's `ground` in the air, all is `None`."""
    name, steps = _split(path, world._store.ids)
    value: Any = world[name]
    for number, step in enumerate(steps):
        if value is None:
            if number == 1 and steps[0] != "data":
                raise BadValueError(f"{name!r} has no {steps[0]}")
            break
        if isinstance(step, int):
            if not isinstance(value, list | tuple | np.ndarray):
                raise BadValueError(f"{show(value)} has no item {step}")
            value = value[step] if step < len(value) else None
        elif isinstance(value, Mapping) or (isinstance(value, Entity) and step in world._store.user_tables.by_key):
            value = value.get(step)
        elif step.startswith("_") or not hasattr(value, step) or callable(getattr(value, step)):
            known = [each for each in dir(value) if not each.startswith("_")]
            known += world._store.user_tables.by_key if isinstance(value, Entity) else ()
            raise BadValueError(f"unknown field {step!r}{suggestion(step, known)}")
        else:
            value = getattr(value, step)
    return plain(value)


def plain(value: Any) -> Any:
    """As strict JSON. An entity becomes its name or else its id, and a number that is not finite becomes `None`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Entity):
        return value.name or value.id
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    raise BadTypeError(f"a table cannot hold a {type(value).__name__}; choose one of its fields")
