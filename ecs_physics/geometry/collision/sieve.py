"""Passes over the triangles that a moving convex shape stays clear of, a bundle at a time.

A triangle's plane and two planes through each side are tried as separating planes, against the shape's own box. That
is exact for spheres, capsules and boxes. For the others, each triangle that is left is then tried alone.
"""

from ecs_physics.geometry.collision.convex import Convex, extent
from ecs_physics.geometry.collision.mesh_leaves import bundle_corners, start_at_twigs
from ecs_physics.geometry.collision.parts import Parts, next_bundle, reached_among, take_triangle
from ecs_physics.geometry.shapes.baked import BOX, Geometry
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, lane_bits, minimum, select
from ecs_physics.kernel.maths import ONES, ZERO, Mat3, Vec3, cross, dot, length, transposed, unit
from ecs_physics.kernel.tables import Row
from ecs_physics.kernel.values import Value, value_type


@value_type
class _Bounds(Value):
    """A rounded box and a ball that both hold a shape with its margin, in a mesh's own space."""

    middle: Vec3
    half_axes: Mat3
    rounding: float
    radius: float
    travel: Vec3


class Sieve(Row):
    bounds: _Bounds
    travel: Vec3
    margin: float


@helper
def begin_sieve(geometry: Geometry, sieve: Sieve, parts: Parts, convex: Convex, travel: Vec3, margin: float) -> None:
    back, axes, half = transposed(parts.axes), convex.axes, convex.half
    middle = convex.position + axes @ geometry.shapes[convex.shape].middle - parts.pose.position
    half_axes = Mat3(back @ axes.x * half.x, back @ axes.y * half.y, back @ axes.z * half.z)
    sieve.bounds = _Bounds(back @ middle, half_axes, convex.radius + margin, convex.size + margin, back @ travel)
    sieve.travel, sieve.margin = travel, margin
    grid = geometry.shapes[parts.shape].grid
    if grid:
        start_at_twigs(geometry.grids[grid - 1], parts.traversal, back @ travel)


@formula
def _is_beyond(bounds: _Bounds, point: Vec3, outward: Vec3) -> bool:
    size = length(outward)
    boxed = dot(absolute(transposed(bounds.half_axes) @ outward), ONES) + bounds.rounding * size
    nearest = dot(bounds.middle - point, outward) + minimum(dot(bounds.travel, outward), 0.0)
    return nearest > minimum(boxed, bounds.radius * size)


@formula
def _tilted(outward: Vec3, edge: Vec3, to_shape: Vec3) -> Vec3:
    """The normal of the plane through a side that faces the shape, if the triangle is behind that. Of any length."""
    return select(dot(to_shape, outward) > 0.0, cross(cross(edge, to_shape), edge), outward)


@formula
def _is_clear(bounds: _Bounds, corners: Mat3) -> bool:
    normal = cross(corners.y - corners.x, corners.z - corners.x)
    is_clear = _is_beyond(bounds, corners.x, normal)
    for start, end in ((corners.x, corners.y), (corners.y, corners.z), (corners.z, corners.x)):
        outward = cross(end - start, normal)
        is_clear |= _is_beyond(bounds, start, outward)
        is_clear |= _is_beyond(bounds, start, _tilted(outward, end - start, bounds.middle - start))
    return is_clear


@formula
def _outermost_side(corners: Mat3, normal: Vec3, point: Vec3) -> tuple[Vec3, Vec3]:
    """A corner and the outward normal of the side that a point lies most beyond, weighted by the sides' lengths."""
    corner, outward = corners.z, cross(corners.x - corners.z, normal)
    for start, end in ((corners.x, corners.y), (corners.y, corners.z)):
        other = cross(end - start, normal)
        farther = dot(point - start, other) > dot(point - corner, outward)
        corner, outward = select(farther, start, corner), select(farther, other, outward)
    return corner, unit(outward, ZERO)


@inlined
def _stays_beyond(geometry: Geometry, sieve: Sieve, convex: Convex, point: Vec3, outward: Vec3) -> bool:
    separation = -extent(geometry, convex, -outward) - dot(point, outward)
    return separation + minimum(dot(sieve.travel, outward), 0.0) > sieve.margin


@helper
def next_near_triangle(geometry: Geometry, parts: Parts, sieve: Sieve, convex: Convex, face: Convex) -> bool:
    """`next_part`, for a mesh."""
    mesh = geometry.shapes[parts.shape]
    while True:
        while not parts.left:
            if not next_bundle(geometry, mesh, parts, 1.0):
                return False
            corners = bundle_corners(geometry, mesh, parts.bundle)
            parts.left = reached_among(parts, corners, 1.0)
            if parts.left:
                parts.left &= ~lane_bits(_is_clear(sieve.bounds, corners))
        take_triangle(geometry, parts, face)
        if convex.kind <= BOX:
            return True
        if not _stays_beyond(geometry, sieve, convex, face.position, face.half):
            corner, outward = _outermost_side(face.axes, face.half, convex.position - face.position)
            if not _stays_beyond(geometry, sieve, convex, face.position + corner, outward):
                return True
