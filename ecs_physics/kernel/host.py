"""What this machine's processor offers, and the switches that change generated code."""

import functools
import os

import llvmlite
from llvmlite import binding

_NUMBA_SWITCHES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "NUMBA_OPT")


@functools.cache
def _features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on some systems
        return ""


def width_for(features: str) -> int:
    """As many float32 as fill a register: of AVX-512, of AVX2, or else of SSE or NEON."""
    offered = features.split(",")
    return 16 if "+avx512vl" in offered else 8 if "+avx2" in offered else 4


def _lane_width() -> int:
    chosen = os.environ.get("ECS_PHYSICS_LANES")
    if not chosen:
        generic = os.environ.get("NUMBA_CPU_NAME") == "generic"
        return width_for(os.environ.get("NUMBA_CPU_FEATURES", "" if generic else _features()))
    if chosen not in ("4", "8", "16"):
        raise ValueError(f"ECS_PHYSICS_LANES must be 4, 8 or 16, not {chosen!r}")
    return int(chosen)


WIDTH = _lane_width()
"""How many constraints the solver works on at once. Results do not depend on it."""

CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")


@functools.cache
def fingerprint() -> str:
    """Everything besides source code that shapes a kernel's machine code."""
    switches = [os.environ.get(name) for name in _NUMBA_SWITCHES]
    processor = binding.get_process_triple(), binding.get_host_cpu_name(), _features()
    return repr((processor, switches, WIDTH, CHECK_BOUNDS, llvmlite.__version__))


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
