"""Whether a joint has room for a lift that moves its two bodies by different amounts."""

from ecs_physics.components.joint_frames import frames_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.joints import DISTANCE, GRAB, PULLEY
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, select
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Vec3, conjugate, dot, length, place, rotate, squared
from ecs_physics.tuning import CONTACT_TOLERANCE


@helper
def _strain(state: State, slot: int, by: Vec3) -> float:
    """How far the tip would be from what the joint allows, if it were moved so far against the base."""
    joint, constraint, axes = state.joints[slot], state.joint_constraints[slot], state.joint_axes[slot]
    on_base, on_tip = frames_of(joint)
    base = select(joint.base != 0, pose_of(state.transforms[joint.base]), Pose(ZERO, IDENTITY))
    offset = place(pose_of(state.transforms[joint.tip]), on_tip.position) + by - place(base, on_base.position)
    offset = rotate(conjugate(on_base.rotation), rotate(conjugate(base.rotation), offset))
    rest = ZERO
    if joint.type == DISTANCE:
        offset, rest = Vec3(length(offset), 0.0, 0.0), Vec3(joint.length, 0.0, 0.0)
    strain = length((offset - rest) * axes.locked.linear)
    for index in range(constraint.count):
        dof = axes.dofs[index]
        if squared(dof.pick.linear) > 0.0:
            along, limits = dot(offset, dof.pick.linear), dof.drive.limits
            strain = maximum(strain, maximum(limits.low - along, along - limits.high))
    return strain


@helper
def has_slack(state: State, slot: int, base_by: Vec3, tip_by: Vec3) -> bool:
    kind, by = state.joints[slot].type, tip_by - base_by
    if kind == PULLEY:  # its wheels stay where they are
        return squared(base_by) + squared(tip_by) == 0.0
    if kind == GRAB or squared(by) == 0.0:
        return True
    if state.entities[slot].edits & REBUILD:  # its coordinates are worked out in the next step
        return False
    return _strain(state, slot, by) <= _strain(state, slot, ZERO) + 0.1 * CONTACT_TOLERANCE
