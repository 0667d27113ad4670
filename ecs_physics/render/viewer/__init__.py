"""The live viewer. The browser's requests wait in a queue, so only the thread that calls `update` touches the world."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ecs_physics.io.scene.source import Source
from ecs_physics.render.viewer.drawing import Drawing
from ecs_physics.render.viewer.panel import Panel
from ecs_physics.render.viewer.playback import Playback
from ecs_physics.render.viewer.server import address_of, start_server, stop_server
from ecs_physics.validation import checks
from ecs_physics.world import World

LOOPBACK, PORT = "127.0.0.1", 8080
_FRAME_SECONDS = 1 / 60
_SECONDS = checks.Number(0, 1e18)


class Viewer:
    """Shows a world in a browser while your own loop runs. Its arguments are those of `view`; `with` closes it."""

    def __init__(
        self,
        source: World | Source,
        *,
        host: str = LOOPBACK,
        port: int = PORT,
        paused: bool = False,
        step: Callable[[], object] | None = None,
    ) -> None:
        if step is not None and not callable(step):
            raise checks.BadTypeError(f"step must be a function without arguments, not {checks.show(step)}")
        self._playback = Playback(source, step, not checks.FLAG.check(paused, "paused"))
        self._server = start_server(checks.NAME.check(host, "host"), checks.Integer(0, 65535).check(port, "port"))
        self._open = True
        try:
            self._panel = Panel(self._server, self._playback, Drawing(self._server, self.world))
            self.update()
        except BaseException:
            self.close()
            raise

    @property
    def url(self) -> str:
        """The address to open in a browser."""
        return address_of(self._server)

    @property
    def world(self) -> World:
        """The world that it shows. It is a new one each time that the scene's file is reloaded."""
        return self._playback.world

    def update(self, seconds: float = 0.0) -> None:
        """Do what the browser asked for, play `seconds` of real time unless paused, and draw.

        If you step the world yourself, leave `seconds` out.
        """
        if not self._open:
            raise checks.BadValueError("this Viewer is closed")
        seconds = _SECONDS.check(seconds, "seconds", subject="update")
        self._playback.catch_up()
        self._panel.obey()
        self._playback.play(seconds)
        self._panel.refresh()

    def close(self) -> None:
        """Stop serving. The world stays as it is."""
        if self._open:
            self._open = False
            stop_server(self._server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view(
    source: World | Source,
    *,
    host: str = LOOPBACK,
    port: int = PORT,
    paused: bool = False,
    step: Callable[[], object] | None = None,
) -> None:
    """Print an address, and play a world or a scene there for a browser until Ctrl-C. It needs the `view` extra.

    Time passes only while a browser is connected. Only this machine can connect, unless `host` says otherwise.
    If `port` is taken it uses the next free one.
    `step` is called in place of `world.step` for each fixed step: `lambda: esper.process(world.settings.dt)`, say.
    """
    with Viewer(source, host=host, port=port, paused=paused, step=step) as viewer, suppress(KeyboardInterrupt):
        print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
        before = time.monotonic()
        while True:
            time.sleep(max(before + _FRAME_SECONDS - time.monotonic(), 0.001))  # the server's thread needs a turn
            now = time.monotonic()
            viewer.update(now - before if viewer._server.get_clients() else 0.0)
            before = now
