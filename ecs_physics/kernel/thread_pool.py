"""Shares a range of independent items among threads.

The range is cut into blocks, and the blocks into one stripe for each thread. A thread takes the blocks of its own
stripe, whose data it has touched before, and then any that are left in others. The caller waits for blocks and never
for threads, so it finishes alone if no worker turns up. Which thread does a block changes no result.
"""

from typing import Annotated

from ecs_physics.kernel.atomics import Word, call, fetch_add, fetch_max, observe, pause, publish
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.tables import Long, Row, Span

MOST_THREADS = 64
_LOOKS = 40  # for work, between two offers of the core to another thread
_IDLE_OFFERS = 1000  # about a millisecond; then a worker goes to sleep


class ThreadPool(Row):
    worker_count: int  # the threads that share work at present; under 2, the caller does all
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
def _drain(pool: ThreadPool, stripe: int) -> int:
    """Returns how many blocks it did."""
    done = 0
    while observe(pool.left[stripe]) > 0:
        left = fetch_add(pool.left[stripe], -1)
        if left <= 0:
            break
        start = pool.start + ((stripe + 1) * pool.blocks // pool.stripes - left) * pool.grain
        result = call(pool.entry, pool.root, start, minimum(start + pool.grain, pool.stop), pool.extra)
        if result:
            fetch_max(pool.result, result)
        done += 1
    return done


@helper
def _take_part(pool: ThreadPool, own: int) -> None:
    done = _drain(pool, own)
    if done or not own:  # until these are reported, the job stays
        for other in range(1, pool.stripes):
            done += _drain(pool, (own + other) % pool.stripes)
        fetch_add(pool.finished, done)


@helper
def share(pool: ThreadPool, entry: int, start: int, stop: int, grain: int, extra: int) -> int:
    """Run a kernel over a range. Returns its greatest result; a failure counts as greatest."""
    blocks = (stop - start + grain - 1) // grain
    if pool.worker_count < 2 or blocks < 2:
        return call(entry, pool.root, start, stop, extra)
    pool.entry = entry
    pool.extra = extra
    pool.start = start
    pool.stop = stop
    pool.grain = grain
    pool.blocks, pool.stripes = blocks, minimum(pool.worker_count, blocks)
    pool.finished.value = pool.result.value = 0
    for stripe in range(pool.stripes):
        publish(pool.left[stripe], (stripe + 1) * blocks // pool.stripes - stripe * blocks // pool.stripes)
    _take_part(pool, 0)
    patience = pool.patience
    while observe(pool.finished) < blocks:
        patience = maximum(patience - 1, 0)
        if patience:
            pause()
        else:
            pool.worker_count, pool.stalled = 1, True
            call(pool.offer_core)
    return observe(pool.result)


@kernel
def run_shared(pool: ThreadPool, entry: int, start: int, stop: int, grain: int, extra: int) -> int:
    return share(pool, entry, start, stop, grain, extra)


@kernel
def serve(pool: ThreadPool, own: int) -> None:
    """A worker's shift. It ends when no work has come for a while."""
    idle = 0
    while idle < _LOOKS * _IDLE_OFFERS and not observe(pool.dismissed):
        if observe(pool.left[own]) > 0:
            _take_part(pool, own)
            idle = 0
        idle += 1
        pause()
        if idle % _LOOKS == 0:
            call(pool.offer_core)
