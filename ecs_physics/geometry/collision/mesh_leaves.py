"""Meshes and height fields alike, as a BVH whose leaves are bundles of triangles. A field's bundle is a tile.

A triangle's index is its row in a mesh, and its number in a field.
"""

import math

from ecs_physics.geometry.shapes.baked import BUNDLE, Geometry, Grid, ShapeRow
from ecs_physics.geometry.shapes.bundles import Bundled, corners_of, triangle_bundle
from ecs_physics.geometry.shapes.grids import TILE, TWIG_X, TWIG_Z, cell_at, half_corners, half_number, half_of, twig_at
from ecs_physics.geometry.traversal import Traversal, push_node
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import clamp, lane_numbers, minimum, select
from ecs_physics.kernel.maths import AABB, Mat3, Vec3, stretched
from ecs_physics.kernel.tables import Row, scratch

_MOST_TWIGS = 6


class _Lanes(Row):
    numbers: Bundled[int]


@inlined
def first_node_of(geometry: Geometry, mesh: ShapeRow) -> int:
    return geometry.grids[mesh.grid - 1].first_node if mesh.grid else mesh.first_node


@inlined
def _half_in_tile(grid: Grid, tile: int, lane: int) -> tuple[int, int, int]:
    """Its cell's x and z, and which half it is."""
    row = tile // grid.tile_columns
    column = tile - row * grid.tile_columns
    return TILE * row + minimum(lane & 4, 1), TILE * column + minimum(lane & 2, 1), lane & 1


@helper
def _tile_corners(geometry: Geometry, grid: Grid, tile: int) -> Mat3:
    x, z, half = _half_in_tile(grid, tile, lane_numbers(scratch(_Lanes).numbers))
    is_inside = (x < grid.rows - 1) & (z < grid.columns - 1)
    x, z = minimum(x, grid.rows - 2), minimum(z, grid.columns - 2)
    is_ground = select(cell_at(geometry, grid, x, z).is_hole, False, is_inside)
    return select(is_ground, half_corners(geometry, grid, x, z, half), math.nan)


@inlined
def bundle_corners(geometry: Geometry, mesh: ShapeRow, bundle: int) -> Mat3:
    """In lanes; NaN where there is no triangle."""
    if mesh.grid:
        return _tile_corners(geometry, geometry.grids[mesh.grid - 1], bundle)
    return triangle_bundle(geometry, mesh, bundle).corners


@inlined
def triangle_index(geometry: Geometry, mesh: ShapeRow, bundle: int, lane: int) -> int:
    if not mesh.grid:
        return bundle * BUNDLE + lane
    grid = geometry.grids[mesh.grid - 1]
    x, z, half = _half_in_tile(grid, bundle, lane)
    return half_number(grid, x, z, half)


@inlined
def triangle_corners(geometry: Geometry, mesh: ShapeRow, index: int) -> Mat3:
    if not mesh.grid:
        return corners_of(geometry, mesh, index)
    grid = geometry.grids[mesh.grid - 1]
    x, z, half = half_of(grid, index)
    return half_corners(geometry, grid, x, z, half)


@inlined
def triangle_number(geometry: Geometry, mesh: ShapeRow, index: int) -> int:
    """As the user counts it."""
    return index if mesh.grid else geometry.triangles[mesh.first_triangle + index].number


@helper
def start_at_twigs(grid: Grid, traversal: Traversal, travel: Vec3) -> None:
    """Let a fresh traversal that ends with its travel skip a field's upper levels, if it covers few twigs."""
    box = stretched(AABB(traversal.low, traversal.high), travel)
    last = Vec3(grid.rows - 2.0, 0.0, grid.columns - 2.0)
    scale, middle = Vec3(1.0 / grid.spacing_x, 0.0, 1.0 / grid.spacing_z), (last + 1.0) * 0.5
    low, high = clamp(box.low * scale + middle, 0.0, last), clamp(box.high * scale + middle, 0.0, last)
    start_x, stop_x = int(low.x) // (TILE * TWIG_X), int(high.x) // (TILE * TWIG_X) + 1
    start_z, stop_z = int(low.z) // (TILE * TWIG_Z), int(high.z) // (TILE * TWIG_Z) + 1
    if (stop_x - start_x) * (stop_z - start_z) <= _MOST_TWIGS:
        traversal.count = 0
        for row in range(start_x, stop_x):
            for column in range(start_z, stop_z):
                push_node(traversal, twig_at(grid, row, column))
