"""Hands runs to local processes, a Dask cluster or the user's own executor, and yields results as they come."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

from ecs_physics.batch.trials import Variation, compile_kernels, failure, simulate
from ecs_physics.validation.checks import BadValueError
from ecs_physics.validation.extras import install_hint

Results = Generator[tuple[int, dict[str, Any]], None, None]
Waiting = deque[tuple[int, Variation]]
_MOST_SUBMITTED = 1024
_CONNECT_SECONDS = 10


def on_executor(executor: Executor, recipe: bytes, waiting: Waiting) -> Results:
    executor.submit(compile_kernels, recipe, waiting[0][1].parameters).result()
    yield from _gather(executor, recipe, waiting, _MOST_SUBMITTED, {})


def on_cluster(address: str, recipe: bytes, waiting: Waiting) -> Results:
    try:
        from distributed import Client
    except ImportError:
        raise BadValueError(f"a Dask cluster needs the 'dask' extra: {install_hint('dask')}") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            yield from on_executor(client.get_executor(pure=False), recipe, waiting)
        except Exception as error:
            if client.status == "running" and not isinstance(error, BrokenExecutor):
                raise
            raise ConnectionError(f"the Dask cluster at {address} was lost") from error


def in_this_process(recipe: bytes, waiting: Waiting) -> Results:
    """For a frozen program, which has no interpreter to start but itself."""
    for index, variation in waiting:
        yield index, simulate(recipe, variation)


def on_processes(workers: int, recipe: bytes, waiting: Waiting) -> Results:
    """A process that dies takes the pool with it. The runs that were under way then go singly, to find the culprit."""
    compile_kernels(recipe, waiting[0][1].parameters)
    suspects: Waiting = deque()
    while waiting or suspects:
        singly, running = bool(suspects), dict[Future[Any], tuple[int, Variation]]()
        count = 1 if singly else min(workers, len(waiting))
        try:
            with _pool(count) as pool:
                yield from _gather(pool, recipe, suspects if singly else waiting, 1 if singly else 2 * count, running)
        except BrokenExecutor:
            if singly:
                yield from ((index, failure(RuntimeError("its worker process died"))) for index, _ in running.values())
            else:
                suspects += running.values()


def _gather(
    executor: Executor, recipe: bytes, waiting: Waiting, most: int, running: dict[Future[Any], tuple[int, Variation]]
) -> Results:
    """If the executor breaks, `running` holds the runs that it took and did not finish."""
    done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    try:
        while waiting or running:
            while waiting and len(running) < most and done.empty():
                future = executor.submit(simulate, recipe, waiting[0][1])
                running[future] = waiting.popleft()
                future.add_done_callback(done.put)
            with contextlib.suppress(queue.Empty):
                future = done.get(timeout=0.5)  # on Windows, Ctrl-C cannot end a wait
                error = BrokenExecutor("a run was cancelled") if future.cancelled() else future.exception()
                if isinstance(error, BrokenExecutor | KeyboardInterrupt):
                    raise error
                yield running.pop(future)[0], failure(error) if error else future.result()
    finally:
        for future in running:
            future.cancel()


@contextlib.contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    """Loky starts fresh interpreters that never import the user's main script, and can end them in mid-run."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _wait_for_end_of(parent: int) -> None:
    if sys.platform == "win32":  # where an orphan keeps its parent's id
        import _winapi

        with contextlib.suppress(OSError):  # it has ended already
            _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(1)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        _wait_for_end_of(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
