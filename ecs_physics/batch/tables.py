"""The table of results, and the journal from which an interrupted batch resumes."""

import contextlib
import csv
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ecs_physics.kernel.files import FilePath, as_cell, replacing
from ecs_physics.validation.checks import BadValueError

Row = dict[str, Any]


def write_lines(rows: Sequence[Row], file: IO[str]) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)


def _cells(value: Any, column: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _cells(item, f"{column}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _cells(item, f"{column}[{index}]")
    else:
        yield column, as_cell(value) if isinstance(value, str) else json.dumps(value) if value is not None else ""


def write_csv(rows: Sequence[Row], file: IO[str]) -> None:
    """A column for each number or string that any row has."""
    columns: dict[str, dict[str, None]] = {key: {} for key in rows[0]}
    for row in rows:
        for key, value in row.items():
            columns[key] |= {column: None for column, _ in _cells(value, key)}
    header, writer = [column for group in columns.values() for column in group], csv.writer(file)
    writer.writerow(map(as_cell, header))
    for row in rows:
        cells = dict(cell for key, value in row.items() for cell in _cells(value, key))
        writer.writerow(cells.get(column, "") for column in header)


WRITERS = {".csv": write_csv, ".jsonl": write_lines, ".ndjson": write_lines}


class Output:
    """A table that appears whole at the end. Until then each finished run is a line of a journal beside it."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._journal = Path(path), Path(f"{os.fspath(path)}.partial")
        if self._path.suffix.lower() not in WRITERS:
            raise BadValueError(f"{os.fspath(path)}: a table's name must end in .csv or .jsonl")
        if self._path.is_dir() or not self._path.parent.is_dir():
            raise BadValueError(f"{os.fspath(path)}: {'is a folder' if self._path.is_dir() else 'no such folder'}")

    def resume(self) -> dict[str, Row]:
        """The journal's results, by key. A line that was cut short is left out."""
        kept = {}
        with self._journal.open("a+b") as file:
            file.write(b"\n")  # ends such a line, and shows now that the folder can be written
            file.seek(0)
            for line in file:
                with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                    entry = json.loads(line)
                    kept[entry["key"]] = dict(entry["results"])
        return kept

    def note(self, key: str, results: Row) -> None:
        with self._journal.open("a", encoding="utf-8") as file:
            write_lines([{"key": key, "results": results}], file)

    def finish(self, rows: Sequence[Row]) -> None:
        with replacing(self._path) as file:
            WRITERS[self._path.suffix.lower()](rows, file)
        self._journal.unlink(missing_ok=True)
