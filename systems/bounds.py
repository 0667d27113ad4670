"""What a body is about to do in a step, and clip bounds that hold it throughout."""

from ecs_physics.components import vehicle  # noqa: F401 (it declares `state.vehicles`)
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.baked import shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import minimum, select
from ecs_physics.kernel.maths import (
    AABB,
    Vec3,
    at_most,
    contains,
    grown,
    kept_within,
    length,
    placed_aabb,
    stretched,
    union,
)
from ecs_physics.kernel.tables import push
from ecs_physics.queries.index import note_bounds
from ecs_physics.tuning import BOUNDS_LOOKAHEAD, BOUNDS_PADDING, BOUNDS_PADDING_SHARE, tolerance_for


@helper
def _near_bounds(state: State, slot: int) -> AABB:
    """All that is within contact tolerance of the body as it stands. Without a collider, its position."""
    collider, pose = state.colliders[slot], pose_of(state.transforms[slot])
    if state.bodies[slot].size == 0.0:
        return AABB(pose.position, pose.position)
    box = shape_aabb(state.geometry, state.geometry.shapes[collider.shape], pose)
    if collider.ray_mesh:
        box = union(box, shape_aabb(state.geometry, state.geometry.shapes[collider.ray_mesh - 1], pose))
    if state.bodies[slot].wheeled:
        box = union(box, placed_aabb(state.vehicles[slot].fitted.reach, pose))
    return grown(box, 0.5 * tolerance_for(state.bodies[slot].size))


@helper
def _padding(size: float) -> float:
    return minimum(BOUNDS_PADDING, BOUNDS_PADDING_SHARE * size)


@helper
def reset_bounds(state: State, slot: int) -> None:
    body = state.bodies[slot]
    state.clip_bounds[slot].box = grown(
        _near_bounds(state, slot), select(body.motion == STATIC, 0.0, _padding(body.size))
    )


@helper
def predict(state: State, slot: int, acceleration: Vec3) -> None:
    """New bounds are made only when the coming step would leave the old ones, or these are far too roomy."""
    body = state.bodies[slot]
    velocity = state.velocities[slot]
    bounds = state.clip_bounds[slot]
    dt = state.settings.dt
    linear = velocity.linear
    if body.motion == DYNAMIC:
        linear = kept_within(linear, state.settings.max_speed)
        acceleration = kept_within(acceleration, 2.0 * state.settings.max_speed / dt)
    body.travel = linear * dt
    body.fall = acceleration * (dt * dt)
    body.unpredicted = False
    body.spin = minimum(length(velocity.angular) * dt, 2.0) * body.swing
    needed = grown(stretched(stretched(_near_bounds(state, slot), body.travel), body.fall), body.spin)
    roomy = grown(stretched(needed, body.travel * BOUNDS_LOOKAHEAD), _padding(body.size))
    held, spare = bounds.box, _padding(body.size)
    if not (contains(held, needed) & at_most(held.high - held.low, (roomy.high - roomy.low) * 1.1 + spare)):
        bounds.box, bounds.changed = roomy, True


@helper
def list_if_moved(state: State, slot: int) -> None:
    bounds = state.clip_bounds[slot]
    if bounds.changed:
        note_bounds(state, slot)
    if bounds.changed & (not bounds.listed):
        bounds.listed = True
        push(state.moved, slot)
    bounds.changed = False
