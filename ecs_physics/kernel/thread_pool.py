"""Shares a range of independent items among threads.

The range is cut into blocks, and the blocks into one stripe for each thread. A thread takes the blocks of its own
stripe, whose data it has touched before, and then any that are left in others. The caller waits for blocks and never
for threads, so it finishes alone if no worker turns up. Which thread does a block changes no result.

Workers live in compiled code, and sleep on a lock when idle, so waking them needs no Python.
"""

from typing import Annotated

from ecs_physics.kernel.atomics import Word, call, fetch_add, fetch_max, observe, pause, publish
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.tables import Row, Span

MOST_THREADS = 64
_LOOKS = 40  # for work, between two offers of the core to another thread
_IDLE_OFFERS = 1000  # about a millisecond; then a worker goes to sleep
_PATIENCE, _PATIENCE_FOR_AN_ITEM = 20_000, 8  # pauses of some 20 ns
_LONGEST_BREAK = 64.0  # calls of `resize`


class ThreadPool(Row):
    """Thread 0 is the caller. Each count of threads includes it."""

    limit: int  # the most threads to use
    started: int
    needed: int  # how many `resize` wants started
    worker_count: int  # the threads that share work at present; under 2, the caller does all
    would_share: bool  # the last work was enough for two threads
    stalled: bool  # a worker lost its core in the middle of a block
    patience: Long  # pauses until the caller takes it that one has
    break_left: int  # for how many more calls of `resize` the caller works alone
    last_break: float

    # Addresses: of each kernel's first argument, and of the system's functions.
    root: Long
    offer_core: Long
    acquire: Long
    release: Long

    # The running job. It is read only by one who has claimed a block, so it cannot change meanwhile.
    entry: Long  # the address of a kernel of (root, start, stop, extra)
    extra: Long
    start: Long
    stop: Long
    grain: Long  # items in a block
    blocks: Long
    stripes: Long

    locks: Annotated[Span[Long], MOST_THREADS]  # each is held, so a worker sleeps on it until it is released
    asleep: Annotated[Span[Word], MOST_THREADS]  # whoever takes a 1 from here releases that lock
    left: Annotated[Span[Word], MOST_THREADS]  # the unclaimed blocks of each stripe
    finished: Word
    result: Word
    dismissed: Word


@helper
def resize(pool: ThreadPool, items: int, enough: int) -> bool:
    """Give the coming work a thread for every `enough` of its items. Returns False if more must be started first."""
    count, pool.would_share = minimum(pool.limit, items // enough), items >= 2 * enough
    if count > 1 and count > pool.started:
        pool.needed = count
        return False
    if pool.stalled:  # other programs want the cores: go on alone, and for longer each time
        pool.last_break = minimum(2.0 * pool.last_break + 1.0, _LONGEST_BREAK)
        pool.break_left, pool.stalled = int(pool.last_break), False
    if count > 1 and pool.break_left:
        pool.break_left -= 1
        count = 1
    elif count > 1:
        pool.last_break *= 0.8
    pool.worker_count, pool.patience = count, _PATIENCE + _PATIENCE_FOR_AN_ITEM * items
    return True


@helper
def wake_workers(pool: ThreadPool, count: int) -> None:
    for worker in range(1, count):
        if observe(pool.asleep[worker]) and publish(pool.asleep[worker], 0):
            call(pool.release, pool.locks[worker])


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
    wake_workers(pool, pool.stripes)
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
    """A worker's life."""
    idle = 0
    while not observe(pool.dismissed):
        if observe(pool.left[own]) > 0:
            _take_part(pool, own)
            idle = 0
        idle += 1
        pause()
        if idle % _LOOKS == 0:
            call(pool.offer_core)
        if idle > _LOOKS * _IDLE_OFFERS:
            publish(pool.asleep[own], 1)
            if not (observe(pool.dismissed) and publish(pool.asleep[own], 0)):  # a dismissal may have missed it
                call(pool.acquire, pool.locks[own], 1)
            idle = 0


@kernel
def dismiss_workers(pool: ThreadPool) -> None:
    publish(pool.dismissed, 1)
    wake_workers(pool, pool.started)
