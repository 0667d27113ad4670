"""Each short way gives what the long one does. Values that are not plain, and deferring, force the long one."""

import random

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.horde import Brain

BOX, BALL = ep.Box((1, 1, 1)), ep.Sphere(0.7)
MOTOR = ep.Motor(speed=2, max_force=50)
EDITS = [
    *(("crate", "collider", *each) for each in [("layer", ["b"]), ("mask", 3), ("owner", "door"), ("shape", BALL)]),
    *(("crate", "rigid_body", *each) for each in [("lock", ["rx", "y"]), ("kinematic", True), ("inertia", (1, 2, 2))]),
    *(("door", "mover", *each) for each in [("on_blocked", "crush"), ("time_group", "slow"), ("direction", 1)]),
    *(("hinge", "joint", *each) for each in [("motor", MOTOR), ("spring", ep.Spring(3)), ("limits", (0.1, 1))]),
    *(("hinge", "joint", *each) for each in [("limits", None), ("collide", True), ("break_force", 1e-3)]),
    *(("hinge", "joint", *each) for each in [("frame_a", ep.Frame((0, 1, 0))), ("frame_b", None)]),
    *(("rod", "joint", "length", each) for each in (2.5, None)),
    ("free", "joint", "axes", {"x": ep.Axis((0, 1), MOTOR), "rz": ep.Axis(spring=ep.Spring(1, 2))}),
    *(("pool", "area", *each) for each in [("gravity", 3.0), ("gravity", (1, 2, 3)), ("mode", "combine")]),
    *(("crate", "brain", *each) for each in [("target", "door"), ("span", (1, 2)), ("grid", [[1, 2], [3, 2**62]])]),
]


def yard():
    world = ep.World(layers=["a", "b"], time_groups={"slow": 0.5})
    world.spawn(ep.Collider(ep.Plane()))
    crates = [
        world.spawn(ep.Transform((2 * x, 0.5, 0)), ep.RigidBody(), ep.Collider(BOX, layer=1 + x % 3), name=name)
        for x, name in enumerate(["crate", *"bcdefg"])
    ]
    crates[0].add(Brain(1, None))
    world.spawn(ep.Joint("hinge", *crates[1:3], limits=(-1, 1)), name="hinge")
    world.spawn(ep.Joint("distance", *crates[3:5], length=2.001), name="rod")
    world.spawn(ep.Joint("six_dof", crates[5]), name="free")
    swing = ep.Binary(offset=(0, 2, 0), turn=(0, 1, 0), duration=1)
    world.spawn(ep.Transform((0, 3, 5)), ep.Mover(swing), ep.Collider(BOX), name="door")
    world.spawn(ep.Transform((1, 3, 5)), ep.Team("door"), name="handle")
    world.spawn(ep.Transform((1, 4, 5)), ep.Team("handle", oriented=False), name="tag")
    world.spawn(ep.Transform((1, 0, 0)), ep.Collider(ep.Box((4, 4, 4))), ep.Area(), name="pool")
    world.step(90)
    return world


@pytest.fixture(scope="module")
def resting():
    return yard().snapshot()


def plain(value):
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray):
        assert not value.flags.writeable
        return value.tolist()
    if isinstance(value, ep.Hit | ep.Touch | ep.Trace):
        return type(value), [plain(getattr(value, name)) for name in dir(value) if not name.startswith("_")]
    return value


@pytest.mark.parametrize(("name", "key", "field", "value"), EDITS)
def test_a_handle_writes_what_a_column_does(resting, name, key, field, value):
    short, long = ep.World.from_snapshot(resting), ep.World.from_snapshot(resting)
    handles = [world[name].get(key) for world in (short, long)]
    setattr(handles[0], field, value)
    setattr(long.select([name])[type(handles[1])], field, value)
    assert plain(getattr(handles[0], field)) == plain(getattr(handles[1], field))
    assert short.state_hash() == long.state_hash() != ep.World.from_snapshot(resting).state_hash()
    for world in (short, long):
        world.step(5)
    assert short.state_hash() == long.state_hash()


def test_a_team_follows_one_teleport_as_it_does_many(resting):
    short, long = ep.World.from_snapshot(resting), ep.World.from_snapshot(resting)
    for name in ("door", "handle"):
        short[name].transform.rotation = long.select([name])[ep.Transform].rotation = (0.1, 0.2, 0.3, 0.9)
    assert short.state_hash() == long.state_hash()


def test_move_to_takes_plain_and_other_sequences_alike():
    hashes = set()
    for given in (tuple, lambda numbers: np.array(numbers, np.float32)):
        world = ep.World()
        for each in (ep.RigidBody(kinematic=True), ep.Mover(ep.Driven())):
            world.spawn(each)
            for x in range(3):
                each.move_to(given((x, 1, 2)))
                each.move_to(rotation=given((x, 0, 0, 2)))
                world.step()
            with pytest.raises(ValueError, match=r"move_to\.rotation: the quaternion must not be zero"):
                each.move_to((9, 9, 9), (0, 0, 0, 0))
        world.step()
        hashes.add(world.state_hash())
    assert len(hashes) == 1


def test_occupants_leave_out_the_despawned(resting):
    world = ep.World.from_snapshot(resting)
    assert [each.name for each in world["pool"].area.occupants] == ["crate", "b"]
    world.despawn("crate")
    assert [each.name for each in world["pool"].area.occupants] == ["b"]


def test_queries_answer_at_once_as_they_do_deferred(resting):
    rng, world = random.Random(1), ep.World.from_snapshot(resting)
    clip, asked = world.clip, []

    def near():
        return rng.uniform(-1, 13), rng.uniform(0, 2), rng.uniform(-1, 1)

    ignores = (None, "b", 2, world["c"], ["crate", world["d"], 3], (), ["e"] * 20)
    for _ in range(60):
        keywords = {"mask": rng.choice((ep.ALL, 2, "a", ["a", "b"], [])), "ignore": rng.choice(ignores)}
        keywords |= {"areas": rng.random() < 0.5, "static": rng.random() < 0.8}
        shape, turn = rng.choice((BOX, BALL)), (*near(), 5)
        for query, arguments, more in [
            (world.raycast, (near(), (1, -0.1, 0)), {}),
            (world.raycast_all, (near(), (1, -0.05, 0), 9), {}),
            (clip.translation, (shape, near(), near(), turn), {}),
            (clip.motion, (shape, near(), near(), (0, 1, 1), turn), {}),
            (clip.rotation, (shape, near(), near(), near(), rng.uniform(-8, 8)), {}),
            (clip.contacts, (shape, near(), turn), {"margin": rng.choice((0, 0.5))}),
            (clip.overlaps, (shape, near(), turn), {}),
            (clip.contents, rng.choice(((near(),), (shape, near()))), {}),
        ]:
            asked.append((query(*arguments, **keywords, **more), clip.defer(query, *arguments, **keywords, **more)))
    world.step()
    for answer, deferred in asked:
        assert plain(answer) == plain(deferred.result)


def test_a_crowd_is_found_whole():
    world = ep.World()
    ids = world.spawn_many(ep.Transform(np.outer(np.arange(300), (1e-3, 0, 0))), ep.Collider(BALL)).tolist()
    for _ in range(2):
        assert [each.id for each in world.clip.overlaps(BALL, (0, 0, 0))] == ids
        assert [hit.entity.id for hit in world.raycast_all((-5, 0, 0), (1, 0, 0))] == ids
