"""Which members of its root row a kernel reads and which it writes, derived from its source and that of its helpers.

Each variable has the set of things that it may refer to, whatever the order of the statements. A helper is followed
once for each set of arguments. So the result may name too much, but never too little.
"""

import ast
import functools
import inspect
import textwrap
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ecs_physics.kernel import atomics
from ecs_physics.kernel.decorators import HELPERS
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.layouts import Layout, NumbersLayout
from ecs_physics.kernel.tables import RowClass, RowLayout, layout_of, overlay

_ATOMIC_WRITES = (atomics.publish, atomics.fetch_add, atomics.fetch_max)


class Access(NamedTuple):
    reads: frozenset[str]
    writes: frozenset[str]


@dataclass(frozen=True)
class _Place:
    """Some memory under the root."""

    member: str  # empty for the root itself
    layout: Layout


Targets = frozenset[Any]
"""Places, functions, classes and modules, and tuples of `Targets`. A number refers to nothing."""
_NOTHING: Targets = frozenset()


class _Function:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Targets, ...]) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.results = _NOTHING
        closure = inspect.getclosurevars(function).nonlocals if function.__closure__ else {}
        self._globals = ChainMap(dict(closure), function.__globals__)
        self._locals = dict(zip(inspect.signature(function).parameters, arguments, strict=False))
        before = None
        while before != self._locals:
            before = dict(self._locals)
            for statement in _body(function):
                self._visit(statement)

    def _visit(self, node: ast.AST) -> Targets:
        match node:
            case ast.Name(name):
                return self._locals[name] if name in self._locals else _known(self._globals.get(name))
            case ast.Attribute() | ast.Subscript():
                return self._load(self._locate(node))
            case ast.Call(function, arguments):
                given = tuple(map(self._visit, arguments))
                return _NOTHING.union(*(self._call(each, given) for each in self._visit(function)))
            case ast.Tuple(items):
                return frozenset([tuple(map(self._visit, items))])
            case ast.Assign(targets, value):
                for target in targets:
                    self._store(target, self._visit(value))
            case ast.AugAssign(target, _, value):
                self._store(target, self._visit(target) | self._visit(value))
            case ast.Return(value) if value:
                self.results |= self._visit(value)
            case _:
                return _NOTHING.union(*map(self._visit, ast.iter_child_nodes(node)))
        return _NOTHING

    def _locate(self, node: ast.Attribute | ast.Subscript) -> Targets:
        found: set[Any] = set()
        if isinstance(node, ast.Subscript):
            self._visit(node.slice)
        for owner in self._visit(node.value):
            if isinstance(owner, tuple):
                found.update(*owner)
            elif not isinstance(owner, _Place):
                found |= _known(getattr(owner, getattr(node, "attr", ""), None))
            elif isinstance(node, ast.Subscript):
                found.add(_Place(owner.member, getattr(owner.layout, "item", owner.layout)))
            elif isinstance(owner.layout, RowLayout) and node.attr in owner.layout.fields:
                found.add(_Place(owner.member or node.attr, owner.layout.fields[node.attr][0]))
        return frozenset(found)

    def _load(self, targets: Targets) -> Targets:
        numbers = {each for each in targets if isinstance(each, _Place) and isinstance(each.layout, NumbersLayout)}
        self.reads.update(each.member for each in numbers)
        return targets - numbers

    def _store(self, target: ast.expr, value: Targets) -> None:
        if isinstance(target, ast.Name):
            self._locals[target.id] = self._locals.get(target.id, _NOTHING) | value
        elif isinstance(target, ast.Tuple):
            for index, item in enumerate(target.elts):
                self._store(item, _NOTHING.union(*(each[index] for each in value if isinstance(each, tuple))))
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self.writes |= _members(self._locate(target))

    def _call(self, function: Any, arguments: tuple[Targets, ...]) -> Targets:
        if function is overlay:
            return frozenset(_Place(name, layout_of(cls)) for name in _members(arguments[0]) for cls in arguments[1])
        if function is atomics.observe or function in _ATOMIC_WRITES:
            self.reads |= _members(arguments[0])
            self.writes |= _members(arguments[0]) if function in _ATOMIC_WRITES else set()
        elif function in HELPERS:
            called = _analyse(function, arguments)
            self.reads |= called.reads
            self.writes |= called.writes
            return called.results
        return _NOTHING


def _known(value: Any) -> Targets:
    return frozenset([value]) if isinstance(value, FunctionType | ModuleType | RowClass) else _NOTHING


def _members(targets: Targets) -> set[str]:
    return {each.member for each in targets if isinstance(each, _Place)}


@functools.cache
def _body(function: Callable[..., Any]) -> list[ast.stmt]:
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition.body


_analyse = functools.cache(_Function)


def access_of(kernel: Kernel[...]) -> Access:
    """Its first parameter is the root."""
    found = _analyse(kernel.function, (frozenset([_Place("", layout_of(kernel.parameters[0]))]),))
    return Access(frozenset(found.reads), frozenset(found.writes))
