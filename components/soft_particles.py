"""What kernels do to a soft body's particles outside the solver: bound them, read them, and catch up with edits.

The particles lie relative to a point of the entity, so a teleport carries them along at no cost. A new rotation or
velocity of the entity waits until `catch_up`; until then, readers allow for it and change nothing.
"""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.soft.rows import (
    LANES,
    Particle,
    SoftBodyRow,
    SoftTables,
    number_at,
    set_number,
    set_vector,
    vector_at,
)
from ecs_physics.ecs.state import State
from ecs_physics.geometry.bvh import find_overlaps, union_of_lanes
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal, select
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import (
    AABB,
    EMPTY_AABB,
    IDENTITY,
    ZERO,
    Quat,
    Spatial,
    Vec3,
    cross,
    grown,
    normalised,
    place,
    point_velocity,
    rotate,
    squared,
    turn_between,
    union,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.tuning import SOFT_MARGIN

POSITIONS, VELOCITIES, NORMALS = range(3)


@helper
def origin_of(state: State, slot: int) -> Vec3:
    """What its particles' positions are measured from: its centre of mass at rest, so that float32 holds them well."""
    return place(pose_of(state.transforms[slot]), state.soft.forms[state.soft_bodies[slot].form].centre)


@helper
def share_of(state: State, body: SoftBodyRow, vertex: int) -> float:
    """A particle's share of the mass."""
    return number_at(state.soft.shares[state.soft.forms[body.form].shares.first + (vertex >> 3)].mass, vertex & 7)


@helper
def bound_patches(tables: SoftTables, body: SoftBodyRow) -> None:
    form, first, whole = tables.forms[body.form], body.positions.first, EMPTY_AABB
    for index in range(form.patches.count):
        corners = tables.patches[form.patches.first + index].corners
        start = form.corners.first + corners.first
        low = high = tables.particles[first + tables.corners[start].lanes].position
        for row in range(start + 1, start + (corners.count + LANES - 1) // LANES):
            position = tables.particles[first + tables.corners[row].lanes].position
            low, high = minimum(low, position), maximum(high, position)
        tables.boxes[body.first_box + index] = union_of_lanes(AABB(low, high))
        whole = union(whole, tables.boxes[body.first_box + index])
    body.box = whole


@helper
def pending_turn(state: State, slot: int) -> Quat:
    old, new = state.soft_bodies[slot].rotation, state.transforms[slot].rotation
    same = squared(old.vector - new.vector) == 0.0 and old.w == new.w
    return select(same, IDENTITY, normalised(turn_between(old, new)))


@inlined
def _velocity_of(state: State, slot: int, turn: Quat, row: int) -> Vec3:
    """Of the particle in a row of `particles`, with the edits that wait."""
    body, block = state.soft_bodies[slot], state.soft.blocks[row >> 3]
    arm = rotate(turn, state.soft.particles[row].position)
    gain = point_velocity(spatial_of(state.velocities[slot]) - body.reported, arm)
    return rotate(turn, vector_at(block.velocity, row & 7)) + gain * number_at(block.free, row & 7)


@helper
def catch_up_with_edits(state: State, slot: int) -> None:
    """With the entity's rotation and velocity, the body's mass, and positions that were written."""
    tables, body = state.soft, state.soft_bodies[slot]
    turn, first = pending_turn(state, slot), body.positions.first
    for row in range(first, first + body.positions.count):
        block, lane = tables.blocks[row >> 3], row & 7
        share = share_of(state, body, row - first)
        set_vector(block.velocity, lane, _velocity_of(state, slot, turn, row))
        set_vector(block.previous, lane, rotate(turn, vector_at(block.previous, lane)))
        set_number(block.free, lane, 1.0)
        tables.particles[row] = Particle(rotate(turn, tables.particles[row].position), reciprocal(share * body.mass))
    for index in indices_of(body.pinned):
        pin = tables.anchors[index]
        row, pin.point = first + pin.vertex, rotate(turn, pin.point)
        tables.particles[row] = Particle(tables.particles[row].position, 0.0)
        set_number(tables.blocks[row >> 3].free, row & 7, 0.0)
    for index in indices_of(body.attachments):
        row = first + tables.anchors[index].vertex
        set_number(tables.blocks[row >> 3].free, row & 7, 0.0)
    state.velocities[slot].angular = ZERO
    body.rotation, body.reported = state.transforms[slot].rotation, Spatial(state.velocities[slot].linear, ZERO)
    bound_patches(tables, body)


@kernel
def catch_up(state: State, slot: int) -> None:
    catch_up_with_edits(state, slot)


@kernel
def bound_soft_bodies(state: State) -> None:
    for index in range(1, state.soft_bodies.rows.count):
        bound_patches(state.soft, state.soft_bodies.rows[index])


class Reading(Row):
    vectors: Annotated[Table[Vec3], Role.SCRATCH]
    slots: Annotated[Table[int], Role.SCRATCH]


@helper
def reach_of(state: State, slot: int) -> AABB:
    """In world space, around all that it may touch while it is still."""
    body, origin = state.soft_bodies[slot], origin_of(state, slot)
    return grown(AABB(body.box.low + origin, body.box.high + origin), body.radius + SOFT_MARGIN)


@kernel
def find_bodies_near(state: State, slot: int, reading: Reading) -> int:
    """Of those that can move. Returns their count."""
    if not state.moving_bvh.leaves:
        return 0
    return find_overlaps(state.moving_bvh.nodes, 0, reach_of(state, slot), reading.slots, 0, reading.slots.count)


@inlined
def _position_of(state: State, slot: int, row: int, back: float) -> Vec3:
    position = state.soft.particles[row].position
    return position + (vector_at(state.soft.blocks[row >> 3].previous, row & 7) - position) * back


@helper
def _read_normals(state: State, slot: int, found: Table[Vec3], turn: Quat, back: float) -> None:
    body, indices = state.soft_bodies[slot], state.soft.indices
    first = body.positions.first
    for vertex in range(found.count):
        found[vertex] = ZERO
    for start in range(body.triangles.first, body.triangles.first + body.triangles.count, 3):
        corner = _position_of(state, slot, first + indices[start], back)
        left = _position_of(state, slot, first + indices[start + 1], back) - corner
        normal = cross(left, _position_of(state, slot, first + indices[start + 2], back) - corner)
        for index in range(start, start + 3):
            found[indices[index]] += normal
    for vertex in range(found.count):
        found[vertex] = rotate(turn, unit(found[vertex], ZERO))


@kernel
def read_particles(state: State, slot: int, reading: Reading, what: int, alpha: float) -> None:
    """In world space, at `alpha` between the last two steps."""
    body, turn, found = state.soft_bodies[slot], pending_turn(state, slot), reading.vectors
    origin = origin_of(state, slot)
    back = select(body.moved_in == state.clock.step_count, 1.0 - alpha, 0.0)
    if what == NORMALS:
        _read_normals(state, slot, found, turn, back)
        return
    for vertex in range(found.count):
        row = body.positions.first + vertex
        if what == VELOCITIES:
            found[vertex] = _velocity_of(state, slot, turn, row)
        else:
            found[vertex] = origin + rotate(turn, _position_of(state, slot, row, back))
