"""The `Character` component: a body that stays upright and walks where it is told."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import Collider, ColliderRow
from ecs_physics.components.transform import Transform
from ecs_physics.dynamics.body import TransformRow
from ecs_physics.ecs.component import CHARACTER, COLLIDER, WAKE, Array, Component, EntityRow, Field, Host, Slots
from ecs_physics.ecs.settings import up_for
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Shape, ShapeRule
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Long, Row
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, BadValueError, Maybe, Number, VectorLike

CROUCHED_SHARE = 0.6


class CharacterRow(Row):
    step_height: float  # m
    max_slope: float  # rad
    mass: float  # kg
    push_force: float  # N
    walk_velocity: Vec3  # m/s
    time_group: int
    crouch: bool
    crouch_height: float  # m; NaN for the usual share
    standing_shape: int  # while it crouches, that shape's row plus one; else 0
    jump_speed: float  # m/s; asked for since the last step
    ground: int  # slot, or 0 in the air
    ground_id: Long
    ground_point: Vec3  # m
    unsettled: bool  # it has been placed, and has not looked for its ground since
    drift: Vec3  # m/s, in its own time; its velocity besides walking and being carried
    carried: Vec3  # m/s; by its ground
    reported: Vec3  # m/s; its velocity as the last step left it, to notice when the user sets one
    walked: Vec3  # m/s; the part of that which was walking


class _StandingShape(Field[Shape | None]):
    def encode(self, host: Host, plain: Any) -> Any:
        return 0 if plain is None else host.library.add(plain) + 1

    def decode(self, host: Host, stored: Any) -> Any:
        return host.library.shapes[stored - 1] if stored else None

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return Collider.shape.for_hash(host, column[column > 0] - 1)


class _Upright(ShapeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(shape := super().parse(value), Box | Capsule | Cone | Cylinder):
            raise BadValueError(CANNOT_CROUCH)
        return shape


CANNOT_CROUCH = "only a capsule, cylinder, cone or box can crouch"


def _crouched(shape: Any, wanted: float) -> tuple[Shape, float]:
    """The lower shape, and how much lower it is."""
    height = shape.size[1] if isinstance(shape, Box) else shape.height
    lower = min(CROUCHED_SHARE * height if math.isnan(wanted) else wanted, height)
    lower = max(lower, 2 * shape.radius if isinstance(shape, Capsule) else checks.LENGTH.low)
    if isinstance(shape, Box):
        return Box((shape.size[0], lower, shape.size[2])), height - lower
    return dataclasses.replace(shape, height=lower), height - lower


class Character(Component):
    """Makes an entity walk: its collider gives its shape, and the engine its gravity. It never tips over.

    It takes precedence over a `RigidBody` on the same entity.
    """

    __slots__ = ()
    _key = "character"
    _bit = CHARACTER
    _row = CharacterRow

    step_height = Field[float](AMOUNT, 0.3, "The highest step that it walks up or down, in metres.", WAKE)
    max_slope = Field[float](
        Number(0, math.pi / 2), math.pi / 4, "The steepest ground that it stands on, in radians.", WAKE
    )
    mass = Field[float](Number(1e-12, 1e18), 70.0, "In kg: its weight on what it stands on, and what hits must move.")
    push_force = Field[float](Number(0, 1e18), 500.0, "The most that it pushes a body with, in newtons.", WAKE)
    walk_velocity = Field[Array](
        checks.RATE, (0.0, 0.0, 0.0), "Where it wants to go, in m/s, until changed. Only the level part counts.", WAKE
    )
    time_group = TimeGroupField()
    crouch = Field[bool](
        FLAG, False, "The wish to crouch. It crouches at once, and stands up when there is room.", WAKE
    )
    crouch_height = Field[float | None](
        Maybe(checks.LENGTH), None, "Its height when it next crouches, in metres. Unset: 0.6 of its own.", WAKE
    )
    standing_shape = _StandingShape(
        Maybe(_Upright()), None, "While it crouches, the shape that its collider gets back."
    )

    def __init__(
        self,
        *,
        step_height: float = 0.3,
        max_slope: float = math.pi / 4,
        mass: float = 70.0,
        push_force: float = 500.0,
        walk_velocity: VectorLike = (0.0, 0.0, 0.0),
        time_group: str | None = None,
        crouch: bool = False,
        crouch_height: float | None = None,
        standing_shape: Shape | None = None,
    ) -> None:
        super().__init__(
            step_height=step_height,
            max_slope=max_slope,
            mass=mass,
            push_force=push_force,
            walk_velocity=walk_velocity,
            time_group=time_group,
            crouch=crouch,
            crouch_height=crouch_height,
            standing_shape=standing_shape,
        )

    @property
    def ground(self) -> Any:
        """The entity that it stood on after the last step, or `None`."""
        host = self._live_host()
        row = host.table(CharacterRow)[self._slot]
        return host.entity_at(host.slot_of(row.ground_id)) if row.ground else None

    @property
    def grounded(self) -> bool:
        """Whether it stood on ground that is not too steep after the last step."""
        return self.ground is not None

    @property
    def crouching(self) -> bool:
        """Whether it is crouched, as it may still be under a low ceiling after `crouch` is false."""
        return self.standing_shape is not None

    def jump(self, speed: float) -> None:
        """Leave the ground at `speed` m/s in the next step. In the air it does nothing."""
        host = self._live_host()
        host.table(CharacterRow)[self._slot].jump_speed = AMOUNT.check(speed, "speed", subject="jump")

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        rows = host.table(CharacterRow).data
        wishing = rows["crouch"][slots] > rows["standing_shape"][slots]
        for slot in np.atleast_1d(slots)[np.atleast_1d(wishing)].tolist() if wishing.any() else ():
            if host.table(EntityRow)[slot].components & COLLIDER:
                standing = host.table(ColliderRow)[slot].shape
                transform = host.table(TransformRow)[slot]
                lower, drop = _crouched(host.library.shapes[standing], rows["crouch_height"].item(slot))
                position = transform.position - up_for(host.settings, transform.rotation) * (drop / 2)
                rows["standing_shape"][slot] = standing + 1
                Collider._assign(host, slot, Collider.shape, host.library.add(lower))
                Transform._assign(host, slot, Transform.position, flatten(position))
