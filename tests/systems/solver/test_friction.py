import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, speed, turn


def slide(shape, heading, **mixes):
    world = ep.World()
    floor(world, friction=0.5)
    way = np.array([np.cos(np.radians(heading)), 0, np.sin(np.radians(heading))])
    box = body(world, shape, (0, shape.size[1] / 2, 0), linear=5 * way, **{"friction": 0.5} | mixes)
    world.step(400)
    travel = box.transform.position * (1, 0, 1)
    return travel @ way, np.linalg.norm(np.cross(travel, way))


@pytest.mark.parametrize("shape", [CUBE, ep.Box((3, 0.8, 0.7))])
def test_sliding_distance_does_not_depend_on_the_heading(shape):
    distances, sideways = np.transpose([slide(shape, heading) for heading in (0, 22.5, 45, 200)])
    assert distances == pytest.approx(2.55, abs=0.06)
    assert distances.max() / distances.min() < 1.01
    assert sideways.max() < 0.01


@pytest.mark.parametrize(
    ("mix", "mixed"), [(None, 0.4), ("average", 0.41), ("min", 0.32), ("max", 0.5), ("multiply", 0.16)]
)
def test_friction_mixes(mix, mixed):
    assert slide(CUBE, 0, friction=0.32, friction_mix=mix)[0] == pytest.approx(25 / (2 * mixed * G), rel=0.01)


def on_a_ramp(shape, degrees, rotation=None, lift=0.5, **collider):
    """Gravity is tilted, which is the same thing, and also shows that nothing assumes which way is up."""
    angle = np.radians(degrees)
    world = ep.World(sleep=False, gravity=(G * np.sin(angle), -G * np.cos(angle), 0))
    floor(world, friction=0.5)
    return world, body(
        world, shape, (0, lift, 0), (0, 0, 0, 1) if rotation is None else rotation, friction=0.5, **collider
    )


@pytest.mark.parametrize("degrees", [20, 35])
def test_a_box_on_a_real_ramp_holds_or_slides(degrees):
    world, tilt, angle = ep.World(sleep=False), turn((0, 0, 1), degrees), np.radians(degrees)
    fixed(world, ep.Box((100, 1, 10)), rotation=tilt, friction=0.5)
    box = body(world, CUBE, (-np.sin(angle), np.cos(angle), 0), tilt, friction=0.5)
    start = box.transform.position
    if degrees == 20:
        world.step(3600)
        assert np.linalg.norm(box.transform.position - start) < 0.001
    else:
        world.step(120)
        assert speed(box) / 2 == pytest.approx(1.61, abs=0.03)


@pytest.mark.parametrize("shape", [ep.Cylinder(0.6, 1), ep.Cone(0.6, 1)])
def test_round_bases_do_not_creep(shape):
    world, standing = on_a_ramp(shape, 20)
    world.step(1800)
    assert standing.transform.position == pytest.approx((0, 0.5, 0), abs=0.001)


@pytest.mark.parametrize(("shape", "share"), [(BALL, 5 / 7), (ep.Cylinder(0.5, 2), 2 / 3)])
def test_round_things_roll_down_smoothly(shape, share):
    world, roller = on_a_ramp(shape, 15, turn((1, 0, 0), 90))
    for _ in range(240):
        world.step()
        assert height(roller) == pytest.approx(0.5, abs=0.0005)
    assert roller.velocity.linear == pytest.approx((4 * share * G * np.sin(np.radians(15)), 0, 0), abs=0.02)


def test_a_skidding_ball_rolls_on_at_five_sevenths():
    world, ball = on_a_ramp(BALL, 0, linear=(7, 0, 0))
    world.step(300)
    assert (ball.velocity.linear[0], ball.velocity.angular[2]) == pytest.approx((5, -10), abs=0.01)


def test_rolling_resistance_slows_a_ball_and_holds_it_on_a_gentle_slope():
    world, ball = on_a_ramp(BALL, 0, linear=(3, 0, 0), angular=(0, 0, -6), rolling_resistance=0.1)
    world.step(120)
    assert ball.velocity.linear[0] == pytest.approx(3 - 2 * 5 / 7 * 0.1 * G, abs=0.02)
    world, ball = on_a_ramp(BALL, 4, rolling_resistance=0.1)
    world.step(600)
    assert abs(ball.transform.position[0]) < 0.001


def test_twist_friction_stops_a_spinning_box():
    world, box = on_a_ramp(CUBE, 0, angular=(0, 10, 0))
    world.step(15)
    assert box.velocity.angular[1] == pytest.approx(10 - 0.25 * 0.5 * G * np.sqrt(0.5) * 6, rel=0.02)
    world.step(60)
    assert (*box.velocity.angular, *box.transform.position) == pytest.approx((0, 0, 0, 0, 0.5, 0), abs=0.002)


def test_a_conveyor_runs_along_its_own_axis_and_wakes_its_load():
    world = ep.World()
    belt = fixed(world, ep.Box((40, 1, 40)), (0, -0.5, 0), turn((0, 1, 0), 90))
    parcel = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    assert parcel.rigid_body.sleeping
    belt.collider.surface_velocity = (2, 0, 0)
    world.step(10)
    assert speed(parcel) == pytest.approx(0.6 * G / 6, rel=0.02)
    world.step(60)
    assert parcel.velocity.linear == pytest.approx((0, 0, -2), abs=0.001)
