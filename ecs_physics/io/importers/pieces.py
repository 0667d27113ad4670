"""The connected pieces of a mesh: whether each is closed, and how to close it."""

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.hulls import cross_rows
from ecs_physics.io.importers.solids import NoAreaError, Points

Indices = NDArray[np.intp]
_WELD = 1e-6  # of the mesh's longest side
_SMALL_HOLE = 0.4  # of its piece's shortest side


def areas_of(triangles: Points) -> Points:
    """Along each normal, and twice as long as the area."""
    return cross_rows(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def units(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300))


def pieces_of(triangles: Points) -> tuple[Points, list[Indices]]:
    """The vertices, and the faces of each piece. Exporters split vertices along seams, so they are welded first."""
    points = triangles.reshape(-1, 3)
    weld = _WELD * np.ptp(points, axis=0).max() or 1.0
    cells = ((points - points.min(axis=0)) / weld + 0.123).round()  # no round number is at a cell's edge
    _, firsts, numbers = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    vertices, faces = points[firsts], numbers.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not areas_of(vertices[faces]).any():
        raise NoAreaError("none of its triangles has any area")
    pieces = _linked(faces)
    return vertices, [piece for piece in pieces if areas_of(vertices[piece]).any()]


def _linked(rows: Indices) -> list[Indices]:
    """Faces or edges, in groups that share vertices."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    used, numbers = np.unique(rows, return_inverse=True)
    numbers = numbers.reshape(rows.shape)
    graph = coo_array((np.ones(rows.size), tuple(edges_of(numbers).T)), shape=(len(used),) * 2)
    labels = connected_components(graph, directed=False)[1][numbers[:, 0]]
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)


def edges_of(faces: Indices) -> Indices:
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2)


def rim_of(faces: Indices) -> Indices:
    """The edges that no other runs against."""
    start, end = (edges := edges_of(faces)).T.astype(np.int64)
    return np.asarray(edges[~np.isin(start << 32 | end, end << 32 | start)])


def patched(vertices: Points, faces: Indices) -> Points:
    """The triangles, and a fan over each hole. There are none if a hole is wide, like the mouth of a cup or a pipe."""
    surface, rim = [vertices[faces]], rim_of(faces)
    widest = _SMALL_HOLE * np.ptp(surface[0].reshape(-1, 3), axis=0).min()
    for hole in _linked(rim) if len(rim) else ():
        start, end = vertices[hole.T]
        if np.ptp(start, axis=0).max() > widest:
            return np.empty((0, 3, 3))
        surface.append(np.stack([end, start, np.broadcast_to(start.mean(axis=0), start.shape)], axis=1))
    return np.concatenate(surface)


def thickened(vertices: Points, faces: Indices, thickness: float) -> Points:
    """A sheet as a solid that lies behind it. Of a face that is given from both sides, the first counts."""
    faces = faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]
    used, numbers = np.unique(faces, return_inverse=True)
    front, faces = vertices[used], numbers.reshape(-1, 3)
    normals = np.zeros_like(front)
    np.add.at(normals, faces, units(areas_of(front[faces]))[:, None])
    back = front - thickness * units(normals)
    start, end = rim_of(faces).T
    walls = np.stack([front[end], front[start], back[start], front[end], back[start], back[end]], axis=1)
    return np.concatenate([front[faces], back[faces[:, ::-1]], walls.reshape(-1, 3, 3)])


def encloses(solid: Points, point: Points) -> bool:
    """By the solid angle that its triangles fill (Van Oosterom and Strackee)."""
    a, b, c = (units(corner - point) for corner in solid.swapaxes(0, 1))
    halves = np.arctan2((a * cross_rows(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return bool(halves.sum() > np.pi)


def open_triangles(triangles: Points) -> Points:
    """Those of the pieces that have a rim, whose backs can be reached."""
    vertices, pieces = pieces_of(triangles)
    return np.concatenate([triangles[:0], *(vertices[faces] for faces in pieces if len(rim_of(faces)))])
