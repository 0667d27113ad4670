"""Compares a profile with an earlier one, by milliseconds a step, so that runs of different lengths can be compared."""

import os
from typing import Any

from ecs_physics.cli.progress import printable
from ecs_physics.io.scene.source import opened
from ecs_physics.schedule.profiler import ONE_TIME_LINES
from ecs_physics.validation import checks

_STEPS, _SECONDS = checks.Integer(1, 2**53), checks.Number(0, 1e18)


def read_profile(path: str) -> dict[str, Any]:
    """What `profile --json` printed, in any encoding that a shell gives it."""
    os.stat(path)  # a missing file is not to be looked for among the bundled scenes
    with opened(path) as document:
        if not isinstance(document, dict) or not isinstance(document.get("systems"), dict):
            raise checks.BadValueError("it is not a profile; make one with `ecs-physics profile SCENE --json`")
        _STEPS.check(document.get("steps"), "steps")
        for name, timing in document["systems"].items():
            _SECONDS.check(timing.get("total") if isinstance(timing, dict) else None, "systems", name, "total")
        return document


def _per_step(profile: dict[str, Any]) -> dict[str, float]:
    """One-time costs are left out: they depend on the cache and on the length of the run."""
    steps = max(profile["steps"], 1)
    return {name: timing["total"] / steps for name, timing in profile["systems"].items() if name not in ONE_TIME_LINES}


def compare(earlier: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    """Seconds a step `before` and `now`, and the `change` as a share of before, for each system and in total."""

    def line(name: str, before: float, now: float) -> dict[str, Any]:
        return {"name": name, "before": before, "now": now, "change": now / before - 1 if before > 1e-15 else None}

    before, now = _per_step(earlier), _per_step(present)
    names = sorted(now | before, key=lambda name: -max(before.get(name, 0.0), now.get(name, 0.0)))
    return {
        "steps": {"before": earlier["steps"], "now": present["steps"]},
        "systems": [
            line(name, before.get(name, 0.0), now.get(name, 0.0)) for name in names if before.get(name) or now.get(name)
        ],
        "total": line("total", sum(before.values()), sum(now.values())),
    }


def as_table(comparison: dict[str, Any]) -> str:
    rows, steps = [*comparison["systems"], comparison["total"]], comparison["steps"]
    width = max(len(printable(name)) for name in ("ms a step", *(row["name"] for row in rows)))
    lines = [f"{'ms a step':{width}}{'before':>11}{'now':>11}{'change':>10}"]
    for row in rows:
        change = "new" if row["change"] is None else f"{row['change']:+.1%}"
        lines.append(f"{printable(row['name']):{width}}{row['before'] * 1e3:11.3f}{row['now'] * 1e3:11.3f}{change:>10}")
    if steps["before"] != steps["now"]:
        lines.append(f"the runs differ in length: {steps['before']} steps before, {steps['now']} now")
    return "\n".join(lines)
