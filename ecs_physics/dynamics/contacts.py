"""The contact graph: pairs of bodies whose clip bounds overlap, their manifolds, islands and events.

Row 0 of each table stands for "none". Free rows are chained through their own link fields.
"""

from typing import Annotated

from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import minimum
from ecs_physics.kernel.layouts import Byte, Long, Single
from ecs_physics.kernel.maths import HUGE, Quat, Vec3
from ecs_physics.kernel.tables import Row, Span
from ecs_physics.kernel.values import Value, value_type

CONTACT_BEGIN, CONTACT_END, AREA_ENTER, AREA_EXIT, TEAM_BLOCKED, PART_BLOCKED, REACHED, CRUSHED, JOINT_BROKEN = range(9)
QUARANTINED, IMPACT = 9, 10

SPARES_A, SPARES_B, HELD, STRUCK = 1, 2, 4, 8
"""A manifold's marks: a child's mask keeps it from pushing that body; a one-way collider bears on it; its bodies met
in it at the speed of an impact in the last step."""


class End(Row):
    """A pair's link in one body's list of pairs. An edge is pair * 2 + end."""

    body: int
    previous: int
    next: int


class Pair(Row):
    """Two cache lines. Most passes read only the first."""

    ends: Annotated[Span[End], 2]  # A is the area, the mesh, or else the larger when they met
    manifold: int  # the first of its list; for a free pair, the next free one
    joint: int  # if it stands for a joint, that one's slot; then it has no manifolds, and A may be 0
    points: int  # in all its manifolds
    filled: int  # no fewer than the manifolds that have any
    clusters: Byte  # with a mesh: how many manifolds each part of B has
    sensor: bool  # A is an area, and there are no manifolds
    acts: bool  # that area had an effect on B when it was last looked at
    stale: bool  # the manifolds must be found again
    listed: bool  # it is in `active_pairs`
    linked: bool  # the islands count it as a contact
    touching: bool  # a begin or enter event has been sent, and no end or exit yet
    driven: bool  # one of the two is kinematic
    walked: bool  # one of the two is a character, which stops a hair short of what it touches
    pushes_a: bool
    pushes_b: bool
    waived: bool  # a contact rule has dropped all its points in this step
    tolerance: Single[float]  # m
    recycle_distance: Single[float]  # m; how far they may move before the manifolds are stale
    offset: Single[Vec3]  # m, wrapped; from A's centre to B's when the manifolds were found
    rotation_a: Single[Quat]
    rotation_b: Single[Quat]
    last_anchor: Single[Vec3]  # m; on B, for the end event
    last_normal: Single[Vec3]  # while they are apart, where the next search starts


_ROUNDING = 1.5 * 2.0**60  # a sum with it is a multiple of 256


@formula
def wrapped(offset: Vec3) -> Vec3:
    """Less a multiple of 256 m, so that float32 holds it well however far a body is from its floor's centre."""
    return offset - ((offset + _ROUNDING) - _ROUNDING)


@value_type
class Anchors(Value):
    """From each body's centre of mass to a point on its surface, in world axes."""

    a: Vec3
    b: Vec3


@value_type
class Load(Value):
    separation: float  # m; as of the end of the last step
    impulse: float  # N s; in the last substep, for the warm start
    total: float  # N s; over the last step


@value_type
class Material(Value):
    friction: float
    restitution: float
    rolling: float  # m; torque over normal force


class Point(Row):
    anchor: Single[Vec3]  # m; from B's centre of mass to the point on its surface, in world axes
    rise: Single[float]  # m; how much greater the separation was here than at the manifold's `centres`
    load: Single[Load]


class Manifold(Row):
    """Where one convex part of A meets one of B."""

    next: int
    count: int
    colour: int  # the one that it had last, plus one
    row_a: int  # in the solver; negated if this contact must not push the body
    row_b: int
    pair: int
    part_a: int  # counted within its compound; for a mesh, the number of the cluster
    part_b: int
    marks: Byte
    clusters: Byte  # how many the part needed, in the first of its manifolds with a mesh
    last_triangle: int  # there too: the row of one that was near, by which the next job's are prefetched
    normal: Single[Vec3]  # from A to B
    material: Single[Material]  # the first cache line ends here, and is all that colouring reads
    recycle_distance: Single[float]  # m; how far the bodies may move before it is stale
    number_a: int  # A's part as users count it; for a mesh, the triangle that gave the normal
    conveyor: Single[Vec3]  # m/s; of A's surface, less that of B's
    centres: Single[Anchors]  # where friction acts
    sliding: Single[Vec3]  # N s; in the last substep
    twisting: Single[float]  # N m s
    rolling: Single[Vec3]  # N m s
    lift: Single[float]  # m; how much thicker the solver takes the bodies to be, against the sag of a standing load
    sag: Single[float]  # m; how much more of that is to come
    points: Annotated[Span[Point], MOST_CONTACT_POINTS]


@helper
def least_separation(manifold: Manifold) -> float:
    least = HUGE
    for k in range(manifold.count):
        least = minimum(least, manifold.points[k].load.separation)
    return least


class GraphRow(Row):
    """A body's place among pairs and islands. An island is a ring of dynamic bodies, named after its leader."""

    first_edge: int
    contacts: int  # linked pairs
    joints: int
    joint_pair: int  # of an entity that is a joint: the pair that stands for it, or 0
    areas: int  # how many it is in
    leader: int  # 0 unless dynamic
    previous: int
    next: int
    members: int  # kept by the leader
    loose: bool  # kept by the leader: a link was lost, so it may have come apart
    parked: bool  # as the last `edits` stage left it
    has_idle_joints: bool  # it is parked, and some joint waits for it
    cushioned: bool  # a soft body touches or holds it in this step
    edits_before: int  # how many entities were in `edited` when it was told to sleep
    dozes_until: Long  # the step that finds its contacts after that
    rest_time: float  # s
    steady_time: Single[float]  # s; the same, but it may have been rising or sinking
    pace: Single[Vec3]  # m/s; while it rests, its velocity plus its spin times its size, smoothed
    trend: Single[Vec3]  # m/s; that, smoothed again
    ballast: Single[float]  # kg; the mass that it was last to be solved with, for being squeezed


class EventRow(Row):
    kind: int
    step: Long
    a: Long  # ids
    b: Long
    point: Vec3  # m
    normal: Vec3  # from a to b
    impulse: float  # N s
    speed: float  # m/s
    part_a: int
    part_b: int
    material_a: int  # numbers
    material_b: int
