"""How gears, racks, couplers and pulleys are made, checked and stored."""

import copy

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, body, weightless

ROPE = {"pulley_a": (0, 3, 0), "pulley_b": (2, 5, 0)}


def pair(world):
    return body(world, BALL, (0, 0, 0)), body(world, BALL, (2, 1, 0))


@pytest.mark.parametrize("kind", ["gear", "rack", "coupler"])
def test_each_body_has_its_own_axis(kind):
    world = weightless()
    a, b = pair(world)
    joint = world.spawn(ep.Joint(kind, a, b, axis=(0, 0, 1))).joint
    assert [*joint.axis, *joint.axis_b, joint.ratio] == pytest.approx([0, 0, 1, 0, 0, 1, 1])
    assert [*joint.anchor, *joint.anchor_b] == pytest.approx([0, 0, 0, 2, 1, 0])
    joint.axis_b, joint.axis, joint.ratio = (0, 1, 0), (-1, 0, 0), -3
    assert [*joint.axis, *joint.axis_b, joint.ratio] == pytest.approx([-1, 0, 0, 0, 1, 0, -3])
    assert not joint.collide


def test_a_pulley_is_as_long_as_it_is_made_and_moves_with_its_scene():
    world = weightless()
    joint = world.spawn(ep.Joint("pulley", *pair(world), ratio=2, **ROPE)).joint
    assert (joint.length, joint.travel, joint.collide) == (11, 11, True)
    scene = [{"name": name, "rigid_body": {}} for name in "ab"]
    scene.append({"name": "rope", "joint": {"type": "pulley", "a": "a", "b": "b", **ROPE}})
    world.spawn_scene({"entities": scene}, position=(10, 0, 0))
    moved = world["rope"].joint
    assert [*moved.pulley_b, moved.length, moved.collide] == pytest.approx([12, 5, 0, 3 + np.hypot(2, 5), True])


@pytest.mark.parametrize("collide", [None, False, True])
def test_they_are_saved_copied_and_hashed(collide, tmp_path):
    world = weightless()
    a, b = pair(world)
    gear = world.spawn(ep.Joint("gear", a, b, axis_b=(0, 1, 0), ratio=3, collide=collide), name="gear").joint
    rope = world.spawn(ep.Joint("pulley", a, b, collide=collide, **ROPE), name="rope").joint
    assert (gear.collide, rope.collide, copy.copy(rope).collide) == (bool(collide), *[collide is not False] * 2)
    world.save_scene(tmp_path / "saved.json")
    for other in (ep.load_scene(tmp_path / "saved.json"), ep.World.from_snapshot(world.snapshot())):
        assert [repr(other[name].joint) for name in ("gear", "rope")] == [repr(gear), repr(rope)]
    hashes = {world.state_hash()}
    for joint, name, value in ((gear, "ratio", 2), (rope, "pulley_a", (0, 4, 0)), (rope, "pulley_b", (0, 4, 0))):
        setattr(joint, name, value)
        hashes.add(world.state_hash())
    assert len(hashes) == 4


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("gear", {"b": None}, "needs both bodies"),
        ("gear", {"ratio": 0}, "ratio: cannot be 0"),
        ("gear", {"limits": (0, 1)}, "a gear joint has no limits"),
        ("hinge", {"ratio": 2}, "a hinge joint has no ratio"),
        ("hinge", {"axis_b": (0, 1, 0)}, "a hinge joint has no axis_b"),
        ("pulley", {"pulley_a": (0, 1, 0)}, "pulley_b: a pulley joint needs"),
        ("pulley", {"ratio": -1, **ROPE}, "must be above 0"),
    ],
)
def test_bad_ones_are_refused(kind, fields, message):
    world = weightless()
    a, b = pair(world)
    with pytest.raises(ValueError, match=message):
        world.spawn(ep.Joint(kind, **{"a": a, "b": b} | fields))
    assert len(world) == 2


@pytest.mark.parametrize(("name", "value"), [("ratio", 0), ("ratio", -2), ("pulley_a", None)])
def test_bad_assignments_are_refused(name, value):
    world = weightless()
    joint = world.spawn(ep.Joint("pulley", *pair(world), **ROPE)).joint
    world.step()
    with pytest.raises(ValueError, match=name):
        setattr(joint, name, value)


def test_a_pulley_is_drawn_over_its_points_and_a_grab_to_its_target():
    world = weightless()
    a, b = pair(world)
    world.spawn(ep.Joint("pulley", a, b, **ROPE))
    world.spawn(ep.Joint("grab", a, target=(7, 7, 7)))
    drawn = ep.debug_lines(world).points.tolist()
    for line in ([0, 0, 0], [0, 3, 0]), ([0, 3, 0], [2, 5, 0]), ([2, 5, 0], [2, 1, 0]), ([0, 0, 0], [7, 7, 7]):
        assert list(line) in drawn
