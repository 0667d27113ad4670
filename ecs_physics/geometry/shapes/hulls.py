"""Bakes a point cloud into a convex polyhedron with polygon faces, by way of SciPy's Qhull."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecs_physics.validation.checks import LENGTH, BadValueError

MOST_CORNERS = 32
"""A face with more corners is thinned to this many for contact clipping. The shape itself stays exact."""
_COPLANAR = 1 - 1e-6  # cosine; forgives coordinates that were rounded to four places
_FLATTEST = 1e-7  # thickness over width
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])


@dataclass(frozen=True)
class Polyhedron:
    vertices: NDArray[np.float64]
    triangles: NDArray[np.float64]  # (count, 3 corners, 3), counter-clockwise from outside
    normals: NDArray[np.float64]  # one for each face
    faces: list[NDArray[np.float64]]  # corners, counter-clockwise from outside


def cross_rows(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """`np.cross` without its overhead, which a level pays for each of thousands of small hulls."""
    return first[..., _NEXT] * second[..., _PREVIOUS] - first[..., _PREVIOUS] * second[..., _NEXT]


def bake_hull(points: tuple[tuple[float, ...], ...]) -> Polyhedron:
    from scipy.spatial import ConvexHull, QhullError  # slow to import, and most scenes have no hull

    cloud = np.array(points)
    centred = cloud - cloud.mean(axis=0)
    spread = np.ptp(centred @ np.linalg.svd(centred, full_matrices=False)[2].T, axis=0)
    flat = BadValueError("the hull is flat: its points lie in one plane or on one line, so it has no volume")
    if spread.min() < max(_FLATTEST * spread.max(), LENGTH.low):
        raise flat
    try:
        hull = ConvexHull(centred)
    except QhullError:
        raise flat from None
    normals, triangles = hull.equations[:, :3], cloud[hull.simplices]
    areas = (cross_rows(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) * normals).sum(axis=1)
    triangles[areas < 0] = triangles[areas < 0, ::-1]
    corners = hull.simplices.tolist()
    neighbours = hull.neighbors.tolist()
    facing = normals.tolist()
    groups = _coplanar_groups(facing, neighbours, np.argsort(-abs(areas), kind="stable").tolist())
    faces = [_outline([points[k] for k in _boundary(corners, neighbours, group)], facing[group[0]]) for group in groups]
    return Polyhedron(cloud[np.unique(hull.simplices)], triangles, normals[[group[0] for group in groups]], faces)


def _coplanar_groups(normals: list[list[float]], neighbours: list[list[int]], seeds: list[int]) -> list[list[int]]:
    """Neighbouring triangles that make up one face, in the order of the seeds."""
    taken, groups = set(), []
    for seed in seeds:
        if seed in taken:
            continue
        group, (x, y, z) = [seed], normals[seed]
        taken.add(seed)
        for triangle in group:
            for neighbour in neighbours[triangle]:
                other = normals[neighbour]
                if neighbour not in taken and other[0] * x + other[1] * y + other[2] * z > _COPLANAR:
                    taken.add(neighbour)
                    group.append(neighbour)
        groups.append(group)
    return groups


def _boundary(corners: list[list[int]], neighbours: list[list[int]], group: list[int]) -> list[int]:
    """The vertices on a face's boundary. Qhull lists each neighbour opposite the vertex that it does not share."""
    inside, rim = set(group), set[int]()
    for triangle in group:
        for opposite, neighbour in enumerate(neighbours[triangle]):
            if neighbour not in inside:
                rim.update((corners[triangle][opposite - 1], corners[triangle][opposite - 2]))
    return sorted(rim)


def _outline(corners: list[tuple[float, ...]], normal: list[float]) -> NDArray[np.float64]:
    """Counter-clockwise. The order is the same in the face's projection along the axis that it faces most."""
    axis = normal.index(max(normal, key=abs))
    u, v = (axis - 2, axis - 1) if normal[axis] > 0 else (axis - 1, axis - 2)
    middle = [math.fsum(column) / len(corners) for column in zip(*corners, strict=True)]
    ordered = sorted(corners, key=lambda corner: math.atan2(corner[v] - middle[v], corner[u] - middle[u]))
    kept = min(len(ordered), MOST_CORNERS)
    return np.array([ordered[index * len(ordered) // kept] for index in range(kept)])
