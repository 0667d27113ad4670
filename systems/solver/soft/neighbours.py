"""Which bodies are near a soft body, and how they move."""

from ecs_physics.components.area import acts_on_bodies
from ecs_physics.components.character import CHARACTER
from ecs_physics.components.soft_particles import reach_of
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft.rows import Anchor, SoftBodyRow
from ecs_physics.ecs.state import BODY, SOFT_BODY, State
from ecs_physics.ecs.surfaces import layers_of, masks_of
from ecs_physics.geometry.bvh import find_overlaps
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import STILL, ZERO, Spatial, Vec3, grown, overlap, squared
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.sorting import sort
from ecs_physics.queries.filter import is_area, is_present


@helper
def _matters(state: State, slot: int, other: int) -> bool:
    body = state.soft_bodies[slot]
    feels = masks_of(state, other) & body.layer != 0
    if is_area(state, other):
        return feels and acts_on_bodies(state.areas[other])
    if state.colliders[other].owner == state.entities[slot].id:
        return False
    return body.mask & layers_of(state, other) != 0 or (feels and state.bodies[other].motion == DYNAMIC)


@helper
def gather_near(state: State, slot: int, reach: float, moving_only: bool) -> None:
    """List in `near`, by slot, the colliders and areas that matter to it. There must be room for all entities."""
    near, box, found = state.soft_solver.near, grown(reach_of(state, slot), reach), 0
    for kind in range(2 - moving_only):
        bvh = state.static_bvh if kind else state.moving_bvh
        if bvh.leaves:
            found = find_overlaps(bvh.nodes, 0, box, near, found, near.capacity)
    near.count = 0
    for index in range(found):
        other = near[near.count] = near[index]
        near.count += (
            is_present(state, other) and overlap(box, state.clip_bounds[other].box) and _matters(state, slot, other)
        )
    sort(near, 0, near.count)


@helper
def walk_of(state: State, slot: int) -> Vec3:
    """A character walks after the solver, unless it has joints. It is taken to go on as it did in the last step."""
    walks = state.entities[slot].components & CHARACTER != 0 and state.graph[slot].joints == 0
    return select(walks, state.characters[slot].walked, ZERO)


@helper
def course_of(state: State, slot: int) -> Spatial:
    """Its velocity before the solver."""
    return select(
        state.bodies[slot].row > 0, spatial_of(state.velocities[slot]) + Spatial(walk_of(state, slot), ZERO), STILL
    )


@helper
def is_free_body(state: State, slot: int) -> bool:
    """Whether it sleeps and wakes with what it touches. A character never sleeps."""
    return state.bodies[slot].motion == DYNAMIC and state.entities[slot].components & CHARACTER == 0


@helper
def stirs(state: State, slot: int) -> bool:
    """Whether it wakes a soft body that it touches."""
    course = course_of(state, slot)
    return state.bodies[slot].row > 0 and (
        is_free_body(state, slot) or squared(course.linear) + squared(course.angular) > 0.0
    )


@helper
def holds(state: State, anchor: Anchor) -> bool:
    """An attachment lets go while its body is parked, and for good once that is gone."""
    entity = state.entities[anchor.slot]
    return (
        entity.id == anchor.body
        and entity.components & (BODY | SOFT_BODY) == BODY
        and not state.bodies[anchor.slot].parked
    )


@helper
def is_tied_to(state: State, body: SoftBodyRow, other: int) -> bool:
    tied = False
    for index in indices_of(body.attachments):
        tied |= state.soft.anchors[index].body == state.entities[other].id
    return tied
