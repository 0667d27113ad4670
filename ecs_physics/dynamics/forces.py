"""Forces and torques that users apply, and how long they last.

A force applied between calls lasts for the whole of the next `step` or `advance`. The part of an `advance` that
is too short to be stepped yet is carried over as impulse, so the effect does not depend on the frame rate.
"""

from typing import Annotated, Any

from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import ONES, STILL, Spatial, largest
from ecs_physics.kernel.tables import Row, Table


class ForceRow(Row):
    once: Spatial  # N and N m; for one fixed step, from a user's system
    held: Spatial  # for each step of the running call
    asked: Spatial  # for the next call
    carried: Spatial  # N s and N m s; owed for time that has not been stepped


@formula
def is_nothing(load: Spatial) -> bool:
    return largest(absolute(load.linear) + absolute(load.angular)) == 0.0


class _Forces(Row):
    rows: Annotated[Table[ForceRow], Role.LASTING]


class _Listed(Row):
    slots: Annotated[Table[int], Role.LASTING]


@kernel
def hold(forces: _Forces, listed: _Listed, seconds: float, stepped: float, left: float) -> None:
    """Start a call that lasts `seconds`, steps for `stepped`, and leaves the last `left` of them unstepped."""
    slots, kept = listed.slots, 0
    for index in range(slots.count):  # `held` is zero between calls, so it can mark those that are listed twice
        row = forces.rows[slots[index]]
        slots[kept] = slots[index]
        kept += row.held.linear.x == 0.0
        row.held = Spatial(ONES, ONES)
    slots.count = kept
    for index in range(kept):
        row = forces.rows[slots[index]]
        if stepped:
            row.held = (row.carried + row.asked * (seconds - left)) / stepped
            row.carried = row.asked * left
        else:
            row.held = STILL
            row.carried += row.asked * seconds
        row.asked = STILL


@kernel
def release(forces: _Forces, listed: _Listed) -> None:
    slots, kept = listed.slots, 0
    for index in range(slots.count):
        row = forces.rows[slots[index]]
        row.held = STILL
        slots[kept] = slots[index]
        kept += not (is_nothing(row.carried) and is_nothing(row.asked))
    slots.count = kept


hold_forces: Any = hold
release_forces: Any = release
