"""Assimp and CoACD, each behind a process of its own."""

import importlib.util
import marshal
import re
import tempfile
from pathlib import Path

import numpy as np

from ecs_physics.io.importers.models.worker import Surfaces
from ecs_physics.io.importers.solids import Points, Surface
from ecs_physics.io.importers.sources import read_file
from ecs_physics.kernel import processes
from ecs_physics.validation.checks import BadValueError, printable

_READING_SECONDS, _SECONDS_PER_BYTE = 20.0, 1e-6
_SPLITTING_SECONDS = 1800.0
_WORKER = f"import runpy; runpy.run_path({str(Path(__file__).with_name('worker.py'))!a}, run_name='__main__')"
"""By its path, as importing it would import the whole package."""


class MissingExtraError(BadValueError):
    """No fault of the file, so a level never passes over it."""


def _require(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(f"{purpose} needs the '{extra}' extra: pip install \"ecs-physics[{extra}]\"")


def _run(task: str, source: Path, seconds: float, failure: str) -> list[Surface]:
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "result")
        try:
            survived = processes.run(_WORKER, task, str(source), str(target), seconds=seconds)
        except TimeoutError:
            raise BadValueError(f"{failure}: the library had not finished after {seconds:.0f} s") from None
        result: Surfaces | str = marshal.loads(target.read_bytes()) if survived else "the library crashed on it"
    if isinstance(result, str):
        raise BadValueError(f"{failure}: {printable(result.replace(str(source), source.name).strip()[:300])}")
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


def _check_whole(path: Path) -> None:
    """Assimp takes what there is of some files that were cut short."""
    content, suffix = read_file(path), path.suffix.lower()
    if not content.strip():
        raise BadValueError("the file is empty")
    if suffix in _IS_CUT and _IS_CUT[suffix](content):
        place = f"byte {len(content)}" if suffix == ".lwo" else f"line {len(content.splitlines())}"
        raise BadValueError("the file ends too early", place)


def read_with_assimp(path: Path) -> list[Surface]:
    _require("assimp_py", "models", f"reading a {path.suffix} file")
    _check_whole(path)
    seconds = _READING_SECONDS + _SECONDS_PER_BYTE * path.stat().st_size
    return _run("read", path.absolute(), seconds, f"is not a readable {path.suffix} file")


def convex_parts(triangles: Points) -> list[Points]:
    _require("coacd", "parts", 'the kind "parts"')
    with tempfile.TemporaryDirectory() as folder:
        np.save(source := Path(folder, "triangles.npy"), triangles)
        return [part.triangles for part in _run("split", source, _SPLITTING_SECONDS, "cannot be split into parts")]
