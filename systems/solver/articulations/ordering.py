"""An order of elimination for a linkage, and the links that it fills in: leaves first, then by least degree.

A tree gets no fill. An anchored node counts the world as a neighbour, so each node of a tree is eliminated after all
that hangs from it.
"""

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.tables import can_hold, has_room, push
from ecs_physics.systems.solver.articulations.rows import Articulations, Linkage, Node

DONE, TOO_DENSE, CRAMPED = range(3)


@helper
def far_node(exact: Articulations, edge: int) -> int:
    return exact.links[edge >> 1].nodes[1 - (edge & 1)]


@helper
def link_between(exact: Articulations, first: int, second: int) -> int:
    """It is made if there is none, for which there must be room."""
    if exact.nodes[second].degree < exact.nodes[first].degree:
        first, second = second, first
    edge = exact.nodes[first].first_edge
    while edge:
        if far_node(exact, edge) == second:
            return edge >> 1
        edge = exact.links[edge >> 1].next[edge & 1]
    index = exact.links.count
    exact.links.count += 1
    link = exact.links[index]
    for end in range(2):
        link.nodes[end] = second if end else first
        node = exact.nodes[link.nodes[end]]
        link.next[end], node.first_edge = node.first_edge, 2 * index + end
        node.degree += 1
    return index


@helper
def _burden(node: Node) -> int:
    return node.degree + node.is_anchored


@helper
def _eliminate(exact: Articulations, index: int, easy: int) -> None:
    """Neighbours that this leaves with a burden of at most `easy` join the waiting."""
    node, plans = exact.nodes[index], exact.plans
    node.rank, node.plan = exact.sequence.count, plans.count
    push(exact.sequence, index)
    edge = node.first_edge
    while edge:
        if not exact.nodes[far_node(exact, edge)].rank:
            push(plans, edge)
        edge = exact.links[edge >> 1].next[edge & 1]
    for i in range(node.degree):
        for j in range(i):
            push(
                plans, link_between(exact, far_node(exact, plans[node.plan + i]), far_node(exact, plans[node.plan + j]))
            )
    for i in range(node.degree):
        other = far_node(exact, plans[node.plan + i])
        exact.nodes[other].degree -= 1
        if _burden(exact.nodes[other]) <= easy:
            push(exact.waiting, other)


@helper
def _find_easiest(exact: Articulations, linkage: Linkage) -> int:
    """Have the nodes with the least burden wait, or only one if that makes fill. Returns what counts as easy."""
    least, best = linkage.end_node, 0
    for index in range(linkage.first_node, linkage.end_node):
        if not exact.nodes[index].rank and _burden(exact.nodes[index]) < least:
            least, best = _burden(exact.nodes[index]), index
    easy = 1 if least <= 1 else 2
    for index in range(linkage.first_node, linkage.end_node):
        if not exact.nodes[index].rank and (_burden(exact.nodes[index]) <= easy or index == best):
            push(exact.waiting, index)
    return easy


@helper
def order_nodes(exact: Articulations, linkage: Linkage, budget: int) -> int:
    """`budget` is how many products of blocks a factorisation may take."""
    waiting, easy = exact.waiting, 0
    waiting.count, exact.sequence.count = 0, linkage.first_node
    if not (can_hold(exact.sequence, linkage.end_node) & can_hold(waiting, linkage.end_node)):
        return CRAMPED
    while exact.sequence.count < linkage.end_node:
        if not waiting.count:
            easy = _find_easiest(exact, linkage)
        waiting.count -= 1
        index = waiting[waiting.count]
        if not exact.nodes[index].rank:
            degree = exact.nodes[index].degree
            products = degree * (degree + 1) // 2
            budget -= products
            if budget < 0:
                return TOO_DENSE
            if not (has_room(exact.plans, products) & has_room(exact.links, products) & has_room(waiting, degree)):
                return CRAMPED
            _eliminate(exact, index, easy)
    return DONE
