"""Every example in the README and the manual runs."""

import json
import re
import shlex
import uuid
from pathlib import Path

import esper
import pytest

import ecs_physics as ep
from ecs_physics.cli import main
from ecs_physics.io.scene.schema import entity_keys, scene_keys, stored_components

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each is padded to its own line, so that a traceback points into the page."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


@pytest.fixture(autouse=True)
def _on_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home, own = esper.current_world, uuid.uuid4().hex
    esper.switch_world(own)
    yield
    esper.switch_world(home)
    esper.delete_world(own)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)
    assert any(value is ep for value in namespace.values()), "a page's examples import the package themselves"


def test_the_example_scene_loads():
    (block,) = blocks(ROOT / "docs" / "scenes.md", "json")
    assert "crate.2" in ep.load_scene(json.loads(block))


def test_every_key_of_a_scene_is_documented():
    keys = {*scene_keys(), *entity_keys(), *scene_keys()["settings"]["properties"]}
    keys |= {field for component in stored_components() for field in entity_keys()[component]["properties"]}
    text = (ROOT / "docs" / "scenes.md").read_text(encoding="utf-8")
    assert {key for key in keys if f"`{key}`" not in text} == set()


def test_the_example_commands_run():
    lines = [line for block in blocks(ROOT / "docs" / "commands.md", "sh") for line in block.strip().splitlines()]
    assert {main(shlex.split(line, comments=True)[1:]) for line in lines} == {0}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
