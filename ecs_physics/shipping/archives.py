"""Compiles every kernel for some targets, and writes their archives: `python -m ecs_physics.shipping.archives FOLDER`.

`ECS_PHYSICS_PRECOMPILE` names the targets. The work goes through the cache, so only what has changed is compiled.
"""

import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ecs_physics.kernel import cache, compile_workers, host, precompiled, processes
from ecs_physics.kernel.compile_workers import Job
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import showing_progress
from ecs_physics.kernel.targets import SHIPPED, Target
from ecs_physics.precompile import all_kernels
from ecs_physics.validation.checks import BadValueError

VARIABLE = "ECS_PHYSICS_PRECOMPILE"
_PRINT_KEYS = "from ecs_physics.precompile import all_kernels; print(*(kernel.key for kernel in all_kernels()))"
Keys = dict[Kernel[...], str]


def chosen_targets() -> list[Target]:
    """`host`, the default, is every tier of this system and architecture."""
    own = [target for target in SHIPPED if target.triple == host.TARGET.triple] or [host.RUNNABLE[-1]]
    groups = {"host": own, "all": list(SHIPPED)} | {target.name: [target] for target in SHIPPED}
    names = (os.environ.get(VARIABLE) or "host").replace(",", " ").split()
    if unknown := [name for name in names if name not in groups]:
        raise BadValueError(f"{VARIABLE} must be some of {', '.join(groups)}, not {unknown[0]!r}")
    return list(dict.fromkeys(target for name in names for target in groups[name]))


def _keys_at(width: int) -> Keys:
    """Layouts are fixed on import, so another width needs another process."""
    with processes.start(_PRINT_KEYS, ECS_PHYSICS_LANES=str(width)) as child:
        return dict(zip(all_kernels(), child.communicate()[0].split(), strict=True))


def _compile_missing(targets: Sequence[Target], keys: dict[int, Keys]) -> None:
    """A kernel without lanes has one key at every width, and Numba then goes through it once for all targets."""
    jobs: dict[int, list[Job]] = defaultdict(list)
    for kernel in all_kernels():
        by_key = defaultdict(list)
        for target in targets:
            key = keys[target.tier.width][kernel]
            if cache.read(kernel.cache_entry(key, target)) is None:
                by_key[key].append(target)
        for alike in by_key.values():
            jobs[min(target.tier.width for target in alike)].append(Job(kernel, alike))
    if jobs:
        with showing_progress(sum(map(len, jobs.values()))) as report:
            for width, some in jobs.items():
                compile_workers.compile_all(some, width, lambda job: report(job.kernel.function.__name__))


def _compiled(kernel: Kernel[...], key: str, target: Target) -> bytes:
    if (code := cache.read(kernel.cache_entry(key, target))) is None:
        raise RuntimeError(f"{kernel.name} could not be compiled for {target.name} into {cache.folder()}")
    return code


def write_archives(targets: Sequence[Target], folder: Path) -> None:
    """One that this package came with is copied."""
    if host.CHECK_BOUNDS:
        raise BadValueError("kernels cannot be precompiled while NUMBA_BOUNDSCHECK is set")
    folder.mkdir(parents=True, exist_ok=True)
    for target in filter(precompiled.kernels_for, targets):
        shutil.copy(precompiled.archive_of(target), folder)
    targets = [target for target in targets if not precompiled.kernels_for(target)]
    keys = {width: _keys_at(width) for width in {target.tier.width for target in targets}}
    _compile_missing(targets, keys)
    for target in targets:
        codes = {kernel.name: _compiled(kernel, key, target) for kernel, key in keys[target.tier.width].items()}
        precompiled.write_archive(target, codes, folder)


if __name__ == "__main__":
    try:
        write_archives(chosen_targets(), Path(sys.argv[1]))
    except BadValueError as error:
        sys.exit(str(error))
