"""From a path, a bundled scene's name or a dict to a parsed document, and from any fault in it to a `SceneError`."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ecs_physics.checks import BadValueError, InputError, show, suggestion
from ecs_physics.files import FilePath

Source = FilePath | Mapping[str, Any]
_PACKAGE = Path(__file__).parent.parent
_BUNDLED = _PACKAGE / "scenes" if (_PACKAGE / "scenes").is_dir() else _PACKAGE.parent / "scenes"
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'  # matched only to be skipped
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)|(/\*)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(?<=[^\s\[{{,:])(\s*+,)(?=\s*+[\]}}])")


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
    try:
        yield source if file is None else _parse(_decode(_read(file)))
    except InputError as error:
        raise SceneError(error.cause, file, error.place("")) from None
    except RecursionError:
        raise SceneError("it is nested too deeply", file) from None


def _read(file: str) -> bytes:
    bundled = bundled_scenes()
    try:
        return (bundled[file] if file in bundled and not os.path.isfile(file) else Path(file)).read_bytes()
    except FileNotFoundError:
        plain_name = Path(file).stem == file
        raise BadValueError(
            f"no such file or bundled scene{suggestion(file, bundled)}" if plain_name else "no such file"
        ) from None
    except (OSError, ValueError) as error:
        raise BadValueError(f"cannot be read: {getattr(error, 'strerror', error)}") from None


def _decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and with any line ending."""
    encoding = json.detect_encoding(content)
    try:
        return re.sub(r"\r\n?", "\n", content.decode(encoding)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise BadValueError(f"line {line} is not {error.encoding.upper()} text; save the file as UTF-8") from None


def _strict(text: str) -> str:
    """With spaces in place of comments and trailing commas, so that every line and column stays where it was."""

    def blank(match: re.Match[str]) -> str:
        if match.lastindex == 2:
            raise json.JSONDecodeError("this comment is never closed", text, match.start())
        return re.sub(r"[^\n]", " ", match[0]) if match.lastindex else match[0]

    return _TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, text))


def _parse(text: str) -> Any:
    repeated: dict[int, tuple[str, object]] = {}  # by the identity of the object, which is kept alive

    def build(members: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(members)
        if len(result) < len(members):
            seen = set()
            for key, _ in members:
                if key in seen:
                    repeated[id(result)] = key, result
                seen.add(key)
        return result

    try:
        try:
            document = json.loads(text, object_pairs_hook=build)
        except json.JSONDecodeError:  # large files are written by programs, and need no second pass
            repeated.clear()
            document = json.loads(_strict(text), object_pairs_hook=build)
    except json.JSONDecodeError as error:
        problem = re.sub("( starting)? at$", "", error.msg.lower())
        cause = f"line {error.lineno}, column {error.colno}: {problem}"
        raise BadValueError(f"not valid JSON: {cause}" if error.doc.strip() else "the file is empty") from None
    except ValueError:
        raise BadValueError("it has a number with too many digits") from None
    if repeated:
        _refuse_repeats(document, repeated, ())
    return document


def _refuse_repeats(value: Any, repeated: dict[int, tuple[str, object]], path: tuple[str | int, ...]) -> None:
    if id(value) in repeated:
        raise BadValueError("this key is given twice", *path, repeated[id(value)][0])
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_repeats(item, repeated, (*path, key))
