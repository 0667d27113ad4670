"""Wall time for each system, always on. `timeline` takes the notes, and this reads them."""

import dataclasses
import math
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.state import State
from ecs_physics.ecs.views import WorldView
from ecs_physics.kernel.tables import Table, address_of
from ecs_physics.pages import page
from ecs_physics.schedule.timeline import CLOCK, COUNTERS, Sample, Timeline, count_into, note, note_now
from ecs_physics.validation.checks import NAME, UnknownNameError, suggestion

OWN_LINES = ("", "scheduler", "compile", "start-up", "esper_sync", "esper_dispatch")
ONE_TIME_LINES = ("compile", "start-up")
"""Their cost does not grow with the number of steps, so it is no part of a step's."""
_SPANS_KEPT = 2**17
_STEPS_KEPT = 2**14


@dataclass(frozen=True)
class Timing:
    """One line of a profile. Times are in seconds; the percentiles cover about the last 10,000 steps."""

    calls: int
    total: float
    mean: float
    p50: float
    p99: float
    max: float


class Profile(WorldView):
    """`world.profile`. Printing it gives a table, and `profile[name]` one system's `Timing`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._names = list(OWN_LINES)
        self._order: list[str] = []
        self._timeline = Timeline.allocate()
        self._timeline.clock = CLOCK
        self._timeline.spans.resize(_SPANS_KEPT)
        self._timeline.samples.resize(_STEPS_KEPT)
        self.reset()

    def reset(self) -> None:
        """Forget all timings, for instance those of the first steps."""
        timeline = self._timeline
        timeline.totals.data[:] = timeline.spans.count = timeline.samples.count = 0
        timeline.last = perf_counter_ns()

    @property
    def steps(self) -> int:
        """How many fixed steps it covers."""
        return self._timeline.samples.count

    @property
    def systems(self) -> dict[str, Timing]:
        """Each stage in order; then the scheduler itself and, if they took any time, one-time costs and esper."""
        spans, timings = self._recent(), {}
        for name in dict.fromkeys([*self._order, *OWN_LINES[1:], *self._names[1:]]):
            line = self._names.index(name)
            calls, total, most = self._timeline.totals.data[line].tolist()
            if calls or name in self._order:
                mean, recent = total / max(calls, 1), spans[spans[:, 0] == line, 2]
                p50, p99 = np.percentile(recent, (50, 99)).tolist() if len(recent) else (mean, most)
                timings[name] = Timing(calls, *(time / 1e9 for time in (total, mean, p50, p99, most)))
        return timings

    @property
    def total(self) -> float:
        """The sum of all lines, in seconds: the time spent inside `step`, `advance` and the esper processor."""
        return math.fsum(self._totals().values())

    @property
    def counters(self) -> dict[str, int]:
        """After the last step: awake bodies, broad-phase pairs, manifolds solved, and islands awake or asleep."""
        count_into(sample := Sample.allocate(), self._state)
        return {name: getattr(sample, name) for name in COUNTERS}

    def __getitem__(self, name: str) -> Timing:
        systems = self.systems
        if name not in systems:
            raise UnknownNameError(f"the profile has no line named {name!r}{suggestion(name, systems)}")
        return systems[name]

    def to_dict(self) -> dict[str, Any]:
        """Everything above, ready for `json.dumps`. Times are in seconds."""
        systems = {name: dataclasses.asdict(timing) for name, timing in self.systems.items()}
        return {"steps": self.steps, "total": self.total, "systems": systems, "counters": self.counters}

    def to_trace(self) -> dict[str, Any]:
        """About the last 10,000 steps in Chrome's trace format. Saved as JSON, it opens in Perfetto."""
        spans = self._recent().tolist()
        origin, place = spans[0][1] if spans else 0, {"pid": 1, "tid": 1}
        events = [
            {"name": self._names[line], "ph": "X", "ts": (start - origin) / 1e3, "dur": length / 1e3, **place}
            for line, start, length in spans
        ]
        events += [
            {
                "name": "counters",
                "ph": "C",
                "ts": (time - origin) / 1e3,
                "args": dict(zip(COUNTERS, counts, strict=True)),
                **place,
            }
            for time, _, *counts in _in_order(self._timeline.samples).tolist()
            if time >= origin
        ]
        return {"traceEvents": events, "displayTimeUnit": "ms"}

    def to_html(self, title: str = "Profile") -> str:
        """A web page that needs no other file: time per system and counters over the steps, and the slowest steps."""
        return self._report(NAME.check(title, "title", subject="to_html"), None)

    def __str__(self) -> str:
        (busy, once, idle), total = _ranked(self.systems), self._recurring_total()
        width = max(map(len, ["system", *busy]))
        headings = "".join(f"{heading + ' ms':>11}" for heading in ("total", "mean", "p50", "p99", "max"))
        lines = [f"{'system':{width}}{'calls':>9}{headings}{'share':>8}"]
        for name, timing in busy.items():
            times = "".join(f"{time * 1e3:11.3f}" for time in dataclasses.astuple(timing)[1:])
            lines.append(f"{name:{width}}{timing.calls:9}{times}{timing.total / (total or 1):8.1%}")
        lines.append(f"{'total':{width}}{self.steps:9}{total * 1e3:11.3f}{total * 1e3 / max(self.steps, 1):11.3f}")
        if once:
            lines.append("once, not in the total: " + ", ".join(f"{name} {once[name] * 1e3:.3f} ms" for name in once))
        if idle:
            lines.append(f"idle: {' '.join(idle)}")
        lines.append(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in self.counters.items()))
        return "\n".join(lines)

    def _report(self, title: str, comparison: dict[str, Any] | None) -> str:
        lines, starts, lengths = self._recent().T
        samples = _in_order(self._timeline.samples)
        samples = samples[samples[:, 0] >= starts.min(initial=2**62)]
        times = np.zeros((len(self._names), len(samples)), np.int64)
        if len(samples):
            np.add.at(times, (lines, np.searchsorted(samples[:-1, 0], starts + lengths)), lengths)
        whole = slice(int(len(samples) < self.steps), None)  # the oldest is cut short once some are forgotten
        busy, once, idle = _ranked(self.systems)
        history = {
            "steps": samples[whole, 1].tolist(),
            "nanoseconds": [(name, times[self._names.index(name), whole].tolist()) for name in busy],
            "counters": dict(zip(COUNTERS, samples[whole, 2:].T.tolist(), strict=True)),
        }
        systems = [(name, dataclasses.asdict(busy[name])) for name in busy]  # JavaScript would reorder an object
        summary = {
            "steps": self.steps,
            "total": self._recurring_total(),
            "systems": systems,
            "once": once,
            "idle": idle,
        }
        return page("report", title, summary | {"history": history, "comparison": comparison}, scripts=("report",))

    def _recent(self) -> NDArray[np.int64]:
        """Rows of line, start and length."""
        return _in_order(self._timeline.spans)

    def _totals(self) -> dict[str, float]:
        """Seconds for each line, without the cost of percentiles."""
        rows = zip(self._names, self._timeline.totals.data.tolist(), strict=False)
        return {name: total / 1e9 for name, (calls, total, _) in rows if calls}

    def _recurring_total(self) -> float:
        return math.fsum(total for name, total in self._totals().items() if name not in ONE_TIME_LINES)

    def _line(self, name: str) -> int:
        if name not in self._names:
            self._names.append(name)
            self._timeline.totals.reserve(len(self._names))
            self._timeline.totals.discard(len(self._names) - 1)
        return self._names.index(name)

    def _note(self, line: int) -> None:
        if note_now.address:
            note_now.call(address_of(self._timeline), line)
        else:
            note(self._timeline, line, perf_counter_ns())


def _ranked(systems: dict[str, Timing]) -> tuple[dict[str, Timing], dict[str, float], list[str]]:
    """The lines of a step with the costliest first, the seconds of one-time costs, and the stages that never ran."""
    once = {name: systems[name].total for name in ONE_TIME_LINES if name in systems}
    busy = [(name, timing) for name, timing in systems.items() if timing.calls and name not in once]
    idle = [name for name, timing in systems.items() if not timing.calls]
    return dict(sorted(busy, key=lambda line: -line[1].total)), once, idle


def _in_order(ring: Table[Any]) -> NDArray[np.int64]:
    """What a ring still holds, the oldest first, as rows of numbers."""
    count, rows = ring.count, ring.data.view(np.int64).reshape(ring.capacity, -1)
    return rows[:count].copy() if count <= len(rows) else np.roll(rows, -count, axis=0)
