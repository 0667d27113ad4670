"""Keeps each vehicle's wheels as a run of rows in `state.wheels`. A run that is given up stays until many have been."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.wheels import GivenWheel, Wheel, WheelRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.runs import all_indices, pack
from ecs_physics.kernel.tables import layout_of
from ecs_physics.tuning import SAG_SHARE
from ecs_physics.validation.values import rules_of

_NUMBERS = tuple(rules_of(Wheel))[1:]  # after the position


def rows_in(runs: NDArray[Any]) -> NDArray[np.intp]:
    """Those of some runs, end to end."""
    return all_indices(runs["first"], runs["count"])


def as_given(wheel: Wheel) -> NDArray[Any]:
    numbers = (getattr(wheel, name) for name in _NUMBERS)
    stored = (wheel.position, *(math.nan if number is None else number for number in numbers))
    return np.array(stored, layout_of(GivenWheel).dtype)


def as_wheel(given: Any) -> Wheel:
    position, *numbers = given.item()
    fields = {name: None if math.isnan(number) else number for name, number in zip(_NUMBERS, numbers, strict=True)}
    fields["drive"] = None if fields["drive"] is None else bool(fields["drive"])
    return Wheel._trusted(position=tuple(position.tolist()), **fields)


@functools.lru_cache(64)
def _new_rows(wheels: tuple[Wheel, ...]) -> NDArray[Any]:
    rows = np.zeros(len(wheels), layout_of(WheelRow).dtype)
    rows["given"] = [as_given(wheel) for wheel in wheels]
    rows["length"] = rows["last_length"] = [(1.0 - SAG_SHARE) * (wheel.travel or wheel.radius) for wheel in wheels]
    return rows


def mount(state: State, slots: Sequence[int], wheels: tuple[Wheel, ...]) -> None:
    """Give each of these vehicles new wheels, in place of any that it has."""
    table, rows = state.wheels, _new_rows(wheels)
    table.count = max(table.count, 1)
    if (table.count + len(slots) * len(rows)).bit_length() > table.count.bit_length():
        runs = state.vehicles.rows.used["wheels"][1:]
        runs["first"] = pack(table, runs["first"], runs["count"], 1)
    first = table.extend(np.tile(rows, len(slots)))
    for place, slot in enumerate(slots):
        vehicle = state.vehicles[slot]
        vehicle.wheels.first, vehicle.wheels.count = first + place * len(rows), len(rows)
        vehicle.placed = vehicle.running = vehicle.grounded = False
