"""The short examples, run as a user runs them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output(name):
    return subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True, check=True).stdout


def test_the_esper_loop_stacks_three_crates():
    text = output("esper_loop.py")
    assert sorted(re.findall(r"rests at (\S+) m", text)) == ["0.5", "1.5", "2.5"]
    assert "entity 2 hit entity 1" in text


@pytest.mark.slow
def test_the_magnet_packs_the_balls_about_as_tightly_as_balls_pack():
    text = output("magnet.py")
    solid_radius = 0.2 * 1000 ** (1 / 3)
    assert solid_radius / 0.74 ** (1 / 3) < float(re.search(r"radius is (\S+) m", text)[1]) + 0.2 < 1.5 * solid_radius
    assert re.search(r"^magnet +240 ", text, re.MULTILINE)


def test_examples_use_public_names_only():
    for file in EXAMPLES.rglob("*.py"):
        assert not re.search(r"from ecs_physics\.|\b(?!self\b)\w+\._[a-z]", file.read_text(encoding="utf-8")), file


def test_two_peers_roll_back_and_end_on_the_same_hash():
    first, second = (line.split() for line in output("netcode.py").splitlines())
    assert int(first[2]) > 10 and int(second[2]) > 10
    assert first[4:] == second[4:]
    assert int(first[4]) > 0


def test_the_robot_arm_sets_the_box_on_the_far_table():
    place = [float(number) for number in re.findall(r"[xyz] (-?[\d.]+)", output("robot_arm.py"))]
    assert place == pytest.approx([0, 0.55, 0.9], abs=0.01)
