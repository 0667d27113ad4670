"""What a straight row misses of a joint under load: its tension's stiffness, and the arc that its anchor follows.

A force F at the end of an arm r pulls a link straight like a spring of stiffness |F| |r|, and a rope of length l holds
its ends sideways like one of |F| / l. Rows see neither, so a substep takes them explicitly. That is stable only while
h^2 times the stiffness is under about the inertia. The rest is taken implicitly, as a damper of h times that stiffness,
after Andrews, Teichmann and Kry, "Geometric stiffness for real-time constrained multibody dynamics" (2017). An added
inertia would lose less, but as it follows the tension it feeds a swing.

Nothing else would ever still a bridge, so a linkage that hangs between several anchors also has a little friction in
proportion to that stiffness.
"""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal
from ecs_physics.kernel.maths import (
    ONES,
    ZERO,
    Symmetric,
    Vec3,
    across,
    cross,
    dot,
    kept_within,
    largest,
    length,
    outer,
    point_velocity,
    squared,
)
from ecs_physics.systems.solver.articulations.rows import (
    ELASTIC,
    JOINT,
    ExactJoint,
    Group,
    Linkage,
    Node,
    velocity_at,
)
from ecs_physics.tuning import SPAN_DAMPING, SPAN_SPIN

_SURGE = 2.0  # times what was allowed for; beyond that a solve is done again
_AXIAL = 0.01  # of the damper; with none along a link, the least misalignment would spin it up about that
_WIDEST_ARC = 0.5  # rad; beyond that the allowance would feed the spin that it comes from


@formula
def sideways(arm: Vec3) -> Symmetric:
    """|r|^2 - r r^T: the inertia of a unit mass at `arm`."""
    return Symmetric(ONES * squared(arm), ZERO) - outer(arm)


@helper
def bear(node: Node, arm: Vec3, force: float) -> None:
    """`force` is the size of a substep's impulse."""
    node.twist += sideways(arm) * (force * reciprocal(length(arm)))


@helper
def _node_excess(state: State, node: Node) -> float:
    """h^2 times its stiffness over its inertia, and at least 1."""
    inverse, twist = state.solver.masses[node.row].inverse_mass.angular, node.twist
    excess = dot(inverse.diagonal, twist.diagonal) + 2.0 * dot(inverse.off, twist.off)
    if node.pinned_inertia > 0.0:
        excess = minimum(excess, dot(twist.diagonal, ONES) / node.pinned_inertia)
    return maximum(0.5 * excess * state.settings.dt / state.settings.substeps, 1.0)


@helper
def _is_rope(state: State, group: Group) -> bool:
    return group.kind == JOINT and state.articulations.joints[group.detail].length >= 0.0


@helper
def _rope_excess(state: State, joint: ExactJoint) -> float:
    """The same over its ends' mass. In a run of ropes, each body is held by two."""
    masses = state.solver.masses
    inverse = masses[maximum(joint.row_a, 0)].inverse_mass.linear + masses[maximum(joint.row_b, 0)].inverse_mass.linear
    return maximum(2.0 * joint.pull * largest(inverse) * state.settings.dt / state.settings.substeps, 1.0)


@helper
def has_surged(state: State, linkage: Linkage) -> bool:
    exact, surged = state.articulations, False
    for index in range(linkage.first_node, linkage.end_node):
        surged |= _node_excess(state, exact.nodes[index]) > _SURGE * exact.nodes[index].excess
    for index in range(linkage.first_group, linkage.end_group):
        if _is_rope(state, exact.groups[index]):
            joint = exact.joints[exact.groups[index].detail]
            surged |= _rope_excess(state, joint) > _SURGE * joint.excess
    return surged


@helper
def steady(state: State, linkage: Linkage) -> None:
    """Size the dampers for the tension as it was last felt. A rope's are its last two equations."""
    exact, substep = state.articulations, state.settings.dt / state.settings.substeps
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        node.excess, seconds = _node_excess(state, node), 0.0
        if linkage.is_span:
            seconds = SPAN_DAMPING / (1.0 + length(state.solver.bodies[node.row].velocity.angular) / SPAN_SPIN)
        stiffness = node.twist + Symmetric(ONES * (_AXIAL * dot(node.twist.diagonal, ONES)), ZERO)
        node.damper = stiffness * (seconds + substep * (1.0 - 1.0 / node.excess))
    for index in range(linkage.first_group, linkage.end_group):
        group = exact.groups[index]
        if _is_rope(state, group):
            joint = exact.joints[group.detail]
            joint.excess = _rope_excess(state, joint)
            for place in range(group.first + group.count - 2, group.first + group.count):
                exact.equations[place].stiffness = joint.pull * substep * (1.0 - 1.0 / joint.excess)
    linkage.stale = True


@helper
def follow_arcs(state: State, group: Group, with_change: bool) -> float:
    """An anchor goes along an arc, and a row sees only its tangent. Have the push allow for the difference.

    That makes the substep Andersen's RATTLE. Returns by how much the allowance has changed, in metres.
    """
    exact, substep = state.articulations, state.settings.dt / state.settings.substeps
    joint, bend, speed = exact.joints[group.detail], ZERO, ZERO
    if squared(joint.locked.linear) < 3.0 and joint.length < 0.0:
        return 0.0
    arms = group.arms
    for end in range(2):
        velocity, arm, sign = (
            velocity_at(state, group, end, True, with_change),
            arms.b if end else arms.a,
            2 * end - 1.0,
        )
        turn = kept_within(velocity.angular * substep, _WIDEST_ARC)
        aside, square = cross(turn, arm), squared(turn)  # then the series of the sine and the cosine
        bend += (cross(turn, aside) * (0.5 - square / 24.0) - aside * (square / 6.0)) * (sign / substep)
        speed += point_velocity(velocity, arm) * sign
    if joint.length >= 0.0:
        line, size = joint.linear_axes.x, joint.position.linear.x
        turned = minimum(squared(across(speed, line) * (substep * reciprocal(size))), _WIDEST_ARC * _WIDEST_ARC)
        bend += line * (0.5 * turned * size / substep)
    more, joint.bend = bend - joint.bend, bend
    for index in range(group.first, group.first + group.count):
        if exact.equations[index].kind == ELASTIC and not exact.equations[index].is_turn:
            exact.equations[index].speed += dot(more, exact.equations[index].direction.linear)
    return length(more) * substep
