import json

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, rotation_of, turn
from tests.support.rigs import door_and_wall, face, mover, slide

CAPSULE = ep.Capsule(0.3, 1.8)
SHAPES = pytest.mark.parametrize(
    "shape", [CAPSULE, ep.Cylinder(0.3, 1.8), ep.Box((0.6, 1.8, 0.6))], ids=["capsule", "cylinder", "box"]
)


def person(world, x=0, y=0, z=0, shape=CAPSULE, walk=(0, 0, 0), **fields):
    return world.spawn(ep.Transform((x, y + 0.9, z)), ep.Collider(shape), ep.Character(walk_velocity=walk, **fields))


def feet(walker):
    return height(walker) - 0.9


def level(**settings):
    world = ep.World(**settings)
    floor(world)
    return world


def block(world, x, top, length=50):
    return fixed(world, ep.Box((length, top, 10)), (x + length / 2, top / 2, 0))


def ramp(world, degrees):
    """It rises along x from the origin."""
    angle = np.radians(degrees)
    return fixed(world, ep.Box((40, 1, 40)), (0.5 * np.sin(angle), -0.5 * np.cos(angle), 0), turn((0, 0, 1), degrees))


@SHAPES
@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize("pace", [0.5, 5])
def test_stairs_are_climbed_and_descended_on_the_ground(pace, rate, shape):
    world = level(dt=1 / rate)
    for k in range(5):
        block(world, 0.3 + 0.3 * k, 0.2 * (k + 1))
    walker = person(world, shape=shape, walk=(pace, 0, 0))
    for top in (1, 0):
        for _ in range(int(2.5 / pace * rate)):
            world.step()
            assert walker.character.grounded
        assert feet(walker) == pytest.approx(top, abs=0.005)
        walker.character.walk_velocity = (-1.1 * pace, 0, 0)


@SHAPES
@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize("pace", [0.5, 5])
@pytest.mark.parametrize("top", [0.32, 0.4])
def test_a_ledge_is_never_climbed(top, pace, rate, shape):
    world = level(dt=1 / rate)
    block(world, 0.3, top)
    walker = person(world, shape=shape, walk=(pace, 0, 0.1 * pace))
    world.step(3 * rate)
    assert walker.transform.position == pytest.approx((0, 0.9, 0.3 * pace), abs=0.005)


@SHAPES
def test_no_pace_rise_or_heading_gets_stuck_on_stairs(shape):
    rng, world, walkers = np.random.default_rng(1), level(), []
    for lane in range(150):
        rise, pace, z = rng.uniform(0.02, 0.29), rng.uniform(0.2, 1) ** 2 * 5, lane * 1.2 - 90
        for k in range(5):
            fixed(world, ep.Box((80, rise * (k + 1), 1.1)), (40.3 + 0.35 * k, rise * (k + 1) / 2, z))
        walk = (pace, 0, rng.uniform(-0.02, 0.02))
        walkers.append((person(world, -rng.uniform(0, 0.1), z=z, shape=shape, walk=walk), rise, pace))
    world.step(720)
    assert [feet(walker) for walker, _, _ in walkers] == pytest.approx([5 * rise for _, rise, _ in walkers], abs=0.005)
    assert min(walker.transform.position[0] / (12 * pace) for walker, _, pace in walkers) > 0.9


def test_it_climbs_a_kerb_while_it_slides_along_a_wall():
    world = level()
    fixed(world, ep.Box((40, 3, 1)), (0, 1.5, 0.8))
    block(world, 1, 0.25)
    walker = person(world, walk=(2, 0, 1))
    world.step(120)
    assert walker.transform.position == pytest.approx((4, 1.15, 0), abs=0.04)


def test_it_rides_a_lift_that_reverses_at_once():
    world = ep.World()
    lift = mover(world, ep.Box((3, 0.2, 3)), (0, -0.1, 0), slide((0, 1, 0), 2, loop=True))
    walker, gaps = person(world), []
    for _ in range(240):
        world.step()
        assert walker.character.ground == lift
        gaps.append(feet(walker) - height(lift))
    assert np.ptp(gaps) < 0.001


def test_it_rides_a_turning_mover_exactly_and_keeps_its_speed_on_jumping_off():
    world = ep.World()
    table = mover(world, ep.Cylinder(4, 0.2), (0, -0.1, 0), ep.Constant((1, 0, 0), (0, 2, 0)))
    walker = person(world, x=3)
    world.step(600)
    assert rotation_of(table).inv().apply(walker.transform.position - table.transform.position) == pytest.approx(
        (3, 1, 0), abs=0.001
    )
    assert abs(walker.transform.rotation @ table.transform.rotation) == pytest.approx(1)
    carried = walker.velocity.linear
    walker.character.jump(4)
    world.step(20)
    assert walker.velocity.linear == pytest.approx(np.add(carried, (0, 4 - G / 3, 0)), abs=0.25)


@SHAPES
def test_a_steep_ramp_is_a_wall(shape):
    world = level()
    ramp(world, 60)
    walker = person(world, x=-1, shape=shape, walk=(3, 0, 0))
    for _ in range(180):
        world.step()
        assert feet(walker) < 0.02
        assert walker.character.grounded


def test_it_stands_still_on_a_gentle_slope_walks_it_and_slides_down_a_steep_one():
    world = ep.World()
    ramp(world, 30)
    walker = person(world, y=0.3)
    world.step(600)
    assert abs(walker.transform.position[0]) < 0.001
    for way in (1, -1):
        walker.character.walk_velocity = (4 * way, 0, 0)
        for _ in range(60):
            world.step()
            assert walker.character.grounded
        assert walker.transform.position[0] == pytest.approx(2 + 2 * way, abs=0.01)
    walker.character.walk_velocity, walker.character.max_slope = (0, 0, 0), np.radians(25)
    world.step(60)
    assert not walker.character.grounded
    assert np.linalg.norm(walker.velocity.linear) == pytest.approx(G / 2, rel=0.05)


@SHAPES
@pytest.mark.parametrize("corner", [30, 90, 150])
def test_it_slides_along_walls_and_stands_still_in_corners(corner, shape):
    world, half = level(), np.radians(corner / 2)
    for side in (-1, 1):
        normal = np.array((np.sin(half), 0, side * np.cos(half)))
        fixed(world, ep.Box((40, 6, 1)), (6, 0, 0) + 0.5 * normal, turn((0, 1, 0), side * corner / 2))
    walker = person(world, z=0.5, shape=shape, walk=(4, 0, 0))
    world.step(300)
    stopped = walker.transform.position
    assert abs(stopped[2]) < 0.01
    for _ in range(30):
        world.step()
        assert walker.transform.position == pytest.approx(stopped, abs=1e-4)


@SHAPES
def test_it_crosses_seams_and_meshes_at_full_speed(shape):
    world = ep.World()
    world.spawn_many(ep.Transform([(x, -0.5, 0) for x in range(10)]), ep.Collider(ep.Box((1, 1, 9))))
    fixed(world, ep.Heightfield(np.zeros((41, 41)), 0.25), (14.5, 0, 0))
    walker = person(world, shape=shape, walk=(5, 0, 1))
    world.step(216)
    assert walker.transform.position == pytest.approx((18, 0.9, 3.6), abs=0.01)


def test_a_jump_has_its_ballistic_height_and_works_only_on_the_ground():
    world = level()
    walker, heights = person(world), []
    walker.character.jump(5)
    for step in range(80):
        world.step()
        heights.append(feet(walker))
        if step == 20:
            walker.character.jump(5)
    assert max(heights) == pytest.approx(25 / (2 * G), abs=0.02)
    assert walker.character.grounded


def test_up_is_against_gravity():
    world = ep.World(gravity=(0, 0, -G))
    world.spawn(ep.Collider(ep.Plane((0, 0, 1))))
    fixed(world, ep.Box((9, 9, 0.4)), (6, 0, 0))
    walker = world.spawn(
        ep.Transform((0, 0, 2), turn((1, 0, 0), 90)), ep.Collider(CAPSULE), ep.Character(walk_velocity=(2, 0, 0))
    )
    world.step(120)
    assert walker.transform.position == pytest.approx((4, 0, 1.1), abs=0.03)


def test_a_door_pushes_it_and_is_then_blocked_by_it():
    world, door = door_and_wall()
    walker = person(world, x=1)
    for _ in range(300):
        world.step()
        assert walker.transform.position[0] < 2.71
    assert face(door) == pytest.approx(2.39, abs=0.02)
    assert [(event.kind, event.b) for event in world.events][:1] == [("team_blocked", walker)]
    walker.character.walk_velocity = (0, 0, 2)
    world.step(60)
    assert not door.mover.blocked


@pytest.mark.parametrize(("walker_at", "crate_at"), [(1, 2), (2.2, 1)])
def test_a_push_passes_between_it_and_a_crate(walker_at, crate_at):
    world, door = door_and_wall(wall=4)
    person(world, x=walker_at)
    body(world, CUBE, (crate_at, 0.5, 0), rigid={"mass": 50})
    world.step(300)
    assert (face(door), door.mover.blocked) == (pytest.approx(4 - 1 - 0.6, abs=0.02), True)


def test_a_lift_stops_with_it_under_the_ceiling():
    world = ep.World()
    lift = mover(world, ep.Box((3, 0.2, 3)), (0, -0.1, 0), slide((0, 5, 0)))
    fixed(world, ep.Box((5, 1, 5)), (0, 3.3, 0))
    walker = person(world)
    world.step(200)
    assert lift.mover.blocked
    assert (height(lift) + 0.1, feet(walker)) == pytest.approx((1, 1), abs=0.025)


@pytest.mark.parametrize(("mass", "moves"), [(10, True), (5000, False)])
def test_it_pushes_a_light_crate_and_is_stopped_by_a_heavy_one(mass, moves):
    world = level()
    crate, walker = body(world, CUBE, (2, 0.5, 0), rigid={"mass": mass}), person(world, walk=(2, 0, 0))
    world.step(180)
    assert crate.transform.position == pytest.approx((6.7 if moves else 2, 0.5, 0), abs=0.3 if moves else 0.001)
    assert walker.transform.position[0] == pytest.approx(crate.transform.position[0] - 0.8, abs=0.05)
    assert any(event.kind == "contact_begin" and {event.a, event.b} == {crate, walker} for event in world.events)


def test_a_boulder_knocks_it_back_and_it_weighs_on_what_it_stands_on():
    world = level()
    walker, plate = person(world), body(world, ep.Box((2, 0.1, 2)), (0, 0.05, 9), rigid={"mass": 30})
    body(world, ep.Sphere(0.9), (-3, 0.9, 0), linear=(5, 0, 0), angular=(0, 0, -5.5), rigid={"mass": 2000})
    person(world, y=0.1, z=9)
    world.step(90)
    assert walker.transform.position[0] > 3
    assert sum(contact.force for contact in plate.contacts if contact.other.id == 1) == pytest.approx(100 * G, rel=0.02)


def test_two_characters_do_not_walk_through_each_other():
    world = level()
    left, right = person(world, -2, walk=(5, 0, 0)), person(world, 2, walk=(-5, 0, 0))
    world.step(60)
    assert right.transform.position[0] - left.transform.position[0] == pytest.approx(0.6, abs=0.01)


def test_it_crouches_under_a_beam_and_stands_up_only_beyond_it(tmp_path):
    world = level()
    fixed(world, ep.Box((2, 1, 4)), (2, 1.8, 0))
    walker = person(world, walk=(2, 0, 0))
    world.step(60)
    assert walker.transform.position[0] == pytest.approx(0.7, abs=0.01)
    walker.character.crouch = True
    world.step(30)
    walker.character.crouch = False
    world.step(15)
    world.save_scene(tmp_path / "crouched.json")
    for each in (world, ep.load_scene(tmp_path / "crouched.json")):
        walker = each[walker.id]
        assert walker.character.crouching
        assert height(walker) == pytest.approx(0.54, abs=0.001)
        each.step(60)
        assert (walker.character.crouching, walker.collider.shape) == (False, CAPSULE)
        assert walker.transform.position == pytest.approx((4.2, 0.9, 0), abs=0.01)
    with pytest.raises(ValueError, match="can crouch"):
        person(world, shape=BALL).character.crouch = True


def test_it_triggers_areas_and_carries_and_throws_a_crate():
    world = level()
    trigger = world.spawn(ep.Transform((3, 1, 0)), ep.Collider(CUBE), ep.Area(), name="trigger")
    walker, crate = person(world, walk=(3, 0, 0)), body(world, ep.Box((0.3, 0.3, 0.3)), (0.5, 2.5, 0))
    crate.add(ep.Team(walker))
    world.step(120)
    assert [(event.kind, event.b) for event in world.events if event.a == trigger] == [
        ("area_enter", walker),
        ("area_exit", walker),
    ]
    assert crate.transform.position - walker.transform.position == pytest.approx((0.5, 1.6, 0), abs=1e-9)
    crate.team.parent = None
    world.step(10)
    assert crate.velocity.linear == pytest.approx((3, -G / 6, 0), abs=0.01)


def test_a_time_group_slows_its_walk_and_its_fall():
    world = level(time_groups={"slow": 0.5})
    slow = person(world, y=9, walk=(2, 0, 0), time_group="slow")
    world.step(120)
    assert slow.transform.position == pytest.approx((2, 9.9 - G / 2, 0), abs=0.02)
    world.time_groups["slow"], before = 0, slow.transform.position
    world.step(30)
    assert slow.transform.position == pytest.approx(before)
    world.time_groups["slow"] = 1
    world.step()
    assert slow.velocity.linear[1] == pytest.approx(-G * 61 / 60, abs=0.01)


def test_a_character_in_the_air_saves_nothing_of_another_ones_ground(tmp_path):
    saved = []
    for x in (5, 9):
        world = ep.World()
        floor(world)
        for position in ((x, 0.9, 0), (0, 9, 0)):
            world.spawn(ep.Transform(position), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
        world.step(2)
        world.save_scene(tmp_path / "scene.json")
        saved.append(json.loads((tmp_path / "scene.json").read_text())["entities"][-1])
    assert saved[0] == saved[1]


@pytest.mark.parametrize("seed", range(4))
def test_a_ray_at_the_sky_does_not_change_which_of_two_crates_is_pushed(seed):
    hashes = []
    for asking in (False, True):
        world = ep.World()
        floor(world)
        walker = ep.Character(walk_velocity=(2, 0, 0))
        world.spawn(ep.Transform((0, 0.9, 0.5)), ep.Collider(ep.Capsule(0.3, 1.8)), walker)
        for z in np.random.default_rng(seed).permutation(12) - 5:
            body(world, ep.Box((1, 1, 1)), (1.5, 0.5, z), rigid={"mass": 10})
            world.step()
            if asking:
                world.raycast((0, 50, 0), (0, 1, 0))
        world.step(100)
        hashes.append(world.state_hash())
    assert hashes[0] == hashes[1]
