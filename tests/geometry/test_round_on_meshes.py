"""Spheres and capsules against triangles, where closed forms stand in for GJK, by brute force."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import fixed, rotation_of, turn

RADIUS = 0.3


def terrain(random):
    x, z = np.indices((7, 7)).reshape(2, -1)
    vertices = np.stack([1.5 * x - 4.5, random.uniform(-0.4, 0.4, len(x)), 1.5 * z - 4.5], axis=1)
    cells = np.flatnonzero((x < 6) & (z < 6))[:, None]
    return vertices, (cells + np.array([0, 1, 7, 1, 8, 7])).reshape(-1, 3)


def distances(corners, point):
    """To each of (n, 3, 3) triangles."""
    edges, arms = np.roll(corners, -1, axis=1) - corners, point - corners
    shares = np.clip((arms * edges).sum(2) / (edges * edges).sum(2), 0, 1)
    to_edges = np.linalg.norm(arms - edges * shares[..., None], axis=2).min(axis=1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    over = ((np.cross(edges, arms) * normals[:, None]).sum(2) >= 0).all(axis=1)
    return np.where(over, abs((arms[:, 0] * normals).sum(1)), to_edges)


def clearance(corners, middle, half):
    """Of a capsule. The distance to one triangle is convex along its axis."""
    near = corners[distances(corners, middle) <= distances(corners, middle).min() + np.linalg.norm(half)]

    def along(share, triangle):
        return distances(triangle[None], middle + half * share)[0]

    inner = (minimize_scalar(along, bounds=(-1, 1), args=(each,)).fun for each in near)
    return min(*inner, *(distances(near, middle + half * end).min() for end in (-1, 1))) - RADIUS


@pytest.mark.parametrize("height", [0.6, 0.7, 1.8])
@pytest.mark.parametrize("tilt", [0.0, 0.3, 3.0])
def test_a_cast_stops_at_its_first_touch(height, tilt):
    random = np.random.default_rng(5)
    vertices, triangles = terrain(random)
    world, shape = ep.World(), ep.Capsule(RADIUS, height) if height > 2 * RADIUS else ep.Sphere(RADIUS)
    fixed(world, ep.Mesh(vertices, triangles))
    for _ in range(12):
        rotation = Rotation.from_rotvec(random.normal(size=3) * tilt)
        half = rotation.apply((0, height / 2 - RADIUS, 0))
        start, end = random.uniform(-3, 3, (2, 3)) * (1, 0, 1) + [(0, 1.4, 0), (0, random.uniform(-1, 1), 0)]
        trace = world.clip.translation(shape, start, end, rotation=rotation.as_quat())
        gaps = [clearance(vertices[triangles], start + (end - start) * trace.fraction * k / 4, half) for k in range(5)]
        assert min(gaps) > -1e-6
        if trace.fraction < 1:
            assert gaps[-1] < 1e-3
            assert distances(vertices[triangles], trace.point).min() < 1e-6


@pytest.mark.parametrize("degrees", [0, 10, 24, 27, 60])
def test_a_capsule_that_topples_never_sinks_in(degrees):
    vertices, triangles = terrain(np.random.default_rng(degrees))
    world = ep.World()
    fixed(world, ep.Mesh(vertices, triangles))
    capsule = world.spawn(
        ep.Transform((0.3, 1.4, 0.2), turn((1, 0, 0), degrees)), ep.RigidBody(), ep.Collider(ep.Capsule(RADIUS, 1.8))
    )
    for _ in range(60):
        world.step(2)
        half = rotation_of(capsule).apply((0, 0.9 - RADIUS, 0))
        assert clearance(vertices[triangles], capsule.transform.position, half) > -0.01
    assert capsule.contacts
