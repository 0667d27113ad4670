import numba
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from ecs_physics.jitted import raycast
from tests.support.brute import SOLID_KINDS, child_levels, level, random_shape, ray_to_triangles, to_local, triangles_of
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor, turn, weightless
from tests.support.levels import CORNERS, hills, sheet, skin
from tests.support.museum import museum
from tests.support.oracle import DIRECTIONS, random_rotation

DOWN = (0, -1, 0)


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("kind", [*SOLID_KINDS, "plane"])
def test_rays_match_dense_sampling(kind):
    rng, steps = np.random.default_rng(4), np.linspace(0, 7, 500)
    for _ in range(6):
        world, shape, pose = weightless(), random_shape(kind, rng), (rng.normal(size=3), random_rotation(rng))
        fixed(world, shape, *pose)
        directions = units(np.r_[rng.normal(size=(90, 3)), np.tile(np.r_[np.eye(3), -np.eye(3)], (10, 1))])
        origins = pose[0] + rng.normal(size=(150, 3)) * 0.3 - directions * rng.uniform(-1, 3, (150, 1))
        outside = level(shape, to_local(origins, *pose)) > 0
        origins, directions = origins[outside], directions[outside]
        hits = world.raycast_many(origins, directions)
        inside = level(shape, to_local(origins[:, None] + steps[:, None] * directions[:, None], *pose)) < 0
        assert (hits.distance <= np.where(inside.any(axis=1), steps[inside.argmax(axis=1)], np.inf)).all()
        hit = hits.entity != 0
        points = to_local(hits.point[hit], *pose)
        slopes = np.transpose([level(shape, points + d) - level(shape, points - d) for d in np.eye(3) * 1e-7])
        assert abs(level(shape, points)).max() < 1e-9
        assert to_local(hits.normal[hit], (0, 0, 0), pose[1]) == pytest.approx(units(slopes), abs=2e-3)
        assert ((hits.normal * directions).sum(axis=1)[hit] <= 0).all()
        assert (hits.part[hit] == (child_levels(shape, points).argmin(axis=0) if kind == "compound" else 0)).all()


@pytest.mark.parametrize("kind", ["mesh", "heightfield"])
def test_rays_match_every_triangle_tried_in_turn(kind):
    rng, world = np.random.default_rng(5), weightless()
    shape, position, rotation = random_shape(kind, rng), rng.normal(size=3), Rotation.from_quat(rng.normal(size=4))
    fixed(world, shape, position, rotation.as_quat())
    triangles = triangles_of(shape) @ rotation.as_matrix().T + position
    for origin, direction in zip(position + rng.normal(size=(400, 3)), units(rng.normal(size=(400, 3))), strict=True):
        distances, hit = ray_to_triangles(triangles, origin, direction), world.raycast(origin, direction)
        assert (hit.distance if hit else np.inf) == pytest.approx(distances.min(), abs=1e-9)
        if hit:
            a, b, c = triangles[distances.argmin()]
            assert (hit.part, hit.normal) == (distances.argmin(), pytest.approx(units(np.cross(b - a, c - a))))


@pytest.mark.parametrize("centre", [(0, 0, 0), (6e5, -3e4, 17)])
@pytest.mark.parametrize("points", [DIRECTIONS[::7] * (1, 2, 3), CORNERS], ids=["egg", "cube"])
def test_no_ray_leaks_through_a_vertex_or_an_edge(points, centre):
    rng, room = np.random.default_rng(6), skin(points, inward=True)
    corners = triangles_of(room)
    targets = np.concatenate([corners + share * (np.roll(corners, 1, axis=1) - corners) for share in (0, 0.5, 0.3)])
    for rotation in (Rotation.identity(), Rotation.from_quat(rng.normal(size=4))):
        world = weightless()
        fixed(world, room, centre, rotation.as_quat())
        for eye in (np.zeros(3), *rng.uniform(-0.3, 0.3, (4, 3))):
            ways = rotation.apply(targets.reshape(-1, 3)) - eye
            assert world.raycast_many(eye + centre, ways).distance == pytest.approx(
                np.linalg.norm(ways, axis=1), abs=1e-8
            )


def test_upright_rays_hit_every_grid_point_of_a_height_field():
    world, shape = weightless(), ep.Heightfield(np.random.default_rng(0).normal(size=(9, 5)), (0.1, 0.7))
    fixed(world, shape)
    x, z = np.indices((9, 5)).reshape(2, -1)
    hits = world.raycast_many(np.c_[(x - 4) * 0.1, 0 * x + 10, (z - 2) * 0.7], DOWN)
    assert hits.point[:, 1] == pytest.approx(shape.heights.ravel())


@pytest.mark.parametrize("far", [1e3, 1e6, 1e8])
@pytest.mark.parametrize(
    "shape", [*SOLIDS.values(), skin(CORNERS), ep.Sphere(0.01)], ids=lambda shape: type(shape).__name__
)
def test_a_ray_from_far_away_is_exact(shape, far):
    world = weightless()
    fixed(world, shape, (1, 2, 3), turn((1, 2, 3), 40))
    ways = DIRECTIONS[::40]
    near, distant = (world.raycast_many((1.003, 2, 3) - ways * back, ways) for back in (5, far))
    assert near.entity.all()
    assert distant.point == pytest.approx(near.point, abs=1e-9 + far * 1e-14)
    assert distant.normal == pytest.approx(near.normal, abs=1e-9 + far * 1e-12)


@pytest.mark.parametrize("name", list(SOLIDS)[:-1])
def test_rays_along_an_axis_of_symmetry_and_from_inside(name):
    world = weightless()
    fixed(world, SOLIDS[name])
    for way in np.r_[np.eye(3), -np.eye(3), [(0.5, -1, 0), (-0.5, 1, 0)]]:  # the last two run along the cone's side
        assert level(SOLIDS[name], world.raycast(-4 * way, way).point) == pytest.approx(0, abs=1e-9)
        assert world.raycast((0, 0, 0), way) is None


def test_the_greatest_distance_counts_and_direction_has_any_length():
    world = weightless()
    floor(world)
    assert world.raycast((0, 2, 0), (0, -1e-9, 0), 2).distance == pytest.approx(2)
    assert world.raycast((0, 2, 0), (0, -1e6, 0), 2).distance == pytest.approx(2)
    assert world.raycast((0, 2, 0), DOWN, 1.999) is None
    assert world.raycast((0, 0, 0), DOWN, 0).distance == 0
    hits = world.raycast_many((0, 2, 0), DOWN, [1, 3])
    assert (hits.distance.tolist(), hits.entity.tolist(), hits.part.tolist()) == ([np.inf, 2], [0, 1], [-1, 0])
    assert np.isnan([hits.point[0], hits.normal[0]]).all()
    assert world.raycast_many(np.zeros((0, 3)), DOWN).distance.shape == (0,)
    assert weightless().raycast((0, 0, 0), DOWN) is None


def test_all_hits_come_nearest_first():
    world = weightless()
    order = np.random.default_rng(0).permutation(100)
    row = {k: (body if k % 2 else fixed)(world, BALL, (2 * k, 0, 0)) for k in order}
    hits = world.raycast_all((-1, 0, 0), (1, 0, 0), 150)
    assert [(hit.entity, hit.distance) for hit in hits] == [(row[k], 2 * k + 0.5) for k in range(75)]


def test_one_ray_all_hits_and_batches_agree_in_a_crowd():
    world, rng = weightless(), np.random.default_rng(7)
    fixed(world, hills(), (0, -3, 0))
    for k in range(200):
        (body if k % 3 else fixed)(world, list(SOLIDS.values())[k % 7], rng.uniform(-6, 6, 3), rng.normal(size=4))
    origins, ways = rng.uniform(-6, 6, (5000, 3)), rng.normal(size=(5000, 3))
    hits = world.raycast_many(origins, ways)
    for row in range(0, 5000, 17):
        one, every = world.raycast(origins[row], ways[row]), world.raycast_all(origins[row], ways[row])
        found = [(hit.entity.id, hit.distance, hit.part) if hit else (0, np.inf, -1) for hit in (one, *every[:1])]
        assert set(found) == {(hits.entity[row], hits.distance[row], hits.part[row])}


@pytest.mark.parametrize("shape", [CUBE, skin(CORNERS)], ids=["box", "mesh"])
def test_of_equally_near_things_the_oldest_is_hit(shape):
    """Else the answer would hang on the shape of the index, which earlier queries change."""
    world = weightless()
    twins = [fixed(world, shape) if k % 3 else body(world, shape, rigid={"kinematic": True}) for k in range(20)]
    for oldest in twins:
        assert world.raycast((0.1, 2, 0.2), DOWN).entity == oldest
        assert world.clip.translation(BALL, (0.1, 2, 0.2), (0.1, -2, 0.2)).entity == oldest
        world.despawn(oldest)


def test_only_rays_see_a_ray_mesh():
    world = weightless()
    statue = body(world, CUBE, ray_mesh=skin(CORNERS * (0.2, 4, 0.2)))
    assert world.raycast((0.3, 5, 0), DOWN) is None
    assert world.raycast((-5, 1.8, 0), (1, 0, 0)).distance == pytest.approx(4.9)
    assert world.clip.translation(BALL, (0, 5, 0), (0, 0, 0)).position[1] == pytest.approx(1, abs=1e-3)
    statue.velocity.angular = (0, 0, np.pi / 2)
    world.step(60)
    assert world.raycast((1.8, 5, 0), DOWN).distance == pytest.approx(4.9, abs=1e-3)
    statue.collider.ray_mesh = None
    assert world.raycast((0.3, 5, 0), DOWN).distance == pytest.approx(4.5, abs=1e-3)


def test_a_ray_mesh_survives_saving_and_the_clearing_of_unused_shapes(tmp_path):
    world = weightless()
    world.clip.overlaps(BALL, (0, 0, 0))
    fixed(world, CUBE, ray_mesh=sheet(4, 2))
    for k in range(300):
        world.despawn(fixed(world, ep.Sphere(1 + k / 1000)))
        world.step()
    world.save_scene(tmp_path / "saved.json")
    for each in (world, ep.load_scene(tmp_path / "saved.json")):
        assert each.raycast((1.5, 3, 0.2), DOWN).distance == pytest.approx(3)


@numba.njit
def hover(clip, ids, positions, linear_velocities):
    for row in range(1, len(ids)):
        hit, distance, point, normal = raycast(
            clip, positions[row] + np.array([0.0, 1, 0]), (0.0, -2.0, 0.0), 9.0, 3, ids[row]
        )
        linear_velocities[row, 0], linear_velocities[row, 1] = hit, min(distance, 99)
        linear_velocities[row, 2] = point[1] + normal[1] if hit else 0


def test_a_numba_system_casts_rays():
    world = weightless()
    ground = fixed(world, sheet(8, 8), (0, 2, 0))
    near, far = body(world, BALL, (0, 5, 0)), body(world, BALL, (2, 50, 0))
    masked = body(world, BALL, (0, 3, 0), layer=4)
    world.scheduler.add(hover)
    world.step()
    assert near.velocity.linear == pytest.approx((ground.id, 4, 3))
    assert masked.velocity.linear == pytest.approx((ground.id, 2, 3))
    assert far.velocity.linear == pytest.approx((0, 99, 0))
    world.despawn(masked)
    ground.transform.position = (0, 0, 0)
    world.step()
    assert near.velocity.linear == pytest.approx((ground.id, 6 + 4 / 60, 1))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 100, 511, 512])
@pytest.mark.parametrize("shared", ["nothing", "origin", "direction", "distance"])
def test_few_rays_in_arrays_are_those_in_lists(count, shared):
    """Only float64 arrays take the short way."""
    world, random = museum(), np.random.default_rng(count)
    given = {
        "origin": random.uniform((-15, 3, -15), (20, 9, 25), (2 * count, 3))[::2],
        "direction": np.asfortranarray(random.normal((0, -0.5, 0), 1, (count, 3))),
        "distance": random.uniform(0, 20, count),
    }
    arrays = [each[0] if name == shared else each for name, each in given.items()]
    for filters in ({}, {"areas": True, "ignore": ["surface 0", "pool"]}, {"mask": ["props"]}):
        world["sleeper"].transform.position = given["origin"][0] + given["direction"][0]
        short = [world.raycast_many(*arrays, **filters) for _ in range(2)]
        long = world.raycast_many(*(each.tolist() for each in arrays), **filters)
        for hits in short:
            for name, column in vars(hits).items():
                np.testing.assert_array_equal(column, getattr(long, name), strict=True)
                assert not column.flags.writeable


@pytest.mark.parametrize(("which", "bad"), [(0, np.nan), (0, 1e10), (1, 0.0), (1, np.inf), (2, -1.0), (2, np.nan)])
def test_one_bad_ray_among_few_is_named(which, bad):
    world, arrays = museum(), [np.ones((5, 3)), np.ones((5, 3)), np.ones(5)]
    world.raycast_many(*arrays)
    arrays[which][3] = bad
    with pytest.raises(ValueError, match=rf"{('origins', 'directions', 'max_distance')[which]}\[3\]"):
        world.raycast_many(*arrays)
    with pytest.raises(ValueError, match="5 origins, 4 directions"):
        world.raycast_many(np.ones((5, 3)), np.ones((4, 3)))
