"""Finds which equations are at their bounds, by solving with a guess and mending it. The last guess usually holds.

First all that are wrong change sides at once (block pivoting), which is quick but may go round in circles. If it does,
the active-set method starts over from the old impulses. That keeps them within their bounds and never raises the
energy, so it is safe to stop at any round.
"""

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, minimum, select
from ecs_physics.kernel.maths import HUGE, STILL, ZERO, Spatial
from ecs_physics.systems.solver.articulations.factorising import factorise, substitute
from ecs_physics.systems.solver.articulations.rows import (
    AT_HIGH,
    AT_LOW,
    FREE,
    FROZEN,
    Articulations,
    Equation,
    Linkage,
    jacobian_at,
)
from ecs_physics.systems.solver.joints.jacobians import work
from ecs_physics.tuning import ACTIVE_SET_ROUNDS, PIVOTING_ROUNDS

_NOISE = 1e-5  # m/s; a held row that is off by less stays held


@helper
def _solve_with_guess(exact: Articulations, linkage: Linkage) -> None:
    """It leaves dV in the nodes, and `wanted` in the equations."""
    if linkage.stale:
        factorise(exact, linkage)
    for index in range(linkage.first_node, linkage.end_node):
        exact.nodes[index].change = Spatial(ZERO, exact.nodes[index].drag)
    for number in range(linkage.first_group, linkage.end_group):
        group = exact.groups[number]
        for end in range(group.ends):
            total = STILL
            for index in range(group.first, group.first + group.count if group.nodes[end] else 0):
                equation = exact.equations[index]
                unmoved = equation.reference - equation.stiffness * equation.speed
                impulse = select(equation.held == FREE, unmoved, equation.impulse) - equation.applied
                total += exact.jacobians[jacobian_at(group, index, end)] * impulse
            if group.nodes[end]:
                exact.nodes[group.nodes[end]].change += total
    substitute(exact, linkage)
    for number in range(linkage.first_group, linkage.end_group):
        group = exact.groups[number]
        for index in range(group.first, group.first + group.count):
            speed = 0.0
            for end in range(group.ends):
                speed += work(exact.jacobians[jacobian_at(group, index, end)], exact.nodes[group.nodes[end]].change)
            equation = exact.equations[index]
            equation.wanted = equation.reference - equation.stiffness * (equation.speed + speed)


@helper
def _hold(equation: Equation, side: int) -> None:
    equation.held = side
    equation.impulse = select(side == AT_LOW, equation.low, equation.high)


@helper
def _wants_release(equation: Equation) -> bool:
    inward = (equation.impulse - equation.wanted) * equation.held
    return equation.held != FREE and equation.low < equation.high and inward > equation.stiffness * _NOISE


@helper
def _pivot(exact: Articulations, first: int, stop: int) -> bool:
    """Returns whether any has changed sides."""
    changed = False
    for index in range(first, stop):
        equation = exact.equations[index]
        if _wants_release(equation):
            equation.held, changed = FREE, True
        elif equation.held == FREE and equation.low <= equation.wanted <= equation.high:
            equation.impulse = equation.wanted
        elif equation.held == FREE:
            _hold(equation, select(equation.wanted < equation.low, AT_LOW, AT_HIGH))
            changed = True
    return changed


@helper
def _share_to_bound(equation: Equation) -> float:
    """Of the way from its impulse to the one that it wants."""
    reached = clamp(equation.wanted, equation.low, equation.high)
    if equation.held != FREE or reached == equation.wanted:
        return HUGE
    return (reached - equation.impulse) / (equation.wanted - equation.impulse)


@helper
def _advance(exact: Articulations, first: int, stop: int) -> bool:
    """Go as far as the bounds allow, and hold those that stop it; or arrive, and release. Returns whether any did."""
    share, changed = 1.0, False
    for index in range(first, stop):
        share = minimum(share, _share_to_bound(exact.equations[index]))
    for index in range(first, stop):
        equation = exact.equations[index]
        if _share_to_bound(equation) <= share:
            _hold(equation, select(equation.wanted < equation.low, AT_LOW, AT_HIGH))
            changed = True
        elif equation.held == FREE:
            equation.impulse += (equation.wanted - equation.impulse) * share
        elif share == 1.0 and _wants_release(equation):
            equation.held, changed = FREE, True
    return changed


@helper
def _start_over(exact: Articulations, first: int, stop: int) -> None:
    for index in range(first, stop):
        equation = exact.equations[index]
        equation.impulse = clamp(equation.start, equation.low, equation.high)
        if equation.held != FREE and equation.impulse != select(equation.held == AT_LOW, equation.low, equation.high):
            equation.held = FREE


@helper
def _freeze(exact: Articulations, first: int, stop: int) -> None:
    """Keep every bounded impulse as it is, so that the last solve cannot break a bound."""
    for index in range(first, stop):
        equation = exact.equations[index]
        if equation.held == FREE and (equation.low > -HUGE or equation.high < HUGE):
            equation.held = FROZEN


@helper
def _thaw(exact: Articulations, first: int, stop: int) -> None:
    for index in range(first, stop):
        equation = exact.equations[index]
        if equation.held == FREE:
            equation.impulse = equation.wanted
        equation.held = select(equation.held == FROZEN, FREE, equation.held)


@helper
def solve_within_bounds(exact: Articulations, linkage: Linkage) -> None:
    """It leaves dV in the nodes, and the impulses that go with it in the equations."""
    first, last = exact.groups[linkage.first_group], exact.groups[linkage.end_group - 1]
    start, stop, rounds = first.first, last.first + last.count, PIVOTING_ROUNDS + ACTIVE_SET_ROUNDS
    for number in range(rounds + 1):
        if number == PIVOTING_ROUNDS:
            _start_over(exact, start, stop)
        elif number == rounds:
            _freeze(exact, start, stop)
        _solve_with_guess(exact, linkage)
        if number == rounds:
            _thaw(exact, start, stop)
        elif not (_pivot(exact, start, stop) if number < PIVOTING_ROUNDS else _advance(exact, start, stop)):
            return
        linkage.stale = True
