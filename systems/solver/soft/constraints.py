"""The constraints within a soft body.

Each moves a particle of inverse mass w by w p dC/dx, where p = -C / (K + a), K = sum of w |dC/dx|^2, and a is its
compliance over the square of the substep. That is Macklin, Müller and Chentanez's XPBD, with one sweep in a substep.

One sweep leaves a mesh under a smooth load softer than it should be: the constraints that come later undo, on average,
K p / 2 of each C. So `_multiplier` takes that much off the compliance, and the stiffness is then right at any substep
that is short enough for it.
"""

from ecs_physics.dynamics.soft.rows import (
    LANES,
    Form,
    Hinges,
    Particle,
    SoftBodyRow,
    SoftTables,
    Tethers,
    blocks_of,
    from_one,
    in_block,
    integer_at,
    number_at,
    set_block,
    total,
    totals,
)
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal, select, sqrt
from ecs_physics.kernel.maths import ZERO, Vec3, across, cross, dot, length, squared
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import Span, Table
from ecs_physics.systems.solver.soft.rows import Job, Loads

AIR_PRESSURE = 101325.0  # Pa
_TINY = 1e-15  # keeps a division by a length of zero finite


@formula
def _multiplier(error: float, inverse_mass: float, compliance: float, span: float, least: float) -> float:
    """-p, over the length of the vector that is to be scaled by it. K + a is taken as no less than `least`."""
    return error / (maximum(least, compliance + 0.5 * inverse_mass) * span + _TINY)


@formula
def moved(particle: Particle, push: Vec3) -> Particle:
    return Particle(particle.position + push * particle.inverse_mass, particle.inverse_mass)


@helper
def solve_links(tables: SoftTables, body: SoftBodyRow, form: Form, job: Job) -> None:
    """C = |b - a| - length.

    In a curved mesh, sweeps in one order would drive a wave round and round. So it gets one there and one back, each of
    half the strength.
    """
    sweeps, first, count = 1 + form.is_curved, form.links.first, form.links.count
    particles = from_one(tables.particles, body.positions.first)
    stretch, shear = job.stretch * sweeps, -job.shear * sweeps
    for index in range(count * sweeps):
        links = tables.links[first + minimum(index, 2 * count - 1 - index)]
        row_a, row_b, softness = links.a, links.b, links.softness
        a, b = particles[row_a], particles[row_b]
        between, compliance = b.position - a.position, maximum(softness * stretch, softness * shear)
        span, inverse_mass = length(between), a.inverse_mass + b.inverse_mass
        push = between * _multiplier(span - links.length, inverse_mass, compliance, span, inverse_mass)
        particles[row_a], particles[row_b] = moved(a, push), moved(b, -push)


@inlined
def _solve_flat_hinges(particles: Span[Particle], hinges: Hinges, compliance: float, floor: float) -> None:
    """C = |v|, for the weighted sum v of the corners: the model of Bergou, Wardetzky, Harmon, Zorin and Grinspun.

    The weights add up to 0, and all move along v, so it keeps both momenta.
    """
    row_a, row_b, row_c, row_d = hinges.a, hinges.b, hinges.c, hinges.d
    a, b, c, d = particles[row_a], particles[row_b], particles[row_c], particles[row_d]
    of_a, of_c, of_d = hinges.of_a, hinges.of_c, hinges.of_d
    of_b = -(of_a + of_c + of_d)
    bend = (a.position - b.position) * of_a + (c.position - b.position) * of_c + (d.position - b.position) * of_d
    inverse_mass = a.inverse_mass * (of_a * of_a) + b.inverse_mass * (of_b * of_b)
    inverse_mass += c.inverse_mass * (of_c * of_c) + d.inverse_mass * (of_d * of_d)
    push = bend * -_multiplier(1.0, inverse_mass, compliance, 1.0, inverse_mass * floor)
    particles[row_a], particles[row_b] = moved(a, push * of_a), moved(b, push * of_b)
    particles[row_c], particles[row_d] = moved(c, push * of_c), moved(d, push * of_d)


@inlined
def _solve_curved_hinges(particles: Span[Particle], hinges: Hinges, compliance: float, floor: float) -> None:
    """C = |v - rest n|, for the unit normal n midway between the wings, along which v lies until they are sheared.

    |v| - rest would be cheaper, but its sign must flip where a sheared hinge is flat, and each flip would add energy.
    Each corner moves along C dC/dx, of which `tilt` gives the part that comes from turning n.
    """
    row_a, row_b, row_c, row_d = hinges.a, hinges.b, hinges.c, hinges.d
    a, b, c, d = particles[row_a], particles[row_b], particles[row_c], particles[row_d]
    of_a, of_c, of_d, edge = hinges.of_a, hinges.of_c, hinges.of_d, a.position - b.position
    wing_c, wing_d = (c.position - b.position) * of_c, (d.position - b.position) * of_d
    normal = cross(wing_d - wing_c, edge)
    scale = reciprocal(length(normal))
    error = edge * of_a + wing_c + wing_d - normal * (scale * hinges.rest)
    tilt = across(error, normal * scale) * (scale * hinges.rest)
    on_a, by_wings = error * of_a - cross(tilt, wing_d - wing_c), cross(edge, tilt)
    on_c, on_d = (error + by_wings) * of_c, (error - by_wings) * of_d
    on_b = -(on_a + on_c + on_d)
    weighted = a.inverse_mass * squared(on_a) + b.inverse_mass * squared(on_b)
    weighted += c.inverse_mass * squared(on_c) + d.inverse_mass * squared(on_d)
    inverse_mass = weighted / (squared(error) + _TINY * _TINY)
    share = -_multiplier(1.0, inverse_mass, compliance, 1.0, inverse_mass * floor)
    particles[row_a], particles[row_b] = moved(a, on_a * share), moved(b, on_b * share)
    particles[row_c], particles[row_d] = moved(c, on_c * share), moved(d, on_d * share)


@helper
def solve_hinges(tables: SoftTables, body: SoftBodyRow, form: Form, job: Job, count: int) -> None:
    """`count` numbers the substep.

    Hinges that are limp enough take turns, and make up for it in strength. Every other sweep goes backwards, as one
    order of the colours would feed the waves that run one way.
    """
    particles, compliance, first = from_one(tables.particles, body.positions.first), job.bend, form.hinges.first
    turn, backwards = count % job.turns, count // job.turns % 2 == 1
    start, stop = first + form.hinges.count * turn // job.turns, first + form.hinges.count * (turn + 1) // job.turns
    is_curved, floor = form.is_curved, job.hinge_floor
    for index in range(start, stop):
        hinges = tables.hinges[select(backwards, start + stop - 1 - index, index)]
        if is_curved:
            _solve_curved_hinges(particles, hinges, compliance, floor)
        else:
            _solve_flat_hinges(particles, hinges, compliance, floor)


@formula
def _pull(between: Vec3, reach: float, inverse_mass: float, compliance: float) -> Vec3:
    """C = |between| - reach, while that is positive."""
    span = sqrt(squared(between))
    return between * (maximum(span - reach, 0.0) / ((inverse_mass + compliance) * span + _TINY))


@inlined
def _tethered(particles: Span[Particle], own: Particle, tethers: Tethers, compliance: float) -> Particle:
    if tethers.shared:
        between = particles[tethers.shared].position - own.position
    else:
        between = particles[tethers.anchor.lanes].position - own.position
    return moved(own, _pull(between, tethers.length.lanes, own.inverse_mass, tethers.softness.lanes * compliance))


@helper
def solve_tethers(tables: SoftTables, body: SoftBodyRow, form: Form, job: Job) -> None:
    """To anchors that do not give way, so that many lanes may share one.

    A particle's tethers wait for each other's roots and divisions, so two blocks go side by side.
    """
    particles, own, compliance = tables.particles, from_one(tables.particles, body.positions.first), job.tether
    start, stop = blocks_of(body)
    each = form.tethers.count // (stop - start)
    for block in range(start, stop, 2):
        other = minimum(block + 1, stop - 1)
        one, two = in_block(particles, block), in_block(particles, other)
        for row in range(form.tethers.first, form.tethers.first + each):
            one = _tethered(own, one, tables.tethers[row + (block - start) * each], compliance)
            two = _tethered(own, two, tables.tethers[row + (other - start) * each], compliance)
        set_block(particles, block, one)
        set_block(particles, other, two)


@helper
def solve_live_tethers(tables: SoftTables, body: SoftBodyRow, form: Form, job: Job) -> None:
    """One by one, as they pull on their anchors too. An anchor's small moves are summed before they are rounded."""
    particles, first, held = tables.particles, body.positions.first, body.positions.first
    anchor = particles[held]
    each = form.tethers.count // (body.positions.count // LANES + 1)
    for group in range(each):
        for vertex in range(body.positions.count):
            tethers, lane = tables.tethers[form.tethers.first + (vertex >> 3) * each + group], vertex & 7
            row, reach = first - 1 + integer_at(tethers.anchor, lane), number_at(tethers.length, lane)
            if row != held:
                particles[held] = anchor
                held, anchor = row, particles[row]
            own = particles[first + vertex] if first + vertex != row else anchor
            between = anchor.position - own.position
            if squared(between) > reach * reach and number_at(tables.blocks[row >> 3].free, row & 7) == 0.0:
                compliance = number_at(tethers.softness, lane) * job.tether
                pull = _pull(between, reach, own.inverse_mass + anchor.inverse_mass, compliance)
                particles[first + vertex], anchor = moved(own, pull), moved(anchor, -pull)
    particles[held] = anchor


@helper
def find_areas(tables: SoftTables, body: SoftBodyRow, form: Form, areas: Table[Particle]) -> None:
    """Give each particle a third of the area of each of its triangles, as a vector out of the front."""
    particles, own = from_one(tables.particles, body.positions.first), from_one(areas, body.positions.first)
    for row in range(body.positions.first, blocks_of(body)[1] * LANES):
        areas[row] = Particle(ZERO, 0.0)
    for index in indices_of(form.faces):
        faces = tables.faces[index]
        a, b, c = faces.a, faces.b, faces.c
        corner = particles[a].position
        third = Particle(cross(particles[b].position - corner, particles[c].position - corner) * (1.0 / 6.0), 0.0)
        own[a], own[b], own[c] = own[a] + third, own[b] + third, own[c] + third


@helper
def solve_gas(tables: SoftTables, body: SoftBodyRow, form: Form, areas: Table[Particle], substep: float) -> None:
    """By Boyle's law the gas would have the air's pressure P at the volume W = V0 (1 + pressure / P).

    About there C = V - W, with the compliance W / P. The volume's gradient at a particle is its area.
    """
    particles, (start, stop) = tables.particles, blocks_of(body)
    find_areas(tables, body, form, areas)
    inside = particles[body.positions.first].position
    volume = inverse_mass = tables.blocks[start].free.lanes * 0.0
    for block in range(start, stop):
        own, area = in_block(particles, block), in_block(areas, block).position
        volume += dot(own.position - inside, area)
        inverse_mass += own.inverse_mass * squared(area)
    wanted = form.volume * (1.0 + body.pressure / AIR_PRESSURE)
    push = (wanted - total(volume) / 3.0) / (total(inverse_mass) + wanted / (AIR_PRESSURE * substep * substep))
    for block in range(start, stop):
        set_block(particles, block, moved(in_block(particles, block), in_block(areas, block).position * push))


@helper
def undo_twist(
    tables: SoftTables, body: SoftBodyRow, form: Form, job: Job, loads: Table[Loads], substep: float
) -> None:
    """Take back the turn that the constraints have given a free body as a whole.

    Each pulls along a line that the earlier ones have moved. In a taut skin that adds up, and a ball would roll away.
    """
    (start, stop), shares = blocks_of(body), form.shares.first
    moment = middle = loads[start].start.lanes * 0.0
    for index in range(start, stop):
        before, share = loads[index].start.lanes, tables.shares[shares + index - start].mass.lanes
        push = in_block(tables.particles, index).position - (before + tables.blocks[index].velocity.lanes * substep)
        moment, middle = moment + cross(before, push) * share, middle + before * share
    turn, centre = job.inverse_inertia @ totals(moment), totals(middle)
    for index in range(start, stop):
        own = in_block(tables.particles, index)
        back = cross(turn, own.position - centre) * tables.blocks[index].free.lanes
        set_block(tables.particles, index, Particle(own.position - back, own.inverse_mass))
