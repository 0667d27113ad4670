"""Bakes a mesh into a form: constraints that are coloured and packed into lanes, and patches for searches.

Stiffness goes with mass. A body of mass M, in which a stretch travels at the speed c, gives an edge of length l that
stands for the share s of the body the stiffness k = M c^2 s / l^2 (after Van Gelder). The `softness` l^2 / s is all
that is baked, so a form serves any mass and any frequency, and a fine mesh is as stiff as a coarse one.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.soft.graphs import Indices, colours_of, nearest_along
from ecs_physics.dynamics.soft.meshes import SoftMesh, exact_sum
from ecs_physics.dynamics.soft.rows import LANES, PATCH_SIZE, Element, Faces, Hinges, Links, Patch, Shares, Tethers
from ecs_physics.kernel.arrays import dots, lengths
from ecs_physics.kernel.maths import HUGE
from ecs_physics.kernel.tables import Row, layout_of
from ecs_physics.validation.checks import Array

_MOST_TETHERS = 4  # for each particle
_SQUARE = 0.15  # the cosine within which a corner counts as a right angle
_FLAT = 1e-4  # rad; a hinge that is bent by less counts as flat, which is quicker to solve
_LONE_SPACING = 0.1  # m; for a body without edges
Rows = NDArray[Any]


@dataclass(frozen=True, eq=False)
class BakedForm:
    tables: dict[str, Rows]
    numbers: dict[str, Any]


def _rows(cls: type[Row], count: int) -> Rows:
    return np.zeros(count, layout_of(cls).dtype)


def _in_lanes(values: NDArray[Any], padding: float) -> NDArray[Any]:
    """By particle, in blocks."""
    padded = np.full((len(values) // LANES + 1) * LANES, padding, values.dtype)
    padded[: len(values)] = values
    return padded.reshape(-1, LANES)


def _packed(cls: type[Row], members: Indices, particles: int, **columns: Array) -> Rows:
    """Colour after colour, each padded to whole rows with the particle after the last."""
    colours = colours_of(members, particles)
    order, counts = np.argsort(colours, kind="stable"), np.bincount(colours)
    spare = -counts % LANES
    places = np.arange(len(order)) + (np.cumsum(spare) - spare)[colours[order]]
    rows = _rows(cls, (len(order) + int(spare.sum())) // LANES)
    for name, values in (dict(zip("abcd", members.T + 1, strict=False)) | columns).items():
        lanes = np.full(len(rows) * LANES, 1.0 if name in columns else particles + 1, values.dtype)
        lanes[places] = values[order]
        rows[name] = lanes.reshape(-1, LANES)
    return rows


class _Measures:
    """A piece of rope counts as a strip, as wide as the triangles' sides are long."""

    def __init__(self, mesh: SoftMesh) -> None:
        count, self.edge_lengths = len(mesh.vertices), mesh.lengths_of(mesh.edges)
        every = mesh.side_lengths if len(mesh.triangles) else self.edge_lengths
        self.spacing = exact_sum(every) / every.size if every.size else _LONE_SPACING
        area, length = exact_sum(mesh.areas), exact_sum(self.edge_lengths)
        self.size = math.sqrt(area) or length or _LONE_SPACING
        self.rope = np.bincount(mesh.edges.ravel(), np.repeat(0.5 * self.edge_lengths, 2), count).astype(float)
        self.cloth = np.bincount(mesh.triangles.ravel(), _corner_areas(mesh).ravel(), count).astype(float)
        own = self.cloth + self.rope * self.spacing
        own[own == 0.0] = exact_sum(own) / max(int(np.count_nonzero(own)), 1) or 1.0
        self.area = exact_sum(own)
        self.shares = own / self.area


def _corner_areas(mesh: SoftMesh) -> Array:
    """The part of each triangle that is nearest to each corner: Meyer, Desbrun, Schröder and Barr's mixed cells."""
    sides, areas = mesh.side_lengths, mesh.areas[:, None]
    cotangents = mesh.cosines * sides[:, [1, 2, 0]] * sides[:, [2, 0, 1]] / (2.0 * areas)
    wedges, obtuse = sides * sides * cotangents / 8.0, mesh.cosines < 0.0
    cells = wedges[:, [1, 2, 0]] + wedges[:, [2, 0, 1]]
    return np.where(obtuse.any(axis=1, keepdims=True), np.where(obtuse, 0.5, 0.25) * areas, cells)


def _links(mesh: SoftMesh, measures: _Measures) -> tuple[Rows, float]:
    """With the softness of a typical one. An edge that lies opposite two right angles is a diagonal.

    A shear of g stretches a square's diagonal by g / 2, so that needs four times an edge's stiffness.
    """
    pairs = np.vstack([mesh.sides, mesh.edges])
    _, first, which = np.unique(mesh.keys_of(pairs), return_index=True, return_inverse=True)
    areas = np.concatenate([np.repeat(mesh.areas, 3), measures.edge_lengths * measures.spacing])
    square = np.concatenate([abs(mesh.cosines.ravel()) < _SQUARE, np.zeros(len(mesh.edges), bool)])
    pairs, diagonal = pairs[first], (np.bincount(which, square) == 2) & (np.bincount(which) == 2)
    rest = mesh.lengths_of(pairs)
    softness = rest * rest * measures.area / np.bincount(which, areas) * np.where(diagonal, -0.25, 1.0)
    relative = (softness / (1.0 / measures.shares[pairs[:, 0]] + 1.0 / measures.shares[pairs[:, 1]]))[~diagonal]
    order = np.argsort(diagonal, kind="stable")  # so that a grid takes few colours
    rows = _packed(Links, pairs[order], len(mesh.vertices), length=rest[order], softness=softness[order])
    return rows, exact_sum(relative) / len(relative) if len(relative) else 1.0


def _cloth_hinges(mesh: SoftMesh, measures: _Measures) -> tuple[Indices, Array, Array]:
    """Their corners, the weights of a, c and d, and the sum at rest.

    With each wing's height h over the edge, and its foot a share t of the way along that, the sum over both wings of
    (wing - foot) / h has the length of the angle between them. Its energy goes with edge^2 / area, as in shells.
    """
    one, other = mesh.seams
    corners = np.column_stack([mesh.sides[one], mesh.triangles.ravel()[one], mesh.triangles.ravel()[other]])
    a, b, c, d = (mesh.vertices[corner] for corner in corners.T)
    span, areas = lengths(b - a), (mesh.areas[one // 3], mesh.areas[other // 3])
    scale = span / np.sqrt((areas[0] + areas[1]) * measures.area)
    of_c, of_d = (scale * span / (2.0 * area) for area in areas)
    of_a = -(of_c * dots(b - c, b - a) + of_d * dots(b - d, b - a)) / (span * span)
    bend = (a - b) * of_a[:, None] + (c - b) * of_c[:, None] + (d - b) * of_d[:, None]
    rest = np.where(dots(bend, np.cross(b - a, d - c)) < 0.0, -1.0, 1.0) * lengths(bend)
    return corners, np.column_stack([of_a, of_c, of_d]), np.where(abs(rest) < _FLAT * scale, 0.0, rest)


def _rope_hinges(mesh: SoftMesh, measures: _Measures) -> tuple[Indices, Array, Array]:
    """Where just two pieces meet. It would lie straight, whatever its shape was. The wing d is padding."""
    ends = np.vstack([mesh.edges, mesh.edges[:, ::-1]])
    ends = ends[np.bincount(ends[:, 0], minlength=1)[ends[:, 0]] == 2]
    ends = ends[np.argsort(ends[:, 0], kind="stable")]
    before, after = mesh.lengths_of(ends[::2]), mesh.lengths_of(ends[1::2])
    scale = np.sqrt(2.0 * measures.spacing / (measures.area * (before + after)))
    corners = np.column_stack([ends[::2, 1], ends[::2, 0], ends[1::2, 1], ends[::2, 0]])
    return corners, np.column_stack([scale / before, scale / after, 0.0 * scale]), 0.0 * scale


def _hinges(mesh: SoftMesh, measures: _Measures) -> Rows:
    parts = zip(_cloth_hinges(mesh, measures), _rope_hinges(mesh, measures), strict=True)
    corners, weights, rest = (np.concatenate(both) for both in parts)
    rows = _packed(
        Hinges, corners, len(mesh.vertices), of_a=weights[:, 0], of_c=weights[:, 1], of_d=weights[:, 2], rest=rest
    )
    rows["d"][rows["d"] == rows["b"]] = len(mesh.vertices) + 1
    return rows


def _chords(mesh: SoftMesh) -> dict[str, Indices]:
    """For each vertex, the farthest of itself and its neighbours each way along one of its sides, and across that."""
    points, every = mesh.vertices, np.arange(len(mesh.vertices))
    vertex, other = np.vstack([mesh.sides, mesh.sides[:, ::-1], np.column_stack([every, every])]).T

    def farthest(ways: Array) -> Indices:
        order = np.lexsort((-dots(points[other] - points[vertex], ways[vertex]), vertex))
        return np.asarray(other[order[np.searchsorted(vertex[order], every)]])

    along, normals = np.zeros_like(points), np.zeros_like(points)
    corners, first = np.unique(mesh.triangles.ravel(), return_index=True)
    a, b, c = (points[corner] for corner in mesh.triangles[first // 3].T)
    along[corners], normals[corners] = b - a, np.cross(b - a, c - a)
    east, west = farthest(along), farthest(-along)
    aside = np.cross(normals, points[east] - points[west])
    return {"east": east, "west": west, "north": farthest(aside), "south": farthest(-aside)}


def _groups(points: Array, anchors: Indices) -> list[Indices]:
    """Around a few that lie far apart, so that a particle's tethers pull from several sides."""
    own = points[anchors]
    distances = [lengths(own - own[lengths(own - own[0]).argmax()])]
    while len(distances) < _MOST_TETHERS and (nearest := np.min(distances, axis=0)).any():
        distances.append(lengths(own - own[nearest.argmax()]))
    return [anchors[np.argmin(distances, axis=0) == group] for group in range(len(distances))]


def _tethers(mesh: SoftMesh, measures: _Measures, anchors: Indices) -> Rows:
    """Kim, Chentanez and Müller's long-range attachments, with the give of the cloth that they stand for.

    Hung from its anchors, a body of length L stretches by g (L x - x^2 / 2) / c^2 at the distance x. So does a particle
    of the share s on a tether whose softness is (L x - x^2 / 2) / s. Slanting tethers take some of that load, and
    one that is longer than L gives more. Between two anchors, the tethers together are as stiff as the whole body. A
    particle of a rope has only its nearest, or each would be one more spring between the ends.
    """
    count = len(mesh.vertices)
    if not len(anchors):
        return _rows(Tethers, 0)
    groups = _groups(mesh.vertices, anchors)
    distances, sources = nearest_along(mesh.vertices, mesh.triangles, mesh.edges, groups)
    nearest = np.where((distances < HUGE).any(axis=0), distances.min(axis=0), 0.0)
    exists = (distances > 0.0) & (distances < HUGE)
    exists &= (measures.cloth > 0.0) | (nearest == 0.0) | (distances == nearest)
    spread = sum(np.square(nearest / np.where(has, own, HUGE)) for has, own in zip(exists, distances, strict=True))
    from_nearest = nearest * (nearest.max() - 0.5 * nearest)
    rows = _rows(Tethers, (count // LANES + 1) * len(groups)).reshape(-1, len(groups))
    for group, (has, own, source) in enumerate(zip(exists, distances, sources, strict=True)):
        farthest = np.where(has, np.maximum(own, nearest.max()), 0.0)
        hanging = (0.5 * (farthest * farthest - nearest.max() ** 2) + from_nearest) * spread / measures.shares
        softness = np.where(nearest > 0.0, hanging, own * measures.size * len(anchors))
        rows["anchor"]["lanes"][:, group] = _in_lanes(np.where(has, source, count), count) + 1
        rows["length"]["lanes"][:, group] = _in_lanes(np.where(has, own, 1e15), 1e15)
        rows["softness"]["lanes"][:, group] = _in_lanes(np.where(has, softness, 1.0), 1.0)
    anchor = rows["anchor"]["lanes"]
    least = anchor.min(axis=2, keepdims=True)
    rows["shared"] = np.where(((anchor == least) | (anchor > count)).all(axis=2), least[..., 0], 0)
    return rows.ravel()


def _clusters(centres: Array) -> list[Indices]:
    """By halving along the longest side."""
    waiting, done = [np.arange(len(centres))], []
    while waiting:
        if len(members := waiting.pop()) <= PATCH_SIZE:
            done.append(members)
        else:
            own, half = centres[members], -(-len(members) // (2 * PATCH_SIZE)) * PATCH_SIZE
            members = members[np.argsort(own[:, np.ptp(own, axis=0).argmax()], kind="stable")]
            waiting += members[half:], members[:half]
    return done


def _patches(mesh: SoftMesh) -> dict[str, Rows]:
    corners = np.vstack([mesh.triangles, mesh.edges[:, (0, 1, 1)]])
    lone = np.flatnonzero(np.bincount(corners.ravel(), minlength=len(mesh.vertices)) == 0)
    corners = np.vstack([corners, np.repeat(lone[:, None], 3, axis=1)])
    a, b, c = (mesh.vertices[corner] for corner in corners.T)
    clusters, seen = _clusters(a + b + c), np.zeros(len(mesh.vertices), bool)
    is_first = np.zeros(corners.size, np.int64)
    is_first[np.unique(mesh.keys_of(mesh.sides), return_index=True)[1]] = 1
    sides = (is_first.reshape(-1, 3) * [1, 2, 4]).sum(axis=1)
    patches, elements, lanes = [], _rows(Element, len(corners)), []
    places, first, first_lane = np.zeros(len(mesh.vertices), np.int64), 0, 0
    for members in clusters:
        own = np.unique(corners[members])
        own = own[np.argsort(seen[own], kind="stable")]
        patches.append(((first, len(members)), (first_lane, len(own)), np.count_nonzero(~seen[own])))
        seen[own], places[own] = True, np.arange(len(own))
        rows = elements[first : first + len(members)]
        rows["corners"], rows["sides"], rows["number"] = places[corners[members]], sides[members], members
        lanes.append(np.resize(own, (-(-len(own) // LANES), LANES)))
        first, first_lane = first + len(members), first_lane + len(lanes[-1])
    packed = np.zeros(first_lane, [("lanes", np.int32, LANES)])
    packed["lanes"] = np.vstack(lanes)
    return {"patches": np.array(patches, layout_of(Patch).dtype), "elements": elements, "corners": packed}


@functools.lru_cache(16)
def _bake_mesh(mesh: SoftMesh) -> tuple[BakedForm, _Measures]:
    measures, count = _Measures(mesh), len(mesh.vertices)
    links, softness = _links(mesh, measures)
    shares = _rows(Shares, count // LANES + 1)
    shares["mass"]["lanes"], shares["rope"] = _in_lanes(measures.shares, 0.0), _in_lanes(measures.rope, 0.0)
    shares["area"] = _in_lanes(measures.cloth, 0.0)
    for name, ends in _chords(mesh).items():
        shares[name] = _in_lanes(ends, count) + 1
    tables = {"links": links, "hinges": _hinges(mesh, measures), "faces": _packed(Faces, mesh.triangles, count)}
    numbers = {
        "size": measures.size,
        "spacing": measures.spacing,
        "softness": softness,
        "volume": 0.0 if mesh.opening else mesh.signed_volume,
        "is_curved": tables["hinges"]["rest"][tables["hinges"]["a"] <= count].any(),
        "centre": [exact_sum(axis * measures.shares) for axis in mesh.vertices.T],
    }
    return BakedForm(tables | {"shares": shares} | _patches(mesh), numbers), measures


@functools.lru_cache(16)
def bake(mesh: SoftMesh, anchors: tuple[int, ...]) -> BakedForm:
    """`anchors` are the vertices that are pinned or attached, in rising order."""
    form, measures = _bake_mesh(mesh)
    return BakedForm(form.tables | {"tethers": _tethers(mesh, measures, np.array(anchors, np.int64))}, form.numbers)
