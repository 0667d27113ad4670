"""The poses to draw, between the last two steps, for many bodies at once."""

import threading
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.transform import pose_to_draw
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import ZERO, Pose, Vec3, axes_of, transposed
from ecs_physics.kernel.tables import Row, Span, Table


class _MatrixRow(Row):
    turn: Vec3
    shift: float


class _Matrix(Row):
    rows: Annotated[Span[_MatrixRow], 4]


class _Request(Row):
    """Its tables borrow the caller's arrays. It wants either poses or matrices."""

    slots: Annotated[Table[Long], Role.SCRATCH]
    poses: Annotated[Table[Pose], Role.SCRATCH]
    matrices: Annotated[Table[_Matrix], Role.SCRATCH]


@inlined
def _set_row(row: _MatrixRow, turn: Vec3, shift: float) -> None:
    row.turn, row.shift = turn, shift


@kernel
def interpolate_poses(state: State, alpha: float, request: _Request, as_matrices: int) -> None:
    for index in range(request.slots.count):
        pose = pose_to_draw(state, request.slots[index], alpha)
        if as_matrices:
            rows, turn = request.matrices[index].rows, transposed(axes_of(pose.rotation))
            _set_row(rows[0], turn.x, pose.position.x)
            _set_row(rows[1], turn.y, pose.position.y)
            _set_row(rows[2], turn.z, pose.position.z)
            _set_row(rows[3], ZERO, 1.0)
        else:
            request.poses[index] = pose


_requests = threading.local()


def drawn(state: State, slots: NDArray[np.intp], alpha: float, *, as_matrices: bool) -> NDArray[np.float64]:
    """(n, 4, 4) matrices, or else (n, 7) positions and rotations."""
    if (request := getattr(_requests, "own", None)) is None:
        request = _requests.own = _Request.allocate()
    listed = np.ascontiguousarray(slots, np.int64)
    result = np.empty((len(slots), 4, 4) if as_matrices else (len(slots), 7))
    request.slots.borrow(listed)
    (request.matrices if as_matrices else request.poses).borrow(result)
    interpolate_poses(state, alpha, request, as_matrices)
    return result
