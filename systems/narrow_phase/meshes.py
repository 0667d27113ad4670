"""Finds the manifolds between a mesh, which is always A, and one convex part of B.

Points from triangles with like normals and one material form a cluster, and each cluster is one manifold. A job that
finds more clusters than it was given manifolds says so, and is done again with more.

At an open or sharp edge the mesh may adjoin another piece of the same floor. A job that meets one is marked, and if
the body has a floor there, it is done again without the sides and edges that this floor hides.
"""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import Anchors, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.casts import advance_to_impact
from ecs_physics.geometry.collision.collide import collide_along, separation_along
from ecs_physics.geometry.collision.convex import MOST_POINTS, Convex, extent, set_convex
from ecs_physics.geometry.collision.parts import Parts, begin_parts, next_part, part_number, present_triangle
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS, Patch, keep_best_four
from ecs_physics.geometry.collision.sieve import Sieve, begin_sieve, next_near_triangle
from ecs_physics.geometry.collision.triangles import add_triangle_points, ask_for_wings, measure_from_triangle
from ecs_physics.geometry.shapes.baked import shape_aabb
from ecs_physics.geometry.shapes.bundles import ask_for_bundle
from ecs_physics.geometry.shapes.part_surfaces import part_material
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import lowest_bit, minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, dot, grown
from ecs_physics.kernel.prefetch import prefetch, span_of
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.internal_edges import (
    FLUSH,
    Floor,
    floor_of,
    is_firm,
    may_replace,
    next_floor,
    touches_beneath,
)
from ecs_physics.systems.narrow_phase.manifolds import ask_for_jobs
from ecs_physics.systems.narrow_phase.parts import contact_margin, part_of, recycle_distance_for, relative_travel
from ecs_physics.systems.narrow_phase.rolling import lead_if_weighted
from ecs_physics.systems.narrow_phase.storing import SAME_CONTACT, store_patch
from ecs_physics.systems.narrow_phase.surfaces import rolling_radius
from ecs_physics.tuning import FLAT_SHARE, SEAM_SHARE

MOST_CLUSTERS = 16
"""Beyond these, points join the cluster whose normal is nearest."""
_ALIKE = 0.9995  # cosine
_MANIFOLD = span_of(Manifold)
_MOST_FLOORS = 4
_GENTLE = 0.9  # cosine; a slope that falls away from a floor by less is never hidden
_OTHER, _IN_PLANE, _HIDDEN = range(3)


class _Floors(Row):
    count: int
    planes: Annotated[Span[Floor], _MOST_FLOORS]


class _Clusters(Row):
    """As the step begins, with the origin at B's centre."""

    count: int
    swept: bool
    at_rim: bool
    merged: int  # a bit for each that has points of several triangles, and so must be reduced again
    ranks: Annotated[Span[float], MOST_CLUSTERS]  # m; the separation of the point that gave each its normal
    triangles: Annotated[Span[int], MOST_CLUSTERS + 1]  # the number of that point's
    materials: Annotated[Span[int], MOST_CLUSTERS]
    patches: Annotated[Span[Patch], MOST_CLUSTERS + 1]  # the last stays empty


@helper
def _nearest_cluster(clusters: _Clusters, normal: Vec3, among: int) -> tuple[int, float]:
    nearest, most = 0, -HUGE
    for index in range(clusters.count):
        likeness = dot(clusters.patches[index].normal, normal)
        if among >> index & 1 and likeness > most:
            nearest, most = index, likeness
    return nearest, most


@helper
def _add_to_cluster(
    clusters: _Clusters, patch: Patch, moved: Vec3, on_face: bool, triangle: int, material: int
) -> None:
    """`moved` is how far B had been advanced when the patch was taken. Of two as near, a face gives the normal."""
    alike = select(clusters.count < MOST_CLUSTERS, 0, -1)
    for index in range(clusters.count):
        alike |= (clusters.materials[index] == material) << index
    index, likeness = _nearest_cluster(clusters, patch.normal, alike)
    if likeness < _ALIKE and clusters.count < MOST_CLUSTERS:
        index, clusters.count = clusters.count, clusters.count + 1
        clusters.materials[index] = material
        new = clusters.patches[index]
        new.count = 0
        new.separation = HUGE
        new.margin = patch.margin
        new.flat = patch.flat
        clusters.ranks[index] = HUGE
    cluster = clusters.patches[index]
    clusters.merged |= (cluster.count > 0) << index
    if cluster.count + MOST_CONTACT_POINTS > MOST_POINTS:
        keep_best_four(cluster)
    for k in range(patch.count):
        separation = patch.separations[k] - dot(moved, patch.normal)
        cluster.points[cluster.count] = patch.points[k] - moved
        cluster.separations[cluster.count] = separation
        cluster.count += 1
        rank = separation + select(on_face, 0.0, patch.flat)
        if rank < clusters.ranks[index]:
            cluster.normal, clusters.ranks[index], clusters.triangles[index] = patch.normal, rank, triangle
        cluster.separation = minimum(cluster.separation, separation)


@helper
def _begin(state: State, manifold: Manifold, convex: Convex, parts: Parts) -> None:
    """Place B's part, and search for the triangles that it may meet. The origin is B's centre."""
    pair, geometry = state.pairs[manifold.pair], state.geometry
    mesh = pair.ends[0].body
    a = state.bodies[pair.ends[0].body]
    b = state.bodies[pair.ends[1].body]
    shape, pose = part_of(state, pair.ends[1].body, manifold.part_b)
    pose, ground = Pose(pose.position - b.centre, pose.rotation), pose_of(state.transforms[mesh])
    set_convex(convex, geometry, shape, pose)
    near = grown(shape_aabb(geometry, geometry.shapes[shape], pose), contact_margin(pair, a, b))
    ground = Pose(ground.position - b.centre, ground.rotation)
    begin_parts(geometry, parts, state.colliders[mesh].shape, ground, near, relative_travel(a, b))


@helper
def _standing(state: State, face: Convex, floor: Floor, tolerance: float) -> int:
    """How a triangle lies to a floor."""
    rise = extent(state.geometry, face, floor.up) - dot(floor.point, floor.up)
    facing = dot(face.half, floor.up)
    flush = (facing > FLUSH) & (rise > -SEAM_SHARE * tolerance)
    beneath = select(flush, _IN_PLANE, select(facing < _GENTLE, _HIDDEN, _OTHER))
    return select(rise > SEAM_SHARE * tolerance, _OTHER, beneath)


@helper
def _find_clusters(state: State, manifold: Manifold, floors: _Floors, convex: Convex, clusters: _Clusters) -> None:
    pair, geometry = state.pairs[manifold.pair], state.geometry
    parts = scratch(Parts)
    face = scratch(Convex)
    patch = scratch(Patch)
    sieve = scratch(Sieve)
    a, b = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
    _begin(state, manifold, convex, parts)
    start, travel = convex.position, relative_travel(a, b)
    patch.margin, patch.flat = contact_margin(pair, a, b), FLAT_SHARE * pair.tolerance
    clusters.count = clusters.merged = 0
    clusters.swept = False
    clusters.at_rim = False
    begin_sieve(geometry, sieve, parts, convex, travel, patch.margin)
    while next_near_triangle(geometry, parts, sieve, convex, face):
        manifold.last_triangle = parts.index
        ask_for_wings(geometry, parts)
        standings = 0
        for index in range(floors.count):
            standings |= _standing(state, face, floors.planes[index], pair.tolerance)
        patch.normal = face.half
        if standings & _IN_PLANE:
            done = advance_to_impact(geometry, face, convex, travel, patch, collide_along)
        elif standings & _HIDDEN:
            continue
        else:
            done = advance_to_impact(geometry, face, convex, travel, patch, measure_from_triangle)
            add_triangle_points(geometry, parts, face, convex, travel, patch)
        convex.position, clusters.swept = start, clusters.swept | (done > 0.0)
        if patch.count:
            clusters.at_rim |= present_triangle(geometry, parts).at_rim
            number, on_face = part_number(geometry, parts), dot(patch.normal, face.half) > 1.0 - 1e-8
            _add_to_cluster(
                clusters, patch, travel * done, on_face, number, part_material(geometry, parts.shape, number)
            )


@helper
def _find_manifolds(state: State, first: int, floors: _Floors) -> bool:
    """Returns whether the manifolds were stored and any is at a rim."""
    manifold = state.manifolds[first]
    convex = scratch(Convex)
    clusters = scratch(_Clusters)
    pair = state.pairs[manifold.pair]
    _find_clusters(state, manifold, floors, convex, clusters)
    manifold.clusters = clusters.count
    if clusters.count > pair.clusters:
        return False
    centres = Anchors(state.bodies[pair.ends[0].body].centre - state.bodies[pair.ends[1].body].centre, ZERO)
    empty = clusters.patches[MOST_CLUSTERS]
    empty.count = 0
    empty.normal = ZERO
    empty.separation = HUGE
    empty.flat = 0.0
    clusters.triangles[MOST_CLUSTERS] = 0
    left, filled = (1 << clusters.count) - 1, 0
    for leftovers in range(2):  # first each manifold takes the cluster that it had before
        index = first
        for place in range(pair.clusters):
            manifold = state.manifolds[index]
            chosen, likeness = _nearest_cluster(clusters, manifold.normal, left)
            if not filled >> place & 1 and (leftovers or (manifold.count > 0 and likeness > SAME_CONTACT)):
                chosen = select(leftovers > 0, lowest_bit(left | 1 << MOST_CLUSTERS), chosen)
                if clusters.merged >> chosen & 1:
                    keep_best_four(clusters.patches[chosen])
                store_patch(state, manifold, clusters.patches[chosen], centres, 0.0, rolling_radius(convex))
                manifold.number_a = clusters.triangles[chosen]
                recycle_distance = recycle_distance_for(pair, clusters.patches[chosen], convex.radius)
                manifold.recycle_distance = select(clusters.swept | (floors.count > 0), 0.0, recycle_distance)
                lead_if_weighted(state, manifold, 1, convex, ZERO)
                left, filled = left & ~(1 << chosen), filled | 1 << place
            index = manifold.next
    return clusters.at_rim


@inlined
def _ask_for_triangles(state: State, index: int) -> None:
    """Prefetch for a job whose first manifold has been asked for."""
    jobs, geometry = state.narrow_phase.jobs, state.geometry
    job = jobs[minimum(index, jobs.count - 1)]
    manifold, mesh = (
        state.manifolds[job.manifold],
        geometry.shapes[state.colliders[state.pairs[job.pair].ends[0].body].shape],
    )
    prefetch(state.manifolds[manifold.next], 0, _MANIFOLD)
    ask_for_bundle(geometry, mesh, manifold.last_triangle >> 3)


@kernel
def mesh_manifolds(state: State, start: int, stop: int) -> None:
    floors = scratch(_Floors)
    floors.count = 0
    for index in range(start, stop):
        job = state.narrow_phase.jobs[index]
        ask_for_jobs(state, index, state.narrow_phase.jobs.count)
        _ask_for_triangles(state, index + 1)
        prefetch(state.manifolds[state.manifolds[state.manifolds[job.manifold].next].next], 0, _MANIFOLD)
        if _find_manifolds(state, job.manifold, floors):
            job.is_marked = state.narrow_phase.at_rim = True


@helper
def _hides_a_cluster(state: State, first: int, slot: int, floor: Floor) -> bool:
    index = first
    for _ in range(state.pairs[state.manifolds[first].pair].clusters):
        manifold = state.manifolds[index]
        if (
            manifold.count
            and may_replace(floor.up, manifold.normal)
            and touches_beneath(state, manifold, slot, floor, True)
        ):
            return True
        index = manifold.next
    return False


@helper
def _add_if_shared(state: State, manifold: Manifold, floor: Floor, floors: _Floors) -> None:
    """If a triangle close by lies in the floor's plane, and the part is on that plane, add it."""
    convex = scratch(Convex)
    face = scratch(Convex)
    parts = scratch(Parts)
    tolerance = state.pairs[manifold.pair].tolerance
    _begin(state, manifold, convex, parts)
    while next_part(state.geometry, parts, 1.0, face):
        if (
            dot(face.half, floor.up) > FLUSH
            and abs(dot(face.position - floor.point, face.half)) <= SEAM_SHARE * tolerance
        ):
            if separation_along(state.geometry, face, convex, face.half) > -tolerance:
                floors.planes[floors.count] = Floor(face.half, face.position)
                floors.count += 1
            return


@helper
def _find_floors(state: State, first: int, floors: _Floors) -> None:
    slot = state.pairs[state.manifolds[first].pair].ends[1].body
    floors.count, index = 0, next_floor(state, slot, first, 0)
    while index and floors.count < _MOST_FLOORS:
        floor, new = floor_of(state, state.manifolds[index], slot), True
        for known in range(floors.count):
            new &= dot(floors.planes[known].up, floor.up) <= FLUSH
        if new and _hides_a_cluster(state, first, slot, floor) and is_firm(state, index, slot):
            _add_if_shared(state, state.manifolds[first], floor, floors)
        index = next_floor(state, slot, first, index)


@kernel
def smooth_mesh_seams(state: State, start: int, stop: int) -> None:
    floors = scratch(_Floors)
    for index in range(start, stop):
        job = state.narrow_phase.jobs[index]
        if job.is_marked:
            _find_floors(state, job.manifold, floors)
            if floors.count:
                _find_manifolds(state, job.manifold, floors)
