"""The rows of soft bodies. Each body has a run of rows in each table, and numbers its particles from 0.

Lanes are eight wide on every processor, so that sums over particles have the same bits everywhere, and snapshots
the same layout. A body's last block has at least one particle without mass, which empty lanes point at.
Links, hinges, faces and tethers count particles from 1; see `from_one`.
"""

from typing import Annotated, TypeVar

from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import lane_at, lane_numbers
from ecs_physics.kernel.layouts import Lanes, Long, Role, Single
from ecs_physics.kernel.maths import AABB, Quat, Spatial, Vec3
from ecs_physics.kernel.runs import Run
from ecs_physics.kernel.tables import Row, Span, Table, at, overlay, scratch
from ecs_physics.kernel.values import Value, value_type

T = TypeVar("T")
LANES = 8
Eight = Annotated[T, Lanes(LANES)]
PATCH_SIZE = 32
"""The most elements in a patch."""


@value_type
class Particle(Value):
    position: Vec3  # m; from its body's origin, in world axes
    inverse_mass: float  # 1/kg


class Vectors(Row):
    lanes: Eight[Vec3]


class Numbers(Row):
    lanes: Eight[float]


class Integers(Row):
    lanes: Eight[int]


class Block(Row):
    """What eight particles have besides what constraints gather."""

    velocity: Vectors  # m/s, in the body's own time
    previous: Vectors  # the positions as the last step began
    rested: Vectors  # and as its time at rest began
    free: Numbers  # 1, or 0 for one that is held and for padding


class Anchor(Row):
    """A pin, or an attached particle. A body's pins come first."""

    vertex: int
    body: Long  # an id; 0 for a pin
    slot: int  # that body's; checked before use
    sharers: int  # how many of this soft body's particles it holds
    point: Vec3  # m; in that body's space, or for a pin as a particle's position
    gap: Vec3  # m; from there to the particle, after the last step
    rotation: Quat  # that body's, then


class Links(Row):
    """Eight edges that share no particle."""

    a: Eight[int]
    b: Eight[int]
    length: Eight[float]  # m; at rest
    softness: Eight[float]  # m²; negated for a diagonal, which resists shear


class Hinges(Row):
    """Eight bends that share no particle. Each turns about the edge from a to b, and has the wings c and d."""

    a: Eight[int]
    b: Eight[int]
    c: Eight[int]
    d: Eight[int]
    of_a: Eight[float]  # 1/m²; the weights of a sum of positions that vanishes if it is flat
    of_c: Eight[float]
    of_d: Eight[float]
    rest: Eight[float]  # 1/m; the signed length of that sum


class Faces(Row):
    """Eight triangles that share no particle."""

    a: Eight[int]
    b: Eight[int]
    c: Eight[int]


class Tethers(Row):
    """One for each particle of a block."""

    anchor: Integers
    shared: int  # the anchor of all that have one, or 0 if they differ; it spares a gather
    length: Numbers  # m; along the mesh at rest
    softness: Numbers  # m²


class Shares(Row):
    """Of each particle of a block."""

    mass: Numbers  # as a share of the whole
    area: Eight[float]  # m²; of cloth that it stands for
    rope: Eight[float]  # m; the length of rope that it stands for
    east: Eight[int]  # the ends of two chords that cross near it, for a quick normal; counted from 1
    west: Eight[int]
    north: Eight[int]
    south: Eight[int]


class Patch(Row):
    """Elements that lie together, and so are searched together."""

    elements: Run
    corners: Run  # from a row of `corners`, so many lanes; those that it owns come first, and repeats pad the rest
    owned: int


class Element(Row):
    """A triangle. A piece of rope repeats its last corner, and a lone particle its only one."""

    corners: Annotated[Span[int], 3]  # counted within its patch's
    sides: int  # a bit for the side opposite each corner, if no earlier triangle has that
    number: int  # as the user counts: triangles, and then edges


class Form(Row):
    """All that follows from a mesh and from which of its vertices are held. Like bodies share one."""

    links: Run
    hinges: Run
    faces: Run
    tethers: Run  # for each block in turn, as many as there are groups of anchors
    shares: Run
    patches: Run
    elements: Run
    corners: Run
    size: float  # m; the root of its area, or a rope's length
    spacing: float  # m; the mean length of an edge
    softness: float  # m²; of a typical edge, over the sum of its ends' inverse shares of the mass
    volume: float  # m³; 0 unless it is closed
    is_curved: bool  # some hinge is bent at rest
    centre: Vec3  # m; of mass, in the entity's space


class SoftBodyRow(Row):
    vertices: Run  # in `vertices`
    triangles: Run  # in `indices`
    edges: Run
    pinned: Run  # in `anchors`
    attachments: Run
    positions: Run  # in `particles`; its blocks begin at an eighth of that
    shape: bool  # this and the next two stand for fields that are kept in those runs
    velocities: bool
    pin_positions: bool
    mass: float  # kg
    radius: float  # m
    stretch_frequency: float  # Hz
    shear_frequency: float
    bend_frequency: float
    pressure: float  # Pa
    damping: float  # 1/s
    drag: float
    density: float  # kg/m³
    friction: float
    layer: Long
    mask: Long
    substeps: int  # 0 for as many as it needs
    time_group: int
    can_sleep: bool
    frozen: bool
    rotation: Quat  # the entity's, when the particles last caught up with it
    reported: Single[Spatial]  # the same for its velocity
    moved_in: Long  # the last step that moved it
    company: Long  # a digest of the dynamic bodies that it last touched or was tied to
    neighbours: Long  # a digest of all that is within its bounds
    form: int  # this and the rest are made anew by a restore
    first_box: int
    box: AABB  # m; around its particles' positions


class SoftTables(Row):
    vertices: Annotated[Table[Vec3], Role.LASTING]  # m; at rest, in the entity's space
    indices: Annotated[Table[int], Role.LASTING]
    anchors: Annotated[Table[Anchor], Role.LASTING]
    particles: Annotated[Table[Single[Particle]], Role.LASTING]
    blocks: Annotated[Table[Block], Role.LASTING]
    boxes: Annotated[Table[Single[AABB]], Role.BAKED]  # around each patch of each body
    forms: Annotated[Table[Form], Role.BAKED]
    links: Annotated[Table[Links], Role.BAKED]
    hinges: Annotated[Table[Hinges], Role.BAKED]
    faces: Annotated[Table[Faces], Role.BAKED]
    tethers: Annotated[Table[Tethers], Role.BAKED]
    shares: Annotated[Table[Shares], Role.BAKED]
    patches: Annotated[Table[Patch], Role.BAKED]
    elements: Annotated[Table[Element], Role.BAKED]
    corners: Annotated[Table[Integers], Role.BAKED]
    cast_ray: Long  # the address of a kernel, so that a world without soft bodies need not compile it


class _Floats(Row):
    items: Annotated[Span[Single[float]], 3 * LANES]


class _Wholes(Row):
    items: Annotated[Span[int], LANES]


@inlined
def vector_at(vectors: Vectors, lane: int) -> Vec3:
    items = overlay(vectors, _Floats).items
    return Vec3(items[lane], items[LANES + lane], items[2 * LANES + lane])


@inlined
def set_vector(vectors: Vectors, lane: int, vector: Vec3) -> None:
    items = overlay(vectors, _Floats).items
    items[lane], items[LANES + lane], items[2 * LANES + lane] = vector.x, vector.y, vector.z


@inlined
def number_at(numbers: Numbers, lane: int) -> float:
    return overlay(numbers, _Floats).items[lane]


@inlined
def set_number(numbers: Numbers, lane: int, number: float) -> None:
    overlay(numbers, _Floats).items[lane] = number


@inlined
def integer_at(integers: Integers, lane: int) -> int:
    return overlay(integers, _Wholes).items[lane]


class _Window(Row):
    items: Annotated[Span[Single[Particle]], 1 << 19]


@inlined
def from_one(particles: Table[Particle], first: int) -> Span[Particle]:
    """The rows from `first` on, numbered from 1, as lanes never write row 0.

    Baked lanes index this as they are. Adding `first` to them would take a third of a constraint's time.
    """
    return at(particles.address + 16 * (first - 1), _Window).items


@inlined
def in_block(particles: Table[Particle], block: int) -> Particle:
    return from_one(particles, block * LANES)[lane_numbers(scratch(Integers).lanes) + 1]


@inlined
def set_block(particles: Table[Particle], block: int, lanes: Particle) -> None:
    from_one(particles, block * LANES)[lane_numbers(scratch(Integers).lanes) + 1] = lanes


@inlined
def total(lanes: float) -> float:
    whole = 0.0
    for lane in range(LANES):
        whole = whole + lane_at(lanes, lane)
    return whole


@inlined
def totals(lanes: Vec3) -> Vec3:
    return Vec3(total(lanes.x), total(lanes.y), total(lanes.z))


@helper
def blocks_of(body: SoftBodyRow) -> tuple[int, int]:
    """The first, and the one after the last."""
    first = body.positions.first // LANES
    return first, first + body.positions.count // LANES + 1


@inlined
def corner_of(tables: SoftTables, form: Form, patch: Patch, corner: int) -> int:
    """The number of a patch's corner among its body's particles."""
    return integer_at(tables.corners[form.corners.first + patch.corners.first + (corner >> 3)], corner & 7)
