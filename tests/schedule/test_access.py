"""What each stage is said to read and write, against what it really does."""

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.kernel.layouts import Role
from tests.support.museum import museum
from tests.support.town import town

STAGES = ep.World().scheduler.stages


def contents(world):
    """For each member of the state, all its bytes. Growing a table changes none."""
    state, found = world._store.state, {}
    for path, table in world._store.tables.items():
        found.setdefault(path.partition(".")[0], []).append((table.count, table.data.tobytes().rstrip(b"\0")))
    for name in ("settings", "clock", "counts", "features"):
        layout, offset = state._fields()[name]
        found[name] = bytes(state._memory[offset : offset + layout.dtype.itemsize])
    return found


def lively():
    world = museum()
    world.spawn(ep.Transform((0, 2.2, 5)), ep.Team(parent="walker"))
    world.spawn(ep.Transform((0, 9, -30)), ep.Velocity((0, -200, 0)), ep.RigidBody(), ep.Collider(ep.Sphere(0.1)))
    return world


def steps_by_stage(world, count):
    """Yields each stage's name, and runs it when asked for the next."""
    for _ in range(count):
        for name in STAGES:
            yield name
            world._runner.run_outside_step([name])
        world._store.state.clock.step_count += 1


@pytest.mark.parametrize("make", [lively, town])
def test_a_stage_changes_only_what_it_is_said_to_write(make):
    world, last, changing = make(), None, set()
    world._runner.run_outside_step([])
    before = contents(world)
    for name in steps_by_stage(world, 40):
        now = contents(world)
        if changed := {member for member in now if now[member] != before[member]} - {"clock"}:
            assert changed <= set(world.scheduler.writes(last)), last
            changing.add(last)
        last, before = name, now
    assert make is town or changing >= set(STAGES) - {"continuous"}


def test_a_stage_does_the_same_with_zeros_in_all_that_it_is_not_said_to_touch():
    plain, spoilt = lively(), lively()
    for name, _ in zip(steps_by_stage(plain, 12), range(10**6), strict=False):
        spoilt._runner.run_outside_step([])
        touched = {*spoilt.scheduler.reads(name), *spoilt.scheduler.writes(name)}
        others = [table for path, table in spoilt._store.tables.items() if path.partition(".")[0] not in touched]
        kept = [table.data.copy() for table in others]
        for table in others:
            np.frombuffer(table._items, np.uint8)[:] = 0
        spoilt._runner.run_outside_step([name])
        for table, rows in zip(others, kept, strict=True):
            table.data[:] = rows
        spoilt._store.state.clock.step_count += name == STAGES[-1]
    assert spoilt.state_hash() == plain.state_hash()
    lasting = [path for path, table in plain._store.tables.items() if table.role == Role.WORKING]
    assert [spoilt._store.tables[path].count for path in lasting] == [
        plain._store.tables[path].count for path in lasting
    ]


def test_it_is_no_mere_list_of_everything():
    scheduler = ep.World().scheduler
    assert scheduler.writes("events") == ["events", "graph", "manifolds", "near_pairs", "pairs", "verdicts"]
    moving = ["character_footing", "islands", *STAGES[9:14]]  # in `islands`, a cape follows its teleported holder
    assert [name for name in STAGES if "transforms" in scheduler.writes(name)] == moving
    assert not any({"settings", "geometry", "motions"} & {*scheduler.writes(name)} for name in STAGES)


def test_a_users_system_shows_its_arrays_and_printing_shows_all():
    world = ep.World()
    world.scheduler.add(lambda forces, masses, dt: None, name="wind")
    assert (world.scheduler.reads("wind"), world.scheduler.writes("wind")) == (["forces", "masses"], ["forces"])
    assert str(world.scheduler).startswith("wind\n  writes forces\n  reads  masses\nedits\n  writes ")
    with pytest.raises(KeyError, match="did you mean 'solver'"):
        world.scheduler.reads("solve")
