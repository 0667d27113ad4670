"""The meshes of a cloth, a rope and a ball, and those that are taken from shapes."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ecs_physics.dynamics.soft.meshes import MOST_VERTICES, SoftMesh, exact_sum
from ecs_physics.geometry.shapes.descriptions import SHAPE_SCHEMA, Mesh, Shape, parse_shape, resolved
from ecs_physics.kernel.arrays import lengths
from ecs_physics.validation import checks
from ecs_physics.validation.checks import LENGTH, OFFSET, BadValueError, Integer, Maybe, Rule, VectorLike, show
from ecs_physics.validation.values import ValidatedValue, ValueRule

_NONE = np.zeros(0, np.int64)


class _Resolution(Rule):
    _count = Integer(2, MOST_VERTICES // 2)
    schema = {"anyOf": [_count.schema, checks.list_schema(_count.schema, 2)]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        given = value if isinstance(value, list | tuple | np.ndarray) else (value, value)
        if len(given) != 2:
            raise BadValueError(f"must be one whole number or two, not {show(value)}")
        across, down = map(self._count.parse, given)
        if across * down > MOST_VERTICES:
            raise BadValueError(f"a soft body may have at most {MOST_VERTICES:,} vertices, not {across * down:,}")
        return across, down


@dataclass(frozen=True)
class Cloth(ValidatedValue):
    """A centred sheet of `size` metres with `resolution` vertices, across and down, numbered row by row."""

    size: Annotated[VectorLike, checks.Vector(LENGTH.low, LENGTH.high, 2)] = (1.0, 1.0)
    resolution: Annotated[Any, _Resolution()] = 16
    plane: Annotated[str, checks.Choice("xy", "xz")] = "xy"

    def mesh(self) -> SoftMesh:
        across, down = self.resolution
        row, column = np.divmod(np.arange(across * down), across)
        x, y = (column / (across - 1) - 0.5) * self.size[0], (0.5 - row / (down - 1)) * self.size[1]
        vertices = np.column_stack([x, y, 0 * x] if self.plane == "xy" else [x, 0 * x, -y]) + 0.0
        cells = np.flatnonzero((row < down - 1) & (column < across - 1))
        quads = cells[:, None] + [0, across, across + 1, 1]
        odd = (row + column)[cells, None] % 2 == 1  # diagonals that all lean one way would make it hang askew
        quads = np.where(odd, quads[:, [1, 2, 3, 0]], quads)
        return SoftMesh(vertices, quads[:, [0, 1, 2, 0, 2, 3]], _NONE)


@dataclass(frozen=True)
class Rope(ValidatedValue):
    """`segments` pieces from `start` to `end`. With a greater `length` than that, it starts sagging along -Y."""

    start: Annotated[VectorLike, OFFSET]
    end: Annotated[VectorLike, OFFSET]
    segments: Annotated[int, Integer(1, MOST_VERTICES - 1)] = 32
    length: Annotated[float | None, Maybe(LENGTH)] = None

    def mesh(self) -> SoftMesh:
        along, run = np.arange(self.segments + 1)[:, None] / self.segments, np.subtract(self.end, self.start)
        vertices, distance = self.start * (1.0 - along) + self.end * along, float(lengths(run))
        if self.length is not None and abs(self.length - distance) > 1e-9 * distance:
            if self.length < distance or self.segments == 1:
                wanted = "just" if self.segments == 1 else "at least"
                raise BadValueError(f"must be {wanted} the {distance:g} m from start to end", "length")
            aside = (1.0, 0.0, 0.0) if abs(run[1]) > 0.99 * distance else (0.0, -1.0, 0.0)
            parabola, low, high = 4.0 * along * (1.0 - along) * aside, 0.0, self.length
            for _ in range(48):
                sag = 0.5 * (low + high)
                short = exact_sum(lengths(np.diff(vertices + parabola * sag, axis=0))) < self.length
                low, high = (sag, high) if short else (low, sag)
            vertices = vertices + parabola * low
        return SoftMesh(vertices, _NONE, np.arange(self.segments)[:, None] + [0, 1])


@dataclass(frozen=True)
class Ball(ValidatedValue):
    """An icosahedron `size` metres across, whose triangles are each cut in four `subdivisions` times."""

    size: Annotated[float, LENGTH] = 1.0
    subdivisions: Annotated[int, Integer(0, 7)] = 2

    def mesh(self) -> SoftMesh:
        golden = (1.0 + math.sqrt(5.0)) / 2.0
        points = np.array([np.roll((0, y, z * golden), turn) for turn in range(3) for y in (-1, 1) for z in (-1, 1)])
        triangles = np.array(list(itertools.combinations(range(12), 3)))
        triangles = triangles[(lengths(points[triangles] - points[triangles[:, [1, 2, 0]]]) < 2.1).all(axis=1)]
        a, b, c = (points[corner] for corner in triangles.T)
        triangles = np.where((np.cross(b, c) * a).sum(axis=1)[:, None] > 0.0, triangles, triangles[:, ::-1])
        points = points / lengths(points)[:, None]
        for _ in range(self.subdivisions):
            sides = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1, kind="stable")
            _, first, which = np.unique(sides[:, 0] * len(points) + sides[:, 1], return_index=True, return_inverse=True)
            six = np.hstack([triangles, len(points) + which.reshape(-1, 3)])
            middles = points[sides[first, 0]] + points[sides[first, 1]]
            points = np.vstack([points, middles / lengths(middles)[:, None]])
            triangles = six[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
        return SoftMesh(points * (0.5 * self.size), triangles, _NONE)


def _welded(shape: Shape) -> SoftMesh:
    """As a collider would take it: without repeated or unused vertices, and without repeated or empty triangles."""
    source = resolved(shape)
    if not isinstance(source, Mesh):
        raise BadValueError(f"must be a cloth, a rope, a ball, a mesh or a model of triangles, not {show(shape)}")
    vertices, triangles = np.asarray(source.vertices) + 0.0, np.asarray(source.triangles)
    _, first, which = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
    triangles = first[which.ravel()][triangles]
    triangles = triangles[~SoftMesh(vertices, triangles, _NONE).degenerate]
    triangles = triangles[np.sort(np.unique(np.sort(triangles, axis=1), axis=0, return_index=True)[1])]
    used, triangles = np.unique(triangles.ravel(), return_inverse=True)
    if len(used) > MOST_VERTICES:
        raise BadValueError(f"a soft body may have at most {MOST_VERTICES:,} vertices, not {len(used):,}")
    return SoftMesh(vertices[used], triangles, _NONE)


@functools.lru_cache(16)
def mesh_of(source: Cloth | Rope | Ball | Shape) -> SoftMesh:
    return _welded(source) if isinstance(source, Shape) else source.mesh()


class SourceRule(Rule):
    """A builder, or a shape of triangles."""

    _builders = ValueRule("a cloth, a rope, a ball, a mesh or a model", Cloth, Rope, Ball)
    _types: Sequence[str] = (*_builders.types, "mesh", "model")
    schema = {"anyOf": [_builders.schema, SHAPE_SCHEMA]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        kind = value.get("type") if isinstance(value, Mapping) else None
        if kind is not None:
            checks.Choice(*self._types).check(kind, "type")
        is_shape = isinstance(value, Shape) or kind in ("mesh", "model")
        source = parse_shape(value) if is_shape else self._builders.parse(value)
        mesh_of(source)
        return source
