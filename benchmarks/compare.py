"""Step time beside the peers, in one process, taking turns so that machine noise hits all alike.

    python -m benchmarks.compare [scene ...] [--engines ours rapier jolt] [--threads 1]

The `bench` extra installs the peers: Rapier, and on Python 3.12+ Jolt, as culverin. Besides the time
it prints the bodies' mean and lowest height at the end: a fast run whose pile fell through is no result.
"""

import argparse
import importlib.util
import os
import time

import numpy as np

from benchmarks.engines import ENGINES
from benchmarks.scenes import SCENES

MODULES = {"ours": "ecs_physics", "rapier": "rapier3d", "jolt": "culverin"}
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
TURN = 10  # steps an engine takes before the next one's turn


def installed():
    return [name for name, module in MODULES.items() if importlib.util.find_spec(module)]


def pin(cores):
    if CORES:
        os.sched_setaffinity(0, CORES[:cores])


def measure_rays(names, count=100_000):
    """{engine: (best ns a ray, mean hit distance)} for one batch of slanted rays into the terrain scene."""
    pin(1)
    rng = np.random.default_rng(5)
    origins = rng.uniform((-30, 20, -30), (30, 25, 30), (count, 3))
    directions = rng.uniform((-0.5, -1, -0.5), (0.5, -1, 0.5), (count, 3))
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    engines, results = {name: ENGINES[name](SCENES["terrain"]()[0], 1) for name in names}, {}
    for engine in engines.values():
        engine.step()
    for _ in range(5):
        for name, engine in engines.items():
            start = time.perf_counter()
            distances = engine.rays(origins, directions, 100.0)
            ns = (time.perf_counter() - start) / count * 1e9
            results[name] = min(ns, results.get(name, (ns,))[0]), distances.mean()
    return results


def measure(case, names, threads=1):
    """{engine: (mean ms a step, final positions)}. A throwaway run of the same scene absorbs compilation."""
    scene, untimed, timed = case
    if any("joint" in e for e in scene["entities"]):
        names = [name for name in names if name != "jolt"]  # culverin caps the number of joints
    if any("vehicle" in e for e in scene["entities"]):
        names = [name for name in names if name != "rapier"]  # its vehicles have no engine or gears
    pin(threads)
    if "ours" in names:
        ENGINES["ours"](scene, threads).step(untimed + timed)
    engines = {name: ENGINES[name](scene, threads) for name in names}
    spent = dict.fromkeys(names, 0.0)
    for first in range(0, untimed + timed, TURN):
        for name, engine in engines.items():
            for step in range(first, min(first + TURN, untimed + timed)):
                if hasattr(engine, "between_steps"):
                    engine.between_steps(step)
                start = time.perf_counter()
                engine.step()
                if step >= untimed:
                    spent[name] += time.perf_counter() - start
    return {name: (spent[name] / timed * 1e3, engine.positions()) for name, engine in engines.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="*", default=[*SCENES, "rays"])
    parser.add_argument("--engines", nargs="+", default=installed())
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    for scene_name in args.scenes:
        if scene_name == "rays":
            for name, (ns, mean_distance) in measure_rays([n for n in args.engines if n != "rapier"]).items():
                print(f"rays        {name:7} {ns:8.0f} ns a ray  mean distance {mean_distance:.3f}")
            continue
        results = measure(SCENES[scene_name](), args.engines, args.threads)
        for name, (ms, positions) in results.items():
            ratio = f"  ours/this {results['ours'][0] / ms:.2f}" if "ours" in results and name != "ours" else ""
            print(
                f"{scene_name:11} {name:7} {ms:8.3f} ms  mean y {positions[:, 1].mean():7.2f}  "
                f"lowest y {positions[:, 1].min():7.2f}{ratio}",
                flush=True,
            )
