"""Lets a light body bear a heavy one.

A sweep passes a load on through a body only as fast as that body's own mass lets it, so under a thousand times its mass
it would be pressed into the ground. While it is squeezed so, it is solved with more inertia. Its weight and the other
forces on it stay what they are, so at rest every force is exact. What it gains is small beside what presses it.
"""

from ecs_physics.dynamics.contacts import Manifold, Pair
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, across, length, point_velocity, squared
from ecs_physics.tuning import BALLAST_LOAD, BALLAST_RATIO, BALLAST_REBOUND_TIME, BALLAST_SLIP, BALLAST_TIME

_SURPLUS = 4.0  # times what the load asks for now


@helper
def _holds(state: State, pair: Pair, manifold: Manifold) -> bool:
    a = state.solver.masses[state.bodies[pair.ends[0].body].row].initial
    b = state.solver.masses[state.bodies[pair.ends[1].body].row].initial
    slip = point_velocity(b, manifold.centres.b) - point_velocity(a, manifold.centres.a) - manifold.conveyor
    return squared(across(slip, manifold.normal)) < BALLAST_SLIP * BALLAST_SLIP


@helper
def _squeeze(state: State, slot: int) -> tuple[float, bool]:
    """The newtons that press on a body and cancel, and whether any contact holds it."""
    pressing, net, held = 0.0, ZERO, False
    edge = state.graph[slot].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        index = select(select(side == 1, pair.pushes_b, pair.pushes_a), pair.manifold, 0)
        while index:
            manifold, impulse = state.manifolds[index], 0.0
            for k in range(manifold.count):
                impulse += manifold.points[k].load.impulse
            if impulse > 0.0:
                pressing, net = pressing + impulse, net + manifold.normal * select(side == 1, impulse, -impulse)
                held = held or _holds(state, pair, manifold)
            index = manifold.next
        edge = pair.ends[side].next
    return 0.5 * (pressing - length(net)) * state.settings.substeps / state.settings.dt, held


@helper
def _leaders_row(state: State, row: int) -> int:
    return state.bodies[state.graph[state.awake[row]].leader].row


@helper
def _weigh_down(state: State, row: int, most: float) -> None:
    """A body that slips out must carry off only its own momentum. One whose load rebounds must be ready for it."""
    node, body = state.graph[state.awake[row]], state.solver.masses[row]
    squeeze, held = _squeeze(state, state.awake[row])
    wanted = squeeze / BALLAST_LOAD
    lasting = select(node.ballast > _SURPLUS * wanted, BALLAST_REBOUND_TIME, BALLAST_TIME)
    kept = node.ballast * lasting / (lasting + state.settings.dt)
    node.ballast = select(held, minimum(maximum(kept, wanted), most), 0.0)
    if node.ballast > body.mass:
        share = body.mass / node.ballast
        body.inverse_mass, body.acceleration = body.inverse_mass * share, body.acceleration * share
        body.mass, body.inertia = node.ballast, body.inertia * (1.0 / share)


@kernel
def add_ballast(state: State) -> None:
    """Jointed bodies are left to the solvers of joints."""
    masses, lightest, heaviest = state.solver.masses, HUGE, 0.0
    for row in range(1, state.awake.count):
        mass = masses[row].mass
        lightest, heaviest = minimum(lightest, select(mass > 0.0, mass, HUGE)), maximum(heaviest, mass)
    if heaviest <= BALLAST_RATIO * lightest:
        return
    for row in range(1, state.awake.count):
        state.solver.heaviest[row] = 0.0
    for row in range(1, state.awake.count):
        if masses[row].mass > 0.0:
            leader = _leaders_row(state, row)
            state.solver.heaviest[leader] = maximum(state.solver.heaviest[leader], masses[row].mass)
    for row in range(1, state.awake.count):
        most, node = state.solver.heaviest[_leaders_row(state, row)] / BALLAST_RATIO, state.graph[state.awake[row]]
        if masses[row].mass < most and node.contacts > 1 and not node.joints:
            _weigh_down(state, row, most)
        else:
            node.ballast = 0.0
