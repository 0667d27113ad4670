"""The handle on one entity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Identity
from ecs_physics.ecs.state import REBUILD
from ecs_physics.ecs.surfaces import material_at
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.values import flatten
from ecs_physics.tuning import RELEASE_SHARE
from ecs_physics.validation.checks import FLAG, Array, BadValueError, frozen
from ecs_physics.validation.values import grown

if TYPE_CHECKING:
    from ecs_physics.components.area import Area
    from ecs_physics.components.character import Character
    from ecs_physics.components.clip_bounds import ClipBounds
    from ecs_physics.components.collider import Collider
    from ecs_physics.components.joint import Joint
    from ecs_physics.components.mover import Mover
    from ecs_physics.components.rigid_body import RigidBody
    from ecs_physics.components.soft_body import SoftBody
    from ecs_physics.components.team import Team
    from ecs_physics.components.transform import Transform
    from ecs_physics.components.vehicle import Vehicle
    from ecs_physics.components.velocity import Velocity

C = TypeVar("C", bound=Component)
T = TypeVar("T")  # a type checker cannot see that `@component` makes a `Component`


class _Owner(Host, Protocol):
    data: dict[int, Any]
    world: Callable[[], Any]

    def add_component(self, entity: "Entity", component: Component) -> None: ...
    def remove_component(self, entity: "Entity", kind: Any) -> Component: ...
    def class_for(self, kind: Any) -> type[Component]: ...


@grown
@dataclass(frozen=True, eq=False, slots=True)
class Contact:
    """One point at which an entity touches another, as of the last step."""

    other: "Entity"
    point: Array
    """In world space, in metres."""
    normal: Array
    """From `other` into this entity: up, for a crate on the floor."""
    depth: float
    """Of the overlap, in metres."""
    force: float
    """Along the normal, in newtons, averaged over the step."""
    part: int = 0
    """Of `other`: the number of the compound's child or the mesh's triangle."""
    material: Material | None = None
    """That part's, or else its collider's."""


class Entity(Identity):
    """A thing in a world, made by `World.spawn`. Each component reads as its live handle, or `None` if absent."""

    __slots__ = ("_handles", "_last_data", "_owner", "_slot")

    if TYPE_CHECKING:  # each component adds its property when it registers
        transform: Transform | None
        velocity: Velocity | None
        clip_bounds: ClipBounds | None
        collider: Collider | None
        rigid_body: RigidBody | None
        team: Team | None
        area: Area | None
        mover: Mover | None
        character: Character | None
        joint: Joint | None
        vehicle: Vehicle | None
        soft_body: SoftBody | None

    def __init__(self, owner: _Owner, slot: int, identity: int, name: str | None) -> None:
        self._id, self._name = identity, name
        self._owner, self._slot = owner, slot
        self._handles: dict[type[Component], Any] = {}
        self._last_data: Any = None

    @property
    def alive(self) -> bool:
        """False once it is despawned. Then only `id`, `name` and `data` can still be read."""
        return self._slot != 0

    @property
    def data(self) -> Any:
        """The user's own value, `None` at first. A saved scene keeps it if it is JSON."""
        return self._owner.data.get(self._id) if self._slot else self._last_data

    @data.setter
    def data(self, value: Any) -> None:
        self._live_slot()
        self._owner.data[self._id] = value

    @property
    def enabled(self) -> bool:
        """False parks it, for a pool: it keeps its values, but is still, untouched and unseen, and costs nothing."""
        return not self._owner.state.entities[self._live_slot()].parked

    @enabled.setter
    def enabled(self, value: bool) -> None:
        if FLAG.check(value, "enabled", subject="Entity") != self.enabled:
            self._owner.state.entities[self._slot].parked = not value
            self._owner.touch(self._slot, REBUILD)
            self._owner.note_change([self._id])

    @property
    def contacts(self) -> list[Contact]:
        """Every point at which it touches another entity, also while it sleeps."""
        contacts = list[Contact]()
        for pair, side, other in touching_pairs(self._owner, self._live_slot()):
            contacts += _contacts_in(self._owner, pair, other, side)
        return contacts

    @property
    def events(self) -> list[Any]:
        """Those of `world.events` that name it."""
        return [event for event in self._owner.world().events if self in (event.a, event.b)]

    @overload
    def get(self, cls: type[T]) -> T | None: ...
    @overload
    def get(self, cls: str) -> Any: ...
    def get(self, cls: Any) -> Any:
        """Its live handle of a class, or of a key such as `"rigid_body"`. `None` if it has no such component."""
        try:
            handle = self._handles.get(cls)
        except TypeError:  # which `class_for` explains
            handle = None
        return self._component(self._owner.class_for(cls)) if handle is None else handle

    def add(self, component: T) -> T:
        """Give it a component, in place of any of the same class. Returns the live handle."""
        given: Any = component
        self._owner.add_component(self, given)
        return self._handles[given._class]  # type: ignore[no-any-return]

    @overload
    def remove(self, cls: type[T]) -> T: ...
    @overload
    def remove(self, cls: str) -> Any: ...
    def remove(self, cls: Any) -> Any:
        """Take a component away, and return it holding its last values."""
        return self._owner.remove_component(self, cls)

    def _live_slot(self) -> int:
        if not self._slot:
            raise BadValueError(f"{self!r} is dead: it was despawned")
        return self._slot

    def _component(self, cls: type[C]) -> C | None:
        handle: C | None = self._handles.get(cls)
        if handle is None and cls._has(self._owner, self._live_slot()):
            handle = self._handles.setdefault(cls, cls._holding({}, self._owner, self._slot))  # binding may bring one
        return handle

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled or deep-copied along with its world, and belongs to the copy."""
        if (world := self._owner.world()) is None:
            raise BadValueError(f"{self!r} cannot be copied, as its world is gone")
        return restore_entity, (world, self._id, self._name, self.alive)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entity) and other._id == self._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Entity({self._id})" if self._name is None else f"Entity({self._id}, {self._name!r})"


def restore_entity(world: Any, identity: int, name: str | None, alive: bool) -> Entity:
    """Stored pickles name this function."""
    store = world._store
    entity: Entity = store.entity(identity) if alive else Entity(store, 0, identity, name)
    return entity


def _contacts_in(host: Host, pair: Pair, other: Entity, side: int) -> Iterator[Contact]:
    state, sign = host.state, 1.0 if side else -1.0
    centre, index = state.bodies[pair.ends[1].body].centre, pair.manifold
    while index:
        manifold = state.manifolds[index]
        normal = frozen(flatten(manifold.normal * sign + 0.0))
        part = manifold.number_a if side else manifold.part_b
        material = host.library.materials.by_number[material_at(state, other._slot, part)]
        for point in (manifold.points[k] for k in range(manifold.count)):
            load = point.load
            if load.total > 0 or load.separation <= RELEASE_SHARE * pair.tolerance:
                where = frozen(flatten(centre + point.anchor))
                depth, force = max(0.0, -load.separation), load.total / state.settings.dt
                yield Contact(other, where, normal, depth, force, part, material)
        index = manifold.next


def touching_pairs(host: Host, slot: int) -> Iterator[tuple[Pair, int, Any]]:
    """Each pair in which a body touches a living entity, with the body's end of it and that entity."""
    pairs, edge = host.state.pairs, host.state.graph[slot].first_edge
    while edge:
        pair, side = pairs[edge >> 1], edge & 1
        if pair.touching and (other := host.entity_at(pair.ends[1 - side].body)) is not None:
            yield pair, side, other
        edge = pair.ends[side].next
