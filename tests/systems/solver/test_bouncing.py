import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, energy, floor, height, turn, weightless


def apexes(world, ball, count, radius):
    found, before = [], 0
    while len(found) < count:
        world.step()
        rising = ball.velocity.linear[1]
        if before > 0 >= rising:
            found.append(height(ball) - radius)
        before = rising
    return found


@pytest.mark.parametrize(("dt", "substeps"), [(1 / 60, 4), (1 / 30, 4), (1 / 144, 1)])
@pytest.mark.parametrize("radius", [0.5, 0.005, 5])
def test_a_perfect_ball_keeps_its_height(radius, dt, substeps):
    world = ep.World(dt=dt, substeps=substeps)
    floor(world)
    heights = apexes(world, body(world, ep.Sphere(radius), (0, 5 + radius, 0), restitution=1), 20, radius)
    assert 4.95 < min(heights) <= max(heights) < 5.05


@pytest.mark.parametrize("shape", [BALL, CUBE, ep.Cylinder(0.4, 1), ep.Capsule(0.2, 1)])
@pytest.mark.parametrize("mass", [0.001, 1, 1e6])
def test_half_the_speed_is_a_quarter_of_the_height(shape, mass):
    world = ep.World()
    floor(world)
    dropped = body(world, shape, (0, 5.5, 0), restitution=0.5, rigid={"mass": mass})
    assert apexes(world, dropped, 1, 0.5)[0] == pytest.approx(1.25, abs=0.1)


@pytest.mark.parametrize(("size", "mass"), [(0.01, 0.001), (10, 1e6)])
@pytest.mark.parametrize("is_round", [True, False])
def test_marbles_and_huge_crates_bounce_alike(is_round, size, mass):
    world, shape = ep.World(), ep.Sphere(size / 2) if is_round else ep.Box((size,) * 3)
    floor(world)
    dropped = body(world, shape, (0, 5 + size / 2, 0), restitution=0.5, rigid={"mass": mass})
    assert apexes(world, dropped, 1, size / 2)[0] == pytest.approx(1.25, abs=0.01)


@pytest.mark.parametrize("friction", [0, 0.6])
@pytest.mark.parametrize("name", SOLIDS)
def test_no_shape_gains_energy_by_bouncing(name, friction):
    rng = np.random.default_rng(7)
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    rotations = [turn(rng.normal(size=3), angle) for angle in (0, 1, 20, 50, 90, 130)]
    dropped = [
        body(world, SOLIDS[name], (0, 5.5, 0), rotation, restitution=1, friction=friction, layer=2, mask=1)
        for rotation in rotations
    ]
    start = np.array([energy(each) for each in dropped])
    for _ in range(120):
        world.step(10)
        assert max([energy(each) for each in dropped] / start) < 1.01


def test_slow_impacts_do_not_bounce():
    world = weightless(bounce_threshold=1)
    floor(world)
    slow, fast = (
        body(world, BALL, (3 * k, 0.6, 0), linear=(0, -v, 0), restitution=1) for k, v in enumerate((0.9, 1.1))
    )
    world.step(30)
    assert (slow.velocity.linear[1], fast.velocity.linear[1]) == pytest.approx((0, 1.1), abs=1e-3)


@pytest.mark.parametrize("speed", [2, 30, 400])
@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_head_on_collision_follows_newtons_law(restitution, speed):
    world = weightless()
    light = body(world, BALL, (-1.37, 0, 0), linear=(speed, 0, 0), rigid={"mass": 1}, restitution=restitution)
    heavy = body(world, BALL, rigid={"mass": 3})
    world.step(30)
    expected = np.array([1 - 3 * restitution, 1 + restitution]) * speed / 4
    assert (light.velocity.linear[0], heavy.velocity.linear[0]) == pytest.approx(expected, abs=0.002 * speed)
