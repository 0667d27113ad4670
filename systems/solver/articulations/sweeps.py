"""A linkage's part in each substep. The relaxing solve and the next pushing one share their factors."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, maximum, select
from ecs_physics.kernel.maths import STILL, ZERO, Symmetric, squared
from ecs_physics.systems.solver.articulations.contacts import (
    aim_contact,
    begin_contact,
    bound_friction,
    store_contact,
    tally_contact,
)
from ecs_physics.systems.solver.articulations.joints import (
    aim_joint,
    begin_joint,
    feel_joint,
    store_joint,
)
from ecs_physics.systems.solver.articulations.newton import solve_within_bounds
from ecs_physics.systems.solver.articulations.rows import (
    CONTACT,
    ELASTIC,
    FREE,
    JOINT,
    SOFT,
    Group,
    Linkage,
    load_of,
    motion_of,
)
from ecs_physics.systems.solver.articulations.tension import follow_arcs, has_surged, steady
from ecs_physics.systems.solver.articulations.transmissions import (
    aim_transmission,
    begin_transmission,
    feel_transmission,
    load_on_tip,
    store_transmission,
)
from ecs_physics.systems.solver.articulations.weighing import turn_inertias, weigh
from ecs_physics.systems.solver.joints.jacobians import work
from ecs_physics.systems.solver.kinds import SOLVE, is_first_substep, is_last_substep
from ecs_physics.tuning import ARC_SHARE

_TRIES = 5
_LEFT_OVER = 1e-3  # m/s


@helper
def _aim(state: State, linkage: Linkage, moved: bool) -> None:
    turn_inertias(state, linkage, moved)
    for index in range(linkage.first_group, linkage.end_group):
        group = state.articulations.groups[index]
        if group.kind == JOINT:
            aim_joint(state, linkage, group, moved)
        elif group.kind == CONTACT:
            aim_contact(state, linkage, group, moved and is_last_substep(state))
        else:
            aim_transmission(state, linkage, group, moved)
    linkage.stale = True


@helper
def _feel(state: State, linkage: Linkage) -> None:
    for index in range(linkage.first_node, linkage.end_node):
        state.articulations.nodes[index].twist = Symmetric(ZERO, ZERO)
    linkage.effort = linkage.weight
    for index in range(linkage.first_group, linkage.end_group):
        group = state.articulations.groups[index]
        if group.kind == JOINT:
            feel_joint(state, linkage, group)
        elif group.kind != CONTACT:
            feel_transmission(state, group)


@helper
def _begin(state: State, linkage: Linkage) -> None:
    weigh(state, linkage)
    for index in range(linkage.first_group, linkage.end_group):
        group = state.articulations.groups[index]
        group.total = STILL
        if group.kind == JOINT:
            begin_joint(state, linkage, group)
        elif group.kind == CONTACT:
            begin_contact(state, group)
        else:
            begin_transmission(state, group)


@helper
def _pose_problem(state: State, group: Group, pushing: bool, fresh: bool) -> None:
    """With `fresh`, the bodies have had none of this substep's impulses."""
    if group.kind == CONTACT:
        bound_friction(state, group)
    motion = motion_of(state, group, True, False)
    for index in range(group.first, group.first + group.count):
        equation = state.articulations.equations[index]
        if equation.kind != SOFT and not (pushing and equation.kind == ELASTIC):
            equation.reference = equation.impulse
        elif pushing:
            equation.reference = equation.rest
        equation.speed = work(equation.direction, motion) + select(pushing, equation.push_bias, equation.relax_bias)
        equation.applied = select(fresh, 0.0, equation.impulse)


@helper
def _follow_arcs(state: State, linkage: Linkage, with_change: bool) -> float:
    most = 0.0
    for index in range(linkage.first_group, linkage.end_group):
        if state.articulations.groups[index].kind == JOINT:
            most = maximum(most, follow_arcs(state, state.articulations.groups[index], with_change))
    return most


@helper
def _firm_up(state: State, linkage: Linkage) -> bool:
    """A relaxing row is to be rigid, but has the push's stiffness. If that leaves any speed, have it start anew."""
    exact, most = state.articulations, 0.0
    last = exact.groups[linkage.end_group - 1]
    for index in range(exact.groups[linkage.first_group].first, last.first + last.count):
        equation = exact.equations[index]
        if equation.kind == ELASTIC and equation.held == FREE:
            most = maximum(most, absolute(equation.impulse - equation.reference) - _LEFT_OVER * equation.stiffness)
            equation.reference = equation.impulse
    return most > 0.0


@helper
def _is_settled(state: State, linkage: Linkage, pushing: bool, fresh: bool) -> bool:
    """If not, it has mended the problem for another try."""
    _feel(state, linkage)
    if has_surged(state, linkage):
        steady(state, linkage)
        return False
    if pushing:
        return not fresh or _follow_arcs(state, linkage, True) < ARC_SHARE * linkage.reach
    return not _firm_up(state, linkage)


@helper
def _solve(state: State, linkage: Linkage, pushing: bool) -> None:
    exact, bodies, fresh = state.articulations, state.solver.bodies, pushing and state.solver.iteration == 0
    for index in range(linkage.first_group, linkage.end_group):
        _pose_problem(state, exact.groups[index], pushing, fresh)
    if fresh:
        _follow_arcs(state, linkage, False)
    for attempt in range(_TRIES):
        for index in range(linkage.first_node, linkage.end_node):
            node = exact.nodes[index]
            node.drag = -(node.damper @ bodies[node.row].velocity.angular) if fresh else ZERO
        solve_within_bounds(state, linkage)
        if attempt + 1 == _TRIES or _is_settled(state, linkage, pushing, fresh):
            break
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        bodies[node.row].velocity += node.change * node.free


@helper
def _store(state: State, linkage: Linkage, group: Group) -> None:
    if group.kind == CONTACT:
        store_contact(state, group)
        return
    if group.kind == JOINT:
        store_joint(state, linkage, group)
    else:
        store_transmission(state, group)
    constraint = state.joint_constraints[group.source]
    reaction = constraint.reaction = group.total * (1.0 / state.settings.dt)
    most = constraint.strength * constraint.strength * 0.998  # `break_joints` decides
    if squared(reaction.linear) > most.linear or squared(reaction.angular) > most.angular:
        state.joint_solver.overloaded = True


@helper
def _tally(state: State, linkage: Linkage) -> None:
    exact = state.articulations
    for index in range(linkage.first_group, linkage.end_group):
        group = exact.groups[index]
        if group.kind == CONTACT:
            tally_contact(state, group)
        elif group.kind == JOINT:
            group.total += load_of(exact, group)
        else:
            group.total += load_on_tip(exact, group)
        if is_last_substep(state):
            _store(state, linkage, group)


@kernel
def sweep_linkages(state: State, start: int, stop: int, kind: int) -> None:
    """As in lanes, the first sweep also fills each, and the last one stores it."""
    pushing = kind == SOLVE
    first = pushing and is_first_substep(state) and state.solver.iteration == 0
    for index in range(start, stop):
        linkage = state.articulations.linkages[index]
        if first:
            _begin(state, linkage)
        if first or not pushing:
            _aim(state, linkage, not first)
            _feel(state, linkage)
            if first and linkage.effort > linkage.weight:
                _aim(state, linkage, False)
            steady(state, linkage)
        _solve(state, linkage, pushing)
        if not pushing:
            _tally(state, linkage)
