"""Any shape as convex parts: itself, a compound's children, or the triangles that a mesh's BVH finds."""

from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.shapes.baked import MESH, TRIANGLE, Geometry, ShapeRow, Triangle, shape_aabb
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, maximum
from ecs_physics.kernel.maths import (
    AABB,
    Y_AXIS,
    Mat3,
    Pose,
    Vec3,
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
from ecs_physics.kernel.tables import Row


class Parts(Row):
    """Where a search through one shape's parts has got to."""

    shape: int
    pose: Pose
    axes: Mat3
    region: AABB
    index: int  # of the present child, or of the present triangle in the mesh's rows
    traversal: Traversal


@helper
def part_count(geometry: Geometry, shape: int) -> int:
    return maximum(geometry.shapes[shape].part_count, 1)


@helper
def shape_part(geometry: Geometry, shape: int, pose: Pose, part: int) -> tuple[int, Pose]:
    """The shape and the pose of a compound's child. Any other shape is its own part 0."""
    row = geometry.shapes[shape]
    if not row.part_count:
        return shape, pose
    child = geometry.parts[row.first_part + part]
    return child.shape, attach(pose, child.pose)


@helper
def corners_of(geometry: Geometry, mesh: ShapeRow, triangle: Triangle) -> Mat3:
    vertices = geometry.vertices
    first = mesh.first_vertex
    corners = triangle.corners
    return Mat3(vertices[first + corners[0]], vertices[first + corners[1]], vertices[first + corners[2]])


@helper
def present_triangle(geometry: Geometry, parts: Parts) -> Triangle:
    return geometry.triangles[geometry.shapes[parts.shape].first_triangle + parts.index]


@helper
def part_number(geometry: Geometry, parts: Parts) -> int:
    """The present part as the user counts it."""
    return present_triangle(geometry, parts).number if geometry.shapes[parts.shape].kind == MESH else parts.index


@helper
def begin_parts(geometry: Geometry, parts: Parts, shape: int, pose: Pose, box: AABB, travel: Vec3) -> None:
    """Search for the parts that the AABB may overlap when swept along `travel`."""
    parts.shape = shape
    parts.pose = pose
    parts.index = -1
    parts.region = stretched(box, travel)
    if geometry.shapes[shape].kind == MESH:
        parts.axes = axes_of(pose.rotation)
        back, middle = transposed(parts.axes), middle_of(box)
        begin_traversal(
            parts.traversal, back @ (middle - pose.position), absolute(back) @ (box.high - middle), back @ travel
        )


@helper
def next_part(geometry: Geometry, parts: Parts, limit: float, convex: Convex) -> bool:
    """Set `convex` to the next part within `limit` times the travel, if there is one."""
    row = geometry.shapes[parts.shape]
    if row.kind == MESH:
        parts.index = next_leaf(geometry.nodes, row.first_node, parts.traversal, limit) - 1
        if parts.index < 0:
            return False
        local, axes = corners_of(geometry, row, present_triangle(geometry, parts)), parts.axes
        middle = (local.x + local.y + local.z) * (1.0 / 3.0)
        a = axes @ (local.x - middle)
        b = axes @ (local.y - middle)
        c = axes @ (local.z - middle)
        convex.kind = TRIANGLE
        convex.radius = 0.0
        convex.size = length(a) + length(b)
        convex.position, convex.axes = parts.pose.position + axes @ middle, Mat3(a, b, c)
        convex.half = unit(cross(b - a, c - a), Y_AXIS)
        return True
    while parts.index + 1 < part_count(geometry, parts.shape):
        parts.index += 1
        shape, pose = shape_part(geometry, parts.shape, parts.pose, parts.index)
        if overlap(parts.region, shape_aabb(geometry, geometry.shapes[shape], pose)):
            set_convex(convex, geometry, shape, pose)
            return True
    return False
