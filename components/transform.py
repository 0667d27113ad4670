"""The `Transform` component."""

import struct
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.upright import SAME_AXIS, known_up, stood
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.constructors import unrolled
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import DECLINED, HANDLE_KERNELS, write_field
from ecs_physics.ecs.registry import register, with_hook
from ecs_physics.ecs.state import REBUILD, WAKE, State
from ecs_physics.geometry.shapes.baked import CAPSULE, CONE, CYLINDER, SPHERE
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select, sqrt
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import Y_AXIS, Pose, Quat, Vec3, dot, rotate, squared
from ecs_physics.kernel.objects import Numbers, Object, Python, as_real, new_real, new_tuple, quaternion_in, vector_in
from ecs_physics.kernel.tables import Row, Slots, address_of
from ecs_physics.kernel.values import assemble, flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import POSITION, ROTATION, Array, VectorLike

TRANSFORM = 1 << 0
_ROUND = 1 << SPHERE | 1 << CAPSULE | 1 << CYLINDER | 1 << CONE
_OFF_CENTRE = 1 << 4 | 1 << 5 | 1 << 7  # a rigid body's own centre of mass, a team or a mover would turn with it


class TransformRow(Row):
    position: Vec3  # m; of the shape's origin
    rotation: Quat
    previous: Pose  # before step `moved_in`
    moved_in: Long  # the last step that changed the pose; a teleport counts towards the coming step
    turned_in: Long  # the step that came after its rotation was last assigned


_POSE, _PAST = Cell(TransformRow, "position", "rotation"), Cell(TransformRow, "previous", "moved_in")
_PAST_BYTES = struct.Struct(f"={_POSE._size}sq")  # a row begins with its pose, and `s` cuts off the rest


@inlined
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
    table, coming = host.state.transforms, host.state.clock.step_count + 1
    if type(slots) is int:
        _PAST.set(table, slots, (*_POSE.get(table, slots), coming))
        return
    rows = table.data
    rows["previous"][slots, :3], rows["previous"][slots, 3:] = rows["position"][slots], rows["rotation"][slots]
    rows["moved_in"][slots] = coming


@helper
def note_teleport(state: State, slot: int, pose: Pose) -> None:
    """`teleport` for a kernel, with the pose that the entity jumps to."""
    transform = state.transforms[slot]
    transform.previous, transform.moved_in = pose, state.clock.step_count + 1


@helper
def note_turn(state: State, slot: int, pose: Pose) -> None:
    """Before a turn takes it to `pose`. It is drawn turned at once, and still part of the way along its last move."""
    transform = state.transforms[slot]
    transform.previous = Pose(transform.previous.position + (pose.position - transform.position), pose.rotation)
    transform.turned_in = state.clock.step_count + 1


@helper
def turns_on_the_spot(state: State, slot: int, rotation: Quat) -> bool:
    """Whether it is a character that is round about its Y axis, and keeps that axis. Nothing can feel such a turn."""
    entity, collider = state.entities[slot], state.colliders[slot]
    if not state.characters[slot].mass or state.graph[slot].joints or collider.ray_mesh:
        return False
    if entity.components & (COLLIDER | _OFF_CENTRE) != COLLIDER:
        return False
    tilt = rotate(rotation, Y_AXIS) - rotate(state.transforms[slot].rotation, Y_AXIS)
    return _ROUND >> state.geometry.shapes[collider.shape].kind & 1 == 1 and squared(tilt) < 4.0 * SAME_AXIS


@formula
def blend(start: Pose, end: Pose, share: float) -> Pose:
    """A `share` of the way. Rotations go the shorter way, by a normalised mean."""
    first, last = start.rotation, end.rotation
    nearer = select(dot(first.vector, last.vector) + first.w * last.w < 0.0, -last, last)
    mixed = first + (nearer - first) * share
    size = sqrt(squared(mixed.vector) + mixed.w * mixed.w)
    return Pose(start.position + (end.position - start.position) * share, mixed / size)


def blend_rows(start: NDArray[Any], end: NDArray[Any], share: float) -> NDArray[Any]:
    """For rows of seven numbers."""
    return np.transpose(flatten(blend(assemble(Pose, iter(start.T)), assemble(Pose, iter(end.T)), share)))


@helper
def pose_to_draw(state: State, slot: int, alpha: float) -> Pose:
    """At `alpha` between the last two steps."""
    transform = state.transforms[slot]
    back = select(transform.moved_in == state.clock.step_count, 1.0 - alpha, 0.0)
    return blend(pose_of(transform), transform.previous, back)


@helper
def new_triple(python: Python, vector: Vec3) -> Object:
    return new_tuple(python, (new_real(python, vector.x), new_real(python, vector.y), new_real(python, vector.z)))


@helper
def new_pose(python: Python, pose: Pose) -> Object:
    """The plain values of a `Transform`, as two tuples."""
    turn = pose.rotation
    x, y, z = new_real(python, turn.vector.x), new_real(python, turn.vector.y), new_real(python, turn.vector.z)
    rotation = new_tuple(python, (x, y, z, new_real(python, turn.w)))
    return new_tuple(python, (new_triple(python, pose.position), rotation))


@direct
def interpolate_pose(python: Python, state: State, slot: int, alpha: Object) -> Object:
    return new_pose(python, pose_to_draw(state, slot, as_real(python, alpha)))


@kernel
def before_position(state: State, slot: int, numbers: Numbers) -> int:
    """`teleport`, unless a team has to follow."""
    if state.teams[slot].master:
        return DECLINED
    note_teleport(state, slot, Pose(vector_in(numbers), state.transforms[slot].rotation))
    return REBUILD


@kernel
def before_rotation(state: State, slot: int, numbers: Numbers) -> int:
    if state.teams[slot].master:
        return DECLINED
    rotation = quaternion_in(numbers)
    if state.characters[slot].mass:
        rotation = stood(state, slot, rotation, known_up(state, slot))
        numbers.items[0], numbers.items[1], numbers.items[2] = rotation.vector.x, rotation.vector.y, rotation.vector.z
        numbers.items[3] = rotation.w
    note_turn(state, slot, Pose(state.transforms[slot].position, rotation))
    if not turns_on_the_spot(state, slot, rotation):
        return REBUILD
    state.bodies[slot].rotation = rotation
    return WAKE


def _turn_characters(host: Host, slots: NDArray[Any], rotations: NDArray[Any]) -> NDArray[np.bool_]:
    """By the short way, so that both ways make the same edit. Returns which rows are left, and stands those up."""
    load(HANDLE_KERNELS)
    state, place, left = host.state, cast(Any, host).places.row(Transform.rotation), np.ones(len(slots), bool)
    for row in np.flatnonzero(state.characters.index.data[slots]).tolist():
        slot = slots.item(row)
        left[row] = not write_field.call(address_of(place), slot, rotations[row])
        if left[row]:
            given = assemble(Quat, iter(rotations[row].tolist()))
            rotations[row] = flatten(stood(state, slot, given, known_up(state, slot)))
    return left


@unrolled
@register("transform", TransformRow, table="transforms", bit=TRANSFORM, dense=True)
class Transform(Component):
    """A pose in world space. Assigning either field puts the entity there at once, with all that is bound to it.

    A new position is a teleport, which nothing interpolates across. A new rotation leaves the position interpolated.
    """

    __slots__ = ()
    _spawns_plainly = True

    position = Field[Array](
        checks.MOVING_POSITION, (0.0, 0.0, 0.0), "The origin of the shape, in metres.", effect=before_position
    )
    rotation = Field[Array](
        checks.ROTATION, (0.0, 0.0, 0.0, 1.0), "A quaternion [x, y, z, w], normalised on entry.", effect=before_rotation
    )

    def __init__(self, position: VectorLike = (0.0, 0.0, 0.0), rotation: VectorLike = (0.0, 0.0, 0.0, 1.0)) -> None:
        super().__init__(position=position, rotation=rotation)

    @property
    def interpolated(self) -> "Transform":
        """The pose to draw: between the last two steps, as far as `advance` has got. A copy, not a handle."""
        host: Any = self._host if self._slot else self._live_host()
        position, rotation = interpolate_pose.call(host.address, self._slot, host.alpha)
        pose = object.__new__(Transform)  # as `_holding`, but a game calls this for all that it draws
        pose._given, pose._host, pose._slot = {"position": position, "rotation": rotation}, None, 0
        return pose

    @classmethod
    def _assign(cls, host: Host, slots: Slots, field: Field[Any], stored: Any) -> None:
        if field.effect is not before_rotation:
            super()._assign(host, slots, field, stored)
            return
        if host.state.characters.ever_used:
            every = np.atleast_1d(slots)
            rotations = np.array(np.broadcast_to(stored, (len(every), 4)), float)
            left = _turn_characters(host, every, rotations)
            slots, stored = (slots, rotations[0]) if type(slots) is int and left[0] else (every[left], rotations[left])
        rows = host.state.transforms.data
        rows["rotation"][slots] = rows["previous"][slots, 3:] = stored
        rows["turned_in"][slots] = host.state.clock.step_count + 1
        for other in with_hook("_teleported"):
            other._teleported(host, slots, turned=True)
        host.touch(slots, field.edit)

    @classmethod
    def _finish_row(cls, host: Host, row: bytearray) -> None:
        _PAST_BYTES.pack_into(row, _PAST._offset, row, host.step_count + 1)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        teleport(host, slots)
        for other in with_hook("_teleported"):
            other._teleported(host, slots, turned=False)
