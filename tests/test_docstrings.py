"""Every public name says what it is."""

import enum
import inspect

import pytest

import ecs_physics as ep

PUBLIC = {name: value for name, value in vars(ep).items() if not name.startswith("_") and not inspect.ismodule(value)}


def documented(value):
    """By its author: not by its type, nor by what a dataclass or a named tuple makes up."""
    text = value.__doc__
    if inspect.isclass(value):
        return bool(text) and not text.startswith(f"{value.__name__}(")
    return bool(text) and text != type(value).__doc__


def members(cls):
    """Methods, properties and component fields. Python keeps no docstring for the plain fields of a record."""
    for base in cls.__mro__:
        if base.__module__.startswith("ecs_physics") and not issubclass(base, enum.Enum):
            plain = {*inspect.get_annotations(base), *vars(base).get("__slots__", ())}
            for name, member in vars(base).items():
                if not name.startswith("_") and hasattr(member, "__get__") and name not in plain:
                    yield name, member


def test_all_lists_exactly_the_public_names():
    assert sorted(ep.__all__) == sorted(PUBLIC)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_it_has_a_docstring_and_so_has_each_member(name):
    value = PUBLIC[name]
    assert documented(value)
    if inspect.isclass(value):
        found = list(members(value))
        assert {name for name, _ in found} == {name for name, member in found if documented(member)}
