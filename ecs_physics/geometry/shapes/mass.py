"""Mass properties: the volume, centroid and inertia tensor of each shape, in closed form."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecs_physics.geometry.shapes.baked import Lump
from ecs_physics.geometry.shapes.hulls import Polyhedron, cross_rows
from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Pose, Symmetric, Vec3, outer, place, rotate_tensor

_ROWS, _COLUMNS = np.array([0, 1, 2, 1, 2, 0]), np.array([0, 1, 2, 2, 0, 1])  # of the entries of a `Symmetric`


class Solid(NamedTuple):
    volume: float
    centroid: Vec3
    inertia: Symmetric  # about the centroid, for a mass of 1


def _upright(volume: float, about_axis: float, across_axis: float, centroid_height: float = 0.0) -> Solid:
    return Solid(volume, Vec3(0.0, centroid_height, 0.0), Symmetric(Vec3(across_axis, about_axis, across_axis), ZERO))


@formula
def from_second_moment(moment: Symmetric) -> Symmetric:
    d = moment.diagonal
    return Symmetric(Vec3(d.y + d.z, d.z + d.x, d.x + d.y), -moment.off)


NO_LUMP = Lump(0.0, ZERO, Symmetric(ZERO, ZERO))


@formula
def merged(a: Lump, b: Lump) -> Lump:
    """By the parallel axis theorem. With `NO_LUMP`, the other keeps every bit."""
    total, arm = a.amount + b.amount, b.centre - a.centre
    share = select(total > 0.0, b.amount / total, 0.0)
    inertia = (a.inertia + from_second_moment(outer(arm)) * share) * (1.0 - share) + b.inertia * share
    return Lump(total, a.centre + arm * share, inertia)


def box_solid(half: Vec3) -> Solid:
    return Solid(8 * half.x * half.y * half.z, ZERO, from_second_moment(Symmetric(half * half / 3, ZERO)))


def cylinder_solid(radius: float, height: float) -> Solid:
    square = radius * radius
    return _upright(math.pi * square * height, square / 2, square / 4 + height * height / 12)


def cone_solid(radius: float, height: float) -> Solid:
    square = radius * radius
    return _upright(math.pi * square * height / 3, 0.3 * square, 0.15 * square + 3 * height * height / 80, -height / 4)


def capsule_solid(radius: float, shaft: float) -> Solid:
    """A sphere is a capsule with no shaft."""
    square, rod = radius * radius, cylinder_solid(radius, shaft)
    volume = rod.volume + 4 / 3 * math.pi * square * radius
    share, ball = rod.volume / volume, 0.4 * square
    ends = ball + shaft * (shaft / 4 + 3 * radius / 8)
    about = share * rod.inertia.diagonal.y + (1 - share) * ball
    return _upright(volume, about, share * rod.inertia.diagonal.x + (1 - share) * ends)


def hull_solid(hull: Polyhedron) -> Solid:
    """Sums the tetrahedra between an inner point and each triangle."""
    inner = hull.vertices.mean(axis=0)
    corners = hull.triangles - inner
    volumes = (cross_rows(corners[:, 0], corners[:, 1]) * corners[:, 2]).sum(axis=1) / 6
    volume, sums = math.fsum(volumes.tolist()), corners.sum(axis=1)
    moments = (corners[..., _ROWS] * corners[..., _COLUMNS]).sum(axis=1) + sums[:, _ROWS] * sums[:, _COLUMNS]
    weighted = np.concatenate([sums / 4, moments / 20], axis=1).T * volumes
    means = [math.fsum(column) / volume for column in weighted.tolist()]
    centroid = Vec3(*means[:3])
    moment = Symmetric(Vec3(*means[3:6]), Vec3(*means[6:])) - outer(centroid)
    return Solid(volume, centroid + Vec3(*inner.tolist()), from_second_moment(moment))


def compound_solid(parts: Sequence[tuple[Solid, Pose]]) -> Solid:
    """Where parts overlap, the shared volume counts twice. Inertias add by the parallel axis theorem."""
    volume = math.fsum(solid.volume for solid, _ in parts)
    centroid, inertia = ZERO, Symmetric(ZERO, ZERO)
    for solid, pose in parts:
        centroid += place(pose, solid.centroid) * (solid.volume / volume)
    for solid, pose in parts:
        shift = from_second_moment(outer(place(pose, solid.centroid) - centroid))
        inertia += (rotate_tensor(pose.rotation, solid.inertia) + shift) * (solid.volume / volume)
    return Solid(volume, centroid, inertia)
