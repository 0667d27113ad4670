"""Gears, racks, couplers and pulleys. Each is one equation, between two bodies and the two that carry them.

With q a body's turn about its axis u, or its travel along it, as seen from its carrier at the offset d:

    turn     J = [0, u] on the body, and [0, -u] on the carrier
    travel   J = [u, 0] on the body, and [-u, -d x u] on the carrier
    C = q_a + ratio q_b, which is summed from its rate, as the two may go round for ever

A pulley's rope runs from each anchor to a fixed point, along n for a length l. It only pulls:

    C = length - l_a - ratio l_b >= 0        J = [n_a, r_a x n_a, ratio n_b, ratio r_b x n_b]
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joints import COUPLER, GEAR, PULLEY, is_transmission
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, select
from ecs_physics.kernel.maths import (
    HUGE,
    STILL,
    X_AXIS,
    Y_AXIS,
    ZERO,
    Mat3,
    Spatial,
    Vec3,
    axes_of,
    compose,
    cross,
    length,
    place,
    rotate,
    squared,
    transposed,
    unit,
)
from ecs_physics.systems.solver.articulations.matrices import about_centre
from ecs_physics.systems.solver.articulations.rows import (
    ELASTIC,
    Articulations,
    Group,
    Linkage,
    begin_equation,
    motion_of,
)
from ecs_physics.systems.solver.articulations.tension import bear
from ecs_physics.systems.solver.articulations.weighing import stiffness_for
from ecs_physics.systems.solver.joints.drives import speed_to_limit
from ecs_physics.systems.solver.joints.edits import frames_of
from ecs_physics.systems.solver.joints.jacobians import joint_softness, turn_of

_PARALLEL = 0.95  # a cosine, squared


@helper
def _slot_at(state: State, source: int, end: int) -> int:
    return state.joints[source].tip if end else state.joints[source].base


@helper
def _turns(state: State, source: int, end: int) -> bool:
    return state.joints[source].type == GEAR or (not end and state.joints[source].type != COUPLER)


@helper
def _start_axis(state: State, source: int, end: int) -> Vec3:
    frame = state.joints[source].frame_b if end else state.joints[source].frame_a
    return rotate(state.bodies[_slot_at(state, source, end)].rotation, rotate(frame.rotation, X_AXIS))


@helper
def _leaves_free(state: State, joint: int, side: int, axis: Vec3, turning: bool) -> bool:
    """Whether a joint lets the body at one of its sides move along a world axis, and holds it in some other way."""
    row, locked = state.joints[joint], state.joint_axes[joint].locked
    if is_transmission(row.type) or squared(locked.angular) == 0.0:
        return False
    on_base, on_tip = frames_of(row)
    rotation = compose(state.bodies[row.tip if side else row.base].rotation, (on_tip if side else on_base).rotation)
    axes: Mat3 = transposed(axes_of(rotation))
    return squared((axes @ axis) * (locked.angular if turning else locked.linear)) < 1.0 - _PARALLEL


@helper
def carrier_of(state: State, source: int, end: int) -> int:
    """The slot that a coupled body turns or slides on, or 0 for the world. Of several, one that it is the tip of."""
    edge = state.graph[_slot_at(state, source, end)].first_edge if state.joints[source].type != PULLEY else 0
    axis, turning, carrier, best = _start_axis(state, source, end), _turns(state, source, end), 0, -HUGE
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.joint and _leaves_free(state, pair.joint, edge & 1, axis, turning):
            merit = (edge & 1) + 1.0 / (1 + state.entities[pair.joint].id)  # and then the oldest
            if merit > best:
                carrier, best = pair.ends[1 - (edge & 1)].body, merit
        edge = pair.ends[edge & 1].next
    return carrier


@helper
def _centre_of(state: State, slot: int) -> Vec3:
    return state.bodies[slot].centre + state.solver.bodies[state.bodies[slot].row].shift.linear


@helper
def _add_jacobian(exact: Articulations, group: Group, end: int, jacobian: Spatial) -> None:
    """A body that is at several ends has its Jacobian at the first."""
    first = 0
    while group.rows[first] != group.rows[end]:
        first += 1
    exact.transmissions[group.detail].jacobians[first] += jacobian


@helper
def begin_transmission(state: State, group: Group) -> None:
    exact, constraint, row = state.articulations, state.joint_constraints[group.source], state.joints[group.source]
    joint = exact.transmissions[group.detail]
    on_a = place(pose_of(state.transforms[row.base]), row.frame_a.position) - state.bodies[row.base].centre
    on_b = place(pose_of(state.transforms[row.tip]), row.frame_b.position) - state.bodies[row.tip].centre
    joint.start_arms = group.arms = Anchors(on_a, on_b) if row.type == PULLEY else Anchors(ZERO, ZERO)
    joint.slip = constraint.slip
    low = select(row.type == PULLEY, 0.0, -HUGE)
    begin_equation(exact.equations[group.first], ELASTIC, constraint.impulse.linear.x, low, HUGE)
    exact.equations[group.first].direction = Spatial(X_AXIS, ZERO)


@helper
def _rope(state: State, group: Group, end: int) -> Vec3:
    """From an anchor to its fixed point."""
    row, arms = state.joints[group.source], group.arms
    anchor = _centre_of(state, _slot_at(state, group.source, end)) + (arms.b if end else arms.a)
    return (row.pulley_b if end else row.pulley_a) - anchor


@helper
def _aim_pulley(state: State, group: Group) -> float:
    """Returns C."""
    exact, row = state.articulations, state.joints[group.source]
    joint, room = exact.transmissions[group.detail], row.length
    start = joint.start_arms
    group.arms = Anchors(
        rotate(turn_of(state.solver, group.rows[0]), start.a), rotate(turn_of(state.solver, group.rows[1]), start.b)
    )
    for end in range(2):
        rope, share = _rope(state, group, end), row.ratio if end else 1.0
        along = unit(rope, Y_AXIS) * share
        _add_jacobian(exact, group, end, Spatial(along, cross(group.arms.b if end else group.arms.a, along)))
        room -= length(rope) * share
    return room


@helper
def _aim_gears(state: State, group: Group) -> None:
    exact = state.articulations
    for end in range(2):
        axis = rotate(turn_of(state.solver, group.rows[end]), _start_axis(state, group.source, end))
        axis *= state.joints[group.source].ratio if end else 1.0
        if _turns(state, group.source, end):
            _add_jacobian(exact, group, end, Spatial(ZERO, axis))
            _add_jacobian(exact, group, 2 + end, Spatial(ZERO, -axis))
        else:
            carrier = state.awake[group.rows[2 + end]]
            offset = _centre_of(state, _slot_at(state, group.source, end)) - _centre_of(state, carrier)
            _add_jacobian(exact, group, end, Spatial(axis, ZERO))
            _add_jacobian(exact, group, 2 + end, -Spatial(axis, cross(offset, axis)))


@helper
def aim_transmission(state: State, linkage: Linkage, group: Group, moved: bool) -> None:
    exact, row, substep = state.articulations, state.joints[group.source], state.settings.dt / state.settings.substeps
    joint, equation, rate = (
        exact.transmissions[group.detail],
        exact.equations[group.first],
        joint_softness(state.settings).bias_rate,
    )
    if moved and row.type != PULLEY:
        joint.slip += motion_of(state, group, True, False).linear.x * substep
    for end in range(group.ends):
        joint.jacobians[end] = STILL
    if row.type == PULLEY:
        room = _aim_pulley(state, group)
        equation.push_bias, equation.relax_bias = (
            speed_to_limit(room, rate, substep),
            speed_to_limit(room, 0.0, substep),
        )
        joint.slip = select(room < 0.0, -room, 0.0)
    else:
        _aim_gears(state, group)
        equation.push_bias = joint.slip * rate
    size = 0.0
    for end in range(2):
        is_turn = row.type != PULLEY and _turns(state, group.source, end)
        size += (row.ratio * row.ratio if end else 1.0) / (linkage.reach * linkage.reach if is_turn else 1.0)
    equation.stiffness = stiffness_for(state, linkage.effort) / size


@helper
def feel_transmission(state: State, group: Group) -> None:
    exact, row = state.articulations, state.joints[group.source]
    arms = group.arms
    for end in range(2 if row.type == PULLEY else 0):
        if group.nodes[end]:
            force = exact.equations[group.first].impulse * (row.ratio if end else 1.0)
            bear(exact.nodes[group.nodes[end]], arms.b if end else arms.a, force)


@helper
def load_on_tip(exact: Articulations, group: Group) -> Spatial:
    """The impulse of a substep, about the tip's anchor."""
    load = exact.transmissions[group.detail].jacobians[1] * exact.equations[group.first].impulse
    return about_centre(load, -group.arms.b)


@helper
def store_transmission(state: State, group: Group) -> None:
    constraint, joint = state.joint_constraints[group.source], state.articulations.transmissions[group.detail]
    constraint.impulse = Spatial(X_AXIS * state.articulations.equations[group.first].impulse, ZERO)
    constraint.slip, constraint.strain = joint.slip, absolute(joint.slip)
