"""Rays against soft bodies. The world's rays call this kernel by its address, once they have met all colliders."""

from ecs_physics.components.soft_particles import origin_of, pending_turn
from ecs_physics.components.soft_storage import RAY_KERNELS
from ecs_physics.dynamics.soft.rows import Element, Form, Patch, SoftBodyRow, SoftTables, corner_of
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.nearest import share_along
from ecs_physics.geometry.collision.rays import Ray, frame_along, hit_triangle
from ecs_physics.geometry.traversal import inverse_of, slab_test
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import (
    AABB,
    HUGE,
    ZERO,
    Mat3,
    Vec3,
    across,
    conjugate,
    cross,
    dot,
    grown,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import NO_ROOM, has_room, scratch
from ecs_physics.queries.filter import is_older
from ecs_physics.queries.search import Search, add_found


@formula
def _entry(offset: Vec3, direction: Vec3, radius: float) -> float:
    """When a point that starts at `offset` first comes within a radius of the origin, or `HUGE`."""
    nearest = -dot(offset, direction) * reciprocal(squared(direction))
    room = radius * radius - squared(offset + direction * nearest)
    entry = nearest - sqrt(maximum(room, 0.0) * reciprocal(squared(direction)))
    return select((room >= 0.0) & (entry >= 0.0) & (squared(direction) > 0.0), entry, HUGE)


@helper
def _hit_rope(start: Vec3, end: Vec3, radius: float, number: int, ray: Ray) -> None:
    """A capsule."""
    run, offset = end - start, ray.origin - start
    axis = unit(run, ZERO)
    shaft = _entry(across(offset, axis), across(ray.direction, axis), radius)
    shaft = select(0.0 < dot(offset + ray.direction * shaft, run) < squared(run), shaft, HUGE)
    ends = minimum(_entry(offset, ray.direction, radius), _entry(ray.origin - end, ray.direction, radius))
    distance = minimum(shaft, ends)
    if distance < ray.distance:
        point = ray.origin + ray.direction * distance
        ray.distance, ray.part = distance, number
        ray.normal = unit(point - start - run * share_along(start, run, point), -ray.direction)


@inlined
def _reaches(ray: Ray, inverse: Vec3, box: AABB, radius: float) -> bool:
    entry, leaving = slab_test(grown(box, radius), AABB(ray.origin, ray.origin), inverse, ray.distance)
    return entry <= leaving


@inlined
def _corner(tables: SoftTables, body: SoftBodyRow, form: Form, patch: Patch, element: Element, corner: int) -> Vec3:
    return tables.particles[body.positions.first + corner_of(tables, form, patch, element.corners[corner])].position


@helper
def _hit_body(tables: SoftTables, body: SoftBodyRow, ray: Ray) -> None:
    """The ray is in the particles' own space. Cloth is hit from either side, in its middle."""
    form, inverse, direction = tables.forms[body.form], inverse_of(ray.direction), ray.direction
    if not _reaches(ray, inverse, body.box, body.radius):
        return
    frame = frame_along(direction)
    for index in range(form.patches.count):
        patch = tables.patches[form.patches.first + index]
        if not _reaches(ray, inverse, tables.boxes[body.first_box + index], body.radius):
            continue
        for row in indices_of(patch.elements):
            element = tables.elements[form.elements.first + row]
            a, b = _corner(tables, body, form, patch, element, 0), _corner(tables, body, form, patch, element, 1)
            c = _corner(tables, body, form, patch, element, 2)
            if element.corners[1] == element.corners[2]:
                _hit_rope(a, b, body.radius, element.number, ray)
            else:
                faces = dot(cross(b - a, c - a), direction) < 0.0
                hit_triangle(select(faces, Mat3(a, b, c), Mat3(a, c, b)), element.number, ray.origin, frame, ray)


@helper
def is_soft_sought(state: State, search: Search, slot: int) -> bool:
    sought = state.soft_bodies[slot].layer & search.mask != 0 and slot != search.spared
    for index in range(search.ignored.count):
        sought &= search.ignored[index] != slot
    return sought and not state.bodies[slot].parked


@kernel
def cast_at_soft_bodies(state: State, search: Search, ray: Ray, every: int) -> int:
    """It carries on from `queries.rays.cast`."""
    local = scratch(Ray)
    for index in range(1, state.soft_bodies.rows.count):
        slot = state.soft_bodies.slots[index]
        if not is_soft_sought(state, search, slot):
            continue
        turn = pending_turn(state, slot)
        local.origin = rotate(conjugate(turn), ray.origin - origin_of(state, slot))
        local.direction = rotate(conjugate(turn), ray.direction)
        local.distance, local.part = minimum(ray.distance * (1.0 + 1e-12), 0.5 * HUGE), -1
        _hit_body(state.soft, state.soft_bodies.rows[index], local)
        if local.part < 0:
            continue
        normal = rotate(turn, local.normal)
        if every:
            if not has_room(search.found, 1):
                return NO_ROOM
            add_found(search, slot, local.part, local.distance, ray.origin + ray.direction * local.distance, normal)
        elif (
            not ray.slot
            or local.distance < ray.distance
            or (local.distance == ray.distance and is_older(state, slot, ray.slot))
        ):
            ray.slot, ray.part, ray.distance, ray.normal = slot, local.part, local.distance, normal
    return 0


RAY_KERNELS.append(cast_at_soft_bodies)
