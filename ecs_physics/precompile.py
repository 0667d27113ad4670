"""Every kernel of the engine, for compiling ahead."""

from ecs_physics.kernel import workers
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.queries import searcher
from ecs_physics.schedule.driver import drive
from ecs_physics.schedule.stage import passes_of
from ecs_physics.systems.pipeline import pipeline


def all_kernels() -> list[Kernel[...]]:
    stepping = [each.kernel for stage in pipeline() for each, _ in passes_of(stage)]
    return list(dict.fromkeys([*searcher.KERNELS, *stepping, drive, *workers.KERNELS]))


def warmup() -> None:
    """Compile every kernel into the cache now, on all cores, so that no scene has to wait for one later."""
    load(all_kernels())
