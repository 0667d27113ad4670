"""Python's side of a step. It enters the driver, and does what that comes back for.

A step with nothing for Python to do is one call, which Ctrl-C cannot split. Ctrl-C is held back from the moment that
the driver first returns in mid-step.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.interrupts import Interrupts
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.tables import NO_ROOM
from ecs_physics.schedule.assembly import Program
from ecs_physics.schedule.compiled.running import CompiledSystem
from ecs_physics.schedule.driver import (
    BEGIN_STEP,
    BETWEEN_STEPS,
    CALL_PYTHON,
    END_STAGE,
    END_STEP,
    FINISHED,
    FIRST_STAGE,
    NEEDS_PYTHON,
    NEEDS_THREADS,
    NOT_LOADED,
    OUT_OF_BOUNDS,
    Driver,
    drive,
)
from ecs_physics.schedule.features import update_features
from ecs_physics.schedule.probes import STATE, Condition, may_hold, numbers_in
from ecs_physics.schedule.profiler import Profile
from ecs_physics.schedule.quarantine import quarantine_invalid
from ecs_physics.schedule.stage import Pass, Stage, passes_of
from ecs_physics.schedule.timeline import COMPILE, OUTSIDE, SCHEDULER, START_UP
from ecs_physics.schedule.user_systems import UserSystem

System = UserSystem | CompiledSystem
_TO_THE_END = 2**62


@functools.lru_cache(8)
def _demands(stages: tuple[Stage, ...]) -> tuple[list[tuple[Pass, Condition]], Callable[[memoryview], Any]]:
    """Each pass with its guard, and what picks out the state's bytes that decide whether those may hold."""
    passes = [each for stage in stages for each in passes_of(stage)]
    numbers = {each for _, guard in passes for each in numbers_in(guard) if each.path and each.is_standing}
    offsets = {each.offset + byte for each in numbers for byte in range(8) if each.mask >> 8 * byte & 0xFF}
    return passes, operator.itemgetter(*offsets)


def _running_order(listed: list[Stage | System]) -> tuple[list[Stage | System], int]:
    """With no system inside the move, or between it and a stage that leads into it. Also where the move begins."""
    moving = [index for index, each in enumerate(listed) if isinstance(each, Stage) and each.moves]
    first, stop = moving[0], moving[-1] + 1
    last_system = max((index for index in range(first) if not isinstance(listed[index], Stage)), default=0)
    before = sorted(listed[: last_system + 1], key=lambda each: isinstance(each, Stage) and each.leads_into_move)
    move = sorted(listed[first:stop], key=lambda each: not isinstance(each, Stage))
    return [*before, *listed[last_system + 1 : first], *move, *listed[stop:]], first


class Runner:
    def __init__(self, store: Store, profile: Profile, pipeline: Callable[[], tuple[Stage, ...]]) -> None:
        self.order: list[Stage | System] = list(pipeline())
        self.interrupts = Interrupts()
        self.reordered = True
        """Set it after changing `order`. A system that is added begins with the next step."""
        self._store = store
        self._profile = profile
        self._pipeline = pipeline
        self._stages = pipeline()
        self._driver = Driver.allocate()
        self._program = Program()
        self._move = 0  # where in the program the move begins
        self._loaded_for: tuple[int, ...] = ()
        self._compiled: list[CompiledSystem] = []  # those in the program
        self._first_step: int | None = None  # in which the tables grow to the scene's size

    def take_steps(self, world: Any, steps: int) -> None:
        store, driver, timeline = self._store, self._driver, self._profile._timeline
        store.state.clock.steps_left = steps
        status = BETWEEN_STEPS
        try:
            while status != FINISHED:
                if status != BETWEEN_STEPS:
                    self._serve(status, world)
                elif store.rebuilt or self.reordered or world._clip._waiting or self.interrupts.pending:
                    self._prepare_step(world)
                if self._compiled:
                    self._refresh_systems()
                status = drive(store.state, driver, timeline)
        except BaseException:
            if driver.position:
                self._finish_step(world)
            raise

    def _refresh_systems(self) -> None:
        most = 0
        for system in self._compiled:
            if not self.reordered or system in self.order:
                most = max(most, system.refresh())
            else:
                system.retire()
        self._driver.most_calls = most

    def run_outside_step(self, names: Sequence[str]) -> None:
        """Some of the engine's stages, unseen by the clock and the profile."""
        self._profile._note(OUTSIDE)
        self.prepare_kernels()
        self._program, self.reordered = Program(), True
        for name in names:
            self._program.add_stage(next(stage for stage in self._stages if stage.name == name), OUTSIDE)
        self._program.add(CALL_PYTHON)
        self._program.load_into(self._driver)
        try:
            while (status := drive(self._store.state, self._driver, self._profile._timeline)) != NEEDS_PYTHON:
                self._supply(status)
        finally:
            self._abandon_step()

    def _prepare_step(self, world: Any) -> None:
        self.interrupts.deliver()
        if world._clip._waiting:
            self._store.moment += 1
            world._clip._answer_deferred()
            self._profile._note(self._profile._line("deferred_queries"))
        if self._store.rebuilt:
            self.prepare_kernels()
        if self.reordered and not self._driver.position:
            self._assemble()
            self._note_start_up()
        if self._first_step is None:
            self._first_step = self._store.step_count

    def _note_start_up(self) -> None:
        if self._store.stepping:
            self._profile._note(START_UP)

    def prepare_kernels(self) -> None:
        """Compile, all at once, whatever the edits call for. A kernel that is missed here compiles when called."""
        store, state = self._store, self._store.state
        store.adopt_members()
        store.drop_unused_shapes()
        if (stages := self._pipeline()) is not self._stages:  # another kind of constraint has registered
            by_name = {stage.name: stage for stage in stages}
            self.order = [by_name.get(each.name, each) for each in self.order]
            self._stages, self.reordered, self._loaded_for = stages, True, ()
        if state.edited.count:
            update_features(store)
        passes, pick_standing = _demands(self._stages)
        if (standing := pick_standing(state._memory)) != self._loaded_for:
            wanted = [each.kernel for each, guard in passes if not each.kernel.loaded and may_hold(guard, state)]
            self._load([kernel for kernel in (*wanted, drive, *HANDLE_KERNELS) if not kernel.loaded])
            self._loaded_for = standing
            self._note_start_up()
        store.rebuilt = False

    def _load(self, kernels: list[Kernel[...]]) -> None:
        if kernels:
            self._note_start_up()
            self.interrupts.allowing(load, kernels)
            self._profile._note(COMPILE)

    def _assemble(self) -> None:
        self._load([] if drive.loaded else [drive])
        program, line = Program(), self._profile._line
        (order, first), edits = _running_order(self.order), self._stages[0]
        program.add(BEGIN_STEP)
        program.add(END_STAGE, SCHEDULER)
        for index, each in enumerate(order):
            if index == first:
                self._move = len(program)
            if isinstance(each, Stage):
                program.add_stage(each, line(each.name))
            elif isinstance(each, CompiledSystem):
                leads = not any(isinstance(earlier, Stage) for earlier in order[:index])
                program.add_compiled(each, line(each.name), edits if index > first else None, line(edits.name), leads)
            else:
                program.add_system(each, edits if index > first else None, line(edits.name))
        program.add(CALL_PYTHON, source=quarantine_invalid, when=STATE.counts.invalid)
        program.add(END_STEP)
        program.load_into(self._driver)
        self._program, self.reordered = program, False
        self._compiled = [each for each in order if isinstance(each, CompiledSystem)]
        self._driver.most_calls = 0

    def _serve(self, status: int, world: Any) -> None:
        self.interrupts.hold()
        driver, source = self._driver, self._program.sources[self._driver.position]
        if status != NEEDS_PYTHON:
            try:
                self._supply(status)
            except BaseException:
                if driver.position < self._move or status == OUT_OF_BOUNDS:
                    self._abandon_step()
                raise
        elif isinstance(source, UserSystem):
            self._call_system(source, world)
        elif isinstance(source, CompiledSystem):
            self._attend(source, world)
        else:
            source(self._store)
            driver.position += 1
        if self._store.rebuilt or self.reordered or world._clip._waiting or self.interrupts.pending:
            driver.deadline = 0

    def _supply(self, status: int) -> None:
        """Give the driver what it lacks to go on."""
        state, source = self._store.state, self._program.sources[self._driver.position]
        if status == NO_ROOM:
            if source.check_growth:
                source.check_growth(state)
            for table in self._store.tables.values():
                table.reserve(table.wanted)
            if self._store.step_count == self._first_step:
                self._note_start_up()
        elif status == NOT_LOADED:
            if not source.kernel.loaded:
                load([source.kernel])
                self._profile._note(COMPILE)
            self._program.link(self._driver)
            self._note_start_up()
        elif status == NEEDS_THREADS:
            state.workers.start_needed()
            self._note_start_up()
        else:
            raise IndexError(f"{source.kernel.name} went out of bounds, or returned neither 0 nor NO_ROOM")

    def _call_system(self, system: UserSystem, world: Any) -> None:
        """The engine catches up with its edits at once: before the move by starting over, and after it by `edits`."""
        store, driver, position = self._store, self._driver, self._driver.position
        if not self.reordered or system in self.order:
            self._work_for(system, self.interrupts.allowing, system.run, world, lambda: self._profile._note(COMPILE))
        else:
            store.disturbed = False
        if not store.disturbed:
            driver.position += driver.program[position].argument
        elif position > self._move:
            driver.position += 1
        else:
            driver.position, driver.muted_until = FIRST_STAGE, position

    def _attend(self, system: CompiledSystem, world: Any) -> None:
        driver = self._driver
        if system.make_room():
            driver.position -= driver.program[driver.position].argument
            return
        try:
            self._work_for(system, system.finish, world)
        finally:
            system.run.disturbed |= self._store.disturbed
        driver.position += 1

    def _work_for(self, system: System, work: Callable[..., object], *arguments: Any) -> None:
        """If it raises, the step is abandoned, or else after the move finished without any more systems."""
        store, driver, profile = self._store, self._driver, self._profile
        store.moved, store.disturbed = driver.position > self._move, False
        store.moment += 1
        try:
            try:
                work(*arguments)
            finally:
                profile._note(profile._line(system.name))
            if store.rebuilt:
                self.prepare_kernels()
        except BaseException:
            if store.moved:
                driver.position, driver.muted_until = driver.position + 1, _TO_THE_END
                update_features(store)
            else:
                self._abandon_step()
            raise
        finally:
            store.moved = False

    def _abandon_step(self) -> None:
        """Nothing has moved, and all that ran is safe to run again."""
        self._driver.position = self._driver.muted_until = self._store.state.resume_at = 0
        self._store.take_back_loads()
        for table in self._store.tables.values():
            table.wanted = 0  # or what was refused would be granted with the next request

    def _finish_step(self, world: Any) -> None:
        """An exception leaves the world between two steps."""
        self.interrupts.hold()
        self._driver.deadline = 0
        while self._driver.position:
            status = drive(self._store.state, self._driver, self._profile._timeline)
            if self._driver.position:
                self._serve(status, world)
