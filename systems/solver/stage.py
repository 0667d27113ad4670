"""The solver stage."""

from ecs_physics.ecs.state import State, grow_wanted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.systems.areas.effects import apply_areas
from ecs_physics.systems.pairs import reserve_events
from ecs_physics.systems.setup import load_rest
from ecs_physics.systems.solver.articulations import find_chains, store_chains, sweep_chains
from ecs_physics.systems.solver.bodies import integrate, store_bodies
from ecs_physics.systems.solver.colouring import colour_manifolds
from ecs_physics.systems.solver.contacts.prepare import store_bounced
from ecs_physics.systems.solver.contacts.restitution import bounce
from ecs_physics.systems.solver.contacts.sweeps import sweep_contacts
from ecs_physics.systems.solver.joints.prepare import break_joints, colour_joints, place_joints
from ecs_physics.systems.solver.joints.sweeps import sweep_joints
from ecs_physics.systems.solver.substeps import run_substeps
from ecs_physics.systems.stage import Features, Stage, anything_awake
from ecs_physics.tuning import BODY_BLOCK, PAIR_BLOCK, WIDE_BLOCK


def _colour(kernel: Kernel[[State]], state: State) -> int:
    while (bundles := kernel(state)) < 0:
        grow_wanted(state)
    return bundles


def _prepare_joints(state: State) -> tuple[int, int]:
    """Returns the number of bundles and of hard chains."""
    solver = state.joint_solver
    pairs = state.joint_pairs.count
    chains = 0
    state.share(place_joints, 0, pairs, PAIR_BLOCK)
    bundles = _colour(colour_joints, state)
    if solver.chain_starts.count:
        solver.chain_ends.reserve(solver.chain_starts.count)
        solver.chained.reserve(state.solver.entries.count)
        chains = find_chains(state)
    return bundles, chains


def _finish_joints(state: State, chains: int) -> None:
    if chains:
        store_chains(state)
    if chains or state.joint_solver.overloaded:
        state.joint_solver.overloaded = False
        reserve_events(state)
        break_joints(state)


def _run(state: State) -> None:
    load_rest(state)
    bodies, pairs = state.awake.count, state.active_pairs.count
    if state.counts.areas:
        apply_areas(state, 1, bodies)
    joints, chains = _prepare_joints(state) if pairs and state.joint_pairs.count else (0, 0)
    contacts = state.counts.contacts = state.solver.buffer.starts.count = 0
    if pairs and state.near_pairs.count:
        contacts = _colour(colour_manifolds, state)
    state.workers.wake()
    sweeps = contacts and sweep_contacts.ready(), joints and sweep_joints.ready(), chains and sweep_chains.ready()
    run_substeps(state, integrate.ready(), *sweeps)
    if joints:
        _finish_joints(state, chains)
    if state.solver.bounces:
        state.solver.bounces = False
        bounce(state)
        state.share(store_bounced, 0, contacts, WIDE_BLOCK)
    state.counts.fast = bool(state.share(store_bodies, 1, bodies, BODY_BLOCK))
    state.solver.loaded = 1


def _kernels(features: Features) -> list[Kernel[...]]:
    kernels: list[Kernel[...]] = [integrate, store_bodies, run_substeps] if features.moves else []
    if features.moves and features.joints:
        kernels += [sweep_joints, colour_joints, place_joints, break_joints]
        kernels += [sweep_chains, find_chains, store_chains]
    if features.moves and features.areas:
        kernels.append(apply_areas)
    if features.dynamic_kinds:
        kernels += [sweep_contacts, colour_manifolds]
    return kernels + [bounce, store_bounced] * (features.bounces and bool(features.dynamic_kinds))


STAGE = Stage(
    "solver",
    _run,
    has_work=anything_awake,
    kernels=_kernels,
    reads="geometry colliders masses rigid_bodies targets teams areas entities awake pairs active_pairs near_pairs "
    "joint_pairs",
    writes="joint_solver joints links articulations entities edited underived events solver manifolds transforms "
    "velocities bodies graph forces clip_bounds moved unindexed",
)
