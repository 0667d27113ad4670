"""A registration lasts as long as its process, so the checks that make one run in another."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_component_and_a_constraint_kind_from_outside_are_stepped_saved_and_restored():
    command = [sys.executable, "-m", "pytest", "-n0", str(Path(__file__).with_name("checks.py"))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
