"""The PyInstaller hook. It gives a game the engine's kernels, and those of its own systems, and its baked models."""

import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path, PurePath
from typing import Any

from PyInstaller import log
from PyInstaller.config import CONF

import ecs_physics
from ecs_physics.kernel import compiler, precompiled
from ecs_physics.schedule.compiled import compiler as systems_compiler
from ecs_physics.shipping.archives import chosen_targets, write_archives
from ecs_physics.shipping.baking import Game
from ecs_physics.validation.checks import BadValueError

excludedimports = ["numba", "assimp_py", "coacd", "loky", "distributed", "viser"]
"""As the engine's imports. A game that imports one itself still gets it."""
hiddenimports = [  # they never run without Numba, but the keys of systems are made from their code
    module.name
    for package in (compiler, systems_compiler)
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
]
_FILES = "*.py", "*.json", "*.map", "*.html", "*.js"  # with the source, which the keys of baked models are made from
_log = log.getLogger("ecs-physics")


def pre_safe_import_module(api: Any) -> None:
    """For a checkout, which keeps some of the package's folders beside it."""
    for folder in ecs_physics.__path__[1:]:
        api.append_package_path(folder)


def _game(api: Any) -> Game:
    analysis, modules = api.analysis, {}
    for name in api.module_graph.get_code_using("ecs_physics"):
        file = api.module_graph.find_node(name).filename
        modules["__main__" if file in analysis.inputs else name] = file
    return Game(modules, [source for _, source, _ in analysis.datas], list(analysis.pathex))


def _bake(game: Game, folder: Path, optimise: int) -> None:
    """With the frozen game's `-O`, which changes its bytecode and so the keys of its systems."""
    command = [sys.executable, *["-O"] * optimise, "-m", "ecs_physics.shipping.baking", str(folder)]
    if subprocess.run(command, input=json.dumps(game), text=True).returncode:
        sys.exit("ecs-physics: the game could not be baked; the cause is above")


def hook(api: Any) -> None:
    folder = Path(CONF["workpath"], "ecs-physics")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        targets = chosen_targets()
        _log.info("Baking the game's systems and models")
        _bake(_game(api), folder, api.analysis.optimize)
        _log.info("Adding kernels for %s; compiling any that are missing", ", ".join(each.name for each in targets))
        write_archives(targets, folder)
    except BadValueError as error:
        sys.exit(f"ecs-physics: {error}")
    files = precompiled.package_files(*_FILES)
    api.add_datas([(str(file), str(PurePath("ecs_physics", name).parent)) for name, file in files.items()])
    api.add_datas([(str(folder), str(PurePath("ecs_physics", precompiled.FOLDER.name)))])
