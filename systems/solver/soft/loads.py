"""What acts on each particle throughout a step: gravity, buoyancy, drag and damping."""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft.rows import (
    LANES,
    Form,
    SoftBodyRow,
    blocks_of,
    from_one,
    in_block,
    total,
    totals,
    vector_at,
)
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, lane_numbers, maximum, reciprocal, select
from ecs_physics.kernel.maths import ONES, ZERO, Symmetric, Vec3, cross, dot, inverted, length, outer, unit
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.soft.constraints import find_areas
from ecs_physics.systems.solver.soft.neighbours import course_of, holds
from ecs_physics.systems.solver.soft.rows import Job
from ecs_physics.tuning import SKIN_DRAG_SHARE, SOFT_HYSTERESIS

STILL_AIR = 1.2 * 0.5
"""Its density in kg/m³, times the drag coefficient that a fluid has by default."""
_FLAT = 2.0  # a sheet's drag over that of a ball of the same section, to which a fluid's coefficient refers
_ROUND = 0.5  # the same for a closed skin, whose every side counts


@helper
def mean_velocity(state: State, body: SoftBodyRow) -> Vec3:
    (first, stop), shares = blocks_of(body), state.soft.forms[body.form].shares.first
    mean = state.soft.blocks[first].velocity.lanes * state.soft.shares[shares].mass.lanes
    for index in range(1, stop - first):
        mean += state.soft.blocks[first + index].velocity.lanes * state.soft.shares[shares + index].mass.lanes
    return totals(mean)


@helper
def _find_steady_velocity(state: State, body: SoftBodyRow, job: Job) -> None:
    """That of its pins and of holders that do not give way. Without any, of its centre of mass with its holders."""
    tables, fixed, count = state.soft, ZERO, body.pinned.count
    momentum, mass = ZERO, 0.0
    for index in indices_of(body.pinned):
        row = body.positions.first + tables.anchors[index].vertex
        fixed += vector_at(tables.blocks[row >> 3].velocity, row & 7)
    for index in indices_of(body.attachments):
        anchor = tables.anchors[index]
        row = body.positions.first + anchor.vertex
        if not holds(state, anchor):
            continue
        if state.bodies[anchor.slot].motion == DYNAMIC:
            share = state.masses[anchor.slot].mass / anchor.sharers
            momentum, mass = momentum + course_of(state, anchor.slot).linear * (share / job.pace), mass + share
        else:
            fixed, count = fixed + vector_at(tables.blocks[row >> 3].velocity, row & 7), count + 1
    job.hysteresis, job.is_anchored = SOFT_HYSTERESIS * body.damping, count > 0
    if count:
        job.steady = fixed / count
    else:
        job.steady = (momentum + mean_velocity(state, body) * body.mass) / (mass + body.mass)
        job.hysteresis *= mass / (mass + body.mass)


@helper
def _inverse_inertia(state: State, body: SoftBodyRow, form: Form) -> Symmetric:
    """For a mass of 1."""
    (first, stop), spread = blocks_of(body), Symmetric(ZERO, ZERO)
    for index in range(first, stop):
        own = outer(in_block(state.soft.particles, index).position)
        own *= state.soft.shares[form.shares.first + index - first].mass.lanes
        spread += Symmetric(totals(own.diagonal), totals(own.off))
    return inverted(Symmetric(ONES * dot(spread.diagonal, ONES), ZERO) - spread)


@helper
def _flotation(state: State, body: SoftBodyRow, form: Form, seconds: float) -> float:
    """The share of gravity that is left to a closed skin, from the pressure of the fluid all over it.

    At the surface a light ball is a stiff spring. As for a rigid one, softening keeps it stable at the right depth.
    The lift holds for a whole step, so it is that of where the step will end. One that lagged would feed the bobbing.
    """
    work, (first, stop) = state.soft_solver, blocks_of(body)
    find_areas(state.soft, body, form, work.areas)
    travel = mean_velocity(state, body) * seconds
    displaced = waterline = state.soft.blocks[first].free.lanes * 0.0
    for index in range(first, stop):
        medium = work.media[index * LANES + lane_numbers(state.soft.blocks[index].free.lanes)]
        area = in_block(work.areas, index).position
        down = unit(medium.gravity, medium.gravity)
        displaced += dot(area, down) * (medium.depth + dot(down, travel)) * medium.density
        waterline += dot(area, medium.gravity) * medium.density
    return (1.0 - total(displaced) / body.mass) / (1.0 + abs(total(waterline)) * seconds * seconds / body.mass)


@formula
def _taken(rate: float, substep: float) -> float:
    """The share of a velocity that a rate of drag takes in a substep, integrated implicitly."""
    return rate * substep / (1.0 + rate * substep)


@helper
def _load(state: State, slot: int, job: Job) -> None:
    """Drag is half the fluid's density, times the speed through it, times the flux across the area."""
    tables, work, body = state.soft, state.soft_solver, state.soft_bodies[slot]
    form, (first, stop), seconds = tables.forms[body.form], blocks_of(body), state.settings.dt * job.pace
    substep = seconds / (state.settings.substeps * job.substeps)
    pushed = state.solver.masses[state.bodies[slot].row].acceleration.linear
    particles = from_one(tables.particles, body.positions.first)
    floating = _flotation(state, body, form, seconds) if job.immersed and form.volume > 0.0 else 1.0
    job.is_adrift = body.pressure > 0.0 and body.pinned.count + body.attachments.count == 0
    if job.is_adrift:
        job.inverse_inertia = _inverse_inertia(state, body, form)
    _find_steady_velocity(state, body, job)
    steady, kept = job.steady, 1.0 / (1.0 + body.damping * seconds)
    fibres, bluntness = select(form.volume > 0.0, 0.0, 1.0 / body.density), select(form.volume > 0.0, _ROUND, _FLAT)
    for index in range(first, stop):
        block, loads, shares = tables.blocks[index], work.loads[index], tables.shares[form.shares.first + index - first]
        velocity, free = block.velocity.lanes, block.free.lanes > 0.0
        block.previous.lanes = in_block(tables.particles, index).position
        slowed, drag = steady + (velocity - steady) * kept, block.free.lanes * 0.0 + STILL_AIR
        loads.acceleration.lanes, loads.flow = state.settings.gravity + pushed, ZERO
        if job.immersed:
            medium = work.media[index * LANES + lane_numbers(state.soft.blocks[index].free.lanes)]
            under = clamp(medium.depth * (1.0 / maximum(body.radius, 0.25 * form.spacing)), 0.0, 1.0)
            loads.acceleration.lanes = medium.gravity * (floating - under * medium.density * fibres) + pushed
            slowed, drag, loads.flow = slowed / (1.0 + medium.damping * seconds), medium.drag, medium.flow
        block.velocity.lanes = select(free, slowed, velocity)
        rate = drag * length(velocity - loads.flow) * reciprocal(shares.mass.lanes) * (0.5 * body.drag / body.mass)
        along = rate * (shares.area * (SKIN_DRAG_SHARE * bluntness) + shares.rope * (2.0 * _FLAT * body.radius))
        eastward = particles[shares.east].position - particles[shares.west].position
        normal = cross(eastward, particles[shares.north].position - particles[shares.south].position)
        loads.normal, loads.along = normal * reciprocal(length(normal)), _taken(along, substep)
        loads.across = _taken(along + rate * shares.area * bluntness, substep) - loads.along


@kernel
def load_soft_bodies(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        number = state.soft_solver.awake[index]
        if state.soft_solver.jobs[number].pace > 0.0:
            _load(state, state.soft_bodies.slots[number], state.soft_solver.jobs[number])
