"""What kernels do for an edit and know of one, and what they do for a force that a system gives."""

from typing import Annotated

from ecs_physics.ecs.state import REBUILD, SLEEP, UNDERIVED, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Spatial
from ecs_physics.kernel.tables import Row, Table, push


@helper
def touch(state: State, slot: int, edit: int) -> None:
    """Note an edit, for the next step to catch up with."""
    entity = state.entities[slot]
    if edit:
        if not entity.edits:
            push(state.edited, slot)
        if edit & REBUILD and not entity.edits & UNDERIVED:
            push(state.underived, slot)
        entity.edits = entity.edits & ~SLEEP | edit | (UNDERIVED if edit & REBUILD else 0)


@helper
def is_awake(state: State, slot: int) -> bool:
    """Whether it takes part in the step, or has been edited since the last."""
    edits = state.entities[slot].edits
    return not edits & SLEEP and (edits | state.bodies[slot].row) != 0


class _LoadBefore(Row):
    slot: int
    once: Spatial


class LoadLog(Row):
    """The loads that systems have added to before a step's move, to be taken back if that step is abandoned."""

    step: Long
    entries: Annotated[Table[_LoadBefore], Role.SCRATCH]

    def clear(self) -> None:
        self.entries.count = 0


@helper
def log_load(state: State, log: LoadLog, slot: int) -> None:
    """There must be room."""
    if log.step != state.clock.step_count:
        log.step, log.entries.count = state.clock.step_count, 0
    entry = log.entries[log.entries.count]
    entry.slot, entry.once = slot, state.forces[slot].once
    log.entries.count += 1
