"""Bakes shapes into a world's geometry tables, each distinct shape once."""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes import baked, mass
from ecs_physics.geometry.shapes.baked import FEW_PARTS, GIVEN, Geometry, ShapeRow, shape_aabb
from ecs_physics.geometry.shapes.bundles import hull_lines, mesh_lines
from ecs_physics.geometry.shapes.compound_baking import CompoundDraft, bake_many_parts, gaps
from ecs_physics.geometry.shapes.descriptions import (
    Box,
    Capsule,
    Child,
    Compound,
    Cone,
    Cylinder,
    Heightfield,
    Hull,
    Plane,
    Shape,
    Sphere,
    resolved,
)
from ecs_physics.geometry.shapes.grid_baking import GridDraft, bake_grid
from ecs_physics.geometry.shapes.hull_rows import FACE_ROW, SHAPE_ROW, HullRows, enclose
from ecs_physics.geometry.shapes.materials import Material, MaterialLibrary
from ecs_physics.geometry.shapes.meshes import CleanMesh
from ecs_physics.kernel.library import Arena, Baking, Library, Rows
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Quat, Symmetric, Vec3, attach, length, union
from ecs_physics.kernel.tables import tables_in
from ecs_physics.kernel.values import Value, flatten

_HOLLOW = mass.Solid(0.0, ZERO, Symmetric(ZERO, ZERO))
_INHERITED = "material", "density", "layer", "mask"
_ORIGIN = Pose(ZERO, IDENTITY)
Placed = tuple[Child, Pose]
_Simple = Sphere | Box | Capsule | Cylinder | Cone


def to_pose(position: Iterable[float], rotation: Iterable[float]) -> Pose:
    x, y, z, w = rotation
    return Pose(Vec3(*position), Quat(Vec3(x, y, z), w))


def leaves_of(child: Child | None, pose: Pose) -> Iterator[Placed | None]:
    """The simple shapes in a child of a compound at `pose`. Each has what it or the nearest child around it gives."""
    if child is None:
        yield None
        return
    pose = attach(pose, to_pose(child.position, child.rotation))
    if not isinstance(whole := resolved(child.shape), Compound):
        yield child, pose
        return
    for inner in whole.children:
        inherited = {name: getattr(child, name) for name in _INHERITED if inner and getattr(inner, name) is None}
        yield from leaves_of(inner and Child._trusted(**vars(inner) | inherited), pose)


def flattened(children: Sequence[Child | None]) -> list[Child | None]:
    """A child for each part."""
    flat: list[Child | None] = []
    for child in children:
        if child and isinstance(resolved(child.shape), Compound):
            flat += [leaf and _as_child(*leaf) for leaf in leaves_of(child, _ORIGIN)]
        else:
            flat.append(child)
    return flat


def _as_child(leaf: Child, pose: Pose) -> Child:
    return dataclasses.replace(leaf, position=flatten(pose.position), rotation=flatten(pose.rotation))


def _filter_bits(given: Any) -> int:
    """Names are left only in a query's shape, whose layers mean nothing."""
    return given | GIVEN if isinstance(given, int) else 0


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


class ShapeLibrary(Library[Shape]):
    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry.shapes)
        self._geometry = geometry
        self._arenas = {name: Arena(table) for name, table in tables_in(geometry) if table is not geometry.shapes}
        self.materials = MaterialLibrary(geometry)
        self._drafts: dict[int, CompoundDraft] = {}  # by row
        self.preloaded: dict[Shape, None] = {}
        """The models that the world keeps in memory whether or not it uses them."""

    def add_many(self, shapes: Sequence[Shape]) -> list[int]:
        """Their rows. New simple shapes are baked a class at a time, as a crowd may have no two of one size."""
        new: dict[type[Shape], list[_Simple]] = {}
        for shape in dict.fromkeys(shapes):
            if isinstance(shape, _Simple) and shape not in self._rows:
                new.setdefault(type(shape), []).append(shape)
        for cls, group in new.items():
            columns, rows = SimpleNamespace(), np.zeros(len(group), SHAPE_ROW)
            solid = _bake_simple(columns, cls, *np.transpose([_measures(shape) for shape in group]))
            for name, value in (vars(columns) | solid._asdict()).items():
                rows[name] = np.stack(np.broadcast_arrays(*flatten(value)), -1) if isinstance(value, Value) else value
            self._enter(group, rows)
        return [self.add(shape) for shape in shapes]

    def kinds(self, rows: Rows) -> int:
        """A bit for each kind of shape that these are made of. That of `COMPOUND` stands for one of many parts."""
        shapes = self._geometry.shapes
        kinds = shapes.get("kind", rows)
        found = set(kinds.tolist())
        if baked.COMPOUND in found:
            compounds = np.unique(rows[kinds == baked.COMPOUND])
            parts = np.concatenate([self._bakings[row].needs for row in compounds.tolist()])
            found.update(shapes.get("kind", parts).tolist())
            if shapes.get("part_count", compounds).max() <= FEW_PARTS:
                found.remove(baked.COMPOUND)
        return sum(1 << kind for kind in found)

    def materials_at(self, row: int) -> tuple[Material, ...]:
        """Those of a height field, which no edit changes."""
        return vars(self._values[row])["materials"] or ()

    def grid_draft(self, row: int) -> GridDraft:
        """For an edit of a private row."""
        geometry = self._geometry
        self.note_edit(row, lambda before: GridDraft(geometry, row).value(before))
        return GridDraft(geometry, row)

    def children_at(self, row: int) -> tuple[list[Child | None], int]:
        """One for each part of a compound, and how many of those are no gaps."""
        if draft := self._drafts.get(row):
            return draft.children, draft.live_count
        children = flattened(vars(resolved(self[row]))["children"])
        return children, sum(map(bool, children))

    def compound_draft(self, row: int) -> CompoundDraft:
        """For an edit of a private row."""
        if row not in self._drafts:
            given, shape = vars(resolved(self[row]))["children"], self._geometry.shapes[row]
            children = flattened(given)
            if len(children) == len(given) and all(map(operator.is_, children, given)):
                parts = self._geometry.parts.data[shape.first_part :][: len(children)].copy()
            else:
                parts = self._rows_of(shape, children)
            self._drafts[row] = CompoundDraft(self._geometry, self._arenas, row, self._bakings[row], children, parts)
        self.note_edit(row, self._drafts[row].value)
        return self._drafts[row]

    def add_parts(self, row: int, children: Sequence[Child]) -> tuple[list[int], int]:
        """To a draft. Returns their numbers, and a bit for each kind of shape that is new to it."""
        draft, parts = self._drafts[row], self._rows_of(ShapeRow.allocate(), children)
        new = sorted({shape for shape in parts["shape"].tolist() if shape not in draft.uses})
        if new:
            self._change_needs(row, new, [])
        return draft.add(children, parts), self.kinds(np.array(new)) if new else 0

    def remove_parts(self, row: int, numbers: list[int]) -> None:
        if unused := self._drafts[row].remove(numbers):
            self._change_needs(row, [], unused)

    def _release(self, row: int) -> None:
        self._drafts.pop(row, None)
        super()._release(row)

    def _bake(self, shape: Shape, baking: Baking) -> NDArray[Any]:
        whole = resolved(shape)
        if isinstance(whole, Hull):
            return self._copy_hull(vars(whole)["_rows"], baking)
        record = np.zeros(1, SHAPE_ROW)
        row, solid = ShapeRow(record.view(np.uint8).data, 0), _HOLLOW
        if isinstance(whole, _Simple):
            solid = _bake_simple(row, type(whole), *_measures(whole))
        elif isinstance(whole, Compound):
            solid = self._bake_parts(row, whole, baking)
        elif isinstance(whole, Plane):
            self._bake_plane(row, whole, baking)
        elif isinstance(whole, Heightfield):
            bake_grid(self._geometry, self._arenas, row, whole, baking)
            if whole.materials:
                self._bake_materials(row, vars(whole)["materials"], vars(whole)["material_indices"].repeat(2), baking)
        else:
            self._bake_surface(row, vars(whole)["_cleaned"], baking)
            if materials := getattr(whole, "materials", None):
                self._bake_materials(row, materials, vars(whole)["material_indices"], baking)
        row.volume = solid.volume
        row.centroid = solid.centroid
        row.inertia = solid.inertia
        return record

    def _renumbered(self, moved: Rows) -> None:
        parts, self._drafts = self._geometry.parts.used, {}
        parts["shape"] = moved.take(parts["shape"], mode="clip")  # those in a hole may name any row

    def _bake_plane(self, row: ShapeRow, plane: Plane, baking: Baking) -> None:
        face = np.zeros(1, FACE_ROW)
        face["normal"] = plane.normal
        row.kind, row.reach = baked.PLANE, baked.ENDLESS
        row.first_face, row.face_count = baking.store(self._arenas["faces"], face), 1

    def _copy_hull(self, hull: HullRows, baking: Baking) -> NDArray[Any]:
        record, faces = hull.shape.copy(), hull.faces.copy()
        record["first_vertex"] = first_vertex = baking.store(self._arenas["vertices"], hull.vertices)
        faces["first_corner"] += first_vertex
        record["first_face"] = baking.store(self._arenas["faces"], faces)
        lines = hull_lines(hull.vertices[: record["vertex_count"][0]], faces)
        record["first_line"] = baking.store(self._arenas["lines"], lines)
        return record

    def _bake_surface(self, row: ShapeRow, mesh: CleanMesh, baking: Baking) -> None:
        triangles = np.zeros(len(mesh.numbers), self._geometry.triangles.data.dtype)
        triangles["corners"] = mesh.corners
        triangles["wings"] = mesh.wings
        triangles["number"] = mesh.numbers
        triangles["at_rim"] = mesh.at_rim
        enclose(row, mesh.vertices)
        row.kind = baked.MESH
        row.first_node = baking.store(self._arenas["nodes"], mesh.nodes)
        row.first_ring = baking.store(self._arenas["rings"], mesh.rings)
        row.first_vertex = baking.store(self._arenas["vertices"], mesh.vertices)
        triangles = triangles[mesh.order]
        row.first_triangle = baking.store(self._arenas["triangles"], triangles)
        row.first_line = baking.store(self._arenas["lines"], mesh_lines(mesh.vertices[triangles["corners"]]))

    def _bake_materials(
        self, row: ShapeRow, materials: tuple[Material, ...], indices: NDArray[Any], baking: Baking
    ) -> None:
        """`indices` has one for each triangle, by its number."""
        made_of = self.materials.numbers_of(materials)[indices].view(self._geometry.faces_made_of.data.dtype)
        row.first_made_of, row.made_of_count = baking.store(self._arenas["faces_made_of"], made_of), len(made_of)

    def part_rows(self, row: ShapeRow, leaves: Sequence[Placed]) -> NDArray[Any]:
        """For the compound in `row`, which it tells what they have of their own."""
        parts = np.zeros(len(leaves), self._geometry.parts.data.dtype)
        parts["shape"] = [self.borrow(child.shape) for child, _ in leaves]
        parts["pose"] = [flatten(pose) for _, pose in leaves]
        for part, (child, _) in zip(parts, leaves, strict=True):
            material: Any = child.material
            if material or child.density:
                part["material"] = self.materials.number_of(material)
                part["density"] = child.density or material.density or 0.0
                row.has_densities |= bool(part["density"])
            if child.layer is not None or child.mask is not None:
                part["layer"], part["mask"] = layer, mask = _filter_bits(child.layer), _filter_bits(child.mask)
                row.layers |= layer & ~GIVEN
                row.masks |= mask & ~GIVEN
                self._geometry.has_child_filters = True
        return parts

    def _rows_of(self, row: ShapeRow, children: Sequence[Child | None]) -> NDArray[Any]:
        leaves = [leaf for child in children for leaf in leaves_of(child, _ORIGIN)]
        if all(leaves):
            return self.part_rows(row, leaves)  # type: ignore[arg-type]
        parts = gaps(len(leaves))
        parts[[leaf is not None for leaf in leaves]] = self.part_rows(row, [leaf for leaf in leaves if leaf])
        return parts

    def _bake_parts(self, row: ShapeRow, compound: Compound, baking: Baking) -> mass.Solid:
        geometry, parts = self._geometry, self._rows_of(row, compound.children)
        baking.needs = np.unique(parts["shape"][~parts["is_gap"]]).astype(np.intp)
        if len(parts) > FEW_PARTS or parts["is_gap"].any():
            bake_many_parts(geometry, self._arenas, row, parts, baking)
            return mass.Solid(row.volume, row.centroid, row.inertia)
        poses = [to_pose(numbers[:3], numbers[3:]) for numbers in parts["pose"].tolist()]
        leaves = [(geometry.shapes[index], pose) for index, pose in zip(parts["shape"].tolist(), poses, strict=True)]
        boxes = [shape_aabb(geometry, leaf, pose) for leaf, pose in leaves]
        row.kind = baked.COMPOUND
        row.first_part, row.part_count = baking.store(self._arenas["parts"], parts), len(parts)
        box = functools.reduce(union, boxes)
        row.middle, row.half = (box.low + box.high) / 2, (box.high - box.low) / 2
        row.reach, row.inner = length(row.half), min(leaf.inner for leaf, _ in leaves)
        return mass.compound_solid(
            [(mass.Solid(leaf.volume, leaf.centroid, leaf.inertia), pose) for leaf, pose in leaves]
        )
