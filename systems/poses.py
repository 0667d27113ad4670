"""The one way in which a step changes a pose."""

from ecs_physics.components.motion import pose_of
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import helper
from ecs_physics.kernel.maths import Pose, place, squared


@helper
def move_body(state: State, slot: int, pose: Pose) -> None:
    transform, body = state.transforms[slot], state.bodies[slot]
    change = pose - pose_of(transform)
    if squared(change.position) + squared(change.rotation.vector) != 0.0:
        transform.previous, transform.moved_in = pose_of(transform), state.clock.step_count + 1
        transform.position, transform.rotation = pose.position, pose.rotation
        body.centre, body.rotation = place(pose, state.masses[slot].centre), pose.rotation
