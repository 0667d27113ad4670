"""An explosion against soft bodies. Each particle has its own falloff, direction and line of sight."""

from ecs_physics.components.soft_particles import catch_up_with_edits, origin_of, pending_turn, share_of
from ecs_physics.dynamics.soft.rows import Element, Patch, SoftBodyRow, corner_of, number_at, set_vector, vector_at
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.touching import touch
from ecs_physics.geometry.collision.nearest import share_along, triangle_weights
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum
from ecs_physics.kernel.maths import (
    AABB,
    HUGE,
    X_AXIS,
    Y_AXIS,
    ZERO,
    Mat3,
    Spatial,
    Vec3,
    conjugate,
    grown,
    length,
    overlap,
    rotate,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Row, scratch
from ecs_physics.queries.blasts import Blast, away_from, falloff_at
from ecs_physics.queries.quick import Entries, send_ray
from ecs_physics.queries.rays import ONLY_COLLIDERS
from ecs_physics.queries.search import Search, add_found
from ecs_physics.queries.soft_rays import is_soft_sought


class _Reached(Row):
    """What a blast finds of one soft body. Amounts of it are shares of its mass."""

    distance: float  # m; to the nearest point of its middle
    point: Vec3  # m; that point, in the world
    part: int
    vertices: Vec3  # the corners of that part
    weights: Vec3  # and theirs for that point
    met: float
    seen: float
    gain: float  # m/s; the mean of the speeds that it gains
    mean: Vec3  # m/s; and of the velocities
    free_mean: Vec3  # m/s; the same without what its anchors take


@helper
def _try_element(state: State, body: SoftBodyRow, patch: Patch, element: Element, centre: Vec3, own: _Reached) -> None:
    tables, form, first = state.soft, state.soft.forms[body.form], body.positions.first
    a, b = corner_of(tables, form, patch, element.corners[0]), corner_of(tables, form, patch, element.corners[1])
    c = corner_of(tables, form, patch, element.corners[2])
    to_a, to_b = tables.particles[first + a].position - centre, tables.particles[first + b].position - centre
    to_c, weights = tables.particles[first + c].position - centre, X_AXIS
    if b != c:
        weights = triangle_weights(to_a, to_b, to_c)[0]
    elif a != b:
        share = share_along(to_a, to_b - to_a, ZERO)
        weights = Vec3(1.0 - share, share, 0.0)
    offset = Mat3(to_a, to_b, to_c) @ weights
    if length(offset) < own.distance:
        own.distance, own.point, own.part = length(offset), offset, element.number
        own.vertices, own.weights = Vec3(float(a), float(b), float(c)), weights


@helper
def _find_nearest(state: State, blast: Blast, slot: int, own: _Reached) -> bool:
    """Returns whether that is within the radius."""
    tables, body, turn = state.soft, state.soft_bodies[slot], pending_turn(state, slot)
    form, centre = tables.forms[body.form], rotate(conjugate(turn), blast.position - origin_of(state, slot))
    box, own.distance = grown(AABB(centre, centre), blast.radius), HUGE
    for index in range(form.patches.count * overlap(box, body.box)):
        if overlap(box, tables.boxes[body.first_box + index]):
            patch = tables.patches[form.patches.first + index]
            for row in indices_of(patch.elements):
                _try_element(state, body, patch, tables.elements[form.elements.first + row], centre, own)
    if own.distance >= blast.radius:
        return False
    own.point = blast.position + rotate(turn, own.point)
    return True


@helper
def _is_in_sight(entries: Entries, search: Search, blast: Blast, point: Vec3, radius: float) -> bool:
    """The line stops at the particle's surface, as what it rests on may be nearer than its middle."""
    way = point - blast.eye
    send_ray(entries, search, blast.eye, unit(way, Y_AXIS), maximum(length(way) - radius, 0.0), ONLY_COLLIDERS)
    return search.ray.slot == 0


@helper
def _push(
    state: State, blast: Blast, body: SoftBodyRow, vertex: int, point: Vec3, weight: float, own: _Reached
) -> None:
    """As the whole body would be pushed if it were all at `point`."""
    tables, row = state.soft, body.positions.first + vertex
    block, share = tables.blocks[row >> 3], share_of(state, body, vertex)
    speed = blast.impulse * falloff_at(blast, length(point - blast.position)) * weight / body.mass
    fastest = minimum(blast.max_speed, state.settings.max_speed)
    speed, way = clamp(speed, -fastest, fastest), away_from(state, blast, point)
    own.gain, own.mean = own.gain + speed * share, own.mean + way * (abs(speed) * share)
    if number_at(block.free, row & 7) > 0.0 and not body.frozen:
        set_vector(block.velocity, row & 7, vector_at(block.velocity, row & 7) + way * speed)
        own.free_mean += way * (speed * share)


@helper
def _blow(state: State, entries: Entries, search: Search, blast: Blast, slot: int, own: _Reached) -> None:
    body, origin = state.soft_bodies[slot], origin_of(state, slot)
    own.met = own.seen = own.gain = 0.0
    own.mean = own.free_mean = ZERO
    for vertex in range(body.positions.count):
        point = origin + state.soft.particles[body.positions.first + vertex].position
        if length(point - blast.position) < blast.radius:
            own.met += share_of(state, body, vertex)
            if _is_in_sight(entries, search, blast, point, body.radius):
                own.seen += share_of(state, body, vertex)
                _push(state, blast, body, vertex, point, 1.0, own)
    if own.met == 0.0:  # a small blast, between the particles
        own.met, own.seen = 1.0, _is_in_sight(entries, search, blast, own.point, body.radius)
        _push(state, blast, body, int(own.vertices.x), own.point, own.weights.x * own.seen, own)
        _push(state, blast, body, int(own.vertices.y), own.point, own.weights.y * own.seen, own)
        _push(state, blast, body, int(own.vertices.z), own.point, own.weights.z * own.seen, own)


@helper
def _report(state: State, search: Search, blast: Blast, slot: int, own: _Reached) -> None:
    body = state.soft_bodies[slot]
    add_found(search, slot, own.part, own.distance, own.point, ZERO)
    victim = blast.victims[search.found.count]
    victim.exposure, victim.impulse = own.seen / own.met, own.gain * body.mass
    victim.strength = victim.exposure * falloff_at(blast, own.distance)
    victim.direction = unit(own.mean, away_from(state, blast, own.point))
    if length(own.free_mean) > 0.0 and not body.pinned.count:
        gain = own.free_mean * state.time_scales[body.time_group]
        body.reported = Spatial(state.velocities[slot].linear + gain, ZERO)
        state.velocities[slot].linear = body.reported.linear  # a difference would count as an edit
    if own.gain != 0.0 and not body.frozen:
        touch(state, slot, WAKE)


@kernel
def blow_soft_bodies(state: State, entries: Entries, search: Search, blast: Blast) -> None:
    """It carries on from `detonate`, which has made room for them in its lists."""
    own, static = scratch(_Reached), search.static
    for index in range(1, state.soft_bodies.rows.count):
        slot = state.soft_bodies.slots[index]
        if is_soft_sought(state, search, slot) and _find_nearest(state, blast, slot, own):
            if state.entities[slot].edits:
                catch_up_with_edits(state, slot)
            search.mask, search.static = blast.cover, True
            _blow(state, entries, search, blast, slot, own)
            search.mask, search.static = blast.mask, static
            _report(state, search, blast, slot, own)
