"""From a path, a bundled scene's name or a dict to a parsed document, and from any fault in it to a `SceneError`."""

import contextlib
import gc
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ecs_physics.checks import BadValueError, InputError, show, suggestion
from ecs_physics.files import FilePath
from ecs_physics.scene.limits import MOST_BYTES
from ecs_physics.scene.text import decode, parse

Source = FilePath | Mapping[str, Any]
_PACKAGE = Path(__file__).parent.parent
_BUNDLED = _PACKAGE / "scenes" if (_PACKAGE / "scenes").is_dir() else _PACKAGE.parent / "scenes"


class SceneError(ValueError):
    """A scene cannot be read. `file` is `None` for a dict; `path` is the JSON path, or empty for the whole file."""

    def __init__(self, cause: str, file: str | None = None, path: str = "") -> None:
        super().__init__(cause, file, path)
        self.cause, self.file, self.path = cause, file, path

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.path, self.cause) if part)


def bundled_scenes() -> dict[str, Path]:
    """The scenes that come with the package, by name."""
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.json"))}


@contextlib.contextmanager
def opened(source: Source) -> Iterator[Any]:
    """The document. Bad input found within the block is reported as this scene's."""
    if not isinstance(source, str | os.PathLike | Mapping):
        raise TypeError(f"a scene is a path, a dict or the name of a bundled scene, not {show(source)}")
    file = None if isinstance(source, Mapping) else os.fspath(source)
    collecting = gc.isenabled()
    gc.disable()  # a large scene is a million objects, which the collector would visit again and again
    try:
        yield source if file is None else parse(decode(_read(file)))
    except InputError as error:
        raise SceneError(error.cause, file, error.place("")) from None
    except RecursionError:
        raise SceneError("it is nested too deeply", file) from None
    finally:
        if collecting:
            gc.enable()


def _read(file: str) -> bytes:
    bundled = bundled_scenes()
    try:
        with (bundled[file] if file in bundled and not os.path.isfile(file) else Path(file)).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            content = b"" if size > MOST_BYTES else stream.read(size + 1 if size else MOST_BYTES + 1)  # a pipe has none
    except FileNotFoundError:
        plain_name = Path(file).stem == file
        raise BadValueError(
            f"no such file or bundled scene{suggestion(file, bundled)}" if plain_name else "no such file"
        ) from None
    except (OSError, ValueError) as error:
        raise BadValueError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if max(size, len(content)) > MOST_BYTES:
        raise BadValueError(f"a scene file may have at most {MOST_BYTES >> 20} MiB; keep large meshes in model files")
    return content
