"""Which components are tied to each body, and so go when it does."""

from collections import defaultdict

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.directory import Directory
from ecs_physics.ecs.references import BodyReference
from ecs_physics.ecs.registry import fields_of_kind, from_registry


class Ties(Directory):
    def ties(self) -> list[tuple[type[Component], bytes, bytes]]:
        """For each field that ties a body: the ids of those that have it and of their bodies, to be compared."""
        ids = self.state.entities.data["id"]
        return [
            (cls, ids[slots].tobytes(), cls._storage(self).get(field.name, slots).tobytes())
            for cls, field in fields_of_kind(BodyReference)
            if len(slots := cls._holders(self))
        ]

    def index_ties(self) -> None:
        self.dependants = {}
        for cls in tying():
            self._tie(cls, cls._holders(self).tolist())

    def _tie(self, cls: type[Component], slots: list[int]) -> None:
        ids = self.state.entities.get("id", slots).tolist()
        for field in tying()[cls]:
            for identity, body in zip(ids, cls._storage(self).get(field.name, slots).tolist(), strict=True):
                if body:
                    self.dependants.setdefault(body, set()).add((identity, cls))

    def _untie(self, cls: type[Component], slot: int) -> None:
        for field in tying().get(cls, ()):
            body = int(cls._storage(self).get(field.name, slot))
            if tied := self.dependants.get(body):
                tied.discard((self.state.entities[slot].id, cls))
                if not tied:
                    del self.dependants[body]


@from_registry
def tying() -> dict[type[Component], list[BodyReference]]:
    found = defaultdict(list)
    for cls, field in fields_of_kind(BodyReference):
        found[cls].append(field)
    return dict(found)
