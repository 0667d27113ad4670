"""From a level's file to a scene document, by way of the cache."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.io.documents.errors import reading
from ecs_physics.io.importers import cache
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.contents import MATERIALS, Materials
from ecs_physics.io.importers.gltf.level import build_gltf
from ecs_physics.io.importers.idtech.map_level import build_cm, build_map
from ecs_physics.io.importers.models.manager import READERS, load_shape
from ecs_physics.io.importers.packing import Document
from ecs_physics.io.importers.sources import Sources
from ecs_physics.kernel.files import FilePath
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

log = logging.getLogger("ecs_physics.import")
INCH = 0.0254
_SCALE, _UP = checks.Maybe(checks.Number(1e-6, 1e6)), checks.Choice("y", "z")


class _Format(NamedTuple):
    build: Callable[[Level], None]
    scale: float
    up: str | None  # unset if the format does not say


def _build_scenery(level: Level) -> None:
    shape, _ = load_shape(level.sources.path, "mesh", np.array(level.matrix))
    level.add({"name": "scenery", "collider": level.collider(shape)})


_FORMATS = {
    **dict.fromkeys(READERS, _Format(_build_scenery, 1.0, None)),
    **dict.fromkeys((".ase", ".lwo"), _Format(_build_scenery, 1.0, "y")),
    **dict.fromkeys((".gltf", ".glb"), _Format(build_gltf, 1.0, "y")),
    ".map": _Format(build_map, INCH, "z"),
    ".cm": _Format(build_cm, INCH, "z"),
}
_DEFAULT_MATERIALS = Materials(MATERIALS)


def is_level(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def read_level(
    path: Path, scale: float | None = None, up: str = "y", materials: Materials = _DEFAULT_MATERIALS
) -> Document:
    if not is_level(path):
        raise BadValueError(f"a level's name must end in one of {', '.join(_FORMATS)}")
    form = _FORMATS[path.suffix.lower()]
    metres = scale or form.scale

    def convert(sources: Sources) -> Document:
        form.build(level := Level(sources, metres, form.up or up, up, materials))
        return level.document()

    if form.build is _build_scenery:  # the model manager caches it
        document = convert(Sources(path))
    else:
        document, _ = cache.fetch(path, ("level", metres, up, materials.rules), convert)
    if ignored := document.pop("ignored"):
        log.warning("%s: ignored\n  %s", checks.printable(str(path)), "\n  ".join(ignored))
    return document


def import_level(
    path: FilePath, *, scale: float | None = None, up: str = "y", materials: Mapping[str, str] = MATERIALS
) -> dict[str, Any]:
    """A .map, .cm, glTF or model file as a scene, for `load_scene` or `World.spawn_scene`.

    `scale` is metres for each unit of the file; unset, it is an inch for .map and .cm, and else 1. `up` is the axis
    of the scene that points up, `"y"` or `"z"`. `materials` takes the place of `MATERIALS`.

    The result is plain JSON, except that its `shapes` are baked `Shape` objects. What was ignored goes to the
    `ecs_physics.import` logger as one warning. A fault in the file raises `SceneError`.
    """
    options = _SCALE.check(scale, "scale"), _UP.check(up, "up"), Materials(materials)
    with reading(os.fspath(path)):
        return read_level(Path(path), *options)
