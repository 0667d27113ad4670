"""Copies a user's function with all that it names, as it is at that moment, into forms that can be compiled.

A component's class becomes its view's, and a shape its number. A list of numbers becomes an array. A module or any
other object becomes a namespace of the attributes that the code may use. The copy is also what the cache's key reads.
"""

import enum
import inspect
import math
import random
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.ecs.component import Component, is_component_class
from ecs_physics.ecs.vectors import Quaternion, Vector, from_quat, from_vec3, to_quat, to_vec3
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel import maths
from ecs_physics.kernel.bytecode import meaning_of
from ecs_physics.queries.events import EventKind
from ecs_physics.schedule.compiled.primitives import to_float

LINES = 1 << 12
"""A site is 2 + a function's number times this + the number of a line among those that have code."""
_DEEPEST = 4  # namespaces within namespaces
ALLOCATES = "it needs memory of its own, as for a list, an array or a string; use numbers, tuples and vectors"
_NO_DICE = "random numbers would differ from run to run; draw them in Python, into a field"
_REWRITTEN = "an import hook has rewritten this line, as pytest does with `assert`; use `raise`"
_DICE = random.Random, np.random.RandomState, np.random.Generator
_MAKE_ARRAYS = np.zeros, np.ones, np.empty, np.full, np.arange, np.linspace, np.zeros_like, np.ones_like, np.empty_like
_COMPILED_BY_NUMBA = "builtins", "math", "cmath", "numpy", "operator", "_operator"
_PLAIN = (type(None), bool, int, float, str, np.generic, np.ndarray, np.ufunc, enum.Enum, enum.EnumType)


class ShapeNumber(NamedTuple):
    number: int


class VectorConstant(Vector):
    __slots__ = ()


class QuaternionConstant(Quaternion):
    __slots__ = ()


class Unusable:
    """Stands for what cannot be compiled. It is an error only if the code does use it."""

    def __init__(self, value: Any, cause: str = "") -> None:
        self.cause = cause or f"it uses a Python {type(value).__name__}, which a compiled system cannot"


def new_vector(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Vector:
    return from_vec3(to_vec3((x, y, z)))


def new_quaternion(x: float = 0.0, y: float = 0.0, z: float = 0.0, w: float = 1.0) -> Quaternion:
    return from_quat(to_quat((x, y, z, w)))


def as_vector(given: Any) -> Vector:
    return from_vec3(to_vec3(given))


def _distance(p: Any, q: Any) -> float:
    return maths.length(to_vec3(p) - to_vec3(q))


def _clip(value: Any, low: Any, high: Any) -> float:
    return min(max(to_float(value), to_float(low)), to_float(high))


STAND_INS: dict[Any, Callable[..., Any]] = {
    Vector: new_vector,
    Quaternion: new_quaternion,
    np.array: as_vector,
    np.asarray: as_vector,
    np.dot: Vector.dot,
    np.cross: Vector.cross,
    np.linalg.norm: Vector.length.fget,  # type: ignore[attr-defined]
    np.clip: _clip,
    math.dist: _distance,
}
"""On handles a vector is an array, so NumPy's usual functions for one work here too."""


def lines_of(code: CodeType) -> list[int]:
    nested = [line for each in code.co_consts if isinstance(each, CodeType) for line in lines_of(each)]
    return sorted({*nested, *(line for _, _, line in code.co_lines() if line)})


def _texts(code: CodeType) -> list[Any]:
    """A kernel's key leaves messages and lines out. A system's machine code has its messages, and numbers its lines."""
    lines = lines_of(code)
    own = [each for each in code.co_consts if isinstance(each, str)]
    return [own, [lines.index(line) for _, _, line in code.co_lines() if line]]


class NumberedError(Exception):
    """Stands for one of a capture's `exceptions`. Its arguments are that one's place, and that one's arguments."""


class Capture:
    def __init__(self, function: Any, view_of: Callable[[type[Component]], type]) -> None:
        self.functions: list[FunctionType] = []
        """The copies, with the system's own first."""
        self.shapes: list[Shape] = []
        self.exceptions: list[type[BaseException]] = []
        """Raised by number: Numba would pickle a copy of a script's own class, which only Numba can open."""
        self.names: set[str] = set()
        """Of all globals and attributes in their code."""
        self.shorthands: dict[str, property] = {}
        """The attributes by which it may reach an entity's components."""
        self.is_rule = False
        self._view_of = view_of
        self._copies: dict[Any, FunctionType] = {}
        self.function(function)

    def place_of(self, site: int) -> tuple[CodeType, int]:
        code = self.functions[(site - 2) // LINES].__code__
        return code, lines_of(code)[(site - 2) % LINES]

    def function(self, function: FunctionType) -> FunctionType:
        if function in self._copies:
            return self._copies[function]
        code, scope = function.__code__, function.__globals__
        meaning = meaning_of(code)
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(
            code, {"__name__": "<system>", "__builtins__": __builtins__}, function.__name__, None, cells
        )
        self._copies[function] = copy
        self.functions.append(copy)
        self.names |= meaning.names
        for name in filter(scope.__contains__, meaning.globals):
            is_own = name.isidentifier()
            copy.__globals__[name] = self.value(scope[name], meaning.names) if is_own else Unusable(None, _REWRITTEN)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = (
                Unusable(None) if original == CellType() else self.value(original.cell_contents, meaning.names)
            )
        copy.__defaults__ = self.value(function.__defaults__, meaning.names)
        copy.__kwdefaults__ = {
            name: self.value(each, meaning.names) for name, each in (function.__kwdefaults__ or {}).items()
        }
        vars(copy)["texts"] = _texts(code)
        return copy

    def value(self, value: Any, names: frozenset[str], depth: int = 0) -> Any:
        if isinstance(value, np.ndarray):
            return VectorConstant(*value.tolist()) if value.shape == (3,) and value.dtype.kind == "f" else value.copy()
        if value is np.abs:
            return abs
        if isinstance(value, EventKind):
            return value.value
        if value is EventKind:
            return self._namespace(value, names, depth)
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, type) and issubclass(value, BaseException):
            self.exceptions.append(value)
            return value
        if isinstance(value, Vector | Quaternion):
            return (VectorConstant if isinstance(value, Vector) else QuaternionConstant)(*map(float, value))
        if isinstance(value, Material):
            return Unusable(value, f"it cannot use a Material; compare with its name, {value.name!r}")
        if isinstance(value, Shape):
            self.shapes.append(value)
            return ShapeNumber(len(self.shapes) - 1)
        if is_component_class(value):
            return self._view_of(value._class)
        if isinstance(value, list | tuple):
            return self._sequence(value, names, depth)
        if stand_in := next((other for known, other in STAND_INS.items() if known is value), None):
            return stand_in
        home = getattr(value, "__module__", None) or getattr(value, "__name__", "")
        if home == "random" or home.startswith("numpy.random") or isinstance(getattr(value, "__self__", None), _DICE):
            return Unusable(value, _NO_DICE)
        if any(value is each for each in _MAKE_ARRAYS):
            return Unusable(value, ALLOCATES)
        if callable(value) and home.partition(".")[0] in _COMPILED_BY_NUMBA:
            return value
        if inspect.isfunction(function := getattr(value, "py_func", value)):  # Numba's own are compiled afresh
            return Unusable(value) if home.startswith("ecs_physics.") else self.function(function)
        return self._namespace(value, names, depth)

    def _sequence(self, items: Any, names: frozenset[str], depth: int) -> Any:
        """A tuple stays one unless it is a table, which would be slow to compile."""
        if isinstance(items, list) or len(items) > 16:
            try:
                if (array := np.array(items)).dtype.kind in "biuf":
                    return array
            except ValueError:
                return Unusable(items)
        values = [self.value(item, names, depth) for item in items]
        return type(items)._make(values) if hasattr(items, "_make") else tuple(values)

    def _namespace(self, value: Any, names: frozenset[str], depth: int) -> Any:
        is_live = type(value).__module__.startswith("ecs_physics.") or isinstance(value, dict | set | Component)
        if depth == _DEEPEST or is_live or (callable(value) and not isinstance(value, type)):
            return Unusable(value)
        namespace = ModuleType(f"<{getattr(value, '__name__', type(value).__name__)}>")
        for name in sorted(names.intersection(dir(value))):
            if not name.startswith("__") and (
                not isinstance(value, ModuleType) or name in vars(value) or name == "linalg"
            ):
                vars(namespace)[name] = self.value(getattr(value, name, None), names, depth + 1)
        return namespace
