"""Runs the stages of a step in order, with users' systems among them, and gets their kernels ready in time."""

from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import Any, TypeVar

from ecs_physics.ecs.store import Store
from ecs_physics.ecs.views import WorldView
from ecs_physics.kernel import workers
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.queries.searcher import KERNELS as QUERY_KERNELS
from ecs_physics.schedule.interrupts import Interrupts
from ecs_physics.schedule.profiler import COMPILE, OUTSIDE, OWN_LINES, SCHEDULER, Profile
from ecs_physics.schedule.user_systems import UserSystem
from ecs_physics.systems import edits
from ecs_physics.systems.features import features_after_edits
from ecs_physics.systems.pipeline import STAGES
from ecs_physics.systems.quarantine import quarantine_invalid
from ecs_physics.systems.solver import stage as solver
from ecs_physics.systems.stage import EVERYTHING, Features, Stage
from ecs_physics.tuning import BODIES_FOR_A_THREAD
from ecs_physics.validation.checks import NAME, BadValueError, UnknownNameError, suggestion

S = TypeVar("S", bound=Callable[..., object])


def _kernels_for(features: Features) -> list[Kernel[...]]:
    return [kernel for stage in STAGES for kernel in stage.kernels(features)]


def all_kernels() -> list[Kernel[...]]:
    return list(dict.fromkeys([*QUERY_KERNELS, *_kernels_for(EVERYTHING), *workers.KERNELS]))


def warmup() -> None:
    """Compile every kernel into the cache now, on all cores, so that no scene has to wait for one later."""
    load(all_kernels())


class Scheduler(WorldView):
    """`world.scheduler`: the stages of a step."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._store, self._profile, self._features = store, profile, Features()
        self._loaded_for, self._interrupts = self._features, Interrupts()
        self._set_order(list(STAGES))

    @property
    def stages(self) -> list[str]:
        """The names of all stages, in the order in which they run."""
        return [stage.name for stage, _ in self._order]

    def add(
        self,
        system: S,
        *,
        name: str | None = None,
        after: str | None = None,
        before: str | None = None,
        reads: Sequence[str] | None = None,
        writes: Sequence[str] | None = None,
    ) -> S:
        """Run a Python or Numba function once in every fixed step: `after` or `before` a stage, or else at the start.

        Its parameters name what it gets: `dt` (seconds), `world`, or arrays with the rows of `world.bodies`: `ids`,
        `masses`, `sleeping`, `positions`, `rotations`, `linear_velocities`, `angular_velocities`, `forces`, `torques`.
        It may change the last six in place, unless they are in `reads` or left out of a given `writes`. The same goes
        for each array from `world.register_array`.
        """
        name = NAME.check(getattr(system, "__name__", type(system).__name__) if name is None else name, "name")
        if name in self.stages or name in OWN_LINES:
            raise BadValueError(f"the stage name {name!r} is taken; give another as `name`")
        if after is not None and before is not None:
            raise BadValueError("give `after` or `before`, not both")
        stages = [stage for stage, _ in self._order]
        if after is None:
            position = self._position(edits.STAGE.name if before is None else before)
        else:
            first = self._position(after)
            position = first + 1
            for stage in stages[position:]:  # those added after the same stage keep their turn
                if isinstance(stage, Stage):
                    break
                if stage.after in self.stages[first:position]:
                    position = self._position(stage.name) + 1
        added = UserSystem(system, name, reads, writes, tuple(self._store.arrays))
        added.after = after
        stages.insert(position, added)
        self._set_order(stages)
        return system

    def remove(self, name: str) -> None:
        """Take out a system that was added."""
        stages = [stage for stage, _ in self._order]
        if isinstance(stages.pop(self._position(name)), Stage):
            raise BadValueError(f"{name!r} is one of the engine's own stages")
        self._set_order(stages)

    def _position(self, name: str) -> int:
        if name not in self.stages:
            raise UnknownNameError(f"no stage is named {name!r}{suggestion(name, self.stages)}")
        return self.stages.index(name)

    def _set_order(self, stages: list[Stage | UserSystem]) -> None:
        self._order = [(stage, self._profile._line(stage.name)) for stage in stages]
        self._profile._order = self.stages

    def _prepare_kernels(self) -> None:
        """Compile, all at once, whatever the edits call for. A kernel that is missed here compiles when called."""
        store = self._store
        features = features_after_edits(store, self._features)
        if features != self._loaded_for:
            self._profile._note(SCHEDULER)
            if missing := [kernel for kernel in _kernels_for(features) if not kernel.loaded]:
                self._interrupts.allowing(load, missing)
                self._profile._note(COMPILE)
        self._features = features
        self._loaded_for = features
        store.rebuilt = False

    def _resume(self, features: Features) -> None:
        """After a restore."""
        self._features = features
        self._store.rebuilt = features != self._loaded_for or self._store.state.edited.count > 0

    def _systems(self) -> list[dict[str, Any]]:
        """The arguments of `add` for each user's system, in an order that puts each back in its place."""
        systems: list[dict[str, Any]] = []
        for position, (stage, _) in enumerate(self._order):
            if isinstance(stage, UserSystem):
                before = next((later.name for later, _ in self._order[position:] if isinstance(later, Stage)), None)
                place = {"before": before} if before else {"after": self.stages[position - 1]}
                reads, writes = stage.declared
                systems.append({"system": stage.function, "name": stage.name, "reads": reads, "writes": writes} | place)
        return systems

    def _step(self, world: Any) -> None:
        store = self._store
        order = self._order
        notes = self._profile._notes
        state = store.state
        position = 0
        solved = False
        if store.rebuilt:
            self._prepare_kernels()
        state.workers.resize(state.awake.count + state.edited.count, BODIES_FOR_A_THREAD)
        self._profile._note(SCHEDULER)
        try:
            for position, (stage, line) in enumerate(order):
                if isinstance(stage, UserSystem):
                    try:
                        self._interrupts.allowing(stage.run, world, lambda: self._profile._note(COMPILE))
                    finally:
                        self._profile._note(line)
                    if store.rebuilt:
                        self._prepare_kernels()
                    if state.edited.count:  # the stages before the solver are safe to run again; after it, the first
                        self._run_own([each for each in order[:position] if not solved or each[0] is edits.STAGE])
                elif stage.has_work(state):
                    stage.run(state)
                    notes += line, perf_counter_ns()
                solved = solved or stage is solver.STAGE
        except BaseException:
            if solved:  # the bodies have moved, so finish the step
                self._run_own([(edits.STAGE, SCHEDULER), *order[position:]])
            raise
        finally:
            if state.counts.invalid:
                quarantine_invalid(store)
            state.clock.step_count += solved
        self._profile._end_step()

    def _run_outside_step(self, stages: Sequence[Stage]) -> None:
        self._profile._note(OUTSIDE)
        self._run_own([(stage, OUTSIDE) for stage in stages])

    def _run_own(self, order: Sequence[tuple[Stage | UserSystem, int]]) -> None:
        if self._store.rebuilt:
            self._prepare_kernels()
        for stage, line in order:
            if isinstance(stage, Stage) and stage.has_work(self._store.state):
                stage.run(self._store.state)
                self._profile._note(line)
