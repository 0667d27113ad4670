"""Whatever goes wrong in a step, the world stays usable and the host stays up."""

import gc
import multiprocessing
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, floor, weightless
from tests.support.invariants import check_world
from tests.support.town import play, town


def _quarantined(world):
    return [(event.a, event.step) for event in world.events if event.kind == "quarantined"]


@pytest.mark.parametrize("after", [None, "solver"])
@pytest.mark.parametrize("array", ["positions", "rotations", "linear_velocities", "forces"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_body_that_a_system_poisons_is_quarantined_and_the_rest_go_on(array, after, poison):
    world = ep.World()
    floor(world)
    victim, rider = body(world, CUBE, (0, 0.5, 0)), body(world, CUBE, (0, 1.5, 0))

    def spoil(values, dt):
        values[1, 0] = poison if world.step_count == 5 else values[1, 0]

    world.scheduler.add(spoil, after=after, writes=[array])
    world.step(90)
    assert _quarantined(world) == [(victim, 6)]
    assert victim.rigid_body.kinematic and not victim.collider.enabled
    assert world.bodies.positions[1:] == pytest.approx(np.array([(0, 0.5, 0)] * 2), abs=0.01)
    assert rider.contacts
    check_world(world)


def test_a_body_that_leaves_the_world_is_quarantined_at_its_edge():
    world = weightless()
    leaver, other = body(world, BALL, (1e9 - 20, 0, 0), linear=(480, 0, 0)), body(world, BALL, linear=(1, 0, 0))
    world.step(60)
    assert _quarantined(world) == [(leaver, 3)]
    assert (leaver.transform.position[0], other.transform.position[0]) == pytest.approx((1e9 - 4, 1), abs=1e-4)


def test_a_nan_from_the_solver_reaches_no_pose():
    world = town()
    play(world, 30)
    bead = next(entity.joint.a for entity in world if entity.joint)
    world._store.state.velocities.set("angular", bead._slot, np.nan)
    world.step(30)
    assert (bead, 31) in _quarantined(world) and {step for _, step in _quarantined(world)} == {31}
    assert np.isfinite(world.bodies.positions).all() and np.isfinite(world.bodies.angular_velocities).all()
    assert world["walker"].character.grounded


@pytest.mark.parametrize("with_a_system", [False, True])
def test_ctrl_c_at_any_moment_ends_the_call_between_two_steps(ctrl_c, with_a_system):
    """A new world grows its tables in its first steps, so some of these land while Python serves the driver."""
    for delay in np.linspace(0, 0.01, 12):
        world, calm = town(), town()
        if with_a_system:
            world.scheduler.add(lambda: None, name="idle", after="sleep")
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
            world.step(10**9)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        world.step(3), calm.step(world.step_count)
        assert world.state_hash() == calm.state_hash()


def test_ctrl_c_in_a_loop_of_single_steps_never_locks_the_world(ctrl_c):
    world = ep.World()
    for delay in np.linspace(0, 0.002, 300):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
            while True:
                world.step()
        before = world.step_count
        world.step()
        assert (world.step_count, world._store.stepping) == (before + 1, False)


def test_ctrl_c_breaks_off_a_users_system_at_once(ctrl_c):
    world, reached = town(), []
    world.scheduler.add(lambda: (signal.raise_signal(signal.SIGINT), reached.append(1)), name="slow")
    with pytest.raises(KeyboardInterrupt):
        world.step()
    world.scheduler.remove("slow")
    world.step(5)
    assert (reached, world.step_count) == ([], 5)


def _future(threads=1):
    world = town(threads=threads)
    return play(world, 60), world.state_hash()


def test_two_worlds_on_two_threads_do_not_meet():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(_future, (1, 2))) == [_future()] * 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # other tests' libraries leave threads behind
def test_a_forked_worker_steps_the_world_that_it_inherits():
    world, context = town(crowd=400, threads=2), multiprocessing.get_context("fork")
    play(world, 20)
    results = context.Queue()
    worker = context.Process(target=lambda: results.put((play(world, 40), world.state_hash())))
    worker.start()
    assert results.get(timeout=120) == (play(world, 40), world.state_hash())
    worker.join()


def test_stepping_one_world_from_two_threads_raises():
    world, inside, leave = town(), threading.Event(), threading.Event()
    world.scheduler.add(lambda: (inside.set(), leave.wait()), name="wait")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(world.step)
        inside.wait()
        try:
            with pytest.raises(RuntimeError, match="another thread cannot step it"):
                world.step()
        finally:
            leave.set()
        first.result()
    assert world.step_count == 1


def test_a_closed_world_can_be_read_but_not_stepped():
    with town() as world:
        world.step()
    world.close()
    assert ep.World.from_snapshot(world.snapshot()).step_count == 1
    with pytest.raises(ValueError, match="closed"):
        world.step()


@pytest.mark.slow
def test_thousands_on_one_spot_are_refused_until_they_are_spread_out():
    world = weightless()
    world.spawn_many(ep.Transform(), ep.RigidBody(), ep.Collider(BALL), count=6000)
    with pytest.raises(ValueError, match=r"on one spot.*max_pairs"):
        world.step()
    world.bodies.positions = np.arange(6000)[:, None] * (2, 0, 0)
    world.step()
    assert (world.step_count, world.profile.counters["pairs"]) == (1, 0)


def test_the_parts_of_compounds_on_one_spot_count_as_pairs():
    world = weightless(max_pairs=10_000)
    cluster = ep.Compound([ep.Child(BALL, (0.01 * k, 0, 0)) for k in range(20)])
    world.spawn_many(ep.Transform(), ep.RigidBody(), ep.Collider(cluster), count=50)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"on one spot.*max_pairs"):
            world.step()
    world.bodies.positions = np.arange(50)[:, None] * (0, 0.99, 0)
    world.bodies.positions = world.bodies.positions + (np.arange(50) // 10)[:, None] * (9, 0, 0)
    world.settings.max_pairs = 20_000
    world.step()
    assert (world.step_count, len(world.events)) == (1, 45)
    check_world(world)


def test_hundreds_on_one_spot_come_apart():
    world = weightless()
    world.spawn_many(ep.Transform(), ep.RigidBody(), ep.Collider(BALL), count=200)
    world.step(30)
    assert 1 < abs(world.bodies.positions).max() < 50


@pytest.mark.slow
def test_memory_stays_flat_over_100_000_spawns_and_despawns():
    world, sizes = ep.World(), []
    floor(world)
    for turn in range(100):
        if turn == 94:
            tracemalloc.start()
        shape = ep.Sphere(0.36 + turn / 1e6)
        ids = world.spawn_many(ep.Transform(np.arange(1000)[:, None] * (0.7, 0, 0)), ep.RigidBody(), ep.Collider(shape))
        world.step()
        for identity in ids.tolist():
            world.despawn(identity)
        if turn in (10, 96, 99):
            gc.collect()
            sizes.append((len(world.snapshot()), tracemalloc.get_traced_memory()[0]))
    tracemalloc.stop()
    assert sizes[2][0] < 1.05 * sizes[0][0]
    assert sizes[2][1] - sizes[1][1] < 3000 * 8  # less than a pointer for each entity that came and went
