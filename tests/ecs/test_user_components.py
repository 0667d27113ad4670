"""Components that users declare."""

import copy
import dataclasses
import inspect
import math
import pickle
from typing import ClassVar

import numpy as np
import pytest
from numpy.typing import NDArray

import ecs_physics as ep


@ep.component
class Health:
    """What is left."""

    points: float = 100.0
    knock: ep.Vector = (0.0, 0.0, 0.0)
    MOST: ClassVar[float] = 150.0

    @property
    def dead(self):
        return self.points <= 0

    def heal(self):
        self.points = self.MOST

    def __repr__(self):
        return f"<{super().__repr__()}>"


@ep.component
class AIState:
    level: int
    target: "ep.Entity | None" = None
    alert: bool = False
    facing: "ep.Quaternion" = (0, 0, 0, 1)
    span: tuple[float, float] = (0.0, math.inf)
    ammo: tuple[int, ...] = (1, 2, 3)
    seen: list[bool] = dataclasses.field(default_factory=lambda: [False, True])
    grid: NDArray[np.int64] = np.zeros((2, 3))
    weights: np.ndarray = np.ones(5)


@ep.component
class Enemy:
    pass


def crate(world, *more, **keywords):
    return world.spawn(ep.Transform((0, 0.5, 0)), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))), *more, **keywords)


def test_a_component_keeps_its_class_and_becomes_a_live_handle():
    world, health = ep.World(), Health(30)
    orc = crate(world, health, Enemy())
    assert orc.get(Health) is health is orc.get("health")
    assert orc.get(ep.Transform) is orc.transform is orc.get("transform")
    assert orc.get(AIState) is orc.get(ep.Joint) is orc.get("ai_state") is None
    health.points -= 35
    assert (health.dead, repr(health), Health.__doc__) == (True, "<Health(points=-5.0)>", "What is left.")
    health.heal()
    assert health.points == 150
    assert list(inspect.signature(Health).parameters) == ["points", "knock"]
    with pytest.raises(AttributeError, match="pionts"):
        health.pionts = 1
    with pytest.raises(KeyError, match="did you mean 'health'"):
        orc.get("helth")
    with pytest.raises(TypeError, match="not a physics component class"):
        orc.get([])
    world.despawn(orc)
    with pytest.raises(ValueError, match="despawned"):
        health.points = 1
    assert crate(world).get(Health) is None


@pytest.mark.parametrize("stepped", [False, True])
@pytest.mark.parametrize(
    ("cls", "name", "value", "dtype"),
    [
        (Health, "points", -math.inf, float),
        (Health, "points", 1e-300, float),
        (Health, "knock", ep.Vector(1, 2, 1e-300), float),
        (AIState, "level", 2**63 - 1, int),
        (AIState, "alert", True, bool),
        (AIState, "facing", ep.Quaternion(0, 1, 0, 0), float),
        (AIState, "span", [-math.inf, 3], float),
        (AIState, "ammo", (2**62 + 1, 0, -1), int),
        (AIState, "seen", np.array([True, False]), bool),
        (AIState, "grid", [[1, 2, 3], [4, 5, 6]], int),
        (AIState, "weights", range(5), float),
    ],
)
def test_a_value_reads_as_it_was_given(cls, name, value, dtype, stepped):
    world = ep.World()
    world.step(int(stepped))
    written = world.spawn(Health(), AIState(1)).get(cls)
    setattr(written, name, value)
    loose = cls(**{"level": 1, name: value} if cls is AIState else {name: value})
    copies = [pickle.loads(pickle.dumps(written)), copy.deepcopy(written), copy.copy(loose)]
    for each in (written, loose, world.spawn(copy.copy(loose)).get(cls), *copies):
        read = getattr(each, name)
        assert np.array_equal(read, value)
        assert type(read) is dtype if np.ndim(value) == 0 else read.dtype == dtype and not read.flags.writeable


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        *((Health, "points", each) for each in (math.nan, "1", True, None, 10**400)),
        *((Health, "knock", each) for each in ((1, 2), (0, math.nan, 0), (10**400, 0, 0), 1.0)),
        *((AIState, "level", each) for each in (2**63, 1.5, True, None)),
        *((AIState, "ammo", each) for each in ((1, 2), (1, 2, 2.5), (1.0, 2.0, True), 1, "abc", [1, [2], 3])),
        (AIState, "alert", 1),
        (AIState, "facing", (0, 0, 0, 0)),
        (AIState, "span", np.array([0, math.nan])),
        (AIState, "seen", (0.0, 1.0)),
        (AIState, "target", 1.5),
    ],
)
def test_a_bad_value_is_refused_with_its_place(cls, name, value):
    world = ep.World()
    world.step()
    handle = world.spawn(Health(), AIState(1)).get(cls)
    before = repr(handle)
    with pytest.raises((TypeError, ValueError), match=rf"^{cls.__name__}\.{name}"):
        setattr(handle, name, value)
    with pytest.raises((TypeError, ValueError), match=rf"^{cls.__name__}\.{name}"):
        cls(**{"level": 1, name: value} if cls is AIState else {name: value})
    assert repr(handle) == before


def test_the_constructor_names_missing_and_unknown_fields():
    with pytest.raises(TypeError, match="AIState needs the field 'level'"):
        AIState()
    with pytest.raises(TypeError, match="did you mean 'points'"):
        Health(point=1)
    with pytest.raises(TypeError, match=r"write Health\(\)"):
        ep.World().spawn(Health)


def test_spawn_many_takes_a_row_for_each():
    world = ep.World()
    king = world.spawn(name="king")
    state = AIState(range(40), ["king", None] * 20, ammo=np.arange(120).reshape(40, 3), span=(1, 2))
    ids = world.spawn_many(state, Health(np.arange(40) / 2), Enemy())
    last, other = world[ids[-1]], world[ids[-2]]
    assert (last.get(AIState).level, last.get(Health).points, last.transform) == (39, 19.5, None)
    assert (last.get(AIState).ammo.tolist(), last.get(AIState).span.tolist()) == ([117, 118, 119], [1, 2])
    assert (last.get(AIState).target, other.get(AIState).target) == (None, king)
    world.despawn(king)
    world.despawn(ids[0])
    assert other.get(AIState).target is None
    assert [each.get(AIState).level for each in world] == list(range(1, 40))
    with pytest.raises(ValueError, match="spawn_many"):
        world.spawn(Health([1, 2]))


def test_adding_writing_and_removing_one_wakes_nothing():
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    box, enemies = crate(world), world.query(Enemy)
    world.step(120)
    box.add(Enemy())
    assert list(enemies) == [box]
    box.add(AIState(1)).target = box
    first = box.add(Health(1))
    box.add(Health(2)).points += 1
    assert (first.points, box.remove(Health).points, box.get(Health)) == (1, 3, None)
    box.remove("enemy")
    assert box.rigid_body.sleeping
    assert not len(enemies)
    with pytest.raises(ValueError, match="has no Health"):
        box.remove(Health)


def test_two_worlds_may_have_different_classes_of_one_name():
    other = ep.component(type("Health", (), {"__annotations__": {"lives": int}}))
    first, second = ep.World(), ep.World()
    assert (first.spawn(Health(5)).get("health").points, second.spawn(other(3)).get("health").lives) == (5, 3)
    with pytest.raises(ValueError, match="one class for the key 'health'"):
        first.spawn(other(3))
    assert len(first) == 1


def test_fields_and_methods_are_inherited():
    class Greets:
        def greet(self):
            return "grr"

    @ep.component(key="team_boss")
    class Boss(Greets, Health):
        points = 500
        phase: int = 1

    boss = ep.World().spawn(Boss(phase=2), Health())
    assert (boss.get("team_boss").points, boss.get(Boss).phase, boss.get(Health).points) == (500, 2, 100)
    assert (boss.get(Boss).greet(), boss.get(Boss).dead) == ("grr", False)
    with pytest.raises(AttributeError, match="did you mean 'phase'"):
        boss.get(Boss).phaze = 1


@pytest.mark.parametrize(
    ("name", "bases", "hints", "members", "message"),
    [
        ("Bad", (), {"x": str}, {}, r"Bad\.x: cannot be of the type str"),
        ("Bad", (), {"x": float | None}, {}, r"Bad\.x: cannot be of the type float \| None"),
        ("Bad", (), {"x": tuple[float, int]}, {}, r"Bad\.x: cannot be"),
        ("Bad", (), {"x": list[ep.Entity]}, {}, r"Bad\.x: cannot be"),
        ("Bad", (), {"x": "Nowhere"}, {}, r"Bad\.x: its type 'Nowhere' cannot be read"),
        ("Bad", (), {"x": list[float]}, {}, r"Bad\.x: needs a default"),
        ("Bad", (), {"x": list[float]}, {"x": []}, r"Bad\.x: an array has 1 to"),
        ("Bad", (), {"x": NDArray[np.float32]}, {"x": [1]}, r"Bad\.x: an array holds float64"),
        ("Bad", (), {"x": tuple[int, int]}, {"x": (1, 2, 3)}, r"Bad\.x: must be an array of shape \(2,\)"),
        ("Bad", (), {"x": int}, {"x": 1.5}, r"Bad\.x: must be a whole number"),
        ("Bad", (), {"x": ep.Entity}, {"x": 3}, r"Bad\.x: a reference's default"),
        ("Bad", (), {"_x": int}, {}, r"Bad\._x: a field's name"),
        ("Bad", (), {}, {"__init__": lambda self: None}, "cannot have __init__"),
        ("Bad", (), {}, {"_values": lambda self: None}, r"Bad\._values: the engine uses this name"),
        ("Bad", (ep.Transform,), {}, {}, "cannot extend Transform"),
        ("Team", (), {}, {}, "the key 'team' is the engine's own"),
        ("Name", (), {}, {}, "the key 'name' is the engine's own"),
    ],
)
def test_a_bad_declaration_gets_one_clear_error(name, bases, hints, members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ep.component(type(name, bases, {"__annotations__": hints, **members}))
