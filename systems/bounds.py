"""What a body is about to do in a step, and clip bounds that hold it throughout."""

from ecs_physics.components import vehicle  # noqa: F401 (it declares `state.vehicles`)
from ecs_physics.components.transform import pose_of
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.baked import PLANE, bounded_shape_aabb, shape_aabb
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import any_lane, lane_at, lane_bits, lane_numbers, lowest_bit, minimum, select
from ecs_physics.kernel.layouts import DOUBLES, Double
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
from ecs_physics.kernel.prefetch import LINE, prefetch, prefetch_line
from ecs_physics.kernel.tables import Row, push, scratch
from ecs_physics.queries.index import note_bounds
from ecs_physics.systems.solver import rows as solver_rows  # noqa: F401 (it declares `state.solver`)
from ecs_physics.tuning import BOUNDS_LOOKAHEAD, BOUNDS_PADDING, BOUNDS_PADDING_SHARE, tolerance_for

MOVED, DISTURBED = range(2)


class _Lanes(Row):
    rows: Double[int]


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


@formula
def _padding(size: float) -> float:
    return minimum(BOUNDS_PADDING, BOUNDS_PADDING_SHARE * size)


@helper
def reset_bounds(state: State, slot: int) -> None:
    body = state.bodies[slot]
    state.clip_bounds[slot].box = grown(
        _near_bounds(state, slot), select(body.motion == STATIC, 0.0, _padding(body.size))
    )


@inlined
def _near_bounds_in_lanes(state: State, slots: int, size: float) -> AABB:
    collider = state.colliders[slots]
    shape = state.geometry.shapes[collider.shape]
    near = grown(bounded_shape_aabb(shape, pose_of(state.transforms[slots])), 0.5 * tolerance_for(size))
    unusual = (size == 0.0) | (shape.kind == PLANE) | (collider.ray_mesh != 0) | state.bodies[slots].wheeled
    left = lane_bits(unusual & (slots != 0))
    while left:
        lane, left = lowest_bit(left), left & left - 1
        near = select(lane_numbers(slots) == lane, _near_bounds(state, lane_at(slots, lane)), near)
    return near


@inlined
def _predict(state: State, slots: int, acceleration: Vec3) -> bool:
    """New bounds are made only when the coming step would leave the old ones, or these are far too roomy."""
    body, velocity, settings = state.bodies[slots], spatial_of(state.velocities[slots]), state.settings
    dt, size, dynamic = settings.dt, body.size, body.motion == DYNAMIC
    travel = select(dynamic, kept_within(velocity.linear, settings.max_speed), velocity.linear) * dt
    fall = select(dynamic, kept_within(acceleration, 2.0 * settings.max_speed / dt), acceleration) * (dt * dt)
    spin = minimum(length(velocity.angular) * dt, 2.0) * body.swing
    body.travel, body.fall, body.spin, body.unpredicted = travel, fall, spin, False
    needed = grown(stretched(stretched(_near_bounds_in_lanes(state, slots, size), travel), fall), spin)
    roomy = grown(stretched(needed, travel * BOUNDS_LOOKAHEAD), _padding(size))
    held = state.clip_bounds[slots].box
    fits = contains(held, needed) & at_most(held.high - held.low, (roomy.high - roomy.low) * 1.1 + _padding(size))
    outgrown = select(fits, 0, slots)
    if any_lane(outgrown != 0):
        state.clip_bounds[outgrown].box, state.clip_bounds[outgrown].changed = roomy, True
    return any_lane(outgrown != 0)


@inlined
def _ask_for_rows(state: State, first: int) -> None:
    """The processor does not foresee a gather's addresses."""
    for row in range(first, minimum(first + DOUBLES, state.awake.count)):
        slot = state.awake[row]
        prefetch(state.bodies[slot], 0, LINE + 1)
        prefetch_line(state.transforms[slot], 0)
        prefetch_line(state.colliders[slot], 0)
        prefetch_line(state.velocities[slot], 0)
        prefetch_line(state.clip_bounds[slot], 0)


@kernel
def predict_bodies(state: State, start: int, stop: int, which: int) -> None:
    """`MOVED` is for all, after the move. `DISTURBED` is for those that are unpredicted once they are loaded."""
    changed, rate = False, 1.0 / (state.settings.dt * state.settings.dt)
    for first in range(start, stop, DOUBLES):
        _ask_for_rows(state, first + 2 * DOUBLES)
        rows = first + lane_numbers(scratch(_Lanes).rows)
        rows = select(rows < stop, rows, 0)
        slots = state.awake[rows]
        if which == DISTURBED:
            slots = select(state.bodies[slots].unpredicted, slots, 0)
            acceleration = state.solver.masses[rows].acceleration.linear
        else:
            acceleration = state.bodies[slots].fall * rate
        if any_lane(slots != 0):
            changed |= _predict(state, slots, acceleration)
    if changed:
        state.counts.new_bounds = True


@helper
def list_if_moved(state: State, slot: int) -> None:
    bounds = state.clip_bounds[slot]
    if bounds.changed:
        note_bounds(state, slot)
    if bounds.changed & (not bounds.listed):
        bounds.listed = True
        push(state.moved, slot)
    bounds.changed = False
