"""Drives towards a rotation, and grabs."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, UPRIGHT, G, body, fixed, floor, rotation_of, speed, turn, weightless

FREE = {"rx": {}, "ry": {}, "rz": {}}
BAR = ep.Box((0.6, 0.2, 0.1))
DRIVES = {"motor": ep.Motor(max_force=50), "spring": ep.Spring(3, 1)}


def tie(world, kind, a, b=None, **fields):
    return world.spawn(ep.Joint(kind, a, b, **fields)).joint


def angle_to(entity, rotation):
    return (rotation_of(entity).inv() * Rotation.from_quat(rotation)).magnitude()


@pytest.mark.parametrize("drive", DRIVES)
@pytest.mark.parametrize(
    ("kind", "fields"), [("ball", {}), ("six_dof", {"axes": FREE}), ("cone_twist", {"swing_limit": np.pi})]
)
def test_a_free_joint_takes_the_shortest_arc_to_any_rotation(kind, fields, drive):
    world = weightless()
    thing = body(world, BALL, rigid={"mass": 2})
    joint = tie(world, kind, thing, axis=(1, 2, 3), target_rotation=UPRIGHT, **fields, **{drive: DRIVES[drive]})
    for target in [turn((0, 1, 0), 180), turn((1, 0, 0), 179), *Rotation.random(8, 1).as_quat()]:
        joint.target_rotation, way, path = target, angle_to(thing, target), 0
        for _ in range(70):
            before = thing.transform.rotation.copy()
            world.step()
            path += angle_to(thing, before)
        assert angle_to(thing, target) < 2e-3
        assert path == pytest.approx(way, rel=0.02)


@pytest.mark.parametrize("drive", DRIVES)
@pytest.mark.parametrize("cone", [0.5, 1.9, 2.8])
def test_a_limited_joint_reaches_all_that_it_can_between_two_tumbling_bodies(cone, drive):
    world, random = weightless(sleep=False), np.random.default_rng(2)
    a = body(world, CUBE, rotation=turn((1, 1, 0), 50), angular=(0.2, 0, 0.1), rigid={"mass": 20})
    b = body(world, BAR, (0.8, 0, 0), turn((0, 1, 1), 20), rigid={"mass": 2})
    start_a, start_b = rotation_of(a), rotation_of(b)
    fields = {"swing_limit": cone, "limits": (-2.9, 2.9), drive: DRIVES[drive]}
    joint = tie(world, "cone_twist", a, b, anchor=(0.5, 0, 0), target_rotation=UPRIGHT, **fields)
    for _ in range(10):
        around = random.uniform(0, 2 * np.pi)
        swing = Rotation.from_rotvec(np.array((0, np.cos(around), np.sin(around))) * cone * random.uniform(0.7, 1))
        target = start_a.inv() * swing * Rotation.from_rotvec((random.uniform(-2.9, 2.9), 0, 0)) * start_b
        joint.target_rotation = target.as_quat()
        for _ in range(60 if drive == "spring" and cone > 2 else 30):  # a spring rings there, as the docs say
            world.step(5)
            assert joint.swing < cone + 0.03 and abs(joint.angle) < 2.93
        assert angle_to(b, (rotation_of(a) * target).as_quat()) < 0.01


def test_a_target_beyond_the_limits_is_met_at_them():
    world = weightless()
    fields = {"swing_limit": 0.5, "limits": (-0.2, 0.3), "motor": ep.Motor(speed=5)}
    target = Rotation.from_rotvec((0, 1, 1)) * Rotation.from_rotvec((1, 0, 0))
    joint = tie(world, "cone_twist", body(world, BAR), target_rotation=target.as_quat(), **fields)
    world.step(60)
    assert (joint.swing, joint.angle) == pytest.approx((0.5, 0.3), abs=2e-3)


@pytest.mark.parametrize(("limits", "end"), [(None, 200), ((-3, 3), -160), ((-1, 4), 200)])
def test_a_hinge_goes_the_short_way_unless_a_limit_is_in_it(limits, end):
    world = weightless()
    joint = tie(world, "hinge", body(world, BAR), limits=limits, target_rotation=turn((1, 0, 0), 160))
    joint.motor = ep.Motor(max_force=20)
    world.step(90)
    joint.target_rotation = turn((1, 0, 0), -160)
    world.step(90)
    assert np.degrees(joint.angle) == pytest.approx(end, abs=0.1)


def test_the_axes_of_a_six_dof_keep_their_own_motors():
    world = weightless()
    thing, motor = body(world, BALL, rigid={"mass": 1}), ep.Motor(target=0, max_force=10)
    axes = {"x": {"motor": {"target": 1}}, **{name: ep.Axis((-1, 1), motor) for name in FREE}}
    tie(world, "six_dof", thing, axes=axes, target_rotation=turn((1, 2, -1), 50))
    world.step(90)
    assert angle_to(thing, turn((1, 2, -1), 50)) < 1e-3
    assert thing.transform.position == pytest.approx((1, 0, 0), abs=1e-3)


@pytest.mark.parametrize("axis", [(1, 0, 0), (1, 1, 1), (0, 1, -2)])
@pytest.mark.parametrize(("kind", "fields"), [("ball", {}), ("cone_twist", {"swing_limit": 2.5})])
def test_torque_and_speed_are_capped_whatever_the_direction(kind, fields, axis):
    world = weightless()
    thing = body(world, BALL, rigid={"mass": 10})  # its inertia is 1
    motor = ep.Motor(speed=1, max_force=2)
    joint = tie(world, kind, thing, target_rotation=turn(axis, 120), motor=motor, **fields)
    spins, torques = [], []
    for _ in range(240):
        world.step()
        spins.append(np.linalg.norm(thing.velocity.angular))
        torques.append(np.linalg.norm(joint.torque))
    assert spins[14] == pytest.approx(0.5, rel=0.03)
    assert (max(spins), max(torques)) == pytest.approx((1, 2), rel=0.05)
    assert angle_to(thing, turn(axis, 120)) < 1e-3


@pytest.mark.parametrize(("share", "holds"), [(0.9, False), (1.1, True)])
@pytest.mark.parametrize("arm", [(1, 0, 0), (0.6, 0, 0.8)])
def test_a_motor_holds_an_arm_out_only_if_it_is_strong_enough(arm, share, holds):
    world = ep.World()
    thing = body(world, BALL, arm, rigid={"mass": 3})
    tie(world, "ball", thing, anchor=(0, 0, 0), target_rotation=UPRIGHT, motor=ep.Motor(max_force=share * 3 * G))
    world.step(120)
    assert (thing.transform.position[1] > -0.01) == holds


@pytest.mark.parametrize("rotation", [None, turn((1, 1, 0), 100)])
@pytest.mark.parametrize("anchor", [(0, 0, 0), (0.3, 0.1, 0.05)])
@pytest.mark.parametrize("force", [None, 3, 1e4])
@pytest.mark.parametrize("mass", [0.01, 1, 1000])
def test_a_grab_arrives_without_overshoot_and_holds_still(mass, force, anchor, rotation):
    world, target = ep.World(sleep=False), np.array((1.0, -1.0, 0.5))
    thing = body(world, BAR, rigid={"mass": mass})
    grab = tie(world, "grab", thing, anchor=anchor, target_rotation=rotation, max_force=force and force * mass * G)
    assert grab.target == pytest.approx(anchor)
    grab.target, way = target, (target - anchor) / np.linalg.norm(target - anchor)
    for _ in range(180):
        world.step()
        assert (grab.anchor - target) @ way < 0.01
    assert grab.anchor == pytest.approx(target, abs=1e-3)
    assert speed(thing) < 2e-3 and np.linalg.norm(thing.velocity.angular) < 0.01
    assert grab.force == pytest.approx((0, mass * G, 0), abs=0.01 * mass * G)
    assert rotation is None or angle_to(thing, rotation) < 5e-3


@pytest.mark.parametrize("way", [(1, 0, 0), (2, -2, 1)])
def test_a_grab_pulls_with_its_force_in_any_direction(way):
    world = weightless()
    thing = body(world, BALL, rigid={"mass": 2})
    tie(world, "grab", thing, target=np.multiply(way, 100), max_force=6)
    world.step(60)
    assert thing.velocity.linear == pytest.approx(3 * np.array(way) / np.linalg.norm(way), abs=0.02)


@pytest.mark.parametrize("rotation", [None, UPRIGHT])
@pytest.mark.parametrize("force", [None, 1e9])
@pytest.mark.parametrize("mass", [0.01, 1000])
def test_a_grab_presses_a_body_to_a_thin_wall_and_no_farther(mass, force, rotation):
    world = ep.World(sleep=False)
    fixed(world, ep.Box((0.1, 20, 20)), (2.05, 0, 0))
    thing = body(world, ep.Box((0.4, 0.4, 0.4)), rigid={"mass": mass})
    grab = tie(world, "grab", thing, anchor=(0.1, 0.1, 0), target=(5, 0.5, 0), target_rotation=rotation)
    grab.max_force = force
    world.step(120)
    for _ in range(30):
        world.step()
        assert thing.transform.position[0] == pytest.approx(1.8, abs=0.01)
        assert speed(thing) < 0.01


def test_a_grab_lifts_a_ragdoll_by_its_arm():
    world = ep.World()
    floor(world)
    world.spawn_scene(ep.ragdoll())
    grab = tie(world, "grab", world["left_forearm"], target=(0, 3, 0))
    world.step(180)
    assert grab.travel < 0.02 and world["left_shin"].transform.position[1] > 0.5


def test_a_held_body_sleeps_until_its_target_moves():
    world = ep.World()
    thing = body(world, BAR)
    grab = tie(world, "grab", thing, anchor=(0.3, 0, 0), target=(0, 3, 0))
    world.step(240)
    assert thing.rigid_body.sleeping
    grab.target = (1, 3, 0)
    world.step(120)
    assert grab.anchor == pytest.approx((1, 3, 0), abs=0.02)


def test_they_go_on_alike_after_a_snapshot_or_a_saved_scene(tmp_path):
    world = ep.World()
    a, b = body(world, BAR), body(world, BAR, (1, 0, 0))
    tie(world, "ball", a, b, target_rotation=turn((0, 1, 0), 60), motor=ep.Motor(max_force=40))
    world.spawn(ep.Joint("grab", a, target=(0, 2, 0), target_rotation=turn((1, 0, 0), 30), max_force=900), name="grab")
    world.step(10)
    world.save_scene(tmp_path / "saved.json")
    restored, loaded = ep.World.from_snapshot(world.snapshot()), ep.load_scene(tmp_path / "saved.json")
    for each in (world, restored, loaded):
        each.step(200)
    assert restored.state_hash() == world.state_hash()
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, abs=2e-3)
    moved = ep.World()
    moved.spawn_scene(tmp_path / "saved.json", position=(5, 0, 0))
    assert moved["grab"].joint.target == pytest.approx((5, 2, 0))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["rx", "ry", "rz"])
def test_the_only_free_turn_stops_at_limits_beyond_half_a_turn(name, sign):
    world, axis = weightless(), np.eye(3)["xyz".index(name[1])]
    thing = body(world, BALL, linear=(0.1, 0.2, 0.3), angular=axis * 6 * sign)
    tie(world, "six_dof", thing, axes={name: {"limits": np.radians((-200, 270))}, "y": {"limits": (0, 0.1)}})
    end, turned = 270 if sign > 0 else -200, 0
    for _ in range(120):
        before = rotation_of(thing)
        world.step()
        turned += (rotation_of(thing) * before.inv()).as_rotvec(degrees=True) @ axis
    assert turned == pytest.approx(end, abs=0.5)
    assert angle_to(thing, turn(axis, end)) < 0.01
    assert thing.transform.position == pytest.approx((0, 0.1, 0), abs=2e-3)


@pytest.mark.parametrize("spin", [1, 10, 40])
@pytest.mark.parametrize("others", [{"rx": {}}, {"rz": {"limits": (-0.2, 0.2)}}])
def test_the_widest_limit_that_is_allowed_beside_another_turn_holds(others, spin):
    world = weightless()
    thing = body(world, BALL, angular=(0, spin, 0))
    tie(world, "six_dof", thing, axes={"ry": {"limits": (0, 3.1)}} | others)
    world.step(240)
    assert angle_to(thing, turn((0, 1, 0), np.degrees(3.1))) < 0.02
