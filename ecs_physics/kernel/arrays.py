"""Vector maths on NumPy arrays with a vector in each row. Sums go in one order on every machine."""

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.maths import Quat, Vec3, rotate
from ecs_physics.kernel.values import flatten

Array = NDArray[np.float64]


def dots(p: Array, q: Array) -> Array:
    return p[..., 0] * q[..., 0] + p[..., 1] * q[..., 1] + p[..., 2] * q[..., 2]


def lengths(vectors: Array) -> Array:
    return np.sqrt(dots(vectors, vectors))


def rotated(rotation: Quat, vectors: Array) -> Array:
    """One vector, or a row for each."""
    return np.stack(flatten(rotate(rotation, Vec3(*vectors.T))), axis=-1)
