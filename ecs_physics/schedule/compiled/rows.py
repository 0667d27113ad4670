"""What a compiled system shares with the passes around it and with Python."""

from typing import Annotated

from ecs_physics.kernel.atomics import Word, fetch_add
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Table, at
from ecs_physics.queries.quick import Entries
from ecs_physics.queries.search import Found

GRAIN = 64  # entities that a thread takes at a time
CALL, ARGUMENT = -1, -2
"""The kinds of command besides those of `loads`: a call that Python makes afterwards, and one of its numbers."""


class Draft(Row):
    """What one call has done. Copies of the rows that it may write follow."""

    first: int  # command, or 0
    last: int
    failure: int  # 0, or the number of the line at which it raised
    invalid: bool  # it has written a NaN, or an infinity where none may be
    exception: Long  # the address of what it raised


class Command(Row):
    kind: int
    next: int
    target: Long  # a load's slot, the address of a call's description, or an argument's bits
    vector: Vec3
    point: Vec3


class Storage(Row):
    """Where one class of component lies in this world."""

    rows: Long  # addresses, as in a `Place`
    index: Long
    stride: Long
    bit: Long
    drafted: Long  # how far into a draft its copy is, or 0 if it is not written
    is_own: bool  # it is the user's, so a write has no effects


class Written(Row):
    """A field of the engine's that the system may write."""

    place: Long  # an address
    drafted: Long  # how far into a draft it is


class Leftover(Row):
    """Work for Python: a `Written` whose change needs it, a `CALL`, or with neither an entity to quarantine."""

    match: int
    written: int  # its number plus one
    command: int


class Change(Row):
    """What a contact rule does to a manifold. A number that it leaves alone is NaN."""

    manifold: int
    drops: bool
    friction: float
    restitution: float
    conveyor: Vec3


class Run(Row):
    state: Long  # addresses
    log: Long
    ids: Long  # of the matches, ascending
    slots: Long
    read_out: Long
    entries: Entries

    matches: Long
    awake_only: bool
    reads_events: bool
    when: int  # see `loads`
    count: Long  # of the calls in this step
    chosen: Annotated[Table[int], Role.SCRATCH]  # with `awake_only`, the match of each call
    draft_size: Long
    drafts: Annotated[Table[Long], Role.SCRATCH]
    storages: Annotated[Table[Storage], Role.SCRATCH]
    written: Annotated[Table[Written], Role.SCRATCH]
    shapes: Annotated[Table[int], Role.SCRATCH]  # the row of each shape that it names

    commands: Annotated[Table[Command], Role.SCRATCH]  # row 0 takes those that do not fit
    commands_used: Word
    touches: Annotated[Table[Found], Role.SCRATCH]  # a share for each block of calls, for their sweeps
    touches_each: Long
    changes: Annotated[Table[Change], Role.SCRATCH]

    by_id: Annotated[Table[int], Role.SCRATCH]  # see `lookup`
    first_event: Long  # of this step
    newest_event: Annotated[Table[int], Role.SCRATCH]  # by slot: one of its ends of an event plus one, or 0
    next_event: Annotated[Table[int], Role.SCRATCH]  # the same, by end

    failed: bool
    cramped: bool  # a sweep needs more room
    repeat: bool  # nothing was committed, for lack of room
    leftovers: Annotated[Table[Leftover], Role.SCRATCH]
    rebuilt: bool  # it has made an edit that may call for more kernels
    needs_python: bool
    disturbed: bool


class Call(Row):
    """One call, on the stack of the thread that makes it."""

    run: Long  # addresses
    draft: Long
    block: Long
    side: Long  # for a contact rule, the end of the pair that its entity is
    change: Change


@helper
def match_of(run: Run, call: int) -> int:
    return run.chosen[call] if run.awake_only else call


@helper
def draft_address(run: Run, match: int) -> int:
    return run.drafts.address + match * run.draft_size


@helper
def queue(call: Call, kind: int, target: int) -> Command:
    run, draft = at(call.run, Run), at(call.draft, Draft)
    index = fetch_add(run.commands_used, 1)
    index = index if index < run.commands.capacity else 0
    command = run.commands[index]
    command.kind, command.next, command.target = kind, 0, target
    if draft.first:
        run.commands[draft.last].next = index
    else:
        draft.first = index
    draft.last = index
    return command
