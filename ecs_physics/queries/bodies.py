"""Reads and writes all bodies at once, through NumPy."""

from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.components.mover import MOVER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.components.transform import Transform, blend_rows
from ecs_physics.components.velocity import Velocity
from ecs_physics.dynamics.motions import DRIVEN
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.matches import are_awake
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.views import WorldView
from ecs_physics.queries.drawing import ALPHA, matrices_of
from ecs_physics.validation.checks import POSITION, ROTATION, Array, BadValueError


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


class Column:
    """One field of every body."""

    def __init__(self, cls: type[Component], field: Field[Array], doc: str) -> None:
        self.cls = cls
        self.field = field
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def read(self, store: Store) -> Array:
        return np.asarray(self.cls._storage(store).get(self.field.name, store.body_slots))

    def changes(self, values: ArrayLike, before: Array, subject: str) -> tuple[NDArray[np.bool_], Array]:
        """Which rows differ, and their checked values; the rest must sleep on. One row alone stands for all."""
        rows = np.asarray(self.field.rule.check(values, self.name, subject=subject, batch=True))
        if rows.ndim == 2 and len(rows) != len(before):
            raise BadValueError(f"has {len(rows)} rows, but there are {len(before)} bodies").inside(
                self.name, subject=subject
            )
        changed = (rows != before).any(axis=1) & (np.asarray(values) != before).any(axis=1)  # normalising is no edit
        return changed, np.broadcast_to(rows, before.shape)

    def write(self, store: Store, slots: NDArray[np.intp], changed: NDArray[np.bool_], rows: Array) -> None:
        if changed.any():
            self.cls._assign(store, slots[changed], self.field, rows[changed])

    @overload
    def __get__(self, bodies: None, owner: type) -> Self: ...
    @overload
    def __get__(self, bodies: "Bodies", owner: type) -> Array: ...
    def __get__(self, bodies: "Bodies | None", owner: type) -> Any:
        return self if bodies is None else _read_only(self.read(bodies._store))

    def __set__(self, bodies: "Bodies", values: ArrayLike) -> None:
        store = bodies._store
        self.write(store, store.body_slots, *self.changes(values, self.read(store), "bodies"))


class Poses(NamedTuple):
    """Where some entities are: plain arrays, as a server would send them."""

    ids: ArrayLike
    positions: ArrayLike
    rotations: ArrayLike


def _checked_poses(poses: Poses, name: str) -> tuple[NDArray[Any], Array, Array]:
    ids = np.asarray(poses[0])
    given = ((POSITION, "positions", poses[1]), (ROTATION, "rotations", poses[2]))
    positions, rotations = (np.atleast_2d(rule.check(rows, name, key, batch=True)) for rule, key, rows in given)
    if ids.shape != (len(positions),) or len(rotations) != len(positions) or ids.dtype.kind not in "iu":
        raise BadValueError("needs a whole number id, a position and a rotation for each entity", name)
    return ids, positions, rotations


class Bodies(WorldView):
    """`world.bodies`: a row for each entity with a transform, in the order of their ids.

    Arrays are read-only copies. To change one, assign it whole; that teleports or wakes only the rows that differ.
    """

    __slots__ = ("_moved_since", "_store")

    positions = Column(Transform, Transform.position, "(n, 3), in metres.")
    rotations = Column(Transform, Transform.rotation, "(n, 4) quaternions [x, y, z, w].")
    linear_velocities = Column(Velocity, Velocity.linear, "(n, 3), in m/s.")
    angular_velocities = Column(Velocity, Velocity.angular, "(n, 3), in rad/s.")

    def __init__(self, store: Store) -> None:
        self._store, self._moved_since = store, 0

    def __len__(self) -> int:
        return len(self._store.body_slots)

    @property
    def ids(self) -> NDArray[np.int64]:
        """(n,) entity ids, ascending."""
        return _read_only(self._store.state.entities.data["id"][self._store.body_slots])

    @property
    def moved(self) -> NDArray[np.bool_]:
        """(n,) flags: the pose changed in the last call that stepped, or was assigned just before it or since."""
        rows, slots = self._store.state.transforms.data, self._store.body_slots
        return _read_only(np.maximum(rows["moved_in"][slots], rows["turned_in"][slots]) > self._moved_since)

    @property
    def sleeping(self) -> NDArray[np.bool_]:
        """(n,) flags: it is a rigid body, and asleep."""
        state, slots = self._store.state, self._store.body_slots
        return _read_only((state.entities.data["components"][slots] & RIGID_BODY != 0) & ~are_awake(state, slots))

    @property
    def masses(self) -> Array:
        """(n,) in kg; 0 where there is no rigid body."""
        state, slots = self._store.state, self._store.body_slots
        self._store.settle()
        rigid = state.entities.data["components"][slots] & RIGID_BODY != 0
        return _read_only(np.where(rigid, state.masses.data["mass"][slots], 0.0))

    def matrices(self, alpha: float | None = None) -> Array:
        """(n, 4, 4) local-to-world matrices for column vectors, so the translation is `[:, :3, 3]`.

        `alpha` blends from the pose before the last step (0) to the present one (1). It defaults to `world.alpha`.
        """
        return matrices_of(self._store, self._store.body_slots, alpha)

    @property
    def poses(self) -> Poses:
        """All ids, positions and rotations together."""
        return Poses(self.ids, self.positions, self.rotations)

    def set_between(self, older: Poses, newer: Poses, alpha: float) -> None:
        """Put bodies `alpha` of the way between two received states. Those that are not in both are left alone.

        A kinematic body or a driven mover without a parent is driven there by the next step, so it pushes and
        carries. Any other is teleported.
        """
        store, state = self._store, self._store.state
        (old_ids, *old), (new_ids, *new) = _checked_poses(older, "older"), _checked_poses(newer, "newer")
        ids, first, second = np.intersect1d(old_ids, new_ids, return_indices=True)
        alpha = ALPHA.check(alpha, "alpha", subject="set_between")
        positions, rotations = np.hsplit(blend_rows(np.hstack(old)[first], np.hstack(new)[second], alpha), [3])
        _, rows, known = np.intersect1d(self.ids, ids, return_indices=True)
        slots = store.body_slots[rows]
        positions = positions[known]
        rotations = rotations[known]
        is_mover = state.entities.data["components"][slots] & MOVER != 0
        kinds = state.motions.rows.data["kind"][state.movers.get("motion", slots)]
        bound = state.teams.get("parent", slots) != 0
        driven = np.where(is_mover, kinds == DRIVEN, state.rigid_bodies.data["kinematic"][slots]) & ~bound
        for row in np.flatnonzero(driven).tolist():
            entity = store.entity(int(ids[known[row]]))
            handle: Any = entity.mover or entity.rigid_body
            handle.move_to(positions[row], rotations[row])
        placed, now = ~driven & (is_mover | ~bound), state.transforms.data[slots]
        for column, values in ((Bodies.positions, positions), (Bodies.rotations, rotations)):
            column.write(
                store, slots, placed & (abs(values - now[column.field.name]).max(axis=1, initial=0) > 1e-12), values
            )
