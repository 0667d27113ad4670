"""Fields that name another entity."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import BODY, REBUILD
from ecs_physics.validation.checks import NAME, BadValueError, Integer, Rule, frozen

ID = Integer(1, 2**53)


class Identity:
    """The part of an entity that a reference needs."""

    __slots__ = ("__weakref__", "_id", "_name")

    def __init__(self, identity: int, name: str | None) -> None:
        self._id, self._name = identity, name

    @property
    def id(self) -> int:
        """A number that no other entity of this world ever has. It survives saving and loading."""
        return self._id

    @property
    def name(self) -> str | None:
        """Unique among the living entities, if given."""
        return self._name


class _ReferenceRule(Rule):
    schema = {"anyOf": [NAME.schema, ID.schema, {"type": "null"}]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        if value is None or isinstance(value, Identity):
            return value
        return (NAME if isinstance(value, str | Sequence | np.ndarray) else ID).parse(value)


class _ManyReferences(_ReferenceRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple | range | np.ndarray):
            return super().parse(value)
        items = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(items, Sequence) or isinstance(items, str):  # an array without axes
            return super().parse(items)
        return frozen([_ONE.check(item, index) for index, item in enumerate(items)], object)


_ONE, _MANY = _ReferenceRule(), _ManyReferences()


class Reference(Field[Any]):
    """Given as an entity, a name or an id; stored as an id; read as an entity, or `None` once that is gone."""

    def __init__(self, doc: str, *, many: bool = False, edit: int = REBUILD) -> None:
        """With `many`, it takes one for each entity of `spawn_many`."""
        super().__init__(_MANY if many else _ONE, None, doc, edit)

    def encode(self, host: Host, plain: Any) -> Any:
        if isinstance(plain, np.ndarray):
            return np.array([self.encode(host, item) for item in plain], np.int64)
        return 0 if plain is None else host.resolve(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return host.entity_at(host.slot_of(int(stored)))

    def from_numbers(self, host: Any, stored: Any) -> Any:
        return host.entity(stored) if stored in host.slots else None

    def to_json(self, plain: Identity) -> Any:
        return plain.name or plain.id

    def with_referents(self, plain: Any, referent: Callable[[Any], Any]) -> Any:
        return plain if plain is None else referent(plain)

    def detached(self, plain: Any) -> Any:
        if isinstance(plain, np.ndarray):
            return [self.detached(item) for item in plain]
        return plain.id if isinstance(plain, Identity) else plain


class BodyReference(Reference):
    """A body that a constraint ties. It is for good, and the component goes when that body does."""

    def write(self, handle: Component, stored: Any) -> None:
        raise BadValueError(f"cannot change; give the entity a new {handle._class.__name__} instead")

    def check(self, host: Host, stored: Any) -> None:
        for row, body in np.ndenumerate(stored):
            if body and body not in host.spawning.bodies and not is_body(host, host.slot_of(int(body))):
                raise BadValueError("must be a body, but that entity has no transform", self.name, *row)
            host.check_may_be_held(int(body), self.name, *row)


def is_body(host: Host, slot: int) -> bool:
    return host.state.entities[slot].components & BODY != 0
