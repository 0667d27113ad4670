"""The shapes of glTF colliders, with a node's scale baked in. What no primitive can be becomes a hull."""

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Plane, Shape, Sphere
from ecs_physics.io.importers.gltf.file import Gltf
from ecs_physics.io.importers.gltf.objects import SIZE, Item
from ecs_physics.io.importers.solids import (
    Matrix,
    Points,
    all_triangles,
    box_corners,
    hull_of,
    mesh_of,
    ring,
    transformed,
)
from ecs_physics.validation import checks

KHR, OMI = "KHR_physics_rigid_bodies", "OMI_physics_body"
_SHAPE_TABLES = {KHR: "KHR_implicit_shapes", OMI: "OMI_physics_shape"}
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


class Shapes:
    def __init__(self, gltf: Gltf) -> None:
        self._gltf = gltf
        self._made: dict[tuple[Item, bytes, bool], Shape] = {}

    def of_collider(self, collider: Item, dialect: str, stretch: Matrix) -> Shape | None:
        """`None` if it names no shape."""
        root, geometry = self._gltf.root, collider["geometry"] or collider
        convex = geometry.get("convexHull", checks.FLAG, False)
        if "shape" in geometry:
            source = geometry.maybe_choose("shape", root["extensions"][_SHAPE_TABLES[dialect]].items("shapes"))
        else:
            source = geometry.maybe_choose(*self._mesh_reference(geometry))
        return None if source is None else self.of(source, stretch, convex, dialect)

    def _mesh_reference(self, geometry: Item) -> tuple[str, list[Item]]:
        root = self._gltf.root
        return ("mesh", root.items("meshes")) if "mesh" in geometry else ("node", root.items("nodes"))

    def of(self, source: Item, stretch: Matrix, convex: bool = False, dialect: str = KHR) -> Shape:
        """`source` is a shape, a mesh or a node."""
        if (key := (source, stretch.round(7).tobytes(), convex)) not in self._made:
            self._made[key] = self._make(source, stretch, convex, dialect)
        return self._made[key]

    def _make(self, source: Item, stretch: Matrix, convex: bool, dialect: str) -> Shape:
        gltf, kind = self._gltf, source.path[-2]
        if kind == "shapes":
            kind = source.get("type", _TYPE)
            if kind not in ("convex", "trimesh"):
                return _implicit(kind, source[kind], dialect, stretch)
            source = source[kind].choose("mesh", gltf.root.items("meshes"))
            convex = kind == "convex"
        is_node = kind == "nodes"
        surfaces = gltf.surfaces(list(gltf.descend([(source, np.eye(4))]))) if is_node else gltf.surfaces_of(source)
        return (hull_of if convex else mesh_of)(transformed(all_triangles(surfaces), stretch))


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
    if is_square and _are_equal(x, z):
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
