"""The `batch` command."""

import argparse
import contextlib
import json
import re
import sys
from typing import Any

import numpy as np

from ecs_physics.batch import run_batch
from ecs_physics.batch.planning import MOST_RUNS
from ecs_physics.batch.tables import write_lines
from ecs_physics.cli.arguments import AddCommand, number
from ecs_physics.cli.progress import Progress, printable
from ecs_physics.io.documents.text import parse

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"


def _assignment(text: str, form: str) -> tuple[str, str]:
    path, _, values = text.partition("=")
    if not path.strip() or not values.strip():
        raise argparse.ArgumentTypeError(f"must be like {form}, not {text!r}")
    return path.strip(), values


def _value(word: str) -> Any:
    """A string needs no quotes."""
    with contextlib.suppress(ValueError):
        return json.loads(word.lower() if word.lower() in ("true", "false") else word)
    return float(word) if re.fullmatch(_NUMBER, word) else word


def _varied(text: str) -> tuple[str, list[Any]]:
    path, values = _assignment(text, "crate.rigid_body.mass=1,2.5,10")
    if re.fullmatch(rf"{_NUMBER}(?::{_NUMBER})+", values):
        *ends, count = values.split(":")
        if len(ends) != 2 or not count.strip().isdigit() or not 2 <= int(count) <= MOST_RUNS:
            raise argparse.ArgumentTypeError(f"a range is FIRST:LAST:COUNT, with a count from 2, not {values!r}")
        spaced = np.linspace(float(ends[0]), float(ends[1]), int(count))
        return path, [float(f"{value:.15g}") for value in spaced]
    if re.search(r'[\[{"]', values):
        try:
            return path, parse(f"[{values}]")
        except (ValueError, RecursionError):
            raise argparse.ArgumentTypeError(f"{values!r} is not a list of JSON values") from None
    if re.search(r"\d[;\s]\s*[-\d]", values):
        raise argparse.ArgumentTypeError(f"put commas between values, and a point for decimals: 1.5,2, not {values!r}")
    return path, [_value(word.strip()) for word in values.split(",") if word.strip()]


def _sampled(text: str) -> tuple[str, tuple[float, float]]:
    path, values = _assignment(text, "crate.rigid_body.mass=1:10")
    if not (bounds := re.fullmatch(f"{_NUMBER}:{_NUMBER}", values)):
        raise argparse.ArgumentTypeError(f"the bounds are LOW:HIGH, not {values!r}")
    return path, (float(bounds[1]), float(bounds[2]))


def _seeds(text: str) -> int | range:
    if not (given := re.fullmatch(r"(?:(\d{1,15}):)?(\d{1,15})", text)):
        raise argparse.ArgumentTypeError(f"must be a count, or START:STOP, not {text!r}")
    return range(int(given[1]), int(given[2])) if given[1] else int(given[2])


def register(command: AddCommand) -> None:
    """Add the command and its options."""
    parser = command(batch, scene=True)
    add, length = parser.add_argument, parser.add_mutually_exclusive_group()
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--vary", type=_varied, metavar="PATH=VALUES", help="values to try: A,B,C or FIRST:LAST:COUNT", **many)
    add("--sample", type=_sampled, metavar="PATH=LOW:HIGH", help="a number that each seed draws", **many)
    add("--seeds", type=_seeds, metavar="N", help="run each combination with N seeds, or with START:STOP")
    add("--jitter", type=number(float, 0, "a number"), metavar="METRES", help="how far a seed moves each body")
    add("--measure", metavar="PATH", help="a value to read at the end, like crate.transform.position", **many)
    length.add_argument("--steps", type=number(int, 0, "a whole number"), metavar="N", help="fixed steps (default 600)")
    length.add_argument("--seconds", type=number(float, 0, "a number"), metavar="S", help="simulated seconds")
    add("--out", metavar="FILE", help="a .csv or .jsonl table, which can be resumed (default: JSON Lines on stdout)")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=number(int, 1, "a whole number"), metavar="N", help="local processes (default: one a core)")
    where("--cluster", metavar="ADDRESS", help="a Dask scheduler, like tcp://HOST:8786")


def batch(options: argparse.Namespace) -> None:
    """run a scene over many values or seeds, into one table"""
    paths = [path for path, _ in options.vary + options.sample]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise ValueError(f"{twice[0]} is given twice; list all of its values at once")
    shared = {name: getattr(options, name) for name in ("seeds", "jitter", "steps", "seconds", "measure", "workers")}
    with Progress("run") as progress:

        def report(done: int, total: int) -> None:
            if done and not progress.started:
                print(f"resuming: {done} of {total} runs are done", file=sys.stderr)
            progress.show(done, total)

        rows = run_batch(
            options.scene,
            vary=dict(options.vary),
            sample=dict(options.sample),
            out=options.out,
            executor=options.cluster,
            progress=report,
            **shared,
        )
    if options.out is None:
        write_lines(rows, sys.stdout)
    failed = [row for row in rows if row["error"]]
    first = f"; the first is run {failed[0]['run']}: {failed[0]['error']}" if failed else ""
    print(printable(f"{len(rows)} runs, {len(failed)} failed{first}"), file=sys.stderr)
