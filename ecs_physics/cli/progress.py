"""What the command line shows while it works."""

import contextlib
import io
import logging
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ecs_physics.kernel.loading import log
from ecs_physics.validation import checks

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS = 2.0
_LOG_SECONDS = 2.0


def printable(text: str) -> str:
    """Names come from files, so control characters and what the terminal cannot encode are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    return checks.printable(text).encode(encoding, "backslashreplace").decode(encoding)


@contextlib.contextmanager
def showing_compilation() -> Iterator[None]:
    """A terminal gets the loader's own bar. Elsewhere, one line says why nothing happens."""
    if sys.stderr.isatty():
        yield
        return
    handler, level = logging.StreamHandler(sys.stderr), log.level
    handler.addFilter(lambda record: record.msg.startswith("compiling"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class _Lines(io.TextIOBase):
    """Turns each redrawing of a bar into a line of its own, for a log."""

    def write(self, text: str) -> int:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)
        return len(text)


def _open_bar(noun: str, done: int, total: int) -> "tqdm[NoReturn]":
    from tqdm import tqdm  # slow to import, and a short job shows no bar

    style: dict[str, Any] = {"file": sys.stderr, "dynamic_ncols": True}
    if not sys.stderr.isatty():
        style = {"file": _Lines(), "ncols": 0, "mininterval": _LOG_SECONDS}
    return tqdm(desc=noun, unit=noun, initial=done, total=total, leave=False, miniters=1, **style)


class Progress:
    """A job that lasts gets a bar on a terminal, and a line now and then elsewhere."""

    def __init__(self, noun: str) -> None:
        self.started = False
        self._noun = noun
        self._due = 0.0
        self._bar: tqdm[NoReturn] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, done: int, total: int) -> None:
        """The quiet time counts from the first call."""
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif not self.started:
            self.started = True
            self._due = time.monotonic() + _QUIET_SECONDS
        elif time.monotonic() >= self._due:
            self._bar = _open_bar(self._noun, done, total)


def with_progress(steps: int) -> Iterator[int]:
    """Counts steps. The first is left out of the quiet time, as it may compile."""
    with Progress("step") as progress:
        for done in range(steps):
            yield done
            progress.show(done + 1, steps)
