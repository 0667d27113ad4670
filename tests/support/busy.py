"""One seeded run through meshes, seams, fast bodies, areas and queries."""

import numpy as np

import ecs_physics as ep
from tests.support.building import SOLIDS, body, fixed
from tests.support.levels import CORNERS, hills, skin, tiled


def _ask_everything(world, rng):
    shape, clip = list(SOLIDS.values())[rng.integers(7)], world.clip
    start, end, rotation = rng.uniform(-5, 5, 3), rng.uniform(-5, 5, 3), rng.normal(size=4)
    world.raycast_all(start, end, areas=True)
    world.raycast_many(start, rng.normal(size=(50, 3)), ignore=list(world)[-20:])
    clip.defer("translation", shape, start, end, rotation)
    clip.rotation(shape, start, end, (1, 2, 3), 4, rotation)
    clip.motion(shape, start, end, (1, 2, 3), rotation)
    clip.contacts(ep.Sphere(rng.uniform(0.1, 4)), start, margin=0.2, areas=True)
    clip.contents(start)


def hash_after_a_busy_level(queries=True):
    world, rng, asking, shapes = ep.World(), np.random.default_rng(0), np.random.default_rng(1), list(SOLIDS.values())
    fixed(world, skin(CORNERS * 11, inward=True))
    fixed(world, ep.Heightfield(np.round(hills().heights, 3), 0.5), (0, -4, 0))
    tiled(world, "mixed", [(x, -2, z) for x in range(4) for z in range(3)])
    body(world, skin(CORNERS * (4, 1, 1)), (-2, -3, 0), angular=(0, 1, 0), rigid={"kinematic": True})
    fixed(world, ep.Box((6, 3, 11)), (-3, -3, 0)).add(ep.Area(fluid_density=1500, fluid_velocity=(0, 0, 1)))
    body(world, ep.Sphere(2), angular=(1, 0, 0), rigid={"kinematic": True}).add(ep.Area(gravity_point=(0, 1, 0)))
    loose = []
    for step in range(150):
        velocity, rigid = rng.uniform(-1, 1, 3) * (200 if step % 5 == 0 else 3), {"bullet": step % 2 == 0}
        start, rotation = rng.uniform(-1, 4, 3), rng.uniform(-1, 1, 4)
        loose.append(body(world, shapes[step % 7], start, rotation, velocity, rigid=rigid, restitution=step % 3 / 4))
        if step % 2:
            world.despawn(loose.pop(rng.integers(len(loose))))
        if queries:
            _ask_everything(world, asking)
        world.step(2)
    assert abs(world.bodies.positions).max() < 5.5
    return world.state_hash()
