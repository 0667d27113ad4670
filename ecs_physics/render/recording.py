"""Records a world for playing elsewhere."""

import os
from pathlib import Path

from ecs_physics.kernel.files import FilePath, encodable, replacing
from ecs_physics.render.batches import store_of
from ecs_physics.render.gltf import to_glb
from ecs_physics.render.replay import to_html
from ecs_physics.render.tracks import Tracks
from ecs_physics.validation.checks import BadValueError
from ecs_physics.world import World

FORMATS = {".glb": to_glb, ".html": to_html}
_SHORTEST_FRAME = 1e-6  # of the time so far; glTF's times are float32, and must rise


class Recording:
    """The motion of every collider and soft body, from now on. Entities may come, go and change shape."""

    def __init__(self, world: World) -> None:
        self._tracks = Tracks(store_of(world, "a Recording"))
        self._tracks.capture()

    def capture(self) -> None:
        """Add a frame at the world's present time. It does nothing if no time has passed since the last."""
        times, now = self._tracks.times, self._tracks.store.time
        if now < times[-1]:
            raise BadValueError(f"the world went back from {times[-1]:g} s to {now:g} s; start a new Recording")
        if now - times[-1] > _SHORTEST_FRAME * (now - times[0]):
            self._tracks.capture()

    def save(self, path: FilePath) -> None:
        """Write an animated `.glb`, or an `.html` page that plays by itself; whole or not at all."""
        if Path(path).suffix.lower() not in FORMATS:
            raise BadValueError(f"{os.fspath(path)}: a recording's name must end in {' or '.join(FORMATS)}")
        with replacing(path, binary=True) as file:
            file.write(self._encoded(path))

    def _encoded(self, path: FilePath) -> bytes:
        title = encodable(Path(path).stem)
        return FORMATS[Path(path).suffix.lower()](self._tracks, title)
