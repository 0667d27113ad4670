"""Ray casts against each shape, in closed form. A ray that starts inside a convex shape does not hit it.

A convex shape is cut out by planes and quadrics. Each narrows the interval of the ray that can be inside, and
whichever set its start gives the normal.
"""

from ecs_physics.geometry.collision.mesh_leaves import (
    bundle_corners,
    first_node_of,
    triangle_corners,
    triangle_index,
    triangle_number,
)
from ecs_physics.geometry.shapes.baked import (
    BOX,
    CAPSULE,
    CONE,
    CYLINDER,
    HULL,
    MESH,
    PLANE,
    Geometry,
    ShapeRow,
)
from ecs_physics.geometry.shapes.bundles import ask_for_bundle, bundles_for, face_bundle
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import (
    absolute,
    clamp,
    lane_at,
    lane_bits,
    lane_of_least,
    least_lane,
    lowest_bit,
    maximum,
    minimum,
    select,
    signed,
    sqrt,
)
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Mat3,
    Pose,
    Quat,
    Vec3,
    conjugate,
    cross,
    dot,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.kernel.values import Value, value_type


class Ray(Row):
    """A ray, and its closest hit so far."""

    origin: Vec3
    direction: Vec3  # of length 1
    distance: float
    normal: Vec3
    part: int
    slot: int


@value_type
class _Interval(Value):
    start: float
    end: float
    normal: Vec3


_WHOLE = _Interval(-HUGE, HUGE, ZERO)
_LEVEL = Vec3(1.0, 0.0, 1.0)


@formula
def _behind_plane(interval: _Interval, origin: Vec3, direction: Vec3, normal: Vec3, offset: float) -> _Interval:
    height, rate = dot(origin, normal) - offset, dot(direction, normal)
    crossing = select(rate == 0.0, signed(HUGE, -height + 0.0), -height / rate)
    later = (rate < 0.0) & (crossing > interval.start)
    end = select(rate < 0.0, interval.end, minimum(interval.end, crossing))
    return _Interval(select(later, crossing, interval.start), end, select(later, normal, interval.normal))


@formula
def _between_planes(interval: _Interval, origin: Vec3, direction: Vec3, normal: Vec3, half: float) -> _Interval:
    return _behind_plane(_behind_plane(interval, origin, direction, normal, half), origin, direction, -normal, half)


@helper
def _within_quadric(interval: _Interval, origin: Vec3, direction: Vec3, weights: Vec3, level: float) -> _Interval:
    """Where the weighted sum of squares is under `level`. Of a double cone, the half below its tip."""
    a = dot(direction * weights, direction)
    b = dot(origin * weights, direction)
    c = dot(origin * weights, origin) - level
    if (a == 0.0) & (b == 0.0):
        return _Interval(interval.start, select(c > 0.0, -HUGE, interval.end), interval.normal)
    if (b * b < a * c) & (a >= 0.0):
        return _Interval(interval.start, -HUGE, interval.normal)
    q = -b - signed(sqrt(maximum(b * b - a * c, 0.0)), b)
    first, second = select(a == 0.0, signed(HUGE, q), q / a), select(q == 0.0, 0.0, c / q)
    start, end = minimum(first, second), maximum(first, second)
    if a < 0.0:  # steeper than the cone, so inside for good before one crossing or after the other
        start, end = select(direction.y < 0.0, end, -HUGE), select(direction.y < 0.0, HUGE, start)
    normal = select(start > interval.start, unit((origin + direction * start) * weights, Y_AXIS), interval.normal)
    return _Interval(maximum(start, interval.start), minimum(end, interval.end), normal)


@helper
def _through_hull(geometry: Geometry, hull: ShapeRow, origin: Vec3, direction: Vec3) -> _Interval:
    intervals = _WHOLE
    for index in range(bundles_for(hull.face_count)):
        faces = face_bundle(geometry, hull, index)
        intervals = _behind_plane(intervals, origin, direction, faces.normals, faces.offsets)
    latest = lane_at(intervals, lane_of_least(-intervals.start))
    return _Interval(latest.start, least_lane(intervals.end), latest.normal)


@helper
def _through_convex(geometry: Geometry, shape: ShapeRow, origin: Vec3, direction: Vec3) -> _Interval:
    half, interval = shape.half, _WHOLE
    if shape.kind == HULL:
        return _through_hull(geometry, shape, origin, direction)
    if shape.kind == PLANE:
        face = geometry.faces[shape.first_face]
        return _behind_plane(interval, origin, direction, face.normal, face.offset)
    if shape.kind <= CAPSULE:
        centre = ZERO
        if half.y > 0.0:  # it enters by the shaft, or else by the end that is nearer to where it meets the shaft's tube
            interval = _within_quadric(interval, origin, direction, _LEVEL, shape.radius * shape.radius)
            height = origin.y + direction.y * interval.start
            if abs(height) <= half.y or interval.start > interval.end:
                return interval
            centre = Y_AXIS * clamp(height, -half.y, half.y)
        return _within_quadric(_WHOLE, origin - centre, direction, Vec3(1.0, 1.0, 1.0), shape.radius * shape.radius)
    interval = _between_planes(interval, origin, direction, Y_AXIS, half.y)
    if shape.kind == BOX:
        return _between_planes(
            _between_planes(interval, origin, direction, X_AXIS, half.x), origin, direction, Z_AXIS, half.z
        )
    slope = select(shape.kind == CONE, 0.5 * half.x / half.y, 0.0)
    tip = Y_AXIS * select(shape.kind == CONE, half.y, 0.0)
    level = select(shape.kind == CYLINDER, half.x * half.x, 0.0)
    return _within_quadric(interval, origin - tip, direction, Vec3(1.0, -slope * slope, 1.0), level)


@formula
def frame_along(direction: Vec3) -> Mat3:
    """Its last axis is the direction, and the others lie across it."""
    u = cross(direction, select(abs(direction.x) > 0.5, Y_AXIS, X_AXIS))
    return Mat3(u, cross(u, direction), direction)


@formula
def _distance_to_triangle(corners: Mat3, origin: Vec3, frame: Mat3) -> float:
    """Negative for a miss.

    Watertight, after Woop, Benthin and Wald: neighbours judge their shared edge by the very same products.
    """
    u, v, direction = frame.x, frame.y, frame.z
    a = corners.x - origin
    b = corners.y - origin
    c = corners.z - origin
    weights = cross(Vec3(dot(a, u), dot(b, u), dot(c, u)), Vec3(dot(a, v), dot(b, v), dot(c, v)))
    is_inside = (minimum(weights.x, minimum(weights.y, weights.z)) >= 0.0) & (squared(weights) > 0.0)
    distance = dot(a * weights.x + b * weights.y + c * weights.z, direction) / (weights.x + weights.y + weights.z)
    return select(is_inside, distance, -1.0)


@inlined
def _keep_if_nearer(corners: Mat3, number: int, distance: float, ray: Ray) -> None:
    if distance < ray.distance or (distance == ray.distance and number < ray.part):
        ray.distance, ray.part = distance, number
        ray.normal = unit(cross(corners.y - corners.x, corners.z - corners.x), Y_AXIS)


@inlined
def hit_triangle(corners: Mat3, number: int, origin: Vec3, frame: Mat3, ray: Ray) -> None:
    """`frame` is `frame_along` the ray."""
    distance = _distance_to_triangle(corners, origin, frame)
    if distance >= 0.0:
        _keep_if_nearer(corners, number, distance, ray)


@inlined
def hit_bundle(geometry: Geometry, mesh: ShapeRow, bundle: int, frame: Mat3, ray: Ray) -> None:
    """For a ray in the mesh's own space."""
    distances = _distance_to_triangle(bundle_corners(geometry, mesh, bundle), ray.origin, frame)
    hits = lane_bits((distances >= 0.0) & (distances <= ray.distance))
    while hits:
        lane, hits = lowest_bit(hits), hits & hits - 1
        index = triangle_index(geometry, mesh, bundle, lane)
        number = triangle_number(geometry, mesh, index)
        _keep_if_nearer(triangle_corners(geometry, mesh, index), number, lane_at(distances, lane), ray)


@helper
def _hit_mesh(geometry: Geometry, mesh: ShapeRow, ray: Ray) -> None:
    traversal, origin, frame = scratch(Traversal), ray.origin, frame_along(ray.direction)
    begin_traversal(traversal, origin, ZERO, ray.direction)
    while True:
        bundle = next_leaf(geometry.nodes, first_node_of(geometry, mesh), traversal, ray.distance) - 1
        if bundle < 0:
            return
        ask_for_bundle(geometry, mesh, bundle)
        hit_bundle(geometry, mesh, bundle, frame, ray)


@inlined
def into_shape(shape: ShapeRow, pose: Pose, ray: Ray, local: Ray) -> float:
    """Make `local` the ray in a shape's own space. Returns how much farther on that begins.

    Starting close by keeps the arithmetic exact however far away the ray began.
    """
    bound = shape.reach + shape.radius + dot(absolute(shape.middle), ONES)
    skipped = maximum(dot(pose.position - ray.origin, ray.direction) - 2.0 * bound, 0.0)
    origin, direction = ray.origin - pose.position + ray.direction * skipped, ray.direction
    if squared(pose.rotation.vector) > 0.0:
        origin, direction = rotate(conjugate(pose.rotation), origin), rotate(conjugate(pose.rotation), direction)
    local.origin, local.direction, local.distance, local.part = origin, direction, ray.distance - skipped, -1
    return skipped


@inlined
def out_of_shape(rotation: Quat, local: Ray, skipped: float, ray: Ray) -> bool:
    """Give `ray` the hit that `local` has had, and return whether there was one."""
    if local.part >= 0:
        ray.distance, ray.part = local.distance + skipped, local.part
        ray.normal = rotate(rotation, local.normal) if squared(rotation.vector) > 0.0 else local.normal
    return local.part >= 0


@helper
def hit_shape(geometry: Geometry, shape: ShapeRow, pose: Pose, part: int, ray: Ray) -> bool:
    """Shorten the ray if it hits this mesh or convex shape sooner, and return whether it did."""
    local = scratch(Ray)
    skipped = into_shape(shape, pose, ray, local)
    if shape.kind == MESH:
        _hit_mesh(geometry, shape, local)
    else:
        interval = _through_convex(geometry, shape, local.origin, local.direction)
        if (interval.start >= 0.0) & (interval.start <= interval.end) & (interval.start < local.distance):
            local.distance = interval.start
            local.normal = interval.normal
            local.part = part
    return out_of_shape(pose.rotation, local, skipped, ray)
