"""Doors, lifts, trains, triggers and teams from maps, as they behave."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from tests.io.importers.maps import FLOOR, INCH, SLAB, box, box_planes, brush, entity, level, metres, travel, walker
from tests.support.building import rotation_of


def crate(world, x, y, z=12):
    return world.spawn(ep.Transform(metres(x, y, z)), ep.Collider(ep.Box([24 * INCH] * 3)), ep.RigidBody(mass=20))


@pytest.mark.parametrize(
    ("keys", "doom", "offset", "seconds"),
    [
        ({"angle": 90}, False, (0, 72, 0), 0.72),
        ({"angle": -1, "lip": 16, "speed": 40}, False, (0, 0, 80), 2),
        ({"angles": "90 0 0"}, False, (0, 0, -88), 0.88),
        ({"movedir": -2, "time": 1.5}, True, (0, 0, -88), 1.5),
        ({"movedir": 270}, True, (0, -72, 0), 0.18),
        ({"angle": 90, "spawnflags": 1}, False, (0, -72, 0), 0.72),
    ],
)
def test_a_door_travels_its_size_less_its_lip(keys, doom, offset, seconds, load):
    world = load(level(entity("func_door", SLAB, name="door", **keys), doom=doom))
    world["door"].mover.open()
    assert world["door"].mover.motion.duration == pytest.approx(seconds)
    assert_allclose(travel(world, "door", math.ceil(60 * seconds) + 1), offset, atol=1e-6)


def test_a_door_opens_for_a_character_stays_open_and_then_closes(load):
    world = load(level(entity("func_door", SLAB, name="door", angle=-1, wait=0.5)))
    door, me = world["door"].mover, walker(world, -200)
    crate(world, -30, 25)
    world.step(60)
    assert door.progress == 0
    me.transform.position = metres(-40, -20, 36)
    world.step(240)
    assert door.progress == 1
    me.character.walk_velocity = (2, 0, 0)
    world.step(240)
    assert (me.transform.position[0] > 6, door.progress) == (True, 0)


def test_an_opening_door_survives_saving_and_snapshots(load, tmp_path):
    world = load(level(entity("func_door", SLAB, name="door", angle=-1)))
    walker(world, -120, speed=1)
    world.step(30)
    world.save_scene(tmp_path / "saved.json")
    copies = [pickle.loads(pickle.dumps(world)), ep.load_scene(tmp_path / "saved.json")]
    for each in (world, *copies):
        each.step(60)
    assert 0 < world["door"].mover.progress < 1
    assert copies[0].state_hash() == world.state_hash()
    assert copies[1]["door"].mover.progress == pytest.approx(world["door"].mover.progress)


@pytest.mark.parametrize(("keys", "progress"), [({}, 0), ({"crusher": 1}, (100 - 24 - 40) / 72)])
def test_a_crate_blocks_a_door(keys, progress, load):
    wall = box((-64, 100, 0), (64, 116, 96))
    world = load(level(entity("func_door", SLAB, name="door", angle=90, **keys), world=[FLOOR, wall]))
    blocker = crate(world, 4, 60)
    world["door"].mover.open()
    world.step(120)
    assert {event.b for event in world.events if event.kind == "team_blocked"} == {blocker}
    assert world["door"].mover.progress == pytest.approx(progress, abs=0.03)


@pytest.mark.parametrize(("keys", "together"), [({}, True), ({"spawnflags": 4}, False), ({"team": "t"}, True)])
def test_leaves_that_touch_or_share_a_team_open_together(keys, together, load):
    left = entity("func_door", box((0, 0, 0), (8, 40, 96)), name="left", angle=90, **keys)
    right = entity("func_door", box((0, -40, 0), (8, 0, 96)), name="right", angle=270, **keys)
    world = load(level(left, right))
    world["left"].mover.open()
    assert_allclose(travel(world, "right", 60), (0, -32 * together, 0), atol=1e-6)


@pytest.mark.parametrize("kind", ["trigger_once", "trigger_multiple", "func_button"])
def test_a_door_with_a_name_waits_for_its_trigger(kind, load):
    doors = [
        entity("func_door", box((0, y, 0), (8, y + 40, 96)), targetname="gate", angle=-1, wait=0.1) for y in (0, 99)
    ]
    switch = entity(kind, box((-300, -16, 0), (-292, 16, 64)), target="relay", angle=180)
    world = load(level(*doors, switch, entity("trigger_relay", targetname="relay", target="gate")))
    me, gates = walker(world, -30), [world["gate"].mover, world["gate.1"].mover]
    near = -279.5 if kind == "func_button" else -290
    for x, progress in ((-30, 0), (near, 1), (-30, 0), (near, kind != "trigger_once")):
        me.transform.position = metres(x, 0, 36)
        world.step(54 if progress else 120)
        assert [gate.progress for gate in gates] == [progress] * 2


def test_a_trigger_may_open_for_bodies_and_outlive_its_door(load):
    trigger = entity("trigger_multiple", name="pad", target0="door", size="64 64 8", origin="-200 0 0", anyTouch=1)
    world = load(level(entity("func_door", SLAB, name="door", movedir=-1, no_touch=1), trigger, doom=True))
    crate(world, -200, 0)
    world.step(400)
    assert world["door"].mover.progress == 1
    world.despawn(world["door"])
    assert_allclose(travel(world, "pad", 5), 0)
    assert world["pad"].area.opens is None


def test_a_hinged_door_turns_about_its_origin_brush(load):
    hinge = box((0, -44, 0), (8, -36, 8), "origin")
    world = load(level(entity("func_door_rotating", SLAB, hinge, name="door", spawnflags=2)))
    world["door"].mover.open()
    world.step(60)
    assert_allclose(world["door"].transform.position, metres(4, -40, 4))
    assert_allclose(rotation_of(world["door"]).as_rotvec(), (0, -math.pi / 2, 0), atol=1e-6)
    assert world.raycast(metres(80, -40, 200), (0, -1, 0)).entity.name == "door"


@pytest.mark.parametrize(
    ("keys", "axis"), [({}, (0, 0, 1)), ({"x_axis": 1}, (1, 0, 0)), ({"spawnflags": 10}, (0, -1, 0))]
)
def test_a_rotator_turns_in_degrees_a_second(keys, axis, load):
    world = load(level(entity("func_rotating", SLAB, name="fan", speed=30, **keys)))
    world.step(60)
    assert_allclose(rotation_of(world["fan"]).as_rotvec(), metres(*axis) / INCH * math.pi / 6, atol=1e-6)


def test_a_bobber_and_a_pendulum_swing(load):
    bobber = entity("func_bobbing", SLAB, name="bob", height=10, speed=2)
    world = load(level(bobber, entity("func_pendulum", SLAB, name="swing", speed=20, freq=0.5)))
    assert_allclose(travel(world, "bob", 30), (0, 0, 10), atol=1e-4)
    assert_allclose(rotation_of(world["swing"]).as_rotvec(degrees=True), (20, 0, 0), atol=1e-4)


def test_a_train_goes_straight_waits_and_loops(load):
    corners = [
        entity("path_corner", targetname="a", target="b", origin="0 0 200"),
        entity("path_corner", targetname="b", target="c", origin="300 0 200", wait=1),
        entity("path_corner", targetname="c", target="a", origin="300 400 200"),
    ]
    world = load(level(entity("func_train", SLAB, name="train", target="a", speed=200), *corners))
    assert_allclose(world["train"].transform.position, metres(4, 40, 248))
    for steps, way in ((45, (150, 0, 0)), (45, (150, 0, 0)), (60, (0, 0, 0)), (120, (0, 400, 0))):
        assert_allclose(travel(world, "train", steps), way, atol=1e-6)
    assert_allclose(travel(world, "train", 150 + 45), (-150, -400, 0), atol=1e-6)


def test_a_path_needs_a_time_for_each_stretch():
    with pytest.raises(ValueError, match="each of the path's 2 stretches"):
        ep.Path([(0, 0, 0), (1, 0, 0)], 1, loop=True, timing=[1])


def test_only_a_path_with_an_end_can_wait_there():
    with pytest.raises(ValueError, match="a loop has no end"):
        ep.Path([(0, 0, 0), (1, 0, 0)], 1, loop=True, wait=1)


def test_what_is_bound_is_carried_and_moves_in_the_maps_axes(load):
    cab = entity("func_mover", name="cab", size="8 8 8", origin="0 0 300", angle=90)
    door = entity("func_door", SLAB, name="door", movedir=90, bind="cab")
    world = load(level(door, cab, entity("light", name="lamp", bind="door"), doom=True))
    assert [each.name for each in world["cab"].team.chain][:2] == ["cab", "door"]
    world["cab"].mover.move_to(metres(0, 0, 301))
    world["door"].mover.open()
    assert_allclose(travel(world, "lamp", 30), (0, 72, 1), atol=1e-6)


def test_a_circle_of_binds_names_its_line(load):
    with pytest.raises(ep.SceneError, match="line 12: light 'b': it is bound to itself"):
        load(level(entity("light", name="a", bind="b"), entity("light", name="b", bind="a"), world=()))


def test_a_character_walks_over_the_seams_of_wedges_without_snagging(load):
    slant, wedges = np.array([1, 1, 0]) / math.sqrt(2), []
    for x in range(-64, 640, 32):
        square = box_planes((x, -16, -16), (x + 32, 16, 0))
        wedges += [brush([*square, (sign * slant, sign * slant[0] * (x + 16))]) for sign in (1, -1)]
    world = load(level(world=wedges))
    walker(world, 0, speed=3)
    world.step(5)
    moves = np.array([travel(world, "me", 1) for _ in range(240)]) * INCH
    assert_allclose(moves, np.broadcast_to((0.05, 0, 0), moves.shape), atol=1e-4)


def test_the_bundled_level_leads_through_its_door_and_up_its_lift():
    world = ep.load_scene("depot")
    me = walker(world, -200, speed=2)
    world.step(335)
    me.character.walk_velocity = (0, 0, 0)
    world.step(120)
    assert world["lift"].mover.progress == 1
    me.character.walk_velocity = (2, 0, 0)
    world.step(70)
    assert me.character.grounded
    assert me.transform.position[1] - 0.9 == pytest.approx(104 * INCH, abs=0.02)
    world.step(1)
    me.character.walk_velocity = (0, 0, 0)
    world.step(300)
    assert (world["door"].mover.progress, world["lift"].mover.progress) == (0, 0)
    assert world["barrel"].transform.position[1] > -44 * INCH  # it floats
