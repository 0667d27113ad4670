"""A compiled system is kept on disk like the engine's own kernels, and is never stale."""

import subprocess
import sys
import uuid

import pytest

GAME = """
import sys
import ecs_physics as ep

RATE = {rate}
class DryError(Exception): pass
@ep.component
class Tank:
    {first}
    fuel: float = 100.0

    def used(self):
        return {used} * RATE
{blank}
@ep.system(writes=[Tank])
def burn(tank: Tank):
    tank.fuel -= tank.used()
    if tank.fuel < 0:
        raise DryError("{message}")

world = ep.World()
tank = world.spawn(Tank()).get(Tank)
world.scheduler.add(burn)
world.step()
print(tank.fuel, "numba" in sys.modules)
try:
    world.step(999)
except DryError as error:
    print(error, "numba" in sys.modules)
"""


@pytest.mark.slow
def test_a_second_run_needs_no_numba_and_every_edit_counts(tmp_path):
    script = tmp_path / "game.py"
    parts = {"rate": 2, "first": "", "used": 1, "blank": "", "message": uuid.uuid4().hex}  # new to the cache

    def run(**changes):
        parts.update(changes)
        script.write_text(GAME.format(**parts))
        return subprocess.run([sys.executable, "-B", script], capture_output=True, text=True, check=True).stdout

    assert run().startswith("98.0 True")
    again = run()
    assert again.startswith("98.0 False") and "line 19, in burn" in again and again.endswith("False\n")
    moved = run(blank="\n\n")
    assert moved.startswith("98.0 False") and "line 21, in burn" in moved
    assert run(rate=3).startswith("97.0 True")
    assert run(used=2).startswith("94.0 True")
    assert run(first="size: float = 5.0").startswith("94.0 True")
    assert "dry" in run(message=parts["message"] + " dry")
