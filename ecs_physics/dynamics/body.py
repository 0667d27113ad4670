"""Where a body is and how it moves: the rows behind `Transform` and `Velocity`, and what the engine derives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Host, Slots
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.decorators import formula, helper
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
from ecs_physics.kernel.tables import Long, Row, Single
from ecs_physics.kernel.values import flatten
from ecs_physics.validation.checks import POSITION, ROTATION, VectorLike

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
    """What the collision stages read of both bodies of every pair, in two cache lines."""

    centre: Vec3  # m; of mass, in the world
    rotation: Quat  # a copy of the transform's
    travel: Vec3  # m; how far its velocity takes it in a step
    spin: Single[float]  # m; how far its spin moves its surface in a step
    swing: Single[float]  # m; from the centre of mass to the farthest point of the shape's core
    rounding: Single[float]  # m; how far the shape reaches beyond its core
    row: int  # its place in `awake` and in the solver; 0 while asleep or static
    motion: int
    fall: Single[Vec3]  # m; how much farther its acceleration takes it in a step
    size: Single[float]  # m; the radius of a ball that holds its shape
    inner: Single[float]  # m; the radius of a ball that fits into each of its convex parts
    led: bool  # its team's plan moves it: it is a mover, or bound
    invalid: bool  # the solver's result was not finite or beyond the world's end, so it was not moved
    unpredicted: bool  # `travel`, `spin` and `fall` are out of date


class MassRow(Row):
    """Derived from the collider and the rigid body."""

    mass: float  # kg
    centre: Vec3  # m; local
    inertia: Symmetric  # kg m²; local, about the centre
    gravity_scale: float
    anisotropic: bool  # its inertia differs between axes
    free_axes: Single[Spatial]  # 1 on each free world axis and 0 on each locked one; all 0 unless dynamic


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
    free = mass.free_axes.angular
    if squared(free) == 3.0:
        return inverted(rotate_tensor(rotation, mass.inertia) if mass.anisotropic else mass.inertia)
    return _inverse_on_free_axes(rotate_tensor(rotation, mass.inertia), free)


def with_changes(pose: Pose, position: VectorLike | None, rotation: VectorLike | None) -> Pose:
    """The arguments of a `move_to`, of which either may be left out."""
    numbers = flatten(pose)
    return to_pose(
        numbers[:3] if position is None else POSITION.check(position, "position", subject="move_to"),
        numbers[3:] if rotation is None else ROTATION.check(rotation, "rotation", subject="move_to"),
    )


def teleport(host: Host, slots: Slots) -> None:
    """Note a jump, so that nothing interpolates across it."""
    rows = host.table(TransformRow).data
    rows["previous"][slots, :3], rows["previous"][slots, 3:] = rows["position"][slots], rows["rotation"][slots]
    rows["moved_in"][slots] = host.step_count + 1


def interpolate(rows: NDArray[Any], step_count: int, alpha: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Positions and rotations at `alpha` between the last two steps, for an array of transform rows."""
    back = np.where(rows["moved_in"] == step_count, 1.0 - alpha, 0.0)[..., None]
    previous = rows["previous"]
    return blend(rows["position"], rows["rotation"], previous[..., :3], previous[..., 3:], back)


def blend(
    position: NDArray[Any], rotation: NDArray[Any], to_position: NDArray[Any], to_rotation: NDArray[Any], share: Any
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Rows of poses, a `share` of the way to others. Rotations go the shorter way, by a normalised mean."""
    nearer = np.where((rotation * to_rotation).sum(axis=-1, keepdims=True) < 0, -to_rotation, to_rotation)
    mixed = rotation + (nearer - rotation) * share
    return position + (to_position - position) * share, mixed / np.linalg.norm(mixed, axis=-1, keepdims=True)
