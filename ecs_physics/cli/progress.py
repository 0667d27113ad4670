"""What the command line shows while it works."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from typing import Self

from ecs_physics.kernel.loading import log
from ecs_physics.validation import checks

_QUIET_SECONDS = 2.0


def printable(text: str) -> str:
    """Names come from files, so control characters and what the terminal cannot encode are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    return checks.printable(text).encode(encoding, "backslashreplace").decode(encoding)


@contextlib.contextmanager
def showing_compilation() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class Progress:
    """A long job rewrites one line on a terminal, and adds a line now and then elsewhere."""

    def __init__(self, noun: str) -> None:
        self._noun, self._terminal, self._shown, self.started = noun, sys.stderr.isatty(), False, False
        self._began = self._due = self._first = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._shown and self._terminal:
            print("\r\033[K", end="", file=sys.stderr)

    def show(self, done: int, total: int) -> None:
        """The pace is taken from the first call on."""
        now = time.monotonic()
        if not self.started:
            self._began = now
            self._due = now + _QUIET_SECONDS
            self._first = done
            self.started = True
        elif now > self._due:
            left = (now - self._began) / (done - self._first) * (total - done)
            line = f"{self._noun} {done} of {total}, about {left:.0f} s left"
            print(f"\r{line}\033[K" if self._terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
            self._due, self._shown = now + (0.2 if self._terminal else _QUIET_SECONDS), True


def with_progress(steps: int) -> Iterator[int]:
    """Counts steps. The first is left out of the pace, as it may compile."""
    with Progress("step") as progress:
        for done in range(steps):
            yield done
            progress.show(done + 1, steps)
