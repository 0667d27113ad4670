"""How a soft body and the rigid bodies that hold it pull each other.

A body that does not give way carries its particles along. Any other is tied to each by a spring. A rigid body of mass m
feels that once in a substep h, so it can bear a stiffness of m / h^2, whatever else holds it. The particle feels it
in each of its own n substeps, implicitly: as if a mass of m / n^2 from the anchor had stuck to it. That mass also makes
a heavy load heavy to the edges and tethers.
"""

from ecs_physics.components.soft_particles import origin_of, share_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.response import inverse_mass_along, response_to
from ecs_physics.dynamics.soft.rows import Anchor, Particle, SoftBodyRow, set_vector, vector_at
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import minimum, reciprocal
from ecs_physics.kernel.maths import X_AXIS, Y_AXIS, Z_AXIS, ZERO, Vec3, largest, place, point_velocity, rotate, unit
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.soft.contacts import change_velocity, felt_share
from ecs_physics.systems.solver.soft.neighbours import holds, walk_of
from ecs_physics.systems.solver.soft.rows import Job


@helper
def anchor_at(state: State, slot: int, anchor: Anchor, time: float) -> tuple[Vec3, Vec3]:
    """Where an attachment is in mid-step, as a particle's position; and its arm."""
    other, solved = anchor.slot, state.solver.bodies[state.bodies[anchor.slot].row]
    centre = state.bodies[other].centre
    arm = rotate(solved.turn, place(pose_of(state.transforms[other]), anchor.point) - centre)
    return centre - origin_of(state, slot) + solved.shift.linear + walk_of(state, other) * time + arm, arm


@helper
def mass_at(state: State, body: SoftBodyRow, vertex: int) -> float:
    return body.mass * share_of(state, body, vertex)


@helper
def _least_mass(inverse: InverseMass, arm: Vec3) -> float:
    """No more than a body has at an arm in any direction, as a trace bounds the largest eigenvalue. 0 if fixed."""
    trace = inverse_mass_along(inverse, arm, X_AXIS) + inverse_mass_along(inverse, arm, Y_AXIS)
    trace += inverse_mass_along(inverse, arm, Z_AXIS)
    turning = trace - inverse.linear.x - inverse.linear.y - inverse.linear.z
    return reciprocal(turning + largest(inverse.linear))


@helper
def take_hold(state: State, slot: int, job: Job, time: float) -> None:
    """As one of the world's substeps begins."""
    tables, body = state.soft, state.soft_bodies[slot]
    for index in indices_of(body.attachments):
        anchor, hold = tables.anchors[index], state.soft_solver.holds[index]
        hold.mass, hold.pull = 0.0, ZERO
        if not holds(state, anchor):
            continue
        row, solved = body.positions.first + anchor.vertex, state.bodies[anchor.slot].row
        hold.point, hold.arm = anchor_at(state, slot, anchor, time)
        hold.velocity = point_velocity(state.solver.bodies[solved].velocity, hold.arm) + walk_of(state, anchor.slot)
        share = _least_mass(state.solver.masses[solved].inverse_mass, hold.arm) / anchor.sharers
        hold.mass = minimum(share / (job.substeps * job.substeps), job.heaviest_anchor)
        if hold.mass == 0.0:
            tables.particles[row] = Particle(hold.point, 0.0)
            set_vector(tables.blocks[row >> 3].velocity, row & 7, hold.velocity / job.pace)


@helper
def pull_particles(state: State, body: SoftBodyRow, job: Job, substep: float) -> None:
    """Before the constraints: each goes to the centre of mass of itself and its anchor."""
    tables, seconds = state.soft, substep * job.pace
    for index in indices_of(body.attachments):
        hold, vertex = state.soft_solver.holds[index], tables.anchors[index].vertex
        if hold.mass > 0.0:
            row, own = body.positions.first + vertex, mass_at(state, body, vertex)
            fall = vector_at(state.soft_solver.loads[row >> 3].acceleration, row & 7) * (seconds * seconds)
            hold.point += hold.velocity * substep
            moment = (tables.particles[row].position + fall) * own + hold.point * hold.mass
            tables.particles[row] = Particle(moment / (own + hold.mass), 1.0 / (own + hold.mass))


@helper
def measure_pulls(state: State, body: SoftBodyRow) -> None:
    """After the constraints."""
    for index in indices_of(body.attachments):
        hold, row = state.soft_solver.holds[index], body.positions.first + state.soft.anchors[index].vertex
        if hold.mass > 0.0:
            hold.pull += (state.soft.particles[row].position - hold.point) * hold.mass


@helper
def pull_holders(state: State, body: SoftBodyRow, job: Job, substep: float) -> None:
    """As in a contact, a body that is thrown back feels only part of the pull, if anchors can take the rest."""
    for index in indices_of(body.attachments):
        hold, other = state.soft_solver.holds[index], state.soft.anchors[index].slot
        if hold.mass > 0.0:
            inverse, impulse = state.solver.masses[state.bodies[other].row].inverse_mass, hold.pull / substep
            if job.is_anchored:
                impulse *= felt_share(job, unit(impulse, ZERO), hold.velocity)
            change_velocity(state, other, response_to(inverse, hold.arm, impulse))
