"""From any fault in a scene or a level to one `SceneError`."""

import contextlib
import gc
from collections.abc import Iterator

from ecs_physics.validation.checks import InputError


class SceneError(ValueError):
    """A scene cannot be read. `file` is `None` for a dict; `path` is the JSON path, or empty for the whole file."""

    def __init__(self, cause: str, file: str | None = None, path: str = "") -> None:
        super().__init__(cause, file, path)
        self.cause = cause
        self.file = file
        self.path = path

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.path, self.cause) if part)


@contextlib.contextmanager
def reading(file: str | None) -> Iterator[None]:
    """Bad input found within the block is reported as this file's."""
    collecting = gc.isenabled()
    gc.disable()  # a large scene is a million objects, which the collector would visit again and again
    try:
        yield
    except InputError as error:
        raise SceneError(error.cause, file, error.place("")) from None
    except RecursionError:
        raise SceneError("it is nested too deeply", file) from None
    finally:
        if collecting:
            gc.enable()
