"""Plans the step of each team that has an awake member. A mover without a team is a team of one."""

from ecs_physics.components.mover import is_mover
from ecs_physics.components.team import master_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import KINEMATIC, STATIC
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import (
    IDENTITY,
    ZERO,
    Pose,
    attach,
    compose,
    from_rotation_vector,
    normalised,
    place,
    squared,
    to_rotation_vector,
    turn_between,
)
from ecs_physics.kernel.tables import push
from ecs_physics.systems.activity import rouse
from ecs_physics.systems.poses import displaced
from ecs_physics.systems.teams.clocks import is_busy, plan_own_move


@helper
def _lead(state: State, slot: int) -> None:
    """Give a mover or a follower the velocity that takes it to its planned pose."""
    plan = state.plans[slot]
    body = state.bodies[slot]
    velocity = state.velocities[slot]
    node = state.graph[slot]
    velocity.linear = ZERO
    velocity.angular = ZERO
    rest = state.settings.sleep_time
    if plan.moves:
        rouse(state, slot)
        velocity.linear = (place(plan.pose, state.masses[slot].centre) - body.centre) / state.settings.dt
        velocity.angular = to_rotation_vector(turn_between(body.rotation, plan.pose.rotation)) / state.settings.dt
        rest = minimum(rest, state.graph[state.teams[slot].parent].rest_time)
    node.rest_time = select(is_mover(state, slot) and is_busy(state, slot), 0.0, rest)
    body.unpredicted = True


@helper
def _plan_member(state: State, slot: int, halted: bool) -> None:
    member = state.teams[slot]
    plan = state.plans[slot]
    body = state.bodies[slot]
    now = pose_of(state.transforms[slot])
    leader = state.plans[member.parent]
    mover = state.movers[slot]
    turn = IDENTITY
    plan.local = select(member.parent > 0, member.local, now)
    plan.driver = leader.driver
    plan.moves = False
    plan.clock = mover.clock
    plan.direction = mover.direction
    plan.waited = mover.waited
    plan.reached = False
    if is_mover(state, slot):
        plan.driver = slot
        if not (halted or body.parked):
            turn = plan_own_move(state, slot, plan)
    plan.pose, plan.moves = plan.local, plan.moves | leader.moves
    if member.parent:
        carried = attach(leader.pose, plan.local)
        own = select(squared(turn.vector) > 0.0, normalised(compose(turn, now.rotation)), now.rotation)
        plan.pose = select(
            plan.moves, Pose(carried.position, select(member.oriented, normalised(carried.rotation), own)), now
        )
    if body.led:
        _lead(state, slot)
    elif body.row and body.motion != STATIC and not (halted and body.motion == KINEMATIC):
        velocity, dt = state.velocities[slot], state.settings.dt
        plan.pose = displaced(state, slot, velocity.linear * dt, from_rotation_vector(velocity.angular * dt))
        plan.moves = True


@helper
def plan_team(state: State, master: int, halted: bool) -> None:
    """A `halted` team's movers and kinematic bodies stay as they are. What rides on a free body still follows it."""
    slot = master
    while slot:
        _plan_member(state, slot, halted)
        slot = state.teams[slot].next


@helper
def plan_newcomers(state: State) -> None:
    """List and plan the teams of the bodies that have woken since the last call. Those are last in the awake list."""
    first, state.clock.planned_rows = maximum(state.clock.planned_rows, 1), state.awake.count
    for row in range(first, state.awake.count):
        slot = state.awake[row]
        if state.teams[slot].master or state.bodies[slot].led:
            master = master_of(state, slot)
            team = state.plans[master]
            if not team.listed:
                team.listed, team.blocked_part = True, 0
                push(state.active_teams, master)
                plan_team(state, master, False)


@helper
def forget_teams(state: State) -> None:
    for index in range(state.active_teams.count):
        state.plans[state.active_teams[index]].listed = False
    state.active_teams.count = state.clock.planned_rows = 0


@kernel
def plan_teams(state: State) -> None:
    forget_teams(state)
    state.crushed.count = 0
    plan_newcomers(state)
