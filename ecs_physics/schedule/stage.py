"""Stages as data: which kernels run, over what range, in blocks of what size, and when."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ecs_physics.ecs.state import State
from ecs_physics.kernel.access import Access, access_of
from ecs_physics.kernel.jit import Kernel
from ecs_physics.schedule.probes import (
    ALWAYS,
    STATE,
    Condition,
    ConditionLike,
    NumberLike,
    Probe,
    all_of,
    condition,
    number,
    numbers_in,
    unless,
)

ANYTHING_AWAKE = STATE.awake.count > 1
AWAKE_ROWS = 1, STATE.awake.count


@dataclass(frozen=True, eq=False)
class Pass:
    """One call of a kernel of `(state, start, stop, argument)`, of which it may leave out the last few.

    The kernel returns `None` or 0 when it is done, or `NO_ROOM` to be called again once its tables have grown.
    """

    kernel: Kernel[...]
    over: tuple[NumberLike, NumberLike] = (0, 0)
    grain: int = 0
    """If given, the items of the range are independent, and threads take so many at a time."""
    colours: Probe | None = None
    """In place of `over`: a list of where each colour ends. Only the items within one colour are independent."""
    argument: int = 0
    when: ConditionLike = ALWAYS
    needs: ConditionLike = ALWAYS
    """What a world must have for it to be worth compiling ahead, beyond what `when` says of its features."""
    check_growth: Callable[[State], None] | None = None
    """Called before its tables grow, and may refuse."""


@dataclass(frozen=True, eq=False)
class Assign:
    target: Probe
    value: NumberLike


@dataclass(frozen=True, eq=False)
class If:
    condition: ConditionLike
    then: Sequence["Operation"]
    otherwise: Sequence["Operation"] = ()


@dataclass(frozen=True, eq=False)
class While:
    condition: ConditionLike
    body: Sequence["Operation"]


Operation = Pass | Assign | If | While


def repeat(counter: Probe, times: NumberLike, body: Sequence[Operation]) -> list[Operation]:
    """The counter goes from 0."""
    return [Assign(counter, 0), While(counter < times, [*body, Assign(counter, counter + 1)])]


@dataclass(frozen=True, eq=False)
class Stage:
    """One line of the profile."""

    name: str
    operations: Sequence[Operation]
    when: ConditionLike = ALWAYS
    moves: bool = False
    """Whether it is part of the move: the run of stages that changes poses, which no system sees half done."""
    leads_into_move: bool = False
    """Whether what it leaves is fit only for the move. It then waits for the systems that are listed between."""


def walk(operations: Sequence[Operation], guard: Condition = ALWAYS) -> Iterator[tuple[Operation, Condition]]:
    """Every operation, however deep, with all that must hold for it to run."""
    for operation in operations:
        if isinstance(operation, If):
            yield from walk(operation.then, all_of(guard, operation.condition))
            yield from walk(operation.otherwise, all_of(guard, unless(operation.condition)))
        elif isinstance(operation, While):
            yield from walk(operation.body, all_of(guard, operation.condition))
        else:
            yield operation, all_of(guard, operation.when, operation.needs) if isinstance(operation, Pass) else guard


def passes_of(stage: Stage) -> list[tuple[Pass, Condition]]:
    found = walk(stage.operations, condition(stage.when))
    return [(operation, guard) for operation, guard in found if isinstance(operation, Pass)]


@functools.lru_cache(256)
def stage_access(stage: Stage) -> Access:
    """The members of the state that it reads and writes, derived from its kernels and its conditions."""
    reads: set[str] = set()
    writes: set[str] = set()
    for operation, guard in walk(stage.operations, condition(stage.when)):
        probed = numbers_in(guard)
        if isinstance(operation, Assign):
            probed.append(number(operation.value))
            writes.add(number(operation.target).path[0])
        elif isinstance(operation, Pass):
            probed += map(number, operation.over if operation.colours is None else [operation.colours.count])
            access = access_of(operation.kernel)
            reads |= access.reads
            writes |= access.writes
        reads.update(each.path[0] for each in probed if each.path)
    return Access(frozenset(reads), frozenset(writes - {"resume_at"}))
