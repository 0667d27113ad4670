"""What ties a map's entities together: binds, teams, and the areas that open movers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Box
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.contents import TRIGGER
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.idtech.clip_models import components_of
from ecs_physics.io.importers.idtech.map_movers import Moves
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import Matrix, Points, pose_fields

_DOORS = ("func_door", "func_door_rotating")
_RELAYS = ("trigger_relay", "target_relay", "target_delay")
_DOOM_REACH, _QUAKE_REACH, _BUTTON_REACH = 120.0, 60.0, 2.0  # units
_PLAT_RIM, _PLAT_REACH = 25.0, 8.0  # units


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


def link(level: Level, everyone: Sequence[Placed]) -> None:
    named: dict[str, list[Placed]] = defaultdict(list)
    for each in everyone:
        for name in {each.arguments.text(key).lower() for key in ("name", "targetname")} - {""}:
            named[name].append(each)
    for each in everyone:
        if "bind" in each.arguments:
            _bind(level, each, named.get(each.arguments.text("bind").lower(), ()))
    for team in _teams(everyone):
        _join(level, team)
        if doors := [each for each in team if each.arguments.classname in _DOORS]:
            with blaming(doors[0].arguments.error):
                _add_door_trigger(level, doors)
    for each in everyone:
        with blaming(each.arguments.error):
            _finish(level, each, named)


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
        elif arguments.classname == "func_door" and not arguments.is_doom and not arguments.flag("dont_link", 4):
            doors.append(index)
    lows = np.array([everyone[k].low for k in doors])
    highs = np.array([everyone[k].high for k in doors])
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
        if each.arguments.classname in _DOORS:
            each.entry.setdefault("team", {})["solid_for_team"] = True


def _add_box(level: Level, owner: Placed, low: Points, high: Points, carrier: Placed | None) -> Entry:
    entry = {"name": level.unique(f"{owner.name}.trigger"), "transform": pose_fields(level.matrix @ (low + high) / 2)}
    entry |= components_of(level, TRIGGER, Box(abs(level.matrix @ np.maximum(high - low, 1.0))))
    return level.add(entry | ({"team": {"parent": carrier.name}} if carrier else {}))


def _opens_by_touch(arguments: Arguments) -> bool:
    return not (arguments.flag("no_touch") or arguments.flag("locked") or arguments.flag("health"))


def _add_door_trigger(level: Level, doors: list[Placed]) -> None:
    if all(_opens_by_touch(each.arguments) and "targetname" not in each.arguments for each in doors):
        first = doors[0]
        low = np.min([each.low for each in doors], axis=0)
        high = np.max([each.high for each in doors], axis=0)
        if first.arguments.is_doom:
            reach = np.eye(3)[np.argmin(high - low)] * first.arguments.number("triggersize", _DOOM_REACH)
        else:
            reach = np.array([_QUAKE_REACH, _QUAKE_REACH, _PLAT_REACH])
        _add_box(level, first, low - reach, high + reach, first.parent)["area"]["opens"] = first.name


def _movers_fired(arguments: Arguments, named: Mapping[str, list[Placed]]) -> Iterator[Placed]:
    """Those that it targets, also by way of relays."""
    names = arguments.targets()
    for name in names:
        for each in named.get(name, ()):
            if each.moves:
                yield each
            elif each.arguments.classname in _RELAYS:
                names += [target for target in each.arguments.targets() if target not in names]


def _open_from(level: Level, area: Entry, movers: list[Placed]) -> None:
    """An area opens one mover, so each further one gets a twin of it."""
    for index, mover in enumerate(dict.fromkeys(movers)):
        if index:
            twin: Entry = {key: area[key] for key in ("transform", "collider", "team") if key in area}
            level.add({"name": level.unique(area["name"]), **twin, "area": area["area"] | {"opens": mover.name}})
        else:
            area["area"]["opens"] = mover.name


def _finish(level: Level, placed: Placed, named: Mapping[str, list[Placed]]) -> None:
    arguments = placed.arguments
    entry = placed.entry
    low = placed.low
    high = placed.high
    if placed.moves:
        turn = level.turn @ placed.parent.rotation.T if placed.parent else level.turn
        entry["mover"] = placed.moves.component(turn, level.scale)
    if placed.moves or placed.parent or "rigid_body" in entry:
        for extra in placed.extras:
            extra["team"] = {"parent": placed.name}
    if arguments.classname == "func_plat" and _opens_by_touch(arguments):
        rim = np.minimum((high - low) / 4, _PLAT_RIM)  # so that it does not leave under a foot on its edge
        top = np.r_[(low + rim)[:2], high[2]], np.r_[(high - rim)[:2], high[2] + _PLAT_REACH]
        _open_from(level, _add_box(level, placed, *top, placed), [placed])
    elif arguments.classname == "func_button" and _opens_by_touch(arguments):
        area = _add_box(level, placed, low - _BUTTON_REACH, high + _BUTTON_REACH, placed)
        _open_from(level, area, [placed, *_movers_fired(arguments, named)])
    elif arguments.classname.startswith("trigger_") and "area" in entry and _opens_by_touch(arguments):
        if arguments.classname == "trigger_once" or arguments.number("wait") < 0:
            entry["area"]["opens_once"] = True
        if arguments.flag("anytouch"):
            entry["area"]["opens_for"] = "bodies"
        _open_from(level, entry, list(_movers_fired(arguments, named)))
