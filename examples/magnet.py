"""A compiled system: a magnet gathers a thousand weightless balls into a lump. `--view` shows it in a browser."""

import sys

import numpy as np

import ecs_physics as ep


@ep.component
class Iron:
    pull: float = 2.0  # m/s² for each metre from the origin


@ep.system
def magnet(iron: Iron, transform: ep.Transform, body: ep.RigidBody) -> None:
    body.apply_force(-iron.pull * body.mass * transform.position)


world = ep.World(gravity=(0, 0, 0))
places = np.indices((10, 10, 10)).reshape(3, -1).T - 4.5 + np.random.default_rng(1).uniform(-0.2, 0.2, (1000, 3))
world.spawn_many(ep.Transform(places), ep.RigidBody(linear_damping=1), ep.Collider(ep.Sphere(0.2)), Iron())
world.scheduler.add(magnet)

if "--view" in sys.argv:
    ep.view(world)
else:
    world.step(240)
    print(world.profile)
    print(f"the lump's radius is {np.linalg.norm(world.query(Iron)[ep.Transform].position, axis=1).max():.2f} m")
