"""Gets kernels ready: precompiled, from the cache, or else compiled now.

Whatever the workers fail to deliver, and any kernel from outside the package, is compiled in this process.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ecs_physics.kernel import cache, compile_workers, host
from ecs_physics.kernel.compile_workers import Job
from ecs_physics.kernel.jit import Kernel

log = logging.getLogger("ecs_physics.compile")
_loading = threading.Lock()


def _open_bar(total: int) -> Any:
    from tqdm import tqdm  # slow to import, and most starts show no bar

    return tqdm(
        total=total, bar_format="ecs-physics is compiling, this once: {n}/{total} |{bar}| {elapsed}", leave=False
    )


@contextlib.contextmanager
def showing_progress(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call for each kernel. A terminal gets a bar, unless the logger has a level of its own."""
    log.info("compiling %d kernels; they are kept in %s", total, cache.folder())
    is_watched = log.level == logging.NOTSET and not log.isEnabledFor(logging.INFO)
    is_watched = is_watched and sys.stderr is not None and sys.stderr.isatty()
    done = iter(range(1, total + 1))
    with _open_bar(total) if is_watched else contextlib.nullcontext() as bar:

        def report(name: str) -> None:
            log.info("compiled %d of %d: %s", next(done), total, name)
            if bar is not None:
                bar.update()

        yield report


def load(kernels: Iterable[Kernel[...]]) -> None:
    """Make `kernels` callable. Progress goes to the `ecs_physics.compile` logger."""
    with _loading:
        if missing := [kernel for kernel in dict.fromkeys(kernels) if not kernel.load_cached()]:
            with showing_progress(len(missing)) as report:
                _compile(missing, report)


def _compile(kernels: list[Kernel[...]], report: Callable[[str], None]) -> None:
    left = dict.fromkeys(kernels)

    def take(job: Job) -> None:
        if job.kernel.load_cached():
            del left[job.kernel]
            report(job.kernel.function.__name__)

    if compile_workers.can_help():
        own = [Job(kernel, [kernel.target]) for kernel in kernels if kernel.name.startswith("ecs_physics.")]
        compile_workers.compile_all(own, host.WIDTH, take)
    for kernel in left:
        kernel.ready()
        report(kernel.function.__name__)
