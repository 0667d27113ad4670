"""Contacts under a standing load do not sink, and a flat landing ends at rest."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, speed, turn, weightless

FRAMES = {
    "y": Rotation.identity(),
    "z": Rotation.from_quat(turn((1, 0, 0), 90)),
    "skew": Rotation.from_quat(turn((1, 2, 3), 50)),
}


def stack(layers, order=1, frame="y", aside=None, **settings):
    """Boxes given as (size, mass), from the ground up. Also returns a function for how far the top one has sunk."""
    frame = FRAMES[frame]
    world = ep.World(gravity=frame.apply((0, -G, 0)), **settings)
    fixed(world, ep.Box((40, 1, 40)), frame.apply((0, -0.5, 0)), frame.as_quat())
    thick = np.array([size[1] for size, _ in layers])
    levels, aside = np.cumsum(thick) - thick / 2, np.zeros(len(layers)) if aside is None else aside
    boxes = [
        body(world, ep.Box(size), frame.apply((x, y, 0)), frame.as_quat(), rigid={"mass": mass})
        for (size, mass), x, y in list(zip(layers, aside, levels, strict=True))[::order]
    ][::order]
    return world, boxes, lambda: levels[-1] - frame.apply((0, 1, 0)) @ boxes[-1].transform.position


def check_sleeps_unsunk(world, boxes, sunk, most):
    world.step(600)
    assert all(box.rigid_body.sleeping for box in boxes)
    assert -0.001 < sunk() < most


ANY_WAY = pytest.mark.parametrize(("order", "frame"), [(1, "y"), (-1, "y"), (1, "z"), (-1, "skew")])


@ANY_WAY
@pytest.mark.parametrize(("thick", "wide"), [(0.005, 0.1), (0.02, 0.3), (0.02, 1), (0.1, 2)])
def test_ten_thin_boxes_keep_their_height(thick, wide, order, frame):
    check_sleeps_unsunk(*stack([((wide, thick, wide), 1)] * 10, order, frame), 0.005)


@ANY_WAY
@pytest.mark.parametrize(("count", "size"), [(20, 0.1), (20, 1), (30, 0.3), (50, 1), (50, 3)])
def test_a_tower_keeps_its_height(count, size, order, frame):
    aside = np.random.default_rng(count).uniform(-0.01, 0.01, count) * size
    check_sleeps_unsunk(*stack([((size,) * 3, 10)] * count, order, frame, aside), 0.001 * count)


@ANY_WAY
@pytest.mark.parametrize("ratio", [1, 4, 15, 17, 30, 100, 300, 1000])
@pytest.mark.parametrize(
    ("light", "heavy", "aside"),
    [
        ((1, 1, 1), 1, 0),
        ((1, 1, 1), 1, 0.25),
        ((0.2, 0.2, 0.2), 0.2, 0),
        ((1, 0.05, 1), 1, 0.1),
        ((0.3, 0.3, 0.3), 1, 0),
    ],
)
def test_a_heavy_box_stays_on_top_of_a_light_one(light, heavy, aside, ratio, order, frame):
    world, boxes, sunk = stack([(light, 1), ((heavy,) * 3, ratio)], order, frame, (0, aside))
    for _ in range(30):
        world.step()
        assert sunk() < 0.02
    check_sleeps_unsunk(world, boxes, sunk, 0.003)
    on_ground = sum(contact.force for contact in boxes[0].contacts if not contact.other.rigid_body)
    assert on_ground == pytest.approx((1 + ratio) * G, rel=0.02)


@pytest.mark.parametrize(
    "masses", [(1, 1, 1, 1, 1, 1000), (1, 10, 100, 1000), (1, 1000, 1, 1000), (0.001, 1), (1e3, 1e6)]
)
@pytest.mark.parametrize("sleep", [True, False])
def test_mixed_masses_come_to_rest_unsunk(masses, sleep):
    world, boxes, sunk = stack([((1, 1, 1), mass) for mass in masses], sleep=sleep)
    world.step(1200)
    assert abs(sunk()) < 0.005
    assert max(map(speed, boxes)) < 0.002


@pytest.mark.parametrize(
    "settings",
    [
        {"substeps": 2},
        {"substeps": 8},
        {"dt": 1 / 30},
        {"dt": 1 / 240},
        {"iterations": 3},
        {"contact_damping_ratio": 1},
        {"contact_frequency": 15},
        {"contact_frequency": 60},
    ],
    ids=str,
)
@pytest.mark.parametrize("masses", [(1,) * 6, (1, 1000)])
def test_so_they_do_with_other_settings(masses, settings):
    world, boxes, sunk = stack([((2, 1, 2), mass) for mass in masses], sleep=False, **settings)
    world.step(round(10 / world.settings.dt))
    assert abs(sunk()) < 0.003
    assert max(map(speed, boxes)) < 0.002


@pytest.mark.parametrize("gravity", [1.6, G, 25])
def test_a_tall_pile_of_slabs_that_may_not_sleep_does_not_ring(gravity):
    world, boxes, sunk = stack([((20, 1, 20), 1)] * 40, sleep=False)
    world.settings.gravity = (0, -gravity, 0)
    world.step(1800)
    assert abs(sunk()) < 0.06
    assert max(map(speed, boxes)) < 0.002


@pytest.mark.parametrize("drop", [0, 0.2])
@pytest.mark.parametrize("ratio", [10, 100, 1000])
@pytest.mark.parametrize(
    "leg", [ep.Box((0.4, 0.4, 0.4)), ep.Sphere(0.2), ep.Cylinder(0.2, 0.4)], ids=["box", "ball", "can"]
)
def test_four_light_things_bear_a_slab(leg, ratio, drop):
    world = ep.World()
    floor(world)
    legs = [body(world, leg, (x, 0.2, z), rigid={"mass": 1}) for x in (-1, 1) for z in (-1, 1)]
    slab = body(world, ep.Box((3, 0.4, 3)), (0.05, 0.6 + drop, 0), rigid={"mass": ratio})
    check_sleeps_unsunk(world, [slab, *legs], lambda: 0.6 - height(slab), 0.003)


@pytest.mark.parametrize("asleep", [True, False])
def test_a_light_box_is_itself_again_once_its_load_is_gone(asleep):
    world, (light, heavy), _ = stack([((1, 1, 1), 1), ((1, 1, 1), 1000)], sleep=asleep)
    world.step(180)
    world.despawn(heavy)
    for _ in range(30):
        world.step()
        assert height(light) == pytest.approx(0.5, abs=0.01)
    light.rigid_body.apply_force((0, G + 2, 0))
    world.step(30)
    assert light.velocity.linear[1] == pytest.approx(1, rel=0.01)


def test_a_loaded_box_falls_with_its_load():
    world, boxes, _ = stack([((1, 1, 1), 1), ((1, 1, 1), 1000)], sleep=False)
    world.step(180)
    world.despawn(next(iter(world)))
    world.step(30)
    assert [box.velocity.linear[1] for box in boxes] == pytest.approx([-G / 2] * 2, abs=0.4)
    assert boxes[1].velocity.linear[1] == pytest.approx(-G / 2, rel=0.01)


def test_a_kick_gives_a_loaded_box_only_its_own_momentum():
    world, (light, heavy), _ = stack([((1, 1, 1), 1), ((1, 1, 1), 1000)], sleep=False)
    world.step(180)
    light.rigid_body.apply_impulse((5, 0, 0))
    world.step(30)
    assert abs(light.transform.position[0]) < 0.03
    assert abs(heavy.transform.position[0]) < 0.01


def test_a_load_on_a_light_box_slides_as_far_as_friction_lets_it():
    world = ep.World()
    floor(world, friction=0.1)
    body(world, ep.Box((2, 0.2, 2)), (0, 0.1, 0), linear=(3, 0, 0), rigid={"mass": 1}, friction=0.1)
    heavy = body(world, CUBE, (0, 0.7, 0), linear=(3, 0, 0), rigid={"mass": 1000}, friction=4)
    world.step(300)
    assert heavy.transform.position[:2] == pytest.approx((9 / (0.2 * G), 0.7), rel=0.07)


def test_a_tower_on_a_slow_platform_rides_along():
    world = ep.World()
    body(world, ep.Box((6, 0.2, 6)), (0, -0.1, 0), linear=(0.02, 0, 0), rigid={"kinematic": True})
    boxes = [body(world, CUBE, (0, k + 0.5, 0), linear=(0.02, 0, 0)) for k in range(6)]
    world.step(600)
    assert boxes[-1].transform.position == pytest.approx((0.2, 5.5, 0), abs=0.005)


def test_a_snapshot_and_threads_change_no_bit_of_a_settling_heap():
    worlds = [ep.World(threads=threads) for threads in (1, 2)]
    for world in worlds:
        floor(world)
        for x, y in np.ndindex(40, 5):
            body(world, BALL if y == 4 else CUBE, (2 * x, 1.05 * y + 0.5, 0), rigid={"mass": 1 + (y == 3) * 25 * x})
        world.step(20)
    worlds.append(ep.World.from_snapshot(worlds[0].snapshot()))
    for world in worlds:
        world.step(100)
    assert len({world.state_hash() for world in worlds}) == 1


FLAT_BOTTOMED = {
    "cube": (CUBE, 0.5, {}),
    "die": (ep.Box((0.1, 0.1, 0.1)), 0.05, {}),
    "plank": (ep.Box((2, 0.2, 0.5)), 0.1, {"mass": 1000}),
    "post": (ep.Box((0.3, 2, 0.3)), 1, {}),
    "weighted": (CUBE, 0.5, {"center_of_mass": (0.2, -0.1, 0.1)}),
    "can": (ep.Cylinder(0.4, 1), 0.5, {}),
    "wedge": (ep.Hull([(x, y, z) for x, z in [(0, 0), (1, 0), (0, 2)] for y in (-0.2, 0.2)]), 0.2, {}),
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("fall", [10, 60, 200])
@pytest.mark.parametrize("name", FLAT_BOTTOMED)
def test_a_body_that_lands_flat_stops(name, fall, frame):
    (shape, level, rigid), frame = FLAT_BOTTOMED[name], FRAMES[frame]
    for moment in np.linspace(0.01, 0.99, 9):  # of the landing, within its step
        world = weightless()
        fixed(world, ep.Box((40, 1, 40)), frame.apply((0, -0.5, 0)), frame.as_quat())
        start = frame.apply((0, level + fall / 60 * moment, 0))
        lander = body(world, shape, start, frame.as_quat(), frame.apply((0, -fall, 0)), rigid=rigid)
        world.step(3)
        assert speed(lander) < 0.05
        assert np.linalg.norm(lander.velocity.angular) * level < 0.05
