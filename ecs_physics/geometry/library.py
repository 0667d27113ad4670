"""Bakes shapes into a world's geometry tables, each distinct shape once."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry import baked, mass
from ecs_physics.geometry.baked import Geometry, ShapeRow, shape_bounds
from ecs_physics.geometry.hulls import bake_hull
from ecs_physics.geometry.meshes import CleanMesh
from ecs_physics.geometry.shapes import Box, Capsule, Compound, Cone, Cylinder, Hull, Plane, Shape, Sphere, Surface
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Quat, Symmetric, Vec3, attach, length, union
from ecs_physics.kernel.tables import Table, tables_in
from ecs_physics.kernel.values import flatten

_HOLLOW = mass.Solid(0.0, ZERO, Symmetric(ZERO, ZERO))
_MOST_BORROWED = 48


def to_pose(position: Iterable[float], rotation: Iterable[float]) -> Pose:
    x, y, z, w = rotation
    return Pose(Vec3(*position), Quat(Vec3(x, y, z), w))


def _leaves(shape: Shape, pose: Pose) -> Iterator[tuple[Shape, Pose]]:
    if isinstance(shape, Compound):
        for child in shape.children:
            yield from _leaves(child.shape, attach(pose, to_pose(child.position, child.rotation)))
    else:
        yield shape, pose


def _append(table: Table[Any]) -> Any:
    return table[table.extend(np.zeros(1, table.data.dtype))]


class ShapeLibrary:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._rows: dict[Shape, int] = {}
        self.shapes: list[Shape] = []
        self.kinds: list[int] = []
        """For each row, a bit for each kind of convex shape in it."""
        self.kept = 0
        """How many rows there were after `keep_only`."""
        self._owned = 0  # the rows from here on are only borrowed
        self._owned_counts: list[int] = []

    def add(self, shape: Shape) -> int:
        """The shape's row."""
        index = self._row_of(shape)
        if index >= self._owned:
            self._owned = len(self.shapes)
        return index

    def borrow(self, shape: Shape) -> int:
        """A row that lasts until the next call. So queries with ever new shapes never cause a `keep_only`."""
        if (index := self._rows.get(shape)) is not None:
            return index
        tables = [table for _, table in tables_in(self._geometry)]
        if len(self.shapes) == self._owned:
            self._owned_counts = [table.count for table in tables]
        elif len(self.shapes) > self._owned + _MOST_BORROWED:
            for borrowed in self.shapes[self._owned :]:
                del self._rows[borrowed]
            del self.shapes[self._owned :], self.kinds[self._owned :]
            for table, count in zip(tables, self._owned_counts, strict=True):
                table.count = count
        return self._row_of(shape)

    def _row_of(self, shape: Shape) -> int:
        if (index := self._rows.get(shape)) is not None:
            return index
        leaves = _leaves(shape, Pose(ZERO, IDENTITY)) if isinstance(shape, Compound) else ()
        parts = [(self._row_of(leaf), pose) for leaf, pose in leaves]
        row = _append(self._geometry.shapes)
        row.volume, row.centroid, row.inertia = self._bake_parts(row, parts) if parts else self._bake(row, shape)
        self.kinds.append(sum({self.kinds[part] for part, _ in parts}) or 1 << row.kind)
        self.shapes.append(shape)
        return self._rows.setdefault(shape, len(self.shapes) - 1)

    def keep_only(self, rows: Sequence[int]) -> list[int]:
        """Forget all other shapes, and return where these now are."""
        kept = [self.shapes[row] for row in rows]
        self._rows, self.shapes, self.kinds, self._owned = {}, [], [], 0
        for _, table in tables_in(self._geometry):
            table.count = 0
        rows = [self.add(shape) for shape in kept]
        self.kept = len(self.shapes)
        return rows

    def _bake(self, row: ShapeRow, shape: Shape) -> mass.Solid:
        match shape:
            case Sphere(radius):
                row.kind, row.radius, row.inner = baked.SPHERE, radius, radius
                return mass.capsule_solid(radius, 0.0)
            case Capsule(radius, height):
                row.kind, row.radius, row.reach = baked.CAPSULE, radius, height / 2 - radius
                row.half, row.inner = Vec3(0.0, row.reach, 0.0), radius
                return mass.capsule_solid(radius, 2 * row.reach)
            case Box(size):
                row.kind, row.half = baked.BOX, Vec3(*size) / 2
                row.reach, row.inner = length(row.half), min(size) / 2
                return mass.box_solid(row.half)
            case Cylinder(radius, height) | Cone(radius, height):
                row.kind = baked.CONE if isinstance(shape, Cone) else baked.CYLINDER
                row.half, row.reach = Vec3(radius, height / 2, radius), math.sqrt(radius * radius + height * height / 4)
                to_slope = 0.75 * height * radius / math.sqrt(radius * radius + height * height)
                row.inner = min(to_slope, height / 4) if isinstance(shape, Cone) else min(radius, height / 2)
                return (mass.cone_solid if isinstance(shape, Cone) else mass.cylinder_solid)(radius, height)
            case Plane(normal):
                row.kind, row.reach = baked.PLANE, baked.ENDLESS
                row.first_face, row.face_count = self._geometry.faces.count, 1
                _append(self._geometry.faces).normal = Vec3(*normal)
                return _HOLLOW
            case Surface():
                self._bake_surface(row, vars(shape)["_cleaned"])
                return _HOLLOW
        assert isinstance(shape, Hull)
        return self._bake_hull(row, shape)

    def _bake_hull(self, row: ShapeRow, shape: Hull) -> mass.Solid:
        hull, geometry = bake_hull(shape.points), self._geometry  # type: ignore[arg-type]
        self._bake_vertices(row, baked.HULL, hull.vertices)
        faces = np.zeros(len(hull.faces), geometry.faces.data.dtype)
        faces["normal"] = hull.normals
        faces["offset"] = (hull.normals * [corners[0] for corners in hull.faces]).sum(axis=1)
        counts = faces["corner_count"] = np.array([len(corners) for corners in hull.faces])
        faces["first_corner"] = geometry.vertices.extend(np.concatenate(hull.faces)) + counts.cumsum() - counts
        row.first_face, row.face_count = geometry.faces.extend(faces), len(faces)
        solid = mass.hull_solid(hull)
        row.inner = (faces["offset"] - (hull.normals * flatten(solid.centroid)).sum(axis=1)).min()
        return solid

    def _bake_vertices(self, row: ShapeRow, kind: int, vertices: NDArray[np.float64]) -> None:
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        row.kind, row.middle, row.half = kind, Vec3(*(low + high) / 2), Vec3(*(high - low) / 2)
        row.reach = math.sqrt(np.square(vertices - (low + high) / 2).sum(axis=1).max())
        row.first_vertex, row.vertex_count = self._geometry.vertices.extend(vertices), len(vertices)

    def _bake_surface(self, row: ShapeRow, mesh: CleanMesh) -> None:
        self._bake_vertices(row, baked.MESH, mesh.vertices)
        triangles = np.zeros(len(mesh.numbers), self._geometry.triangles.data.dtype)
        triangles["corners"], triangles["wings"], triangles["number"] = mesh.corners, mesh.wings, mesh.numbers
        triangles["at_rim"], row.first_ring = mesh.at_rim, self._geometry.rings.extend(mesh.rings)
        row.first_triangle = self._geometry.triangles.extend(triangles)
        row.first_node = self._geometry.nodes.extend(mesh.nodes)

    def _bake_parts(self, row: ShapeRow, parts: list[tuple[int, Pose]]) -> mass.Solid:
        geometry = self._geometry
        row.kind, row.first_part, row.part_count = baked.COMPOUND, geometry.parts.count, len(parts)
        for index, pose in parts:
            part = _append(geometry.parts)
            part.shape, part.pose = index, pose
        leaves = [(geometry.shapes[index], pose) for index, pose in parts]
        box = functools.reduce(union, (shape_bounds(geometry, leaf, pose) for leaf, pose in leaves))
        row.middle, row.half = (box.low + box.high) / 2, (box.high - box.low) / 2
        row.reach, row.inner = length(row.half), min(leaf.inner for leaf, _ in leaves)
        return mass.compound_solid(
            [(mass.Solid(leaf.volume, leaf.centroid, leaf.inertia), pose) for leaf, pose in leaves]
        )
