"""Entities and the world as a compiled system sees them, with their contacts, events and queries."""

import math
from typing import Any, NamedTuple

from ecs_physics.components.area import next_occupant
from ecs_physics.components.collider import ALL
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.places import row_address_in
from ecs_physics.ecs.surfaces import material_at, material_for_ray
from ecs_physics.ecs.vectors import Quaternion, Vector, from_quat, from_vec3, to_quat, to_vec3
from ecs_physics.geometry.shapes.baked import MESH, PLANE
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum
from ecs_physics.kernel.maths import Pose, dot, length, normalised, squared
from ecs_physics.kernel.tables import layout_of, scratch
from ecs_physics.queries.quick import LONGEST_SWEEP, SHORTEST_RAY, packed_filter, shoot, sweep
from ecs_physics.queries.search import Found, Search
from ecs_physics.schedule.compiled.lookup import slot_of
from ecs_physics.schedule.compiled.primitives import (
    Deferred,
    View,
    number_of,
    run_of,
    state_of,
    to_flag,
    to_float,
    to_int,
    to_shape,
    to_slot,
    view,
)
from ecs_physics.tuning import RELEASE_SHARE
from ecs_physics.validation.checks import FARTHEST

_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_FOUND_SIZE = layout_of(Found).dtype.itemsize
_POINTS = 8  # a contact's cursor is its manifold times this, plus its point


class ShapeView(View):
    _label = "a shape"


class KindView(View):
    """Its `_row` is the engine's code. It compares equal to its string."""

    _label = "an event's kind"


class MaterialView(View):
    """Its `_row` is the digest of its name, to which it compares equal."""

    _label = "a material"

    @property
    def name(self) -> "MaterialView":
        return self


@helper
def material_view(owner: View, number: int) -> MaterialView | None:
    if not number:
        return None
    return view(MaterialView, owner._call, 0, state_of(owner).geometry.materials[number - 1].name)


class EntityView(View):
    """Its `_row` is its id. The slot of one that is gone is 0."""

    _label = "Entity"
    add, remove = Deferred(Entity.add), Deferred(Entity.remove)
    _set_enabled = Deferred()

    @property
    def id(self) -> int:
        return self._row

    @property
    def alive(self) -> bool:
        return self._slot != 0

    @property
    def enabled(self) -> bool:
        return not state_of(self).entities[self._slot].parked

    @property
    def contacts(self) -> "ContactsView":
        return view(ContactsView, self._call, self._slot, 0)

    @property
    def events(self) -> "OwnEventsView":
        return view(OwnEventsView, self._call, self._slot, 0)

    def get(self, cls: Any) -> Any:
        storage = run_of(self).storages[number_of(cls)]
        row = row_address_in(storage.rows, storage.index, storage.stride, self._slot)
        if storage.index:
            has = row != row_address_in(storage.rows, 0, storage.stride, 0)
        else:
            has = state_of(self).entities[self._slot].components & storage.bit != 0
        return view(cls, self._call, self._slot, row) if has else None


def shorthand(cls: Any) -> property:
    """Such as `entity.transform`. Each system has its own view of the class, so `EntityView` cannot hold it."""
    return property(lambda entity: entity.get(cls))


@helper
def entity_at(owner: View, slot: int) -> EntityView:
    return view(EntityView, owner._call, slot, state_of(owner).entities[slot].id)


@helper
def entity_with(owner: View, identity: int) -> EntityView:
    return view(EntityView, owner._call, slot_of(state_of(owner), run_of(owner), identity), identity)


class Contact(NamedTuple):
    other: EntityView
    point: Vector
    normal: Vector
    depth: float
    force: float
    part: int
    material: MaterialView | None


@helper
def _side(owner: View, pair: int) -> int:
    return int(state_of(owner).pairs[pair].ends[1].body == owner._slot)


@helper
def _next_contact(owner: View, edge: int, manifold: int, point: int) -> int:
    """From a point of a manifold of an edge's pair on. For its first manifold, give -1."""
    state = state_of(owner)
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.touching and not state.entities[pair.ends[1 - (edge & 1)].body].despawned:
            manifold = pair.manifold if manifold < 0 else manifold
            while manifold:
                for k in range(point, state.manifolds[manifold].count):
                    load = state.manifolds[manifold].points[k].load
                    if load.total > 0.0 or load.separation <= RELEASE_SHARE * pair.tolerance:
                        return manifold * _POINTS + k
                manifold, point = state.manifolds[manifold].next, 0
        edge, manifold = pair.ends[edge & 1].next, -1
    return 0


class ContactsView(View):
    _label = "a list of contacts"

    def _first(self) -> int:
        return _next_contact(self, state_of(self).graph[self._slot].first_edge, -1, 0)

    def _after(self, cursor: int) -> int:
        pair = state_of(self).manifolds[cursor // _POINTS].pair
        return _next_contact(self, 2 * pair + _side(self, pair), cursor // _POINTS, cursor % _POINTS + 1)

    def _item(self, cursor: int) -> Contact:
        state = state_of(self)
        manifold = state.manifolds[cursor // _POINTS]
        pair, side, point = state.pairs[manifold.pair], _side(self, manifold.pair), manifold.points[cursor % _POINTS]
        other, part = pair.ends[1 - side].body, manifold.number_a if side else manifold.part_b
        return Contact(
            entity_at(self, other),
            from_vec3(state.bodies[pair.ends[1].body].centre + point.anchor),
            from_vec3(manifold.normal * (1.0 if side else -1.0) + 0.0),
            maximum(0.0, -point.load.separation),
            point.load.total / state.settings.dt,
            part,
            material_view(self, material_at(state, other, part)),
        )


class OccupantsView(View):
    """A cursor is an edge of the area."""

    _label = "a list of occupants"

    def _first(self) -> int:
        return next_occupant(state_of(self), state_of(self).graph[self._slot].first_edge)

    def _after(self, cursor: int) -> int:
        return next_occupant(state_of(self), state_of(self).pairs[cursor >> 1].ends[0].next)

    def _item(self, cursor: int) -> EntityView:
        return entity_at(self, state_of(self).pairs[cursor >> 1].ends[1].body)


class Event(NamedTuple):
    kind: KindView
    a: EntityView
    b: EntityView | None
    step: int
    point: Vector
    normal: Vector
    impulse: float
    speed: float
    part_a: int
    part_b: int
    material_a: MaterialView | None
    material_b: MaterialView | None


@helper
def _event(owner: View, number: int) -> Event:
    row = state_of(owner).events[number]
    kind, b = view(KindView, owner._call, 0, row.kind), entity_with(owner, row.b) if row.b else None
    a, point, normal = entity_with(owner, row.a), from_vec3(row.point), from_vec3(row.normal)
    of_a, of_b = material_view(owner, row.material_a), material_view(owner, row.material_b)
    return Event(kind, a, b, row.step, point, normal, row.impulse, row.speed, row.part_a, row.part_b, of_a, of_b)


class EventsView(View):
    """A cursor is an event's number plus one."""

    _label = "a list of events"

    def _first(self) -> int:
        return run_of(self).first_event + 1 if run_of(self).first_event < state_of(self).events.count else 0

    def _after(self, cursor: int) -> int:
        return cursor + 1 if cursor < state_of(self).events.count else 0

    def _item(self, cursor: int) -> Event:
        return _event(self, cursor - 1)


class OwnEventsView(View):
    """A cursor is an end of an event plus one."""

    _label = "a list of events"

    def _first(self) -> int:
        return run_of(self).newest_event[self._slot]

    def _after(self, cursor: int) -> int:
        return run_of(self).next_event[cursor - 1]

    def _item(self, cursor: int) -> Event:
        return _event(self, (cursor - 1) >> 1)


class Hit(NamedTuple):
    entity: EntityView
    distance: float
    point: Vector
    normal: Vector
    part: int
    material: MaterialView | None


class Trace(NamedTuple):
    fraction: float
    position: Vector
    rotation: Quaternion
    entity: EntityView | None
    point: Vector
    normal: Vector
    part: int
    start_solid: bool
    material: MaterialView | None


@helper
def _filter(mask: int, ignore: int, areas: bool, static: bool, relatives: bool) -> int:
    if not 0 <= mask <= ALL:
        raise ValueError("mask: must be from 0 to 4294967295")
    return packed_filter(mask, ignore, areas, static, relatives)


class ClipView(View):
    _label = "world.clip"

    def translation(
        self,
        shape: Any,
        start: Any,
        end: Any,
        rotation: Any = _UPRIGHT,
        mask: int = ALL,
        ignore: Any = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Trace:
        run, search, row = run_of(self), scratch(Search), to_shape(self._call, shape)
        position, travel, turn = to_vec3(start), to_vec3(end) - to_vec3(start), to_quat(rotation)
        if not (length(position) < 2.0 * FARTHEST and length(travel) <= LONGEST_SWEEP):
            raise ValueError("translation needs a finite start, and an end within 1e+06 m of it")
        if not 0.0 < dot(turn.vector, turn.vector) + turn.w * turn.w < math.inf:
            raise ValueError("translation needs a rotation that is finite and not zero")
        kind = state_of(self).geometry.shapes[row].kind
        if kind == PLANE or kind == MESH:
            raise ValueError("a query needs a convex shape or a compound, not a plane, mesh or height field")
        search.found.address = run.touches.address + self._call.block * run.touches_each * _FOUND_SIZE
        search.found.capacity = run.touches_each
        search.slot, search.start_solid, search.cast.fraction = 0, False, 1.0
        packed = _filter(to_int(mask), to_slot(ignore), to_flag(areas), to_flag(static), to_flag(relatives))
        if sweep(run.entries, search, packed, row, Pose(position, normalised(turn)), travel):
            run.cramped = True
        cast, hit = search.cast, search.slot != 0
        return Trace(
            cast.fraction,
            from_vec3(search.pose.position),
            from_quat(search.pose.rotation),
            entity_at(self, search.slot) if hit else None,
            from_vec3(cast.point if hit else position * 0.0),
            from_vec3(cast.normal if hit else position * 0.0),
            cast.part if hit else -1,
            search.start_solid,
            material_view(self, material_at(state_of(self), search.slot, cast.part) if hit else 0),
        )


class WorldView(View):
    _label = "World"
    spawn, despawn = Deferred(lambda world, *components: None), Deferred(lambda world, entity: None)
    explode = Deferred(lambda world, position, radius, impulse, **keywords: None)

    @property
    def step_count(self) -> int:
        return state_of(self).clock.step_count

    @property
    def time(self) -> float:
        clock = state_of(self).clock
        return clock.origin_time + (clock.step_count - clock.origin_step) * clock.origin_dt

    @property
    def gravity(self) -> Vector:
        return from_vec3(state_of(self).settings.gravity)

    @property
    def events(self) -> EventsView:
        return view(EventsView, self._call, 0, 0)

    @property
    def clip(self) -> ClipView:
        return view(ClipView, self._call, 0, 0)

    def raycast(
        self,
        origin: Any,
        direction: Any,
        max_distance: float = math.inf,
        mask: int = ALL,
        ignore: Any = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Hit | None:
        search, start, way, reach = scratch(Search), to_vec3(origin), to_vec3(direction), to_float(max_distance)
        if not (
            length(start) < 2.0 * FARTHEST and SHORTEST_RAY * SHORTEST_RAY <= squared(way) < math.inf and reach >= 0.0
        ):
            raise ValueError("raycast needs a finite origin, a direction that is not zero, and a distance of 0 or more")
        packed = _filter(to_int(mask), to_slot(ignore), to_flag(areas), to_flag(static), to_flag(relatives))
        shoot(run_of(self).entries, search, packed, start, way, reach)
        ray = search.ray
        if not ray.slot:
            return None
        point = from_vec3(ray.origin + ray.direction * ray.distance)
        material = material_view(self, material_for_ray(state_of(self), ray.slot, ray.part))
        return Hit(entity_at(self, ray.slot), ray.distance, point, from_vec3(ray.normal), ray.part, material)
