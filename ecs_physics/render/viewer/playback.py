"""Which world is shown and how its time passes: play, pause, step, rewind and reload."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from ecs_physics.io.documents.errors import SceneError
from ecs_physics.io.scene.source import Source, bundled_scenes
from ecs_physics.render.colours import Blockages
from ecs_physics.render.viewer.history import History
from ecs_physics.validation.checks import BadValueError
from ecs_physics.world import World, load_scene

_LONGEST_FRAME = 1 / 30  # s; a world that cannot keep up plays slowly, and the controls stay alive


class Playback:
    def __init__(self, source: World | Source, step: Callable[[], object] | None, playing: bool) -> None:
        self.playing = playing
        self.speed = 1.0
        self._own_step = step
        self._file_fault = ""
        self.jumps = 0
        """Counts the times that the world was replaced or restored, after which an id may mean another entity."""
        self._due: float | None = None  # the share of a step that has passed since the last, if this plays the world
        self.file: Path | None = None
        if isinstance(source, str | os.PathLike):
            self.file = Path(source) if os.path.isfile(source) else bundled_scenes().get(os.fspath(source))
        self._stamp = self._file_stamp()
        self._begin(source if isinstance(source, World) else load_scene(source))

    @property
    def alpha(self) -> float:
        """How far to draw from the last step but one towards the last."""
        return self.world.alpha if self._due is None or not self.playing else min(self._due, 1.0)

    @property
    def blockages(self) -> Blockages:
        return self.history.blockages

    @property
    def problem(self) -> str:
        """Why the file could not be reloaded, or else why its world cannot go on."""
        return self._file_fault or self._step_fault

    def catch_up(self) -> None:
        """With what others did to the file or the world."""
        if self.file and (stamp := self._file_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self._begin(load_scene(self.file))
                self._file_fault = ""
            except SceneError as error:
                self._file_fault = str(error)
        if self.world.step_count != self._seen:
            self._due = None
            self._note_step()

    def play(self, seconds: float) -> None:
        if self.playing and seconds and not self._step_fault:
            settings, deadline = self.world.settings, time.monotonic() + _LONGEST_FRAME
            due = (self._due or 0.0) + min(seconds, 0.25) * self.speed * settings.time_scale / settings.dt
            while due >= 1 and not self._step_fault:
                self._step()
                due = due - 1 if time.monotonic() < deadline else due % 1
            self._due = due

    def step_once(self) -> None:
        """Pauses one step on. In the past that is the step that the history holds, so nothing is lost."""
        self.playing = False
        if self.world.step_count < self.history.last:
            self.seek(self.world.step_count + 1)
        else:
            self._step()

    def seek(self, step: int) -> None:
        """Pauses at a step that the history covers."""
        self.playing, steps = False, self.history.restore_before(step)
        self._jumped()
        for _ in range(steps):
            self.world.step()
            self.blockages.note(self.world._store)
        self._seen = self.world.step_count

    def reset(self) -> None:
        self.history.restart()
        self._jumped()

    def _step(self) -> None:
        try:
            (self._own_step or self.world.step)()
        except BadValueError as error:
            if not self.file or self._own_step:  # a script hears of it; a file's author mends the file
                raise
            self._step_fault = f"{self.file.name}: stopped in step {self.world.step_count + 1}: {error}"
        else:
            self._step_fault = ""
            self._note_step()

    def _begin(self, world: World) -> None:
        self.world, self.history = world, History(world)
        self._jumped()

    def _jumped(self) -> None:
        self._seen = self.world.step_count
        self._due, self._step_fault = None, ""
        self.jumps += 1

    def _note_step(self) -> None:
        self._seen = self.world.step_count
        self.blockages.note(self.world._store)
        self.history.note()

    def _file_stamp(self) -> tuple[int, int] | None:
        try:
            status = self.file.stat() if self.file else None
        except OSError:  # an editor may remove the file before it writes the new one
            return None
        return (status.st_mtime_ns, status.st_size) if status else None
