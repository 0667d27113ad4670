"""What the command line shows while it works."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

from ecs_physics.kernel.loading import log

_QUIET_SECONDS = 2.0


def printable(text: str) -> str:
    """Names come from files, so control characters and what the terminal cannot encode are escaped."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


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


def with_progress(steps: int) -> Iterator[int]:
    """Counts steps. A long run rewrites one line on a terminal, and adds a line now and then elsewhere."""
    terminal, shown = sys.stderr.isatty(), False
    began = due = 0.0
    for done in range(steps):
        yield done
        now = time.monotonic()
        if done == 0:  # the first step may have compiled
            began, due = now, now + _QUIET_SECONDS
        elif now > due:
            left = (now - began) / done * (steps - done - 1)
            line = f"step {done + 1} of {steps}, about {left:.0f} s left"
            print(f"\r{line}\033[K" if terminal else line, end="" if terminal else "\n", file=sys.stderr, flush=True)
            due, shown = now + (0.2 if terminal else _QUIET_SECONDS), True
    if shown and terminal:
        print("\r\033[K", end="", file=sys.stderr)
