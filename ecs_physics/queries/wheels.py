"""The wheels of many vehicles at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import wheel_readings
from ecs_physics.components.wheel_storage import rows_in
from ecs_physics.ecs.store import Store
from ecs_physics.validation.checks import suggestion

_READINGS: dict[str, tuple[int, type]] = {
    "grounded": (wheel_readings.GROUND, bool),
    "ground": (wheel_readings.GROUND, np.int64),
    "load": (wheel_readings.LOAD, float),
    "slip": (wheel_readings.SLIP, float),
    "spin": (wheel_readings.SPIN, float),
    "steer_angle": (wheel_readings.STEER, float),
    "length": (wheel_readings.LENGTH, float),
    "point": (wheel_readings.POINT, float),
    "normal": (wheel_readings.NORMAL, float),
}


def wheel_poses(store: Store, slots: NDArray[Any], alpha: float) -> NDArray[np.float64]:
    """(n, 7) positions and rotations of all the wheels of these vehicles, end to end."""
    listed = np.ascontiguousarray(slots, np.int64)
    poses = np.empty((store.state.vehicles.get("wheels", listed)["count"].sum(), 7))
    wheel_readings.read_wheel_poses.call(store.address, float(alpha), listed, len(listed), poses)
    return poses


class WheelColumns:
    """`query[Vehicle].wheels`: each readout as an array with a row for each vehicle and a column for each wheel.

    A vehicle with fewer wheels than the most has zeros in the rest of its row.
    """

    __slots__ = ("_slots", "_store")

    def __init__(self, store: Store, slots: Callable[[], NDArray[np.int64]]) -> None:
        self._store, self._slots = store, slots

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in dir(self):
            raise AttributeError(f"wheels have no column {name!r}{suggestion(name, dir(self))}")
        runs = self._store.state.vehicles.get("wheels", slots := self._slots())
        if name == "count":
            column: NDArray[Any] = runs["count"].astype(np.int64)
        else:
            values = wheel_poses(self._store, slots, 1.0) if name == "pose" else self._read(name, runs)
            present = np.arange(runs["count"].max(initial=0)) < runs["count"][:, None]
            column = np.zeros(present.shape + values.shape[1:], values.dtype)
            column[present] = values
        column.setflags(write=False)
        return column

    def _read(self, name: str, runs: NDArray[Any]) -> NDArray[Any]:
        (code, kind), rows = _READINGS[name], rows_in(runs).astype(np.int64)
        readings = np.empty((len(rows), 3))
        wheel_readings.read_wheels.call(self._store.address, code, rows, len(rows), readings)
        return readings if code >= wheel_readings.POINT else readings[:, 0].astype(kind)

    def __dir__(self) -> list[str]:
        return [*_READINGS, "count", "pose"]
