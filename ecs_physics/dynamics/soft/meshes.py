"""A soft body's mesh at rest: its checks, its measures, and how its triangles meet."""

import functools
import hashlib
import math
from typing import Any

import numpy as np

from ecs_physics.dynamics.soft.graphs import Indices
from ecs_physics.kernel.arrays import dots, lengths
from ecs_physics.validation.checks import LENGTH, Array, BadValueError

MOST_VERTICES = 1 << 18
_THINNEST = 1e-4  # a triangle's height over its longest side
_MOST_AT_A_VERTEX = 1024  # triangles and edges; each of them takes a colour of its own


def exact_sum(numbers: Array) -> float:
    return math.fsum(numbers.ravel().tolist())


def check_range(indices: Indices, count: int, *path: str | int) -> None:
    if len(beyond := np.argwhere(indices >= count)):
        cause = f"there is no vertex {indices[tuple(beyond[0])]}: the {count} vertices are numbered from 0"
        raise BadValueError(cause, *path, *beyond[0].tolist())


def first_repeat(keys: Indices) -> int | None:
    """The place of the first that has come before."""
    order = np.argsort(keys, kind="stable")
    repeats = order[1:][keys[order[1:]] == keys[order[:-1]]]
    return int(repeats.min()) if len(repeats) else None


class SoftMesh:
    """Equal to any other of the same arrays. A triangle's side k lies opposite its corner k."""

    def __init__(self, vertices: Array, triangles: Indices, edges: Indices) -> None:
        self.vertices = np.array(vertices, np.float64).reshape(-1, 3)
        self.triangles = np.array(triangles, np.int64).reshape(-1, 3)
        self.edges = np.array(edges, np.int64).reshape(-1, 2)
        digest = hashlib.sha256(f"{len(self.vertices)} {len(self.triangles)}".encode())
        for array in (self.vertices, self.triangles, self.edges):
            digest.update(array.tobytes())
        self._digest = digest.digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SoftMesh) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @functools.cached_property
    def sides(self) -> Indices:
        """The two ends of each side of each triangle, counter-clockwise."""
        return self.triangles[:, [1, 2, 2, 0, 0, 1]].reshape(-1, 2)

    @functools.cached_property
    def side_lengths(self) -> Array:
        return self.lengths_of(self.sides).reshape(-1, 3)

    @functools.cached_property
    def areas(self) -> Array:
        a, b, c = (self.vertices[corner] for corner in self.triangles.T)
        return 0.5 * lengths(np.cross(b - a, c - a))

    @functools.cached_property
    def cosines(self) -> Array:
        """Of the angle at each corner of each triangle."""
        opposite = self.side_lengths
        left, right = opposite[:, [1, 2, 0]], opposite[:, [2, 0, 1]]
        return (left * left + right * right - opposite * opposite) / (2.0 * left * right)

    @property
    def degenerate(self) -> Any:
        longest = self.side_lengths.max(axis=1, initial=0.0)
        return (2.0 * self.areas <= _THINNEST * longest * longest) | (self.side_lengths < LENGTH.low).any(axis=1)

    def lengths_of(self, pairs: Indices) -> Array:
        return lengths(self.vertices[pairs[:, 1]] - self.vertices[pairs[:, 0]])

    def keys_of(self, pairs: Indices) -> Any:
        """The same for a pair either way round."""
        return pairs.min(axis=1) * len(self.vertices) + pairs.max(axis=1)

    @functools.cached_property
    def seams(self) -> tuple[Indices, Indices]:
        """The numbers of two sides that lie on the same edge, for each place where triangles meet."""
        keys = self.keys_of(self.sides)
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
        return order[same], order[same + 1]

    @functools.cached_property
    def opening(self) -> str | None:
        """Why it holds no gas, if so."""
        if not len(self.triangles):
            return "it has no triangles"
        start, end = self.sides.T
        forward, backward = start * len(self.vertices) + end, end * len(self.vertices) + start
        if (side := first_repeat(forward)) is not None:
            return f"two triangles go the same way from vertex {start[side]} to {end[side]}, so one faces inward"
        if len(lone := np.flatnonzero(~np.isin(forward, backward))):
            return f"it is open along the edge from vertex {start[lone[0]]} to {end[lone[0]]}"
        if self.signed_volume <= 0.0:
            return "it encloses nothing; triangles must be counter-clockwise seen from outside"
        return None

    @functools.cached_property
    def signed_volume(self) -> float:
        a, b, c = (self.vertices[corner] - self.vertices[0] for corner in self.triangles.T)
        return exact_sum(dots(a, np.cross(b, c))) / 6.0

    def check(self) -> None:
        if not (count := len(self.vertices)):
            raise BadValueError("a soft body needs vertices, or a shape to take them from", "vertices")
        check_range(self.triangles, count, "triangles")
        check_range(self.edges, count, "edges")
        for index in np.flatnonzero(self.degenerate)[:1].tolist():
            cause = f"is degenerate: its corners {self.triangles[index].tolist()} coincide or lie on one line"
            raise BadValueError(cause, "triangles", index)
        for index in np.flatnonzero(self.lengths_of(self.edges) < LENGTH.low)[:1].tolist():
            raise BadValueError(f"is degenerate: its ends {self.edges[index].tolist()} coincide", "edges", index)
        low, middle, high = np.sort(self.triangles, axis=1, kind="stable").T
        for name, keys in (("triangles", (low * count + middle) * count + high), ("edges", self.keys_of(self.edges))):
            if (repeat := first_repeat(keys)) is not None:
                raise BadValueError("is given twice", name, repeat)
        meeting = np.bincount(np.concatenate([self.triangles.ravel(), self.edges.ravel(), [0]]))
        if meeting.max() > _MOST_AT_A_VERTEX:
            cause = f"more than {_MOST_AT_A_VERTEX} triangles and edges meet at it"
            raise BadValueError(cause, "vertices", int(meeting.argmax()))


@functools.lru_cache(16)
def checked(mesh: SoftMesh) -> SoftMesh:
    """It, or an equal one whose measures have been taken already."""
    mesh.check()
    return mesh
