"""Contacts with one triangle of a mesh, without the ghosts of inner edges.

Taken alone, a triangle is a blade, and a body that slides towards it would hit its edge. A normal at an edge is
real only if the neighbour across that edge does not rise along it. Otherwise the face's own normal is used, and
only what lies over the face touches.
"""

from ecs_physics.geometry.baked import Geometry
from ecs_physics.geometry.collide import add_points, gap_along
from ecs_physics.geometry.convex import Convex
from ecs_physics.geometry.parts import Parts, present_triangle
from ecs_physics.geometry.patch import Patch
from ecs_physics.kernel.jit import formula, helper
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.maths import ZERO, Mat3, Vec3, across, dot, largest, transposed, unit
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE

_LEANING = 1e-4  # sine
_SHARP = -0.4  # sine of the angle by which a neighbour falls away
_SIDEWAYS = 0.9  # cosine


@formula
def is_behind(triangle_normal: Vec3, normal: Vec3, to_shape: Vec3) -> bool:
    """Whether a shape meets a triangle from the back, where it is not solid."""
    return (dot(normal, triangle_normal) < _LEANING) & (dot(to_shape, triangle_normal) < 0.0)


@helper
def _is_ghost(geometry: Geometry, parts: Parts, face: Convex, other: Convex, travel: Vec3, patch: Patch) -> bool:
    triangle, corners, normal = present_triangle(geometry, parts), face.axes, patch.normal
    top, first_vertex = largest(transposed(corners) @ normal), geometry.shapes[parts.shape].first_vertex
    for edge in range(3):
        heights, wing = transposed(corners) @ normal, triangle.wings[edge]
        touched, highest = (
            top - patch.flat <= largest(Vec3(heights.x, heights.y, heights.y)),
            heights.z <= minimum(heights.x, heights.y),
        )
        if touched and wing >= 0:
            tip = parts.pose.position + parts.axes @ geometry.vertices[first_vertex + wing] - face.position
            onward = unit(across(tip - corners.x, unit(corners.y - corners.x, ZERO)), ZERO)
            # At a corner, a sharp edge that is not the nearest says nothing about what lies beyond the corner.
            if dot(normal, onward) > _LEANING and (highest or dot(onward, face.half) > _SHARP):
                return True
        elif touched and gap_along(geometry, face, other, face.half) > -SEAM_SHARE / FLAT_SHARE * patch.flat:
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
    real = real or not _is_ghost(geometry, parts, face, other, travel, patch)
    if not real:
        patch.normal = face.half
    add_points(geometry, face, other, patch, real)
