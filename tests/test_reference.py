"""The reference has every public name, and the page for people from other engines names only what exists."""

import collections
import dataclasses
import functools
import inspect
import re
from pathlib import Path

import pytest

import ecs_physics as ep
from docs.tools import reference
from ecs_physics import jitted

DOCS = Path(__file__).parents[1] / "docs"
NAMES = [*ep.__all__, *(f"jitted.{name}" for name in jitted.__all__)]


@pytest.fixture(scope="module")
def text():
    return "".join(reference.page(key, collections.defaultdict(str)) for key in reference.TOPICS)


def members(cls):
    """All but what Python's own classes and esper's give it."""
    foreign = {name for base in cls.__mro__ if not base.__module__.startswith("ecs_physics") for name in dir(base)}
    own = {*dir(cls), *(field.name for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()))}
    return {name for name in own - (foreign - set(vars(cls))) if not name.startswith("_")}


def test_each_public_name_and_member_has_one_entry(text):
    classes = {name: value for name in ep.__all__ if inspect.isclass(value := getattr(ep, name))}
    expected = [*NAMES, *(f"{name}.{member}" for name, cls in classes.items() for member in members(cls))]
    assert sorted(re.findall(r"\{#([\w.]+)", text)) == sorted(expected)


def test_the_index_links_to_each_name():
    assert sorted(re.findall(r"\.md#([\w.]+)\)", reference.index())) == sorted(NAMES)


def test_a_field_has_its_own_docstring_and_default(text):
    (row,) = re.findall(r"^.*\{#Collider\.friction\}.*$", text, re.MULTILINE)
    assert f"| `float` | `0.6` | 0 to 1e+06 | {ep.Collider.friction.__doc__}" in row


def test_it_shows_nothing_private(text):
    assert re.findall(r"\b_[A-Za-z]\w+|\bStore\b|\bHost\b| at 0x|ecs_physics\.(?!jitted|compile|import)\w+", text) == []


def test_our_names_beside_those_of_other_engines_exist():
    world = ep.World()
    roots = vars(ep) | {"world": world, "entity": world.spawn(ep.RigidBody(), ep.Collider(ep.Sphere(1)))}
    cells = re.findall(r"^\| (`.*?) \|", (DOCS / "coming-from.md").read_text(encoding="utf-8"), re.MULTILINE)
    names = [name for cell in cells for name in re.findall(r"`(.+?)`", cell)]
    assert len(names) > 70
    for name in names:
        if joint := re.fullmatch(r'Joint\("(\w+)"\)', name):
            assert joint[1] in ep.Joint.type.rule.schema["enum"]
        else:
            first, *rest = name.split(".")
            functools.reduce(getattr, rest, roots[first])
