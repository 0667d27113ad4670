"""Run as a script, in a process of its own, so that a native library that crashes or hangs takes only that along.

Its arguments are a task, a copy of the file to read, and the file for the result: a message, or a list of surfaces.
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
    return str(bitmaps[0] if bitmaps and path.endswith(".ase") else material.get("NAME") or "")


def _remove_lines(file: Path) -> None:
    """The binding refuses lines and points, and Blender writes a model's loose edges as such."""
    if file.suffix in _LINES:
        file.write_bytes(re.sub(_LINES[file.suffix], b"", file.read_bytes()))


def read(path: str) -> Surfaces:
    import assimp_py as assimp

    _limit_memory(path)
    _remove_lines(Path(path))
    steps = ("ValidateDataStructure", "Triangulate", "PreTransformVertices")
    scene = assimp.import_file(path, sum(getattr(assimp, f"Process_{step}") for step in steps))
    return [
        (_material_name(scene.materials[mesh.material_index], path), bytes(mesh.vertices), bytes(mesh.indices))
        for mesh in scene.meshes
        if mesh.num_faces
    ]


def split(path: str) -> Surfaces:
    import coacd
    import numpy as np

    coacd.set_log_level("off")
    vertices, indices = np.unique(np.fromfile(path).reshape(-1, 3), axis=0, return_inverse=True)
    mesh = coacd.Mesh(vertices, indices.reshape(-1, 3))
    parts = coacd.run_coacd(mesh, mcts_iterations=_SEARCH_ROUNDS, decimate=True, max_ch_vertex=64, seed=1)
    return [("", points.astype(np.float32).tobytes(), faces.astype(np.uint32).tobytes()) for points, faces in parts]


if __name__ == "__main__":
    task, source, target = sys.argv[1:]
    os.chdir(Path(source).parent)  # on Windows the binding opens only ASCII paths, and a user's folder may not be one
    result: Surfaces | str
    try:
        result = {"read": read, "split": split}[task](Path(source).name)
    except Exception as error:  # whatever the library raises, it is this file that it could not take
        has_lines = "assumes triangulated" in str(error)
        result = "it has lines or points; export only faces" if has_lines else str(error) or type(error).__name__
    Path(target).write_bytes(marshal.dumps(result))
