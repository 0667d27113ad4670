"""The short way for queries, through direct kernels. Each gives `None` unless all of its arguments are plain."""

from typing import Any

from ecs_physics.components.collider import ALL, ColliderRow
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cone, Cylinder, Sphere
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.tables import address_of
from ecs_physics.queries.closest import quick_closest
from ecs_physics.queries.few_rays import quick_rays
from ecs_physics.queries.quick import EVERYTHING, MOST_IGNORED, packed_filter, quick_ray, quick_sweep, quick_touches
from ecs_physics.queries.results import Hit, Hits, Touch, Trace, hits_from, new_touch, new_trace
from ecs_physics.queries.searcher import Searcher

Sought = int | tuple[int, ...] | None
"""A packed filter, perhaps with more slots to ignore."""
_CONVEX = frozenset((Box, Capsule, Cone, Cylinder, Sphere))  # and quick to hash
_LAYER = Cell(ColliderRow, "layer")


class ShortQueries:
    def __init__(self, store: Store, searcher: Searcher, deferring: set[int]) -> None:
        self._store, self._searcher, self._deferring = store, searcher, deferring
        self.entries = address_of(searcher.entries)

    def sought(self, mask: Any, ignore: Any, areas: Any, static: Any, relatives: Any) -> Sought:
        store = self._store
        if self._deferring or (store.stepping and store.moment != self._searcher.moment):
            return None
        if mask is ALL and ignore is None and areas is False and static is True and relatives is False:
            return EVERYTHING
        bits = mask if type(mask) is int else self._bits(mask)
        if not (0 <= bits <= ALL and type(areas) is type(static) is type(relatives) is bool):
            return None
        if ignore is None:
            return packed_filter(bits, 0, areas, static, relatives)
        if type(ignore) not in (list, tuple, set):
            return packed_filter(bits, slot, areas, static, relatives) if (slot := self._slot(ignore)) else None
        if len(ignore) > MOST_IGNORED or 0 in (slots := tuple(map(self._slot, ignore))):
            return None
        return packed_filter(bits, 0, areas, static, relatives), *slots

    def _bits(self, names: Any) -> int:
        """-1 unless they are layers' names."""
        layers, bits = self._store.layers, 0
        for name in names if type(names) in (list, tuple) else (names,):
            if type(name) is not str or name not in layers:
                return -1
            bits |= 1 << layers[name]
        return bits

    def _slot(self, entity: Any) -> int:
        store = self._store
        if type(entity) is Entity:
            return entity._slot if entity._owner is store else 0
        identity = store.ids.get(entity) if type(entity) is str else entity
        return store.slots.get(identity, 0) if type(identity) is int else 0

    def all_hits(self, sought: Sought, origin: Any, direction: Any, reach: Any) -> list[Hit] | None:
        if sought is None or not quick_ray.address:
            return None
        if (found := quick_ray.call(self.entries, sought, origin, direction, reach, 1)) is None:
            return None
        return self._hits(sorted(found))

    def _hits(self, found: Any) -> list[Hit]:
        entity, materials = self._store.entity, self._store.materials.by_number
        return [
            Hit(entity(each), way, point, normal, part, materials[number])
            for way, each, part, _, point, normal, number in found
        ]

    def many_hits(self, sought: Sought, origins: Any, directions: Any, reaches: Any) -> Hits | None:
        if sought is None or not quick_rays.address:
            return None
        if not self._store.stepping:  # a frame's only query always finds the index stale
            with self._searcher.lock:
                self._searcher.index_edits()
        found = quick_rays.call(self.entries, sought, origins, directions, reaches)
        return None if found is None else hits_from(found, self._store.materials.by_number)

    def trace(self, sought: Sought, shape: Any, start: Any, end: Any, rotation: Any, turning: Any) -> Trace | None:
        library = self._store.library
        if sought is None or not (quick_sweep.address and type(shape) in _CONVEX and shape in library._rows):
            return None
        if not (found := quick_sweep.call(self.entries, sought, library.borrow(shape), start, end, rotation, turning)):
            return None
        identity, fraction, position, turn, point, normal, part, start_solid, number = found
        if not identity:
            return new_trace(1.0, position, turn, None, None, None, None, False, None)
        entity, material = self._store.entity(identity), self._store.materials.by_number[number]
        return new_trace(fraction, position, turn, entity, point, normal, part, start_solid, material)

    def closest(
        self, sought: Sought, shape: Any, position: Any, rotation: Any, reach: Any, flags: int
    ) -> list[Hit] | None:
        library = self._store.library
        if sought is None or not (quick_closest.address and type(shape) in _CONVEX and shape in library._rows):
            return None
        found = quick_closest.call(self.entries, sought, library.borrow(shape), position, rotation, reach, flags)
        return None if found is None else self._hits(found)

    def _found(self, sought: Sought, shape: Any, position: Any, rotation: Any, margin: Any) -> Any:
        library = self._store.library
        if sought is None or not (quick_touches.address and type(shape) in _CONVEX and shape in library._rows):
            return None
        return quick_touches.call(self.entries, sought, library.borrow(shape), position, rotation, margin)

    def touches(self, sought: Sought, shape: Any, position: Any, rotation: Any, margin: Any) -> list[Touch] | None:
        if margin is None or (found := self._found(sought, shape, position, rotation, margin)) is None:
            return None
        entity, materials = self._store.entity, self._store.materials.by_number
        return [
            new_touch(entity(each), point, normal, -gap, part, materials[number])
            for gap, each, part, _, point, normal, number in sorted(found)
        ]

    def overlaps(self, sought: Sought, shape: Any, position: Any, rotation: Any) -> list[Entity] | None:
        ids = self._found(sought, shape, position, rotation, None)
        return None if ids is None else list(map(self._store.entity, sorted({*ids})))

    def layers(self, sought: Any, shape: Any, position: Any, rotation: Any) -> int | None:
        if (ids := self._found(sought, shape, position, rotation, None)) is None:
            return None
        store, layers = self._store, 0
        for identity in ids:
            layers |= _LAYER.get(store.state.colliders, store.slots[identity])[0]
        return layers & int(sought if type(sought) is int else sought[0]) & ALL
