"""Prints the state hash of each bundled scene from precompiled kernels alone, or compares such lists."""

import argparse
import ctypes
import sys
from pathlib import Path

STEPS = 120


def pose_as_macos():
    """LLVM links Mach-O on any system, given C's functions by their Darwin names."""
    from llvmlite import binding

    for name in ("bzero", "memset", "memcpy", "memmove"):
        binding.add_symbol(f"_{name}", ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value)
    binding.get_process_triple = lambda: "arm64-apple-darwin24.0.0"


def print_hashes():
    sys.modules["numba"] = None
    import ecs_physics as ep
    from ecs_physics.kernel import cache, host

    print(host.TARGET.name)
    for name in ep.bundled_scenes():
        world = ep.load_scene(name, threads=2)
        world.step(STEPS)
        print(name, world.state_hash())
    ep.warmup()
    assert not list(cache.folder().glob("*.kernel")), "a worker has compiled a kernel"


def compare(folder):
    """Each file is named by its target."""
    lists = {file.stem: file.read_text().splitlines() for file in sorted(folder.glob("*.txt"))}
    first, (_, *wanted) = next(iter(lists.items()))
    for name, (target, *hashes) in lists.items():
        if target != name:
            sys.exit(f"{name} ran the kernels of {target}")
        if differing := sorted({line.split()[0] for line in set(hashes) ^ set(wanted)}):
            sys.exit(f"{name} differs from {first} in {', '.join(differing)}")
    print(f"{len(wanted)} scenes have equal hashes on {', '.join(lists)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiers", action="store_true", help="list the shipped tiers that this processor runs")
    parser.add_argument("--as-macos", action="store_true", help="on ARM Linux, run the kernels for macOS")
    parser.add_argument("--compare", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.compare:
        compare(options.compare)
    elif options.tiers:
        from ecs_physics.kernel import host, targets

        print(*(target.tier.name for target in host.RUNNABLE if target in targets.SHIPPED))
    else:
        if options.as_macos:
            pose_as_macos()
        print_hashes()
