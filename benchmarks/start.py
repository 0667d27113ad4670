"""The time to the first step, with an empty compile cache and with a full one, and what each kernel takes to compile.

python -m benchmarks.start [--kernels]
"""

import os
import subprocess
import sys
import tempfile
import time


def run(cache, *arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "ecs_physics", *arguments]
    subprocess.run(command, env=os.environ | {"ECS_PHYSICS_CACHE": cache}, check=True, capture_output=True)
    return time.perf_counter() - start


def starts():
    first_step = "run", "pyramid", "--steps", "1"
    with tempfile.TemporaryDirectory() as cache:
        print(f"cold start {run(cache, *first_step):.1f} s")
        print(f"warm start {min(run(cache, *first_step) for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        print(f"warmup {run(cache, 'warmup'):.1f} s")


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
    kernels() if "--kernels" in sys.argv else starts()
