"""Forces and torques that users apply, and how long they last.

A force applied between calls lasts for the whole of the next `step` or `advance`. The part of an `advance` that
is too short to be stepped yet is carried over as impulse, so the effect does not depend on the frame rate.
"""

import numpy as np

from ecs_physics.kernel.maths import Spatial
from ecs_physics.kernel.tables import Row, Table


class ForceRow(Row):
    once: Spatial  # N and N m; for one fixed step, from a user's system
    held: Spatial  # for each step of the running call
    asked: Spatial  # for the next call
    carried: Spatial  # N s and N m s; owed for time that has not been stepped


def hold_forces(forces: Table[ForceRow], listed: Table[int], seconds: float, stepped: float, left: float) -> None:
    """Start a call that lasts `seconds`, steps for `stepped`, and leaves the last `left` of them unstepped."""
    slots, rows = np.unique(listed.used), forces.data
    asked = rows["asked"][slots]
    if stepped:
        rows["held"][slots] = (rows["carried"][slots] + asked * (seconds - left)) / stepped
        rows["carried"][slots] = asked * left
    else:
        rows["carried"][slots] += asked * seconds
    rows["asked"][slots] = 0


def release_forces(forces: Table[ForceRow], listed: Table[int]) -> None:
    slots, rows = np.unique(listed.used), forces.data
    rows["held"][slots] = 0
    listed.count = 0
    listed.extend(slots[rows["carried"][slots].any(axis=1)])
