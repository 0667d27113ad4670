"""Keeps each active pair's manifolds true.

`review` finds the pairs that have moved too far to keep theirs, and queues a job for each two convex parts that
may touch. `manifolds` has one kernel for each class of shape pair, which does the jobs of that class.
"""

from itertools import product

from ecs_physics.components.state import State
from ecs_physics.geometry.baked import COMPOUND
from ecs_physics.geometry.collide import method_for
from ecs_physics.kernel.jit import Kernel
from ecs_physics.systems.narrow_phase.manifolds import METHODS
from ecs_physics.systems.narrow_phase.review import queue_jobs, review_pairs, sum_up_pairs
from ecs_physics.systems.stage import Features, Stage, run_growing


def _run(state: State) -> None:
    active = state.active_pairs.count
    if not review_pairs(state, 0, active):
        return
    state.jobs.count = state.refreshed.count = state.counts.methods = 0
    state.refreshed.reserve(active)
    run_growing(queue_jobs, state, active)
    methods, jobs = state.counts.methods, state.jobs.count
    for method, kernel in enumerate(METHODS):
        if methods >> method & 1:
            kernel(state, 0, jobs)
    sum_up_pairs(state, 0, state.refreshed.count)


def _kernels(features: Features) -> list[Kernel[...]]:
    meeting = [
        sorted(kinds)
        for kinds in product(range(COMPOUND), repeat=2)
        if features.dynamic_kinds >> kinds[0] & features.kinds >> kinds[1] & 1
    ]
    methods = [METHODS[method] for method in sorted({method_for(*kinds) for kinds in meeting}, reverse=True)]
    return [*methods, queue_jobs, review_pairs, sum_up_pairs] if methods else []


STAGE = Stage(
    "narrow_phase",
    _run,
    has_work=lambda state: state.active_pairs.count,
    kernels=_kernels,
    reads="geometry transforms colliders bodies clip_bounds active_pairs",
    writes="pairs manifolds jobs refreshed",
)
