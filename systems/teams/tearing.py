"""Whether a push is tearing at a joint that holds its bodies to the world.

How a linkage can give way is too hard to foresee, so this goes by the strain that the last step left. A strained
joint pulls back as long as the team stands still, so the block is steady.
"""

from ecs_physics.components.joint_frames import frames_of
from ecs_physics.components.team import master_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, maximum, select
from ecs_physics.kernel.maths import attach, conjugate, dot, point_velocity, rotate, squared
from ecs_physics.kernel.tables import push
from ecs_physics.systems.teams.rows import Shove
from ecs_physics.tuning import PUSH_SLOP_SHARE, TEAR_SHARE, tolerance_for


@helper
def _holds_back(state: State, shove: Shove, joint: int, side: int) -> bool:
    """Whether a joint on a part of the team works against its move. `side` is the part's end."""
    constraint = state.joint_constraints[joint]
    along = point_velocity(shove.travel, select(side == 1, constraint.arms.b, constraint.arms.a))
    work = dot(constraint.reaction.linear, along) + dot(constraint.reaction.angular, shove.travel.angular)
    return select(side == 1, work, -work) < 0.0


@helper
def find_tear(state: State, shove: Shove, reach: float) -> int:
    """Search the linkage that a shove acts on. Returns a body that is strained against the world, or 0."""
    members = state.members
    master = master_of(state, shove.part)
    index = 0
    if not state.graph[shove.slot].joints:
        return 0
    if shove.depth and shove.need < reach + PUSH_SLOP_SHARE * tolerance_for(state.bodies[shove.slot].size):
        return 0  # it is not pressed
    members.count, state.clock.linkages = 0, state.clock.linkages + 1
    push(members, shove.slot)
    state.plans[shove.slot].linkage = state.clock.linkages
    while index < members.count:
        slot, index = members[index], index + 1
        edge, is_part = state.graph[slot].first_edge, state.bodies[slot].motion != DYNAMIC
        while edge:
            pair, side = state.pairs[edge >> 1], edge & 1
            other = pair.ends[1 - side].body
            edge = pair.ends[side].next
            joint = state.joints[pair.joint]
            if not pair.joint or is_set(joint.break_force) or is_set(joint.break_torque):
                continue
            if state.bodies[other].motion == DYNAMIC:
                if state.plans[other].linkage != state.clock.linkages and (
                    not is_part or _holds_back(state, shove, pair.joint, side)
                ):
                    state.plans[other].linkage = state.clock.linkages
                    push(members, other)
            elif not other or master_of(state, other) != master:
                if is_part:
                    return select(_breaks_a_lock(state, shove, pair.joint), pair.joint, 0)
                bearable = TEAR_SHARE * tolerance_for(maximum(state.bodies[slot].size, 0.1))
                if state.joint_constraints[pair.joint].strain > bearable:
                    return slot
    return 0


@helper
def _breaks_a_lock(state: State, shove: Shove, slot: int) -> bool:
    """A joint straight from a part to the world is never solved, so see whether the move would pull it apart."""
    joint, pose = state.joints[slot], pose_of(state.transforms[shove.slot])
    on_base, on_tip = frames_of(joint)
    frame = attach(pose, select(joint.tip == shove.slot, on_tip, on_base))
    locked = state.joint_axes[slot].locked
    travel = point_velocity(shove.travel, frame.position - state.bodies[shove.slot].centre)
    back = conjugate(frame.rotation)
    against = squared(rotate(back, travel) * locked.linear)
    against += squared(rotate(back, shove.travel.angular) * locked.angular)
    return against > 0.01 * (squared(shove.travel.linear) + squared(shove.travel.angular))
