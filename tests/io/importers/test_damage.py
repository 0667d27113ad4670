"""Files as editors save them load alike. Cut or mutated ones load, or give one error with the file and the place."""

import json
import random
import re

import pytest

import ecs_physics as ep
from tests.io.importers import maps, models
from tests.io.importers.gltf_physics import BOX, CUBE, KHR, OMI, SOLID, node
from tests.io.importers.maps import FORMS, box, entity, level, patch

ROUNDS = 150
SLAB = (0, 0, 0), (8, 64, 96)
ARCH = [[(x, y, z) for y in (0, 32, 64)] for x, z in ((0, 0), (128, 128), (256, 0))]
ENTITIES = [
    entity("func_door", box(*SLAB), name="door", angle=90, team="t", speed=50, wait=1, lip=2, accel_time=0.1),
    entity("func_plat", box(*SLAB), patch(ARCH), name="lift", height=9, team="t", origin="1 2 3"),
    entity("func_train", box(*SLAB), target="a", speed=10, bind="lift"),
    entity("func_pendulum", box(*SLAB), freq=1, phase=0.5, bind="door"),
    entity("path_corner", targetname="a", target="b", origin="0 0 0", wait=1),
    entity("path_corner", targetname="b", target="a", origin="9 0 0"),
    entity("trigger_once", target="door", mins="0 0 0", maxs="4 4 4", rotation="0 1 0 -1 0 0 0 0 1"),
    entity("moveable_base", size="8 8 8", cylinder=6, mass=3, angles="1 2 3", bouncyness=0.5),
]
WORLD = [*(box(*SLAB, form=form) for form in FORMS[:4]), patch(ARCH, (2, 2))]
JOINT = {
    "limits": [{"linearAxes": [0, 1, 2], "min": 0, "max": 1}, {"angularAxes": [0, 1], "max": 1, "stiffness": 1}],
    "drives": [{"type": "angular", "mode": "force", "axis": 2, "positionTarget": 1, "stiffness": 2, "damping": 1}],
}
MOTION = {"mass": 1, "inertiaDiagonal": [1, 0, 1], "centerOfMass": [0, 1, 0], "linearVelocity": [1, 0, 0]}
NODES = [
    node("a", {"motion": MOTION, "collider": SOLID | {"physicsMaterial": 0, "collisionFilter": 0}}, children=[1, 2]),
    node("b", {"collider": {"geometry": {"shape": 1}}, "joint": {"connectedNode": 3, "joint": 0}}, scale=[1, 2, 1]),
    node("c", {"trigger": {"geometry": {"node": 3, "convexHull": True}}}, rotation=[0, 1, 0, 1]),
    node("d", {"collider": {"geometry": {"mesh": 0}}}, mesh=0, translation=[0, -3, 0], extras={"k": [1]}),
    node("e", {"motion": {"type": "kinematic"}, "collider": {"shape": 0}, "trigger": {"nodes": [2]}}, OMI),
]
EXTENSIONS = {
    "KHR_implicit_shapes": {"shapes": [BOX, {"type": "capsule", "capsule": {"radiusTop": 0.1, "height": 1}}]},
    "OMI_physics_shape": {"shapes": [{"type": "trimesh", "trimesh": {"mesh": 0}}]},
    KHR: {
        "physicsJoints": [JOINT],
        "physicsMaterials": [{"dynamicFriction": 1, "restitution": 0.5, "frictionCombine": "minimum"}],
        "collisionFilters": [{"collisionSystems": ["a"], "notCollideWithSystems": ["a"]}],
    },
}
SAMPLES = {
    "quake.map": level(*ENTITIES, world=WORLD).encode(),
    "doom.map": level(*ENTITIES, world=[box(*SLAB, form="brushDef3")], doom=True).encode(),
    "level.cm": (maps.CM_HEADING + maps.collision_model([(*SLAB, '"solid"')], [CUBE[0] * 99])).encode(),
    "scene.gltf": models.gltf(NODES, [CUBE], extensions=EXTENSIONS).encode(),
    "scene.glb": models.glb(NODES, [CUBE], extensions=EXTENSIONS),
}
WORDS = [
    b"0",
    b"-1",
    b"1e9",
    b"-1e9",
    b"1e-300",
    b"1e999",
    b"nan",
    b"9" * 30,
    b"{",
    b"}",
    b"(",
    b'"',
    b"/*",
    b"",
    b"\0",
]
VALUES = [None, True, -1, 0, 1, 2, 1e-300, 1e17, 10**400, float("nan"), "", "box", [], [0, 0, 0], [[]], {}]


def mutated(content, chance):
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randrange(len(content)), chance.randrange(len(content))
        number = chance.choice(list(re.finditer(rb"-?\d[\d.]*", content)))
        content = chance.choice(
            [
                content[:start] + bytes([chance.randrange(256)]) + content[start + 1 :],
                content[:start] + content[start + chance.randint(1, 60) :],
                content[:start] + content[other : other + 60] + content[start:],
                *(content[: number.start()] + word + content[number.end() :] for word in chance.sample(WORDS, 5)),
            ]
        )
    return content


def fails(path):
    try:
        world = ep.load_scene(path)
    except ep.SceneError as error:
        assert error.file == str(path)
        assert not error.path.startswith(("entities", "shapes")), "the place must be one in the user's file"
        if path.suffix in (".map", ".cm"):
            assert 1 <= int(error.path.removeprefix("line ")) <= len(path.read_bytes().splitlines()) + 1
        return True
    world.step()
    return False


@pytest.mark.parametrize("name", SAMPLES)
def test_mutations(name, write):
    assert not fails(write(SAMPLES[name], name))
    failures = sum(fails(write(mutated(SAMPLES[name], random.Random(seed)), name)) for seed in range(ROUNDS))
    assert 0 < failures < ROUNDS


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_within_an_entity_is_refused(name, write):
    whole = SAMPLES[name].rstrip()
    cuts = [whole[:end] for end in range(0, len(whole), len(whole) // ROUNDS)]
    open_cuts = [cut for cut in cuts if not cut or cut.count(b"{") > cut.count(b"}") or name.endswith("glb")]
    assert len(open_cuts) > ROUNDS * 0.9
    assert all(fails(write(cut, name)) for cut in open_cuts)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@pytest.mark.slow
def test_wrong_values_in_well_formed_gltf(write):
    failures = 0
    for seed in range(2 * ROUNDS):
        chance, document = random.Random(seed), json.loads(SAMPLES["scene.gltf"])
        holder, key = chance.choice(list(places_in(document)))
        holder[key] = chance.choice(VALUES)
        failures += fails(write(json.dumps(document), "scene.gltf"))
    assert 0 < failures < 2 * ROUNDS


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: f"// café\n{text}\x1a".encode("cp1252"),
        lambda text: text.replace("\n", " ").encode(),
        lambda text: text.replace("( ", "(").replace(" )", ")").replace("[ ", "[").replace(" ]", "]").encode(),
        lambda text: text.replace("\n", " // note\n\n; note\n/* { */\t").encode(),
        lambda text: text.replace('"classname"', '"ClassName"').encode(),
    ],
)
def test_a_map_reads_the_same_however_it_was_saved(save, load):
    assert load(save(SAMPLES["quake.map"].decode())).state_hash() == load(SAMPLES["quake.map"]).state_hash()


def test_backslashes_end_paths_and_escape_quotes(load):
    keys = {"wad": "c:\\wads\\", "say": 'a \\"b\\"', "url": "//x"}
    data = load(entity("worldspawn", **keys))["worldspawn"].data
    assert data == {"classname": "worldspawn", **keys, "say": 'a "b"'}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("( 8 0 64 )", "( 8 0 6,4 )", "line 5: expected a number, but found '6,4'; write a decimal mark as a point"),
        ("stone 0 0 0 1 1", "stone 0 0", "line 4: expected 5 numbers after the material, but found 2"),
        ('"speed" "50"', '"speed" "fast"', "func_door 'door': 'speed' must be a number such as -1.5, not 'fast'"),
        ("( 3 3 2 2", "( 4 3 2 2", "a patch needs odd counts of control points, not 4 by 3"),
        ("brushDef", "brushDef9", "found 'brushDef9'"),
    ],
)
def test_a_fault_is_named(old, new, message, load):
    with pytest.raises(ep.SceneError, match=re.escape(message)):
        load(SAMPLES["quake.map"].decode().replace(old, new, 1))
