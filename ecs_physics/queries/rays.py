"""Rays through a world. The static BVH goes first, and what it hits shortens the search among the rest."""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import shape_for_rays, solid_side
from ecs_physics.geometry.collision.casts import faces_solid_side
from ecs_physics.geometry.collision.parts import Parts, begin_parts, has_many_parts, next_child, part_count, shape_part
from ecs_physics.geometry.collision.rays import Ray, hit_shape
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.geometry.shapes.part_surfaces import part_layer
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf, restart_traversal
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import AABB, HUGE, ZERO, Pose, Vec3, length, unit
from ecs_physics.kernel.tables import NO_ROOM, Row, Table, has_room, scratch
from ecs_physics.queries.filter import is_older, is_sought
from ecs_physics.queries.search import Search, add_found

State.declare(by_id=Annotated[Table[int], Role.SCRATCH])  # all bodies, for a user's compiled system
_INCLUSIVE = 1 + 1e-12  # a hit at exactly the greatest distance counts
_JUST_INSIDE = 1e-12  # of the lengths involved, and so well above their rounding

ONLY_COLLIDERS = -1
"""For `cast_ray`: the nearest hit that is not on a soft body."""


@inlined
def begin_trial(ray: Ray, trial: Ray) -> None:
    """A copy that also reaches what ties with the ray's hit."""
    trial.origin, trial.direction = ray.origin, ray.direction
    trial.distance = ray.distance * _INCLUSIVE + 1.0 / HUGE


@helper
def _hit_part_sooner(geometry: Geometry, whole: int, pose: Pose, part: int, ray: Ray) -> bool:
    """Of two parts at the same distance the first wins, in whatever order they are tried."""
    trial = scratch(Ray)
    begin_trial(ray, trial)
    shape, placed = shape_part(geometry, whole, pose, part)
    if not hit_shape(geometry, geometry.shapes[shape], placed, part, trial):
        return False
    if trial.distance > ray.distance or (trial.distance == ray.distance and part > ray.part):
        return False
    ray.distance, ray.normal, ray.part = trial.distance, trial.normal, part
    return True


@helper
def _hit_among_many(geometry: Geometry, whole: int, pose: Pose, ray: Ray, mask: int, layer: int) -> bool:
    parts, hit = scratch(Parts), False
    begin_parts(geometry, parts, whole, pose, AABB(ray.origin, ray.origin), ray.direction)
    ray.part = -1
    while next_child(geometry, parts, ray.distance):
        if part_layer(geometry, whole, parts.index, layer) & mask:
            hit |= _hit_part_sooner(geometry, whole, pose, parts.index, ray)
    return hit


@helper
def hit_body(state: State, slot: int, ray: Ray, mask: int) -> bool:
    collider = state.colliders[slot]
    geometry = state.geometry
    hit = False
    whole = shape_for_rays(state, slot)
    if has_many_parts(geometry, whole):
        return _hit_among_many(geometry, whole, pose_of(state.transforms[slot]), ray, mask, collider.layer)
    for part in range(part_count(geometry, whole)):
        if geometry.has_child_filters and not part_layer(geometry, whole, part, collider.layer) & mask:
            continue
        shape, pose = shape_part(geometry, whole, pose_of(state.transforms[slot]), part)
        hit |= hit_shape(geometry, geometry.shapes[shape], pose, part, ray)
    return hit


@helper
def _hit_solid_side(state: State, slot: int, ray: Ray, mask: int) -> bool:
    """Where a one-way collider lets it in, the ray goes on from just inside."""
    side, origin, reach, gone = solid_side(state, slot), ray.origin, ray.distance, 0.0
    while True:
        hit = hit_body(state, slot, ray, mask)
        if not hit or faces_solid_side(side, ray.normal):
            ray.origin, ray.distance = origin, ray.distance + gone
            return hit
        gone += ray.distance + _JUST_INSIDE * (1.0 + gone + ray.distance + length(origin))
        ray.origin, ray.distance = origin + ray.direction * gone, maximum(reach - gone, 0.0)


@inlined
def take_if_sooner(state: State, slot: int, trial: Ray, ray: Ray) -> bool:
    """Of two bodies at the same distance the older wins."""
    is_tie = trial.distance == ray.distance
    if ray.slot and not (trial.distance < ray.distance or (is_tie and is_older(state, slot, ray.slot))):
        return False
    ray.distance, ray.normal, ray.part, ray.slot = trial.distance, trial.normal, trial.part, slot
    return True


@helper
def hit_sooner(state: State, slot: int, ray: Ray, mask: int) -> bool:
    trial = scratch(Ray)
    begin_trial(ray, trial)
    return _hit_solid_side(state, slot, trial, mask) and take_if_sooner(state, slot, trial, ray)


@inlined
def hit_soft_bodies(state: State, search: Search, ray: Ray, every: bool) -> bool:
    """Returns as `cast` does."""
    return state.soft_bodies.rows.count == 1 or call(state.soft.cast_ray, state, search, ray, int(every)) == 0


@helper
def cast(state: State, search: Search, ray: Ray, every: bool, soft: bool) -> bool:
    """With `every`, list each body's nearest hit in `found`. Returns False if that ran out of room."""
    traversal = scratch(Traversal)
    reach = ray.distance
    found = search.found
    ray.slot = 0
    begin_traversal(traversal, ray.origin, ZERO, ray.direction)
    for moving in range(1 - search.static, 2):
        bvh = state.moving_bvh if moving else state.static_bvh
        restart_traversal(traversal)
        while bvh.leaves:
            slot = next_leaf(bvh.nodes, 0, traversal, ray.distance)
            if not slot:
                break
            if is_sought(state, search, slot) and hit_sooner(state, slot, ray, search.mask) and every:
                if not has_room(found, 1):
                    return False
                add_found(search, slot, ray.part, ray.distance, ray.origin + ray.direction * ray.distance, ray.normal)
                ray.distance, ray.slot = reach, 0
    return not soft or hit_soft_bodies(state, search, ray, every)


@kernel
def cast_ray(state: State, search: Search, every: int) -> int:
    """`every` is 0, 1 or `ONLY_COLLIDERS`."""
    search.ray.direction = unit(search.ray.direction, ZERO)
    return 0 if cast(state, search, search.ray, every > 0, every != ONLY_COLLIDERS) else NO_ROOM


class RayCall(Row):
    """All floats, so that a user's compiled code can fill it as an array. The origin becomes the point hit."""

    origin: Vec3
    direction: Vec3
    distance: float
    normal: Vec3
    mask: float
    ignore: float  # an id
    relatives: float


@kernel
def cast_ray_for_user(state: State, call: RayCall) -> int:
    """Returns the id of what it hit. It writes only `call`, so any number of threads may cast at once."""
    search = scratch(Search)
    ray, search.mask, search.spared = search.ray, int(call.mask), _slot_of(state, int(call.ignore))
    search.areas = False
    search.static = True
    search.relatives = call.relatives != 0.0
    search.ignored.count = 0
    ray.origin = call.origin
    ray.direction = unit(call.direction, ZERO)
    ray.distance = minimum(call.distance, HUGE)
    ray.normal = ZERO
    cast(state, search, ray, False, True)
    call.origin = ray.origin + ray.direction * ray.distance
    call.distance = ray.distance
    call.normal = ray.normal
    return state.entities[ray.slot].id


@helper
def _slot_of(state: State, identity: int) -> int:
    """By bisection in `by_id`; 0 if no body has the id."""
    low, high = 0, state.by_id.count
    while low < high:
        middle = (low + high) // 2
        found = state.entities[state.by_id[middle]].id
        if found == identity:
            return state.by_id[middle]
        low = select(found < identity, middle + 1, low)
        high = select(found < identity, high, middle)
    return 0
