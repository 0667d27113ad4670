"""Shapes as kernels see them. Each is a core, rounded by a radius: a sphere's core is a point, a capsule's a line."""

from typing import Annotated

from ecs_physics.checks import FARTHEST
from ecs_physics.kernel.jit import formula, helper
from ecs_physics.kernel.lanes import absolute, select
from ecs_physics.kernel.maths import (
    ONES,
    Bounds,
    Pose,
    Symmetric,
    Vec3,
    around,
    axes_of,
    grown,
    intersection,
    largest,
    main_axis,
    rotate,
)
from ecs_physics.kernel.tables import Role, Row, Table

PLANE, SPHERE, CAPSULE, BOX, CYLINDER, CONE, HULL, COMPOUND = range(8)
ENDLESS = 4 * FARTHEST
"""How far a plane reaches."""


class ShapeRow(Row):
    kind: int
    radius: float  # m; the rounding
    middle: Vec3  # m; the centre of the core's local box
    half: Vec3  # m; half the size of that box
    reach: float  # m; from `middle` to the farthest point of the core
    first_vertex: int
    vertex_count: int
    first_face: int  # a plane has one face
    face_count: int
    first_part: int
    part_count: int  # 0 unless it is a compound
    volume: float  # m³
    centroid: Vec3  # m
    inertia: Symmetric  # m²; about the centroid, for a mass of 1


class Face(Row):
    normal: Vec3
    offset: float  # m; of its plane along the normal
    first_corner: int  # in `vertices`
    corner_count: int


class Part(Row):
    pose: Pose
    shape: int  # never a compound: nesting is flattened


class Geometry(Row):
    shapes: Annotated[Table[ShapeRow], Role.STATE]
    vertices: Annotated[Table[Vec3], Role.STATE]
    faces: Annotated[Table[Face], Role.STATE]
    parts: Annotated[Table[Part], Role.STATE]


@formula
def _half_space_bounds(point: Vec3, normal: Vec3) -> Bounds:
    """Only a plane that faces along an axis has a side to its box."""
    axis = main_axis(normal)
    side = select(largest(absolute(normal - axis)) < 1e-15, axis, 0.0)
    low, high = side * 0.5 * (side - 1.0), side * 0.5 * (side + 1.0)
    return Bounds(point * low - (ONES - low) * ENDLESS, point * high + (ONES - high) * ENDLESS)


@helper
def shape_bounds(geometry: Geometry, shape: ShapeRow, pose: Pose) -> Bounds:
    """A world box that holds the shape."""
    if shape.kind == PLANE:
        return _half_space_bounds(pose.position, rotate(pose.rotation, geometry.faces[shape.first_face].normal))
    axes = axes_of(pose.rotation)
    middle = pose.position + axes @ shape.middle
    core = intersection(around(middle, absolute(axes) @ shape.half), around(middle, ONES * shape.reach))
    return grown(core, shape.radius)
