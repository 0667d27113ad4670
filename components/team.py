"""The `Team` component: binding, joining and leaving. `team_chains.py` keeps the members in order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import team_chains as chains
from ecs_physics.components.team_chains import Chain, chain_of, subtree
from ecs_physics.components.transform import TransformRow, note_teleport, note_turn, pose_of
from ecs_physics.ecs.component import Arrival, Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.registry import can_move, register
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.touching import touch
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import Pose, attach, normalised, relative
from ecs_physics.kernel.objects import Object, Python
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.validation.checks import FLAG, BadValueError

TEAM = 1 << 5
CYCLE = "an entity cannot be bound to itself or to one of its own descendants"


class TeamRow(Row):
    local: Pose  # in the parent's space
    parent: int  # slot, or 0
    master: int  # slot; 0 without a team
    next: int  # slot of the next in the chain, or 0
    depth: int  # how many ancestors it has
    oriented: bool
    solid_for_team: bool


@helper
def carried_pose(member: TeamRow, own: TransformRow, parent: TransformRow) -> Pose:
    pose = attach(pose_of(parent), member.local)
    return Pose(pose.position, select(member.oriented, normalised(pose.rotation), own.rotation))


@helper
def master_of(state: State, slot: int) -> int:
    """Without a team, itself."""
    return select(state.teams[slot].master > 0, state.teams[slot].master, slot)


def enrol(host: Host, slot: int) -> None:
    """Make an entity a team of one, unless it is in a team."""
    host.give(slot, Team)
    if not host.state.teams[slot].master:
        host.state.teams[slot].master = slot


def _unbind(host: Host, slot: int) -> None:
    member = host.state.teams[slot]
    if member.parent and not can_move(host, slot):
        host.state.velocities.discard(slot)  # it is static again
    member.parent = 0


def _take_out(host: Host, slot: int) -> Chain:
    moving = chains.cut(host, slot)
    _unbind(host, slot)
    host.touch(moving.slots, REBUILD)
    return moving


def detach(host: Host, slot: int) -> None:
    """Take an entity with its descendants out, as a team of their own. All keep their poses."""
    chains.stand_alone(host, _take_out(host, slot))


def bind(host: Host, child: int, parent: int) -> None:
    """The caller has ruled out a cycle."""
    enrol(host, child)
    enrol(host, parent)
    chains.insert(host, _take_out(host, child), parent, below=True)
    host.state.teams[child].parent = parent
    hold_pose(host.state, child)


def _bind_newcomers(host: Host, parents: Mapping[int, int]) -> None:
    """As `bind` for each in turn, for entities that are alone so far. Each tree of them goes in at once."""
    children: dict[int, list[int]] = {}
    for child, parent in parents.items():
        children.setdefault(parent, []).append(child)
        host.state.teams[child].parent = parent
        hold_pose(host.state, child)
    for root in (parent for parent in children if parent not in parents):
        slots, depths = [], []
        waiting = [(child, 0) for child in reversed(children[root])]
        while waiting:
            slot, depth = waiting.pop()
            slots.append(slot)
            depths.append(depth)
            waiting += [(child, depth + 1) for child in reversed(children.get(slot, ()))]
        chains.insert(host, chains.linked(host, slots, depths), root, below=True)


def join(host: Host, slot: int, other: int) -> None:
    """Append an entity to another's team. A master brings its whole team; any other member its descendants."""
    enrol(host, slot)
    enrol(host, other)
    teams = host.state.teams
    if teams[slot].master != slot:
        detach(host, slot)
    if teams[other].master != slot:
        moving = chains.cut_team(host, slot)
        chains.insert(host, moving, other, below=False)
        host.touch(moving.slots, REBUILD)


def leave(host: Host, slot: int) -> None:
    """Take out one member. Its children are unbound where they stand."""
    for chain in chains.cut_children(host, _take_out(host, slot)):
        _unbind(host, chain.slots.item(0))
        chains.stand_alone(host, chain)


@helper
def hold_pose(state: State, slot: int) -> None:
    """Take a member's present pose as the one to keep, relative to its parent."""
    member, transforms = state.teams[slot], state.transforms
    if member.parent:
        member.local = relative(pose_of(transforms[member.parent]), pose_of(transforms[slot]))


@helper
def _come_along(state: State, slot: int, turned: bool) -> None:
    transform, member = state.transforms[slot], state.teams[slot]
    pose = carried_pose(member, transform, state.transforms[member.parent])
    if turned:
        note_turn(state, slot, pose)
    else:
        note_teleport(state, slot, pose)
    transform.position, transform.rotation = pose.position, pose.rotation


def follow_teleports(host: Host, teleported: list[int], turned: bool) -> None:
    """These members keep the poses that they were given; their other descendants come along."""
    teams = host.state.teams
    given = set(teleported)
    for root in sorted(given, key=lambda slot: teams[slot].depth):
        for slot in subtree(host, root) if root in given else ():
            if slot in given:
                given.remove(slot)
                hold_pose(host.state, slot)
            else:
                _come_along(host.state, slot, turned)
                host.touch(slot, REBUILD)


@helper
def bring_descendants(state: State, root: int, turned: bool) -> None:
    """Teleport all that is bound to a member to where it now belongs."""
    teams = state.teams
    slot = teams[root].next
    while slot and teams[slot].depth > teams[root].depth:
        _come_along(state, slot, turned)
        touch(state, slot, REBUILD)
        slot = teams[slot].next


@direct
def follow_teleport(python: Python, state: State, root: int, turned: int) -> Object:
    """As `follow_teleports`, for one."""
    hold_pose(state, root)
    bring_descendants(state, root, turned != 0)
    return 0


class _Place(Reference):
    """A place in a chain. It is stored as a slot, and set by an operation on the chain."""

    in_row = False
    worked_out = True

    def decode(self, host: Host, stored: Any) -> Any:
        return host.entity_at(int(stored))

    from_numbers = decode

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(host.state.entities.data["id"][column])

    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        host.check_may_be_held(stored)
        if not stored:
            if self.name == "master" or host.state.teams[slot].parent:
                detach(host, slot)
        elif self.name == "master":
            join(host, slot, host.slot_of(stored))
        else:
            check_parent(host, slot, host.slot_of(stored))
            bind(host, slot, host.slot_of(stored))


def check_parent(host: Host, child: int, parent: int) -> None:
    if chains.descends_from(host, parent, child):
        raise BadValueError(CYCLE)


def _check_new_parent(parents: dict[int, int], child: int, parent: int) -> None:
    """Note a new entity's parent. Only new entities can form a cycle, as no old one is bound to a new one."""
    ancestor, passed = parent, [child]
    while ancestor != child and ancestor in parents:
        passed.append(ancestor)
        ancestor = parents[ancestor]
    if ancestor == child:
        raise BadValueError(CYCLE, "parent")
    parents |= dict.fromkeys(passed, ancestor)  # so that no path is walked twice


@register("team", TeamRow, table="teams", bit=TEAM)
class Team(Component):
    """Makes an entity part of a team, whose members never collide with each other.

    Give a `parent` to follow it, or a `master` to join its team and move freely. Either gets a `Team` too.
    """

    __slots__ = ()
    _inert = ("solid_for_team",)

    parent = _Place("The entity that carries this one, which keeps its present offset. `None` unbinds it.")
    master = _Place("The first of the chain. Assign any member of a team to join it, or `None` to quit.")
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
        return [host.entity_at(slot) for slot in chain_of(host, self._slot)]

    def _values(self) -> dict[str, Any]:
        values = super()._values()
        if self._slot and ("parent" in values or values["master"]._slot == self._slot):
            del values["master"]  # implied
        return values

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        for slot in np.atleast_1d(slots).tolist():
            hold_pose(host.state, slot)

    @classmethod
    def _check_references(cls, host: Host, ids: Sequence[int], values: Mapping[str, Any]) -> None:
        for name in ("parent", "master"):
            host.check_may_be_held(values.get(name, 0), name)
        if not (parent := values.get("parent")):
            return
        if values.get("master"):
            raise BadValueError("give a parent or a master, not both")
        for identity in ids:
            if slot := host.slot_of(identity):
                check_parent(host, slot, host.slot_of(parent))
            else:
                _check_new_parent(host.spawning.notes.setdefault(cls, {}), identity, parent)

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        """Binds come before joins, so that the order of entities in a scene does not decide who is in a team."""
        members = [(slot, values) for slots, values in arrivals for slot in slots]
        newcomers = {slot for slot, _ in members if not host.state.teams[slot].master}
        for slot, _ in members:
            if host.state.teams[slot].master not in (0, slot):  # the component replaces another
                detach(host, slot)
        parents: dict[int, int] = {}
        for slot, values in members:
            enrol(host, slot)
            if parent := host.slot_of(values.get("parent", 0)):
                enrol(host, parent)
                if slot in newcomers:
                    parents[slot] = parent
                else:
                    bind(host, slot, parent)
        _bind_newcomers(host, parents)
        for slot, values in members:
            if values.get("master"):
                join(host, slot, host.slot_of(values["master"]))

    @classmethod
    def _teleported(cls, host: Host, slots: Slots, turned: bool) -> None:
        if type(slots) is int:
            if host.state.teams.row_of(slots):
                follow_teleport.call(host.address, slots, int(turned))
            return
        masters = host.state.teams.get("master", slots)
        if masters.any():
            follow_teleports(host, np.atleast_1d(slots)[np.atleast_1d(masters) > 0].tolist(), turned)

    @classmethod
    def _removing(cls, host: Host, slot: int) -> None:
        leave(host, slot)

    @classmethod
    def _restored(cls, host: Host) -> None:
        chains.forget_chains(host)
