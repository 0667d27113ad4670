"""The `RigidBody` component: mass, forces, and the choice between dynamic and kinematic."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import check_may_be_dynamic, proposed_kinds
from ecs_physics.components.loads import FORCE, IMPULSE, TORQUE, apply
from ecs_physics.components.sleeping import put_to_sleep
from ecs_physics.components.transform import pose_of, with_changes
from ecs_physics.components.velocity import ARRIVED, STEERING, stop_unless_moving
from ecs_physics.dynamics.body import BodyRow
from ecs_physics.dynamics.joint_parts import AXES, FRAME, frame_of, pose_in
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.constructors import unrolled
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import EDITS, SLEEP, WAKE
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Pose, Symmetric, Vec3
from ecs_physics.kernel.tables import Row
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, BadValueError, Maybe, Number, Rule, VectorLike

RIGID_BODY = 1 << 4
_ENTRIES = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])  # where a `Symmetric` keeps each entry of its matrix


class RigidBodyRow(Row):
    gravity_scale: float
    linear_damping: float  # 1/s
    angular_damping: float  # 1/s
    lock: int  # a bit for each of AXES
    can_sleep: bool
    bullet: bool
    kinematic: bool
    mass: float  # kg; these three are NaN unless the user set them
    center_of_mass: Vec3  # m; local
    inertia: Symmetric  # kg m²; local


class TargetRow(Row):
    """Where `move_to` is taking a kinematic body."""

    pose: Pose
    arrival: Long  # the step that ends there; 0 for the last of the next call


_AWAKE_ROW = Cell(BodyRow, "row")


class _MassField(Field[Any]):
    """Unset, it reads as what the engine derived."""

    worked_out = is_numbers = True

    def __init__(self, rule: Rule, derived: str, doc: str) -> None:
        super().__init__(Maybe(rule), None, doc)
        self.derived = derived

    def read(self, handle: Component) -> Any:
        if (given := self.load(handle)) is not None:
            return self.present(given)
        host = handle._live_host()
        host.settle()
        return self.present(self.decode(host, host.state.masses.data[self.derived][handle._slot]))


class _Inertia(Rule):
    _moments = checks.Vector(1e-24, 1e30)
    _entries = checks.Vector(-1e30, 1e30)
    schema = {"anyOf": [_moments.schema, checks.list_schema(_entries.schema, 3)]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        matrix = np.array(self._entries.parse(value))
        if matrix.shape == (3,):
            matrix = np.diag(self._moments.parse(value))
        if matrix.shape != (3, 3) or abs(matrix - matrix.T).max() > 1e-9 * abs(matrix).max():
            raise BadValueError(f"must be 3 moments or a symmetric 3 by 3 matrix, not {checks.show(value)}")
        if np.linalg.eigvalsh(matrix).min() < self._moments.number.low:
            raise BadValueError(f"must be positive definite, not {checks.show(value)}")
        return tuple(map(tuple, matrix.tolist()))


class _InertiaField(_MassField):
    is_numbers = False

    def encode(self, host: Host, plain: Any) -> Any:
        if plain is None:
            return np.nan
        return tuple(plain[row][column] for row, column in ((0, 0), (1, 1), (2, 2), (1, 2), (2, 0), (0, 1)))

    def decode(self, host: Host, stored: Any) -> Any:
        return None if np.isnan(stored[0]) else tuple(map(tuple, stored[_ENTRIES].tolist()))


class _Axes(Rule):
    _axis = checks.Choice(*AXES)
    schema = checks.list_schema(_axis.schema)

    def parse(self, value: Any) -> Any:
        listed = checks.check_list(list(value) if isinstance(value, set | frozenset) else value)
        chosen = [self._axis.check(axis, index) for index, axis in enumerate(listed)]
        return tuple(axis for axis in AXES if axis in chosen)


class LockField(Field[tuple[str, ...]]):
    def __init__(self, doc: str) -> None:
        super().__init__(_Axes(), (), doc)

    def encode(self, host: Host, plain: Any) -> Any:
        return sum(1 << AXES.index(axis) for axis in plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return tuple(axis for bit, axis in enumerate(AXES) if stored >> bit & 1)

    def present(self, plain: Any) -> Any:
        return plain


@unrolled
@register("rigid_body", RigidBodyRow, table="rigid_bodies", bit=RIGID_BODY, dense=True, extras={"targets": TargetRow})
class RigidBody(Component):
    """Makes an entity move: by forces and contacts or, if `kinematic`, only as it is told."""

    __slots__ = ()
    _moves = True
    _clears = ("forces", "velocities")
    _resume_rules = MappingProxyType({"target": FRAME.rule, "arrived": FLAG})

    mass = _MassField(Number(1e-12, 1e18), "mass", "In kg. Unset: density times volume, or 1 without a collider.")
    center_of_mass = _MassField(checks.OFFSET, "centre", "In local space, in metres. Unset: the shape's centroid.")
    inertia = _InertiaField(_Inertia(), "inertia", "Local, in kg m²: 3 moments or a matrix. Unset: the shape's.")
    gravity_scale = Field[float](Number(-1e6, 1e6), 1.0, "Multiplies the world's gravity.")
    linear_damping = Field[float](AMOUNT, 0.0, "The rate at which speed decays, in 1/s.", WAKE)
    angular_damping = Field[float](AMOUNT, 0.0, "The rate at which spin decays, in 1/s.", WAKE)
    lock = LockField("World axes along which (x, y, z) or about which (rx, ry, rz) it cannot move.")
    can_sleep = Field[bool](FLAG, True, "While false it stays awake, with all that it touches.", WAKE)
    bullet = Field[bool](
        FLAG, False, "Extends the last check against tunnelling from static bodies to moving ones.", WAKE
    )
    kinematic = Field[bool](
        FLAG, False, "Moves only by its velocity or `move_to`, and pushes with infinite mass.", vetted=True
    )

    def __init__(
        self,
        mass: float | VectorLike | None = None,
        *,
        center_of_mass: VectorLike | None = None,
        inertia: VectorLike | Sequence[VectorLike] | None = None,
        gravity_scale: float | VectorLike = 1.0,
        linear_damping: float | VectorLike = 0.0,
        angular_damping: float | VectorLike = 0.0,
        lock: Sequence[str] = (),
        can_sleep: bool | NDArray[np.bool_] = True,
        bullet: bool | NDArray[np.bool_] = False,
        kinematic: bool | NDArray[np.bool_] = False,
    ) -> None:
        super().__init__(
            mass=mass,
            center_of_mass=center_of_mass,
            inertia=inertia,
            gravity_scale=gravity_scale,
            linear_damping=linear_damping,
            angular_damping=angular_damping,
            lock=lock,
            can_sleep=can_sleep,
            bullet=bullet,
            kinematic=kinematic,
        )

    @property
    def sleeping(self) -> bool:
        """Whether it has come to rest and left the simulation until something disturbs it."""
        host = self._live_host()
        (edits,) = EDITS.get(host.state.entities, self._slot)
        return bool(edits & SLEEP) or not (edits or _AWAKE_ROW.get(host.state.bodies, self._slot)[0])

    def sleep(self) -> None:
        """Stop it, and put it to sleep now, until something disturbs it."""
        put_to_sleep(self._live_host(), self._slot)

    def wake(self) -> None:
        """Wake it, and from the next step all that it touches."""
        self._live_host().touch(self._slot, WAKE)

    def apply_force(self, force: VectorLike, point: VectorLike | None = None) -> None:
        """Push with `force` (N) at a world `point`, or the centre of mass, for the whole next `step` or `advance`."""
        apply(self._live_host(), self._slot, FORCE, force, point)

    def apply_torque(self, torque: VectorLike) -> None:
        """Turn with `torque` (N m, world space) for the whole next `step` or `advance`."""
        apply(self._live_host(), self._slot, TORQUE, torque, None)

    def apply_impulse(self, impulse: VectorLike, point: VectorLike | None = None) -> None:
        """Change the velocity at once by `impulse` (N s) at a world `point`, or the centre of mass."""
        apply(self._live_host(), self._slot, IMPULSE, impulse, point)

    def move_to(self, position: VectorLike | None = None, rotation: VectorLike | None = None) -> None:
        """Drive a kinematic body to a world pose over the next `step` or `advance`, pushing what is in its way."""
        host = self._live_host()
        if not self.kinematic:
            raise BadValueError("move_to needs a kinematic body; to teleport this one, assign its transform")
        host.state.targets.claim(self._slot)
        velocity, row = host.state.velocities[self._slot], host.state.targets[self._slot]
        before = row.pose if velocity.steering == STEERING else pose_of(host.state.transforms[self._slot])
        row.pose, velocity.steering = with_changes(before, position, rotation), STEERING
        row.arrival = host.step_count + 1 if host.stepping else 0
        self.wake()

    @classmethod
    def _check_entity(cls, host: Host, slot: int, proposed: Encoded) -> None:
        kinds, kinematic = proposed_kinds(host, slot, proposed), cls._proposed(host, slot, proposed, "kinematic")
        if kinds.size:
            check_may_be_dynamic(np.where(kinematic, -1, kinds), slot)

    @classmethod
    def _removed(cls, host: Host, slot: int) -> None:
        stop_unless_moving(host, slot)

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        steering = host.state.velocities[slot].steering
        if steering == STEERING:
            return {"target": to_json(frame_of(host.state.targets[slot].pose))}
        return {"arrived": steering == ARRIVED}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        state = host.state
        if "target" in values:
            if state.rigid_bodies[slot].kinematic:
                state.targets.claim(slot)
                state.targets[slot].pose = pose_in(values["target"], offset)
                state.velocities[slot].steering = STEERING
            host.touch(slot, WAKE)
        if values.get("arrived") and state.rigid_bodies[slot].kinematic:
            state.velocities[slot].steering = ARRIVED
