"""A snapshot holds all state: the future after it is the same to the bit, wherever it is restored."""

import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.io.snapshot import container
from tests.support.building import BALL, CUBE, body, floor
from tests.support.invariants import check_world
from tests.support.town import play, town


@pytest.fixture(scope="module")
def history():
    world = town()
    play(world, 90)
    snapshot, early = world.snapshot(), world.state_hash()
    assert world.bodies.sleeping.any()
    events = play(world, 360)
    kinds = {event[1] for event in events}
    assert kinds >= {"contact_begin", "contact_end", "area_enter", "area_exit", "team_blocked", "reached"}
    return world, snapshot, early, events, world.state_hash()


def test_a_restore_in_place_repeats_the_future(history):
    world, snapshot, early, events, late = history
    for _ in range(2):
        world.restore(snapshot)
        assert (world.state_hash(), world.step_count, world.events) == (early, 90, [])
        assert play(world, 360) == events
        assert world.state_hash() == late


@pytest.mark.parametrize("way", ["new", "over another", "pickle", "deepcopy"])
def test_another_world_repeats_the_future(history, way):
    _, snapshot, early, events, late = history
    world = ep.World.from_snapshot(snapshot)
    if way == "over another":
        world = ep.load_scene("ragdolls")
        world.step(20)
        world.restore(snapshot)
    world = {"pickle": lambda: pickle.loads(pickle.dumps(world)), "deepcopy": lambda: copy.deepcopy(world)}.get(
        way, lambda: world
    )()
    assert world.state_hash() == early
    assert (world["walker"].data, world.layers, dict(world.time_groups)) == ({"lives": 3}, {"props": 0}, {"slow": 0.5})
    assert play(world, 360) == events
    assert world.state_hash() == late


def test_another_process_repeats_the_future(history):
    _, snapshot, _, events, late = history
    program = (
        "import sys, json, ecs_physics as ep; from tests.support.town import play;"
        "world = ep.World.from_snapshot(sys.stdin.buffer.read());"
        "print(json.dumps([play(world, 360), world.state_hash()]))"
    )
    other = subprocess.run([sys.executable, "-c", program], input=snapshot, capture_output=True, check=True)
    assert json.loads(other.stdout) == [[list(event) for event in events], late]


def test_edits_forces_and_unstepped_time_that_wait_for_a_step_are_kept():
    world = ep.World()
    floor(world)
    kept, doomed = body(world, CUBE, (0, 0.5, 0)), body(world, CUBE, (3, 0.5, 0))
    world.advance(0.11)
    kept.rigid_body.apply_force((9e4, 0, 0))
    world.despawn(doomed)
    body(world, BALL, (0, 3, 0))
    other = ep.World.from_snapshot(world.snapshot())
    assert other.alpha == world.alpha == pytest.approx(0.6)
    for each in (world, other):
        assert each.advance(0.01) == 1
        assert [(event.kind, event.b.id, event.b.alive) for event in each.events] == [("contact_end", doomed.id, False)]
    assert other.state_hash() == world.state_hash()


def test_handles_die_and_come_back_with_their_entities():
    world = ep.World()
    crate = world.spawn(ep.Transform((0, 5, 0)), ep.RigidBody(mass=7), name="crate", data=[1])
    rigid, lone = crate.rigid_body, body(world, BALL, (9, 0, 0)).transform
    before = world.snapshot()
    world.despawn(crate)
    world.despawn(2)
    later = world.spawn(ep.Transform((1, 2, 3)), name="crate")
    after = world.snapshot()
    world.restore(before)
    assert crate.alive and not later.alive and world["crate"] is crate and crate.rigid_body is rigid
    assert (rigid.mass, lone.position[0], crate.data, len(world)) == (7, 9, [1], 2)
    with pytest.raises(ValueError, match="dead"):
        later.transform  # noqa: B018
    stranger = world.spawn(ep.Transform(), name="stranger")
    assert stranger.id == later.id
    world.restore(after)
    assert later.alive and not crate.alive and not stranger.alive and later.transform.position.tolist() == [1, 2, 3]


def test_components_and_joints_follow_a_restore():
    world = ep.World()
    a, b = body(world, BALL), body(world, BALL, (2, 0, 0))
    joint = world.spawn(ep.Joint("ball", a, b, anchor=(1, 0, 0)))
    snapshot = world.snapshot()
    world.despawn(joint)
    a.remove(ep.RigidBody)
    area = b.add(ep.Area(priority=3))
    world.restore(snapshot)
    assert a.rigid_body is not None and b.area is None and area.priority == 3 and joint.joint.a == a
    world.despawn(b)
    assert not joint.alive


def test_queries_see_the_restored_world():
    world = ep.World()
    ball = body(world, BALL, (0, 10, 0))
    snapshot = world.snapshot()
    world.step(60)
    world.restore(snapshot)
    assert world.raycast((-5, 10, 0), (1, 0, 0)).entity == ball
    assert world.bodies.moved.all()


def test_a_snapshot_outlives_the_shapes_that_the_world_has_dropped():
    world = ep.World()
    floor(world)
    ball = body(world, ep.Sphere(0.3), (0, 0.3, 0))
    snapshot, start = world.snapshot(), world.state_hash()
    for index in range(300):
        ball.add(ep.Collider(ep.Box((1 + index, 1, 1))))
    world.restore(snapshot)
    assert (ball.collider.shape, world.state_hash()) == (ep.Sphere(0.3), start)


def test_what_belongs_to_the_machine_stays():
    client = ep.World(threads=2)
    client.predicting = True
    client.restore(ep.World(dt=0.01).snapshot())
    assert (client.predicting, client.settings.threads, client.settings.dt) == (True, 2, 0.01)


def test_data_keeps_its_types():
    world = ep.World()
    friend, gone = world.spawn(name="friend"), world.spawn(name="gone")
    data = {"a": (1, 2.5, None), 3: {b"\xff", True}, "s": CUBE, "n": np.float32(2), "\ud800": [float("inf"), 10**30]}
    data["empty"] = np.str_("")
    world.spawn(name="it", data=[data, np.arange(6).reshape(2, 3), friend, gone])
    world.despawn(gone)
    other = ep.World.from_snapshot(world.snapshot())
    plain, array, living, dead = other["it"].data
    assert (
        repr(plain[3]) in ("{b'\\xff', True}", "{True, b'\\xff'}") and plain == data and type(plain["n"]) is np.float32
    )
    assert (
        array.tolist() == [[0, 1, 2], [3, 4, 5]]
        and living is other["friend"]
        and (dead.alive, dead.name) == (False, "gone")
    )


def test_data_that_cannot_be_stored_is_named_and_can_be_left_out():
    world, sprite = ep.World(), Path("sprite")
    entity = world.spawn(name="hero", data={"looks": [sprite]})
    with pytest.raises(
        TypeError, match=r"Entity\(1, 'hero'\).data.looks\[0\]: .*Path cannot be stored; give data=False"
    ):
        world.snapshot()
    snapshot = world.snapshot(data=False)
    world.despawn(entity)
    world.restore(snapshot)
    assert entity.data["looks"][0] is sprite
    entity.data["looks"] = entity.data
    with pytest.raises(ValueError, match="holds itself"):
        world.snapshot()


def lift(forces):
    forces[:, 1] += 1e4


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_has_the_systems_any_data_and_its_own_entities(clone):
    world = ep.World()
    ball = body(world, BALL)
    ball.data = {"path": Path("sprite"), "self": ball}
    world.scheduler.add(lift)
    world.scheduler.add(lift, name="last", after=world.scheduler.stages[-1])
    other, twin = clone((world, ball))
    assert twin is other[ball.id] is twin.data["self"] and twin.data["path"] == Path("sprite")
    assert other.scheduler.stages == world.scheduler.stages
    other.step(10)
    assert ball.transform.position[1] == 0 < twin.transform.position[1]
    world.step(10)
    assert world.state_hash() == other.state_hash()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_what_a_world_hands_out_belongs_to_its_copy(clone):
    world, names = ep.World(), ("settings", "bodies", "clip", "scheduler", "profile", "arrays", "time_groups")
    ball, health = body(world, BALL), world.register_array("health", int, default=100)
    ball.data = health
    twin, *facets, other = clone([health, *(getattr(world, name) for name in names), world])
    assert all(facet is getattr(other, name) for facet, name in zip(facets, names, strict=True))
    twin[ball.id] = 5
    assert (health[ball], other.arrays["health"][ball.id], other[ball.id].data) == (100, 5, twin)


def test_damaged_bytes_are_refused_and_change_nothing(history):
    snapshot, world, rng = history[1], town(), np.random.default_rng(0)
    before = world.snapshot()
    for trial in range(300):
        damaged, at = bytearray(snapshot), int(rng.integers(200 if trial % 2 else len(snapshot)))
        flipped = bytes([damaged[at] ^ 1 << trial % 8])
        damaged[at : [at + 1, at + 9, None, at][trial % 4]] = [flipped, b"", b"", b"\0"][trial % 4]
        with pytest.raises(ValueError, match=r"^snapshot: (it is damaged|these bytes are not)"):
            world.restore(damaged)
    with pytest.raises(ValueError, match="not a snapshot"):
        world.restore(pickle.dumps(world))
    with pytest.raises(TypeError, match="must be the bytes"):
        world.restore("saved.bin")
    with pytest.raises(ValueError, match="makes no sense"):
        world.restore(container.pack([b"{}"] * 3))
    assert world.snapshot() == before


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    monkeypatch.setattr(container, "VERSION", container.VERSION + 1)
    snapshot = ep.World().snapshot()
    monkeypatch.undo()
    with pytest.raises(ValueError, match=rf"format version {container.VERSION + 1}.*upgrade"):
        ep.World.from_snapshot(snapshot)


def test_a_system_cannot_take_a_snapshot_of_half_a_step():
    world = ep.World()
    world.scheduler.add(lambda world: world.snapshot(), name="saver")
    with pytest.raises(RuntimeError, match="middle of a step"):
        world.step()


def test_a_release_with_other_layouts_opens_it_whole(history):
    """The writer's colliders lacked a field and had one that is gone, and its working tables were different."""
    (_, sections), original = container.unpack(history[1]), ep.World.from_snapshot(history[1])
    described = json.loads(bytes(sections[0]))
    names = described["tables"]["colliders"]["names"]
    names[names.index("density")], described["working"] = "forgotten", "other"
    world = ep.World.from_snapshot(container.pack([json.dumps(described).encode(), *sections[1:]]))
    assert (world.time, world["walker"].data, len(world)) == (original.time, {"lives": 3}, len(original))
    for old, new in zip(original, world, strict=True):
        for key in ("transform", "velocity", "collider", "rigid_body", "team", "mover", "area", "character", "joint"):
            assert repr(getattr(old, key)) == repr(getattr(new, key))
    play(world, 120)
    play(original, 120)
    check_world(world)
    for name in ("door", "handle", "walker"):
        assert world[name].transform.position == pytest.approx(original[name].transform.position, abs=1e-3)
