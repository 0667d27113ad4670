"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = """kernel pages tuning validation geometry dynamics ecs components queries schedule systems io precompile
population world integrations render batch shipping jitted aliases""".split()  # noqa: SIM905


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_before_it(layer):
    home = ROOT / layer if layer in ("components", "systems") else ROOT / "ecs_physics" / layer
    files, used = [*home.rglob("*.py")] or [home.with_suffix(".py")], set()
    for file in files:
        for node in ast.parse(file.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ecs_physics"):
                used |= {f"{node.module}.{name.name}".split(".")[1] for name in node.names}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
