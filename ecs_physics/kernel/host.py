"""What this machine's processor offers, and the switches that change generated code.

Kernels are compiled for a named tier, not for one model of processor, so a cache serves every machine of its tier.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass

import llvmlite
from llvmlite import binding


@dataclass(frozen=True)
class Tier:
    name: str
    llvm_cpu: str
    width: int  # as many float32 as fill a register
    adds: str = ""  # the features that it needs beyond those of the tier before, as LLVM names them


X86_TIERS = (  # the levels of the x86-64 psABI
    Tier("x86-64", "x86-64", 4),
    Tier("x86-64-v2", "x86-64-v2", 4, "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"),
    Tier("x86-64-v3", "x86-64-v3", 8, "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
    Tier("x86-64-v4", "x86-64-v4", 16, "avx512bw avx512cd avx512dq avx512f avx512vl"),
)
TRIPLE = str(binding.get_process_triple())


def tiers_for(triple: str, features: Collection[str]) -> list[Tier]:
    """Those that a processor runs, with the best last."""
    architecture = triple.partition("-")[0]
    if architecture != "x86_64":
        return [Tier("arm64" if architecture == "aarch64" else architecture, "", 4)]
    tiers = []
    for tier in X86_TIERS:
        if not all(feature in features for feature in tier.adds.split()):
            break
        tiers.append(tier)
    return tiers


def _features() -> list[str]:
    if os.environ.get("NUMBA_CPU_NAME") == "generic":  # Numba's own switch for portable code
        return []
    try:
        return [name for name, present in binding.get_host_cpu_features().items() if present]
    except RuntimeError:  # LLVM cannot tell on some systems
        return []


def _tier() -> Tier:
    tiers = {tier.name: tier for tier in tiers_for(TRIPLE, _features())}
    chosen = os.environ.get("ECS_PHYSICS_TIER") or list(tiers)[-1]
    if chosen not in tiers:
        raise ValueError(f"ECS_PHYSICS_TIER must be one that this processor runs ({', '.join(tiers)}), not {chosen!r}")
    return tiers[chosen]


def _lane_width() -> int:
    chosen = os.environ.get("ECS_PHYSICS_LANES") or str(TIER.width)
    if chosen not in ("4", "8", "16"):
        raise ValueError(f"ECS_PHYSICS_LANES must be 4, 8 or 16, not {chosen!r}")
    return int(chosen)


TIER = _tier()
WIDTH = _lane_width()
"""How many constraints the solver works on at once. Results do not depend on it."""
CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
FINGERPRINT = repr((TRIPLE.rstrip("0123456789."), TIER.name, CHECK_BOUNDS, llvmlite.__version__))
"""All that shapes a kernel's machine code besides what the kernel reaches. Of the system, its version is left out."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
