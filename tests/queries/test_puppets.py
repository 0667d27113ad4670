"""Ragdolls from the user's own bones, and making them follow a pose."""

import json
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, G, body, floor, height, turn


def humanoid(scale=1, seed=1):
    """Its bones have axes of their own, as a model's have, and some of them overlap."""
    rows = [
        ("hips", None, (0, 0.95, 0), (0, 1.1, 0), 0.12, {}),
        ("spine", "hips", (0, 1.1, 0), (0, 1.25, 0), 0.11, {}),
        ("chest", "spine", (0, 1.25, 0), (0, 1.5, 0), 0.13, {}),
        ("head", "chest", (0, 1.52, 0), (0, 1.78, 0), 0.1, {}),
    ]
    for side, x in (("L", 1), ("R", -1)):
        elbow, knee = {"axis": (0, -x, 0), "limits": (0, 2.4)}, {"axis": (1, 0, 0), "limits": (0, 2.3)}
        rows += [
            (f"arm.{side}", "chest", (0.18 * x, 1.45, 0), (0.48 * x, 1.45, 0), None, {"swing_limit": 1.8}),
            (f"forearm.{side}", f"arm.{side}", (0.48 * x, 1.45, 0), (0.75 * x, 1.45, 0), None, elbow),
            (f"hand.{side}", f"forearm.{side}", (0.75 * x, 1.45, 0), (0.9 * x, 1.45, 0), None, {}),
            (f"thigh.{side}", "hips", (0.1 * x, 0.95, 0), (0.1 * x, 0.52, 0), 0.08, {"swing_limit": 1.4}),
            (f"shin.{side}", f"thigh.{side}", (0.1 * x, 0.52, 0), (0.1 * x, 0.1, 0), None, knee),
            (f"foot.{side}", f"shin.{side}", (0.1 * x, 0.06, -0.05), (0.1 * x, 0.06, 0.2), 0.04, {}),
        ]
    bones = []
    for (name, parent, head, tail, radius, fields), rest in zip(rows, Rotation.random(16, seed).as_quat(), strict=True):
        head, tail = np.multiply((head, tail), scale)
        bones.append(ep.Bone(name, head, tail, parent, radius and radius * scale, rotation=rest, **fields))
    return bones


def posed(bones, turns):
    """World rotations, after turns about the model's axes, each of which takes the bones beyond it along."""
    whole = {None: Rotation.identity()}
    for bone in bones:
        whole[bone.name] = whole[bone.parent] * Rotation.from_rotvec(turns.get(bone.name, (0, 0, 0)))
    return np.array([(whole[bone.name] * Rotation.from_quat(bone.rotation)).as_quat() for bone in bones])


def in_parents(bones, rotations):
    """Each in its parent's."""
    whole = {bone.name: Rotation.from_quat(rotation) for bone, rotation in zip(bones, rotations, strict=True)}
    return [(whole.get(bone.parent, Rotation.identity()).inv() * whole[bone.name]).as_quat() for bone in bones]


def walking(bones, time):
    swing = 0.5 * np.sin(2 * np.pi * time)
    turns = {"thigh.L": (swing, 0, 0), "thigh.R": (-swing, 0, 0), "shin.L": (0.6 + swing, 0, 0), "spine": (0.2, 0, 0)}
    return posed(bones, turns | {"arm.L": (0, swing, -0.9), "forearm.R": (0, 1 + swing, 0), "head": (0, swing / 2, 0)})


def error(puppet, rotations, local=False):
    return (Rotation.from_quat(puppet.pose(local=local)[0]).inv() * Rotation.from_quat(rotations)).magnitude().max()


def stage(bones, mass=70, **settings):
    world = ep.World(**settings)
    floor(world)
    return world, ep.Puppet(world.spawn_scene(ep.ragdoll(mass=mass, bones=bones)))


def test_the_bodies_are_the_bones_and_do_not_push_each_other_at_rest():
    bones = humanoid()
    world, puppet = stage(bones, gravity=(0, 0, 0))
    world.step(30)
    assert [each.name for each in puppet.bones] == [bone.name for bone in bones]
    assert puppet.bones[ep.Transform].position == pytest.approx(np.array([bone.head for bone in bones]), abs=1e-5)
    assert error(puppet, posed(bones, {})) < 1e-4
    assert puppet.bones[ep.RigidBody].mass.sum() == pytest.approx(70)
    assert world.raycast((2, 1.45, 0), (-1, 0, 0)).point == pytest.approx((0.9, 1.45, 0), abs=1e-4)
    assert (world["shin.L.joint"].joint.type, world["head.joint"].joint.type) == ("hinge", "cone_twist")


def test_bones_may_be_json_in_any_order_and_keep_their_own_masses():
    tail = {"name": "tail", "parent": "body", "head": [0, 1, 0], "tail": [0, 0, 0], "mass": 1}
    scene = ep.ragdoll(mass=5, bones=[tail, {"name": "body", "head": [0, 1, 0], "tail": [1, 1, 0]}])
    world = ep.World()
    puppet = ep.Puppet(world.spawn_scene(json.loads(json.dumps(scene))))
    assert puppet.bones[ep.RigidBody].mass.tolist() == [1, 4]
    puppet.follow([turn((1, 0, 0), 30), turn((0, 1, 0), 90)], (2, 2, 2))
    world.step(120)
    assert error(puppet, [turn((1, 0, 0), 30), turn((0, 1, 0), 90)], local=True) < 0.01
    assert puppet.pose()[1] == pytest.approx((2, 2, 2), abs=2e-3)


@pytest.mark.parametrize(("scale", "mass"), [(0.3, 2), (1, 70), (4, 4500)])
def test_it_follows_goes_limp_and_comes_back(scale, mass):
    """Its legs swing through 1 rad. It trails by 1/30 s, and by the time that its strength needs to brake them."""
    bones = humanoid(scale)
    world, puppet = stage(bones, mass)
    slowness = round(max(scale, 1) ** 0.5)

    def play(steps, strength=lambda step: 1):
        for step in range(steps):
            pose = walking(bones, world.time / slowness)
            puppet.follow(pose, (0, 1.05 * scale, 0), strength=strength(step), local=False)
            world.step()
            yield error(puppet, in_parents(bones, pose), local=True)

    assert max([*play(240)][90:]) < 0.25
    puppet.relax()
    world.step(900)
    assert height(world["head"]) < 0.4 * scale and world["head"].rigid_body.sleeping
    assert max([*play(360 * slowness, lambda step: min(step / 60, 1))][-120:]) < 0.25
    assert puppet.pose()[1] == pytest.approx((0, 1.05 * scale, 0), abs=0.02 * scale)


def test_it_holds_a_pose_still_and_sleeps_though_it_is_told_each_frame():
    bones = humanoid()
    world, puppet = stage(bones)
    for _ in range(240):
        puppet.follow(walking(bones, 0.2), (0, 1.2, 0), local=False)
        world.step()
    assert error(puppet, walking(bones, 0.2)) < 0.02
    assert world["hand.L"].rigid_body.sleeping


def test_its_strength_is_limited_and_may_differ_by_bone():
    bones = humanoid()
    world, puppet = stage(bones)
    puppet.follow(puppet.pose()[0], (0, 1.5, 0), strength=[float(bone.name != "arm.L") for bone in bones])
    world.step(240)
    assert height(world["hand.L"]) < 1.6 and height(world["hand.R"]) == pytest.approx(2, abs=0.02)
    most = world["arm.R.joint"].joint.motor.max_force + world["arm.R.joint"].joint.friction
    world["forearm.R"].rigid_body.mass = 1.5 * most / (G * 0.43)
    world.step(240)
    assert height(world["forearm.R"]) < 1.85


def test_the_bundled_ragdoll_is_a_puppet_too_and_stays_one_when_stored(tmp_path):
    world = ep.World()
    puppet = ep.Puppet(world.spawn_scene(ep.ragdoll(), prefix="guard."))
    rotations, position = puppet.pose()
    puppet.follow(rotations, position + 1)
    world.step(10)
    world.save_scene(tmp_path / "saved.json")
    copied, twin = pickle.loads(pickle.dumps((world, puppet)))
    loaded = ep.load_scene(tmp_path / "saved.json")
    for each, its in ((world, puppet), (copied, twin), (loaded, ep.Puppet(loaded))):
        each.step(180)
        assert error(its, rotations, local=True) < 0.02
        assert its.pose()[1] == pytest.approx(position + 1, abs=0.01)
        its.relax()
        assert len(each) == 21
    assert copied.state_hash() == world.state_hash()


def bone(name, parent=None, **fields):
    return {"name": name, "parent": parent, "head": (0, 0, 0), "tail": (0, 1, 0)} | fields


@pytest.mark.parametrize(
    ("bones", "message"),
    [
        ([], "one root, .* not 0"),
        ([bone("a"), bone("b")], "one root, .* not 2"),
        ([bone("a"), bone("a", "a")], r"bones\[1\].name: another bone"),
        ([bone("hips"), bone("b", "hip")], r"bones\[1\].parent: no bone is named 'hip'.*hips"),
        ([bone("a"), bone("b", "c"), bone("c", "b")], r"bones\[1\].parent: leads round in a circle"),
        ([bone("a", tail=(0, 0, 0))], r"bones\[0\].tail: must not be at the head"),
        ([bone("a", axis=(1, 0, 0), swing_limit=1)], "swing_limit: does not go with"),
        ([bone("a", mass=80), bone("b", "a")], "leave nothing of the whole 70 kg"),
    ],
)
def test_a_bad_skeleton_is_refused_with_the_place(bones, message):
    with pytest.raises(ValueError, match=message):
        ep.ragdoll(bones=bones)


def test_a_bad_pose_is_refused_and_changes_nothing():
    world, puppet = stage(humanoid())
    rotations, before = puppet.pose()[0], world.state_hash()
    for arguments, message in (
        ({"rotations": rotations[1:]}, "rotations: has 15 rows, but there are 16 bones"),
        ({"rotations": rotations * 0}, "must not be zero"),
        ({"strength": [1, 1]}, "strength: has 2 rows"),
        ({"strength": -1}, "strength"),
        ({"position": (0, np.nan, 0)}, "position"),
    ):
        with pytest.raises(ValueError, match=message):
            puppet.follow(**{"rotations": rotations} | arguments)
    assert world.state_hash() == before
    with pytest.raises(ValueError, match="one tree"):
        ep.Puppet([body(world, BALL), body(world, BALL)])
    with pytest.raises(TypeError, match="entities of a ragdoll"):
        ep.Puppet(ep.ragdoll())


def test_threads_change_no_bit():
    bones, hashes = humanoid(), set()
    for threads in (1, 2):
        world = ep.World(threads=threads)
        for index in range(40):
            made = world.spawn_scene(ep.ragdoll(bones=bones), position=(2 * index, 0, 0), prefix=f"{index}.")
            ep.Puppet(made).follow(walking(bones, index / 40), (2 * index, 1, 1), local=False)
        world.step(20)
        hashes.add(world.state_hash())
    assert len(hashes) == 1
