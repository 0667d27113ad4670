"""Run by `test_extension`."""

import copy
import importlib
import json
import pickle
import subprocess
import sys

import esper
import jsonschema
import pytest

import ecs_physics as ep
from tests.support.building import BALL, G, body, fixed, floor, height
from tests.support.invariants import check_world
from tests.support.town import town

EARLIER, PROCESSOR = town(), ep.PhysicsProcessor()  # made before the registration
EARLIER.step(30)
HASH, SNAPSHOT = EARLIER.state_hash(), EARLIER.snapshot()
tethers = importlib.import_module("tests.extension.tethers")
Tether, Battery = tethers.Tether, tethers.Battery


def hanging(world=None, count=1):
    world = world or ep.World()
    for index in range(count):
        hook = fixed(world, ep.Sphere(0.1), (3 * index, 30, 0))
        weight = world.spawn(
            ep.Transform((3 * index, 29, 0)), ep.RigidBody(mass=5), ep.Collider(BALL), Battery(charge=7)
        )
        tether = world.spawn(Tether(a=hook, b=weight, length=2), name=f"tether {index}")
    return world, weight, tether


@pytest.mark.parametrize("count", [1, 40])
def test_it_holds_a_weight_with_that_weights_force_and_then_sleeps(count):
    world, weight, tether = hanging(count=count)
    world.step(10)
    assert height(weight) == pytest.approx(29 - G / 2 * (10 / 60) ** 2, abs=0.005)
    assert world._store.state.tethers[tether._slot].substeps == 40
    world.step(110)
    assert (height(weight), tether.tether.tension) == pytest.approx((28, 5 * G), abs=1e-3)
    assert weight.rigid_body.sleeping
    tether.tether.length = 3
    world.step(90)
    assert height(weight) == pytest.approx(27, abs=1e-3)
    world.despawn(tether)
    world.step(30)
    assert height(weight) < 26
    check_world(world)


def test_it_keeps_momentum_and_wakes_the_other_end():
    world = ep.World(gravity=(0, 0, 0))
    a, b = body(world, BALL, rigid={"mass": 1}), body(world, BALL, (2, 0, 0), rigid={"mass": 3})
    world.spawn(Tether(a=a, b=b, length=3))
    world.step(60)
    assert a.rigid_body.sleeping and b.rigid_body.sleeping
    b.velocity.linear = (4, 0, 0)
    world.step(60)
    assert (a.velocity.linear[0], b.velocity.linear[0]) == pytest.approx((3, 3), abs=1e-3)


def test_it_works_with_contacts_in_the_same_substeps():
    world = ep.World()
    floor(world, friction=0.5)
    crate = body(world, ep.Box((1, 1, 1)), (0, 0.5, 0), rigid={"mass": 10}, friction=0.5)
    tractor = body(world, BALL, (3, 0.5, 0), linear=(1, 0, 0), rigid={"kinematic": True})
    tether = world.spawn(Tether(a=crate, b=tractor, length=3))
    world.step(60)
    assert (crate.velocity.linear[0], tether.tether.tension) == pytest.approx((1, 0.5 * 10 * G), rel=0.01)


@pytest.mark.parametrize("way", ["restore", "snapshot", "pickle", "deepcopy"])
def test_a_copy_has_the_same_future(way):
    world, weight, tether = hanging(town())
    weight.velocity.linear = (3, 0, 1)
    world.step(40)
    snapshot, handle = world.snapshot(), tether.tether
    other = {"snapshot": ep.World.from_snapshot(snapshot), "pickle": pickle.loads(pickle.dumps(world))}.get(way)
    other = world if way == "restore" else other or copy.deepcopy(world)
    world.step(60)
    future = world.state_hash()
    if way == "restore":
        weight.remove(Battery)
        world.despawn(handle.a)
        late = world["floor"].add(Battery())
        assert not tether.alive
        world.restore(snapshot)
        assert (tether.tether, world["floor"].battery, late.charge) == (handle, None, 100)
    other.step(60)
    assert (other.state_hash(), other[weight.id].battery.charge) == (future, 7)
    other.despawn(weight.id)
    assert "tether 0" not in other
    other.step()
    check_world(other)


def test_scenes_and_their_schema_know_it(tmp_path):
    world, weight, _ = hanging()
    world.save_scene(tmp_path / "scene.json")
    jsonschema.validate(json.loads((tmp_path / "scene.json").read_text()), ep.scene_schema())
    loaded = ep.load_scene(tmp_path / "scene.json")
    assert loaded.state_hash() == world.state_hash()
    assert (loaded["tether 0"].tether.b, loaded[weight.id].battery.charge) == (weight, 7)
    with pytest.raises(ep.SceneError, match=r"entities\[0\]\.battery\.charge"):
        ep.load_scene({"entities": [{"battery": {"charge": -1}}]})


def test_the_hash_covers_it_and_only_where_it_is_used():
    world, weight, _ = hanging()
    before = world.state_hash()
    weight.battery.charge = 8
    assert world.state_hash() != before
    assert (EARLIER.state_hash(), EARLIER.snapshot()) == (HASH, SNAPSHOT)


def test_a_world_from_before_the_registration_takes_it_up():
    world, weight, _ = hanging(EARLIER)
    world.step(120)
    assert height(weight) == pytest.approx(28, abs=1e-3)
    world.restore(SNAPSHOT)
    assert world.state_hash() == HASH


def test_esper_shows_it_and_takes_it():
    _, weight, tether = hanging(PROCESSOR.world)
    made = esper.create_entity(Battery(charge=3))
    PROCESSOR.process()
    assert esper.component_for_entity(PROCESSOR.esper_id(tether), Tether) is tether.tether
    assert PROCESSOR.entity(made).battery.charge == 3
    esper.remove_component(PROCESSOR.esper_id(weight), Battery)
    PROCESSOR.process()
    assert weight.battery is None


def test_it_takes_memory_only_where_it_is():
    world, _, _ = hanging()
    world.spawn_many(ep.Transform(), count=50_000)
    state = world._store.state
    assert {table.rows.capacity for table in (state.tethers, state.batteries, state.joints, state.characters)} == {16}


def test_bad_uses_are_refused():
    world, weight, tether = hanging()
    with pytest.raises(ValueError, match=r"tether\.a: must be a body"):
        world.spawn(Tether(a=tether, b=weight))
    with pytest.raises(TypeError, match=r"no field 'lenght'.*'length'"):
        Tether(a=weight, b=weight, lenght=2)
    with pytest.raises(TypeError, match="needs the field 'b'"):
        Tether(a=weight)
    with pytest.raises(ValueError, match="give the entity a new Tether"):
        tether.tether.a = weight
    for key, table in (("tether", "other"), ("name", "other"), ("other", "pairs")):
        with pytest.raises(ValueError, match=r"is taken|already"):
            tethers.register(key, tethers.BatteryRow, table=table)(type("Other", (ep.Component,), {}))
    assert not hasattr(ep.Entity, "other")


def test_a_process_without_it_refuses_the_snapshot_by_name():
    program = "import sys, ecs_physics as ep; ep.World.from_snapshot(sys.stdin.buffer.read())"
    done = subprocess.run([sys.executable, "-c", program], input=hanging()[0].snapshot(), capture_output=True)
    assert b"'tethers', of a component that is not registered" in done.stderr
