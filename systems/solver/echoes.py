"""Passes a blow along bodies that touch, as in Newton's cradle or a rack of billiard balls.

The substeps stop a row of touching balls as one lump, and a bounce would only send the first ball back. So the step's
impacts are played again from its first velocities, one pair at a time. Where that strikes a contact that was not
closing at first, all the contacts of that group get the impulse of the replay, less what they have had already.
Every impact in it loses energy or keeps it.
"""

from ecs_physics.components.constraints import Bundle, Solver, bundle_at
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper, inlined
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, select
from ecs_physics.kernel.maths import ZERO
from ecs_physics.systems.solver.rows import opening, push_point, set_velocities, velocities_of
from ecs_physics.tuning import ECHO_RESTITUTION, ECHO_ROUNDS


@inlined
def _rings(bundle: Bundle) -> bool:
    """The lanes that are lively contacts of one point, which was pressed in this step."""
    pressed = (bundle.points[0].total > 0.0) & (bundle.share == 0.0)
    return pressed & (bundle.restitution >= ECHO_RESTITUTION)


@helper
def _replay(solver: Solver, bundle: Bundle, threshold: float) -> bool:
    """Returns whether anything changed."""
    point, rings = bundle.points[0], _rings(bundle)
    first, second = solver.echoes[absolute(bundle.row_a)], solver.echoes[absolute(bundle.row_b)]
    a, b = first.velocity, second.velocity
    closing = -opening(bundle.normal, point.arm_a, point.arm_b, a, b)
    grouped = rings & (first.grouped + second.grouped > 0.0)
    struck = rings & (closing > select(grouped, 0.01 * threshold, threshold))
    impulse = select(struck, (1.0 + bundle.restitution) * point.mass * closing, 0.0)
    grouped |= struck & (bundle.approach[0] <= threshold)
    changed = struck | (grouped & (bundle.grouped == 0.0))
    bundle.replayed, bundle.grouped = bundle.replayed + impulse, select(grouped, 1.0, 0.0)
    a, b = push_point(bundle, point, impulse, a, b)
    first, second = solver.echoes[maximum(bundle.row_a, 0)], solver.echoes[maximum(bundle.row_b, 0)]
    first.velocity, first.grouped = a, maximum(first.grouped, bundle.grouped)
    second.velocity, second.grouped = b, maximum(second.grouped, bundle.grouped)
    return any_lane(changed)


@helper
def _settle_up(solver: Solver, bundle: Bundle) -> None:
    """These lanes are then done: they get no ordinary bounce, and start the next step cold."""
    point, grouped = bundle.points[0], bundle.grouped > 0.0
    owed = select(grouped, maximum(bundle.replayed - point.total, 0.0), 0.0)
    a, b = velocities_of(solver, bundle)
    a, b = push_point(bundle, point, owed, a, b)
    set_velocities(solver, bundle, a, b)
    point.total, point.impulse = point.total + owed, select(grouped, 0.0, point.impulse)
    bundle.restitution, bundle.sliding = select(grouped, 0.0, bundle.restitution), select(grouped, ZERO, bundle.sliding)


@helper
def pass_blows_on(state: State) -> None:
    solver, threshold, changed = state.solver, state.settings.bounce_threshold, False
    for index in range(solver.rack.starts.count):
        bundle = bundle_at(solver, index)
        if bundle.bounces:
            bundle.replayed = bundle.grouped = 0.0
            changed |= any_lane(_rings(bundle) & (bundle.approach[0] > threshold))
    if not changed:
        return
    for row in range(1, state.awake.count):
        solver.echoes[row].velocity, solver.echoes[row].grouped = solver.masses[row].initial, 0.0
    rounds = 0
    while changed and rounds < ECHO_ROUNDS:
        changed, rounds = False, rounds + 1
        for index in range(solver.rack.starts.count):
            if bundle_at(solver, index).bounces:
                changed |= _replay(solver, bundle_at(solver, index), threshold)
    for index in range(solver.rack.starts.count):
        if bundle_at(solver, index).bounces:
            _settle_up(solver, bundle_at(solver, index))
