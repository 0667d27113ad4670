"""Fresh interpreters, and wheels for them to run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ecs_physics.kernel import cache

ROOT = Path(__file__).parents[2]


def python(*arguments, folder, path=ROOT, kernels=None, fails=False, **variables):
    variables |= {"PYTHONPATH": str(path), "ECS_PHYSICS_CACHE": str(kernels or cache.folder().resolve())}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done


def build_wheel(folder, precompile="", fails=False):
    """Returns the wheel, and unpacks it into `folder / "installed"`."""
    arguments = "-m", "hatchling", "build", "--target", "wheel", "--directory", folder
    done = python(*arguments, folder=ROOT, path="", fails=fails, ECS_PHYSICS_PRECOMPILE=precompile)
    if fails:
        return done.stderr
    (wheel,) = folder.glob("*.whl")
    shutil.unpack_archive(wheel, folder / "installed", "zip")
    return wheel
