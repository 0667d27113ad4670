"""Nothing passes through a wall, and a fast touch comes out like a slow one."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, centre_of_mass, fixed, speed, turn, weightless
from tests.support.levels import CORNERS, kinds, sheet, skin

SMALL = ep.Box((0.2, 0.2, 0.2))
SHOTS = {
    "two boxes": ep.Compound([ep.Child(SMALL, (0, 0.15, 0)), ep.Child(SMALL, (0, -0.15, 0))]),
    "box": SMALL,
    "pellet": ep.Sphere(0.005),
    "rod": ep.Capsule(0.02, 1),
    "coin": ep.Cylinder(0.1, 0.01),
    "cone": ep.Cone(0.1, 0.2),
    "hull": ep.Hull(CORNERS * (0.1, 0.2, 0.3)),
}
WALLS = {"box": ep.Box((400, 0.05, 400)), "mesh": sheet(400, 100), "plane": ep.Plane()}
BULLET = {"bullet": True}


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("shot", SHOTS)
def test_nothing_crosses_a_thin_wall(shot, wall):
    rng = np.random.default_rng(2)
    for pace, spin in ((200, 0), (30, 0), (490, 0), (200, 60)):
        tilt = Rotation.from_quat(turn((0, 0, 1), 90) if pace == 200 else rng.normal(size=4))
        world = weightless()
        fixed(world, WALLS[wall], rotation=tilt.as_quat())
        shots = []
        for k in range(10):
            start, rotation = (3 * k, 2 + pace / 600 * k, 0), rng.normal(size=4) if k % 2 else tilt.as_quat()
            motion = tilt.apply((0, -pace, 0)), rng.normal(size=3) * spin
            shots.append(body(world, SHOTS[shot], tilt.apply(start), rotation, *motion, layer=2, mask=1))
        for _ in range(25):
            world.step()
            assert tilt.inv().apply([centre_of_mass(each) for each in shots])[:, 1].min() > 0, (pace, spin)


@pytest.mark.parametrize("room", ["boxes", "mesh"])
@pytest.mark.parametrize("shot", SHOTS)
def test_ricochets_stay_in_the_room(shot, room):
    world, rng = weightless(), np.random.default_rng(3)
    if room == "mesh":
        fixed(world, skin(CORNERS * 4, inward=True))
    else:
        for axis in (*np.eye(3), *-np.eye(3)):
            fixed(world, ep.Box(4.1 - 4.05 * abs(axis)), axis * 2.025)
    for _ in range(12):
        start, velocity = rng.uniform(-1, 1, 3), rng.normal(size=3) * 120
        body(world, SHOTS[shot], start, rng.normal(size=4), velocity, restitution=1, friction=0, layer=2, mask=1)
    for _ in range(200):
        world.step()
        assert abs(world.bodies.positions[-12:]).max() < 2.025


@pytest.mark.parametrize("wall", ["box", "mesh"])
@pytest.mark.parametrize("shot", ["box", "two boxes", "pellet", "hull"])
@pytest.mark.parametrize("asleep", [False, True])
def test_a_body_is_not_knocked_through_a_wall(shot, wall, asleep):
    for gap in (0.3, 0.6, 1.5):
        world = weightless()
        fixed(world, WALLS[wall])
        victim = body(world, SHOTS[shot], (0, gap, 0), restitution=1)
        world.step(60 * asleep)
        hammer = body(world, BALL, (0, 4, 0), linear=(0, -200, 0), mask=0)
        world.step(2)
        world.despawn(hammer)
        world.step(10)
        assert victim.transform.position[1] > 0, gap


@pytest.mark.parametrize("wall", ["box", "mesh"])
def test_a_heavy_shot_does_not_drive_a_crate_through_a_wall(wall):
    for offset in np.linspace(0, 3, 7):
        world = weightless()
        fixed(world, WALLS[wall])
        crate = body(world, SMALL, (0, 0.4, 0))
        shot = body(world, BALL, (0, 4 + offset, 0), linear=(0, -200, 0))
        world.step(30)
        assert min(crate.transform.position[1], shot.transform.position[1]) > 0, offset


@pytest.mark.parametrize("shot", SHOTS)
@pytest.mark.parametrize("target", ["dynamic", "kinematic", "bullet"])
def test_a_bullet_does_not_cross_a_moving_plate(shot, target):
    for offset in np.linspace(0, 5, 10):
        world, rigid = (
            weightless(),
            {"mass": 1e4, "lock": ["rx", "ry", "rz"]} | ({} if target == "dynamic" else {target: True}),
        )
        plate = body(world, ep.Box((60, 0.05, 60)), linear=(3, 100, 0), rigid=rigid)
        bullet = body(world, SHOTS[shot], (0, 6 + offset, 0), linear=(0, -200, 0), rigid=BULLET)
        world.step(8)
        assert bullet.transform.position[1] > plate.transform.position[1], offset


@pytest.mark.parametrize("kinematic", [False, True])
def test_a_bullet_ricochets_between_moving_plates(kinematic):
    for offset in np.linspace(-0.4, 0.4, 5):
        world, rigid = weightless(), {"mass": 1e6, "kinematic": kinematic}
        low, high = (body(world, ep.Box((9, 0.05, 9)), (0, y, 0), linear=(0, 5, 0), rigid=rigid) for y in (-0.5, 0.5))
        bullet = body(world, ep.Sphere(0.02), (0, offset, 0), linear=(0, 300, 0), rigid=BULLET, restitution=1)
        for _ in range(60):
            world.step()
            assert low.transform.position[1] < bullet.transform.position[1] < high.transform.position[1]


@pytest.mark.parametrize("pace", [3, 40, 240])
@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_two_bullets_meet_head_on_as_at_low_speed(pace, restitution):
    for offset in np.linspace(0, 1, 5):
        world, ball = weightless(), ep.Sphere(0.05)
        light = body(world, ball, (-1 - offset * pace / 30, 0, 0), linear=(pace, 0, 0), rigid=BULLET | {"mass": 1})
        heavy = body(world, ball, (1, 0, 0), linear=(-pace, 0, 0), rigid=BULLET | {"mass": 3}, restitution=restitution)
        world.step(30)
        wanted = pace * (-0.5 - 1.5 * restitution), pace * (-0.5 + 0.5 * restitution)
        assert (light.velocity.linear[0], heavy.velocity.linear[0]) == pytest.approx(wanted, abs=0.01 * pace)
        assert kinds(world).count("contact_begin") == 1


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("shape", [ep.Sphere(0.1), SMALL], ids=["sphere", "box"])
@pytest.mark.parametrize("pace", [3, 40, 400])
def test_a_slanting_bounce_is_the_same_at_any_speed(wall, shape, pace):
    for offset in np.linspace(0, 1, 7):
        world = weightless()
        fixed(world, WALLS[wall])
        velocity = np.array([0.6, -0.8, 0]) * pace
        shot = body(world, shape, (-1, 0.3 + offset * pace / 60, 0.3), linear=velocity, restitution=0.5, friction=0)
        world.step(15)
        assert shot.velocity.linear == pytest.approx(velocity * (1, -0.5, 1), abs=0.01 * pace), offset
        assert kinds(world) == ["contact_begin", "contact_end"]
        assert world.events[0].impulse == pytest.approx(shot.rigid_body.mass * 1.2 * pace, rel=0.01)


@pytest.mark.parametrize("bullet_first", [False, True])
@pytest.mark.parametrize("carrier", ["kinematic", "bound"])
def test_a_plate_driven_at_a_bullet_does_not_pass_it(carrier, bullet_first):
    for gap in (0.3, 0.9, 2.2):
        world, plate = weightless(), ep.Box((4, 0.05, 4))
        bullet = body(world, ep.Sphere(0.02), (1, gap, 0), rigid=BULLET) if bullet_first else None
        target = body(world, plate, linear=(0, 200, 0), rigid={"kinematic": True})
        if carrier == "bound":
            world.spawn(target.remove(ep.Collider), ep.Team(parent=target))
        bullet = bullet or body(world, ep.Sphere(0.02), (1, gap, 0), rigid=BULLET)
        world.step(5)
        assert bullet.transform.position[1] > target.transform.position[1], gap


def test_a_ball_in_a_narrow_gap_keeps_its_speed():
    world = weightless()
    for y in (-0.5, 0.5):
        fixed(world, WALLS["box"], (0, y, 0))
    ball = body(world, ep.Sphere(0.05), linear=(0, 300, 0), restitution=1)
    world.step(100)
    assert speed(ball) == pytest.approx(300, rel=0.01)
    assert abs(ball.transform.position[1]) < 0.5


@pytest.mark.parametrize("pace", [0.5, 7, 60, 400])
@pytest.mark.parametrize("shape", [BALL, CUBE, ep.Cylinder(0.5, 1)], ids=["sphere", "box", "cylinder"])
@pytest.mark.parametrize("clearance", [0.003, 0.015, -0.05])
@pytest.mark.parametrize("target", ["closed", "peak"])
def test_a_graze_of_a_mesh_is_one_touch_and_a_near_miss_is_nothing(target, clearance, shape, pace):
    world = weightless()
    fixed(world, skin(CORNERS) if target == "closed" else ep.Heightfield([[0, 0, 0], [0, 0.5, 0], [0, 0, 0]], 0.5))
    passer = body(world, shape, (-2.03, 1 + clearance, 0), linear=(pace, 0, 0), restitution=0.5)
    world.settings.bounce_threshold = 0
    world.step(int(60 * 5 / pace) + 3)
    if clearance > 0:
        assert kinds(world) == []
        assert tuple(passer.velocity.linear) == (pace, 0, 0)
    elif shape == BALL:
        assert kinds(world) == ["contact_begin", "contact_end"]
    else:  # it tumbles, and may strike again
        assert kinds(world)[:2] == ["contact_begin", "contact_end"]


@pytest.mark.parametrize("name", SOLIDS)
def test_a_fast_body_goes_through_what_it_does_not_meet(name):
    world = weightless()
    gun = fixed(world, WALLS["box"])
    fixed(world, WALLS["mesh"], (0, -3, 0), layer=2)
    fixed(world, WALLS["box"], (0, -6, 0), enabled=False)
    fixed(world, WALLS["box"], (0, -9, 0)).add(ep.Area())
    shot = body(world, SOLIDS[name], (0, 2, 0), linear=(0, -300, 0), rigid=BULLET, mask=1, owner=gun)
    world.step(6)
    assert shot.transform.position == pytest.approx((0, -28, 0), abs=1e-4)


@pytest.mark.parametrize("pace", [20, 100, 400])
def test_a_fast_slide_loses_no_distance(pace):
    world = ep.World()
    fixed(world, ep.Heightfield(np.zeros((501, 3))))
    puck = body(world, ep.Box((0.2, 0.02, 0.2)), (-240, 0.01, 0.3), linear=(pace, 0, 0), friction=0)
    world.step(60)
    assert puck.transform.position == pytest.approx((pace - 240, 0.01, 0.3), abs=0.01)
