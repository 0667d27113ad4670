"""Users' components and parked entities in snapshots, copies and the hash."""

import copy
import pickle
import random

import pytest

import ecs_physics as ep
from tests.support.horde import CLASSES, Brain, Enemy, Health, build, changed, described


@pytest.mark.parametrize("classes", [(), CLASSES, CLASSES[::-1]])
def test_a_snapshot_opens_with_or_without_the_classes(classes):
    world = build()
    world.step(60)
    snapshot = world.snapshot()
    other = ep.World.from_snapshot(snapshot, components=classes)
    assert (described(other), other.state_hash()) == (described(world), world.state_hash())
    assert other.snapshot() == snapshot
    handle = other["chief"].get("health")
    assert isinstance(handle, Health) == bool(classes)
    assert other["chief"].get(Health) is handle
    assert not handle.dead
    for each in (world, other):
        each["chief"].rigid_body.apply_impulse((900, 0, 0))
        each.step(10)
    assert other.state_hash() == world.state_hash()


def test_the_hash_sees_every_value_and_no_binding():
    assert ep.World(components=CLASSES).state_hash() == ep.World().state_hash()
    world = build(3)
    score, hashes = world["score"], [world.state_hash()]
    edits = {"level": 1, "leader": "hat", "target": "hat", "alert": False, "facing": (0, 0, 0, 1), "span": (0, 1)}
    for name, value in edits.items():
        setattr(score.get(Brain), name, value)
        hashes.append(world.state_hash())
    score.add(Enemy())
    hashes.append(world.state_hash())
    score.enabled = False
    assert len({*hashes, world.state_hash()}) == len(hashes) + 1


@pytest.mark.parametrize("seed", range(4))
def test_handles_and_queries_follow_restores_among_random_edits(seed):
    rng, world = random.Random(seed), build(6)
    queries = {cls: world.query(cls) for cls in CLASSES}
    makers = (lambda: Health(rng.random()), lambda: Brain(rng.randrange(9), rng.choice(list(world))), Enemy)
    saved, handles = [], []
    for _ in range(150):
        entity, cls, roll = rng.choice(list(world)), rng.choice(CLASSES), rng.random()
        if roll < 0.2:
            handles.append(entity.add(rng.choice(makers)()))
        elif roll < 0.35 and entity.get(cls):
            entity.remove(cls)
        elif roll < 0.45 and len(world) > 3:
            world.despawn(entity)
        elif roll < 0.6:
            world.spawn_many(*(make() for make in rng.sample(makers, 2)), count=rng.choice((1, 1, 9)))
        elif roll < 0.68:
            entity.enabled = not entity.enabled
        elif roll < 0.75:
            world.step(20)
        elif roll < 0.87 or not saved:
            saved.append((world.snapshot(), world.state_hash(), described(world)))
        else:
            snapshot, *wanted = rng.choice(saved)
            world.restore(snapshot)
            assert [world.state_hash(), described(world)] == wanted
        for cls, query in queries.items():
            assert list(query) == [each for each in world if each.enabled and each.get(cls)]


def test_a_handle_comes_back_to_life_and_one_from_later_keeps_its_values():
    world = ep.World.from_snapshot(build().snapshot())
    hat, health, snapshot = world["hat"], world["hat"].get("health"), world.snapshot()
    world.despawn(hat)
    later = world["floor"].add(Health(7))
    world.restore(snapshot)
    assert (hat.get(Health), health.dead) == (health, True)
    assert (world["floor"].get(Health), later.points) == (None, 7)


def test_a_class_may_gain_fields_reorder_them_and_change_its_defaults():
    world = build()
    snapshot = world.snapshot()
    gained = changed(Health, armour=(int, 5))
    for other in (ep.World.from_snapshot(snapshot, components=[gained]), ep.World.from_snapshot(snapshot)):
        assert (other["chief"].get(gained).armour, described(other)) == (5, described(world))
    hints = {"knock": ep.Vector, "points": float}
    turned = ep.component(type("Health", (), {"__annotations__": hints, "knock": (1, 1, 1)}))
    assert ep.World.from_snapshot(snapshot, components=[turned]).state_hash() == world.state_hash()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"knock": None}, "has the field 'knock', which the class Health lacks"),
        ({"points": (int, 1)}, r"health\.points is float, but the class Health has it as int"),
        ({"armour": int}, "has no field 'armour', so the class Health needs a default for it"),
    ],
)
def test_a_class_that_does_not_fit_is_refused_and_nothing_changes(fields, message):
    snapshot, cls = build().snapshot(), changed(Health, **fields)
    world = ep.World(components=[cls])
    before = world.snapshot()
    with pytest.raises(ValueError, match=f"^snapshot: .*{message}"):
        world.restore(snapshot)
    assert world.snapshot() == before
    world = ep.World.from_snapshot(snapshot)
    with pytest.raises(ValueError, match=message):
        world["chief"].get(cls)
    assert world.snapshot() == snapshot


def test_without_classes_a_world_takes_each_snapshots_own_fields():
    sources = [ep.World() for _ in range(3)]
    for source, cls in zip(sources, (Health, changed(Health, points=(bool, True), knock=None), Health), strict=True):
        source.spawn(cls(), name="orc")
    world = ep.World()
    for source in sources:
        world.restore(source.snapshot())
        assert (world.state_hash(), repr(world["orc"].get("health"))) == (source.state_hash(), "Health()")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_has_the_classes_that_can_be_found(duplicate):
    world = build()
    local = ep.component(key="rage")(type("Rage", (), {"__annotations__": {"heat": float}}))
    world["hat"].add(local(2))
    other = duplicate(world)
    assert (other.state_hash(), type(other["hat"].get("health"))) == (world.state_hash(), Health)
    assert other["hat"].get("rage").heat == other["hat"].get(local).heat == 2
    other["hat"].get(Health).points = 1
    assert world["hat"].get(Health).dead


def test_a_copy_of_a_stand_in_can_be_spawned():
    world = ep.World.from_snapshot(build().snapshot())
    brain = pickle.loads(pickle.dumps(world["score"].get("brain")))
    assert world.spawn(brain).get(Brain).grid.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("given", [Health, "health", [Health()], [int], None])
def test_components_must_be_a_list_of_classes(given):
    with pytest.raises(TypeError, match=r"^components"):
        ep.World(components=given)
