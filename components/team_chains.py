"""The order of each team's members.

A team is a chain that starts at its master. Binding makes a forest of it: the chain lists each tree depth first,
siblings in the order bound, so a parent always comes before its descendants, which follow it without a break.

Kernels follow the links in the rows. An edit would have to walk those to find its place, so a team that is edited is
also kept as arrays. Only the rows that change are written.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.host import Host


class Chain(NamedTuple):
    slots: NDArray[np.int32]
    depths: NDArray[np.int32]

    def span(self, slot: int) -> tuple[int, int]:
        """Where a member is, and where its descendants end."""
        start = int((self.slots == slot).argmax())
        outside = self.depths[start + 1 :] <= self.depths[start]
        return start, start + 1 + int(outside.argmax()) if outside.any() else len(self.slots)


_known = weakref.WeakKeyDictionary[Host, dict[int, Chain]]()  # by master


def forget_chains(host: Host) -> None:
    _known.pop(host, None)


def chain_of(host: Host, slot: int) -> list[int]:
    """Empty without a team."""
    teams, chain = host.state.teams, []
    following, index = teams.rows.data["next"], teams.index.data
    slot = teams[slot].master
    while slot:
        chain.append(slot)
        slot = following.item(index.item(slot))
    return chain


def subtree(host: Host, root: int) -> list[int]:
    teams, members = host.state.teams, [root]
    while (slot := teams[members[-1]].next) and teams[slot].depth > teams[root].depth:
        members.append(slot)
    return members


def _chain_with(host: Host, slot: int) -> Chain:
    teams = host.state.teams
    if (chain := _known.get(host, {}).get(teams[slot].master)) is None:
        slots = np.array(chain_of(host, slot), np.int32)
        chain = Chain(slots, teams.get("depth", slots))
        _keep(host, chain)
    return chain


def _keep(host: Host, chain: Chain) -> None:
    if len(chain.slots) > 1:
        _known.setdefault(host, {})[chain.slots.item(0)] = chain


def _drop(host: Host, chain: Chain) -> None:
    _known.get(host, {}).pop(chain.slots.item(0), None)


def _write_places(host: Host, chain: Chain, master: Any) -> None:
    teams = host.state.teams
    rows = teams.index.data[chain.slots].astype(np.intp)
    teams.rows.data["master"][rows] = master
    teams.rows.data["depth"][rows] = chain.depths


def descends_from(host: Host, slot: int, root: int) -> bool:
    """Or is it."""
    member, top = host.state.teams[slot], host.state.teams[root]
    if member.master != top.master or member.depth <= top.depth:
        return slot == root
    chain = _chain_with(host, root)
    start, end = chain.span(root)
    return slot in chain.slots[start:end]


def linked(host: Host, slots: Sequence[int], depths: Sequence[int]) -> Chain:
    """Link members that were alone, for `insert`."""
    host.state.teams.set("next", list(slots), [*slots[1:], 0])
    return Chain(np.array(slots, np.int32), np.array(depths, np.int32))


def cut(host: Host, slot: int) -> Chain:
    """Take a member with its descendants out. It is no team until it is given to `stand_alone` or `insert`."""
    teams, chain = host.state.teams, _chain_with(host, slot)
    start, end = chain.span(slot)
    rest = Chain(*(np.concatenate([each[:start], each[end:]]) for each in chain))
    last = teams[chain.slots.item(end - 1)]
    if start:
        teams[chain.slots.item(start - 1)].next = last.next
    elif last.next:
        teams.set("master", rest.slots, last.next)
    last.next = 0
    _drop(host, chain)
    _keep(host, rest)
    return Chain(chain.slots[start:end].copy(), chain.depths[start:end] - chain.depths[start])


def cut_team(host: Host, slot: int) -> Chain:
    """A member's whole team, for `insert`."""
    chain = _chain_with(host, slot)
    _drop(host, chain)
    return chain


def cut_children(host: Host, family: Chain) -> list[Chain]:
    """Part what `cut` gave into its first member, and each child of that with its descendants."""
    starts = np.flatnonzero(family.depths <= 1).tolist()
    ends, depths = [*starts[1:], len(family.slots)], np.maximum(family.depths - 1, 0)
    host.state.teams.set("next", family.slots[np.array(ends) - 1], 0)
    return [Chain(family.slots[start:end], depths[start:end]) for start, end in zip(starts, ends, strict=True)]


def stand_alone(host: Host, chain: Chain) -> None:
    _write_places(host, chain, chain.slots[0])
    _keep(host, chain)


def insert(host: Host, moving: Chain, member: int, *, below: bool) -> None:
    """Put members after the descendants of `member`, as more of them, if `below`; or else at the end of its team."""
    teams, chain = host.state.teams, _chain_with(host, member)
    place = chain.span(member)[1] if below else len(chain.slots)
    if below:
        moving = Chain(moving.slots, moving.depths + teams[member].depth + 1)
    before = teams[chain.slots.item(place - 1)]
    teams[moving.slots.item(-1)].next = before.next
    before.next = moving.slots.item(0)
    _write_places(host, moving, chain.slots[0])
    parts = zip(chain, moving, strict=True)
    _keep(host, Chain(*(np.concatenate([old[:place], new, old[place:]]) for old, new in parts)))
