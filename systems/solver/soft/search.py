"""Finds each soft body's partners and contacts for the step: patch by patch, and in each the parts that are near."""

from ecs_physics.components.soft_particles import origin_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft.rows import Patch, blocks_of, corner_of, number_at, vector_at
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layer_at, mask_at, solid_side
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import (
    Parts,
    begin_parts,
    list_children,
    next_part,
    part_count,
    part_number,
    present_triangle,
    shape_part,
)
from ecs_physics.geometry.shapes.baked import MESH, PLANE, shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import least_lane, maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import (
    AABB,
    EMPTY_AABB,
    ZERO,
    Pose,
    grown,
    length,
    overlap,
    point_velocity,
    rotate,
    squared,
    union,
)
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room, scratch
from ecs_physics.queries.filter import is_area
from ecs_physics.systems.narrow_phase.surfaces import friction_on
from ecs_physics.systems.solver.soft.neighbours import course_of, gather_near, is_tied_to, stirs
from ecs_physics.systems.solver.soft.rows import Job
from ecs_physics.systems.solver.soft.touching import (
    MOST_CONTACTS,
    Meeting,
    swept,
    touch_face_with_particles,
    touch_with_element,
    touch_with_particles,
)
from ecs_physics.tuning import SOFT_MARGIN, SOFT_MARGIN_SHARE, SOFT_YANK_SHARE

AFRESH, NEWCOMERS = range(2)
"""All soft bodies, before the islands are linked; or those that have woken since."""


@helper
def _pace(state: State, slot: int) -> float:
    return state.time_scales[state.soft_bodies[slot].time_group]


@helper
def _top_travel(state: State, slot: int) -> float:
    first, stop = blocks_of(state.soft_bodies[slot])
    most = squared(state.soft.blocks[first].velocity.lanes)
    for block in range(first + 1, stop):
        most = maximum(most, squared(state.soft.blocks[block].velocity.lanes))
    return sqrt(-least_lane(-most)) * state.settings.dt * _pace(state, slot)


@helper
def _load_patch(state: State, slot: int, other: int, patch: Patch, meeting: Meeting) -> AABB:
    """Returns a box around all that its particles may touch."""
    tables, body, dt = state.soft, state.soft_bodies[slot], state.settings.dt
    form, course, pace, box = tables.forms[body.form], course_of(state, other), _pace(state, slot), EMPTY_AABB
    meeting.count, meeting.owned = patch.corners.count, patch.owned
    for index in range(meeting.count):
        corner, row = meeting.corners[index], body.positions.first + corner_of(tables, form, patch, index)
        block, corner.row, corner.position = tables.blocks[row >> 3], row, tables.particles[row].position
        corner.free = number_at(block.free, row & 7)
        corner.travel = (
            vector_at(block.velocity, row & 7) * pace - point_velocity(course, corner.position - meeting.centre)
        ) * dt
        box = union(box, swept(corner))
    return grown(box, meeting.radius + meeting.margin)


@helper
def _choose_surface(state: State, slot: int, other: int, part: int, meeting: Meeting) -> bool:
    """Returns whether either of the two may push the other there."""
    body = state.soft_bodies[slot]
    meeting.share = body.mask & layer_at(state, other, part) != 0
    meeting.friction = friction_on(state, body.friction, other, part)
    return meeting.share > 0.0 or (
        state.bodies[other].motion == DYNAMIC and mask_at(state, other, part) & body.layer != 0
    )


@helper
def _touch_elements(state: State, slot: int, patch: Patch, meeting: Meeting, convex: Convex, bounds: AABB) -> None:
    first = state.soft.forms[state.soft_bodies[slot].form].elements.first + patch.elements.first
    for index in range(first, first + patch.elements.count):
        touch_with_element(state, meeting, convex, bounds, state.soft.elements[index])


@helper
def _touch_mesh(state: State, slot: int, other: int, pose: Pose, patch: Patch, box: AABB, meeting: Meeting) -> bool:
    geometry, parts, face = state.geometry, scratch(Parts), scratch(Convex)
    shape = state.colliders[other].shape
    depth = select(geometry.shapes[shape].grid > 0, meeting.margin, 0.9 * meeting.radius)  # ground is solid
    begin_parts(geometry, parts, shape, pose, box, ZERO)
    while next_part(geometry, parts, 1.0, face):
        if not has_room(state.soft_solver.contacts, MOST_CONTACTS):
            return False
        if _choose_surface(state, slot, other, part_number(geometry, parts), meeting):
            touch_face_with_particles(state, meeting, face, depth)
            if present_triangle(geometry, parts).at_rim:
                corners = face.axes
                low = minimum(corners.x, minimum(corners.y, corners.z))
                high = maximum(corners.x, maximum(corners.y, corners.z))
                _touch_elements(state, slot, patch, meeting, face, AABB(face.position + low, face.position + high))
    return True


@helper
def _touch_solid(state: State, slot: int, other: int, pose: Pose, patch: Patch, box: AABB, meeting: Meeting) -> bool:
    geometry, whole = state.geometry, state.colliders[other].shape
    children, convex = state.soft_solver.children, scratch(Convex)
    if not can_hold(children, part_count(geometry, whole) + 1):
        return False
    for index in range(list_children(geometry, whole, pose, box, children, 0)):
        shape, placed = shape_part(geometry, whole, pose, children[index])
        bounds = shape_aabb(geometry, geometry.shapes[shape], placed)
        if overlap(box, bounds) and _choose_surface(state, slot, other, children[index], meeting):
            if not has_room(state.soft_solver.contacts, MOST_CONTACTS):
                return False
            set_convex(convex, geometry, shape, placed)
            touch_with_particles(state, meeting, convex)
            if convex.kind != PLANE:
                _touch_elements(state, slot, patch, meeting, convex, bounds)
    return True


@helper
def _meet(state: State, slot: int, other: int, reach: float, meeting: Meeting) -> bool:
    """Add the contacts with one collider, and then that as a partner. False if there was no room."""
    tables, work, body = state.soft, state.soft_solver, state.soft_bodies[slot]
    origin, form, first = origin_of(state, slot), tables.forms[body.form], work.contacts.count
    pose, held = pose_of(state.transforms[other]), state.clip_bounds[other].box
    pose = Pose(pose.position - origin, pose.rotation)
    bounds = grown(AABB(held.low - origin, held.high - origin), reach)
    meeting.partner, meeting.centre = work.partners.count, state.bodies[other].centre - origin
    meeting.belt = rotate(pose.rotation, state.colliders[other].surface_velocity)
    meeting.solid_side = solid_side(state, other)
    meeting.is_holder = is_tied_to(state, body, other)
    for index in range(form.patches.count):
        if overlap(tables.boxes[body.first_box + index], bounds):
            patch = tables.patches[form.patches.first + index]
            box = _load_patch(state, slot, other, patch, meeting)
            if state.geometry.shapes[state.colliders[other].shape].kind == MESH:
                done = _touch_mesh(state, slot, other, pose, patch, box, meeting)
            else:
                done = _touch_solid(state, slot, other, pose, patch, box, meeting)
            if not done:
                return False
    if work.contacts.count > first:
        work.partners[work.partners.count].slot = other
        work.partners.count += 1
    return True


@helper
def _is_approached(state: State, slot: int) -> bool:
    near, approached = state.soft_solver.near, False
    gather_near(state, slot, 0.0, True)
    for index in range(near.count):
        approached |= stirs(state, near[index])
    return approached


@helper
def _search(state: State, slot: int, job: Job) -> bool:
    """Bodies that give way come first, so that the others have the last word."""
    work, body, dt, meeting = state.soft_solver, state.soft_bodies[slot], state.settings.dt, scratch(Meeting)
    own = fastest = _top_travel(state, slot)
    gather_near(state, slot, own, True)
    for index in range(work.near.count):
        fastest = maximum(fastest, length(course_of(state, work.near[index]).linear) * dt)
    margin = minimum(SOFT_MARGIN, SOFT_MARGIN_SHARE * state.soft.forms[body.form].spacing) + SOFT_YANK_SHARE * fastest
    meeting.radius, meeting.margin = body.radius, margin + length(state.settings.gravity) * dt * dt
    gather_near(state, slot, own + meeting.margin, False)
    if not has_room(work.partners, work.near.count):
        return False
    for fixed in range(2):
        for index in range(work.near.count):
            other = work.near[index]
            wanted = not is_area(state, other) and (state.bodies[other].motion != DYNAMIC) == fixed
            if wanted and not _meet(state, slot, other, own + meeting.margin + body.radius, meeting):
                return False
    job.partners.count = work.partners.count - job.partners.first
    job.contacts.count = work.contacts.count - job.contacts.first
    return True


@kernel
def find_soft_contacts(state: State, start: int, stop: int, which: int) -> int:
    """It wakes nothing, so what it finds does not depend on how often it has to ask for room."""
    work = state.soft_solver
    if not (can_hold(work.jobs, stop) & can_hold(work.near, state.entities.count + 1)):
        return NO_ROOM
    if which == AFRESH and start == 1:
        work.partners.count = work.contacts.count = 0
    for number in range(start, stop):
        slot, job = state.soft_bodies.slots[number], work.jobs[number]
        if which == NEWCOMERS and job.searched:
            continue
        job.partners.first, job.contacts.first = work.partners.count, work.contacts.count
        job.searched, job.partners.count, job.contacts.count = False, 0, 0
        if state.bodies[slot].motion != DYNAMIC or _pace(state, slot) == 0.0:
            continue
        if state.bodies[slot].row or (which == AFRESH and _is_approached(state, slot)):
            if not _search(state, slot, job):
                work.partners.count, work.contacts.count = job.partners.first, job.contacts.first
                state.resume_at = number
                return NO_ROOM
            job.searched = True
    return 0
