"""What an edit of a height field or a compound costs, and how a height field compares with the mesh of its triangles.

    python -m benchmarks.reshaping [edits grids]

Times are the processor's, and the best of some rounds. Each edited shape has 200 sleeping crates on it, away from the
edits. The two sizes show what does not grow with the shape.
"""

import itertools
import sys
import time

import numpy as np

import ecs_physics as ep
from benchmarks.scenes import terrain

CUBE = ep.Box((1, 1, 1))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def microseconds(work, calls=200, rounds=5):
    """`work` is given a number that differs for each call."""
    numbers = itertools.count()
    return min(seconds(lambda: [work(next(numbers)) for _ in range(calls)]) for _ in range(rounds)) / calls * 1e6


def with_crates(shape):
    world = ep.World()
    ground = world.spawn(ep.Collider(shape)).collider
    for x, z in np.ndindex(20, 10):
        world.spawn(ep.Transform((1.5 * x, 0.5, 1.5 * z)), ep.RigidBody(), ep.Collider(CUBE))
    world.step(90)
    return world, ground


def whole_costs(world, ground, edit, calls):
    """Of what takes the whole shape."""
    saved = world.snapshot()
    return {
        "edit and read `shape`": microseconds(lambda k: (edit(k), ground.shape), calls, 3),
        "edit and `snapshot`": microseconds(lambda k: (edit(k), world.snapshot()), calls, 3),
        "edit and `restore`": microseconds(lambda k: (edit(k), world.restore(saved)), calls, 3),
    }


def field_costs(side):
    field = ep.Heightfield(np.zeros((side, side)))
    baking = microseconds(lambda k: ep.World().spawn(ep.Collider(ep.Heightfield(field.heights))), 1, 3)
    (world, ground), block = with_crates(field), np.ones((16, 16))

    def edit(k):
        ground.set_heights(5, 5, 1 + k % 2 + k * 1e-6)

    return {
        "make and spawn": baking,
        "first edit": seconds(lambda: ground.set_heights(5, 5, 3)) * 1e6,
        "one height": microseconds(edit),
        "one height and a step": microseconds(lambda k: (edit(k), world.step())),
        "16 by 16 heights": microseconds(lambda k: ground.set_heights(5, 5, block * (k % 2))),
        "one hole": microseconds(lambda k: ground.set_holes(5, 5, k % 2)),
    } | whole_costs(world, ground, edit, 4)


def compound_costs(side):
    children = [ep.Child(CUBE, (x, -0.5, z)) for x, z in np.ndindex(side, side)]
    baking = microseconds(lambda k: ep.World().spawn(ep.Collider(ep.Compound(children))), 1, 2)
    (world, ground), last = with_crates(ep.Compound(children)), len(children) - 1
    floating = ep.World().spawn(ep.RigidBody(), ep.Collider(ep.Compound(children))).collider
    floating.add_children(floating.remove_children(last))

    def put_back(collider, parts):
        collider.add_children(collider.remove_children(parts))

    def edit(k):
        ground.add_children(ep.Child(CUBE, (0, -2 - k, 0)))

    return {
        "make and spawn": baking,
        "first edit": seconds(lambda: put_back(ground, last)) * 1e6,
        "remove and add one": microseconds(lambda k: put_back(ground, last - k % 10)),
        "the same and a step": microseconds(lambda k: (put_back(ground, last - k % 10), world.step())),
        "remove and add 100": microseconds(lambda k: put_back(ground, range(last - 100, last)), 20),
        "remove and add one, dynamic": microseconds(lambda k: put_back(floating, last - k % 10)),
    } | whole_costs(world, ground, edit, 1)


def edits():
    for costs, sides, unit in ((field_costs, (129, 2049), "heights"), (compound_costs, (32, 200), "parts")):
        columns = [costs(side) for side in sides]
        print(f"{'µs':30}" + "".join(f"{f'{side * side:,} {unit}':>20}" for side in sides))
        for name in columns[0]:
            print(f"{name:30}" + "".join(f"{column[name]:20,.0f}" for column in columns))


def grids():
    """The scene `terrain` with either ground, in turns of ten steps."""
    scene, _, steps = terrain()
    x, z = np.indices((101, 101)) - 50.0
    field = ep.Heightfield(np.sin(x / 3) * np.cos(z / 3) + (x * x + z * z) / 500)
    vertices, _, triangles = ep.render_mesh(field)
    worlds = {"height field": ep.load_scene(scene), "mesh": ep.load_scene(scene)}
    rng, stepping = np.random.default_rng(0), dict.fromkeys(worlds, 0.0)
    for world, shape in zip(worlds.values(), (field, ep.Mesh(vertices, triangles)), strict=True):
        world.settings.threads, next(iter(world)).collider.shape = 1, shape
        world.step()
    for _, (name, world) in itertools.product(range(steps // 10), worlds.items()):
        stepping[name] += seconds(lambda world=world: world.step(10))
    origins = rng.uniform((-50, 7, -50), (50, 12, 50), (100_000, 3))
    ways = {"down": (0, -1, 0), "slanting": rng.normal(size=origins.shape) * (1, 0.1, 1) - (0, 0.2, 0)}
    for name, world in worlds.items():
        bare = ep.World(threads=1)
        bare.spawn(ep.Collider(next(iter(world)).collider.shape))
        rays = {
            way: microseconds(lambda k, b=bare, d=d: b.raycast_many(origins, d), 1) / 100 for way, d in ways.items()
        }
        casts = ", ".join(f"{nanoseconds:.0f} ns a ray {way}" for way, nanoseconds in rays.items())
        print(f"{name}: {stepping[name] / steps * 1e3:.2f} ms a step, {casts}")


if __name__ == "__main__":
    ep.warmup()
    for name in sys.argv[1:] or ("edits", "grids"):
        globals()[name]()
