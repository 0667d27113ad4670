"""The closest point of the world to a point or a shape, by branch and bound through the BVHs."""

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layer_at
from ecs_physics.geometry.collision.collide import measure
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.gjk import PRECISION
from ecs_physics.geometry.collision.parts import (
    Parts,
    begin_parts,
    next_nearest_part,
    part_count,
    part_number,
    shape_part,
)
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import PLANE, SPHERE, TRIANGLE, shape_aabb
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_nearest_leaf
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, maximum, minimum, select
from ecs_physics.kernel.maths import AABB, HUGE, X_AXIS, ZERO, dot, grown, middle_of, unit
from ecs_physics.kernel.objects import Object, Python, as_real
from ecs_physics.kernel.tables import NO_ROOM, Row, at, has_room, scratch
from ecs_physics.queries.filter import is_older, is_sought
from ecs_physics.queries.quick import Entries, Room, as_pose, begin_search, listed
from ecs_physics.queries.search import Found, Search, add_found

EVERY, FROM_POINT = 1, 2
"""Flags of `find_closest`: to list each body within reach, and to take the search's sphere for its centre."""


class _Probe(Row):
    """One convex part of what is asked about."""

    convex: Convex
    core: AABB
    best: Found  # its distance is the search's reach until something is found


@helper
def _reach(probe: _Probe) -> float:
    """How far from the core's AABB something may be and still tie, given GJK's error."""
    return maximum(probe.best.distance + probe.convex.radius, 0.0) + 2.0 * PRECISION * probe.convex.size


@helper
def _is_better(state: State, best: Found, slot: int, part: int, distance: float) -> bool:
    if distance != best.distance or not best.slot:
        return distance <= best.distance
    return part < best.part if slot == best.slot else is_older(state, slot, best.slot)


@helper
def _approach(state: State, probe: _Probe, slot: int, mask: int) -> None:
    geometry, convex, best = state.geometry, probe.convex, probe.best
    parts, obstacle, patch = scratch(Parts), scratch(Convex), scratch(Patch)
    begin_parts(geometry, parts, state.colliders[slot].shape, pose_of(state.transforms[slot]), probe.core, ZERO)
    while next_nearest_part(geometry, parts, _reach(probe), obstacle):
        if not layer_at(state, slot, parts.index) & mask:
            continue
        patch.margin = _reach(probe) - convex.radius
        patch.normal, patch.witness = unit(obstacle.position - convex.position, X_AXIS), convex.position
        # As B, the obstacle gets the witness, which is far more exact than the normal times a long distance.
        flat = obstacle.kind == PLANE
        measure(geometry, obstacle if flat else convex, convex if flat else obstacle, patch)
        part = part_number(geometry, parts)
        if _is_better(state, best, slot, part, patch.separation):
            normal = select(flat, patch.normal, -patch.normal)
            if obstacle.kind == TRIANGLE and abs(patch.separation) < 2.0 * PRECISION * convex.size:
                normal = select(dot(normal, obstacle.half) > 0.0, normal, obstacle.half)
            best.slot, best.part, best.distance, best.normal = slot, part, patch.separation, normal + 0.0
            best.point = select(flat, patch.witness - normal * patch.separation, patch.witness)
            if convex.kind == SPHERE and patch.separation < -convex.radius:  # EPA's witness is rough on round shapes
                best.point = convex.position - normal * (patch.separation + convex.radius)


@helper
def _list_best(search: Search, best: Found) -> bool:
    if best.slot:
        if not has_room(search.found, 1):
            return False
        add_found(search, best.slot, best.part, best.distance, best.point, best.normal)
    best.slot, best.distance = 0, search.margin
    return True


@kernel
def find_closest(state: State, search: Search, flags: int) -> int:
    """List in `found` what is nearest to the search's shape, within its margin. In an overlap, that is the deepest."""
    geometry, probe, traversal = state.geometry, scratch(_Probe), scratch(Traversal)
    probe.best.slot, probe.best.distance = 0, search.margin
    for part in range(part_count(geometry, search.shape)):
        shape, pose = shape_part(geometry, search.shape, search.pose, part)
        set_convex(probe.convex, geometry, shape, pose)
        probe.core = grown(shape_aabb(geometry, geometry.shapes[shape], pose), -probe.convex.radius)
        if flags & FROM_POINT:
            probe.convex.radius = 0.0
        middle = middle_of(probe.core)
        for moving in range(1 - search.static, 2):
            bvh = state.moving_bvh if moving else state.static_bvh
            begin_traversal(traversal, middle, probe.core.high - middle, ZERO)
            slot = bvh.leaves and next_nearest_leaf(bvh.nodes, 0, traversal, _reach(probe))
            while slot:
                if is_sought(state, search, slot):
                    _approach(state, probe, slot, search.mask)
                    if flags & EVERY and not _list_best(search, probe.best):
                        return NO_ROOM
                slot = next_nearest_leaf(bvh.nodes, 0, traversal, _reach(probe))
    return 0 if _list_best(search, probe.best) else NO_ROOM


@direct
def quick_closest(
    python: Python,
    entries: Entries,
    sought: Object,
    shape: int,
    position: Object,
    rotation: Object,
    reach: Object,
    flags: int,
) -> Object:
    """A tuple of what was found, which may be empty."""
    state, search, distance = at(entries.state, State), scratch(Search), as_real(python, reach)
    search.shape, search.pose, search.margin = shape, as_pose(python, position, rotation), minimum(distance, HUGE)
    plain = is_set(search.pose.position.x) and distance >= 0.0
    if not (plain and entries.find_closest and begin_search(python, state, search, scratch(Room), sought)):
        return 0
    return 0 if call(entries.find_closest, state, search, flags) else listed(python, state, search, 1, False)
