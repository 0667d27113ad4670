"""Shares a range of independent items among threads.

The range is cut into blocks, and the blocks into one stripe for each thread. A thread takes the blocks of its own
stripe, whose data it has touched before, and then any that are left in others. The caller waits for blocks and never
for threads, so it finishes alone if no worker turns up. Which thread does a block changes no result.
"""

from typing import Annotated

from ecs_physics.kernel.atomics import Word, call, fetch_add, fetch_max, observe, pause, publish
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.tables import Long, Row, Span

MOST_THREADS = 64
_LOOKS = 40  # for work, between two offers of the core to another thread
_IDLE_OFFERS = 1000  # about a millisecond; then a worker goes to sleep


class Crew(Row):
    hands: int  # the threads that share work at present; under 2, the caller does all
    stalled: bool  # a worker lost its core in the middle of a block
    patience: Long  # pauses until the caller takes it that one has
    offer_core: Long  # the address of the system's function for that
    root: Long  # the address of each kernel's first argument

    # The running job. It is read only by one who has claimed a block, so it cannot change meanwhile.
    entry: Long  # the address of a kernel of (root, start, stop, extra)
    extra: Long
    start: Long
    stop: Long
    grain: Long  # items in a block
    blocks: Long
    stripes: Long

    left: Annotated[Span[Word], MOST_THREADS]  # the unclaimed blocks of each stripe
    finished: Word
    result: Word
    dismissed: Word


@helper
def _drain(crew: Crew, stripe: int) -> int:
    """Returns how many blocks it did."""
    done = 0
    while observe(crew.left[stripe]) > 0:
        left = fetch_add(crew.left[stripe], -1)
        if left <= 0:
            break
        start = crew.start + ((stripe + 1) * crew.blocks // crew.stripes - left) * crew.grain
        result = call(crew.entry, crew.root, start, minimum(start + crew.grain, crew.stop), crew.extra)
        if result:
            fetch_max(crew.result, result)
        done += 1
    return done


@helper
def _take_part(crew: Crew, own: int) -> None:
    done = _drain(crew, own)
    if done or not own:  # until these are reported, the job stays
        for other in range(1, crew.stripes):
            done += _drain(crew, (own + other) % crew.stripes)
        fetch_add(crew.finished, done)


@helper
def share(crew: Crew, entry: int, start: int, stop: int, grain: int, extra: int) -> int:
    """Run a kernel over a range. Returns its greatest result; a failure counts as greatest."""
    blocks = (stop - start + grain - 1) // grain
    if crew.hands < 2 or blocks < 2:
        return call(entry, crew.root, start, stop, extra)
    crew.entry, crew.extra, crew.start, crew.stop, crew.grain = entry, extra, start, stop, grain
    crew.blocks, crew.stripes = blocks, minimum(crew.hands, blocks)
    crew.finished.value = crew.result.value = 0
    for stripe in range(crew.stripes):
        publish(crew.left[stripe], (stripe + 1) * blocks // crew.stripes - stripe * blocks // crew.stripes)
    _take_part(crew, 0)
    patience = crew.patience
    while observe(crew.finished) < blocks:
        patience = maximum(patience - 1, 0)
        if patience:
            pause()
        else:
            crew.hands, crew.stalled = 1, True
            call(crew.offer_core)
    return observe(crew.result)


@kernel
def run_shared(crew: Crew, entry: int, start: int, stop: int, grain: int, extra: int) -> int:
    return share(crew, entry, start, stop, grain, extra)


@kernel
def serve(crew: Crew, own: int) -> None:
    """A worker's shift. It ends when no work has come for a while."""
    idle = 0
    while idle < _LOOKS * _IDLE_OFFERS and not observe(crew.dismissed):
        if observe(crew.left[own]) > 0:
            _take_part(crew, own)
            idle = 0
        idle += 1
        pause()
        if idle % _LOOKS == 0:
            call(crew.offer_core)
