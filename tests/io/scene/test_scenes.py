"""Scene files: loading, saving, errors and the schema."""

import copy
import json
import os
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body

SAMPLE = Path(__file__).parents[1] / "samples" / "scene_version_1.json"
TEXT = SAMPLE.read_text(encoding="utf-8")
VALIDATOR = jsonschema.Draft202012Validator(ep.scene_schema())
SPHERE = {"type": "sphere", "radius": 0.5}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "level.json"


def plain(holder, names):
    return {name: np.asarray(getattr(holder, name)).tolist() for name in names}


def test_the_version_1_sample_reads_as_it_always_has():
    world, document = ep.load_scene(SAMPLE), json.loads(TEXT)
    hammer, tag, lift, written = world["hammer"], world["tag"], world["lift"], document["entities"][2]
    assert (world.time, world.step_count, world.layers) == (2.5, 250, {"ground": 0, "props": 3})
    assert plain(world.settings, document["settings"]) == document["settings"]
    assert [entity.id for entity in world] == [7, 8, 9, 10, *range(100, 106)]
    assert (hammer.data, world[105].data, world[105].transform) == (written["data"], "no name and no components", None)
    assert [*hammer.transform.position, *hammer.transform.rotation] == pytest.approx([1, 2, 3, 0, 0, 0.6, 0.8])
    assert plain(hammer.velocity, written["velocity"]) == written["velocity"]
    inertia = {"inertia": np.diag([2, 3, 4]).tolist()}
    assert plain(hammer.rigid_body, written["rigid_body"]) == written["rigid_body"] | inertia
    tool = ep.Compound([ep.Child(ep.Box((1, 0.5, 0.25)), (0, 1, 0), (0, 1, 0, 0)), ep.Capsule(0.25, 2)])
    resolved = {"shape": tool, "layer": 8, "owner": lift}
    assert plain(hammer.collider, written["collider"]) == written["collider"] | resolved
    assert (tag.team.parent, tag.team.oriented, tag.team.solid_for_team) == (hammer, False, True)
    assert (tag.transform.position.tolist(), tag.collider.shape) == ([1, 2, 6], ep.Sphere(0.125))
    assert (lift.team.chain, lift.rigid_body.kinematic) == ([hammer, tag, lift], True)
    assert (lift.collider.shape, world["ground"].collider.shape) == (ep.Cylinder(1, 0.5), ep.Plane((0, 0, 1)))
    cones = [world[f"cone.{number}"] for number in range(4)]
    assert [cone.transform.position.tolist() for cone in cones] == [[-9, 0, 1], [-9, 0, 5], [-6, 0, 1], [-6, 0, 5]]
    assert {(cone.collider.shape, cone.collider.enabled) for cone in cones} == {(ep.Cone(0.5, 1), False)}
    assert world["rock"].rigid_body.mass == pytest.approx(1000 / 6)
    assert world["rock"].rigid_body.inertia[0, 1] == 1


def test_the_schema_is_one_and_accepts_the_sample():
    jsonschema.Draft202012Validator.check_schema(ep.scene_schema())
    assert VALIDATOR.is_valid(json.loads(TEXT))


@pytest.mark.parametrize("steps", [0, 40])
@pytest.mark.parametrize("name", [*ep.bundled_scenes(), "sample"])
def test_a_saved_scene_is_valid_and_loads_as_the_same_world(name, steps, path):
    source = ep.bundled_scenes().get(name, SAMPLE)
    world = ep.load_scene(source, sleep=False)
    world.step(steps)
    world.save_scene(path)
    saved, loaded = path.read_bytes(), ep.load_scene(path)
    VALIDATOR.validate(json.loads(saved if steps or source.suffix != ".json" else source.read_bytes()))
    assert (loaded.time, repr(loaded.settings), loaded.layers) == (world.time, repr(world.settings), world.layers)
    assert [(each.id, each.name, each.data) for each in loaded] == [(each.id, each.name, each.data) for each in world]
    for column in ("positions", "rotations", "linear_velocities", "angular_velocities", "masses"):
        np.testing.assert_allclose(getattr(loaded.bodies, column), getattr(world.bodies, column), atol=1e-12)
    if not steps:
        assert loaded.state_hash() == world.state_hash()
        loaded.save_scene(path)
        assert path.read_bytes() == saved


def test_saving_keeps_dead_ids_dead_and_drops_references_to_them(path):
    world = ep.World()
    bullet, shooter = body(world, BALL), body(world, CUBE)
    bullet.collider.owner = shooter
    world.despawn(shooter)
    world.save_scene(path)
    loaded = ep.load_scene(path)
    assert loaded[bullet.id].collider.owner is None
    assert loaded.spawn().id > shooter.id


def test_an_empty_world_saves(path):
    ep.World().save_scene(path)
    assert ep.load_scene(path).state_hash() == ep.World().state_hash()


def test_a_failed_save_keeps_the_old_file(path):
    path.write_text("old")
    world = ep.World()
    world.spawn(name="chest", data={1j})
    with pytest.raises(ValueError, match=r"chest.*not JSON"):
        world.save_scene(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])
    with pytest.raises(FileNotFoundError, match=r"missing.+level\.json"):
        ep.World().save_scene(path.parent / "missing" / path.name)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_saving_keeps_a_files_permissions(path):
    path.touch(0o600)
    ep.World().save_scene(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_keywords_override_settings_and_a_dict_is_left_as_it_is():
    document = json.loads(TEXT)
    world = ep.load_scene(document, substeps=2)
    world["hammer"].data["uses"].clear()
    assert (world.settings.substeps, world.settings.iterations) == (2, 2)
    assert document == json.loads(TEXT)


def test_each_repeat_has_its_own_data():
    world = ep.load_scene({"entities": [{"data": [], "repeat": {"count": [2, 1, 1], "spacing": [1, 0, 0]}}]})
    world[1].data.append("hit")
    assert world[2].data == []


def test_a_scene_spawns_twice_with_its_own_references():
    world = ep.World(layers={"ground": 0, "props": 3})
    first = world.spawn_scene(SAMPLE, prefix="a.")
    second = world.spawn_scene(SAMPLE, position=(100, 0, 0), prefix="b.")
    assert list(world) == first + second
    assert (world["b.tag"].team.parent, world["b.hammer"].collider.owner) == (world["b.hammer"], world["b.lift"])
    assert world["b.cone.3"].transform.position.tolist() == [94, 0, 5]
    assert world["b.ground"].transform.position.tolist() == [100, 0, 0]
    assert (world.time, world.settings.substeps) == (0, 4)


def test_a_spawned_scene_may_name_the_worlds_entities_and_layers():
    world = ep.World(layers=["ground", "hats"])
    head = world.spawn(ep.Transform(), name="head")
    entry = {"team": {"parent": "head"}, "collider": {"shape": SPHERE, "layer": ["hats"]}}
    (hat,) = world.spawn_scene({"entities": [entry]}, prefix="my.")
    assert (hat.team.parent, hat.collider.layer) == (head, 2)


def test_a_spawned_scenes_layer_names_mean_the_worlds_layers():
    world = ep.World(layers=["ground", "hats"])
    scene = {"layers": ["hats"], "entities": [{"collider": {"shape": SPHERE, "layer": ["hats"]}}]}
    assert world.spawn_scene(scene)[0].collider.layer == 1 << world.layers["hats"]


def one(**entity):
    return {"entities": [{"name": "first"}, entity]}


MALFORMED = [
    ({}, "", "'entities' is missing"),
    ({"entites": []}, "entites", "did you mean 'entities'"),
    ({"entities": {}}, "entities", "must be a list"),
    ({"entities": [3]}, "entities[0]", "must be an object"),
    ({"version": 2, "news": 1}, "version", "upgrade"),
    ({"entities": [], "settings": {"substep": 1}}, "settings.substep", "did you mean 'substeps'"),
    ({"entities": [], "settings": {"dt": 0}}, "settings.dt", "positive"),
    ({"entities": [], "layers": {"sky": 32}}, "layers.sky", "0 to 31"),
    ({"entities": [], "shapes": {"a": {"type": "box", "size": [1, -1, 1]}}}, "shapes.a.size[1]", "positive"),
    (one(rigidbody={}), "entities[1].rigidbody", "did you mean 'rigid_body'"),
    (one(rigid_body={"mas": 1}), "entities[1].rigid_body.mas", "did you mean 'mass'"),
    (one(rigid_body={"mass": "1"}), "entities[1].rigid_body.mass", "must be a number"),
    (one(rigid_body={"mass": [1]}), "entities[1].rigid_body.mass", "one value"),
    (one(transform={"position": [1, 2]}), "entities[1].transform.position", "3 numbers"),
    (one(collider={}), "entities[1].collider", "'shape' is missing"),
    (one(collider={"shape": {"type": "spere"}}), "entities[1].collider.shape.type", "did you mean 'sphere'"),
    (one(repeat={"count": [1, 0, 1], "spacing": [1, 1, 1]}), "entities[1].repeat.count[1]", "from 1"),
]
MEANINGLESS = [
    (one(name="first"), "entities[1].name", "is taken"),
    (one(transform={"rotation": [0, 0, 0, 0]}), "entities[1].transform.rotation", "zero"),
    (one(team={"parent": "frist"}), "entities[1].team.parent", "did you mean 'first'"),
    (one(name="loop", team={"parent": "loop"}), "entities[1].team.parent", "itself"),
    (one(collider={"shape": "crate"}), "entities[1].collider.shape", "no shape is named"),
    (one(collider={"shape": SPHERE, "mask": ["sky"]}), "entities[1].collider.mask", "no layer is named"),
    (one(collider={"shape": SPHERE, "owner": 5}), "entities[1].collider.owner", "id 5"),
    (one(repeat={"count": [9999] * 3, "spacing": [1, 1, 1]}), "entities[1]", "at most"),
    ({"entities": [{"id": 1}, {"id": 1}]}, "entities[1].id", "more than one"),
    ({"entities": [], "shapes": {"a": "a"}}, "shapes.a", "contains itself"),
]


@pytest.mark.parametrize(("document", "place", "cause"), MALFORMED + MEANINGLESS)
def test_an_error_names_the_file_the_path_and_the_cause(document, place, cause, path):
    path.write_text(json.dumps(document))
    with pytest.raises(ep.SceneError) as caught:
        ep.load_scene(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.path) == (str(path), place)
    assert cause in error.cause
    assert str(error).startswith(f"{path}: {place}")
    assert VALIDATOR.is_valid(document) == ((document, place, cause) in MEANINGLESS)


def places_in(value, place=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*place, key)
            yield from places_in(item, (*place, key))


def test_any_wrong_value_anywhere_is_a_scene_error_or_else_runs():
    sample, random, refusals = json.loads(TEXT), np.random.default_rng(1), 0
    wrong = [None, True, -1, 0, 10**30, float("nan"), "", "hammer", [], {}, [[]], [None] * 3, [[1, 2, 3]] * 3]
    for *parents, last in places_in(sample):
        for choice in random.choice(len(wrong), 3, replace=False):
            holder = document = copy.deepcopy(sample)
            for key in parents:
                holder = holder[key]
            holder[last] = wrong[choice]
            try:
                world = ep.load_scene(document)
            except ep.SceneError as error:
                refusals += 1
                assert error.path, error
            else:
                world.step()
                assert np.isfinite(world.bodies.positions).all(), (parents, last)
    assert refusals > 400


COMMENTED = '// a "level\n' + TEXT.replace('"version": 1,', '"version": /* one,\n // */ 1, // it\'s /* so') + "// end"
TRAILING = TEXT.replace("[1, 2, 3]", "[1, 2, 3 , ]").replace('components"}', 'components",}, // last')
SAVED_AS = {
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "comments": COMMENTED.encode(),
    "trailing commas": TRAILING.encode(),
    "CR": COMMENTED.replace("\n", "\r").encode(),
    "CRLF": COMMENTED.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(form, path):
    path.write_bytes(SAVED_AS[form])
    world, clean = ep.load_scene(path), ep.load_scene(SAMPLE)
    assert (world.state_hash(), world["hammer"].data) == (clean.state_hash(), clean["hammer"].data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"[]", "must be an object"),
        ('{ /* é\r\n */ "a": [1,], // b\r\n /* c */ oops}'.encode("utf-16"), "line 3, column 10"),
        (b'{"entities": [,]}', "line 1, column 15"),
        (b'{"entities": [{},,]}', "line 1, column 18"),
        (b'{"entities": []\n /* open }', "line 2, column 2: this comment is never closed"),
        (b'{"entities": [{"name": "a', "line 1, column 24: unterminated string$"),
        (b'{\n"entities": [{"name": "caf\xe9"}]}', "line 2 is not UTF-8"),
        (b'{"entities": [{"name": "a", "name": "b"},]}', r"entities\[0\]\.name: this key is given twice"),
        (b'{"entities": [{"rigid_body": {"mass": NaN}}]}', "mass: must be a finite"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_file_that_cannot_be_parsed(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ep.SceneError, match=message):
        ep.load_scene(path)


def test_a_scene_that_is_not_there(tmp_path):
    for source, message in (("bonce", "did you mean 'bounce'"), ("no.json", "no such file"), (tmp_path, "be read")):
        with pytest.raises(ep.SceneError, match=message):
            ep.load_scene(source)
