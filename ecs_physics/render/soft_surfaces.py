"""Triangles to draw for the soft bodies, as they are now."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.soft_arrays import array_of
from ecs_physics.components.soft_body import SoftBody
from ecs_physics.components.soft_particles import NORMALS, POSITIONS
from ecs_physics.components.soft_storage import read
from ecs_physics.ecs.matches import are_awake
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.maths import Y_AXIS, Vec3, cross, perpendicular, unit
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.drawing import checked_alpha
from ecs_physics.render.batches import Rows, store_of
from ecs_physics.render.meshes import Part, RenderMesh, joined, single_precision
from ecs_physics.validation.checks import Array
from ecs_physics.world import World

_SIDES = 6  # of a rope
_ANGLES = np.arange(_SIDES) * (2 * np.pi / _SIDES)


def soft_meshes(world: World, alpha: float | None = None) -> dict[int, RenderMesh]:
    """The surface of each soft body in world space, by its id. `alpha` is as for `bodies.matrices`.

    The vertices of cloth are its particles, in their order, and both its sides can be seen. A tube for each piece of
    rope follows them. A body's `triangles` never change.
    """
    store = store_of(world, "soft_meshes")
    alpha, ids = checked_alpha(store, alpha), store.state.entities.data["id"]
    return {ids.item(slot): single_precision(surface_of(store, slot, alpha)) for slot in soft_slots(store).tolist()}


def soft_slots(store: Store) -> Rows:
    """Those to draw, in the order of their ids."""
    if not store.state.soft_bodies.ever_used:
        return np.zeros(0, np.intp)
    return np.array(store.matches((SoftBody,), ()).current().slots, np.intp)


class Changes:
    """Tells which soft bodies may look other than they did the last time, so that sleepers need no new surface."""

    def __init__(self) -> None:
        self._ids, self._stamps = np.zeros(0, np.int64), np.zeros((0, 0))

    def since_last(self, store: Store, slots: Rows, *looks: NDArray[Any]) -> tuple[Rows, list[int]]:
        """Their places in `slots`, and the ids that are gone. `looks` have a row for each, and count too."""
        if not len(slots) and not len(self._ids):
            return slots, []
        state, ids = store.state, store.state.entities.data["id"][slots]
        moved_in, box, frozen = (state.soft_bodies.get(name, slots) for name in ("moved_in", "box", "frozen"))
        # A frozen one can be reshaped without a step that moves it, and one that has just moved is still blended.
        is_busy = are_awake(state, slots) | (frozen != 0) | (moved_in == store.step_count)
        poses = (state.transforms.data[name][slots] for name in ("position", "rotation"))
        stamps = np.column_stack([is_busy, moved_in, box, *poses, *looks])
        _, now, before = np.intersect1d(ids, self._ids, assume_unique=True, return_indices=True)
        is_same = np.zeros(len(ids), bool)
        if len(now):
            is_same[now] = (stamps[now] == self._stamps[before]).all(axis=1)
        gone, self._ids, self._stamps = np.delete(self._ids, before).tolist(), ids, stamps
        return np.flatnonzero(is_busy | ~is_same), gone


def surface_of(store: Store, slot: int, alpha: float = 1.0) -> Part:
    positions = read(store.state, slot, POSITIONS, alpha)
    triangles, edges = array_of(store, slot, "triangles"), array_of(store, slot, "edges")
    parts: list[Part] = []
    if len(triangles):
        parts.append((positions, read(store.state, slot, NORMALS, alpha), triangles))
    elif not len(edges):  # nothing but loose particles
        edges = np.repeat(np.arange(len(positions))[:, None], 2, axis=1)
    if len(edges):
        parts.append(_tubes(positions[edges], store.state.soft_bodies[slot].radius))
    return joined(parts)


def edges_of(store: Store, slots: Rows) -> Array:
    """(n, 2, 3) ends of the sides of their triangles, and of their pieces of rope."""
    lines = [np.zeros((0, 2, 3))]
    for slot in slots.tolist():
        sides = array_of(store, slot, "triangles")[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        pairs = np.unique(np.sort(np.vstack([sides, array_of(store, slot, "edges")]), axis=1), axis=0)
        lines.append(read(store.state, slot, POSITIONS)[pairs])
    return np.concatenate(lines)


def boxes_of(store: Store, slots: Rows) -> Array:
    """(n, 2, 3) lowest and highest corners."""
    clouds = (read(store.state, slot, POSITIONS) for slot in slots.tolist())
    return np.reshape([(points.min(axis=0), points.max(axis=0)) for points in clouds], (-1, 2, 3))


def _tube_triangles() -> NDArray[Any]:
    """Between a ring at the start, a ring at the end, and a tip beyond each."""
    here = np.arange(_SIDES)
    on, start_tip, end_tip = np.roll(here, -1), np.full(_SIDES, 2 * _SIDES), np.full(_SIDES, 2 * _SIDES + 1)
    shaft = [(here, on, on + _SIDES), (here, on + _SIDES, here + _SIDES)]
    return np.vstack(
        [np.column_stack(each) for each in (*shaft, (on, here, start_tip), (here + _SIDES, on + _SIDES, end_tip))]
    )


_TUBE = _tube_triangles()


def _tubes(ends: Array, radius: float) -> Part:
    """Their pointed ends close the gaps where a rope bends."""
    along = unit(Vec3(*(ends[:, 1] - ends[:, 0]).T), Y_AXIS)
    aside = perpendicular(along)
    axis, x, y = (np.column_stack(flatten(each))[:, None] for each in (along, aside, cross(along, aside)))
    ring = x * np.cos(_ANGLES)[:, None] + y * np.sin(_ANGLES)[:, None]
    normals = np.concatenate([ring, ring, -axis, axis], axis=1)
    vertices = ends[:, [0] * _SIDES + [1] * _SIDES + [0, 1]] + normals * radius
    triangles = _TUBE + normals.shape[1] * np.arange(len(ends))[:, None, None]
    return vertices.reshape(-1, 3), normals.reshape(-1, 3), triangles.reshape(-1, 3)
