"""Users' components and parked entities in scene files, and in the tools that read those."""

import json
import math

import jsonschema
import pytest

import ecs_physics as ep
from tests.support.horde import CLASSES, Brain, Enemy, Health, build, changed, described
from tests.support.invariants import check_world

HEALTH = {"points": {"type": "float", "default": 100}, "knock": {"type": "vector", "default": [0, 0, 0]}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    world, path = build(60), tmp_path_factory.mktemp("horde") / "horde.json"
    world.step(60)
    world.save_scene(path)
    return world, path


@pytest.mark.parametrize("classes", [(), CLASSES, CLASSES[::-1]])
def test_a_saved_world_opens_and_saves_again_with_or_without_its_classes(saved, classes, tmp_path):
    world, path = saved
    other = ep.load_scene(path, components=classes)
    assert (described(other), other.state_hash()) == (described(world), world.state_hash())
    assert isinstance(other["hat"].get("health"), Health) == bool(classes)
    other.save_scene(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()
    other.step(5)
    assert (other["hat"].get(Health).points, other["score"].get(Brain).leader) == (-math.inf, None)
    assert len(other.query(Enemy, ep.RigidBody)) == 60


def test_the_schema_takes_described_and_given_components_only(saved):
    bare = {"entities": [{"enabled": False, "health": {"points": "inf"}}]}
    plain, knowing = (jsonschema.Draft202012Validator(ep.scene_schema(each)) for each in ((), CLASSES))
    json.dumps(knowing.schema, allow_nan=False)
    for validator in (plain, knowing):
        validator.validate(json.loads(saved[1].read_text()))
    assert (plain.is_valid(bare), knowing.is_valid(bare)) == (False, True)
    assert not knowing.is_valid({"entities": [{"health": {"pionts": 1}}]})


def test_a_hand_written_scene_needs_only_the_classes():
    scene = {
        "entities": [
            {"name": "orc", "enemy": {}, "brain": {"level": 2, "leader": "inf"}}
            | {"repeat": {"count": [3, 1, 1], "spacing": [2, 0, 0]}},
            {"name": "inf", "health": {"points": "inf"}},
        ]
    }
    world = ep.load_scene(scene, components=CLASSES)
    assert [orc.get(Brain).leader.get(Health).points for orc in world.query(Enemy)] == [math.inf] * 3
    with pytest.raises(ep.SceneError, match=r"entities\[0\]\.enemy: unknown key 'enemy'.*components=\[...\]"):
        ep.load_scene(scene)
    with pytest.raises(ep.SceneError, match="did you mean 'health'"):
        ep.load_scene({"entities": [{"helth": {}}]}, components=CLASSES)


def test_spawn_scene_leads_references_to_the_copies(saved):
    world = ep.World()
    for prefix in ("a.", "b."):
        added = world.spawn_scene(saved[1], position=(0, 0, 10), prefix=prefix)
        brains = [each.get(Brain) for each in added if each.get(Enemy)]
        assert {brain.leader.name for brain in brains} == {prefix + "chief"}
        assert [brain.target and brain.target.name for brain in brains[:3]] == [prefix + "hat", prefix + "score", None]
    world.spawn_scene({"entities": [{"health": {"points": each}} for each in range(20)]}, position=(1, 0, 0))
    assert world.query(Health, without=[ep.Transform])[Health].points.tolist() == list(range(20))


def test_a_class_that_has_changed_opens_old_files(saved):
    world, path = saved
    cls = changed(Health, knock=(ep.Vector, (1, 2, 3)), points=float, armour=(int, 5))
    other = ep.load_scene(path, components=[cls])
    assert (described(other), other["chief"].get(cls).armour) == (described(world), 5)
    with pytest.raises(
        ep.SceneError, match=r"horde\.json: components\.health: .*'knock', which the class Health lacks"
    ):
        ep.load_scene(path, components=[changed(Health, knock=None)])


def test_old_and_new_files_mix_without_classes_and_a_fault_leaves_no_trace():
    world = ep.load_scene({"components": {"health": HEALTH}, "entities": [{"name": "old", "health": {"points": 3}}]})
    health, before = world["old"].get("health"), world.snapshot()
    newer = {"components": {"health": HEALTH | {"armour": {"type": "int", "default": 5}}, "tag": {}}}
    with pytest.raises(ep.SceneError, match=r"entities\[1\]\.health\.armour"):
        world.spawn_scene(newer | {"entities": [{"tag": {}}, {"health": {"armour": 0.5}}]})
    with pytest.raises(
        ep.SceneError, match=r"components\.health: .* is int, but this world's 'health' has it as float"
    ):
        world.spawn_scene({"components": {"health": {"points": {"type": "int"}}}, "entities": []})
    assert world.snapshot() == before
    with pytest.raises(KeyError):
        world["old"].get("tag")
    (new,) = world.spawn_scene(newer | {"entities": [{"health": {"armour": 1}}]})
    assert (health.points, health.armour, new.get("health").armour) == (3, 5, 1)


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ([], "components: must be an object"),
        ({"team": {}}, "components.team: the key 'team' is the engine's own"),
        ({"a b": {}}, "components.a b: a component's key must be"),
        ({"a": 1}, "components.a: must be an object of fields"),
        ({"a": {"x": 1}}, "components.a.x: must be an object"),
        ({"a": {"_slot": {"type": "int"}}}, "components.a._slot: a field's name"),
        ({"a": {"x": {}}}, "components.a.x: the key 'type' is missing"),
        ({"a": {"x": {"type": "flaot"}}}, "components.a.x.type: unknown value 'flaot'; did you mean 'float'"),
        ({"a": {"x": {"type": "int", "shape": [0]}}}, "components.a.x.shape[0]: must be from 1"),
        ({"a": {"x": {"type": "int", "shape": [4096, 4096]}}}, "components.a.x.shape: an array has 1 to"),
        ({"a": {"x": {"type": "vector", "shape": [2]}}}, "components.a.x.shape: an array holds"),
        ({"a": {"x": {"type": "float", "default": "nan"}}}, "components.a.x.default: must be a number"),
        ({"a": {"x": {"type": "entity", "default": 1}}}, "components.a.x.default: a reference's default"),
        ({f"a{each}": {} for each in range(1025)}, "components: a scene may have at most 1,024"),
    ],
)
def test_a_bad_description_is_refused_with_its_place(components, message):
    with pytest.raises(ep.SceneError) as caught:
        ep.load_scene({"components": components, "entities": []})
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"health": {"points": "nan"}}, "health.points: must be a number"),
        ({"health": {"points": [1, 2]}}, "health.points: must be one value"),
        ({"health": {"point": 1}}, "health.point: unknown key"),
        ({"health": None}, "health: must be an object"),
        ({"brain": {"level": 1}}, "brain: the key 'leader' is missing"),
        ({"brain": {"level": 1, "leader": "nobody"}}, "brain.leader: no entity is named 'nobody'"),
        ({"enabled": 0}, "enabled: must be true or false"),
    ],
)
def test_a_bad_value_among_many_is_refused_with_its_place(fault, message):
    good, world = {"health": {"points": 1}, "brain": {"level": 1, "leader": None}}, ep.World(components=CLASSES)
    with pytest.raises(ep.SceneError) as caught:
        world.spawn_scene({"entities": [good] * 30 + [good | fault] + [good] * 5})
    assert str(caught.value).startswith(f"entities[30].{message}")
    assert not len(world)


def test_repeats_cannot_multiply_a_large_component_without_bound():
    entry = {"a": {}, "repeat": {"count": [100, 100, 100], "spacing": [1, 1, 1]}}
    with pytest.raises(ep.SceneError, match="components: together they may take at most 1 GiB"):
        ep.load_scene(
            {"components": {"a": {"x": {"type": "int", "shape": [999], "default": [0] * 999}}}, "entities": [entry]}
        )


def test_parked_entities_are_saved_and_loaded(tmp_path):
    pool = {"name": "shot", "enabled": False, "rigid_body": {}, "repeat": {"count": [3, 1, 1], "spacing": [1, 0, 0]}}
    world = ep.load_scene({"entities": [pool, {"ragdoll": {}, "enabled": False}, {"name": "on", "enabled": True}]})
    world.save_scene(tmp_path / "pool.json")
    other = ep.load_scene(tmp_path / "pool.json")
    assert ([each.name for each in other if each.enabled], len(other)) == (["on"], 25)
    assert other.state_hash() == world.state_hash()


def test_a_batch_varies_and_measures_them():
    local = changed(Health, armour=(int, 5))

    def heal(world, seed):
        world["orc"].get(local).points += 1

    rows = ep.run_batch(
        {"entities": [{"name": "orc", "health": {}}]},
        components=[local],
        vary={"orc.health.points": [1, 2], "orc.health.knock[1]": [4]},
        prepare=heal,
        measure=["orc.health.points", "orc.health.knock", "orc.health.armour"],
        steps=1,
        workers=1,
    )
    assert [(row["error"], *row["measured"].values()) for row in rows] == [(None, n, [0, 4, 0], 5) for n in (2, 3)]


@pytest.mark.parametrize("steps", [0, 1, 30])
@pytest.mark.parametrize("scene", ["double_door", "car"])
def test_a_running_world_with_parked_entities_loads_as_it_was(scene, steps, tmp_path):
    world = ep.load_scene(scene)
    world.step(20)
    for entity in list(world)[1::4]:
        entity.enabled = False
    world.step(steps)
    world.save_scene(tmp_path / "parked.json")
    other = ep.load_scene(tmp_path / "parked.json")
    assert [each.enabled for each in other] == [each.enabled for each in world]
    assert other.bodies.positions.tolist() == world.bodies.positions.tolist()
    assert steps == 0 or other.state_hash() == world.state_hash()
    other.step(5)
    check_world(other)
