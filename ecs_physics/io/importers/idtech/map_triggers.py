"""The areas that open a map's movers: around doors, on plats and buttons, and the map's own triggers."""

from collections.abc import Sequence

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Box
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.contents import TRIGGER
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.idtech.clip_models import components_of
from ecs_physics.io.importers.idtech.games import DOOM_3, QUAKE, QUAKE_2, QUAKE_3
from ecs_physics.io.importers.idtech.map_links import DOORS, Placed, by_name
from ecs_physics.io.importers.idtech.map_modes import starts_parked
from ecs_physics.io.importers.idtech.map_movers import SHORTEST, Moves, is_held_up, needs_key, toggles
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import Points, pose_fields

TOUCHED = ("trigger_once", "trigger_multiple", "trigger_secret", "trigger_onlyregistered")
RELAYS = ("trigger_relay", "target_relay", "target_delay")
_PASSING_ON = (*TOUCHED, *RELAYS, *DOORS, "func_door_secret", "func_button")  # what fires its targets when fired
_NEVER_FIRING = ("push", "monsterjump", "gravity", "counter", "count", "key", "relay", "timer", "touch", "entityname")
_UNTOUCHABLE = ("no_touch", "locked", "health", "flashlight_trigger")
_WAITING_IF_NAMED = (("func_button", QUAKE_2), ("func_plat", QUAKE_3), ("trigger_teleport", QUAKE))
_THIN_REACH, _WIDE_REACH, _BUTTON_REACH = 120.0, 60.0, 2.0  # units
_PLAT_RIM, _PLAT_REACH = 25.0, 8.0  # units


def _fires_by_touch(arguments: Arguments) -> bool:
    kind, game = arguments.classname, arguments.game
    if any(map(arguments.flag, _UNTOUCHABLE)) or "requires" in arguments or needs_key(arguments):
        return False
    if "targetname" in arguments and (kind in DOORS or (kind, game) in _WAITING_IF_NAMED):
        return False
    if kind in DOORS:  # Quake makes a door's trigger as it links it to its neighbours, which flag 4 skips
        is_unlinked = (kind, game) == ("func_door", QUAKE) and arguments.has_bits(4)
        return not (is_unlinked or (game == DOOM_3 and toggles(arguments)))
    if not kind.startswith("trigger_"):
        return True
    if game == DOOM_3 and not arguments.flag("anytouch") and (arguments.flag("notouch") or arguments.flag("noclient")):
        return False
    if kind in TOUCHED:
        return not arguments.has_bits({QUAKE: 1, QUAKE_2: 2}.get(game, 0))
    if kind in ("trigger_hurt", "trigger_teleport"):
        return game == (DOOM_3 if kind == "trigger_hurt" else QUAKE)
    return not kind.endswith(_NEVER_FIRING)


def _fires_once(arguments: Arguments) -> bool:
    if arguments.classname in set(TOUCHED) - {"trigger_multiple"}:
        return True
    return (wait := arguments.number("wait", 1)) < 0 or (wait == 0 and arguments.game == QUAKE_3)


def _passes_on(arguments: Arguments) -> bool:
    if arguments.classname == "trigger_counter":
        return arguments.number("count") == 1
    return arguments.classname in _PASSING_ON and "requires" not in arguments and not starts_parked(arguments)


class Triggers:
    def __init__(self, level: Level, everyone: Sequence[Placed], teams: Sequence[list[Placed]]) -> None:
        self._level, self._everyone, self._teams, self._named = level, everyone, teams, by_name(everyone)
        self._team_of = {each: team for team in teams for each in team}
        self._releases: dict[Placed, list[Entry]] = {}

    def add_all(self) -> None:
        for step in (self._add_own, self._add_targeting):
            for each in self._everyone:
                with blaming(each.arguments.error):
                    step(each)

    def _add_own(self, placed: Placed) -> None:
        """Quake 3's and DOOM's fills the plat, which may be a car with a roof. One that stays below lets it return."""
        if (arguments := placed.arguments).classname != "func_plat":
            return
        low, high, is_early = placed.low, placed.high, arguments.game in (QUAKE, QUAKE_2)
        bottom, stays_below = high[2] if is_early else low[2], arguments.has_bits(1) if is_early else arguments.is_doom
        rim = np.minimum((high - low) / 4, _PLAT_RIM)  # so that it does not leave under a foot on its edge
        low, high = np.r_[(low + rim)[:2], bottom], np.r_[(high - rim)[:2], high[2] + _PLAT_REACH]
        if is_held_up(arguments):
            self._hold_up(placed, low, high)
            if stays_below:
                self._level.ignore("that a rider does not keep these plats up", placed.name)
        elif _fires_by_touch(arguments):
            self._open_from(self._add_box(placed, low, high, placed.parent if stays_below else placed), [placed.entry])

    def _hold_up(self, plat: Placed, low: Points, high: Points) -> None:
        """It is a usual plat on a carrier that sinks once. Its area is buried in it, and comes out at the bottom."""
        assert plat.moves
        level, entry, motion = self._level, plat.entry, plat.entry["mover"]["motion"]
        sinking = motion | {"offset": [0.0 - part for part in motion["offset"]], "wait": None}
        carrier = {"name": level.unique(f"{plat.name}.carrier"), "transform": entry["transform"]}
        carrier |= {"mover": entry["mover"] | {"motion": sinking}} | (
            {"team": entry["team"]} if "team" in entry else {}
        )
        entry["team"] = {"parent": level.add(carrier)["name"]}
        area = self._add_box(plat, np.r_[low[:2], low[2] - 2], np.r_[high[:2], low[2] - 1], plat)
        points, timing = [(0, 0, 0), (0, 0, 0), (0, 0, _PLAT_REACH)], [motion["duration"], SHORTEST]
        emerging = {"type": "path", "points": points, "timing": timing, "duration": sum(timing), "autostart": False}
        area["mover"] = Moves(emerging).component(level.turn @ plat.rotation.T, level.scale)
        area["area"]["opens"] = plat.name
        entry["mover"] = plat.moves.component(level.turn @ plat.rotation.T, level.scale)
        self._releases[plat] = [carrier, area]

    def _add_targeting(self, placed: Placed) -> None:
        arguments, entry = placed.arguments, placed.entry
        if arguments.classname in DOORS:
            doors = [each for each in self._team_of[placed] if each.arguments.classname in DOORS]
            if placed is doors[0] and all(_fires_by_touch(each.arguments) for each in doors):
                self._open_from(self._add_door_box(doors), self._fired(doors, [placed]))
        elif arguments.classname == "trigger_always":
            for mover in self._fired([placed]):
                mover["mover"]["direction"] = 1
        elif arguments.classname == "func_button" and _fires_by_touch(arguments):
            area = self._add_box(placed, placed.low - _BUTTON_REACH, placed.high + _BUTTON_REACH, placed)
            if placed.moves and placed.moves.motion["wait"] is None and not toggles(arguments):
                area["area"]["opens_once"] = True  # it stays pressed
            self._open_from(area, self._fired([placed], [placed]))
        elif arguments.classname.startswith("trigger_") and "area" in entry and _fires_by_touch(arguments):
            if _fires_once(arguments):
                entry["area"]["opens_once"] = True
            if arguments.flag("anytouch"):
                entry["area"]["opens_for"] = "bodies"
            if movers := self._fired([placed]):
                if arguments.flag("facing") or (arguments.game in (QUAKE, QUAKE_2) and arguments.flag("angle")):
                    self._level.ignore("the way that a player must face in the triggers", placed.name)
                if arguments.game == QUAKE_3 and arguments.has_bits(1 | 2):
                    self._level.ignore("the team that a player must be on in the triggers", placed.name)
                self._open_from(entry, movers)

    def _add_box(self, owner: Placed, low: Points, high: Points, carrier: Placed | None) -> Entry:
        level = self._level
        entry = {
            "name": level.unique(f"{owner.name}.trigger"),
            "transform": pose_fields(level.matrix @ (low + high) / 2),
        }
        entry |= components_of(level, TRIGGER, Box(abs(level.matrix @ np.maximum(high - low, 1.0))))
        return level.add(entry | ({"team": {"parent": carrier.name}} if carrier else {}))

    def _add_door_box(self, doors: list[Placed]) -> Entry:
        first, game = doors[0], doors[0].arguments.game
        corners = np.concatenate([each.doorway for each in doors])
        low, high = corners.min(axis=0), corners.max(axis=0)
        if game in (QUAKE_3, DOOM_3):
            reach = np.eye(3)[np.argmin(high - low)] * first.arguments.number("triggersize", _THIN_REACH)
        else:
            reach = np.array([_WIDE_REACH, _WIDE_REACH, _PLAT_REACH * (game == QUAKE)])
        return self._add_box(first, low - reach, high + reach, first.parent)

    def _fired(self, sources: list[Placed], own: Sequence[Placed] = ()) -> list[Entry]:
        """The movers `own`, and those that the sources target, also by way of relays and other movers."""
        movers, seen, waiting = dict.fromkeys(own), set(sources), list(sources)
        for source in waiting:
            for target in (each for name in source.arguments.targets() for each in self._named.get(name, ())):
                if target.moves:
                    movers[target] = None
                mates = self._team_of[target] if target.arguments.classname in DOORS else [target]
                waiting += [each for each in mates if each not in seen and _passes_on(each.arguments)]
                seen.update(mates)
        for source in waiting if movers else ():
            if source.arguments.number("delay") or source.arguments.classname == "target_delay":
                self._level.ignore("the delays of", source.name)
        for mover in movers:
            if toggles(mover.arguments):
                self._level.ignore("that a second trigger closes", mover.name)
        return [entry for mover in movers for entry in self._releases.get(mover, [mover.entry])]

    def _open_from(self, area: Entry, movers: list[Entry]) -> None:
        """An area opens one mover, so each further one gets a twin of it. A parked area takes its twins along."""
        for mover in movers[1:]:
            twin: Entry = {key: area[key] for key in ("transform", "collider", "team") if key in area}
            twin |= {"team": {"parent": area["name"]}} if "enabled" in area else {}
            self._level.add(
                {"name": self._level.unique(area["name"]), **twin, "area": area["area"] | {"opens": mover["name"]}}
            )
        area["area"]["opens"] = movers[0]["name"]
