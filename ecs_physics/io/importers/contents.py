"""What a material makes of the brush or surface that has it."""

import fnmatch
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, show
from ecs_physics.validation.values import FrozenMapping

LAYERS = ("solid", "water", "player_clip", "monster_clip", "moveable_clip", "trigger")
"""The collision layers of an imported map. `solid` is bit 0, where a collider is by default."""
Contents = frozenset[str]
SOLID, WATER, TRIGGER, ORIGIN = (frozenset([word]) for word in ("solid", "water", "trigger", "origin"))
NOTHING: Contents = frozenset()
CLIPS = frozenset(LAYERS[2:5])
_WORD = checks.Choice(*LAYERS, "collision", "origin", "none", "remove")
_PATTERNS = {
    "water": "[*]* !* water water[0-9]* lava lava[0-9]* slime slime[0-9]* liquids/* water/* water_source/*",
    "player_clip monster_clip": "clip",
    "player_clip": "player_clip playerclip",
    "monster_clip": "monster_clip monsterclip botclip clip_mon",
    "moveable_clip": "moveable_clip moveableclip",
    "player_clip monster_clip moveable_clip": "full_clip fullclip",
    "trigger": "trigger aaatrigger common/trig*",
    "collision": "common/collision*",
    "origin": "origin",
    "none": "nodraw common/skip common/shadow* common/nodrawnonsolid common/ik_clip decals/*",
    "remove": "hint hintskip *areaportal visportal *clusterportal donotenter nodrop lightgrid editor/aas*",
}
MATERIALS: Mapping[str, str] = FrozenMapping(
    {pattern: contents for contents, patterns in _PATTERNS.items() for pattern in patterns.split()}
)
"""The default table from patterns of material names to contents. The last match counts; with none it is solid."""


class Materials:
    """A checked table."""

    def __init__(self, table: Any) -> None:
        if not isinstance(table, Mapping):
            raise BadTypeError(f"must map patterns of material names to contents, not {show(table)}", "materials")
        self.rules: list[tuple[str, tuple[str, ...]]] = []
        for pattern, given in table.items():
            place = "materials", checks.NAME.check(pattern, "materials")
            words = given if isinstance(given, list | tuple) else checks.TEXT.check(given, *place).split()
            self.rules.append((pattern.lower(), tuple(_WORD.check(word, *place) for word in words)))
        self.of = functools.cache(self._of)

    def _of(self, material: str) -> Contents:
        """A pattern may match the whole name, or the part after any slash."""
        steps = material[-checks.LONGEST_NAME :].lower().replace("\\", "/").split("/")
        tails = ["/".join(steps[first:]) for first in range(len(steps))]
        for pattern, words in reversed(self.rules):
            if any(fnmatch.fnmatchcase(tail, pattern) for tail in tails):
                return frozenset(words) - {"none"}
        return SOLID


def combined(sides: Iterable[Contents]) -> Contents:
    """The contents of a whole brush. Editors put the telling material on one side and anything on the others."""
    every = NOTHING.union(*sides)
    if "remove" in every:
        return NOTHING
    for whole in (ORIGIN, WATER):
        if whole <= every:
            return whole
    return SOLID if every & {"solid", "collision"} else every & CLIPS or every
