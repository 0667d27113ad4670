"""Stacks, overlaps, scale and sleep."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, G, body, fixed, floor, height, speed, turn, weightless


def column(count, at=(0, 0, 0), shape=CUBE, order=1, **settings):
    world = ep.World(**settings)
    slab = fixed(world, ep.Box((20, 1, 20)), np.add(at, (0, -0.5, 0)))
    boxes = [body(world, shape, np.add(at, (0, k + 0.5, 0))) for k in range(count)[::order]]
    return world, slab, boxes[::order]


CUBE_HULL = ep.Hull(np.indices((2, 2, 2)).reshape(3, -1).T - 0.5)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("shape", [CUBE, CUBE_HULL, ep.Cylinder(0.6, 1)], ids=["box", "hull", "cylinder"])
def test_a_column_of_ten_stands_and_sleeps(shape, order):
    world, _, boxes = column(10, shape=shape, order=order)
    world.step(300)
    assert height(boxes[-1]) == pytest.approx(9.5, abs=0.06)
    assert np.hypot(*boxes[-1].transform.position[::2]) < 0.01
    assert all(box.rigid_body.sleeping for box in boxes)


def test_a_column_that_may_not_sleep_stands_still():
    world, _, boxes = column(10, sleep=False)
    world.step(3600)
    assert np.hypot(*boxes[-1].transform.position[::2]) < 0.01
    assert speed(boxes[-1]) < 1e-3


@pytest.mark.parametrize("far", [(600_000, 0, 0), (-4e5, 6e5, 3e5)])
def test_a_column_far_from_the_origin_gives_the_same_result(far):
    (near, _, here), (away, _, there) = column(10), column(10, far)
    near.step(300)
    away.step(300)
    for a, b in zip(here, there, strict=True):
        assert b.transform.position - far == pytest.approx(a.transform.position, abs=0.001)
        assert b.rigid_body.sleeping


@pytest.mark.parametrize(("ratio", "substeps", "lowest"), [(100, 4, 1.46), (1000, 8, 1.4)])
def test_a_heavy_box_rests_on_a_light_one(ratio, substeps, lowest):
    world, _, (light, heavy) = column(2, substeps=substeps)
    light.rigid_body.mass, heavy.rigid_body.mass = 1, ratio
    world.step(600)
    assert lowest <= height(heavy) <= 1.5


@pytest.mark.parametrize("apart", [0.5, 0])
def test_overlapping_spheres_part_gently(apart):
    world = weightless()
    a, b = body(world, ep.Sphere(1)), body(world, ep.Sphere(1), (apart, 0, 0))
    for _ in range(120):
        before = a.transform.position - b.transform.position
        world.step()
        assert np.linalg.norm(a.transform.position - b.transform.position - before) * 60 <= 3.001
        assert max(speed(a), speed(b)) <= 3
    assert np.linalg.norm(a.transform.position - b.transform.position) >= 1.99


@pytest.mark.parametrize("name", [name for name in SOLIDS if name != "compound"])  # two compounds may interlock
def test_two_convex_shapes_made_on_one_spot_come_apart(name):
    world = weightless()
    a, b = body(world, SOLIDS[name]), body(world, SOLIDS[name])
    world.step(240)
    assert max(speed(a), speed(b)) <= 3
    assert max((contact.depth for contact in a.contacts), default=0) < 0.01


@pytest.mark.parametrize(
    "take_away",
    [
        lambda world, slab: world.despawn(slab),
        lambda world, slab: setattr(slab.transform, "position", (100, 0, 0)),
        lambda world, slab: setattr(slab.collider, "enabled", False),
        lambda world, slab: slab.remove(ep.Collider),
        lambda world, slab: setattr(slab.collider, "layer", 0),
        lambda world, slab: slab.add(ep.RigidBody()),
    ],
)
def test_sleepers_fall_when_their_support_goes(take_away):
    world, slab, boxes = column(3)
    world.step(120)
    assert all(box.rigid_body.sleeping for box in boxes)
    before = np.array([height(box) for box in boxes])
    take_away(world, slab)
    world.step(30)
    assert before - [height(box) for box in boxes] == pytest.approx(1.23, abs=0.05)


@pytest.mark.parametrize("mass", [0.001, 1e6])
@pytest.mark.parametrize("size", [0.01, 1, 10])
@pytest.mark.parametrize("kind", ["sphere", "box", "cylinder", "hull"])
def test_things_of_any_size_and_mass_land_and_sleep(kind, size, mass):
    shapes = {
        "sphere": ep.Sphere(size / 2),
        "box": ep.Box((size,) * 3),
        "cylinder": ep.Cylinder(size, size),
        "hull": ep.Hull(np.multiply(CUBE_HULL.points, size)),
    }
    world = ep.World()
    floor(world)
    dropped = body(world, shapes[kind], (0, 1.5 * size, 0), turn((1, 0, 1), 8), rigid={"mass": mass})
    world.step(600)
    assert dropped.rigid_body.sleeping
    assert height(dropped) == pytest.approx(size / 2, abs=0.0003)
    assert sum(contact.force for contact in dropped.contacts) == pytest.approx(mass * G, rel=0.01)


def test_a_slow_marble_is_not_put_to_sleep():
    world = ep.World()
    floor(world)
    marble = body(world, ep.Sphere(0.005), (0, 0.005, 0), linear=(0.02, 0, 0), angular=(0, 0, -4))
    world.step(300)
    assert marble.transform.position[0] == pytest.approx(0.1, rel=0.03)


def test_an_island_wakes_as_one_and_others_sleep_on():
    world, _, boxes = column(3)
    bystander = body(world, CUBE, (5, 0.5, 0))
    world.step(120)
    assert world.profile.counters == {"awake_bodies": 0, "pairs": 4, "contacts": 0, "islands": 2}
    boxes[2].rigid_body.wake()
    world.step()
    assert [each.rigid_body.sleeping for each in (*boxes, bystander)] == [False, False, False, True]


def test_a_body_sleeps_once_a_restless_neighbour_has_left_it():
    world = ep.World()
    floor(world)
    crate = body(world, CUBE, (0, 0.5, 0))
    ball = body(world, BALL, (1, 0.5, 0), linear=(0.5, 0, 0), angular=(0, 0, -1), rigid={"can_sleep": False})
    world.step(90)
    assert crate.rigid_body.sleeping
    assert not ball.rigid_body.sleeping


def test_a_wall_moved_into_a_sleeper_pushes_it_out():
    world, _, (box,) = column(1)
    wall = fixed(world, CUBE, (9, 0.5, 0))
    world.step(60)
    wall.transform.position = (0.8, 0.5, 0)
    world.step(120)
    assert box.transform.position[0] == pytest.approx(-0.2, abs=0.01)


def test_changing_gravity_wakes_everything():
    world, _, (box,) = column(1)
    world.step(60)
    world.settings.gravity = (0, G, 0)
    world.step(60)
    assert box.velocity.linear[1] == pytest.approx(G, abs=0.01)


def test_a_raft_carries_more_boxes_than_there_are_colours():
    world = ep.World()
    floor(world)
    raft = body(world, ep.Box((24, 0.5, 24)), (0, 0.25, 0))
    places = np.indices((12, 1, 12)).reshape(3, -1).T * 2 + (-11, 1, -11)
    world.spawn_many(ep.Transform(places), ep.RigidBody(10), ep.Collider(CUBE))
    world.step(120)
    assert world.bodies.positions[2:] == pytest.approx(places, abs=0.002)
    assert sum(contact.force for contact in raft.contacts if contact.other.rigid_body) == pytest.approx(
        1440 * G, rel=0.01
    )


@pytest.mark.parametrize("name", ep.bundled_scenes())
def test_nothing_in_a_bundled_scene_is_lost(name):
    world = ep.load_scene(name)
    start = world.bodies.matrices()
    world.step(600)
    assert world.bodies.positions[:, 1].min() > -10  # a fall through the floor would end hundreds of metres down
    assert abs(world.bodies.matrices() - start).max() > 0.1
