"""Rolling and rocking make no energy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import G, body, energy, fixed, floor, turn

LYING = Rotation.from_quat(turn((1, 0, 0), 90))
ROUND = {
    "ball": ep.Sphere,
    "capsule": lambda radius: ep.Capsule(radius, 4 * radius),
    "barrel": lambda radius: ep.Cylinder(radius, 2 * radius),
    "compound": lambda radius: ep.Compound([ep.Child(ep.Sphere(radius), (0, y * radius, 0)) for y in (-2, 2)]),
}
GROUNDS = {
    "box": lambda world: floor(world, 2000, friction=1),
    "plane": lambda world: fixed(world, ep.Plane(), friction=1),
    "mesh": lambda world: fixed(world, ep.Heightfield(np.zeros((9, 9)), spacing=1), friction=1),
}


def weighted(world, name, degrees, radius=0.5, share=0.4, mass=1, spin=0, frame=None):
    """Its centre of mass is that share of its radius under its middle. It rocks about Z."""
    frame = frame or Rotation.identity()
    rigid = {"mass": mass, "center_of_mass": (0, 0, share * radius), "inertia": (0.4 * mass * radius**2,) * 3}
    rotation = (frame * Rotation.from_quat(turn((0, 0, 1), degrees)) * LYING).as_quat()
    linear, angular = (-spin * radius * (1 - share), 0, 0), (0, 0, spin)
    return body(world, ROUND[name](radius), frame.apply((0, radius, 0)), rotation, linear, angular, rigid, friction=1)


def tilts(world, rocker, level, frame=None):
    """In degrees, twenty times in each second of a minute."""
    frame, seen = frame or Rotation.identity(), []
    for _ in range(1200):
        world.step(round(0.05 / world.settings.dt))
        seen.append(rocker.transform.rotation)
    return np.degrees((frame.inv() * Rotation.from_quat(seen) * level.inv()).as_rotvec()[:, 2])


def period_of(angles):
    return np.diff(np.flatnonzero((angles[:-1] < 0) & (angles[1:] >= 0))).mean() / 20


def check_rocking(angles, radius=0.5, share=0.4):
    period = 2 * np.pi * np.sqrt(radius * (0.4 + (1 - share) ** 2) / (G * share))
    assert period_of(angles) == pytest.approx(period, rel=0.02)
    assert abs(angles).max() < 8.1
    assert abs(angles[-200:]).max() > 5


@pytest.mark.parametrize("ground_first", [True, False])
@pytest.mark.parametrize("ground", ["box", "plane", "mesh"])
@pytest.mark.parametrize("name", ROUND)
def test_a_weighted_body_rocks_with_its_period_and_no_farther(name, ground, ground_first):
    world = ep.World(sleep=False)
    if ground_first:
        GROUNDS[ground](world)
    rocker = weighted(world, name, 8)
    if not ground_first:
        GROUNDS[ground](world)
    check_rocking(tilts(world, rocker, LYING))


@pytest.mark.parametrize("share", [0.05, 0.4, 0.7])
@pytest.mark.parametrize(("radius", "mass"), [(0.1, 0.01), (0.5, 1000), (3, 1)])
@pytest.mark.parametrize("name", ["ball", "barrel"])
def test_so_it_does_at_any_size_and_with_any_way_up(name, radius, mass, share):
    frame = Rotation.from_quat(turn((1, 2, 3), 100))
    world = ep.World(sleep=False, gravity=frame.apply((0, -G, 0)))
    fixed(world, ep.Plane(), rotation=frame.as_quat(), friction=1)
    rocker = weighted(world, name, 8, radius, share, mass, frame=frame)
    check_rocking(tilts(world, rocker, LYING, frame), radius, share)


@pytest.mark.parametrize("settings", [{"substeps": 1}, {"substeps": 8}, {"dt": 0.025}, {"dt": 0.005}])
def test_so_it_does_with_other_steps(settings):
    world = ep.World(sleep=False, **settings)
    floor(world, friction=1)
    check_rocking(tilts(world, weighted(world, "ball", 8), LYING))


@pytest.mark.parametrize("mass", [1, 1000])
def test_so_it_does_on_a_dynamic_slab(mass):
    world = ep.World(sleep=False)
    fixed(world, ep.Plane(), (0, -0.5, 0), friction=1)
    body(world, ep.Box((2, 0.5, 2)), (0, -0.25, 0), rigid={"mass": 1}, friction=1)
    assert abs(tilts(world, weighted(world, "ball", 8, mass=mass), LYING)).max() < 8.5


@pytest.mark.parametrize(("degrees", "spin"), [(45, 0), (150, 0), (0, 9), (0, 30)])
@pytest.mark.parametrize("share", [0.1, 0.4])
@pytest.mark.parametrize("name", ["ball", "capsule", "barrel"])
def test_a_weighted_body_that_rolls_over_or_hops_gains_no_energy(name, share, degrees, spin):
    world = ep.World(sleep=False)
    floor(world, 2000, friction=1)
    roller = weighted(world, name, degrees, share=share, spin=spin)
    start, lowest = energy(roller), G * 0.5 * (1 - share)
    for _ in range(200):
        world.step(9)
        assert energy(roller) - lowest < 1.02 * (start - lowest)


@pytest.mark.parametrize(
    "plank",
    [ep.Box((2, 0.1, 0.5)), ep.Hull((np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * (2, 0.1, 0.5))],
    ids=["box", "hull"],
)
@pytest.mark.parametrize("radius", [0.2, 0.5, 2])
@pytest.mark.parametrize("name", ["ball", "capsule", "barrel"])
def test_a_plank_rocks_on_a_log_with_its_period_and_no_farther(name, radius, plank):
    world, angle = ep.World(sleep=False), np.radians(5)
    fixed(world, ROUND[name](radius), rotation=LYING.as_quat(), friction=1)
    tilted = Rotation.from_quat(turn((0, 0, 1), 5))
    rocker = body(world, plank, tilted.apply((radius * angle, radius + 0.05, 0)), tilted.as_quat(), friction=1)
    angles = tilts(world, rocker, Rotation.identity())
    period = 2 * np.pi * np.sqrt((4.01 / 12 + 0.05**2) / (G * (radius - 0.05)))
    assert period_of(angles) == pytest.approx(period, rel=0.03)
    assert abs(angles).max() < 5.5
