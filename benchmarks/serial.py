"""The share of a step that no second thread can take, which bounds what more cores can give.

    python -m benchmarks.serial [scene ...]

It runs on one thread, and reads the clock around each pass that threads would share.
"""

import sys

from benchmarks.engines import Ours
from benchmarks.scenes import SCENES
from ecs_physics import World
from ecs_physics.schedule import assembly
from ecs_physics.schedule.driver import END_STAGE
from ecs_physics.schedule.stage import Pass

CORES = 8
LINES = "serial", "shared"


def add_lines(world):
    return [world.profile._line(name) for name in LINES]


def note_shared_passes():
    """Before any world has stepped. The lines get the same numbers in every world."""
    plain, (serial, shared) = assembly._assemble, add_lines(World())

    def noted(operation):
        if isinstance(operation, Pass) and operation.grain:
            return [assembly.Step(END_STAGE, serial), *plain(operation), assembly.Step(END_STAGE, shared)]
        return plain(operation)

    assembly._assemble = noted


def serial_share(scene, untimed, timed):
    for _ in range(2):  # the first run absorbs compilation
        world = Ours(scene, 1).world
        add_lines(world)
        world.step(untimed)
        world.profile.reset()
        for _ in range(timed):
            world.step()
    shared = world.profile.systems.get("shared")
    return 1 - shared.total / world.profile.total if shared else 1.0


if __name__ == "__main__":
    note_shared_passes()
    for name in sys.argv[1:] or SCENES:
        share = serial_share(*SCENES[name]())
        gain = 1 / (share + (1 - share) / CORES)
        print(f"{name:11} serial {share:5.1%}  at best {gain:.1f} times as fast on {CORES} cores", flush=True)
