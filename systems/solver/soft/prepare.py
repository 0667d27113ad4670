"""Readies the awake soft bodies for the substeps: their anchors, how many substeps they take, and their compliances."""

import math

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft.rows import LANES, Particle, SoftBodyRow, set_number, set_vector
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import length
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import NO_ROOM, can_hold, push
from ecs_physics.systems.solver.soft.attachments import mass_at
from ecs_physics.systems.solver.soft.contacts import gives_way
from ecs_physics.systems.solver.soft.neighbours import holds, is_free_body, is_tied_to
from ecs_physics.systems.solver.soft.rows import Job
from ecs_physics.tuning import EARTH_GRAVITY, MOST_SOFT_SUBSTEPS, SOFT_BUDGET, SOFT_SKIN_STRAIN, SOFT_STRAIN

_CANTILEVER = 3.516  # a clamped strip of length L and rigidity B per mass wags at this times sqrt(B) / L^2 rad/s
_BENDING_RATE = 4.0  # times sqrt(B) / edge^2: the substeps in a second that hinges need
_MOST_TURNS, _TURNS_MARGIN = 4, 0.8
_HINGE_SHARE = 0.5  # of its error, that a hinge may undo in a round of turns; those of thin triangles would resonate
_LEAST_GRAVITY = EARTH_GRAVITY  # wind and blows load it too
_ROUNDING = 6e-8  # of float32; in a substep, a particle must fall farther than this share of its body's size
_MEASURABLE = 100.0  # roundings; how far its share of the weight must move an attached particle in a substep
_EDGES_SHARE = math.sqrt(0.5)  # of the speed of a wave, at most, in a body that has tethers
_LIMPEST = 1e20  # a compliance that float32 can still multiply
_PARTICLES_FOR_A_BODY = 8  # in one substep, they take as long as a rigid body


@helper
def _ready_anchors(state: State, slot: int, job: Job) -> bool:
    """Returns whether any is on a body that gives way."""
    tables, body = state.soft, state.soft_bodies[slot]
    for index in indices_of(body.pinned):
        row = body.positions.first + tables.anchors[index].vertex
        way = tables.anchors[index].point - tables.particles[row].position
        set_vector(tables.blocks[row >> 3].velocity, row & 7, way / (state.settings.dt * job.pace))
    job.has_live_anchors, pulls = False, False
    for index in indices_of(body.attachments):
        anchor = tables.anchors[index]
        row, is_held = body.positions.first + anchor.vertex, holds(state, anchor)
        position = tables.particles[row].position
        set_number(tables.blocks[row >> 3].free, row & 7, 1.0 - is_held)
        tables.particles[row] = Particle(position, reciprocal(mass_at(state, body, anchor.vertex)))
        pulls |= is_held and state.bodies[anchor.slot].motion == DYNAMIC
        job.has_live_anchors |= pulls or not is_held
    return pulls


@helper
def _load_on(state: State, body: SoftBodyRow, job: Job) -> float:
    """The mass of the free bodies that it is tied to or touches, each once.

    A holder counts whether or not it touches: substeps that came and went with a contact would pump a rope.
    """
    load = 0.0
    for index in indices_of(body.attachments):
        anchor = state.soft.anchors[index]
        if holds(state, anchor) and is_free_body(state, anchor.slot):
            load += state.masses[anchor.slot].mass / anchor.sharers
    for index in indices_of(job.partners):
        other = state.soft_solver.partners[index].slot
        if is_free_body(state, other) and not is_tied_to(state, body, other):
            load += state.masses[other].mass
    return load


@helper
def _choose_stiffness(state: State, body: SoftBodyRow, job: Job, load: float) -> None:
    """A body of size L, hung by one end, bobs at f = c / 4L, where c is the speed of a wave along it.

    Edges can carry a wave about one edge far in a substep. What they fall short of, the tethers make up. They always
    bear some, as they alone are stiff along the diagonals, and that must not come and go with the substeps.
    """
    form, whole = state.soft.forms[body.form], state.settings.dt / state.settings.substeps * job.pace
    stretch, shear = 4.0 * form.size * body.stretch_frequency, 4.0 * form.size * body.shear_frequency
    bend = 2.0 * math.pi * body.bend_frequency * form.size * form.size / _CANTILEVER
    reach, bending = sqrt(2.0 * form.softness), _BENDING_RATE * bend / (form.spacing * form.spacing)
    of_edges = stretch * select(form.tethers.count > 0, _EDGES_SHARE, 1.0)
    job.substeps = body.substeps
    if not body.substeps:
        weight = maximum(length(state.settings.gravity), _LEAST_GRAVITY) * (1.0 + load / body.mass)
        enough = sqrt(
            weight * form.size / SOFT_STRAIN + 1.5 * body.pressure * form.volume / (body.mass * SOFT_SKIN_STRAIN)
        )
        rate = maximum(minimum(maximum(of_edges, shear), enough) / reach, bending)
        rate = minimum(rate, sqrt(_LEAST_GRAVITY / (_ROUNDING * form.size)))
        most = clamp(whole * SOFT_BUDGET / (LANES * maximum(form.links.count, 1)), 1.0, float(MOST_SOFT_SUBSTEPS))
        job.substeps = int(minimum(whole * rate + 1.0, most))
    substep = whole / job.substeps
    bend = minimum(bend, form.spacing * form.spacing / (_BENDING_RATE * substep))  # stiffer hinges would blow up
    job.turns = int(clamp(_TURNS_MARGIN * reciprocal(bending * substep), 1.0, float(_MOST_TURNS)))
    while job.substeps * state.settings.substeps % job.turns:  # so that every step is alike
        job.turns -= 1
    job.hinge_floor = job.turns / _HINGE_SHARE
    scale = 1.0 / (body.mass * substep * substep)
    job.stretch = minimum(scale / (of_edges * of_edges), _LIMPEST)
    job.shear = minimum(scale / maximum(shear * shear, 1.0 / _LIMPEST), _LIMPEST)
    job.bend = minimum(scale / maximum(bend * bend * job.turns, 1.0 / _LIMPEST), _LIMPEST)
    of_edges = minimum(of_edges, reach / substep)
    of_tethers = stretch * stretch - of_edges * of_edges
    job.tether = select(form.tethers.count > 0, minimum(scale * reciprocal(of_tethers), _LIMPEST), 0.0)
    measurable = _MEASURABLE * _ROUNDING * form.size * maximum(body.attachments.count, 1)
    job.heaviest_anchor = body.mass * _LEAST_GRAVITY * substep * substep / measurable


@kernel
def prepare_soft_bodies(state: State, start: int, stop: int) -> int:
    work, tables = state.soft_solver, state.soft
    fits = can_hold(work.awake, stop) & can_hold(work.alone, stop) & can_hold(work.coupled, stop)
    fits &= can_hold(work.holds, tables.anchors.count) & can_hold(work.loads, tables.blocks.count)
    fits &= can_hold(work.media, tables.particles.count * state.areas.ever_used)
    if not (fits & can_hold(work.areas, tables.particles.count)):
        return NO_ROOM
    work.awake.count = work.alone.count = work.coupled.count = effort = 0
    for number in range(start, stop):
        slot, body, job = state.soft_bodies.slots[number], state.soft_bodies.rows[number], work.jobs[number]
        job.pace, job.immersed = state.time_scales[body.time_group], False
        if not state.bodies[slot].row:
            continue
        push(work.awake, number)
        if job.pace == 0.0:
            continue
        coupled = _ready_anchors(state, slot, job)
        for index in indices_of(job.partners):
            partner = work.partners[index]
            partner.yields = gives_way(state, body, partner.slot)
            coupled |= partner.yields
        _choose_stiffness(state, body, job, _load_on(state, body, job))
        push(work.coupled if coupled else work.alone, number)
        effort += body.positions.count * job.substeps * (not coupled)
    state.counts.soft_work = select(work.alone.count > 1, minimum(effort // _PARTICLES_FOR_A_BODY, 1 << 24), 0)
    return 0
