"""The rules for a soft body's arrays and attachments."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.dynamics.soft.meshes import MOST_VERTICES
from ecs_physics.ecs.references import ID, Identity
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError, Integer, Maybe, Number, Rule, show
from ecs_physics.validation.values import ValidatedValue, ValueRule

_VERTEX = Integer(0, 2**31 - 1)


class Listed:
    """The plain form of a list of numbers or of rows. A bare array would mean a value for each of many entities."""

    __slots__ = ("array",)

    def __init__(self, array: ArrayLike, dtype: Any = np.float64) -> None:
        self.array = checks.frozen(array, dtype)

    def __len__(self) -> int:
        return len(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listed) and np.array_equal(self.array, other.array)

    def __hash__(self) -> int:
        return hash(self.array.shape)

    def __repr__(self) -> str:
        return show(self.array[:7])


class ListRule(Rule):
    """Rows of `width` numbers, or with a width of 0 single numbers."""

    def __init__(self, item: Number | Integer, width: int, wanted: str, most: int = MOST_VERTICES) -> None:
        self._item, self._shape, self._wanted, self._most = item, (width,) * bool(width), wanted, most
        self._dtype = np.float64 if isinstance(item, Number) else np.int64
        self.schema = checks.list_schema(checks.list_schema(item.schema, width) if width else item.schema)

    def parse(self, value: Any) -> Any:
        value = value.array if isinstance(value, Listed) else value
        if not isinstance(value, list | tuple | range | np.ndarray) or getattr(value, "ndim", 1) == 0:
            raise BadTypeError(f"must be {self._wanted}, not {show(value)}")
        if len(value) > self._most:
            raise BadValueError(f"may have at most {self._most:,} items, not {len(value):,}")
        if not len(value):
            return Listed(np.zeros((0, *self._shape)), self._dtype)
        numbers = self._item if isinstance(self._item, Number) else Number(-np.inf, np.inf)
        array = numbers.parse_array(value, self._shape, self._wanted)
        if array.shape[1:] != self._shape:
            raise BadValueError(f"must be {self._wanted}, not {show(value)}")
        if isinstance(self._item, Integer):
            for place in np.argwhere((array != np.floor(array)) | (array < 0) | (array > self._item.high))[:1].tolist():
                self._item.check(np.asarray(value)[tuple(place)].item(), *place)
        return Listed(array, self._dtype)


POINTS = ListRule(checks.OFFSET.number, 3, "a list of points of 3 numbers")
PLACES = ListRule(checks.MOVING_POSITION.number, 3, "a list of points of 3 numbers")
SPEEDS = ListRule(Number(-1e6, 1e6, checks.RATE_REACH), 3, "a list of velocities of 3 numbers")
VERTICES = ListRule(_VERTEX, 0, "a list of vertex numbers")
TRIANGLES = ListRule(_VERTEX, 3, "a list of triangles of 3 vertex numbers", 4 * MOST_VERTICES)
EDGES = ListRule(_VERTEX, 2, "a list of edges of 2 vertex numbers", 4 * MOST_VERTICES)


class _AsTuples(Rule):
    def __init__(self, rule: ListRule) -> None:
        self._rule, self.schema = rule, rule.schema

    def parse(self, value: Any) -> Any:
        array: NDArray[Any] = self._rule.parse(value).array
        return tuple(map(tuple, array.tolist()) if array.ndim == 2 else array.tolist())


class _Body(Rule):
    schema = {"anyOf": [checks.NAME.schema, ID.schema]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        if isinstance(value, Identity):
            return value
        if isinstance(value, str):
            return checks.NAME.parse(value)
        if isinstance(value, int | np.integer):
            return ID.parse(value)
        raise BadTypeError(f"must be an entity, or its name or id, not {show(value)}")


@dataclass(frozen=True)
class Attachment(ValidatedValue):
    """Ties some `vertices` of a soft body to a `body`: an entity, or its name or id.

    Each is held at one of `points`, in metres in that body's space; without those, where it is.
    """

    body: Annotated[Any, _Body()]
    vertices: Annotated[Any, _AsTuples(VERTICES)]
    points: Annotated[Any, Maybe(_AsTuples(POINTS))] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points is not None and len(self.points) != len(self.vertices):
            cause = f"has {len(self.points)} points, but there are {len(self.vertices)} vertices"
            raise BadValueError(cause).inside("points", subject="Attachment")


class AttachmentsRule(Rule):
    _one = ValueRule("an Attachment", Attachment)
    schema = checks.list_schema(_one.schema)

    def parse(self, value: Any) -> Any:
        return tuple(self._one.check(item, index) for index, item in enumerate(checks.check_list(value)))


def with_bodies(attachments: tuple[Attachment, ...], change: Callable[[Any], Any]) -> tuple[Attachment, ...]:
    changed = []
    for index, each in enumerate(attachments):
        try:
            changed.append(dataclasses.replace(each, body=change(each.body)))
        except InputError as error:
            raise error.inside(index, "body") from None
    return tuple(changed)
