"""Triangles to draw for each kind of shape."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.descriptions import (
    Box,
    Capsule,
    Compound,
    Cone,
    Cylinder,
    Heightfield,
    Hull,
    Plane,
    Shape,
    ShapeRule,
    Sphere,
    Surface,
    resolved,
)
from ecs_physics.geometry.shapes.hulls import bake_hull
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import Vec3, cross, perpendicular, place, rotate
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array

SEGMENTS = 24
_SEGMENTS = checks.Integer(3, 1024)
_COPLANAR = 1 - 1e-5  # cosine
_QUAD = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
Part = tuple[Array, Array, NDArray[Any]]  # vertices, normals, triangles


class RenderMesh(NamedTuple):
    """A surface, ready for a vertex buffer. A shape's is in its own space, with vertices repeated along sharp edges."""

    vertices: NDArray[np.float32]
    """(v, 3), in metres."""
    normals: NDArray[np.float32]
    """(v, 3) outward unit vectors."""
    triangles: NDArray[np.uint32]
    """(t, 3) indices, counter-clockwise seen from outside."""


def render_mesh(shape: Shape | Mapping[str, Any], *, segments: int = SEGMENTS, plane_size: float = 200.0) -> RenderMesh:
    """Triangles for any shape. A circle gets `segments` edges, and a plane is a square `plane_size` metres wide."""
    surface = _surface(
        ShapeRule().check(shape, "shape", subject="render_mesh"),
        _SEGMENTS.check(segments, "segments", subject="render_mesh"),
        checks.LENGTH.check(plane_size, "plane_size", subject="render_mesh"),
    )
    return single_precision(surface)


def single_precision(part: Part) -> RenderMesh:
    vertices, normals, triangles = part
    return RenderMesh(
        vertices.astype(np.float32, "C"), normals.astype(np.float32, "C"), triangles.astype(np.uint32, "C")
    )


def outline(shape: Shape, segments: int = 12, plane_size: float = 200.0) -> Array:
    """(n, 2, 3) ends of the edges at which a shape's surface bends or stops."""
    vertices, _, triangles = _surface(shape, segments, plane_size)
    points, welded = np.unique(vertices + 0.0, axis=0, return_inverse=True)
    edges = np.sort(welded[np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=-1)].reshape(-1, 2), axis=1)
    edges, which, counts = np.unique(edges, axis=0, return_inverse=True, return_counts=True)
    sums = np.zeros((len(edges), 3))
    np.add.at(sums, which, np.repeat(_unit(_areas(vertices[triangles])), 3, axis=0))
    return np.asarray(points[edges[(counts == 1) | (np.linalg.norm(sums, axis=1) < counts * _COPLANAR)]])


def as_unit(shape: Shape) -> tuple[Shape, Sequence[float]]:
    """A shape and the scale that turns it into this one, so that all sizes of a kind can share one batch."""
    match shape:
        case Box(size):
            return _UNITS[Box], tuple(size)
        case Sphere(radius):
            return _UNITS[Sphere], (radius, radius, radius)
        case Cylinder(radius, height) | Cone(radius, height):
            return _UNITS[type(shape)], (radius, height, radius)
        case Capsule(radius, height) if height / radius < checks.LENGTH.high:  # to three digits, which looks exact
            return Capsule(1.0, float(f"{height / radius:.3g}")), (radius, radius, radius)
    return shape, (1.0, 1.0, 1.0)


_UNITS: dict[type, Shape] = {type(each): each for each in (Box((1, 1, 1)), Sphere(1), Cylinder(1, 1), Cone(1, 1))}


def _surface(shape: Shape, segments: int, plane_size: float) -> Part:
    match shape:
        case Sphere(radius):
            return _rounded(radius, 0.0, segments)
        case Capsule(radius, height):
            return _rounded(radius, height / 2 - radius, segments)
        case Cylinder(radius, height) | Cone(radius, height):
            top = radius if isinstance(shape, Cylinder) else 0.0
            corners = np.array([(0, -height / 2), (radius, -height / 2), (top, height / 2), (0, height / 2)])
            sides = [corners[side : side + 2] for side in range(3 if top else 2)]
            return joined([_turned(side, _unit(np.diff(side, axis=0)[:, ::-1] * (1, -1)), segments) for side in sides])
        case Box(size):
            faces = [_square(axis * sign, np.roll(axis, 1), 1.0) for axis in np.eye(3) for sign in (1, -1)]
            return joined([((corners + normals) * size / 2, normals, pair) for corners, normals, pair in faces])
        case Plane(normal):
            return _square(np.array(normal), np.array(flatten(perpendicular(Vec3(*normal)))), plane_size / 2)
        case Hull(points):
            return _faceted(bake_hull(points).triangles)  # type: ignore[arg-type]
        case Heightfield():
            return _smooth(*shape._surface())
        case Surface():
            mesh = vars(shape)["_cleaned"]
            return _faceted(mesh.vertices[mesh.corners])
        case Compound(children):
            return joined([_placed(child, _surface(child.shape, segments, plane_size)) for child in children if child])
    return _surface(resolved(shape), segments, plane_size)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))


def _areas(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _rounded(radius: float, reach: float, segments: int) -> Part:
    """Two half balls, each `reach` from the middle."""
    angles = np.linspace(0, np.pi / 2, max(1, round(segments / 4)) + 1)
    lower = np.column_stack([np.sin(angles), -np.cos(angles)])
    halves = lower, lower[::-1][0 if reach else 1 :] * (1, -1)
    profile = np.vstack([half * radius + (0, shift) for half, shift in zip(halves, (-reach, reach), strict=True)])
    return _turned(profile, np.vstack(halves), segments)


def _turned(profile: Array, normals: Array, segments: int) -> Part:
    """Sweeps points of radius and height about Y. The outside is to the right of the way that they go."""
    angles = np.arange(segments) * (2 * np.pi / segments)
    spokes = np.column_stack([np.cos(angles), np.ones(segments), -np.sin(angles)])
    vertices, normals = (
        (np.broadcast_to(each, profile.shape)[:, None, [0, 1, 0]] * spokes).reshape(-1, 3)
        for each in (profile, normals)
    )
    here = np.arange(len(vertices)).reshape(-1, segments)
    on = np.roll(here, -1, axis=1)
    lower = np.stack([here[:-1], on[:-1], on[1:]], axis=-1)[profile[:-1, 0] > 0]
    upper = np.stack([here[:-1], on[1:], here[1:]], axis=-1)[profile[1:, 0] > 0]
    used, triangles = np.unique(np.concatenate([lower, upper]).reshape(-1, 3), return_inverse=True)
    return vertices[used], normals[used], triangles


def _square(normal: Array, along: Array, half: float) -> Part:
    axes = np.array([along, flatten(cross(Vec3(*normal), Vec3(*along)))])
    return _QUAD @ axes * half, np.tile(normal, (4, 1)), np.array([[0, 1, 2], [0, 2, 3]])


def _faceted(corners: Array) -> Part:
    corners = corners[_areas(corners).any(axis=1)]
    normals = np.repeat(_unit(_areas(corners)), 3, axis=0)
    return corners.reshape(-1, 3), normals, np.arange(len(normals)).reshape(-1, 3)


def _smooth(vertices: Array, triangles: NDArray[Any]) -> Part:
    sums = np.zeros_like(vertices)
    np.add.at(sums, triangles, _areas(vertices[triangles])[:, None])
    used = sums.any(axis=1)
    return vertices[used], _unit(sums[used]), (used.cumsum() - 1)[triangles]


def _placed(child: Any, part: Part) -> Part:
    pose, (vertices, normals, triangles) = to_pose(child.position, child.rotation), part
    moved, turned = place(pose, Vec3(*vertices.T)), rotate(pose.rotation, Vec3(*normals.T))
    return np.column_stack(flatten(moved)), np.column_stack(flatten(turned)), triangles


def joined(parts: list[Part]) -> Part:
    vertices, normals, triangles = zip(*parts, strict=True)
    firsts = np.cumsum([0, *map(len, vertices[:-1])])
    return np.vstack(vertices), np.vstack(normals), np.vstack([*map(np.add, triangles, firsts)])
