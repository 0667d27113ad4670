"""Shapes in a world: what one touches where it stands, and what it hits as it moves."""

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, solid_side
from ecs_physics.geometry.collision.casts import (
    SKIN,
    Cast,
    cast_aabb,
    cast_against,
    faces_solid_side,
    passes_through,
    pose_along,
)
from ecs_physics.geometry.collision.collide import add_points, collide_with_plane, measure
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import (
    Parts,
    begin_parts,
    is_gap,
    next_part,
    part_count,
    part_number,
    shape_part,
)
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS, Patch
from ecs_physics.geometry.collision.triangles import add_triangle_points
from ecs_physics.geometry.shapes.baked import PLANE, TRIANGLE, shape_aabb
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum
from ecs_physics.kernel.maths import AABB, X_AXIS, ZERO, Pose, Vec3, dot, grown, middle_of, unit
from ecs_physics.kernel.tables import NO_ROOM, Table, has_room, scratch
from ecs_physics.queries.filter import is_older, is_sought
from ecs_physics.queries.search import Found, Search, add_found
from ecs_physics.tuning import FLAT_SHARE, tolerance_for


@helper
def _touch_body(state: State, search: Search, slot: int, convex: Convex, near: AABB, points: bool) -> bool:
    geometry = state.geometry
    parts = scratch(Parts)
    obstacle = scratch(Convex)
    patch = scratch(Patch)
    begin_parts(geometry, parts, state.colliders[slot].shape, pose_of(state.transforms[slot]), near, ZERO)
    parts.mask, parts.layer = search.mask, state.colliders[slot].layer
    patch.flat = FLAT_SHARE * tolerance_for(convex.size)
    while next_part(geometry, parts, 1.0, obstacle):
        patch.count = 0
        patch.margin = search.margin
        patch.normal = unit(convex.position - obstacle.position, X_AXIS)
        measure(geometry, obstacle, convex, patch)
        if patch.separation > search.margin:
            continue
        if not has_room(search.found, MOST_CONTACT_POINTS):
            return False
        if not points:
            add_found(search, slot, parts.index, patch.separation, ZERO, ZERO)
            if geometry.shapes[parts.shape].layers:
                continue
            return True
        patch.margin += patch.flat  # the points are found a little less exactly than the separation
        if obstacle.kind == PLANE:
            collide_with_plane(geometry, obstacle, convex, patch)
        elif obstacle.kind == TRIANGLE:
            add_triangle_points(geometry, parts, obstacle, convex, ZERO, patch)
        else:
            add_points(geometry, obstacle, convex, patch, True)
        for k in range(patch.count):
            on_obstacle = patch.points[k] - patch.normal * patch.separations[k]
            add_found(search, slot, part_number(geometry, parts), patch.separations[k], on_obstacle, patch.normal)
    return True


@kernel
def find_touches(state: State, search: Search, points: int) -> int:
    """List in `found` the contact `points` of the search's shape, or just its bodies."""
    geometry = state.geometry
    convex = scratch(Convex)
    traversal = scratch(Traversal)
    for part in range(part_count(geometry, search.shape)):
        if is_gap(geometry, search.shape, part):
            continue
        shape, pose = shape_part(geometry, search.shape, search.pose, part)
        set_convex(convex, geometry, shape, pose)
        near = grown(shape_aabb(geometry, geometry.shapes[shape], pose), search.margin)
        for moving in range(1 - search.static, 2):
            bvh = state.moving_bvh if moving else state.static_bvh
            begin_traversal(traversal, middle_of(near), near.high - middle_of(near), ZERO)
            slot = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, 1.0)
            while slot:
                if is_sought(state, search, slot) and not _touch_body(state, search, slot, convex, near, points != 0):
                    return NO_ROOM
                slot = next_leaf(bvh.nodes, 0, traversal, 1.0)
    return 0


@helper
def _lift_clear(state: State, search: Search, size: float) -> Vec3:
    """A nudge out of the slight overlaps in `found`, so that a shape slides over what it rests on, seams and all.

    If any overlap is deep, it is the answer instead.
    """
    lift = ZERO
    deepest = -tolerance_for(size)
    cast = search.cast
    for index in range(search.found.count):
        found = search.found[index]
        if passes_through(solid_side(state, found.slot), found.normal, found.distance, size):
            continue
        lift += found.normal * maximum(4.0 * SKIN * size - found.distance - dot(lift, found.normal), 0.0)
        if found.distance < deepest:
            deepest = found.distance
            search.start_solid = True
            search.slot = found.slot
            cast.fraction = 0.0
            cast.point = found.point
            cast.normal = found.normal
            cast.part = found.part
    return lift


@helper
def hits_sooner(state: State, cast: Cast, slot: int, best: int, caster: int) -> bool:
    """Shorten the cast if it hits this body before `best`, or at once with it and this is the older.

    Where a cast stops depends a little on how far it may go. So each body gets the whole way, and the order in which a
    BVH offers them decides nothing. `caster` is the body that is cast, which may itself be one-way, or 0.
    """
    if not layers_of(state, slot) & cast.mask:  # a cast filters only convex parts, and a mesh has none
        return False
    fraction = cast.fraction
    point = cast.point
    normal = cast.normal
    part = cast.part
    cast.fraction = 1.0
    cast.layer, cast.solid_side = state.colliders[slot].layer, solid_side(state, slot)
    hit = cast_against(state.geometry, cast, state.colliders[slot].shape, pose_of(state.transforms[slot]))
    hit = hit and faces_solid_side(solid_side(state, caster), -cast.normal)
    if hit and (cast.fraction < fraction or (cast.fraction == fraction and is_older(state, slot, best))):
        return True
    cast.fraction = fraction
    cast.point = point
    cast.normal = normal
    cast.part = part
    return False


@kernel
def cast_shape(state: State, search: Search) -> None:
    """Move the search's shape along its cast, given its contacts at the start. Its pose becomes where it stops."""
    geometry = state.geometry
    cast = search.cast
    traversal = scratch(Traversal)
    pivot = search.cast.pivot
    whole = geometry.shapes[search.shape]
    search.slot = 0
    search.start_solid = False
    cast.fraction, cast.mask, cast.sole = 1.0, search.mask, ZERO
    size = whole.reach + whole.radius
    lift = _lift_clear(state, search, size)
    cast.pivot, lifted = pivot + lift, Pose(search.pose.position + lift, search.pose.rotation)
    for moving in range(1 - search.static, 2):
        if search.start_solid:
            break
        bvh = state.moving_bvh if moving else state.static_bvh
        for part in range(part_count(geometry, search.shape)):
            cast.shape, cast.start = shape_part(geometry, search.shape, lifted, part)
            box = cast_aabb(geometry, cast)
            begin_traversal(traversal, middle_of(box), box.high - middle_of(box), cast.travel)
            slot = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, cast.fraction)
            while slot:
                if is_sought(state, search, slot) and hits_sooner(state, cast, slot, search.slot, 0):
                    search.slot = slot
                slot = next_leaf(bvh.nodes, 0, traversal, cast.fraction)
    cast.pivot = pivot
    search.pose = pose_along(cast, search.pose, cast.fraction)


@helper
def _is_deeper(state: State, first: Found, second: Found) -> bool:
    """An order that never depends on the shape of a BVH."""
    if first.distance != second.distance:
        return first.distance < second.distance
    if first.slot != second.slot:
        return is_older(state, first.slot, second.slot)
    return first.part < second.part if first.part != second.part else first.order < second.order


@helper
def sort_found(state: State, found: Table[Found]) -> None:
    """Shell's sort."""
    gap = found.count // 3 + 1
    while gap:
        for index in range(gap, found.count):
            for place in range(index, gap - 1, -gap):
                a, b = found[place], found[place - gap]
                if not _is_deeper(state, a, b):
                    break
                a.slot, b.slot = b.slot, a.slot
                a.part, b.part = b.part, a.part
                a.order, b.order = b.order, a.order
                a.distance, b.distance = b.distance, a.distance
                a.point, b.point = b.point, a.point
                a.normal, b.normal = b.normal, a.normal
        gap = 0 if gap == 1 else gap // 3 + 1


@kernel
def sweep_shape(state: State, search: Search, touching: int, casting: int) -> int:
    """A whole shape cast. It is given the addresses of `find_touches` and `cast_shape`, which are slow to compile."""
    shape = state.geometry.shapes[search.shape]
    search.margin = 4.0 * SKIN * (shape.reach + shape.radius)
    search.found.count, search.cast.ball = 0, 0.0
    status = call(touching, state, search, 1)
    if status:
        return status
    sort_found(state, search.found)
    return call(casting, state, search)
