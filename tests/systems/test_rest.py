"""Nothing sleeps at the turning point of a swing, and what is truly at rest sleeps on time."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from benchmarks import scenes
from tests.support.building import BALL, CUBE, SOLIDS, G, body, fixed, floor, height, rotation_of, turn, weightless


def sleeps_within(world, entity, seconds):
    for _ in range(round(seconds / world.settings.dt)):
        world.step()
        if entity.rigid_body.sleeping:
            return True
    return False


def pendulum(length, out, down=(0, -1, 0), side=(1, 0, 0), kind="ball", rigid=None, **settings):
    """The world, the bob, and the bottom of its swing."""
    down, side = np.array(down), np.array(side)
    world = ep.World(gravity=G * down, **settings)
    start = side * out + down * np.sqrt(length**2 - out**2)
    bob = body(world, ep.Sphere(0.25), start, rigid=rigid)
    extra = {"ball": {}, "hinge": {"axis": np.cross(down, side)}, "distance": {"anchor_b": start}}[kind]
    world.spawn(ep.Joint(kind, bob, anchor=(0, 0, 0), **extra))
    return world, bob, down * length


SWINGS = [(length, out) for length in (0.5, 1, 3, 10, 40) for out in (0.02, 0.05, 0.15, 0.4) if out > length / 1000]
"""A smaller one is lost in the rounding of the pendulum's length."""


@pytest.mark.parametrize(("length", "out"), SWINGS)
@pytest.mark.parametrize(
    ("kind", "down", "side", "mass"),
    [
        ("ball", (0, -1, 0), (1, 0, 0), 1),
        ("hinge", (0, 0, -1), (0.6, 0.8, 0), 1000),
        ("distance", (1, 0, 0), (0, 0, 1), 30),
    ],
)
def test_a_pendulum_never_sleeps_away_from_the_bottom(kind, down, side, mass, length, out):
    world, bob, bottom = pendulum(length, out, down, side, kind, {"mass": mass})
    if sleeps_within(world, bob, 15):
        assert np.linalg.norm(bob.transform.position - bottom) < 0.01


@pytest.mark.parametrize("settings", [{}, {"dt": 1 / 30}, {"dt": 1 / 240}, {"sleep_time": 0.2}, {"sleep_time": 2}])
@pytest.mark.parametrize("damping", [0.3, 1, 4])
def test_a_damped_pendulum_sleeps_at_the_bottom(damping, settings):
    world, bob, bottom = pendulum(10, 0.15, rigid={"linear_damping": damping}, **settings)
    assert sleeps_within(world, bob, 30)
    assert np.linalg.norm(bob.transform.position - bottom) < 0.01


@pytest.mark.parametrize("out", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("frequency", [0.05, 0.2, 0.5])
@pytest.mark.parametrize("kind", ["slider", "hinge"])
def test_a_spring_never_sleeps_while_it_is_stretched(kind, frequency, out):
    world = weightless()
    weight = body(world, BALL)
    joint = ep.Joint(kind, weight, anchor=(0, 0, 0), axis=(0, 0.6, 0.8), spring=ep.Spring(frequency, 0.1, rest=out))
    world.spawn(joint)
    if sleeps_within(world, weight, 30):
        assert (joint.travel if kind == "slider" else joint.angle * 0.5) == pytest.approx(
            out if kind == "slider" else out * 0.5, abs=0.01
        )


@pytest.mark.parametrize("degrees", [0.2, 0.5])
def test_a_ball_on_a_gentle_slope_gets_going(degrees):
    world = ep.World()
    fixed(world, ep.Plane(), rotation=turn((0, 0, 1), degrees))
    ball = body(world, BALL, (0, 0.5, 0))
    world.step(300)
    assert -ball.transform.position[0] == pytest.approx(5 / 7 * G * np.radians(degrees) * 5**2 / 2, rel=0.03)


@pytest.mark.parametrize("name", ["sphere", "box", "cylinder", "cone"])
def test_what_is_put_down_at_rest_sleeps_on_time(name):
    world = ep.World()
    floor(world)
    level = {"sphere": 0.5, "box": 0.3, "cylinder": 0.45, "cone": 0.5}[name]
    thing = body(world, SOLIDS[name], (0, level, 0))
    assert sleeps_within(world, thing, 0.55)
    assert height(thing) == pytest.approx(level, abs=0.001)


def test_a_box_that_slides_to_a_stop_sleeps_on_time():
    world = ep.World()
    floor(world, friction=0.5)
    box = body(world, CUBE, (0, 0.5, 0), linear=(0.5 * G, 0, 0), friction=0.5)
    assert sleeps_within(world, box, 1.55)


def test_a_pendulum_that_hangs_still_sleeps_on_time():
    world, bob, _ = pendulum(10, 0)
    assert sleeps_within(world, bob, 0.55)


def test_a_box_that_is_wedged_sleeps_on_time():
    world = ep.World()
    floor(world)
    fixed(world, CUBE, (0, 1.49, 0))
    assert sleeps_within(world, body(world, CUBE, (0, 0.495, 0)), 0.55)


@pytest.mark.parametrize("degrees", [3, 8])
@pytest.mark.parametrize("offset", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("shape", [BALL, ep.Cylinder(0.5, 1), ep.Capsule(0.5, 2)], ids=["ball", "barrel", "capsule"])
def test_a_rocking_body_never_sleeps_tilted(shape, offset, degrees):
    world = ep.World()
    floor(world)
    lying = Rotation.from_quat(turn((1, 0, 0), 90))
    rotation = (Rotation.from_quat(turn((0, 0, 1), degrees)) * lying).as_quat()
    rocker = body(world, shape, (0, 0.5, 0), rotation, rigid={"center_of_mass": (0, 0, offset)})
    if sleeps_within(world, rocker, 15):
        assert (rotation_of(rocker) * lying.inv()).magnitude() * 0.5 < 0.01


def test_a_box_on_a_swing_does_not_stop_it():
    world = ep.World()
    seat = body(world, ep.Box((2, 0.2, 2)), (0.15, -10, 0))
    world.spawn(ep.Joint("ball", seat, anchor=(0, 0, 0)))
    body(world, CUBE, (0.15, -9.4, 0))
    assert not sleeps_within(world, seat, 12.4)  # two periods
    assert seat.transform.position[0] == pytest.approx(0.15, abs=0.01)


def test_heaps_with_balls_in_them_fall_asleep():
    """A ball that is left spinning on the spot may keep one of them awake."""
    asleep = 0
    for seed in range(10):
        world = ep.load_scene(scenes.document(scenes.pen(7) + scenes.scatter(scenes.MIXED, (4, 8, 4), 1.5, 1, seed)))
        world.step(1200)
        asleep += world.profile.counters["awake_bodies"] == 0
    assert asleep >= 8
