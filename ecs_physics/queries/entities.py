"""Queries by component: live views of some entities, with their components as columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.components.transform import Transform
from ecs_physics.ecs.component import Component, is_component_class
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.matches import Classes, Matches
from ecs_physics.ecs.registry import with_implied
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.values import per_class
from ecs_physics.queries.bulk import check_count
from ecs_physics.queries.columns import Columns
from ecs_physics.queries.drawing import matrices_of
from ecs_physics.queries.events import Events, event_arrays
from ecs_physics.queries.raycasts import Rays
from ecs_physics.validation.checks import FLAG, Array, BadTypeError, BadValueError, InputError, Maybe, frozen, show

Numbers = NDArray[np.int64]
_EITHER = Maybe(FLAG)


def checked_class(cls: Any) -> type[Component]:
    if is_component_class(cls):
        return cls._class
    hint = f": write {type(cls).__name__}, without brackets" if isinstance(cls, Component) else ""
    hint = hint or ("; declare it with @ep.component" if isinstance(cls, type) else "")
    raise BadTypeError(f"{show(cls) if not isinstance(cls, type) else cls.__name__} is not a component class{hint}")


def checked_classes(given: Any, place: str) -> tuple[type[Component], ...]:
    """One, or a list."""
    try:
        return tuple(dict.fromkeys(map(checked_class, given if isinstance(given, list | tuple | set) else [given])))
    except InputError as error:
        raise error.inside(place) from None


def refuse_contradiction(having: Classes, without: Classes) -> None:
    if both := [cls for cls in without if cls in having]:
        raise BadValueError(f"nothing can both have and lack {both[0].__name__}", "without")


@per_class
def _with_implied(classes: Any) -> frozenset[type[Component]]:
    return frozenset((*classes, *with_implied(classes)))


class Query:
    """Some entities, from `World.query` or `World.select`. Iterating gives them, and `query[cls]` their columns."""

    __slots__ = ("_certain", "_store")

    def __init__(self, store: Store, certain: Classes) -> None:
        self._store = store
        self._certain = _with_implied(tuple(certain))  # all its entities have these

    def _rows(self) -> tuple[Numbers, Numbers]:
        """Ids and slots."""
        raise NotImplementedError

    @property
    def ids(self) -> Numbers:
        """(n,) entity ids, which give the order of all columns."""
        return self._rows()[0]

    def __len__(self) -> int:
        return len(self._rows()[0])

    def __iter__(self) -> Iterator[Entity]:
        """It is safe to spawn and despawn meanwhile."""
        store = self._store
        return (store.entity(identity) for identity in self.ids.tolist() if identity in store.slots)

    def __contains__(self, entity: object) -> bool:
        if isinstance(entity, Entity):
            return entity.alive and entity._owner is self._store and entity.id in self.ids
        identity = self._store.ids.get(entity) if isinstance(entity, str) else entity
        return isinstance(identity, int | np.integer) and identity in self.ids

    def __getitem__(self, cls: type[Any] | str) -> Any:
        cls = self._store.class_for(cls) if isinstance(cls, str) else cls
        return Columns(self, cls if isinstance(cls, type) and cls in self._certain else checked_class(cls))

    def matrices(self, alpha: float | None = None) -> Array:
        """(n, 4, 4) local-to-world matrices, as from `world.bodies.matrices`."""
        return matrices_of(self._store, self._slots_with(Transform), alpha)

    @property
    def enabled(self) -> NDArray[np.bool_]:
        """(n,) flags, as `Entity.enabled`. Assign one for all, or one for each."""
        return frozen(~self._store.state.entities.data["parked"][self._rows()[1]], bool)

    @enabled.setter
    def enabled(self, values: ArrayLike) -> None:
        ids, flags = self.ids, np.asarray(FLAG.check(values, "enabled", batch=True))
        if flags.ndim:
            check_count(len(flags), len(ids))
        for row in np.flatnonzero(flags != self.enabled).tolist():
            self._store.entity(ids.item(row)).enabled = flags.item(row if flags.ndim else 0)

    def despawn(self) -> None:
        """Remove all its entities."""
        for entity in self:
            self._store.despawn(entity)

    def _slots_with(self, cls: type[Component]) -> Numbers:
        ids, slots = self._rows()
        if cls not in self._certain and not (has := cls._has(self._store, slots)).all():
            raise BadValueError(f"{self._store.entity(ids.item(has.argmin()))!r} has no {cls.__name__}")
        return slots

    def __repr__(self) -> str:
        return f"<Query of {len(self)} entities>"


class _ByComponent(Query):
    __slots__ = ("_arguments", "_awake", "_matches")

    def __init__(
        self, store: Store, having: Classes, without: Classes, awake: bool | None, enabled: bool | None
    ) -> None:
        super().__init__(store, having)
        self._matches: Matches = store.matches(having, without, enabled)
        self._awake, self._arguments = awake, (having, without, awake, enabled)

    def _rows(self) -> tuple[Numbers, Numbers]:
        matches = self._matches.current()
        if self._awake is None:
            return matches.ids, matches.slots
        chosen = matches.awake() if self._awake else np.delete(np.arange(len(matches.ids)), matches.awake())
        ids = matches.ids[chosen]
        ids.flags.writeable = False
        return ids, matches.slots[chosen]

    def __reduce__(self) -> tuple[Any, ...]:
        """It is copied along with its world, and belongs to the copy."""
        return restore_query, (self._store.world(), *self._arguments)


class Selection(Query):
    __slots__ = ("_ids", "_revision", "_slots")

    def __init__(self, store: Store, ids: Numbers) -> None:
        super().__init__(store, ())
        self._ids = self._slots = ids
        self._revision = -1
        ids.flags.writeable = False

    def _rows(self) -> tuple[Numbers, Numbers]:
        store = self._store
        if self._revision != store.revision:
            slots = list(map(store.slots.get, self._ids.tolist()))
            if None in slots:
                store.resolve(self._ids.item(slots.index(None)))
            self._slots, self._revision = np.array(slots, np.int64), store.revision
        return self._ids, self._slots

    def __reduce__(self) -> tuple[Any, ...]:
        return Queries.select, (self._store.world(), self._ids)


def restore_query(world: "Queries", having: Classes, without: Classes, awake: Any, enabled: Any) -> Query:
    """Stored pickles name this function."""
    return world.query(*having, without=without, awake=awake, enabled=enabled)


class Queries(Rays):
    """The queries of a `World`."""

    __slots__ = ()

    def query(
        self,
        *components: type[Any] | str,
        without: Iterable[type[Any]] = (),
        awake: bool | None = None,
        enabled: bool | None = True,
    ) -> Query:
        """The entities that have all these components and none of `without`, in the order of their ids. It is live.

        `awake` and `enabled` keep only those for which that is true, or false; `None` keeps both.
        """
        class_for = self._clip._store.class_for
        having = tuple(class_for(each) if isinstance(each, str) else checked_class(each) for each in components)
        lacking = checked_classes(without, "without")
        refuse_contradiction(having, lacking)
        return _ByComponent(
            self._clip._store, having, lacking, _EITHER.check(awake, "awake"), _EITHER.check(enabled, "enabled")
        )

    def select(self, entities: Iterable[Entity | str | int]) -> Query:
        """The same view for given ids, names or entities, in their order. Using it once one is gone is an error."""
        store = self._clip._store
        if isinstance(entities, np.ndarray) and entities.ndim == 1 and entities.dtype.kind in "iu":
            ids = entities.astype(np.int64)
        elif (
            isinstance(entities, Iterable) and not isinstance(entities, str) and getattr(entities, "shape", None) != ()
        ):
            ids = np.array(list(map(store.resolve, entities)), np.int64)
        else:
            raise BadTypeError(f"select needs a list of ids, names or entities, not {show(entities)}")
        selection = Selection(store, ids)
        selection._rows()
        return selection

    def event_arrays(self, kind: str | None = None) -> Events:
        """`events` as arrays, with a row for each: all of them, or those of one `kind`."""
        return event_arrays(self._clip._store, kind)
