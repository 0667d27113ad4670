"""The viewer's own processor time for a frame of 5,000 awake boxes: `python -m benchmarks.viewer`."""

import time

import numpy as np

import ecs_physics as ep

if __name__ == "__main__":
    world, times = ep.World(sleep=False), []
    world.spawn(ep.Collider(ep.Plane()))
    places = np.indices((25, 8, 25)).reshape(3, -1).T * 1.2 + (0, 3, 0)
    world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))))
    with ep.Viewer(world, port=0) as viewer:
        for _ in range(300):
            world.step()
            began = time.thread_time()
            viewer.update()
            times.append(1e3 * (time.thread_time() - began))
    print(f"update: median {np.median(times):.1f} ms, p99 {np.percentile(times, 99):.1f} ms")
