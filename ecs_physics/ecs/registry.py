"""The types of component. The store, scenes, the schema, snapshots, the hash and esper all go by this list."""

import functools
import keyword
import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, cast

from ecs_physics.ecs.component import Component, is_component_class
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import overrides
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import BODY, COMPONENT_BITS, State
from ecs_physics.kernel.decorators import F
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import BY_SLOT, Row, Slots, Table, fields_of
from ecs_physics.validation.checks import BadTypeError, show

C = TypeVar("C", bound=Component)
T = TypeVar("T")
COMPONENTS: list[type[Component]] = []
"""The engine's own by their bits, and then all others by their keys, in whatever order they were registered."""
BITLESS: list[type[Component]] = []
"""Those that were registered from outside."""
SCENE_KEYS = ("name", "id", "enabled", "data", "arrays", "ragdoll", "resume", "repeat")
_derived: list[Any] = []


def register(
    key: str,
    row: type[Row],
    *,
    table: str,
    extras: Mapping[str, type[Row]] | None = None,
    bit: int = 0,
    dense: bool = False,
) -> Callable[[type[C]], type[C]]:
    """Make a class a component. `key` names it in scenes and on an entity, and `table` its rows in the state.

    The rows take memory only for the entities that have them, unless they are `dense`, which spares kernels one load
    and needs a `bit` of `EntityRow.components`. Snapshots store those bits, so only the engine's own have one.
    `extras` are further sparse tables, whose rows the component claims itself and which go when it does.
    """

    def add(cls: type[C]) -> type[C]:
        if not key.isidentifier() or keyword.iskeyword(key) or key in SCENE_KEYS or hasattr(Entity, key):
            raise ValueError(f"{cls.__name__} cannot have the key {key!r}: it is taken, or is no plain name")
        if missing := cls._fields.keys() - fields_of(row).keys():
            raise ValueError(f"{row.__name__} has no column for {cls.__name__}.{min(missing)}")
        if (dense and not bit) or any(other._bit & bit for other in COMPONENTS):
            raise ValueError(f"{cls.__name__} needs a bit of its own")
        hints = {name: _sparse(each) for name, each in {table: row, **(extras or {})}.items()}
        State.declare(
            **hints | ({table: _dense(row, Role.WORKING if cls._is_derived else Role.LASTING)} if dense else {})
        )
        cls._class, cls._key = cls, key
        cls._bit, cls._tables = bit, tuple(hints)
        setattr(Entity, key, property(lambda entity: entity._component(cls), doc=f"Its `{cls.__name__}`, or `None`."))
        COMPONENTS.append(cls)
        COMPONENTS.sort(key=lambda each: (not each._bit, each._bit, each._key))
        BITLESS[:] = [each for each in COMPONENTS if not each._bit]
        for cached in _derived:
            cached.cache_clear()
        return cls

    return add


def _sparse(row: Any) -> Any:
    return Annotated[Sparse[row], Role.LASTING]


def _dense(row: Any, role: Role) -> Any:
    return Annotated[Table[row], role, BY_SLOT]


def from_registry(function: F) -> F:
    """Cache a function's results until another component registers."""
    _derived.append(functools.cache(function))
    return cast(F, _derived[-1])


@from_registry
def with_hook(name: str) -> list[type[Component]]:
    """Those that override it."""
    return [cls for cls in COMPONENTS if overrides(cls, name)]


@from_registry
def fields_of_kind(kind: type[T]) -> list[tuple[type[Component], T]]:
    return [(cls, field) for cls in COMPONENTS for field in cls._fields.values() if isinstance(field, kind)]


@from_registry
def with_implied(given: tuple[type[Component], ...]) -> list[type[Component]]:
    """All that an entity with these has."""
    body = BODY if any(cls._is_body for cls in given) else 0
    return [cls for cls in COMPONENTS if cls in given or cls._bit & body] + [cls for cls in given if cls._is_users]


def components_at(host: Host, slot: int) -> list[type[Component]]:
    (bits,) = COMPONENT_BITS.get(host.state.entities, slot)
    found = [*with_bits(bits)]
    for cls in BITLESS:
        found += [cls] if cls._has(host, slot) else ()
    found += cast(Any, host).user_tables.held.get(slot, ())
    return found


@from_registry
def with_bits(bits: int) -> list[type[Component]]:
    return [cls for cls in COMPONENTS if cls._bit & bits]


@from_registry
def never_held() -> list[type[Component]]:
    return [cls for cls in COMPONENTS if cls._why_not_held]


@from_registry
def _moving() -> list[type[Component]]:
    return [cls for cls in COMPONENTS if cls._moves]


@from_registry
def _moving_bits() -> int:
    return sum(cls._bit for cls in _moving())


def can_move(host: Host, slots: Slots) -> Any:
    """For each slot, whether it has a component that moves it."""
    if type(slots) is int and not BITLESS:
        return COMPONENT_BITS.get(host.state.entities, slots)[0] & _moving_bits() != 0
    return functools.reduce(operator.or_, (cls._has(host, slots) for cls in _moving()))


def component_class(component: Any) -> type[Component]:
    if isinstance(component, Component) and hasattr(component, "_class"):
        return component._class
    hint = f": write {component.__name__}()" if is_component_class(component) else ""
    raise BadTypeError(f"{show(component)} is not a physics component{hint}")
