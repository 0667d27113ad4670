"""The `Character` component: a body that stays upright and walks where it is told."""

import dataclasses
import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import COLLIDER, Collider, check_may_be_dynamic, proposed_kinds
from ecs_physics.components.transform import Transform
from ecs_physics.components.velocity import stop_unless_moving
from ecs_physics.ecs.baked_fields import ShapeField
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.ecs.references import ID
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.settings import up_for
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, CONE, CYLINDER
from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Shape, ShapeRule
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.objects import Object, Python, new_whole
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, BadValueError, Maybe, Number, VectorLike

CHARACTER = 1 << 8
CROUCHED_SHARE = 0.6
_RESUMED = ("drift", "carried", "walked", "reported", "ground_point", "lag")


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
    stride: Vec3  # m/s; within a step, the part of its walk that the solver makes, so that its joints feel it
    lag: Vec3  # m/s; how far they hold it back from its wish


_CROUCH = Cell(CharacterRow, "crouch")


@helper
def ground_of(state: State, slot: int) -> int:
    """The slot of what it stands on: 0 in the air, and once that is despawned."""
    character = state.characters[slot]
    ground = state.entities[character.ground]
    return select(ground.id == character.ground_id and not ground.despawned, character.ground, 0)


@direct
def read_ground(python: Python, state: State, slot: int) -> Object:
    return new_whole(python, ground_of(state, slot))


HANDLE_KERNELS.append(read_ground)


class _StandingShape(ShapeField):
    worked_out = True

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return self.digests(host, column)  # who crouches shows in the colliders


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


@register("character", CharacterRow, table="characters", bit=CHARACTER)
class Character(Component):
    """Makes an entity walk: its collider gives its shape, and the engine its gravity. It never tips over.

    It takes precedence over a `RigidBody` on the same entity.
    """

    __slots__ = ()
    _moves = True
    _inert = ("step_height", "max_slope", "mass", "push_force", "walk_velocity", "time_group", "crouch_height")
    _resume_rules = MappingProxyType(
        {"ground": ID, "jump": AMOUNT, **dict.fromkeys(_RESUMED, checks.Vector(-1e9, 1e9, reach=checks.RATE_REACH))}
    )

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
        FLAG, False, "The wish to crouch. It crouches at once, and stands up when there is room.", WAKE, vetted=True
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
        host: Any = self._live_host()
        return host.entity_at(slot) if (slot := read_ground.call(host.address, self._slot)) else None

    @property
    def grounded(self) -> bool:
        """Whether it stood on ground that is not too steep after the last step."""
        host: Any = self._host if self._slot else self._live_host()
        return read_ground.call(host.address, self._slot) != 0  # type: ignore[no-any-return]

    @property
    def crouching(self) -> bool:
        """Whether it is crouched, as it may still be under a low ceiling after `crouch` is false."""
        return self.standing_shape is not None

    def jump(self, speed: float) -> None:
        """Leave the ground at `speed` m/s in the next step. In the air it does nothing."""
        host = self._live_host()
        host.state.characters[self._slot].jump_speed = AMOUNT.check(speed, "speed", subject="jump")
        host.disturbed = True

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        characters = host.state.characters
        if type(slots) is int and not _CROUCH.get(characters.rows, characters.row_of(slots))[0]:
            return
        wishing = characters.get("crouch", slots) > characters.get("standing_shape", slots)
        for slot in np.atleast_1d(slots)[np.atleast_1d(wishing)].tolist() if wishing.any() else ():
            if host.state.entities[slot].components & COLLIDER:
                standing = host.state.colliders[slot].shape
                transform = host.state.transforms[slot]
                lower, drop = _crouched(host.library[standing], characters[slot].crouch_height)
                position = transform.position - up_for(host.state.settings, transform.rotation) * (drop / 2)
                characters[slot].standing_shape = standing + 1
                Collider._assign(host, slot, Collider.shape, host.library.add(lower))
                Transform._assign(host, slot, Transform.position, flatten(position))

    @classmethod
    def _check_entity(cls, host: Host, slot: int, proposed: Encoded) -> None:
        kinds, crouch = proposed_kinds(host, slot, proposed), cls._proposed(host, slot, proposed, "crouch")
        if (
            kinds.size
            and np.any(crouch)
            and np.any(np.isin(kinds, (CAPSULE, BOX, CYLINDER, CONE), invert=True) & crouch)
        ):
            raise BadValueError(CANNOT_CROUCH)
        check_may_be_dynamic(kinds, slot)

    @classmethod
    def _removed(cls, host: Host, slot: int) -> None:
        stop_unless_moving(host, slot)

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        row = host.state.characters[slot]
        standing = row.ground and host.slot_of(row.ground_id)
        vectors = {name: flatten(getattr(row, name)) for name in _RESUMED}
        if not any(vectors["lag"]):
            del vectors["lag"]
        return vectors | {"ground": standing and row.ground_id, "jump": row.jump_speed}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        row = host.state.characters[slot]
        for name in values.keys() & _RESUMED:
            setattr(row, name, Vec3(*values[name]))
        row.ground_point += offset
        row.ground_id, row.jump_speed = values.get("ground", 0), values.get("jump", 0.0)
        row.ground = host.slot_of(row.ground_id)
