"""Where a camera should start, to have the action in view."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.area import AREA
from ecs_physics.ecs.settings import up_for
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.maths import IDENTITY, X_AXIS, Y_AXIS, Quat, arc, axes_of
from ecs_physics.kernel.values import flatten
from ecs_physics.render.batches import collider_slots, is_movable, is_plane
from ecs_physics.render.soft_surfaces import boxes_of, soft_slots
from ecs_physics.validation.checks import Array
from ecs_physics.world import World

_STEPS_AHEAD, _BODY_STEPS_AHEAD = 240, 30_000
_BACKDROP = 1.7  # a static thing that is this many times wider or farther out than the action is not framed
_STRAY = 3.0  # nor is a body that is this many times farther out than nine in ten


class Framing(NamedTuple):
    """A ball around what matters, in metres."""

    centre: Array
    radius: float


def upright(store: Store) -> Quat:
    """The turn that takes "up" to +Y."""
    up = up_for(store.state.settings, IDENTITY)
    return arc(up, Y_AXIS) if up.y > -1 + 1e-9 else Quat(X_AXIS, 0.0)


def upright_axes(store: Store) -> Array:
    """Rows: the world directions of right, up and towards the viewer."""
    return np.reshape(flatten(axes_of(upright(store))), (3, 3)).T


def frame(store: Store, visited: Array | None = None) -> Framing:
    """Around what can move and the places that it has `visited`, with the static things of a like size nearby."""
    store.settle()
    state, slots = store.state, collider_slots(store)
    slots = slots[(state.entities.data["components"][slots] & AREA == 0) & ~is_plane(store, slots)]
    corners = state.clip_bounds.data["box"][slots].reshape(-1, 2, 3).astype(float)
    soft = soft_slots(store)
    corners, chosen = np.concatenate([corners, boxes_of(store, soft)]), is_movable(store, np.concatenate([slots, soft]))
    centres = corners.mean(axis=1)
    reaches = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1) / 2
    extra = [np.percentile(visited, (10, 90), axis=0)] if visited is not None and len(visited) else []

    def around(members: NDArray[np.bool_]) -> Framing:
        points = np.vstack([corners[members].reshape(-1, 3), *extra])
        if not len(points):
            return Framing(np.zeros(3), 5.0)
        low, high = points.min(axis=0), points.max(axis=0)
        return Framing((low + high) / 2, float(max(np.linalg.norm(high - low) / 2, 1e-3)))

    if not chosen.any():
        return around(~chosen)
    distances = np.linalg.norm(centres - np.median(centres[chosen], axis=0), axis=1) + reaches
    chosen &= distances <= _STRAY * np.percentile(distances[chosen], 90)
    action = around(chosen)
    sizes = np.maximum(np.linalg.norm(centres - action.centre, axis=1), reaches)
    return around(chosen | (sizes < _BACKDROP * action.radius))


def frame_ahead(world: World) -> Framing:
    """With the places that bodies are going to visit, found on a copy of the world."""
    ahead, visited = World.from_snapshot(world.snapshot(data=False)), [np.zeros((0, 3))]
    for _ in range(min(_STEPS_AHEAD, _BODY_STEPS_AHEAD // max(len(world), 1)) // 10):
        ahead.step(10)
        rigid = ahead.bodies.moved & ~np.isin(ahead._store.body_slots, soft := soft_slots(ahead._store))
        visited += ahead.bodies.positions[rigid], boxes_of(ahead._store, soft).mean(axis=1)
    ahead.close()
    return frame(world._store, np.vstack(visited))
