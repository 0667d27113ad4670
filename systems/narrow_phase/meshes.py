"""Finds the manifolds between a mesh, which is always A, and one convex part of B.

Points from triangles with like normals form a cluster, and each cluster is one manifold. A job that finds more
clusters than it was given manifolds says so, and is done again with more.
"""

from typing import Annotated

from ecs_physics.components.contacts import Anchors, Manifold
from ecs_physics.components.motion import pose_of
from ecs_physics.components.state import State
from ecs_physics.geometry.baked import shape_bounds
from ecs_physics.geometry.casts import advance_to_touch
from ecs_physics.geometry.collide import WITH_MESH, gap_along, measure
from ecs_physics.geometry.convex import MOST_POINTS, Convex, set_convex
from ecs_physics.geometry.parts import Parts, begin_parts, next_part
from ecs_physics.geometry.patch import MOST_CONTACT_POINTS, Patch, keep_best_four
from ecs_physics.geometry.triangles import add_triangle_points
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import lowest_bit, minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, dot, grown
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.parts import contact_margin, part_of, relative_travel
from ecs_physics.systems.narrow_phase.storing import SAME_CONTACT, store_patch
from ecs_physics.systems.narrow_phase.surfaces import rolling_radius
from ecs_physics.tuning import FLAT_SHARE

MOST_CLUSTERS = 16
"""Beyond these, points join the cluster whose normal is nearest."""
_ALIKE = 0.9995  # cosine


class _Clusters(Row):
    """As the step begins, with the origin at B's centre."""

    count: int
    swept: bool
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
def _add_to_cluster(clusters: _Clusters, patch: Patch, moved: Vec3) -> None:
    """`moved` is how far B had been advanced when the patch was taken."""
    index, likeness = _nearest_cluster(clusters, patch.normal, -1)
    if likeness < _ALIKE and clusters.count < MOST_CLUSTERS:
        index, clusters.count = clusters.count, clusters.count + 1
        new = clusters.patches[index]
        new.count, new.separation, new.margin, new.flat = 0, HUGE, patch.margin, patch.flat
    cluster = clusters.patches[index]
    if cluster.count + MOST_CONTACT_POINTS > MOST_POINTS:
        keep_best_four(cluster)
    for k in range(patch.count):
        gap = patch.gaps[k] - dot(moved, patch.normal)
        cluster.points[cluster.count], cluster.gaps[cluster.count] = patch.points[k] - moved, gap
        cluster.count += 1
        if gap < cluster.separation:
            cluster.normal, cluster.separation = patch.normal, gap


@helper
def _find_clusters(state: State, manifold: Manifold, convex: Convex, clusters: _Clusters) -> None:
    pair, geometry, parts, face, patch = (
        state.pairs[manifold.pair],
        state.geometry,
        scratch(Parts),
        scratch(Convex),
        scratch(Patch),
    )
    mesh, a, b = pair.ends[0].body, state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
    shape, pose = part_of(state, pair.ends[1].body, manifold.part_b)
    pose, ground, travel = (
        Pose(pose.position - b.centre, pose.rotation),
        pose_of(state.transforms[mesh]),
        relative_travel(a, b),
    )
    set_convex(convex, geometry, shape, pose)
    patch.margin, patch.flat, clusters.count, clusters.swept = (
        contact_margin(pair, a, b),
        FLAT_SHARE * pair.tolerance,
        0,
        False,
    )
    near = grown(shape_bounds(geometry, geometry.shapes[shape], pose), patch.margin)
    begin_parts(
        geometry, parts, state.colliders[mesh].shape, Pose(ground.position - b.centre, ground.rotation), near, travel
    )
    while next_part(geometry, parts, 1.0, face):
        if gap_along(geometry, face, convex, face.half) + minimum(dot(travel, face.half), 0.0) > patch.margin:
            continue
        patch.normal = face.half
        done = advance_to_touch(geometry, face, convex, travel, patch, measure)
        add_triangle_points(geometry, parts, face, convex, travel, patch)
        convex.position, clusters.swept = pose.position, clusters.swept | (done > 0.0)
        if patch.count:
            _add_to_cluster(clusters, patch, travel * done)


@helper
def _find_manifolds(state: State, first: int) -> None:
    manifold, convex, clusters = state.manifolds[first], scratch(Convex), scratch(_Clusters)
    pair = state.pairs[manifold.pair]
    _find_clusters(state, manifold, convex, clusters)
    manifold.clusters = clusters.count
    if clusters.count > pair.clusters:
        return
    centres = Anchors(state.bodies[pair.ends[0].body].centre - state.bodies[pair.ends[1].body].centre, ZERO)
    empty = clusters.patches[MOST_CLUSTERS]
    empty.count, empty.normal, left, filled = 0, ZERO, (1 << clusters.count) - 1, 0
    for leftovers in range(2):  # first each manifold takes the cluster that it had before
        index = first
        for place in range(pair.clusters):
            manifold = state.manifolds[index]
            chosen, likeness = _nearest_cluster(clusters, manifold.normal, left)
            if not filled >> place & 1 and (leftovers or (manifold.count > 0 and likeness > SAME_CONTACT)):
                chosen = select(leftovers > 0, lowest_bit(left | 1 << MOST_CLUSTERS), chosen)
                keep_best_four(clusters.patches[chosen])
                store_patch(state, manifold, clusters.patches[chosen], centres, 0.0, rolling_radius(convex))
                manifold.slack = select(clusters.swept, 0.0, pair.tolerance)
                left, filled = left & ~(1 << chosen), filled | 1 << place
            index = manifold.next


@kernel
def mesh_manifolds(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        if state.jobs[index].method == WITH_MESH:
            _find_manifolds(state, state.jobs[index].manifold)
