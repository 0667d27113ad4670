"""The examples for Panda3D and raylib, under Xvfb. Each pixel must show what a ray through it hits."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ecs_physics as ep
from tests.support.screens import HAS_SCREEN, virtual_screen

EXAMPLES = Path(__file__).parents[2] / "examples"
# Runs the example as a program, with 25 steps to a frame. It loses a crate, and ends as the rest tumble.
PROGRAM = """
import runpy, sys
import numpy as np
import ecs_physics as ep

def advance(world, seconds):
    example = sys._getframe(1).f_globals
    if world.step_count == 75:
        exec(sys.argv[2], example)
        np.savez("camera", **{name: example[name] for name in ("EYE", "TARGET", "FIELD_OF_VIEW")})
        world.save_scene("scene.json")
        sys.exit()
    if world.step_count == 25:
        world.despawn(list(world)[1])
    world.step(25)

ep.World.advance = advance
runpy.run_path(sys.argv[1], run_name="__main__")
"""
SCREENSHOTS = {
    "panda3d": "window.graphicsEngine.render_frame(); window.win.save_screenshot('shot.png')",
    "raylib": "window.draw(); rl.take_screenshot('shot.png')",
}
STRONGEST_CHANNEL = {ep.Box: 0, ep.Cone: 1, ep.Sphere: 2}


def rays(camera, up, width, height):
    forward = camera["TARGET"] - camera["EYE"]
    right = np.cross(forward, up)
    axes = np.array([right, np.cross(forward, right), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    rows, columns = np.indices((height, width)) + 0.5
    focal = height / 2 / np.tan(np.radians(camera["FIELD_OF_VIEW"]) / 2)
    return np.dstack([columns - width / 2, rows - height / 2, np.full_like(rows, focal)]).reshape(-1, 3) @ axes


@pytest.mark.skipif(not HAS_SCREEN, reason="needs Xvfb and OpenGL")
@pytest.mark.slow
@pytest.mark.parametrize(("library", "up"), [("panda3d", (0.0, 0.0, 1.0)), ("raylib", (0.0, 1.0, 0.0))])
def test_each_body_is_drawn_where_it_is(library, up, tmp_path):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    with virtual_screen() as display:
        command = [sys.executable, "-c", PROGRAM, EXAMPLES / f"draw_{library}.py", SCREENSHOTS[library]]
        subprocess.run(command, env=os.environ | {"DISPLAY": display}, cwd=tmp_path, check=True, timeout=300)
    with Image.open(tmp_path / "shot.png") as shot, np.load(tmp_path / "camera.npz") as camera:
        pixels = np.asarray(shot.convert("RGB"), int).reshape(-1, 3)
        world = ep.load_scene(tmp_path / "scene.json")
        hit = world.raycast_many(camera["EYE"], rays(camera, up, *shot.size)).entity

    drawn = np.where(np.ptp(pixels, axis=1) > 20, pixels.argmax(axis=1), -1)  # the ground and the sky are grey
    for shape, channel in STRONGEST_CHANNEL.items():
        expected = np.isin(hit, [entity.id for entity in world if isinstance(entity.collider.shape, shape)])
        assert expected.sum() > 1000
        assert (expected != (drawn == channel)).sum() < 0.04 * expected.sum()  # round shapes are drawn with facets
