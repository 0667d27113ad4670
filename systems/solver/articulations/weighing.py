"""A linkage's masses: of each node, of all that hangs from it, and of the whole, which sets its stiffness."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, minimum, sqrt
from ecs_physics.kernel.maths import HUGE, ONES, ZERO, Spatial, Symmetric, Vec3, cross, dot, rotate_tensor, squared
from ecs_physics.systems.solver.articulations.choosing import weight_of
from ecs_physics.systems.solver.articulations.ordering import far_node
from ecs_physics.systems.solver.articulations.rows import JOINT, Composite, Group, Linkage
from ecs_physics.systems.solver.articulations.tension import sideways
from ecs_physics.systems.solver.joints.jacobians import joint_softness
from ecs_physics.tuning import EXACT_COMPLIANCE_SHARE


@helper
def turn_inertias(state: State, linkage: Linkage, moved: bool) -> None:
    """A locked axis is as good as immovable."""
    for index in range(linkage.first_node, linkage.end_node):
        node = state.articulations.nodes[index]
        body = state.solver.masses[node.row]
        if not moved:
            free = state.masses[state.awake[node.row]].free_axes
            node.mass = Symmetric((ONES - free.linear) * HUGE + body.mass, ZERO)
            node.inertia = body.inertia + Symmetric((ONES - free.angular) * HUGE, ZERO)
            node.free = free
        elif body.gyroscopic > 0.0:
            node.inertia = rotate_tensor(state.solver.bodies[node.row].turn, body.inertia)


@helper
def _weigh_joint(state: State, linkage: Linkage, group: Group) -> float:
    """Returns the square of how far its anchor is from the origin."""
    arms, end = state.joint_constraints[group.source].arms, int(group.nodes[1] != 0)
    node, arm = state.articulations.nodes[group.nodes[end]], arms.b if end else arms.a
    if not group.nodes[1 - end] and squared(state.joint_axes[group.source].locked.linear) == 3.0:
        node.pinned_inertia = state.solver.masses[node.row].mass * squared(arm)
    return squared(state.bodies[state.awake[node.row]].centre + arm - linkage.origin)


@helper
def weigh(state: State, linkage: Linkage) -> None:
    exact, reach = state.articulations, 0.0
    linkage.origin, linkage.weight = state.bodies[state.awake[exact.nodes[linkage.first_node].row]].centre, 0.0
    anchors = 0
    for index in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[index]
        body, place = state.solver.masses[node.row], state.bodies[state.awake[node.row]].centre - linkage.origin
        node.outboard = Composite(body.mass, place * body.mass, body.inertia + sideways(place) * body.mass)
        node.pinned_inertia = 0.0
        linkage.weight += weight_of(state, node.row)
        anchors += node.is_anchored
        reach = maximum(reach, squared(place) + dot(body.inertia.diagonal, ONES) / body.mass)
    for index in range(linkage.first_group, linkage.end_group):
        if exact.groups[index].kind == JOINT:
            reach = maximum(reach, _weigh_joint(state, linkage, exact.groups[index]))
    linkage.is_anchored, linkage.is_span = anchors > 0, anchors > 1
    linkage.reach, linkage.effort = sqrt(reach), linkage.weight
    for rank in range(linkage.first_node, linkage.end_node):
        node = exact.nodes[exact.sequence[rank]]
        if node.degree:
            exact.nodes[far_node(exact, exact.plans[node.plan])].outboard += node.outboard


@helper
def _mass_along(bodies: Composite, direction: Spatial, pivot: Vec3) -> float:
    """For a unit direction of travel, or of turning about `pivot`."""
    axis, aside = direction.angular, cross(direction.angular, pivot)
    turning = dot(axis, bodies.inertia @ axis) - 2.0 * dot(cross(axis, bodies.moment), aside)
    return turning + bodies.mass * (squared(aside) + squared(direction.linear))


@helper
def moved_mass(state: State, linkage: Linkage, group: Group, direction: Spatial, anchor: Vec3) -> float:
    """What a joint's motor moves if all other joints hold: that is exact for an anchored tree."""
    exact, pivot = state.articulations, anchor - linkage.origin
    first, second = group.nodes[0], group.nodes[1]
    child = first if not second or (first and exact.nodes[first].rank < exact.nodes[second].rank) else second
    mass = _mass_along(exact.nodes[child].outboard, direction, pivot)
    if linkage.is_anchored:
        return mass
    rest = _mass_along(exact.nodes[exact.sequence[linkage.end_node - 1]].outboard, direction, pivot) - mass
    return minimum(mass, rest) if rest > 1e-9 * mass else mass


@helper
def stiffness_for(state: State, mass: float) -> float:
    """That of a row of travel. As it follows the whole mass, a joint gives as little under any load."""
    return mass / (EXACT_COMPLIANCE_SHARE * joint_softness(state.settings).compliance)
