"""Sorts constraints into colours, within which no two share a dynamic body, and lays each colour out in lanes.

So the order within a colour cannot matter, and neither can the lane width or how a colour is split into blocks.
A constraint keeps its colour from step to step while it can: a steady order makes a steady stack.

Threads write the entries, and note whether any differs from the last step's. Only then is there work for one thread.
"""

from collections.abc import Callable
from typing import Any

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.lanes import lowest_bit, maximum, minimum, select
from ecs_physics.kernel.prefetch import LINE
from ecs_physics.kernel.tables import NO_ROOM, Table, can_hold, push
from ecs_physics.systems.solver.rows import SIZES, ColouringEntry, ConstraintBuffer, Solver

ORDINARY = 62
"""Colours that are bits of a mask. A body with more contacts gets overflow colours, of which there is no end."""
_BETWEEN_BODIES = (1 << 40) - 1
_AGAINST_THE_WORLD = (1 << ORDINARY) - 1 - _BETWEEN_BODIES  # solved last, so that nothing is pressed through a floor


@helper
def _free_colours(solver: Solver, entry: ColouringEntry) -> int:
    wanted = select((entry.a > 0) & (entry.b > 0), _BETWEEN_BODIES, _AGAINST_THE_WORLD)
    return wanted & ~(solver.colours[entry.a].taken | solver.colours[entry.b].taken)


@helper
def _take(solver: Solver, entry: ColouringEntry, colour: int) -> None:
    entry.colour = colour + 1
    solver.colours[entry.a].taken |= 1 << colour
    solver.colours[entry.b].taken |= 1 << colour
    solver.colours[0].taken = 0


@inlined
def set_entry(buffer: ConstraintBuffer, place: int, constraint: int, a: int, b: int, size: int, colour: int) -> bool:
    """`colour` is the one that it had last. Returns whether the entry was another; the caller then sets `changed`."""
    entry = buffer.entries[place]
    differs = (entry.constraint != constraint) | (entry.a != a) | (entry.b != b)
    differs |= (entry.size != size) | (entry.colour != colour)
    if differs:
        entry.constraint = constraint
        entry.a = a
        entry.b = b
        entry.size = size
        entry.colour = colour
    return differs


@inlined
def is_laid_out(buffer: ConstraintBuffer, entries: int) -> bool:
    """Whether the last step's layout is right for so many entries."""
    return (buffer.starts.count > 0) & (buffer.entries.count == entries) & (not buffer.changed)


@helper
def _colour_newcomer(solver: Solver, entry: ColouringEntry) -> None:
    free = _free_colours(solver, entry)
    if free:
        _take(solver, entry, lowest_bit(free))
    else:
        level = maximum(solver.colours[entry.a].overflow, solver.colours[entry.b].overflow) + 1
        solver.colours[entry.a].overflow = solver.colours[entry.b].overflow = level
        entry.colour, solver.colours[0].overflow = ORDINARY + level, 0


@helper
def _colour(state: State, buffer: ConstraintBuffer, constraints: Table[Any]) -> int:
    """Returns the number of colours. Running it again gives the same."""
    solver, entries, colours = state.solver, buffer.entries, ORDINARY
    for row in range(state.awake.count):
        solver.colours[row].taken = solver.colours[row].overflow = 0
    for index in range(entries.count):
        entry = entries[index]
        if 0 < entry.colour <= ORDINARY and _free_colours(solver, entry) >> entry.colour - 1 & 1:
            _take(solver, entry, entry.colour - 1)
        else:
            entry.colour = 0
    for index in range(entries.count):
        entry = entries[index]
        if entry.constraint != 0 and not entry.colour:
            _colour_newcomer(solver, entry)
            constraints[entry.constraint].colour, colours = entry.colour, maximum(colours, entry.colour)
    return colours


@helper
def _key(entry: ColouringEntry) -> int:
    return entry.colour * SIZES - entry.size


@helper
def _sort(tally: Table[int], colours: int, buffer: ConstraintBuffer, length_of: Callable[[int], int]) -> bool:
    """A counting sort by colour and size. Returns False if there is no room."""
    entries = buffer.entries
    lanes = buffer.lanes
    starts = buffer.starts
    ends = buffer.colour_ends
    ends.count = starts.count = 0
    most = entries.count // WIDTH + minimum(2 * colours, entries.count)
    fits = can_hold(tally, colours * SIZES + 1) & can_hold(ends, colours)
    if not (fits & can_hold(starts, most + 1) & can_hold(lanes, most)):
        return False
    for key in range(colours * SIZES + 1):
        tally[key] = 0
    for index in range(entries.count):
        tally[select(entries[index].constraint != 0, _key(entries[index]), colours * SIZES)] += 1
    buffer.constraints = entries.count - tally[colours * SIZES]
    total, line = 0, 0
    for colour in range(colours):
        before = total
        for size in range(SIZES, 0, -1):
            key = (colour + 1) * SIZES - size
            if size == 1 and buffer.keeps_least_apart:
                total = starts.count * WIDTH
            tally[key], total = total, total + tally[key]
            while starts.count * WIDTH < total:
                for lane in range(WIDTH):
                    lanes[starts.count].constraints[lane] = 0
                push(starts, line)
                line += (length_of(size) + LINE - 1) // LINE
        if total > before:
            total = starts.count * WIDTH
            push(ends, starts.count)
    starts[starts.count] = line
    for index in range(entries.count):
        if entries[index].constraint:
            key = _key(entries[index])
            lanes[tally[key] // WIDTH].constraints[tally[key] % WIDTH] = entries[index].constraint
            tally[key] += 1
    return can_hold(buffer.lines, line + 1)


@helper
def lay_out(
    state: State, buffer: ConstraintBuffer, entries: int, constraints: Table[Any], length_of: Callable[[int], int]
) -> int:
    """Colour so many entries, and give each a lane. Returns 0 or `NO_ROOM`.

    `length_of` gives the bytes that a wide constraint needs for the greatest size in its lanes, which is the first.
    """
    if not is_laid_out(buffer, entries):
        buffer.entries.count = entries
        buffer.changed = not _sort(state.solver.tally, _colour(state, buffer, constraints), buffer, length_of)
    return NO_ROOM if buffer.changed else 0
