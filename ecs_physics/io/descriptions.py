"""How scenes and snapshots describe a user's component, so that they open without its class."""

import math
from collections.abc import Mapping
from typing import Any

from ecs_physics.ecs.user_classes import Specs, UserComponent, check_key, check_name, stand_in
from ecs_physics.ecs.user_fields import MOST_AXES, MOST_NUMBERS, TYPE_NAMES, FieldSpec
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, InputError, check_keys, check_list, show

_TYPE, _SIDE = checks.Choice(*TYPE_NAMES), checks.Integer(1, MOST_NUMBERS)
_FIELD_KEYS = {"type": _TYPE.schema, "shape": checks.list_schema(_SIDE.schema), "default": {}}
DESCRIPTION_SCHEMA = {"type": "object", "additionalProperties": checks.object_schema(_FIELD_KEYS, ["type"])}
_WORDS = ("nan", "inf", "-inf")  # JSON has no such numbers


def with_words(plain: Any) -> Any:
    """Numbers as JSON."""
    if isinstance(plain, tuple | list):
        return [with_words(item) for item in plain]
    return str(plain) if isinstance(plain, float) and not math.isfinite(plain) else plain


def without_words(value: Any, depth: int = MOST_AXES) -> Any:
    """Numbers from JSON."""
    if isinstance(value, list) and depth:
        return [without_words(item, depth - 1) for item in value]
    return float(value) if isinstance(value, str) and value in _WORDS else value


def description_of(specs: Specs) -> dict[str, Any]:
    return {
        spec.name: {"type": spec.type}
        | ({"shape": list(spec.shape)} if spec.shape else {})
        | ({} if spec.required else {"default": with_words(spec.default)})
        for spec in specs
    }


def described_class(key: Any, description: Any) -> type[UserComponent]:
    """A stand-in. An error's path starts with the field."""
    check_key(key)
    if not isinstance(description, Mapping):
        raise BadTypeError(f"must be an object of fields by name, not {show(description)}")
    specs = []
    for name, given in description.items():
        try:
            check_name(name, "a field's name")
            specs.append(_spec(name, check_keys(given, _FIELD_KEYS, ["type"])))
        except InputError as error:
            raise error.inside(str(name)) from None
    return stand_in(key, tuple(specs))


def _spec(name: str, given: Mapping[str, Any]) -> FieldSpec:
    kind = _TYPE.check(given["type"], "type")
    try:
        shape = tuple(_SIDE.check(side, axis) for axis, side in enumerate(check_list(given.get("shape", ()))))
        spec = FieldSpec(name, kind, shape, required=True).checked()
    except InputError as error:
        raise error.inside("shape") from None
    if "default" not in given:
        return spec
    try:
        return spec._replace(required=False, default=without_words(given["default"])).checked()
    except InputError as error:
        raise error.inside("default") from None
