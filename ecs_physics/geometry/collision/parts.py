"""Any shape as convex parts: itself, a compound's children, or a mesh's triangles. A BVH finds them among many."""

from ecs_physics.geometry.bvh import find_overlaps
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.mesh_leaves import (
    bundle_corners,
    first_node_of,
    triangle_corners,
    triangle_index,
    triangle_number,
)
from ecs_physics.geometry.shapes.baked import (
    FEW_PARTS,
    MESH,
    TRIANGLE,
    Geometry,
    Part,
    ShapeRow,
    Triangle,
    shape_aabb,
)
from ecs_physics.geometry.shapes.grids import describe_half, grid_vertex, half_of
from ecs_physics.geometry.shapes.part_surfaces import part_layer
from ecs_physics.geometry.traversal import Traversal, begin_traversal, gap_to, next_leaf, next_nearest_leaf, time_within
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, is_set, lane_bits, lowest_bit, maximum, minimum, select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import (
    AABB,
    Y_AXIS,
    Mat3,
    Pose,
    Vec3,
    around,
    attach,
    axes_of,
    cross,
    length,
    middle_of,
    overlap,
    stretched,
    transposed,
    unit,
)
from ecs_physics.kernel.sorting import sort
from ecs_physics.kernel.tables import Row, Table

UNFILTERED = -1


class Parts(Row):
    """Where a search through one shape's parts has got to."""

    shape: int
    pose: Pose
    axes: Mat3
    region: AABB
    index: int  # of the present child, or of the present triangle in a mesh's rows or by a grid's numbers
    bundle: int  # that triangle's
    left: int  # a bit for each of its triangles that is still to come
    triangle: Triangle  # the last of those that was asked for
    traversal: Traversal
    mask: Long  # `next_part` gives only the children on these layers, or with `UNFILTERED` all
    layer: Long  # of those that have none of their own


@helper
def part_count(geometry: Geometry, shape: int) -> int:
    return maximum(geometry.shapes[shape].part_count, 1)


@inlined
def has_many_parts(geometry: Geometry, shape: int) -> bool:
    return geometry.shapes[shape].part_count > FEW_PARTS


@inlined
def is_gap(geometry: Geometry, shape: int, part: int) -> bool:
    """Whether the part was removed. A search never finds one of those."""
    return has_many_parts(geometry, shape) and geometry.parts[geometry.shapes[shape].first_part + part].is_gap


@inlined
def _child(geometry: Geometry, compound: ShapeRow, part: int) -> Part:
    is_removed = geometry.parts[compound.first_part + part].is_gap
    return geometry.parts[compound.first_part + select(is_removed, compound.stand_in, part)]


@inlined
def part_shape(geometry: Geometry, shape: int, part: int) -> int:
    """`shape_part` without the pose."""
    return _child(geometry, geometry.shapes[shape], part).shape if geometry.shapes[shape].part_count else shape


@helper
def shape_part(geometry: Geometry, shape: int, pose: Pose, part: int) -> tuple[int, Pose]:
    """The shape and the pose of a compound's child. Any other shape is its own part 0.

    For a gap it gives another of the parts, so only a loop that adds or lists what it finds need ask `is_gap`.
    """
    row = geometry.shapes[shape]
    if not row.part_count:
        return shape, pose
    child = _child(geometry, row, part)
    return child.shape, attach(pose, child.pose)


@helper
def present_triangle(geometry: Geometry, parts: Parts) -> Triangle:
    mesh = geometry.shapes[parts.shape]
    if not mesh.grid:
        return geometry.triangles[mesh.first_triangle + parts.index]
    if parts.triangle.number != parts.index:
        grid = geometry.grids[mesh.grid - 1]
        x, z, half = half_of(grid, parts.index)
        describe_half(geometry, grid, x, z, half, parts.triangle)
    return parts.triangle


@helper
def mesh_vertex(geometry: Geometry, mesh: ShapeRow, vertex: int) -> Vec3:
    if mesh.grid:
        return grid_vertex(geometry, geometry.grids[mesh.grid - 1], vertex)
    return geometry.vertices[mesh.first_vertex + vertex]


@helper
def part_number(geometry: Geometry, parts: Parts) -> int:
    """The present part as the user counts it."""
    row = geometry.shapes[parts.shape]
    return triangle_number(geometry, row, parts.index) if row.kind == MESH else parts.index


@helper
def search_order(geometry: Geometry, outer: Parts, inner: Parts) -> int:
    """A rank for the present parts of two nested searches, as the order that they come in depends on past edits."""
    return outer.index << 32 | select(geometry.shapes[inner.shape].kind == MESH, 0, inner.index)


@formula
def _in_own_axes(box: AABB, position: Vec3, axes: Mat3) -> tuple[Vec3, Vec3]:
    """The middle and half the size of a box that holds a world AABB, in a shape's own space."""
    back, middle = transposed(axes), middle_of(box)
    return back @ (middle - position), absolute(back) @ (box.high - middle)


@helper
def list_children(geometry: Geometry, shape: int, pose: Pose, box: AABB, found: Table[int], start: int) -> int:
    """Write the parts that may overlap an AABB from `found[start]` on, in order. Returns where they end.

    There must be room for all the shape's parts, and one more.
    """
    stop = start + part_count(geometry, shape)
    if not has_many_parts(geometry, shape):
        for index in range(start, stop):
            found[index] = index - start
        return stop
    middle, half = _in_own_axes(box, pose.position, axes_of(pose.rotation))
    stop = find_overlaps(
        geometry.nodes, geometry.shapes[shape].first_node, around(middle, half), found, start, stop + 1
    )
    for index in range(start, stop):
        found[index] -= 1
    sort(found, start, stop)
    return stop


@helper
def begin_parts(geometry: Geometry, parts: Parts, shape: int, pose: Pose, box: AABB, travel: Vec3) -> None:
    """Search for the parts that the AABB may overlap when swept along `travel`."""
    parts.shape = shape
    parts.pose = pose
    parts.index = -1
    parts.mask, parts.layer = UNFILTERED, 0
    parts.left, parts.triangle.number = 0, -1
    parts.region = stretched(box, travel)
    if (geometry.shapes[shape].kind == MESH) | has_many_parts(geometry, shape):
        parts.axes = axes_of(pose.rotation)
        middle, half = _in_own_axes(box, pose.position, parts.axes)
        begin_traversal(parts.traversal, middle, half, transposed(parts.axes) @ travel)


@helper
def next_child(geometry: Geometry, parts: Parts, limit: float) -> bool:
    """Go on to the next part, as `shape_part` counts them, that may be within `limit` times the travel."""
    if has_many_parts(geometry, parts.shape):
        parts.index = next_leaf(geometry.nodes, geometry.shapes[parts.shape].first_node, parts.traversal, limit) - 1
        return parts.index >= 0
    parts.index += 1
    return parts.index < part_count(geometry, parts.shape)


@formula
def _box_of(corners: Mat3) -> AABB:
    return AABB(minimum(minimum(corners.x, corners.y), corners.z), maximum(maximum(corners.x, corners.y), corners.z))


@helper
def take_triangle(geometry: Geometry, parts: Parts, convex: Convex) -> None:
    """The first of those that are `left`."""
    mesh, axes = geometry.shapes[parts.shape], parts.axes
    parts.index = triangle_index(geometry, mesh, parts.bundle, lowest_bit(parts.left))
    parts.left &= parts.left - 1
    local = triangle_corners(geometry, mesh, parts.index)
    middle = (local.x + local.y + local.z) * (1.0 / 3.0)
    a = axes @ (local.x - middle)
    b = axes @ (local.y - middle)
    c = axes @ (local.z - middle)
    convex.kind = TRIANGLE
    convex.radius = 0.0
    convex.size = length(a) + length(b)
    convex.position, convex.axes = parts.pose.position + axes @ middle, Mat3(a, b, c)
    convex.half = unit(cross(b - a, c - a), Y_AXIS)


@inlined
def next_bundle(geometry: Geometry, mesh: ShapeRow, parts: Parts, limit: float) -> bool:
    parts.bundle = next_leaf(geometry.nodes, first_node_of(geometry, mesh), parts.traversal, limit) - 1
    return parts.bundle >= 0


@inlined
def reached_among(parts: Parts, corners: Mat3, limit: float) -> int:
    """A bit for each triangle of a bundle whose AABB is within `limit` times the travel."""
    entry, leaving = time_within(parts.traversal, _box_of(corners), limit)
    return lane_bits((entry <= leaving) & is_set(corners.x.x))


@helper
def _is_wanted(geometry: Geometry, parts: Parts) -> bool:
    return parts.mask == UNFILTERED or part_layer(geometry, parts.shape, parts.index, parts.layer) & parts.mask != 0


@helper
def next_part(geometry: Geometry, parts: Parts, limit: float, convex: Convex) -> bool:
    """Set `convex` to the next part within `limit` times the travel, if there is one."""
    row = geometry.shapes[parts.shape]
    if row.kind == MESH:
        while not parts.left:
            if not next_bundle(geometry, row, parts, limit):
                return False
            parts.left = reached_among(parts, bundle_corners(geometry, row, parts.bundle), limit)
        take_triangle(geometry, parts, convex)
        return True
    while next_child(geometry, parts, limit):
        if geometry.has_child_filters and not _is_wanted(geometry, parts):
            continue
        shape, pose = shape_part(geometry, parts.shape, parts.pose, parts.index)
        if overlap(parts.region, shape_aabb(geometry, geometry.shapes[shape], pose)):
            set_convex(convex, geometry, shape, pose)
            return True
    return False


@helper
def next_nearest_part(geometry: Geometry, parts: Parts, limit: float, convex: Convex) -> bool:
    """Set `convex` to the next part that may be within `limit` metres of the AABB, if there is one."""
    row = geometry.shapes[parts.shape]
    if row.kind == MESH:
        while not parts.left:
            parts.bundle = next_nearest_leaf(geometry.nodes, first_node_of(geometry, row), parts.traversal, limit) - 1
            if parts.bundle < 0:
                return False
            corners = bundle_corners(geometry, row, parts.bundle)
            parts.left = lane_bits((gap_to(parts.traversal, _box_of(corners)) <= limit) & is_set(corners.x.x))
        take_triangle(geometry, parts, convex)
        return True
    if has_many_parts(geometry, parts.shape):
        parts.index = next_nearest_leaf(geometry.nodes, row.first_node, parts.traversal, limit) - 1
    else:
        parts.index += 1
    if not 0 <= parts.index < part_count(geometry, parts.shape):
        return False
    shape, pose = shape_part(geometry, parts.shape, parts.pose, parts.index)
    set_convex(convex, geometry, shape, pose)
    return True
