"""Finds manifolds: one kernel for each class of shape pair, over one shared routine.

A fast pair is first advanced along its straight travel to where it will touch. The manifold is taken there and its
separations are measured back to the present, so the solver stops the pair at the surface, and a near miss is left
alone. Each job writes only its own manifold.
"""

from typing import Annotated

from ecs_physics.components.collider import ColliderRow
from ecs_physics.dynamics.contacts import Anchors, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision import collide
from ecs_physics.geometry.collision.casts import Method, advance_to_impact
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import X_AXIS, ZERO, Pose, dot, unit
from ecs_physics.kernel.prefetch import LINE, prefetch, prefetch_row, span_of
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.systems.narrow_phase.parts import (
    contact_margin,
    longest_fall,
    part_of,
    recycle_distance_for,
    relative_travel,
)
from ecs_physics.systems.narrow_phase.rolling import lead_if_rocking, lead_if_weighted
from ecs_physics.systems.narrow_phase.storing import store_patch
from ecs_physics.systems.narrow_phase.surfaces import rolling_radius
from ecs_physics.tuning import FLAT_SHARE

_MANIFOLD, _SURFACE = span_of(Manifold), span_of(ColliderRow, "density")


class Placed(Row):
    """A manifold's two parts, in world axes, with the origin at the centre of the pair's body B."""

    shapes: Annotated[Span[Convex], 2]


@helper
def place_parts(state: State, manifold: Manifold, placed: Placed) -> None:
    ends = state.pairs[manifold.pair].ends
    for side in range(2):
        shape, pose = part_of(state, ends[side].body, select(side == 0, manifold.part_a, manifold.part_b))
        pose = Pose(pose.position - state.bodies[ends[1].body].centre, pose.rotation)
        set_convex(placed.shapes[side], state.geometry, shape, pose)


@helper
def find_manifold(state: State, manifold: Manifold, method: Method) -> None:
    pair = state.pairs[manifold.pair]
    placed = scratch(Placed)
    patch = scratch(Patch)
    a, b = state.bodies[pair.ends[0].body], state.bodies[pair.ends[1].body]
    place_parts(state, manifold, placed)
    flipped = placed.shapes[0].kind > placed.shapes[1].kind
    first = placed.shapes[0 + flipped]
    second = placed.shapes[1 - flipped]
    sign = select(flipped, -1.0, 1.0)
    travel = relative_travel(a, b) * sign
    patch.margin, patch.flat = contact_margin(pair, a, b), FLAT_SHARE * pair.tolerance
    patch.normal = unit(manifold.normal * sign, unit(second.position - first.position, X_AXIS))
    done = advance_to_impact(state.geometry, first, second, travel, patch, method)
    moved = travel * done
    for k in range(select(flipped, patch.count, 0)):
        patch.points[k] -= patch.normal * patch.separations[k]
    ahead, patch.normal = -dot(moved, patch.normal), patch.normal * sign
    centres = Anchors(a.centre - b.centre + select(flipped, moved, ZERO), select(flipped, ZERO, moved))
    store_patch(state, manifold, patch, centres, ahead, minimum(rolling_radius(first), rolling_radius(second)))
    recycle_distance = recycle_distance_for(pair, patch, first.radius + second.radius)
    recycle_distance = select(
        patch.count > 0, recycle_distance, maximum(patch.separation - longest_fall(a, b), patch.flat)
    )
    manifold.recycle_distance = select(done > 0.0, 0.0, recycle_distance)
    for side in range(2):
        lead_if_weighted(state, manifold, side, placed.shapes[side], select(side == 0, centres.a, centres.b))
        lead_if_rocking(state, manifold, side, placed.shapes[side], placed.shapes[1 - side])


@inlined
def ask_for_jobs(state: State, index: int, stop: int) -> None:
    """Prefetch for those that follow."""
    jobs = state.narrow_phase.jobs
    later, sooner = jobs[minimum(index + 4, stop - 1)], jobs[minimum(index + 2, stop - 1)]
    prefetch_row(state.manifolds, later.manifold, 0, _MANIFOLD)
    prefetch(state.pairs[later.pair], 0, 1)
    for side in range(2):
        slot = state.pairs[sooner.pair].ends[side].body
        prefetch(state.bodies[slot], 0, 2 * LINE)
        prefetch(state.transforms[slot], 0, 1)
        prefetch(state.colliders[slot], 0, _SURFACE)


@helper
def _do_jobs(state: State, start: int, stop: int, method: Method) -> None:
    for index in range(start, stop):
        ask_for_jobs(state, index, state.narrow_phase.jobs.count)
        find_manifold(state, state.manifolds[state.narrow_phase.jobs[index].manifold], method)


@kernel
def plane_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.collide_with_plane)


@kernel
def round_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.collide_round)


@kernel
def sphere_box_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.collide_sphere_box)


@kernel
def box_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.collide_boxes)


@kernel
def general_manifolds(state: State, start: int, stop: int) -> None:
    _do_jobs(state, start, stop, collide.collide_general)


METHODS = (plane_manifolds, round_manifolds, sphere_box_manifolds, box_manifolds, general_manifolds)
