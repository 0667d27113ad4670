"""What earlier releases stored opens whole. Add samples for each new format version, and never rewrite one."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import ecs_physics as ep
from tests.support import horde, museum
from tests.support.invariants import check_world
from tests.support.town import play

SAMPLES = Path(__file__).parent / "samples"
VERSIONS = pytest.mark.parametrize("version", [1, 2])


def opened(path):
    stored = path.read_bytes()
    return pickle.loads(stored) if path.suffix == ".pickle" else ep.World.from_snapshot(stored)


def expected(version):
    return json.loads((SAMPLES / "museum" / f"version_{version}.expected.json").read_text())


def check_future(world, wanted):
    """Another release gives other bits. The first had the beads and the motor's bob in a softer solver.

    It also let the contacts of a rolling compound lag behind it.
    """
    future = museum.future(world)
    wider = {"solid 6": 0.02, "bob 1": 0.2} | {f"bead {link}": 0.2 for link in range(4)}
    leeway = [wider.get(world[each].name, 1e-3) for each in world.bodies.ids]
    assert future["events"] == wanted["events"]
    assert (abs(np.subtract(future["positions"], wanted["positions"])).max(axis=1) < leeway).all()


@VERSIONS
@pytest.mark.parametrize("form", ["snapshot", "pickle"])
def test_a_world_with_every_component_opens_whole_and_goes_on_as_it_would_have(version, form):
    world, wanted = opened(SAMPLES / "museum" / f"version_{version}.{form}"), expected(version)
    assert (world.state_hash(), world.time, world.alpha) == (wanted["hash"], wanted["time"], wanted["alpha"])
    assert museum.described(world) == wanted["entities"]
    check_future(world, wanted["future"])
    check_world(world)


@VERSIONS
def test_it_can_be_restored_over_a_running_world_and_stored_again(version):
    world = ep.load_scene("ragdolls")
    world.step(20)
    world.restore((SAMPLES / "museum" / f"version_{version}.snapshot").read_bytes())
    fresh = opened(SAMPLES / "museum" / f"version_{version}.snapshot")
    assert museum.future(ep.World.from_snapshot(world.snapshot())) == museum.future(fresh)


def test_a_saved_scene_with_every_component_opens_whole():
    world, wanted = ep.load_scene(SAMPLES / "museum" / "version_1.scene.json"), expected(1)["scene"]
    assert world.state_hash() == wanted["hash"]
    check_future(world, wanted["future"])


def test_pickles_of_components_shapes_and_results_open_whole():
    values = pickle.loads((SAMPLES / "museum" / "version_1.values.pickle").read_bytes())
    gained = r", (speed=0.0, part_a=0, part_b=0, material_a=None, material_b=None|material=None)"
    texts = {name: re.sub(gained, "", repr(value)) for name, value in values.items()}
    assert {name: re.sub(r"(force=[^,]*), part=0", r"\1", text) for name, text in texts.items()} == expected(1)[
        "values"
    ]


@pytest.mark.parametrize("form", ["snapshot", "pickle"])
@pytest.mark.parametrize("name", ["version_1", "version_1_first"])
def test_the_town_opens_whole(name, form):
    world = opened(SAMPLES / "town" / f"{name}.{form}")
    wanted = json.loads((SAMPLES / "town" / f"{name}.json").read_text())
    assert (world.step_count, world["walker"].data, world.arrays["heat"]["shot 50"]) == (90, {"lives": 3}, 50)
    assert world.bodies.positions.tolist() == wanted["positions"]
    assert world.bodies.linear_velocities.tolist() == wanted["velocities"]
    assert (world["door"].mover.progress, world["handle"].team.parent.name) == (wanted["progress"], "door")
    assert sum(entity.joint is not None for entity in world) == 7
    play(world, 100)
    check_world(world)


def test_motions_that_were_pickled_by_position_open_whole():
    door, swing, plain, detached, live = opened(SAMPLES / "motions" / "version_1.pickle")
    ramps = {"accel_time": 1, "decel_time": 2}
    assert door == ep.Binary(offset=(1, 2, 3), turn=(0, 0.5, 0), duration=4, wait=3, autostart=True, **ramps)
    assert swing == ep.Oscillate(offset=(1, 0, 0), turn=(0, 0, 0.25), period=2, phase=0.5)
    assert plain == ep.Binary(duration=1)
    assert (detached.motion, detached.clip, live.motion, live.on_blocked) == (door, True, swing, "crush")


def test_a_saved_scene_with_values_beyond_their_ranges_opens_whole():
    world = ep.load_scene(SAMPLES / "far" / "version_1.scene.json")
    assert world["ship"].transform.position[0] == 1_000_001_999
    assert world["rim"].velocity.linear[2] == -9677913.846164236
    world.step()
    assert world["ship"].transform.position[0] == pytest.approx(1_000_002_999, abs=1e-3)


@pytest.mark.parametrize("name", ["version_2.snapshot", "version_2.pickle", "version_1.scene.json"])
def test_users_components_open_whole(name):
    path, wanted = SAMPLES / "horde" / name, json.loads((SAMPLES / "horde" / "expected.json").read_text())
    world = ep.load_scene(path) if path.suffix == ".json" else opened(path)
    assert (horde.described(world), world.state_hash()) == (wanted["entities"], wanted["hash"])
    assert isinstance(world["hat"].get("health"), horde.Health) == (path.suffix == ".pickle")
    assert world["hat"].get(horde.Health).dead
    world.step(10)
    check_world(world)


def test_pickles_of_users_components_and_stand_ins_open_whole():
    health, brain = opened(SAMPLES / "horde" / "values.pickle")
    assert (health.dead, brain.leader, brain.grid.tolist()) == (True, None, [[1, 2], [3, 4]])


@pytest.mark.parametrize("name", ["version_1.scene.json", "version_2.snapshot", "version_2.pickle"])
def test_the_arena_opens_whole(name):
    """It has materials, edited and scaled shapes, a one-way shelf and a flying character."""
    path = SAMPLES / "arena" / name
    world = ep.load_scene(path) if path.suffix == ".json" else opened(path)
    assert path.suffix == ".json" or world.state_hash() == "a8ca2c2b6de065d33a6b5d083d5f70e0"
    assert world["hammer"].rigid_body.mass == pytest.approx(500 + 3000 * np.pi / 6)
    below = [world.raycast((x, 2.5, z), (0, -1, 0)) for x, z in ((-2, -2), (-6, 2), (4, 6), (2, 6))]
    assert [hit.material for hit in below] == [ep.Material("ice", friction=0.05), "grass", "brick", "grass"]
    assert world.raycast((6, 9, -6), (0, -1, 0)) is None
    assert world.raycast((0, 9, 6), (0, -1, 0), mask=["glass"]).part == 3
    world.step(120)
    assert world["hammer"].contacts[0].material == "wood"
    assert world["swimmer"].velocity.linear == pytest.approx((0, 1, 0))


@pytest.mark.parametrize("name", ["version_1.scene.json", "version_2.snapshot", "version_2.pickle"])
def test_a_car_a_tank_and_a_bike_open_whole_and_drive_on(name):
    path = SAMPLES / "traffic" / name
    world = ep.load_scene(path) if path.suffix == ".json" else opened(path)
    assert path.suffix == ".json" or world.state_hash() == "0aa330a1ce8eb3db86749aa6e9324850"
    vehicles = world.query(ep.Vehicle)[ep.Vehicle]
    assert (vehicles.gear.tolist(), vehicles.wheels.count.tolist()) == ([1, 3, 1], [4, 10, 2])
    assert vehicles.wheels.spin[:, 0] == pytest.approx([28.78274373, 18.1526351, 32.34047572])
    world.step(60)
    assert vehicles.speed == pytest.approx([13.49, 9.32, 13.12], rel=0.02)


@pytest.mark.parametrize("name", ["version_1.scene.json", "version_2.snapshot", "version_2.pickle"])
def test_soft_bodies_open_whole(name):
    path = SAMPLES / "laundry" / name
    world = ep.load_scene(path) if path.suffix == ".json" else opened(path)
    stored = json.loads((SAMPLES / "laundry" / "version_1.scene.json").read_text(encoding="utf-8"))["entities"]
    for entry in stored[1:]:
        for field, value in entry["soft_body"].items():
            if field != "attachments":
                assert getattr(world[entry["id"]].soft_body, field) == pytest.approx(np.array(value), abs=1e-6)
    world.step(60)
    assert np.linalg.norm(world["bob"].transform.position) == pytest.approx(1.1, abs=0.05)
