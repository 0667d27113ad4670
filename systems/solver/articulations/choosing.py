"""Decides which sets of jointed bodies are solved exactly. The rest stay in lanes, which are several times cheaper.

Lanes are good for a loose tree of like masses: a ragdoll, or a chain under its own weight.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.dynamics.joints import GRAB, is_transmission
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import HUGE, length, squared
from ecs_physics.kernel.tables import Table
from ecs_physics.systems.solver.articulations.rows import Member
from ecs_physics.systems.solver.colouring import is_laid_out
from ecs_physics.tuning import HEAVY_LOAD, HEAVY_SET, MOST_LOOPS, PRESSED, SHORT_CHAIN

BEARS_TORQUE, IS_RIGID, IS_GEARED, IS_LOADED = 1, 2, 4, 8
_EARTH = 10.0  # m/s²


@helper
def dynamic_row(state: State, slot: int) -> int:
    return select(state.bodies[slot].motion == DYNAMIC, state.bodies[slot].row, 0)


@helper
def weight_of(state: State, row: int) -> float:
    """Its mass, or more if forces pull at it harder than gravity."""
    body = state.solver.masses[row]
    usual = maximum(squared(state.settings.gravity), _EARTH * _EARTH)
    if squared(body.acceleration.linear) <= usual * 1.001:
        return body.mass
    return body.mass * length(body.acceleration.linear) / usual_acceleration(state)


@helper
def root_of(members: Table[Member], row: int) -> int:
    while members[row].root != row:
        members[row].root = members[members[row].root].root
        row = members[row].root
    return row


@helper
def _unite(members: Table[Member], first: int, second: int) -> int:
    if members[first].bodies < members[second].bodies:
        first, second = second, first
    kept, gone = members[first], members[second]
    gone.root = first
    kept.bodies += gone.bodies
    kept.joints += gone.joints
    kept.anchors += gone.anchors
    kept.features |= gone.features
    return first


@helper
def _enrol(members: Table[Member], row: int) -> int:
    """Returns its root."""
    members[row].bodies = maximum(members[row].bodies, 1)
    return root_of(members, row)


@helper
def _features_of(state: State, slot: int) -> int:
    constraint = state.joint_constraints[slot]
    axes, kind = state.joint_axes[slot], state.joints[slot].type
    if is_transmission(kind) or kind == GRAB:
        return select(kind == GRAB, BEARS_TORQUE, IS_GEARED)
    locks = squared(axes.locked.angular)
    features = select(locks > 0.0, BEARS_TORQUE, 0) | select(locks == 3.0, IS_RIGID, 0)
    for k in range(constraint.count):
        features |= select(axes.dofs[k].drive.motor.max_force > 0.0, IS_RIGID, 0)
    return features


@helper
def _join_sets(state: State) -> None:
    """All that it finds lasts for as long as the same joints tie the same rows."""
    exact, members = state.articulations, state.articulations.members
    members.count = state.awake.count
    for row in range(members.count):
        member = members[row]
        member.root = row
        member.bodies = member.joints = member.anchors = member.features = 0
    for position in range(state.joint_pairs.count):
        entry = state.joint_solver.buffer.entries[position]
        if entry.constraint:
            root, other = _enrol(members, entry.a or entry.b), _enrol(members, entry.b or entry.a)
            kept = members[root if root == other else _unite(members, root, other)]
            kept.joints += 1
            kept.anchors += (entry.a == 0) | (entry.b == 0)
            if entry.size > 1:
                kept.features |= _features_of(state, state.joint_constraints.slots[entry.constraint]) & IS_GEARED
    exact.only_nets = True
    for row in range(1, members.count):
        member = members[row]
        if member.root == row and member.bodies:
            exact.only_nets &= is_net(member) and not member.features


@helper
def _weigh_sets(state: State) -> None:
    members = state.articulations.members
    for row in range(members.count):
        member = members[row]
        member.node, member.entered_by, member.features, member.hard = 0, 0, 0, False
        member.weight = member.heaviest = member.island_heaviest = 0.0
        member.lightest = HUGE
    for row in range(1, members.count):
        if members[row].bodies:
            root, weight = members[root_of(members, row)], weight_of(state, row)
            root.weight, root.heaviest = root.weight + weight, maximum(root.heaviest, weight)
            root.lightest = minimum(root.lightest, state.solver.masses[row].mass)
    for position in range(state.joint_pairs.count):
        entry = state.joint_solver.buffer.entries[position]
        if entry.size > 1:
            slot = state.joint_constraints.slots[entry.constraint]
            members[root_of(members, entry.a or entry.b)].features |= _features_of(state, slot)


@helper
def usual_acceleration(state: State) -> float:
    return maximum(length(state.settings.gravity), _EARTH)


@helper
def is_pressed(state: State, pair: Pair) -> bool:
    """Whether its lighter body bore several times its own weight there, in the last step."""
    lighter, impulse, index = HUGE, 0.0, pair.manifold
    for end in range(2):
        row = dynamic_row(state, pair.ends[end].body)
        lighter = minimum(lighter, select(row != 0, state.solver.masses[row].mass, HUGE))
    while index:
        for k in range(state.manifolds[index].count):
            impulse += state.manifolds[index].points[k].load.impulse
        index = state.manifolds[index].next
    return impulse * state.settings.substeps > PRESSED * lighter * usual_acceleration(state) * state.settings.dt


@helper
def _island_of(state: State, row: int) -> Member:
    return state.articulations.members[state.bodies[state.graph[state.awake[row]].leader].row]


@helper
def _weigh_loads(state: State, row: int, root: Member) -> None:
    node = state.graph[state.awake[row]]
    edge = node.first_edge if node.contacts > node.joints else 0
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.points:
            other = dynamic_row(state, pair.ends[1 - (edge & 1)].body)
            root.heaviest = maximum(root.heaviest, state.solver.masses[other].mass)
            root.features |= IS_LOADED
            heaviest = _island_of(state, row).island_heaviest  # which may bear on it through others
            if heaviest > HEAVY_LOAD * root.lightest and is_pressed(state, pair):
                root.heaviest = heaviest
        edge = pair.ends[edge & 1].next


@helper
def is_net(root: Member) -> bool:
    """Then its factors would fill up."""
    return root.joints - root.anchors - root.bodies >= MOST_LOOPS


@helper
def _is_hard(root: Member) -> bool:
    if root.features & IS_GEARED or is_net(root):
        return root.features & IS_GEARED != 0
    if root.heaviest > HEAVY_LOAD * root.lightest or root.weight > HEAVY_SET * root.lightest:
        return True
    if root.joints > root.bodies - 1 + minimum(root.anchors, 1):  # it has a loop
        return True
    hangs = root.anchors > 0 and (root.features & BEARS_TORQUE != 0 or root.bodies <= SHORT_CHAIN)
    if root.bodies == 1:  # its own joint is solved exactly in lanes too
        return root.features & IS_RIGID != 0 and root.features & IS_LOADED != 0
    return root.features & IS_RIGID != 0 or hangs


@helper
def _choose_by_loads(state: State) -> bool:
    """Returns whether what touches them makes any more sets hard."""
    members, found = state.articulations.members, False
    for row in range(1, state.awake.count):
        island = _island_of(state, row)
        island.island_heaviest = maximum(island.island_heaviest, state.solver.masses[row].mass)
    for row in range(1, state.awake.count):
        root = members[root_of(members, row)]
        if root.bodies and not (root.hard or is_net(root)):
            _weigh_loads(state, row, root)
            root.hard = _is_hard(root)
            found |= root.hard
    return found


@helper
def choose_sets(state: State) -> bool:
    """Returns whether any is hard."""
    members, found, undecided = state.articulations.members, False, False
    if members.count != state.awake.count or not is_laid_out(state.joint_solver.buffer, state.joint_pairs.count):
        _join_sets(state)
    if state.articulations.only_nets:
        return False
    _weigh_sets(state)
    for row in range(1, state.awake.count):
        root = members[row]
        if root.root == row and root.bodies:
            root.hard = _is_hard(root)
            found |= root.hard
            undecided |= not (root.hard or is_net(root))
    if undecided and state.near_pairs.count:
        found |= _choose_by_loads(state)
    return found
