"""The profiler. Where times matter, the clock is one that the test moves."""

import json
import time

import numba
import pytest

import ecs_physics as ep
from ecs_physics.kernel.tables import Table
from ecs_physics.schedule import profiler, runner
from ecs_physics.schedule.assembly import Program
from tests.support.building import CUBE, body, floor

RESERVE = Table.reserve


def test_the_driver_reads_the_clock_of_perf_counter():
    world = two_piles()
    before = time.perf_counter_ns()
    world.step()
    assert before < world.profile._timeline.last < time.perf_counter_ns()


def two_piles():
    world = ep.World()
    floor(world)
    for position in ((0, 0.5, 0), (0, 1.5, 0), (5, 0.5, 0)):
        body(world, CUBE, position)
    return world


def test_each_stage_has_a_line_and_they_add_up():
    world = two_piles()
    world.step(10)
    systems, stages = world.profile.systems, world.scheduler.stages
    assert list(systems)[: len(stages)] == stages
    assert systems["solver"].calls == world.profile.steps == 10
    assert sum(timing.total for timing in systems.values()) == pytest.approx(world.profile.total)
    assert all(0 <= timing.p50 <= timing.p99 <= timing.max <= timing.total for timing in systems.values())


def test_time_goes_to_the_system_that_spent_it_and_none_from_between_calls(clock):
    world = two_piles()
    world.scheduler.add(lambda: clock.wait(world.step_count + 1), name="slow", after="broad_phase")
    for _ in range(101):
        world.step()
        clock.wait(1000)
    assert world.profile["slow"] == ep.Timing(calls=101, total=5151, mean=51, p50=51, p99=100, max=101)
    assert world.profile.total == 5151


def test_a_system_that_fails_still_pays_for_its_time(clock):
    def fail():
        clock.wait(2)
        raise ZeroDivisionError

    world = ep.World()
    world.scheduler.add(fail)
    with pytest.raises(ZeroDivisionError):
        world.step()
    assert world.profile["fail"].total == world.profile.total == 2


def test_compiling_a_users_system_has_its_own_line(clock):
    class Listener(numba.core.event.Listener):
        def on_start(self, event):
            clock.wait(3)

        def on_end(self, event):
            pass

    world = ep.World()
    world.scheduler.add(numba.njit(lambda dt: None), name="mine")
    with numba.core.event.install_listener("numba:compile", Listener()):
        world.step(2)
    assert (world.profile["compile"].total, world.profile["mine"].total) == (3, 0)


@pytest.mark.parametrize("threads", [1, 2])
def test_one_time_costs_have_their_own_line_and_are_no_part_of_a_step(threads, clock, monkeypatch):
    def slowed(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: (clock.wait(1), original(*arguments))[1])

    world = ep.load_scene("pyramid", threads=threads)
    world.scheduler.add(lambda: clock.wait(0.002), name="mine", after="sleep")
    for owner, name in ((runner, "update_features"), (Program, "load_into"), (runner.Runner, "_assemble")):
        slowed(owner, name)
    slowed(Table, "reserve")
    world.step()
    monkeypatch.setattr(Table, "reserve", RESERVE)
    world.step(9)
    assert {name for name, timing in world.profile.systems.items() if timing.total} == {"start-up", "mine"}
    *_, total, once, _, _ = str(world.profile).splitlines()
    assert total.split() == ["total", "10", "20.000", "2.000"]
    assert once.endswith(f"start-up {world.profile['start-up'].total * 1e3:.3f} ms")
    calls = world.profile["start-up"].calls
    for _ in range(3):  # a game's usual edits are no start-up
        body(world, CUBE, (50, 5, 0)).rigid_body.apply_force((1, 0, 0))
        world.step()
    assert world.profile["start-up"].calls == calls


def test_the_table_has_the_costliest_first_and_the_idle_on_one_line(clock):
    world = two_piles()
    for name, seconds in (("light", 1), ("heavy", 3)):
        world.scheduler.add(lambda seconds=seconds: clock.wait(seconds), name=name)
    world.step(2)
    _, first, second, *rest, idle, _ = str(world.profile).splitlines()
    assert [line.split()[::7] for line in (first, second)] == [["heavy", "75.0%"], ["light", "25.0%"]]
    assert idle.startswith("idle: ") and "movers" in idle and "solver" not in idle
    assert not any("movers" in line for line in rest)


def test_counters():
    world = two_piles()
    world.step(5)
    assert world.profile.counters == {"awake_bodies": 3, "pairs": 3, "contacts": 3, "islands": 2}
    world.step(120)
    assert world.profile.counters == {"awake_bodies": 0, "pairs": 3, "contacts": 0, "islands": 2}


def test_totals_stay_whole_while_the_history_is_bounded(clock, monkeypatch):
    monkeypatch.setattr(profiler, "_SPANS_KEPT", 512)
    world = ep.World()
    world.scheduler.add(lambda: clock.wait(1), name="tick")
    world.step(2000)
    assert (world.profile["tick"].calls, world.profile["tick"].total) == (2000, 2000)
    assert 0 < len(world.profile.to_trace()["traceEvents"]) < 2000


def test_reset_forgets_everything_and_an_empty_profile_prints():
    world = two_piles()
    world.step(3)
    world.profile.reset()
    assert (world.profile.steps, world.profile.total, world.profile["solver"].calls) == (0, 0, 0)
    assert world.profile.to_trace()["traceEvents"] == []
    assert "solver" in str(world.profile)


def test_the_table_the_dict_and_the_trace_agree():
    world = two_piles()
    world.step(7)
    report, trace = (json.loads(json.dumps(each)) for each in (world.profile.to_dict(), world.profile.to_trace()))
    rows = {line.split()[0]: line.split()[1:] for line in str(world.profile).splitlines()}
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    for name, timing in report["systems"].items():
        assert timing["calls"] == sum(span["name"] == name for span in spans)
        assert name in profiler.ONE_TIME_LINES or timing["calls"] == int(rows.get(name, [0])[0])
    assert sum(span["dur"] for span in spans) == pytest.approx(report["total"] * 1e6)
    assert [event["args"] for event in trace["traceEvents"] if event["ph"] == "C"][6:] == [report["counters"]]


def test_an_unknown_line_names_the_nearest():
    with pytest.raises(KeyError, match="did you mean 'solver'"):
        ep.World().profile["solve"]
