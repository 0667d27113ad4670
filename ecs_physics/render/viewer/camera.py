"""Where the browser looks, and its light. To follow a body the world moves under the camera, so the user can orbit.

The action is drawn about the origin and at one size, which suits float32 and the reach of viser's shadows.
"""

import numpy as np

from ecs_physics.ecs.store import Store
from ecs_physics.kernel.arrays import rotated
from ecs_physics.kernel.maths import conjugate
from ecs_physics.kernel.values import flatten
from ecs_physics.render.framing import Framing, frame_ahead, upright_axes
from ecs_physics.render.viewer.chase import AIM, EYE, Chase, size_of
from ecs_physics.render.viewer.server import Server
from ecs_physics.validation.checks import Array
from ecs_physics.world import World

WXYZ = [3, 0, 1, 2]
_EYE, _SUN = np.array([1.2, 1.25, 2.3]), np.array([-0.3, 0.8, 0.5])  # right, up and back; in radii of the action
_RADIUS = 2.0  # of the action, as drawn
_CHASE_GRID = 8.0  # a chase's grid is that of an action so many times the vehicle's size
_OTHER_SIZE = 4.0  # a reloaded scene that is this many times larger or smaller is framed anew
_FARTHEST = 100.0  # radii from the origin of the drawing, before that is moved along


class Camera:
    def __init__(self, server: Server, world: World) -> None:
        self._server, scene, camera = server, server.scene, server.initial_camera
        self._root = scene.add_frame("/world", show_axes=False)
        scene.configure_default_lights(enabled=False)
        scene.configure_environment_map(None)
        self._sky = scene.add_light_hemisphere(
            "/sky", sky_color=(225, 235, 255), ground_color=(170, 165, 160), intensity=1.5
        )
        self._sun = scene.add_light_directional("/sun", intensity=2.0, cast_shadow=True)
        camera.fov, camera.near, camera.far = 0.8, _RADIUS / 200, _RADIUS * 200
        framing, self.falls_along = frame_ahead(world)
        self._settle_on(framing, upright_axes(world._store))

    def meet(self, world: World) -> None:
        """A reloaded scene is seen from where the user left it, unless it would be lost from there."""
        old, (new, self.falls_along), axes = self.home, frame_ahead(world), upright_axes(world._store)
        is_near = np.linalg.norm(new.centre - old.centre) <= max(old.radius, new.radius)
        is_alike = 1 / _OTHER_SIZE <= new.radius / old.radius <= _OTHER_SIZE
        if not (is_near and is_alike and np.allclose(axes, self._axes, atol=0.1)):
            self._settle_on(new, axes)

    def go_home(self) -> None:
        """To the first view. A chase then begins afresh."""
        self._chase.stop()
        self._look_at(self.home, _EYE, np.zeros(3))

    def chase(self, store: Store, identity: int, alpha: float) -> Array | None:
        """Returns where that vehicle is drawn, if there is one. The view is set only as a chase begins or ends."""
        if not (slot := store.slot_of(identity)):
            if self._chase.identity:
                self.go_home()
            return None
        is_new, position = identity != self._chase.identity, self._chase.follow(store, identity, alpha)
        if is_new:
            self._look_at(Framing(position, size_of(store, slot)), EYE, AIM)
        return position

    def centre_on(self, point: Array | None) -> None:
        """On a followed point, or else on the scene. Call it before `drawn`, within the same atomic update."""
        if point is None:
            point = self._origin = self.home.centre
        elif np.linalg.norm(point - self._origin) > _FARTHEST * self.radius:
            self._origin = point
        turn = self._chase.turn
        self._root.position, self._root.wxyz = -rotated(turn, self.drawn(point)), np.take(flatten(turn), WXYZ)
        self._sun.position = rotated(turn, _SUN @ self._axes)

    def ground_under(self, point: Array) -> Framing:
        """What the planes and their grids must cover. It moves in jumps, so that they are seldom sent."""
        radius = self.radius * (_CHASE_GRID if self._chase.identity else 1.0)
        return Framing(np.round(point / radius) * radius, radius)

    def drawn(self, points: Array) -> Array:
        return (points - self._origin) * self.zoom

    def to_world(self, point: tuple[float, float, float]) -> Array:
        return self._origin + self.to_world_direction(point - self._root.position) / self.zoom

    def to_world_direction(self, direction: Array | tuple[float, float, float]) -> Array:
        return rotated(conjugate(self._chase.turn), np.asarray(direction))

    def _settle_on(self, framing: Framing, axes: Array) -> None:
        self.home, self._axes, self._chase = framing, axes, Chase(axes)
        self._server.scene.set_up_direction(tuple(axes[1]))
        self._sky.position = axes[1]
        self.go_home()

    def _look_at(self, framing: Framing, eye: Array, aim: Array) -> None:
        (self._origin, self.radius), self.zoom = framing, _RADIUS / framing.radius
        cameras = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position = _RADIUS * eye @ self._axes
            camera.look_at = _RADIUS * aim @ self._axes
        for camera in cameras:
            camera.up_direction = self._axes[1]
