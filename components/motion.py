"""Where a body is and how it moves: the rows behind `Transform` and `Velocity`, and what the engine derives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.component import Host, Slots
from ecs_physics.kernel.jit import formula, helper
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import (
    ONES,
    ZERO,
    Pose,
    Quat,
    Spatial,
    Symmetric,
    Vec3,
    inverted,
    outer,
    rotate_tensor,
    squared,
)
from ecs_physics.kernel.tables import Long, Row

STATIC, KINEMATIC, DYNAMIC = range(3)
FREE, STEERING, ARRIVED = range(3)


class TransformRow(Row):
    position: Vec3  # m; of the shape's origin
    rotation: Quat
    previous: Pose  # before step `moved_in`
    moved_in: Long  # the last step that changed the pose; a teleport counts towards the coming step


class VelocityRow(Row):
    linear: Vec3  # m/s; of the centre of mass
    angular: Vec3  # rad/s
    steering: int  # whether the velocity is the engine's, on the way to a kinematic target


class BodyRow(Row):
    """What the collision stages read of both bodies of every pair."""

    centre: Vec3  # m; of mass, in the world
    rotation: Quat  # a copy of the transform's
    travel: Vec3  # m; how far its velocity takes it in a step
    spin: float  # m; how far its spin moves its surface in a step
    swing: float  # m; from the centre of mass to the farthest point of the shape's core
    row: int  # its place in `awake` and in the solver; 0 while asleep or static
    motion: int
    fall: Vec3  # m; how much farther its acceleration takes it in a step
    size: float  # m; the radius of a ball that holds its shape
    inner: float  # m; the radius of a ball that fits into each of its convex parts
    unpredicted: bool  # `travel`, `spin` and `fall` are out of date


class MassRow(Row):
    """Derived from the collider and the rigid body."""

    mass: float  # kg
    centre: Vec3  # m; local
    inertia: Symmetric  # kg m²; local, about the centre
    inverse_inertia: Symmetric
    freedom: Spatial  # 1 on each free world axis and 0 on each locked one; all 0 unless dynamic


@helper
def pose_of(transform: TransformRow) -> Pose:
    return Pose(transform.position, transform.rotation)


@helper
def spatial_of(velocity: VelocityRow) -> Spatial:
    return Spatial(velocity.linear, velocity.angular)


@formula
def _inverse_on_free_axes(inertia: Symmetric, free: Vec3) -> Symmetric:
    """Inverts the free block alone; zeroing rows of the full inverse would be wrong for a tilted body."""
    mask = outer(free)
    return inverted(inertia * mask + Symmetric(ONES - free, ZERO)) * mask


@helper
def world_inverse_inertia(mass: MassRow, rotation: Quat) -> Symmetric:
    free = mass.freedom.angular
    if squared(free) == 3.0:
        return rotate_tensor(rotation, mass.inverse_inertia)
    return _inverse_on_free_axes(rotate_tensor(rotation, mass.inertia), free)


def teleport(host: Host, slots: Slots) -> None:
    """Note a jump, so that nothing interpolates across it."""
    rows = host.table(TransformRow).data
    rows["previous"][slots, :3], rows["previous"][slots, 3:] = rows["position"][slots], rows["rotation"][slots]
    rows["moved_in"][slots] = host.step_count + 1


def interpolate(rows: NDArray[Any], step_count: int, alpha: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Positions and rotations at `alpha` between the last two steps, for an array of transform rows."""
    back = np.where(rows["moved_in"] == step_count, 1.0 - alpha, 0.0)[..., None]
    position, rotation, previous = rows["position"], rows["rotation"], rows["previous"]
    before = select(
        (previous[..., 3:] * rotation).sum(axis=-1, keepdims=True) < 0, -previous[..., 3:], previous[..., 3:]
    )
    blend = rotation + (before - rotation) * back
    return position + (previous[..., :3] - position) * back, blend / np.linalg.norm(blend, axis=-1, keepdims=True)
