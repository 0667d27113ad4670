"""Contacts with one triangle of a mesh, without ghost collisions at internal edges.

Taken alone, a triangle is a blade, and a body that slides towards it would hit its edge. A normal at an edge is
real only if the neighbour across that edge does not rise along it, and one at a corner if no edge from there does.
Otherwise the face's own normal is used, and only what lies over the face touches.
"""

from ecs_physics.geometry.collision.collide import add_points, measure_again, separation_along
from ecs_physics.geometry.collision.convex import Convex, support
from ecs_physics.geometry.collision.nearest import areas_around, triangle_weights
from ecs_physics.geometry.collision.parts import Parts, mesh_vertex, present_triangle
from ecs_physics.geometry.collision.patch import Patch, add_witness
from ecs_physics.geometry.shapes.baked import CAPSULE, SPHERE, Geometry, Grid
from ecs_physics.geometry.shapes.grids import grid_point, is_ground
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import Mat3, Vec3, across, cross, dot, largest, squared, transposed, unit
from ecs_physics.kernel.prefetch import prefetch_line, span_of
from ecs_physics.kernel.tables import Row, at
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE

_VERTEX = span_of(Vec3)
_LEANING = 1e-4  # sine
_ALONG_EDGE = 2e-3  # sine
_SIDEWAYS = 0.9  # cosine
_BESIDE = 4.0  # times `flat`; a sphere whose centre is so far to the side of a face has no point on it
_ON_END = 0.9  # cosine; a capsule that stands as upright as this on a face needs one point


@formula
def is_behind(triangle_normal: Vec3, normal: Vec3, to_shape: Vec3) -> bool:
    """Whether a shape meets a triangle from the back, where it is not solid."""
    return (dot(normal, triangle_normal) < _LEANING) & (dot(to_shape, triangle_normal) < 0.0)


@helper
def measure_from_lowest(geometry: Geometry, face: Convex, other: Convex, patch: Patch) -> bool:
    """`measure` without GJK, if the shape's lowest point is plainly its nearest. Returns whether it is."""
    corners, lowest = face.axes, support(geometry, other, -face.half)
    point = lowest - face.position
    height, around = dot(point, face.half), Mat3(corners.x - point, corners.y - point, corners.z - point)
    if (largest(-areas_around(around.x, around.y, around.z, face.half)) < 0.0) & (height > -patch.flat):
        patch.normal = face.half
    elif (other.kind > CAPSULE) | (height <= patch.flat):
        return False
    else:
        weights, distance = triangle_weights(around.x, around.y, around.z)
        if dot(around @ weights, other.position - lowest) > 0.0:
            return False
        patch.normal, height = around @ weights * (-1.0 / sqrt(distance)), sqrt(distance)
    patch.separation, patch.witness = height - other.radius, lowest - patch.normal * other.radius
    return True


@helper
def measure_from_triangle(geometry: Geometry, face: Convex, other: Convex, patch: Patch) -> None:
    if not measure_from_lowest(geometry, face, other, patch):
        measure_again(geometry, face, other, patch)


@formula
def _rises(edge: Vec3, direction: Vec3, sine: float) -> bool:
    return dot(edge, direction) * abs(dot(edge, direction)) > sine * sine * squared(edge)


@helper
def _rises_in_grid(geometry: Geometry, grid: Grid, vertex: int, direction: Vec3, sine: float) -> bool:
    """Whether any edge from a vertex leads along a local direction, more steeply than the sine."""
    x = vertex // grid.columns
    z = vertex - x * grid.columns
    start, found = grid_point(geometry, grid, x, z), False
    for quarter in range(4):
        step_x, step_z = (quarter & 2) - 1, 2 * (quarter & 1) - 1
        if is_ground(geometry, grid, x + minimum(step_x, 0), z + minimum(step_z, 0)):
            found |= _rises(grid_point(geometry, grid, x + step_x, z) - start, direction, sine)
            found |= _rises(grid_point(geometry, grid, x, z + step_z) - start, direction, sine)
            if step_x != step_z:
                found |= _rises(grid_point(geometry, grid, x + step_x, z + step_z) - start, direction, sine)
    return found


@helper
def _rises_from(geometry: Geometry, parts: Parts, vertex: int, normal: Vec3) -> bool:
    mesh, local = geometry.shapes[parts.shape], transposed(parts.axes) @ normal
    if mesh.grid:
        return _rises_in_grid(geometry, geometry.grids[mesh.grid - 1], vertex, local, _LEANING)
    rings = geometry.rings
    vertices = geometry.vertices
    first = mesh.first_ring
    for index in range(rings[first + vertex], rings[first + vertex + 1]):
        edge = vertices[mesh.first_vertex + rings[first + index]] - vertices[mesh.first_vertex + vertex]
        if _rises(edge, local, _LEANING):
            return True
    return False


@inlined
def ask_for_wings(geometry: Geometry, parts: Parts) -> None:
    """Prefetch the far corners of the present triangle's neighbours."""
    mesh = geometry.shapes[parts.shape]
    for edge in range(0 if mesh.grid else 3):
        wing = geometry.triangles[mesh.first_triangle + parts.index].wings[edge]
        prefetch_line(at(geometry.vertices.address, Row), (mesh.first_vertex + wing) * _VERTEX)


@helper
def _wing_tip(geometry: Geometry, parts: Parts, face: Convex, wing: int) -> Vec3:
    """A neighbour's far corner, relative to the triangle's centroid as its own corners are."""
    vertex = mesh_vertex(geometry, geometry.shapes[parts.shape], wing)
    return parts.pose.position - face.position + parts.axes @ vertex


@helper
def nearest_face_normal(geometry: Geometry, parts: Parts, face: Convex, normal: Vec3) -> Vec3:
    """Of the present triangle's normal and its neighbours', the most like `normal`."""
    best, corners = face.half, face.axes
    for edge in range(3):
        wing = present_triangle(geometry, parts).wings[edge]
        if wing >= 0:
            other = unit(cross(_wing_tip(geometry, parts, face, wing) - corners.x, corners.y - corners.x), best)
            best = select(dot(other, normal) > dot(best, normal), other, best)
        corners = Mat3(corners.y, corners.z, corners.x)
    return best


@helper
def _is_ghost(geometry: Geometry, parts: Parts, face: Convex, other: Convex, travel: Vec3, patch: Patch) -> bool:
    triangle = present_triangle(geometry, parts)
    corners = face.axes
    normal = patch.normal
    top = largest(transposed(corners) @ normal)
    for edge in range(3):
        heights, wing = transposed(corners) @ normal, triangle.wings[edge]
        touched = top - patch.flat <= maximum(heights.x, heights.y)
        along = corners.y - corners.x
        falls = _rises(-along, normal, _ALONG_EDGE)
        is_peak = falls & _rises(corners.x - corners.z, normal, _ALONG_EDGE)
        if is_peak and _rises_from(geometry, parts, triangle.corners[edge], normal):
            return True
        if touched and wing >= 0:
            if not (falls | _rises(along, normal, _ALONG_EDGE)):
                tip = _wing_tip(geometry, parts, face, wing) - corners.x
                if _rises(tip - along * (dot(tip, along) / squared(along)), normal, _LEANING):
                    return True
        elif touched and separation_along(geometry, face, other, face.half) > -SEAM_SHARE / FLAT_SHARE * patch.flat:
            # An open edge may adjoin another mesh. A shape that is level with the face skims over it.
            arriving = dot(across(travel, face.half), normal) < -0.01 * patch.flat
            if arriving or dot(normal, face.half) < _SIDEWAYS:
                return True
        corners = Mat3(corners.y, corners.z, corners.x)
    return dot(normal, face.half) < -_LEANING


@helper
def add_triangle_points(
    geometry: Geometry, parts: Parts, face: Convex, other: Convex, travel: Vec3, patch: Patch
) -> None:
    """Carry on from `measure`, with the triangle as A."""
    if patch.separation > patch.margin or is_behind(face.half, patch.normal, other.position - face.position):
        return
    real = dot(patch.normal, face.half) > 1.0 - 0.5 * _LEANING * _LEANING
    if real and other.kind == CAPSULE and abs(dot(other.axes.y, face.half)) > _ON_END:
        patch.normal = face.half
        add_witness(patch)
        return
    real = real or not _is_ghost(geometry, parts, face, other, travel, patch)
    if not real:
        if patch.separation > 0.0 and dot(patch.normal, face.half) < _ALONG_EDGE:
            return  # it is beside the face, so only the tolerance of the clipping could find a point
        aside = across(patch.normal, face.half) * maximum(patch.separation + other.radius, 0.0)
        if other.kind == SPHERE and squared(aside) > _BESIDE * _BESIDE * patch.flat * patch.flat:
            return
        patch.normal = face.half
    add_points(geometry, face, other, patch, real)
