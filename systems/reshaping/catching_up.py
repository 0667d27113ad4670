"""Keeps a world true while one of its colliders is edited in place."""

from typing import Any

import numpy as np

from ecs_physics.components.area import AREA
from ecs_physics.components.soft_storage import overlapping
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.state import REBUILD, WAKE
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import ONES, Vec3, cross, length, place
from ecs_physics.kernel.tables import NO_ROOM, grow_wanted
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.index import index_bodies
from ecs_physics.systems.reshaping.lifting import lift_bodies
from ecs_physics.systems.reshaping.neighbours import disturb_neighbours, follow_new_bounds

KERNELS: tuple[Kernel[...], ...] = (index_bodies, disturb_neighbours, follow_new_bounds)


def make_ready(store: Store, *kernels: Kernel[...]) -> None:
    """Compile now, while Ctrl-C still works."""
    if not all(kernel.address for kernel in (*KERNELS, *kernels)):
        load((store.derive, *KERNELS, *kernels))


def given_row(store: Store, slot: int) -> int:
    """The row of the collider's shape, before its scale. Edits are made there."""
    return store.library.source(store.state.colliders[slot].shape)


def own_row(store: Store, slot: int) -> int:
    """The same, once nothing else uses it or will be given it."""
    library, row = store.library, given_row(store, slot)
    if not library.is_private(row):
        row = library.make_private(row, store.count_users(row) > 1 or library.has_copies(row))
        use_row(store, slot, row)
    return row


def use_row(store: Store, slot: int, row: int) -> None:
    """Give the collider this shape, at its scale. It is no edit."""
    collider, library = store.state.colliders[slot], store.library
    before, collider.shape = collider.shape, library.rescaled(row, tuple(flatten(collider.scale)))
    library.discard_if_private(before)


def _run(store: Store, kernel: Kernel[...], *arguments: Any) -> None:
    while kernel(store.state, *arguments) == NO_ROOM:
        grow_wanted(store.state)


class Edit:
    """Make one before the shape changes, and `finish` it afterwards."""

    def __init__(self, store: Store, slot: int) -> None:
        self._store, self._slot = store, slot
        store.settle()
        self._bounds, self._filters = self._extent()

    def _extent(self) -> tuple[object, object]:
        """In space, and in layers."""
        state = self._store.state
        shape = state.geometry.shapes[state.colliders[self._slot].shape]
        return (shape.middle, shape.half), (shape.layers, shape.masks)

    def disturb(self, regions: Any, rise: float = 0.0) -> None:
        """Wake what is in some local AABBs. Of a height field that is to `rise`, note what is on top there."""
        store, state = self._store, self._store.state
        if state.unindexed.count:
            _run(store, index_bodies)
        state.reshaping.regions.count = 0
        scale = state.colliders[self._slot].scale
        state.reshaping.regions.extend(regions if scale == ONES else np.multiply(regions, flatten(scale) * 2))
        _run(store, disturb_neighbours, self._slot, rise * scale.y)
        if state.soft_bodies.rows.count > 1 and state.reshaping.regions.count:
            boxes = state.reshaping.regions.used
            low, high = Vec3(*boxes[:, :3].min(axis=0).tolist()), Vec3(*boxes[:, 3:].max(axis=0).tolist())
            centre = place(pose_of(state.transforms[self._slot]), (low + high) * 0.5)
            store.touch(overlapping(state, centre, 0.5 * length(high - low)), WAKE)

    def finish(self) -> None:
        store, state, slot = self._store, self._store.state, self._slot
        body = state.bodies[slot]
        centre, store.disturbed = body.centre, True
        bounds, filters = self._extent()
        if body.motion == DYNAMIC or body.parked or state.entities[slot].components & AREA or filters != self._filters:
            store.touch(slot, REBUILD)
            store.settle()
            if body.motion == DYNAMIC:  # its velocity is that of its centre of mass, which is now another point
                state.velocities[slot].linear += cross(state.velocities[slot].angular, body.centre - centre)
        elif body.motion != STATIC or bounds != self._bounds:
            state.underived.append(slot)
            store.settle()
            follow_new_bounds(state, slot, *flatten(centre))
        if state.reshaping.lifts.count:
            _run(store, lift_bodies)
        store.drop_unused_shapes()
