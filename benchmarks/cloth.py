"""A cloth of 64 by 64 particles that hangs by its corners, on this engine and on Jolt; and the bundled soft scenes.

python -m benchmarks.cloth
"""

import time

import culverin as cv
import numpy as np

import ecs_physics as ep

SIDE, SPACING = 64, 0.05
CORNERS = [0, SIDE - 1, SIDE * (SIDE - 1), SIDE * SIDE - 1]
_X, _Z = (np.indices((SIDE, SIDE)).reshape(2, -1) - (SIDE - 1) / 2) * SPACING
VERTICES = np.column_stack([_X, 0 * _X, _Z])
_CELLS = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
TRIANGLES = np.vstack([_CELLS + np.array(corners) for corners in ((0, 1, SIDE), (1, SIDE + 1, SIDE))])
TURNS = 60


class Ours:
    def __init__(self):
        world = ep.World(sleep=False)
        self.cloth, self.step = world.spawn(ep.SoftBody(VERTICES, TRIANGLES, pinned=CORNERS)).soft_body, world.step

    def positions(self):
        return self.cloth.positions


class Jolt:
    """With its default of five iterations."""

    def __init__(self):
        self.world, shared = cv.PhysicsWorld({"gravity": (0, -9.81, 0), "num_threads": 1}), cv.SoftBodySharedSettings()
        inverse_masses = np.ones(len(VERTICES), np.float32)
        inverse_masses[CORNERS] = 0
        shared.add_vertices(np.float32(VERTICES).tobytes(), inverse_masses.tobytes())
        shared.add_faces(np.uint32(TRIANGLES).tobytes())
        shared.create_constraints(1e-5, 1)
        shared.optimize()
        self.cloth = self.world.create_soft_body(shared, (0, 0, 0), (0, 0, 0, 1), num_iterations=5)
        self.world.step(0)

    def step(self):
        self.world.step(1 / 60)

    def positions(self):
        return np.frombuffer(self.world.get_soft_body_vertices(self.cloth)).reshape(-1, 4)[:, :3]


def stretch(positions):
    """The mean and the greatest of the sides' stretch, and the sag."""
    sides = TRIANGLES[:, [1, 2, 0]], TRIANGLES
    now, rest = (np.linalg.norm(points[sides[0]] - points[sides[1]], axis=2) for points in (positions, VERTICES))
    strains = np.maximum(now / rest - 1, 0)
    return strains.mean(), strains.max(), -positions[:, 1].min()


def race():
    """{engine: ms a step, and its stretch}, in turns of ten steps. Both are medians."""
    engines = Ours(), Jolt()
    rows = {engine: [] for engine in engines}
    for _ in range(TURNS):
        for engine in engines:
            start = time.process_time()
            for _ in range(10):
                engine.step()
            rows[engine].append(((time.process_time() - start) * 100, *stretch(engine.positions())))
    return {type(engine).__name__.lower(): np.median(each, axis=0) for engine, each in rows.items()}


if __name__ == "__main__":
    results = race()
    for name, (ms, mean, most, sag) in results.items():
        ratio = ms / results["jolt"][0]
        print(f"cloth {name:5}{ms:6.2f} ms  {ratio:4.2f}  stretch {mean:.2%}, at most {most:.0%}  sag {sag:.2f} m")
    for name in ("flags", "net", "curtain"):
        world = ep.load_scene(name, sleep=False)
        world.step()
        start = time.process_time()
        world.step(300)
        particles = sum(len(each.soft_body.positions) for each in world.query(ep.SoftBody))
        print(f"{name:11}{(time.process_time() - start) / 0.3:6.2f} ms  {particles} particles")
