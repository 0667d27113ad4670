"""How a step changes poses."""

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Pose, Quat, Vec3, compose, normalised, place, rotate, squared
from ecs_physics.tuning import FAST_SHARE


@helper
def place_body(state: State, slot: int, pose: Pose) -> None:
    """Correct a move that was made in this step."""
    transform, body = state.transforms[slot], state.bodies[slot]
    transform.position, transform.rotation = pose.position, pose.rotation
    centre = state.masses[slot].centre
    body.centre = place(pose, centre) if squared(centre) > 0.0 else pose.position
    body.rotation = pose.rotation


@helper
def move_body(state: State, slot: int, pose: Pose) -> None:
    transform = state.transforms[slot]
    change = pose - pose_of(transform)
    if squared(change.position) + squared(change.rotation.vector) != 0.0:
        transform.previous = pose_before(state, slot)
        transform.moved_in = state.clock.step_count + 1
        place_body(state, slot, pose)


@helper
def pose_before(state: State, slot: int) -> Pose:
    """As this step began."""
    transform = state.transforms[slot]
    return select(transform.moved_in > state.clock.step_count, transform.previous, pose_of(transform))


@helper
def is_fast(state: State, slot: int) -> bool:
    """Whether the middle of a part may have moved far enough in this step to get through something."""
    body, change = state.bodies[slot], pose_of(state.transforms[slot]) - pose_before(state, slot)
    turn = change.rotation
    moved = squared(change.position) + 4.0 * (squared(turn.vector) + turn.w * turn.w) * body.swing * body.swing
    return (body.size > 0.0) & (moved > FAST_SHARE * FAST_SHARE * body.inner * body.inner)


@inlined
def displaced(state: State, slot: int, travel: Vec3, turn: Quat) -> Pose:
    """The pose after a turn about the centre of mass."""
    transform, centre = state.transforms[slot], state.masses[slot].centre
    rotation = select(squared(turn.vector) > 0.0, normalised(compose(turn, transform.rotation)), transform.rotation)
    swung = rotate(transform.rotation, centre) - rotate(rotation, centre) if squared(centre) > 0.0 else ZERO
    return Pose(transform.position + travel + swung, rotation)
