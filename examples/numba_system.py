"""Your own Numba system: a magnet gathers a thousand weightless balls into a lump. `--view` shows it in a browser."""

import sys

import numba
import numpy as np

import ecs_physics as ep

PULL = 2.0  # m/s² for each metre from the origin


@numba.njit
def magnet(positions, masses, forces):
    """The names of the parameters say which arrays it gets. Each has a row for every body."""
    for row in range(len(masses)):
        for axis in range(3):
            forces[row, axis] -= PULL * masses[row] * positions[row, axis]


world = ep.World(gravity=(0, 0, 0))
places = np.indices((10, 10, 10)).reshape(3, -1).T - 4.5 + np.random.default_rng(1).uniform(-0.2, 0.2, (1000, 3))
world.spawn_many(ep.Transform(places), ep.RigidBody(linear_damping=1), ep.Collider(ep.Sphere(0.2)))
world.scheduler.add(magnet, reads=["positions"])

if "--view" in sys.argv:
    ep.view(world)
else:
    world.step(240)
    print(world.profile)
    print(f"the lump's radius is {np.linalg.norm(world.bodies.positions, axis=1).max():.2f} m")
