"""Which entities a query has, against a look at every entity."""

import copy
import gc
import weakref

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, floor


@ep.component
class Mana:
    points: float = 1.0


@ep.component
class Cursed:
    pass


CHOICES = [
    ((), ()),
    ((Mana,), ()),
    ((ep.Transform,), (Mana,)),
    ((ep.RigidBody, Mana), (Cursed,)),
    ((Cursed, Mana), ()),
    ((ep.Collider,), (ep.RigidBody,)),
    ((ep.Team,), ()),
    ((ep.Joint,), ()),
    ((ep.ClipBounds,), (ep.Team, ep.Area)),
]


def expected(world, having, without, enabled=True):
    return [
        entity.id
        for entity in world
        if all(map(entity.get, having)) and not any(map(entity.get, without)) and enabled in (None, entity.enabled)
    ]


def edit(world, random):
    entities = list(world)
    entity, other = (entities[k] for k in random.integers(len(entities), size=2))
    place = ep.Transform(random.uniform(0, 90, 3))
    match random.integers(10):
        case 0:
            world.spawn(place, ep.RigidBody(), ep.Collider(BALL), *[Mana()] * random.integers(2))
        case 1:
            world.spawn_many(Mana([1, 2]), Cursed())
        case 2 if len(entities) > 9:
            world.despawn(entity)
        case 3 | 4:
            cls = (Mana, Cursed)[random.integers(2)]
            entity.remove(cls) if entity.get(cls) else entity.add(cls())
        case 5 if entity.collider and not entity.team:
            entity.remove(ep.RigidBody) if entity.rigid_body else entity.add(ep.RigidBody())
        case 6 if not (entity.team and entity.team.parent):
            entity.enabled = not entity.enabled
        case 7 if other.transform:
            world.spawn(place, ep.Team(parent=other))
        case 8 if entity.rigid_body:
            world.spawn(ep.Joint("ball", entity))
        case 9:
            world.spawn(place, ep.Collider(CUBE))


@pytest.mark.parametrize("edits", [1, 3, 20, 45, 150])
def test_it_follows_every_kind_of_change(edits):
    world, random = ep.World(gravity=(0, 0, 0)), np.random.default_rng(edits)
    world.spawn_many(ep.Transform(random.uniform(0, 90, (9, 3))), ep.RigidBody(), ep.Collider(BALL))
    cases = [(*choice, enabled) for choice in CHOICES for enabled in (True, False, None)]
    queries = [world.query(*having, without=without, enabled=enabled) for having, without, enabled in cases]
    saved = world.snapshot()
    for turn in range(max(6, 90 // edits)):
        for _ in range(edits):
            edit(world, random)
        if turn % 3 == 1:
            world.step()
        if turn % 11 == 2:
            saved = world.snapshot()
        if turn % 11 == 4:
            world.restore(saved)
        for query, case in zip(queries, cases, strict=True):
            if random.random() < 0.6:  # the others fall further behind
                assert query.ids.tolist() == [entity.id for entity in query] == expected(world, *case)
                assert len(query) == len(query.ids)


@pytest.mark.parametrize("changes", [0, 10, 23, 24, 1000, 5000, 40000])
def test_it_catches_up_however_long_it_was_left(changes):
    world = ep.World()
    first, second = world.spawn(Mana()), world.spawn(Mana(), Cursed())
    query = world.query(Mana, without=Cursed)
    assert list(query) == [first]
    second.remove(Cursed)
    for _ in range(changes):
        world.despawn(world.spawn(Mana()))
    world.despawn(first)
    assert list(query) == [second]


@pytest.mark.parametrize("sleepers", [0, 3, 300])
def test_awake_is_the_opposite_of_sleeping(sleepers):
    world = ep.World()
    floor(world)
    crates = [body(world, CUBE, (3 * (k % 20) - 30, 0.5, 3 * (k // 20))) for k in range(sleepers + 4)]
    awake, asleep = (world.query(ep.RigidBody, awake=each) for each in (True, False))
    for change in (
        lambda: None,
        lambda: world.step(90),
        lambda: crates[2].rigid_body.apply_impulse((0, 3000, 0)),
        world.step,
        crates[0].rigid_body.wake,
        crates[2].rigid_body.sleep,
        lambda: world.despawn(crates.pop(0)),
        world.step,
    ):
        change()
        assert list(asleep) == [crate for crate in crates if crate.rigid_body.sleeping]
        assert list(awake) == [crate for crate in crates if not crate.rigid_body.sleeping]
    assert len(awake) == 0


def test_one_may_despawn_and_spawn_while_iterating():
    world = ep.World()
    ids = world.spawn_many(Mana(np.arange(6))).tolist()
    query, seen = world.query(Mana), []
    for entity in query:
        seen.append(entity.id)
        world.despawn(entity.id + 1)
        world.spawn(Cursed())
    assert seen == query.ids.tolist() == ids[::2]
    query.despawn()
    assert (len(query), len(world)) == (0, 3)


def test_despawning_a_query_with_parents_and_children():
    world = ep.World()
    ship = world.spawn(ep.Transform(), Mana())
    world.spawn(ep.Transform(), ep.Team(parent=ship), Mana())
    world.query(Mana).despawn()
    assert len(world) == 0


def test_membership():
    world, other = ep.World(), ep.World()
    mage, rock = world.spawn(Mana(), name="mage"), world.spawn(ep.Transform(), name="rock")
    query = world.query(Mana)
    assert all(each in query for each in (mage, "mage", mage.id, np.int64(mage.id)))
    assert not any(each in query for each in (rock, "rock", "nobody", 99, None, 1.5, other.spawn(Mana())))


def test_a_selection_keeps_its_order_and_its_entities():
    world = ep.World()
    a, b, c = (world.spawn(Mana(k), name=f"m{k}") for k in range(3))
    given = np.array([c.id, a.id, c.id])
    chosen = world.select(given)
    given[0] = b.id
    assert list(chosen) == list(world.select([c, "m0", c.id])) == list(world.select(iter([c, a, c]))) == [c, a, c]
    world.despawn(b)
    c.enabled = False
    assert chosen[Mana].points.tolist() == [2, 0, 2]
    chosen[Mana].points = [5, 6, 7]
    assert (a.get(Mana).points, c.get(Mana).points) == (6, 7)
    assert world.select([])[Mana].points.shape == (0,)

    a.remove(Mana)
    with pytest.raises(ValueError, match=r"m0.* has no Mana"):
        chosen[Mana].points  # noqa: B018
    world.despawn(c)
    with pytest.raises(KeyError, match=str(c.id)):
        len(chosen)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda world: world.query(Mana()), TypeError, "without brackets"),
        (lambda world: world.query(dict), TypeError, "dict is not a component class; declare it"),
        (lambda world: world.query(Mana, without=[7]), TypeError, "without: 7 is not"),
        (lambda world: world.query(Mana, without=[Mana]), ValueError, "both have and lack Mana"),
        (lambda world: world.query(Mana, awake="yes"), TypeError, "awake"),
        (lambda world: world.query(Mana)[int], TypeError, "int is not a component"),
        (lambda world: world.query(Mana)[Mana].point, AttributeError, "did you mean 'points'"),
        (lambda world: world.query(Mana).matrices(), ValueError, "has no Transform"),
        (lambda world: world.select("mage"), TypeError, "a list of ids"),
        (lambda world: world.select(1), TypeError, "a list of ids"),
        (lambda world: world.select([1, 99]), KeyError, "99"),
        (lambda world: world.select(np.array([1, 0])), KeyError, "0"),
        (lambda world: world.select([1.0]), TypeError, "1.0"),
        (lambda world: world.event_arrays("contact_start"), ValueError, "kind: unknown value"),
    ],
)
def test_mistakes(call, error, cause):
    world = ep.World()
    world.spawn(Mana(), name="mage")
    with pytest.raises(error, match=cause):
        call(world)


def test_asking_changes_no_hash():
    world = ep.World()
    body(world, CUBE)
    world.step()
    before = world.state_hash()
    assert len(world.query(Mana)) == 0
    assert world.query(Mana)[Mana].points.shape == (0,)
    assert world.state_hash() == before


def test_a_copy_belongs_to_the_copied_world():
    world = ep.World()
    mage = world.spawn(Mana(3))
    twin, query, chosen = copy.deepcopy((world, world.query(Mana), world.select([mage])))
    twin.spawn(Mana(4))
    chosen[Mana].points = 9
    assert (query[Mana].points.tolist(), mage.get(Mana).points) == ([9, 4], 3)


def test_a_world_that_was_queried_is_freed_without_the_collector():
    gc.disable()
    try:
        world = ep.World()
        world.spawn(Mana())
        assert len(world.query(Mana)) == 1
        gone = weakref.ref(world)
        del world
        assert gone() is None
    finally:
        gc.enable()
