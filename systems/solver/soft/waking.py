"""When a soft body sleeps and wakes. In the islands its entity stands for it: a dynamic body without a collider."""

from ecs_physics.components.soft_particles import catch_up_with_edits
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import REBUILD, SOFT_BODY, State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold
from ecs_physics.queries.filter import is_area
from ecs_physics.systems.activity import hold_together, wake
from ecs_physics.systems.solver.soft.neighbours import gather_near, holds, is_free_body, stirs


@formula
def _digest(so_far: int, identity: int) -> int:
    return (so_far * 1000003 + identity) & 0xFF_FFFF_FFFF


@helper
def survey(state: State, slot: int) -> tuple[int, bool]:
    """A digest of all that is near it or holds it, and whether any of that has been edited."""
    body, near, digest, edited = state.soft_bodies[slot], state.soft_solver.near, 0, False
    gather_near(state, slot, 0.0, False)
    for index in range(near.count):
        digest = _digest(digest, state.entities[near[index]].id)
        edited |= state.entities[near[index]].edits & REBUILD != 0
    for index in indices_of(body.attachments):
        if holds(state, state.soft.anchors[index]):
            digest = _digest(digest, index - body.attachments.first + 1)
            edited |= state.entities[state.soft.anchors[index].slot].edits & REBUILD != 0
    return digest, edited


@helper
def _wake_around(state: State, slot: int) -> None:
    """It may have borne them, and may be gone."""
    body, near = state.soft_bodies[slot], state.soft_solver.near
    gather_near(state, slot, 0.0, True)
    for index in range(near.count):
        if is_free_body(state, near[index]):
            wake(state, near[index])
    for index in indices_of(body.attachments):
        if holds(state, state.soft.anchors[index]) and is_free_body(state, state.soft.anchors[index].slot):
            wake(state, state.soft.anchors[index].slot)


@kernel
def update_soft_bodies(state: State) -> int:
    if not can_hold(state.soft_solver.near, state.entities.count + 1):
        return NO_ROOM
    rebuilt = False
    for index in range(state.edited.count):
        slot = state.edited[index]
        rebuilt |= state.entities[slot].edits & REBUILD != 0
        if state.entities[slot].components & SOFT_BODY:
            if state.soft_bodies[slot].company:
                _wake_around(state, slot)
            catch_up_with_edits(state, slot)
    for index in range(1, state.soft_bodies.rows.count if rebuilt else 0):
        slot = state.soft_bodies.slots[index]
        if state.bodies[slot].motion == DYNAMIC and not state.bodies[slot].row:
            digest, edited = survey(state, slot)
            if edited or digest != state.soft_bodies[slot].neighbours:
                wake(state, slot)
    return 0


@helper
def _link(state: State, slot: int, other: int, company: int) -> int:
    """Returns the digest of its company so far."""
    if not is_free_body(state, other):
        if stirs(state, other) and not state.bodies[slot].row:
            wake(state, slot)
        return company
    hold_together(state, slot, other)
    state.graph[other].cushioned = True
    return _digest(company, state.entities[other].id)


@kernel
def link_soft_bodies(state: State, start: int, stop: int) -> None:
    work = state.soft_solver
    for number in range(start, stop):
        slot, job, body = state.soft_bodies.slots[number], work.jobs[number], state.soft_bodies.rows[number]
        if state.bodies[slot].motion != DYNAMIC:
            continue
        if body.moved_in < 0:  # a loaded scene may put it to sleep before any step
            body.neighbours = survey(state, slot)[0]
        company = 0
        for index in indices_of(body.attachments):
            if holds(state, state.soft.anchors[index]):
                company = _link(state, slot, state.soft.anchors[index].slot, company)
        for index in indices_of(job.partners):
            company = _link(state, slot, work.partners[index].slot, company)
        if job.searched and company != body.company:
            body.company, state.graph[state.graph[slot].leader].loose = company, True
        if not state.bodies[slot].row:
            gather_near(state, slot, 0.0, True)
            for index in range(work.near.count):
                if is_area(state, work.near[index]) and stirs(state, work.near[index]):
                    wake(state, slot)


@kernel
def note_neighbours(state: State, start: int, stop: int) -> None:
    """Of the bodies that may be about to sleep."""
    for index in range(start, stop):
        slot = state.soft_bodies.slots[state.soft_solver.awake[index]]
        if state.graph[slot].rest_time >= state.settings.sleep_time:
            state.soft_bodies[slot].neighbours = survey(state, slot)[0]
