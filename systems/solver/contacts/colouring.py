"""Colours the awake manifolds."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import SPARES_A, SPARES_B, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.systems.activity import ROW_AT, ask_for_bodies
from ecs_physics.systems.solver.colouring import lay_out, set_entry
from ecs_physics.systems.solver.contacts.rows import Spread, WideContact, WidePoint
from ecs_physics.systems.solver.rows import is_claimed

_POINTS = span_of(WideContact, "points")
_POINT, _LONE_POINT = span_of(WidePoint), span_of(WidePoint, "arm")
_SPREAD = span_of(Spread)
_WHOLE = span_of(WideContact)


@helper
def _size_of(manifold: Manifold) -> int:
    material = manifold.material
    return manifold.count + select((material.rolling > 0.0) | (material.restitution > 0.0), MOST_CONTACT_POINTS, 0)


@helper
def _length(size: int) -> int:
    return select(size > MOST_CONTACT_POINTS, _WHOLE, _POINTS + select(size > 1, size * _POINT + _SPREAD, _LONE_POINT))


@kernel
def enter_manifolds(state: State, start: int, stop: int) -> int:
    """For a range of the near pairs. One that has lost manifolds since they were counted leaves gaps."""
    near, buffer, changed = state.near_pairs, state.solver.buffer, False
    if not can_hold(buffer.entries, state.near_starts[near.count]):
        return NO_ROOM
    for position in range(start, stop):
        prefetch(state.pairs[ahead(near, position, 24)], 0, 1)
        prefetch_row(state.manifolds, state.pairs[ahead(near, position, 12)].manifold, 0, LINE)
        ask_for_bodies(state, ahead(near, position, 12), ROW_AT, ROW_AT + 1)
        prefetch_row(state.manifolds, state.manifolds[state.pairs[ahead(near, position, 6)].manifold].next, 0, LINE)
        pair, place, end = state.pairs[near[position]], state.near_starts[position], state.near_starts[position + 1]
        a = state.bodies[pair.ends[0].body]
        b = state.bodies[pair.ends[1].body]
        dynamic_a = select(a.motion == DYNAMIC, a.row, 0)
        dynamic_b = select(b.motion == DYNAMIC, b.row, 0)
        is_solved = (pair.points > 0) & (dynamic_a + dynamic_b > 0) & (not is_claimed(state.solver, near[position]))
        index = select(is_solved, pair.manifold, 0)
        while index and place < end:
            manifold = state.manifolds[index]
            if manifold.count:
                manifold.row_a = select(pair.pushes_a & (manifold.marks & SPARES_A == 0), a.row, -a.row)
                manifold.row_b = select(pair.pushes_b & (manifold.marks & SPARES_B == 0), b.row, -b.row)
                changed |= set_entry(buffer, place, index, dynamic_a, dynamic_b, _size_of(manifold), manifold.colour)
                place += 1
            index = manifold.next
        for gap in range(place, end):
            changed |= set_entry(buffer, gap, 0, 0, 0, 0, 0)
    if changed and not buffer.changed:
        buffer.changed = True
    return 0


@kernel
def colour_manifolds(state: State) -> int:
    solver = state.solver
    status = lay_out(state, solver.buffer, state.near_starts[state.near_pairs.count], state.manifolds, _length)
    state.counts.contacts = solver.buffer.constraints + select(solver.claimed.count > 0, solver.claimed_manifolds, 0)
    return status
