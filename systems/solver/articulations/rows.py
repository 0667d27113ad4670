"""The exact solver's working memory, in float64. It is filled afresh in every step."""

from typing import Annotated

from ecs_physics.dynamics.body import InverseMass
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joints import MOST_DOFS, Winding
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import absolute
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.maths import HUGE, STILL, X_AXIS, ZERO, Mat3, Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.tables import Row, Span, Table
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.solver.articulations.matrices import Block, Triangle
from ecs_physics.systems.solver.joints.jacobians import relative_velocity, work

JOINT, TRANSMISSION, CONTACT = range(3)
MOST_ENDS = 4
ELASTIC, SOFT, STICKY = range(3)
"""What an equation's p_0 is: `rest` when pushing and its impulse when relaxing; always `rest`; always its impulse."""
AT_LOW, FREE, AT_HIGH = range(-1, 2)


class Member(Row):
    """An awake body, by its solver row. A set of jointed bodies keeps its sums in its root."""

    root: int
    bodies: int
    joints: int
    anchors: int  # joints to what is not dynamic
    features: int
    weight: float  # kg; with what forces add to gravity
    lightest: float  # kg
    heaviest: float  # kg; also of what touches it
    island_heaviest: float  # kg; kept by an island's leader
    hard: bool  # the set is to be solved exactly
    entered_by: int  # the last attempt at a linkage that has made room for the set
    node: int  # 0 unless it is in a linkage


@value_type
class Composite(Value):
    """Some bodies as one, about their linkage's origin."""

    mass: float
    moment: Vec3  # kg m
    inertia: Symmetric


class Node(Row):
    """A body in a linkage. Node 0 stands for all others, and does not change."""

    row: int
    is_load: bool  # it only touches the linkage
    is_anchored: bool
    degree: int  # links to nodes that are not yet eliminated
    first_edge: int  # an edge is a link * 2 + an end
    rank: int  # its place in `sequence`, or 0 until it has one
    plan: int  # where its edges begin in `plans`
    outboard: Composite  # itself and all that hangs from it
    mass: Symmetric
    inertia: Symmetric
    free: Spatial  # 1 on each axis that is not locked
    pinned_inertia: float  # kg m²; its mass at the arm by which it is pinned to the world, if it is
    twist: Symmetric  # h times the stiffness that tension gives it; see `tension`
    excess: float  # what its damper was sized for
    damper: Symmetric
    drag: Vec3  # N m s; what that would give in this solve if dV were 0
    change: Spatial  # the right side, and then dV
    kept: Spatial  # dV of the try before
    pivot: Triangle


class Link(Row):
    """The block between two nodes. Its rows are those of the one that is eliminated first."""

    nodes: Annotated[Span[int], 2]
    next: Annotated[Span[int], 2]
    block: Block


class Equation(Row):
    """One row of a constraint."""

    direction: Spatial  # of its impulse on B, about the group's anchor; A gets the opposite
    kind: int
    held: int
    is_turn: bool  # its direction has no linear part
    stiffness: float  # kg; k
    push_bias: float  # m/s
    relax_bias: float
    rest: float  # N s
    low: float
    high: float
    impulse: float
    reference: float  # p_0
    applied: float  # how much of its impulse the bodies had when this solve began
    speed: float  # J V + bias, as this solve began
    gain: float  # J dV
    kept: float  # the same for the try before


class Group(Row):
    """The equations of one joint, transmission or manifold."""

    kind: int
    source: int  # a joint's slot, or a manifold
    pair: int
    ends: int
    first: int  # equation
    count: int
    detail: int  # its row in `joints`, `transmissions` or `touches`
    arms: Anchors
    total: Spatial  # N s and N m s; on B at its anchor, over the step
    rows: Annotated[Span[int], MOST_ENDS]  # in the solver
    nodes: Annotated[Span[int], MOST_ENDS]
    links: Annotated[Span[int], MOST_ENDS * (MOST_ENDS - 1) // 2]


class ExactJoint(Row):
    """With the names that `jacobians` uses for joints in lanes."""

    row_a: int
    row_b: int
    start_arms: Anchors
    start_offset: Vec3
    rotation_a: Quat
    rotation_b: Quat
    locked: Spatial
    length: float
    winding: Winding
    arms: Anchors
    linear_axes: Mat3
    angular_axes: Mat3
    error: Spatial
    position: Spatial
    bend: Vec3  # m/s; how much faster its anchors part over this substep than J V says
    pair_masses: Annotated[Span[float], MOST_DOFS]  # of each degree of freedom, with the two bodies on their own
    moved_masses: Annotated[Span[float], MOST_DOFS]  # with all that it carries
    strain: float
    pull: float  # a distance joint's tension over its length
    excess: float
    inverse_mass_a: InverseMass  # the rest is only for `pair_masses`
    inverse_mass_b: InverseMass
    linear_mass: Symmetric
    coupling: Mat3
    angular_mass: Symmetric


class Transmission(Row):
    """Its one equation has the direction X, and these stand in for the arms."""

    jacobians: Annotated[Span[Spatial], MOST_ENDS]
    start_arms: Anchors
    slip: float  # m or rad


class Touch(Row):
    """A manifold's friction."""

    tangent: Vec3  # the way that its first row of friction pushes
    conveyor: Vec3
    totals: Annotated[Span[float], 4]
    levers: Annotated[Span[float], 4]


class Linkage(Row):
    first_node: int  # also in `sequence`
    end_node: int
    first_group: int
    end_group: int
    first_link: int
    end_link: int
    origin: Vec3
    is_anchored: bool
    is_span: bool  # it hangs between several anchors
    weight: float  # kg
    reach: float  # m
    effort: float  # kg; its weight, or more while its motors work harder than that calls for
    stale: bool  # the factors are not those of its rows


class Articulations(Row):
    only_nets: bool  # then no set can be hard, whatever it weighs
    members: Annotated[Table[Member], Role.SCRATCH]
    linkages: Annotated[Table[Linkage], Role.SCRATCH]
    nodes: Annotated[Table[Node], Role.SCRATCH]
    sequence: Annotated[Table[int], Role.SCRATCH]  # nodes in their order of elimination
    waiting: Annotated[Table[int], Role.SCRATCH]
    plans: Annotated[Table[int], Role.SCRATCH]  # for each node its edges, and then the link between each two of them
    links: Annotated[Table[Link], Role.SCRATCH]
    groups: Annotated[Table[Group], Role.SCRATCH]
    equations: Annotated[Table[Equation], Role.SCRATCH]
    joints: Annotated[Table[ExactJoint], Role.SCRATCH]
    transmissions: Annotated[Table[Transmission], Role.SCRATCH]
    touches: Annotated[Table[Touch], Role.SCRATCH]
    attempt: int


State.declare(articulations=Articulations)


@inlined
def velocity_at(state: State, group: Group, end: int, with_velocity: bool, with_change: bool) -> Spatial:
    velocity = state.solver.bodies[group.rows[end]].velocity if with_velocity else STILL
    return velocity + state.articulations.nodes[group.nodes[end]].change if with_change else velocity


@inlined
def motion_of(state: State, group: Group, with_velocity: bool, with_change: bool) -> Spatial:
    """B's anchor as seen from A's, by V or dV or both. Its work on an equation's direction is J times those."""
    if group.kind != TRANSMISSION:
        a = velocity_at(state, group, 0, with_velocity, with_change)
        return relative_velocity(group.arms, a, velocity_at(state, group, 1, with_velocity, with_change))
    speed, jacobians = 0.0, state.articulations.transmissions[group.detail].jacobians
    for end in range(MOST_ENDS):
        speed += work(jacobians[end], velocity_at(state, group, end, with_velocity, with_change))
    return Spatial(X_AXIS * speed, ZERO)


@helper
def load_of(exact: Articulations, group: Group) -> Spatial:
    """The impulse on B in a substep, about its anchor."""
    load = STILL
    for index in range(group.first, group.first + group.count):
        load += exact.equations[index].direction * exact.equations[index].impulse
    return load


@helper
def begin_equation(equation: Equation, kind: int, impulse: float, low: float, high: float) -> None:
    """It is taken to be where the last step left it. That kept its impulse in float32."""
    equation.kind, equation.is_turn = kind, False
    equation.low, equation.high, equation.impulse = low, high, impulse
    equation.push_bias = equation.relax_bias = equation.rest = equation.reference = 0.0
    slack = 1e-5 * absolute(impulse)
    equation.held = AT_LOW if impulse <= low + slack else AT_HIGH if impulse >= high - slack else FREE


@helper
def begin_unbounded(equation: Equation, kind: int, impulse: float) -> None:
    begin_equation(equation, kind, impulse, -HUGE, HUGE)
