"""How hard two bodies met in this step, and the `impact` events for the colliders that ask for them."""

from ecs_physics.components.character_rows import walked_speed
from ecs_physics.dynamics.contacts import IMPACT, STRUCK, Pair
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import material_at
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, STILL, ZERO, Spatial, Vec3, dot, point_velocity, unit
from ecs_physics.kernel.tables import NO_ROOM, Row, scratch
from ecs_physics.systems.pairs import has_room_for_events, send_pair_event

_NO_LOAD = 1e-60  # the weight of a point that touches but bore nothing


class Blow(Row):
    """Sums over some of a pair's manifolds. The point and the normal are weighted by impulse."""

    anchor: Vec3
    normal: Vec3
    weight: float
    impulse: float
    speed: float
    strongest: int  # the manifold with the most weight
    most: float


@helper
def _velocity_before(state: State, slot: int) -> Spatial:
    row = state.bodies[slot].row
    return state.solver.masses[row].initial if row < state.solver.solved else STILL


@helper
def approach_speed(state: State, pair: Pair, index: int) -> float:
    """Of a manifold as the step began, at the quickest of the points that then bore a load."""
    manifold = state.manifolds[index]
    a, b = _velocity_before(state, pair.ends[0].body), _velocity_before(state, pair.ends[1].body)
    between, speed = manifold.centres.a - manifold.centres.b, 0.0
    for k in range(manifold.count):
        point = manifold.points[k]
        closing = point_velocity(a, point.anchor + between) - point_velocity(b, point.anchor)
        speed = maximum(speed, select(point.load.total > 0.0, dot(closing, manifold.normal), 0.0))
    for side in range(2 if pair.walked else 0):
        speed = maximum(speed, walked_speed(state, pair.ends[side].body, index))
    return speed


@helper
def begin_blow(blow: Blow) -> None:
    blow.anchor = blow.normal = ZERO
    blow.weight = blow.impulse = blow.speed = blow.most = 0.0
    blow.strongest = 0


@helper
def add_to_blow(state: State, blow: Blow, index: int, speed: float, within: float) -> None:
    """Where there was no impulse, the points that are `within` a distance count alike."""
    manifold, own = state.manifolds[index], 0.0
    for k in range(manifold.count):
        point = manifold.points[k]
        weight = point.load.total + select(point.load.separation <= within, _NO_LOAD, 0.0)
        blow.anchor += point.anchor * weight
        blow.normal += manifold.normal * weight
        blow.weight += weight
        blow.impulse += point.load.total
        own += weight
    blow.speed = maximum(blow.speed, speed)
    if own > blow.most:
        blow.strongest, blow.most = index, own


@helper
def send_blow(state: State, kind: int, pair: Pair, blow: Blow) -> None:
    send_pair_event(
        state, kind, pair, blow.anchor * (1.0 / blow.weight), unit(blow.normal, pair.last_normal), blow.impulse
    )
    event, manifold = state.events[state.events.count - 1], state.manifolds[blow.strongest]
    a, b, part_a, part_b = pair.ends[0].body, pair.ends[1].body, manifold.number_a, manifold.part_b
    if event.a != state.entities[a].id:
        a, b, part_a, part_b = b, a, part_b, part_a
    event.speed = blow.speed
    event.part_a, event.material_a = part_a, material_at(state, a, part_a)
    event.part_b, event.material_b = part_b, material_at(state, b, part_b)


@helper
def _least_speed(state: State, slot: int) -> float:
    speed = state.colliders[slot].impact_speed
    return select(is_set(speed), speed, HUGE)


@helper
def _send_if_struck(state: State, pair: Pair, least: float) -> None:
    """A blow that takes several steps to stop is reported in its first."""
    blow, index = scratch(Blow), pair.manifold
    begin_blow(blow)
    while index:
        manifold = state.manifolds[index]
        speed = approach_speed(state, pair, index)
        if speed >= least and not manifold.marks & STRUCK:
            add_to_blow(state, blow, index, speed, -HUGE)
        manifold.marks = manifold.marks & ~STRUCK | select(speed >= least, STRUCK, 0)
        index = manifold.next
    if blow.strongest:
        send_blow(state, IMPACT, pair, blow)


@kernel
def send_impacts(state: State) -> int:
    if not has_room_for_events(state):
        return NO_ROOM
    for position in range(state.near_pairs.count):
        pair = state.pairs[state.near_pairs[position]]
        least = minimum(_least_speed(state, pair.ends[0].body), _least_speed(state, pair.ends[1].body))
        if least < HUGE and not pair.sensor:
            _send_if_struck(state, pair, least)
    return 0
