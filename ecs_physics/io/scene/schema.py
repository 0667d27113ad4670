"""The keys of a scene file, and its JSON Schema. Both come from the rules that the Python classes use."""

import copy
from collections.abc import Iterable
from typing import Any

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.references import ID
from ecs_physics.ecs.registry import COMPONENTS, from_registry
from ecs_physics.ecs.settings import SETTINGS
from ecs_physics.ecs.time_groups import SCALE
from ecs_physics.ecs.user_tables import user_classes
from ecs_physics.geometry.shapes.descriptions import SHAPE_SCHEMA, SHAPE_TYPES, Child, Model, to_json
from ecs_physics.geometry.shapes.materials import TABLE_SCHEMA
from ecs_physics.io.descriptions import DESCRIPTION_SCHEMA, with_words
from ecs_physics.io.documents.limits import MOST_ENTITIES
from ecs_physics.io.scene.arrays import DECLARATIONS_SCHEMA, ROWS_SCHEMA
from ecs_physics.io.scene.ragdolls import RAGDOLL_RULES
from ecs_physics.io.scene.resuming import resume_rules
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Integer, Schema, list_schema, object_schema
from ecs_physics.validation.values import value_schema

VERSION = 1
REPEAT_COUNT = Integer(1, MOST_ENTITIES)
CLOCK_RULES = {"time": checks.Number(0, 1e18), "step_count": Integer(0, ID.high), "next_id": Integer(1, ID.high + 1)}


def _members(members: dict[str, Any], required: tuple[str, ...] = ()) -> Schema:
    """For fields or settings."""
    properties = {
        name: member.rule.schema
        | {"description": member.__doc__}
        | ({} if name in required else {"default": with_words(to_json(member.default))})
        for name, member in members.items()
    }
    return object_schema(properties, required)


@from_registry
def stored_components() -> dict[str, type[Component]]:
    return {cls._key: cls for cls in COMPONENTS if not cls._is_derived}


@from_registry
def entity_keys() -> dict[str, Schema]:
    return {
        "name": checks.Maybe(checks.NAME).schema,
        "id": ID.schema,
        "enabled": checks.FLAG.schema | {"description": "False parks it.", "default": True},
        "data": {"description": "Your own JSON, kept as it is."},
        "arrays": ROWS_SCHEMA,
        "ragdoll": object_schema({name: rule.schema for name, rule in RAGDOLL_RULES.items()}),
        "resume": object_schema({name: rule.schema for name, rule in resume_rules().items()}),
        "repeat": object_schema(
            {"count": list_schema(REPEAT_COUNT.schema, 3), "spacing": checks.OFFSET.schema}, ["count", "spacing"]
        ),
        **{key: _members(cls._fields, cls._required) for key, cls in stored_components().items()},
    }


@from_registry
def scene_keys() -> dict[str, Schema]:
    return {
        "$schema": {"type": "string"},
        "version": {"const": VERSION},
        "description": checks.TEXT.schema,
        "settings": _members(SETTINGS),
        "layers": {
            "anyOf": [
                list_schema(checks.NAME.schema) | {"maxItems": 32, "uniqueItems": True},
                {"type": "object", "additionalProperties": Integer(0, 31).schema},
            ]
        },
        "time_groups": {"type": "object", "additionalProperties": SCALE.schema},
        "arrays": DECLARATIONS_SCHEMA,
        "components": {"type": "object", "additionalProperties": DESCRIPTION_SCHEMA},
        "materials": TABLE_SCHEMA,
        "shapes": {"type": "object", "additionalProperties": SHAPE_SCHEMA},
        "preload": list_schema({"anyOf": [checks.PATH.schema, value_schema(Model, type="model")]}),
        "entities": list_schema(object_schema(entity_keys())),
        **{name: rule.schema for name, rule in CLOCK_RULES.items()},
    }


def scene_keys_with(classes: Iterable[type[Component]]) -> dict[str, Schema]:
    """For a scene whose entities may have these components of a user's."""
    own = {cls._key: _members(cls._fields, cls._required) for cls in classes}
    return scene_keys() | {"entities": list_schema(object_schema(entity_keys() | own))}


def scene_schema(components: Iterable[type] = ()) -> dict[str, Any]:
    """The JSON Schema of a scene file, for editors. Loading checks more: names, references and geometry.

    It knows the fields of your own `components`. In a file that describes any, an entity may have any other object.
    """
    keys = scene_keys_with(user_classes(components))
    entity = keys["entities"]["items"]
    entity["additionalProperties"] = {"type": "object"}
    only_known = {"items": {"propertyNames": {"enum": list(entity["properties"])}}}
    strictness = {"if": {"required": ["components"]}, "else": {"properties": {"entities": only_known}}}
    shapes = [checks.NAME.schema, *(value_schema(cls, type=name) for name, cls in SHAPE_TYPES.items())]
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"ecs-physics scene, version {VERSION}",
    }
    definitions = {"$defs": {"shape": {"oneOf": shapes}, "child": value_schema(Child)}}
    return copy.deepcopy(heading | object_schema(keys, ["entities"]) | strictness | definitions)
