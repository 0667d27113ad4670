"""From the points, triangles and matrices that files hold to shapes and poses."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.descriptions import Child, Compound, Hull, Mesh, Shape
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError, InputError

Points = NDArray[np.float64]
Matrix = NDArray[np.float64]
Z_TO_Y = checks.frozen([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
"""Turns what has Z up so that it has Y up."""
SAME = checks.frozen(np.eye(3))
_NOISE = 1e-5  # in a matrix that was written with six digits
_THINNEST = 1e-3  # of its width; what a flat hull is thickened to


class NoAreaError(BadValueError):
    """There is nothing to make a mesh of."""


class Surface(NamedTuple):
    material: str
    triangles: Points  # (count, 3 corners, 3), counter-clockwise from the front


def all_triangles(surfaces: Sequence[Surface]) -> Points:
    return np.concatenate([np.empty((0, 3, 3)), *(surface.triangles for surface in surfaces)])


def transformed(triangles: Points, matrix: Matrix) -> Points:
    """A mirror would turn the triangles inside out, so their corners are then reversed."""
    return (triangles[:, ::-1] if np.linalg.det(matrix) < 0 else triangles) @ matrix.T


def in_range(points: Points) -> Points:
    if not len(points):
        raise NoAreaError("it has no triangles")
    if not (farthest := abs(points).max()) <= checks.OFFSET.number.high:
        raise BadValueError(f"it has a coordinate of {farthest:g} m, and the limit is {checks.OFFSET.number.high:g}")
    return points


def mesh_of(triangles: Points) -> Mesh:
    vertices, indices = np.unique(in_range(triangles).reshape(-1, 3) + 0.0, axis=0, return_inverse=True)
    try:
        return Mesh(vertices, indices.reshape(-1, 3))
    except InputError as error:
        raise NoAreaError(error.cause) from None


def hull_of(points: Points) -> Hull:
    """Of any number of points. Flat ones get a little thickness."""
    from scipy.spatial import ConvexHull, QhullError

    cloud = np.unique(in_range(points).reshape(-1, 3), axis=0)
    axes = np.linalg.svd((cloud - cloud[0]).T @ (cloud - cloud[0]))[2]
    spread = np.ptp(cloud @ axes.T, axis=0)
    thinnest = max(_THINNEST * spread.max(), 4 * checks.LENGTH.low)
    for axis in axes[spread < max(_THINNEST * thinnest, 2 * checks.LENGTH.low)]:
        cloud = np.concatenate([cloud - axis * thinnest / 2, cloud + axis * thinnest / 2])
    try:
        return Hull(cloud[np.sort(ConvexHull(cloud).vertices)])
    except (QhullError, InputError):
        raise BadValueError("no convex hull can be made of its points") from None


def joined(children: Sequence[Child]) -> Shape:
    """A compound, unless one shape says the same."""
    return children[0].shape if len(children) == 1 and children[0] == Child(children[0].shape) else Compound(children)


def box_corners(low: Points, high: Points) -> Points:
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def ring(count: int) -> Points:
    """Points (cos, sin) evenly around the unit circle."""
    angles = np.arange(count) * (2 * np.pi / count)
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)


def split_matrix(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """A rotation, and the scale, shear or mirror that comes before it and must be baked into a shape."""
    rotation, rest = np.linalg.qr(matrix)
    signs = np.where(np.diag(rest) < 0, -1.0, 1.0)
    if np.linalg.det(rotation * signs) < 0:
        signs[np.argmin(np.diag(rotation) * signs)] *= -1
    rotation, rest = rotation * signs, rest * signs[:, None]
    rest[abs(rest) < _NOISE * abs(np.diag(rest))] = 0.0
    return rotation, np.where(abs(rest - SAME) < _NOISE, SAME, rest)


def quaternion_of(rotation: Matrix) -> list[float]:
    from scipy.spatial.transform import Rotation

    return Rotation.from_matrix(np.array(rotation)).as_quat(canonical=True).tolist()  # type: ignore[no-any-return]


def matrix_of(quaternion: checks.VectorLike) -> Matrix:
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_quat(quaternion).as_matrix())


def pose_fields(position: Points, rotation: Matrix = SAME) -> dict[str, Any]:
    """Those of a transform, a compound's child or a joint's frame."""
    fields = {"position": list(checks.POSITION.check(position + 0.0))}
    return fields if abs(rotation - SAME).max() < 1e-12 else fields | {"rotation": quaternion_of(rotation)}
