"""Worker threads change no bit, start only when they pay, and never outlive their world."""

import gc
import threading
import time

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.kernel import host
from tests.support.town import play, town


def _workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("ecs-physics worker")]


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    gc.collect()
    monkeypatch.setattr(host, "usable_cores", lambda: 8)


def crowded_town(threads):
    world = town(crowd=500, threads=threads)
    for index in range(30):
        world.spawn_scene(ep.ragdoll(), position=(-20 + index % 6, 0.5 + index // 6, 20), prefix=f"{index} ")
    return world


@pytest.mark.slow
def test_any_number_of_threads_gives_the_same_bits_events_and_rays():
    origins, results = np.random.default_rng(0).uniform(-20, 20, (9000, 3)), []
    for threads in (1, 2, 3, 64):
        with crowded_town(threads) as world:
            events, hits = play(world, 90), world.raycast_many(origins, (0.1, -1, 0))
            assert len(_workers()) in ([threads - 1] if threads < 4 else range(3, 8))
            results.append((world.state_hash(), events, hits.distance.tolist(), hits.entity.tolist()))
    assert all(result == results[0] for result in results)


def test_the_number_of_threads_can_change_between_steps():
    steady, changing = crowded_town(1), crowded_town(2)
    for threads in (3, 1, 2):
        changing.step(5)
        changing.settings.threads = threads
    steady.step(15)
    assert steady.state_hash() == changing.state_hash()


def test_a_small_scene_starts_no_thread():
    world = town(threads=8)
    world.step(5)
    assert not _workers()


def test_workers_end_with_their_world():
    world = crowded_town(3)
    world.step()
    assert len(_workers()) == 2
    del world
    gc.collect()
    assert not _workers()


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="this system has no clock for a thread")
def test_an_idle_worker_goes_to_sleep():
    with crowded_town(2) as world:
        world.step(3)
        clock, used = time.pthread_getcpuclockid(_workers()[0].ident), []
        while len(used) < 200 and (len(used) < 3 or used[-1] != used[-3]):
            time.sleep(0.05)
            used.append(time.clock_gettime_ns(clock))
        assert used[-1] == used[-3]
