"""What a stage declares, and how its kernels are run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

from ecs_physics.ecs.state import State, grow_wanted
from ecs_physics.kernel.jit import Kernel


@dataclass(frozen=True)
class Features:
    """What a world has had in it so far. It decides which kernels are compiled."""

    kinds: int = 0  # a bit for each kind of convex shape
    dynamic_kinds: int = 0
    moves: bool = False
    bounces: bool = False
    kinematic: bool = False
    followers: bool = False
    sleeps: bool = False
    areas: bool = False
    movers: bool = False
    joints: bool = False
    characters: bool = False


EVERYTHING = Features(-1, -1, **{field.name: True for field in fields(Features) if field.type is bool})


@dataclass(frozen=True)
class Stage:
    """`reads` and `writes` name members of `State`. Any stage may use `settings`, `clock` and `counts`."""

    name: str
    run: Callable[[State], object]
    has_work: Callable[[State], object]
    kernels: Callable[[Features], Sequence[Kernel[...]]]
    reads: str
    writes: str


def anything_awake(state: State) -> bool:
    return state.awake.count > 1


def run_growing(kernel: Kernel[[State, int]], state: State, stop: int) -> None:
    """Run a kernel that returns how far it got. When it stops for lack of room, grow the tables and carry on."""
    done = 0
    while (done := kernel(state, done)) < stop:
        grow_wanted(state)
