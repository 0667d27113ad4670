"""Light bodies under a character or a wheel, which are solved with more mass than they have.

Each kind of rider lists them, so that the next step can tell which are light again.
"""

from ecs_physics.dynamics.contacts import Load
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.systems.setup import burden_of
from ecs_physics.systems.solver.rows import SolverMass


class Bearer(Row):
    """One that was solved with more mass in the last step."""

    slot: int
    burden: float  # how many times its own mass it was solved with


@helper
def add_mass(body: SolverMass, times: float) -> None:
    share = 1.0 / times
    body.inverse_mass, body.acceleration = body.inverse_mass * share, body.acceleration * share
    body.mass, body.inertia = body.mass * times, body.inertia * times


@helper
def _relieve(state: State, slot: int, share: float) -> None:
    """A warm start with the impulses that bore its rider would throw the body, now that it is light again."""
    edge = state.graph[slot].first_edge
    while edge:
        index, edge = state.pairs[edge >> 1].manifold, state.pairs[edge >> 1].ends[edge & 1].next
        while index:
            manifold = state.manifolds[index]
            manifold.sliding, manifold.rolling = manifold.sliding * share, manifold.rolling * share
            manifold.twisting *= share
            for k in range(manifold.count):
                load = manifold.points[k].load
                manifold.points[k].load = Load(load.separation, load.impulse * share, load.total)
            index = manifold.next


@helper
def relieve_bearers(state: State, bearers: Table[Bearer]) -> None:
    """Once this step's masses are added. It empties the list."""
    for index in range(bearers.count):
        if burden_of(state, bearers[index].slot) == 1.0:
            _relieve(state, bearers[index].slot, 1.0 / bearers[index].burden)
    bearers.count = 0


@helper
def note_bearer(state: State, bearers: Table[Bearer], slot: int) -> None:
    """If it is one. There must be room."""
    bearer = bearers[bearers.count]
    bearer.slot, bearer.burden = slot, burden_of(state, slot)
    bearers.count += bearer.burden > 1.0
