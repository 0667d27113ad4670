"""What a call of `closest` or `explode`, and a change of scale, cost.

    python -m benchmarks.tools

Each figure is the best of some rounds, in µs a call. The columns show that none grows with the world around it.
"""

import itertools
import time

import numpy as np

import ecs_physics as ep

CUBE, CAPSULE = ep.Box((1, 1, 1)), ep.Capsule(0.3, 1.8)
CROWDS = (1_000, 100_000)


def hills(side):
    x, z = np.indices((side, side))
    return ep.Heightfield(np.sin(x / 9) * np.cos(z / 7))


def as_mesh(field):
    vertices, _, triangles = ep.render_mesh(field)
    return ep.Mesh(vertices, triangles)


SHAPES = {
    "box": CUBE,
    "hull of 32 points": ep.Hull([(np.cos(k), np.sin(k), k % 2) for k in range(32)]),
    "compound of 1,000 boxes": ep.Compound([ep.Child(CUBE, place) for place in np.ndindex(10, 10, 10)]),
    "mesh of 8,192 triangles": as_mesh(hills(65)),
    "height field of 65 by 65": hills(65),
}


def yard(count):
    """Sleeping crates, 2 m apart, on a plane."""
    world, side = ep.World(), int(count**0.5)
    world.spawn(ep.Collider(ep.Plane()))
    x, z = np.indices((side, side)).reshape(2, -1) * 2 - side // 2 * 2 + 1
    world.spawn_many(ep.Transform(np.column_stack([x, x * 0 + 0.5, z])), ep.Collider(CUBE), ep.RigidBody())
    world.spawn(ep.Transform((0, 500, 0)), ep.Collider(hills(513)))
    world.step(60)
    return world


def best(call, rounds=7, seconds=0.03):
    call(), call(), call()
    results = []
    for _ in range(rounds):
        start, calls = time.process_time(), 0
        while time.process_time() - start < seconds:
            for _ in range(20):
                call()
            calls += 20
        results.append((time.process_time() - start) / calls)
    return min(results) * 1e6


def animating(target):
    scales = itertools.cycle([(1.0 + k / 999, 1.0, 2.0) for k in range(999)])
    return lambda: setattr(target, "scale", next(scales))


def calls_in(world):
    clip = world.clip
    yield "closest to a point", lambda: clip.closest((0.2, 0.9, 0.1))
    yield "closest to a capsule", lambda: clip.closest(CAPSULE, (0.2, 1.5, 0.1))
    yield "closest, 1 m over terrain", lambda: clip.closest((0.2, 501, 0.1))
    yield "closest, 50 m over terrain", lambda: clip.closest((0.2, 550, 0.1))
    for radius in (0.5, 2, 10):
        near = len(clip.overlaps(ep.Sphere(radius), (0, 0.5, 0), static=False))
        yield f"explode, {near} crates near", lambda radius=radius: world.explode((0, 0.5, 0), radius, 0)
    for name, shape in SHAPES.items():
        yield f"scale of a {name}", animating(world.spawn(ep.Transform((0, -99, 0)), ep.Collider(shape)).collider)
    ids = world.spawn_many(ep.Transform((0, -99, 0)), ep.Collider(CUBE), count=1000)
    yield "scale of 1,000 boxes, as a column", animating(world.select(ids)[ep.Collider])


if __name__ == "__main__":
    columns = [{name: best(call) for name, call in calls_in(yard(count))} for count in CROWDS]
    print(f"{'crates in the world':40}", *(f"{count:10,}" for count in CROWDS))
    for name in columns[0]:
        print(f"{name:40}", *(f"{column[name]:10.1f}" for column in columns))
