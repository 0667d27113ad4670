"""`==` and `!=` for entities, kinds of event and materials."""

import functools
import operator
from typing import Any

from numba.core import types

from ecs_physics.geometry.shapes.materials import name_key
from ecs_physics.queries.events import EventKind
from ecs_physics.schedule.compiled.compiler.functions import make_callable, route
from ecs_physics.schedule.compiled.compiler.kinds import ENTITY, bare, mistake
from ecs_physics.schedule.compiled.primitives import to_id
from ecs_physics.schedule.compiled.views import KindView, MaterialView
from ecs_physics.validation.checks import suggestion

_KINDS = tuple(kind.value for kind in EventKind)


@functools.cache
def _same_entity(equal: bool) -> Any:
    return lambda first, second: (to_id(first) == to_id(second)) == equal


@functools.cache
def _same_kind(code: int | None, equal: bool) -> Any:
    """Without a `code`, the string is known only as the system runs."""
    if code is None:
        return lambda kind, text: (_KINDS[kind._row] == text) == equal
    return lambda kind, text: (kind._row == code) == equal


def _code_of(text: types.Type) -> int | None:
    name = getattr(text, "literal_value", None)
    return _KINDS.index(name) if name in _KINDS else None


@functools.cache
def _same_material(first_name: str | None, second_name: str | None, equal: bool) -> Any:
    """An operand without a name is a material."""
    if first_name is None and second_name is None:
        return lambda first, second: (_key_of(first) == _key_of(second)) == equal
    key = name_key(first_name or second_name or "")
    if first_name is None:
        return lambda material, text: (_key_of(material) == key) == equal
    return lambda text, material: (_key_of(material) == key) == equal


def _names_compared(*operands: types.Type) -> list[str | None]:
    """A string that is known only as the system runs counts as empty here, and `_check_kind` refuses it."""
    return [None if _is_material(each) else getattr(each, "literal_value", "") for each in operands]


def _key_of(material: Any) -> int:
    return 0 if material is None else material._row


make_callable(_key_of)


def _is_material(kind: types.Type) -> bool:
    return getattr(bare(kind), "cls", None) is MaterialView


def _compares_material(*operands: types.Type) -> bool:
    others = [types.unliteral(each) for each in operands if not _is_material(each)]
    return others in ([], [types.unicode_type])


def _check_kind(first: types.Type, second: types.Type) -> None:
    if _compares_material(first, second) and "" in _names_compared(first, second):
        raise mistake("a material can be compared only with another, or with a constant name")
    if _is_kind(first) and isinstance(second, types.StringLiteral) and _code_of(second) is None:
        raise mistake(f"no event is of the kind {second.literal_value!r}{suggestion(second.literal_value, _KINDS)}")


def _is_kind(kind: types.Type) -> bool:
    return getattr(kind, "cls", None) is KindView


def _comparison(equal: bool, first: types.Type, second: types.Type) -> Any:
    if ENTITY in (bare(first), bare(second)):
        return _same_entity(equal), (first, second)
    if _compares_material(first, second):
        return _same_material(*_names_compared(first, second), equal), (first, second)
    if _is_kind(first) and types.unliteral(second) == types.unicode_type:
        return _same_kind(_code_of(second), equal), (first, second)
    if _is_kind(second) and types.unliteral(first) == types.unicode_type:
        return _equal_swapped if equal else _unequal_swapped, (first, second)
    return None


def _equal_swapped(text: str, kind: Any) -> bool:
    return bool(kind == text)


def _unequal_swapped(text: str, kind: Any) -> bool:
    return bool(kind != text)


route(operator.eq, functools.partial(_comparison, True), _check_kind)
route(operator.ne, functools.partial(_comparison, False), _check_kind)
