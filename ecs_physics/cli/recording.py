"""Writes trajectories: a frame for the start, and one after each step."""

import contextlib
import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ecs_physics.kernel.files import as_cell, replacing
from ecs_physics.render.recording import FORMATS, Recording
from ecs_physics.world import World

Record = Callable[[], None]
_ARRAYS = ("positions", "rotations", "linear_velocities", "angular_velocities")
_HEADER = ("step", "time", "id", "name", "x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz")


def _names(world: World) -> list[str]:
    return [world._store.names.get(identity, "") for identity in world.bodies.ids.tolist()]


@contextlib.contextmanager
def _to_csv(world: World, path: str, frames: int) -> Iterator[Record]:
    labels = list(zip(world.bodies.ids.tolist(), map(as_cell, _names(world)), strict=True))
    with replacing(path) as file:
        writer = csv.writer(file)
        writer.writerow(_HEADER)

        def record() -> None:
            moment = (world.step_count, world.time)
            rows = np.hstack([getattr(world.bodies, name) for name in _ARRAYS])
            writer.writerows((*moment, *label, *row) for label, row in zip(labels, rows.tolist(), strict=True))

        yield record


@contextlib.contextmanager
def _to_npz(world: World, path: str, frames: int) -> Iterator[Record]:
    arrays: dict[str, Any] = {name: np.empty((frames, *getattr(world.bodies, name).shape)) for name in _ARRAYS}
    times: list[float] = []

    def record() -> None:
        for name, array in arrays.items():
            array[len(times)] = getattr(world.bodies, name)
        times.append(world.time)

    with replacing(path, binary=True) as file:
        yield record
        np.savez(file, time=times, ids=world.bodies.ids, names=np.array(_names(world), str), **arrays)


@contextlib.contextmanager
def _to_animation(world: World, path: str, frames: int) -> Iterator[Record]:
    with replacing(path, binary=True) as file:
        animation = Recording(world)
        yield animation.capture
        file.write(animation._encoded(path))


RECORDERS = dict.fromkeys(FORMATS, _to_animation) | {".npz": _to_npz, ".csv": _to_csv}
SUFFIXES = " or ".join(", ".join(RECORDERS).rsplit(", ", 1))


def recording(world: World, path: str | None, frames: int) -> contextlib.AbstractContextManager[Record]:
    """Gives a function that records one frame. The file is opened first, so a bad path fails before the run."""
    if path is None:
        return contextlib.nullcontext(lambda: None)
    if (recorder := RECORDERS.get(Path(path).suffix.lower())) is None:
        raise ValueError(f"{path}: a recording's name must end in {SUFFIXES}")
    return recorder(world, path, frames)
