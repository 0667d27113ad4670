"""The pool on its own, with no world around it."""

import threading
import time
from typing import Annotated

import numpy as np
import pytest

from ecs_physics.kernel import host
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.kernel.thread_pool import ThreadPool
from ecs_physics.kernel.workers import Workers


class Root(Row):
    pool: ThreadPool
    visits: Annotated[Table[int], Role.SCRATCH]


@kernel
def visit(root: Root, start: int, stop: int, extra: Root) -> int:
    for item in range(start, stop):
        root.visits[item] += 1
    return stop


@pytest.fixture
def pooled(monkeypatch):
    monkeypatch.setattr(host, "usable_cores", lambda: 6)
    root = Root.allocate()
    root.visits.reserve(3000)
    workers = Workers(root.pool, root)
    yield root, workers
    workers.dismiss()


@pytest.mark.parametrize("threads", [1, 2, 3, 6])
def test_each_item_is_done_once_and_the_greatest_result_comes_back(pooled, threads):
    (root, workers), rng, wanted = pooled, np.random.default_rng(threads), np.zeros(3000, int)
    workers.limit(threads)
    for _ in range(300):
        start, stop = sorted(rng.integers(3000, size=2).tolist())
        root.pool.stalled = root.pool.break_left = 0
        workers.resize(3000, 1)
        assert root.pool.worker_count == threads
        assert workers.run(visit, root, start, stop, int(rng.choice([1, 7, 64, 5000])), root) == stop
        wanted[start:stop] += 1
    assert root.visits.data[:3000].tolist() == wanted.tolist()


@pytest.mark.parametrize(("items", "count"), [(0, 0), (199, 1), (200, 2), (399, 3), (10**6, 6)])
def test_it_starts_a_thread_for_each_share_of_work_up_to_the_cores(pooled, items, count):
    (root, workers), before = pooled, threading.active_count()
    workers.limit(64)
    workers.resize(items, 100)
    assert (root.pool.worker_count, threading.active_count() - before) == (count, max(count - 1, 0))


def test_a_stall_makes_it_work_alone_for_longer_each_time(pooled):
    (root, workers), breaks = pooled, []
    workers.limit(2)
    for _ in range(12):
        root.pool.stalled, root.pool.worker_count, calls = True, 1, 0
        while root.pool.worker_count < 2:
            workers.resize(1000, 1)
            calls += 1
        breaks.append(calls - 1)
    assert breaks == sorted(breaks) and (breaks[0], breaks[-1]) == (1, 64)


def test_sleepers_wake_for_work_and_for_their_dismissal(pooled):
    root, workers = pooled
    workers.limit(3)
    for _ in range(3):
        workers.resize(1000, 1)
        threads = list(workers._threads)
        for _ in range(2):
            while not (root.pool.asleep[1].value and root.pool.asleep[2].value):
                time.sleep(0.002)
            root.pool.worker_count = 3
            assert workers.run(visit, root, 0, 3000, 1, root) == 3000
        workers.dismiss()
        root.pool.stalled = False
        assert len(threads) == 2 and not any(thread.is_alive() for thread in threads)


def test_the_caller_finishes_alone_if_no_thread_can_be_started(pooled, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    root, workers = pooled
    monkeypatch.setattr(threading.Thread, "start", refuse)
    workers.limit(4)
    workers.resize(1000, 1)
    workers.run(visit, root, 0, 3000, 8, root)
    assert root.visits.data[:3000].tolist() == [1] * 3000
