"""How long a level takes to import, from its source and from the cache.

    python -m benchmarks.levels [--brushes 5000] [--rounds 3]

Each figure is the best of some rounds, in seconds, and each is taken in a new process. It covers `load_scene`, and
not Python's start or the import of the package. No two brushes have the same form, so none shares a hull.
"""

import argparse
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import numpy as np

LOAD = """
import sys, time
import ecs_physics as ep
began = time.perf_counter()
world = ep.load_scene(sys.argv[1])
loaded = time.perf_counter()
assert world.raycast((0.1, 100, -0.1), (0, -1, 0))
print(loaded - began, time.perf_counter() - loaded)
"""


def group(numbers):
    return f"( {' '.join(f'{number:.10g}' for number in numbers)} )"


def valve_side(normal, offset):
    arm = np.cross(normal, np.eye(3)[np.argmin(abs(normal))]) * 64
    points = " ".join(group(normal * offset + each) for each in (arm, 0, np.cross(normal, arm)))
    return f"{points} stone [ 1 0 0 0 ] [ 0 -1 0 0 ] 0 1 1"


def doom_side(normal, offset):
    return f'{group([*normal, -offset])} ( ( 0.0078125 0 0 ) ( 0 0.0078125 0 ) ) "textures/stone" 0 0 0'


FORMS = {
    "Valve 220": ("", "{{\n{}\n}}", valve_side),
    "DOOM 3": ("Version 2\n", "{{\nbrushDef3\n{{\n{}\n}}\n}}", doom_side),
}


def level(count, heading, wrapping, side):
    """Boxes on a grid, with up to four corners cut off."""
    random, brushes = np.random.default_rng(0), []
    for index in range(count):
        middle, half = np.array([index % 70 * 128, index // 70 * 128, 0]), random.uniform(16, 64, 3)
        planes = [(sign * axis, sign * axis @ middle + axis @ half) for axis in np.eye(3) for sign in (1, -1)]
        for normal in random.normal(size=(index % 5, 3)):
            normal /= np.linalg.norm(normal)
            planes.append((normal, normal @ middle + 0.8 * abs(normal) @ half))
        brushes.append(wrapping.format("\n".join(side(*plane) for plane in planes)))
    return "\n".join([heading + "{", '"classname" "worldspawn"', *brushes, "}\n"])


def timed(path):
    printed = subprocess.run([sys.executable, "-c", LOAD, path], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(word) for word in printed.split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--brushes", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"| {options.brushes:,} brushes | from the source | from the cache | then the first ray |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "level.map")
        for name, form in FORMS.items():
            text, rounds = level(options.brushes, *form), []
            for _ in range(options.rounds):
                path.write_text(f"{text}// {uuid.uuid4()}\n")  # an edit, so that the cache does not have it
                rounds.append([timed(path)[0], *timed(path)])
            print(f"| {name} | {' | '.join(f'{best:.2f}' for best in np.min(rounds, axis=0))} |")


if __name__ == "__main__":
    main()
