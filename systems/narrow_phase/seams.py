"""Keeps bodies from tripping on the joints between flush colliders that do not give way.

A body rests a hair deep in its floor, so the side or the edge of the next block is in its way. But if that block
has a face in the very plane that the body rests on, that face is what the body meets.
"""

from ecs_physics.dynamics.contacts import Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import collide_along
from ecs_physics.geometry.collision.convex import Polygon, extent, find_feature
from ecs_physics.geometry.shapes.baked import CAPSULE
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import ZERO, Vec3, dot, squared
from ecs_physics.kernel.tables import scratch
from ecs_physics.systems.narrow_phase.internal_edges import (
    FLUSH,
    Floor,
    floor_of,
    is_firm,
    is_grounded,
    may_replace,
    moving_side,
    next_floor,
)
from ecs_physics.systems.narrow_phase.manifolds import Placed, find_manifold, place_parts
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE


@helper
def _flush_face(state: State, manifold: Manifold, side: int, floor: Floor) -> Vec3:
    """The normal of the obstacle's face that lies in a floor's plane, if the body is on that plane; else zero."""
    pair = state.pairs[manifold.pair]
    placed = scratch(Placed)
    face = scratch(Polygon)
    place_parts(state, manifold, placed)
    obstacle = placed.shapes[1 - side]
    if obstacle.kind <= CAPSULE:
        return ZERO
    find_feature(state.geometry, obstacle, floor.up, face)
    if face.count <= 2 or dot(face.normal, floor.up) <= FLUSH:
        return ZERO
    shift = state.bodies[pair.ends[side].body].centre - state.bodies[pair.ends[1].body].centre
    level = dot(face.points[0], face.normal)
    flush = abs(dot(floor.point + shift, face.normal) - level) <= SEAM_SHARE * pair.tolerance
    above = -extent(state.geometry, placed.shapes[side], -face.normal) > level - pair.tolerance
    return select(flush & above, face.normal, ZERO)


@helper
def _better_normal(state: State, own: int, side: int) -> Vec3:
    """Look through the body's floors. `side` is the body's end."""
    manifold = state.manifolds[own]
    slot, sign = state.pairs[manifold.pair].ends[side].body, select(side == 1, 1.0, -1.0)
    outward, index = manifold.normal * sign, next_floor(state, slot, own, 0)
    while index:
        floor = floor_of(state, state.manifolds[index], slot)
        if may_replace(floor.up, outward):
            normal = _flush_face(state, manifold, side, floor)
            if squared(normal) > 0.0 and may_replace(normal, outward) and is_firm(state, index, slot):
                return normal * sign
        index = next_floor(state, slot, own, index)
    return ZERO


@kernel
def find_seams(state: State, start: int, stop: int) -> None:
    """Mark the jobs whose manifolds need another normal."""
    work = state.narrow_phase
    for index in range(start, stop):
        job = work.jobs[index]
        if is_grounded(state, job.pair) and state.manifolds[job.manifold].count:
            normal = _better_normal(state, job.manifold, moving_side(state, job.pair))
            if squared(normal) > 0.0:
                work.normals[index], job.is_marked, work.at_seam = normal, True, True


@kernel
def smooth_seams(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        if not state.narrow_phase.jobs[index].is_marked:
            continue
        manifold = state.manifolds[state.narrow_phase.jobs[index].manifold]
        manifold.normal, manifold.count = state.narrow_phase.normals[index], 0
        find_manifold(state, manifold, collide_along)
        if not manifold.count:  # the floor bears the body for now, so look again as soon as it moves
            manifold.recycle_distance = minimum(
                manifold.recycle_distance, FLAT_SHARE * state.pairs[manifold.pair].tolerance
            )
