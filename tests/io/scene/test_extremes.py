"""The engine can drive a value beyond what a user may give. It is still saved, loaded and copied."""

import copy
import json
import pickle

import pytest

import ecs_physics as ep
from ecs_physics.io.documents import limits
from ecs_physics.io.scene import arrays
from tests.support.building import BALL, CUBE, body, weightless
from tests.support.museum import KEYS

EDGE = (1e9 - 1, 0, 0)


def far_mover(world):
    ship = world.spawn(ep.Transform(EDGE), ep.Collider(CUBE), ep.Mover(ep.Constant((1e6, 0, 0))))
    world.step(3)
    return ship


def far_crowd(world):
    """Enough to be read as columns."""
    for _ in range(20):
        body(world, BALL, EDGE, linear=(5, 0, 0)).rigid_body.apply_impulse((1e12, 0, 0))


def fast_child(world):
    hub = world.spawn(ep.Mover(ep.Constant(angular=(0, 50, 0))))
    world.spawn(ep.Transform((1e6, 0, 0)), ep.Team(parent=hub))
    world.step(2)


def child_of_a_teleported_parent(world):
    parent = world.spawn(ep.Transform())
    world.spawn(ep.Transform(EDGE), ep.Team(parent=parent), ep.Collider(BALL))
    parent.transform.position = EDGE


def far_targets(world):
    driven, kinematic = far_mover(world), far_mover(world)
    driven.mover.motion = ep.Driven()
    driven.mover.move_to(rotation=(0, 1, 0, 0))
    kinematic.remove(ep.Mover)
    kinematic.add(ep.RigidBody(kinematic=True)).move_to(rotation=(0, 1, 0, 0))


def driven_across_the_world(world):
    world.spawn(ep.Mover(ep.Driven())).mover.move_to(EDGE)
    world.step()


def huge_loads(world):
    speck = body(world, BALL, rigid={"mass": 1e-12}).rigid_body
    speck.apply_impulse((0, 1e18, 0), EDGE)
    speck.apply_force((0, 1e18, 0), EDGE)


def long_joints(world):
    west, east = body(world, BALL, (-1e9, 0, 0)), body(world, BALL, EDGE)
    world.spawn(ep.Joint("distance", west, east))
    world.spawn(ep.Joint("ball", west, east))
    world.spawn(ep.Joint("ball", far_mover(world)))


def carried_character(world):
    deck = world.spawn(ep.Transform(EDGE), ep.Collider(ep.Box((9, 1, 9))), ep.Mover(ep.Constant((60, 0, 0))))
    world.spawn(ep.Transform((1e9 - 1, 1.4, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(), ep.Team(deck))
    world.step(5)


def crouched_over_the_edge(world):
    world.spawn(ep.Transform((0, -1e9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(crouch=True))


CASES = pytest.mark.parametrize(
    "build",
    [
        far_mover,
        far_crowd,
        fast_child,
        child_of_a_teleported_parent,
        far_targets,
        driven_across_the_world,
        huge_loads,
        long_joints,
        carried_character,
        crouched_over_the_edge,
    ],
)


def saved(world, path):
    world.save_scene(path)
    return json.loads(path.read_text())


@CASES
def test_it_loads_whole_and_can_be_stepped(build, tmp_path):
    build(world := weightless())
    first = saved(world, tmp_path / "first.json")
    loaded = ep.load_scene(tmp_path / "first.json")
    again = saved(loaded, tmp_path / "again.json")
    for entity in (*first["entities"], *again["entities"]):
        entity["resume"] = {key: value for key, value in entity.get("resume", {}).items() if key != "edited"}
    assert again == first
    assert len(weightless().spawn_scene(tmp_path / "first.json")) == len(world)
    world.step(2)
    loaded.step(2)
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, rel=1e-9)


@CASES
def test_its_components_can_be_copied(build):
    build(world := weightless())
    for entity in world:
        for handle in filter(None, (getattr(entity, key) for key in KEYS)):
            assert repr(pickle.loads(pickle.dumps(handle))) == repr(copy.deepcopy(handle))
        if entity.transform:
            assert copy.copy(entity.transform).position.tolist() == entity.transform.position.tolist()
            assert entity.transform.interpolated.position == pytest.approx(entity.transform.position)


def test_users_are_still_held_to_the_ranges(tmp_path):
    ship = far_mover(world := weightless())
    document = saved(world, tmp_path / "far.json")
    ep.load_scene(document)
    with pytest.raises(ValueError, match=r"position\[0\]: must be a number from -1e\+09"):
        ship.transform.position = (2e9, 0, 0)
    with pytest.raises(ep.SceneError, match=r"position\[0\]: must be a number from -1e\+09"):
        ep.load_scene({"entities": document["entities"]})
    document["entities"][0]["transform"]["position"][0] = 1e300
    with pytest.raises(ep.SceneError, match=r"position\[0\]: must be a number from -1e\+18"):
        ep.load_scene(document)


def test_a_world_that_would_not_load_is_not_saved(tmp_path, monkeypatch):
    world = weightless()
    entity = world.spawn(ep.Collider(ep.Compound([ep.Child(BALL), ep.Child(CUBE)])), data={1: "a", "1": "b"})
    world.register_array("heat", shape=4)
    with pytest.raises(ValueError, match=r"Entity\(1\) cannot be saved.*given twice"):
        world.save_scene(tmp_path / "saved.json")
    entity.data = None
    for module, limit, cause in ((limits, "MOST_PARTS", "compounds"), (arrays, "_MOST_BYTES", "arrays")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 1)
            with pytest.raises(ValueError, match=f"cannot be saved: .*{cause}.*snapshot"):
                world.save_scene(tmp_path / "saved.json")
    assert not list(tmp_path.iterdir())
