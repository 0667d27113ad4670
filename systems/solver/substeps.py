"""The order of the passes in a step's substeps. It calls them by address, so each is compiled once and apart."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.tables import Table
from ecs_physics.kernel.thread_pool import share
from ecs_physics.systems.solver.bodies import ACCELERATE, ACCELERATE_AND_WARM, MOVE
from ecs_physics.systems.solver.contacts.sweeps import FIRST_WARM_START, LAST_RELAX, RELAX, SOLVE, WARM_START
from ecs_physics.tuning import BODY_BLOCK, WIDE_BLOCK


@helper
def _by_colour(state: State, entry: int, ends: Table[int], kind: int) -> int:
    """The bundles of one colour are independent of each other, so threads can share them."""
    failed, start = 0, 0
    for colour in range(ends.count if entry else 0):
        if state.pool.worker_count > 1 or colour == ends.count - 1:
            failed |= share(state.pool, entry, start, ends[colour], WIDE_BLOCK, kind)
            start = ends[colour]
    return failed


@helper
def _sweep(state: State, contacts: int, joints: int, chains: int, kind: int) -> int:
    failed = call(chains, state, kind) if chains else 0
    failed |= _by_colour(state, joints, state.joint_solver.buffer.colour_ends, kind)
    return failed | _by_colour(state, contacts, state.solver.buffer.colour_ends, kind)


@kernel
def run_substeps(state: State, integrate: int, contacts: int, joints: int, chains: int) -> int:
    """The arguments are the addresses of the passes; 0 for one that has nothing to do."""
    failed = 0
    for left in range(state.settings.substeps, 0, -1):
        first = left == state.settings.substeps
        if joints or first:
            failed |= share(state.pool, integrate, 1, state.awake.count, BODY_BLOCK, ACCELERATE)
            failed |= _sweep(state, contacts, joints, chains, select(first, FIRST_WARM_START, WARM_START))
        else:
            failed |= share(state.pool, integrate, 1, state.awake.count, BODY_BLOCK, ACCELERATE_AND_WARM)
        for _ in range(state.settings.iterations):
            failed |= _sweep(state, contacts, joints, chains, SOLVE)
        failed |= share(state.pool, integrate, 1, state.awake.count, BODY_BLOCK, MOVE)
        failed |= _sweep(state, contacts, joints, chains, select(left == 1, LAST_RELAX, RELAX))
    return failed
