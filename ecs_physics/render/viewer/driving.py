"""Drives a vehicle by the keys that are held in the browser."""

import html
from collections import deque
from typing import Any

import numpy as np

from ecs_physics.components.vehicle import Vehicle
from ecs_physics.components.vehicle_rows import vehicle_axes
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.settings import up_for
from ecs_physics.kernel.maths import arc, compose, dot, from_large_rotation_vector, rotate
from ecs_physics.kernel.values import flatten
from ecs_physics.pages import script
from ecs_physics.render.viewer import readouts
from ecs_physics.render.viewer.playback import Playback
from ecs_physics.render.viewer.server import Server

_STEERING_RATE = 4.0  # of full lock, in a second
_HALF_LOCK_SPEED, _LEAST_LOCK = 14.0, 0.2  # m/s; a key is all or nothing, so it steers less at speed
_NOTCHES = 64  # each change of an input takes a snapshot for rewinding
Inputs = tuple[float, float, float, float]  # throttle, steering, brake and hand brake
_IDLE = 0.0, 0.0, 0.0, 0.0


class Driving:
    """The selected vehicle is the one that is driven, or else the last that was, or else the first."""

    def __init__(self, server: Server, playback: Playback) -> None:
        self._playback, gui = playback, server.gui
        self.identity, self._time = 0, playback.world.time
        self._steering, self._held = 0.0, set[str]()
        self._given: Inputs | None = None  # until the first key
        self._jumps = playback.jumps
        self._changes = deque[str]()
        self._folder = gui.add_folder("Drive", visible=False)
        with self._folder:
            self._dashboard = gui.add_html("")
            self._keyboard = gui.add_checkbox("Keyboard", True)
            self._chase = gui.add_checkbox("Chase camera", True)
            self._keys = gui.add_text("Keys", "", visible=False)
            self._listener = gui.add_html("")
        self._keys.on_update(self._pressed)
        server.on_client_disconnect(self._left)

    @property
    def chased(self) -> int:
        """The id for the camera to chase, or 0."""
        return self.identity if self._chase.value else 0

    async def _pressed(self, event: Any) -> None:
        self._changes.append(event.target.value)

    async def _left(self, _: Any) -> None:
        self._changes.append("")

    def obey(self, selected: int) -> None:
        """It writes the inputs only when the keys change them, so a script can drive until a key is pressed."""
        world = self._playback.world
        seconds, self._time = max(world.time - self._time, 0.0), world.time
        entity, tapped = self._choose(selected), set[str]()
        while self._changes:
            keys = set(self._changes.popleft().split())
            tapped, self._held = tapped | (keys - self._held), keys
        if entity is None or entity.vehicle is None:
            return
        keys = self._held | tapped if self._keyboard.value else set()
        if "recover" in keys & tapped:
            _recover(entity)
            self._playback.history.note(edited=True)
        wish, most = ("right" in keys) - ("left" in keys), _STEERING_RATE * seconds
        self._steering += float(np.clip(wish - self._steering, -most, most))
        steering = round(self._steering * _lock(entity) * _NOTCHES) / _NOTCHES
        throttle = float(("forward" in keys) - ("back" in keys))
        self._give(entity.vehicle, (throttle, steering, float("brake" in keys), float("handbrake" in keys)))

    def refresh(self) -> None:
        entity = self._vehicle(self.identity)
        self._folder.visible = entity is not None
        self._keys.visible = entity is not None and self._keyboard.value
        if entity and entity.vehicle:
            self._dashboard.content = readouts.dashboard(self._playback.world, entity.id, entity.vehicle)
        if entity and not self._listener.content:  # markup may not hold a script, but it may have a handler
            self._listener.content = f'<img hidden src="data:," onerror="{html.escape(script("keys"))}">'

    def _give(self, vehicle: Vehicle, inputs: Inputs) -> None:
        """A rewind brings back the inputs of its moment. They stand until it plays on, which discards the future."""
        is_stale = self._playback.playing and self._jumps != self._playback.jumps and self._given is not None
        if is_stale or inputs != (self._given or _IDLE):
            self._jumps = self._playback.jumps
            vehicle.throttle, vehicle.steering, vehicle.brake, vehicle.handbrake = self._given = inputs
            self._playback.history.note(edited=True)

    def _vehicle(self, identity: int) -> Entity | None:
        store = self._playback.world._store
        entity = store.entity_at(store.slot_of(identity))
        return entity if entity and entity.vehicle else None

    def _choose(self, selected: int) -> Entity | None:
        store, last = self._playback.world._store, self._vehicle(self.identity)
        entity = self._vehicle(selected) or last
        if entity is None and len(ids := store.matches((Vehicle,)).current().ids):
            entity = self._vehicle(ids.item(0))
        if last and last.vehicle and entity is not last:
            self._give(last.vehicle, _IDLE)
        self.identity = entity.id if entity else 0
        return entity


def _lock(entity: Entity) -> float:
    """Tracks and riders see to this themselves."""
    row = entity._owner.state.vehicles[entity._slot]
    if row.tracks or row.fitted.balances:
        return 1.0
    return _LEAST_LOCK + (1.0 - _LEAST_LOCK) / (1.0 + (row.road_speed / _HALF_LOCK_SPEED) ** 2)


def _recover(entity: Any) -> None:
    """Put it back on its wheels, a little above where it is."""
    state = entity._owner.state
    row, transform = state.vehicles[entity._slot], state.transforms[entity._slot]
    rotation, axes = transform.rotation, vehicle_axes(row.forward, row.up)
    vertical = up_for(state.settings, rotation)
    if dot(rotate(rotation, axes.y), vertical) < 0.0:
        rotation = compose(rotation, from_large_rotation_vector(axes.x * np.pi))
    lift = vertical * (0.5 * state.bodies[entity._slot].size)
    entity.transform.rotation = flatten(compose(arc(rotate(rotation, axes.y), vertical), rotation))
    entity.transform.position = flatten(transform.position + lift)
    entity.velocity.linear = entity.velocity.angular = (0.0, 0.0, 0.0)
