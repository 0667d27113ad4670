"""Passes a blow along bodies that touch, as in Newton's cradle or a rack of billiard balls.

The substeps stop a row of touching balls as one lump, and a bounce would only send the first ball back. So the step's
impacts are played again from its first velocities, one pair at a time. Where that strikes a contact that was not
closing at first, all the contacts of that group get the impulse of the replay, less what they have had already.
Every impact in it loses energy or keeps it.
"""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, select
from ecs_physics.kernel.maths import dot
from ecs_physics.systems.solver.contacts.rows import (
    Planar,
    WideContact,
    push_contact,
    rates_of,
    spread_of,
    unit_load,
    wide_contact_at,
)
from ecs_physics.systems.solver.impulses import set_velocities, velocities_of
from ecs_physics.systems.solver.rows import Solver
from ecs_physics.tuning import PROPAGATION_RESTITUTION, PROPAGATION_ROUNDS


@inlined
def _rings(wide: WideContact) -> bool:
    """The lanes that are lively contacts of one point, which was pressed in this step."""
    pressed = wide.points[0].total > 0.0
    if wide.count > 1:
        pressed &= spread_of(wide).share == 0.0
    return pressed & (wide.restitution >= PROPAGATION_RESTITUTION)


@helper
def _replay(solver: Solver, wide: WideContact, threshold: float) -> bool:
    """Returns whether anything changed."""
    point, rings = wide.points[0], _rings(wide)
    first = solver.impact_bodies[absolute(wide.row_a)]
    second = solver.impact_bodies[absolute(wide.row_b)]
    a, b = first.velocity, second.velocity
    closing = -dot(unit_load(wide, 0), rates_of(wide, a, b))
    grouped = rings & (first.grouped + second.grouped > 0.0)
    struck = rings & (closing > select(grouped, 0.01 * threshold, threshold))
    impulse = select(struck, (1.0 + wide.restitution) * point.mass * closing, 0.0)
    grouped |= struck & (wide.approach[0] <= threshold)
    changed = struck | (grouped & (wide.grouped == 0.0))
    wide.replayed, wide.grouped = wide.replayed + impulse, select(grouped, 1.0, 0.0)
    a, b = push_contact(wide, unit_load(wide, 0) * impulse, a, b)
    first = solver.impact_bodies[maximum(wide.row_a, 0)]
    second = solver.impact_bodies[maximum(wide.row_b, 0)]
    first.velocity, first.grouped = a, maximum(first.grouped, wide.grouped)
    second.velocity, second.grouped = b, maximum(second.grouped, wide.grouped)
    return any_lane(changed)


@helper
def _settle_up(solver: Solver, wide: WideContact) -> None:
    """These lanes are then done: they get no ordinary bounce, and start the next step cold."""
    point, grouped = wide.points[0], wide.grouped > 0.0
    owed = select(grouped, maximum(wide.replayed - point.total, 0.0), 0.0)
    a, b = velocities_of(solver, wide)
    a, b = push_contact(wide, unit_load(wide, 0) * owed, a, b)
    set_velocities(solver, wide, a, b)
    point.total, point.impulse = point.total + owed, select(grouped, 0.0, point.impulse)
    wide.restitution = select(grouped, 0.0, wide.restitution)
    wide.sliding = select(grouped, Planar(0.0, 0.0), wide.sliding)


@helper
def propagate_impacts(state: State) -> None:
    solver = state.solver
    threshold = state.settings.bounce_threshold
    changed = False
    for index in range(solver.buffer.starts.count):
        wide = wide_contact_at(solver, index)
        if wide.bounces:
            wide.replayed = wide.grouped = 0.0
            changed |= any_lane(_rings(wide) & (wide.approach[0] > threshold))
    if not changed:
        return
    for row in range(1, state.awake.count):
        solver.impact_bodies[row].velocity = solver.masses[row].initial
        solver.impact_bodies[row].grouped = 0.0
    rounds = 0
    while changed and rounds < PROPAGATION_ROUNDS:
        changed, rounds = False, rounds + 1
        for index in range(solver.buffer.starts.count):
            if wide_contact_at(solver, index).bounces:
                changed |= _replay(solver, wide_contact_at(solver, index), threshold)
    for index in range(solver.buffer.starts.count):
        if wide_contact_at(solver, index).bounces:
            _settle_up(solver, wide_contact_at(solver, index))
