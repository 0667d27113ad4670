"""What all clip queries and rays share: their filter, and being answered at once or deferred."""

import functools
import math
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ecs_physics.components.collider import ALL
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.views import WorldView
from ecs_physics.queries.results import Deferred
from ecs_physics.queries.searcher import Filter, Searcher
from ecs_physics.queries.short import ShortQueries
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, BadTypeError, InputError, show
from ecs_physics.validation.layers import Bits, layer_bits

T = TypeVar("T")
Mask = int | Iterable[str]
Ignore = Entity | str | int | Iterable[Entity | str | int] | None
_EVERYTHING = Filter(ALL, (), areas=False, static=True)
_MASK = Bits()
REACH = checks.Number(0, math.inf)


class Requests(WorldView):
    """The part of `Clip` that rays and explosions use too."""

    def __init__(self, store: Store) -> None:
        self._store, self._searcher = store, Searcher(store)
        self._waiting: list[tuple[Deferred[Any], Callable[[], Any]]] = []
        self._deferring: set[int] = set()  # the threads that are inside `defer`
        self._short = ShortQueries(store, self._searcher, self._deferring)

    def _submit(self, run: Callable[..., T], *arguments: Any) -> T:
        if not (self._deferring and threading.get_ident() in self._deferring):
            return run(*arguments)
        deferred: Any = Deferred()
        self._waiting.append((deferred, functools.partial(run, *arguments)))
        return deferred  # type: ignore[no-any-return]

    def _answer_deferred(self) -> None:
        waiting, self._waiting = self._waiting, []
        for deferred, run in waiting:
            deferred._answers.append(run())

    def _filter(self, mask: Mask, ignore: Ignore, areas: bool, static: bool, relatives: bool) -> Filter:
        if mask is ALL and ignore is None and areas is False and static is True and relatives is False:
            return _EVERYTHING
        if type(mask) is not int or not 0 <= mask <= ALL:
            mask = layer_bits(_MASK.check(mask, "mask"), self._store.layers)
        if ignore is None or isinstance(ignore, Entity | str | int | np.integer):
            ignore = () if ignore is None else (ignore,)
        try:
            if not isinstance(ignore, Iterable):
                raise BadTypeError(f"must be an entity or several, not {show(ignore)}")
            ignored = tuple(map(self._store.resolve, ignore))
        except InputError as error:
            raise error.inside("ignore") from None
        if not (type(areas) is type(static) is type(relatives) is bool):
            areas, static = FLAG.check(areas, "areas"), FLAG.check(static, "static")
            relatives = FLAG.check(relatives, "relatives")
        return Filter(mask, ignored, areas, static, relatives)
