"""How `benchmarks.start` runs the processes that it times."""

import sys

import pytest

from benchmarks.start import run

SERVICE = """
import os, time
for _ in range(1000):
    if not os.path.exists("wanted"):
        break
    time.sleep(0.02)
else:
    open("gave up", "w")
"""


def test_a_run_ends_with_its_process_though_another_holds_its_pipes_as_wine_does(tmp_path):
    (tmp_path / "wanted").touch()
    starting = "import subprocess, sys; subprocess.Popen([sys.executable, '-c', sys.argv[1]], stdout=sys.stdout)"
    run(tmp_path, sys.executable, "-c", starting, SERVICE)
    (tmp_path / "wanted").unlink()
    assert not (tmp_path / "gave up").exists()


def test_a_run_that_fails_shows_its_output(tmp_path):
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        run(tmp_path, sys.executable, "-c", "1 / 0")
