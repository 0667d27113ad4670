"""The profiler's rows, which the driver and Python both write.

Whenever something ends, its line is noted with the time, and gets all the time since the note before. So the lines
add up to the caller's time, and a note costs one clock reading.
"""

import ctypes
import sys
from typing import Annotated

from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.ecs.state import State
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.objects import Object, Python
from ecs_physics.kernel.tables import Row, Table, scratch
from ecs_physics.kernel.workers import function_address

OUTSIDE, SCHEDULER, COMPILE, START_UP, ESPER_SYNC, ESPER_DISPATCH = range(6)
COUNTERS = ("awake_bodies", "pairs", "contacts", "islands")
_CLOCK = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"
CLOCK = function_address(getattr(ctypes.pythonapi, _CLOCK))
"""The function behind `time.perf_counter_ns`. It writes to its first argument, and needs no GIL."""


class Moment(Row):
    nanoseconds: Long


class LineTotal(Row):
    calls: Long
    total: Long  # ns
    most: Long


class TimeSpan(Row):
    line: Long
    start: Long  # ns
    length: Long


class Sample(Row):
    """The counters after a step."""

    time: Long
    step: Long
    awake_bodies: Long
    pairs: Long
    contacts: Long
    islands: Long


class Timeline(Row):
    """`spans` and `samples` are rings, whose capacities are powers of two, and whose counts only rise."""

    clock: Long  # an address
    last: Long  # ns; the time of the last note
    totals: Annotated[Table[LineTotal], Role.SCRATCH]
    spans: Annotated[Table[TimeSpan], Role.SCRATCH]
    samples: Annotated[Table[Sample], Role.SCRATCH]


@helper
def now(timeline: Timeline) -> int:
    moment = scratch(Moment)
    call(timeline.clock, moment, 0)
    return moment.nanoseconds


@helper
def note(timeline: Timeline, line: int, time: int) -> None:
    start, timeline.last = timeline.last, time
    if line != OUTSIDE:
        totals, spans = timeline.totals[line], timeline.spans
        totals.calls += 1
        totals.total += time - start
        if time - start > totals.most:
            totals.most = time - start
        span = spans[spans.count & (spans.capacity - 1)]
        span.line = line
        span.start = start
        span.length = time - start
        spans.count += 1


@direct
def note_now(python: Python, timeline: Timeline, line: int) -> Object:
    note(timeline, line, now(timeline))
    return 0


HANDLE_KERNELS.append(note_now)


@helper
def count_into(sample: Sample, state: State) -> None:
    sample.awake_bodies = state.awake.count - 1
    sample.pairs = state.counts.pairs
    sample.contacts = state.counts.contacts if state.awake.count > 1 else 0
    sample.islands = state.counts.islands


@helper
def note_step(timeline: Timeline, state: State) -> None:
    sample = timeline.samples[timeline.samples.count & (timeline.samples.capacity - 1)]
    sample.time, sample.step = timeline.last, state.clock.step_count
    count_into(sample, state)
    timeline.samples.count += 1
