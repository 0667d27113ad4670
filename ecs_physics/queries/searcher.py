"""Runs queries whose arguments have been checked: fills in the search row, calls the kernel, and reads the result."""

import math
import struct
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.state import ENTITY_ID
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.surfaces import material_at, material_for_ray
from ecs_physics.geometry.shapes import part_bvh
from ecs_physics.geometry.shapes.descriptions import Shape, Sphere
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.direct import enter
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.tables import NO_ROOM, Table, address_of, grow_wanted
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.batches import CELLS, Batch, cast_shots, report_shots, sort_rays
from ecs_physics.queries.closest import find_closest, quick_closest
from ecs_physics.queries.few_rays import MOST_RAYS, quick_rays
from ecs_physics.queries.index import index_bodies, index_strays
from ecs_physics.queries.quick import Entries, quick_ray, quick_sweep, quick_touches
from ecs_physics.queries.rays import cast_ray, cast_ray_for_user
from ecs_physics.queries.results import Hit, Hits, Touch, Trace, hits_from
from ecs_physics.queries.shapes import cast_shape, find_touches, sweep_shape
from ecs_physics.validation.checks import LENGTH, Array, BadValueError, frozen

KERNELS: tuple[Kernel[...], ...] = (
    find_touches,
    cast_shape,
    sweep_shape,
    quick_ray,
    quick_rays,
    quick_sweep,
    quick_touches,
    cast_ray,
    cast_shots,
    sort_rays,
    report_shots,
    cast_ray_for_user,
    index_strays,
    find_closest,
    quick_closest,
    *part_bvh.KERNELS,
)
POINT = Sphere(LENGTH.low)
_RAY = struct.Struct("=7d")  # how a search row begins; one call is far quicker than a field at a time
_read_hit = struct.Struct("=10d2i").unpack_from
_RAYS_AT_ONCE = 131072
_WORTH_SORTING = 2048
_SAMPLES = 32
_RAY_BLOCK = 64
Ray = tuple[float, ...]  # the origin, the direction and the reach


class BadRayError(BadValueError):
    """The caller finds out which."""


class Filter(NamedTuple):
    mask: int
    ignored: tuple[int, ...]  # ids
    areas: bool
    static: bool
    relatives: bool = False


class Searcher:
    def __init__(self, store: Store) -> None:
        self._batch = Batch.allocate()
        self.store = store
        self.search = self._batch.search
        address_of(self.search)  # see `Row.allocate`
        self.entries = Entries.allocate()
        self.entries.state = store.address
        self.lock = threading.Lock()
        self.moment = -1  # the store's, when the bodies that have left their bounds were last indexed
        self._filter: Filter | None = None
        self._linked = 0, 0, 0, 0
        grow_wanted(self._batch)  # which gives each table its memory

    def prepare(self, chosen: Filter, *kernels: Kernel[...]) -> None:
        """Bring the index up to date, and set the filter."""
        state, search = self.store.state, self.search
        if not all(kernel.address for kernel in kernels):
            load((*kernels, self.store.derive, index_bodies))
        if self._linked != (cast_ray.address, sweep_shape.address, find_touches.address, find_closest.address):
            self._link()
        self.index_edits()
        if self.store.stepping and self.store.moment != self.moment:
            index_strays(state)
            self.moment = self.store.moment
        if chosen is not self._filter or chosen.ignored:
            search.mask = chosen.mask
            search.areas = chosen.areas
            search.static = chosen.static
            search.relatives = chosen.relatives
            search.ignored.count = 0
            for identity in chosen.ignored:
                search.ignored.append(self.store.slot_of(identity))
            self._filter = chosen

    def index_edits(self) -> None:
        state = self.store.state
        if state.underived.count or state.unindexed.count:
            self.store.settle()
            while index_bodies(state) == NO_ROOM:
                grow_wanted(state)
            self.moment = -1

    def _link(self) -> None:
        entries = self.entries
        entries.find_touches, entries.cast_shape = find_touches.address, cast_shape.address
        entries.cast_ray, entries.sweep_shape = cast_ray.address, sweep_shape.address
        entries.find_closest = find_closest.address
        self._linked = entries.cast_ray, entries.sweep_shape, entries.find_touches, entries.find_closest

    def for_compiled_code(self) -> NDArray[np.int64]:
        """What `jitted.raycast` needs: the addresses of its kernel and of the world."""
        state = self.store.state
        with self.lock:
            self.prepare(self._filter or Filter(0, (), areas=False, static=True), cast_ray_for_user)
        state.by_id.count = 0
        state.by_id.extend(self.store.body_slots)
        return frozen([cast_ray_for_user.address, address_of(state)], np.int64)

    def _entity(self, slot: int) -> Entity:
        return self.store.entity(ENTITY_ID.get(self.store.state.entities, slot)[0])

    def material(self, slot: int, part: int, by_ray: bool = False) -> Material | None:
        number = (material_for_ray if by_ray else material_at)(self.store.state, slot, part)
        return self.store.materials.by_number[number]  # type: ignore[no-any-return]

    def _found(self, kernel: Kernel[...], argument: int, ray: Ray = ()) -> Any:
        """Run a kernel that lists what it finds, with more room each time that it needs it."""
        search = self.search
        while True:
            search.found.count = 0
            if ray:
                _RAY.pack_into(search._memory, 0, *ray)
            if kernel(self.store.state, search, argument) != NO_ROOM:
                return search.found.used
            grow_wanted(search)

    def _in_order(self, found: Any) -> Any:
        """Nearest or deepest first. The order never depends on the shape of a BVH."""
        return found[
            np.lexsort((found["part"], self.store.state.entities.data["id"][found["slot"]], found["distance"]))
        ]

    def nearest_hit(self, chosen: Filter, ray: Ray) -> Hit | None:
        with self.lock:
            self.prepare(chosen, cast_ray, enter, quick_ray)
            memory = self.search._memory
            _RAY.pack_into(memory, 0, *ray)
            cast_ray(self.store.state, self.search, False)
            x, y, z, along_x, along_y, along_z, distance, out_x, out_y, out_z, part, slot = _read_hit(memory)
        if not slot:
            return None
        point = x + along_x * distance, y + along_y * distance, z + along_z * distance
        return Hit(self._entity(slot), distance, point, (out_x, out_y, out_z), part, self.material(slot, part, True))

    def all_hits(self, chosen: Filter, ray: Ray) -> list[Hit]:
        with self.lock:
            self.prepare(chosen, cast_ray, enter, quick_ray)
            found = self._in_order(self._found(cast_ray, True, ray))
        return [
            Hit(self._entity(slot), distance, frozen(point), frozen(normal), part, self.material(slot, part, True))
            for slot, part, _, distance, point, normal in found.tolist()
        ]

    def many_hits(self, chosen: Filter, count: int, origins: Array, directions: Array, reaches: Array) -> Hits:
        """Each array has `count` rows, or one for all."""
        given = [np.ascontiguousarray(array) for array in (origins, directions, reaches)]
        with self.lock:
            for_next_time = (cast_ray, enter, quick_rays) if count <= MOST_RAYS else ()
            self.prepare(chosen, sort_rays, report_shots, cast_shots, *for_next_time)
            self._batch.scale = 0.0
            if count >= _WORTH_SORTING:
                self._lay_grid([array[:: count // _SAMPLES][:_SAMPLES].copy() for array in given])
            if not self.store.stepping:  # else the step has sized the pool
                self.store.state.workers.resize(count, 4 * _RAY_BLOCK)
            return hits_from(self._cast_batch(count, given), self.store.materials.by_number)

    def _lay_grid(self, samples: list[Array]) -> None:
        """Over the places where a few of the rays end."""
        _, distances, points, *_ = self._cast_batch(_SAMPLES, samples)
        if (hit := distances < math.inf).any():
            low = points[hit].min(axis=0)
            high = points[hit].max(axis=0)
            batch = self._batch
            batch.usual, batch.corner = distances[hit].mean(), Vec3(*low)
            batch.scale = CELLS / max((high - low).max(), 1e-6)

    def _cast_batch(self, count: int, given: list[Array]) -> list[NDArray[Any]]:
        batch, state = self._batch, self.store.state
        results: list[Table[Any]] = [
            batch.ids,
            batch.distances,
            batch.points,
            batch.normals,
            batch.parts,
            batch.materials,
        ]
        sizes = [count * table.data[0].nbytes for table in results]
        pieces = np.split(np.empty(sum(sizes), np.uint8), np.cumsum(sizes[:-1]))  # as one, it may get large pages
        columns = [
            piece.view(table.data.dtype).reshape(count, *table.data.shape[1:])
            for piece, table in zip(pieces, results, strict=True)
        ]
        inputs: list[Table[Any]] = [batch.origins, batch.directions, batch.reaches]
        for table, array in zip(inputs + results, given + columns, strict=True):
            table.borrow(array)
        for table in (batch.cells, batch.shots):
            table.reserve(min(count, _RAYS_AT_ONCE))
        batch.tally.reserve(CELLS**3)
        for start in range(0, count, _RAYS_AT_ONCE):
            stop = min(start + _RAYS_AT_ONCE, count)
            if sort_rays(batch, start, stop):
                raise BadRayError("a ray is out of range, or has no direction")
            state.workers.run(cast_shots, state, 0, stop - start, _RAY_BLOCK, batch)
            report_shots(state, start, stop, batch)
        for column in columns:
            column.flags.writeable = False
        return columns

    def place(self, shape: Shape, pose: Pose) -> None:
        self.store.drop_unused_shapes()
        self.search.shape, self.search.pose = self.store.library.borrow(shape), pose

    def _touch(self, chosen: Filter, shape: Shape, pose: Pose, margin: float, points: bool) -> Any:
        self.place(shape, pose)
        self.search.margin = margin
        self.prepare(chosen, find_touches, enter, quick_touches)
        return self._found(find_touches, points)

    def touches(self, chosen: Filter, shape: Shape, pose: Pose, margin: float) -> list[Touch]:
        with self.lock:
            found = self._in_order(self._touch(chosen, shape, pose, margin, points=True))
        return [
            Touch(self._entity(slot), frozen(point), frozen(normal), -separation, part, self.material(slot, part))
            for slot, part, _, separation, point, normal in found.tolist()
        ]

    def overlaps(self, chosen: Filter, shape: Shape, pose: Pose) -> list[Entity]:
        with self.lock:
            slots = set(self._touch(chosen, shape, pose, 0.0, points=False)["slot"].tolist())
        return sorted(map(self._entity, slots), key=lambda entity: entity.id)

    def closest(self, chosen: Filter, shape: Shape, pose: Pose, reach: float, flags: int) -> Hit | None:
        with self.lock:
            self.place(shape, pose)
            self.search.margin = reach
            self.prepare(chosen, find_closest, enter, quick_closest)
            found = self._found(find_closest, flags).tolist()
        for slot, part, _, distance, point, normal in found:
            return Hit(self._entity(slot), distance, frozen(point), frozen(normal), part, self.material(slot, part))
        return None

    def parts_in(self, chosen: Filter, shape: Shape, pose: Pose) -> list[tuple[int, int]]:
        """Slots and parts: one for each body that it overlaps, or all of them if its parts' layers differ."""
        with self.lock:
            return self._touch(chosen, shape, pose, 0.0, points=False)[["slot", "part"]].tolist()  # type: ignore[no-any-return]

    def trace(self, chosen: Filter, shape: Shape, pose: Pose, travel: Vec3, turn: Vec3, pivot: Vec3) -> Trace:
        search, cast = self.search, self.search.cast
        with self.lock:
            self.place(shape, pose)
            self.prepare(chosen, find_touches, cast_shape, sweep_shape, enter, quick_sweep)
            cast.travel = travel
            cast.turn = turn
            cast.pivot = pivot
            while sweep_shape(self.store.state, search, find_touches.address, cast_shape.address) == NO_ROOM:
                grow_wanted(search)
            end = frozen(flatten(search.pose))
            if not search.slot:
                return Trace(1.0, end[:3], end[3:], None, None, None, None, False)
            point, normal = frozen(flatten(cast.point)), frozen(flatten(cast.normal))
            entity, material = self._entity(search.slot), self.material(search.slot, cast.part)
            return Trace(
                cast.fraction, end[:3], end[3:], entity, point, normal, cast.part, search.start_solid, material
            )
