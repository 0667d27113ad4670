"""A height field as kernels see it: a height for each vertex and a `Cell` for each square, and no triangles.

Vertex (x, z) has the number `x * columns + z`. Cell (x, z) lies between it and vertex (x + 1, z + 1), and is cut from
(x, z + 1) to (x + 1, z). Its half 0 is the triangle at (x, z).
"""

from ecs_physics.geometry.shapes.baked import Cell, Geometry, Grid, Triangle
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.maths import AABB, Mat3, Vec3

TILE = 2
"""A leaf of a grid's BVH is a square of so many cells each way, whose halves are one bundle."""
TWIG_X, TWIG_Z = 4, 2
"""The tiles of a twig, which is a node of the lowest level."""


@inlined
def twig_at(grid: Grid, row: int, column: int) -> int:
    return grid.first_twig + row * ((grid.tile_columns + TWIG_Z - 1) // TWIG_Z) + column


@inlined
def grid_point(geometry: Geometry, grid: Grid, x: int, z: int) -> Vec3:
    height = geometry.heights[grid.first_height + x * grid.columns + z]
    return Vec3((x - 0.5 * (grid.rows - 1)) * grid.spacing_x, height, (z - 0.5 * (grid.columns - 1)) * grid.spacing_z)


@helper
def grid_vertex(geometry: Geometry, grid: Grid, vertex: int) -> Vec3:
    x = vertex // grid.columns
    return grid_point(geometry, grid, x, vertex - x * grid.columns)


@inlined
def cell_at(geometry: Geometry, grid: Grid, x: int, z: int) -> Cell:
    return geometry.cells[grid.first_cell + x * (grid.columns - 1) + z]


@inlined
def is_ground(geometry: Geometry, grid: Grid, x: int, z: int) -> bool:
    """Whether there is such a cell, and it is no hole."""
    return 0 <= x < grid.rows - 1 and 0 <= z < grid.columns - 1 and not cell_at(geometry, grid, x, z).is_hole


@inlined
def cell_box(geometry: Geometry, grid: Grid, x: int, z: int) -> AABB:
    first, last = grid_point(geometry, grid, x, z), grid_point(geometry, grid, x + 1, z + 1)
    left, right = grid_point(geometry, grid, x, z + 1), grid_point(geometry, grid, x + 1, z)
    low = minimum(minimum(first.y, last.y), minimum(left.y, right.y))
    high = maximum(maximum(first.y, last.y), maximum(left.y, right.y))
    return AABB(Vec3(first.x, low, first.z), Vec3(last.x, high, last.z))


@inlined
def half_corners(geometry: Geometry, grid: Grid, x: int, z: int, half: int) -> Mat3:
    return Mat3(
        grid_point(geometry, grid, x, z + half),
        grid_point(geometry, grid, x + half, z + 1),
        grid_point(geometry, grid, x + 1, z),
    )


@inlined
def half_number(grid: Grid, x: int, z: int, half: int) -> int:
    return 2 * (x * (grid.columns - 1) + z) + half


@inlined
def half_of(grid: Grid, number: int) -> tuple[int, int, int]:
    """The inverse of `half_number`."""
    x = (number >> 1) // (grid.columns - 1)
    return x, (number >> 1) - x * (grid.columns - 1), number & 1


@helper
def describe_half(geometry: Geometry, grid: Grid, x: int, z: int, half: int, triangle: Triangle) -> None:
    """Fill in the row that it would have in a mesh."""
    cell, row = cell_at(geometry, grid, x, z), grid.columns
    vertex = x * row + z
    triangle.corners[0] = vertex + half
    triangle.corners[1] = vertex + half * row + 1
    triangle.corners[2] = vertex + row
    if half:
        triangle.wings[0] = select(is_ground(geometry, grid, x, z + 1), vertex + 2, -1)
        triangle.wings[1] = select(is_ground(geometry, grid, x + 1, z), vertex + 2 * row, -1)
        triangle.wings[2] = vertex
    else:
        triangle.wings[0] = select(is_ground(geometry, grid, x - 1, z), vertex - row + 1, -1)
        triangle.wings[1] = vertex + row + 1
        triangle.wings[2] = select(is_ground(geometry, grid, x, z - 1), vertex + row - 1, -1)
    triangle.number = half_number(grid, x, z, half)
    triangle.at_rim = cell.at_rim[half]


@helper
def depth_in(geometry: Geometry, grid: Grid, point: Vec3) -> tuple[float, bool]:
    """How far a local point is under the surface, and whether there is ground in line with it.

    A hole has heights like any cell. Beyond the border, the nearest point of that counts.
    """
    along_x = point.x / grid.spacing_x + 0.5 * (grid.rows - 1)
    along_z = point.z / grid.spacing_z + 0.5 * (grid.columns - 1)
    u, v = clamp(along_x, 0.0, grid.rows - 1.0), clamp(along_z, 0.0, grid.columns - 1.0)
    x, z = minimum(int(u), grid.rows - 2), minimum(int(v), grid.columns - 2)
    has_ground = u == along_x and v == along_z and is_ground(geometry, grid, x, z)
    u, v = u - x, v - z
    half = int(u + v > 1.0)
    corner = grid_point(geometry, grid, x + half, z + half).y
    on_x, on_z = grid_point(geometry, grid, x + 1 - half, z + half), grid_point(geometry, grid, x + half, z + 1 - half)
    return corner + (on_x.y - corner) * abs(u - half) + (on_z.y - corner) * abs(v - half) - point.y, has_ground
