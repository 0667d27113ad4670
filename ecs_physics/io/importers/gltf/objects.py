"""Checked access to the JSON of a glTF file. Every error has the JSON path."""

from collections.abc import Sequence
from typing import Any

from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError, InputError, Rule, show

COUNT = checks.Integer(0, 2**31)
NUMBER = checks.Number(-1e18, 1e18)
SIZE = checks.Number(0, 1e18)
BOUND = checks.Number(-1e308, 1e308)
"""A limit or a cap, for which exporters write the largest float to mean none."""
_REQUIRED: Any = object()


class Item:
    """An object. One that is absent reads as empty, and is false. Each is made once, so they compare by identity."""

    def __init__(self, fields: Any, path: tuple[str | int, ...] = ()) -> None:
        if fields is not None and not isinstance(fields, dict):
            raise BadValueError(f"must be an object, not {show(fields)}", *path).rooted()
        self.fields: dict[str, Any] = fields or {}
        self.path, self._is_there = path, fields is not None
        self._members: dict[str, Item] = {}
        self._lists: dict[str, list[Item]] = {}

    def __bool__(self) -> bool:
        return self._is_there

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def __getitem__(self, key: str) -> "Item":
        if key not in self._members:
            self._members[key] = Item(self.fields.get(key), (*self.path, key))
        return self._members[key]

    def label(self) -> str:
        """Of one in a list: its name, or else such as `node3`."""
        kind = str(self.path[-2]).removeprefix("physics").lower().removesuffix("s").replace("meshe", "mesh")
        return self.get("name", checks.TEXT, "") or f"{kind}{self.path[-1]}"

    def error(self, cause: str, *path: str | int) -> BadValueError:
        return BadValueError(cause, *self.path, *path).rooted()

    def get(self, key: str, rule: Rule, default: Any = _REQUIRED) -> Any:
        if key not in self.fields:
            if default is _REQUIRED:
                raise self.error(f"the key {key!r} is missing")
            return default
        try:
            return rule.check(self.fields[key], *self.path, key)
        except InputError as error:
            raise error.rooted() from None

    def values(self, key: str, rule: Rule | None = None) -> list[Any]:
        try:
            listed = checks.check_list(self.fields.get(key, []))
            return [rule.check(value, index) if rule else value for index, value in enumerate(listed)]
        except InputError as error:
            raise error.inside(*self.path, key).rooted() from None

    def items(self, key: str) -> list["Item"]:
        if key not in self._lists:
            self._lists[key] = [Item(value, (*self.path, key, index)) for index, value in enumerate(self.values(key))]
        return self._lists[key]

    def choose(self, key: str, among: Sequence["Item"]) -> "Item":
        """The object whose index it holds."""
        return self._at(self.get(key, COUNT), among, key)

    def choose_all(self, key: str, among: Sequence["Item"]) -> list["Item"]:
        return [self._at(index, among, key, place) for place, index in enumerate(self.values(key, COUNT))]

    def maybe_choose(self, key: str, among: Sequence["Item"]) -> "Item | None":
        return None if self.fields.get(key, -1) == -1 else self.choose(key, among)

    def _at(self, index: int, among: Sequence["Item"], *path: str | int) -> "Item":
        if index >= len(among):
            raise self.error(f"the index {index} is out of range: there are {len(among)}", *path)
        return among[index]
