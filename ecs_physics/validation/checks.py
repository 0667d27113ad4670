"""The rules for every value that a user gives, whether in Python or in a scene file.

A rule parses a value into its plain form (numbers and tuples, or an array for a batch), and describes itself in
JSON Schema. The limits keep every kernel's arithmetic finite. Code that checks input takes the errors from here too.
"""

import contextlib
import contextvars
import itertools
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.maths import IDENTITY, X_AXIS, Y_AXIS, Z_AXIS, compose, from_large_rotation_vector
from ecs_physics.kernel.values import flatten
from ecs_physics.validation.errors import BadTypeError as BadTypeError
from ecs_physics.validation.errors import BadValueError as BadValueError
from ecs_physics.validation.errors import InputError as InputError
from ecs_physics.validation.errors import UnknownNameError as UnknownNameError
from ecs_physics.validation.errors import number_hint
from ecs_physics.validation.errors import printable as printable
from ecs_physics.validation.errors import show as show
from ecs_physics.validation.errors import suggestion as suggestion

Schema = dict[str, Any]
Array = NDArray[np.float64]
VectorLike = Sequence[float] | NDArray[Any]
_PLAIN_NUMBERS = frozenset((float, int, np.float64))
_PLAIN_SEQUENCES = frozenset((list, tuple))
UNIT_ROUNDING = 1e-15  # a length this near to 1 is left alone, so that saving and loading keeps every bit
NOTHING = 1e-30  # a smaller amount counts as 0, as dividing by it could overflow
SHORTEST_DIRECTION = 1e-12
LONGEST_NAME = 1000
FARTHEST = 1e9
"""The largest coordinate, in metres."""
_RESUMING = contextvars.ContextVar("resuming", default=False)


@contextlib.contextmanager
def resuming(active: bool = True) -> Iterator[None]:
    """Within the block values come from the engine, which can drive some beyond what a user may give."""
    token = _RESUMING.set(active)
    try:
        yield
    finally:
        _RESUMING.reset(token)


def is_resuming() -> bool:
    return _RESUMING.get()


def check_keys(value: Any, known: Collection[str], required: Iterable[str] = ()) -> Mapping[str, Any]:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise BadTypeError(f"must be an object, not {show(value)}")
    for key in value:
        if key not in known:
            raise BadValueError(f"unknown key {show(key)}{suggestion(key, known)}", str(key))
    for key in required:
        if key not in value:
            raise BadValueError(f"the key {key!r} is missing")
    return value


def check_list(value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise BadTypeError(f"must be a list, not {show(value)}")
    return value


def frozen(values: Any, dtype: Any = np.float64) -> NDArray[Any]:
    """A read-only copy."""
    array = np.array(values, dtype)
    array.setflags(False)  # type: ignore[call-arg]  # `write`, which as a keyword takes a fifth of this call
    return array


def object_schema(properties: Mapping[str, Schema], required: Iterable[str] = ()) -> Schema:
    return {"type": "object", "properties": dict(properties), "required": list(required), "additionalProperties": False}


def list_schema(item: Schema, count: int | None = None) -> Schema:
    return {"type": "array", "items": item} | ({} if count is None else {"minItems": count, "maxItems": count})


class Rule:
    schema: Schema

    def parse(self, value: Any) -> Any:
        """The plain form of one value. An array in return means a batch: one value for each of many entities."""
        raise NotImplementedError

    def check(self, value: Any, *path: str | int, subject: str = "", batch: bool = False) -> Any:
        """`parse`, with a place for the error. A batch is refused unless `batch`."""
        try:
            plain = self.parse(value)
            if type(plain) is np.ndarray and not batch:
                raise BadValueError(f"must be one value, not {len(plain)} of them")
        except InputError as error:
            raise error.inside(*path, subject=subject) from None
        return plain


class Number(Rule):
    def __init__(self, low: float, high: float, reach: float | None = None) -> None:
        """`reach` is how large the engine can make it. That is the limit while `resuming`."""
        self.low, self.high = low, high
        self.schema = {"type": "number", "minimum": low, "maximum": high}
        self._wide = None if reach is None else Number(-reach if low < 0 else low, reach)

    @property
    def in_force(self) -> "Number":
        return self._wide if self._wide and _RESUMING.get() else self

    def parse(self, value: Any) -> Any:
        if (type(value) is float or type(value) is int) and self.low <= value <= self.high:
            return 0.0 if -NOTHING < value < NOTHING else float(value)
        if type(value) is not float and isinstance(value, list | tuple | np.ndarray):
            array = self.parse_array(value, (), "a number")
            array = frozen(np.where(abs(array) >= NOTHING, array, 0.0))
            return array if array.ndim else float(array)
        return self.parse_one(value)

    def parse_one(self, value: Any) -> float:
        if type(value) is not float and (
            isinstance(value, bool) or not isinstance(value, (int, float, np.integer, np.floating))
        ):
            raise BadTypeError(f"must be a number, not {show(value)}{number_hint(value)}")
        if value != value or value < self.low or self.high < value:
            if self.in_force is not self:
                return self.in_force.parse_one(value)
            wanted = "a finite number" if value != value or abs(value) == math.inf else "a number"
            sign = "positive: " if value <= 0 < self.low else ""
            raise BadValueError(f"must be {sign}{wanted} from {self.low:g} to {self.high:g}, not {show(value)}")
        return 0.0 if -NOTHING < value < NOTHING else float(value)

    def parse_array(self, value: Any, shape: tuple[int, ...], wanted: str) -> NDArray[np.float64]:
        """An array of `shape`, or a batch of them."""
        try:
            array = np.asarray(value)
        except ValueError:
            raise BadValueError(f"must be {wanted}, not {show(value)}") from None
        if array.dtype.kind not in "iuf":
            raise BadTypeError(f"must be {wanted}, not {show(value)}{number_hint(value)}")
        if shape not in (array.shape, array.shape[1:]):
            raise BadValueError(f"must be {wanted}, not {show(value)}{number_hint(value, math.prod(shape))}")
        array = frozen(array)
        low, high = self.in_force.low, self.in_force.high
        if array.size and not (low <= array.min() and array.max() <= high):
            index = np.argwhere(~((low <= array) & (array <= high)))[0]
            self.check(float(array[tuple(index)]), *index.tolist())
        return array


class Integer(Rule):
    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high
        self.schema = {"type": "integer", "minimum": low, "maximum": high}

    def parse(self, value: Any) -> Any:
        if type(value) is int and self.low <= value <= self.high:
            return value
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if not whole or isinstance(value, bool):
            raise (BadValueError if isinstance(value, float) else BadTypeError)(
                f"must be a whole number, not {show(value)}{number_hint(value)}"
            )
        if not self.low <= int(value) <= self.high:
            raise BadValueError(f"must be from {self.low} to {self.high}, not {show(value)}")
        return int(value)


class Vector(Rule):
    def __init__(self, low: float, high: float, size: int = 3, reach: float | None = None) -> None:
        self.number, self.size = Number(low, high, reach), size
        self.schema = list_schema(self.number.schema, size)

    def parse(self, value: Any) -> Any:
        if type(value) is tuple and len(value) == 3 == self.size:  # by far the most usual, so it has no loop
            x, y, z = value
            low, high = self.number.low, self.number.high
            if type(x) is type(y) is type(z) is float and low <= x <= high and low <= y <= high and low <= z <= high:
                return value
        elif type(value) is np.ndarray and value.shape == (self.size,):
            value = value.tolist()
        if type(value) in _PLAIN_SEQUENCES and len(value) == self.size:
            low = self.number.low
            high = self.number.high
            floats = []
            for item in value:  # the usual case, kept quick
                if type(item) not in _PLAIN_NUMBERS or not low <= item <= high:
                    break
                floats.append(item if type(item) is float else float(item))
            else:
                return tuple(floats)
            if bool in map(type, value):
                raise BadTypeError(f"must be {self.size} numbers, not {show(value)}")
        array = self.number.parse_array(value, (self.size,), f"{self.size} numbers")
        return array if array.ndim == 2 else tuple(array.tolist())


class Direction(Vector):
    """A vector or quaternion, scaled to length 1."""

    def __init__(self, size: int, noun: str) -> None:
        super().__init__(-FARTHEST, FARTHEST, size)
        self.noun = noun

    def parse(self, value: Any) -> Any:
        plain = super().parse(value)
        square = 0.0
        for part in plain if isinstance(plain, tuple) else plain.T:  # one order of sums, for one value or many
            square = square + part * part
        if isinstance(plain, tuple):
            if (size := math.sqrt(square)) < SHORTEST_DIRECTION:
                raise BadValueError(f"the {self.noun} must not be zero")
            return plain if abs(size - 1) < UNIT_ROUNDING else tuple([part / size for part in plain])
        sizes = np.sqrt(square)
        if np.any(sizes < SHORTEST_DIRECTION):
            raise BadValueError(f"the {self.noun} must not be zero", int(sizes.argmin()))
        return frozen(plain / np.where(abs(sizes - 1) < UNIT_ROUNDING, 1, sizes)[:, None])


class Rotation(Direction):
    """A quaternion, or `{"euler_degrees": [x, y, z], "order": "xyz"}`: turns about the fixed axes, in that order."""

    def __init__(self) -> None:
        super().__init__(4, "quaternion")
        self._keys = {
            "euler_degrees": Vector(-1e6, 1e6),
            "order": Choice(*map("".join, itertools.permutations("xyz"))),
        }
        angles = object_schema({key: rule.schema for key, rule in self._keys.items()}, ["euler_degrees"])
        self.schema = {"anyOf": [self.schema, angles]}

    def parse(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            if len(value) == 3 and all(type(item) in _PLAIN_NUMBERS for item in value):
                hint = 'for angles write {"euler_degrees": [x, y, z]}'
                raise BadValueError(f"must be a quaternion [x, y, z, w], not {show(value)}; {hint}")
        elif isinstance(value, Mapping):
            given = {"order": "xyz", **check_keys(value, self._keys, ["euler_degrees"])}
            degrees, order = (rule.check(given[key], key, batch=True) for key, rule in self._keys.items())
            rotation = IDENTITY
            angles = np.transpose(degrees - 360 * np.round(np.divide(degrees, 360))) * math.pi / 180
            for axis in map("xyz".index, order):  # without libm, whose bits differ between machines
                turn = (X_AXIS, Y_AXIS, Z_AXIS)[axis] * angles[axis]
                rotation = compose(from_large_rotation_vector(turn), rotation)
            value = np.transpose(flatten(rotation))
        return super().parse(value)


class Flag(Rule):
    schema: Schema = {"type": "boolean"}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        if type(value) is bool or isinstance(value, np.bool_):
            return bool(value)
        if isinstance(value, list | tuple | np.ndarray) and all(isinstance(item, bool | np.bool_) for item in value):
            return frozen(value, bool)
        raise BadTypeError(f"must be true or false, not {show(value)}")


class Choice(Rule):
    def __init__(self, *words: str) -> None:
        self.words = words
        self.schema = {"enum": list(words)}

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str) or value not in self.words:
            raise BadValueError(f"unknown value {show(value)}{suggestion(value, self.words)}")
        return value


class Maybe(Rule):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.schema = {"anyOf": [rule.schema, {"type": "null"}]}

    def parse(self, value: Any) -> Any:
        return None if value is None else self.rule.parse(value)


def unless_none(rule: Rule) -> Rule:
    """The rule for a value that is not `None`."""
    return rule.rule if isinstance(rule, Maybe) else rule


class ListOf(Rule):
    """From one to `most` items. Its plain form is a tuple."""

    def __init__(self, item: Rule, most: int, noun: str) -> None:
        self.item, self.most, self.noun = item, most, noun
        self.schema = list_schema(item.schema) | {"minItems": 1, "maxItems": most}

    def parse(self, value: Any) -> Any:
        listed = check_list(value.tolist() if isinstance(value, np.ndarray) else value)
        if not 1 <= len(listed) <= self.most:
            raise BadValueError(f"must be from 1 to {self.most} {self.noun}, not {len(listed)}")
        return tuple(self.item.check(item, index) for index, item in enumerate(listed))


class Text(Rule):
    schema: Schema = {"type": "string"}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise BadTypeError(f"must be a string, not {show(value)}")
        return str(value)


class Name(Text):
    schema: Schema = {"type": "string", "minLength": 1, "maxLength": LONGEST_NAME}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        name = value if type(value) is str else super().parse(value)
        if not name:
            raise BadValueError("must not be empty")
        if len(name) > LONGEST_NAME:
            raise BadValueError(f"may have at most {LONGEST_NAME} characters, not {len(name)}")
        if not name.isascii() and re.search(r"[\ud800-\udfff]", name):
            raise BadValueError(f"is not text: {show(name)} has half of a surrogate pair")
        return name


class TypedPath(Text):
    """A path with either slash. In JSON, a lone backslash before b, f, n, r or t has become a control code."""

    schema: Schema = {"type": "string", "minLength": 1}  # noqa: RUF012
    _slashes = str.maketrans({"\\": "/", "\b": "/b", "\f": "/f", "\n": "/n", "\r": "/r", "\t": "/t"})

    def parse(self, value: Any) -> Any:
        path = super().parse(os.fspath(value) if isinstance(value, os.PathLike) else value)
        if not path or "\0" in path:
            raise BadValueError(f"must be a path, not {show(value)}")
        return path.translate(self._slashes)


FLAG = Flag()
TEXT = Text()
NAME = Name()
PATH = TypedPath()
LENGTH = Number(1e-5, 1e6)
AMOUNT = Number(0, 1e6)
POSITION = Vector(-FARTHEST, FARTHEST)
OFFSET = Vector(-1e6, 1e6)
RATE = Vector(-1e6, 1e6)
ROTATION = Rotation()
FAR_REACH = 1e18
"""How far a mover can get, in metres: 30,000 years at its top speed."""
RATE_REACH = 1e100
"""Beyond what any impulse or load does to the lightest body."""
MOVING_POSITION = Vector(-FARTHEST, FARTHEST, reach=FAR_REACH)
