"""Value types: small immutable bundles of floats that live in registers.

A value's floats may be Python floats, NumPy arrays, or in a kernel float64 scalars or float32 lanes.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, Self, TypeVar, cast, dataclass_transform

from ecs_physics.kernel.decorators import F, formula

V = TypeVar("V", bound="Value")


def per_class(function: F) -> F:
    """`functools.cache` for a function of a class, which type checkers do not take to be hashable."""
    return cast(F, functools.cache(function))


class Value:
    """Arithmetic works float by float, with another value of the same type or with a number."""

    __slots__ = ()

    def __add__(self, other: Self | float) -> Self:
        return _pairwise(operator.add, self, other)

    def __sub__(self, other: Self | float) -> Self:
        return _pairwise(operator.sub, self, other)

    def __mul__(self, other: Self | float) -> Self:
        return _pairwise(operator.mul, self, other)

    def __rmul__(self, other: float) -> Self:
        return _pairwise(operator.mul, self, other)

    def __truediv__(self, other: Self | float) -> Self:
        return _pairwise(operator.truediv, self, other)

    def __neg__(self) -> Self:
        return each(operator.neg, self)


@dataclass_transform()
def value_type(cls: type[V]) -> type[V]:
    """Turn a class whose fields are floats or other value types into one that kernels can build and pass."""
    return formula(dataclasses.dataclass(slots=True)(cls))


@per_class
def _members(cls: Any) -> list[tuple[str, Any]]:
    return [(field.name, field.type) for field in dataclasses.fields(cls)]


def _paths(cls: Any) -> list[str]:
    """Of its floats, with dots."""
    paths = []
    for name, kind in _members(cls):
        paths += [name] if kind is float else [f"{name}.{path}" for path in _paths(kind)]
    return paths


@per_class
def float_count(cls: Any) -> int:
    return len(_paths(cls))


@per_class
def _reader(cls: Any) -> Callable[[Any], tuple[Any, ...]]:
    read = operator.attrgetter(*_paths(cls))
    return read if float_count(cls) > 1 else lambda value: (read(value),)


def flatten(value: Value) -> list[Any]:
    return list(_reader(value.__class__)(value))


def assemble(cls: type[V], floats: Iterator[Any]) -> V:
    return cls(*[next(floats) if kind is float else assemble(kind, floats) for _, kind in _members(cls)])


def _construction(cls: Any, floats: Iterator[str], scope: dict[str, Any]) -> str:
    """`assemble`, as source. It adds the classes to `scope`."""
    members = [next(floats) if kind is float else _construction(kind, floats, scope) for _, kind in _members(cls)]
    name = f"class_{len(scope)}"
    scope[name] = cls
    return f"{name}({', '.join(members)})"


@per_class
def _unrolled(*classes: Any) -> Callable[..., Any]:
    """`each` for operands of these classes. It is several times quicker than a loop, and baking a shape is all this."""
    names = [f"operand_{index}" for index in range(len(classes))]
    columns = [
        [f"{name}.{path}" for path in _paths(cls)] if issubclass(cls, Value) else repeat(name)
        for name, cls in zip(names, classes, strict=True)
    ]
    calls = (f"function({', '.join(floats)})" for floats in zip(*columns, strict=False))
    scope: dict[str, Any] = {}
    source = f"lambda function, {', '.join(names)}: {_construction(classes[0], calls, scope)}"
    return eval(source, scope)  # type: ignore[no-any-return]


def _pairwise(function: Callable[[Any, Any], Any], first: V, second: Any) -> V:
    return _unrolled(first.__class__, second.__class__)(function, first, second)  # type: ignore[no-any-return]


def each(function: Callable[..., Any], first: V, *others: Any) -> V:
    """Apply `function` float by float. A number among `others` stands for a value filled with it."""
    unrolled = _unrolled(first.__class__, *[other.__class__ for other in others])
    return unrolled(function, first, *others)  # type: ignore[no-any-return]
