"""A ragdoll that follows an animated pose."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecs_physics.components.joint import Joint
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.transform import Transform
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.state import WAKE
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.arrays import lengths
from ecs_physics.kernel.maths import Quat, compose, conjugate, place
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.entities import Query
from ecs_physics.tuning import EARTH_GRAVITY
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array, BadTypeError, BadValueError, Maybe, Number, VectorLike, show

_TURNING = ("ball", "hinge", "cone_twist")
_STRENGTH = Number(0, 1e3)
_POSITION = Maybe(checks.POSITION)
_RESERVE = 2.0  # times the torque that holds a limb out level
_SUPPORT = 3.0  # times the whole weight; more would whip the spine as the root arrives


def _quaternions(rows: Array) -> Quat:
    """One whose floats are arrays."""
    return to_pose((0, 0, 0), rows.T).rotation


class Puppet:
    """Moves a ragdoll by motors in its joints. Make it from the entities that `World.spawn_scene` has returned.

    Any tree of bodies on `ball`, `hinge` and `cone_twist` joints will do. All that it sets is in those joints, so
    snapshots and saved scenes have it.
    """

    __slots__ = ("_bones", "_children", "_full", "_joints", "_parents", "_root", "_store", "_support")

    def __init__(self, entities: Iterable[Entity]) -> None:
        given: list[Any] = list(entities) if isinstance(entities, Iterable) else [None]
        if not all(isinstance(each, Entity) for each in given):
            raise BadTypeError(f"Puppet needs the entities of a ragdoll, not {show(entities)}")
        bones = [each for each in given if each.rigid_body]
        numbers = {bone: number for number, bone in enumerate(bones)}
        turning = (each for each in given if each.joint and each.joint.type in _TURNING)
        joints = [each for each in turning if each.joint.a in numbers and each.joint.b in numbers]
        self._parents, self._children = (
            np.array([numbers[getattr(each.joint, end)] for each in joints], int) for end in "ab"
        )
        order = _from_the_root(len(bones), self._parents.tolist(), self._children.tolist())
        self._store: Any = bones[0]._owner
        self._bones: Query = self._store.world().select(bones)
        self._joints: Query = self._store.world().select(joints)
        self._root = order[0]
        self._support = f"{bones[self._root].name or bones[self._root].id}.support"
        self._full = self._full_strengths(order)

    def _full_strengths(self, order: list[int]) -> Array:
        """For each joint, what bears the whole weight at its bone's centre, or else all beyond it with a reserve."""
        transforms, bodies = self._bones[Transform], self._bones[RigidBody]
        poses = to_pose(transforms.position.T, transforms.rotation.T)
        centres = np.column_stack(flatten(place(poses, to_pose(bodies.center_of_mass.T, (0, 0, 0, 1)).position)))
        anchors, parents = centres.copy(), np.zeros(len(order), int)
        anchors[self._children], parents[self._children] = self._joints[Joint].anchor.reshape(-1, 3), self._parents
        arms, spans = lengths(centres - anchors), lengths(anchors[parents] - anchors)
        carried, moments = bodies.mass.copy(), bodies.mass * arms
        for bone in order[:0:-1]:
            carried[parents[bone]] += carried[bone]
            moments[parents[bone]] += moments[bone] + carried[bone] * spans[bone]
        full: Array = EARTH_GRAVITY * np.maximum(carried[self._root] * arms, _RESERVE * moments)
        full[self._root] = EARTH_GRAVITY * _SUPPORT * carried[self._root]
        return full

    @property
    def bones(self) -> Query:
        """The bodies, in the order of a pose's rows. Their `matrices()` are those of the bones, for skinning."""
        return self._bones

    def pose(self, *, local: bool = True) -> tuple[Array, Array]:
        """The `rotations` and the `position` that it has now, as `follow` takes them."""
        transforms = self._bones[Transform]
        rotations = transforms.rotation.copy()
        if checks.FLAG.check(local, "local", subject="pose"):
            rotations[self._children] = self._relative(rotations)
        return rotations, transforms.position[self._root].copy()

    def follow(
        self, rotations: ArrayLike, position: VectorLike | None = None, *, strength: ArrayLike = 1.0, local: bool = True
    ) -> None:
        """Strive for a pose, until told otherwise: a quaternion for each bone, in its parent's space or the world's.

        With a `position` the root is held there, in its rotation; without, it is free to fall. `strength` is one number
        or one for each bone: 1 bears the figure's own weight with ease, and 0 is limp.
        """
        count = len(self._full)
        rows = checks.ROTATION.check(rotations, "rotations", subject="follow", batch=True)
        shares = _STRENGTH.check(strength, "strength", subject="follow", batch=True)
        position = _POSITION.check(position, "position", subject="follow")
        for name, found in (("rotations", len(np.atleast_2d(rows))), ("strength", len(shares + np.zeros(1)))):
            if found != count and not (name == "strength" and np.ndim(shares) == 0):
                raise BadValueError(f"has {found} rows, but there are {count} bones", name).inside(subject="follow")
        rows, forces = np.atleast_2d(rows), self._full * shares
        is_local = checks.FLAG.check(local, "local", subject="follow")
        self._joints[Joint].target_rotation = rows[self._children] if is_local else self._relative(rows)
        self._set_motors(forces[self._children])
        self._hold_root(position if forces[self._root] else None, rows[self._root], forces.item(self._root))

    def relax(self) -> None:
        """Go limp. To come back gently, `follow` with a `strength` that rises from 0."""
        self._set_motors(np.zeros(len(self._children)))
        self._hold_root(None, None, 0.0)

    def _relative(self, rotations: Array) -> Array:
        parents, children = _quaternions(rotations[self._parents]), _quaternions(rotations[self._children])
        return np.column_stack(flatten(compose(conjugate(parents), children)))

    def _set_motors(self, torques: Array) -> None:
        joints, slots = self._store.state.joints, self._joints._slots_with(Joint)
        motors = np.full((len(slots), 3), np.nan)
        motors[:, 2] = np.where(torques > 0, torques, np.nan)
        if joints.get("motor", slots).tobytes() != motors.tobytes():  # else it may sleep on
            joints.set("motor", slots, motors)
            self._store.touch(slots, WAKE)

    def _hold_root(self, position: Any, rotation: Any, force: float) -> None:
        """By a grab, which is there only while it is needed."""
        world, identity = self._store.world(), self._store.ids.get(self._support)
        if position is None:
            if identity:
                world.despawn(identity)
        elif identity:
            grab = world[identity].joint
            if (*grab.target, *grab.target_rotation, grab.max_force) != (*position, *rotation, force):
                grab.target, grab.target_rotation, grab.max_force = position, rotation, force
        else:
            root = world[self._bones.ids.item(self._root)]
            grab = Joint("grab", root, target=position, target_rotation=rotation, max_force=force)
            world.spawn(grab, name=self._support)

    def __reduce__(self) -> tuple[Any, ...]:
        return Puppet, ([*self._bones, *self._joints],)

    def __repr__(self) -> str:
        return f"<Puppet of {len(self._full)} bones>"


def _from_the_root(count: int, parents: list[int], children: list[int]) -> list[int]:
    """The bones, each after its parent."""
    order = sorted(set(range(count)) - set(children))
    is_tree = len(order) == 1 and len(children) == count - 1
    for bone in order if is_tree else ():
        order += [child for parent, child in zip(parents, children, strict=True) if parent == bone]
    if not is_tree or len(order) != count:
        cause = f"each but the root must be the `b` of one {', '.join(_TURNING[:2])} or {_TURNING[2]} joint among them"
        raise BadValueError(f"Puppet needs bodies that form one tree: {cause}")
    return order
