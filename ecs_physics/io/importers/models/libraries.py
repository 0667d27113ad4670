"""Assimp and CoACD, each behind a process of its own."""

import importlib.util
import json
import marshal
import re
import tempfile
from pathlib import Path

import numpy as np
import xxhash

from ecs_physics.io.importers import cache
from ecs_physics.io.importers.models.worker import Surfaces
from ecs_physics.io.importers.solids import Points, Surface
from ecs_physics.io.importers.sources import read_file
from ecs_physics.kernel import processes
from ecs_physics.validation.checks import BadValueError, printable
from ecs_physics.validation.extras import install_hint

_READING_SECONDS, _SECONDS_PER_BYTE = 20.0, 1e-6
_SPLITTING_SECONDS = 1800.0
_WORKER = f"import runpy; runpy.run_path({str(Path(__file__).with_name('worker.py'))!a}, run_name='__main__')"
"""By its path, as importing it would import the whole package."""


class MissingExtraError(BadValueError):
    """No fault of the file, so a level never passes over it."""


def _require(module: str, extra: str, purpose: str) -> None:
    if not processes.has_interpreter():
        raise MissingExtraError(
            f"it was not baked into this program, which {purpose} needs once it is frozen; "
            "load it in a function that is marked with @ep.bake"
        )
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(f"{purpose} needs the '{extra}' extra: {install_hint(extra)}")


def _run(task: str, name: str, given: bytes, seconds: float, failure: str) -> bytes:
    """The worker's surfaces for a file of this name and content, still marshalled."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, f"given{Path(name).suffix.lower()}"), Path(folder, "result")
        source.write_bytes(given)
        try:
            survived = processes.run(_WORKER, task, str(source), str(target), seconds=seconds)
        except TimeoutError:
            raise BadValueError(f"{failure}: the library had not finished after {seconds:.0f} s") from None
        content = target.read_bytes() if survived else marshal.dumps("the library crashed on it")
    if isinstance(cause := marshal.loads(content), str):
        cause = cause.replace(source.name, name).strip()[:300] or "the library gives no cause"
        raise BadValueError(f"{failure}: {printable(cause)}")
    return content


def _unmarshalled(content: bytes, failure: str) -> list[Surface]:
    result: Surfaces = marshal.loads(content)
    surfaces = []
    for material, raw_points, raw_indices in result:
        points = np.frombuffer(raw_points, np.float32).reshape(-1, 3).astype(np.float64)
        indices = np.frombuffer(raw_indices, np.uint32).reshape(-1, 3)
        if indices.max(initial=0) >= len(points):
            raise BadValueError(f"{failure}: a face names a vertex that is not there")
        surfaces.append(Surface(material, points[indices]))
    return surfaces


def _is_cut_ase(content: bytes) -> bool:
    bare = re.sub(rb'"[^"\n]*"', b"", content)
    return bare.count(b"{") > bare.count(b"}")


def _is_cut_stl(content: bytes) -> bool:
    return content.lstrip().startswith(b"solid") and b"\0" not in content and b"endsolid" not in content


def _is_cut_ply(content: bytes) -> bool:
    """As text it has a line for each element, and a face starts with the count of its corners."""
    heading, _, body = content.partition(b"end_header")
    elements = re.findall(rb"(?m)^element\s+(\w+)\s+(\d{1,18})", heading)
    if not elements or not re.search(rb"format\s+ascii", heading):
        return False
    rows = [row for row in body.splitlines() if row.strip()]
    count, *corners = rows[-1].split() if rows and elements[-1][0] == b"face" else [b""]
    lacks_corners = count.isdigit() and len(count) < 3 and int(count) > len(corners)
    return lacks_corners or len(rows) < sum(int(number) for _, number in elements)


def _is_cut_lwo(content: bytes) -> bool:
    return content.startswith(b"FORM") and len(content) < 8 + int.from_bytes(content[4:8])


_IS_CUT = {".lwo": _is_cut_lwo, ".ase": _is_cut_ase, ".stl": _is_cut_stl, ".ply": _is_cut_ply}


def _content_of(path: Path) -> bytes:
    """Assimp reads only UTF-8, and takes what there is of some files that were cut short."""
    content, suffix = read_file(path), path.suffix.lower()
    if suffix in (".ase", ".obj"):
        content = content.decode(json.detect_encoding(content), "replace").encode()
    if not content.strip():
        raise BadValueError("the file is empty")
    if suffix in _IS_CUT and _IS_CUT[suffix](content):
        place = f"byte {len(content)}" if suffix == ".lwo" else f"line {len(content.splitlines())}"
        raise BadValueError("the file ends too early", place)
    return content


def read_with_assimp(path: Path) -> list[Surface]:
    """What the library gives is cached apart from any shape, so that a frozen game can make others without it."""
    failure = f"is not a readable {path.suffix} file"

    def read() -> bytes:
        _require("assimp_py", "models", f"reading a {path.suffix} file")
        content = _content_of(path)
        return _run("read", path.name, content, _READING_SECONDS + _SECONDS_PER_BYTE * len(content), failure)

    return _unmarshalled(cache.fetch_bytes(path, "read", read), failure)


def convex_parts(path: Path, triangles: Points) -> list[Points]:
    """The triangles are the file's, in its own units. So one split serves every scale, also in a frozen game."""
    failure, given = "cannot be split into parts", np.asarray(triangles, np.float64).tobytes()

    def split() -> bytes:
        _require("coacd", "parts", 'the kind "parts"')
        return _run("split", "triangles", given, _SPLITTING_SECONDS, failure)

    content = cache.fetch_bytes(path, f"split {xxhash.xxh3_128_hexdigest(given)}", split)
    return [part.triangles for part in _unmarshalled(content, failure)]
