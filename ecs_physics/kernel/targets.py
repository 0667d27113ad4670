"""What machine code is made for: a system, and a named tier of processors, so that it serves every machine of both."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Tier:
    name: str
    llvm_cpu: str
    width: int  # as many float32 as fill a register
    adds: str = ""  # the features that it needs beyond those of the tier before, as LLVM names them


@dataclass(frozen=True)
class Target:
    system: str
    triple: str
    tier: Tier

    @property
    def name(self) -> str:
        return f"{self.system}-{self.tier.name}"


X86_TIERS = (  # the levels of the x86-64 psABI
    Tier("x86-64", "x86-64", 4),
    Tier("x86-64-v2", "x86-64-v2", 4, "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"),
    Tier("x86-64-v3", "x86-64-v3", 8, "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
    Tier("x86-64-v4", "x86-64-v4", 16, "avx512bw avx512cd avx512dq avx512f avx512vl"),
)
ARM64 = Tier("arm64", "", 4)
SHIPPED = (  # NumPy itself needs x86-64-v2
    *(Target("linux", "x86_64-unknown-linux-gnu", tier) for tier in X86_TIERS[1:]),
    *(Target("windows", "x86_64-pc-windows-msvc-elf", tier) for tier in X86_TIERS[1:]),  # LLVM's JIT links no COFF
    Target("linux", "aarch64-unknown-linux-gnu", ARM64),
    Target("macos", "arm64-apple-darwin20", ARM64),
)
"""Those that can be compiled for from any machine."""
_SYSTEMS = {"linux": "linux", "windows": "windows", "apple": "macos"}


def _tiers_for(architecture: str, features: Collection[str]) -> list[Tier]:
    if architecture != "x86_64":
        return [ARM64 if architecture in ("aarch64", "arm64") else Tier(architecture, "", 4)]
    tiers = []
    for tier in X86_TIERS:
        if not all(feature in features for feature in tier.adds.split()):
            break
        tiers.append(tier)
    return tiers


def targets_for(triple: str, features: Collection[str]) -> list[Target]:
    """Those that a machine runs, with the best last."""
    architecture, _, named, *_ = parts = triple.split("-")
    system = next((_SYSTEMS[part] for part in parts if part in _SYSTEMS), named.rstrip("0123456789."))
    shipped = {target.tier: target for target in SHIPPED if target.system == system}
    triple += "-elf" if system == "windows" else ""
    return [shipped.get(tier) or Target(system, triple, tier) for tier in _tiers_for(architecture, features)]
