"""Where one world keeps its users' components: a sparse set for each class that it has met."""

import contextlib
import pkgutil
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import Component, is_component_class
from ecs_physics.ecs.user_classes import UserComponent, check_fits, row_dtype, row_for
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.sparse import Sparse, new_sparse
from ecs_physics.validation.checks import BadTypeError, BadValueError, show

Classes = tuple[type[Component], ...]


def user_classes(given: Any) -> list[type[UserComponent]]:
    """Check an argument `components`."""
    if isinstance(given, type | str) or not isinstance(given, Iterable):
        raise BadTypeError(f"must be a list of classes, not {show(given)}", "components")
    classes: list[Any] = []
    for index, cls in enumerate(given):
        if not is_component_class(cls):
            raise BadTypeError(f"must be a class under @ep.component, not {show(cls)}", "components", index)
        classes += [cls._class] * cls._is_users
    return classes


class CarriedClasses(list[type[UserComponent]]):
    """Those of a world that is being copied. A pickle only names them, so it also opens where they are missing."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return find_classes, ([(cls.__module__, cls.__qualname__, cls._key) for cls in self],)


def find_classes(names: Iterable[tuple[str, str, str]]) -> list[type[UserComponent]]:
    """Stored pickles name this function."""
    classes = []
    for module, name, key in names:
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            cls = pkgutil.resolve_name(f"{module}:{name}")
            classes += [cls] if isinstance(cls, type) and issubclass(cls, UserComponent) and cls._key == key else []
    return classes


def converted_rows(rows: NDArray[Any], cls: type[UserComponent]) -> NDArray[Any]:
    """The rows of a sparse set, in the layout of another class. The fields that they lack are at their defaults."""
    result = np.zeros(len(rows), row_dtype(cls))
    for spec in cls._specs:
        if spec.name in (rows.dtype.names or ()) and rows.dtype[spec.name] == result.dtype[spec.name]:
            result[spec.name] = rows[spec.name]
        elif spec.default is not None:
            result[spec.name][1:] = spec.default
    return result


class UserTables(dict[type[Component], Sparse[Any]]):
    """Looking a class up binds it."""

    def __init__(self, host: Any) -> None:
        self._host = host
        self.by_key: dict[str, type[UserComponent]] = {}
        self.held: dict[int, Classes] = {}
        """For each slot that has any, its classes. So no entity pays for the classes that it lacks."""
        self._retired: dict[type[Component], Sparse[Any]] = {}  # of stand-ins; a kernel may know the address of one

    def __missing__(self, cls: Any) -> Sparse[Any]:
        if (known := self.by_key.get(cls._key)) is not None:
            if cls._stands_in or not known._stands_in:
                names = " and ".join(map(_label, (known, cls)))
                raise BadValueError(
                    f"a world has one class for the key {cls._key!r}, but this one was given two: {names}"
                )
            if len(self[known].holders):
                check_fits(known._specs, cls)
        self.bind(cls)
        return self[cls]

    def meet(self, given: Any) -> None:
        """Bind an argument `components`."""
        for cls in user_classes(given):
            self[cls]

    def in_use(self) -> list[type[UserComponent]]:
        """Those that an entity has, by key. Files and the hash hold no others, so binding one changes neither."""
        return [cls for _, cls in sorted(self.by_key.items()) if self[cls].rows.count > 1]

    @uninterrupted
    def bind(self, cls: type[UserComponent]) -> None:
        """In place of any stand-in with its key, whose entities and handles it takes over."""
        host, known = self._host, self.by_key.get(cls._key)
        if cls in self._retired:
            self[cls] = self._retired.pop(cls)
        else:
            self[cls] = new_sparse(row_for(cls._specs), len(host.state.entities.data))
            host._per_slot.append(self[cls].index)
        self.by_key[cls._key] = cls
        if known is None:
            return
        old = self[known]
        self[cls].replace(converted_rows(old.rows.used, cls), old.slots.used)
        slots = old.holders.tolist()
        ids = host.state.entities.get("id", slots).tolist()
        for slot in slots:
            self.held[slot] = tuple(cls if each is known else each for each in self.held[slot])
        for entity in filter(None, map(host.handles.get, ids)):
            if known in entity._handles and _recast(entity._handles[known], cls):
                entity._handles[cls] = entity._handles.pop(known)
            host.release(entity, known)  # a handle that cannot change its class keeps its last values
        for (identity, name, kind), handle in list(host.buried_components.items()):
            if kind is known and _recast(handle, cls):
                host.buried_components[identity, name, cls] = host.buried_components.pop((identity, name, kind))
        old.replace(old.rows.used[:1], old.slots.used[:1])
        self._retired[known] = self.pop(known)
        host.note_change(ids)

    def unbind(self, key: str) -> None:
        """A stand-in that no entity has."""
        cls = self.by_key.pop(key)
        self._retired[cls] = self.pop(cls)

    def indices(self) -> list[Any]:
        return [table.index for table in (*self.values(), *self._retired.values())]

    def gain(self, slots: Iterable[int], cls: type[Component]) -> None:
        held, one = self.held, (cls,)
        for slot in slots:
            held[slot] = held.get(slot, ()) + one

    def lose(self, slots: Iterable[int], cls: type[Component]) -> None:
        held = self.held
        for slot in slots:
            if len(classes := held.pop(slot)) > 1:
                held[slot] = tuple([each for each in classes if each is not cls])


def _label(cls: type[UserComponent]) -> str:
    return "a file's description" if cls._stands_in else f"{cls.__module__}.{cls.__qualname__}"


def _recast(handle: Component, cls: type[Component]) -> bool:
    with contextlib.suppress(TypeError):  # the class has a base with a `__dict__`
        handle.__class__ = cls
    return type(handle) is cls
