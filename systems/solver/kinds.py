"""The table of constraint kinds. The stages are built from it, and name no kind themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.jit import Kernel
from ecs_physics.schedule.probes import ALWAYS, ConditionLike
from ecs_physics.schedule.stage import Operation, Pass

WARM_START, SOLVE, RELAX = range(3)
"""For a kind that does its three sweeps in one kernel, and tells them apart by the pass's argument."""
Operations = Sequence[Operation]


@dataclass(frozen=True, eq=False, kw_only=True)
class ConstraintKind:
    """What one kind of constraint does at each point of a step, in the order of those points."""

    name: str
    order: int
    """Lower kinds prepare and sweep first, so higher ones have the last word. Contacts have 100."""
    used: ConditionLike
    """Whether the world has any. If it has never had, the kind compiles nothing and costs nothing."""

    update: Operations = ()
    """In `edits`: catch up with the entities in `state.edited`."""
    link: Operations = ()
    """In `islands`: `hold_together` the bodies that must sleep and wake as one."""
    prepare: Operations = ()
    """Once the awake bodies are in the solver's rows."""
    active: ConditionLike = ALWAYS
    """Whether `prepare` found any to solve. If not, all that follows is skipped."""

    # In each substep. `state.solver.substep` counts them from 0.
    before_accelerate: Operations = ()
    warm_start: Operations = ()
    solve: Operations = ()
    """With the bias that corrects positions; as many times as the setting `iterations` says."""
    before_move: Operations = ()
    after_move: Operations = ()
    relax: Operations = ()
    """Without that bias, to take back the speed that it added."""

    store: Operations = ()
    """After the substeps, and before the bodies go back into their components."""
    frozen_jacobians: bool = False
    """True if a warm start would only repeat what the bodies got in the last substep. That spares it a sweep."""


KINDS: list[ConstraintKind] = []


def register_kind(kind: ConstraintKind) -> ConstraintKind:
    """Worlds that exist take it up at their next spawn or added component."""
    if any(other.name == kind.name for other in KINDS):
        raise ValueError(f"a kind of constraint is named {kind.name!r} already")
    KINDS.append(kind)
    return kind


def sweep_passes(kernel: Kernel[...], **options: Any) -> dict[str, Any]:
    """The three sweeps of a kind that has one kernel for them. The options are those of a `Pass`."""
    arguments = {"warm_start": WARM_START, "solve": SOLVE, "relax": RELAX}
    return {name: [Pass(kernel, argument=argument, **options)] for name, argument in arguments.items()}


@inlined
def is_first_substep(state: State) -> bool:
    return state.solver.substep == 0


@inlined
def is_last_substep(state: State) -> bool:
    return state.solver.substep == state.settings.substeps - 1
