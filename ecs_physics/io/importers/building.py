"""The scene document that an importer fills."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.ecs.settings import SETTINGS
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.io.importers.contents import Materials
from ecs_physics.io.importers.packing import Document
from ecs_physics.io.importers.solids import SAME, Z_TO_Y, Matrix
from ecs_physics.io.importers.sources import Sources
from ecs_physics.validation.checks import LONGEST_NAME, printable

Entry = dict[str, Any]
_MOST_LISTED = 30


class RobotOptions(NamedTuple):
    """Those of `import_level` that only a URDF has."""

    base: str | None = None
    motors: bool = False
    self_collision: bool = False


class MapOptions(NamedTuple):
    """Those that only a .map has."""

    game: str | None = None
    mode: str | None = None


class Level:
    def __init__(
        self,
        sources: Sources,
        scale: float,
        file_up: str,
        up: str,
        materials: Materials,
        robot: RobotOptions,
        map_options: MapOptions,
    ) -> None:
        self.sources = sources
        self.scale = scale
        self.materials = materials
        self.robot, self.map = robot, map_options
        self._up = up
        self.turn: Matrix = SAME if file_up == up else Z_TO_Y if up == "y" else Z_TO_Y.T
        self.matrix: Matrix = self.turn * scale
        """From the file's axes and units to the world's."""
        self.heading: dict[str, Any] = {}
        self._entities: list[Entry] = []
        self._shapes: dict[Shape, str] = {}
        self._names: dict[str, int] = {}  # and the last number that each was given to tell it apart
        self._ignored: dict[str, Counter[str]] = defaultdict(Counter)

    def unique(self, wish: str) -> str:
        """Reserve a name."""
        name = wish = wish[: LONGEST_NAME - 20].encode(errors="replace").decode()
        while name in self._names:
            self._names[wish] += 1
            name = f"{wish}.{self._names[wish]}"
        self._names[name] = 0
        return name

    def add(self, entry: Entry) -> Entry:
        self._entities.append(entry)
        return entry

    def collider(self, shape: Shape) -> dict[str, Any]:
        return {"shape": self._shapes.setdefault(shape, f"{type(shape).__name__.lower()}{len(self._shapes)}")}

    def ignore(self, what: str, instance: str) -> None:
        self._ignored[what][printable(instance[:200])] += 1

    def document(self) -> Document:
        """Besides a scene's keys it has `ignored`, a sentence for each kind of thing that was."""
        gravity = (SAME if self._up == "y" else Z_TO_Y.T) @ np.array(SETTINGS["gravity"].default) + 0.0
        return {
            "version": 1,
            **self.heading,
            "settings": {"gravity": gravity.tolist()},
            "shapes": {name: shape for shape, name in self._shapes.items()},
            "entities": self._entities,
            "ignored": [f"{what}: {_listed(instances)}" for what, instances in self._ignored.items()],
        }


def _listed(instances: Counter[str]) -> str:
    words = [word if count == 1 else f"{word} ({count})" for word, count in instances.items()]
    return ", ".join(words[:_MOST_LISTED]) + f" and {len(words) - _MOST_LISTED} more" * (len(words) > _MOST_LISTED)
