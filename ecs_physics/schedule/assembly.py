"""Turns a list of stages and systems into a program for the driver."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.tables import layout_of
from ecs_physics.schedule.driver import (
    ASSIGN,
    CALL_PYTHON,
    CALL_SYSTEM,
    END_STAGE,
    ENTER_SYSTEM,
    JUMP_UNLESS,
    RUN,
    RUN_BY_COLOUR,
    START_OVER,
    Driver,
    Instruction,
)
from ecs_physics.schedule.probes import (
    ALWAYS,
    AllOf,
    Condition,
    ConditionLike,
    Greater,
    Number,
    condition,
    number,
    unless,
)
from ecs_physics.schedule.stage import Assign, If, Operation, Pass, Stage, While

_NEVER_SHARED = 2**31 - 1  # a grain
_ZERO = Number()


class Step(NamedTuple):
    """An instruction, with what it came from. Jumps are relative, so a stage is assembled once for all worlds."""

    operation: int
    argument: int = 0
    first: Number = _ZERO
    second: Number = _ZERO
    source: Any = None


def _jump(distance: int) -> Step:
    return Step(JUMP_UNLESS, distance)


def _test(test: Condition, beyond: int) -> list[Step]:
    """Steps that go on if it holds, and else skip the `beyond` steps that follow them."""
    if isinstance(test, Greater):
        return [Step(JUMP_UNLESS, beyond + 1, test.first, test.second)]
    if not test.parts:
        return [] if isinstance(test, AllOf) else [_jump(beyond + 1)]
    steps = _test(test.parts[-1], beyond)
    for part in reversed(test.parts[:-1]):
        steps = (
            _test(part, len(steps) + beyond) if isinstance(test, AllOf) else _test(unless(part), len(steps))
        ) + steps
    return steps


def _guarded(test: ConditionLike, body: list[Step]) -> list[Step]:
    return _test(condition(test), len(body)) + body


def _assemble(operation: Operation) -> list[Step]:
    if isinstance(operation, Assign):
        return [Step(ASSIGN, 0, number(operation.target), number(operation.value))]
    if isinstance(operation, If):
        otherwise = _assemble_all(operation.otherwise)
        then = _assemble_all(operation.then) + [_jump(len(otherwise) + 1)] * bool(otherwise)
        return _guarded(operation.condition, then) + otherwise
    if isinstance(operation, While):
        body = _assemble_all(operation.body)
        steps = _test(condition(operation.condition), len(body) + 1) + body
        return [*steps, _jump(-len(steps))]
    if operation.colours is None:
        kind, (first, second) = RUN, operation.over
    else:
        kind, first, second = RUN_BY_COLOUR, operation.colours.address, operation.colours.count
    return _guarded(operation.when, [Step(kind, operation.argument, number(first), number(second), operation)])


def _assemble_all(operations: Sequence[Operation]) -> list[Step]:
    return [step for operation in operations for step in _assemble(operation)]


def _rows(steps: Sequence[Step]) -> NDArray[Any]:
    def row(step: Step) -> tuple[Any, ...]:
        grain = (step.source.grain if isinstance(step.source, Pass) else 0) or _NEVER_SHARED
        operands = ((each.offset, each.mask, each.constant) for each in (step.first, step.second))
        return step.operation, grain, 0, step.argument, *operands

    return np.array([row(step) for step in steps], layout_of(Instruction).dtype)


@functools.lru_cache(256)
def _assemble_stage(stage: Stage) -> tuple[list[Step], NDArray[Any]]:
    steps = _guarded(stage.when, [*_assemble_all(stage.operations), Step(END_STAGE)])
    return steps, _rows(steps)


class Program:
    """Built from front to back."""

    def __init__(self) -> None:
        self.sources: list[Any] = []
        """For each instruction, the pass or the system that it calls."""
        self._pieces: list[bytes] = []

    def __len__(self) -> int:
        return len(self.sources)

    def add(self, operation: int, argument: int = 0, source: Any = None, when: ConditionLike = ALWAYS) -> None:
        steps = _guarded(when, [Step(operation, argument, source=source)])
        self._extend(steps, _rows(steps))

    def add_stage(self, stage: Stage, line: int) -> None:
        steps, rows = _assemble_stage(stage)
        rows = rows.copy()
        rows["argument"][-1] = line
        self._extend(steps, rows)

    def add_system(self, system: Any, catching_up: Stage | None, line: int) -> None:
        """With a stage to follow it, which is skipped whenever the system is."""
        self.add(CALL_SYSTEM, 1 + (len(_assemble_stage(catching_up)[0]) if catching_up else 0), system)
        if catching_up:
            self.add_stage(catching_up, line)

    def add_compiled(self, system: Any, own_line: int, catching_up: Stage | None, line: int, first: bool) -> None:
        """It comes back to Python only if it has left something to do there. `first` is before all stages."""
        run = system.probe
        after: list[Step] = [] if first else [Step(START_OVER)]
        if catching_up:
            after = _guarded(catching_up.when, [*_assemble_all(catching_up.operations), Step(END_STAGE, line)])
        steps = _assemble_all(system.operations(moved=catching_up is not None))
        steps += _guarded(unless(run.needs_python), [Step(END_STAGE, own_line)])  # or else Python notes the line
        steps += _guarded(run.needs_python, [Step(CALL_PYTHON, len(steps) + 1, source=system)])  # how far back it began
        steps += _guarded(run.disturbed, after)
        if not system.is_rule:  # which is never muted, as starting over finds its contacts anew
            steps.insert(0, Step(ENTER_SYSTEM, len(steps) + 1))
        self._extend(steps, _rows(steps))

    def _extend(self, steps: list[Step], rows: NDArray[Any]) -> None:
        self.sources += [step.source for step in steps]
        self._pieces.append(rows.tobytes())

    def load_into(self, driver: Driver) -> None:
        driver.program.count = 0
        driver.program.extend(np.frombuffer(b"".join(self._pieces), driver.program.data.dtype))
        self.link(driver)

    def link(self, driver: Driver) -> None:
        """Write in the address of each kernel that is loaded."""
        driver.program.used["entry"] = [each.kernel.address if isinstance(each, Pass) else 0 for each in self.sources]
