"""Keeps bodies from tripping on the joints between flush colliders that do not give way.

A body rests a hair deep in its floor, so the side or the edge of the next block is in its way. But if that block
has a face in the very plane that the body rests on, that face is what the body meets.
"""

from ecs_physics.components.contacts import Manifold, Pair
from ecs_physics.components.motion import DYNAMIC
from ecs_physics.components.state import State
from ecs_physics.geometry.baked import CAPSULE
from ecs_physics.geometry.collide import WITH_MESH, WITH_PLANE, collide_along
from ecs_physics.geometry.convex import Polygon, extent, find_feature
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import ZERO, Vec3, dot, squared
from ecs_physics.kernel.tables import scratch
from ecs_physics.systems.narrow_phase.manifolds import Placed, find_manifold, place_parts
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE

_FLUSH = 0.9999  # cosine


@helper
def _flush_face(state: State, manifold: Manifold, side: int, up: Vec3, on_floor: Vec3) -> Vec3:
    """The normal of the obstacle's face that lies in a floor's plane, if the body is on that plane; else zero."""
    pair, placed, face = state.pairs[manifold.pair], scratch(Placed), scratch(Polygon)
    place_parts(state, manifold, placed)
    obstacle, level = placed.shapes[1 - side], dot(on_floor - state.bodies[pair.ends[1].body].centre, up)
    if obstacle.kind <= CAPSULE or abs(extent(state.geometry, obstacle, up) - level) > SEAM_SHARE * pair.tolerance:
        return ZERO
    find_feature(state.geometry, obstacle, up, face)
    above = -extent(state.geometry, placed.shapes[side], -up) > level - pair.tolerance
    return select(above & (face.count > 2) & (dot(face.normal, up) > _FLUSH), face.normal, ZERO)


@helper
def _better_normal(state: State, manifold: Manifold, pair: Pair, side: int) -> Vec3:
    """Look through the body's other contacts with things that do not give way. `side` is the body's end."""
    slot, outward = pair.ends[side].body, manifold.normal * select(side == 1, 1.0, -1.0)
    edge = state.graph[slot].first_edge
    while edge:
        other, end = state.pairs[edge >> 1], edge & 1
        index, edge = (
            select(state.bodies[other.ends[1 - end].body].motion == DYNAMIC, 0, other.manifold),
            other.ends[end].next,
        )
        while index:
            floor = state.manifolds[index]
            up, point, index = floor.normal * select(end == 1, 1.0, -1.0), floor.points[0], floor.next
            if floor.count and dot(up, outward) > -0.5 and squared(up - outward) > 1e-10:
                on_body = state.bodies[slot].centre + select(end == 1, point.anchors.b, point.anchors.a)
                normal = _flush_face(state, manifold, side, up, on_body - up * point.load.gap)
                if squared(normal) > 0.0 and squared(normal - outward) > 1e-10:
                    return normal * select(side == 1, 1.0, -1.0)
    return ZERO


@kernel
def find_seams(state: State) -> int:
    """List the fresh manifolds that need another normal. Returns how many."""
    state.seams.count = 0
    for index in range(state.jobs.count):
        job = state.jobs[index]
        manifold = state.manifolds[job.manifold]
        pair = state.pairs[manifold.pair]
        side = select(state.bodies[pair.ends[1].body].motion == DYNAMIC, 1, 0)
        if job.method == WITH_MESH or job.method == WITH_PLANE or not manifold.count:
            continue
        if state.bodies[pair.ends[1 - side].body].motion != DYNAMIC:
            normal = _better_normal(state, manifold, pair, side)
            if squared(normal) > 0.0:
                seam = state.seams[state.seams.count]
                seam.manifold, seam.normal = job.manifold, normal
                state.seams.count += 1
    return state.seams.count


@kernel
def smooth_seams(state: State) -> None:
    for index in range(state.seams.count):
        manifold = state.manifolds[state.seams[index].manifold]
        manifold.normal, manifold.count = state.seams[index].normal, 0
        find_manifold(state, manifold, collide_along)
        if not manifold.count:  # the floor bears the body for now, so look again as soon as it moves
            manifold.slack = minimum(manifold.slack, FLAT_SHARE * state.pairs[manifold.pair].tolerance)
