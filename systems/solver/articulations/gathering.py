"""Gathers each hard set into a linkage, with its contacts and the bodies that it touches, and claims them from lanes.

Sets that touch become one linkage, up to a size. Linkages share no body, so threads can take them whole.
"""

from ecs_physics.dynamics.contacts import Pair
from ecs_physics.dynamics.joints import is_transmission
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum
from ecs_physics.kernel.maths import STILL
from ecs_physics.kernel.tables import NO_ROOM, can_hold, has_room
from ecs_physics.systems.solver.articulations.choosing import (
    IS_GEARED,
    IS_RIGID,
    choose_sets,
    dynamic_row,
    is_net,
    is_pressed,
    root_of,
)
from ecs_physics.systems.solver.articulations.contacts import contact_equations, suits_exact_solving
from ecs_physics.systems.solver.articulations.joints import joint_equations
from ecs_physics.systems.solver.articulations.ordering import CRAMPED, DONE, TOO_DENSE, link_between, order_nodes
from ecs_physics.systems.solver.articulations.rows import CONTACT, JOINT, TRANSMISSION, Articulations, Group, Linkage
from ecs_physics.systems.solver.articulations.transmissions import carrier_of
from ecs_physics.tuning import FEW_GUESTS, FILL_BUDGET, MOST_GUESTS, PRESSED

WITH_LOADS, ALONE, ONLY_TRANSMISSIONS = range(3)
"""What a linkage takes in. If it turns out too dense, the next is tried."""
_ANY = 2**62


@helper
def _add_node(state: State, row: int) -> None:
    exact = state.articulations
    node = exact.nodes[exact.nodes.count]
    node.row, node.is_load, node.is_anchored = row, not exact.members[root_of(exact.members, row)].hard, False
    node.degree = node.first_edge = node.rank = 0
    exact.members[row].node = exact.nodes.count
    exact.nodes.count += 1


@helper
def _add_group(state: State, kind: int, source: int, index: int, count: int) -> bool:
    exact, pair = state.articulations, state.pairs[index]
    if not has_room(exact.groups, 1):
        return False
    group = exact.groups[exact.groups.count]
    exact.groups.count += 1
    group.kind, group.source, group.pair, group.count, group.ends = kind, source, index, count, 2
    for end in range(2):
        group.rows[end] = state.bodies[pair.ends[end].body].row
    if kind == TRANSMISSION:
        group.ends = 4
        for end in range(2):
            group.rows[2 + end] = state.bodies[carrier_of(state, source, end)].row
    return True


@helper
def _add_groups(state: State, index: int, level: int) -> bool:
    """Those of a pair. Returns False if there is no room."""
    pair, fits = state.pairs[index], True
    if pair.joint and is_transmission(state.joints[pair.joint].type):
        return _add_group(state, TRANSMISSION, pair.joint, index, 1)
    if pair.joint:
        return level == ONLY_TRANSMISSIONS or _add_group(
            state, JOINT, pair.joint, index, joint_equations(state, pair.joint)
        )
    manifold = pair.manifold
    while manifold:
        if state.manifolds[manifold].count:
            fits &= _add_group(state, CONTACT, manifold, index, contact_equations(state.manifolds[manifold]))
        manifold = state.manifolds[manifold].next
    return fits


@helper
def _admits(exact: Articulations, row: int, by_load: bool, guests: int) -> int:
    """How many bodies would come along with one that is touched, or -1 if it stays outside."""
    root = exact.members[root_of(exact.members, row)]
    if root.hard and root.entered_by == exact.attempt:
        return 0
    more = root.bodies if root.hard else 1
    if guests + more > (FEW_GUESTS if by_load and not root.hard else MOST_GUESTS) or (root.hard and is_net(root)):
        return -1
    root.entered_by = exact.attempt
    return more


@helper
def _is_rigid(exact: Articulations, row: int) -> bool:
    root = exact.members[root_of(exact.members, row)]
    return root.hard and root.features & (IS_RIGID | IS_GEARED) != 0


@helper
def _is_taken(state: State, pair: Pair, row: int, other: int, level: int) -> bool:
    """Lanes are good for a contact that bears little, as in a heap of chain, and far cheaper."""
    if pair.joint or not pair.points:
        return pair.joint != 0
    exact, masses = state.articulations, state.solver.masses
    if level >= (ALONE if other else ONLY_TRANSMISSIONS) or not suits_exact_solving(state, pair):
        return False
    if other and exact.members[root_of(exact.members, row)].hard != exact.members[root_of(exact.members, other)].hard:
        return True  # a load on the linkage
    lighter, heavier = minimum(masses[row].mass, masses[other].mass), maximum(masses[row].mass, masses[other].mass)
    is_rigid = _is_rigid(exact, row) or (other != 0 and _is_rigid(exact, other))
    return is_rigid or (other != 0 and heavier > PRESSED * lighter) or is_pressed(state, pair)


@helper
def _flood(state: State, linkage: Linkage, level: int) -> bool:
    """Each pair is taken from its later node. Returns False if there is no room."""
    exact, index, guests = state.articulations, linkage.first_node, 0
    while index < exact.nodes.count:
        node = exact.nodes[index]
        edge = state.graph[state.awake[node.row]].first_edge
        while edge:
            pair = state.pairs[edge >> 1]
            other = dynamic_row(state, pair.ends[1 - (edge & 1)].body)
            known = exact.members[other].node
            if not (pair.joint and node.is_load) and _is_taken(state, pair, node.row, other, level):
                if other and not known:
                    more = 0 if pair.joint else _admits(exact, other, node.is_load, guests)
                    if more >= 0:
                        guests += more
                        _add_node(state, other)
                elif not other or linkage.first_node <= known < index:
                    node.is_anchored |= pair.joint != 0 and not other
                    if not _add_groups(state, edge >> 1, level):
                        return False
            edge = pair.ends[edge & 1].next
        index += 1
    return True


@helper
def _link_group(exact: Articulations, group: Group) -> None:
    place = 0
    for end in range(group.ends):
        group.nodes[end] = exact.members[group.rows[end]].node
        for other in range(end):  # a body that is at several ends counts at the first
            group.nodes[end] *= group.rows[other] != group.rows[end]
        for other in range(end):
            first, second = group.nodes[end], group.nodes[other]
            group.links[place] = link_between(exact, first, second) if first and second else 0
            place += 1


@helper
def _attempt(state: State, linkage: Linkage, row: int, level: int) -> int:
    exact = state.articulations
    exact.attempt += 1
    exact.members[root_of(exact.members, row)].entered_by = exact.attempt
    _add_node(state, row)
    if not _flood(state, linkage, level):
        return CRAMPED
    linkage.end_node, linkage.end_group = exact.nodes.count, exact.groups.count
    for index in range(linkage.first_group, linkage.end_group):
        if not has_room(exact.links, 6):
            return CRAMPED
        _link_group(exact, exact.groups[index])
    budget = FILL_BUDGET * (linkage.end_node - linkage.first_node + 32)
    return order_nodes(exact, linkage, _ANY if level == ONLY_TRANSMISSIONS else budget)


@helper
def _build(state: State, row: int) -> bool:
    """Returns False if there is no room."""
    exact = state.articulations
    linkage, root = exact.linkages[exact.linkages.count], exact.members[root_of(exact.members, row)]
    linkage.first_node, linkage.first_group, linkage.first_link = (
        exact.nodes.count,
        exact.groups.count,
        exact.links.count,
    )
    plans = exact.plans.count
    for level in range(
        ONLY_TRANSMISSIONS if is_net(root) else WITH_LOADS, ONLY_TRANSMISSIONS + (root.features & IS_GEARED != 0)
    ):
        outcome = _attempt(state, linkage, row, level)
        if outcome != TOO_DENSE:
            linkage.end_link = exact.links.count
            exact.linkages.count += 1
            return outcome == DONE
        for index in range(linkage.first_node, exact.nodes.count):
            exact.members[exact.nodes[index].row].node = 0
        exact.nodes.count, exact.groups.count = linkage.first_node, linkage.first_group
        exact.links.count, exact.plans.count = linkage.first_link, plans
    root.hard = False
    return True


@helper
def _lay_out(state: State) -> bool:
    """Give each group its rows, and claim its pair."""
    exact, claimed = state.articulations, state.solver.claimed
    equations = joints = transmissions = touches = 0
    for index in range(exact.groups.count):
        group = exact.groups[index]
        group.first = equations
        group.detail = joints if group.kind == JOINT else touches if group.kind == CONTACT else transmissions
        equations += group.count
        joints += group.kind == JOINT
        transmissions += group.kind == TRANSMISSION
        touches += group.kind == CONTACT
    fits = can_hold(exact.equations, equations) & can_hold(exact.joints, joints) & can_hold(exact.touches, touches)
    if not (fits & can_hold(exact.transmissions, transmissions) & can_hold(claimed, state.pairs.count)):
        return False
    claimed.count = state.pairs.count
    for index in range(claimed.count):
        claimed[index] = False
    for index in range(exact.groups.count):
        claimed[exact.groups[index].pair] = True
    state.solver.claimed_manifolds = touches
    return True


@kernel
def find_linkages(state: State) -> int:
    exact, rows = state.articulations, state.awake.count
    exact.linkages.count = exact.groups.count = exact.plans.count = exact.attempt = 0
    if not (can_hold(exact.members, rows) & can_hold(exact.nodes, rows) & can_hold(exact.linkages, rows)):
        return NO_ROOM
    if not (state.joint_pairs.count and choose_sets(state)):
        return 0
    exact.nodes.count = exact.links.count = 1
    exact.nodes[0].change = STILL
    for row in range(1, rows):
        member = exact.members[row]
        if (
            member.bodies
            and not member.node
            and exact.members[root_of(exact.members, row)].hard
            and not _build(state, row)
        ):
            return NO_ROOM
    return 0 if _lay_out(state) else NO_ROOM
