"""Where one world keeps its users' components: a sparse set for each class that it has met."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.user_classes import UserComponent, check_fits
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.sparse import Sparse, new_sparse
from ecs_physics.kernel.tables import layout_of
from ecs_physics.validation.checks import BadTypeError, BadValueError, show

Classes = tuple[type[Component], ...]


def user_classes(given: Any) -> list[type[UserComponent]]:
    """Check an argument `components`."""
    if isinstance(given, type | str) or not isinstance(given, Iterable):
        raise BadTypeError(f"must be a list of classes, not {show(given)}", "components")
    classes: list[Any] = []
    for index, cls in enumerate(given):
        if not (isinstance(cls, type) and issubclass(cls, Component) and hasattr(cls, "_class")):
            raise BadTypeError(f"must be a class under @ep.component, not {show(cls)}", "components", index)
        classes += [cls._class] * cls._is_users
    return classes


def default_rows(cls: type[UserComponent], count: int) -> NDArray[Any]:
    rows = np.zeros(count, layout_of(cls._row).dtype)
    for spec in cls._specs:
        if spec.default is not None:
            rows[spec.name] = spec.default
    return rows


def converted_rows(rows: NDArray[Any], cls: type[UserComponent]) -> NDArray[Any]:
    """The rows of a sparse set, in the layout of a class that has at least their fields."""
    result = np.zeros(len(rows), layout_of(cls._row).dtype)
    result[1:] = default_rows(cls, 1)
    for name in rows.dtype.names or ():
        result[name] = rows[name]
    return result


class UserTables(dict[type[Component], Sparse[Any]]):
    """Looking a class up binds it."""

    def __init__(self, host: Any) -> None:
        self._host = host
        self.by_key: dict[str, type[UserComponent]] = {}
        self.held: dict[int, Classes] = {}
        """For each slot that has any, its classes. So no entity pays for the classes that it lacks."""
        self._retired: list[Sparse[Any]] = []  # of stand-ins; a kernel may still know the address of one

    def __missing__(self, cls: Any) -> Sparse[Any]:
        if (known := self.by_key.get(cls._key)) is not None:
            if cls._stands_in or not known._stands_in:
                names = " and ".join(f"{each.__module__}.{each.__qualname__}" for each in (known, cls))
                raise BadValueError(
                    f"a world has one class for the key {cls._key!r}, but this one was given two: {names}"
                )
            if len(self[known].holders):
                check_fits(known._specs, cls)
        self.bind(cls)
        return self[cls]

    @uninterrupted
    def bind(self, cls: type[UserComponent], *, keep_rows: bool = True) -> None:
        """In place of any stand-in with its key, whose entities it takes over: at defaults, unless `keep_rows`."""
        host, known = self._host, self.by_key.get(cls._key)
        table = self[cls] = new_sparse(cls._row, len(host.state.entities.data))
        host._per_slot.append(table.index)
        self.by_key[cls._key] = cls
        if known is None:
            return
        old = self.pop(known)
        self._retired.append(old)
        if len(old.holders):
            table.replace(converted_rows(old.rows.used if keep_rows else old.slots.used, cls), old.slots.used)
        slots = old.holders.tolist()
        ids = host.state.entities.get("id", slots).tolist()
        for slot in slots:
            self.held[slot] = tuple(cls if each is known else each for each in self.held[slot])
        self[known] = old  # a handle that cannot change its class reads its last values
        for entity in filter(None, map(host.handles.get, ids)):
            if known in entity._handles and _recast(entity._handles[known], cls):
                entity._handles[cls] = entity._handles.pop(known)
            host.release(entity, known)
        del self[known]
        for field in known._fields.values():
            host.places.pop(field, None)
            host.places._rows.pop(field, None)
        old.replace(old.rows.used[:1], old.slots.used[:1])
        host.note_change(ids)

    def indices(self) -> list[Any]:
        return [table.index for table in (*self.values(), *self._retired)]

    def gain(self, slots: Iterable[int], cls: type[Component]) -> None:
        held, one = self.held, (cls,)
        for slot in slots:
            held[slot] = held.get(slot, ()) + one

    def lose(self, slots: Iterable[int], cls: type[Component]) -> None:
        held = self.held
        for slot in slots:
            if len(classes := held.pop(slot)) > 1:
                held[slot] = tuple([each for each in classes if each is not cls])


def _recast(handle: Component, cls: type[Component]) -> bool:
    with contextlib.suppress(TypeError):  # the class has a base with a `__dict__`
        handle.__class__ = cls
    return type(handle) is cls
