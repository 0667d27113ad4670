"""The types that a field of a user's component may have: their rules and their columns."""

import contextlib
import math
import sys
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Reference
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Quat, Vec3
from ecs_physics.kernel.tables import Span
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, Rule, frozen, show

_PLAIN = frozenset((float, int, bool))
_LARGEST = sys.float_info.max
MOST_AXES, MOST_NUMBERS = 8, 4096


class _Real(checks.Number):
    """Any float in its range, however small."""

    def __init__(self, limit: float) -> None:
        super().__init__(-limit, limit)
        self.schema = {"type": "number"}
        if limit == math.inf:
            self.schema = {"anyOf": [self.schema, {"enum": ["inf", "-inf"]}]}

    def parse(self, value: Any) -> Any:
        if type(value) is float and self.low <= value <= self.high:
            return value
        if isinstance(value, list | tuple | np.ndarray):
            array = self.parse_array(value, (), "a number")
            return array if array.ndim else float(array)
        return self.parse_one(value)

    def parse_one(self, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
            return super().parse_one(value)
        if (isinstance(value, int) and abs(value) > _LARGEST) or not self.low <= float(value) <= self.high:
            raise BadValueError(f"must be a {'' if self.high == math.inf else 'finite '}number, not {show(value)}")
        return float(value)


class _Whole(checks.Integer):
    def __init__(self) -> None:
        super().__init__(-(2**63), 2**63 - 1)

    def parse(self, value: Any) -> Any:
        if type(value) is int or not isinstance(value, list | tuple | range | np.ndarray):
            return super().parse(value)
        if isinstance(value, np.ndarray):
            if value.ndim == 1 and value.dtype.kind == "i":
                return frozen(value, np.int64)
            if not value.ndim:
                return super().parse(value.item())
        one = checks.Integer(self.low, self.high)
        items = value.tolist() if isinstance(value, np.ndarray) else value
        return frozen([one.check(item, index) for index, item in enumerate(items)], np.int64)


def _finite_vector() -> Rule:
    rule = checks.Vector(-_LARGEST, _LARGEST)
    rule.number = _Real(_LARGEST)
    rule.schema = checks.list_schema(rule.number.schema, 3)
    return rule


def _nested(items: Any) -> Any:
    return tuple(map(_nested, items) if isinstance(items[0], list) else items)


class _Block(Rule):
    """A fixed array. Its plain form is nested tuples."""

    def __init__(self, item: Rule, dtype: type, shape: tuple[int, ...]) -> None:
        self.item, self.dtype, self.shape = item, np.dtype(dtype), shape
        self.schema = item.schema
        for side in reversed(shape):
            self.schema = checks.list_schema(self.schema, side)

    def parse(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.shape == self.shape and value.dtype == self.dtype:
            if not (value != value).any():
                return _nested(value.tolist())
        elif type(value) in (tuple, list) and (len(value),) == self.shape and _PLAIN.issuperset(map(type, value)):
            with contextlib.suppress(checks.InputError):  # which the long way gives its place
                return tuple(map(self.item.parse, value))
        try:
            given = value if isinstance(value, np.ndarray) else np.array(value, object)
        except ValueError:
            given = np.zeros(())
        if self.shape not in (given.shape, given.shape[1:]):
            fault = BadValueError if isinstance(value, list | tuple | np.ndarray) else BadTypeError
            raise fault(f"must be an array of shape {self.shape}, not {show(value)}")
        if given.dtype != self.dtype or (given != given).any():
            items = zip(np.ndindex(given.shape), given.reshape(-1).tolist(), strict=True)
            given = np.array([self.item.check(item, *at) for at, item in items], self.dtype).reshape(given.shape)
        return _nested(given.tolist()) if given.shape == self.shape else frozen(given, self.dtype)


class _BlockField(Field[Any]):
    is_numbers = is_costly = True
    rule: _Block

    def decode(self, host: Host, stored: Any) -> Any:
        return _nested(stored.tolist())

    def from_bytes(self, host: Host, content: bytes, column: np.dtype[Any]) -> Any:
        array = np.frombuffer(content, self.rule.dtype)
        return array if len(self.rule.shape) == 1 else array.reshape(self.rule.shape)

    def present(self, plain: Any) -> Any:
        return frozen(plain, self.rule.dtype) if isinstance(plain, tuple) else plain


class _Link(Reference):
    def __init__(self, doc: str) -> None:
        super().__init__(doc, many=True, edit=0)

    def to_json(self, plain: Any) -> Any:
        return None if plain is None else super().to_json(plain)

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """One to an entity that is gone reads as none, and is saved as none."""
        return np.array([identity if host.slot_of(identity) else 0 for identity in column.tolist()], np.int64)


_RULES: dict[str, Rule] = {
    "float": _Real(math.inf),
    "int": _Whole(),
    "bool": checks.FLAG,
    "vector": _finite_vector(),
    "quaternion": checks.ROTATION,
}
_COLUMNS: dict[str, Any] = {
    "float": float,
    "int": Long,
    "bool": bool,
    "vector": Vec3,
    "quaternion": Quat,
    "entity": Long,
}
_DTYPES: dict[str, type] = {"float": np.float64, "int": np.int64, "bool": np.bool_}
TYPE_NAMES = tuple(_COLUMNS)


class FieldSpec(NamedTuple):
    """All that a file says of a field."""

    name: str
    type: str
    shape: tuple[int, ...] = ()
    required: bool = False
    default: Any = None

    def checked(self) -> "FieldSpec":
        """With its default in the plain form."""
        if self.shape and self.type not in _DTYPES:
            raise BadTypeError("an array holds floats, ints or bools")
        if len(self.shape) > MOST_AXES or not 0 < math.prod(self.shape) <= MOST_NUMBERS:
            raise BadValueError(f"an array has 1 to {MOST_NUMBERS} numbers on at most {MOST_AXES} axes")
        if self.type == "entity" and self.default is not None:
            raise BadValueError(f"a reference's default can only be None, not {show(self.default)}")
        return self._replace(default=None if self.required else self.field().rule.check(self.default))

    @property
    def label(self) -> str:
        """Its type, for messages."""
        return self.type + "".join(f"[{side}]" for side in self.shape)

    def column(self) -> Any:
        """Its annotation in a `Row`."""
        hint = _COLUMNS[self.type]
        for side in reversed(self.shape):
            hint = Annotated[Span[hint], side]  # type: ignore[valid-type]
        return hint

    def field(self) -> Field[Any]:
        doc = f"Of the type {self.label}."
        if self.type == "entity":
            return _Link(doc)
        if self.shape:
            return _BlockField(_Block(_RULES[self.type], _DTYPES[self.type], self.shape), self.default, doc, 0)
        return Field(_RULES[self.type], self.default, doc, 0)
