"""Sorts constraints into colours, within which no two share a dynamic body, and lays each colour out in lanes.

So the order within a colour cannot matter, and neither can the lane width or how a colour is split into blocks.
A constraint keeps its colour from step to step while it can: a steady order makes a steady stack.
"""

from collections.abc import Callable
from typing import Any

from ecs_physics.components.constraints import SIZES, Bundle, BundlePoint, Rack, Seat, Solver, Together
from ecs_physics.components.contacts import Manifold
from ecs_physics.components.motion import DYNAMIC
from ecs_physics.components.state import State
from ecs_physics.geometry.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import lowest_bit, maximum, minimum, select
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, span_of
from ecs_physics.kernel.tables import Table, has_room, push
from ecs_physics.systems.activity import ROW_AT, ask_for_bodies

ORDINARY = 62
"""Colours that are bits of a mask. A body with more contacts gets overflow colours, of which there is no end."""
_POINTS, _POINT, _TOGETHER, _WHOLE = span_of(Bundle, "points"), span_of(BundlePoint), span_of(Together), span_of(Bundle)
_BETWEEN_BODIES = (1 << 40) - 1
_AGAINST_THE_WORLD = (1 << ORDINARY) - 1 - _BETWEEN_BODIES  # solved last, so that nothing is pressed through a floor


@helper
def _free_colours(solver: Solver, seat: Seat) -> int:
    wanted = select((seat.a > 0) & (seat.b > 0), _BETWEEN_BODIES, _AGAINST_THE_WORLD)
    return wanted & ~(solver.colours[seat.a].taken | solver.colours[seat.b].taken)


@helper
def _take(solver: Solver, seat: Seat, colour: int) -> None:
    seat.colour = colour + 1
    solver.colours[seat.a].taken |= 1 << colour
    solver.colours[seat.b].taken |= 1 << colour
    solver.colours[0].taken = 0


@helper
def add_seat(solver: Solver, constraint: int, a: int, b: int, size: int, last_colour: int) -> None:
    seat = solver.seats[solver.seats.count]
    solver.seats.count += 1
    seat.constraint, seat.a, seat.b, seat.size, seat.colour = constraint, a, b, size, 0
    if 0 < last_colour <= ORDINARY and _free_colours(solver, seat) >> last_colour - 1 & 1:
        _take(solver, seat, last_colour - 1)


@helper
def _colour_newcomer(solver: Solver, seat: Seat) -> None:
    free = _free_colours(solver, seat)
    if free:
        _take(solver, seat, lowest_bit(free))
    else:
        level = maximum(solver.colours[seat.a].overflow, solver.colours[seat.b].overflow) + 1
        solver.colours[seat.a].overflow = solver.colours[seat.b].overflow = level
        seat.colour, solver.colours[0].overflow = ORDINARY + level, 0


@helper
def _key(seat: Seat) -> int:
    return seat.colour * SIZES - seat.size


@helper
def lay_out(solver: Solver, colours: int, rack: Rack, length_of: Callable[[int], int]) -> int:
    """A counting sort by colour and size. Returns the number of bundles, or -1 if there is no room.

    `length_of` gives the bytes that a bundle needs for the greatest size in its lanes, which is the first.
    """
    tally, seats, lanes, starts, ends = solver.tally, solver.seats, rack.lanes, rack.starts, rack.colour_ends
    tally.count = lanes.count = ends.count = starts.count = 0
    most = seats.count // WIDTH + minimum(colours, seats.count)
    if not (has_room(tally, colours * SIZES) & has_room(ends, colours) & has_room(starts, most + 1)):
        return -1
    for key in range(colours * SIZES):
        tally[key] = 0
    for index in range(seats.count):
        tally[_key(seats[index])] += 1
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
    if not (has_room(lanes, total) & has_room(rack.lines, line + 1)):
        return -1
    for lane in range(total):
        lanes[lane] = 0
    for index in range(seats.count):
        key = _key(seats[index])
        lanes[tally[key]] = seats[index].constraint
        tally[key] += 1
    lanes.count = total
    return starts.count


@helper
def _size_of(manifold: Manifold) -> int:
    material = manifold.material
    return manifold.count + select((material.rolling > 0.0) | (material.restitution > 0.0), MOST_CONTACT_POINTS, 0)


@helper
def _length(size: int) -> int:
    return select(size > MOST_CONTACT_POINTS, _WHOLE, _POINTS + size * _POINT + select(size > 1, _TOGETHER, 0))


@helper
def _seat_manifolds(state: State) -> None:
    near = state.near_pairs
    for position in range(near.count):
        prefetch(state.pairs[ahead(near, position, 24)], 0, 1)
        prefetch(state.manifolds[state.pairs[ahead(near, position, 12)].manifold], 0, LINE)
        ask_for_bodies(state, ahead(near, position, 12), ROW_AT, ROW_AT + 1)
        pair = state.pairs[near[position]]
        a, b, index = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body], pair.manifold
        dynamic_a, dynamic_b = select(a.motion == DYNAMIC, a.row, 0), select(b.motion == DYNAMIC, b.row, 0)
        while index and pair.points and dynamic_a + dynamic_b:
            manifold = state.manifolds[index]
            if manifold.count:
                manifold.row_a, manifold.row_b = (
                    select(pair.pushes_a, a.row, -a.row),
                    select(pair.pushes_b, b.row, -b.row),
                )
                add_seat(state.solver, index, dynamic_a, dynamic_b, _size_of(manifold), manifold.colour)
            index = manifold.next


@helper
def begin_colouring(state: State, most_seats: int) -> bool:
    solver = state.solver
    solver.seats.count = 0
    for row in range(state.awake.count):
        solver.colours[row].taken = solver.colours[row].overflow = 0
    return has_room(solver.seats, most_seats)


@helper
def colour_newcomers(solver: Solver, constraints: Table[Any]) -> int:
    """Returns the number of colours."""
    colours = ORDINARY
    for index in range(solver.seats.count):
        seat = solver.seats[index]
        if not seat.colour:
            _colour_newcomer(solver, seat)
            constraints[seat.constraint].colour, colours = seat.colour, maximum(colours, seat.colour)
    return colours


@kernel
def colour_manifolds(state: State) -> int:
    """Returns the number of bundles, or -1 if there was no room. Running it again gives the same colours."""
    solver = state.solver
    if not begin_colouring(state, state.manifolds.count):
        return -1
    _seat_manifolds(state)
    colours, state.counts.contacts = colour_newcomers(solver, state.manifolds), solver.seats.count
    return lay_out(solver, colours, solver.rack, _length)
