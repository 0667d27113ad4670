"""Calls a user's own system with the arrays that it asks for, and takes back what it changed.

It works on copies, which are checked before any is written. So a faulty system cannot corrupt the world, and what
it changes is woken and indexed like any other edit.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ecs_physics.bodies import Bodies, Column
from ecs_physics.checks import BadTypeError, BadValueError, Choice, check_list, show, suggestion
from ecs_physics.components.component import RIGID_BODY, WAKE
from ecs_physics.components.rigid_body import LOAD

_COLUMNS = {name: column for name, column in vars(Bodies).items() if isinstance(column, Column)}
_LOADS = {"forces": slice(0, 3), "torques": slice(3, 6)}
_WRITABLE = (*_COLUMNS, *_LOADS)
_ARRAYS = (*_WRITABLE, "ids", "masses", "sleeping")
_KNOWN = (*_ARRAYS, "dt", "world")


def _names(given: Sequence[str] | None, known: Sequence[str], place: str) -> tuple[str, ...]:
    listed = (given,) if isinstance(given, str) else check_list(given or ())
    return tuple(dict.fromkeys(Choice(*known).check(name, place, index) for index, name in enumerate(listed)))


class UserSystem:
    def __init__(
        self, function: Callable[..., object], name: str, reads: Sequence[str] | None, writes: Sequence[str] | None
    ):
        if not callable(function):
            raise BadTypeError(f"a system must be callable, not {show(function)}")
        self.function, self.name = function, name
        self.reads, self.writes = _names(reads, _ARRAYS, "reads"), _names(writes, _WRITABLE, "writes")
        self.arguments = self._arguments()
        if writes is None:
            self.writes = tuple(each for each in self.arguments if each in _WRITABLE and each not in self.reads)
        self._is_uncompiled = hasattr(function, "py_func") and not getattr(function, "signatures", True)

    def _arguments(self) -> tuple[str, ...]:
        """By the names of its parameters where these say it all; else what it declared, in order, and `dt`."""
        signature = inspect.signature(self.function)
        positional = [each for each in signature.parameters.values() if each.kind <= each.VAR_POSITIONAL]
        names = [each.name for each in positional if each.default is each.empty or each.name in _KNOWN]
        declared = (*dict.fromkeys((*self.reads, *self.writes)), "dt")
        by_name = all(name in _KNOWN for name in names) and set(declared[:-1]) <= set(names)
        arguments = tuple(names) if by_name else declared
        try:
            bound = signature.bind(*arguments).arguments
            fits = all(name == given for name, given in bound.items() if name in _KNOWN)
        except TypeError:
            fits = False
        if not fits or (len(arguments) == 1 and not by_name and positional[0].kind != inspect.Parameter.VAR_POSITIONAL):
            unknown = next((name for name in names if name not in _KNOWN), None)
            cause = (
                f"has the unknown parameter {unknown!r}{suggestion(unknown, _KNOWN)}"
                if unknown
                else f"must take {declared}"
            )
            raise BadValueError(f"the system {self.name!r} {cause}")
        return arguments

    def run(self, world: Any, on_compiled: Callable[[], None]) -> None:
        bodies: Bodies = world.bodies
        store, given = bodies._store, {name: self._fetch(world, name) for name in self.arguments}
        slots, before = store.body_slots if self.writes else None, {name: given[name] for name in self.writes}
        given |= {name: array.copy() for name, array in before.items()}
        if self._is_uncompiled:
            dispatcher: Any = self.function
            if len(given) == len(inspect.signature(dispatcher).parameters):
                dispatcher.compile(tuple(map(dispatcher.typeof_pyval, given.values())))
            self._is_uncompiled = False
            on_compiled()
        self.function(*given.values())
        if slots is not None:
            if slots is not store.body_slots:
                raise BadValueError(
                    f"the system {self.name!r} writes arrays, so it cannot also spawn, despawn, add or remove"
                )
            self._write_back(bodies, given, before)

    @staticmethod
    def _fetch(world: Any, name: str) -> Any:
        if name in _LOADS:
            return np.broadcast_to(0.0, (len(world.bodies), 3))
        return world if name == "world" else world.settings.dt if name == "dt" else getattr(world.bodies, name)

    def _write_back(self, bodies: Bodies, given: dict[str, Any], before: dict[str, Any]) -> None:
        store, subject = bodies._store, f"the system {self.name!r} wrote bad values: bodies"
        slots = store.body_slots
        checked = {
            name: _COLUMNS[name].check(store, given[name], subject)
            if name in _COLUMNS
            else LOAD.check(given[name], name, subject=subject, batch=True)
            for name in self.writes
        }
        for name, rows in checked.items():
            if name in _COLUMNS:
                _COLUMNS[name].write(store, slots, rows, before[name])
            else:
                loaded = rows.any(axis=1) & (store.state.entities.data["components"][slots] & RIGID_BODY != 0)
                store.state.forces.data["once"][slots[loaded], _LOADS[name]] += rows[loaded]
                store.touch(slots[loaded], WAKE)
