"""The `bake` decorator, and how the PyInstaller hook finds it and the systems in a game's source."""

import ast
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from ecs_physics.validation.checks import BadTypeError, show

F = TypeVar("F", bound=Callable[[], object])
BAKERS: list[Callable[[], object]] = []


def bake(function: F) -> F:
    """Mark a function that PyInstaller calls while it freezes the game. The game itself is not changed.

    The frozen game carries each model and level that the function loads, and each compiled system that it adds.
    """
    if not inspect.isfunction(function):
        raise BadTypeError(f"@bake needs a plain function, not {show(function)}")
    try:
        inspect.signature(function).bind()
    except TypeError:
        raise BadTypeError(f"@bake needs a function without parameters, but {function.__name__} has some") from None
    BAKERS.append(function)
    return function


class Marks(NamedTuple):
    """What a module's source shows."""

    systems: dict[int, str]  # the names of the decorated functions, by their first lines
    needs_importing: bool
    has_main_guard: bool


def _engine_names(tree: ast.Module, name: str) -> set[str]:
    """The expressions that may stand for `ecs_physics.<name>`."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {f"{each.asname or each.name}.{name}" for each in node.names if each.name == "ecs_physics"}
        elif isinstance(node, ast.ImportFrom) and node.module == "ecs_physics":
            found |= {each.asname or name for each in node.names if each.name in (name, "*")}
    return found


def marks_in(file: Path) -> Marks:
    tree = ast.parse(file.read_bytes(), file)
    system, baker = _engine_names(tree, "system"), _engine_names(tree, "bake")
    used = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute)}
    systems = {
        node.decorator_list[0].lineno: node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(getattr(each, "func", each)) in system for each in node.decorator_list)
    }
    guards = [node for node in tree.body if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)]
    return Marks(systems, bool(used & (system | baker)), bool(guards))
