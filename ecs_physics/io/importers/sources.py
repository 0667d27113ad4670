"""The files that a conversion reads, and whether they are still the same."""

import functools
import hashlib
import os
import stat
import time
from pathlib import Path

from ecs_physics.validation.checks import BadValueError

MOST_BYTES = 2**30
_SETTLED = 3e9  # ns; until then a file could change again within one tick of a coarse clock
Digests = dict[str, str | None]
"""By path from the main file's folder. `None` for a file that was looked for and not found."""


def _status(path: Path) -> os.stat_result:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise BadValueError("cannot be read: it is not a plain file")
    if status.st_size > MOST_BYTES:
        raise BadValueError(f"a level or model may have at most {MOST_BYTES >> 20} MiB")
    return status


def _explained(error: OSError | ValueError) -> BadValueError:
    if isinstance(error, BadValueError):
        return error
    missing = isinstance(error, FileNotFoundError)
    return BadValueError("no such file" if missing else f"cannot be read: {getattr(error, 'strerror', error)}")


def read_file(path: Path) -> bytes:
    try:
        _status(path)
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise _explained(error) from None


@functools.lru_cache(maxsize=4096)
def _digest(path: Path, version: object) -> str:
    return hashlib.sha256(read_file(path)).hexdigest()


def digest_of(path: Path) -> str:
    """Of its content. A file that has long been untouched is not read again."""
    try:
        status = _status(path)
    except (OSError, ValueError) as error:
        raise _explained(error) from None
    times = status.st_mtime_ns, status.st_ctime_ns
    settled = os.name == "posix" and time.time_ns() - max(times) > _SETTLED  # elsewhere all times can be set back
    return (_digest if settled else _digest.__wrapped__)(path, (status.st_ino, status.st_size, times))


def _digest_if_there(path: Path) -> str | None:
    try:
        return digest_of(path)
    except BadValueError:
        return None


def are_unchanged(folder: Path, digests: Digests) -> bool:
    return all(_digest_if_there(folder / name) == digest for name, digest in digests.items())


class Sources:
    """The main file of a conversion, and a record of the others that it uses."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.others: Digests = {}

    def find(self, name: str) -> Path | None:
        """The file at this path from the main one. The result now depends on it, or on its absence."""
        if name not in self.others:
            self.others[name] = _digest_if_there(self.path.parent / name)
        return self.path.parent / name if self.others[name] else None
