"""How a soft body and the rigid bodies that it touches push each other within a substep."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.response import inverse_mass_along, response_to
from ecs_physics.dynamics.soft.rows import SoftBodyRow, vector_at
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import masks_of
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import HUGE, ZERO, Spatial, Vec3, across, dot, length, point_velocity, squared
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.soft.constraints import moved
from ecs_physics.systems.solver.soft.neighbours import walk_of
from ecs_physics.systems.solver.soft.rows import Job, SoftContact
from ecs_physics.tuning import SOFT_PUSH_SHARE


@helper
def gives_way(state: State, body: SoftBodyRow, other: int) -> bool:
    return (
        state.bodies[other].motion == DYNAMIC
        and state.bodies[other].row > 0
        and masks_of(state, other) & body.layer != 0
    )


@helper
def change_velocity(state: State, slot: int, change: Spatial) -> None:
    """A soft body that has gone wrong must not take a rigid one with it."""
    if squared(change.linear) + squared(change.angular) < HUGE:
        state.solver.bodies[state.bodies[slot].row].velocity += change


@helper
def load_partners(state: State, job: Job, time: float) -> None:
    for index in indices_of(job.partners):
        partner = state.soft_solver.partners[index]
        row, walk = state.bodies[partner.slot].row, Spatial(walk_of(state, partner.slot), ZERO)
        partner.velocity = partner.initial = state.solver.bodies[row].velocity + walk
        partner.shift = state.solver.bodies[row].shift + walk * time
        partner.inverse_mass = state.solver.masses[select(partner.yields, row, 0)].inverse_mass


@helper
def store_partners(state: State, job: Job) -> None:
    for index in indices_of(job.partners):
        partner = state.soft_solver.partners[index]
        if partner.yields:
            change_velocity(state, partner.slot, partner.velocity - partner.initial)


@inlined
def start_of(state: State, row: int) -> Vec3:
    return vector_at(state.soft_solver.loads[row >> 3].start, row & 7)


@inlined
def felt_share(job: Job, way: Vec3, velocity: Vec3) -> float:
    """Of a push along `way`, on a body that has this velocity there."""
    return 1.0 / (1.0 + job.hysteresis * maximum(dot(way, velocity - job.steady * job.pace), 0.0))


@inlined
def _solve_contact(state: State, job: Job, contact: SoftContact, substep: float, undone: float) -> None:
    """C = n . (x - the partner's travel at the arm) - level >= 0. Friction then takes back the slip of this substep.

    Cloth gives back far less than it took to stretch it. So a body that held cloth throws back feels only part of the
    push, after Hunt and Crossley, and the anchors take the rest. Otherwise every net would be a trampoline.
    """
    particles, partner = state.soft.particles, state.soft_solver.partners[contact.partner]
    normal, weights, arm, is_element = contact.normal, contact.weights, contact.arm, contact.a != contact.b
    a = b = c = particles[contact.a]
    point = a.position
    if is_element:
        b, c = particles[contact.b], particles[contact.c]
        point = a.position * weights.x + b.position * weights.y + c.position * weights.z
    depth = (
        contact.level - dot(normal, point - point_velocity(partner.shift, arm)) - maximum(contact.overlap - undone, 0.0)
    )
    if depth <= 0.0:
        return
    start, own = start_of(state, contact.a), a.inverse_mass * contact.share
    if is_element:
        start = start * weights.x + start_of(state, contact.b) * weights.y + start_of(state, contact.c) * weights.z
        own = dot(weights * weights, Vec3(a.inverse_mass, b.inverse_mass, c.inverse_mass)) * contact.share
    slip = across(point - start - (point_velocity(partner.velocity, arm) + contact.belt) * substep, normal)
    slid = length(slip)
    way, along_normal, along_slip = slip * reciprocal(slid), own, own
    felt = 1.0
    if partner.yields:
        felt = felt_share(job, -normal, point_velocity(partner.velocity, arm))
        along_normal += felt * inverse_mass_along(partner.inverse_mass, arm, normal)
        along_slip += felt * inverse_mass_along(partner.inverse_mass, arm, way)
    pressing = depth * reciprocal(along_normal)
    push = normal * pressing - way * minimum(slid * reciprocal(along_slip), contact.friction * pressing)
    if partner.yields:
        change = response_to(partner.inverse_mass, arm, push) * felt
        partner.shift, partner.velocity = partner.shift - change, partner.velocity - change * (1.0 / substep)
    if is_element:
        particles[contact.c] = moved(c, push * (weights.z * contact.share))
        particles[contact.b] = moved(b, push * (weights.y * contact.share))
    particles[contact.a] = moved(a, push * (weights.x * contact.share))


@helper
def solve_contacts(state: State, job: Job, substep: float, time: float) -> None:
    """Move the partners on to `time`, and solve. Both are in the world's seconds."""
    work, undone = state.soft_solver, SOFT_PUSH_SHARE * state.settings.max_push_speed * time
    for index in indices_of(job.partners):
        work.partners[index].shift += work.partners[index].velocity * substep
    for index in indices_of(job.contacts):
        _solve_contact(state, job, work.contacts[index], substep, undone)
