"""Every kernel of the engine, for compiling ahead."""

from ecs_physics.components import loads, scale, soft_storage, wheel_readings
from ecs_physics.components.area import read_occupants
from ecs_physics.components.joint_frames import make_frames, read_joint, read_joint_vector
from ecs_physics.components.mover import aim_mover, command_team, read_pose
from ecs_physics.components.team import follow_teleport
from ecs_physics.components.transform import interpolate_pose
from ecs_physics.components.vehicle import read_vehicle
from ecs_physics.ecs.many_rows import assign_rows, read_rows
from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.kernel import workers
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.queries import searcher
from ecs_physics.queries.blasts import detonate
from ecs_physics.queries.drawing import interpolate_poses
from ecs_physics.queries.readouts import read_out
from ecs_physics.queries.soft_blasts import blow_soft_bodies
from ecs_physics.schedule.compiled import passes
from ecs_physics.schedule.driver import drive
from ecs_physics.schedule.stage import passes_of
from ecs_physics.systems.pipeline import pipeline
from ecs_physics.systems.reshaping import editing


def all_kernels() -> list[Kernel[...]]:
    stepping = [each.kernel for stage in pipeline() for each, _ in passes_of(stage)]
    reading: list[Kernel[...]] = [interpolate_pose, interpolate_poses, read_joint, read_out, read_rows, assign_rows]
    reading += [read_occupants, read_joint_vector, make_frames, read_pose, command_team, aim_mover, follow_teleport]
    return list(
        dict.fromkeys(
            [
                *searcher.KERNELS,
                *reading,
                *stepping,
                drive,
                detonate,
                blow_soft_bodies,
                *workers.KERNELS,
                *HANDLE_KERNELS,
                *loads.KERNELS,
                *scale.KERNELS,
                read_vehicle,
                *wheel_readings.KERNELS,
                *soft_storage.KERNELS,
                *soft_storage.RAY_KERNELS,
                *passes.KERNELS,
                *editing.KERNELS,
            ]
        )
    )


def warmup() -> None:
    """Compile every kernel into the cache now, on all cores, so that no scene has to wait for one later."""
    load(all_kernels())
