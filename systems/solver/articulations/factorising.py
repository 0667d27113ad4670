"""Assembles M + J^T k J over the free rows, factorises it in blocks, and solves with it.

With H_kk = L D L^T and Y_i = L^-1 H_ki for each later neighbour i of node k, eliminating k leaves

    H_ij - Y_i^T D^-1 Y_j        b_i - Y_i^T D^-1 L^-1 b_k        x_k = L^-T D^-1 (L^-1 b_k - sum of Y_i x_i)
"""

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.maths import ZERO, Spatial, Symmetric, outer
from ecs_physics.systems.solver.articulations.matrices import (
    NO_BLOCK,
    NO_MIXING,
    Triangle,
    backward,
    crossed_blocks,
    crossed_rows,
    crossed_turns,
    factorised,
    forward,
    forward_block,
    pivots_of,
    squared_block,
    squared_row,
    times,
    transposed_times,
    with_turns,
)
from ecs_physics.systems.solver.articulations.ordering import far_node
from ecs_physics.systems.solver.articulations.rows import FREE, Articulations, Group, Linkage, Node, jacobian_at

_NOTHING = Symmetric(ZERO, ZERO)


@helper
def _add_to_pivot(exact: Articulations, group: Group, end: int) -> None:
    node = exact.nodes[group.nodes[end]]
    pivot, turns = node.pivot, _NOTHING
    for index in range(group.first, group.first + group.count):
        equation = exact.equations[index]
        if equation.held == FREE:
            jacobian = exact.jacobians[jacobian_at(group, index, end)]
            if equation.is_turn:
                turns += outer(jacobian.angular) * equation.stiffness
            else:
                pivot += squared_row(jacobian, equation.stiffness)
    node.pivot = Triangle(pivot.linear, pivot.mixed, pivot.angular + turns)


@helper
def _add_to_link(exact: Articulations, group: Group, link: int, earlier: int, later: int) -> None:
    block, turns = exact.links[link].block, NO_MIXING
    for index in range(group.first, group.first + group.count):
        equation = exact.equations[index]
        if equation.held == FREE:
            first: Spatial = exact.jacobians[jacobian_at(group, index, earlier)]
            second: Spatial = exact.jacobians[jacobian_at(group, index, later)]
            if equation.is_turn:
                turns += crossed_turns(first.angular * equation.stiffness, second.angular)
            else:
                block += crossed_rows(first * equation.stiffness, second)
    exact.links[link].block = with_turns(block, turns)


@helper
def _assemble(exact: Articulations, group: Group) -> None:
    place = 0
    for end in range(group.ends):
        if group.nodes[end]:
            _add_to_pivot(exact, group, end)
        for other in range(end):
            if group.links[place]:
                first = exact.nodes[group.nodes[end]].rank < exact.nodes[group.nodes[other]].rank
                _add_to_link(exact, group, group.links[place], end if first else other, other if first else end)
            place += 1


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
