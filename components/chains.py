"""Team membership as arrays, and the operations that keep it in order.

A team is a chain that starts at its master. Binding makes a forest of it: the chain lists each tree depth first,
siblings in the order bound, so a parent always comes before its descendants, which follow it without a break.
"""

from ecs_physics.dynamics.body import TransformRow, VelocityRow, pose_of, teleport
from ecs_physics.ecs.component import MOVING, REBUILD, TEAM, EntityRow, Host
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import Pose, attach, normalised, relative
from ecs_physics.kernel.tables import Row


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


def chain_from(host: Host, slot: int) -> list[int]:
    following, chain = host.table(TeamRow).data["next"], []
    while slot:
        chain.append(slot)
        slot = following.item(slot)
    return chain


def chain_of(host: Host, slot: int) -> list[int]:
    return chain_from(host, host.table(TeamRow)[slot].master)


def subtree(host: Host, root: int) -> list[int]:
    teams, members = host.table(TeamRow), [root]
    while (slot := teams[members[-1]].next) and teams[slot].depth > teams[root].depth:
        members.append(slot)
    return members


def _write_chain(host: Host, chain: list[int]) -> None:
    if chain:
        rows = host.table(TeamRow).data
        rows["master"][chain], rows["next"][chain] = chain[0], [*chain[1:], 0]


def enrol(host: Host, slot: int) -> None:
    """Make an entity a team of one, unless it is in a team."""
    host.give(slot, TEAM)
    if not host.table(TeamRow)[slot].master:
        _write_chain(host, [slot])


def detach(host: Host, slot: int) -> list[int]:
    """Take an entity with its descendants out, as a team of their own. All keep their poses."""
    teams, moving = host.table(TeamRow), subtree(host, slot)
    chain = chain_of(host, slot)
    start = chain.index(slot)
    _write_chain(host, chain[:start] + chain[start + len(moving) :])
    _write_chain(host, moving)
    if teams[slot].parent and not host.table(EntityRow)[slot].components & MOVING:
        host.table(VelocityRow).data[slot] = 0  # it is static again
    teams.data["depth"][moving] -= teams[slot].depth
    teams[slot].parent = 0
    host.touch(moving, REBUILD)
    return moving


def bind(host: Host, child: int, parent: int) -> None:
    """The caller has ruled out a cycle."""
    enrol(host, child)
    enrol(host, parent)
    moving, teams = detach(host, child), host.table(TeamRow)
    chain = chain_of(host, parent)
    end = chain.index(subtree(host, parent)[-1]) + 1
    _write_chain(host, chain[:end] + moving + chain[end:])
    teams.data["depth"][moving] += teams[parent].depth + 1
    teams[child].parent = parent
    hold_pose(host, child)


def join(host: Host, slot: int, other: int) -> None:
    """Append an entity to another's team. A master brings its whole team; any other member its descendants."""
    enrol(host, slot)
    enrol(host, other)
    teams = host.table(TeamRow)
    moving = chain_of(host, slot) if teams[slot].master == slot else detach(host, slot)
    if other not in moving:
        _write_chain(host, chain_of(host, other) + moving)
        host.touch(moving, REBUILD)


def leave(host: Host, slot: int) -> None:
    """Take out one member. Its children are unbound where they stand."""
    teams = host.table(TeamRow)
    for child in [member for member in detach(host, slot) if teams[member].parent == slot]:
        detach(host, child)


def hold_pose(host: Host, slot: int) -> None:
    """Take a member's present pose as the one to keep, relative to its parent."""
    member, transforms = host.table(TeamRow)[slot], host.table(TransformRow)
    if member.parent:
        member.local = relative(pose_of(transforms[member.parent]), pose_of(transforms[slot]))


def follow_teleports(host: Host, teleported: list[int]) -> None:
    """These members keep the poses that they were given; their other descendants come along."""
    teams = host.table(TeamRow)
    transforms = host.table(TransformRow)
    given = set(teleported)
    for root in sorted(given, key=lambda slot: teams[slot].depth):
        for slot in subtree(host, root) if root in given else ():
            if slot in given:
                given.remove(slot)
                hold_pose(host, slot)
            else:
                pose = carried_pose(teams[slot], transforms[slot], transforms[teams[slot].parent])
                transforms[slot].position = pose.position
                transforms[slot].rotation = pose.rotation
                teleport(host, slot)
                host.touch(slot, REBUILD)
