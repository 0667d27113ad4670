"""Users' own arrays, with a row for each entity. They grow, save and restore with the world."""

import keyword
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ecs_physics.ecs.state import State
from ecs_physics.ecs.views import WorldView
from ecs_physics.kernel.tables import Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, UnknownNameError, show

BODY_ARRAYS = (
    *("positions", "rotations", "linear_velocities", "angular_velocities", "forces", "torques"),
    *("ids", "masses", "sleeping"),
)
SYSTEM_PARAMETERS = (*BODY_ARRAYS, "dt", "world", "clip")
_SIDE = checks.Integer(1, 4096)
_LARGEST_ROW = 4096  # numbers
_EXACT = {"float64": float, "int64": int, "bool": bool}  # the values that a row holds unchanged


class _Owner(Protocol):
    state: State
    arrays: "Arrays"

    @property
    def body_slots(self) -> NDArray[np.intp]: ...
    def resolve(self, reference: Any) -> int: ...
    def slot_of(self, identity: int) -> int: ...


def converted(value: Any, dtype: np.dtype[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """Refuses what would change on the way, such as 2.5 or 300 for a byte."""
    try:
        given = np.asarray(value)
        with np.errstate(all="ignore"):
            rows = np.broadcast_to(given, shape).astype(dtype)
        if given.dtype.kind in "biuf":
            kept = np.isinf(rows) == np.isinf(given) if dtype.kind == "f" else rows == given
            if kept.all():
                return rows
    except (ValueError, TypeError, OverflowError):
        pass
    raise BadValueError(f"must be {dtype.name} of shape {shape}, not {show(value)}", name)


def default_row(name: Any, dtype: DTypeLike, shape: Any, default: ArrayLike) -> NDArray[Any]:
    """Check the arguments of `register_array`."""
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name in SYSTEM_PARAMETERS:
        raise BadValueError(f"an array's name must be free for use as a system's parameter, but {show(name)} is not")
    try:
        kind = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        kind = np.dtype(object)
    if kind.kind not in "biuf" or kind.itemsize > 8:
        raise BadTypeError(f"must be a type of flags, integers or floats, not {show(dtype)}", "dtype")
    sides = tuple(_SIDE.check(side, "shape") for side in (shape if isinstance(shape, tuple | list) else (shape,)))
    if len(sides) > 8 or np.prod(sides, dtype=float) > _LARGEST_ROW:
        raise BadValueError(f"a row has at most 8 axes and {_LARGEST_ROW} numbers", "shape")
    return converted(default, kind.newbyteorder("="), sides, "default")


class EntityArray:
    """From `World.register_array`. `array[entity]` reads or assigns the row of an entity, a name or an id."""

    __slots__ = ("_default", "_exact", "_name", "_owner", "_rows")

    def __init__(self, owner: _Owner, name: str, default: NDArray[Any]) -> None:
        self._owner, self._name = owner, name
        self._define(default)

    def _define(self, default: NDArray[Any]) -> None:
        self._default, self._rows = default, np.empty((0, *default.shape), default.dtype)
        self._exact = _EXACT.get(default.dtype.name)

    @property
    def _by_slot(self) -> NDArray[Any]:
        if (missing := len(self._owner.state.entities.data) - len(self._rows)) > 0:
            self._rows = np.concatenate([self._rows, np.broadcast_to(self._default, (missing, *self._default.shape))])
        return self._rows

    @property
    def values(self) -> NDArray[Any]:
        """A read-only copy, with the rows of `world.bodies`. Assign to change them all."""
        rows = self._by_slot[self._owner.body_slots]
        rows.flags.writeable = False
        return rows

    @values.setter
    def values(self, values: ArrayLike) -> None:
        slots = self._owner.body_slots
        self._by_slot[slots] = converted(values, self._default.dtype, (len(slots), *self._default.shape), self._name)

    def __getitem__(self, entity: Any) -> Any:
        row = self._by_slot[self._owner.slot_of(self._owner.resolve(entity))]
        return checks.frozen(row, row.dtype) if row.ndim else row.item()

    def __setitem__(self, entity: Any, value: ArrayLike) -> None:
        slot = self._owner.slot_of(self._owner.resolve(entity))
        if type(value) is not self._exact or (type(value) is int and value.bit_length() > 63):
            value = converted(value, self._default.dtype, self._default.shape, self._name)
        self._by_slot[slot] = value

    def __iter__(self) -> NoReturn:
        raise BadTypeError(f"the array {self._name!r} is indexed by entity; its `values` has all rows")

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._owner.arrays, self._name)

    def __repr__(self) -> str:
        return f"<EntityArray {self._name!r} of {self._default.dtype.name}, shape {self._default.shape}>"


class Arrays(WorldView, Mapping[str, EntityArray]):
    def __init__(self, owner: _Owner) -> None:
        self._owner, self._arrays = owner, dict[str, EntityArray]()

    def __getitem__(self, name: str) -> EntityArray:
        if name not in self._arrays:
            raise UnknownNameError(f"no array is named {name!r}{checks.suggestion(name, self._arrays)}")
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)

    def _check_fits(self, name: str, default: NDArray[Any]) -> None:
        known = self._arrays[name]._default if name in self._arrays else default
        if (known.dtype, known.shape) != (default.dtype, default.shape):
            raise BadValueError(f"{self._arrays[name]!r} is registered already, with another type or shape")

    def _register(self, name: str, default: NDArray[Any]) -> EntityArray:
        self._check_fits(name, default)
        return self._arrays.setdefault(name, EntityArray(self._owner, name, default))

    def _reset(self, slots: Slots) -> None:
        for array in self._arrays.values():
            array._by_slot[slots] = array._default

    def _stored(self) -> dict[str, tuple[NDArray[Any], NDArray[Any]]]:
        count = self._owner.state.entities.count
        return {name: (array._default, array._by_slot[:count]) for name, array in self._arrays.items()}

    def _restore(self, stored: Mapping[str, tuple[NDArray[Any], NDArray[Any]]]) -> None:
        """An array that was registered later stays, at its default."""
        for array in self._arrays.values():
            array._define(array._default)
        for name, (default, rows) in stored.items():
            array = self._arrays.setdefault(name, EntityArray(self._owner, name, default))
            array._define(default)
            array._rows = rows
