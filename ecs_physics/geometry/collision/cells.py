"""Finds the triangles of a height field that a swept AABB may meet: tiles by its BVH, and then their cells."""

from ecs_physics.geometry.shapes.baked import Geometry, Grid
from ecs_physics.geometry.shapes.grids import TILE, cell_at, cell_box, grid_point, is_ground
from ecs_physics.geometry.traversal import Traversal, next_leaf, next_nearest_leaf, time_within
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import lowest_bit, maximum, minimum
from ecs_physics.kernel.maths import AABB, Vec3, dot, squared
from ecs_physics.kernel.tables import Row

_ROUNDING = 1e-6  # of the traversal's float32


class Halves(Row):
    """Where a search through a grid's triangles has got to. It begins with none `left`."""

    tile_x: int  # the present tile's first cell
    tile_z: int
    left: int  # a bit for each half of each of its cells that is still to come
    x: int  # the present triangle
    z: int
    half: int


@inlined
def _halves_reached(grid: Grid, traversal: Traversal, box: AABB, limit: float) -> int:
    """A bit for each half of the cell in a box. `across` is 0 at its first corner, and 1 all along its diagonal."""
    entry, leaving = time_within(traversal, box, limit)
    if entry > leaving:
        return 0
    across, inverse = Vec3(1.0 / grid.spacing_x, 0.0, 1.0 / grid.spacing_z), traversal.inverse_travel
    along_x, along_z = across.x / inverse.x, across.z / inverse.z
    first, last = (along_x + along_z) * entry, (along_x + along_z) * leaving
    slack = _ROUNDING * (1.0 + (abs(along_x) + abs(along_z)) * leaving)
    least = dot(traversal.low - box.low, across) + minimum(first, last)
    most = dot(traversal.high - box.low, across) + maximum(first, last)
    return (least <= 1.0 + slack) + 2 * (most >= 1.0 - slack)


@inlined
def _enter_tile(grid: Grid, leaf: int, halves: Halves) -> None:
    row = (leaf - 1) // grid.tile_columns
    halves.tile_x, halves.tile_z = TILE * row, TILE * (leaf - 1 - row * grid.tile_columns)


@inlined
def _take_half(halves: Halves) -> None:
    bit = lowest_bit(halves.left)
    halves.left &= halves.left - 1
    halves.x, halves.z, halves.half = halves.tile_x + bit // 2 // TILE, halves.tile_z + bit // 2 % TILE, bit % 2


@helper
def next_half(geometry: Geometry, grid: Grid, traversal: Traversal, limit: float, halves: Halves) -> bool:
    """Go on to the next triangle that may be within `limit` times the travel, if there is one."""
    while not halves.left:
        leaf = next_leaf(geometry.nodes, grid.first_node, traversal, limit)
        if not leaf:
            return False
        _enter_tile(grid, leaf, halves)
        for cell in range(TILE * TILE):
            x, z = halves.tile_x + cell // TILE, halves.tile_z + cell % TILE
            if (x < grid.rows - 1) & (z < grid.columns - 1):
                reached = _halves_reached(grid, traversal, cell_box(geometry, grid, x, z), limit)
                if reached and not cell_at(geometry, grid, x, z).is_hole:
                    halves.left |= reached << 2 * cell
    _take_half(halves)
    return True


@helper
def next_nearest_half(geometry: Geometry, grid: Grid, traversal: Traversal, limit: float, halves: Halves) -> bool:
    """The same within `limit` metres of the AABB."""
    while not halves.left:
        leaf = next_nearest_leaf(geometry.nodes, grid.first_node, traversal, limit)
        if not leaf:
            return False
        _enter_tile(grid, leaf, halves)
        for cell in range(TILE * TILE):
            if is_ground(geometry, grid, halves.tile_x + cell // TILE, halves.tile_z + cell % TILE):
                halves.left |= 3 << 2 * cell
    _take_half(halves)
    return True


@formula
def rises(edge: Vec3, direction: Vec3, sine: float) -> bool:
    return dot(edge, direction) * abs(dot(edge, direction)) > sine * sine * squared(edge)


@helper
def rises_in_grid(geometry: Geometry, grid: Grid, vertex: int, direction: Vec3, sine: float) -> bool:
    """Whether any edge from a vertex leads along a local direction, more steeply than the sine."""
    x = vertex // grid.columns
    z = vertex - x * grid.columns
    start, found = grid_point(geometry, grid, x, z), False
    for quarter in range(4):
        step_x, step_z = (quarter & 2) - 1, 2 * (quarter & 1) - 1
        if is_ground(geometry, grid, x + minimum(step_x, 0), z + minimum(step_z, 0)):
            found |= rises(grid_point(geometry, grid, x + step_x, z) - start, direction, sine)
            found |= rises(grid_point(geometry, grid, x, z + step_z) - start, direction, sine)
            if step_x != step_z:
                found |= rises(grid_point(geometry, grid, x + step_x, z + step_z) - start, direction, sine)
    return found
