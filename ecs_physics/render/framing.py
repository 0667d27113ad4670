"""Where a camera should start, to have the action in view."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.area import AREA
from ecs_physics.ecs.settings import up_for
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.maths import IDENTITY, X_AXIS, Y_AXIS, Quat, arc, axes_of
from ecs_physics.kernel.values import flatten
from ecs_physics.render.batches import collider_slots, is_movable, is_plane
from ecs_physics.render.soft_surfaces import boxes_of, soft_slots
from ecs_physics.validation.checks import Array, BadValueError
from ecs_physics.world import World

_STEPS_AHEAD, _BODY_STEPS_AHEAD = 240, 30_000
_BACKDROP = 1.7  # a static thing that is this many times wider or farther out than the action is not framed
_STRAY = 3.0  # nor is a body that is this many times farther out than nine in ten, or goes that much farther than half
_FARTHEST = 80.0  # radii of the opening; in a wider picture nothing could be made out


class Framing(NamedTuple):
    """A ball around what matters, in metres."""

    centre: Array
    radius: float


class Layout(NamedTuple):
    """Where things are at one moment."""

    corners: Array  # (n, 2, 3), of their boxes
    movable: NDArray[np.bool_]
    up: Array
    has_planes: bool


class Visits(NamedTuple):
    bodies: NDArray[Any]  # any number that is the same for all places of one body
    places: Array


def upright(store: Store) -> Quat:
    """The turn that takes "up" to +Y."""
    up = up_for(store.state.settings, IDENTITY)
    return arc(up, Y_AXIS) if up.y > -1 + 1e-9 else Quat(X_AXIS, 0.0)


def upright_axes(store: Store) -> Array:
    """Rows: the world directions of right, up and towards the viewer."""
    return np.reshape(flatten(axes_of(upright(store))), (3, 3)).T


def layout_of(store: Store) -> Layout:
    store.settle()
    state, slots = store.state, collider_slots(store)
    slots = slots[state.entities.data["components"][slots] & AREA == 0]
    flat, soft = is_plane(store, slots), soft_slots(store)
    corners = state.clip_bounds.data["box"][slots[~flat]].reshape(-1, 2, 3).astype(float)
    movable = is_movable(store, np.concatenate([slots[~flat], soft]))
    return Layout(np.concatenate([corners, boxes_of(store, soft)]), movable, upright_axes(store)[1], bool(flat.any()))


def frame(layout: Layout, visits: Visits | None = None) -> Framing:
    """Around what can move and the places that it visits, with the static things of a like size nearby."""
    corners, chosen = layout.corners, layout.movable.copy()
    centres = corners.mean(axis=1)
    reaches = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1) / 2
    if not chosen.any():
        return around(corners)
    distances = np.linalg.norm(centres - np.median(centres[chosen], axis=0), axis=1) + reaches
    chosen &= distances <= _STRAY * np.percentile(distances[chosen], 90)

    def with_scenery(action: Array) -> Framing:
        centre, radius = around(action)
        nearby = np.maximum(np.linalg.norm(centres - centre, axis=1), reaches) < _BACKDROP * radius
        return around(np.concatenate([action, corners[nearby]]))

    opening = with_scenery(corners[chosen])
    if visits is None or (visited := _visited_box(layout, opening, visits)) is None:
        return opening
    margin = np.median(corners[chosen, 1] - corners[chosen, 0], axis=0) / 2
    return with_scenery(np.concatenate([corners[chosen], [(visited[0] - margin, visited[1] + margin)]]))


def around(points: Array) -> Framing:
    if not len(points):
        return Framing(np.zeros(3), 5.0)
    low, high = points.reshape(-1, 3).min(axis=0), points.reshape(-1, 3).max(axis=0)
    return Framing((low + high) / 2, float(max(np.linalg.norm(high - low) / 2, 1e-3)))


def _visited_box(layout: Layout, opening: Framing, visits: Visits) -> tuple[Array, Array] | None:
    """Without falls off the level, or bodies that go much farther than most. Each body counts once."""
    bodies, places = np.unique(visits.bodies, return_inverse=True)[1], visits.places
    distances = np.linalg.norm(places - opening.centre, axis=1)
    kept = distances <= _FARTHEST * opening.radius
    if not (layout.has_planes or layout.movable.all()):
        heights, lowest = places @ layout.up, (layout.corners @ layout.up).min()
        fallen = bodies[heights < lowest - _STRAY * around(layout.corners).radius]
        kept &= ~(np.isin(bodies, fallen) & (heights < lowest))
    ranges = np.full(max(bodies.max(initial=0) + 1, layout.movable.sum()), opening.radius)
    np.maximum.at(ranges, bodies[kept], distances[kept])
    kept &= ranges[bodies] <= _STRAY * np.percentile(ranges, 50, method="lower")
    if not kept.any():
        return None
    used, bodies = np.unique(bodies[kept], return_inverse=True)
    lows, highs = np.full((len(used), 3), np.inf), np.full((len(used), 3), -np.inf)
    np.minimum.at(lows, bodies, places[kept])
    np.maximum.at(highs, bodies, places[kept])
    return np.percentile(lows, 10, axis=0, method="lower"), np.percentile(highs, 90, axis=0, method="higher")


def frame_ahead(world: World) -> tuple[Framing, bool]:
    """With the places that bodies are going to visit, found on a copy of the world; and whether all of it just falls.

    That is a robot or a prop without a floor, which a camera had better go along with.
    """
    ahead = World.from_snapshot(world.snapshot(data=False))
    ids, places = [np.zeros(0, np.int64)], [np.zeros((0, 3))]
    with contextlib.closing(ahead), contextlib.suppress(BadValueError):  # the world itself will tell of it
        for _ in range(min(_STEPS_AHEAD, _BODY_STEPS_AHEAD // max(len(world), 1)) // 10):
            ahead.step(10)
            store, bodies, soft = ahead._store, ahead.bodies, soft_slots(ahead._store)
            rigid = bodies.moved & ~np.isin(store.body_slots, soft)
            ids += bodies.ids[rigid], store.state.entities.data["id"][soft]
            places += bodies.positions[rigid], boxes_of(store, soft).mean(axis=1)
    layout = layout_of(world._store)
    if len(layout.corners) and layout.movable.all() and not layout.has_planes:
        drop = (layout.corners @ layout.up).max() - (layout_of(ahead._store).corners @ layout.up).max(initial=-np.inf)
        half_a_free_fall = np.linalg.norm(world.settings.gravity) * (ahead.time - world.time) ** 2 / 4
        if drop > half_a_free_fall > 0:
            return frame(layout), True
    return frame(layout, Visits(np.concatenate(ids), np.vstack(places))), False
