"""Rays and sweeps by brute force, sharing no code with the engine. A placed shape is (shape, position, rotation)."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.levels import grid
from tests.support.oracle import CONVEX_KINDS, random_convex, random_rotation

SOLID_KINDS = (*CONVEX_KINDS, "compound")
ALL_KINDS = (*SOLID_KINDS, "plane", "mesh", "heightfield")


def random_shape(kind, rng):
    if kind == "compound":
        parts = (random_convex(each, rng) for each in rng.choice(CONVEX_KINDS, 3))
        return ep.Compound([ep.Child(part, rng.uniform(-0.5, 0.5, 3), random_rotation(rng)) for part in parts])
    if kind == "plane":
        return ep.Plane()
    if kind in ("mesh", "heightfield"):
        return (grid if kind == "mesh" else ep.Heightfield)(rng.uniform(-0.3, 0.3, (7, 7)), 1.3)
    return random_convex(kind, rng)


def triangles_of(shape):
    if isinstance(shape, ep.Mesh):
        return shape.vertices[shape.triangles]
    rows, columns = shape.heights.shape
    cells = np.indices((rows - 1, columns - 1)).reshape(2, -1).T
    x, z = (cells[:, None] + np.array([(0, 0), (0, 1), (1, 0), (0, 1), (1, 1), (1, 0)])).reshape(-1, 2).T
    corners = np.c_[(x - (rows - 1) / 2) * shape.spacing, shape.heights[x, z], (z - (columns - 1) / 2) * shape.spacing]
    return corners.reshape(-1, 3, 3)


def level(shape, points):
    """Negative inside a solid, positive outside, and near the surface about the distance to it. In local space."""
    up, out = points[..., 1], np.hypot(points[..., 0], points[..., 2])
    match shape:
        case ep.Plane(normal):
            return points @ normal
        case ep.Sphere(radius):
            return np.hypot(up, out) - radius
        case ep.Box(size):
            return (abs(points) - np.divide(size, 2)).max(axis=-1)
        case ep.Capsule(radius, height):
            return np.hypot(np.maximum(abs(up) - height / 2 + radius, 0), out) - radius
        case ep.Cylinder(radius, height):
            return np.maximum(out - radius, abs(up) - height / 2)
        case ep.Cone(radius, height):
            return np.maximum((out * height + (up - height / 2) * radius) / np.hypot(radius, height), -up - height / 2)
        case ep.Hull(corners):
            planes = ConvexHull(corners).equations
            return (points @ planes[:, :3].T + planes[:, 3]).max(axis=-1)
    return child_levels(shape, points).min(axis=0)


def child_levels(compound, points):
    return np.array([level(each.shape, to_local(points, each.position, each.rotation)) for each in compound.children])


def to_local(points, position, rotation):
    return (points - np.asarray(position)) @ Rotation.from_quat(np.array(rotation)).as_matrix()


def ray_to_triangles(triangles, origin, direction):
    """The distance to the front of each, or inf."""
    a, b, c = triangles.transpose(1, 0, 2)
    u, v, distance = np.linalg.solve(np.stack([b - a, c - a, -direction + 0 * a], axis=2), (origin - a)[..., None])[
        ..., 0
    ].T
    hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (distance >= 0) & (np.cross(b - a, c - a) @ direction < 0)
    return np.where(hit, distance, np.inf)
