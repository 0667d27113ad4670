"""The wheel, the import and the compile cache, each seen from a fresh interpreter in another folder."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

import ecs_physics as ep
from ecs_physics.kernel import cache, precompiled
from tests.support.processes import ROOT, build_wheel, python

RUN = ("-m", "ecs_physics", "run", "bounce", "--steps", "90", "--json")


def assert_right(done):
    world = ep.load_scene("bounce")
    world.step(90)
    assert json.loads(done.stdout)["state_hash"] == world.state_hash()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def game(tmp_path):
    """A user's folder, whose modules have the names of this project's top-level folders."""
    folder = tmp_path / "game"
    folder.mkdir()
    for name in ("systems", "components", "scenes"):
        (folder / f"{name}.py").write_text("raise SystemExit('the engine imported a module of the game')")
    return folder


def test_the_wheel_is_pure_python_in_one_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {
        (Path("ecs_physics") / file.relative_to(ROOT / folder if folder == "ecs_physics" else ROOT)).as_posix()
        for folder in ("ecs_physics", "systems", "components", "scenes")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".json", ".typed", ".html", ".js")
    }
    assert wheel.name == f"ecs_physics-{ep.__version__}-py3-none-any.whl"
    assert names >= expected
    assert all(
        name.startswith("ecs_physics/") and not name.endswith((".so", ".pyc", ".kernel", ".zip")) for name in names
    )


def test_the_wheel_runs_beside_a_games_own_modules(wheel, game):
    installed = wheel.with_name("installed")
    script = "import sys, ecs_physics.cli as cli; print(cli.__file__, file=sys.stderr); sys.exit(cli.main())"
    done = python("-c", script, *RUN[2:], folder=game, path=installed)
    assert done.stderr.startswith(str(installed))
    assert_right(done)


def test_importing_and_checking_compile_nothing(game, tmp_path):
    script = "import sys, ecs_physics as ep; ep.load_scene('bounce'); print(*sys.modules)"
    modules = python("-c", script, folder=game, kernels=tmp_path / "kernels").stdout.split()
    assert "numba" not in modules
    assert not (tmp_path / "kernels").exists()


def test_a_warm_start_never_imports_numba(game):
    script = "import sys, ecs_physics as ep; ep.load_scene('bounce').step(90); print(*sys.modules)"
    assert "numba" not in python("-c", script, folder=game).stdout.split()


@pytest.mark.slow
def test_damaged_cache_files_are_compiled_again(game, tmp_path):
    kernels = shutil.copytree(cache.folder(), tmp_path / "kernels")
    for file in kernels.glob("list_moved-*"):
        file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    for file in kernels.glob("link_islands-*"):
        file.write_bytes(b"")
    done = python(*RUN, folder=game, kernels=kernels)
    assert done.stderr.startswith("compiling 2 kernels")
    assert len(done.stderr.splitlines()) == 1
    assert_right(done)
    assert "compiling" not in python(*RUN, folder=game, kernels=kernels).stderr


ON_A_TERMINAL = """
import io, logging, sys
class Terminal(io.StringIO):
    def isatty(self): return True
sys.stderr = Terminal()
import ecs_physics as ep
{}
ep.load_scene("bounce").step()
print(ascii(sys.stderr.getvalue()))
"""


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["", "logging.getLogger('ecs_physics.compile').setLevel(logging.WARNING)"])
def test_a_terminal_gets_one_bar_unless_the_game_has_set_the_logger(setup, game, tmp_path):
    kernels = shutil.copytree(cache.folder(), tmp_path / "kernels")
    for file in kernels.glob("list_moved-*"):
        file.unlink()
    shown = python("-c", ON_A_TERMINAL.format(setup), folder=game, kernels=kernels).stdout.strip()
    assert shown == "''" if setup else "is compiling, this once: 1/1" in shown and "\\n" not in shown


def test_nothing_says_to_install_the_project_by_its_name():
    """On PyPI that name is not this project."""
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *precompiled.package_files("*.py").values()]
    assert not [file for file in files if re.search(r"install\W+ecs.physics", file.read_text(encoding="utf-8"))]


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_only_costs_time(game, tmp_path):
    (tmp_path / "file").touch()  # no folder can be made below a file, whoever asks
    script = (
        "import ecs_physics as ep; w = ep.World(); w.spawn(ep.Collider(ep.Sphere(1))); w.step(); print(w.step_count)"
    )
    assert python("-c", script, folder=game, kernels=tmp_path / "file" / "kernels").stdout.strip() == "1"
