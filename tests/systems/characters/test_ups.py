"""Characters along any up, on planets, and with teams."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import CUBE, G, rotation_of, turn
from tests.support.stages import ANY_GRAVITY, ANY_UP, Stage

CAPSULE = ep.Capsule(0.3, 1.8)
STYLES = pytest.mark.parametrize("fields", [{}, {"mode": "fly"}, {"acceleration": 8, "gravity_scale": 2}], ids=str)


def axis(entity):
    return rotation_of(entity).apply((0, 1, 0))


def z_up():
    world = ep.World(gravity=(0, 0, -G))
    world.spawn(ep.Collider(ep.Plane((0, 0, 1))))
    return world


@ANY_UP
@pytest.mark.parametrize("size", [0.2, 1, 4])
@pytest.mark.parametrize("kind", [ep.Capsule, ep.Cylinder, lambda radius, height: ep.Box((radius, height, radius))])
def test_spawned_unrotated_it_stands_climbs_stairs_and_crouches(kind, size, up):
    stage = Stage(up)
    for k in range(1, 4):
        stage.add(ep.Box((50, 0.4 * size * k, 50)), (25 + size * k, 0, 0))
    walker = stage.person(size=size, shape=kind(0.3 * size, 1.8 * size), walk=(3 * size, 0, 0))
    for _ in range(90):
        stage.step()
        assert walker.character.grounded
        assert axis(walker) == pytest.approx(stage.up)
    assert stage.place(walker)[1] == pytest.approx(1.5 * size, rel=0.005)
    assert walker.character.ground_normal == pytest.approx(stage.up, abs=1e-6)
    for crouch, height in ((True, 0.6 + 0.54), (False, 1.5)):
        walker.character.crouch = crouch
        stage.step(2)
        assert stage.place(walker)[1] == pytest.approx(height * size, rel=0.005)


@pytest.mark.parametrize(
    ("shape", "rotation", "height"),
    [
        (CAPSULE, turn((1, 0, 0), 90), 0.9),
        (CAPSULE, turn((1, 0, 0), -90), 0.9),
        (CAPSULE, turn((0, 1, 0), 30), 0.3),
        (ep.Box((0.6, 0.6, 1.8)), (0, 0, 0, 1), 0.9),
        (ep.Sphere(0.5), (0, 0, 0, 1), 0.5),
        (ep.Compound([ep.Child(CAPSULE, rotation=turn((1, 0, 0), 90))]), (0, 0, 0, 1), 0.9),
    ],
)
def test_one_that_a_program_has_made_for_z_up_is_left_as_it_is(shape, rotation, height):
    world = z_up()
    walker = world.spawn(ep.Transform((0, 0, 1), rotation), ep.Collider(shape), ep.Character(walk_velocity=(1, 0, 0)))
    given = walker.transform.rotation.tolist()
    world.step(60)
    assert walker.transform.rotation.tolist() == given == pytest.approx(list(rotation))
    assert walker.transform.position == pytest.approx((1, 0, height), abs=0.005)


def test_a_box_that_is_tall_along_z_crouches_along_z():
    world = z_up()
    walker = world.spawn(ep.Transform((0, 0, 0.9)), ep.Collider(ep.Box((0.6, 0.6, 1.8))), ep.Character(crouch=True))
    world.step(5)
    assert (*walker.collider.shape.size, walker.transform.position[2]) == pytest.approx(
        (0.6, 0.6, 1.08, 0.54), abs=1e-3
    )


@pytest.mark.parametrize("carrying", [False, True])
def test_a_heading_that_is_assigned_leaves_it_standing_at_once(carrying):
    world = z_up()
    walker = world.spawn(ep.Transform((0, 0, 0.9)), ep.Collider(CAPSULE), ep.Character())
    lamp = world.spawn(ep.Transform((1, 0, 2)), *[ep.Team(walker)] * carrying)
    for degrees in (0, 90, 180):
        walker.transform.rotation = turn((0, 0, 1), degrees)
        ahead = (np.cos(np.radians(degrees)), np.sin(np.radians(degrees)))
        for _ in range(2):
            assert [*axis(walker), *rotation_of(walker).apply((1, 0, 0))] == pytest.approx(
                [0, 0, 1, *ahead, 0], abs=1e-9
            )
            assert not carrying or lamp.transform.position == pytest.approx((*ahead, 2), abs=1e-3)
            world.step()


@pytest.mark.parametrize("order", [1, -1])
def test_what_a_scene_binds_or_welds_to_it_stays_where_it_was_put(order):
    capsule, cube = {"type": "capsule", "radius": 0.3, "height": 1.8}, {"type": "box", "size": [0.1] * 3}
    entities = [
        {"name": "hero", "transform": {"position": [0, 0, 0.9]}, "collider": {"shape": capsule}, "character": {}},
        {"name": "hat", "transform": {"position": [0, 0, 2]}, "team": {"parent": "hero"}},
        {"name": "tool", "transform": {"position": [0, 0.5, 1]}, "collider": {"shape": cube}, "rigid_body": {}},
        {"joint": {"type": "fixed", "a": "hero", "b": "tool"}},
    ]
    world = z_up()
    world.spawn_scene({"entities": entities[::order]})
    world.step(30)
    places = [world[name].transform.position for name in ("hero", "hat", "tool")]
    assert np.array(places) == pytest.approx(np.array([(0, 0, 0.9), (0, 0, 2), (0, 0.5, 1)]), abs=0.005)


def test_it_turns_with_the_worlds_gravity_and_with_its_own_up():
    stage = Stage()
    wall, walker = stage.wall(3), stage.person(y=2)
    stage.step(60)
    for change, ground, up in (
        (lambda: setattr(stage.world.settings, "gravity", (G, 0, 0)), wall, (-1, 0, 0)),
        (lambda: setattr(walker.character, "up", (0, 5, 0)), stage.floor, (0, 1, 0)),
        (lambda: setattr(walker.character, "up", None), wall, (-1, 0, 0)),
    ):
        change()
        stage.step(90)
        assert (walker.character.ground, axis(walker)) == (ground, pytest.approx(up))
        assert sum(contact.force for contact in walker.contacts if contact.other == ground) == pytest.approx(
            70 * G, rel=0.01
        )


@pytest.mark.parametrize("gravity", [(0, 0, -G), (G, 0, 0), (0, -G, 0), (3, 4, -5)])
def test_a_ragdoll_stands_against_gravity(gravity):
    up, usual = -np.array(gravity) / np.linalg.norm(gravity), ep.World()
    heights = [each.transform.position[1] for each in usual.spawn_scene(ep.ragdoll()) if each.rigid_body]
    for scene in (ep.ragdoll(), {"entities": [{"name": "doll", "ragdoll": {}}]}):
        world = ep.World(gravity=gravity)
        parts = [each for each in world.spawn_scene(scene) if each.rigid_body]
        assert [each.transform.position @ up for each in parts] == pytest.approx(heights)


def test_a_ragdoll_that_a_program_has_turned_is_left_as_it_is():
    edited, standing = ep.ragdoll(), {"euler_degrees": [90, 0, 0]}
    edited["entities"][0]["transform"]["position"] = (0, 0.55, 0)
    assert z_up().spawn_scene(edited)[2].transform.position == pytest.approx((0, 1.68, 0), abs=0.01)
    made = z_up().spawn_scene({"entities": [{"ragdoll": {}, "transform": {"rotation": standing}}]})
    assert made[2].transform.position == pytest.approx((0, 0, 1.68), abs=0.01)


def planet(shape, gravity=(0, 0, 0)):
    world = ep.World(gravity=gravity)
    ground = world.spawn(ep.Collider(shape))
    world.spawn(ep.Collider(ep.Sphere(90)), ep.Area(gravity=G, gravity_point=(0, 0, 0)))
    return world, ground


def globe(radius):
    heights, angles = np.linspace(-0.999, 0.999, 600), np.arange(600) * np.pi * (3 - 5**0.5)
    points = np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights]
    faces = [each if np.linalg.det(points[each]) > 0 else each[::-1] for each in ConvexHull(points).simplices]
    return ep.Mesh(radius * points, faces)


@pytest.mark.parametrize(("radius", "pace"), [(2, 3), (4, 9), (20, 25)])
@pytest.mark.parametrize("form", [ep.Sphere, globe])
@pytest.mark.parametrize(
    ("start", "pole", "gravity", "fields"),
    [
        ((0, 1, 0), (0, 0, 1), (0, 0, 0), {}),
        ((0, -1, 0), (1, 0, 0), (0, -G, 0), {"follow_gravity": True, "acceleration": 60}),
        ((0.6, 0, 0.8), (0.8, 0, -0.6), (0, 0, -G), {"follow_gravity": True}),
        ((1, 0, 0), (0, 0, 1), (0, 0, 0), {"lock": ["z"]}),
    ],
)
def test_it_walks_all_the_way_round_a_planet_and_jumps_there(start, pole, gravity, fields, form, radius, pace):
    world, ground = planet(form(radius), gravity)
    walker = world.spawn(ep.Transform(np.multiply(start, radius + 1)), ep.Collider(CAPSULE), ep.Character(**fields))
    world.step(30)
    angle, up = 0, np.array(start)
    for _ in range(int(75 * 2 * np.pi * (radius + 0.9) / pace)):
        walker.character.walk_velocity = pace * np.cross(pole, up)
        world.step()
        up, before = walker.transform.position / np.linalg.norm(walker.transform.position), up
        angle += np.cross(before, up) @ pole
        assert walker.character.ground == ground
    assert angle > 2 * np.pi
    walker.character.walk_velocity = (0, 0, 0)
    world.step(40)
    place = walker.transform.position
    assert axis(walker) == pytest.approx(place / np.linalg.norm(place), abs=1e-3)
    assert np.linalg.norm(place) == pytest.approx(radius + 0.9, abs=0.012 * radius)
    walker.character.jump(4)
    world.step(24)
    assert np.linalg.norm(walker.transform.position - place) == pytest.approx(16 / (2 * G), abs=0.02)
    world.step(30)
    assert walker.character.grounded


def test_an_area_does_not_turn_it_unasked_in_a_world_with_gravity():
    stage = Stage()
    stage.add(ep.Sphere(9), (0, 0, 0), ep.Area(gravity=(G, 0, 0)))
    walker = stage.person()
    stage.step(30)
    assert (walker.transform.rotation.tolist(), walker.character.grounded) == ([0, 0, 0, 1], True)


def test_on_a_planet_an_assigned_rotation_gives_only_its_heading():
    world, _ = planet(ep.Sphere(5))
    walker = world.spawn(ep.Transform((5.9, 0, 0)), ep.Collider(CAPSULE), ep.Character())
    world.step(2)
    walker.transform.rotation = (
        Rotation.from_quat(turn((0, 0, 1), -80)) * Rotation.from_quat(turn((0, 1, 0), 90))
    ).as_quat()
    assert [*axis(walker), *rotation_of(walker).apply((0, 0, 1))] == pytest.approx([1, 0, 0, 0, -1, 0], abs=1e-9)


@ANY_UP
@STYLES
def test_it_rides_a_lift_and_stops_it_at_the_ceiling(fields, up):
    stage = Stage(up, floor=False)
    lift = stage.mover(ep.Box((3, 0.2, 3)), (0, -0.1, 0), (2, 5, 0), 5)
    stage.add(ep.Box((9, 1, 9)), (0, 3.3, 0))
    walker = stage.person(**fields)
    for _ in range(120):
        stage.step()
        assert walker.character.ground == lift
    assert (lift.mover.blocked, walker.character.on_ceiling) == (True, True)
    assert stage.place(walker) == pytest.approx((0.4, 1.9, 0), abs=0.025)


@ANY_UP
@STYLES
@pytest.mark.parametrize("wish", [0, -2])
def test_a_door_pushes_it_and_is_then_blocked_by_it(wish, fields, up):
    stage = Stage(up)
    stage.wall(3)
    door = stage.mover(ep.Box((0.2, 4, 4)), (-0.1, 2.01, 0), (5, 0, 0), 5)
    walker = stage.person(1, y=1.0 * ("mode" in fields), walk=(wish, 0, 0), **fields)
    for _ in range(180):
        stage.step()
        assert stage.place(door)[0] + 0.38 < stage.place(walker)[0] < 2.71
    assert (stage.place(door)[0] + 0.1, door.mover.blocked) == (pytest.approx(2.39, abs=0.02), True)
    assert walker.character.on_wall


@ANY_GRAVITY
@STYLES
def test_a_push_passes_through_a_crate_to_it(fields, up):
    stage = Stage(up)
    stage.wall(4)
    door = stage.mover(ep.Box((0.2, 4, 4)), (-0.1, 2.01, 0), (5, 0, 0), 5)
    stage.add(CUBE, (1, 0.5, 0), ep.RigidBody(mass=50))
    stage.person(2.2, **fields)
    stage.step(180)
    assert (stage.place(door)[0] + 0.1, door.mover.blocked) == (pytest.approx(2.4, abs=0.02), True)


def test_a_lock_across_a_doors_way_blocks_it():
    stage = Stage()
    door = stage.mover(ep.Box((4, 4, 0.2)), (0, 2.01, -1.1), (0, 0, 5), 5)
    walker = stage.person(lock=["z"])
    stage.step(90)
    assert (door.mover.blocked, walker.transform.position[2]) == (True, 0)
    assert door.transform.position[2] == pytest.approx(-0.4, abs=0.025)


@pytest.mark.parametrize("start", [(0, 1, 0), (1, 0, 0), (0, -0.6, 0.8)])
def test_a_lift_on_a_planet_carries_it_and_what_it_carries(start):
    world, _ = planet(ep.Sphere(5))
    up = np.array(start, float)
    level = Rotation.align_vectors([up], [(0, 1, 0)])[0].as_quat()
    rising = ep.Mover(ep.Binary(offset=3 * up, duration=1, autostart=True))
    lift = world.spawn(ep.Transform(5.2 * up, level), ep.Collider(ep.Box((2, 0.2, 2))), rising)
    walker = world.spawn(ep.Transform(6.2 * up), ep.Collider(CAPSULE), ep.Character())
    hat = world.spawn(ep.Transform(6.2 * up + (0, 1, 0)), ep.Team(walker))
    world.step(70)
    assert (walker.character.ground, hat.transform.position) == (lift, pytest.approx(10.2 * up, abs=0.005))
