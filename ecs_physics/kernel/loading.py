"""Gets kernels ready: from the cache, or else compiled on all cores.

Workers are fresh interpreters that import this package alone, never the user's main script, and hand their
results over through the cache. Whatever they fail to deliver, and any kernel from outside the package, is compiled in
this process.
"""

import contextlib
import gc
import importlib
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ecs_physics.kernel import cache, host, processes
from ecs_physics.kernel.jit import Kernel

log = logging.getLogger("ecs_physics.compile")
_MOST_WORKERS = 8  # each spends a second or two importing Numba
_WORKER = f"from {__name__} import serve; serve()"
_DONE = "compiled"
_loading = threading.Lock()


def load(kernels: Iterable[Kernel[...]]) -> None:
    """Make `kernels` callable. Progress goes to the `ecs_physics.compile` logger."""
    with _loading:
        missing = [kernel for kernel in dict.fromkeys(kernels) if not kernel.load_cached()]
        if not missing:
            return
        log.info("compiling %d kernels; they are kept in %s", len(missing), cache.folder())

        def report(kernel: Kernel[...]) -> None:
            done = sum(each.loaded for each in missing)
            log.info("compiled %d of %d: %s", done, len(missing), kernel.function.__name__)

        own = deque(kernel for kernel in missing if kernel.name.startswith("ecs_physics."))
        if own and _workers_can_help():
            _compile_in_workers(own, report)
        for kernel in missing:
            if not kernel.load_cached():
                kernel.compile()
                report(kernel)


def _workers_can_help() -> bool:
    with contextlib.suppress(OSError):
        cache.folder().mkdir(parents=True, exist_ok=True)
    return processes.has_interpreter() and os.access(cache.folder(), os.W_OK)


def _compile_in_workers(queue: deque[Kernel[...]], report: Callable[[Kernel[...]], None]) -> None:
    count = min(host.usable_cores(), len(queue), _MOST_WORKERS)
    with ThreadPoolExecutor(count) as pool:
        try:
            for feeder in [pool.submit(_feed_worker, queue, report) for _ in range(count)]:
                feeder.result()
        finally:
            queue.clear()  # after Ctrl-C, let the feeders run dry


def _feed_worker(queue: deque[Kernel[...]], report: Callable[[Kernel[...]], None]) -> None:
    with (
        contextlib.suppress(OSError, IndexError),  # the worker died, or the queue is empty
        processes.start(_WORKER) as worker,
    ):
        assert worker.stdin and worker.stdout
        while True:
            kernel = queue.popleft()
            print(kernel.name, file=worker.stdin, flush=True)
            if not any(line.strip().endswith(_DONE) for line in worker.stdout) or not kernel.load_cached():
                return
            report(kernel)


def serve() -> None:
    """A worker's life: compile each kernel that standard input names."""
    gc.disable()  # a seventh of the compiler's time, for memory that the exit frees
    for line in sys.stdin:
        module, _, name = line.strip().rpartition(".")
        kernel: Any = getattr(importlib.import_module(module), name)
        if not kernel.load_cached():
            kernel.compile()
        print(_DONE, flush=True)
    os._exit(0)  # the caller waits for this, and nothing needs tearing down
