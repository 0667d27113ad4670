"""The short way to a field that is nothing but numbers in a row: for handles, for columns and for compiled systems.

A place says where one field lies in one world, and what it may hold. So a few kernels serve all fields.
"""

import math
from typing import Annotated, Any

import numpy as np

from ecs_physics.ecs.state import State
from ecs_physics.ecs.touching import touch
from ecs_physics.ecs.value_rows import FlagRow, Int32Row, Int64Row
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct, enter
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.lanes import absolute, sqrt
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.objects import (
    Numbers,
    Object,
    Python,
    as_real,
    as_whole,
    new_array,
    new_flag,
    new_real,
    new_whole,
    read_reals,
)
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Header, Row, Table, address_of, at, scratch
from ecs_physics.validation import checks
from ecs_physics.validation.checks import NOTHING, SHORTEST_DIRECTION, UNIT_ROUNDING, Rule

REALS, INT32, INT64, FLAG = range(4)
KINDS = {"float64": REALS, "int32": INT32, "int64": INT64, "bool": FLAG}
NEVER, IF_SAME, ALWAYS, IF_SET = range(4)
DECLINED = -1
_EXACT = 2**53  # whole numbers travel as floats


class Place(Row):
    state: Long  # addresses
    rows: Long
    index: Long  # of a sparse table's index, or 0
    stride: Long
    offset: Long
    kind: int
    count: int  # of numbers

    writable: int  # `IF_SAME` is for a field whose changes need Python, and `IF_SET` for one whose first does
    low: float
    high: float
    least: float  # a smaller number counts as 0
    is_rotation: bool
    edit: int
    effect: Long  # the address of an `Effect`, or 0


Effect = Kernel[[State, int, Numbers]]
"""Does what goes with a write to a slot, just before it.

It returns the kind of edit that this is, or else changes nothing and returns `DECLINED`.
"""


class _Index(Row):
    rows: Annotated[Table[int], Role.SCRATCH]


def located(state: State, storage: Table[Any] | Sparse[Any], name: str) -> tuple[Place, np.dtype[Any]]:
    """A place that says only where a column is, and that column's type."""
    rows = storage.rows if isinstance(storage, Sparse) else storage
    column, offset = rows.data.dtype.fields[name][:2]  # type: ignore[index]
    place = Place.allocate()
    place.state, place.rows = address_of(state), address_of(rows)
    place.index = address_of(storage.index) if isinstance(storage, Sparse) else 0
    place.stride, place.offset = rows.data.dtype.itemsize, offset
    return place, column


def place_in(state: State, storage: Table[Any] | Sparse[Any], name: str) -> Place | None:
    """One that is only for reading. `None` if the column is no number, vector or quaternion."""
    place, column = located(state, storage, name)
    if column.base.name not in KINDS or column.shape not in ((), (2,), (3,), (4,)):
        return None
    if column.shape and column.base != np.float64:
        return None
    place.kind, place.count = KINDS[column.base.name], math.prod(column.shape)
    return place


def take_limits(place: Place, rule: Rule) -> bool:
    """Returns whether they are all that the rule asks of plain numbers."""
    rule = checks.unless_none(rule)
    if isinstance(rule, checks.Flag):
        place.low, place.high = 0.0, 1.0
        return place.kind == FLAG
    if isinstance(rule, checks.Integer):
        place.low, place.high = max(rule.low, 1 - _EXACT), min(rule.high, _EXACT - 1)
        return place.kind in (INT32, INT64)
    if type(rule) in (checks.Vector, checks.Rotation) and isinstance(rule, checks.Vector):
        place.low, place.high = rule.number.low, rule.number.high
        place.is_rotation = isinstance(rule, checks.Rotation)
        return place.kind == REALS and place.count == rule.size
    if isinstance(rule, checks.Number):
        place.low, place.high = rule.low, rule.high
        place.least = NOTHING if rule.parse(min(max(NOTHING / 2, rule.low), rule.high)) == 0.0 else 0.0
        return place.kind == REALS and place.count == 1
    return False


@helper
def row_address_in(rows: int, index: int, stride: int, slot: int) -> int:
    return at(rows, Header).address + (at(index, _Index).rows[slot] if index else slot) * stride


@helper
def row_address(place: Place, slot: int) -> int:
    return row_address_in(place.rows, place.index, place.stride, slot)


@helper
def load_numbers(place: Place, address: int, numbers: Numbers) -> None:
    """From the field at an address."""
    if place.kind == REALS:
        for index in range(place.count):
            numbers.items[index] = at(address, Numbers).items[index]
    elif place.kind == INT64:
        numbers.items[0] = at(address, Int64Row).value
    else:
        numbers.items[0] = at(address, Int32Row).value if place.kind == INT32 else int(at(address, FlagRow).value)


@helper
def _store_numbers(place: Place, address: int, numbers: Numbers) -> None:
    if place.kind == REALS:
        for index in range(place.count):
            at(address, Numbers).items[index] = numbers.items[index]
    elif place.kind == INT64:
        at(address, Int64Row).value = int(numbers.items[0])
    elif place.kind == INT32:
        at(address, Int32Row).value = int(numbers.items[0])
    else:
        at(address, FlagRow).value = numbers.items[0] != 0.0


@helper
def normalise(numbers: Numbers) -> bool:
    """A quaternion, to the same bits as `checks.Direction`. False if it is zero."""
    square = 0.0
    for index in range(4):
        square += numbers.items[index] * numbers.items[index]
    size = sqrt(square)
    for index in range(4 if absolute(size - 1.0) >= UNIT_ROUNDING else 0):
        numbers.items[index] /= size
    return size >= SHORTEST_DIRECTION


@helper
def admit(place: Place, numbers: Numbers) -> bool:
    """Whether they are plainly allowed. They become what the rule would parse them to."""
    for index in range(place.count):
        if not place.low <= numbers.items[index] <= place.high:
            return False
    if absolute(numbers.items[0]) < place.least:
        numbers.items[0] = 0.0
    return not place.is_rotation or normalise(numbers)


@helper
def holds(place: Place, slot: int, numbers: Numbers) -> bool:
    stored = scratch(Numbers)
    load_numbers(place, row_address(place, slot) + place.offset, stored)
    same = True
    for index in range(place.count):
        same &= stored.items[index] == numbers.items[index]
    return same


@helper
def assign(place: Place, slot: int, numbers: Numbers) -> bool:
    """Admitted numbers, as an edit. False if this needs Python."""
    if place.writable == IF_SET:
        if math.isnan(at(row_address(place, slot) + place.offset, Numbers).items[0]):
            return False
    elif place.writable != ALWAYS and not (place.writable == IF_SAME and holds(place, slot, numbers)):
        return False
    state = at(place.state, State)
    edit = call(place.effect, state, slot, numbers) if place.effect else place.edit
    if edit < 0:
        return False
    _store_numbers(place, row_address(place, slot) + place.offset, numbers)
    touch(state, slot, edit)
    return True


@direct
def read_field(python: Python, place: Place, slot: int) -> Object:
    """It declines NaN, which stands for a value that is not set."""
    address = row_address(place, slot) + place.offset
    if place.kind == FLAG:
        return new_flag(python, at(address, FlagRow).value)
    if place.kind != REALS:
        return new_whole(python, at(address, Int32Row).value if place.kind == INT32 else at(address, Int64Row).value)
    numbers = at(address, Numbers)
    if math.isnan(numbers.items[0]):
        return 0
    return new_real(python, numbers.items[0]) if place.count == 1 else new_array(python, numbers, place.count)


@direct
def write_field(python: Python, place: Place, slot: int, value: Object) -> Object:
    numbers = scratch(Numbers)
    if place.count > 1:
        if not read_reals(python, value, place.count, place.low, place.high, numbers):
            return 0
    elif place.kind == FLAG:
        numbers.items[0] = 1.0 if value == python.true else 0.0 if value == python.false else math.nan
    else:
        numbers.items[0] = as_real(python, value) if place.kind == REALS else float(as_whole(python, value, _EXACT))
    return new_flag(python, True) if admit(place, numbers) and assign(place, slot, numbers) else 0


HANDLE_KERNELS: list[Kernel[...]] = [enter, read_field, write_field]
"""And the fields' effects. They load with a world's first step, and until then handles take the long way."""
