"""The chase camera. The world is moved and turned under the camera, so the two arrive in the browser as one."""

import numpy as np

from ecs_physics.components.vehicle_rows import vehicle_axes
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.maths import IDENTITY, Quat, Vec3, dot, from_large_rotation_vector, rotate
from ecs_physics.queries.drawing import drawn
from ecs_physics.validation.checks import Array

EYE, AIM = np.array([0.0, 1.7, 4.6]), np.array([0.0, 0.6, 0.0])  # right, up and back; in radii of the vehicle
_LAG = 0.3  # s
_UPRIGHT = 0.3  # how much of its forward must be level for it to have a heading


class Chase:
    def __init__(self, axes: Array) -> None:
        self._right, self._up, self._back = (Vec3(*axis) for axis in axes.tolist())
        self._heading = self._time = 0.0
        self.identity = 0
        self.turn: Quat = IDENTITY
        """Takes the vehicle's heading, as far as the camera has followed it, to straight ahead."""

    def follow(self, store: Store, identity: int, alpha: float) -> Array:
        """Returns where the vehicle is drawn."""
        slot, now = store.slot_of(identity), store.time + (alpha - 1.0) * store.dt
        pose, row = drawn(store.state, np.array([slot]), alpha, as_matrices=False)[0], store.state.vehicles[slot]
        forward = rotate(Quat(Vec3(*pose[3:6]), pose[6]), vehicle_axes(row.forward, row.up).x)
        right, ahead = dot(forward, self._right), -dot(forward, self._back)
        seconds = abs(now - self._time)
        if np.hypot(right, ahead) > _UPRIGHT:
            error = (np.arctan2(right, ahead) - self._heading + np.pi) % (2 * np.pi) - np.pi
            self._heading += error * (seconds / (seconds + _LAG) if identity == self.identity else 1.0)
            self._heading = float((self._heading + np.pi) % (2 * np.pi) - np.pi)
        self.identity, self._time = identity, now
        self.turn = from_large_rotation_vector(self._up * self._heading)
        return np.asarray(pose[:3])

    def stop(self) -> None:
        self.identity, self.turn = 0, IDENTITY


def size_of(store: Store, slot: int) -> float:
    """The radius of a vehicle with its wheels."""
    run = store.state.vehicles[slot].wheels
    wheels = store.state.wheels.data["given"][run.first : run.first + run.count]
    store.settle()
    reaches = np.linalg.norm(wheels["position"], axis=1) + wheels["radius"]
    return float(reaches.max(initial=store.state.bodies[slot].size))
