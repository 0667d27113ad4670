"""From a path, a bundled scene's name or a dict to a parsed document."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ecs_physics.geometry.shapes.descriptions import SCENE_FOLDER
from ecs_physics.io.documents.errors import reading
from ecs_physics.io.documents.limits import MOST_BYTES
from ecs_physics.io.documents.text import decode, parse
from ecs_physics.io.importers.levels import is_level, read_level
from ecs_physics.kernel.files import FilePath
from ecs_physics.validation.checks import BadValueError, show, suggestion

Source = FilePath | Mapping[str, Any]
_PACKAGE = Path(__file__).parents[2]
_BUNDLED = _PACKAGE / "scenes" if (_PACKAGE / "scenes").is_dir() else _PACKAGE.parent / "scenes"


def bundled_scenes() -> dict[str, Path]:
    """The scenes that come with the package, by name."""
    return {path.stem: path for path in sorted(_BUNDLED.iterdir()) if path.suffix in (".json", ".map")}


def located(file: str) -> FilePath:
    """The file, or if there is none, the bundled scene of that name."""
    return file if os.path.isfile(file) else bundled_scenes().get(file, file)


@contextlib.contextmanager
def opened(source: Source) -> Iterator[Any]:
    """The document. Bad input found within the block is reported as this scene's."""
    if not isinstance(source, str | os.PathLike | Mapping):
        raise TypeError(f"a scene is a path, a dict or the name of a bundled scene, not {show(source)}")
    file = None if isinstance(source, Mapping) else os.fspath(source)
    with reading(file), models_beside(file):
        if file is None:
            yield source
        else:
            path = Path(located(file))
            yield read_level(path) if is_level(path) else parse(decode(_read(path, file)))


@contextlib.contextmanager
def models_beside(file: FilePath | None) -> Iterator[None]:
    """Within the block, the paths of models start from this file's folder, if there is one."""
    token = SCENE_FOLDER.set(SCENE_FOLDER.get() if file is None else os.path.dirname(os.path.abspath(file)))
    try:
        yield
    finally:
        SCENE_FOLDER.reset(token)


def _read(path: Path, file: str) -> bytes:
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            content = b"" if size > MOST_BYTES else stream.read(size + 1 if size else MOST_BYTES + 1)  # a pipe has none
    except FileNotFoundError:
        plain_name = Path(file).stem == file
        raise BadValueError(
            f"no such file or bundled scene{suggestion(file, bundled_scenes())}" if plain_name else "no such file"
        ) from None
    except (OSError, ValueError) as error:
        raise BadValueError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if max(size, len(content)) > MOST_BYTES:
        raise BadValueError(f"a scene file may have at most {MOST_BYTES >> 20} MiB; keep large meshes in model files")
    return content
