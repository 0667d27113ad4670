"""Rewrites a shape's scaled copy from its source, in place. The result is exact, or else the scale is refused."""

from ecs_physics.geometry.bvh import rounded_outward
from ecs_physics.geometry.collision.convex import Polygon, box_face
from ecs_physics.geometry.shapes.baked import (
    BOX,
    CAPSULE,
    COMPOUND,
    CONE,
    CYLINDER,
    HULL,
    MESH,
    PLANE,
    Geometry,
    Lump,
    ShapeRow,
)
from ecs_physics.geometry.shapes.bundles import bundles_for, corners_of, refill_hull, triangle_bundle
from ecs_physics.geometry.shapes.grid_baking import enclose_grid, refit_cells
from ecs_physics.geometry.shapes.mass import from_second_moment
from ecs_physics.geometry.shapes.meshes import SHARP
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import (
    AABB,
    EMPTY_AABB,
    HUGE,
    IDENTITY,
    ONES,
    X_AXIS,
    ZERO,
    Mat3,
    Pose,
    Quat,
    Symmetric,
    Vec3,
    conjugate,
    cross,
    dot,
    largest,
    length,
    middle_of,
    outer,
    rotate,
    rotate_tensor,
    squared,
    union,
    unit,
)
from ecs_physics.kernel.tables import Row, at, layout_of, scratch
from ecs_physics.validation.checks import FARTHEST, LENGTH

FITS, NOT_ROUND, TOO_SMALL, TOO_LARGE = range(4)
BOX_VERTICES, BOX_FACES = 8 + 6 * 4, 6
"""The room that a box needs as a hull."""
_ROUNDING = 1e-6  # forgives rotations that were stored as float32
_SHORTEST, _LONGEST = LENGTH.low * (1.0 - _ROUNDING), 2.0 * LENGTH.high


class Request(Row):
    shape: int
    fault: int
    part: int
    scale: Vec3


REQUEST = layout_of(Request).dtype
_REQUEST_SIZE = REQUEST.itemsize


@formula
def _is_even(scale: Vec3) -> bool:
    return (scale.x == scale.y) & (scale.y == scale.z)


@formula
def _least(v: Vec3) -> float:
    return -largest(-v)


@helper
def _seen_by_part(scale: Vec3, rotation: Quat) -> tuple[Vec3, bool]:
    """The scale along a part's own axes, and whether it is sheared as well: Rᵀ S R, and whether that is diagonal."""
    if _is_even(scale):
        return scale, False
    turned = rotate_tensor(conjugate(rotation), Symmetric(scale, ZERO))
    return turned.diagonal, largest(absolute(turned.off)) > _ROUNDING * _least(scale)


@helper
def _fault_of(shape: ShapeRow, scale: Vec3, sheared: bool) -> int:
    size = (shape.half + shape.radius) * scale * 2.0
    if shape.kind == PLANE or shape.kind >= COMPOUND:
        return select(largest(absolute(shape.middle) * scale + size * 0.5) > FARTHEST, TOO_LARGE, FITS)
    oval = abs(scale.x - scale.z) > _ROUNDING * scale.x
    oval |= (shape.kind <= CAPSULE) & (abs(scale.x - scale.y) > _ROUNDING * scale.x)
    if (oval | sheared) & (shape.kind != BOX) & (shape.kind != HULL):
        return NOT_ROUND
    return select(_least(size) < _SHORTEST, TOO_SMALL, select(largest(size) > _LONGEST, TOO_LARGE, FITS))


@helper
def source_of(geometry: Geometry, shape: int) -> int:
    """The row of the shape as the user gave it."""
    scaling = geometry.shapes[shape].scaling
    return geometry.scalings[scaling - 1].source if scaling else shape


@helper
def find_fault(geometry: Geometry, shape: int, scale: Vec3) -> tuple[int, int]:
    """What keeps a shape from having this scale, and in which part."""
    whole = geometry.shapes[source_of(geometry, shape)]
    for index in range(whole.part_count):
        part = geometry.parts[whole.first_part + index]
        if part.is_gap:
            continue
        own, sheared = _seen_by_part(scale, part.pose.rotation)
        fault = _fault_of(geometry.shapes[part.shape], own, sheared)
        if fault:
            return fault, index
    return _fault_of(whole, scale, False), -1


@helper
def _scaled_lump(lump: Lump, turn: Quat, scale: Vec3) -> Lump:
    """A linear map M takes the second moment C = tr(I) / 2 - I to M C Mᵀ."""
    inertia = lump.inertia * (scale.x * scale.x)
    if not _is_even(scale):
        moment = Symmetric(ONES * (0.5 * dot(lump.inertia.diagonal, ONES)), ZERO) - lump.inertia
        inertia = from_second_moment(rotate_tensor(turn, moment) * outer(scale))
    return Lump(lump.amount * (scale.x * scale.y * scale.z), rotate(turn, lump.centre) * scale, inertia)


@helper
def _scale_measures(source: ShapeRow, copy: ShapeRow, turn: Quat, scale: Vec3) -> None:
    """Here and below, a scale of 1 changes no bit."""
    copy.kind, copy.vertex_count, copy.face_count = source.kind, source.vertex_count, source.face_count
    copy.radius, copy.middle, copy.half = source.radius * scale.x, source.middle * scale, source.half * scale
    copy.reach, copy.inner = source.reach * scale.x, source.inner * _least(scale)
    solid = _scaled_lump(Lump(source.volume, source.centroid, source.inertia), turn, scale)
    copy.volume, copy.centroid, copy.inertia = solid.amount, solid.centre, solid.inertia
    if not _is_even(scale):
        revolved = (source.kind == CYLINDER) | (source.kind == CONE)
        copy.reach = length(copy.half * Vec3(1.0, 1.0, select(revolved, 0.0, 1.0)))
        copy.inner = select((source.kind == BOX) | (source.kind == CYLINDER), _least(copy.half), copy.inner)


@helper
def _enclose(geometry: Geometry, shape: ShapeRow) -> None:
    box, farthest = EMPTY_AABB, 0.0
    for index in range(shape.first_vertex, shape.first_vertex + shape.vertex_count):
        box = union(box, AABB(geometry.vertices[index], geometry.vertices[index]))
    shape.middle, shape.half = middle_of(box), (box.high - box.low) * 0.5
    for index in range(shape.first_vertex, shape.first_vertex + shape.vertex_count):
        farthest = maximum(farthest, squared(geometry.vertices[index] - shape.middle))
    shape.reach = sqrt(farthest)


@helper
def _box_as_hull(geometry: Geometry, half: Vec3, hull: ShapeRow) -> None:
    vertices, polygon = geometry.vertices, scratch(Polygon)
    hull.kind, hull.vertex_count, hull.face_count = HULL, 8, BOX_FACES
    for index in range(8):
        vertices[hull.first_vertex + index] = half * Vec3(
            2.0 * (index & 1) - 1.0, (index & 2) - 1.0, (index >> 2) * 2.0 - 1.0
        )
    axis = X_AXIS
    for index in range(BOX_FACES):
        box_face(half, axis, polygon)
        face = geometry.faces[hull.first_face + index]
        face.normal, face.offset = axis, dot(absolute(axis), half)
        face.first_corner, face.corner_count = hull.first_vertex + 8 + 4 * index, 4
        for corner in range(4):
            vertices[face.first_corner + corner] = polygon.points[corner]
        axis = -Vec3(axis.z, axis.x, axis.y)


@helper
def _scale_faces(geometry: Geometry, source: ShapeRow, copy: ShapeRow, turn: Quat, scale: Vec3) -> None:
    """Of a hull or a plane. Normals go by the inverse transpose. The two rows may be the same."""
    vertices, shift, inner = geometry.vertices, copy.first_vertex - source.first_vertex, HUGE
    for index in range(source.first_vertex, source.first_vertex + source.vertex_count):
        vertices[index + shift] = rotate(turn, vertices[index]) * scale
    for index in range(source.face_count):
        face, scaled = geometry.faces[source.first_face + index], geometry.faces[copy.first_face + index]
        for corner in range(face.first_corner, face.first_corner + face.corner_count):
            vertices[corner + shift] = rotate(turn, vertices[corner]) * scale
        scaled.first_corner, scaled.corner_count = face.first_corner + shift, face.corner_count
        if _is_even(scale):
            scaled.normal, scaled.offset = face.normal, face.offset * scale.x
        else:
            normal = rotate(turn, face.normal) / scale
            scaled.normal, scaled.offset = unit(normal, X_AXIS), face.offset / length(normal)
        inner = minimum(inner, scaled.offset - dot(scaled.normal, copy.centroid))
    if copy.kind == HULL and not _is_even(scale):
        _enclose(geometry, copy)
        copy.inner = inner
    if copy.kind == HULL:
        refill_hull(geometry, copy)


@helper
def _scale_convex(geometry: Geometry, source: ShapeRow, copy: ShapeRow, turn: Quat, scale: Vec3, shear: bool) -> None:
    """It is turned first. A box that this shears becomes a hull."""
    _scale_measures(source, copy, turn, scale)
    is_skewed_box = shear & (source.kind == BOX)
    if is_skewed_box:
        _box_as_hull(geometry, source.half, copy)
    _scale_faces(geometry, copy if is_skewed_box else source, copy, turn, scale)
    if source.kind == PLANE:
        copy.reach = source.reach


@helper
def _scale_parts(geometry: Geometry, source: ShapeRow, copy: ShapeRow, scale: Vec3) -> None:
    """Parts of one shape and one rotation share a copy, which is marked so that it is written once."""
    for index in range(source.part_count):
        if not geometry.parts[copy.first_part + index].is_gap:
            geometry.shapes[geometry.parts[copy.first_part + index].shape].inner = -1.0
    inner = HUGE
    for index in range(source.part_count):
        part, scaled = geometry.parts[source.first_part + index], geometry.parts[copy.first_part + index]
        if part.is_gap:
            continue
        rotation, piece = part.pose.rotation, geometry.shapes[scaled.shape]
        own, shear = _seen_by_part(scale, rotation)
        scaled.pose = Pose(part.pose.position * scale, select(shear, IDENTITY, rotation))
        if piece.inner < 0.0:
            turn, stretch = select(shear, rotation, IDENTITY), select(shear, scale, own)
            _scale_convex(geometry, geometry.shapes[part.shape], piece, turn, stretch, shear)
        inner = minimum(inner, piece.inner)
    copy.inner = inner
    if source.weights:
        given, weights = geometry.weights[source.weights - 1], geometry.weights[copy.weights - 1]
        weights.plain = _scaled_lump(given.plain, IDENTITY, scale)
        weights.dense = _scaled_lump(given.dense, IDENTITY, scale)


@helper
def _scale_grid(geometry: Geometry, source: ShapeRow, copy: ShapeRow, scale: Vec3) -> None:
    given, grid = geometry.grids[source.grid - 1], geometry.grids[copy.grid - 1]
    grid.spacing_x, grid.spacing_z = given.spacing_x * scale.x, given.spacing_z * scale.z
    grid.thickness = given.thickness * scale.y
    for index in range(grid.rows * grid.columns):
        geometry.heights[grid.first_height + index] = geometry.heights[given.first_height + index] * scale.y
    refit_cells(geometry, grid, 0, grid.rows - 1, 0, grid.columns - 1)
    enclose_grid(copy, grid)


@helper
def _scale_triangles(geometry: Geometry, source: ShapeRow, copy: ShapeRow, count: int, scale: Vec3) -> None:
    """An uneven scale changes which edges are sharp."""
    vertices, first = geometry.vertices, copy.first_vertex
    for index in range(source.vertex_count):
        vertices[first + index] = vertices[source.first_vertex + index] * scale
    for index in range(bundles_for(count)):
        given = triangle_bundle(geometry, source, index).corners
        triangle_bundle(geometry, copy, index).corners = given * Mat3(scale, scale, scale)
    for index in range(count):
        triangle = geometry.triangles[copy.first_triangle + index]
        triangle.at_rim = geometry.triangles[source.first_triangle + index].at_rim
        if not _is_even(scale):
            corners = corners_of(geometry, copy, index)
            own, triangle.at_rim = cross(corners.y - corners.x, corners.z - corners.x), False
            for edge in range(3):
                other = cross(vertices[first + maximum(triangle.wings[edge], 0)] - corners.x, corners.y - corners.x)
                triangle.at_rim |= triangle.wings[edge] < 0 or dot(own, other) < SHARP * length(own) * length(other)
                corners = Mat3(corners.y, corners.z, corners.x)
    if not _is_even(scale):
        _enclose(geometry, copy)


@helper
def rescale(geometry: Geometry, copy: ShapeRow, scale: Vec3) -> None:
    """To a scale in which `find_fault` has found none. A scale along the axes keeps a BVH's form."""
    scaling = geometry.scalings[copy.scaling - 1]
    source = geometry.shapes[scaling.source]
    if squared(scaling.scale - scale) == 0.0:
        return
    scaling.scale = scale
    if source.kind < COMPOUND:
        _scale_convex(geometry, source, copy, IDENTITY, scale, False)
        return
    if source.grid:
        _scale_grid(geometry, source, copy, scale)
        return
    _scale_measures(source, copy, IDENTITY, scale)
    if source.kind == MESH:
        _scale_triangles(geometry, source, copy, scaling.triangle_count, scale)
    else:
        _scale_parts(geometry, source, copy, scale)
    for index in range(scaling.node_count):
        boxes = geometry.nodes[source.first_node + index].boxes
        geometry.nodes[copy.first_node + index].boxes = rounded_outward(AABB(boxes.low * scale, boxes.high * scale))


@kernel
def find_faults(geometry: Geometry, requests: int, count: int) -> int:
    """The number of the first request that has one, plus one; or 0. The shape -1 stands for none."""
    for index in range(count):
        request = at(requests + index * _REQUEST_SIZE, Request)
        if request.shape < 0 or squared(request.scale - ONES) == 0.0:
            continue
        request.fault, request.part = find_fault(geometry, request.shape, request.scale)
        if request.fault:
            return index + 1
    return 0


@kernel
def rescale_row(geometry: Geometry, copy: ShapeRow, x: float, y: float, z: float) -> None:
    rescale(geometry, copy, Vec3(x, y, z))
