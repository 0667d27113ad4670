"""Finds manifolds: one kernel for each class of shape pair, over one shared routine.

A fast pair is first advanced along its straight travel to where it will touch. The manifold is taken there and its
gaps are measured back to the present, so the solver stops the pair at the surface, and a near miss is left alone.
Each job writes only its own manifold.
"""

from collections.abc import Callable
from typing import Annotated

from ecs_physics.components.contacts import Anchors, Load, Manifold, Pair
from ecs_physics.components.state import State
from ecs_physics.geometry import collide
from ecs_physics.geometry.baked import Geometry
from ecs_physics.geometry.convex import Convex, set_convex
from ecs_physics.geometry.patch import MOST_CONTACT_POINTS, Patch
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, STILL, X_AXIS, ZERO, Pose, Vec3, dot, rotate, squared, unit
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.parts import contact_margin, longest_fall, part_of, relative_travel
from ecs_physics.systems.narrow_phase.surfaces import mix_materials
from ecs_physics.tuning import FLAT_SHARE, SWEEP_ROUNDS

Method = Callable[[Geometry, Convex, Convex, Patch], None]
_SAME_CONTACT = 0.9  # cosine between the old normal and the new


class _Work(Row):
    """In world axes, with the origin at the centre of the pair's body B."""

    shapes: Annotated[Span[Convex], 2]
    patch: Patch
    impulses: Annotated[Span[float], MOST_CONTACT_POINTS]


@helper
def _sweep(geometry: Geometry, a: Convex, b: Convex, travel: Vec3, patch: Patch, method: Method) -> float:
    """Collide, advancing `b` along `travel` while that cannot overlap them. Returns the share of it taken."""
    done, rounds = 0.0, select(squared(travel) > 0.25 * patch.margin * patch.margin, SWEEP_ROUNDS, 0)
    while True:
        patch.count = 0
        method(geometry, a, b, patch)
        closing = -dot(travel, patch.normal)
        if not rounds or patch.separation <= patch.flat or closing * (1.0 - done) <= patch.separation:
            break
        advance = (patch.separation - 0.5 * patch.flat) / closing
        b.position, done, rounds = b.position + travel * advance, done + advance, rounds - 1
    if done > 0.0 and patch.separation + closing * done < 0.0:  # it has gone past
        patch.count = 0
    return done


@helper
def _carry_impulses(manifold: Manifold, normal: Vec3, work: _Work, to_b: Vec3) -> None:
    """Each old point leaves its impulse to the nearest new one, so none is lost when the points change."""
    patch = work.patch
    for k in range(MOST_CONTACT_POINTS):
        work.impulses[k] = 0.0
    if not manifold.count or dot(normal, manifold.normal) < _SAME_CONTACT:
        manifold.friction, manifold.rolling = STILL, ZERO
        return
    for old in range(manifold.count):
        nearest, least, point = 0, HUGE, manifold.points[old]
        for k in range(patch.count):
            distance = squared(patch.points[k] + to_b - point.anchors.b)
            nearest, least = select(distance < least, k, nearest), minimum(distance, least)
        work.impulses[nearest] += point.load.impulse


@helper
def _store_points(manifold: Manifold, pair: Pair, work: _Work, flipped: bool, centres: Anchors, ahead: float) -> None:
    """`centres` are those of the pair's bodies where the patch was taken, `ahead` how much nearer they were then."""
    patch = work.patch
    normal, least = select(flipped, -patch.normal, patch.normal), HUGE
    for k in range(patch.count):
        patch.points[k] += normal * select(flipped, patch.gaps[k], 0.0)
        least = minimum(least, patch.gaps[k])
    _carry_impulses(manifold, normal, work, -centres.b)
    middle, weights = Anchors(ZERO, ZERO), 0.0
    for k in range(patch.count):
        on_b, gap = patch.points[k], patch.gaps[k]
        anchors = Anchors(on_b - normal * gap, on_b) - centres
        manifold.points[k].anchors, manifold.points[k].load = anchors, Load(gap + ahead, work.impulses[k], 0.0)
        # Friction moves smoothly towards the points that touch, as others lift.
        weight = clamp(2.0 - 2.0 * (gap - least) / pair.tolerance, 0.0, 1.0)
        middle, weights = middle + anchors * weight, weights + weight
    manifold.normal, manifold.count, manifold.centres = normal, patch.count, middle * (1.0 / maximum(weights, 1.0))


@helper
def _find_manifold(state: State, manifold: Manifold, method: Method) -> None:
    pair, work = state.pairs[manifold.pair], scratch(_Work)
    slot_a, slot_b, patch = pair.ends[0].body, pair.ends[1].body, work.patch
    a, b = state.bodies[slot_a], state.bodies[slot_b]
    for side in range(2):
        shape, pose = part_of(state, pair.ends[side].body, select(side == 0, manifold.part_a, manifold.part_b))
        set_convex(work.shapes[side], state.geometry, shape, Pose(pose.position - b.centre, pose.rotation))
    flipped = work.shapes[0].kind > work.shapes[1].kind
    first, second, sign = work.shapes[0 + flipped], work.shapes[1 - flipped], select(flipped, -1.0, 1.0)
    travel = relative_travel(a, b) * sign
    patch.margin, patch.flat = contact_margin(pair, a, b), FLAT_SHARE * pair.tolerance
    patch.normal = unit(manifold.normal * sign, unit(second.position - first.position, X_AXIS))
    done = _sweep(state.geometry, first, second, travel, patch, method)
    moved = travel * done
    centres = Anchors(a.centre - b.centre + select(flipped, moved, ZERO), select(flipped, ZERO, moved))
    _store_points(manifold, pair, work, flipped, centres, -dot(moved, patch.normal))
    slack = select(patch.count > 0, pair.tolerance, maximum(patch.separation - longest_fall(a, b), patch.flat))
    manifold.slack = select(done > 0.0, 0.0, slack)
    if patch.count:
        of_a, of_b = state.colliders[slot_a], state.colliders[slot_b]
        manifold.material = mix_materials(of_a, of_b, first, second)
        manifold.conveyor = rotate(a.rotation, of_a.surface_velocity) - rotate(b.rotation, of_b.surface_velocity)


@helper
def _do_jobs(state: State, start: int, stop: int, kind: int, method: Method) -> None:
    for index in range(start, stop):
        if state.jobs[index].method == kind:
            _find_manifold(state, state.manifolds[state.jobs[index].manifold], method)


@kernel
def plane_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.WITH_PLANE, collide.collide_with_plane)


@kernel
def round_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.ROUND, collide.collide_round)


@kernel
def sphere_box_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.SPHERE_BOX, collide.collide_sphere_box)


@kernel
def box_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.BOXES, collide.collide_boxes)


@kernel
def general_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.GENERAL, collide.collide_general)


METHODS = (plane_manifolds, round_manifolds, sphere_box_manifolds, box_manifolds, general_manifolds)
