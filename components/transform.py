"""The `Transform` component. Its row is in `motion`."""

import numpy as np

from ecs_physics.components import chains
from ecs_physics.dynamics.body import TransformRow, interpolate, teleport
from ecs_physics.ecs.component import TRANSFORM, Array, Component, Field, Host, Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import VectorLike


class Transform(Component):
    """A pose in world space. Assigning either field teleports the entity, and all that is bound to it."""

    __slots__ = ()
    _key = "transform"
    _bit = TRANSFORM
    _row = TransformRow

    position = Field[Array](checks.POSITION, (0.0, 0.0, 0.0), "The origin of the shape, in metres.")
    rotation = Field[Array](checks.ROTATION, (0.0, 0.0, 0.0, 1.0), "A quaternion [x, y, z, w], normalised on entry.")

    def __init__(self, position: VectorLike = (0.0, 0.0, 0.0), rotation: VectorLike = (0.0, 0.0, 0.0, 1.0)) -> None:
        super().__init__(position=position, rotation=rotation)

    @property
    def interpolated(self) -> "Transform":
        """The pose to draw: between the last two steps, as far as `advance` has got. A copy, not a handle."""
        host = self._live_host()
        return Transform(*interpolate(host.table(TransformRow).data[self._slot], host.step_count, host.alpha))

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        teleport(host, slots)
        masters = host.table(chains.TeamRow).data["master"][slots]
        if masters.any():
            chains.follow_teleports(host, np.atleast_1d(slots)[np.atleast_1d(masters) > 0].tolist())
