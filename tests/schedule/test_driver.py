"""One compiled call runs the steps, and Python hears of it only when it must."""

import itertools

import pytest

import ecs_physics as ep
from ecs_physics.schedule import driver, runner
from ecs_physics.schedule.assembly import Program
from ecs_physics.schedule.probes import STATE, all_of, any_of, unless
from ecs_physics.schedule.stage import Assign, If, Stage, repeat
from tests.support.building import BALL, body, floor
from tests.support.museum import museum
from tests.support.town import town


@pytest.fixture
def returns(monkeypatch):
    """The status of each return to Python."""
    seen, drive = [], driver.drive

    class Watched:
        loaded = True

        def __call__(self, state, row, timeline):
            if not row.position:
                timeline.last += 10**12  # so that no time slice ends
                row.position, row.deadline = 1, timeline.last
            seen.append(drive(state, row, timeline))
            return seen[-1]

    monkeypatch.setattr(runner, "drive", Watched())
    return seen


@pytest.mark.parametrize("make", [town, museum])
def test_many_steps_enter_compiled_code_once_when_the_tables_have_room(make, returns):
    world = make()
    snapshot = world.snapshot()
    returns.clear()
    world.step(300)
    assert set(returns[:-1]) <= {driver.NO_ROOM, driver.NOT_LOADED}
    grown = world.state_hash()
    world.restore(snapshot)
    returns.clear()
    world.step(300)
    assert (returns, world.state_hash()) == ([driver.FINISHED], grown)


def test_a_system_costs_one_return_in_each_step(returns):
    world = ep.World()
    world.scheduler.add(lambda: None, name="idle", after="solver")
    world.step(5)
    assert returns == [driver.NEEDS_PYTHON] * 5 + [driver.FINISHED]


def test_a_query_that_a_system_defers_is_answered_before_the_next_step_of_the_same_call():
    world, asked, answered = ep.World(), [], []
    floor(world), body(world, BALL, (0, 5, 0))

    def ask(world):
        answered.append([each.done for each in asked])
        asked.append(world.clip.defer("raycast", (0, 9, 0), (0, -1, 0)))

    world.scheduler.add(ask)
    world.step(3)
    assert answered == [[], [True], [True, True]]
    assert world.profile["deferred_queries"].calls == 2


def run(world, *operations):
    program, row = Program(), driver.Driver.allocate()
    program.add_stage(Stage("trial", operations), 0)
    program.add(driver.CALL_PYTHON)
    program.load_into(row)
    assert driver.drive(world._store.state, row, world.profile._timeline) == driver.NEEDS_PYTHON


def test_conditions_agree_with_python_for_every_input():
    world = ep.World()
    counts, probes = world._store.state.counts, STATE.counts
    a, b, c = probes.fast, probes.pairs > probes.islands, probes.moving_layers & 4
    tests = [
        (all_of(), lambda a, b, c: True),
        (any_of(), lambda a, b, c: False),
        (all_of(a, b, c), lambda a, b, c: a and b and c),
        (any_of(a, b, c), lambda a, b, c: a or b or c),
        (any_of(all_of(a, unless(b)), all_of(), c), lambda a, b, c: True),
        (all_of(any_of(a, b), unless(all_of(b, c))), lambda a, b, c: (a or b) and not (b and c)),
        (unless(any_of(all_of(a, b), any_of(c))), lambda a, b, c: not ((a and b) or c)),
    ]
    for counts.fast, counts.pairs, counts.moving_layers in itertools.product((False, True), (1, 2, 3), (3, 4)):
        counts.islands, counts.invalid = 2, True
        for test, wanted in tests:
            run(world, If(test, [Assign(probes.contacts, 7)], otherwise=[Assign(probes.contacts, 9)]))
            assert counts.contacts == (7 if wanted(counts.fast, counts.pairs > 2, counts.moving_layers & 4) else 9)
            assert counts.islands == 2  # its neighbour in memory


@pytest.mark.parametrize("times", [0, 1, 5])
def test_loops_nest(times):
    world, counts = ep.World(), STATE.counts
    run(world, *repeat(counts.pairs, times, repeat(counts.islands, 3, [Assign(counts.contacts, counts.contacts + 1)])))
    assert world._store.state.counts.contacts == 3 * times


def test_a_probe_refuses_what_the_driver_cannot_do():
    with pytest.raises(AttributeError, match=r"STATE\.counts has no member 'pears'"):
        STATE.counts.pears  # noqa: B018
    with pytest.raises(TypeError, match="no flag or whole number"):
        all_of(STATE.settings.dt)
    with pytest.raises(TypeError, match="all_of"):
        bool(STATE.counts.fast)
