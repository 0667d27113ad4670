"""Bakes a point cloud into a convex polyhedron with polygon faces, by way of SciPy's Qhull."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.checks import LENGTH, BadValueError

MOST_CORNERS = 32
"""A face with more corners is thinned to this many for contact clipping. The shape itself stays exact."""
_COPLANAR = 1 - 1e-6  # cosine; forgives coordinates that were rounded to four places
_FLATTEST = 1e-7  # thickness over width


@dataclass(frozen=True)
class Polyhedron:
    vertices: NDArray[np.float64]
    triangles: NDArray[np.float64]  # (count, 3 corners, 3), counter-clockwise from outside
    normals: NDArray[np.float64]  # one for each face
    faces: list[NDArray[np.float64]]  # corners, counter-clockwise from outside


@functools.lru_cache(maxsize=1024)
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
    areas = (np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) * normals).sum(axis=1)
    triangles[areas < 0] = triangles[areas < 0, ::-1]
    groups = _coplanar_groups(hull, abs(areas))
    faces = [_outline(cloud[_rim(hull, group)], normals[group[0]]) for group in groups]
    return Polyhedron(cloud[hull.vertices], triangles, normals[[group[0] for group in groups]], faces)


def _coplanar_groups(hull: Any, areas: NDArray[np.float64]) -> list[list[int]]:
    """Neighbouring triangles that make up one face, the largest first."""
    normals, taken, groups = hull.equations[:, :3], set(), []
    for seed in np.argsort(-areas, kind="stable").tolist():
        if seed in taken:
            continue
        group = [seed]
        taken.add(seed)
        for triangle in group:
            for neighbour in hull.neighbors[triangle].tolist():
                if neighbour not in taken and normals[neighbour] @ normals[seed] > _COPLANAR:
                    taken.add(neighbour)
                    group.append(neighbour)
        groups.append(group)
    return groups


def _rim(hull: Any, group: list[int]) -> list[int]:
    """The vertices on a face's border. Qhull lists each neighbour opposite the vertex that it does not share."""
    inside, rim = set(group), set()
    for triangle in group:
        corners = hull.simplices[triangle].tolist()
        for opposite, neighbour in zip(corners, hull.neighbors[triangle].tolist(), strict=True):
            if neighbour not in inside:
                rim |= set(corners) - {opposite}
    return sorted(rim)


def _outline(corners: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    spokes = corners - corners.mean(axis=0)
    ordered = corners[np.argsort(np.arctan2(spokes @ np.cross(normal, spokes[0]), spokes @ spokes[0]) % (2 * np.pi))]
    kept = min(len(ordered), MOST_CORNERS)
    return np.asarray(ordered[np.arange(kept) * len(ordered) // kept])
