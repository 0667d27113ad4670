"""The solver stage: the substep loop, with the passes of each kind of constraint at their points in it."""

from collections.abc import Sequence

from ecs_physics.schedule.probes import STATE, all_of, any_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, AWAKE_ROWS, Assign, If, Operation, Pass, Stage, repeat
from ecs_physics.systems.areas.effects import apply_areas
from ecs_physics.systems.characters.bearing import bear_characters
from ecs_physics.systems.setup import LOAD_NEWCOMERS
from ecs_physics.systems.solver.bodies import ACCELERATE, ACCELERATE_AND_WARM, MOVE, integrate, store_bodies
from ecs_physics.systems.solver.kinds import ConstraintKind
from ecs_physics.tuning import BODY_BLOCK

_SOLVER = STATE.solver


def _integrate(what: int) -> Pass:
    return Pass(integrate, AWAKE_ROWS, BODY_BLOCK, argument=what)


def stage(kinds: Sequence[ConstraintKind]) -> Stage:
    active = {kind: all_of(kind.used, kind.active) for kind in sorted(kinds, key=lambda kind: (kind.order, kind.name))}

    def each(point: str) -> list[Operation]:
        return [If(when, getattr(kind, point)) for kind, when in active.items() if getattr(kind, point)]

    warm_start = any_of(_SOLVER.substep < 1, *(when for kind, when in active.items() if not kind.frozen_jacobians))
    substep = [
        *each("before_accelerate"),
        If(warm_start, [_integrate(ACCELERATE), *each("warm_start")], otherwise=[_integrate(ACCELERATE_AND_WARM)]),
        *repeat(_SOLVER.iteration, STATE.settings.iterations, each("solve")),
        *each("before_move"),
        _integrate(MOVE),
        *each("after_move"),
        *each("relax"),
    ]
    operations = [
        LOAD_NEWCOMERS,
        Pass(bear_characters, (1, STATE.characters.rows.count), when=STATE.characters.ever_used),
        Pass(apply_areas, AWAKE_ROWS, when=STATE.areas.ever_used),
        *(If(kind.used, kind.prepare) for kind in active if kind.prepare),
        *repeat(_SOLVER.substep, STATE.settings.substeps, substep),
        *each("store"),
        Assign(STATE.counts.fast, 0),
        Pass(store_bodies, AWAKE_ROWS, BODY_BLOCK),
        Assign(_SOLVER.loaded, 1),
        Assign(_SOLVER.solved, STATE.awake.count),
    ]
    return Stage("solver", operations, when=all_of(STATE.features.moves, ANYTHING_AWAKE), moves=True)
