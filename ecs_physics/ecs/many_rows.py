"""The short way to one field of many entities, for the columns of queries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.places import FLAG, INT32, REALS, Place, admit, assign, holds, row_address
from ecs_physics.ecs.value_rows import FlagRow, Int32Row, Int64Row
from ecs_physics.kernel.atomics import peek, poke
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.objects import Numbers, Object, Python, array_of, new_rows, new_whole
from ecs_physics.kernel.tables import address_of, at, scratch

_ACCEPTED = "fi", "i", "i", "b"  # NumPy's kinds of number, for each kind of place


@direct
def read_rows(python: Python, place: Place, slots: int, count: int) -> Object:
    """Whole numbers of either width come as int64."""
    dtype = python.floats if place.kind == REALS else python.flags if place.kind == FLAG else python.longs
    made = new_rows(python, count, place.count, dtype)
    for row in range(count if made else 0):
        source, data = row_address(place, peek(slots + 8 * row)) + place.offset, array_of(made).data
        if place.kind == FLAG:
            at(data + row, FlagRow).value = at(source, FlagRow).value
        elif place.kind == INT32:
            at(data + 8 * row, Int64Row).value = at(source, Int32Row).value
        else:
            for index in range(place.count):
                poke(data + 8 * (row * place.count + index), peek(source + 8 * index))
    return made


@helper
def _row_of_values(place: Place, values: int, step: int, row: int, numbers: Numbers) -> None:
    for index in range(place.count):
        numbers.items[index] = at(values + row * step, Numbers).items[index]


@direct
def assign_rows(python: Python, place: Place, slots: int, count: int, values: int, step: int, left: int) -> Object:
    """Returns how many rows it has listed in `left`."""
    numbers, leaving = scratch(Numbers), 0
    for row in range(count):
        _row_of_values(place, values, step, row, numbers)
        if not holds(place, peek(slots + 8 * row), numbers) and not admit(place, numbers):
            return 0
    for row in range(count):
        slot = peek(slots + 8 * row)
        _row_of_values(place, values, step, row, numbers)
        differs = not holds(place, slot, numbers) and admit(place, numbers) and not holds(place, slot, numbers)
        if differs and not assign(place, slot, numbers):
            poke(left + 8 * leaving, row)
            leaving += 1
    return new_whole(python, leaving)


def write_rows(place: Place, slots: NDArray[np.int64], values: Any) -> NDArray[np.int64] | None:
    """Assign one value for all, or one for each, where it differs. Returns the rows that need Python.

    Unless all are plainly allowed it changes nothing, and returns `None`. `slots` is contiguous.
    """
    if type(values) is not np.ndarray or values.dtype.kind not in _ACCEPTED[place.kind]:
        return None
    width = place.count
    one = (width,) if width > 1 else ()
    if values.shape not in (one, (len(slots), *one)):
        return None
    step, left = 0 if values.shape == one else 8 * width, np.empty(len(slots), np.int64)
    count = assign_rows.call(address_of(place), slots, len(slots), np.ascontiguousarray(values, float), step, left)
    return None if count is None else left[:count]
