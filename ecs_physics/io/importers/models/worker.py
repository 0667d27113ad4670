"""Run as a script, in a process of its own, so that a native library that crashes or hangs takes only that along.

Its arguments are a task, the file to read, and the file for the result: a message, or a list of surfaces.
It imports nothing of the package, and so starts quickly.
"""

import contextlib
import marshal
import os
import re
import sys
from pathlib import Path
from typing import Any

Surfaces = list[tuple[str, bytes, bytes]]
"""For each, a material, float32 points and the uint32 indices of triangles."""
_DIFFUSE = 1
_LINES = {".obj": rb"(?m)^[ \t]*[lp][ \t].*", ".dae": rb"(?s)<(lines|linestrips)\b.*?</\1>"}
_SEARCH_ROUNDS = 60  # on a staircase, CoACD's usual 150 took twice as long for no better parts


def _limit_memory(path: str) -> None:
    """A damaged count must not make the library fill the machine."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_AS, (2**31 + 64 * os.path.getsize(path),) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _material_name(material: dict[str, Any], path: str) -> str:
    bitmaps = material.get("TEXTURES", {}).get(_DIFFUSE)
    return str(bitmaps[0] if bitmaps and path.lower().endswith(".ase") else material.get("NAME") or "")


def _without_lines(path: str, folder: Path) -> str:
    """The binding refuses lines and points, and Blender writes a model's loose edges as such."""
    if pattern := _LINES.get(Path(path).suffix.lower()):
        content, count = re.subn(pattern, b"", Path(path).read_bytes())
        if count:
            (copy := folder / Path(path).name).write_bytes(content)
            return str(copy)
    return path


def read(path: str, folder: Path) -> Surfaces:
    import assimp_py as assimp

    _limit_memory(path)
    steps = ("ValidateDataStructure", "Triangulate", "PreTransformVertices")
    scene = assimp.import_file(_without_lines(path, folder), sum(getattr(assimp, f"Process_{step}") for step in steps))
    return [
        (_material_name(scene.materials[mesh.material_index], path), bytes(mesh.vertices), bytes(mesh.indices))
        for mesh in scene.meshes
        if mesh.num_faces
    ]


def split(path: str, folder: Path) -> Surfaces:
    import coacd
    import numpy as np

    coacd.set_log_level("off")
    vertices, indices = np.unique(np.load(path).reshape(-1, 3), axis=0, return_inverse=True)
    mesh = coacd.Mesh(vertices, indices.reshape(-1, 3))
    parts = coacd.run_coacd(mesh, mcts_iterations=_SEARCH_ROUNDS, decimate=True, max_ch_vertex=64, seed=1)
    return [("", points.astype(np.float32).tobytes(), faces.astype(np.uint32).tobytes()) for points, faces in parts]


if __name__ == "__main__":
    task, source, target = sys.argv[1:]
    result: Surfaces | str
    try:
        result = {"read": read, "split": split}[task](source, Path(target).parent)
    except Exception as error:  # whatever the library raises, it is this file that it could not take
        has_lines = "assumes triangulated" in str(error)
        result = "it has lines or points; export only faces" if has_lines else str(error) or type(error).__name__
    Path(target).write_bytes(marshal.dumps(result))
