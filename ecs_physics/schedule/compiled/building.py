"""Makes the kernel of a system: the loop over its entities, with the user's function inside."""

import linecache
import logging
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from ecs_physics.ecs.places import row_address_in
from ecs_physics.ecs.state import State
from ecs_physics.ecs.vectors import Quaternion, Vector
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.host import PORTABLE
from ecs_physics.kernel.jit import Kernel, import_compiler
from ecs_physics.kernel.processes import is_frozen
from ecs_physics.kernel.reach import package_digest
from ecs_physics.kernel.tables import address_of, at, scratch
from ecs_physics.kernel.targets import Target
from ecs_physics.schedule.compiled import compiler
from ecs_physics.schedule.compiled.capturing import Capture
from ecs_physics.schedule.compiled.declaring import CONTACT, DT, ENTITY, WORLD
from ecs_physics.schedule.compiled.passes import begin_draft
from ecs_physics.schedule.compiled.pending import PendingView
from ecs_physics.schedule.compiled.primitives import attempt, number_of, view
from ecs_physics.schedule.compiled.rows import GRAIN, Call, Draft, Run, match_of, queue
from ecs_physics.schedule.compiled.views import EntityView, WorldView

log = logging.getLogger("ecs_physics.compile")
Argument = Callable[[State, Call, int], Any]
Loop = Callable[[], Any]
"""Makes a new function, which calls the user's by `attempt`."""
_loaded: dict[str, Kernel[...]] = {}  # by file name, so that all worlds share a system's code
_loaded_for: set[CodeType] = set()
_REACHED_BY_THE_COMPILER = Vector, Quaternion, queue, Draft


def source_line(code: CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    return f'File "{code.co_filename}", line {line}, in {code.co_name}' + (f"\n    {text}" if text else "")


@helper
def _dt(state: State, call: Call, slot: int) -> float:
    return state.settings.dt


@helper
def _world(state: State, call: Call, slot: int) -> WorldView:
    return view(WorldView, call, 0, 0)


@helper
def _entity(state: State, call: Call, slot: int) -> EntityView:
    return view(EntityView, call, slot, state.entities[slot].id)


def _component(cls: Any) -> Argument:
    @helper
    def argument(state: State, call: Call, slot: int) -> Any:
        storage = at(call.run, Run).storages[number_of(cls)]
        stored = row_address_in(storage.rows, storage.index, storage.stride, slot)
        return view(cls, call, slot, call.draft + storage.drafted if storage.drafted else stored)

    return argument


@helper
def _contact(state: State, call: Call, slot: int) -> PendingView:
    return view(PendingView, call, slot, call.side)


def system_loop() -> Any:
    def run_system(state: State, start: int, stop: int, run: Run) -> None:
        call = scratch(Call)
        call.run, call.block = address_of(run), start // GRAIN
        for index in range(start, stop):
            match = match_of(run, index)
            slot = peek(run.slots + 8 * match)
            call.draft = begin_draft(run, match, slot)
            attempt(state, call, slot)
            if at(call.draft, Draft).failure:
                run.failed = True

    return run_system


class _SystemKernel(Kernel[...]):
    target = PORTABLE  # so that one compilation serves every player

    def __init__(self, loop: Loop, capture: Capture, arguments: Sequence[Argument], classes: Sequence[type]) -> None:
        function, all_else = loop(), (package_digest(compiler), _REACHED_BY_THE_COMPILER)
        function.reaches = capture.functions[0], tuple(arguments), capture.shorthands, all_else  # for the key
        super().__init__(function)
        self._capture, self._arguments, self._classes = capture, arguments, classes

    def _object_codes(self, targets: Sequence[Target]) -> list[bytes]:
        name = self._capture.functions[0].__name__
        refusal = (
            f"the system {name!r} was not baked into this program with the constants that it has now; "
            "add it with these very values in a function that is marked with @ep.bake"
            if is_frozen()
            else f"the system {name!r} must be compiled, and Numba is not there"
        )
        pipeline = import_compiler(f"{compiler.__name__}.pipeline", refusal)
        log.info("compiling the system %s", name)
        return list(pipeline.compile_system(self, targets, self._capture, self._arguments, self._classes))


def kernel_for(loop: Loop, capture: Capture, parameters: Sequence[Any], classes: Sequence[type]) -> Kernel[...]:
    """Each parameter is a view's class, or else what `declaring` calls it. It is loaded or compiled now."""
    others: dict[Any, Argument] = {DT: _dt, WORLD: _world, ENTITY: _entity, CONTACT: _contact}
    kernel = _SystemKernel(loop, capture, [others.get(each) or _component(each) for each in parameters], classes)
    if kernel.file_name not in _loaded:
        kernel.ready()
        _loaded[kernel.file_name] = kernel
    _loaded_for.add(capture.functions[0].__code__)
    return _loaded[kernel.file_name]


def loaded_systems() -> set[CodeType]:
    return _loaded_for
