"""From a level's file to a scene document, by way of the cache."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.io.documents.errors import reading
from ecs_physics.io.importers import cache
from ecs_physics.io.importers.building import Level, MapOptions, RobotOptions
from ecs_physics.io.importers.contents import MATERIALS, Materials
from ecs_physics.io.importers.gltf.level import build_gltf
from ecs_physics.io.importers.idtech.games import GAMES
from ecs_physics.io.importers.idtech.map_level import build_cm, build_map
from ecs_physics.io.importers.idtech.map_modes import MODES
from ecs_physics.io.importers.models.manager import READERS, load_shape
from ecs_physics.io.importers.packing import Document
from ecs_physics.io.importers.sources import Sources
from ecs_physics.io.importers.urdf.level import build_urdf
from ecs_physics.io.importers.urdf.shapes import package_folders
from ecs_physics.kernel.files import FilePath
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

log = logging.getLogger("ecs_physics.import")
INCH = 0.0254
_SCALE, _UP = checks.Maybe(checks.Number(1e-6, 1e6)), checks.Choice("y", "z")
_BASE = checks.Maybe(checks.Choice("fixed", "free"))
_GAME, _MODE = checks.Maybe(checks.Choice(*GAMES)), checks.Maybe(checks.Choice(*MODES))
_NO_OPTIONS, _NO_MAP_OPTIONS = RobotOptions(), MapOptions()


class _Format(NamedTuple):
    build: Callable[[Level], None]
    scale: float
    up: str | None  # unset if the format does not say


def _build_scenery(level: Level) -> None:
    shape, _ = load_shape(level.sources.path, "mesh", np.array(level.matrix))
    level.add({"name": "scenery", "collider": level.collider(shape)})


_FORMATS = {
    **dict.fromkeys(READERS, _Format(_build_scenery, 1.0, None)),
    **dict.fromkeys((".ase", ".lwo", ".dae"), _Format(_build_scenery, 1.0, "y")),
    **dict.fromkeys((".gltf", ".glb"), _Format(build_gltf, 1.0, "y")),
    ".map": _Format(build_map, INCH, "z"),
    ".cm": _Format(build_cm, INCH, "z"),
    **dict.fromkeys((".urdf", ".xacro"), _Format(build_urdf, 1.0, "z")),  # the second is told how to become the first
}
_DEFAULT_MATERIALS = Materials(MATERIALS)


def is_level(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def read_level(
    path: Path,
    scale: float | None = None,
    up: str = "y",
    materials: Materials = _DEFAULT_MATERIALS,
    robot: RobotOptions = _NO_OPTIONS,
    map_options: MapOptions = _NO_MAP_OPTIONS,
) -> Document:
    if not is_level(path):
        raise BadValueError(f"a level's name must end in one of {', '.join(_FORMATS)}")
    form = _FORMATS[path.suffix.lower()]
    metres = scale or form.scale
    if form.build is not build_urdf and robot != _NO_OPTIONS:
        raise BadValueError("base, motors and self_collision are options for a .urdf file")
    if form.build is not build_map and map_options != _NO_MAP_OPTIONS:
        raise BadValueError("game and mode are options for a .map file")

    def convert(sources: Sources) -> Document:
        form.build(level := Level(sources, metres, form.up or up, up, materials, robot, map_options))
        return level.document()

    if form.build is _build_scenery:  # the model manager caches it
        document = convert(Sources(path))
    else:
        extra = (robot, package_folders()) if form.build is build_urdf else (materials.rules, map_options)
        document, _ = cache.fetch(path, ("level", metres, up, extra), convert)
    if ignored := document.pop("ignored"):
        log.warning("%s: ignored\n  %s", checks.printable(str(path)), "\n  ".join(ignored))
    return document


def import_level(
    path: FilePath,
    *,
    scale: float | None = None,
    up: str = "y",
    materials: Mapping[str, str] = MATERIALS,
    game: str | None = None,
    mode: str | None = None,
    base: str | None = None,
    motors: bool = False,
    self_collision: bool = False,
) -> dict[str, Any]:
    """A .map, .cm, glTF, URDF or model file as a scene, for `load_scene` or `World.spawn_scene`.

    `scale` is metres for each unit of the file; unset, it is an inch for .map and .cm, and else 1. `up` is the axis
    of the scene that points up, `"y"` or `"z"`. `materials` takes the place of `MATERIALS`.

    A .map follows the rules of its `game`: `"quake"`, `"quake2"`, `"quake3"` or `"doom3"`; unset, the file tells. With
    a `mode` it has only the entities for `"easy"`, `"normal"`, `"hard"`, `"deathmatch"`, `"team"` or `"ctf"`.

    The rest are for a URDF. `base` is `"fixed"` or `"free"`; unset, it is fixed if it is `world` or has no mass.
    `motors` holds each joint where it starts, within its effort and velocity. `self_collision` lets links meet.

    The result is plain JSON, except that its `shapes` are baked `Shape` objects. What was ignored goes to the
    `ecs_physics.import` logger as one warning. A fault in the file raises `SceneError`.
    """
    options = _SCALE.check(scale, "scale"), _UP.check(up, "up"), Materials(materials)
    flags = checks.FLAG.check(motors, "motors"), checks.FLAG.check(self_collision, "self_collision")
    robot = RobotOptions(_BASE.check(base, "base"), *flags)
    map_options = MapOptions(_GAME.check(game, "game"), _MODE.check(mode, "mode"))
    with reading(os.fspath(path)):
        return read_level(Path(path), *options, robot, map_options)
