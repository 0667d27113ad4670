"""Finds which equations are at their bounds. The last solve's answer usually holds, and then one try is enough.

The change of velocity minimises a convex function that is quadratic in pieces, and whose gradient is

    M dV - J^T (clamp(p_0 - k (J V + bias + J dV)) - applied)

A solve with some rows held is a step of Newton's method for it. Whole steps may go round in circles, so later ones end
at the lowest point on their way, as in MuJoCo. If the tries run out, the stiff rows hold and the momentum is what is
a little off, so nothing comes apart or passes through.
"""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, clamp, select
from ecs_physics.kernel.maths import STILL, ZERO, Spatial, dot
from ecs_physics.systems.solver.articulations.factorising import factorise, substitute
from ecs_physics.systems.solver.articulations.matrices import about_centre
from ecs_physics.systems.solver.articulations.rows import (
    AT_HIGH,
    AT_LOW,
    FREE,
    TRANSMISSION,
    Articulations,
    Equation,
    Group,
    Linkage,
    motion_of,
)
from ecs_physics.systems.solver.joints.jacobians import work
from ecs_physics.tuning import BOLD_ROUNDS, NEWTON_ROUNDS

_NOISE = 1e-6  # m/s; a held row that is off by less stays held
_SEARCH_ROUNDS = 30
_FLAT = 1e-6  # of the slope at the start of a line


@helper
def _wanted(equation: Equation, gain: float) -> float:
    """Its impulse if it had no bounds."""
    return equation.reference - equation.stiffness * (equation.speed + gain)


@helper
def _guessed(equation: Equation, gain: float) -> float:
    bound = select(equation.held == AT_LOW, equation.low, equation.high)
    return select(equation.held == FREE, _wanted(equation, gain), bound)


@helper
def _push(exact: Articulations, group: Group, load: Spatial) -> None:
    """Add J^T times the group's impulses to the right side."""
    for end in range(group.ends):
        if group.nodes[end] and group.kind == TRANSMISSION:
            exact.nodes[group.nodes[end]].change += exact.transmissions[group.detail].jacobians[end] * load.linear.x
        elif group.nodes[end]:
            felt = about_centre(load, group.arms.b) if end else -about_centre(load, group.arms.a)
            exact.nodes[group.nodes[end]].change += felt


@helper
def _solve_with_guess(state: State, linkage: Linkage) -> None:
    exact = state.articulations
    if linkage.stale:
        factorise(exact, linkage)
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        node.kept, node.change = node.change, Spatial(ZERO, node.drag)
    for number in range(linkage.first_group, linkage.end_group):
        group, load = exact.groups[number], STILL
        for index in range(group.first, group.first + group.count):
            equation = exact.equations[index]
            load += equation.direction * (_guessed(equation, 0.0) - equation.applied)
        _push(exact, group, load)
    substitute(exact, linkage)
    for number in range(linkage.first_group, linkage.end_group):
        group = exact.groups[number]
        motion = motion_of(state, group, False, True)
        for index in range(group.first, group.first + group.count):
            equation = exact.equations[index]
            equation.kept, equation.gain = equation.gain, work(equation.direction, motion)


@helper
def _is_right(exact: Articulations, first: int, stop: int) -> bool:
    """Whether the guess was. It leaves the impulses that go with it."""
    right = True
    for index in range(first, stop):
        equation = exact.equations[index]
        equation.impulse = _guessed(equation, equation.gain)
        if equation.held == FREE:
            right &= equation.low <= equation.impulse <= equation.high
        elif equation.low < equation.high:
            inward = (equation.impulse - _wanted(equation, equation.gain)) * equation.held
            right &= inward <= _NOISE * equation.stiffness
    return right


@helper
def _guess_again(exact: Articulations, first: int, stop: int) -> None:
    for index in range(first, stop):
        equation = exact.equations[index]
        wanted = _wanted(equation, equation.gain)
        equation.held = AT_LOW if wanted <= equation.low else AT_HIGH if wanted >= equation.high else FREE
        equation.impulse = clamp(wanted, equation.low, equation.high)


@helper
def _slope_of_rows(exact: Articulations, first: int, stop: int, share: float) -> tuple[float, float]:
    """Their part of the first and second derivatives, at a share of the way from the try before to the last."""
    slope = bend = 0.0
    for index in range(first, stop):
        equation = exact.equations[index]
        way = equation.gain - equation.kept
        wanted = _wanted(equation, equation.kept + way * share)
        impulse = clamp(wanted, equation.low, equation.high)
        slope -= way * (impulse - equation.applied)
        bend += select(impulse == wanted, equation.stiffness * way * way, 0.0)
    return slope, bend


@helper
def _lowest_share(exact: Articulations, linkage: Linkage, first: int, stop: int) -> float:
    """The slope's root, by Newton's method within a bracket."""
    start = rise = 0.0
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        way = node.change - node.kept
        momentum = Spatial(node.mass @ way.linear, (node.inertia + node.damper) @ way.angular)
        start += work(momentum, node.kept) - dot(way.angular, node.drag)
        rise += work(momentum, way)
    low, high, share, flat = 0.0, 1.0, 0.0, 0.0
    for number in range(_SEARCH_ROUNDS):
        slope, bend = _slope_of_rows(exact, first, stop, share)
        slope += start + rise * share
        flat = select(number == 0, _FLAT * absolute(slope), flat)
        if absolute(slope) <= flat or (share == 1.0 and slope < 0.0):
            break
        low, high = select(slope < 0.0, share, low), select(slope < 0.0, high, share)
        share = 1.0 if number == 0 else share - slope / (bend + rise)
        if not low < share <= high:
            share = 0.5 * (low + high)
    return share


@helper
def _go_back(exact: Articulations, linkage: Linkage, first: int, stop: int) -> None:
    """To the lowest point between the last two tries."""
    share = _lowest_share(exact, linkage, first, stop)
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        node.change = node.kept + (node.change - node.kept) * share
    for index in range(first, stop):
        equation = exact.equations[index]
        equation.gain = equation.kept + (equation.gain - equation.kept) * share


@helper
def solve_within_bounds(state: State, linkage: Linkage) -> None:
    """It leaves dV in the nodes, and the impulses that go with it in the equations."""
    exact = state.articulations
    last = exact.groups[linkage.end_group - 1]
    first, stop = exact.groups[linkage.first_group].first, last.first + last.count
    for number in range(NEWTON_ROUNDS):
        _solve_with_guess(state, linkage)
        if _is_right(exact, first, stop):
            return
        if number >= BOLD_ROUNDS:
            _go_back(exact, linkage, first, stop)
        _guess_again(exact, first, stop)
        linkage.stale = True
