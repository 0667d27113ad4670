"""Writes a patch into a manifold, keeping what the solver had learnt."""

from typing import Annotated

from ecs_physics.dynamics.contacts import Anchors, Load, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.patch import MOST_CONTACT_POINTS, Patch
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, ZERO, Vec3, dot, rotate, squared
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.surfaces import mix_materials

SAME_CONTACT = 0.9
"""The cosine between an old normal and a new one, above which the impulses carry over."""


class _Carried(Row):
    impulses: Annotated[Span[float], MOST_CONTACT_POINTS]


@helper
def _carry_impulses(manifold: Manifold, patch: Patch, centre_b: Vec3, carried: _Carried) -> None:
    """Each old point leaves its impulse to the nearest new one, so none is lost when the points change."""
    for k in range(MOST_CONTACT_POINTS):
        carried.impulses[k] = 0.0
    if not manifold.count or dot(patch.normal, manifold.normal) < SAME_CONTACT:
        manifold.sliding = ZERO
        manifold.twisting = 0.0
        manifold.rolling = ZERO
        manifold.lift = manifold.sag = 0.0
        manifold.marks = 0
        return
    for old in range(manifold.count):
        nearest = 0
        least = HUGE
        point = manifold.points[old]
        for k in range(patch.count):
            distance = squared(patch.points[k] - centre_b - point.anchor)
            nearest, least = select(distance < least, k, nearest), minimum(distance, least)
        carried.impulses[nearest] += point.load.impulse


@helper
def store_patch(state: State, manifold: Manifold, patch: Patch, centres: Anchors, ahead: float, radius: float) -> None:
    """`centres` are the bodies' where the patch was taken, `ahead` how much nearer they were, `radius` what rolls."""
    pair = state.pairs[manifold.pair]
    carried = scratch(_Carried)
    least = HUGE
    _carry_impulses(manifold, patch, centres.b, carried)
    manifold.normal, manifold.count = patch.normal, patch.count
    if not patch.count:
        return
    for k in range(patch.count):
        least = minimum(least, patch.separations[k])
    middle = ZERO
    middle_separation = 0.0
    weights = 0.0
    for k in range(patch.count):
        anchor, separation = patch.points[k] - centres.b, patch.separations[k]
        manifold.points[k].anchor = anchor
        manifold.points[k].load = Load(separation + ahead, carried.impulses[k], 0.0)
        # Friction moves smoothly towards the points that touch, as others lift.
        weight = clamp(2.0 - 2.0 * (separation - least) / pair.tolerance, 0.0, 1.0)
        middle = middle + anchor * weight
        middle_separation = middle_separation + separation * weight
        weights = weights + weight
    share = 1.0 / maximum(weights, 1.0)
    middle, middle_separation = middle * share, middle_separation * share
    manifold.centres = Anchors(middle + (centres.b - centres.a) - patch.normal * middle_separation, middle)
    for k in range(patch.count):
        manifold.points[k].rise = patch.separations[k] - middle_separation
    a, b = pair.ends[0].body, pair.ends[1].body
    of_a, of_b = state.colliders[a], state.colliders[b]
    manifold.material = mix_materials(of_a, of_b, radius)
    belt_a = rotate(state.bodies[a].rotation, of_a.surface_velocity)
    manifold.conveyor = belt_a - rotate(state.bodies[b].rotation, of_b.surface_velocity)
