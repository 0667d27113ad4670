"""The controls beside the picture, and what each does."""

import queue
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ecs_physics.components.mover import MOVER
from ecs_physics.dynamics.motions import BINARY, PATH
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.files import encodable
from ecs_physics.render.batches import label
from ecs_physics.render.colours import SCHEMES
from ecs_physics.render.viewer import readouts
from ecs_physics.render.viewer.drawing import Drawing, Look
from ecs_physics.render.viewer.driving import Driving
from ecs_physics.render.viewer.playback import Playback
from ecs_physics.render.viewer.server import Server

_OVERLAYS = {"contacts": "Contacts", "bounds": "Clip bounds", "joints": "Joints", "shapes": "Outlines"}
_SPEEDS = {f"{speed:g}x": speed for speed in (0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)}
_MOST_MOVERS = 16  # any other is worked by selecting it
_READOUT_SECONDS = 0.25


class _MoverButtons(NamedTuple):
    identity: int
    label: str
    words: tuple[str, str]


def _buttons_of(store: Store, identity: int) -> _MoverButtons:
    motion, name = store.state.motions.rows[store.state.movers[store.slot_of(identity)].motion], label(store, identity)
    if motion.kind == BINARY:
        return _MoverButtons(identity, f"{name} (loops)" if motion.loop else name, ("Open", "Close"))
    has_ends = motion.kind == PATH and not motion.loop
    return _MoverButtons(identity, name, ("Open", "Close") if has_ends else ("Start", "Stop"))


class Panel:
    def __init__(self, server: Server, playback: Playback, drawing: Drawing) -> None:
        self._server = server
        self._playback = playback
        self._drawing = drawing
        self._requests: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._timings, self._next_readout = readouts.Timings(), 0.0
        self._selected, self._wanted_steps = 0, deque[int](maxlen=1)  # of a whole drag, only the latest is sought
        self._world = playback.world  # in which `_selected` is an id
        self._movers: list[tuple[_MoverButtons, Any]] = []
        gui = server.gui
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.set_panel_label(encodable(playback.file.name) if playback.file else "ecs-physics")
        self._add_time(gui)
        self._status = gui.add_html("")  # of one height; what grows and shrinks comes last, or buttons would shift
        self._driving = Driving(server, playback)
        self._mover_folder = gui.add_folder("Movers", visible=False)
        with gui.add_folder("Show"):
            gui.add_button("Home view").on_click(self._queued(self._go_home))
            self._scheme = gui.add_dropdown("Colour by", SCHEMES)
            self._overlays = {kind: gui.add_checkbox(text, False) for kind, text in _OVERLAYS.items()}
            self._glass = gui.add_dropdown("See through", ("nothing", "static", "all"))
        with gui.add_folder("Selected"):
            self._follow = gui.add_checkbox("Follow", False)
            self._shove_speed = gui.add_slider("Shove m/s", 0.5, 30.0, 0.5, 5.0)
            self._inspection = gui.add_html("")
        with gui.add_folder("Timings"):
            self._timing_table = gui.add_html("")
        server.scene.on_click()(self._queued(self._select))
        server.scene.on_click(modifier="shift")(self._queued(self._shove))

    def _add_time(self, gui: Any) -> None:
        playback = self._playback
        self._play = gui.add_button("Pause")
        self._play.on_click(self._queued(lambda _: setattr(playback, "playing", not playback.playing)))
        moves = {"Back": self._back, "Step": playback.step_once, "Reset": playback.reset}
        gui.add_button_group("Time", list(moves)).on_click(self._pressed(lambda button: moves[button]()))
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1x")
        self._rewind = gui.add_slider("Rewind", 0, 1, 1, 0)
        self._rewind.on_update(self._dragged)

    async def _dragged(self, event: Any) -> None:
        if event.client is not None:  # and not `refresh`
            self._wanted_steps.append(int(self._rewind.value))

    def _pressed(self, action: Callable[[str], object]) -> Callable[[Any], Any]:
        async def request(event: Any) -> None:  # the group's value changes with the next press
            self._requests.put(partial(action, event.target.value))

        return request

    def _queued(self, action: Callable[..., object]) -> Callable[[Any], Any]:
        async def request(event: Any) -> None:  # viser runs coroutines in order, and functions on a pool of threads
            self._requests.put(partial(action, event))

        return request

    def obey(self) -> None:
        if self._world is not self._playback.world:  # a reload gives out ids anew
            names, self._world, self._next_readout = self._world._store.names, self._playback.world, 0.0
            self._selected, self._driving.identity = (
                self._world._store.ids.get(names.get(each, ""), 0) for each in (self._selected, self._driving.identity)
            )
        self._playback.speed = _SPEEDS.get(self._speed.value, 1.0)
        if self._wanted_steps:
            self._requests.put(partial(self._playback.seek, self._wanted_steps.pop()))
        while not self._requests.empty():
            self._requests.get()()
            self._next_readout = 0.0
        self._driving.obey(self._selected)

    def refresh(self) -> None:
        playback, world = self._playback, self._playback.world
        overlays = {kind for kind, box in self._overlays.items() if box.value}
        selected, chased = self._selected, self._driving.chased
        look = Look(self._scheme.value, overlays, self._glass.value, selected, self._follow.value, chased)
        self._drawing.draw(playback, look)
        if time.monotonic() >= self._next_readout:
            self._next_readout = time.monotonic() + _READOUT_SECONDS
            self._play.label = "Pause" if playback.playing else "Play"
            first, last = playback.history.first, playback.history.last
            self._rewind.min, self._rewind.max = first, max(last, first + 1)
            if not self._wanted_steps and self._rewind.value != world.step_count:
                self._rewind.value = world.step_count
            self._status.content = readouts.status(playback)
            self._inspection.content = readouts.inspection(world, self._entity(self._selected))
            self._timing_table.content = self._timings.read(world)
            self._list_movers()
            self._driving.refresh()

    def _entity(self, identity: int) -> Entity | None:
        store = self._playback.world._store
        return store.entity_at(store.slot_of(identity))

    def _go_home(self, _: Any) -> None:
        self._follow.value = False
        self._drawing.camera.go_home()

    def _back(self) -> None:
        self._playback.seek(self._playback.world.step_count - 1)

    def _pick(self, click: Any) -> Any:
        """The nearest hit, with what can be seen through coming last."""
        direction = self._drawing.camera.to_world_direction(click.ray_direction)
        hits = self._playback.world.raycast_all(self._drawing.camera.to_world(click.ray_origin), direction)
        return min(hits, key=lambda hit: self._drawing.is_clear(hit.entity.id), default=None)

    def _select(self, click: Any) -> None:
        self._selected = hit.entity.id if (hit := self._pick(click)) else 0

    def _shove(self, click: Any) -> None:
        if hit := self._pick(click):
            entity, change = (
                hit.entity,
                self._drawing.camera.to_world_direction(click.ray_direction) * self._shove_speed.value,
            )
            if entity.character or entity.soft_body:
                entity.velocity.linear = entity.velocity.linear + change
            elif entity.rigid_body and not entity.rigid_body.kinematic and not entity.mover:
                entity.rigid_body.apply_impulse(change * entity.rigid_body.mass, point=hit.point)
            else:
                return
            self._selected = entity.id
            self._playback.history.note(edited=True)

    def _command(self, mover: _MoverButtons, button: str) -> None:
        if (entity := self._entity(mover.identity)) and entity.mover:
            entity.mover.open() if button == mover.words[0] else entity.mover.close()
            self._playback.history.note(edited=True)

    def _list_movers(self) -> None:
        store = self._playback.world._store
        entities = store.state.entities.data[store.body_slots]
        ids = entities["id"][entities["components"] & MOVER != 0]
        listed = dict.fromkeys([*ids[:_MOST_MOVERS].tolist(), *ids[ids == self._selected].tolist()])
        wanted = [_buttons_of(store, identity) for identity in listed]
        while [mover for mover, _ in self._movers] != wanted[: len(self._movers)]:
            self._movers.pop()[1].remove()
        for mover in wanted[len(self._movers) :]:
            with self._mover_folder:
                buttons = self._server.gui.add_button_group(mover.label, mover.words)
            buttons.on_click(self._pressed(partial(self._command, mover)))
            self._movers.append((mover, buttons))
        self._mover_folder.visible = bool(wanted)
