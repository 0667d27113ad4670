"""Wall time for each system, always on.

The scheduler notes a line and a timestamp whenever something ends, and the line gets all the time since the note
before. So the lines add up to the caller's time, and a note costs one clock reading. Notes are summed up in bulk.
"""

import dataclasses
import math
from collections import deque
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.state import State
from ecs_physics.ecs.views import WorldView
from ecs_physics.pages import page
from ecs_physics.validation.checks import NAME, UnknownNameError, suggestion

OUTSIDE, SCHEDULER, COMPILE, ESPER_SYNC, ESPER_DISPATCH = range(5)
OWN_LINES = ("", "scheduler", "compile", "esper_sync", "esper_dispatch")
_COUNTERS = ("awake_bodies", "pairs", "contacts", "islands")
_NOTES_IN_A_BATCH = 4096
_BATCHES_KEPT = 32
_STEPS_KEPT = 16384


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
        self._notes: list[int] = []  # line, time, line, time, ...
        self.reset()

    def reset(self) -> None:
        """Forget all timings, for instance those of the first steps."""
        self._notes[:] = OUTSIDE, perf_counter_ns()
        self._sums: dict[int, tuple[int, int, int]] = {}  # calls, total and max for each line
        self._spans: deque[NDArray[np.int64]] = deque(maxlen=_BATCHES_KEPT)  # rows of line, start and length
        self._samples: deque[tuple[int, ...]] = deque(maxlen=_STEPS_KEPT)  # time, step and counters
        self._steps = 0

    @property
    def steps(self) -> int:
        """How many fixed steps it covers."""
        return self._steps

    @property
    def systems(self) -> dict[str, Timing]:
        """Each stage in order; then the scheduler itself and, if they took any time, compiling and esper."""
        spans, timings = self._recent(), {}
        for name in dict.fromkeys([*self._order, *OWN_LINES[1:], *self._names[1:]]):
            line = self._names.index(name)
            calls, total, most = self._sums.get(line, (0, 0, 0))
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
        return dict(zip(_COUNTERS, self._count(), strict=True))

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
                "args": dict(zip(_COUNTERS, counts, strict=True)),
                **place,
            }
            for time, _, *counts in self._samples
            if time >= origin
        ]
        return {"traceEvents": events, "displayTimeUnit": "ms"}

    def to_html(self, title: str = "Profile") -> str:
        """A web page that needs no other file: time per system and counters over the steps, and the slowest steps."""
        return self._report(NAME.check(title, "title", subject="to_html"), None)

    def __str__(self) -> str:
        systems, total = self.systems, self.total
        width = max(map(len, ["system", *systems]))
        headings = "".join(f"{heading + ' ms':>11}" for heading in ("total", "mean", "p50", "p99", "max"))
        lines = [f"{'system':{width}}{'calls':>9}{headings}{'share':>8}"]
        for name, timing in systems.items():
            times = "".join(f"{time * 1e3:11.3f}" for time in dataclasses.astuple(timing)[1:])
            lines.append(f"{name:{width}}{timing.calls:9}{times}{timing.total / (total or 1):8.1%}")
        lines.append(f"{'total':{width}}{self.steps:9}{total * 1e3:11.3f}{total * 1e3 / max(self.steps, 1):11.3f}")
        lines.append(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in self.counters.items()))
        return "\n".join(lines)

    def _report(self, title: str, comparison: dict[str, Any] | None) -> str:
        lines, starts, lengths = self._recent().T
        samples = np.array(self._samples, np.int64).reshape(-1, 2 + len(_COUNTERS))
        samples = samples[samples[:, 0] >= starts.min(initial=2**62)]
        times = np.zeros((len(self._names), len(samples)), np.int64)
        if len(samples):
            np.add.at(times, (lines, np.searchsorted(samples[:-1, 0], starts + lengths)), lengths)
        whole = slice(int(len(samples) < self._steps), None)  # the oldest is cut short once some are forgotten
        summary = self.to_dict()
        names = [name for name in summary["systems"] if name != OWN_LINES[COMPILE]]
        history = {
            "steps": samples[whole, 1].tolist(),
            "nanoseconds": [(name, times[self._names.index(name), whole].tolist()) for name in names],
            "counters": dict(zip(_COUNTERS, samples[whole, 2:].T.tolist(), strict=True)),
        }
        summary["systems"] = list(summary["systems"].items())  # JavaScript would reorder names that are numbers
        return page("report", title, summary | {"history": history, "comparison": comparison}, scripts=("report",))

    def _recent(self) -> NDArray[np.int64]:
        self._sum_up()
        return np.concatenate([np.zeros((0, 3), np.int64), *self._spans])

    def _totals(self) -> dict[str, float]:
        """Seconds for each line, without the cost of percentiles."""
        self._sum_up()
        return {self._names[line]: total / 1e9 for line, (_, total, _) in sorted(self._sums.items())}

    def _line(self, name: str) -> int:
        if name not in self._names:
            self._names.append(name)
        return self._names.index(name)

    def _note(self, line: int) -> None:
        notes = self._notes
        notes += line, perf_counter_ns()
        if len(notes) > 2 * _NOTES_IN_A_BATCH:
            self._sum_up()

    def _count(self) -> tuple[int, ...]:
        counts, awake = self._state.counts, self._state.awake.count - 1
        return awake, counts.pairs, awake and counts.contacts, counts.islands

    def _end_step(self) -> None:
        self._steps += 1
        self._samples.append((self._notes[-1], self._state.clock.step_count, *self._count()))

    def _sum_up(self) -> None:
        notes = np.array(self._notes, np.int64).reshape(-1, 2)
        del self._notes[:-2]
        spans = np.column_stack([notes[1:, 0], notes[:-1, 1], np.diff(notes[:, 1])])[notes[1:, 0] != OUTSIDE]
        for line in set(spans[:, 0].tolist()):
            lengths = spans[spans[:, 0] == line, 2]
            (calls, total, most) = self._sums.get(line, (0, 0, 0))
            self._sums[line] = calls + len(lengths), total + int(lengths.sum()), max(most, int(lengths.max()))
        if self._spans and len(self._spans[-1]) + len(spans) <= _NOTES_IN_A_BATCH:  # frequent reads keep as much
            spans = np.concatenate([self._spans.pop(), spans])
        self._spans.append(spans)
