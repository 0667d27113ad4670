"""The shapes of glTF colliders, with a node's scale baked in. What no primitive can be becomes a hull."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Mesh, Plane, Shape, Sphere
from ecs_physics.io.importers.decomposition import decompose
from ecs_physics.io.importers.gltf.buffers import MOST_ELEMENTS
from ecs_physics.io.importers.gltf.extensions import KHR, OMI, SHAPE_TABLES
from ecs_physics.io.importers.gltf.file import Gltf, PosedMesh
from ecs_physics.io.importers.gltf.objects import SIZE, Item
from ecs_physics.io.importers.pieces import open_triangles
from ecs_physics.io.importers.solids import (
    Matrix,
    Points,
    Surface,
    all_triangles,
    box_corners,
    hull_of,
    mesh_of,
    ring,
    transformed,
)
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

# The default radius and height.
_DEFAULTS = {
    (KHR, "capsule"): (0.25, 0.5),
    (KHR, "cylinder"): (0.25, 0.5),
    (OMI, "capsule"): (0.5, 1.0),
    (OMI, "cylinder"): (0.5, 2.0),
}
_TYPE = checks.Choice("box", "sphere", "capsule", "cylinder", "plane", "convex", "trimesh")
_SIZES = checks.Vector(0, 1e18)
_SEGMENTS = 24  # around a hull that stands for a round shape
_ENDLESS = 1e4  # m; a sheet that has no size
_THINNEST = 1e-4  # m


def _are_equal(*scales: float) -> bool:
    return max(scales) - min(scales) <= 1e-5 * max(scales)


def _circle(radius: float, height: float) -> Points:
    return np.insert(ring(_SEGMENTS) * radius, 1, height, axis=1)


def _ball(radius: float, height: float) -> Points:
    meridian = ring(_SEGMENTS)[np.arange(-_SEGMENTS // 4, _SEGMENTS // 4 + 1)]
    return np.concatenate([_circle(radius * across, height + radius * up) for across, up in meridian])


def _triangles_of(mesh: Mesh) -> Points:
    return np.take(np.asarray(mesh.vertices), np.asarray(mesh.triangles), axis=0)


def _two_sided(mesh: Mesh) -> Mesh:
    backs = open_triangles(fronts := _triangles_of(mesh))[:, ::-1]
    return mesh_of(np.concatenate([fronts, backs])) if len(backs) else mesh


class Shapes:
    def __init__(self, gltf: Gltf) -> None:
        self._gltf, self._triangles = gltf, 0
        self._made: dict[tuple[object, bytes, bool], Shape] = {}
        self.parts_of = functools.cache(lambda mesh: decompose(_triangles_of(mesh)))
        self.two_sided = functools.cache(_two_sided)

    def source_of(self, collider: Item, dialect: str) -> Item | None:
        """The shape, the mesh or the node that it names."""
        root, geometry = self._gltf.root, collider["geometry"] or collider
        if "shape" in geometry:
            return geometry.maybe_choose("shape", root["extensions"][SHAPE_TABLES[dialect]].items("shapes"))
        if "mesh" in geometry:
            return geometry.maybe_choose("mesh", root.items("meshes"))
        return geometry.maybe_choose("node", root.items("nodes"))

    def of_collider(self, source: Item, collider: Item, dialect: str, stretch: Matrix) -> Shape:
        gltf, table = self._gltf, source.path[-2]
        convex = (collider["geometry"] or collider).get("convexHull", checks.FLAG, False)
        if table == "shapes":
            if (kind := source.get("type", _TYPE)) not in ("convex", "trimesh"):
                return self._once(source, stretch, False, lambda: _implicit(kind, source[kind], dialect, stretch))
            source, convex = source[kind].choose("mesh", gltf.root.items("meshes")), kind == "convex"
        if table == "nodes":
            return self._baked(source, lambda: gltf.surfaces(gltf.descend([(source, np.eye(4))])), stretch, convex)
        return self.of_mesh(gltf.unposed(source), stretch, convex)

    def of_mesh(self, mesh: PosedMesh, stretch: Matrix, convex: bool = False) -> Shape:
        return self._baked(mesh, lambda: self._gltf.surfaces_of(mesh), stretch, convex)

    def _baked(self, source: object, read: Callable[[], list[Surface]], stretch: Matrix, convex: bool) -> Shape:
        def bake() -> Shape:
            triangles = transformed(all_triangles(read()), stretch)
            self._triangles += len(triangles)
            if self._triangles > MOST_ELEMENTS:
                raise BadValueError(f"at all their scales, a file's meshes may have {MOST_ELEMENTS:,} triangles")
            return hull_of(triangles) if convex else mesh_of(triangles)

        return self._once(source, stretch, convex, bake)

    def _once(self, source: object, stretch: Matrix, convex: bool, make: Callable[[], Shape]) -> Shape:
        digits = 6 - math.floor(math.log10(abs(stretch).max()))
        if (key := (source, (stretch.round(digits) + 0.0).tobytes(), convex)) not in self._made:
            self._made[key] = make()
        return self._made[key]


def _implicit(kind: str, fields: Item, dialect: str, stretch: Matrix) -> Shape:
    scale = abs(np.diag(stretch))
    is_square = np.count_nonzero(stretch - np.diag(np.diag(stretch))) == 0
    (x, y, z) = scale.tolist()
    if kind == "plane":
        return _plane(fields, stretch)
    if kind == "box":
        size = np.array(fields.get("size", _SIZES, (1.0, 1.0, 1.0)))
        if is_square:
            return Box(np.maximum(size * scale, _THINNEST))
        return hull_of(box_corners(-size / 2, size / 2) @ stretch.T)
    if kind == "sphere":
        radius = fields.get("radius", SIZE, 0.5)
        return Sphere(radius * x) if is_square and _are_equal(x, y, z) else hull_of(_ball(radius, 0.0) @ stretch.T)
    radius, height = _DEFAULTS[dialect, kind]
    if "radius" in fields:  # an early draft's, whose capsules are measured from tip to tip
        radius = fields.get("radius", SIZE)
        height = max(fields.get("height", SIZE, 2.0) - 2 * radius * (kind == "capsule"), 0.0)
    else:
        height = fields.get("height", SIZE, height)
    bottom, top = fields.get("radiusBottom", SIZE, radius), fields.get("radiusTop", SIZE, radius)
    if is_square and x > 0 and _are_equal(x, z):
        if kind == "capsule" and top == bottom and _are_equal(x, y):
            return Capsule(top * x, height * x + 2 * (top * x))
        if kind == "cylinder" and (top == bottom or (top == 0 and stretch[1, 1] > 0)):
            return (Cylinder if top else Cone)(bottom * x, max(height * y, _THINNEST))
    end = _ball if kind == "capsule" else _circle
    return hull_of(np.concatenate([end(bottom, -height / 2), end(top, height / 2)]) @ stretch.T)


def _plane(fields: Item, stretch: Matrix) -> Shape:
    two_sided = fields.get("doubleSided", checks.FLAG, False)
    if not (two_sided or "sizeX" in fields or "sizeZ" in fields):
        return Plane(np.cross(stretch[:, 2], stretch[:, 0]) * np.sign(np.linalg.det(stretch)))
    half = np.array([fields.get("sizeX", SIZE, _ENDLESS), 0.0, fields.get("sizeZ", SIZE, _ENDLESS)]) / 2
    front = box_corners(-half, half)[np.array([[0, 1, 5], [0, 5, 4]])]
    return mesh_of(transformed(np.concatenate([front, front[:, ::-1]]) if two_sided else front, stretch))
