"""One compiled system in one world: what it runs for, and what it leaves to Python."""

import ctypes
import json
import math
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import loads
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.registry import COMPONENTS
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import address_of, grow_wanted
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.index import index_bodies, index_strays
from ecs_physics.queries.rays import cast_ray
from ecs_physics.queries.readouts import READOUTS, read_out
from ecs_physics.queries.shapes import cast_shape, find_touches, sweep_shape
from ecs_physics.schedule.compiled import passes
from ecs_physics.schedule.compiled.building import Loop, kernel_for, source_line, system_loop
from ecs_physics.schedule.compiled.capturing import Capture, NumberedError
from ecs_physics.schedule.compiled.declaring import Declaration
from ecs_physics.schedule.compiled.fields import rows_of, view_class, written_fields
from ecs_physics.schedule.compiled.lookup import update_lookup
from ecs_physics.schedule.compiled.methods import own_members
from ecs_physics.schedule.compiled.rows import CALL, GRAIN, Command, Draft, Run
from ecs_physics.schedule.compiled.views import shorthand
from ecs_physics.schedule.probes import STATE, Probe, probe_of
from ecs_physics.schedule.quarantine import quarantine
from ecs_physics.schedule.stage import Operation, Pass
from ecs_physics.validation.checks import InputError

_NO_ENTITY = np.zeros(1, np.int64)  # the one match of a system that runs once


class CompiledSystem:
    is_rule = False
    _loop: Loop = staticmethod(system_loop)

    def __init__(self, function: Any, declaration: Declaration, name: str, store: Store) -> None:
        self.function, self.declaration, self.name = function, declaration, name
        self.after: str | None = None
        self.declared = None, None  # the `reads` and `writes` of `Scheduler.add`
        self.classes: list[type[Component]] = []
        """All that it names. A class's place here is its storage's."""
        self._store, self._views = store, dict[tuple[type[Component], bool], Any]()
        self._capture = Capture(function, self._view)
        parameters = list(map(self._parameter, declaration.parameters))
        self._add_own_members()
        named_keys = [cls for cls in COMPONENTS if cls._key in self._capture.names]
        self._capture.shorthands = {cls._key: shorthand(self._view(cls)) for cls in named_keys}
        self._check_names(self._capture.names)
        self._capture.is_rule = self.is_rule
        self._kernel = kernel_for(self._loop, self._capture, parameters, self.classes)

        names = self._capture.names
        self.reads_events = "events" in names
        self._sweeps, self._casts = "translation" in names, bool({"translation", "raycast"} & names)
        named = [(cls, name) for cls in self.classes for name in sorted(names)]
        self._reads_out = any(each in READOUTS for each in named)
        is_reference = (isinstance(cls._fields.get(name), Reference) or name == "ground" for cls, name in named)
        self._looks_up = self.reads_events or any(is_reference)
        needed: list[Kernel[...]] = [*passes.KERNELS, *HANDLE_KERNELS, store.derive, *[read_out] * self._reads_out]
        needed += [index_bodies, index_strays] * self._casts + [cast_ray] * ("raycast" in names)
        load(needed + [find_touches, cast_shape, sweep_shape] * self._sweeps)

        self._written: list[tuple[type[Component], Field[Any]]] = []
        self._revision = -1
        self._matches = None
        if declaration.is_for_each_entity:
            self._matches = store.matches(declaration.having, declaration.without)
        self.run = self._new_run()
        self._run_for(_NO_ENTITY, _NO_ENTITY)
        self.probe: Probe = probe_of(self.run, store.state)

    def _check_names(self, names: set[str]) -> None:
        """May refuse what the code names."""

    def _view(self, cls: type[Component], writable: bool = False) -> Any:
        if cls not in self.classes:
            self._store.adopt_members()
            self.classes.append(cls)
        if (cls, writable) not in self._views:
            self._views[cls, writable] = view_class(self._store, cls, self.classes.index(cls), writable)
        return self._views[cls, writable]

    def _parameter(self, given: type[Component] | str) -> Any:
        return given if isinstance(given, str) else self._view(given, given in self.declaration.writes)

    def _add_own_members(self) -> None:
        """Each that the code names may name more."""
        done: set[tuple[Any, str]] = set()
        while wanted := [
            (key, name) for key in self._views for name in sorted(self._capture.names) if (key, name) not in done
        ]:
            done.update(wanted)
            for (cls, writable), name in wanted:
                for member in own_members(self._capture, cls, name, writable) if cls._is_users else ():
                    setattr(self._views[cls, writable], *member)

    def _new_run(self) -> Run:
        store, run = self._store, Run.allocate()
        run.state = run.entries.state = store.address
        run.log, run.read_out, run.entries.cast_ray = store.log_address, read_out.address, cast_ray.address
        run.entries.find_touches, run.entries.cast_shape = find_touches.address, cast_shape.address
        run.entries.sweep_shape = sweep_shape.address
        run.awake_only, run.reads_events, run.touches_each = self.declaration.awake, self.reads_events, 16
        grow_wanted(run)  # which gives each table its memory
        run.newest_event.data[:] = 0
        run.shapes.reserve(len(self._capture.shapes))
        run.storages.reserve(len(self.classes))
        run.storages.count, size = len(self.classes), passes.DRAFT_HEAD
        for number, cls in enumerate(self.classes):
            storage, rows, entry = cls._storage(store), rows_of(store, cls), run.storages[number]
            entry.rows, entry.stride, entry.bit = address_of(rows), rows.data.dtype.itemsize, cls._bit
            entry.index = address_of(storage.index) if isinstance(storage, Sparse) else 0
            entry.drafted = size if cls in self.declaration.writes else 0
            entry.is_own = cls._is_users
            if entry.drafted:
                size += entry.stride + -entry.stride % 8
                for field in () if entry.is_own else written_fields(store, cls):
                    if field.name in self._capture.names and (place := store.places.row(field)):
                        run.written.extend(
                            np.array([(address_of(place), entry.drafted + place.offset)], run.written.data.dtype)
                        )
                        self._written.append((cls, field))
        run.draft_size = size
        return run

    def operations(self, moved: bool) -> list[Operation]:
        """For its place before or after the move."""
        self.run.when, argument = loads.AFTER_MOVE if moved else loads.BEFORE_MOVE, address_of(self.run)
        needs_bodies = self._casts or self._reads_out or {"apply_force", "apply_impulse"} & self._capture.names
        deriving = Pass(self._store.derive, when=STATE.underived.count)
        preparing = [deriving] if needs_bodies else []
        if self._casts:
            preparing += [Pass(index_bodies, when=STATE.unindexed.count), *[Pass(index_strays)] * moved]
        return [*preparing, *self._calling(argument)]

    def _calling(self, argument: int) -> list[Operation]:
        return [
            Pass(passes.begin_system, argument=argument),
            Pass(self._kernel, (0, self.probe.count), GRAIN, argument=argument),
            Pass(passes.commit_system, argument=argument),
        ]

    def refresh(self) -> int:
        """Before the driver is entered, as Python may have changed who matches. Returns about how many it runs for."""
        store, run = self._store, self.run
        if self._revision != store.revision:
            if self._matches is not None and self._matches.current().ids is not self._ids:
                self._run_for(self._matches.ids, self._matches.slots)
            if self._looks_up:
                update_lookup(store, run, self._revision)
            self._revision = store.revision
        for number, shape in enumerate(self._capture.shapes if self._sweeps else ()):
            run.shapes[number] = store.library.borrow(shape)  # which a restore may move, and a query free
        return run.count if self.declaration.awake else len(self._ids)

    @uninterrupted
    def _run_for(self, ids: NDArray[np.int64], slots: NDArray[np.int64]) -> None:
        self._ids, self._slots = ids, slots
        self.run.ids, self.run.slots, self.run.matches = ids.ctypes.data, slots.ctypes.data, len(ids)
        self._reserve()

    def _reserve(self) -> None:
        run = self.run
        run.drafts.reserve(run.matches * run.draft_size // 8)
        run.chosen.reserve(run.matches * run.awake_only + 1)
        run.touches.reserve((run.matches // GRAIN + 1) * run.touches_each * self._sweeps)

    def retire(self) -> None:
        """It was removed, and the running step may still come to it."""
        self.run.matches = 0

    def make_room(self) -> bool:
        """Returns whether it lacked any, and must run again."""
        run = self.run
        if run.repeat:
            known = run.newest_event.capacity
            run.touches_each *= 4 if run.cramped else 1
            self._reserve()
            grow_wanted(run)
            grow_wanted(self._store.loads_before)
            run.newest_event.data[known:] = 0
        return run.repeat

    def finish(self, world: Any) -> None:
        """Raise what a call has raised, or else do what only Python can."""
        store, run = self._store, self.run
        if run.failed:
            self._raise_first()
        store.rebuilt |= run.rebuilt
        ids, slots, leftovers = self._ids, self._slots, run.leftovers.used.tolist()
        if invalid := [match for match, written, command in leftovers if not (written or command)]:
            if not self.declaration.is_for_each_entity:
                raise ValueError(f"the system {self.name!r} gave a force or an impulse that is not finite")
            quarantine(store, slots[invalid])
        refusals = []  # the rows are committed, so one bad call must not cost the other entities theirs
        for match, written, command in leftovers:
            try:
                if written:
                    cls, field = self._written[written - 1]
                    self._assign(match, cls, field, run.written[written - 1].drafted)
                elif command and run.commands[command].kind != CALL:
                    self._load(run.commands[command])
                elif command:
                    self._call(world, ids.item(match), command)
            except Exception as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _draft(self, match: int) -> Draft:
        return Draft(self.run.drafts._items, match * self.run.draft_size)

    def _whose(self, identity: int) -> str:
        label = f" for {self._store.entity(identity)!r}" if identity in self._store.slots else ""
        return f"the system {self.name!r} failed{label}"

    def _raise_first(self) -> None:
        run = self.run
        calls = run.chosen.used.tolist() if run.awake_only else range(run.count)
        match = next(match for match in calls if self._draft(match).failure)
        draft = self._draft(match)
        pickled, size = (ctypes.c_void_p.from_address(draft.exception), ctypes.c_int.from_address(draft.exception + 8))
        cls, arguments, _ = pickle.loads(ctypes.string_at(pickled, size.value))  # as Numba has put it in the code
        if cls is NumberedError:
            cls, arguments = self._capture.exceptions[arguments[0]], arguments[1]
        cause = " ".join(map(str, arguments or ())) or cls.__name__
        if cause.startswith("expected ") and cause.endswith("got None"):
            cause = "it used a value that is None"
        where = source_line(*self._capture.place_of(max(draft.failure, 2)))
        raise cls(f"{self._whose(self._ids.item(match))}: {cause}\n  {where}")

    def _assign(self, match: int, cls: type[Component], field: Field[Any], offset: int) -> None:
        store, identity = self._store, self._ids.item(match)
        column = field.column_in(rows_of(store, cls).data.dtype)[0]
        stored = np.frombuffer(self.run.drafts._items, column, 1, match * self.run.draft_size + offset)[0]
        try:
            value = field.decode(store, stored)
            setattr(store.entity(identity)._component(cls), field.name, value)
        except InputError as error:
            error.cause += f" ({self._whose(identity)})"
            raise

    def _load(self, command: Command) -> None:
        store, point = self._store, None if math.isnan(command.point.x) else flatten(command.point)
        if command.target in store.slots and store.entity(command.target).rigid_body:
            loads.apply(store, store.slots[command.target], command.kind, flatten(command.vector), point)

    def _call(self, world: Any, caller: int, command: int) -> None:
        """An entity that is gone by now is left alone, so two calls may despawn the same one."""
        commands = self.run.commands
        site, receiver, name, arguments, keywords = json.loads(ctypes.string_at(commands[command].target))

        def numbers(index: int = command) -> Iterator[int]:
            while index := commands[index].next:
                yield commands[index].target

        words = numbers()
        try:
            target = world if receiver == "world" else self._decode(receiver, words)
            given = [self._decode(each, words) for each in arguments]
            named = {key: self._decode(each, words) for key, each in keywords.items()}
            if target is None or (name == "despawn" and given == [None]):
                return
            if name.startswith("_set_"):
                setattr(target, name.removeprefix("_set_"), *given)
            elif name != "remove" or target.get(*given, **named):
                cls = target._class if isinstance(target, Component) else type(target)  # as if it were compiled in
                getattr(cls, name)(target, *given, **named)
        except InputError as error:
            error.cause += f" ({self._whose(caller)})\n  {source_line(*self._capture.place_of(site))}"
            raise
        except Exception as error:
            error.add_note(f"{self._whose(caller)}\n  {source_line(*self._capture.place_of(site))}")
            raise

    def _decode(self, form: list[Any], words: Iterator[int]) -> Any:
        """The inverse of `compiler.deferring`."""
        store, (kind, *rest) = self._store, form
        if kind == "constant":
            return rest[0]
        if kind == "tuple":
            return tuple(self._decode(each, words) for each in rest)
        if kind == "class":
            return self.classes[rest[0]]
        if kind == "new":
            return self.classes[rest[0]](**{name: self._decode(each, words) for name, each in rest[1].items()})
        word = next(words)
        if kind == "text":
            length, width = next(words), next(words)
            return "".join(map(chr, np.frombuffer(ctypes.string_at(word, length * width), f"u{width}")))
        if kind == "optional":
            value = self._decode(rest[0], words) if word else [next(words) for _ in range(rest[1])]
            return value if word else None
        if kind in ("entity", "component"):
            entity = store.entity(word) if word in store.slots else None
            return entity._component(self.classes[rest[0]]) if entity and rest else entity
        if kind in ("named_shape", "shape"):
            return self._capture.shapes[word] if kind == "named_shape" else store.library[word]
        return {"float": np.int64(word).view(np.float64).item(), "int": word, "bool": bool(word)}[kind]
