"""The poses to draw, between the last two steps, for many bodies at once."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.transform import pose_to_draw
from ecs_physics.ecs.state import State
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.value_rows import PoseRow
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.layouts import Single
from ecs_physics.kernel.maths import ZERO, Pose, Vec3, axes_of, transposed
from ecs_physics.kernel.objects import Object, Python, as_real
from ecs_physics.kernel.tables import Row, Span, address_of, at
from ecs_physics.validation.checks import Number

ALPHA = Number(0, 1)
POSES, MATRICES, SINGLE_MATRICES = range(3)
_RESULTS = (((7,), np.float64), ((4, 4), np.float64), ((4, 4), np.float32))


class _MatrixRow(Row):
    turn: Vec3
    shift: float


class _SingleMatrixRow(Row):
    turn: Single[Vec3]
    shift: Single[float]


class _Matrix(Row):
    rows: Annotated[Span[_MatrixRow], 4]


class _SingleMatrix(Row):
    rows: Annotated[Span[_SingleMatrixRow], 4]


@inlined
def _set_matrix(rows: Span[Any], pose: Pose) -> None:
    turn = transposed(axes_of(pose.rotation))
    rows[0].turn, rows[0].shift = turn.x, pose.position.x
    rows[1].turn, rows[1].shift = turn.y, pose.position.y
    rows[2].turn, rows[2].shift = turn.z, pose.position.z
    rows[3].turn, rows[3].shift = ZERO, 1.0


@direct
def interpolate_poses(
    python: Python, state: State, share: Object, form: int, slots: int, count: int, results: int
) -> Object:
    alpha = as_real(python, share)
    for index in range(count):
        pose = pose_to_draw(state, peek(slots + 8 * index), alpha)
        if form == MATRICES:
            _set_matrix(at(results + 128 * index, _Matrix).rows, pose)
        elif form == SINGLE_MATRICES:
            _set_matrix(at(results + 64 * index, _SingleMatrix).rows, pose)
        else:
            at(results + 56 * index, PoseRow).value = pose
    return 0


def drawn(state: State, slots: NDArray[np.intp], alpha: float, *, as_matrices: int) -> NDArray[Any]:
    """(n, 7) positions and rotations, or (n, 4, 4) matrices."""
    shape, dtype = _RESULTS[as_matrices]
    listed, result = np.ascontiguousarray(slots, np.int64), np.empty((len(slots), *shape), dtype)
    interpolate_poses.call(address_of(state), float(alpha), as_matrices, listed, len(listed), result)
    return result


def checked_alpha(store: Store, alpha: float | None) -> float:
    return store.alpha if alpha is None else ALPHA.check(alpha, "alpha", subject="matrices")


def matrices_of(store: Store, slots: NDArray[np.intp], alpha: float | None) -> NDArray[np.float64]:
    matrices = drawn(store.state, slots, checked_alpha(store, alpha), as_matrices=MATRICES)
    matrices.setflags(write=False)
    return matrices
