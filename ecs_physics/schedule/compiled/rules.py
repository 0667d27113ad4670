"""Contact rules: compiled systems that are called for each contact of their entities, and change nothing else."""

import math
from typing import Any

from ecs_physics.ecs.state import State
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set
from ecs_physics.kernel.maths import ONES
from ecs_physics.kernel.tables import address_of, at, has_room, push, scratch
from ecs_physics.schedule.compiled.building import Loop
from ecs_physics.schedule.compiled.declaring import Declaration
from ecs_physics.schedule.compiled.passes import begin_draft, find_match
from ecs_physics.schedule.compiled.pending import make_change
from ecs_physics.schedule.compiled.primitives import attempt
from ecs_physics.schedule.compiled.rows import Call, Draft, Run
from ecs_physics.schedule.compiled.running import CompiledSystem
from ecs_physics.schedule.stage import Operation, Pass
from ecs_physics.validation.checks import BadTypeError

_NOT_FOR_RULES = frozenset(("apply_force", "apply_torque", "apply_impulse", "events"))
_UNSET = ONES * math.nan


@helper
def _begin_call(run: Run, call: Call, match: int, manifold: int, side: int) -> None:
    call.draft, call.side = begin_draft(run, match, peek(run.slots + 8 * match)), side
    change = call.change
    change.manifold, change.drops = manifold, False
    change.friction = change.restitution = math.nan
    change.conveyor = _UNSET


@helper
def _end_call(run: Run, call: Call, match: int) -> None:
    change = call.change
    if at(call.draft, Draft).failure:
        run.failed, run.chosen.count = True, 0
        push(run.chosen, match)
    elif change.drops or is_set(change.friction) or is_set(change.restitution) or is_set(change.conveyor.x):
        run.repeat |= not has_room(run.changes, 1)
        if not run.repeat:
            kept = run.changes[run.changes.count]
            kept.manifold, kept.drops, kept.conveyor = change.manifold, change.drops, change.conveyor
            kept.friction, kept.restitution = change.friction, change.restitution
            run.changes.count += 1


@helper
def _commit(state: State, run: Run) -> None:
    run.repeat |= run.cramped
    run.needs_python = run.repeat or run.failed
    for index in range(0 if run.needs_python else run.changes.count):
        make_change(state, run.changes[index])


def _rule_loop() -> Any:
    def run_rule(state: State, start: int, stop: int, run: Run) -> None:
        """It goes through the awake pairs, since the level may have any number of sleeping ones."""
        call = scratch(Call)
        call.run, call.block = address_of(run), 0
        run.failed = run.cramped = run.repeat = False
        run.changes.count, state.features.waivers = 0, True
        for end in range(2 * state.active_pairs.count):
            pair, side = state.pairs[state.active_pairs[end >> 1]], end & 1
            slot = pair.ends[side].body
            match = find_match(state, run, slot) if pair.points and not pair.joint else -1
            index = pair.manifold if match >= 0 else 0
            while index and not run.failed:
                if state.manifolds[index].count:
                    _begin_call(run, call, match, index, side)
                    attempt(state, call, slot)
                    _end_call(run, call, match)
                index = state.manifolds[index].next
        _commit(state, run)

    return run_rule


class ContactRule(CompiledSystem):
    is_rule = True
    _loop: Loop = staticmethod(_rule_loop)

    def __init__(self, function: Any, declaration: Declaration, name: str, store: Store) -> None:
        super().__init__(function, declaration, name, store)
        self.run.awake_only = True  # so that `chosen` can name the call that failed

    def _check_names(self, names: set[str]) -> None:
        if used := sorted(names & _NOT_FOR_RULES):
            cause = f"the contact rule {self.name!r} uses {used[0]}, which only a system can"
            raise BadTypeError(f"{cause}: a rule changes nothing but its contact, and runs before this step's events")

    def _calling(self, argument: int) -> list[Operation]:
        return [Pass(self._kernel, argument=argument)]

    def refresh(self) -> int:
        super().refresh()
        return 0  # it runs on one thread
