"""Bodies that are bound to a parent. To the solver they are kinematic, with their parent's velocity."""

from ecs_physics.components.chains import carried_pose
from ecs_physics.components.motion import spatial_of
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper, kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, point_velocity
from ecs_physics.systems.activity import rouse
from ecs_physics.systems.poses import move_body


@helper
def _follow(state: State, slot: int, move: bool) -> None:
    member, velocity, body = state.teams[slot], state.velocities[slot], state.bodies[slot]
    rouse(state, slot)
    if move:
        move_body(state, slot, carried_pose(member, state.transforms[slot], state.transforms[member.parent]))
    leading = spatial_of(state.velocities[member.parent])
    point = select(member.oriented, body.centre, state.transforms[slot].position)
    velocity.linear = point_velocity(leading, point - state.bodies[member.parent].centre)
    velocity.angular = select(member.oriented, leading.angular, ZERO)
    state.graph[slot].rest_time, body.unpredicted = state.graph[member.parent].rest_time, True


@helper
def follow_awake_roots(state: State, move: bool) -> None:
    for row in range(1, state.awake.count):
        root = state.teams[state.awake[row]]
        slot = select(root.parent == 0, root.next, 0)
        while state.teams[slot].parent:
            _follow(state, slot, move)
            slot = state.teams[slot].next


@kernel
def lead_followers(state: State) -> None:
    """Give each follower its velocity for this step: none, unless the root of its tree is awake."""
    for row in range(1, state.awake.count):
        slot = state.awake[row]
        if state.teams[slot].parent:
            state.velocities[slot].linear = state.velocities[slot].angular = ZERO
            state.graph[slot].rest_time, state.bodies[slot].unpredicted = state.settings.sleep_time, True
    follow_awake_roots(state, False)
