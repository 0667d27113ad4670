"""The surfaces of soft bodies over time, kept as keys, so that one costs nothing while it rests."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.store import Store
from ecs_physics.render.batches import label
from ecs_physics.render.colours import colours, own_colours
from ecs_physics.render.framing import Visits
from ecs_physics.render.soft_surfaces import Changes, soft_slots, surface_of
from ecs_physics.validation.checks import Array


@dataclass
class SoftTrack:
    """One entity, for as long as it keeps one mesh."""

    name: str
    colour: list[int]
    triangles: NDArray[Any]
    origin: Array  # near its vertices, which float32 then holds well
    first: int  # frame
    end: int | None = None  # the first frame without it
    frames: list[int] = field(default_factory=list)  # of its keys
    vertices: list[NDArray[np.float32]] = field(default_factory=list)
    normals: list[NDArray[np.float32]] = field(default_factory=list)

    def add(self, frame: int, vertices: Array, normals: Array) -> None:
        local = (vertices - self.origin).astype(np.float32)
        if self.frames and np.array_equal(local, self.vertices[-1]):
            return
        if self.frames and self.frames[-1] < frame - 1:  # a rest ends with a key of its own
            self._key(frame - 1, self.vertices[-1], self.normals[-1])
        self._key(frame, local, normals.astype(np.float32))

    def _key(self, frame: int, vertices: NDArray[np.float32], normals: NDArray[np.float32]) -> None:
        self.frames.append(frame)
        self.vertices.append(vertices)
        self.normals.append(normals)


class SoftTracks:
    def __init__(self, store: Store) -> None:
        self.tracks: list[SoftTrack] = []
        self._store, self._changes = store, Changes()
        self._running: dict[int, SoftTrack] = {}  # by id

    def capture(self, frame: int) -> None:
        store, slots = self._store, soft_slots(self._store)
        changed, gone = self._changes.since_last(store, slots)
        for identity in gone:
            self._running.pop(identity).end = frame
        for slot in slots[changed].tolist():
            identity, (vertices, normals, triangles) = store.state.entities[slot].id, surface_of(store, slot)
            track = self._running.get(identity)
            if not (track and len(track.vertices[0]) == len(vertices) and np.array_equal(track.triangles, triangles)):
                if track:
                    track.end = frame
                (colour,) = colours(store, np.array([slot]), own_colours(store, np.array([identity]))).tolist()
                track = SoftTrack(label(store, identity), colour, triangles, vertices.mean(axis=0), frame)
                self.tracks.append(track)
                self._running[identity] = track
            track.add(frame, vertices, normals)

    def visits(self) -> Visits:
        """The middle of each key."""
        middles = [track.origin + each.mean(axis=0) for track in self.tracks for each in track.vertices]
        bodies = [number for number, track in enumerate(self.tracks) for _ in track.vertices]
        return Visits(np.array(bodies, int), np.reshape(middles, (-1, 3)))
