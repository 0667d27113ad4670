"""What an esper entity holds of a world's entity, and what a change to that asks for."""

from typing import Any, NamedTuple

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import components_at, from_registry, with_implied
from ecs_physics.integrations.esper_watch import Handles, Placeholder, watched
from ecs_physics.validation.checks import BadValueError


class Mirror(NamedTuple):
    """What an esper entity was last known to hold."""

    entity: Entity
    handles: Handles
    """By registered class."""
    held: Handles
    """As esper has them. An instance of a user's subclass is under both classes."""


Mirrors = dict[int, Mirror]  # by esper id


def mirror_of(entity: Entity) -> Mirror:
    """What esper should hold for a living entity."""
    store, slot, known = entity._owner, entity._slot, entity._handles
    handles: Handles = {}
    shown = handles
    for cls in components_at(store, slot):
        if cls not in known:
            known[cls] = cls._holding({}, store, slot)
        handle = handles[cls] = known[cls]
        if type(handle) is not cls:
            shown = {}
    if not handles:
        handles[Placeholder] = Placeholder()
    return Mirror(entity, handles, shown or handles | {type(handle): handle for handle in handles.values()})


@from_registry
def implied_by(given: tuple[Any, ...]) -> list[type[Component]] | None:
    """The classes that a new entity gets with these. `None` unless all are registered classes."""
    if any(getattr(cls, "_class", None) is not cls for cls in given):
        return None
    return [cls for cls in with_implied(given) if cls not in given]


def overlap(before: Handles, held: Handles) -> bool:
    return any(held.get(cls) is handle for cls, handle in before.items())


def by_kind(held: Handles, mirror: Mirror | None) -> dict[Any, list[Any]]:
    """For each registered class, what the entity should now have.

    A new component replaces the old under whichever class it comes, and one that left either of its classes is gone.
    """
    kinds, before = watched(), mirror.held if mirror else {}
    known = mirror.handles if mirror else {}
    lost = {kinds[cls] for cls in before if cls not in held}
    new: dict[Any, dict[int, Any]] = {}
    for cls, component in held.items():
        if component is not before.get(cls):
            new.setdefault(kinds[cls], {})[id(component)] = component
    kept = {kind: [handle] for kind, handle in known.items() if kind not in lost}
    return kept | {kind: list(components.values()) for kind, components in new.items()}


def one_of_each(offered: dict[Any, list[Any]]) -> Handles:
    for kind, components in offered.items():
        if len(components) > 1:
            names = " and ".join(type(each).__name__ for each in components)
            raise BadValueError(f"an entity can have only one {kind.__name__}, but was given {names}")
    return {kind: components[0] for kind, components in offered.items()}
