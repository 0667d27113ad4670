"""Colours the awake joints, moves them into lanes, and afterwards keeps their results and breaks the overloaded."""

from ecs_physics.components.constraints import Response, Solver
from ecs_physics.components.contacts import JOINT_BROKEN, Anchors
from ecs_physics.components.joint_bundles import BundleFreedom, JointBundle, joint_bundle_at
from ecs_physics.components.joint_rows import MOST_FREEDOMS, Link
from ecs_physics.components.motion import DYNAMIC, pose_of
from ecs_physics.components.state import State
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import helper, inlined, kernel
from ecs_physics.kernel.lanes import any_lane, lane_numbers, maximum, select, sqrt
from ecs_physics.kernel.maths import (
    ONES,
    STILL,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Spatial,
    Vec3,
    compose,
    cross,
    dot,
    length,
    outer,
    place,
    squared,
)
from ecs_physics.kernel.prefetch import LINE, ahead, prefetch, span_of
from ecs_physics.kernel.tables import push
from ecs_physics.systems.activity import note_edit
from ecs_physics.systems.joints import frames_of
from ecs_physics.systems.pairs import send_event
from ecs_physics.systems.solver.chains import is_inner
from ecs_physics.systems.solver.colouring import add_seat, begin_colouring, colour_newcomers, lay_out
from ecs_physics.systems.solver.joint_rows import aim_joints, work
from ecs_physics.tuning import LEVER_SHARE

_TO_SOLVE, _TO_PLACE = span_of(Link, "anchors"), span_of(Link)
_BALL_PART, _FREEDOMS = (span_of(JointBundle, field) for field in ("rotation_a", "freedoms"))
_FREEDOM = span_of(BundleFreedom)
_ALONG_THE_ARM = 0.1  # the radius of that mass, as a share of the arm
_NEARLY = 0.999  # lanes round otherwise than `break_joints`, which decides


@kernel
def place_joints(state: State, start: int, stop: int) -> None:
    """Note where the anchors are, for the joints in a range of their list."""
    for position in range(start, stop):
        prefetch(state.pairs[ahead(state.joint_pairs, position, 12)], 0, LINE // 2)
        prefetch(state.links[state.pairs[ahead(state.joint_pairs, position, 6)].joint], 0, _TO_PLACE)
        pair = state.pairs[state.joint_pairs[position]]
        link, slot_a, slot_b = state.links[pair.joint], pair.ends[0].body, pair.ends[1].body
        a, b, anchors = state.bodies[slot_a], state.bodies[slot_b], link.anchors
        base = place(pose_of(state.transforms[slot_a]), anchors.a) if slot_a else anchors.a
        tip = place(pose_of(state.transforms[slot_b]), anchors.b)
        link.row_a, link.row_b = select(a.motion == DYNAMIC, a.row, -a.row), select(b.motion == DYNAMIC, b.row, -b.row)
        link.ends_run = is_inner(state, slot_a) != is_inner(state, slot_b)
        link.arms, link.offset = (
            Anchors(base - a.centre if a.row else ZERO, tip - b.centre if b.row else ZERO),
            tip - base,
        )
        if link.turns:
            (on_base, on_tip), more = frames_of(state.joints[pair.joint]), state.articulations[pair.joint]
            more.rotation_a = compose(a.rotation, on_base.rotation) if slot_a else on_base.rotation
            more.rotation_b = compose(b.rotation, on_tip.rotation)


@helper
def _bear_lever(solver: Solver, row: int, arm: Vec3) -> None:
    """A speck on a long arm is beyond the precision of lanes, so add the inertia of a little mass at the anchor."""
    body = solver.masses[row]
    extra, gives = LEVER_SHARE * body.mass, body.response.angular
    if row and extra * (squared(arm) * dot(gives.diagonal, ONES) - dot(arm, gives @ arm)) > 2.0:
        for index in range(4):
            axis = select(index == 0, X_AXIS, select(index == 1, Y_AXIS, Z_AXIS))
            across = select(index < 3, cross(arm, axis), arm * _ALONG_THE_ARM)
            turn = gives @ across
            gives -= outer(turn) * (extra / (1.0 + extra * dot(across, turn)))
        body.response = Response(body.response.linear, gives)


@helper
def _seat(state: State, index: int) -> None:
    pair = state.pairs[index]
    link = state.links[pair.joint]
    dynamic_a, dynamic_b = maximum(link.row_a, 0), maximum(link.row_b, 0)
    if not dynamic_a + dynamic_b:
        link.reaction = STILL
        return
    if link.count:
        _bear_lever(state.solver, dynamic_a, link.arms.a)
        _bear_lever(state.solver, dynamic_b, link.arms.b)
    if link.restless:
        state.graph[pair.ends[0].body].rest_time = state.graph[pair.ends[1].body].rest_time = 0.0
    if link.ends_run:
        push(state.joint_solver.chain_starts, 2 * index + is_inner(state, pair.ends[0].body))
    add_seat(state.solver, pair.joint, dynamic_a, dynamic_b, link.size, link.colour)


@helper
def _length(size: int) -> int:
    return select(size == 1, _BALL_PART, _FREEDOMS + (size - 2) * _FREEDOM)


@kernel
def colour_joints(state: State) -> int:
    """Returns the number of bundles, or -1 if there was no room."""
    solver, joints = state.solver, state.joint_solver
    if not begin_colouring(state, state.joint_pairs.count):
        return -1
    joints.chain_starts.count = 0
    for position in range(state.joint_pairs.count):
        prefetch(state.links[state.pairs[ahead(state.joint_pairs, position, 8)].joint], 0, LINE // 2)
        _seat(state, state.joint_pairs[position])
    colours = colour_newcomers(solver, state.links)
    return lay_out(solver, colours, joints.rack, _length)


@helper
def _prepare(state: State, bundle: JointBundle) -> None:
    links, more = state.links[bundle.link], state.articulations[bundle.link]
    bundle.row_a, bundle.row_b, bundle.start_arms, bundle.start_offset = (
        links.row_a,
        links.row_b,
        links.arms,
        links.offset,
    )
    bundle.response_a = state.solver.masses[maximum(bundle.row_a, 0)].response
    bundle.response_b = state.solver.masses[maximum(bundle.row_b, 0)].response
    bundle.turns, bundle.count, bundle.total = any_lane(links.turns > 0), 0, STILL
    if bundle.turns:
        bundle.rotation_a, bundle.rotation_b, bundle.locked = more.rotation_a, more.rotation_b, more.locked
        bundle.length, bundle.winding, bundle.freedom_count = links.length, links.winding, links.count
        bundle.impulse = links.impulse * bundle.locked
    else:
        bundle.impulse = Spatial(links.impulse.linear, ZERO)
    for k in range(MOST_FREEDOMS if bundle.turns else 0):
        present, freedom = bundle.freedom_count > k, bundle.freedoms[k]
        if not any_lane(present):
            break
        freedom.pick, freedom.drive = more.freedoms[k].pick, more.freedoms[k].drive
        freedom.effort, bundle.count = select(present, more.freedoms[k].effort, 0.0), k + 1
    aim_joints(state.solver, bundle, False)


@inlined
def _ask_for_links(state: State, bundle: int) -> None:
    for lane in range(WIDTH):
        prefetch(state.links[ahead(state.joint_solver.rack.lanes, bundle * WIDTH, lane)], 0, _TO_SOLVE)


@helper
def prepare_joints(state: State, index: int) -> None:
    bundle = joint_bundle_at(state.joint_solver, index)
    _ask_for_links(state, index + 1)
    prefetch(joint_bundle_at(state.joint_solver, index + 1), 0, _BALL_PART)
    bundle.link = state.joint_solver.rack.lanes[index * WIDTH + lane_numbers(bundle.link)]
    _prepare(state, bundle)


@helper
def _keep(state: State, bundle: JointBundle, links: Link) -> None:
    more = state.articulations[bundle.link]
    links.impulse, strain = bundle.impulse, sqrt(work(bundle.error, bundle.error))
    if bundle.turns:
        links.winding = select(squared(bundle.locked.angular) + bundle.freedom_count > 0.0, bundle.winding, 0.0)
    for k in range(bundle.count):
        freedom, limits = bundle.freedoms[k], bundle.freedoms[k].drive.limits
        more.freedoms[k].effort = freedom.effort
        beyond = maximum(limits.low - freedom.position, freedom.position - limits.high)
        strain = select(freedom.mass > 0.0, maximum(strain, beyond), strain)
    links.strain = strain


@helper
def store_joints(state: State, index: int) -> None:
    bundle = joint_bundle_at(state.joint_solver, index)
    _ask_for_links(state, index + 1)
    links = state.links[bundle.link]
    reaction, strength = bundle.total * (1.0 / state.settings.dt), links.strength * _NEARLY
    links.reaction, most = reaction, strength * strength
    _keep(state, bundle, links)
    beyond = (squared(reaction.linear) > most.linear) | (squared(reaction.angular) > most.angular)
    if any_lane(beyond & (bundle.link > 0)):
        state.joint_solver.overloaded = True


@kernel
def break_joints(state: State) -> None:
    for position in range(state.joint_pairs.count):  # not by lane, whose order depends on the width
        slot = state.pairs[state.joint_pairs[position]].joint
        joint, reaction = state.joints[slot], state.links[slot].reaction
        if not joint.broken and (
            length(reaction.linear) > joint.break_force or length(reaction.angular) > joint.break_torque
        ):
            joint.broken = True
            note_edit(state, slot)
            anchor = state.bodies[joint.tip].centre + state.links[slot].arms.b
            send_event(state, JOINT_BROKEN, slot, 0, anchor, ZERO, length(reaction.linear) * state.settings.dt)
