"""Kernels that came with the package: a zip file for each target, with a member for each kernel.

An archive names the source that it was made from, and is passed over once any of that has been edited. The key of the
cache would not do for this: it comes from bytecode, and an archive serves every version of Python.
"""

import contextlib
import functools
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import xxhash

from ecs_physics.kernel.files import replacing
from ecs_physics.kernel.targets import Target

_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "precompiled"
_OBJECT_HEAD = object.__basicsize__  # direct kernels depend on it; a free-threaded Python's is longer


def package_files(*patterns: str) -> dict[str, Path]:
    """By their paths in the installed package. A checkout keeps three of its folders beside it."""
    files = {file.relative_to(_PACKAGE).as_posix(): file for pattern in patterns for file in _PACKAGE.rglob(pattern)}
    for name in () if (_PACKAGE / "systems").is_dir() else ("systems", "components", "scenes"):
        found = (file for pattern in patterns for file in (_PACKAGE.parent / name).rglob(pattern))
        files |= {file.relative_to(_PACKAGE.parent).as_posix(): file for file in found}
    return dict(sorted(files.items()))


@functools.cache
def _source_digest() -> bytes | None:
    """None in a program that was frozen without the source, which nobody can then edit."""
    digest, files = xxhash.xxh3_128(str(_OBJECT_HEAD).encode()), package_files("*.py")
    for name, file in files.items():
        digest.update(name.encode() + file.read_bytes())
    return digest.hexdigest().encode() if files else None


def archive_of(target: Target, folder: Path = FOLDER) -> Path:
    return folder / f"{target.name}.zip"


@functools.cache
def kernels_for(target: Target) -> Mapping[str, bytes]:
    """Object code by name. It is empty unless the archive is there, whole and current."""
    with contextlib.suppress(OSError, zipfile.BadZipFile, zlib.error), zipfile.ZipFile(archive_of(target)) as archive:
        if _source_digest() in (archive.comment, None):
            return {name: archive.read(name) for name in archive.namelist()}
    return {}


def write_archive(target: Target, kernels: Mapping[str, bytes], folder: Path) -> None:
    with replacing(archive_of(target, folder), binary=True) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = _source_digest() or b""
        for name, code in sorted(kernels.items()):
            archive.writestr(zipfile.ZipInfo(name), code, zipfile.ZIP_DEFLATED)  # with no date, so builds repeat
