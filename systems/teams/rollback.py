"""Ends each team's move. A free team's plan becomes fact. A blocked team keeps its poses and its clocks.

A mover's clock counts only the time in which it has moved, so it goes on from the same place, and arrives late by
just the time that it was blocked.
"""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.mover import REVERSE, direction_of, is_mover
from ecs_physics.components.team import carried_pose
from ecs_physics.components.transform import pose_of
from ecs_physics.components.velocity import ARRIVED, STEERING, spatial_of
from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.dynamics.contacts import CRUSHED, PART_BLOCKED, REACHED, TEAM_BLOCKED
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Pose, point_velocity
from ecs_physics.kernel.tables import NO_ROOM, has_room
from ecs_physics.systems.activity import rouse
from ecs_physics.systems.pairs import send_event
from ecs_physics.systems.poses import move_body, pose_before
from ecs_physics.systems.teams.plans import forget_teams, plan_newcomers
from ecs_physics.systems.teams.push import policy_for


@helper
def _signal(state: State, kind: int, a: int, b: int) -> None:
    if not state.clock.predicting:
        send_event(state, kind, a, b, state.bodies[select(b > 0, b, a)].centre, ZERO, 0.0)


@helper
def _follow(state: State, slot: int, upright: Pose, driven: bool) -> None:
    """Put a bound part in its place. Unless a mover drives it, it takes on its parent's velocity, to be thrown with."""
    member = state.teams[slot]
    velocity = state.velocities[slot]
    body = state.bodies[slot]
    rouse(state, slot)
    pose = carried_pose(member, state.transforms[slot], state.transforms[member.parent])
    move_body(state, slot, Pose(pose.position, select(member.oriented, pose.rotation, upright.rotation)))
    if not (driven or body.parked):
        leading = spatial_of(state.velocities[member.parent])
        point = select(member.oriented, body.centre, pose.position)
        velocity.linear = point_velocity(leading, point - state.bodies[member.parent].centre)
        velocity.angular = select(member.oriented, leading.angular, ZERO)
        state.graph[slot].rest_time = state.graph[member.parent].rest_time


@helper
def _end_move(state: State, slot: int, blocked: bool, reverse: bool) -> None:
    member = state.teams[slot]
    plan = state.plans[slot]
    mover = state.movers[slot]
    body = state.bodies[slot]
    if is_mover(state, slot) and not body.parked:
        mover.clock = plan.clock
        mover.direction = plan.direction
        mover.waited = plan.waited
        mover.blocked = blocked
        mover.has_target &= blocked | (not plan.moves)
        if reverse:
            mover.direction = 0.0 - direction_of(mover, state.motions.rows[mover.motion])
    if member.parent and plan.moves:
        member.local = plan.local
        _follow(state, slot, plan.pose, plan.driver != 0)
    elif body.led and plan.moves:
        move_body(state, slot, plan.pose)
    elif blocked and body.motion == KINEMATIC and not body.led:
        move_body(state, slot, pose_before(state, slot))
        if state.velocities[slot].steering == ARRIVED:
            state.velocities[slot].steering = STEERING


@kernel
def end_moves(state: State) -> int:
    if not has_room(state.events, 3 * state.awake.count + state.crushed.count):
        return NO_ROOM
    for index in range(state.active_teams.count):  # a free root may have been woken since its team was planned
        slot = state.active_teams[index]
        while slot:
            plan, body = state.plans[slot], state.bodies[slot]
            plan.moves |= state.plans[state.teams[slot].parent].moves | (
                (body.row > 0) & (state.graph[slot].leader != 0)
            )
            slot = state.teams[slot].next
    plan_newcomers(state)
    for index in range(state.active_teams.count):
        master = slot = state.active_teams[index]
        part = state.plans[master].blocked_part
        while slot:
            _end_move(state, slot, part != 0, part != 0 and policy_for(state, master, part) == REVERSE)
            if state.plans[slot].reached:
                _signal(state, REACHED, slot, 0)
            slot = state.teams[slot].next
        if part:
            _signal(state, TEAM_BLOCKED, master, state.plans[master].blocker)
            _signal(state, PART_BLOCKED, part, state.plans[master].blocker)
    for index in range(state.crushed.count):
        _signal(state, CRUSHED, state.crushed[index].part, state.crushed[index].victim)
    forget_teams(state)
    return 0


@kernel
def carry_followers(state: State) -> None:
    """Characters walk after the teams have moved, so what they carry is placed once more."""
    for row in range(1, state.awake.count):
        root = state.awake[row]
        if state.entities[root].components & CHARACTER and not state.bodies[root].led:
            slot = state.teams[root].next
            while state.teams[slot].parent:
                _follow(state, slot, pose_of(state.transforms[slot]), False)
                slot = state.teams[slot].next
