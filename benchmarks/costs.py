"""What the parts around a step cost, mostly as ratios from one run.

python -m benchmarks.costs [snapshot scale loading esper_frame raycast heightfield crowded spikes sleepers drawing]
"""

import gc
import json
import mmap
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import esper
import numpy as np

import ecs_physics as ep
from benchmarks.scenes import MIXED, document, pen, pile, scatter, terrain
from ecs_physics.kernel.host import usable_cores


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def heap(side, layers=10):
    return document(pen(1.5 * side + 2) + scatter(MIXED, (side, layers, side), 1.5, 1, 2), sleep=False)


def snapshot():
    world = ep.load_scene(heap(10))
    world.step(150)
    rows = []
    for _ in range(200):
        start, taken = time.perf_counter(), world.snapshot()
        rows.append((time.perf_counter() - start, seconds(world.step), seconds(world.restore, taken)))
    taking, stepping, restoring = np.median(rows, axis=0) * 1e3
    print(f"1,000 bodies in a pile: snapshot {taking:.2f} ms, restore {restoring:.2f} ms, step {stepping:.2f} ms")
    print(f"  both over a step {(taking + restoring) / stepping:.2f}; {len(taken) / 1e6:.1f} MB")


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def one_pile(side):
    """The memory is what the process has gained, which Linux alone tells here."""
    ep.warmup()
    ep.load_scene(heap(2)).step()  # for the imports
    scene = heap(side)
    before, world = resident(), ep.load_scene(scene)
    for _ in range(180):
        world.step()
    count, size, pairs = len(world) - 5, resident() - before, world.profile.counters["pairs"]
    print(f"{count:,} in a pile, each: {size / count:.0f} B, {pairs / count:.1f} pairs")


def scale():
    for side in (32, 100):
        subprocess.run([sys.executable, "-c", f"from benchmarks.costs import one_pile; one_pile({side})"], check=True)
    worlds = [ep.load_scene(heap(side)) for side in (32, 100)]
    for world in worlds:
        world.step(150)
    spent = np.mean([[seconds(world.step, 10) / 10 / len(world) for world in worlds] for _ in range(6)], axis=0) * 1e6
    print(f"a step for each, taking turns: {spent[0]:.2f} and {spent[1]:.2f} µs, ratio {spent[1] / spent[0]:.2f}")


def loading():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "heap.json"
        path.write_text(json.dumps(heap(100)))
        print(f"a file of 100,000 bodies, {path.stat().st_size / 1e6:.0f} MB: {seconds(ep.load_scene, path):.2f} s")


def esper_frame():
    """The same steps of the same world, with and without the processor."""
    world = ep.load_scene(heap(32))
    esper.add_processor(ep.PhysicsProcessor(world))
    world.step(100)
    taken, rows = world.snapshot(), []
    for _ in range(100):
        for work in (world.step, lambda: esper.process(1 / 60)):
            world.restore(taken)
            rows.append(seconds(work))
    bare, framed = np.median(np.reshape(rows, (-1, 2)), axis=0) * 1e3
    print(f"10,240 bodies: step {bare:.2f} ms, esper frame {framed:.2f} ms, ratio {framed / bare:.3f}")


def raycast():
    world = ep.load_scene(terrain()[0])
    world.step()
    origins = np.random.default_rng(0).uniform((-30, 20, -30), (30, 25, 30), (20_000, 3)).tolist()
    spent = min(seconds(lambda: [world.raycast(origin, (0.2, -1, 0.1)) for origin in origins]) for _ in range(5))
    print(f"one raycast call: {spent / len(origins) * 1e6:.1f} µs")


def heightfield():
    heights = np.random.default_rng(0).uniform(0, 1, (709, 709))
    spent = seconds(lambda: ep.World().spawn(ep.Collider(ep.Heightfield(heights))))
    print(f"a height field of {2 * 708**2:,} triangles: {spent:.2f} s")


def crowded():
    """With as many busy processes as there are cores, so that no core is free."""
    worlds = [ep.load_scene(pile()[0], threads=threads) for threads in (1, 16)]
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(usable_cores())]
    try:
        one, many = np.sum([[seconds(world.step, 10) for world in worlds] for _ in range(24)], axis=0)
    finally:
        for other in others:
            other.kill()
            other.wait()
    print(f"16 threads over 1, with no core free: {many / one:.2f}")
    worlds[1].step(200)
    before = time.process_time()
    time.sleep(2)
    print(f"processor time in 2 s without a step: {(time.process_time() - before) * 1e3:.1f} ms")


def varied_shape(rng):
    size = rng.uniform(0.2, 0.4)
    ball, box = ep.Sphere(size), ep.Box((size, size, 2 * size))
    rock, pair = ep.Hull(rng.normal(0, size / 2, (12, 3))), ep.Compound([ep.Child(ball), ep.Child(box, (size, 0, 0))])
    return [ball, box, ep.Capsule(size, 3 * size), rock, pair][rng.integers(5)]


def frames_with_spawns(shapes):
    """Each spawns a body onto a level of 2,025 parts, despawns the one of 100 frames ago, and steps."""
    world, living = ep.World(), []
    world.spawn(ep.Collider(ep.Compound([ep.Child(ep.Box((1, 1, 1)), (k // 45, -0.5, k % 45)) for k in range(2025)])))
    world.step()
    gc.collect()

    def frame(k):
        living.append(world.spawn(ep.Transform((5 + k % 30, 1, 5 + k % 7 * 4)), ep.RigidBody(), ep.Collider(shapes[k])))
        if len(living) > 100:
            world.despawn(living.pop(0))
        world.step()

    return [seconds(frame, k) for k in range(len(shapes))]


def spikes():
    """The runs are alike, so a frame's least time in three leaves out the machine's own hiccups and keeps ours."""
    rng = np.random.default_rng(0)
    shapes = [varied_shape(rng) for _ in range(10_000)]
    gc.freeze()  # or Python's collector would stop a frame to go through this list
    runs = np.array([frames_with_spawns(shapes) for _ in range(3)]) * 1e3
    for label, times in [*(("one run", run) for run in runs), ("least of three", runs.min(axis=0))]:
        median, worst = np.median(times), times.max()
        print(f"{label}: median frame {median:.2f} ms, worst {worst:.2f} ms, ratio {worst / median:.1f}")


@ep.component
class Thruster:
    fuel: float = 1e9


@ep.system(writes=[Thruster])
def thrust(thruster: Thruster, body: ep.RigidBody, dt: float):
    thruster.fuel -= dt
    body.apply_force((0, 9.81 * body.mass, 0))


def sleeping_world(count):
    world, places = ep.World(), np.indices((count // 100, 1, 100)).reshape(3, -1).T * 2 + (0, 0.5, 0)
    world.spawn(ep.Collider(ep.Plane()))
    world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))))
    world.step(60)
    assert world.bodies.sleeping[1:].all()
    return world


def uses_of_twenty(sleepers):
    """What a game might do in a frame with 20 drones."""
    world, places = sleeping_world(sleepers), [(2 * k, 9, -9) for k in range(20)]
    ids = world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(ep.Sphere(0.3)), Thruster())
    world.scheduler.add(thrust)

    def columns(drones):
        drones[Thruster].fuel = drones[Thruster].fuel - 1
        drones[ep.Velocity].linear = -drones[ep.Transform].position * 1e-6
        drones.matrices()

    def after_a_spawn():
        extra = world.spawn(ep.RigidBody(), Thruster())
        columns(world.query(ep.RigidBody, Thruster))
        world.despawn(extra)
        world.step()

    return {
        "a query's columns": lambda: columns(world.query(ep.RigidBody, Thruster)),
        "a selection's columns": lambda: columns(world.select(ids)),
        "a query for what is awake": lambda: world.query(ep.RigidBody, awake=True).ids,
        "a step with a compiled system": world.step,
        "a spawn, a query, a despawn and that step": after_a_spawn,
    }


def sleepers():
    few, many = uses_of_twenty(500), uses_of_twenty(50_000)
    for name in few:
        small, large = np.median([[seconds(each[name]) for each in (few, many)] for _ in range(2000)], axis=0) * 1e6
        print(f"{name}: {small:.1f} µs among 500 sleepers, {large:.1f} among 50,000, ratio {large / small:.2f}")


def drawing():
    world = sleeping_world(10_000)
    for name, work in {"matrices": world.bodies.matrices, "instances": lambda: ep.instances(world)}.items():
        print(f"{name} of 10,000 sleepers: {np.median([seconds(work) for _ in range(200)]) * 1e3:.2f} ms")


PARTS = snapshot, scale, loading, esper_frame, raycast, heightfield, crowded, spikes, sleepers, drawing

if __name__ == "__main__":
    ep.warmup()
    for part in [globals()[name] for name in sys.argv[1:]] or PARTS:
        part()
