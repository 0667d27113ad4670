"""The narrow phase's routine for each class of shape pair. A's kind is never after B's.

Each fills an empty patch: always its normal and separation, and contact points within its speculative margin.
"""

from ecs_physics.geometry.collision.convex import Convex, Polygon, extent, find_feature, support
from ecs_physics.geometry.collision.epa import find_depth
from ecs_physics.geometry.collision.gjk import Simplex, find_distance
from ecs_physics.geometry.collision.nearest import nearest_between
from ecs_physics.geometry.collision.patch import (
    Patch,
    add_features,
    add_point,
    add_shared_stretch,
    add_witness,
    keep_best_four,
)
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, PLANE, SPHERE, Geometry
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import absolute, clamp, maximum, select, signed, sqrt
from ecs_physics.kernel.maths import (
    HUGE,
    ONES,
    X_AXIS,
    ZERO,
    Mat3,
    Vec3,
    axis_of_largest,
    cross,
    dot,
    largest,
    length,
    perpendicular,
    squared,
    transposed,
    unit,
)
from ecs_physics.kernel.tables import scratch

WITH_PLANE, ROUND, SPHERE_BOX, BOXES, GENERAL, WITH_MESH = range(6)
_SHALLOW = 5.0  # times `flat`
_NEARLY_FLUSH = 0.9999  # cosine


@formula
def method_for(first: int, second: int) -> int:
    """The class of a pair of shape kinds, given in order."""
    with_box = select(first == SPHERE, SPHERE_BOX, select(first == BOX, BOXES, GENERAL))
    return select(
        first == PLANE, WITH_PLANE, select(second <= CAPSULE, ROUND, select(second == BOX, with_box, GENERAL))
    )


@helper
def _measure_from_plane(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    normal = a.axes @ geometry.faces[geometry.shapes[a.shape].first_face].normal
    patch.normal, patch.witness = normal, support(geometry, b, -normal) - normal * b.radius
    patch.separation = dot(patch.witness - a.position, normal)


@helper
def collide_with_plane(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    _measure_from_plane(geometry, a, b, patch)
    if patch.separation > patch.margin:
        return
    feature, normal = scratch(Polygon), patch.normal
    find_feature(geometry, b, -normal, feature)
    for index in range(feature.count):
        add_point(patch, feature.points[index], dot(feature.points[index] - a.position, normal))
    add_witness(patch)
    keep_best_four(patch)


@helper
def collide_round(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """Spheres and capsules."""
    run_a, run_b = a.axes.y * (2.0 * a.half.y), b.axes.y * (2.0 * b.half.y)
    start_a, start_b = a.position - run_a * 0.5, b.position - run_b * 0.5
    on_a, on_b = nearest_between(start_a, run_a, start_b, run_b)
    distance = length(on_b - on_a)
    if distance > 1e-9 * a.size:
        normal = (on_b - on_a) * (1.0 / distance)
    else:
        square = cross(a.axes.y, b.axes.y)
        normal = select(squared(square) > 1e-12, unit(square, X_AXIS), perpendicular(b.axes.y))
    patch.normal, patch.separation = normal, distance - a.radius - b.radius
    patch.witness = on_b - normal * b.radius
    if a.kind == CAPSULE and patch.separation <= patch.margin:
        add_shared_stretch(patch, start_a + normal * a.radius, run_a, start_b - normal * b.radius, run_b)
    add_witness(patch)


@helper
def collide_sphere_box(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    centre = transposed(b.axes) @ (a.position - b.position)
    outside = centre - clamp(centre, -b.half, b.half)
    distance = length(outside)
    if distance > 0.0:
        outward = outside * (1.0 / distance)
    else:
        beyond = absolute(centre) - b.half
        distance, outward = largest(beyond), signed(axis_of_largest(beyond), centre)
    patch.normal, patch.separation = -(b.axes @ outward), distance - a.radius
    add_point(patch, a.position + patch.normal * distance, patch.separation)


@formula
def _next(v: Vec3) -> Vec3:
    return Vec3(v.y, v.z, v.x)


@formula
def _best_edge_axis(half_a: Vec3, half_b: Vec3, axes: Mat3, offset: Vec3) -> tuple[float, Vec3, Vec3]:
    """The greatest separation along SAT's nine edge-edge axes, with the two edges' local directions.

    In A's frame. Each pass of the loop takes one edge of B against the three of A.
    """
    greatest = -HUGE
    edge_a = X_AXIS
    edge_b = X_AXIS
    direction = X_AXIS
    for _ in range(3):
        size = absolute(axes)
        reach_a = _next(half_a) * _next(_next(size.x)) + _next(_next(half_a)) * _next(size.x)
        apart = absolute(cross(axes.x, offset)) - reach_a - size.z * half_b.y - size.y * half_b.z
        sines = ONES - axes.x * axes.x
        separations = Vec3(
            *(
                select(sine > 1e-6, separation / sqrt(maximum(sine, 1e-6)), -HUGE)
                for separation, sine in ((apart.x, sines.x), (apart.y, sines.y), (apart.z, sines.z))
            )
        )
        greater = largest(separations) > greatest
        edge_a = select(greater, axis_of_largest(separations), edge_a)
        edge_b = select(greater, direction, edge_b)
        greatest = maximum(largest(separations), greatest)
        axes = Mat3(axes.y, axes.z, axes.x)
        half_b = _next(half_b)
        direction = _next(_next(direction))
    return greatest, edge_a, edge_b


@helper
def _box_edge(box: Convex, along: Vec3, direction: Vec3) -> tuple[Vec3, Vec3]:
    """The start and run of the edge along a local axis that lies farthest in `direction`."""
    start = signed(box.half, transposed(box.axes) @ direction) * (ONES - along) - box.half * along
    return box.position + box.axes @ start, box.axes @ (box.half * along * 2.0)


@helper
def collide_boxes(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """By the separating axis test (SAT): six face axes and nine edge-edge axes."""
    into_a, between = transposed(a.axes), b.position - a.position
    axes, offset = Mat3(into_a @ b.axes.x, into_a @ b.axes.y, into_a @ b.axes.z), into_a @ between
    along_a = absolute(offset) - a.half - absolute(axes) @ b.half
    along_b = absolute(transposed(axes) @ offset) - b.half - absolute(transposed(axes)) @ a.half
    of_b = largest(along_b) > largest(along_a) + 0.1 * patch.flat
    normal = select(of_b, b.axes @ axis_of_largest(along_b), a.axes @ axis_of_largest(along_a))
    separation = select(of_b, largest(along_b), largest(along_a))
    edge_separation, edge_a, edge_b = _best_edge_axis(a.half, b.half, axes, offset)
    crossed = edge_separation > separation + 0.1 * patch.flat
    if crossed:
        normal, separation = unit(cross(a.axes @ edge_a, b.axes @ edge_b), normal), edge_separation
    normal = signed(normal, dot(normal, between))
    patch.normal, patch.separation = normal, separation
    if separation > patch.margin:
        return
    face_a, face_b = scratch(Polygon), scratch(Polygon)
    find_feature(geometry, a, normal, face_a)
    find_feature(geometry, b, -normal, face_b)
    add_features(patch, face_a, face_b)
    if crossed:
        start_a, run_a = _box_edge(a, edge_a, normal)
        start_b, run_b = _box_edge(b, edge_b, -normal)
        _, patch.witness = nearest_between(start_a, run_a, start_b, run_b)
        add_witness(patch)
    keep_best_four(patch)


@helper
def separation_along(geometry: Geometry, a: Convex, b: Convex, normal: Vec3) -> float:
    return -extent(geometry, b, -normal) - extent(geometry, a, normal)


@helper
def _prefer_face(geometry: Geometry, a: Convex, b: Convex, normal: Vec3, patch: Patch) -> None:
    """Against a curved shape, GJK and EPA end slightly off a face's normal, which would make the shape creep."""
    if _NEARLY_FLUSH < dot(normal, patch.normal) < 1.0 - 1e-14:
        separation = separation_along(geometry, a, b, normal)
        if separation > patch.separation - 0.1 * patch.flat:
            patch.normal, patch.separation = normal, separation


@helper
def measure(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """The normal, separation and witness point, by GJK and EPA. Exact within the margin, for kinds in any order."""
    if a.kind == PLANE:
        _measure_from_plane(geometry, a, b, patch)
        return
    simplex, rounding = scratch(Simplex), a.radius + b.radius
    if not find_distance(geometry, a, b, patch.margin + rounding, simplex, patch):
        find_depth(geometry, a, b, simplex, patch)
    patch.separation = patch.separation - rounding
    patch.witness = patch.witness - patch.normal * b.radius


@helper
def are_within(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> bool:
    """Whether the separation is within the margin. Quicker than `measure`, as it needs no penetration depth."""
    if a.kind == PLANE:
        _measure_from_plane(geometry, a, b, patch)
        return patch.separation <= patch.margin
    enough = patch.margin + a.radius + b.radius
    return not find_distance(geometry, a, b, enough, scratch(Simplex), patch) or patch.separation <= enough


@helper
def add_points(geometry: Geometry, a: Convex, b: Convex, patch: Patch, measured: bool) -> None:
    """Find the contact points for the patch's normal. If it was `measured`, the witness point ensures one."""
    if measured and a.kind == SPHERE:
        add_point(patch, a.position + patch.normal * (a.radius + patch.separation), patch.separation)
        return
    if measured and b.kind == SPHERE:
        add_point(patch, b.position - patch.normal * b.radius, patch.separation)
        return
    of_a, of_b = scratch(Polygon), scratch(Polygon)
    find_feature(geometry, a, patch.normal, of_a)
    find_feature(geometry, b, -patch.normal, of_b)
    if measured and of_a.count > 2:
        _prefer_face(geometry, a, b, of_a.normal, patch)
    if measured and of_b.count > 2:
        _prefer_face(geometry, a, b, -of_b.normal, patch)
    add_features(patch, of_a, of_b)
    if measured:
        add_witness(patch)
    keep_best_four(patch)


@helper
def measure_again(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """`measure`, but shapes in shallow penetration along the patch's normal are first lifted apart along it.

    GJK's distance is far quicker than EPA's depth, and that close to the surface it finds the same features.
    """
    start, lift = b.position, ZERO
    if a.radius + b.radius == 0.0:
        separation = separation_along(geometry, a, b, patch.normal)
        lift = select(
            (-_SHALLOW * patch.flat < separation) & (separation < 0.0),
            patch.normal * (0.1 * patch.flat - separation),
            ZERO,
        )
    b.position = start + lift
    measure(geometry, a, b, patch)
    b.position, patch.witness = start, patch.witness - lift
    patch.separation -= dot(lift, patch.normal)


@helper
def collide_general(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """Any two convex shapes, by GJK and EPA."""
    measure_again(geometry, a, b, patch)
    if patch.separation <= patch.margin:
        add_points(geometry, a, b, patch, True)


@helper
def collide_along(geometry: Geometry, a: Convex, b: Convex, patch: Patch) -> None:
    """With the normal that the patch has, whether or not it is the axis of least penetration."""
    patch.separation = separation_along(geometry, a, b, patch.normal)
    if patch.separation <= patch.margin:
        add_points(geometry, a, b, patch, False)
