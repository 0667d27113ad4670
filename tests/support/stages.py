"""A test's world, written as if Y were up, and built along any up."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import G

_UPS = {"y": (0, 1, 0), "z": (0, 0, 1), "askew": (2 / 7, -3 / 7, 6 / 7), "given": (-1, 0, 0), "area": (0.6, 0, -0.8)}
ANY_UP = pytest.mark.parametrize("up", _UPS)
"""The world's gravity gives the first three; the character's own `up` the fourth, and an area the last."""
ANY_GRAVITY = pytest.mark.parametrize("up", ["y", "z", "askew", "area"])


class Stage:
    def __init__(self, up="y", floor=True, **settings):
        self.up, self._given = np.array(_UPS[up], float), {"up": _UPS[up]} if up == "given" else {}
        self.turn = Rotation.align_vectors([self.up], [(0, 1, 0)])[0]
        gravity = {"given": (0, -G, 0), "area": (0, 0, 0)}.get(up, -G * self.up)
        self.world = ep.World(gravity=gravity, **settings)
        self.step = self.world.step
        if up == "area":
            self.world.spawn(ep.Collider(ep.Sphere(500)), ep.Area(gravity=-G * self.up))
        self.floor = self.add(ep.Box((200, 1, 200)), (0, -0.5, 0)) if floor else None

    def out(self, *vector):
        return self.turn.apply(np.array(vector, float)).round(15)

    def back(self, vector):
        return self.turn.inv().apply(np.array(vector))

    def place(self, entity):
        return self.back(entity.transform.position)

    def velocity(self, entity):
        return self.back(entity.velocity.linear)

    def add(self, shape, position, *others, tilt=0):
        """`tilt` is in degrees about Z."""
        rotation = (self.turn * Rotation.from_euler("z", tilt, degrees=True)).as_quat()
        return self.world.spawn(ep.Transform(self.out(*position), rotation), ep.Collider(shape), *others)

    def person(self, x=0, y=0, z=0, *others, size=1, shape=None, walk=(0, 0, 0), **fields):
        """Its feet are at that point, and it is spawned unrotated."""
        character = ep.Character(walk_velocity=self.out(*walk), **{"step_height": 0.3 * size} | self._given | fields)
        collider = ep.Collider(shape or ep.Capsule(0.3 * size, 1.8 * size))
        return self.world.spawn(ep.Transform(self.out(x, y + 0.9 * size, z)), collider, character, *others)

    def wall(self, x):
        """Its face is there, towards -X."""
        return self.add(ep.Box((1, 100, 100)), (x + 0.5, 0, 0))

    def mover(self, shape, position, offset, duration):
        motion = ep.Binary(offset=self.out(*offset), duration=duration, autostart=True)
        return self.add(shape, position, ep.Mover(motion))


def sheet(width, cells=1):
    """A level square of triangles that face up."""
    line = np.linspace(-width / 2, width / 2, cells + 1)
    vertices = [(x, 0, z) for x in line for z in line]
    corners = [row * (cells + 1) + column for row in range(cells) for column in range(cells)]
    triangles = [each for k in corners for each in ((k, k + 1, k + cells + 2), (k, k + cells + 2, k + cells + 1))]
    return ep.Mesh(vertices, triangles)
