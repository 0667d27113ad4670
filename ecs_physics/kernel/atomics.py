"""Atomics, and loads, stores and calls by address. These exist in compiled code only."""

from typing import Annotated, NoReturn

from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.tables import Row, Span


class Word(Row):
    """A number that threads share, with a cache line to itself."""

    before: Annotated[Span[Long], 8]
    value: Long
    after: Annotated[Span[Long], 7]


def _compiled_only() -> NoReturn:
    raise NotImplementedError("only a kernel can call this")


def observe(word: Word) -> int:
    """Its value. All that its writer wrote before is then visible too."""
    _compiled_only()


def publish(word: Word, value: int) -> int:
    """This and the next two return the value before."""
    _compiled_only()


def fetch_add(word: Word, amount: int) -> int:
    _compiled_only()


def fetch_max(word: Word, value: int) -> int:
    """As unsigned numbers."""
    _compiled_only()


def pause() -> int:
    """Tell the processor that this loop only waits."""
    _compiled_only()


def call(address: int, *arguments: float | Row) -> int:
    """Call a kernel, or a C function that returns an integer, by its address."""
    _compiled_only()


def peek(address: int) -> int:
    """The eight bytes at an address, aligned or not."""
    _compiled_only()


def poke(address: int, value: int) -> int:
    _compiled_only()
