"""The planes that a body lies on, as its contacts with things that do not give way tell them.

Any such contact is a floor here, a wall too. The hidden side of the next block looks like one as well, but gives
itself away by touching only beneath a true floor.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Manifold
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, minimum, reciprocal, select
from ecs_physics.kernel.maths import Vec3, across, dot, length, squared
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.narrow_phase.parts import relative_travel
from ecs_physics.tuning import SEAM_SHARE

FLUSH = 0.9999  # cosine
_FLUSH_SINE = 0.015
_STEEP = 0.7  # cosine
_OPPOSED = -0.5  # cosine


@value_type
class Floor(Value):
    up: Vec3  # it may be that of the body's own face, and so a little off
    point: Vec3  # m; from the body's centre


@helper
def side_of(state: State, manifold: Manifold, slot: int) -> int:
    return select(state.pairs[manifold.pair].ends[1].body == slot, 1, 0)


@helper
def _anchor(manifold: Manifold, side: int, point: int) -> Vec3:
    on_b, centres = manifold.points[point].anchor, manifold.centres
    return select(side == 1, on_b, on_b + (centres.a - centres.b) - manifold.normal * manifold.points[point].rise)


@helper
def floor_of(state: State, manifold: Manifold, slot: int) -> Floor:
    side = side_of(state, manifold, slot)
    up = manifold.normal * select(side == 1, 1.0, -1.0)
    return Floor(up, _anchor(manifold, side, 0) - up * manifold.points[0].load.separation)


@helper
def next_floor(state: State, slot: int, last: int) -> int:
    """The manifold of the body's floor after `last`: the first after 0, and 0 after the last."""
    index, edge = 0, state.graph[slot].first_edge
    if last:
        manifold = state.manifolds[last]
        index = manifold.next
        edge = state.pairs[manifold.pair].ends[side_of(state, manifold, slot)].next
    while index or edge:
        if not index:
            pair, end = state.pairs[edge >> 1], edge & 1
            yields = state.bodies[pair.ends[1 - end].body].motion == DYNAMIC
            index, edge = select(yields, 0, pair.manifold), pair.ends[end].next
        elif state.manifolds[index].count:
            return index
        else:
            index = state.manifolds[index].next
    return 0


@helper
def may_replace(up: Vec3, normal: Vec3) -> bool:
    return (dot(up, normal) > _OPPOSED) & (squared(up - normal) > 1e-10)


@helper
def touches_beneath(state: State, manifold: Manifold, slot: int, floor: Floor, roughly: bool) -> bool:
    """Whether all of a manifold's points, once the body has sunk to them, are in or under a floor's plane.

    Asked `roughly`, it errs towards yes.
    """
    pair, side = state.pairs[manifold.pair], side_of(state, manifold, slot)
    normal = floor_of(state, manifold, slot).up
    travel = relative_travel(state.bodies[pair.ends[1 - side].body], state.bodies[slot])
    for k in range(manifold.count):
        separation = manifold.points[k].load.separation
        point = _anchor(manifold, side, k) - normal * separation - floor.point
        share = separation * reciprocal(-dot(travel, normal))
        share = select((share < 2.0) & (dot(travel, floor.up) < 0.0), clamp(share, 0.0, 1.0), 0.0)
        rise = dot(point + across(travel, normal) * share, floor.up)
        if roughly:
            rise = minimum(rise, dot(point, floor.up) + minimum(dot(travel, floor.up), 0.0))
            rise -= _FLUSH_SINE * length(point)
        if rise > SEAM_SHARE * pair.tolerance:
            return False
    return True


@helper
def is_firm(state: State, manifold: Manifold, slot: int) -> bool:
    """Whether it bears a load already, or else is hidden under no other floor."""
    for k in range(manifold.count):
        if manifold.points[k].load.impulse > 0.0:
            return True
    up, index = floor_of(state, manifold, slot).up, next_floor(state, slot, 0)
    while index:
        other = floor_of(state, state.manifolds[index], slot)
        if _OPPOSED < dot(other.up, up) < _STEEP and touches_beneath(state, manifold, slot, other, False):
            return False
        index = next_floor(state, slot, index)
    return True
