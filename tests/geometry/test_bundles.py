"""Vertices, faces and triangles are tested eight at a time, so these sweep their numbers across the bundles' ends."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import ecs_physics as ep
from tests.support.brute import triangles_of
from tests.support.building import body, fixed, weightless
from tests.support.oracle import random_rotation

UP = np.array([0.0, 1.0, 0.0])


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("scale", [(1, 1, 1), (2, 2, 2), (0.5, 3, 1)])
def test_a_hull_of_any_size_has_every_vertex_and_face(scale):
    rng = np.random.default_rng(0)
    for count in (*range(4, 19), 24, 25, 64, 65, 200):
        points, world = units(rng.normal(size=(count, 3))), weightless()
        fixed(world, ep.Hull(points), scale=scale)
        points = points * scale
        hull, middle = ConvexHull(points), points.mean(axis=0)
        normals, centres = hull.equations[:, :3], points[hull.simplices].mean(axis=1)
        hits = world.raycast_many(centres + normals, -normals)
        assert hits.distance == pytest.approx(np.ones(len(centres)), abs=2e-3)  # nearly flat neighbours are one face
        for vertex, point in enumerate(points):
            outward = units(normals[(hull.simplices == vertex).any(axis=1)].sum(axis=0))
            assert world.clip.closest(point + outward).point == pytest.approx(point, abs=1e-4)
        assert world.raycast(middle, (1, 0, 0)) is None


@pytest.mark.parametrize("scale", [(1, 1, 1), (0.5, 3, 1)])
def test_a_mesh_of_any_size_has_every_triangle(scale):
    rng = np.random.default_rng(1)
    for count in (*range(1, 19), 63, 64, 65, 513):
        corners = rng.uniform(-4, 4, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) * 0.3
        world = weightless()
        fixed(world, ep.Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3)), scale=scale)
        a, b, c = (corners * scale).swapaxes(0, 1)
        normals, centres = units(np.cross(b - a, c - a)), (a + b + c) / 3
        hits = world.raycast_many(centres + normals * 1e-5, -normals)
        assert hits.part.tolist() == list(range(count))
        for number in rng.permutation(count)[:20]:
            assert world.clip.closest(centres[number] + normals[number] * 1e-5).part == number


def test_triangles_with_one_centre_or_in_a_geometric_row_are_bundled():
    angles, sizes = np.linspace(0, 1, 300)[:, None] + (0, 2, 4), 1.03 ** np.arange(300)[:, None]
    fan = np.stack([np.cos(angles), 0 * angles, -np.sin(angles)], axis=-1)
    for corners in (fan - fan.mean(axis=1, keepdims=True), (fan[0] / 100 + (1, 0, 0)) * sizes[:, None]):
        world, shape = weightless(), ep.Mesh(corners.reshape(-1, 3), np.arange(900).reshape(-1, 3))
        fixed(world, shape)
        hits = world.raycast_many(corners.mean(axis=1) + UP, -UP)
        assert hits.distance == pytest.approx(np.ones(300))


@pytest.mark.parametrize("rows", range(2, 12))
@pytest.mark.parametrize("columns", [2, 3, 4, 5, 6, 9, 10])
def test_a_height_field_of_any_size_has_every_half(rows, columns):
    rng, world = np.random.default_rng(rows * 20 + columns), ep.World()
    heights = rng.uniform(0, 0.2, (rows, columns))
    holes = rng.random((rows - 1, columns - 1)) < 0.2
    holes[0, 0] = False
    fixed(world, ep.Heightfield(heights, holes=holes))
    triangles = triangles_of(ep.Heightfield(heights))
    centres, is_ground = triangles.mean(axis=1), ~holes.ravel().repeat(2)
    hits = world.raycast_many(centres + UP, -UP)
    assert hits.part.tolist() == np.where(is_ground, np.arange(len(centres)), -1).tolist()
    balls = [body(world, ep.Sphere(0.05), centre + UP * 0.052) for centre in centres]
    world.step(6)
    fallen = [centre[1] - ball.transform.position[1] > -0.02 for centre, ball in zip(centres, balls, strict=True)]
    assert fallen == (~is_ground).tolist()


@pytest.mark.parametrize("shape", [ep.Sphere(0.4), ep.Capsule(0.2, 1.5), ep.Box((0.3, 1, 2)), ep.Cylinder(0.4, 0.3)])
def test_no_triangle_that_a_body_touches_is_sieved_out(shape):
    """Lone triangles in a turned mesh. The overlap query, which has no sieve, says which it is in."""
    rng, found = np.random.default_rng(2), 0
    for _ in range(60):
        corners = rng.normal(size=(3, 3)) * rng.choice([0.1, 1, 10])
        corners += rng.normal(size=3) * 0.2 - rng.dirichlet([0.3] * 3) @ corners
        world = weightless()
        fixed(world, ep.Mesh(corners, [(0, 1, 2)]), rotation=random_rotation(rng))
        rotation = random_rotation(rng)
        touches = [touch for touch in world.clip.contacts(shape, (0, 0, 0), rotation) if touch.depth > 0.01]
        entity = body(world, shape, (0, 0, 0), rotation=rotation)
        world.step()
        found += bool(touches)
        assert not touches or entity.contacts
    assert found > 10
