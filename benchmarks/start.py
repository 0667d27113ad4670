"""The time to the first step, however the engine was installed, and what each kernel takes to compile.

python -m benchmarks.start [--kernels | --frozen | --precompiled PYTHON...]

PYTHON is the command of an interpreter that has a precompiled wheel, such as `wine python.exe`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

ENGINE = sys.executable, "-m", "ecs_physics"
FIRST_STEP = "import ecs_physics as ep; ep.load_scene('pyramid').step()"
INTO_THE_CACHE = """
from ecs_physics.kernel import cache, host, precompiled
from ecs_physics.precompile import all_kernels
for kernel in all_kernels():
    cache.write(cache.folder() / kernel.file_name, host.PRECOMPILED[kernel.name])
"""
PASSING_OVER = "import zipfile; zipfile.ZipFile.__init__ = lambda *_: open(''); "  # so there seems to be no archive
WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None; "
ROUNDS = 5


def run(cache, *command, hidden=()):
    """In the cache's folder, so that an installed engine is not hidden by this checkout.

    Wine needs pipes, and the services that it starts keep them open. So this waits for the exit, not for their end.
    """
    environment = {name: value for name, value in os.environ.items() if name not in hidden} | {"ECS_PHYSICS_CACHE": "."}
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=cache, env=environment, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as child:
        if child.wait():
            sys.exit(child.stdout.read1().decode(errors="replace"))
        return time.perf_counter() - start


def from_source():
    first_step = *ENGINE, "run", "pyramid", "--steps", "1"
    with tempfile.TemporaryDirectory() as cache:
        print(f"cold start {run(cache, *first_step):.1f} s")
        print(f"warm start {min(run(cache, *first_step) for _ in range(ROUNDS)):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        print(f"warmup {run(cache, *ENGINE, 'warmup'):.1f} s")


def precompiled(python):
    def run_code(cache, code):
        """PYTHONPATH may lead to a checkout, and a wheel that was installed for another system has no bytecode yet."""
        return run(cache, *python, "-c", code, hidden=("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"))

    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as full:
        run_code(full, INTO_THE_CACHE)
        starts = (empty, WITHOUT_NUMBA + FIRST_STEP), (full, WITHOUT_NUMBA + PASSING_OVER + FIRST_STEP)
        first, warm = map(min, zip(*([run_code(*start) for start in starts] for _ in range(ROUNDS)), strict=True))
        assert not os.listdir(empty), "it compiled"
    print(f"precompiled {first:.2f} s, from the cache {warm:.2f} s: {first / warm:.2f}")


def frozen():
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as empty:
        Path(folder, "game.py").write_text(FIRST_STEP)
        subprocess.run([sys.executable, "-m", "PyInstaller", "--log-level=ERROR", "game.py"], cwd=folder, check=True)
        bundle = Path(folder, "dist", "game")
        print(f"frozen start {min(run(empty, bundle / 'game') for _ in range(ROUNDS)):.2f} s")
        for part in (bundle, *sorted((bundle / "_internal").iterdir())):
            size = sum(file.lstat().st_size for file in (part, *part.rglob("*")))
            if size > 5e6:
                print(f"{part.name:24}{size / 1e6:6.0f} MB")


def kernels():
    """In one process, so a kernel does not pay again for the helpers that an earlier one has compiled."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ECS_PHYSICS_CACHE"] = cache
        from ecs_physics.precompile import all_kernels

        spent = {}
        for kernel in all_kernels():
            start = time.perf_counter()
            kernel.compile()
            spent[kernel.function.__name__] = time.perf_counter() - start
    for name in sorted(spent, key=spent.get, reverse=True):
        print(f"{name:24}{spent[name]:6.2f} s")
    print(f"{len(spent)} kernels: {sum(spent.values()):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kernels", action="store_const", dest="job", const=kernels, default=from_source)
    parser.add_argument("--frozen", action="store_const", dest="job", const=frozen)
    parser.add_argument("--precompiled", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    precompiled(options.precompiled) if options.precompiled else options.job()
