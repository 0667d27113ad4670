"""Sequential impulses in soft substeps, a bundle of SIMD lanes at a time.

The scheme follows Erin Catto's Box3D: collide once; then in each substep accelerate, warm start, solve with soft
push-out, move, and relax. `colouring` puts manifolds that share no body side by side, `bundles` moves them into
lanes and back, `sweeps` solves them, `bodies` integrates, and `bounce` adds restitution.
"""

from ecs_physics.components.state import State, grow_wanted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.systems.areas.effects import apply_areas
from ecs_physics.systems.pairs import reserve_events
from ecs_physics.systems.setup import load_rest
from ecs_physics.systems.solver.bodies import store_bodies
from ecs_physics.systems.solver.bounce import bounce
from ecs_physics.systems.solver.bundles import prepare_bundles, store_bundles
from ecs_physics.systems.solver.colouring import colour_manifolds
from ecs_physics.systems.solver.joint_bundles import colour_joints, prepare_joints, store_joints
from ecs_physics.systems.solver.joint_sweeps import run_substeps_with_joints
from ecs_physics.systems.solver.sweeps import run_substeps
from ecs_physics.systems.stage import Features, Stage, anything_awake


def _solve_with_joints(state: State) -> None:
    while (bundles := colour_joints(state)) < 0:
        grow_wanted(state)
    prepare_joints(state, 0, bundles)
    run_substeps_with_joints(state)
    reserve_events(state)
    store_joints(state)


def _run(state: State) -> None:
    load_rest(state)
    if state.counts.areas:
        apply_areas(state, 1, state.awake.count)
    bundles = state.counts.contacts = state.solver.bundles.count = 0
    if state.active_pairs.count:
        while (bundles := colour_manifolds(state)) < 0:
            grow_wanted(state)
    bounces = bundles and prepare_bundles(state, 0, bundles)
    if state.counts.joints and state.active_pairs.count:
        _solve_with_joints(state)
    else:
        run_substeps(state)
    if bounces:
        bounce(state)
    if bundles:
        store_bundles(state, 0, bundles)
    state.counts.fast = bool(store_bodies(state, 1, state.awake.count))
    state.solver.loaded = 1


def _kernels(features: Features) -> list[Kernel[...]]:
    kernels: list[Kernel[...]] = [run_substeps, store_bodies] if features.moves else []
    if features.moves and features.joints:
        kernels += [run_substeps_with_joints, prepare_joints, colour_joints, store_joints]
    if features.moves and features.areas:
        kernels.append(apply_areas)
    if features.dynamic_kinds or (features.moves and features.joints):
        kernels += [prepare_bundles, colour_manifolds, store_bundles, *([bounce] if features.bounces else [])]
    return kernels


STAGE = Stage(
    "solver",
    _run,
    has_work=anything_awake,
    kernels=_kernels,
    reads="geometry colliders masses rigid_bodies teams areas entities awake pairs active_pairs",
    writes="joint_solver joints links entities edited underived events solver manifolds transforms velocities bodies "
    "graph forces clip_bounds moved unindexed",
)
