import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.brute import ALL_KINDS, SOLID_KINDS, random_shape, triangles_of
from tests.support.building import BALL, CUBE, UPRIGHT, body, fixed, floor
from tests.support.levels import grid
from tests.support.oracle import extent, random_rotation, separation


def pieces(shape, position, rotation):
    """Each convex part, placed."""
    if not isinstance(shape, ep.Compound):
        return [(shape, position, rotation)]
    frame = Rotation.from_quat(np.array(rotation))
    return [
        (each.shape, position + frame.apply(each.position), (frame * Rotation.from_quat(each.rotation)).as_quat())
        for each in shape.children
    ]


def point_to_triangles(triangles, point):
    """The distance to each: to its plane if the point lies over it, and else to its nearest edge."""
    starts, runs = triangles - point, np.roll(triangles, -1, axis=1) - triangles
    shares = np.clip(-(starts * runs).sum(axis=2) / (runs * runs).sum(axis=2), 0, 1)
    normals = np.cross(runs[:, 0], runs[:, 1])
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    over = ((np.cross(starts, runs) * normals[:, None]).sum(axis=2) >= 0).all(axis=1)
    to_edges = np.linalg.norm(starts + runs * shares[..., None], axis=2).min(axis=1)
    return np.where(over, abs((starts[:, 0] * normals).sum(axis=1)), to_edges)


def gaps(placed, probe):
    """From each part of a placed shape to a convex probe. To triangles, the probe must be a sphere."""
    shape, position, rotation = placed
    frame = Rotation.from_quat(np.array(rotation))
    if isinstance(shape, ep.Plane):
        normal = frame.apply(shape.normal)
        return np.array([-extent(*probe, -normal) - normal @ position])
    if isinstance(shape, ep.Mesh | ep.Heightfield):
        return point_to_triangles(triangles_of(shape), frame.inv().apply(probe[1] - position)) - probe[0].radius
    return np.array([separation(piece, probe)[0] for piece in pieces(*placed)])


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_the_closest_point_to_a_point_is_that_of_brute_force(kind):
    rng, world = np.random.default_rng(ALL_KINDS.index(kind)), ep.World()
    placed = random_shape(kind, rng), rng.uniform(-2, 2, 3), random_rotation(rng)
    target = fixed(world, *placed)
    for spread in (0.1, 0.3, 1, 3, 300):
        local = rng.normal(size=3) * spread
        local[1] = abs(local[1]) + 0.3 if kind == "heightfield" else local[1]
        point = placed[1] + Rotation.from_quat(placed[2]).apply(local)
        hit, expected = world.clip.closest(point), gaps(placed, (ep.Sphere(1), point, UPRIGHT)) + 1
        assert hit.entity == target
        assert hit.distance == pytest.approx(expected.min(), abs=1e-4)
        assert expected[hit.part] == pytest.approx(expected.min(), abs=1e-4)
        assert hit.point + hit.normal * hit.distance == pytest.approx(point, abs=1e-4 * max(1, spread))
        assert gaps(placed, (ep.Sphere(1), hit.point, UPRIGHT))[hit.part] == pytest.approx(-1, abs=1e-4)


@pytest.mark.parametrize("kind", SOLID_KINDS)
def test_the_distance_between_shapes_is_that_of_brute_force(kind):
    rng = np.random.default_rng(SOLID_KINDS.index(kind))
    for other in (*SOLID_KINDS, "plane"):
        world, probe = ep.World(), (random_shape(kind, rng), rng.normal(size=3), random_rotation(rng))
        placed = random_shape(other, rng), rng.normal(size=3), random_rotation(rng)
        fixed(world, *placed)
        expected = min(gaps(placed, piece).min() for piece in pieces(*probe))
        assert world.clip.closest(*probe).distance == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", SOLID_KINDS)
@pytest.mark.parametrize("ground", ["mesh", "heightfield"])
def test_a_shape_moved_by_its_distance_just_touches_the_ground(kind, ground):
    rng, world = np.random.default_rng(SOLID_KINDS.index(kind)), ep.World()
    fixed(world, random_shape(ground, rng))
    shape, position, rotation = random_shape(kind, rng), np.array((0.4, 3, -0.7)), random_rotation(rng)
    hit = world.clip.closest(shape, position, rotation)
    assert not world.clip.contacts(shape, position, rotation, margin=hit.distance - 1e-3)
    assert world.clip.overlaps(shape, position - hit.normal * (hit.distance + 1e-3), rotation)


def test_a_crowd_a_large_mesh_and_a_large_compound_give_what_brute_force_does():
    rng, world = np.random.default_rng(0), ep.World()
    centres, radii = rng.uniform((-30, 2, -30), 30, (900, 3)), rng.uniform(0.1, 1, 900)
    balls = [ep.Sphere(radius) for radius in radii]
    ids = [*world.spawn_many(ep.Transform(centres[:300]), ep.Collider(balls[:300]))]
    ids += [*world.spawn_many(ep.Transform(centres[300:600]), ep.Collider(balls[300:600]), ep.RigidBody())]
    ids += [fixed(world, ep.Compound([*map(ep.Child, balls[600:], centres[600:])])).id] * 300
    mesh = grid(rng.uniform(-1, 1, (30, 30)), 2)
    ids += [fixed(world, mesh).id] * len(mesh.triangles)
    parts = [*[0] * 600, *range(300), *range(len(mesh.triangles))]
    for point in rng.uniform((-40, -3, -40), 30, (150, 3)):
        expected = np.r_[np.linalg.norm(centres - point, axis=1) - radii, point_to_triangles(triangles_of(mesh), point)]
        hit = world.clip.closest(point)
        assert hit.distance == pytest.approx(expected.min(), abs=1e-9)
        assert (hit.entity.id, hit.part) in [(ids[k], parts[k]) for k in np.flatnonzero(expected < hit.distance + 1e-9)]
        assert world.clip.closest(BALL, point).distance == pytest.approx(hit.distance - 0.5, abs=1e-6)


def test_filters_the_greatest_distance_and_ties():
    world = ep.World(layers=["level", "props"])
    assert world.clip.closest((0, 0, 0)) is None
    ground, point = floor(world), (0, 2, 0)
    left, right = (body(world, CUBE, (x, 2, 0), layer=["props"]) for x in (-3, 3))
    pool = world.spawn(ep.Transform((0, 4, 0)), ep.Collider(CUBE), ep.Area())
    for _ in range(2):  # the long way, and the short one
        assert world.clip.closest(point).entity == ground
        assert world.clip.closest(point, max_distance=2).distance == 2
        assert world.clip.closest(point, max_distance=1.999) is None
        assert world.clip.closest(point, mask=["props"]).entity == left
        assert world.clip.closest(point, static=False, ignore=left).entity == right
        assert world.clip.closest(point, areas=True).entity == pool
    later = world.clip.defer("closest", BALL, point, ignore=ground)
    left.enabled = False
    world.step()
    assert (later.result.entity, later.result.distance) == (right, 2)


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_point_on_the_surface_or_at_the_very_centre_gets_a_normal(kind):
    world = ep.World()
    fixed(world, random_shape(kind, np.random.default_rng(1)))
    ray = world.raycast((0.02, 5, 0.03), (0, -1, 0)) or world.clip.closest((0, 5, 0))
    hit = world.clip.closest(ray.point)
    assert hit.distance == pytest.approx(0, abs=1e-6)
    assert hit.normal == pytest.approx(ray.normal, abs=1e-2)
    hit = world.clip.closest((0, 0, 0))
    assert np.linalg.norm(hit.normal) == pytest.approx(1)
    assert hit.point + hit.normal * hit.distance == pytest.approx((0, 0, 0), abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([(0, np.nan, 0)], {}, "point"),
        ([(0, 0, 0)], {"max_distance": -1}, "max_distance"),
        ([(0, 0, 0)], {"max_distance": np.nan}, "max_distance"),
        ([ep.Plane()], {}, "convex shape or a compound"),
    ],
)
def test_bad_arguments_are_refused(arguments, keywords, message):
    world = ep.World()
    world.clip.closest((0, 0, 0))
    with pytest.raises(ValueError, match=message):
        world.clip.closest(*arguments, **keywords)
