"""Colours the awake manifolds."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import SPARES_A, SPARES_B, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import NO_ROOM
from ecs_physics.systems.activity import ROW_AT, ask_for_bodies
from ecs_physics.systems.solver.colouring import add_entry, begin_colouring, colour_newcomers, lay_out
from ecs_physics.systems.solver.contacts.rows import MeanPoint, WideContact, WidePoint
from ecs_physics.systems.solver.rows import is_claimed

_POINTS = span_of(WideContact, "points")
_POINT = span_of(WidePoint)
_TOGETHER = span_of(MeanPoint)
_WHOLE = span_of(WideContact)


@helper
def _size_of(manifold: Manifold) -> int:
    material = manifold.material
    return manifold.count + select((material.rolling > 0.0) | (material.restitution > 0.0), MOST_CONTACT_POINTS, 0)


@helper
def _length(size: int) -> int:
    return select(size > MOST_CONTACT_POINTS, _WHOLE, _POINTS + size * _POINT + select(size > 1, _TOGETHER, 0))


@helper
def _enter_manifolds(state: State) -> None:
    near = state.near_pairs
    for position in range(near.count):
        prefetch(state.pairs[ahead(near, position, 24)], 0, 1)
        prefetch_row(state.manifolds, state.pairs[ahead(near, position, 12)].manifold, 0, LINE)
        ask_for_bodies(state, ahead(near, position, 12), ROW_AT, ROW_AT + 1)
        pair = state.pairs[near[position]]
        a = state.bodies[pair.ends[0].body]
        b = state.bodies[pair.ends[1].body]
        index = 0 if is_claimed(state.solver, near[position]) else pair.manifold
        dynamic_a = select(a.motion == DYNAMIC, a.row, 0)
        dynamic_b = select(b.motion == DYNAMIC, b.row, 0)
        while index and pair.points and dynamic_a + dynamic_b:
            manifold = state.manifolds[index]
            if manifold.count:
                manifold.row_a = select(pair.pushes_a & (manifold.marks & SPARES_A == 0), a.row, -a.row)
                manifold.row_b = select(pair.pushes_b & (manifold.marks & SPARES_B == 0), b.row, -b.row)
                add_entry(state.solver, index, dynamic_a, dynamic_b, _size_of(manifold), manifold.colour)
            index = manifold.next


@kernel
def colour_manifolds(state: State) -> int:
    """Running it again gives the same colours."""
    solver = state.solver
    if not begin_colouring(state, state.manifolds.count):
        return NO_ROOM
    _enter_manifolds(state)
    state.counts.contacts = solver.entries.count + select(solver.claimed.count > 0, solver.claimed_manifolds, 0)
    return lay_out(solver, colour_newcomers(solver, state.manifolds), solver.buffer, _length)
