"""Calls a user's own system with the arrays that it asks for, and takes back what it changed.

It works on copies, which are checked before any is written. So a faulty system cannot corrupt the world, and what
it changes is woken and indexed like any other edit. A body that it gives a NaN or an infinity is quarantined.
"""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.loads import LOAD
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.ecs.arrays import BODY_ARRAYS, SYSTEM_PARAMETERS
from ecs_physics.ecs.state import BODY, WAKE
from ecs_physics.ecs.store import Store
from ecs_physics.queries.bodies import Bodies, Column
from ecs_physics.schedule.quarantine import quarantine
from ecs_physics.validation.checks import BadTypeError, BadValueError, Choice, check_list, show, suggestion

_COLUMNS = {name: column for name, column in vars(Bodies).items() if isinstance(column, Column)}
_LOADS = {"forces": slice(0, 3), "torques": slice(3, 6)}
_WRITABLE = (*_COLUMNS, *_LOADS)
Arguments = dict[str, Any]


def _names(given: Sequence[str] | None, known: Sequence[str], place: str) -> tuple[str, ...]:
    listed = (given,) if isinstance(given, str) else check_list(given or ())
    return tuple(dict.fromkeys(Choice(*known).check(name, place, index) for index, name in enumerate(listed)))


class UserSystem:
    def __init__(
        self,
        function: Callable[..., object],
        name: str,
        reads: Sequence[str] | None,
        writes: Sequence[str] | None,
        registered: Sequence[str],
    ):
        if not callable(function):
            raise BadTypeError(f"a system must be callable, not {show(function)}")
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise BadTypeError(f"the system {name!r} would never run: it must not yield or be async")
        self.function, self.name = function, name
        self.after: str | None = None
        writable = (*_WRITABLE, *registered)
        self.reads = _names(reads, (*BODY_ARRAYS, *registered), "reads")
        self.writes = _names(writes, writable, "writes")
        self.declared = self.reads, None if writes is None else self.writes
        self.positional, self.keywords = self._arguments((*SYSTEM_PARAMETERS, *registered))
        self.arguments = (*self.positional, *self.keywords)
        if writes is None:
            self.writes = tuple(each for each in self.arguments if each in writable and each not in self.reads)
        self._is_uncompiled = hasattr(function, "py_func") and not getattr(function, "signatures", True)

    def _arguments(self, known: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Positional and keyword ones: as its parameters name them, or else what it declared, in order, and `dt`."""
        signature = inspect.signature(self.function)
        parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        names = [each.name for each in parameters if each.default is each.empty or each.name in known]
        arrays = tuple(dict.fromkeys((*self.reads, *self.writes)))
        unknown = next((name for name in names if name not in known), None)
        if unknown is None and set(arrays) <= set(names):
            in_place = [
                each.name == name and each.kind != each.KEYWORD_ONLY
                for each, name in zip(parameters, names, strict=False)
            ]
            count = [*in_place, False].index(False)
            return tuple(names[:count]), tuple(names[count:])
        declared = (*arrays, "dt")
        if arrays or any(each.kind == each.VAR_POSITIONAL for each in parameters):
            with contextlib.suppress(TypeError):
                bound = signature.bind(*declared).arguments
                if all(name == given for name, given in bound.items() if name in known):
                    return declared, ()
        if arrays:
            raise BadValueError(f"the system {self.name!r} must take ({', '.join(declared)}), as it declares")
        is_component = hasattr(signature.parameters[str(unknown)].annotation, "_fields")
        hint = "; to take components, it needs @ep.system" if is_component else suggestion(unknown, known)
        raise BadValueError(f"the system {self.name!r} has the unknown parameter {unknown!r}{hint}")

    def run(self, world: Any, on_compiled: Callable[[], None]) -> None:
        store, given = world._store, {name: self._fetch(world, name) for name in self.arguments}
        rows = (store.body_slots, world.bodies.ids) if self.writes else None
        before = {name: given[name] for name in self.writes}
        given |= {name: array.copy() for name, array in before.items()}
        if self._is_uncompiled:
            dispatcher: Any = self.function
            if len(given) == len(inspect.signature(dispatcher).parameters):
                dispatcher.compile(tuple(map(dispatcher.typeof_pyval, given.values())))
            self._is_uncompiled = False
            on_compiled()
        self.function(*(given[name] for name in self.positional), **{name: given[name] for name in self.keywords})
        if rows is not None:
            self._write_back(store, *rows, given, before)

    @staticmethod
    def _fetch(world: Any, name: str) -> Any:
        if name in _LOADS:
            return np.broadcast_to(0.0, (len(world.bodies), 3))
        if name not in SYSTEM_PARAMETERS:
            return world.arrays[name].values
        if name == "clip":
            return world.clip._searcher.for_compiled_code()
        return world if name == "world" else world._store.dt if name == "dt" else getattr(world.bodies, name)

    def _write_back(
        self, store: Store, slots: NDArray[np.intp], ids: NDArray[np.int64], given: Arguments, before: Arguments
    ) -> None:
        written = [name for name in self.writes if not np.array_equal(given[name], before[name])]
        if not written:
            return
        physical = [name for name in written if name in _WRITABLE]
        broken = np.zeros(len(slots), bool)
        for name in physical:
            broken |= ~np.isfinite(given[name]).all(axis=1)
        subject, changes = f"the system {self.name!r} wrote bad values: bodies", {}
        for name in physical:
            values = given[name]
            values[broken] = before[name][broken]
            if name in _COLUMNS:
                changes[name] = _COLUMNS[name].changes(values, before[name], subject)
            else:
                changes[name] = values.any(axis=1), LOAD.check(values, name, subject=subject, batch=True)
        entities = store.state.entities.data
        has = np.where(entities["id"][slots] == ids, entities["components"][slots], 0)  # it may have despawned some
        for name in (name for name in written if name not in changes):
            changed = (given[name] != before[name]).reshape(len(slots), -1).any(axis=1) & (has != 0)
            store.arrays[name]._by_slot[slots[changed]] = given[name][changed]
        for name, (changed, rows) in changes.items():
            if name in _COLUMNS:
                _COLUMNS[name].write(store, slots, changed & (has & BODY != 0), rows)
            else:
                loaded = changed & (has & RIGID_BODY != 0)
                loads = np.zeros((np.count_nonzero(loaded), 6))
                loads[:, _LOADS[name]] = rows[loaded]
                store.load_once(slots[loaded], loads)
                store.touch(slots[loaded], WAKE)
        if (broken := broken & (has & BODY != 0)).any():
            quarantine(store, slots[broken])
