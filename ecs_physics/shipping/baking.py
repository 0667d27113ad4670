"""Loads what a game will load, and collects the cache's entries for that. It runs in a process of its own."""

import gc
import importlib
import importlib.util
import json
import logging
import os
import shutil
import sys
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from ecs_physics.io.importers.levels import is_level
from ecs_physics.io.importers.models.libraries import MissingExtraError, read_with_assimp
from ecs_physics.io.importers.models.manager import ASSIMP_SUFFIXES
from ecs_physics.kernel import cache
from ecs_physics.precompile import all_kernels
from ecs_physics.schedule.compiled.building import loaded_systems
from ecs_physics.schedule.compiled.declaring import declaration_of
from ecs_physics.shipping.marks import BAKERS, marks_in
from ecs_physics.validation.checks import BadValueError, InputError
from ecs_physics.world import World, load_scene

log = logging.getLogger("ecs_physics.bake")


class Game(NamedTuple):
    modules: dict[str, str]  # the files of those that use the engine, by name; a script's is `__main__`
    data: list[str]
    path: list[str]


def _import(name: str, file: Path) -> None:
    """A script gets another name, so that the game does not start."""
    if name != "__main__":
        importlib.import_module(name)
    elif not marks_in(file).has_main_guard:
        raise BadValueError(
            f"{file} must be imported to compile its systems, and that would start the game: "
            'put what starts it under `if __name__ == "__main__":`'
        )
    elif (spec := importlib.util.spec_from_file_location(file.stem, file)) and spec.loader:
        spec.loader.exec_module(sys.modules.setdefault(file.stem, importlib.util.module_from_spec(spec)))


def _compile_systems() -> None:
    """Every one that exists by now, wherever it is kept."""
    functions = [each for each in gc.get_objects() if type(each) is FunctionType]
    for function in filter(declaration_of, functions):
        World().scheduler.add(function)


def _check_systems(files: list[Path]) -> None:
    compiled = {(Path(code.co_filename).resolve(), code.co_firstlineno) for code in loaded_systems()}
    for file in files:
        for line, name in marks_in(file).systems.items():
            if (file.resolve(), line) not in compiled:
                raise BadValueError(
                    f"{file}, line {line}: importing the game does not make the system {name!r}, so it cannot be "
                    "compiled: add it to a world in a function that is marked with @ep.bake"
                )


def _has_physics(file: Path) -> bool:
    """Most JSON and glTF files of a game are none of the engine's business."""
    sign = {".json": b'"entities"', ".gltf": b"_physics_", ".glb": b"_physics_"}.get(file.suffix.lower())
    return sign in file.read_bytes() if sign else is_level(file)


def _bake_file(file: Path) -> None:
    """Of a model, what Assimp reads is kept, so that the game can still choose its kind and scale."""
    try:
        if file.suffix.lower() in ASSIMP_SUFFIXES:
            read_with_assimp(file)
        elif _has_physics(file):
            load_scene(file)
    except ValueError as error:  # it may be meant for the renderer alone
        cause = error.cause if isinstance(error, MissingExtraError) else error
        log.warning("WARNING: %s: %s. It is not baked, so the frozen game may be unable to load it.", file, cause)


def bake_game(game: Game, folder: Path) -> None:
    sys.path[:0] = game.path
    files = {name: Path(file) for name, file in game.modules.items()}
    with cache.noting_entries() as entries:
        for name, file in files.items():
            if marks_in(file).needs_importing:
                _import(name, file)
        for function in BAKERS:
            function()
        _compile_systems()
        _check_systems(list(files.values()))
        for name in game.data:
            _bake_file(Path(name))
    for entry in entries - {cache.folder() / kernel.file_name for kernel in all_kernels()}:
        shutil.copy(entry, folder)


if __name__ == "__main__":
    try:
        bake_game(Game(*json.load(sys.stdin)), Path(sys.argv[1]))
    except InputError as refusal:
        sys.exit(str(refusal))
    sys.stdout.flush()
    os._exit(0)  # whatever threads the game's modules have started
