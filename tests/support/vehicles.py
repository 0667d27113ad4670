"""Vehicles of any size, in worlds with any up. Places are given in a frame in which X is forward and Y is up."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

import ecs_physics as ep

G = 9.81
MU = 0.6**0.5  # a usual tyre on a usual collider
UPS = {
    "y": Rotation.identity(),
    "z": Rotation.from_euler("x", 90, degrees=True),
    "slanted": Rotation.from_euler("xyz", (140, 25, -70), degrees=True),
}


@dataclass
class Yard:
    """A world, and how to build in it."""

    mass: float = 1200.0
    size: float = 1.0
    up: str = "y"
    gravity: float = G
    rate: int = 60
    sleep: bool = True

    def __post_init__(self):
        self.turn = UPS[self.up]
        self.axes = self.turn.as_matrix()
        self.world = ep.World(gravity=self.turn.apply((0, -self.gravity, 0)), dt=1 / self.rate, sleep=self.sleep)

    def at(self, position, tilt=(0, 0, 0)):
        rotation = self.turn * Rotation.from_euler("xyz", tilt, degrees=True)
        return ep.Transform(self.turn.apply(np.multiply(position, self.size)), rotation.as_quat())

    def box(self, size, position, *others, tilt=(0, 0, 0), **collider):
        shape = ep.Box(np.multiply(size, self.size))
        return self.world.spawn(self.at(position, tilt), ep.Collider(shape, **collider), *others)

    def floor(self, tilt=(0, 0, 0), **collider):
        return self.world.spawn(self.at((0, 0, 0), tilt), ep.Collider(ep.Plane(), **collider))

    def vehicle(self, box, hubs, radius, position, tilt=(0, 0, 0), speed=0.0, wheel=None, **fields):
        given = wheel if callable(wheel) else lambda hub: wheel or {}
        wheels = [ep.Wheel(np.multiply(hub, self.size), radius * self.size, **given(hub)) for hub in hubs]
        velocity = ep.Velocity(self.turn.apply((speed, 0, 0)))
        return self.box(box, position, ep.RigidBody(self.mass), velocity, ep.Vehicle(wheels, **fields), tilt=tilt)

    def car(self, position=(0, 0.79, 0), **options):
        hubs = [(x, -0.2, z) for x in (1.3, -1.3) for z in (-0.8, 0.8)]
        return self.vehicle((4, 0.5, 1.8), hubs, 0.35, position, **options)

    def tank(self, position=(0, 1.07, 0), **options):
        hubs = [(x, -0.4, z) for x in (2, 1, 0, -1, -2) for z in (-1.5, 1.5)]
        return self.vehicle((5.5, 1, 2.6), hubs, 0.4, position, tracks=True, **options)

    def bike(self, position=(0, 0.7, 0), **options):
        return self.vehicle((1.4, 0.5, 0.3), [(0.75, -0.2, 0), (-0.75, -0.2, 0)], 0.3, position, **options)

    def run(self, seconds):
        self.world.step(round(seconds * self.rate))

    def steps(self, seconds):
        for _ in range(round(seconds * self.rate)):
            self.world.step()
            yield self.world.time

    def local(self, vector):
        return vector @ self.axes

    def position(self, entity):
        return self.local(entity.transform.position)

    def velocity(self, entity):
        return self.local(entity.velocity.linear)

    def spin(self, entity):
        return self.local(entity.velocity.angular)

    def axis(self, entity, axis=(0, 1, 0)):
        return self.local(np.array(ep.Quaternion(*entity.transform.rotation).rotate(ep.Vector(*axis))))


def loads(entity):
    return np.array([wheel.load for wheel in entity.vehicle.wheels])


def traffic(rows=2):
    """Cars, tanks and bikes, which drive over loose planks."""
    yard = Yard()
    yard.floor()
    for row in range(rows):
        for lane, build in enumerate((yard.car, yard.tank, yard.bike)):
            z = 8 * (3 * row + lane)
            build((0, 1.1, z), throttle=1 - row % 3 / 4, steering=0.05 * (row % 2))
            yard.box((0.5, 0.06, 4), (5, 0.03, z), ep.RigidBody(20))
    return yard.world
