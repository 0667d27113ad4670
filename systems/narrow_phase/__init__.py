"""Keeps each active pair's manifolds true.

`review` finds the pairs that have moved too far to keep theirs, and queues a job for each two convex parts that
may touch. `manifolds` has one kernel for each class of shape pair, which does the jobs of that class, and
`meshes` one for triangle meshes. `seams` then mends the contacts at the joints between flush static colliders,
by the `floors` that a body lies on.
"""

from itertools import product

from ecs_physics.ecs.state import State, grow_wanted
from ecs_physics.geometry.collision.collide import WITH_MESH, method_for
from ecs_physics.geometry.shapes.baked import MESH, SPHERE, TRIANGLE
from ecs_physics.kernel.jit import Kernel
from ecs_physics.systems.broad_phase import check_room
from ecs_physics.systems.narrow_phase.manifolds import METHODS
from ecs_physics.systems.narrow_phase.meshes import mesh_manifolds, smooth_mesh_seams
from ecs_physics.systems.narrow_phase.recycling import queue_jobs, recycle_pairs, sum_up_pairs
from ecs_physics.systems.narrow_phase.seams import find_seams, smooth_seams
from ecs_physics.systems.stage import Features, Stage
from ecs_physics.tuning import JOB_BLOCK, PAIR_BLOCK


def _queue(state: State, active: int) -> None:
    """Two compounds on one spot need a manifold for every two of their parts, so those count as pairs too."""
    done = 0
    while (done := queue_jobs(state, done)) < active:
        if not state.counts.free_manifold:
            check_room(state, state.manifolds.count - 1)
        grow_wanted(state)


def _run(state: State) -> None:
    active = state.active_pairs.count
    stale = state.share(recycle_pairs, 0, active, PAIR_BLOCK)
    while stale:
        state.jobs.count = state.refreshed.count = state.counts.methods = 0
        state.refreshed.reserve(active)
        _queue(state, active)
        methods, jobs = state.counts.methods, state.jobs.count
        for method, kernel in enumerate(METHODS):
            if methods >> method & 1:
                state.share(kernel, 0, jobs, 4 * JOB_BLOCK)
        if methods >> WITH_MESH & 1 and state.share(mesh_manifolds, 0, jobs, JOB_BLOCK):
            smooth_mesh_seams(state)
        state.seams.reserve(jobs)
        if find_seams(state):
            smooth_seams(state)
        stale = state.share(sum_up_pairs, 0, state.refreshed.count, PAIR_BLOCK)


def _kernels(features: Features) -> list[Kernel[...]]:
    methods = {
        WITH_MESH if other == MESH else method_for(*sorted((moving, other)))
        for moving, other in product(range(SPHERE, TRIANGLE), (*range(TRIANGLE), MESH))
        if features.dynamic_kinds >> moving & features.kinds >> other & 1
    }
    kernels: list[Kernel[...]] = [smooth_mesh_seams, mesh_manifolds] if WITH_MESH in methods else []
    kernels += [METHODS[method] for method in sorted(methods - {WITH_MESH}, reverse=True)]
    if methods:
        kernels += [smooth_seams, find_seams, queue_jobs, recycle_pairs, sum_up_pairs]
    return kernels


STAGE = Stage(
    "narrow_phase",
    _run,
    has_work=lambda state: state.active_pairs.count,
    kernels=_kernels,
    reads="geometry transforms colliders bodies clip_bounds graph active_pairs",
    writes="pairs manifolds jobs refreshed seams",
)
