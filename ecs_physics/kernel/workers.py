"""The threads of one world's crew. They start when first needed, and sleep on a lock whenever they are idle."""

import ctypes
import os
import sys
import threading
import weakref

from ecs_physics.kernel import host
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.tables import Row
from ecs_physics.kernel.thread_pool import MOST_THREADS, ThreadPool, run_shared, serve

KERNELS = run_shared, serve
_PATIENCE, _PATIENCE_FOR_AN_ITEM = 20_000, 8  # pauses of some 20 ns
_LONGEST_BREAK = 64
_everyone: "weakref.WeakSet[Workers]" = weakref.WeakSet()


def _offer_core() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class _Worker(threading.Thread):
    def __init__(self, pool: ThreadPool, own: int) -> None:
        super().__init__(name=f"ecs-physics worker {own}", daemon=True)
        self._pool, self._own, self._bell = pool, own, threading.Lock()
        self.start()

    def run(self) -> None:
        while self._bell.acquire() and not self._pool.dismissed.value:
            serve(self._pool, self._own)

    def ring(self) -> None:
        if self._bell.locked():
            self._bell.release()


class Workers:
    def __init__(self, pool: ThreadPool, root: Row) -> None:
        self.wanted = 1
        """The most threads to use, the caller's among them."""
        self._pool, self._threads, self._lock = pool, list[_Worker](), threading.RLock()
        self._active: list[_Worker] = []
        self._break, self._last_break = 0, 0.0
        pool.root = root._as_parameter_.value or 0

    def resize(self, items: int, enough: int) -> None:
        """Decide how many threads share the coming work: one for every `enough` of its items."""
        if not self._active and (self.wanted < 2 or items < 2 * enough):
            return
        pool = self._pool
        if pool.stalled:  # other programs want the cores: go on alone, and for longer each time
            self._last_break = min(2 * self._last_break + 1, _LONGEST_BREAK)
            self._break, pool.stalled = int(self._last_break), False
        worker_count = min(self.wanted, items // enough, MOST_THREADS)
        if worker_count > 1 and self._break:
            self._break, worker_count = self._break - 1, 1
        if worker_count > 1:
            worker_count = min(worker_count, host.usable_cores())
            self._last_break = 0.8 * self._last_break
            with self._lock:
                self._hire(worker_count - 1)
                self._active = self._threads[: worker_count - 1]
            pool.worker_count = len(self._active) + 1
            pool.patience = _PATIENCE + _PATIENCE_FOR_AN_ITEM * items
        elif self._active:
            self._active, pool.worker_count = [], 1

    def _hire(self, count: int) -> None:
        if len(self._threads) < count:
            load(KERNELS)
            self._pool.offer_core, self._pool.dismissed.value = _offer_core(), 0
            _everyone.add(self)
        while len(self._threads) < count:
            try:
                self._threads.append(_Worker(self._pool, len(self._threads) + 1))
            except RuntimeError:  # the system has no more threads to give
                return

    def wake(self) -> None:
        with self._lock:
            for worker in self._active:
                worker.ring()

    def run(self, kernel: Kernel[...], root: Row, start: int, stop: int, grain: int, *extra: Row) -> int:
        """Call a kernel for a range, in blocks of `grain` items. Returns its greatest result."""
        if not self._active or stop - start < 2 * grain:
            return kernel(root, start, stop, *extra)
        self.wake()
        address = (extra[0]._as_parameter_.value or 0) if extra else 0
        return run_shared(self._pool, kernel.ready(), start, stop, grain, address)

    def dismiss(self) -> None:
        """End the threads. A job that is running loses nothing, as its caller can finish alone."""
        with self._lock:
            self._pool.dismissed.value = 1
            for worker in self._threads:
                worker.ring()
                if worker is not threading.current_thread():
                    worker.join()
            self._threads = []
            self._active = []
            self._pool.worker_count = 1


def _dismiss_all() -> None:
    for workers in list(_everyone):
        workers.dismiss()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_all)  # a child would inherit no threads, only the belief in them
