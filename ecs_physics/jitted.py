"""Queries for users' Numba systems. Importing this imports Numba, so `ecs_physics` itself does not."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import ALL
from ecs_physics.kernel.compiler.calls import call_entry

__all__ = ["raycast"]
Triple = tuple[float, float, float]


def _raycast(
    clip: NDArray[np.int64],
    origin: Sequence[float] | NDArray[Any],
    direction: Sequence[float] | NDArray[Any],
    max_distance: float = math.inf,
    mask: int = ALL,
    ignore: int = 0,
    relatives: bool = False,
) -> tuple[int, float, Triple, Triple]:
    """Cast a ray from compiled code. `clip` is the system's parameter of that name, good for that call only.

    `ignore` is an entity id. Returns the id that was hit, the distance, the point and the normal, in metres; for a
    miss, 0 and inf. It sees the world as it was when the system was called, and skips areas.
    """
    if len(origin) != 3 or len(direction) != 3:
        raise ValueError("raycast: the origin and the direction must be 3 numbers each")
    call = np.empty(13)  # the fields of `queries.rays.RayCall`
    call[0] = origin[0]
    call[1] = origin[1]
    call[2] = origin[2]
    call[3] = direction[0]
    call[4] = direction[1]
    call[5] = direction[2]
    size = call[3] ** 2 + call[4] ** 2 + call[5] ** 2
    if not (abs(call[0]) + abs(call[1]) + abs(call[2]) < math.inf and 0.0 < size < math.inf and max_distance >= 0):
        raise ValueError("raycast: needs a finite origin, a direction that is not zero, and a distance of 0 or more")
    call[6] = max_distance
    call[10] = mask & ALL
    call[11] = ignore
    call[12] = relatives
    hit = call_entry(clip[0], clip[1], call.ctypes.data)
    return hit, call[6] if hit else math.inf, (call[0], call[1], call[2]), (call[7], call[8], call[9])


raycast = numba.njit(nogil=True)(_raycast)
