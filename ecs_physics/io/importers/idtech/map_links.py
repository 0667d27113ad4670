"""What ties a map's entities together: binds and teams."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.idtech.games import DOOM_3, QUAKE, QUAKE_2
from ecs_physics.io.importers.idtech.map_movers import SHORTEST, Moves, toggles
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import Matrix, Points, pose_fields

DOORS = ("func_door", "func_door_rotating")


@dataclass(eq=False)
class Placed:
    """An entity that is in the scene. Its bounds are in the map's units and axes, where it starts."""

    arguments: Arguments
    entry: Entry
    extras: list[Entry]  # for the shapes that one collider cannot hold
    rotation: Matrix
    low: Points
    high: Points
    moves: Moves | None
    parent: "Placed | None" = None

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def doorway(self) -> Points:
        """(2, 3) bounds. Quake and DOOM take those of a door that starts open from where it was built."""
        is_as_built = self.arguments.classname == "func_door" and self.arguments.game in (QUAKE, DOOM_3)
        return np.array([self.low, self.high]) - (self.moves.shift if self.moves and is_as_built else 0.0)


def by_name(everyone: Sequence[Placed]) -> dict[str, list[Placed]]:
    named = defaultdict(list)
    for each in everyone:
        for name in {each.arguments.text(key).lower() for key in ("name", "targetname")} - {""}:
            named[name].append(each)
    return named


def link(level: Level, everyone: Sequence[Placed]) -> list[list[Placed]]:
    """Returns the teams."""
    named = by_name(everyone)
    for each in everyone:
        if "bind" in each.arguments:
            _bind(level, each, named.get(each.arguments.text("bind").lower(), ()))
    for team in (teams := _teams(everyone)):
        _join(level, team)
        _keep_pace(team)
        _share_toggle(team)
    for each in everyone:
        with blaming(each.arguments.error):
            _follow_open_doors(level, each)
            _finish(level, each)
    return teams


def _follow_open_doors(level: Level, child: Placed) -> None:
    """What is bound to a door that starts open was built on the closed one."""
    shift, ancestor = np.zeros(3), child.parent
    while ancestor:
        if ancestor.moves and ancestor.arguments.classname == "func_door":
            shift += ancestor.moves.shift
        ancestor = ancestor.parent
    if shift.any():
        child.low, child.high = child.low + shift, child.high + shift
        child.entry["transform"] |= pose_fields(child.entry["transform"]["position"] + level.matrix @ shift)


def _bind(level: Level, child: Placed, parents: Sequence[Placed]) -> None:
    if not parents:
        level.ignore("binds to entities that are not there", child.arguments.text("bind"))
        return
    ancestor: Placed | None = parents[0]
    while ancestor:
        if ancestor is child:
            raise child.arguments.error("it is bound to itself or to one of its own descendants", "bind")
        ancestor = ancestor.parent
    child.parent, child.entry["team"] = parents[0], {"parent": parents[0].name}
    if "bindorientated" in child.arguments and not child.arguments.flag("bindorientated"):
        child.entry["team"]["oriented"] = False


def _teams(everyone: Sequence[Placed]) -> list[list[Placed]]:
    """By the `team` key; in Quake, doors that touch are a team too."""
    from scipy.cluster.hierarchy import DisjointSet

    teams, firsts = DisjointSet(range(len(everyone))), dict[str, int]()
    doors = []
    for index, each in enumerate(everyone):
        arguments = each.arguments
        if "team" in arguments and (each.moves or "collider" in each.entry):
            teams.merge(firsts.setdefault(arguments.text("team").lower(), index), index)
        elif arguments.classname == "func_door" and arguments.game == QUAKE and not arguments.flag("dont_link", 4):
            doors.append(index)
    lows, highs = np.reshape([everyone[k].doorway for k in doors], (-1, 2, 3)).swapaxes(0, 1)
    for index, low, high in zip(doors, lows, highs, strict=True):
        for other in np.flatnonzero(((lows <= high) & (highs >= low)).all(axis=1)):
            teams.merge(index, doors[other])
    return [[everyone[index] for index in members] for members in sorted(map(sorted, teams.subsets()))]


def _join(level: Level, team: list[Placed]) -> None:
    """One that is bound is in its parent's team already."""
    free = [each for each in team if not each.parent]
    for each in free[1:]:
        each.entry["team"] = {"master": free[0].name}
    if len({each.parent for each in team}) > 1:
        level.ignore("teams of entities with different binds", team[0].arguments.text("team") or team[0].name)
    for each in team if len(team) > 1 else ():
        if each.arguments.classname in DOORS:
            each.entry.setdefault("team", {})["solid_for_team"] = True


def _keep_pace(team: list[Placed]) -> None:
    """In Quake 2 a team's doors arrive together, when the first would have gone the shortest of their ways."""
    doors = [each.moves.motion for each in team if each.moves and each.arguments.classname in DOORS]
    ways = [math.hypot(*motion["offset" if "offset" in motion else "turn"]) for motion in doors]
    if len(doors) > 1 and team[0].arguments.game == QUAKE_2 and min(ways):
        duration = max(doors[0]["duration"] * min(ways) / ways[0], SHORTEST)
        for motion in doors:
            motion |= {key: motion[key] * duration / motion["duration"] for key in ("accel_time", "decel_time")}
            motion["duration"] = duration


def _share_toggle(team: list[Placed]) -> None:
    """In DOOM, if one door of a team waits at both ends, all do."""
    doors = [each for each in team if each.arguments.classname in DOORS and each.arguments.is_doom]
    for door in doors if any(toggles(each.arguments) for each in doors) else ():
        assert door.moves
        door.moves.motion["wait"] = None


def _finish(level: Level, placed: Placed) -> None:
    if placed.moves:
        turn = level.turn @ placed.parent.rotation.T if placed.parent else level.turn
        placed.entry["mover"] = placed.moves.component(turn, level.scale)
    if placed.moves or placed.parent or placed.entry.keys() & {"rigid_body", "enabled"}:
        for extra in placed.extras:
            extra["team"] = {"parent": placed.name}
