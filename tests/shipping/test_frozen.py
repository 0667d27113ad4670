"""A game that PyInstaller has frozen, and the games that the hook refuses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ecs_physics as ep
from ecs_physics.kernel import cache, host
from ecs_physics.kernel.targets import SHIPPED
from ecs_physics.shipping.marks import marks_in
from tests.support.processes import ROOT, build_wheel, python

WEDGE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
FLOOR = "v -9 0 -9\nv -9 0 9\nv 9 0 9\nv 9 0 -9\nf 1 2 3 4\n"
LEVEL = {"version": 1, "entities": [{"collider": {"shape": {"type": "model", "path": "floor.obj"}}}]}


@pytest.mark.slow
@pytest.mark.skipif(host.TARGET not in SHIPPED, reason="no kernels are shipped for this machine")
def test_a_frozen_game_compiles_nothing_and_needs_neither_numba_nor_assimp(tmp_path):
    pytest.importorskip("PyInstaller")
    installed = build_wheel(tmp_path).with_name("installed")
    game = shutil.copytree(Path(__file__).with_name("game"), tmp_path / "game")
    (game / "assets").mkdir()
    for name, text in (("wedge.obj", WEDGE), ("floor.obj", FLOOR), ("level.json", json.dumps(LEVEL))):
        (game / "assets" / name).write_text(text)
    (mod := tmp_path / "mod.obj").write_text(WEDGE.replace("1 0 0", "2 0 0"))
    wanted = json.loads(python("game.py", "0.7", folder=game, path=installed).stdout)
    options = {"folder": game, "path": installed, "ECS_PHYSICS_PRECOMPILE": host.TARGET.name}
    others = "--exclude-module", "dask"  # the tests have it, and PyInstaller follows SciPy into it and on to Numba
    python("-m", "PyInstaller", "game.py", "--add-data", "assets:assets", *others, **options)
    bundle = shutil.move(game / "dist" / "game", tmp_path / "José's games")
    shutil.rmtree(game)
    shutil.rmtree(installed)

    (home := tmp_path / "home").mkdir()
    environment = {"HOME": str(home), "ECS_PHYSICS_CACHE": str(home / "cache")}  # Windows finds its own otherwise
    environment |= {"NUMBA_BOUNDSCHECK": "1", "ECS_PHYSICS_TIER": "x86-64"}  # it has no kernels for these
    environment |= {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP") if name in os.environ}
    done = subprocess.run([Path(bundle, "game"), "0.7", mod], env=environment, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
    report = json.loads(done.stdout)
    assert {key: report[key] for key in wanted} == wanted
    assert report["fuel"] == pytest.approx(1.0)
    assert report["dry"] == "OutOfFuelError: the system 'burn' failed"
    assert report["carried"] == []
    assert not list(home.rglob("*.kernel"))
    assert report["batch"] == [row["state_hash"] for row in ep.run_batch("bounce", steps=5, seeds=2, workers=1)]
    assert report["system"].startswith("ImportError: the system 'blow' was not baked")
    assert "mod.obj: it was not baked into this program" in report["model"]
    assert "@ep.bake" in report["system"] and "@ep.bake" in report["model"]


def test_a_frozen_game_does_not_share_its_developers_cache(monkeypatch):
    shared = cache.folder()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert cache.folder() == shared / "frozen"


def bake(source, folder, data=(), fails=False):
    (script := folder / "game.py").write_text(f"import ecs_physics as ep\n{source}")
    (baked := folder / "baked").mkdir()
    game = json.dumps([{"__main__": str(script)}, [str(folder / name) for name in data], [str(folder)]])
    command = [sys.executable, "-m", "ecs_physics.shipping.baking", baked]
    done = subprocess.run(command, input=game, cwd=ROOT, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done, sorted(file.suffix for file in baked.iterdir())


SYSTEM = "@ep.system\ndef push(body: ep.RigidBody):\n    body.apply_force((1, 0, 0))\n"
GUARD = "if __name__ == '__main__':\n    print('playing')\n"


@pytest.mark.slow
def test_a_system_at_the_top_of_the_script_is_baked_unasked(tmp_path):
    done, baked = bake(SYSTEM + GUARD, tmp_path)
    assert (done.stdout, baked) == ("", [".kernel"])


@pytest.mark.slow
def test_a_script_without_systems_is_never_run(tmp_path):
    done, baked = bake("import os\nos.system('')\nprint('playing')", tmp_path)
    assert (done.stdout, baked) == ("", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SYSTEM + "print('playing')", "and that would start the game"),
        ("def make():\n    @ep.system\n    def pull(dt): pass\n" + GUARD, "line 3: importing the game does not make"),
        (SYSTEM + "    print(body)\n" + GUARD, "the system 'push' cannot be compiled"),
    ],
    ids=["no guard", "in a function", "faulty"],
)
def test_a_game_that_would_lack_a_system_is_refused(source, cause, tmp_path):
    done, _ = bake(source, tmp_path, fails=True)
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""


@pytest.mark.slow
def test_data_that_is_not_for_the_engine_is_left_alone_and_a_bad_model_is_named(tmp_path):
    files = {"art.gltf": "{}", "words.json": "[]", "notes.txt": "", "good.obj": WEDGE, "bad.obj": "f 1 2 3"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done, baked = bake("", tmp_path, files)
    assert baked == [".baked"]
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("WARNING: ") and "bad.obj: is not a readable" in warning


@pytest.mark.parametrize(
    ("importing", "decorator"),
    [
        ("import ecs_physics", "ecs_physics.system"),
        ("import ecs_physics as physics", "physics.system(writes=[])"),
        ("from ecs_physics import system as compiled", "compiled"),
        ("from ecs_physics import *", "system()"),
    ],
)
def test_a_system_is_found_by_any_name(importing, decorator, tmp_path):
    (file := tmp_path / "game.py").write_text(f"{importing}\nclass A:\n @staticmethod\n @{decorator}\n def f(): pass")
    assert marks_in(file) == ({3: "f"}, True, False)


def test_bake_takes_only_a_function_that_can_be_called_as_it_is():
    with pytest.raises(TypeError, match="needs a plain function, not 3"):
        ep.bake(3)
    with pytest.raises(TypeError, match="without parameters, but <lambda> has some"):
        ep.bake(lambda level: None)
