"""Bakes a height field, and edits a baked one in place.

Its BVH has a form that only its size decides: each node has a rectangle of those below. So an edit only refits it, and
leaves just what baking the edited field would.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.bvh import BRANCHES, ROOT, Node, refit_leaf, root_box
from ecs_physics.geometry.shapes.baked import MESH, Cell, Geometry, Grid, ShapeRow, Triangle
from ecs_physics.geometry.shapes.descriptions import Heightfield
from ecs_physics.geometry.shapes.grids import (
    TILE,
    TWIG_X,
    TWIG_Z,
    cell_at,
    cell_box,
    describe_half,
    grid_vertex,
    half_corners,
    twig_at,
)
from ecs_physics.geometry.shapes.meshes import SHARP
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum, sqrt
from ecs_physics.kernel.library import Arena, Baking
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import AABB, EMPTY_AABB, Mat3, Vec3, cross, dot, length, squared, union
from ecs_physics.kernel.tables import layout_of, scratch
from ecs_physics.kernel.values import flatten
from ecs_physics.validation.checks import frozen
from ecs_physics.validation.values import rules_of


class Patch(NamedTuple):
    """A rectangle of vertices or cells."""

    x: slice
    z: slice


def _empty_bvh(tile_rows: int, tile_columns: int) -> tuple[NDArray[Any], int]:
    """The nodes without their boxes, and the first twig. Each level is numbered row by row."""
    levels = [-1 - np.arange(tile_rows * tile_columns).reshape(tile_rows, tile_columns)]
    splits: list[tuple[int, int]] = []
    while len(levels) == 1 or levels[-1].size > 1:
        rows, columns = levels[-1].shape
        split_x = (2 if len(splits) % 2 else 4) if min(rows, columns) > 1 else min(rows, BRANCHES)
        splits.append((split_x, BRANCHES // split_x) if splits else (TWIG_X, TWIG_Z))
        levels.append(np.empty((math.ceil(rows / splits[-1][0]), math.ceil(columns / splits[-1][1])), np.int64))
    count = ROOT
    for level in reversed(levels[1:]):
        level[:] = np.arange(count, count + level.size).reshape(level.shape)
        count += level.size
    nodes = np.zeros(count, layout_of(Node).dtype)
    nodes["boxes"] = np.reshape(flatten(EMPTY_AABB), (-1, 1))
    for below, level, (split_x, split_z) in zip(levels, levels[1:], splits, strict=False):
        x, z = np.indices(below.shape, sparse=True)
        parents, lanes = level[x // split_x, z // split_z], x % split_x * split_z + z % split_z
        nodes["children"][parents, lanes] = below
        if below is not levels[0]:
            nodes["home"][below] = parents * BRANCHES + lanes
    return nodes, int(levels[1][0, 0])


@helper
def _has_rim(geometry: Geometry, grid: Grid, x: int, z: int, half: int) -> bool:
    """As `CleanMesh.at_rim`."""
    triangle, corners = scratch(Triangle), half_corners(geometry, grid, x, z, half)
    describe_half(geometry, grid, x, z, half, triangle)
    own = cross(corners.y - corners.x, corners.z - corners.x)
    for edge in range(3):
        if triangle.wings[edge] < 0:
            return True
        other = cross(grid_vertex(geometry, grid, triangle.wings[edge]) - corners.x, corners.y - corners.x)
        if dot(own, other) < SHARP * sqrt(squared(own) * squared(other)):
            return True
        corners = Mat3(corners.y, corners.z, corners.x)
    return False


@helper
def refit_cells(geometry: Geometry, grid: Grid, start_x: int, stop_x: int, start_z: int, stop_z: int) -> None:
    """Work out again all that is derived for a rectangle of cells."""
    for tile_x in range(start_x // TILE, (stop_x + TILE - 1) // TILE):
        for tile_z in range(start_z // TILE, (stop_z + TILE - 1) // TILE):
            box = EMPTY_AABB
            for x in range(tile_x * TILE, minimum(tile_x * TILE + TILE, grid.rows - 1)):
                for z in range(tile_z * TILE, minimum(tile_z * TILE + TILE, grid.columns - 1)):
                    box = union(box, cell_box(geometry, grid, x, z))
                    for half in range(2):
                        cell_at(geometry, grid, x, z).at_rim[half] = _has_rim(geometry, grid, x, z, half)
            twig = twig_at(grid, tile_x // TWIG_X, tile_z // TWIG_Z)
            lane = tile_x % TWIG_X * TWIG_Z + tile_z % TWIG_Z
            refit_leaf(geometry.nodes, grid.first_node, twig * BRANCHES + lane, box)
    whole = root_box(geometry.nodes, grid.first_node)
    grid.bottom, grid.top = whole.low.y - grid.thickness, whole.high.y


@kernel
def refit_grid(geometry: Geometry, index: int, start_x: int, stop_x: int, start_z: int, stop_z: int) -> None:
    refit_cells(geometry, geometry.grids[index], start_x, stop_x, start_z, stop_z)


@helper
def enclose_grid(row: ShapeRow, grid: Grid) -> None:
    row.middle = Vec3(0.0, (grid.bottom + grid.top) / 2, 0.0)
    size = Vec3((grid.rows - 1) * grid.spacing_x, grid.top - grid.bottom, (grid.columns - 1) * grid.spacing_z)
    row.half = half = size / 2
    row.reach = length(half)


def bake_grid(geometry: Geometry, arenas: dict[str, Arena], row: ShapeRow, field: Heightfield, baking: Baking) -> None:
    load([refit_grid])
    heights = np.asarray(field.heights)
    rows, columns = heights.shape
    cells = np.zeros((rows - 1, columns - 1), layout_of(Cell).dtype)
    if field.holes is not None:
        cells["is_hole"] = field.holes
    if field.material_indices is not None:
        cells["material_index"] = field.material_indices
    index = baking.store(arenas["grids"], np.zeros(1, layout_of(Grid).dtype))
    grid = geometry.grids[index]
    grid.rows, grid.columns, grid.tile_columns = rows, columns, math.ceil((columns - 1) / TILE)
    grid.spacing_x, grid.spacing_z = np.broadcast_to(field.spacing, 2).tolist()
    grid.thickness = field.thickness
    nodes, grid.first_twig = _empty_bvh(math.ceil((rows - 1) / TILE), grid.tile_columns)
    grid.first_node = baking.store(arenas["nodes"], nodes)
    grid.first_height = baking.store(arenas["heights"], heights.ravel())
    grid.first_cell = baking.store(arenas["cells"], cells.ravel())
    refit_grid(geometry, index, 0, rows - 1, 0, columns - 1)
    row.kind, row.grid = MESH, index + 1
    enclose_grid(row, grid)
    geometry.has_grids = True


class GridDraft:
    """A view of a baked height field, for editing it. It lasts until another shape is baked."""

    def __init__(self, geometry: Geometry, row: int) -> None:
        self._geometry, self._shape = geometry, geometry.shapes[row]
        self._index = self._shape.grid - 1
        self._grid = grid = geometry.grids[self._index]
        self._rows, self._columns, self.thickness = grid.rows, grid.columns, grid.thickness

    @property
    def heights(self) -> NDArray[np.float64]:
        rows, columns = self._rows, self._columns
        return self._geometry.heights.data[self._grid.first_height :][: rows * columns].reshape(rows, columns)

    @property
    def cells(self) -> NDArray[Any]:
        rows, columns = self._rows - 1, self._columns - 1
        return self._geometry.cells.data[self._grid.first_cell :][: rows * columns].reshape(rows, columns)

    def paint(self, cells: Patch, numbers: NDArray[np.int32]) -> None:
        """Give both halves of some cells the materials with these numbers."""
        halves = self._geometry.faces_made_of.data["material"][self._shape.first_made_of :][: self._shape.made_of_count]
        halves.reshape(self._rows - 1, self._columns - 1, 2)[cells] = numbers[..., None]

    def cells_around(self, vertices: Patch) -> Patch:
        x, z = vertices
        return Patch(
            slice(max(x.start - 1, 0), min(x.stop, self._rows - 1)),
            slice(max(z.start - 1, 0), min(z.stop, self._columns - 1)),
        )

    def box_of(self, cells: Patch) -> AABB:
        """Around their surface, in the shape's own space."""
        (x, z), grid = cells, self._grid
        heights = self.heights[x.start : x.stop + 1, z.start : z.stop + 1]
        spacing, middle = Vec3(grid.spacing_x, 1.0, grid.spacing_z), Vec3(self._rows - 1, 0.0, self._columns - 1) / 2
        low, high = Vec3(x.start, float(heights.min()), z.start), Vec3(x.stop, float(heights.max()), z.stop)
        return AABB((low - middle) * spacing, (high - middle) * spacing)

    def refit(self, cells: Patch) -> None:
        """After these cells or their corners have been written. Their neighbours' edges change with them."""
        x, z = self.cells_around(Patch(*(slice(each.start, each.stop + 1) for each in cells)))
        refit_grid(self._geometry, self._index, x.start, x.stop, z.start, z.stop)
        enclose_grid(self._shape, self._grid)

    def follow(self, source: "GridDraft", cells: Patch, stretch: float) -> None:
        """For a scaled copy, after these cells of its source have been edited. `stretch` is its scale along y."""
        vertices = Patch(*(slice(each.start, each.stop + 1) for each in cells))
        self.heights[vertices], self.cells[cells] = source.heights[vertices] * stretch, source.cells[cells]
        self.refit(cells)

    def value(self, before: Heightfield) -> Heightfield:
        holes = self.cells["is_hole"]
        fields = {name: getattr(before, name) for name in rules_of(Heightfield)}
        fields |= {"heights": frozen(self.heights), "holes": frozen(holes, bool) if holes.any() else None}
        if before.materials:
            fields["material_indices"] = frozen(self.cells["material_index"], np.int32)
        return Heightfield._trusted(**fields)
