"""The contacts between one patch of a soft body and one convex part of a collider.

Each particle gets a plane. Those planes alone would let a small body, a thin pole or a sharp corner in between the
particles, so a triangle or a piece of rope gets a plane of its own wherever its corners' planes disagree.
All points are relative to the soft body's origin.
"""

from typing import Annotated

from ecs_physics.dynamics.soft.rows import PATCH_SIZE, Element
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.casts import faces_solid_side
from ecs_physics.geometry.collision.collide import add_points
from ecs_physics.geometry.collision.convex import Convex
from ecs_physics.geometry.collision.nearest import triangle_weights
from ecs_physics.geometry.collision.patch import Patch, add_point
from ecs_physics.geometry.shapes.baked import TRIANGLE
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import (
    AABB,
    HUGE,
    X_AXIS,
    Mat3,
    Vec3,
    across,
    dot,
    grown,
    largest,
    overlap,
    squared,
    stretched,
    union,
)
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.solver.soft.distances import approach, make_particle, make_piece, measure_piece

MOST_CONTACTS = 19 * PATCH_SIZE
"""Between a patch and a part: for each element three particles, and four points for it and each side."""
_THINNER = 0.5  # an element's radius over a particle's, so that on a gentle curve the particles' planes are enough
_LEAST_FREE = 0.1  # of a contact's weights; the particles would have to move too far for one that is nearer to a pin
_COARSE = 100.0  # times the radius: a piece's size, as GJK is told it


class Corner(Row):
    row: int
    free: float
    position: Vec3
    travel: Vec3  # m; in this step, relative to the partner
    normal: Vec3  # of its plane
    level: float  # m
    spared: bool  # it is held on or in the shape, so its elements must be let in


class Meeting(Row):
    """A soft body and a partner; and the patch and the part that the search has got to."""

    partner: int
    centre: Vec3  # m; the partner's, of mass
    radius: float  # m
    margin: float  # m
    belt: Vec3  # m/s
    solid_side: Vec3
    is_holder: bool  # some particles are attached to the partner
    friction: float
    share: float
    count: int
    owned: int
    corners: Annotated[Span[Corner], 3 * PATCH_SIZE]


@helper
def _add(
    state: State, meeting: Meeting, a: Corner, b: Corner, c: Corner, weights: Vec3, normal: Vec3, level: float
) -> None:
    point = Mat3(a.position, b.position, c.position) @ weights
    gap, contacts = dot(point, normal) - level, state.soft_solver.contacts
    if not faces_solid_side(meeting.solid_side, normal) or (
        gap < -meeting.radius and dot(meeting.solid_side, normal) > 0.0
    ):
        return
    travel = Mat3(a.travel, b.travel, c.travel) @ weights
    time = clamp(gap * reciprocal(-dot(travel, normal)), 0.0, 1.0)
    contact = contacts[contacts.count]
    contact.a, contact.b, contact.c, contact.weights = a.row, b.row, c.row, weights
    contact.partner, contact.normal, contact.overlap = meeting.partner, normal, maximum(-gap, 0.0)
    contact.level = dot(point, contact.normal) - gap
    contact.arm = point + across(travel, normal) * time - normal * (gap + meeting.radius) - meeting.centre
    contact.belt, contact.friction, contact.share = meeting.belt, meeting.friction, meeting.share
    contacts.count += 1


@inlined
def _comes_near(meeting: Meeting, gap: float, normal: Vec3, travel: Vec3) -> bool:
    return gap + minimum(dot(normal, travel), 0.0) < meeting.margin


@helper
def touch_with_particles(state: State, meeting: Meeting, convex: Convex) -> None:
    piece, patch, radius = scratch(Convex), scratch(Patch), meeting.radius
    make_particle(piece, _COARSE * radius)
    for index in range(meeting.count):
        corner = meeting.corners[index]
        piece.position, patch.margin = corner.position, meeting.margin + radius
        measure_piece(state.geometry, convex, piece, patch)
        corner.spared = patch.separation < select(
            corner.free == 0.0, 2.0 * radius, select(meeting.is_holder, -2.0 * radius, -HUGE)
        )
        approach(state.geometry, convex, piece, corner.travel, radius, patch)
        corner.normal, corner.level = patch.normal, dot(patch.normal, piece.position) - patch.separation + radius
        near = _comes_near(meeting, dot(corner.normal, corner.position) - corner.level, corner.normal, corner.travel)
        if near and index < meeting.owned and corner.free > 0.0 and not corner.spared:
            _add(state, meeting, corner, corner, corner, X_AXIS, corner.normal, corner.level)


@helper
def touch_face_with_particles(state: State, meeting: Meeting, face: Convex, depth: float) -> None:
    """A mesh's triangle stops those that come at its front, or are less than `depth` behind it. Its edges do not."""
    normal, corners = face.half, face.axes
    level = dot(normal, face.position) + meeting.radius
    reach = sqrt(maximum(squared(corners.x), maximum(squared(corners.y), squared(corners.z)))) + meeting.radius
    for index in range(meeting.count):
        corner = meeting.corners[index]
        gap = dot(normal, corner.position) - level
        corner.normal, corner.level = normal, level
        corner.spared = corner.free == 0.0 and abs(gap) < 2.0 * meeting.radius
        if index >= meeting.owned or corner.free == 0.0 or gap < -meeting.radius - depth:
            continue
        if _comes_near(meeting, gap, normal, corner.travel):
            time = clamp(gap * reciprocal(-dot(normal, corner.travel)), 0.0, 1.0)
            foot = across(corner.position + corner.travel * time - face.position, normal)
            if squared(foot) > reach * reach:
                continue
            beside = triangle_weights(corners.x - foot, corners.y - foot, corners.z - foot)[1]
            if beside < 0.25 * meeting.radius * meeting.radius:
                _add(state, meeting, corner, corner, corner, X_AXIS, normal, level)


@inlined
def _covers(meeting: Meeting, plane: Corner, other: Corner) -> bool:
    """Whether a corner stays about as clear of another's plane as of its own, or else far from it."""
    covered = True
    for end in range(2):
        point = other.position + other.travel * end
        own = minimum(dot(other.normal, point) - other.level, meeting.margin)
        covered &= dot(plane.normal, point) - plane.level >= own - (1.0 - _THINNER) * meeting.radius
    return covered


@inlined
def _is_covered(meeting: Meeting, a: Corner, b: Corner, c: Corner) -> bool:
    return (
        (_covers(meeting, a, b) and _covers(meeting, a, c))
        or (_covers(meeting, b, a) and _covers(meeting, b, c))
        or (_covers(meeting, c, a) and _covers(meeting, c, b))
    )


@inlined
def _dips(meeting: Meeting, corner: Corner) -> bool:
    """Whether it gets behind a mesh triangle's plane, as it can only beyond the edges."""
    gap = dot(corner.normal, corner.position) - corner.level + minimum(dot(corner.normal, corner.travel), 0.0)
    return gap < -(1.0 - _THINNER) * meeting.radius


@inlined
def swept(corner: Corner) -> AABB:
    return stretched(AABB(corner.position, corner.position), corner.travel)


@helper
def _touch_with_piece(state: State, meeting: Meeting, convex: Convex, a: Corner, b: Corner, c: Corner) -> bool:
    """A triangle, or a segment if b is c. Returns whether it is about to touch."""
    piece, patch, radius = scratch(Convex), scratch(Patch), _THINNER * meeting.radius
    corners, travel = Mat3(a.position, b.position, c.position), (a.travel + b.travel + c.travel) * (1.0 / 3.0)
    make_piece(piece, corners, b.row == c.row, _COARSE * meeting.radius)
    start, patch.margin, patch.flat, patch.count = piece.position, meeting.margin + radius, 0.1 * radius, 0
    measure_piece(state.geometry, convex, piece, patch)
    if convex.kind == TRIANGLE and (patch.separation <= 0.0 or dot(patch.normal, convex.half) < -0.1):
        return False
    time = approach(state.geometry, convex, piece, travel, radius, patch)
    if patch.separation > patch.margin:
        return False
    touches = patch.separation + minimum(dot(patch.normal, travel), 0.0) * (1.0 - time) < 3.0 * radius
    if touches:
        add_points(state.geometry, convex, piece, patch, True)
    else:
        add_point(patch, patch.witness, patch.separation)
    for index in range(patch.count):
        point = patch.points[index] - (piece.position - start)
        weights = triangle_weights(corners.x - point, corners.y - point, corners.z - point)[0]
        weights = select(b.row == c.row, Vec3(weights.x, weights.y + weights.z, 0.0), weights)
        if largest(weights) < 0.999 and dot(weights, Vec3(a.free, b.free, c.free)) > _LEAST_FREE:
            level = dot(patch.normal, corners @ weights + (piece.position - start)) - patch.separations[index] + radius
            _add(state, meeting, a, b, c, weights, patch.normal, level)
    return touches


@helper
def touch_with_element(state: State, meeting: Meeting, convex: Convex, bounds: AABB, element: Element) -> None:
    """Once the particles have their planes. `bounds` are the part's."""
    corners, radius = meeting.corners, _THINNER * meeting.radius
    a, b, c = corners[element.corners[0]], corners[element.corners[1]], corners[element.corners[2]]
    if convex.kind == TRIANGLE:
        if not (_dips(meeting, a) or _dips(meeting, b) or _dips(meeting, c)):
            return
    elif _is_covered(meeting, a, b, c):
        return
    box = grown(union(swept(a), union(swept(b), swept(c))), meeting.margin + radius)
    if a.spared or b.spared or c.spared or a.row == b.row or not overlap(box, bounds):
        return
    if _touch_with_piece(state, meeting, convex, a, b, c):  # where it wraps an edge, each side has a normal of its own
        for side in range(3):
            start, end = corners[element.corners[(side + 1) % 3]], corners[element.corners[(side + 2) % 3]]
            if element.sides >> side & 1:
                _touch_with_piece(state, meeting, convex, start, end, end)
