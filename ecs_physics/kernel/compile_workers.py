"""Compiles the engine's kernels on all cores.

Workers are fresh interpreters that import this package alone, never the user's main script, and hand their results
over through the cache. The caller looks there for what they have delivered.
"""

import contextlib
import os
import pkgutil
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ecs_physics.kernel import cache, host, processes
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.targets import SHIPPED, Target

_MOST_WORKERS = 8  # each spends a second or two importing Numba
_WORKER = f"import gc; gc.disable(); from {__name__} import serve; serve()"  # collecting takes a seventh of the time
_DONE = "compiled"


class Job(NamedTuple):
    kernel: Kernel[...]
    targets: Sequence[Target]


def can_help() -> bool:
    with contextlib.suppress(OSError):
        cache.folder().mkdir(parents=True, exist_ok=True)
    return processes.has_interpreter() and os.access(cache.folder(), os.W_OK)


def compile_all(jobs: Sequence[Job], width: int, report: Callable[[Job], None]) -> None:
    """Neighbours share helpers, which a worker compiles once. So each worker gets a run of them."""
    count = min(host.usable_cores(), len(jobs), _MOST_WORKERS)
    runs = [deque(jobs[k * len(jobs) // count : (k + 1) * len(jobs) // count]) for k in range(count)]

    def feed(own: deque[Job]) -> None:
        with (
            contextlib.suppress(OSError, IndexError),  # the worker died, or no job is left
            processes.start(_WORKER, ECS_PHYSICS_LANES=str(width)) as worker,
        ):
            assert worker.stdin and worker.stdout
            while True:
                job = own.popleft() if own else max(runs, key=len).pop()
                print(job.kernel.name, *(target.name for target in job.targets), file=worker.stdin, flush=True)
                if not any(line.strip().endswith(_DONE) for line in worker.stdout):
                    return
                report(job)

    with ThreadPoolExecutor(max(count, 1)) as pool:
        try:
            for feeder in [pool.submit(feed, run) for run in runs]:
                feeder.result()
        finally:
            for run in runs:
                run.clear()  # after Ctrl-C, let the feeders run dry


def serve() -> None:
    """A worker's life: each line of standard input names a kernel and its targets."""
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]  # Numba would load it, and no kernel uses it
    known = {target.name: target for target in (*SHIPPED, *host.RUNNABLE)}
    for line in sys.stdin:
        name, *targets = line.split()
        pkgutil.resolve_name(name).compile_into_cache([known[target] for target in targets])
        print(_DONE, flush=True)
    os._exit(0)  # the caller waits for this, and nothing needs tearing down
