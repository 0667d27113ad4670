"""Shape queries against dense sampling and against the Flexible Collision Library."""

import fcl
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from ecs_physics.kernel.maths import Vec3
from tests.support.brute import ALL_KINDS, SOLID_KINDS, level, random_shape, to_local, triangles_of
from tests.support.building import BALL, CUBE, SOLIDS, UPRIGHT, body, fixed, floor, turn, weightless
from tests.support.levels import CORNERS, TILINGS, hills, sheet, skin, tiled
from tests.support.oracle import CONVEX_KINDS, random_rotation


def in_fcl(shape):
    """Each convex piece or mesh, with its local position and rotation."""
    match shape:
        case ep.Compound(children):
            return [
                (geometry, each.position, (Rotation.from_quat(each.rotation) * Rotation.from_quat(rotation)).as_quat())
                for each in children
                for geometry, _, rotation in in_fcl(each.shape)
            ]
        case ep.Sphere(radius):
            geometry = fcl.Sphere(radius)
        case ep.Box(size):
            geometry = fcl.Box(*size)
        case ep.Capsule(radius, height):
            geometry = fcl.Capsule(radius, height - 2 * radius)
        case ep.Cylinder(radius, height) | ep.Cone(radius, height):
            geometry = getattr(fcl, type(shape).__name__)(radius, height)
        case ep.Plane():
            return [(fcl.Box(40, 10, 40), (0, -5, 0), UPRIGHT)]
        case ep.Hull(points):
            mesh = skin(np.array(points)[ConvexHull(points).vertices])
            faces = np.c_[np.full(len(mesh.triangles), 3), mesh.triangles].ravel()
            geometry = fcl.Convex(mesh.vertices.copy(), len(mesh.triangles), faces)
        case _:
            corners, geometry = triangles_of(shape).reshape(-1, 3), fcl.BVHModel()
            geometry.beginModel(len(corners), len(corners) // 3)
            geometry.addSubModel(corners, np.arange(len(corners)).reshape(-1, 3))
            geometry.endModel()
    along_z = isinstance(shape, ep.Capsule | ep.Cylinder | ep.Cone)
    return [(geometry, (0, 0, 0), turn((1, 0, 0), -90) if along_z else UPRIGHT)]


def along(pieces, positions, rotations):
    """For each pose, the pieces as the library's objects."""
    placed = []
    for geometry, offset, rotation in pieces:
        poses = zip(
            (rotations * Rotation.from_quat(rotation)).as_matrix(), positions + rotations.apply(offset), strict=True
        )
        placed.append([fcl.CollisionObject(geometry, fcl.Transform(*pose)) for pose in poses])
    return list(zip(*placed, strict=True))


def at(shape, position, rotation):
    return along(in_fcl(shape), np.array([position]), Rotation.from_quat([rotation]))[0]


def collide(these, those):
    return any(fcl.collide(a, b) for a in these for b in those)


def distance(these, those):
    """The library's two solvers each stop early now and then, always too high."""
    requests = [fcl.DistanceRequest(gjk_solver_type=kind) for kind in (0, 1)]
    return min(fcl.distance(a, b, request) for a in these for b in those for request in requests)


@pytest.mark.parametrize("obstacle", ALL_KINDS)
@pytest.mark.parametrize("kind", CONVEX_KINDS)
def test_distances_and_overlaps_match_the_library(kind, obstacle):
    rng = np.random.default_rng([ALL_KINDS.index(kind), ALL_KINDS.index(obstacle)])
    world, fixture, shape = weightless(), random_shape(obstacle, rng), random_shape(kind, rng)
    entity, theirs = fixed(world, fixture), at(fixture, (0, 0, 0), UPRIGHT)
    for _ in range(25):
        pose = rng.uniform((-1.2, 0.3, -1.2), (1.2, 1.8, 1.2)), rng.normal(size=4)
        mine = at(shape, *pose)
        assert world.clip.overlaps(shape, *pose) == [entity] * collide(mine, theirs)
        if not collide(mine, theirs):
            gap = distance(mine, theirs)
            nearest = world.clip.contacts(shape, *pose, margin=gap + 0.05)[0]
            assert -nearest.depth == pytest.approx(gap, abs=1e-3)
            assert abs(level(shape, to_local(nearest.point - nearest.normal * nearest.depth, *pose))) < 2e-3


def random_sweep(query, clip, shape, rng):
    """A trace, and the poses at any fractions of its path."""
    start, first = rng.uniform(-1, 1, 3) + np.array([0, 3.6, 0]), Rotation.from_quat(random_rotation(rng))
    travel, spin, pivot = rng.normal(size=3) * 0.7 - start * 1.3, np.zeros(3), start
    if query == "translation":
        trace = clip.translation(shape, start, start + travel, first.as_quat())
    elif query == "motion":
        spin = rng.uniform(-3, 3, 3)
        trace = clip.motion(shape, start, start + travel, spin, first.as_quat())
    else:
        pivot, axis, angle = (
            start / 2 + rng.normal(size=3) * 0.3,
            np.cross(start, rng.normal(size=3)),
            rng.uniform(-6, 6),
        )
        travel, spin = np.zeros(3), axis / np.linalg.norm(axis) * angle
        trace = clip.rotation(shape, start, pivot, axis, angle, first.as_quat())

    def poses(fractions):
        turns = Rotation.from_rotvec(np.outer(fractions, spin))
        return pivot + turns.apply(start - pivot) + np.outer(fractions, travel), turns * first

    return trace, poses


@pytest.mark.parametrize("obstacle", ALL_KINDS)
@pytest.mark.parametrize("kind", SOLID_KINDS)
def test_sweeps_match_dense_sampling(kind, obstacle):
    rng, hits = np.random.default_rng([ALL_KINDS.index(obstacle), ALL_KINDS.index(kind)]), 0
    for query in ("translation", "rotation", "motion") * 4:
        world, fixture, shape = weightless(), random_shape(obstacle, rng), random_shape(kind, rng)
        placed = rng.normal(size=3) * 0.1, random_rotation(rng) if obstacle in SOLID_KINDS else turn((0, 1, 0.1), 50)
        entity, theirs = fixed(world, fixture, *placed), at(fixture, *placed)
        trace, poses = random_sweep(query, world.clip, shape, rng)
        assert not trace.start_solid
        path = along(in_fcl(shape), *poses(np.linspace(0, max(trace.fraction - 1e-3, 0), 80)))
        assert not any(collide(mine, theirs) for mine in path), query
        positions, rotations = poses([trace.fraction])
        assert trace.position == pytest.approx(positions[0], abs=1e-9)
        assert abs(trace.rotation @ rotations.as_quat()[0]) == pytest.approx(1)
        if trace.fraction < 1:
            hits += 1
            assert trace.entity == entity
            assert distance(at(shape, trace.position, trace.rotation.copy()), theirs) < 1e-3, query
            assert abs(level(shape, to_local(trace.point, trace.position, trace.rotation))) < 1e-3, query
            assert collide(at(shape, trace.position - 0.003 * trace.normal, trace.rotation.copy()), theirs), query
    assert hits >= 3


@pytest.mark.parametrize("ground", ["box", "plane", "mesh", *TILINGS])
@pytest.mark.parametrize(
    "shape",
    [CUBE, BALL, ep.Capsule(0.3, 1), ep.Cylinder(0.5, 1), ep.Cone(0.5, 1), ep.Hull(CORNERS)],
    ids=lambda shape: type(shape).__name__,
)
def test_a_shape_on_the_floor_is_free_but_for_down(shape, ground):
    world = weightless()
    if ground in TILINGS:
        tiled(world, ground, [(x, 0, z) for x in range(-3, 4) for z in range(-3, 4)])
    elif ground == "box":
        floor(world)
    else:
        fixed(world, ep.Plane() if ground == "plane" else sheet(8, 32))
    for gap, x in ((0.001, 0), (0, 0), (-0.001, 0), (-0.001, 0.47), (-0.005, 0.2), (0, 0.499), (-0.001, 0.0005)):
        start = np.array([x, 0.5 + gap, 0])
        for way in ((0, 1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (1.3, 0, -0.8)):
            trace = world.clip.translation(shape, start, start + way)
            assert (trace.fraction, trace.entity, trace.start_solid) == (1, None, False), (gap, x, way)
        assert world.clip.rotation(shape, start, (1, 0, 0), (0, 1, 0), 3).fraction == 1, (gap, x)
        assert world.clip.motion(shape, start, start + np.array([1, 0, 1]), (0, 2, 0)).fraction == 1, (gap, x)
        down = world.clip.translation(shape, start, start - (0, 1, 0))
        assert (down.fraction, down.start_solid) == (pytest.approx(max(gap, 0), abs=1e-4), False), (gap, x)
        assert down.normal == pytest.approx((0, 1, 0), abs=1e-3), (gap, x)


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("shape", [CUBE, BALL, ep.Cylinder(0.5, 1)], ids=["box", "sphere", "cylinder"])
def test_a_sweep_can_go_on_from_where_the_last_one_stopped(shape, tiling):
    world, rng = weightless(), np.random.default_rng(8)
    tiled(world, tiling, [(x, 0, z) for x in range(-4, 5) for z in range(-4, 5)])
    for _ in range(30):
        start, rotation = np.array([0, 2, 0]) + rng.uniform(-1, 1, 3), random_rotation(rng)
        landed = world.clip.translation(shape, start, rng.uniform(-1, 0, 3), rotation)
        assert landed.normal == pytest.approx((0, 1, 0), abs=1e-3)
        onward = landed.position + rng.uniform(-2, 2, 3) * (1, 0, 1)
        assert world.clip.translation(shape, landed.position, onward, rotation).fraction == 1


@pytest.mark.parametrize("name", SOLIDS)
def test_a_body_at_rest_is_not_stuck(name):
    world = ep.World()
    fixed(world, hills())
    resting = body(world, SOLIDS[name], (0.3, 2, 0), rolling_resistance=0.3)
    world.step(400)
    position, rotation = resting.transform.position, resting.transform.rotation
    up, down = (
        world.clip.translation(SOLIDS[name], position, np.add(position, (0, y, 0)), rotation, ignore=resting)
        for y in (1, -1)
    )
    assert (up.fraction, up.start_solid, down.start_solid) == (1, False, False)
    assert down.fraction < 0.003


@pytest.mark.parametrize("obstacle", [CUBE, skin(CORNERS), ep.Plane(), BALL], ids=["box", "mesh", "plane", "sphere"])
def test_a_start_deep_inside_is_reported(obstacle):
    world = weightless()
    entity = fixed(world, obstacle)
    for end in ((0, 5, 0), (0, 0.6, 0), (0, -5, 0)):
        trace = world.clip.translation(ep.Sphere(0.8), (0, 0.6, 0), end)
        assert (trace.fraction, trace.start_solid, trace.entity, *trace.position) == (0, True, entity, 0, 0.6, 0)


def test_a_swing_hits_what_lies_on_its_arc_and_not_on_its_chord():
    world, ball = weightless(), ep.Sphere(0.1)
    fixed(world, BALL)
    post = fixed(world, ball, (0, 0, -2))
    touch = np.pi / 2 - 2 * np.arcsin(0.05)
    for angle in (np.pi, 100):
        trace = world.clip.rotation(ball, (2, 0, 0), (0, 7, 0), (0, 3, 0), angle)
        assert (trace.entity, trace.fraction * angle) == (post, pytest.approx(touch, abs=1e-4))
    assert world.clip.rotation(ball, (2, 0, 0), (0, 0, 0), (0, 1, 0), -np.pi).fraction == 1
    free = world.clip.rotation(ball, (3, 0, 0), (0, 0, 0), (0, 1, 0), 20.5 * np.pi)
    assert (free.fraction, *free.position) == pytest.approx((1, 0, 0, -3), abs=1e-9)


def test_a_turning_plank_finds_a_wire():
    world = weightless()
    wire = fixed(world, ep.Capsule(0.001, 1), (0, 0, -1.9))
    trace = world.clip.rotation(ep.Box((4, 0.2, 0.002)), (0, 0, 0), (0, 0, 0), (0, 1, 0), np.pi)
    assert (trace.entity, trace.fraction) == (wire, pytest.approx(0.5, abs=1e-3))


@pytest.mark.parametrize("name", SOLIDS)
@pytest.mark.parametrize("obstacle", [CUBE, skin(CORNERS)], ids=["box", "mesh"])
def test_a_long_sweep_far_from_the_origin_stops_where_a_short_one_does(name, obstacle):
    world, way, centre = weightless(), np.array([0.48, 0.6, 0.64]), np.array([6e5, 0, 0])
    fixed(world, obstacle, centre)
    short, long = (world.clip.translation(SOLIDS[name], centre + way * half, centre - way * half) for half in (3, 4e5))
    assert long.position == pytest.approx(short.position, abs=1e-4)


def test_a_sweep_passes_a_mesh_from_behind_and_names_the_part():
    world = weightless()
    fixed(world, ep.Heightfield(np.zeros((3, 3)), 4))
    fixed(world, ep.Compound([ep.Child(CUBE, (20 + 2 * k, 0, 0)) for k in range(3)]))
    assert world.clip.translation(BALL, (1, -2, 1), (1, 2, 1)).fraction == 1
    assert [world.clip.translation(BALL, (x, 2, z), (x, -2, z)).part for x, z in ((-3, -3), (3, 3), (24, 0))] == [
        0,
        7,
        2,
    ]


def test_contacts_of_a_crate_in_a_corner():
    world = weightless()
    ground, wall = floor(world), fixed(world, CUBE, (1.02, 0.5, 0))
    touches = world.clip.contacts(CUBE, (0, 0.49, 0), margin=0.05)
    assert [touch.entity for touch in touches] == [ground] * 4 + [wall] * 4
    assert [touch.depth for touch in touches] == pytest.approx([0.01] * 4 + [-0.02] * 4)
    assert abs(np.array([touch.point for touch in touches[:4]])) == pytest.approx(np.array([(0.5, 0, 0.5)] * 4))
    assert touches[-1].normal == pytest.approx((-1, 0, 0))
    assert len(world.clip.contacts(CUBE, (0, 0.49, 0))) == 4


def test_a_sweep_takes_no_sole_from_what_was_in_its_memory():
    """The short ways and compiled systems search in scratch rows, and a sole would let it through a floor."""
    world = ep.World()
    fixed(world, ep.Heightfield(np.zeros((3, 3))))
    world.clip._searcher.search.cast.sole = Vec3(0.0, -9.0, 0.0)
    assert world.clip.translation(ep.Sphere(0.5), (0, 2.5, 0), (0, -1.5, 0)).fraction == pytest.approx(0.5, abs=1e-4)
