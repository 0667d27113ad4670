"""A mistake in a compiled system gives one error that names its line, and changes nothing."""

import inspect
import math
import random
import re

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import body, weightless
from tests.support.invariants import check_world

TABLE, NAMES, BALL = np.arange(4.0), {"a": 1}, ep.Sphere(0.5)


@ep.component
class Stats:
    real: float = 1.0
    whole: int = 0
    way: ep.Vector = (0.0, 0.0, 0.0)
    pair: tuple[float, float] = (0.0, 0.0)
    friend: ep.Entity = None


def marked_line(*functions):
    """The one that ends in `# <-`."""
    for function in functions:
        lines, first = inspect.getsourcelines(function)
        for number, line in enumerate(lines, first):
            if line.rstrip().endswith("# <-"):
                return f'File "{__file__}", line {number}, in {function.__name__}\n    {line.strip()}'
    raise AssertionError


def misspelt(stats: Stats):
    stats.real = stats.reel  # <-


def not_in_writes(stats: Stats, velocity: ep.Velocity):
    velocity.linear = stats.way  # <-


def anothers(stats: Stats):
    stats.friend.get(Stats).real = 2.0  # <-


def float_to_int(stats: Stats):
    stats.whole = stats.real  # <-


def two_numbers(stats: Stats):
    stats.way = (1, 2)  # <-


def in_place(stats: Stats):
    stats.way[1] = 2  # <-


def by_name(stats: Stats):
    stats.way.y = 2  # <-


def undefined(stats: Stats):
    stats.real = nowhere  # noqa: F821  # <-


def a_dict(stats: Stats):
    stats.real = NAMES["a"]  # <-


def a_list(stats: Stats):
    items = [stats.real, 2.0]  # <-
    stats.real = items[1]


def an_array(stats: Stats):
    stats.real = np.zeros(5).sum()  # <-


def a_text(stats: Stats):
    stats.whole = len(str(stats.whole))  # <-


def printing(stats: Stats):
    print(stats.real)  # <-


def dice(stats: Stats):
    stats.real = random.random()  # <-


def numpy_dice(stats: Stats):
    stats.real = np.random.random()  # <-


def wrong_keyword(stats: Stats, world: ep.World):
    world.raycast(stats.way, (0, 1, 0), reach=3)  # <-


def wrong_kind(stats: Stats, world: ep.World):
    for event in world.events:
        stats.whole += event.kind == "contact_began"  # <-


def python_only(stats: Stats, entity: ep.Entity):
    stats.whole = len(entity.name)  # <-


def wrong_field(stats: Stats, world: ep.World):
    world.spawn(ep.Transform(place=stats.way))  # <-


def recursive(stats: Stats):
    recursive(stats)  # <-


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (misspelt, "Stats has no 'reel' in a compiled system; did you mean 'real'"),
        (not_in_writes, "Velocity.linear is read-only here"),
        (anothers, "Stats.real is read-only here"),
        (float_to_int, "it needs a whole number here, not a float"),
        (two_numbers, "it needs 3 numbers here, not a tuple of 2"),
        (in_place, "a Vector cannot be changed in place"),
        (by_name, "a Vector cannot be changed in place"),
        (undefined, "name 'nowhere' is not defined"),
        (a_dict, "it uses a Python dict"),
        (a_list, "it needs memory of its own"),
        (an_array, "it needs memory of its own"),
        (a_text, "it needs memory of its own"),
        (printing, "cannot print"),
        (dice, "random"),
        (numpy_dice, "random"),
        (wrong_keyword, "raycast(): got an unexpected keyword argument 'reach'"),
        (wrong_kind, "did you mean 'contact_begin'"),
        (python_only, "Entity has no 'name' in a compiled system"),
        (wrong_field, "Transform(): got an unexpected keyword argument 'place'"),
        (recursive, "recursive calls itself"),
    ],
)
def test_what_cannot_be_compiled_is_refused_when_it_is_added(function, cause):
    world = ep.World()
    stages = world.scheduler.stages
    with pytest.raises(TypeError) as caught:
        world.scheduler.add(ep.system(writes=[Stats])(function))
    first, where = str(caught.value).split("\n", 1)
    assert cause in first
    assert where.strip() == marked_line(function)
    assert world.scheduler.stages == stages


def lookup(index):
    return TABLE[index]  # <-


def beyond_a_table(stats: Stats):
    stats.real = lookup(stats.whole)


def beyond_a_field(stats: Stats):
    stats.real = 5
    stats.pair[stats.whole] = 1  # <-


def uses_none(stats: Stats):
    stats.real = 5
    if stats.whole:
        stats.whole = stats.friend.id  # <-


def raises(stats: Stats):
    stats.real = 5
    if stats.whole:
        raise KeyError("too many")  # <-


def divides(stats: Stats):
    stats.real = 5
    if stats.whole:
        stats.real = 1 // (stats.whole - 7)  # <-


def negative_mass(stats: Stats, rigid: ep.RigidBody):
    rigid.apply_impulse((1, 0, 0))
    rigid.mass = 1 - stats.whole  # <-


def zero_ray(stats: Stats, world: ep.World):
    world.raycast((0, 0, 0), (stats.whole - 7, 0, 0))  # <-


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (beyond_a_table, IndexError, "out of bounds"),
        (beyond_a_field, IndexError, "Stats.pair: the index is out of range"),
        (uses_none, TypeError, "it used a value that is None"),
        (raises, KeyError, "too many"),
        (divides, ZeroDivisionError, "zero"),
        (negative_mass, ValueError, "RigidBody.mass: must be from"),
        (zero_ray, ValueError, "a direction that is not zero"),
    ],
)
def test_a_failure_names_the_first_entity_and_the_line_and_commits_nothing(function, error, cause, threads):
    world = weightless(threads=threads)
    ids = world.spawn_many(ep.Transform([(2 * k, 0, 0) for k in range(300)]), ep.RigidBody(), Stats())
    world.select(ids[[170, 290]])[Stats].whole = 7
    world.scheduler.add(ep.system(writes=[Stats, *[ep.RigidBody] * (function is negative_mass)])(function))
    before = world.state_hash()
    with pytest.raises(error) as caught:
        world.step(3)
    (message,) = caught.value.args
    assert message.startswith(f"the system {function.__name__!r} failed for Entity({ids[170]}): ")
    assert cause in message
    assert message.endswith(marked_line(function, lookup))
    assert (world.state_hash(), {*world.query(Stats)[Stats].real}) == (before, {1})
    world.query(Stats)[Stats].whole = 0
    world.step(3)
    check_world(world)


@ep.system(writes=[Stats, ep.Velocity, ep.Transform])
def spoil(stats: Stats, velocity: ep.Velocity, transform: ep.Transform, rigid: ep.RigidBody):
    stats.pair[0] += 1
    bad = math.sqrt(stats.real)
    if stats.whole == 0:
        velocity.linear = (bad, 0, 0)
    elif stats.whole == 1:
        transform.rotation = (0, 0, bad, 1)
    elif stats.whole == 2:
        rigid.apply_force((0, bad, 0))
    else:
        stats.pair[1] = bad


@pytest.mark.parametrize("after", [None, "solver"])
@pytest.mark.parametrize("how", range(4))
def test_a_nan_quarantines_its_entity_and_reaches_nothing(how, after):
    world = weightless()
    good, bad = body(world, BALL), body(world, BALL, (0.9, 0, 0))
    good.add(Stats(whole=how))
    bad.add(Stats(whole=how, real=-1))
    world.scheduler.add(spoil, after=after)
    world.step()
    assert [event.a for event in world.events if event.kind == "quarantined"] == [bad]
    assert [each.get(Stats).pair[0] for each in (good, bad)] == [1, 0]
    world.step()
    assert np.isfinite(world.bodies.matrices()).all()
    check_world(world)


@ep.system
def bad_spawn(stats: Stats, world: ep.World):
    world.spawn(ep.RigidBody(mass=stats.real))  # <-


def test_a_call_that_python_refuses_names_its_line_and_costs_no_other_its_call():
    world = ep.World()
    world.spawn_many(Stats(real=[1, -1, 2]))
    world.scheduler.add(bad_spawn)
    with pytest.raises(ValueError, match=r"RigidBody.mass: .*Entity\(2\)") as caught:
        world.step()
    assert str(caught.value).endswith(marked_line(bad_spawn))
    assert world.query(ep.RigidBody)[ep.RigidBody].mass.tolist() == [1, 2]


def unannotated(thing): ...
def twice(one: Stats, other: Stats): ...
def nothing(dt): ...
def not_a_component(stats: dict): ...
def fine(stats: "Stats"): ...


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (unannotated, {}, "unannotated.thing: must be annotated with a component"),
        (twice, {}, "twice.other: an earlier parameter is the same thing"),
        (nothing, {}, "needs a parameter that is a component"),
        (not_a_component, {}, "dict is not a component class; declare it with @ep.component"),
        (fine, {"writes": [ep.Velocity]}, "writes: has Velocity, but no parameter"),
        (fine, {"writes": [Stats()]}, "write Stats, without brackets"),
        (fine, {"without": [Stats]}, "nothing can both have and lack Stats"),
        ([Stats], {}, "give the components as writes=[...]"),
    ],
)
def test_bad_declarations(function, options, cause):
    with pytest.raises((TypeError, ValueError), match=re.escape(cause)):
        ep.system(**options)(function)


def test_an_assert_that_pytest_has_rewritten_is_refused():
    @ep.system
    def checked(transform: ep.Transform):
        assert transform.position.y > 0

    with pytest.raises(TypeError, match=r"import hook has rewritten this line.*\n.*\n +assert transform"):
        ep.World().scheduler.add(checked)


@pytest.mark.parametrize("after", [None, "sleep"])
@pytest.mark.parametrize("others", ["none", "joint", "static", "bound", "character"])
def test_a_nan_in_an_entity_that_is_no_free_body(others, after):
    @ep.system(writes=[Stats])
    def spoil(stats: Stats):
        stats.whole += 1
        stats.real = math.inf - math.inf * stats.real if stats.real else 0.0

    world = weightless()
    crate = body(world, BALL)
    parts = {
        "none": [],
        "joint": [ep.Joint("ball", crate)],
        "static": [ep.Transform((5, 0, 0)), ep.Collider(BALL)],
        "bound": [ep.Transform((5, 0, 0)), ep.Team(parent=crate)],
        "character": [ep.Transform((5, 0, 0)), ep.Collider(BALL), ep.Character()],
    }
    bad, good = world.spawn(*parts[others], Stats(1.0)), world.spawn(Stats(0.0))
    world.scheduler.add(spoil, after=after)
    world.step(2)
    assert [(event.kind, event.a) for event in world.events] == [("quarantined", bad)] * 2
    assert (bad.get(Stats).real, bad.get(Stats).whole, good.get(Stats).whole) == (1, 0, 2)
    check_world(world)
