"""Shapes as kernels see them: a core, rounded by a radius. A sphere's core is a point, a capsule's a segment."""

from typing import Annotated

from ecs_physics.geometry.bvh import Node
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import absolute, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import (
    AABB,
    ONES,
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
from ecs_physics.kernel.tables import Row, Span, Table
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.validation.checks import FARTHEST

PLANE, SPHERE, CAPSULE, BOX, CYLINDER, CONE, HULL, TRIANGLE, COMPOUND, MESH = range(10)
ENDLESS = 4 * FARTHEST
"""How far a plane reaches."""
FEW_PARTS = 32
"""A compound of more has a BVH. With fewer, going through all of them is about as quick."""
BUNDLE = 8
"""So many vertices, faces or triangles are tested at once. It is the same on every machine, as it breaks ties."""
GIVEN = 1 << 32
"""Set in a part's layer or mask unless that is its collider's."""


class ShapeRow(Row):
    kind: int
    radius: float  # m; the rounding
    middle: Vec3  # m; the centre of the core's local AABB
    half: Vec3  # m; half the size of that AABB
    reach: float  # m; from `middle` to the farthest point of the core
    inner: float  # m; the radius of a sphere about the centroid that lies within a convex shape
    first_vertex: int
    vertex_count: int
    first_face: int  # a plane has one face
    face_count: int
    first_part: int
    part_count: int  # 0 unless it is a compound
    stand_in: int  # the first part that is no gap
    weights: int  # of a compound with a BVH: its row in `weights` plus one; else 0
    first_line: int  # where the bundles of a hull or a mesh begin in `lines`
    first_triangle: int
    first_node: int
    first_ring: int
    first_made_of: int
    made_of_count: int  # 0 unless its triangles have materials
    has_densities: bool  # some of its parts have their own
    layers: Long  # all that its parts have of their own
    masks: Long
    grid: int  # of a height field, which is a `MESH` without triangles: its row in `grids` plus one; else 0
    scaling: int  # of a scaled copy: its row in `scalings` plus one; else 0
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
    material: int  # its number, or 0 for the collider's
    density: float  # kg/m³, or 0 for the collider's
    layer: Long  # see `GIVEN`
    mask: Long
    is_gap: bool  # it was removed; it has no shape, and is on no layer


@value_type
class Lump(Value):
    amount: float  # a mass or a volume
    centre: Vec3  # m
    inertia: Symmetric  # m²; about the centre, for an amount of 1


class Weights(Row):
    """The parts of a compound, taken together."""

    plain: Lump  # those that have their collider's density, by volume
    dense: Lump  # those with their own, by mass


class MaterialRow(Row):
    """A number that it does not have is NaN."""

    name: Long  # a digest
    friction: float
    restitution: float
    density: float  # kg/m³


class MadeOf(Row):
    material: int


class Triangle(Row):
    corners: Annotated[Span[int], 3]  # counted from the mesh's first vertex
    wings: Annotated[Span[int], 3]  # the neighbour's far corner across the edge from each corner to the next, or -1
    number: int  # as the user gave it
    at_rim: bool  # one of its edges is open or sharp


class Cell(Row):
    material_index: int  # in its field's own list
    is_hole: bool
    at_rim: Annotated[Span[bool], 2]  # for each half, as for a `Triangle`


class Grid(Row):
    rows: int  # of vertices, along x
    columns: int
    spacing_x: float  # m
    spacing_z: float
    thickness: float  # m
    bottom: float  # m; the least height, less the thickness
    top: float
    first_height: int
    first_cell: int
    first_node: int
    first_twig: int  # counted from `first_node`: where the lowest level of its BVH begins
    tile_columns: int


class Scaling(Row):
    """What a shape is a scaled copy of."""

    scale: Vec3
    source: int  # in `shapes`; it keeps its row for as long as it has a copy
    is_private: bool
    node_count: int
    triangle_count: int


class BundleLine(Row):
    """One number of each of a bundle's vertices, faces or triangles."""

    numbers: Annotated[Span[float], BUNDLE]


class Geometry(Row):
    lines: Annotated[Table[BundleLine], Role.BAKED]
    triangles: Annotated[Table[Triangle], Role.BAKED]
    rings: Annotated[Table[int], Role.BAKED]  # for each mesh, where each vertex's neighbours start, and then those
    nodes: Annotated[Table[Node], Role.BAKED]  # the BVHs of meshes and compounds; leaf k is bundle or part k - 1
    shapes: Annotated[Table[ShapeRow], Role.BAKED]
    vertices: Annotated[Table[Vec3], Role.BAKED]
    faces: Annotated[Table[Face], Role.BAKED]
    parts: Annotated[Table[Part], Role.BAKED]
    materials: Annotated[Table[MaterialRow], Role.BAKED]
    faces_made_of: Annotated[Table[MadeOf], Role.BAKED]  # for each triangle, by its number
    has_child_filters: bool  # whether any part has had a layer or a mask
    weights: Annotated[Table[Weights], Role.BAKED]
    grids: Annotated[Table[Grid], Role.BAKED]
    heights: Annotated[Table[float], Role.BAKED]
    cells: Annotated[Table[Cell], Role.BAKED]
    scalings: Annotated[Table[Scaling], Role.BAKED]
    has_grids: bool  # whether there has been any height field
    has_many_parts: bool  # whether any compound has had more than `FEW_PARTS`


@formula
def _half_space_aabb(point: Vec3, normal: Vec3) -> AABB:
    """Only a plane that faces along an axis has a side to its AABB."""
    axis = main_axis(normal)
    side = select(largest(absolute(normal - axis)) < 1e-15, axis, 0.0)
    low, high = side * 0.5 * (side - 1.0), side * 0.5 * (side + 1.0)
    return AABB(point * low - (ONES - low) * ENDLESS, point * high + (ONES - high) * ENDLESS)


@inlined
def bounded_shape_aabb(shape: ShapeRow, pose: Pose) -> AABB:
    """For any but a plane."""
    axes = axes_of(pose.rotation)
    middle = pose.position + axes @ shape.middle
    core = intersection(around(middle, absolute(axes) @ shape.half), around(middle, ONES * shape.reach))
    return grown(core, shape.radius)


@helper
def shape_aabb(geometry: Geometry, shape: ShapeRow, pose: Pose) -> AABB:
    """The shape's AABB in world space."""
    if shape.kind == PLANE:
        return _half_space_aabb(pose.position, rotate(pose.rotation, geometry.faces[shape.first_face].normal))
    return bounded_shape_aabb(shape, pose)
