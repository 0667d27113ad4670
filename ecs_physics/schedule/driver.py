"""The one kernel that runs a step. It goes through a program that `assembly` made from the stages.

It returns to Python with a status, and its position says where. Entering it again goes on from there.
"""

from typing import Annotated

from ecs_physics.ecs.state import State
from ecs_physics.kernel.atomics import peek, poke
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.tables import NO_ROOM, Row, Table
from ecs_physics.kernel.thread_pool import ThreadPool, resize, share
from ecs_physics.schedule.timeline import Timeline, note, note_step, now
from ecs_physics.tuning import BODIES_FOR_A_THREAD

RUN, RUN_BY_COLOUR, JUMP_UNLESS, ASSIGN, END_STAGE, CALL_SYSTEM, CALL_PYTHON, BEGIN_STEP, END_STEP = range(9)
ENTER_SYSTEM, START_OVER = range(9, 11)
FIRST_STAGE = 2  # a position
FINISHED = 0
NOT_LOADED, OUT_OF_BOUNDS, NEEDS_THREADS, NEEDS_PYTHON, BETWEEN_STEPS = range(NO_ROOM + 1, NO_ROOM + 6)
_TIME_SLICE = 20_000_000  # ns; only Python can see a Ctrl-C, so the driver looks in between steps this often


class Operand(Row):
    """A `probes.Number`."""

    offset: Long
    mask: Long
    constant: Long


class Instruction(Row):
    """What an operation does with its fields:

    RUN            calls `entry` for the range from `first` to `second`, with `argument`
    RUN_BY_COLOUR  the same for each colour; their ends are `second` numbers at the address `first`
    JUMP_UNLESS    goes on `argument` places farther, unless `first` is greater than `second`
    ASSIGN         writes `second` to where `first` is
    END_STAGE      notes the line `argument` of the profile
    CALL_SYSTEM    returns to Python; or if systems are muted, goes on `argument` places farther
    ENTER_SYSTEM   the same for a compiled system, which follows it
    START_OVER     goes back to the first stage, with the systems so far muted
    """

    operation: int
    grain: int
    entry: Long  # a kernel's address; 0 until it is loaded
    argument: Long
    first: Operand
    second: Operand


class Driver(Row):
    program: Annotated[Table[Instruction], Role.SCRATCH]
    position: Long  # 0 between steps
    muted_until: Long  # for the rest of this step, systems up to this position are skipped
    most_calls: Long  # that a compiled system makes, as far as is known
    deadline: Long  # ns; it returns after the first step that ends later


@inlined
def _value(root: int, operand: Operand) -> int:
    return (peek(root + operand.offset) & operand.mask) + operand.constant


@helper
def _run_by_colour(pool: ThreadPool, instruction: Instruction, ends: int, colours: int) -> int:
    """One thread alone takes all colours in one call."""
    start = 0
    for colour in range(0 if pool.worker_count > 1 else maximum(colours - 1, 0), colours):
        stop = peek(ends + 4 * colour) & 0xFFFFFFFF
        result = share(pool, instruction.entry, start, stop, instruction.grain, instruction.argument)
        if result:
            return result
        start = stop
    return 0


@kernel
def drive(state: State, driver: Driver, timeline: Timeline) -> int:
    """Take `state.clock.steps_left` steps."""
    root = state.pool.root
    if not driver.position:
        driver.deadline = timeline.last + _TIME_SLICE
    while True:
        instruction = driver.program[driver.position]
        operation, ahead = instruction.operation, 1
        first, second = _value(root, instruction.first), _value(root, instruction.second)
        if operation == JUMP_UNLESS:
            ahead = 1 if first > second else instruction.argument
        elif operation == ASSIGN:
            address = root + instruction.first.offset
            poke(address, peek(address) & ~instruction.first.mask | second)
        elif operation <= RUN_BY_COLOUR:
            if not instruction.entry:
                return NOT_LOADED
            start, state.resume_at = maximum(first, state.resume_at), 0
            if operation == RUN:
                result = share(state.pool, instruction.entry, start, second, instruction.grain, instruction.argument)
            else:
                result = _run_by_colour(state.pool, instruction, first, second)
            if result:
                return NO_ROOM if result == NO_ROOM else OUT_OF_BOUNDS
        elif operation == END_STAGE:
            note(timeline, instruction.argument, now(timeline))
        elif (operation == CALL_SYSTEM or operation == ENTER_SYSTEM) and driver.position <= driver.muted_until:
            ahead = instruction.argument
        elif operation == START_OVER:
            driver.muted_until, ahead = driver.position, FIRST_STAGE - driver.position
        elif operation == BEGIN_STEP:
            bodies = state.awake.count + state.edited.count + state.counts.soft_work
            if not resize(state.pool, maximum(bodies, driver.most_calls), BODIES_FOR_A_THREAD):
                return NEEDS_THREADS
        elif operation == END_STEP:
            state.clock.step_count += 1
            state.clock.steps_left -= 1
            note_step(timeline, state)
            driver.position = driver.muted_until = ahead = 0
            if state.clock.steps_left < 1 or timeline.last > driver.deadline:
                return FINISHED if state.clock.steps_left < 1 else BETWEEN_STEPS
        elif operation != ENTER_SYSTEM:
            return NEEDS_PYTHON
        driver.position += ahead
