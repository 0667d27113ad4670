"""Bakes shapes into a world's geometry tables, each distinct shape once."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ecs_physics.geometry.shapes import baked, mass
from ecs_physics.geometry.shapes.baked import Geometry, ShapeRow, shape_aabb
from ecs_physics.geometry.shapes.descriptions import (
    Box,
    Capsule,
    Compound,
    Cone,
    Cylinder,
    Hull,
    Plane,
    Shape,
    Sphere,
    Surface,
    resolved,
)
from ecs_physics.geometry.shapes.hull_rows import HullRows, enclose
from ecs_physics.geometry.shapes.meshes import CleanMesh
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Quat, Symmetric, Vec3, attach, length, union
from ecs_physics.kernel.tables import Table, tables_in
from ecs_physics.kernel.values import Value, flatten

_HOLLOW = mass.Solid(0.0, ZERO, Symmetric(ZERO, ZERO))
_Simple = Sphere | Box | Capsule | Cylinder | Cone
_MOST_BORROWED = 48
_SPARE_SHAPES, _SPARE_VERTICES = 64, 50_000


def to_pose(position: Iterable[float], rotation: Iterable[float]) -> Pose:
    x, y, z, w = rotation
    return Pose(Vec3(*position), Quat(Vec3(x, y, z), w))


def _leaves(shape: Shape, pose: Pose) -> Iterator[tuple[Shape, Pose]]:
    if isinstance(whole := resolved(shape), Compound):
        for child in whole.children:
            yield from _leaves(child.shape, attach(pose, to_pose(child.position, child.rotation)))
    else:
        yield shape, pose


def _append(table: Table[Any]) -> Any:
    return table[table.extend(np.zeros(1, table.data.dtype))]


def _measures(shape: _Simple) -> Sequence[float]:
    if isinstance(shape, Box):
        return tuple(shape.size)
    return (shape.radius,) if isinstance(shape, Sphere) else (shape.radius, shape.height)


def _bake_simple(row: Any, cls: type[Shape], *measures: Any) -> mass.Solid:
    """For one shape, or for many if the measures are arrays."""
    if cls is Box:
        row.kind, row.half = baked.BOX, Vec3(*measures) / 2
        row.reach, row.inner = length(row.half), np.min(measures, axis=0) / 2
        return mass.box_solid(row.half)
    radius, height = measures[0], measures[-1]
    if cls is Sphere:
        row.kind = baked.SPHERE
        row.radius = radius
        row.inner = radius
        return mass.capsule_solid(radius, 0.0)
    if cls is Capsule:
        row.kind = baked.CAPSULE
        row.radius = radius
        row.reach = height / 2 - radius
        row.half, row.inner = Vec3(0.0, row.reach, 0.0), radius
        return mass.capsule_solid(radius, 2 * row.reach)
    row.kind = baked.CONE if cls is Cone else baked.CYLINDER
    row.half, row.reach = Vec3(radius, height / 2, radius), np.sqrt(radius * radius + height * height / 4)
    to_slope = 0.75 * height * radius / np.sqrt(radius * radius + height * height)
    row.inner = np.minimum(to_slope, height / 4) if cls is Cone else np.minimum(radius, height / 2)
    return (mass.cone_solid if cls is Cone else mass.cylinder_solid)(radius, height)


class ShapeLibrary:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._rows: dict[Shape, int] = {}
        self.shapes: list[Shape] = []
        self.kinds: list[int] = []
        """For each row, a bit for each kind of convex shape in it."""
        self.kept = 0
        """How many rows there were after `keep_only`."""
        self.preloaded: dict[Shape, None] = {}
        """The models that the world keeps in memory whether or not it uses them."""
        self._kept_vertices = 0
        self._owned = 0  # the rows from here on are only borrowed
        self._owned_counts: list[int] = []

    def add(self, shape: Shape) -> int:
        """The shape's row."""
        index = self._row_of(shape)
        if index >= self._owned:
            self._owned = len(self.shapes)
        return index

    def add_many(self, shapes: Sequence[Shape]) -> list[int]:
        """Their rows. New simple shapes are baked a class at a time, as a crowd may have no two of one size."""
        new: dict[type[Shape], list[_Simple]] = {}
        for shape in dict.fromkeys(shapes):
            if isinstance(shape, _Simple) and shape not in self._rows:
                new.setdefault(type(shape), []).append(shape)
        for cls, group in new.items():
            baking = SimpleNamespace()
            rows = np.zeros(len(group), self._geometry.shapes.data.dtype)
            solid = _bake_simple(baking, cls, *np.transpose([_measures(shape) for shape in group]))
            for name, value in (vars(baking) | solid._asdict()).items():
                rows[name] = np.stack(np.broadcast_arrays(*flatten(value)), -1) if isinstance(value, Value) else value
            self._rows.update(zip(group, itertools.count(self._geometry.shapes.extend(rows))))
            self.shapes += group
            self.kinds += [1 << baking.kind] * len(group)
        return [self.add(shape) for shape in shapes]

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
        whole = resolved(shape)
        leaves = _leaves(whole, Pose(ZERO, IDENTITY)) if isinstance(whole, Compound) else ()
        parts = [(self._row_of(leaf), pose) for leaf, pose in leaves]
        if isinstance(whole, Hull):
            row = self._copy_hull(vars(whole)["_rows"])
        else:
            row = _append(self._geometry.shapes)
            solid = self._bake_parts(row, parts) if parts else self._bake(row, whole)
            row.volume = solid.volume
            row.centroid = solid.centroid
            row.inertia = solid.inertia
        self.kinds.append(sum({self.kinds[part] for part, _ in parts}) or 1 << row.kind)
        self.shapes.append(shape)
        return self._rows.setdefault(shape, len(self.shapes) - 1)

    def keep_only(self, rows: Sequence[int]) -> list[int]:
        """Forget all other shapes, and return where these now are."""
        kept = [self.shapes[row] for row in rows]
        self._rows = {}
        self.shapes = []
        self.kinds = []
        self._owned = 0
        for _, table in tables_in(self._geometry):
            table.count = 0
        rows = [self.add(shape) for shape in kept]
        self.kept, self._kept_vertices = len(self.shapes), self._geometry.vertices.count
        return rows

    def is_cluttered(self, entities: int) -> bool:
        """Whether so much has come since `keep_only` that another is worth its time: many shapes, or large ones."""
        many = len(self.shapes) > 2 * self.kept + entities + _SPARE_SHAPES
        return many or self._geometry.vertices.count > 2 * self._kept_vertices + 64 * entities + _SPARE_VERTICES

    def _bake(self, row: ShapeRow, shape: Shape) -> mass.Solid:
        if isinstance(shape, _Simple):
            return _bake_simple(row, type(shape), *_measures(shape))
        if isinstance(shape, Plane):
            row.kind, row.reach = baked.PLANE, baked.ENDLESS
            row.first_face, row.face_count = self._geometry.faces.count, 1
            _append(self._geometry.faces).normal = Vec3(*shape.normal)
            return _HOLLOW
        assert isinstance(shape, Surface)
        self._bake_surface(row, vars(shape)["_cleaned"])
        return _HOLLOW

    def _copy_hull(self, hull: HullRows) -> ShapeRow:
        geometry = self._geometry
        row = geometry.shapes[geometry.shapes.extend(hull.shape)]
        row.first_vertex, row.first_face = geometry.vertices.extend(hull.vertices), geometry.faces.extend(hull.faces)
        geometry.faces.used["first_corner"][row.first_face :] += row.first_vertex
        return row

    def _bake_surface(self, row: ShapeRow, mesh: CleanMesh) -> None:
        enclose(row, mesh.vertices)
        row.kind, row.first_vertex = baked.MESH, self._geometry.vertices.extend(mesh.vertices)
        triangles = np.zeros(len(mesh.numbers), self._geometry.triangles.data.dtype)
        triangles["corners"] = mesh.corners
        triangles["wings"] = mesh.wings
        triangles["number"] = mesh.numbers
        triangles["at_rim"], row.first_ring = mesh.at_rim, self._geometry.rings.extend(mesh.rings)
        row.first_triangle = self._geometry.triangles.extend(triangles)
        row.first_node = self._geometry.nodes.extend(mesh.nodes)

    def _bake_parts(self, row: ShapeRow, parts: list[tuple[int, Pose]]) -> mass.Solid:
        geometry = self._geometry
        row.kind = baked.COMPOUND
        row.first_part = geometry.parts.count
        row.part_count = len(parts)
        for index, pose in parts:
            part = _append(geometry.parts)
            part.shape, part.pose = index, pose
        leaves = [(geometry.shapes[index], pose) for index, pose in parts]
        box = functools.reduce(union, (shape_aabb(geometry, leaf, pose) for leaf, pose in leaves))
        row.middle, row.half = (box.low + box.high) / 2, (box.high - box.low) / 2
        row.reach, row.inner = length(row.half), min(leaf.inner for leaf, _ in leaves)
        return mass.compound_solid(
            [(mass.Solid(leaf.volume, leaf.centroid, leaf.inertia), pose) for leaf, pose in leaves]
        )
