"""The model manager. A model comes from memory, else from the cache, else from its source.

Memory holds a model only while something else does: a `Model`, a world that uses or preloads it, or a level.
"""

import functools
import weakref
from pathlib import Path

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Compound, Model, Shape
from ecs_physics.io.importers import cache
from ecs_physics.io.importers.contents import SOLID, Materials, combined
from ecs_physics.io.importers.gltf.file import gltf_surfaces
from ecs_physics.io.importers.idtech.cm_file import cm_surfaces
from ecs_physics.io.importers.models.libraries import convex_parts, read_with_assimp
from ecs_physics.io.importers.packing import Document
from ecs_physics.io.importers.solids import Matrix, Surface, all_triangles, hull_of, in_range, mesh_of, transformed
from ecs_physics.io.importers.sources import Digests, Sources, are_unchanged
from ecs_physics.validation.checks import BadValueError, InputError


def _assimp_surfaces(sources: Sources) -> list[Surface]:
    return read_with_assimp(sources.path)


ASSIMP_SUFFIXES = ".obj", ".stl", ".ply", ".ase", ".lwo", ".dae"
READERS = {
    **dict.fromkeys(ASSIMP_SUFFIXES, _assimp_surfaces),
    **dict.fromkeys((".gltf", ".glb"), gltf_surfaces),
    ".cm": cm_surfaces,
}
"""Each gives surfaces in the file's own units, with Y up if the format says what is up."""
_loaded: dict[str, tuple[weakref.ref[Shape], Digests]] = {}


def load_shape(path: Path, kind: str, matrix: Matrix, materials: Materials | None = None) -> tuple[Shape, Digests]:
    """The shape, and the other files that it was made from. With `materials`, only solid surfaces count."""
    if path.suffix.lower() not in READERS:
        raise BadValueError(f"a model's name must end in one of {', '.join(READERS)}")
    options = "model", kind, matrix.tolist(), materials and materials.rules
    key = cache.key_of(path, options)
    if (held := _loaded.get(key)) and (shape := held[0]()) and are_unchanged(path.parent, held[1]):
        return shape, held[1]
    document, others = cache.fetch(path, options, functools.partial(_convert, kind, matrix, materials))
    converted: Shape = document["shapes"][kind]
    _loaded[key] = weakref.ref(converted, lambda _: _loaded.pop(key, None)), others
    return converted, others


def _colliding(surfaces: list[Surface], materials: Materials) -> list[Surface]:
    marked = [each for each in surfaces if "collision" in materials.of(each.material)]
    return marked or [each for each in surfaces if combined([materials.of(each.material)]) == SOLID]


def _convert(kind: str, matrix: Matrix, materials: Materials | None, sources: Sources) -> Document:
    surfaces = READERS[sources.path.suffix.lower()](sources)
    chosen = _colliding(surfaces, materials) if materials else surfaces
    own = all_triangles(chosen)
    triangles = in_range(transformed(own, matrix))
    if kind == "parts":
        parts = convex_parts(sources.path, own)
        return {"shapes": {kind: Compound([hull_of(transformed(part, matrix)) for part in parts])}}
    return {"shapes": {kind: hull_of(triangles) if kind == "hull" else mesh_of(triangles)}}


def load_model(model: Model) -> Shape:
    try:
        return load_shape(Path(model.path), model.kind, np.diag(np.broadcast_to(model.scale, 3)))[0]
    except InputError as error:
        raise BadValueError(f"{model.path}: {error}") from None
