import json

import jsonschema
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, speed, weightless
from tests.support.invariants import check_world
from tests.support.rigs import door_and_wall, face, mover, slide
from tests.systems.solver.test_joint_types import tie


def test_joined_bodies_sleep_and_wake_as_one_island():
    world = ep.World()
    upper, lower = body(world, BALL, (0, -2, 0)), body(world, BALL, (0, -4, 0))
    top, _ = tie(world, "ball", upper, anchor=(0, 0, 0)), tie(world, "distance", upper, lower)
    world.step(120)
    assert (upper.rigid_body.sleeping, world.profile.counters["islands"]) == (True, 1)
    top.friction = 1
    world.step()
    assert not lower.rigid_body.sleeping
    check_world(world)


def test_a_joint_goes_with_its_body_and_what_hung_on_it_falls():
    world = ep.World()
    hook, load = fixed(world, CUBE), body(world, BALL, (0, -2, 0))
    rod = world.spawn(ep.Joint("distance", hook, load))
    world.step(120)
    assert (rod.transform, len(world.bodies)) == (None, 2)
    world.despawn(hook)
    world.step(30)
    assert (rod.alive, len(world)) == (False, 1)
    assert height(load) == pytest.approx(-2 - G / 8, abs=0.02)
    check_world(world)


def test_a_body_outlives_a_joint_that_was_added_to_it():
    world = ep.World()
    hook, first, second = fixed(world, CUBE), body(world, BALL, (0, -2, 0)), body(world, BALL, (0, -4, 0))
    first.add(ep.Joint("distance", hook, first))
    second.add(ep.Joint("distance", first, second))
    world.step(10)
    world.despawn(hook)
    world.step(30)
    assert (first.joint, second.joint.a) == (None, first)
    assert height(second) == pytest.approx(-4 - G / 8, abs=0.02)
    world.despawn(second)
    world.step()
    assert list(world) == [first]
    check_world(world)


def test_many_joints_at_once_are_the_same_as_one_by_one():
    worlds, places = (ep.World(), ep.World()), np.outer(np.arange(1, 6), (1, 0, 0))
    for world in worlds:
        ids = world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(ep.Sphere(0.2)))
    before, anchors = [None, *ids[:-1]], places - (0.5, 0, 0)
    with pytest.raises(ValueError, match=r"joint\[2\]: cannot tie a body to itself"):
        worlds[0].spawn_many(ep.Joint("ball", ids, ids[::-1]))
    with pytest.raises(ValueError, match=r"limits\[1\]: are inverted"):
        ep.Joint("hinge", ids[:2], limits=[(0, 1), (1, 0)])
    with pytest.raises(ValueError, match="limits: cannot end below 0"):
        ep.Joint("distance", ids[:2], limits=[(0, 1), (-2, -1)])
    worlds[0].spawn_many(ep.Joint("ball", ids, before, anchor=anchors))
    for a, b, anchor in zip(ids, before, anchors, strict=True):
        tie(worlds[1], "ball", a, b, anchor=anchor)
    for world in worlds:
        world.step(30)
    assert worlds[0].state_hash() == worlds[1].state_hash()
    worlds[0].despawn(ids[2])
    assert len(worlds[0]) == 7


def test_joined_bodies_collide_only_on_request():
    world = weightless()
    a, b = body(world, BALL), body(world, BALL, (0.5, 0, 0))
    joint = tie(world, "slider", a, b)
    world.step(60)
    assert joint.travel == pytest.approx(0)
    joint.collide = True
    world.step(120)
    assert joint.travel == pytest.approx(0.5, abs=0.01)
    check_world(world)


@pytest.mark.parametrize(
    "make",
    [
        lambda world: mover(world, BALL, (0, 0, 0), ep.Constant((0.01, 0, 0))),
        lambda world: body(world, BALL, linear=(0.01, 0, 0), rigid={"kinematic": True}),
    ],
)
def test_a_slow_crane_carries_its_load(make):
    world = ep.World()
    load = body(world, BALL, (0, -2, 0))
    tie(world, "fixed", make(world), load)
    world.step(600)
    assert load.transform.position == pytest.approx((0.1, -2, 0), abs=0.001)


@pytest.mark.parametrize("kind", ["fixed", "hinge"])
def test_a_door_is_blocked_by_what_is_jointed_to_the_world(kind):
    world, door = door_and_wall(wall=None)
    post = body(world, CUBE, (1.5, 1, 0))
    fields = {"axis": (0, 1, 0), "limits": (-0.01, 0.01), "anchor": (1.5, 1, 1)} if kind == "hinge" else {}
    tie(world, kind, post, **fields)
    world.step(90)
    for _ in range(60):
        world.step()
        assert door.mover.blocked
    assert face(door) == pytest.approx(1, abs=0.05)


def test_a_door_swings_a_gate_aside_and_breaks_what_can_break():
    world, door = door_and_wall(wall=None)
    tie(world, "hinge", body(world, ep.Box((0.1, 1, 1)), (1, 1, 0.8)), anchor=(1, 1, 1.3), axis=(0, 1, 0))
    weak = tie(world, "fixed", body(world, BALL, (3, 1, 0)), break_force=1e5)
    world.step(290)
    assert (face(door), weak.broken) == (pytest.approx(290 / 60), True)


def test_a_mover_stops_when_its_tether_is_taut_and_can_go_back():
    world = ep.World()
    crane, link = (
        mover(world, BALL, (0, 0, 0), slide()),
        body(world, ep.Sphere(0.2), (-1, 0, 0), rigid={"linear_damping": 2}),
    )
    tie(world, "distance", crane, link)
    tie(world, "distance", link, anchor=(-2, 0, 0), limits=(0, 2))
    world.step(240)
    assert crane.mover.blocked
    assert crane.transform.position[0] == pytest.approx(1, abs=0.05)
    crane.mover.close()
    world.step(90)
    assert crane.mover.progress == 0
    tie(world, "ball", crane)
    crane.mover.open()
    world.step(10)
    assert (crane.mover.blocked, crane.mover.progress) == (True, 0)


def test_a_pile_of_a_hundred_ragdolls_comes_to_rest_and_sleeps():
    entry = {"ragdoll": {}, "transform": {"position": [-1.5, 0.4, -2], "rotation": [0.6, 0.1, 0.1, 0.8]}}
    world = ep.load_scene({"entities": [entry | {"repeat": {"count": [5, 10, 2], "spacing": [0.7, 0.8, 1.9]}}]})
    floor(world)
    world.step(600)
    assert world.profile.counters["awake_bodies"] == 0
    joints = [each.joint for each in world if each.joint]
    gaps = [np.linalg.norm(joint.anchor - joint.anchor_b) for joint in joints]
    assert np.median(gaps) < 0.001 and max(gaps) < 0.025  # a thin limb gives under seven tonnes
    assert all(joint.limits[0] - 0.1 < joint.angle < joint.limits[1] + 0.1 for joint in joints)
    assert world.bodies.positions[:-1, 1].min() > 0.03


def test_a_ragdoll_has_its_height_and_mass_wherever_it_is_spawned():
    world = ep.World()
    world.spawn_scene(ep.ragdoll(height=1.2, mass=30), position=(5, 1, 0), prefix="child.")
    assert world.bodies.masses.sum() == pytest.approx(30)
    assert world.raycast((5, 9, 0), (0, -1, 0)).point[1] == pytest.approx(2.2)
    assert world["child.left_knee"].joint.anchor == pytest.approx((5.066, 1.33, 0))


def test_joints_are_saved_as_frames_and_load_the_same(tmp_path):
    world = ep.load_scene("car")
    world.spawn_scene(ep.ragdoll(), position=(9, 1, 0))
    world.step(30)
    world.save_scene(tmp_path / "saved.json")
    jsonschema.validate(json.loads((tmp_path / "saved.json").read_text()), ep.scene_schema())
    loaded = ep.load_scene(tmp_path / "saved.json")
    for joint, twin in ((each.joint, loaded[each.id].joint) for each in world if each.joint):
        assert (joint.frame_a, joint.frame_b, joint.axes, joint.motor) == (
            twin.frame_a,
            twin.frame_b,
            twin.axes,
            twin.motor,
        )


def test_the_car_drives_and_steers():
    world = ep.load_scene("car")
    chassis = world["chassis"]
    world.step(120)
    assert chassis.velocity.linear[2] > 3
    for name in ("front_left_axle", "front_right_axle"):
        joint = world[name].joint
        joint.axes = {**joint.axes, "ry": ep.Axis(motor=ep.Motor(target=0.3, max_force=3000))}
    world.step(90)
    assert chassis.velocity.angular[1] == pytest.approx(speed(chassis) * np.tan(0.3) / 2.6, rel=0.25)


def test_newtons_cradle_passes_the_blow_to_the_last_ball():
    world = ep.load_scene("cradle")
    balls = [world[f"ball{k}"] for k in range(5)]
    raised, highest = height(balls[0]) - height(balls[1]), np.zeros(5)
    rest = height(balls[1])
    world.step(36)
    for _ in range(50):
        world.step()
        highest = np.maximum(highest, [height(ball) - rest for ball in balls])
    assert highest[4] > 0.9 * raised
    assert highest[:4].max() < 0.02 * raised


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (lambda a, dead: {"a": a, "b": a}, "to itself"),
        (lambda a, dead: {}, "needs a body"),
        (lambda a, dead: {"a": a, "b": dead}, "joint.b: .* is dead"),
        (lambda a, dead: {"a": a, "b": "marker"}, "has no transform"),
        (lambda a, dead: {"a": a, "axis": (0, 0, 0)}, "Joint.axis: the axis must not be zero"),
        (lambda a, dead: {"a": a, "limits": (1, -1)}, "Joint.limits: are inverted"),
        (lambda a, dead: {"a": a, "motor": {}}, "needs a speed or a target"),
        (lambda a, dead: {"a": a, "length": 2}, "a hinge joint has no length"),
    ],
)
def test_a_bad_joint_is_refused_with_the_cause(fields, message):
    world = ep.World()
    a, dead = body(world, BALL), body(world, BALL)
    world.spawn(name="marker")
    world.despawn(dead)
    before = world.state_hash()
    with pytest.raises(ValueError, match=message):
        world.spawn(ep.Joint("hinge", **fields(a, dead)))
    assert world.state_hash() == before
