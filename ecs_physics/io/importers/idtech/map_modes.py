"""Which of a map's entities are there: in an export, in a game mode, and from the start."""

from collections import defaultdict

from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.idtech.games import DOOM_3, QUAKE, QUAKE_2, QUAKE_3
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments

_SKILLS = {"easy": ("not_easy", 256), "normal": ("not_medium", 512), "hard": ("not_hard", 1024)}
_QUAKE_3_TYPES = {"deathmatch": "ffa", "team": "team", "ctf": "ctf"}
MODES = (*_SKILLS, *_QUAKE_3_TYPES)


def exported(level: Level, everyone: list[Arguments]) -> list[Arguments]:
    """Without the classes that DOOM's `removeEntities` names, or TrenchBroom's layers that are not for export."""
    world = everyone[0]
    removed = {world.text(key).lower() for key in world.entity.keys if key.startswith("removeentities")}
    members = defaultdict(list)
    omitted = [each for each in everyone[1:] if each.flag("_tb_layer_omit_from_export")]
    for each in everyone[1:]:
        members[each.text("_tb_group") or each.text("_tb_layer")].append(each)
    members.pop("", None)
    for each in omitted:
        omitted += members.pop(each.text("_tb_id"), ())
    gone = {*omitted, *(each for each in everyone[1:] if each.classname in removed)}
    for each in everyone:
        if each in gone:
            level.ignore("entities that the map leaves out", each.classname)
    return [each for each in everyone if each not in gone]


def _is_in(arguments: Arguments, mode: str) -> bool:
    if arguments.game == QUAKE_3:
        keys = ("notsingle", "notfree") if mode in _SKILLS else ("notfree",) if mode == "deathmatch" else ("notteam",)
        is_listed = "gametype" not in arguments or _QUAKE_3_TYPES.get(mode, "single") in arguments.text("gametype")
        return is_listed and not any(map(arguments.flag, keys))
    return not arguments.flag(*_SKILLS.get(mode, ("not_multiplayer", 2048)))


def is_present(level: Level, arguments: Arguments) -> bool:
    """Compilers merge the world's groups before a game sees their keys."""
    if arguments.is_world:
        return True
    if level.map.mode:
        return _is_in(arguments, level.map.mode)
    if not all(_is_in(arguments, mode) for mode in MODES):
        level.ignore("that some entities are only for some game modes (choose a `mode`)", arguments.classname)
    return True


def starts_parked(arguments: Arguments) -> bool:
    """Whether it appears only when something triggers it."""
    kind, game = arguments.classname, arguments.game
    if game == DOOM_3:
        return arguments.flag("hide") or (kind.startswith("trigger_") and arguments.flag("triggerfirst"))
    if game == QUAKE_2:
        if kind == "func_wall":
            return arguments.has_bits(1 | 2) and not arguments.has_bits(4)
        bits = {"func_explosive": 1, "func_object": 1, "trigger_hurt": 1, "trigger_once": 1 | 4, "trigger_multiple": 4}
        return arguments.has_bits(bits.get(kind, 0))
    return kind == "func_episodegate" if game == QUAKE else kind == "trigger_hurt" and arguments.has_bits(1)
