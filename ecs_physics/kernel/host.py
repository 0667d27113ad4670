"""What this machine's processor offers, and the switches that change generated code."""

import os
from collections.abc import Mapping

import llvmlite
from llvmlite import binding

from ecs_physics.kernel.precompiled import kernels_for
from ecs_physics.kernel.processes import is_frozen
from ecs_physics.kernel.targets import Target, targets_for

TRIPLE = str(binding.get_process_triple())
_SWITCHES: Mapping[str, str] = {} if is_frozen() else os.environ  # a player's machine has no compiler to obey them


def _features() -> list[str]:
    if _SWITCHES.get("NUMBA_CPU_NAME") == "generic":  # Numba's own switch for portable code
        return []
    try:
        return [name for name, present in binding.get_host_cpu_features().items() if present]
    except RuntimeError:  # LLVM cannot tell on some systems
        return []


def _target() -> Target:
    """The best that came precompiled, or else the best."""
    tiers = {target.tier.name: target for target in RUNNABLE}
    if not (chosen := _SWITCHES.get("ECS_PHYSICS_TIER")):
        return next(filter(kernels_for, reversed(RUNNABLE)), RUNNABLE[-1])
    if chosen not in tiers:
        raise ValueError(f"ECS_PHYSICS_TIER must be one that this processor runs ({', '.join(tiers)}), not {chosen!r}")
    return tiers[chosen]


def _lane_width() -> int:
    chosen = _SWITCHES.get("ECS_PHYSICS_LANES") or str(TARGET.tier.width)
    if chosen not in ("4", "8", "16"):
        raise ValueError(f"ECS_PHYSICS_LANES must be 4, 8 or 16, not {chosen!r}")
    return int(chosen)


RUNNABLE = targets_for(TRIPLE, _features())
TARGET = _target()
PORTABLE = RUNNABLE[:2][-1]
"""For code without lanes, which gains little from a higher tier: x86-64-v2, which every player's machine runs."""
WIDTH = _lane_width()
"""How many constraints the solver works on at once. Results do not depend on it."""
CHECK_BOUNDS = _SWITCHES.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
PRECOMPILED = kernels_for(TARGET) if TARGET.tier.width == WIDTH and not CHECK_BOUNDS else {}
FINGERPRINT = repr((CHECK_BOUNDS, llvmlite.__version__))
"""All that shapes a kernel's machine code besides its target and what it reaches."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
