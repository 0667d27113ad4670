"""A posed convex shape, with its support function and its supporting feature: a face, an edge or a vertex."""

import math
from typing import Annotated

from ecs_physics.geometry.shapes.baked import BOX, BUNDLE, CAPSULE, CONE, CYLINDER, HULL, TRIANGLE, Geometry, ShapeRow
from ecs_physics.geometry.shapes.bundles import bundles_for, face_bundle, vertex_bundle
from ecs_physics.geometry.shapes.hulls import MOST_CORNERS
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import lane_at, lane_of_least, minimum, select, signed
from ecs_physics.kernel.maths import (
    HUGE,
    X_AXIS,
    Y_AXIS,
    Mat3,
    Pose,
    Vec3,
    axes_of,
    axis_of_largest,
    cross,
    dot,
    main_axis,
    squared,
    transposed,
    unit,
)
from ecs_physics.kernel.tables import Row, Span

MOST_POINTS = 2 * MOST_CORNERS + 2
"""Room for one face clipped by another, and one more point."""
_DIAGONAL = math.sqrt(0.5)
_ON_FACE = 2e-3  # of a hull's reach; more than the bend that baking allows in a face


class Convex(Row):
    """For a triangle, `axes` holds the corners and `half` the normal."""

    position: Vec3
    axes: Mat3
    half: Vec3
    radius: float
    size: float  # m; the radius of its bounding sphere
    kind: int
    shape: int


class Polygon(Row):
    """A face (counter-clockwise about `normal`), an edge or a point."""

    count: int
    normal: Vec3
    points: Annotated[Span[Vec3], MOST_POINTS]


@helper
def set_convex(convex: Convex, geometry: Geometry, index: int, pose: Pose) -> None:
    shape = geometry.shapes[index]
    convex.shape = index
    convex.kind = shape.kind
    convex.half = shape.half
    convex.radius = shape.radius
    convex.position = pose.position
    convex.axes = axes_of(pose.rotation)
    convex.size = shape.reach + shape.radius


@formula
def _radial(direction: Vec3) -> Vec3:
    """The radial direction, from the Y axis to the rim."""
    return unit(Vec3(direction.x, 0.0, direction.z), X_AXIS)


@formula
def _best_of_bundles(scores: float, bundles: int) -> int:
    """Given each lane's least score and the bundle that had it, the index of the item with the least of all."""
    lane = lane_of_least(scores)
    return lane_at(bundles, lane) * BUNDLE + lane


@inlined
def _support_vertex(geometry: Geometry, hull: ShapeRow, direction: Vec3) -> Vec3:
    best, least = 0, HUGE
    for index in range(bundles_for(hull.vertex_count)):
        behind = dot(vertex_bundle(geometry, hull, index).points, -direction)
        best, least = select(behind < least, index, best), minimum(behind, least)
    return geometry.vertices[hull.first_vertex + _best_of_bundles(least, best)]


@helper
def support(geometry: Geometry, convex: Convex, direction: Vec3) -> Vec3:
    """The support point: that of the core which lies farthest along `direction`."""
    local, half = transposed(convex.axes) @ direction, convex.half
    if convex.kind <= BOX:
        point = signed(half, local)
    elif convex.kind == TRIANGLE:
        point = axis_of_largest(local)
    elif convex.kind == HULL:
        point = _support_vertex(geometry, geometry.shapes[convex.shape], local)
    else:
        rim, top = _radial(local) * half.x, Y_AXIS * half.y
        if convex.kind == CYLINDER:
            point = rim + signed(top, local)
        else:
            point = select(dot(top, local) > dot(rim - top, local), top, rim - top)
    return convex.position + convex.axes @ point


@helper
def extent(geometry: Geometry, convex: Convex, direction: Vec3) -> float:
    """How far the shape reaches along a unit direction."""
    return dot(support(geometry, convex, direction), direction) + convex.radius


@helper
def _set_edge(polygon: Polygon, start: Vec3, end: Vec3) -> None:
    polygon.count = 2
    polygon.points[0] = start
    polygon.points[1] = end


@helper
def box_face(half: Vec3, direction: Vec3, polygon: Polygon) -> None:
    normal = main_axis(direction)
    first = Vec3(normal.z, normal.x, normal.y)
    centre = normal * half
    u = first * half
    v = cross(normal, first) * half
    polygon.count, polygon.normal = 4, normal
    polygon.points[0], polygon.points[1] = centre + u + v, centre - u + v
    polygon.points[2], polygon.points[3] = centre - u - v, centre + u - v


@helper
def _hull_face(geometry: Geometry, shape: ShapeRow, direction: Vec3, polygon: Polygon) -> None:
    """Of the faces around the support vertex, the one whose normal is closest to `direction`."""
    tip = _support_vertex(geometry, shape, direction)
    best, least = 0, HUGE
    for index in range(bundles_for(shape.face_count)):
        faces = face_bundle(geometry, shape, index)
        averted = dot(faces.normals, -direction)
        better = (averted < least) & (faces.offsets - dot(faces.normals, tip) < _ON_FACE * shape.reach)
        best, least = select(better, index, best), select(better, averted, least)
    face = geometry.faces[shape.first_face + _best_of_bundles(least, best)]
    polygon.count, polygon.normal = face.corner_count, face.normal
    for corner in range(face.corner_count):
        polygon.points[corner] = geometry.vertices[face.first_corner + corner]


@helper
def _revolved_feature(kind: int, half: Vec3, direction: Vec3, polygon: Polygon) -> None:
    """A line down the side of a cylinder or cone, or eight points of a cap's rim with the deepest among them."""
    tilted = squared(cross(direction, Y_AXIS)) > 1e-6  # a level cap keeps its points, whatever the noise
    rim, top = select(tilted, _radial(direction), X_AXIS) * half.x, Y_AXIS * half.y
    side_top = select(kind == CONE, top, top + rim)
    side_normal = unit(cross(side_top - rim + top, cross(rim, top)), X_AXIS)
    cap_normal = select((kind == CONE) | (direction.y < 0.0), -Y_AXIS, Y_AXIS)
    if dot(side_normal, direction) > dot(cap_normal, direction):
        _set_edge(polygon, rim - top, side_top)
        return
    polygon.count, polygon.normal = 8, cap_normal
    for corner in range(8):
        polygon.points[corner] = cap_normal * half.y + rim
        rim = (rim + cross(cap_normal, rim)) * _DIAGONAL


@helper
def find_feature(geometry: Geometry, convex: Convex, direction: Vec3, polygon: Polygon) -> None:
    """The supporting feature: the part of the surface that faces the unit `direction`."""
    if convex.kind == TRIANGLE:
        corners = convex.axes
        polygon.count = 3
        polygon.normal = convex.half
        polygon.points[0] = convex.position + corners.x
        polygon.points[1] = convex.position + corners.y
        polygon.points[2] = convex.position + corners.z
        return
    local = transposed(convex.axes) @ direction
    if convex.kind <= CAPSULE:
        _set_edge(polygon, convex.half, -convex.half)
    elif convex.kind == BOX:
        box_face(convex.half, local, polygon)
    elif convex.kind == HULL:
        _hull_face(geometry, geometry.shapes[convex.shape], local, polygon)
    else:
        _revolved_feature(convex.kind, convex.half, local, polygon)
    if polygon.count > 2:
        polygon.normal = convex.axes @ polygon.normal
    origin = convex.position + direction * convex.radius
    for corner in range(polygon.count):
        polygon.points[corner] = origin + convex.axes @ polygon.points[corner]
