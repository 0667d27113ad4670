"""Cuts a mesh into convex parts, so that a dynamic body keeps its hollows.

The part with the deepest hollow is cut first, by whichever of a few planes leaves the least volume in the two hulls.
Hollows are found by rays from the surface to the hull, as in Mamou and Ghorbel's HACD. A hollow's depth is how far
from the surface such a ray gets.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.geometry.shapes.descriptions import MOST_PARTS, Hull
from ecs_physics.geometry.shapes.hulls import cross_rows
from ecs_physics.io.importers.pieces import (
    Indices,
    areas_of,
    edges_of,
    encloses,
    patched,
    pieces_of,
    rim_of,
    thickened,
    units,
)
from ecs_physics.io.importers.solids import SAME, Points, hull_of, in_range
from ecs_physics.validation.checks import BadValueError

TOLERANCE = 0.01
"""Of the mesh's longest side. Shallower hollows are filled, and an open sheet is made this thick."""
MOST_CUTS = 255
_SLACK = 1e-4  # of the tolerance
_MOST_WEIGHED, _MOST_PROBED = 2000, 300  # triangles of one part
_RAYS_MEASURED = 30
_SAMPLES = np.array([[1, 1, 1], [28, 1, 1], [1, 28, 1], [1, 1, 28]]) / [[3], [30], [30], [30]]  # barycentric


class Decomposition(NamedTuple):
    hulls: list[Hull]
    filled: float  # the depth of the deepest hollow that the cuts did not suffice for, or 0
    is_closed: bool  # no piece was a sheet
    is_patched: bool  # small holes were closed


class _Part(NamedTuple):
    triangles: Points  # the surface that lies behind all of the cuts
    cuts: Points  # each an outward normal and an offset
    solid: Points  # the whole surface that it was cut from


def decompose(triangles: Points) -> Decomposition:
    tolerance = TOLERANCE * float(np.ptp(in_range(triangles).reshape(-1, 3), axis=0).max())
    solids, is_closed, is_patched = _solids(triangles, tolerance)
    waiting: list[tuple[float, int, _Part, Points]] = []
    order = itertools.count()

    def enqueue(part: _Part) -> None:
        depth, planes = _hollow(part.triangles)
        heapq.heappush(waiting, (-depth if depth > tolerance else 0.0, next(order), part, planes))

    for solid in solids:
        enqueue(_Part(solid, np.empty((0, 4)), solid))
    for _ in range(MOST_CUTS):
        if not waiting[0][0]:
            break
        _, _, part, planes = heapq.heappop(waiting)
        if (plane := _best_cut(part.triangles, planes, tolerance)) is None:
            heapq.heappush(waiting, (0.0, next(order), part, planes))
            continue
        for side in (plane, -plane):
            enqueue(_Part(_behind(part.triangles, side, _SLACK * tolerance), np.vstack([part.cuts, side]), part.solid))
    parts = [entry[2] for entry in sorted(waiting, key=lambda entry: entry[1])]
    hulls = [hull_of(np.vstack([part.triangles.reshape(-1, 3), *_inner_corners(part)])) for part in parts]
    return Decomposition(hulls, abs(waiting[0][0]), is_closed, is_patched)


def _solids(triangles: Points, tolerance: float) -> tuple[list[Points], bool, bool]:
    """A closed surface for each connected piece, whether none was a sheet, and whether any was patched."""
    solids, cavities, is_closed, is_patched = [], [], True, False
    vertices, pieces = pieces_of(triangles)
    if len(pieces) > MOST_PARTS - MOST_CUTS:
        raise BadValueError(f"its mesh has {len(pieces):,} separate pieces, and a body at most {MOST_PARTS:,} parts")
    for faces in pieces:
        corners, has_holes = patched(vertices, faces), len(rim_of(faces)) > 0
        volume = (areas_of(corners) * (corners[:, 0] - corners[:1, 0])).sum() / 6
        if volume > _SLACK * tolerance**3:
            solids.append(corners)
            is_patched |= has_holes
        elif volume < -_SLACK * tolerance**3 and not has_holes:
            cavities.append(faces)
        else:
            solids.append(thickened(vertices, faces, tolerance))
            is_closed = False
    for faces in cavities:
        corners = vertices[faces]
        around = (index for index, solid in enumerate(solids) if encloses(solid, corners[0, 0]))
        if (index := next(around, None)) is None:  # a room, whose walls face inwards
            solids.append(thickened(vertices, faces, tolerance))
            is_closed = False
        else:
            solids[index] = np.concatenate([solids[index], corners])
    return solids, is_closed, is_patched


def _qhull(points: Points) -> Any:
    """`None` if they are flat."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return ConvexHull(points - points[0])
    except QhullError:
        return None


def _sample(triangles: Points, most: int) -> Indices:
    """Those that are no slivers or, of very many, some that are spread by area."""
    sizes = np.linalg.norm(areas_of(triangles), axis=1)
    if len(chosen := np.flatnonzero(sizes > 1e-6 * sizes.max())) <= most:
        return chosen
    shares = np.random.default_rng(0).random(most)
    return np.unique(np.searchsorted(sizes.cumsum(), shares * sizes.sum()))


def _hollow(triangles: Points) -> tuple[float, Points]:
    """The depth of the deepest hollow, and planes that may cut it open."""
    points = triangles.reshape(-1, 3)
    surface, chosen = triangles[_sample(triangles, _MOST_WEIGHED)], _sample(triangles, _MOST_PROBED)
    if (hull := _qhull(surface.reshape(-1, 3))) is None:
        return 0.0, np.empty((0, 4))
    normals, starts = units(areas_of(triangles[chosen])), _SAMPLES @ triangles[chosen]
    exits = np.full(starts.shape[:2], np.ptp(points, axis=0).sum())
    for faces in np.array_split(hull.equations, len(hull.equations) // 200 + 1):
        rates = (normals @ faces[:, :3].T)[:, None]
        rooms = np.maximum(-((starts - surface[0, 0]) @ faces[:, :3].T + faces[:, 3]), 0.0)
        exits = np.minimum(exits, np.where(rates > 1e-3, rooms / np.maximum(rates, 1e-3), np.inf).min(axis=2))
    lengths = exits.max(axis=1)
    long = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths >= lengths.max() / 4)]
    rays = np.unique(long[np.linspace(0, len(long) - 1, _RAYS_MEASURED).astype(int)])
    bottoms, ways = starts[rays, exits[rays].argmax(axis=1)], normals[rays] * lengths[rays, None]
    depths = np.maximum(*(_distances(bottoms + share * ways, surface) for share in (0.5, 1.0)))
    deepest = np.argsort(-depths, kind="stable")
    tried, worst = rays[deepest[: len(deepest) // 2 + 1 : _RAYS_MEASURED // 10]], rays[deepest[0]]
    bottom, middle = bottoms[deepest[0]], (points.min(axis=0) + points.max(axis=0)) / 2
    edges = np.roll(triangles[chosen[worst]], 1, axis=0) - triangles[chosen[worst]]
    planes = [
        _planes(normals[tried], starts[tried, 0]),
        _planes(units(cross_rows(edges, normals[worst])), triangles[chosen[worst]]),
        _planes(SAME, middle),
        _planes(SAME, bottom),
    ]
    return float(depths.max()), np.concatenate(planes)


def _distances(points: Points, triangles: Points) -> Points:
    """From each point to the nearest triangle."""
    edges, normals = np.roll(triangles, -1, axis=1) - triangles, units(areas_of(triangles))
    arms = points[:, None, None] - triangles
    shares = np.clip(np.einsum("ptcx,tcx->ptc", arms, edges) / np.square(edges).sum(axis=2), 0.0, 1.0)
    to_edges = np.linalg.norm(arms - shares[..., None] * edges, axis=3).min(axis=2)
    is_over = (np.einsum("ptcx,tcx->ptc", arms, cross_rows(normals[:, None], edges)) >= 0).all(axis=2)
    return np.asarray(np.where(is_over, abs((arms[:, :, 0] * normals).sum(axis=2)), to_edges).min(axis=1))


def _planes(normals: Points, points: Points) -> Points:
    return np.column_stack([normals, (normals * points).sum(axis=1)])


def _best_cut(triangles: Points, planes: Points, tolerance: float) -> Points | None:
    """Of those that take off more than a sliver."""
    points, numbers = np.unique(
        triangles[_sample(triangles, _MOST_WEIGHED)].reshape(-1, 3), axis=0, return_inverse=True
    )
    start, end = edges_of(numbers.reshape(-1, 3)).T
    best, least, slack = None, np.inf, _SLACK * tolerance
    for plane in planes:
        heights = points @ plane[:3] - plane[3]
        if min(heights.max(), -heights.min()) < tolerance / 4:
            continue
        volume = 0.0
        for side in (heights, -heights):
            leaves = (side[start] < -slack) & (side[end] >= -slack) | (side[end] < -slack) & (side[start] >= -slack)
            p, q = start[leaves], end[leaves]
            hull = _qhull(np.vstack([points[side < -slack], _crossings(points[p], points[q], side[p], side[q])]))
            volume += hull.volume if hull else 0.0
        if volume < least * (1 - 1e-6):
            best, least = plane, volume
    return best


def _crossings(start: Points, end: Points, start_height: Points, end_height: Points) -> Points:
    share = np.clip(start_height / (start_height - end_height), 0.0, 1.0)
    return np.asarray(start + (end - start) * share[:, None])


def _behind(triangles: Points, plane: Points, slack: float) -> Points:
    """The surface behind a plane. A triangle that lies in it goes with the solid that it bounds."""
    heights = triangles @ plane[:3] - plane[3]
    heights[abs(heights) <= slack] = 0.0
    is_below, is_above = heights.min(axis=1) < 0, heights.max(axis=1) > 0
    kept = [triangles[~is_above & (is_below | (areas_of(triangles) @ plane[:3] > 0))]]
    triangles, heights = triangles[is_below & is_above], heights[is_below & is_above]
    for first in range(3):  # the corner that is alone on its side
        turned, levels = np.roll(triangles, -first, axis=1), np.roll(heights, -first, axis=1)
        outside = levels > 0
        for is_outside in (False, True):
            chosen = (outside == (is_outside, not is_outside, not is_outside)).all(axis=1)
            (a, b, c), (ha, hb, hc) = turned[chosen].swapaxes(0, 1), levels[chosen].T
            ab, ac = _crossings(a, b, ha, hb), _crossings(a, c, ha, hc)
            kept += [np.stack(each, axis=1) for each in ([(ab, b, c), (ab, c, ac)] if is_outside else [(a, ab, ac)])]
    return np.concatenate(kept)


def _inner_corners(part: _Part) -> Iterator[Points]:
    """Where three cuts meet within the solid, a part has a corner that is on no triangle."""
    if len(part.cuts) < 3:
        return
    triples = np.array(list(itertools.combinations(part.cuts[-24:], 3)))
    triples = triples[abs(np.linalg.det(triples[..., :3])) > 1e-3]
    corners = np.linalg.solve(triples[..., :3], triples[..., 3:])[..., 0]
    points = part.triangles.reshape(-1, 3)
    slack, middle = 1e-6 * np.ptp(points, axis=0).max(), points.mean(axis=0)
    for corner in corners[(corners @ part.cuts[:, :3].T - part.cuts[:, 3] <= slack).all(axis=1)]:
        if encloses(part.solid, corner + 1e-3 * (middle - corner)):  # cuts often run along its faces
            yield corner
