"""Which game a map was made for, and what differs between them. Lengths are in map units."""

import re
from typing import NamedTuple

from ecs_physics.io.importers.idtech.map_file import MapFile


class Game(NamedTuple):
    name: str
    door_speed: float
    door_wait: float
    plat_speed: float
    plat_wait: float
    button_wait: float
    gravity: float


QUAKE = Game("quake", 100, 3, 150, 3, 1, 800)
QUAKE_2 = Game("quake2", 100, 3, 200, 3, 3, 800)
QUAKE_3 = Game("quake3", 400, 2, 200, 1, 1, 800)
DOOM_3 = Game("doom3", 400, 3, 100, 1, 1, 1066)
GAMES = {game.name: game for game in (QUAKE, QUAKE_2, QUAKE_3, DOOM_3)}
_ONLY_IN_QUAKE_3 = ("func_bobbing", "func_pendulum", "func_static", "target_position", "misc_model", "team_ctf_")


def game_of(parsed: MapFile) -> Game:
    """By its syntax, by the comment that TrenchBroom starts it with, or by what it holds."""
    if parsed.is_doom:
        return DOOM_3
    if named := GAMES.get(re.sub(r"\s", "", parsed.game.lower())):
        return named
    if "brushDef" in parsed.forms or any(entity.patches for entity in parsed.entities):
        return QUAKE_3
    if "flags" not in parsed.forms or "wad" in parsed.entities[0].keys:
        return QUAKE
    sides = (side for entity in parsed.entities for brush in entity.brushes for side in brush.sides)
    classes = (entity.keys["classname"][1] for entity in parsed.entities if "classname" in entity.keys)
    has_shaders = any(side.material.lower().startswith("common/") for side in sides)
    return QUAKE_3 if has_shaders or any(name.lower().startswith(_ONLY_IN_QUAKE_3) for name in classes) else QUAKE_2
