"""Scene files as people type them, as programs write them, and past the limits."""

import contextlib
import json
import random
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.io.scene.test_scenes import SAMPLE, SPHERE, TEXT, VALIDATOR
from tests.support.building import rotation_of


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "level.json").write_bytes(text.encode() if isinstance(text, str) else text)
        return ep.load_scene(tmp_path / "level.json")

    return load_text


def with_entity(text):
    return '{"entities": [{' + text + "}]}"


@pytest.mark.parametrize("order", [None, "xyz", "xzy", "yxz", "yzx", "zxy", "zyx"])
def test_euler_degrees_turn_about_the_fixed_axes_in_order(order):
    for degrees in [(0, 90, 0), (180, 0, -180), *np.random.default_rng(1).uniform(-720, 720, (10, 3)).tolist()]:
        given = {"euler_degrees": list(degrees)} | ({"order": order} if order else {})
        document = {"entities": [{"transform": {"rotation": given}}]}
        wanted = Rotation.from_euler(order or "xyz", [degrees["xyz".index(axis)] for axis in order or "xyz"], True)
        for entity in (ep.load_scene(document)[1], ep.World().spawn(ep.Transform(rotation=given))):
            assert (rotation_of(entity) * wanted.inv()).magnitude() < 1e-6
        assert VALIDATOR.is_valid(document)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ('"rigid_body": {"mass": 2}', '"rigid_body": {"mass": 2.0}'),
        ('"id": 5.0, "transform": {"position": [1E2, -0, 1e-1]}', '"id": 5, "transform": {"position": [100, 0, 0.1]}'),
        ('"name": "a" # a note\n', '"name": "a"'),
        ('\xa0"name":\u3000"a\xa0b"', '"name": "a\\u00a0b"'),
        ('"name": "a // b, ] /* c"', '"name": "a \\u002f/ b, \\u005d /\\u002a c"'),
        (r'"data": "C:\levels\new\rock.obj"', r'"data": "C:\\levels\\new\\rock.obj"'),
        ('"name": "戸🚪دروازه"', '"name": ' + json.dumps("戸🚪دروازه")),
    ],
)
def test_what_has_one_meaning_reads_as_the_clean_form(typed, clean, load):
    (got,), (wanted,) = world, reference = load(with_entity(typed)), ep.load_scene(json.loads(with_entity(clean)))
    assert (got.name, got.data, world.state_hash()) == (wanted.name, wanted.data, reference.state_hash())


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ('"rigid_body": {"mass": 1,5}', "line 1, column 41: .*write 1.5, not 1,5"),
        ('"rigid_body": {"mass": "1,5"}', r"entities\[0\].rigid_body.mass: .*point as its decimal mark"),
        ('"transform": {"position": [0, 1,5, 0]}', r"entities\[0\].transform.position: .*decimal mark"),
        ('"transform": {"position": [0, "1,5", 0]}', r"entities\[0\].transform.position: .*decimal mark"),
        ('"transform": {"rotation": [0, 90, 0]}', r"transform.rotation: .*euler_degrees"),
        ('"transform": {"rotation": {"euler": [0, 90, 0]}}', "did you mean 'euler_degrees'"),
        ('"rigid_body": {"mass": 1, "mass": 2}', r"entities\[0\].rigid_body.mass: this key is given twice"),
        ('"rigid_body": {"mass": 5 kg}', "column 41: .*no unit"),
        ('"rigid_body": {"mass": .5}', "column 39: .*as 0.5"),
        ('"rigid_body": {"bullet": True}', "column 41: .*small letters"),
        ('"rigid_body": {"gravity_scale": \u22121}', "column 48: .*hyphen"),
        ('"collider": {"shape": {"type": "\uff22OX"}}', "did you mean 'box'"),
        ('"data": {"a": [NaN]}', r"entities\[0\].data: .*not a JSON number"),
        ("```json", "column 16: .*code fence"),
        ('name: "a"', "column 16: .*key in double quotes"),
        ("\u201cname\u201d: 1", "column 16: .*straight double quotes"),
        ('"name": "\\ud800"', r"entities\[0\].name: .*surrogate"),
    ],
)
def test_the_rest_gets_its_place_and_a_fix(typed, message, load):
    with pytest.raises(ep.SceneError, match=message):
        load(with_entity(typed))


def test_a_message_cannot_steer_the_terminal():
    sly = "\x1b[2J\u202e\n"
    for document in ({sly: 1}, {"entities": [{"team": {"parent": sly}}]}, {"entities": [], "shapes": {sly: 1}}):
        with pytest.raises(ep.SceneError) as caught:
            ep.load_scene(document)
        assert str(caught.value).isprintable()


def repeated(count, **entity):
    return entity | {"repeat": {"count": count, "spacing": [1, 1, 1]}}


def nested(levels, wrap, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


def compound(shape, count=1):
    return {"type": "compound", "children": [{"shape": shape}] * count}


DOUBLING = {"s0": SPHERE} | {f"s{level + 1}": compound(f"s{level}", 10) for level in range(12)}
TOO_MUCH = {
    "repeats": ({"entities": [repeated([100, 100, 101])]}, "1,000,000 entities"),
    "repeats together": ({"entities": [repeated([100, 100, 60])] * 2}, r"entities\[1\]: .*1,000,000 entities"),
    "ragdolls": ({"entities": [repeated([100, 100, 5], ragdoll={})]}, "1,000,000 entities"),
    "repeated data": ({"entities": [repeated([100, 100, 10], data=[0] * 1000)]}, "256 MiB of names and data"),
    "nested data": ({"entities": [{"data": nested(101, lambda inner: [inner], 0)}]}, "100 levels"),
    "nested shapes": ({"entities": [], "shapes": {"a": nested(18, compound, SPHERE)}}, "16"),
    "parts": ({"entities": [], "shapes": DOUBLING}, "100,?000"),
    "hull": ({"entities": [], "shapes": {"a": {"type": "hull", "points": [[0, 0, 0]] * 100_001}}}, "100,000 points"),
    "name": ({"entities": [{"name": "a" * 1001}]}, "1000 characters"),
    "far": ({"entities": [{"transform": {"position": [0, 2e9, 0]}}]}, r"position\[1\]"),
    "repeated far": ({"entities": [repeated([1, 9, 1], transform={"position": [0, 1e9, 0]})]}, "position"),
}


@contextlib.contextmanager
def refused_in_little_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(ep.SceneError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", TOO_MUCH)
def test_past_a_limit_a_scene_is_refused_before_memory_is_taken(limit):
    document, message = TOO_MUCH[limit]
    with refused_in_little_memory(message):
        ep.load_scene(document)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**28 + 1)
    with refused_in_little_memory("256 MiB"):
        ep.load_scene(tmp_path / "huge.json")


def crowd(count):
    draw = random.Random(2)

    def rotation(index):
        angles = {"euler_degrees": [draw.uniform(-400, 400) for _ in range(3)], "order": "yxz"}
        return angles if index % 4 < 2 else [draw.random() for _ in range(4)]

    return [
        {
            "name": f"body{index}",
            "transform": {"position": [index, draw.random(), 0], "rotation": rotation(index)},
            "collider": {"shape": draw.choice([SPHERE, {"type": "box", "size": [1, 2, 3]}]), "layer": index},
            "rigid_body": {"mass": draw.choice([1, 2.5]), "bullet": index % 3 == 0, "lock": ["x"] * (index % 2)},
            "data": index or None,
        }
        for index in range(count)
    ]


def test_many_like_entities_read_as_each_does_alone():
    entities, singly = crowd(80), ep.World()
    for entity in entities:
        singly.spawn_scene({"entities": [entity]})
    world = ep.load_scene({"entities": entities})
    assert world.state_hash() == singly.state_hash()
    assert [(each.name, each.data) for each in world] == [(each.name, each.data) for each in singly]


def test_many_sizes_of_a_shape_behave_as_each_does_alone():
    draw, entities, singly = random.Random(4).random, [], ep.World()
    for index in range(40):
        upright = {"radius": 0.2 + draw() / 5, "height": 1 + draw()}
        kinds = {"sphere": {"radius": 0.2 + draw()}, "box": {"size": [0.5 + draw() for _ in range(3)]}}
        kind, fields = [*kinds.items(), *((name, upright) for name in ("capsule", "cylinder", "cone"))][index % 5]
        pose = {"position": [4 * index, 2, 0], "rotation": [draw() for _ in range(4)]}
        entities.append({"transform": pose, "rigid_body": {}, "collider": {"shape": {"type": kind, **fields}}})
    entities.append({"collider": {"shape": {"type": "plane"}}})
    for entity in entities:
        singly.spawn_scene({"entities": [entity]})
    world = ep.load_scene({"entities": entities})
    for each in (world, singly):
        each.step(90)
    assert world.state_hash() == singly.state_hash()


@pytest.mark.parametrize(
    ("component", "field", "wrong"),
    [
        ("rigid_body", "mass", True),
        ("rigid_body", "mass", -1),
        ("rigid_body", "mass", 10**400),
        ("rigid_body", "bullet", 1),
        ("transform", "position", [0, True, 0]),
        ("transform", "position", [0, 0]),
        ("transform", "rotation", [0, 0, 0, 0]),
        ("transform", "rotation", {"euler_degrees": [0, 0], "order": "yxz"}),
        ("transform", "rotation", {"euler_degrees": [[0, 0, 0]], "order": "yxz"}),
        ("collider", "shape", {"type": "plane"}),
    ],
)
def test_a_fault_among_many_like_entities_is_placed(component, field, wrong):
    entities, world = crowd(80), ep.World()
    entities[57][component][field] = wrong
    with pytest.raises(ep.SceneError) as caught:
        world.spawn_scene({"entities": entities})
    assert caught.value.path.startswith("entities[57]")
    assert world.state_hash() == ep.World().state_hash()


def test_an_amount_too_small_to_divide_by_is_nothing():
    motion = {"type": "binary", "offset": [1, 0, 0], "duration": 1, "decel_time": 1e-320, "autostart": True}
    world = ep.load_scene({"entities": [{"mover": {"motion": motion}}]})
    world.step(30)
    assert world[1].transform.position == pytest.approx((0.5, 0, 0))


ROUNDS = 100
TOKEN = re.compile(r'"[^"]*"|[-\w.+]+|\S')
ODD = [
    *[
        "null",
        "true",
        "-1",
        "0",
        "1e-320",
        "1e-5",
        "1e6",
        "1e9",
        "1e308",
        "1e999",
        "NaN",
        '""',
        "[]",
        "{}",
        "[[]]",
        ",",
        "\\",
        "\x00",
    ],
    "9" * 30,
]


def mutated(text, draw):
    """Mostly whole tokens and lines, so that many results get past the parser."""
    if (kind := draw.random()) < 0.1:
        content = bytearray(text.encode(draw.choice(["utf-8", "utf-16"])))
        content[draw.randrange(len(content))] = draw.randrange(256)
        return bytes(content[: draw.choice([None, draw.randrange(len(content))])])
    if kind < 0.25:
        lines = text.splitlines()
        lines[draw.randrange(len(lines))] = draw.choice(["", *lines])
        return "\n".join(lines)
    words = [match for match in TOKEN.finditer(text) if match[0] not in "{}[],:"]
    word = draw.choice(words)
    return text[: word.start()] + draw.choice([draw.choice(ODD), draw.choice(words)[0]]) + text[word.end() :]


def saved_while_running(name, path):
    world = ep.load_scene(name)
    world.step(70)
    world.save_scene(path)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", [SAMPLE, "car", "course", "double_door", "train", "pool"], ids=lambda name: Path(name).stem
)
def test_a_mutated_file_is_refused_or_else_runs_and_saves(name, load, tmp_path):
    draw, saved, refusals = random.Random(3), tmp_path / "saved.json", 0
    first = TEXT if name is SAMPLE else ep.bundled_scenes()[name].read_text(encoding="utf-8")
    texts = [first, saved_while_running(name, saved)]
    for _ in range(ROUNDS):
        try:
            world = load(mutated(draw.choice(texts), draw))
        except ep.SceneError as error:
            refusals += 1
            assert str(error).isprintable()
        else:
            world.step()
            assert np.isfinite(world.bodies.positions).all()
            world.save_scene(saved)
            assert len(ep.load_scene(saved)) == len(world)
    assert 0 < refusals < ROUNDS
