"""Writes a file whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

FilePath = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: FilePath, binary: bool = False) -> Iterator[IO[Any]]:
    """An open file that takes the place of `path` if the block ends well. Errors name `path`."""
    target = Path(path)
    direct = target.exists() and not target.is_file()  # a pipe or a device cannot be replaced
    target = target if direct else target.resolve()
    temporary = target if direct else target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") if binary else temporary.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not direct:
            with contextlib.suppress(OSError):  # there may be no old file
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = os.fspath(path)
        raise
    finally:
        if not direct:
            with contextlib.suppress(OSError):
                temporary.unlink()


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet would run a cell that starts like a formula."""
    text = encodable(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def encodable(text: str) -> str:
    """A name from JSON or a file system may hold a lone surrogate, which UTF-8 refuses. It is shown as an escape."""
    return text.encode(errors="backslashreplace").decode()
