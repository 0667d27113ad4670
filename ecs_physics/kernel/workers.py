"""The threads of one world's pool. They start when first needed, and end with their world."""

import ctypes
import os
import sys
import threading
import weakref
from typing import Any

from ecs_physics.kernel import host
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.tables import Row, address_of
from ecs_physics.kernel.thread_pool import MOST_THREADS, ThreadPool, dismiss_workers, resize, run_shared, serve

KERNELS = run_shared, serve, dismiss_workers
_everyone: "weakref.WeakSet[Workers]" = weakref.WeakSet()
_PYTHON = ctypes.pythonapi  # its locks exist on every system, and need no GIL
_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", _PYTHON))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", _PYTHON))
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_release_lock", _PYTHON))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", _PYTHON))


def function_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _offer_core() -> int:
    if sys.platform == "win32":
        return function_address(ctypes.windll.kernel32.SwitchToThread)
    return function_address(ctypes.CDLL(None).sched_yield)


class Workers:
    def __init__(self, pool: ThreadPool, root: Row) -> None:
        self.wanted = 1
        """The most threads to use, the caller's among them."""
        self._pool = pool
        self._threads: list[threading.Thread] = []
        self._changing = threading.RLock()
        pool.root = address_of(root)

    def limit(self, wanted: int) -> None:
        """Use at most so many threads from now on, and no more than the process has cores."""
        self.wanted = wanted
        self._pool.limit = min(wanted, host.usable_cores(), MOST_THREADS) if wanted > 1 else 1

    def follow_cores(self) -> None:
        """The process may have gained or lost some. Asking takes microseconds, so a small world does not."""
        if self._pool.would_share:
            self.limit(self.wanted)

    def resize(self, items: int, enough: int) -> None:
        """For work outside a step."""
        self.limit(self.wanted)
        while not resize(self._pool, items, enough):
            self.start_needed()

    def start_needed(self) -> None:
        load(KERNELS)
        pool = self._pool
        with self._changing:
            pool.offer_core, pool.dismissed.value = _offer_core(), 0
            pool.acquire, pool.release = function_address(_acquire), function_address(_release)
            _everyone.add(self)
            try:
                for worker in range(len(self._threads) + 1, pool.needed):
                    self._start(worker)
            except RuntimeError:  # the system has no more threads to give
                pool.limit = len(self._threads) + 1
            finally:
                pool.started = len(self._threads) + 1

    def _start(self, worker: int) -> None:
        pool = self._pool
        if not pool.locks[worker]:
            lock = pool.locks[worker] = _new_lock()
            _acquire(lock, 1)
            weakref.finalize(pool, _free_lock, lock).atexit = False  # a worker may be asleep on it until the end
        thread = threading.Thread(target=serve, args=(pool, worker), name=f"ecs-physics worker {worker}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def run(self, kernel: Kernel[...], root: Row, start: int, stop: int, grain: int, extra: Row) -> int:
        """Call a kernel for a range, in blocks of `grain` items. Returns its greatest result."""
        if self._pool.worker_count < 2:
            return kernel(root, start, stop, extra)
        return run_shared(self._pool, kernel.ready(), start, stop, grain, address_of(extra))

    def dismiss(self) -> None:
        """End the threads. A job that is running loses nothing, as its caller can finish alone."""
        with self._changing:
            if self._threads:
                dismiss_workers(self._pool)
            for thread in self._threads:
                if thread is not threading.current_thread():
                    thread.join()
            self._threads = []
            self._pool.started = self._pool.worker_count = 1


def _dismiss_all() -> None:
    for workers in list(_everyone):
        workers.dismiss()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_all)  # a child would inherit no threads, only the belief in them
