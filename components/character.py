"""The `Character` component: a body that stays upright and walks where it is told."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.character_rows import CharacterRow, ground_of
from ecs_physics.components.collider import COLLIDER, Collider, check_may_be_dynamic, proposed_kinds
from ecs_physics.components.rigid_body import LockField
from ecs_physics.components.scale import apply_scale
from ecs_physics.components.team import hold_pose
from ecs_physics.components.team_chains import subtree
from ecs_physics.components.transform import Transform, teleport
from ecs_physics.components.upright import known_up, stood
from ecs_physics.components.velocity import stop_unless_moving
from ecs_physics.ecs.baked_fields import ShapeField
from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import HANDLE_KERNELS, Place, place_in, read_field
from ecs_physics.ecs.references import ID
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, CONE, CYLINDER
from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Shape, ShapeRule
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.maths import Y_AXIS, Vec3, conjugate, rotate, unit
from ecs_physics.kernel.objects import Object, Python, new_whole
from ecs_physics.kernel.tables import Slots
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, BadValueError, Maybe, Number, Rule, VectorLike

CHARACTER = 1 << 8
CROUCHED_SHARE = 0.6
CANNOT_CROUCH = "only a capsule, cylinder, cone or box can crouch"
_VECTORS = (
    *("drift", "carried", "walked", "reported", "ground_point", "lag"),
    *("pace", "held_back", "upward", "ground_normal", "wall_normal"),
)
_PLAIN: dict[str, Rule] = {"sunk": checks.Integer(0, 2)}
_PLAIN |= dict.fromkeys(("jump_in_air", "flew", "on_wall", "on_ceiling"), FLAG)


_CROUCH = Cell(CharacterRow, "crouch")


@direct
def read_ground(python: Python, state: State, slot: int) -> Object:
    return new_whole(python, ground_of(state, slot))


HANDLE_KERNELS.append(read_ground)


class _StandingShape(ShapeField):
    worked_out = True

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return self.digests(host, column)  # who crouches shows in the colliders


class _Sense(Field[Any]):
    """A column that the step fills in. It is no field of the component, but has a place to be read from."""

    def __init__(self, name: str) -> None:
        super().__init__(Rule(), None, "")
        self.name = name

    def place_in(self, host: Host) -> Place | None:
        return place_in(host.state, host.state.characters, self.name)


_SENSES = {name: _Sense(name) for name in ("ground_normal", "on_wall", "wall_normal", "on_ceiling", "submersion")}
_NOWHERE = checks.frozen((0.0, 0.0, 0.0))


class _Upright(ShapeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(shape := super().parse(value), Box | Capsule | Cone | Cylinder):
            raise BadValueError(CANNOT_CROUCH)
        return shape


def _crouched(shape: Any, scale: Vec3, wanted: float, up: Vec3) -> tuple[Shape, float]:
    """The lower shape, and how much lower it is at its scale. `up` is in the shape's space."""
    axis = int(np.abs(flatten(up)).argmax())
    height = shape.size[axis] if isinstance(shape, Box) else shape.height
    stretch = flatten(scale)[axis] if isinstance(shape, Box) else scale.y
    lower = min(CROUCHED_SHARE * height if math.isnan(wanted) else wanted / stretch, height)
    lower = max(lower, 2 * shape.radius if isinstance(shape, Capsule) else checks.LENGTH.low)
    if isinstance(shape, Box):
        return Box((*shape.size[:axis], lower, *shape.size[axis + 1 :])), (height - lower) * stretch
    return dataclasses.replace(shape, height=lower), (height - lower) * stretch


def _stand(host: Host, slot: int) -> None:
    """As it is spawned. What is bound to it stays where it was put."""
    state, transform = host.state, host.state.transforms[slot]
    rotation = stood(state, slot, transform.rotation, known_up(state, slot))
    if flatten(rotation) != flatten(transform.rotation):
        transform.rotation = rotation
        teleport(host, slot)
        for member in subtree(host, slot) if state.teams[slot].master else ():
            hold_pose(state, member)


@register("character", CharacterRow, table="characters", bit=CHARACTER)
class Character(Component):
    """Makes an entity walk: its collider gives its shape, and the engine its gravity. It never tips over.

    It takes precedence over a `RigidBody` on the same entity, whose `gravity_scale` and `lock` act as well as its own.
    """

    __slots__ = ()
    _moves = True
    _inert = (
        *("step_height", "max_slope", "mass", "push_force", "walk_velocity", "time_group", "crouch_height"),
        *("gravity_scale", "acceleration", "air_acceleration", "mode", "lock", "up", "follow_gravity"),
    )
    _resume_rules = MappingProxyType(
        {"ground": ID, "jump": AMOUNT, **_PLAIN}
        | dict.fromkeys(_VECTORS, checks.Vector(-1e9, 1e9, reach=checks.RATE_REACH))
    )

    step_height = Field[float](AMOUNT, 0.3, "The highest step that it walks up or down, in metres.", WAKE)
    max_slope = Field[float](
        Number(0, math.pi / 2), math.pi / 4, "The steepest ground that it stands on, in radians.", WAKE
    )
    mass = Field[float](Number(1e-12, 1e18), 70.0, "In kg: its weight on what it stands on, and what hits must move.")
    push_force = Field[float](Number(0, 1e18), 500.0, "The most that it pushes a body with, in newtons.", WAKE)
    walk_velocity = Field[Array](
        checks.RATE,
        (0.0, 0.0, 0.0),
        "Where it wants to go, in m/s, until changed. On foot only the level part counts.",
        WAKE,
    )
    time_group = TimeGroupField()
    crouch = Field[bool](
        FLAG, False, "The wish to crouch. It crouches at once, and stands up when there is room.", WAKE, vetted=True
    )
    crouch_height = Field[float | None](
        Maybe(checks.LENGTH), None, "Its height when it next crouches, in metres. Unset: 0.6 of its own.", WAKE
    )
    standing_shape = _StandingShape(
        Maybe(_Upright()), None, "While it crouches, the shape that its collider gets back.", vetted=True
    )
    gravity_scale = Field[float](Number(-1e6, 1e6), 1.0, "Multiplies the gravity that it feels.", WAKE)
    acceleration = Field[float | None](
        Maybe(AMOUNT), None, "How fast it takes up its wish on the ground and in flight, in m/s². Unset: at once.", WAKE
    )
    air_acceleration = Field[float | None](Maybe(AMOUNT), None, "The same in a jump or a fall.", WAKE)
    mode = ChoiceField(("walk", "fly"), "walk", "With `fly` it obeys the whole wish, and feels no gravity.", WAKE)
    lock = LockField("World axes along which (x, y, z) it cannot move, or about which (rx, ry, rz) no ground turns it.")
    up = Field[Array | None](
        Maybe(checks.Direction(3, "direction")), None, "It stands along this, and falls against it.", WAKE
    )
    follow_gravity = Field[bool](
        FLAG, False, "Whether an unset `up` is against the gravity where it is, and not the world's.", WAKE
    )
    gravity_scale.is_later = acceleration.is_later = air_acceleration.is_later = mode.is_later = True
    lock.is_later = up.is_later = follow_gravity.is_later = True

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
        gravity_scale: float = 1.0,
        acceleration: float | None = None,
        air_acceleration: float | None = None,
        mode: str = "walk",
        lock: Sequence[str] = (),
        up: VectorLike | None = None,
        follow_gravity: bool = False,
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
            gravity_scale=gravity_scale,
            acceleration=acceleration,
            air_acceleration=air_acceleration,
            mode=mode,
            lock=lock,
            up=up,
            follow_gravity=follow_gravity,
        )

    @property
    def ground(self) -> Any:
        """The entity that it stood on after the last step, or `None`."""
        host = self._live_host()
        return host.entity_at(slot) if (slot := read_ground.call(host.address, self._slot)) else None

    @property
    def grounded(self) -> bool:
        """Whether it stood on ground that is not too steep after the last step."""
        host: Any = self._host if self._slot else self._live_host()
        return read_ground.call(host.address, self._slot) != 0  # type: ignore[no-any-return]

    @property
    def ground_normal(self) -> Array:
        """Of the surface that it stands on. Zero in the air."""
        return self._sensed("ground_normal") if self.grounded else _NOWHERE

    @property
    def on_wall(self) -> bool:
        """Whether it touched something too steep to stand on in the last step."""
        return self._sensed("on_wall")  # type: ignore[no-any-return]

    @property
    def wall_normal(self) -> Array:
        """Out of that wall. Zero without one."""
        return self._sensed("wall_normal")  # type: ignore[no-any-return]

    @property
    def on_ceiling(self) -> bool:
        """Whether it touched something overhead in the last step."""
        return self._sensed("on_ceiling")  # type: ignore[no-any-return]

    @property
    def submersion(self) -> float:
        """The share of its volume that was under a fluid after the last step, from 0 to 1."""
        return self._sensed("submersion")  # type: ignore[no-any-return]

    def _sensed(self, name: str) -> Any:
        host: Any = self._host if self._slot else self._live_host()
        if place := host.places[_SENSES[name]]:
            return read_field.call(place, self._slot)
        value = getattr(host.state.characters[self._slot], name)
        return checks.frozen(flatten(value)) if isinstance(value, Vec3) else value

    @property
    def crouching(self) -> bool:
        """Whether it is crouched, as it may still be under a low ceiling after `crouch` is false."""
        return self.standing_shape is not None

    def jump(self, speed: float, in_air: bool = False) -> None:
        """Leave the ground at `speed` m/s in the next step. Off the ground it does nothing, unless `in_air`."""
        host = self._live_host()
        asked = AMOUNT.check(speed, "speed", subject="jump"), FLAG.check(in_air, "in_air", subject="jump")
        row = host.state.characters[self._slot]
        row.jump_speed, row.jump_in_air = asked
        host.disturbed = True

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        gravity = host.state.settings.gravity
        for slots, values in arrivals:
            for slot in slots if gravity.x or gravity.z or "up" in values else ():
                _stand(host, slot)
        super()._attached(host, arrivals)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        characters = host.state.characters
        if host.state.geometry.scalings.count:  # for a standing shape that was given
            apply_scale(host, slots)
        if type(slots) is int and not _CROUCH.get(characters.rows, characters.row_of(slots))[0]:
            return
        wishing = characters.get("crouch", slots) > characters.get("standing_shape", slots)
        for slot in np.atleast_1d(slots)[np.atleast_1d(wishing)].tolist() if wishing.any() else ():
            if host.state.entities[slot].components & COLLIDER:
                standing = host.state.colliders[slot].shape
                transform = host.state.transforms[slot]
                up = unit(known_up(host.state, slot), rotate(transform.rotation, Y_AXIS))
                own_up = rotate(conjugate(transform.rotation), up)
                scale = host.state.colliders[slot].scale
                lower, drop = _crouched(host.library[standing], scale, characters[slot].crouch_height, own_up)
                position = transform.position - up * (drop / 2)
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
        vectors = {name: list(flatten(getattr(row, name))) for name in _VECTORS}
        plain = {name: getattr(row, name) for name in _PLAIN}
        return vectors | plain | {"ground": standing and row.ground_id, "jump": row.jump_speed}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        row = host.state.characters[slot]
        for name in values.keys() & _VECTORS:
            setattr(row, name, Vec3(*values[name]))
        for name in values.keys() & _PLAIN:
            setattr(row, name, values[name])
        row.ground_point += offset
        row.ground_id, row.jump_speed = values.get("ground", 0), values.get("jump", 0.0)
        row.ground = host.slot_of(row.ground_id)
