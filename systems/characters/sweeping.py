"""Casts a character against all that stops it.

Its pairs already name everything within its clip bounds, and most casts end there. Only the rest search the BVHs.
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import mask_at
from ecs_physics.geometry.collision.casts import SKIN, cast_aabb, set_straight
from ecs_physics.geometry.collision.collide import separation_along
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import part_count, shape_part
from ecs_physics.geometry.shapes.baked import SPHERE, TRIANGLE
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import AABB, ZERO, Pose, Vec3, contains, dot, middle_of, overlap, squared, stretched
from ecs_physics.kernel.tables import scratch
from ecs_physics.queries.filter import stops
from ecs_physics.queries.shapes import hits_sooner
from ecs_physics.systems.characters.rows import Walker


@helper
def _stays_clear(state: State, walker: Walker, pair: Pair, side: int) -> bool:
    """Whether the pair's last normal parts the cast from a convex body all the way, as from a wall beside it."""
    geometry, cast, other = state.geometry, walker.cast, pair.ends[1 - side].body
    normal, shape = pair.last_normal * select(side == 1, 1.0, -1.0), state.colliders[other].shape
    closing = minimum(dot(cast.travel, normal), 0.0)
    is_convex = SPHERE <= geometry.shapes[shape].kind < TRIANGLE
    if cast.ball or not is_convex or squared(normal) < 0.5 or (pair.touching and closing < -walker.probe):
        return False
    obstacle, moving = scratch(Convex), scratch(Convex)
    set_convex(obstacle, geometry, shape, pose_of(state.transforms[other]))
    set_convex(moving, geometry, cast.shape, cast.start)
    return separation_along(geometry, obstacle, moving, normal) + closing > 0.25 * SKIN * moving.size


@helper
def _cast_at_pairs(state: State, walker: Walker, swept: AABB) -> None:
    edge = state.graph[walker.slot].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        other, edge = pair.ends[1 - side].body, pair.ends[side].next
        if pair.joint or pair.sensor or not overlap(swept, state.clip_bounds[other].box):
            continue
        if _stays_clear(state, walker, pair, side) or not stops(state, other, walker.slot):
            continue
        if hits_sooner(state, walker.cast, other, walker.hit, walker.slot):
            walker.hit = other


@helper
def _cast_beyond(state: State, walker: Walker, box: AABB) -> None:
    """At the bodies that it may have no pair with."""
    slot, traversal = walker.slot, scratch(Traversal)
    own = state.clip_bounds[slot]
    for moving in range(2):
        bvh = state.moving_bvh if moving else state.static_bvh
        begin_traversal(traversal, middle_of(box), box.high - middle_of(box), walker.cast.travel)
        # All the way, as a body that the solver has moved may be nearer than its leaf.
        other = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, 1.0)
        while other:
            theirs = state.clip_bounds[other]
            is_paired = overlap(own.box, theirs.box) and not (own.listed or theirs.listed)
            if not is_paired and stops(state, other, slot) and hits_sooner(state, walker.cast, other, walker.hit, slot):
                walker.hit = other
            other = next_leaf(bvh.nodes, 0, traversal, 1.0)


@helper
def sweep(state: State, walker: Walker, start: Vec3, travel: Vec3, ball: float) -> Vec3:
    """Cast the character's shape, or a `ball`, and return where it stops."""
    geometry, slot, cast = state.geometry, walker.slot, walker.cast
    whole, pose = state.colliders[slot].shape, Pose(start, state.transforms[slot].rotation)
    set_straight(cast, 0, pose, travel)
    walker.hit, cast.ball, cast.sole = 0, ball, select(ball > 0.0, ZERO, walker.sole)
    for part in range(state.colliders[slot].enabled * select(ball > 0.0, 1, part_count(geometry, whole))):
        cast.shape, placed = shape_part(geometry, whole, pose, part)
        cast.start, cast.mask = select(ball > 0.0, pose, placed), mask_at(state, slot, part)
        box, own = cast_aabb(geometry, cast), state.clip_bounds[slot]
        _cast_at_pairs(state, walker, stretched(box, travel))
        if own.listed or not contains(own.box, stretched(box, travel * cast.fraction)):
            _cast_beyond(state, walker, box)
    return start + travel * cast.fraction
