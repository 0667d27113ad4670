"""Bodies on meshes and on floors made of pieces neither snag nor sink."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, UPRIGHT, G, body, energy, fixed, floor, height, speed, turn
from tests.support.levels import CORNERS, TILINGS, grid, hills, sheet, skin, tiled, track

SLIDERS = {  # each is 1 m tall
    "box": (CUBE, UPRIGHT),
    "turned box": (CUBE, turn((0, 1, 0), 25)),
    "hull": (ep.Hull(CORNERS), UPRIGHT),
    "sphere": (BALL, UPRIGHT),
    "capsule": (ep.Capsule(0.3, 1), UPRIGHT),
    "lying capsule": (ep.Capsule(0.5, 2), turn((1, 0, 0.3), 90)),
    "cylinder": (ep.Cylinder(0.5, 1), UPRIGHT),
    "lying cylinder": (ep.Cylinder(0.5, 1.2), turn((1, 0, 0.3), 90)),
    "cone": (ep.Cone(0.5, 1), UPRIGHT),
}


def heading(degrees):
    return np.array([np.cos(np.radians(degrees)), 0, np.sin(np.radians(degrees))])


def slider(world, name, position, velocity):
    lock = ["rx", "ry", "rz"] if name == "capsule" else []
    return body(world, SLIDERS[name][0], position, SLIDERS[name][1], velocity, rigid={"lock": lock}, friction=0)


@pytest.mark.parametrize("ground", [sheet(100, 100), ep.Heightfield(np.zeros((101, 101)))], ids=["mesh", "field"])
@pytest.mark.parametrize(
    ("radius", "pace", "degrees"),
    [(0.5, 5, 30), (0.5, 5, 0), (0.5, 5, 45), (0.05, 1, 110), (2, 11, 200), (0.5, 0.5, 30)],
)
def test_a_ball_rolls_straight_over_a_flat_mesh(ground, radius, pace, degrees):
    world, velocity = ep.World(), pace * heading(degrees)
    fixed(world, ground)
    ball = body(
        world, ep.Sphere(radius), (0, radius, 0), linear=velocity, angular=np.cross((0, 1, 0), velocity) / radius
    )
    _, velocities, events = track(world, ball, 240)
    assert abs(velocities[:, 1]).max() < 0.01
    assert np.degrees(abs(np.cross(velocities, heading(degrees))[:, 1]).max() / pace) < 0.1
    assert speed(ball) == pytest.approx(pace, rel=0.01)
    assert events == ["contact_begin"]


@pytest.mark.parametrize("name", SLIDERS)
@pytest.mark.parametrize(("pace", "degrees"), [(5, 0), (5, 30), (0.5, 135), (25, 250)])
def test_a_shape_slides_over_a_fine_mesh(name, pace, degrees):
    world = ep.World()
    sliding = slider(world, name, (0, 0.5, 0) - 12 * heading(degrees), pace * heading(degrees))
    fixed(world, FINE)
    positions, _, events = track(world, sliding, min(int(60 * 24 / pace), 180))
    assert sliding.velocity.linear @ heading(degrees) >= 0.99 * pace
    assert abs(positions[:, 1] - 0.5).max() < 0.0055
    assert events == ["contact_begin"]


FINE = sheet(30, 120)


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("name", SLIDERS)
def test_a_shape_slides_over_flush_tiles(name, tiling):
    for pace, degrees, floor_first in ((5, 0, True), (5, 7, False), (0.7, 3, True), (30, 5, False)):
        world, places = ep.World(), [(x, 0, z) for x in range(-2, 20) for z in range(-2, 5)]
        if floor_first:
            tiled(world, tiling, places)
        sliding = slider(world, name, (0, 0.5, 0), pace * heading(degrees))
        if not floor_first:
            tiled(world, tiling, places)
        positions, _, _ = track(world, sliding, min(int(60 * 17 / pace), 200))
        assert sliding.velocity.linear @ heading(degrees) >= 0.99 * pace, (pace, degrees)
        assert abs(positions[:, 1] - 0.5).max() < 0.0055, (pace, degrees)


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("scale", [0.02, 1, 10])
def test_seams_are_smooth_at_any_size_whichever_way_is_up(tiling, scale):
    tilt, pace = Rotation.from_quat(turn((1, 2, 3), 100)), 5 * np.sqrt(scale)
    world = ep.World(gravity=tilt.apply((0, -G, 0)))
    tiled(world, tiling, [(x * scale, 0, 0) for x in range(20)], scale, tilt.as_quat())
    box = ep.Box((scale, scale, scale))
    crate = body(world, box, tilt.apply((0, scale / 2, 0)), tilt.as_quat(), tilt.apply((pace, 0, 0)), friction=0)
    positions, _, _ = track(world, crate, int(60 * 18 * scale / pace))
    assert speed(crate) >= 0.99 * pace
    assert tilt.inv().apply(positions)[:, 1].max() - scale / 2 < 0.0055 * scale


@pytest.mark.parametrize("tiling", TILINGS)
def test_a_crate_slides_along_a_tiled_wall_and_floor_at_once(tiling):
    world = ep.World(gravity=(0, -G, -3))
    tiled(world, tiling, [(x, 0, 0) for x in range(20)])
    tiled(world, tiling, [(x + 0.3, -0.5, -0.5) for x in range(20)], rotation=turn((1, 0, 0), 90))
    crate = body(world, CUBE, (0, 0.5, 0), linear=(5, 0, 0), friction=0)
    positions, _, _ = track(world, crate, 200)
    assert crate.velocity.linear[0] >= 4.95
    assert abs(positions[:, 1:] - (0.5, 0)).max() < 0.0055


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("name", ["box", "sphere", "cylinder"])
def test_a_bounce_beside_a_seam_is_not_deflected(name, tiling):
    for start in np.linspace(-0.6, 0.4, 11):
        world = ep.World()
        tiled(world, tiling, [(x, 0, 0) for x in range(-2, 8)], restitution=0.5)
        thrown = slider(world, name, (start, 1, 0), (6, -6, 0))
        world.step(20)
        assert thrown.velocity.linear[0] == pytest.approx(6, abs=0.05), start


@pytest.mark.parametrize("tiling", TILINGS)
def test_a_box_that_skips_over_tiles_keeps_its_course(tiling):
    """Each bounce tilts it a little, and round figures land its edges right on the seams."""
    rng = np.random.default_rng(1)
    for _ in range(25):
        world, pace, way = ep.World(), rng.choice([3, 6, 15]), heading(rng.choice([0, 90, 45, rng.uniform(0, 360)]))
        tiled(world, tiling, [(x, 0, z) for x in range(-4, 5) for z in range(-4, 5)], restitution=0.4)
        start = np.array([0, rng.uniform(0.5, 1.5), 0]) - way * rng.choice([2, 2.5, rng.uniform(1, 3)])
        box = slider(world, "box", start, way * pace - (0, rng.uniform(0, 8), 0))
        world.step(300 // pace)
        assert box.velocity.linear * (1, 0, 1) == pytest.approx(way * pace, abs=0.01 * pace)


@pytest.mark.parametrize("tiling", ["boxes", "hulls", "children", "closed meshes", "one mesh"])
def test_a_real_step_still_stops_a_crate(tiling):
    world = ep.World()
    tiled(world, tiling, [(0, 0, 0), (1, 0, 0), (2, 0.03, 0)])
    crate = body(world, CUBE, (0, 0.5, 0), linear=(1, 0, 0), friction=0)
    world.step(120)
    assert crate.transform.position[0] < 1.01


@pytest.mark.parametrize("ground", [sheet(8), sheet(8, 100), ep.Heightfield(np.zeros((9, 9)))], ids=repr)
@pytest.mark.parametrize("drop", [10, 300])
@pytest.mark.parametrize("place", [(0, 0), (0.5, 0.5), (0.31, -0.77)])
def test_a_small_box_dropped_from_high_up_rests_on_top(ground, drop, place):
    world = ep.World()
    fixed(world, ground)
    box = body(world, ep.Box((0.2, 0.2, 0.2)), (place[0], drop, place[1]))
    world.step(700)
    assert height(box) == pytest.approx(0.1, abs=0.006)
    assert box.rigid_body.sleeping


@pytest.mark.parametrize("name", SOLIDS)
def test_every_shape_comes_to_rest_on_hills(name):
    world, rng = ep.World(), np.random.default_rng(1)
    ground = fixed(world, hills(60))
    damped = {"angular_damping": 1.5}
    dropped = [
        body(world, SOLIDS[name], (x, 3, z), rng.normal(size=4), rigid=damped, rolling_resistance=0.1)
        for x in (-6, 0, 6)
        for z in (-6, 0, 6)
    ]
    before = [energy(each) for each in dropped]
    world.step(900)
    for each, start in zip(dropped, before, strict=True):
        assert world.raycast(each.transform.position, (0, -1, 0), ignore=each).entity == ground
        touches = world.clip.contacts(
            SOLIDS[name], each.transform.position, each.transform.rotation, margin=0.01, ignore=each
        )
        assert abs(touches[0].depth) < 0.006
        assert energy(each) < start
        assert each.rigid_body.sleeping


def test_a_ball_rests_in_a_crease_and_a_plank_on_a_ridge():
    world, slope = ep.World(), np.abs(np.indices((5, 5))[0] - 2.0)
    fixed(world, grid(slope))
    fixed(world, grid(-slope), (10, 0, 0))
    ball, plank = body(world, BALL, (0, 1, 0.3)), body(world, ep.Box((2, 0.2, 1)), (10, 0.2, 0.3))
    world.step(60)
    assert height(ball) == pytest.approx(0.5 * np.sqrt(2), abs=0.003)
    assert height(plank) == pytest.approx(0.1, abs=0.003)


def test_a_box_rests_on_a_spike():
    world, heights = ep.World(), np.zeros((5, 5))
    heights[2, 2] = 1
    fixed(world, ep.Heightfield(heights, 0.3))
    crate = body(world, CUBE, (0, 1.8, 0), rigid={"lock": ["rx", "ry", "rz"]})
    world.step(120)
    assert crate.transform.position == pytest.approx((0, 1.5, 0), abs=0.003)


@pytest.mark.parametrize("name", SOLIDS)
def test_a_mesh_is_not_solid_from_behind(name):
    world = ep.World()
    fixed(world, sheet(8, 8))
    thrown = body(world, SOLIDS[name], (0.2, -1.5, 0.1), linear=(0, 8, 0))
    world.step(40)
    assert height(thrown) > 1
    world.step(200)
    assert 0 < height(thrown) < 0.7


def test_a_stack_stands_on_a_mesh_as_on_a_box():
    tops = []
    for on_mesh in (False, True):
        world = ep.World()
        fixed(world, FINE) if on_mesh else floor(world)
        top = [body(world, CUBE, (0.1, k + 0.5, 0.07)) for k in range(6)][-1]
        world.step(300)
        assert top.rigid_body.sleeping
        tops.append(top.transform.position)
    assert tops[1] == pytest.approx(tops[0], abs=0.005)


def test_friction_on_a_mesh_is_that_of_one_surface():
    world = ep.World()
    fixed(world, FINE, friction=0.5)
    crate = body(world, CUBE, (0, 0.5, 0), linear=5 * heading(22.5), friction=0.5)
    world.step(120)
    assert crate.transform.position == pytest.approx(2.55 * heading(22.5) + (0, 0.5, 0), abs=0.06)


@pytest.mark.parametrize("bound", [False, True])
def test_a_moving_mesh_carries_a_crate(bound):
    world = ep.World()
    carrier = world.spawn(ep.Velocity((0.5, 1, 0)), ep.RigidBody(kinematic=True))
    if bound:
        world.spawn(ep.Collider(sheet(6, 6)), ep.Team(parent=carrier))
    else:
        carrier.add(ep.Collider(sheet(6, 6)))
    crate = body(world, CUBE, (0, 0.5, 0), linear=(0.5, 1, 0))
    world.step(180)
    assert crate.transform.position == pytest.approx((1.5, 3.5, 0), abs=0.005)
    assert world.raycast((3, 9, 0), (0, -1, 0)).distance == pytest.approx(6)


def test_a_turning_drum_keeps_its_load():
    world = ep.World()
    body(world, skin(CORNERS * 4, inward=True), angular=(0.5, 0.3, 2), rigid={"kinematic": True})
    load = [body(world, shape, corner * 1.5) for shape, corner in zip(SOLIDS.values(), CORNERS, strict=False)]
    world.step(600)
    assert max(np.linalg.norm(each.transform.position) for each in load) < 3.4


def test_a_sleeper_falls_when_its_mesh_is_replaced():
    world = ep.World()
    ground, crate = fixed(world, sheet(8, 8)), body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    for level, shape in ((-1, grid(np.full((5, 5), -1.0))), (-2, ep.Compound([ep.Child(CUBE, (0, -2.5, 0))]))):
        ground.collider.shape = shape
        world.step(120)
        assert height(crate) == pytest.approx(level + 0.5, abs=0.003)
