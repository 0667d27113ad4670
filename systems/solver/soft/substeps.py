"""One of the world's substeps for a soft body, as several of its own."""

from ecs_physics.dynamics.soft.rows import Particle, SoftBodyRow, blocks_of, in_block, set_block
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import dot
from ecs_physics.systems.solver.soft.attachments import measure_pulls, pull_holders, pull_particles, take_hold
from ecs_physics.systems.solver.soft.constraints import (
    solve_gas,
    solve_hinges,
    solve_links,
    solve_live_tethers,
    solve_tethers,
    undo_twist,
)
from ecs_physics.systems.solver.soft.contacts import load_partners, solve_contacts, store_partners

ALONE, COUPLED = range(2)


@helper
def _advance(state: State, body: SoftBodyRow, substep: float, ends: bool, begins: bool) -> None:
    """End a substep, by adding to the velocities what the constraints have moved; and begin the next, with free flight.

    Velocities taken from the whole move would lose gravity in the rounding of float32.
    """
    particles, (first, stop), rate = state.soft.particles, blocks_of(body), 1.0 / substep
    for index in range(first, stop):
        block, loads, own = state.soft.blocks[index], state.soft_solver.loads[index], in_block(particles, index)
        velocity = block.velocity.lanes
        if ends:
            velocity += (own.position - (loads.start.lanes + velocity * substep)) * rate
        if begins:
            falling = velocity + loads.acceleration.lanes * substep
            through = falling - loads.flow
            drag = loads.normal * (dot(loads.normal, through) * loads.across) + through * loads.along
            velocity = select(block.free.lanes > 0.0, falling - drag, velocity)
            loads.start.lanes = own.position
            set_block(particles, index, Particle(own.position + velocity * substep, own.inverse_mass))
        block.velocity.lanes = velocity


@helper
def _step(state: State, number: int) -> None:
    tables, job = state.soft, state.soft_solver.jobs[number]
    slot, body = state.soft_bodies.slots[number], state.soft_bodies.rows[number]
    form, whole = tables.forms[body.form], state.settings.dt / state.settings.substeps
    time, substep = whole * state.solver.substep, whole / job.substeps
    before = (state.clock.step_count * state.settings.substeps + state.solver.substep) * job.substeps
    take_hold(state, slot, job, time)
    load_partners(state, job, time)
    for count in range(job.substeps + 1):
        _advance(state, body, substep * job.pace, count > 0, count < job.substeps)
        if count == job.substeps:
            break
        pull_particles(state, body, job, substep)
        if body.pressure > 0.0:
            solve_gas(tables, body, form, state.soft_solver.areas, substep * job.pace)
        if body.bend_frequency > 0.0:
            solve_hinges(tables, body, form, job, before + count)
        if job.tether > 0.0 and job.has_live_anchors:
            solve_live_tethers(tables, body, form, job)
        elif job.tether > 0.0:
            solve_tethers(tables, body, form, job)
        solve_links(tables, body, form, job)
        if job.is_adrift:
            undo_twist(tables, body, form, job, state.soft_solver.loads, substep * job.pace)
        solve_contacts(state, job, substep, time + substep * (count + 1))
        measure_pulls(state, body)
    store_partners(state, job)
    pull_holders(state, body, job, substep)


@kernel
def step_soft_bodies(state: State, start: int, stop: int, which: int) -> None:
    numbers = state.soft_solver.coupled if which == COUPLED else state.soft_solver.alone
    for index in range(start, stop):
        _step(state, numbers[index])
