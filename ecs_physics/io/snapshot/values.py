"""Python values as bytes, without pickle: reading builds plain values, shapes and motions, and calls nothing else.

Each value is one record of `io/records.py`. In its JSON, a list starts with its kind.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ecs_physics.dynamics.motions import MOTION
from ecs_physics.ecs.references import Identity
from ecs_physics.geometry.shapes.copies import Scaled
from ecs_physics.geometry.shapes.descriptions import SHAPE_TYPES, Child, Model
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.io.records import Record, RecordWriter, records_in
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError
from ecs_physics.validation.values import ValidatedValue, rules_of

_PLAIN = frozenset((type(None), bool, int, float, str))
_COLLECTIONS: dict[str, Any] = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}
_CLASSES: dict[str, Any] = {**SHAPE_TYPES, **MOTION.types, "child": Child, "material": Material, "scaled": Scaled}
_DEEPEST = 128
FindEntity = Callable[[int, str | None], Identity]


class _Writer:
    def __init__(self, record: RecordWriter) -> None:
        self._record = record
        self._numbers: dict[int, int] = {}  # a shape that is used many times is written once

    def tree(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in _PLAIN:
            return value
        if depth > _DEEPEST:
            raise BadValueError("it holds itself, or is nested too deeply")
        if cls is dict:
            return ["dict", *(self._item(each, key, depth) for key, item in value.items() for each in (key, item))]
        if _COLLECTIONS.get(cls.__name__) is cls:
            return [cls.__name__, *(self._item(item, index, depth) for index, item in enumerate(value))]
        if cls is bytes:
            return ["bytes", *self._record.add_bytes(value)]
        if (cls is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcSU":
            kind, array = "array" if cls is np.ndarray else "scalar", np.array(value)  # an empty string gets a size
            return [kind, *self._record.add_array(array)]
        if isinstance(value, Identity):
            return ["entity", value.id, value.name]
        if _CLASSES.get(cls.__name__.lower()) is cls:
            return self._validated(value, depth)
        raise BadTypeError(f"a value of the class {cls.__name__} cannot be stored")

    def _item(self, item: Any, place: Any, depth: int) -> Any:
        try:
            return self.tree(item, depth + 1)
        except InputError as error:
            raise error.inside(place if isinstance(place, int) else str(place)) from None

    def _validated(self, value: ValidatedValue, depth: int) -> list[Any]:
        if id(value) in self._numbers:
            return ["again", self._numbers[id(value)]]
        names = [*rules_of(type(value)), *(["geometry"] if isinstance(value, Model) else [])]  # its file may go
        if isinstance(value, Child):  # there may be 100,000
            names = [name for name in names if getattr(value, name) is not None]
        fields = {name: self.tree(getattr(value, name), depth + 1) for name in names}
        self._numbers[id(value)] = len(self._numbers)
        return [type(value).__name__.lower(), fields]


class _Reader:
    def __init__(self, record: Record, find_entity: FindEntity | None) -> None:
        self._record = record
        self._find_entity = find_entity
        self._made: list[ValidatedValue] = []

    def value(self, tree: Any) -> Any:
        if type(tree) is not list:
            return tree
        kind, *rest = tree
        if kind == "dict":
            return dict(zip(map(self.value, rest[::2]), map(self.value, rest[1::2]), strict=True))
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(self.value, rest))
        if kind == "bytes":
            return self._record.bytes_at(*rest)
        if kind in ("array", "scalar"):
            array = self._record.array_at(*rest)
            return array if kind == "array" else array[()]
        if kind == "entity" and self._find_entity:
            return self._find_entity(*rest)
        if kind == "again":
            return self._made[rest[0]]
        fields = {name: self.value(item) for name, item in rest[0].items()}
        geometry = fields.pop("geometry", None)
        self._made.append(Model._resolved(fields, geometry) if geometry else _CLASSES[kind](**fields))
        return self._made[-1]


def encode(value: Any) -> bytes:
    record = RecordWriter()
    return record.finish(_Writer(record).tree(value, 0))


def decode(content: bytes | memoryview, find_entity: FindEntity | None = None) -> Any:
    record = Record(content)
    return _Reader(record, find_entity).value(record.tree)


class Catalogue:
    """The records of a library's shapes or motions, with `None` for a free row. Few change, so they are kept."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._records: list[bytes] = []
        self._section = b""

    def write(self, items: list[Any]) -> bytes:
        if len(items) != len(self._items) or any(map(operator.is_not, items, self._items)):
            known = dict(zip(map(id, self._items), self._records, strict=True))
            self._records = [known.get(id(item)) or encode(item) for item in items]
            self._items, self._section = items, b"".join(self._records)
        return self._section

    def read(self, section: memoryview, present: list[Any]) -> list[Any] | None:
        """`None` if the list that is `present` has them all, at the same places."""
        if self.write(present).startswith(section):
            return None
        known = dict(zip(self._records, present, strict=True))
        return [known.get(bytes(record)) or decode(record) for record in records_in(section)]
