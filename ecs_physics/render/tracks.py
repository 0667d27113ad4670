"""Poses over time, kept as keys, so that a body costs nothing while it rests."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.wheels import MOST_WHEELS
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import Cylinder, Shape
from ecs_physics.render.batches import Rows, collider_slots, is_movable, label, scales_of, shape_rows
from ecs_physics.render.colours import Blockages, colours, own_colours
from ecs_physics.render.framing import layout_of
from ecs_physics.render.lines import ropes
from ecs_physics.render.soft_tracks import SoftTracks
from ecs_physics.render.wheels import TYRE_COLOUR, Wheels, wheels_to_draw
from ecs_physics.validation.checks import Array

TRACK = 0
FRAME = 1
ROLE = 9
POSITION, ROTATION, SCALE = slice(2, 5), slice(5, 9), slice(10, 13)
"""The columns of a key."""


@dataclass
class Track:
    """One entity or wheel, for as long as it keeps one shape."""

    name: str
    shape: Shape
    colour: list[int]
    static: bool
    first: int  # frame
    end: int | None = None  # the first frame without it


class Tracks:
    def __init__(self, store: Store) -> None:
        self.store, self.opening = store, layout_of(store)
        """As it was when there first was something that can move."""
        self.tracks: list[Track] = []
        self.times: list[float] = []
        self.ropes: list[Array] = []  # for each frame
        self.soft = SoftTracks(store)
        self._keys: list[Array] = []
        self._blockages = Blockages()
        self._shapes: dict[Shape, int] = {}  # the library's rows may be renumbered; these are not
        self._labels = np.zeros(0, np.complex128)  # id and shape of each row of the last frame, as one sortable value
        self._last = np.zeros((0, SCALE.stop))
        self._keyed = np.zeros(0, bool)  # whether that row has been kept

    def capture(self) -> None:
        store = self.store
        state = self.store.state
        slots = collider_slots(self.store)
        self._blockages.note(store)
        labels = state.entities.data["id"][slots] + 1j * self._shape_numbers(slots)
        poses, keys = state.transforms.data[slots], np.full((len(slots), SCALE.stop), -1.0)
        keys[:, FRAME], keys[:, ROLE] = len(self.times), self._blockages.roles(store, slots)
        keys[:, POSITION], keys[:, ROTATION] = poses["position"], poses["rotation"]
        keys[:, SCALE] = scales_of(store, slots)
        if wheels := wheels_to_draw(store, 1.0):
            labels, keys = np.append(labels, self._wheel_labels(wheels)), np.vstack([keys, self._wheel_keys(wheels)])
        _, rows, before = np.intersect1d(labels, self._labels, assume_unique=True, return_indices=True)
        keys[rows, TRACK], last = self._last[before, TRACK], self._last[before]
        keys[rows[(keys[rows, ROTATION] * last[:, ROTATION]).sum(axis=1) < 0], ROTATION] *= -1  # the short way round
        keyed = keys[:, TRACK] < 0
        first = len(self.tracks)
        self._begin(slots[keyed[: len(slots)]])
        if wheels:
            self._begin_wheels(wheels, np.flatnonzero(keyed[len(slots) :]))
        keys[keyed, TRACK] = range(first, len(self.tracks))
        for track in np.delete(self._last[:, TRACK], before).astype(int).tolist():
            self.tracks[track].end = len(self.times)
        keyed[rows] = (keys[rows, POSITION.start :] != last[:, POSITION.start :]).any(axis=1)
        self._keys += last[keyed[rows] & ~self._keyed[before]], keys[keyed]  # a rest ends with a key of its own
        self._labels = labels
        self._last = keys
        self._keyed = keyed
        self.soft.capture(len(self.times))
        has_begun = bool(self.tracks) and self.tracks[-1].first == len(self.times)
        if not self.opening.movable.any() and (has_begun or self.soft.tracks):
            self.opening = layout_of(store)
        self.times.append(store.time)
        self.ropes.append(ropes(store))

    def keys(self) -> tuple[Array, list[int]]:
        """All keys by track and frame, and where each track's keys begin, with the end of the last."""
        keys = np.concatenate(self._keys)
        keys = keys[np.argsort(keys[:, TRACK], kind="stable")]
        return keys, np.searchsorted(keys[:, TRACK], np.arange(len(self.tracks) + 1)).tolist()

    def _shape_numbers(self, slots: Rows) -> NDArray[np.int64]:
        rows, places = np.unique(shape_rows(self.store, slots), return_inverse=True)
        shapes = (self.store.library[row] for row in rows.tolist())
        return np.array([self._shapes.setdefault(shape, len(self._shapes)) for shape in shapes], np.int64)[places]

    def _wheel_labels(self, wheels: Wheels) -> NDArray[np.complex128]:
        """Negative in their second part, and so unlike any collider's."""
        numbers = wheels.indices + 1
        for shape, rows in wheels.by_shape():
            numbers[rows] += MOST_WHEELS * self._shapes.setdefault(shape, len(self._shapes))
        return np.asarray(wheels.ids - 1j * numbers)

    def _wheel_keys(self, wheels: Wheels) -> Array:
        keys = np.ones((len(wheels.ids), SCALE.stop))
        keys[:, TRACK], keys[:, FRAME], keys[:, ROLE] = -1, len(self.times), 0
        keys[:, POSITION.start : ROTATION.stop] = wheels.poses
        return keys

    def _begin_wheels(self, wheels: Wheels, rows: Rows) -> None:
        for row in rows.tolist():
            name = f"{label(self.store, wheels.ids.item(row))} wheel {wheels.indices[row]}"
            self.tracks.append(Track(name, Cylinder(*wheels.sizes[row]), list(TYRE_COLOUR), False, len(self.times)))

    def _begin(self, slots: Rows) -> None:
        store = self.store
        if len(slots):
            ids = store.state.entities.data["id"][slots]
            shapes = store.state.colliders.data["shape"][slots]
            columns = ids, shapes, colours(store, slots, own_colours(store, ids)), ~is_movable(store, slots)
            self.tracks += [
                Track(label(store, identity), store.library[shape], colour, static, len(self.times))
                for identity, shape, colour, static in zip(*(column.tolist() for column in columns), strict=True)
            ]
