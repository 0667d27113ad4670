"""Assembles M + J^T k J over the free rows, factorises it in blocks, and solves with it.

With H_kk = L D L^T and Y_i = L^-1 H_ki for each later neighbour i of node k, eliminating k leaves

    H_ij - Y_i^T D^-1 Y_j        b_i - Y_i^T D^-1 L^-1 b_k        x_k = L^-T D^-1 (L^-1 b_k - sum of Y_i x_i)
"""

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.maths import ZERO, Symmetric, outer
from ecs_physics.systems.solver.articulations.matrices import (
    NO_BLOCK,
    NO_MIXING,
    Triangle,
    at_centre,
    backward,
    between_centres,
    crossed_blocks,
    crossed_rows,
    factorised,
    forward,
    forward_block,
    pivots_of,
    squared_block,
    squared_row,
    times,
    transposed_times,
)
from ecs_physics.systems.solver.articulations.ordering import far_node
from ecs_physics.systems.solver.articulations.rows import (
    FREE,
    MOST_ENDS,
    TRANSMISSION,
    Articulations,
    Group,
    Linkage,
    Node,
)

_NOTHING = Symmetric(ZERO, ZERO)


@helper
def _is_earlier(exact: Articulations, group: Group, end: int, other: int) -> bool:
    return exact.nodes[group.nodes[end]].rank < exact.nodes[group.nodes[other]].rank


@helper
def _assemble_transmission(exact: Articulations, group: Group) -> None:
    equation, jacobians, place = exact.equations[group.first], exact.transmissions[group.detail].jacobians, 0
    for end in range(MOST_ENDS if equation.held == FREE else 0):
        if group.nodes[end]:
            exact.nodes[group.nodes[end]].pivot += squared_row(jacobians[end], equation.stiffness)
        for other in range(end):
            if group.links[place]:
                first, second = (end, other) if _is_earlier(exact, group, end, other) else (other, end)
                block = crossed_rows(jacobians[first] * equation.stiffness, jacobians[second])
                exact.links[group.links[place]].block += block
            place += 1


@helper
def _assemble(exact: Articulations, group: Group) -> None:
    """Its rows are summed at the anchor, and that sum is then taken to the two bodies' centres."""
    matrix, turns, arms = Triangle(_NOTHING, NO_MIXING, _NOTHING), _NOTHING, group.arms
    for index in range(group.first, group.first + group.count):
        equation = exact.equations[index]
        if equation.held == FREE and equation.is_turn:
            turns += outer(equation.direction.angular) * equation.stiffness
        elif equation.held == FREE:
            matrix += squared_row(equation.direction, equation.stiffness)
    matrix = Triangle(matrix.linear, matrix.mixed, matrix.angular + turns)
    for end in range(2):
        if group.nodes[end]:
            exact.nodes[group.nodes[end]].pivot += at_centre(matrix, arms.b if end else arms.a)
    if group.links[0]:
        first, second = (arms.a, arms.b) if _is_earlier(exact, group, 0, 1) else (arms.b, arms.a)
        exact.links[group.links[0]].block -= between_centres(matrix, first, second)


@helper
def _fill(exact: Articulations, node: Node, link: int, first: int, second: int) -> None:
    """Between the neighbours at two of its edges."""
    if exact.nodes[far_node(exact, second)].rank < exact.nodes[far_node(exact, first)].rank:
        first, second = second, first
    taken = crossed_blocks(exact.links[first >> 1].block, pivots_of(node.pivot), exact.links[second >> 1].block)
    exact.links[link].block -= taken


@helper
def _eliminate(exact: Articulations, node: Node) -> None:
    node.pivot = factorised(node.pivot)
    place = node.plan + node.degree
    for i in range(node.degree):
        edge = exact.plans[node.plan + i]
        link = exact.links[edge >> 1]
        link.block = forward_block(node.pivot, link.block)
        exact.nodes[far_node(exact, edge)].pivot -= squared_block(link.block, pivots_of(node.pivot))
        for j in range(i):
            _fill(exact, node, exact.plans[place], edge, exact.plans[node.plan + j])
            place += 1


@helper
def factorise(exact: Articulations, linkage: Linkage) -> None:
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        node.pivot = Triangle(node.mass, NO_MIXING, node.inertia + node.damper)
    for index in range(linkage.first_link, linkage.end_link):
        exact.links[index].block = NO_BLOCK
    for index in range(linkage.first_group, linkage.end_group):
        if exact.groups[index].kind == TRANSMISSION:
            _assemble_transmission(exact, exact.groups[index])
        else:
            _assemble(exact, exact.groups[index])
    for rank in range(linkage.first_node, linkage.end_node):
        _eliminate(exact, exact.nodes[exact.sequence[rank]])
    linkage.stale = False


@helper
def substitute(exact: Articulations, linkage: Linkage) -> None:
    """Turn each node's `change` from the right side into the solution."""
    for rank in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[exact.sequence[rank]]
        node.change = forward(node.pivot, node.change)
        for place in range(node.plan, node.plan + node.degree):
            edge = exact.plans[place]
            passed = transposed_times(exact.links[edge >> 1].block, node.change * pivots_of(node.pivot))
            exact.nodes[far_node(exact, edge)].change -= passed
    for rank in range(linkage.end_node - 1, linkage.first_node - 1, -1):
        node = exact.nodes[exact.sequence[rank]]
        left = node.change
        for place in range(node.plan, node.plan + node.degree):
            edge = exact.plans[place]
            left -= times(exact.links[edge >> 1].block, exact.nodes[far_node(exact, edge)].change)
        node.change = backward(node.pivot, left * pivots_of(node.pivot))
