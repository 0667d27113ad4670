"""Sorts constraints into colours, within which no two share a dynamic body, and lays each colour out in lanes.

So the order within a colour cannot matter, and neither can the lane width or how a colour is split into blocks.
A constraint keeps its colour from step to step while it can: a steady order makes a steady stack.
"""

from collections.abc import Callable
from typing import Any

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.lanes import lowest_bit, maximum, minimum, select
from ecs_physics.kernel.prefetch import LINE
from ecs_physics.kernel.tables import NO_ROOM, Table, has_room, push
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


@helper
def add_entry(solver: Solver, constraint: int, a: int, b: int, size: int, last_colour: int) -> None:
    entry = solver.entries[solver.entries.count]
    solver.entries.count += 1
    entry.constraint = constraint
    entry.a = a
    entry.b = b
    entry.size = size
    entry.colour = 0
    if 0 < last_colour <= ORDINARY and _free_colours(solver, entry) >> last_colour - 1 & 1:
        _take(solver, entry, last_colour - 1)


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
def _key(entry: ColouringEntry) -> int:
    return entry.colour * SIZES - entry.size


@helper
def lay_out(solver: Solver, colours: int, buffer: ConstraintBuffer, length_of: Callable[[int], int]) -> int:
    """A counting sort by colour and size. Returns 0 or `NO_ROOM`.

    `length_of` gives the bytes that a wide constraint needs for the greatest size in its lanes, which is the first.
    """
    tally = solver.tally
    entries = solver.entries
    lanes = buffer.lanes
    starts = buffer.starts
    ends = buffer.colour_ends
    tally.count = lanes.count = ends.count = starts.count = 0
    most = entries.count // WIDTH + minimum(colours, entries.count)
    if not (has_room(tally, colours * SIZES) & has_room(ends, colours) & has_room(starts, most + 1)):
        return NO_ROOM
    for key in range(colours * SIZES):
        tally[key] = 0
    for index in range(entries.count):
        tally[_key(entries[index])] += 1
    total, line = 0, 0
    for colour in range(colours):
        before = total
        for key in range(colour * SIZES, (colour + 1) * SIZES):
            tally[key], total = total, total + tally[key]
            while starts.count * WIDTH < total:
                push(starts, line)
                line += (length_of(SIZES - key % SIZES) + LINE - 1) // LINE
        if total > before:
            total = starts.count * WIDTH
            push(ends, starts.count)
    starts[starts.count] = line
    if not (has_room(lanes, total) & has_room(buffer.lines, line + 1)):
        return NO_ROOM
    for lane in range(total):
        lanes[lane] = 0
    for index in range(entries.count):
        key = _key(entries[index])
        lanes[tally[key]] = entries[index].constraint
        tally[key] += 1
    lanes.count = total
    return 0


@helper
def begin_colouring(state: State, most_entries: int) -> bool:
    solver = state.solver
    solver.entries.count = 0
    for row in range(state.awake.count):
        solver.colours[row].taken = solver.colours[row].overflow = 0
    return has_room(solver.entries, most_entries)


@helper
def colour_newcomers(solver: Solver, constraints: Table[Any]) -> int:
    """Returns the number of colours."""
    colours = ORDINARY
    for index in range(solver.entries.count):
        entry = solver.entries[index]
        if not entry.colour:
            _colour_newcomer(solver, entry)
            constraints[entry.constraint].colour, colours = entry.colour, maximum(colours, entry.colour)
    return colours
