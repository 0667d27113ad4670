"""Levels and models from other programs' files. `levels` is the way in for the first, and `models` for the second."""

from ecs_physics.io.importers.contents import MATERIALS
from ecs_physics.io.importers.levels import import_level

__all__ = ["MATERIALS", "import_level"]
