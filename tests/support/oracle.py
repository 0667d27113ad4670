"""Convex geometry by brute force, sharing no code with the engine."""

import numpy as np
from scipy.spatial.transform import Rotation

import ecs_physics as ep

_k = np.arange(2000) + 0.5
_ring = np.sqrt(1 - (1 - _k / 1000) ** 2)
DIRECTIONS = np.c_[_ring * np.cos(2.399963 * _k), 1 - _k / 1000, _ring * np.sin(2.399963 * _k)]


def extent(shape, position, rotation, directions):
    """How far a convex shape reaches along each of the unit directions."""
    local = directions @ Rotation.from_quat(np.array(rotation)).as_matrix()
    up, out = local[..., 1], np.hypot(local[..., 0], local[..., 2])
    match shape:
        case ep.Sphere(radius):
            reach = radius
        case ep.Box(size):
            reach = abs(local) @ size / 2
        case ep.Capsule(radius, height):
            reach = radius + abs(up) * (height / 2 - radius)
        case ep.Cylinder(radius, height):
            reach = radius * out + abs(up) * height / 2
        case ep.Cone(radius, height):
            reach = np.maximum(up * height / 2, radius * out - up * height / 2)
        case ep.Hull(points):
            reach = (local @ np.transpose(points)).max(axis=-1)
    return reach + directions @ np.asarray(position, float)


def gap_along(a, b, directions):
    """Each of `a` and `b` is (shape, position, rotation)."""
    return -extent(*b, -directions) - extent(*a, directions)


def separation(a, b):
    """The distance, or minus the depth of overlap, with its direction from `a` to `b`. It errs low, if at all."""
    directions, spread = DIRECTIONS, 0.15
    for _ in range(22):
        best = directions[np.argsort(gap_along(a, b, directions))[-6:]]
        directions = np.concatenate([best, (best[:, None] + spread * DIRECTIONS[::20]).reshape(-1, 3)])
        directions, spread = directions / np.linalg.norm(directions, axis=1)[:, None], spread * 0.7
    gaps = gap_along(a, b, directions)
    return gaps.max(), directions[gaps.argmax()]


def distance_to_surface(placed, point):
    return separation(placed, (ep.Sphere(1), point, (0, 0, 0, 1)))[0] + 1


def random_convex(kind, rng):
    a, b, c = rng.uniform(0.3, 1.5, 3)
    return {
        "sphere": lambda: ep.Sphere(a / 2),
        "box": lambda: ep.Box((a, b, c)),
        "capsule": lambda: ep.Capsule(a / 3, a + b),
        "cylinder": lambda: ep.Cylinder(a / 2, b),
        "cone": lambda: ep.Cone(a / 2, b),
        "hull": lambda: ep.Hull(rng.normal(size=(rng.integers(4, 30), 3)) * (a, b, c) / 3),
    }[kind]()


def random_rotation(rng):
    """Often square on, where the ties and the degenerate cases are."""
    if rng.random() < 0.3:
        return Rotation.from_euler("xyz", rng.integers(0, 4, 3) * 90, degrees=True).as_quat()
    return Rotation.from_quat(rng.normal(size=4)).as_quat()


CONVEX_KINDS = ("sphere", "box", "capsule", "cylinder", "cone", "hull")
