"""Takes the points out of fresh manifolds that must not be solved: by children's layers, and at one-way colliders."""

from ecs_physics.dynamics.contacts import HELD, SPARES_A, SPARES_B, Manifold, Pair, least_separation
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import feels, solid_side
from ecs_physics.geometry.collision.casts import faces_solid_side
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, select
from ecs_physics.kernel.maths import dot, squared


@helper
def _filter_children(state: State, pair: Pair, manifold: Manifold) -> None:
    a, b = pair.ends[0].body, pair.ends[1].body
    feels_a = feels(state, a, manifold.part_a, b, manifold.part_b)
    feels_b = feels(state, b, manifold.part_b, a, manifold.part_a)
    manifold.marks &= ~(SPARES_A | SPARES_B)
    manifold.marks |= select(feels_a, 0, SPARES_A) | select(feels_b, 0, SPARES_B)
    if not (feels_a or feels_b):
        manifold.count = 0


@helper
def _has_just_arrived(state: State, pair: Pair, manifold: Manifold) -> bool:
    """Whether it is sunk in no deeper than the last step can have taken it. A spin is not swept, and may dig in."""
    a, b = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
    closing = a.spin + b.spin + dot(a.travel - b.travel, manifold.normal)
    return least_separation(manifold) > -pair.tolerance - maximum(closing, 0.0)


@helper
def _filter_one_way(state: State, pair: Pair, manifold: Manifold, is_final: bool) -> None:
    """What is sunk in is on its way through, unless it came from the solid side and has been held since."""
    side_a, side_b = solid_side(state, pair.ends[0].body), solid_side(state, pair.ends[1].body)
    if squared(side_a) + squared(side_b) == 0.0:
        return
    held = manifold.marks & HELD != 0 and (pair.pushes_a or pair.pushes_b)
    if not (held or _has_just_arrived(state, pair, manifold)):
        manifold.count = 0
    elif faces_solid_side(side_a, manifold.normal) and faces_solid_side(side_b, -manifold.normal):
        manifold.marks |= HELD
    elif is_final:  # until then, a seam may yet give it another normal
        manifold.count = 0


@kernel
def filter_manifolds(state: State, start: int, stop: int, is_final: int) -> None:
    for position in range(start, stop):
        pair = state.pairs[state.narrow_phase.refreshed[position]]
        index = pair.manifold
        while index:
            manifold = state.manifolds[index]
            if manifold.count and state.geometry.has_child_filters:
                _filter_children(state, pair, manifold)
            if manifold.count:
                _filter_one_way(state, pair, manifold, is_final != 0)
            index = manifold.next
