"""The `Transform` component."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component, Field, Host
from ecs_physics.ecs.registry import register, with_hook
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Pose, Quat, Vec3
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import POSITION, ROTATION, Array, VectorLike

TRANSFORM = 1 << 0


class TransformRow(Row):
    position: Vec3  # m; of the shape's origin
    rotation: Quat
    previous: Pose  # before step `moved_in`
    moved_in: Long  # the last step that changed the pose; a teleport counts towards the coming step


@helper
def pose_of(transform: TransformRow) -> Pose:
    return Pose(transform.position, transform.rotation)


def with_changes(pose: Pose, position: VectorLike | None, rotation: VectorLike | None) -> Pose:
    """The arguments of a `move_to`, of which either may be left out."""
    numbers = flatten(pose)
    return to_pose(
        numbers[:3] if position is None else POSITION.check(position, "position", subject="move_to"),
        numbers[3:] if rotation is None else ROTATION.check(rotation, "rotation", subject="move_to"),
    )


def teleport(host: Host, slots: Slots) -> None:
    """Note a jump, so that nothing interpolates across it."""
    rows = host.state.transforms.data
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


@register("transform", TransformRow, table="transforms", bit=TRANSFORM, dense=True)
class Transform(Component):
    """A pose in world space. Assigning either field teleports the entity, and all that is bound to it."""

    __slots__ = ()

    position = Field[Array](checks.MOVING_POSITION, (0.0, 0.0, 0.0), "The origin of the shape, in metres.")
    rotation = Field[Array](checks.ROTATION, (0.0, 0.0, 0.0, 1.0), "A quaternion [x, y, z, w], normalised on entry.")

    def __init__(self, position: VectorLike = (0.0, 0.0, 0.0), rotation: VectorLike = (0.0, 0.0, 0.0, 1.0)) -> None:
        super().__init__(position=position, rotation=rotation)

    @property
    def interpolated(self) -> "Transform":
        """The pose to draw: between the last two steps, as far as `advance` has got. A copy, not a handle."""
        host = self._live_host()
        with checks.resuming():
            return Transform(*interpolate(host.state.transforms.data[self._slot], host.step_count, host.alpha))

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        teleport(host, slots)
        for other in with_hook("_teleported"):
            other._teleported(host, slots)
