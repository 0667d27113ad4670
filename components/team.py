"""The `Team` component. Its row, and the operations on chains, are in `chains`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import chains
from ecs_physics.components.chains import TeamRow
from ecs_physics.ecs.component import TEAM, Component, EntityRow, Field, Host, Slots
from ecs_physics.ecs.references import Reference
from ecs_physics.validation.checks import FLAG, BadValueError

CYCLE = "an entity cannot be bound to itself or to one of its own descendants"


class Link(Reference):
    """A place in a chain. It is stored as a slot, and set by an operation on the chain."""

    def decode(self, host: Host, stored: Any) -> Any:
        return host.entity_at(int(stored))

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(host.table(EntityRow).data["id"][column])

    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        if not stored:
            if self.name == "master" or host.table(TeamRow)[slot].parent:
                chains.detach(host, slot)
        elif self.name == "master":
            chains.join(host, slot, host.slot_of(stored))
        else:
            check_parent(host, slot, host.slot_of(stored))
            chains.bind(host, slot, host.slot_of(stored))


def check_parent(host: Host, child: int, parent: int) -> None:
    if parent in chains.subtree(host, child):
        raise BadValueError(CYCLE)


class Team(Component):
    """Makes an entity part of a team, whose members never collide with each other.

    Give a `parent` to follow it, or a `master` to join its team and move freely. Either gets a `Team` too.
    """

    __slots__ = ()
    _key = "team"
    _bit = TEAM
    _row = TeamRow

    parent = Link("The entity that carries this one, which keeps its present offset. `None` unbinds it.")
    master = Link("The first of the chain. Assign any member of a team to join it, or `None` to quit.")
    oriented = Field[bool](FLAG, True, "Whether it turns with its parent. Its position always follows.")
    solid_for_team = Field[bool](FLAG, False, "Whether it stays solid for what its team mates push.")

    def __init__(
        self, parent: Any = None, *, master: Any = None, oriented: bool = True, solid_for_team: bool = False
    ) -> None:
        super().__init__(parent=parent, master=master, oriented=oriented, solid_for_team=solid_for_team)

    @property
    def chain(self) -> list[Any]:
        """The whole team's entities: the master first, and each parent before its descendants."""
        host = self._live_host()
        return [host.entity_at(slot) for slot in chains.chain_of(host, self._slot)]

    def _values(self) -> dict[str, Any]:
        values = super()._values()
        if self._slot and ("parent" in values or values["master"]._slot == self._slot):
            del values["master"]  # implied
        return values

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        for slot in np.atleast_1d(slots).tolist():
            chains.hold_pose(host, slot)
