"""Keeps each active pair's manifolds true.

`recycling` finds the pairs that have moved too far to keep theirs, and `queueing` makes a job of each two convex parts
that may touch. `manifolds` has one kernel for each class of shape pair, which does the jobs of that class, and
`meshes` one for triangle meshes. `seams` then mends the contacts at the joints between flush static colliders,
by the floors that `internal_edges` finds a body to lie on. `filters` drops what children's layers and one-way colliders
let through, and `surfaces` mixes friction and restitution.
"""

from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import WITH_MESH, WITH_PLANE
from ecs_physics.geometry.shapes.baked import COMPOUND
from ecs_physics.kernel.jit import Kernel
from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import Assign, Operation, Pass, Stage, While
from ecs_physics.systems.broad_phase import check_pair_count
from ecs_physics.systems.narrow_phase import rows  # noqa: F401 (it declares `state.narrow_phase`)
from ecs_physics.systems.narrow_phase.filters import filter_manifolds
from ecs_physics.systems.narrow_phase.internal_edges import link_floors
from ecs_physics.systems.narrow_phase.manifolds import METHODS
from ecs_physics.systems.narrow_phase.meshes import mesh_manifolds, smooth_mesh_seams
from ecs_physics.systems.narrow_phase.queueing import queue_jobs
from ecs_physics.systems.narrow_phase.recycling import recycle_pairs, sum_up_pairs
from ecs_physics.systems.narrow_phase.seams import find_seams, smooth_seams
from ecs_physics.systems.narrow_phase.surfaces import apply_materials
from ecs_physics.systems.reshaping.burial import FIND_BURIED
from ecs_physics.tuning import JOB_BLOCK, PAIR_BLOCK

_WORK = STATE.narrow_phase
_CONVEX_JOBS = _WORK.starts[WITH_PLANE + 1], _WORK.starts[WITH_MESH]
_MESH_JOBS = _WORK.starts[WITH_MESH], _WORK.jobs.count


def _check_manifolds(state: State) -> None:
    """Two compounds on one spot need a manifold for every two of their parts, so those count as pairs too."""
    if not state.counts.free_manifold:
        check_pair_count(state, state.manifolds.count - 1)


def _jobs_of(method: int, kernel: Kernel[...], grain: int) -> Pass:
    start, stop = _WORK.starts[method], _WORK.starts[method + 1]
    return Pass(kernel, (start, stop), grain, when=stop > start, needs=STATE.features.methods & 1 << method)


_REFRESHED = 0, _WORK.refreshed.count
_FIRST_FILTER, _FINAL_FILTER = (
    Pass(filter_manifolds, _REFRESHED, PAIR_BLOCK, argument=is_final, when=STATE.features.filters)
    for is_final in (0, 1)
)
_ROUND: list[Operation] = [
    *(
        Assign(each, 0)
        for each in (_WORK.queued.count, _WORK.refreshed.count, _WORK.stale, _WORK.at_rim, _WORK.at_seam)
    ),
    Pass(queue_jobs, (0, STATE.active_pairs.count), check_growth=_check_manifolds),
    *(_jobs_of(method, kernel, 4 * JOB_BLOCK) for method, kernel in enumerate(METHODS)),
    _jobs_of(WITH_MESH, mesh_manifolds, JOB_BLOCK),
    _FIRST_FILTER,  # before the seams too, as what is passed through is no floor
    Pass(link_floors, when=STATE.geometry.has_many_parts, needs=STATE.features.dynamic_kinds & 1 << COMPOUND),
    Pass(smooth_mesh_seams, _MESH_JOBS, when=_WORK.at_rim, needs=STATE.features.methods & 1 << WITH_MESH),
    Pass(find_seams, _CONVEX_JOBS, PAIR_BLOCK),
    Pass(smooth_seams, _CONVEX_JOBS, PAIR_BLOCK, when=_WORK.at_seam),
    _FINAL_FILTER,
    Pass(apply_materials, _REFRESHED, PAIR_BLOCK, when=STATE.features.materials),
    Pass(sum_up_pairs, _REFRESHED, PAIR_BLOCK),
    Assign(_WORK.rounds, _WORK.rounds + 1),
]
STAGE = Stage(
    "narrow_phase",
    [
        FIND_BURIED,
        Assign(_WORK.stale, 0),
        Assign(_WORK.rounds, 0),
        Pass(recycle_pairs, (0, STATE.active_pairs.count), PAIR_BLOCK),
        While(_WORK.stale, _ROUND),  # again if a mesh has more clusters of contact points than it was given manifolds
    ],
    when=all_of(STATE.features.methods, STATE.active_pairs.count),
)
