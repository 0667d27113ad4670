"""The handle on one entity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ecs_physics.components.area import Area
from ecs_physics.components.character import Character
from ecs_physics.components.clip_bounds import ClipBounds
from ecs_physics.components.collider import Collider
from ecs_physics.components.joint import Joint
from ecs_physics.components.mover import Mover
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.team import Team
from ecs_physics.components.transform import Transform
from ecs_physics.components.velocity import Velocity
from ecs_physics.dynamics.contacts import Pair, touching_pairs
from ecs_physics.ecs.component import Array, Component, Host
from ecs_physics.ecs.references import Identity
from ecs_physics.ecs.state import State
from ecs_physics.kernel.values import flatten
from ecs_physics.tuning import RELEASE_SHARE
from ecs_physics.validation.checks import BadTypeError, BadValueError, frozen, show

C = TypeVar("C", bound=Component)
COMPONENTS: tuple[type[Component], ...] = (
    Transform,
    Velocity,
    ClipBounds,
    Collider,
    RigidBody,
    Team,
    Area,
    Mover,
    Character,
    Joint,
)


class _Owner(Host, Protocol):
    state: State
    data: dict[int, Any]
    world: Callable[[], Any]

    def add_component(self, entity: "Entity", component: Component) -> None: ...
    def remove_component(self, entity: "Entity", cls: type[C]) -> C: ...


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


class Entity(Identity):
    """A thing in a world, made by `World.spawn`. Each component reads as its live handle, or `None` if absent."""

    __slots__ = ("_handles", "_last_data", "_owner", "_slot")

    def __init__(self, owner: _Owner, slot: int, identity: int, name: str | None) -> None:
        super().__init__(identity, name)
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
    def transform(self) -> Transform | None:
        """Its pose. An entity with any component but a joint has this, a velocity and clip bounds."""
        return self._component(Transform)

    @property
    def velocity(self) -> Velocity | None:
        """How it moves."""
        return self._component(Velocity)

    @property
    def clip_bounds(self) -> ClipBounds | None:
        """Its box in the broad phase."""
        return self._component(ClipBounds)

    @property
    def collider(self) -> Collider | None:
        """Its shape and surface."""
        return self._component(Collider)

    @property
    def rigid_body(self) -> RigidBody | None:
        """Its mass, and the way to push it."""
        return self._component(RigidBody)

    @property
    def team(self) -> Team | None:
        """Its place in a team."""
        return self._component(Team)

    @property
    def area(self) -> Area | None:
        """What makes its collider a region, and not an obstacle."""
        return self._component(Area)

    @property
    def mover(self) -> Mover | None:
        """What makes it a door, a lift or a train."""
        return self._component(Mover)

    @property
    def character(self) -> Character | None:
        """What makes it walk."""
        return self._component(Character)

    @property
    def joint(self) -> Joint | None:
        """What it ties together."""
        return self._component(Joint)

    @property
    def contacts(self) -> list[Contact]:
        """Every point at which it touches another entity, also while it sleeps."""
        state, contacts = self._owner.state, list[Contact]()
        for pair, side, other in touching_pairs(self._owner, self._live_slot()):
            contacts += _contacts_in(state, pair, other, 1.0 if side else -1.0)
        return contacts

    def add(self, component: C) -> C:
        """Give it a component, in place of any of the same class. Returns the live handle."""
        self._owner.add_component(self, component)
        return self._handles[component_class(component)]  # type: ignore[no-any-return]

    def remove(self, cls: type[C]) -> C:
        """Take a component away, and return it holding its last values."""
        return self._owner.remove_component(self, cls)

    def _live_slot(self) -> int:
        if not self._slot:
            raise BadValueError(f"{self!r} is dead: it was despawned")
        return self._slot

    def _component(self, cls: type[C]) -> C | None:
        handle: C | None = self._handles.get(cls)
        if handle is None and self._owner.state.entities[self._live_slot()].components & cls._bit:
            handle = self._handles[cls] = cls._holding({}, self._owner, self._slot)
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


def component_class(component: Any) -> type[Component]:
    for cls in COMPONENTS:
        if isinstance(component, cls):
            return cls
    hint = f": write {component.__name__}()" if any(component is cls for cls in COMPONENTS) else ""
    raise BadTypeError(f"{show(component)} is not a physics component{hint}")


def _contacts_in(state: State, pair: Pair, other: Entity, sign: float) -> Iterator[Contact]:
    centre, index = state.bodies[pair.ends[1].body].centre, pair.manifold
    while index:
        manifold = state.manifolds[index]
        normal = frozen(flatten(manifold.normal * sign + 0.0))
        for point in (manifold.points[k] for k in range(manifold.count)):
            load = point.load
            if load.total > 0 or load.separation <= RELEASE_SHARE * pair.tolerance:
                where = frozen(flatten(centre + point.anchor))
                yield Contact(other, where, normal, max(0.0, -load.separation), load.total / state.settings.dt)
        index = manifold.next
