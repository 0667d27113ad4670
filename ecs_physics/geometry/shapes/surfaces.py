"""The descriptions of the shapes that are made of triangles: meshes and height fields."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.base import Grid, Shape
from ecs_physics.geometry.shapes.blocks import Holes, MaterialIndices
from ecs_physics.geometry.shapes.materials import MATERIALS, Material, check_indices
from ecs_physics.geometry.shapes.meshes import clean_mesh, grid_mesh
from ecs_physics.validation import checks
from ecs_physics.validation.checks import LENGTH, BadValueError, InputError, Maybe, Rule, VectorLike, show
from ecs_physics.validation.values import rules_of


class _Grid(Rule):
    """A two-dimensional array, which stays one."""

    def __init__(self, number: checks.Number | checks.Integer, columns: int | None, wanted: str) -> None:
        self.number = checks.Number(number.low, number.high)
        self.columns = columns
        self.wanted = wanted
        self.whole = isinstance(number, checks.Integer)
        self.schema = checks.list_schema(checks.list_schema(number.schema, columns))

    def check(self, value: Any, *path: str | int, subject: str = "", batch: bool = False) -> Any:
        return super().check(value, *path, subject=subject, batch=True)

    def parse(self, value: Any) -> Any:
        rows: Any = value if isinstance(value, list | tuple) or np.ndim(value) == 2 else ()
        first = rows[0] if len(rows) else ()
        columns = self.columns or (len(first) if isinstance(first, list | tuple | np.ndarray) else 0)
        array = self.number.parse_array(value, (columns,), self.wanted)
        if array.ndim != 2 or not len(array) or (not self.columns and min(array.shape) < 2):
            raise BadValueError(f"must be {self.wanted}, not {show(value)}")
        if self.whole and (fractions := np.argwhere(array % 1)).size:
            raise BadValueError(f"must be a whole number, not {array[tuple(fractions[0])]}", *fractions[0].tolist())
        return checks.frozen(array, np.int32) if self.whole else array


class _Indices(Rule):
    _index = checks.Integer(0, 2**31 - 1)
    schema = checks.list_schema(_index.schema)

    def parse(self, value: Any) -> Any:
        is_flat = isinstance(value, list | tuple) or np.ndim(value) == 1
        column = _Grid(self._index, 1, "a list of indices")
        try:
            given = (
                value[:, None]
                if is_flat and isinstance(value, np.ndarray)
                else [[each] for each in checks.check_list(value)]
            )
            return column.parse(given)[:, 0]
        except InputError as error:
            error.path = error.path[:1]
            raise


class _Optional(Maybe):
    """For a rule that gives an array."""

    def check(self, value: Any, *path: str | int, subject: str = "", batch: bool = False) -> Any:
        return super().check(value, *path, subject=subject, batch=True)


def _as_bytes(field: Any) -> bytes:
    return repr(field.shape).encode() + field.tobytes() if isinstance(field, np.ndarray) else repr(field).encode()


@dataclass(frozen=True, eq=False, repr=False)
class Surface(Shape):
    """Triangles with nothing behind them. They are solid from the front only, and cannot be dynamic."""

    def __post_init__(self) -> None:
        super().__post_init__()
        digest = hashlib.sha256(b"".join(_as_bytes(getattr(self, name)) for name in rules_of(self.__class__))).digest()
        try:
            vars(self).update(_digest=digest, _cleaned=clean_mesh(*self._surface()))
        except InputError as error:
            raise error.inside(subject=type(self).__name__) from None

    def _surface(self) -> tuple[NDArray[Any], NDArray[Any]]:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other)["_digest"] == vars(self)["_digest"]

    def __hash__(self) -> int:
        return hash(vars(self)["_digest"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(vars(self)['_cleaned'].numbers)} triangles>"


@dataclass(frozen=True, eq=False, repr=False)
class Mesh(Surface):
    """`triangles` of indices into `vertices` (metres), counter-clockwise seen from the front.

    Vertices at the same place are welded, and triangles without area or given twice are left out.
    `material_indices` has for each triangle its place in `materials`.
    """

    vertices: Annotated[Grid, _Grid(checks.OFFSET.number, 3, "a list of points of 3 numbers")]
    triangles: Annotated[Grid, _Grid(checks.Integer(0, 2**31 - 1), 3, "a list of triangles of 3 indices")]
    materials: Annotated[Sequence[Material | str] | None, Maybe(MATERIALS)] = None
    material_indices: Annotated[Sequence[int] | NDArray[Any] | None, _Optional(_Indices())] = None

    def _surface(self) -> tuple[NDArray[Any], NDArray[Any]]:
        materials, indices = vars(self)["materials"], vars(self)["material_indices"]
        check_indices(materials, indices)
        if materials and len(indices) != len(self.triangles):
            cause = f"has {len(indices)} values, but there are {len(self.triangles)} triangles"
            raise BadValueError(cause, "material_indices")
        return np.asarray(self.vertices), np.asarray(self.triangles)


class Spacing(Rule):
    _several = checks.Vector(LENGTH.low, LENGTH.high, 2)
    schema = {"anyOf": [LENGTH.schema, _several.schema]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        return (self._several if isinstance(value, list | tuple | np.ndarray) else LENGTH).parse(value)


@dataclass(frozen=True, eq=False, repr=False)
class Heightfield(Surface):
    """Terrain at `heights[x][z]` metres, centred on x and z. `spacing` is one length, or one for x and one for z.

    `holes[x][z]` is true for each cell that is left out, and `material_indices[x][z]` is its place in `materials`.
    A body that is put within `thickness` metres under the surface is lifted onto it.
    """

    heights: Annotated[Grid, _Grid(checks.OFFSET.number, None, "at least 2 rows of equal length, at least 2")]
    spacing: Annotated[float | VectorLike, Spacing()] = 1.0
    holes: Annotated[Grid | None, _Optional(Holes())] = None
    thickness: Annotated[float, checks.AMOUNT] = 1.0
    materials: Annotated[Sequence[Material | str] | None, Maybe(MATERIALS)] = None
    material_indices: Annotated[Grid | None, _Optional(MaterialIndices())] = None

    def __post_init__(self) -> None:
        Shape.__post_init__(self)
        fields, cause = vars(self), "must have a value for each cell, which is {} by {}, not {} by {}"
        try:
            for name in ("holes", "material_indices"):
                if fields[name] is not None and fields[name].shape != self._cells:
                    raise BadValueError(cause.format(*self._cells, *fields[name].shape), name)
            check_indices(fields["materials"], fields["material_indices"])
        except InputError as error:
            raise error.inside(subject="Heightfield") from None
        if not np.any(fields["holes"]):
            fields["holes"] = None

    @property
    def _cells(self) -> tuple[int, int]:
        return len(self.heights) - 1, len(self.heights[0]) - 1

    @functools.cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(b"".join(_as_bytes(getattr(self, name)) for name in rules_of(Heightfield))).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Heightfield) and other._digest == self._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        rows, columns = self._cells
        return f"<Heightfield of {2 * (rows * columns - np.count_nonzero(vars(self)['holes']))} triangles>"

    def _surface(self) -> tuple[NDArray[Any], NDArray[Any]]:
        vertices, triangles = grid_mesh(np.asarray(self.heights), np.broadcast_to(self.spacing, 2))
        return vertices, triangles if self.holes is None else triangles[~np.asarray(self.holes).repeat(2)]
